//! Asks one question about many folders: one Codex process, a read-only session for each, a few at a time.
//!
//! ```text
//! cargo run --example fan_out -- --jobs 8 "What is this crate for?" crates/*
//! ```
//!
//! Answers go to stdout in the order that they finish, each line after its folder. One failure does not stop the rest.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;
use codex_agent::{Client, Event, Outcome, policy::printable};
use futures::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Ask Codex one question about many folders.
#[derive(Parser)]
struct Args {
    /// How many sessions work at once.
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,
    /// What to ask.
    prompt: String,
    /// Where to ask it.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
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
    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {elapsed}")?;
    let done = bars.add(ProgressBar::new(args.folders.len() as u64).with_style(style));
    done.tick();

    let jobs = stream::iter(&args.folders).map(async |folder| {
        let name = printable(&folder.to_string_lossy());
        let spinner = bars.add(ProgressBar::new_spinner().with_message(name.clone()));
        spinner.enable_steady_tick(Duration::from_millis(100));
        let result = ask(&client, folder, &args.prompt, |doing| spinner.set_message(format!("{name}: {doing}"))).await;
        spinner.finish_and_clear();
        (name, result)
    });
    let mut results = std::pin::pin!(jobs.buffer_unordered(args.jobs.get()));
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
        _ => Err(format!("{failures} of {} folders got no answer", args.folders.len()).into()),
    }
}

async fn ask(client: &Client, folder: &Path, prompt: &str, show: impl Fn(&str)) -> codex_agent::Result<Outcome> {
    let session = client.session(folder).ephemeral(true).start().await?;
    let mut run = session.run(prompt).timeout(Duration::from_secs(600)).start().await?;
    while let Some(event) = run.next().await {
        match event {
            Event::ItemStarted(item) => show(&printable(item.tool_name().unwrap_or("thinking"))),
            Event::Retrying(_) => show("retrying"),
            _ => {}
        }
    }
    run.await
}

fn report(name: &str, result: &codex_agent::Result<Outcome>) -> io::Result<()> {
    let outcome = match result {
        Ok(outcome) => outcome,
        Err(error) => return writeln!(io::stderr(), "{name}: failed: {error}"),
    };
    for denial in outcome.denied() {
        eprintln!("{name}: denied: {}", denial.request.summary());
    }
    for question in outcome.questions() {
        eprintln!("{name}: unanswered: {}", printable(&question.text));
    }
    outcome.text().lines().try_for_each(|line| writeln!(io::stdout(), "{name}: {}", printable(line)))
}
