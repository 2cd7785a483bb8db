//! The result of a review, and the verdict that follows from it. This is also its JSON form.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    path::PathBuf,
};

use codex_agent::event::Usage;
use serde::Serialize;

use crate::{
    Result,
    coverage::{Coverage, Reason},
    finding::{Finding, Severity},
    parts::Part,
    reviewer::Answer,
};

const APPROVED: i32 = 0;
const CHANGES_REQUESTED: i32 = 1;
pub(crate) const NO_REVIEW: i32 = 2;

#[derive(Default, Serialize)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Checked>,
    /// A line for each part, less repeats.
    pub(crate) summary: String,
    pub(crate) approve: bool,
    pub(crate) unreviewed: Vec<Unreviewed>,
    pub(crate) usage: Usage,
    /// Why the review is not whole.
    pub(crate) error: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Checked {
    #[serde(flatten)]
    pub(crate) finding: Finding,
    /// Whether its file and lines are in the diff.
    pub(crate) placed: bool,
    pub(crate) blocking: bool,
    /// A changed file to show it on. For an unplaced finding that may be just the first file of its part.
    #[serde(skip)]
    pub(crate) path: PathBuf,
}

#[derive(Serialize)]
pub(crate) struct Unreviewed {
    pub(crate) file: String,
    pub(crate) reason: Reason,
    pub(crate) explanation: &'static str,
    pub(crate) blocking: bool,
    #[serde(skip)]
    pub(crate) path: PathBuf,
}

impl Report {
    pub(crate) fn failed(error: &dyn Display) -> Self {
        Self { error: Some(error.to_string()), ..Self::default() }
    }

    pub(crate) fn new<'a>(
        coverage: &Coverage,
        reviews: impl Iterator<Item = (&'a Part<'a>, Option<Result<Answer>>)>,
        fail_on: Severity,
        usage: Usage,
    ) -> Self {
        let mut report = Self { usage, ..Self::default() };
        let (mut left_out, mut summaries) = (coverage.left_out.clone(), Vec::new());
        for (part, review) in reviews {
            match review {
                Some(Ok(Answer { findings, summary })) => {
                    let check = |finding| Checked::new(finding, coverage, part, fail_on);
                    report.findings.extend(findings.into_iter().map(check));
                    summaries.push(summary);
                }
                failed => {
                    report.error = report.error.or(failed.and_then(Result::err).map(|error| error.to_string()));
                    left_out.extend(part.files.iter().map(|file| (file.path.clone(), Reason::Failed)));
                }
            }
        }
        let (mut findings_seen, mut summaries_seen) = (HashSet::new(), HashSet::new());
        report.findings.retain(|checked| findings_seen.insert(checked.finding.clone()));
        summaries.retain(|summary| summaries_seen.insert(summary.clone()));
        // Of two reasons for one file the later in their order is kept, which is the graver.
        left_out.sort();
        report.unreviewed = BTreeMap::from_iter(left_out).into_iter().map(Unreviewed::new).collect();

        report.summary = if coverage.listings.is_empty() { "No lines to review.".into() } else { summaries.join("\n") };
        report.approve = !report.findings.iter().any(|finding| finding.blocking)
            && !report.unreviewed.iter().any(|file| file.blocking);
        report
    }

    pub(crate) fn exit_code(&self) -> i32 {
        match self.error {
            Some(_) => NO_REVIEW,
            None if self.approve => APPROVED,
            None => CHANGES_REQUESTED,
        }
    }
}

impl Checked {
    fn new(finding: Finding, coverage: &Coverage, part: &Part<'_>, fail_on: Severity) -> Self {
        let blocking = finding.severity >= fail_on;
        match finding.place(&coverage.listings) {
            Ok(file) => Self { finding: finding.settled_in(file), placed: true, blocking, path: file.path.clone() },
            Err(_) => {
                let path = finding.listing(&coverage.listings).unwrap_or(part.files[0]).path.clone();
                Self { finding: Finding { replacement: None, ..finding }, placed: false, blocking, path }
            }
        }
    }
}

impl Unreviewed {
    fn new((path, reason): (PathBuf, Reason)) -> Self {
        let file = path.to_string_lossy().into();
        Self { file, reason, explanation: reason.explanation(), blocking: reason.is_blocking(), path }
    }
}
