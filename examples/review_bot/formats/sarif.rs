//! A report in SARIF 2.1.0.

use std::path::Path;

use codex_agent::policy::printable;
use serde_json::{Value, json};

use super::{Level, Note, Rule, TOOL, notes};
use crate::report::Report;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const RULES: [(Rule, &str); 3] = [
    (Rule::Finding, "The model found a fault in these lines."),
    (Rule::Unplaced, "The model found a fault, and named no lines of the diff."),
    (Rule::Unreviewed, "The model did not review this file."),
];

pub(super) fn render(report: &Report) -> Value {
    let rules = RULES.map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let failure = report.error.iter().map(|error| json!({"level": "error", "message": message(&printable(error))}));
    let mut run = json!({
        "tool": {"driver": {"name": TOOL, "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{
            "executionSuccessful": report.error.is_none(),
            "toolExecutionNotifications": Value::from_iter(failure),
        }],
    });
    // An empty list would say that the review found nothing, and so close the alerts of an earlier one.
    let notes = notes(report);
    if report.error.is_none() || !notes.is_empty() {
        run["results"] = notes.iter().map(result).collect();
    }
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn result(note: &Note<'_>) -> Value {
    let level = match note.level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Notice => "note",
    };
    let file = json!({"uri": uri(note.path), "uriBaseId": "%SRCROOT%"});
    // Code scanning wants a line even for what concerns a whole file.
    let (first, last) = note.lines.unwrap_or((1, 1));
    let region = json!({"startLine": first, "endLine": last});
    let mut result = json!({
        "ruleId": note.rule,
        "level": level,
        "message": message(&note.text),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
    });
    if let Some(text) = note.replacement {
        let replacement = json!({"deletedRegion": region, "insertedContent": {"text": text}});
        result["fixes"] = json!([{"artifactChanges": [{"artifactLocation": file, "replacements": [replacement]}]}]);
    }
    result
}

/// Even in a plain message, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let unlinked = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": unlinked.replace('{', "{{").replace('}', "}}")})
}

fn uri(path: &Path) -> String {
    let escaped = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(escaped).collect()
}
