//! The CPU time of a release build: of each library alone, and of a small program on top of it.
//!
//! The program shows whether a library only puts its work off until it is used, as generic and inline code does.

use anyhow::Result;
use nix::sys::resource::UsageWho;
use others::usage;

use super::{CODES, Finding, OURS, median, output};

/// Returns the CPU seconds that it took.
fn cargo(command: &str, args: &[&str]) -> Result<f64> {
    let mut cargo = super::cargo();
    cargo.env("RUSTC_WRAPPER", "").env("CARGO_INCREMENTAL", "0");
    let before = usage::cpu(UsageWho::RUSAGE_CHILDREN)?;
    output(cargo.args([command, "--release", "--target-dir", "target/builds", "--package"]).args(args))?;
    Ok((usage::cpu(UsageWho::RUSAGE_CHILDREN)? - before).as_secs_f64())
}

fn library(name: &str) -> Result<f64> {
    cargo("clean", &[name])?;
    cargo("build", &["small", "--lib"])
}

fn program_on(library: &str) -> Result<f64> {
    cargo("build", &["small", "--bin", &format!("on-{library}")])
}

pub(super) fn compare() -> Result<Finding> {
    cargo("build", &["small", "--lib"])?;
    // Fewer runs than the other rows have, since each takes minutes.
    let runs = (0..3).map(|_| Ok((library(OURS)?, library(CODES)?))).collect::<Result<Vec<_>>>()?;
    let (ours, theirs) = (median(runs.iter().map(|run| run.0)), median(runs.iter().map(|run| run.1)));
    let (our_program, their_program) = (program_on(OURS)?, program_on(CODES)?);
    Ok((
        "A release build of the library, against `codex-codes`",
        format!(
            "{:.0}%: {ours:.1} s against {theirs:.1} s; a small program adds {our_program:.1} s against \
             {their_program:.1} s, for {:.0}% in all",
            100.0 * ours / theirs,
            100.0 * (ours + our_program) / (theirs + their_program)
        ),
    ))
}
