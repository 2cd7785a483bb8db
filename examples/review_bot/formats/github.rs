//! A report as the workflow commands that GitHub Actions turns into annotations.

use std::fmt::Write;

use codex_agent::policy::printable;

use super::{Level, Note, TOOL, notes, text, without_log_commands};
use crate::report::Report;

pub(super) fn render(report: &Report) -> String {
    let failure = report.error.iter().map(|error| format!("::error title=No review::{}\n", data(&printable(error))));
    // A step shows only its first few annotations, and their lines in the log name no file, so the text follows.
    failure.chain(notes(report).iter().map(annotation)).chain([text::render(report)]).collect()
}

fn annotation(note: &Note<'_>) -> String {
    let command = match note.level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Notice => "notice",
    };
    let file = data(&printable(&note.path.to_string_lossy())).replace(':', "%3A").replace(',', "%2C");
    let mut line = format!("::{command} title={TOOL},file={file}");
    if let Some((first, last)) = note.lines {
        _ = write!(line, ",line={first},endLine={last}");
    }
    let replacement = note.replacement.map(|text| format!("\n\nReplace with:\n{text}")).unwrap_or_default();
    format!("{line}::{}{}\n", data(&note.text), data(&replacement))
}

/// Escapes printable text for a command's message.
fn data(text: &str) -> String {
    without_log_commands(text).replace('%', "%25").replace('\n', "%0A")
}
