//! The review bot beside `codex exec review`, on real Codex and a scripted model that takes a fixed time to respond.
//!
//! `cargo bench --profile dev --all-features --bench review_bot` prints a table, and fails if a target is missed.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use codex_agent::testing::{RealCodex, Story};
use serde_json::json;
use tokio::process::Command;

#[path = "../tests/sdk/programs.rs"]
mod programs;

/// How long the model takes over each request.
const DELAY: Duration = Duration::from_secs(5);
const LINES_PER_FILE: usize = 500;

struct Measured {
    requests: usize,
    seconds: f64,
}

/// A workspace whose last commit adds this many lines to the branch `base`. Each line has its number after `value_`.
async fn change(lines: usize) -> RealCodex {
    let real = RealCodex::builder().start().await.unwrap();
    let git = |arguments: &str| {
        let mut git = real.command("git");
        git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]).args(arguments.split(' '));
        assert!(git.output().unwrap().status.success(), "git {arguments}");
    };
    git("commit --allow-empty --message Base");
    git("branch base");
    for first in (0..lines).step_by(LINES_PER_FILE) {
        let numbers = first..lines.min(first + LINES_PER_FILE);
        let text: String = numbers.map(|number| format!("    let value_{number} = compute(&input)?;\n")).collect();
        fs::write(real.workspace().join(format!("module_{first}.rs")), text).unwrap();
    }
    git("add --all");
    git("commit --message Change");
    real
}

/// Runs a reviewer, and prints its row of the table.
async fn measure(name: &str, real: &RealCodex, lines: usize, program: &Path, arguments: &str) -> Measured {
    let (earlier, started) = (real.requests().len(), Instant::now());
    let mut command = Command::from(real.command(program));
    let output = command.args(arguments.split(' ')).output().await.unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));

    let requests = &real.requests()[earlier..];
    let bytes: usize = requests.iter().map(|request| request.text().len()).sum();
    let after_names = requests.iter().flat_map(|request| request.text().split("let value_").skip(1));
    let seen: HashSet<_> = after_names.filter_map(|rest| Some(rest.split_once(" = compute(&input)?;")?.0)).collect();
    println!("| {lines} | {name} | {} | {bytes} | {} | {seconds:.1} s |", requests.len(), seen.len());
    Measured { requests: requests.len(), seconds }
}

/// Codex's review is given no diff. This model does the least that shows it one: one command, and then the answer.
async fn codex_s_review(real: &RealCodex, lines: usize) -> Measured {
    let answer = json!({
        "findings": [], "overall_correctness": "patch is correct", "overall_explanation": "Fine.",
        "overall_confidence_score": 1,
    });
    real.script().every_turn(|t| t.pauses(DELAY).runs("git diff base").pauses(DELAY).answers(answer.to_string()));
    measure("`codex exec review`", real, lines, real.program(), "exec review --base base").await
}

fn answers_at_once(story: Story) -> Story {
    story.pauses(DELAY).answers(json!({"findings": [], "summary": "Fine."}).to_string())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let bot = programs::example("review_bot").await;
    println!("| Lines | Reviewer | Requests | Input bytes | Lines seen | Time |\n|--:|---|--:|--:|--:|--:|");

    let (lines, real) = (40, change(40).await);
    let codex = codex_s_review(&real, lines).await;
    real.script().every_turn(answers_at_once);
    let small = measure("`review_bot`", &real, lines, &bot, ". base").await;

    let (lines, real) = (30_000, change(30_000).await);
    codex_s_review(&real, lines).await;
    real.script().every_turn(answers_at_once);
    let at_once = measure("`review_bot`", &real, lines, &bot, ". base").await;
    let one_by_one = measure("`review_bot --jobs 1`", &real, lines, &bot, ". base --jobs 1").await;

    let (share, speed_up) = (small.requests as f64 / codex.requests as f64, one_by_one.seconds / at_once.seconds);
    println!("\nsmall change: {share:.2} of Codex's requests (at most 0.5)");
    println!("large change: {speed_up:.1}x faster than one by one (at least 3)");
    if share <= 0.5 && speed_up >= 3.0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
