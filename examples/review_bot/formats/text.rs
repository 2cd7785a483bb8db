//! A report for people. Each line starts with text of ours, since a log takes a line that starts with `::` for a command.

use codex_agent::policy::{printable, printable_lines};

use super::without_log_commands;
use crate::report::{Checked, Report};

pub(super) fn render(report: &Report) -> String {
    let mut lines = Vec::new();
    for Checked { finding, placed, .. } in &report.findings {
        let (file, line, last, severity) = (&finding.file, finding.line, finding.last_line(), finding.severity);
        let range = if last == line { String::new() } else { format!("-{last}") };
        let unplaced = if *placed { "" } else { ", unplaced" };
        lines.push(printable(&format!("- {file}:{line}{range}: {severity}{unplaced}: {}", finding.problem)));
        lines.extend(finding.replacement.iter().flat_map(|text| text.split('\n')).map(quoted));
    }
    for file in &report.unreviewed {
        let blocking = if file.blocking { ", so not approved" } else { "" };
        lines.push(printable(&format!("- {}: not reviewed{blocking}: {}", file.file, file.explanation)));
    }
    if report.error.is_none() {
        let (verdict, mut summary) =
            (if report.approve { "Approved" } else { "Changes requested" }, report.summary.lines());
        lines.push(format!("{verdict}: {}", printable(summary.next().unwrap_or_default())));
        lines.extend(summary.map(quoted));
    }
    lines.iter().map(|line| without_log_commands(line) + "\n").collect()
}

fn quoted(line: &str) -> String {
    format!("  | {}", printable_lines(line))
}
