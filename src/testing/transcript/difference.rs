//! Says how two frames differ.

use std::collections::BTreeSet;

use serde_json::Value;

const MOST_LISTED: usize = 8;
const LONGEST_SHOWN: usize = 300;

/// A line for each place where two scrubbed values differ, up to a few.
pub(super) fn between(recorded: &Value, sent: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare("", recorded, sent, &mut lines);
    lines
}

fn compare(path: &str, recorded: &Value, sent: &Value, lines: &mut Vec<String>) {
    if recorded == sent || (is_unset(recorded) && is_unset(sent)) || lines.len() >= MOST_LISTED {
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
        (Value::String(recorded), Value::String(sent)) if fits(recorded, sent) => {}
        _ => lines.push(format!("{path}: recorded {}, sent {}", shown(recorded), shown(sent))),
    }
}

/// A default may be written out or left out.
fn is_unset(value: &Value) -> bool {
    value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
}

/// Any text may stand where a secret was: the machine that replays has other secrets, or none.
fn fits(recorded: &str, sent: &str) -> bool {
    let parts: Vec<_> = recorded.split("{{secret}}").collect();
    let [first, between @ .., last] = &parts[..] else { return false };
    let middle = sent.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| between.iter().try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

pub(super) fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
