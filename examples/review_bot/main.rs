//! Reviews a checkout that nobody trusts, and makes the verdict its exit code. `docs/review_bot.md` is its manual.
//!
//! ```text
//! cargo run --example review_bot -- path/to/checkout origin/main [--json]
//! ```
//!
//! It computes the diff ([`coverage`], [`listing`]), splits it ([`parts`]), has an isolated session read each part
//! ([`reviewer`]), checks what comes back ([`finding`]), and prints a [`report`] in one of the [`formats`].

mod args;
mod coverage;
mod finding;
mod formats;
mod ignore;
mod limits;
mod listing;
mod media;
mod parts;
mod report;
mod reviewer;

use std::{
    io::{self, Write},
    process::exit,
};

use clap::Parser;
use codex_agent::{Client, Comparison, policy::printable};

use crate::{args::Args, coverage::Coverage, formats::Format, limits::Limits, report::Report, reviewer::Reviewer};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let (report, format) = match Args::try_parse() {
        Ok(args) => (review(&args).await.unwrap_or_else(|error| Report::failed(&error)), args.format()),
        Err(error) => match args::format_despite_mistakes() {
            format if format == Format::Text || !error.use_stderr() => error.exit(),
            format => (Report::failed(&error.to_string().trim()), format),
        },
    };
    // A timeout may have left git running on a thread, which returning from here would wait for.
    exit(print(&report, format).map_or(report::NO_REVIEW, |()| report.exit_code()))
}

async fn review(args: &Args) -> Result<Report> {
    let limits = Limits::new(args.timeout, args.token_budget);
    // All that can be wrong with the clone is found before the model costs anything.
    let comparison = limits.in_time(Comparison::with_base(&args.checkout, &args.base)).await?;
    let mut guidelines = Vec::new();
    for path in &args.guidelines {
        guidelines.push(limits.in_time(comparison.read_from_base(path)).await?);
    }
    let coverage = Coverage::of(&comparison, &args.ignore, args.max_bytes);
    let parts = parts::split(&coverage.listings, args.part_bytes as usize);

    let mut reviews = Vec::new();
    if !parts.is_empty() {
        let client = limits.in_time(Client::spawn()).await?;
        let reviewer = Reviewer::new(&client, args, &comparison, &coverage, &guidelines, &limits)?;
        reviews = reviewer.review_all(&parts).await;
        // The reviews are whole by now, however Codex ends.
        _ = client.close().await;
    }
    Ok(Report::new(&coverage, parts.iter().zip(reviews), args.fail_on, limits.usage()))
}

fn print(report: &Report, format: Format) -> io::Result<()> {
    let (mut output, mut log, usage) = (io::stdout(), io::stderr(), report.usage);
    output.write_all(format.render(report).as_bytes()).and_then(|()| output.flush())?;
    if usage.total_tokens > 0 {
        let (input, cached, output) = (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens);
        _ = writeln!(log, "{} tokens: {input} in ({cached} cached), {output} out", usage.total_tokens);
    }
    if let Some(error) = &report.error {
        _ = writeln!(log, "no review: {}", formats::without_log_commands(&printable(error)));
    }
    Ok(())
}
