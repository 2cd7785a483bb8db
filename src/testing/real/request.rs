//! What Codex sent to the model.

use serde_json::Value;

/// How the messages start that Codex itself adds in the user's role.
const INJECTED: [&str; 7] = [
    "<environment_context>",
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_action>",
    "<user_shell_command>",
    "# AGENTS.md instructions",
];

/// One request that the scripted model received from Codex.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    target: String,
    text: String,
    body: Value,
    headers: Vec<(String, String)>,
    metadata: Value,
}

impl ModelRequest {
    pub(super) fn new(target: String, text: String, body: Value, headers: Vec<(String, String)>) -> Self {
        let metadata = body["client_metadata"]["x-codex-turn-metadata"].as_str().unwrap_or_default();
        Self { metadata: serde_json::from_str(metadata).unwrap_or_default(), target, text, body, headers }
    }

    /// The path and the query that it was sent to.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The whole request, in the form of the Responses API.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The body as it was sent. Unlike [`body`](Self::body), it shows the order of an object's members.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// An HTTP header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The model that was asked for.
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The thread that the request is for.
    pub fn thread_id(&self) -> &str {
        self.metadata("thread_id")
    }

    /// The latest prompt or steer.
    pub fn prompt(&self) -> String {
        self.prompts().pop().unwrap_or_default()
    }

    /// Whether any string in the request contains this text: for showing that a secret never reached the model.
    pub fn contains(&self, text: &str) -> bool {
        fn search(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| search(item, text)),
                Value::Object(members) => members.values().any(|member| search(member, text)),
                _ => false,
            }
        }
        search(&self.body, text)
    }

    /// The results of the conversation's calls so far, oldest first, as the model reads them.
    pub fn call_outputs(&self) -> Vec<String> {
        self.input().filter_map(|item| item.get("output")).map(text_of).collect()
    }

    pub(super) fn metadata(&self, key: &str) -> &str {
        self.metadata[key].as_str().unwrap_or_default()
    }

    pub(super) fn output_of(&self, call_id: &str) -> Option<String> {
        self.input().filter(|item| item["call_id"] == call_id).find_map(|item| item.get("output")).map(text_of)
    }

    /// Everything that the user has said in the conversation.
    pub(super) fn prompts(&self) -> Vec<String> {
        let texts = self.input().filter(|item| item["role"] == "user").map(|item| text_of(&item["content"]));
        texts.filter(|text| !INJECTED.iter().any(|start| text.starts_with(start))).collect()
    }

    /// Whether the sub-agent with this name has written to this agent.
    pub(super) fn has_heard_from(&self, name: &str) -> bool {
        self.input().filter_map(|item| item["author"].as_str()).any(|path| path.rsplit('/').next() == Some(name))
    }

    fn input(&self) -> impl Iterator<Item = &Value> {
        self.body["input"].as_array().into_iter().flatten()
    }
}

fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        _ => String::new(),
    }
}
