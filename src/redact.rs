//! Forms of errors and events that are safe to log.

use serde_json::{Value, json};

use crate::{Error, Event, protocol::ServerNotification};

const MAX_NAME_BYTES: usize = 64;
const MAX_MEMBERS: usize = 32;

impl Error {
    /// The kind, and the JSON-RPC code if Codex refused a request: `Rejected (code -32600)`.
    ///
    /// Unlike the message, it never holds a path, a prompt or the provider's words.
    pub fn redacted(&self) -> String {
        let code = self.rpc().map(|rpc| format!(" (code {})", rpc.code)).unwrap_or_default();
        format!("{:?}{code}", self.kind())
    }
}

impl Event {
    /// One short line that says what sort of event this is, with none of its content.
    ///
    /// A notification shows its method and the names of its first members, as in
    /// `notification thread/goal/set {goal: {objective: _}, threadId: _}`. Values are left out, and so is a name with
    /// anything but letters and `_` in it, which may be a path or an id.
    pub fn redacted(&self) -> String {
        match self {
            Self::Agent { event, .. } => format!("{} {}", self.name(), event.redacted()),
            Self::Notification(known) if !matches!(**known, ServerNotification::Unknown { .. }) => {
                format!("{} {}", self.headline(), shape(&json!(known)["params"]))
            }
            _ => self.headline(),
        }
    }

    /// As [`redacted`](Self::redacted), but a known notification shows only its method.
    pub(crate) fn headline(&self) -> String {
        let detail = match self {
            Self::Error(error) | Self::Retrying(error) => error.redacted(),
            Self::Finished(outcome) => outcome.error().map_or(outcome.status().to_string(), Error::redacted),
            Self::Status(status) => status.to_string(),
            Self::Refused { method, .. } => method_name(method).to_owned(),
            Self::Notification(notification) => match &**notification {
                ServerNotification::Unknown { method, params } => format!("{} {}", method_name(method), shape(params)),
                known => known.method().to_owned(),
            },
            _ => return self.name(),
        };
        format!("{} {detail}", self.name())
    }

    /// The `type` of its JSON form.
    fn name(&self) -> String {
        json!(self)["type"].as_str().unwrap_or_default().to_owned()
    }
}

fn shape(params: &Value) -> String {
    let mut members_left = MAX_MEMBERS;
    outline(params, &mut members_left)
}

fn outline(value: &Value, members_left: &mut usize) -> String {
    let Value::Object(members) = value else { return if value.is_array() { "[..]" } else { "_" }.into() };
    let mut shown = Vec::new();
    for (name, value) in members {
        let Some(left) = members_left.checked_sub(1) else {
            shown.push("..".into());
            break;
        };
        *members_left = left;
        let name = if_plain(name, |byte| byte.is_ascii_alphabetic() || byte == b'_');
        shown.push(format!("{name}: {}", outline(value, members_left)));
    }
    format!("{{{}}}", shown.join(", "))
}

fn method_name(method: &str) -> &str {
    if_plain(method, |byte| byte.is_ascii_alphanumeric() || b"/_-.".contains(&byte))
}

fn if_plain(name: &str, is_plain: fn(u8) -> bool) -> &str {
    if name.len() <= MAX_NAME_BYTES && name.bytes().all(is_plain) { name } else { "_" }
}
