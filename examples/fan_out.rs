//! Runs many jobs on one Codex process, a few at a time.
//!
//! It asks one question about many folders, in a read-only session for each. With `--way`, it tries one task several
//! ways instead: each in a worktree of its own, whose changes become a branch of the repository.
//!
//! ```text
//! cargo run --example fan_out -- --jobs 8 "What is this crate for?" crates/*
//! cargo run --example fan_out -- "Port the parser." . --way "By hand." --way "With nom." --way "With winnow."
//! ```
//!
//! Answers go to stdout in the order that they finish, each line after its job. One failure does not stop the rest.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;
use codex_agent::{Client, Diff, Event, Outcome, SessionBuilder, policy::printable};
use futures::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Ask Codex one question about many folders, or try one task several ways.
#[derive(Parser)]
struct Args {
    /// How many sessions work at once.
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,
    /// One way to do the task, added to the prompt. Each gets a worktree, and leaves a branch.
    #[arg(long = "way", value_name = "HOW")]
    ways: Vec<String>,
    /// What to ask.
    prompt: String,
    /// Where to ask it.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
}

struct Job<'a> {
    folder: &'a Path,
    /// Its number, from 1, and its text.
    way: Option<(usize, &'a String)>,
}

struct Answer {
    outcome: Outcome,
    /// Where its changes are.
    branch: Option<(String, Diff)>,
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = fan_out(&Args::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn fan_out(args: &Args) -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::spawn().await?;
    let ways: Vec<_> = if args.ways.is_empty() { vec![None] } else { (1..).zip(&args.ways).map(Some).collect() };
    let jobs: Vec<_> = args.folders.iter().flat_map(|folder| ways.iter().map(|&way| Job { folder, way })).collect();
    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {elapsed}")?;
    let done = bars.add(ProgressBar::new(jobs.len() as u64).with_style(style));
    done.tick();

    let work = stream::iter(&jobs).map(async |&Job { folder, way }| {
        let number = way.map(|(number, _)| format!(" (way {number})")).unwrap_or_default();
        let name = printable(&folder.to_string_lossy()) + &number;
        let spinner = bars.add(ProgressBar::new_spinner().with_message(name.clone()));
        spinner.enable_steady_tick(Duration::from_millis(100));
        let show = |doing: &str| spinner.set_message(format!("{name}: {doing}"));
        let result = match way {
            None => {
                ask(client.session(folder), &args.prompt, show).await.map(|outcome| Answer { outcome, branch: None })
            }
            Some((_, how)) => attempt(&client, folder, &format!("{}\n\n{how}", args.prompt), show).await,
        };
        spinner.finish_and_clear();
        (name, result)
    });
    let mut results = std::pin::pin!(work.buffer_unordered(args.jobs.get()));
    let mut failures = 0;
    while let Some((name, result)) = results.next().await {
        done.inc(1);
        failures += usize::from(result.is_err());
        bars.suspend(|| report(&name, &result))?;
    }
    done.finish_and_clear();
    client.close().await?;
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} of {} jobs got no answer", jobs.len()).into()),
    }
}

async fn attempt(client: &Client, folder: &Path, prompt: &str, show: impl Fn(&str)) -> codex_agent::Result<Answer> {
    let worktree = client.worktree(folder).await?;
    let outcome = ask(worktree.session(), prompt, show).await;
    let diff = worktree.diff().await?;
    let branch = format!("fan-out/{}", worktree.path().file_name().unwrap_or_default().display());
    // Even a job that failed may have done work worth keeping.
    if !diff.is_empty() {
        worktree.commit(&branch, prompt).await?;
    }
    worktree.remove().await?;
    if outcome.is_err() && !diff.is_empty() {
        eprintln!("what a failed job had done is on the branch {branch}");
    }
    Ok(Answer { outcome: outcome?, branch: (!diff.is_empty()).then_some((branch, diff)) })
}

async fn ask(session: SessionBuilder, prompt: &str, show: impl Fn(&str)) -> codex_agent::Result<Outcome> {
    let session = session.ephemeral(true).start().await?;
    let mut run = session.run(prompt).timeout(Duration::from_secs(600)).start().await?;
    while let Some(event) = run.next().await {
        match event {
            Event::ItemStarted(item) => show(&printable(item.tool_name().unwrap_or("thinking"))),
            Event::Retrying(_) => show("retrying"),
            _ => {}
        }
    }
    let outcome = run.await;
    // This ends the commands that it left running, so nothing writes in its folder any more.
    session.close().await.and(outcome)
}

fn report(name: &str, result: &codex_agent::Result<Answer>) -> io::Result<()> {
    let Answer { outcome, branch } = match result {
        Ok(answer) => answer,
        Err(error) => return writeln!(io::stderr(), "{name}: failed: {error}"),
    };
    for denial in outcome.denied() {
        eprintln!("{name}: denied: {}", denial.request.summary());
    }
    for question in outcome.questions() {
        eprintln!("{name}: unanswered: {}", printable(&question.text));
    }
    outcome.text().lines().try_for_each(|line| writeln!(io::stdout(), "{name}: {}", printable(line)))?;
    let Some((branch, diff)) = branch else { return Ok(()) };
    let (added, removed) = diff.files().iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
    writeln!(io::stdout(), "{name}: branch {branch}: {} files, +{added} -{removed}", diff.files().len())
}
