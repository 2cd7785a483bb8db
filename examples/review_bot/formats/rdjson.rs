//! A report in reviewdog's diagnostic format.

use codex_agent::policy::printable;
use serde_json::{Value, json};

use super::{Level, Note, TOOL, notes};
use crate::report::Report;

pub(super) fn render(report: &Report) -> Value {
    let failure = report.error.iter().map(|error| {
        let message = literal(&printable(&format!("no review: {error}")));
        json!({"message": message, "location": {"path": "."}, "severity": "ERROR"})
    });
    let diagnostics: Vec<_> = failure.chain(notes(report).iter().map(diagnostic)).collect();
    json!({"source": {"name": TOOL}, "diagnostics": diagnostics})
}

fn diagnostic(note: &Note<'_>) -> Value {
    let severity = match note.level {
        Level::Error => "ERROR",
        Level::Warning => "WARNING",
        Level::Notice => "INFO",
    };
    let (message, location) = (literal(&note.text), json!({"path": note.path.to_string_lossy()}));
    let mut diagnostic =
        json!({"message": message, "location": location, "severity": severity, "code": {"value": note.rule}});
    if let Some((first, last)) = note.lines {
        // With no columns, a range is whole lines, the last one included.
        let range = json!({"start": {"line": first}, "end": {"line": last}});
        diagnostic["suggestions"] = note.replacement.iter().map(|text| json!({"range": range, "text": text})).collect();
        diagnostic["location"]["range"] = range;
    }
    diagnostic
}

/// Reviewdog posts a message as Markdown. In a code span, one line can't link, load an image or mention anybody.
fn literal(line: &str) -> String {
    let longest_run = line.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {line} {fence}")
}
