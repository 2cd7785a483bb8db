//! Has the model review each part of a diff, in an isolated session of its own.

use std::{cell::Cell, fs, io, num::NonZeroUsize, path::Path, time::Duration};

use codex_agent::{Client, Comparison, Input, Session, SessionBuilder};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use schemars::JsonSchema;
use serde::Deserialize;
use tempfile::TempDir;

use crate::{Result, args::Args, coverage::Coverage, finding::Finding, limits::Limits, parts::Part};

const INSTRUCTIONS: &str = include_str!("instructions.md");

/// How much of the list of all changed files goes with each part.
const OVERVIEW_BYTES: usize = 8000;

/// A review of one part of a change.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Answer {
    pub(crate) findings: Vec<Finding>,
    /// A sentence or two on what was reviewed, in plain text.
    pub(crate) summary: String,
}

/// New places for findings.
#[derive(Deserialize, JsonSchema)]
struct Corrections {
    corrections: Vec<Correction>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Correction {
    /// Which finding, counted from 1.
    finding: usize,
    file: String,
    line: u32,
    end_line: Option<u32>,
    replacement: Option<String>,
}

pub(crate) struct Reviewer<'a> {
    session: SessionBuilder,
    comparison: &'a Comparison,
    coverage: &'a Coverage,
    limits: &'a Limits,
    jobs: NonZeroUsize,
    /// The command that runs the tests, and the folder that holds each part's scratch folder.
    tests: Option<(&'a str, TempDir)>,
    has_failed: Cell<bool>,
}

impl<'a> Reviewer<'a> {
    pub(crate) fn new(
        client: &Client,
        args: &'a Args,
        comparison: &'a Comparison,
        coverage: &'a Coverage,
        guidelines: &[String],
        limits: &'a Limits,
    ) -> Result<Self> {
        let guidelines = guidelines.iter().map(|text| format!("\nThe team's guidelines, which you follow:\n\n{text}"));
        let instructions = INSTRUCTIONS.to_owned() + &guidelines.collect::<String>();
        let session = client.session(comparison.root()).isolated().ephemeral(true).instructions(instructions);
        let session = args.model.iter().fold(session, SessionBuilder::model);
        let session = args.effort.clone().into_iter().fold(session, SessionBuilder::effort);
        let session = args.provider().into_iter().fold(session, SessionBuilder::provider);
        let session = args.toolchain.iter().fold(session, SessionBuilder::readable);
        let tests = args.tests.as_deref().map(|command| io::Result::Ok((command, TempDir::new()?))).transpose()?;
        Ok(Self { session, comparison, coverage, limits, jobs: args.jobs, tests, has_failed: Cell::new(false) })
    }

    /// The parts' reviews, in their order. `None` is for a part that was not begun because another had failed.
    pub(crate) async fn review_all(&self, parts: &[Part<'_>]) -> Vec<Option<Result<Answer>>> {
        let style = ProgressStyle::with_template("{spinner} {pos}/{len} parts {wide_bar} {elapsed} {msg}");
        let bar = ProgressBar::new(parts.len() as u64).with_style(style.expect("the template is valid"));
        bar.enable_steady_tick(Duration::from_millis(200));
        let overview = (parts.len() > 1 || !self.coverage.left_out.is_empty()).then(|| self.overview());

        let reviews = stream::iter((1..).zip(parts)).map(async |(number, part)| {
            // With one part missing there can be no approval, so the rest would be paid for in vain.
            if self.has_failed.get() {
                return (number, None);
            }
            let review = self.review(part, (number, parts.len()), overview.as_deref()).await;
            self.has_failed.update(|has_failed| has_failed || review.is_err());
            bar.set_message(format!("{} tokens", self.limits.usage().total_tokens));
            bar.inc(1);
            (number, Some(review))
        });
        let mut reviews: Vec<_> = reviews.buffer_unordered(self.jobs.get()).collect().await;
        bar.finish_and_clear();
        reviews.sort_by_key(|(number, _)| *number);
        reviews.into_iter().map(|(_, review)| review).collect()
    }

    async fn review(&self, part: &Part<'_>, (number, count): (usize, usize), overview: Option<&str>) -> Result<Answer> {
        // The prompt has our authority, so it holds no name or text that the change's author chose.
        let mut prompt = format!(
            "Review the diff, which is part {number} of {count} of the change from the commit {} to HEAD.",
            self.comparison.merge_base()
        );
        let mut session = self.session.clone();
        if let Some((command, folder)) = &self.tests {
            let scratch = folder.path().join(number.to_string());
            prompt += &offer_tests(command, &scratch)?;
            session = session.writable(scratch);
        }
        let input = overview.iter().fold(Input::from(prompt), |input, all| input.untrusted("all changed files", all));

        let session = self.limits.in_time(session.start()).await?;
        let run = session.run(input.untrusted("diff", &part.text)).output::<Answer>().repair(1);
        let mut answer = self.limits.run(number, run).await?;
        // If this fails the findings stay as they are, and are reported as unplaced.
        _ = self.send_back_unplaced(&session, number, &mut answer.findings).await;
        Ok(answer)
    }

    /// Asks only for new places, so that the model can neither drop a finding nor soften it.
    async fn send_back_unplaced(&self, session: &Session, part: usize, findings: &mut [Finding]) -> Result<()> {
        let fault = |finding: &Finding| finding.place(&self.coverage.listings).err();
        let faults = (1..).zip(&*findings).filter_map(|(number, it)| Some(format!("- {number}: {}\n", fault(it)?)));
        let faults: String = faults.collect();
        if faults.is_empty() {
            return Ok(());
        }
        let prompt = format!(
            "These findings, counted from 1, point at nothing in the diff:\n{faults}\
             Give each the file and the numbered lines of the diff that cause it. Leave out any that has no such place."
        );
        let Corrections { corrections } = self.limits.run(part, session.run(prompt).output()).await?;
        for Correction { finding, file, line, end_line, replacement } in corrections {
            let Some(finding) = finding.checked_sub(1).and_then(|index| findings.get_mut(index)) else { continue };
            let moved = Finding { file, line, end_line, replacement, ..finding.clone() };
            if fault(finding).is_some() && fault(&moved).is_none() {
                *finding = moved;
            }
        }
        Ok(())
    }

    /// Tells a session that sees only some of the change what else is in it.
    fn overview(&self) -> String {
        let mut headings = self.comparison.files().iter().map(|file| file.heading() + "\n");
        let mut overview = String::new();
        for heading in headings.by_ref() {
            if overview.len() + heading.len() > OVERVIEW_BYTES {
                return format!("{overview}and {} more\n", headings.len() + 1);
            }
            overview += &heading;
        }
        overview
    }
}

/// Makes the scratch folder, and says how to run the tests there. The copy is made in the sandbox, and only if wanted.
fn offer_tests(command: &str, scratch: &Path) -> Result<String> {
    let copy = scratch.join("checkout");
    fs::create_dir_all(&copy)?;
    let copy = copy.to_string_lossy();
    let copy = shlex::try_quote(&copy)?;
    Ok(format!(
        " If the tests would settle a doubt, you may run them on a scratch copy, which you can also edit:\n\n\
         tar -cf - --exclude=.git . | tar -xf - --no-same-owner -C {copy} && cd {copy} && {command}"
    ))
}
