//! A story's calls as the model makes them, and what their results mean.

use serde_json::{Value, json};

use crate::testing::{
    Edit,
    step::{AgentForm, Call, Change, marked, plan_json, split_tool_name},
};

/// The longest that Codex lets a call wait for its command.
const COMMAND_WAIT_MS: u64 = 30_000;

/// The output item that makes this call.
pub(super) fn item(call: &Call, call_id: &str) -> Result<Value, String> {
    let (name, arguments): (String, Value) = match call {
        Call::Run { exec, escalated } => {
            let wait = if exec.background { 250 } else { COMMAND_WAIT_MS };
            let mut arguments = json!({"cmd": exec.line, "workdir": exec.dir, "yield_time_ms": wait});
            if *escalated {
                arguments["sandbox_permissions"] = "require_escalated".into();
                arguments["justification"] = json!(exec.reason);
            }
            ("exec_command".into(), arguments)
        }
        Call::Patch { edits, .. } => {
            let patch = format!("*** Begin Patch\n{}*** End Patch", edits.iter().map(hunk).collect::<String>());
            ("apply_patch".into(), patch.into())
        }
        Call::Plan { steps, done } => ("update_plan".into(), json!({"plan": plan_json(steps, *done, "in_progress")})),
        Call::Permissions { write } => {
            let permissions = match write {
                Some(path) => json!({"file_system": {"write": [path]}}),
                None => json!({"network": {"enabled": true}}),
            };
            ("request_permissions".into(), json!({"permissions": permissions}))
        }
        Call::Question { text, options } => {
            let options: Value = options.iter().map(|label| json!({"label": label, "description": label})).collect();
            let question = json!({"id": "question", "header": "Question", "question": text, "options": options});
            ("request_user_input".into(), json!({"questions": [question]}))
        }
        Call::AsyncQuestion { text, options } => {
            let options = Some(options).filter(|options| !options.is_empty());
            ("request_user_input_async".into(), json!({"questions": [{"title": text, "options": options}]}))
        }
        Call::HostTool { name, arguments } | Call::Raw { name, arguments } => (name.clone(), arguments.clone()),
        Call::McpTool { server, tool, arguments } => (format!("mcp__{server}.{tool}"), arguments.clone()),
        Call::Spawn { name, form: AgentForm::V1, .. } => {
            ("multi_agent_v1.spawn_agent".into(), json!({"message": name}))
        }
        Call::Spawn { name, form: AgentForm::V2, .. } => {
            ("collaboration.spawn_agent".into(), json!({"task_name": name, "fork_turns": "none", "message": name}))
        }
        Call::Request { method, .. } => return Err(format!("a model can't make Codex send {method}: use the fake")),
    };
    let (namespace, name) = split_tool_name(&name);
    let mut item = match (call, arguments) {
        (Call::Patch { .. } | Call::Raw { .. }, Value::String(input)) => {
            json!({"type": "custom_tool_call", "input": input})
        }
        (_, arguments) => json!({"type": "function_call", "arguments": arguments.to_string()}),
    };
    item["name"] = name.into();
    item["namespace"] = json!(namespace);
    item["call_id"] = call_id.into();
    Ok(item)
}

fn hunk(edit: &Edit) -> String {
    let path = edit.path.display();
    match &edit.change {
        Change::Add(text) => format!("*** Add File: {path}\n{}", marked("+", text)),
        Change::Delete => format!("*** Delete File: {path}\n"),
        Change::Update { old, new, to } => {
            let moved = to.as_ref().map(|to| format!("*** Move to: {}\n", to.display())).unwrap_or_default();
            format!("*** Update File: {path}\n{moved}@@\n{}{}", marked("-", old), marked("+", new))
        }
    }
}

/// Codex tells only the model that it lacks a tool, and the turn would go on as if the step had been played.
pub(super) fn check_supported(call: &Call, output: &str) -> Result<(), String> {
    let needs = match call {
        Call::Plan { .. } => "`plans` needs `tools.update_plan.enabled`, outside plan mode",
        Call::Permissions { .. } => "asking for permissions needs `.feature(\"request_permissions_tool\", true)`",
        Call::Question { .. } => {
            "`asks_user` needs an option, and plan mode or `.feature(\"default_mode_request_user_input\", true)`"
        }
        Call::AsyncQuestion { .. } => "`asks_in_passing` needs Codex 0.177 and `.model(\"gpt-6.3-astra\")`",
        Call::Spawn { form: AgentForm::V1, .. } => "`spawns_v1` needs `gpt-5.5` without the feature `multi_agent_v2`",
        Call::Spawn { .. } => "`spawns` needs `.feature(\"multi_agent_v2\", true)`, and a new lower-case name",
        _ => return Ok(()),
    };
    // These tools answer in JSON, except for the plan's.
    if output.starts_with('{') || output == "Plan updated" {
        Ok(())
    } else {
        Err(format!("{needs}; Codex said: {output}"))
    }
}

/// The model is told of a denial in words alone.
pub(super) fn was_denied(call: &Call, output: &str) -> bool {
    let json = || serde_json::from_str::<Value>(output).unwrap_or_default();
    match call {
        Call::Run { .. } => !output.starts_with("Chunk ID"),
        Call::Patch { .. } => output.starts_with("patch rejected"),
        Call::Permissions { .. } => {
            json()["permissions"].as_object().is_none_or(|all| all.values().all(Value::is_null))
        }
        Call::Question { .. } => json()["answers"].as_object().is_none_or(serde_json::Map::is_empty),
        Call::McpTool { .. } => ["user rejected MCP", "user cancelled MCP", "unsupported call", "requires approval"]
            .iter()
            .any(|words| output.contains(words)),
        _ => output.starts_with("unsupported call"),
    }
}
