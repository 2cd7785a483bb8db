//! Says how two frames differ.

use std::collections::BTreeSet;

use serde_json::Value;

const MOST_LISTED: usize = 8;
const LONGEST_SHOWN: usize = 300;

/// Members that depend on the host or on this crate's version, and that a replay therefore ignores.
const IGNORED: [&str; 4] = ["id", "trace", "params.clientInfo.version", "params.config.shell_environment_policy.set"];

/// A line for each place where the frames differ, up to a few. Null equals absent.
pub(super) fn between(recorded: &Value, sent: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare("", recorded, sent, &mut lines);
    lines
}

fn compare(path: &str, recorded: &Value, sent: &Value, lines: &mut Vec<String>) {
    if recorded == sent || IGNORED.contains(&path) || lines.len() >= MOST_LISTED {
        return;
    }
    match (recorded, sent) {
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, &recorded[key], &sent[key], lines);
            }
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                compare(&format!("{path}[{index}]"), left, right, lines);
            }
        }
        _ => lines.push(format!("{path}: recorded {}, sent {}", shown(recorded), shown(sent))),
    }
}

pub(super) fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
