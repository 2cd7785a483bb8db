//! Turns on real Codex: this crate, a bare connection, and the TypeScript SDK.

use anyhow::{Result, ensure};
use others::{Job, Tape};

use super::{BARE, Finding, OURS, RUNS, Stage, median, official::Official, output, report};

/// Of which the first is cold, and left out.
const TURNS: usize = 11;
const ANSWER: &str = "Done.";

pub(super) fn compare(stage: &Stage, official: &Official) -> Result<[Finding; 2]> {
    let [node, script] = official.typescript("turns.mjs");
    stage.real.script().every_turn(|turn| turn.says(ANSWER));
    let job = Job { turns: TURNS, ..Job::new(Tape::Text, 1) };
    let inheriting = Job { inherit: true, ..job };
    let entrants = [(OURS, job), (OURS, inheriting), (BARE, job), (BARE, inheriting)];
    let mut times = [const { Vec::new() }; 5];
    for _ in 0..RUNS {
        for ((client, job), times) in entrants.into_iter().zip(&mut times) {
            let done = report(&mut stage.client(client, job)?)?;
            ensure!(done.delivered.pieces == 2 * TURNS as u64, "{client} did not get a delta and a message each turn");
            times.extend(done.turns[1..].iter().map(|turn| turn.as_secs_f64() * 1e3));
        }
        let mut node = stage.real.command(&node);
        node.arg(&script);
        let turns: Vec<f64> = serde_json::from_str(&output(node.args([&TURNS.to_string(), &job.prompt(), ANSWER]))?)?;
        times[4].extend(&turns[1..]);
    }
    let [default, inherit, bare_hiding, bare, typescript] = times.map(median);
    let describe = |ours: f64, bare: f64, its_rule: &str| {
        let (over, faster) = (100.0 * (ours / bare - 1.0), typescript / ours);
        format!("{ours:.0} ms: {faster:.1}x faster than the TypeScript SDK; {over:+.0}% on a bare connection{its_rule}")
    };
    Ok([
        ("A further turn, in the default set-up", describe(default, bare_hiding, " that hides one file")),
        ("A further turn, with `.inherit()`", describe(inherit, bare, "")),
    ])
}
