//! The forms that a report is printed in.
//!
//! The model's words and the files' names may come from the change's author. So each format escapes whatever its reader
//! would take for a command, a link or markup.

mod github;
mod rdjson;
mod sarif;
mod text;

use std::{fmt::Write, path::Path};

use clap::ValueEnum;
use codex_agent::policy::printable;
use serde::Serialize;

use crate::report::{Checked, Report};

const TOOL: &str = "review_bot";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// For people.
    Text,
    /// The whole report.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
    /// For reviewdog.
    Rdjson,
    /// Annotations, for a step of GitHub Actions.
    Github,
}

impl Format {
    pub(crate) fn render(self, report: &Report) -> String {
        match self {
            Self::Text => text::render(report),
            Self::Json => json_line(report),
            Self::Sarif => json_line(&sarif::render(report)),
            Self::Rdjson => json_line(&rdjson::render(report)),
            Self::Github => github::render(report),
        }
    }
}

/// GitHub and Azure obey `##[…]` and `##vso[…]` anywhere in a line of a log.
pub(crate) fn without_log_commands(text: &str) -> String {
    text.replace("##[", "## [").replace("##vso[", "## vso[")
}

/// JSON that is as safe for a terminal or a log as the text is, and reads back unchanged.
fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("a report has only text, numbers and lists");
    let mut line = String::with_capacity(json.len());
    for c in json.replace("##", r"#\u0023").chars() {
        if matches!(c, ' '..='~') {
            line.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(line, "\\u{unit:04x}"));
        }
    }
    line + "\n"
}

/// A finding or an unreviewed file, as the formats that annotate code see it.
struct Note<'a> {
    rule: Rule,
    level: Level,
    path: &'a Path,
    lines: Option<(u32, u32)>,
    /// One printable line.
    text: String,
    replacement: Option<&'a str>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Rule {
    Finding,
    Unplaced,
    Unreviewed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    /// It keeps the change from being approved.
    Error,
    Warning,
    Notice,
}

/// The gravest come first, since a reader may show only so many.
fn notes(report: &Report) -> Vec<Note<'_>> {
    let findings = report.findings.iter().map(|Checked { finding, placed, blocking, path }| {
        let named = if *placed { String::new() } else { format!(" (unplaced, at {}:{})", finding.file, finding.line) };
        let problem = finding.problem.split_whitespace().collect::<Vec<_>>().join(" ");
        Note {
            rule: if *placed { Rule::Finding } else { Rule::Unplaced },
            level: if *blocking { Level::Error } else { Level::Warning },
            path,
            lines: placed.then(|| (finding.line, finding.last_line())),
            text: printable(&format!("{}{named}: {problem}", finding.severity)),
            replacement: finding.replacement.as_deref(),
        }
    });
    let unreviewed = report.unreviewed.iter().map(|file| Note {
        rule: Rule::Unreviewed,
        level: if file.blocking { Level::Error } else { Level::Notice },
        path: &file.path,
        lines: None,
        text: format!("not reviewed: {}", file.explanation),
        replacement: None,
    });
    let mut notes: Vec<_> = findings.chain(unreviewed).collect();
    notes.sort_by_key(|note| note.level);
    notes
}
