//! What Codex fixes when a thread starts, and silently keeps when a resume or a fork names something else.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Codex, Settings, Source, invalid, look::first_line, unsupported};
use crate::{
    Error, Result,
    protocol::{FunctionDynamicToolSpec, ThreadInjectItemsParams},
};

/// Members of a schema that describe it, and don't change what it accepts.
const ANNOTATIONS: [&str; 4] = ["description", "title", "$schema", "examples"];

/// Refuses what the reference alone shows to be impossible.
pub(super) fn check(source: &Source, settings: &Settings, tools: &[FunctionDynamicToolSpec]) -> Result<()> {
    if source.settings.ephemeral {
        return Err(invalid("an ephemeral session is never stored, so it can't be resumed or forked"));
    }
    let is_new = |name: &String| settings.tools.as_ref().is_some_and(|known| !known.contains(name));
    if let Some(tool) = tools.iter().find(|tool| is_new(&tool.name)) {
        return Err(cannot("add", &tool.name));
    }
    if settings.skills != source.settings.skills {
        return Err(unsupported("Codex can't add a folder of skills to a stored thread; start a new session"));
    }
    // Codex takes new ones, and shows the model the old ones until the history is compacted.
    if source.settings.is_complete() && settings.instructions != source.settings.instructions {
        return Err(unsupported("Codex can't change a thread's instructions; put them in a prompt, or start anew"));
    }
    Ok(())
}

/// Compares the tools with those that the stored thread begins with, which are what the model will see.
pub(super) async fn check_tools(codex: &dyn Codex, file: PathBuf, tools: &[FunctionDynamicToolSpec]) -> Result<()> {
    let head = first_line(codex, file).await?.and_then(|line| serde_json::from_str::<Value>(&line).ok());
    let Some(head) = head.filter(|head| head["type"] == "session_meta") else { return Ok(()) };
    let stored = head["payload"]["dynamic_tools"].as_array().map_or(&[][..], Vec::as_slice);
    for tool in tools {
        match stored.iter().find(|stored| stored["name"] == tool.name) {
            None => return Err(cannot("add", &tool.name)),
            Some(stored) if bare(&stored["inputSchema"]) != bare(&tool.input_schema) => {
                return Err(cannot("change the arguments of", &tool.name));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// A thread that is known only by its id may have had other instructions, so the model is told the ones that hold now.
pub(super) async fn restate_instructions(codex: &dyn Codex, thread_id: &str, instructions: &str) -> Result<()> {
    let text = format!("These instructions replace any that the application gave earlier:\n{instructions}");
    let message = json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]});
    codex.request(ThreadInjectItemsParams::new(vec![message], thread_id)).await.map(drop)
}

fn cannot(verb: &str, tool: &str) -> Error {
    unsupported(format!(
        "Codex can't {verb} the tool {tool:?} on a stored thread; give the tools that it began with, or start a new \
         session"
    ))
}

fn bare(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => {
            // A property may have an annotation's name, and is then an object.
            let kept = members.iter().filter(|(key, value)| value.is_object() || !ANNOTATIONS.contains(&key.as_str()));
            kept.map(|(key, value)| (key, bare(value))).collect()
        }
        Value::Array(items) => items.iter().map(bare).collect(),
        other => other.clone(),
    }
}
