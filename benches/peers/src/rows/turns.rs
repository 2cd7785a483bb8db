//! Turns on real Codex: this crate, a bare connection, and the TypeScript SDK.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use others::{Job, Tape};

use super::{BARE, OURS, RUNS, Stage, Verdict, median, output, report};

/// Of which the first is cold, and left out.
const TURNS: usize = 11;
const ANSWER: &str = "Done.";

pub(super) fn compare(stage: &Stage) -> Result<[Verdict; 2]> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let installed = package.join("target/typescript");
    fs::create_dir_all(&installed)?;
    for file in ["package.json", "turns.mjs"] {
        fs::copy(package.join("typescript").join(file), installed.join(file))?;
    }
    // Its optional dependency is a Codex of its own, and all three are to drive the same one.
    output(Command::new("npm").args(["install", "--omit=optional", "--ignore-scripts"]).current_dir(&installed))?;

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
        let mut node = stage.real.command("node");
        node.arg(installed.join("turns.mjs"));
        let turns: Vec<f64> = serde_json::from_str(&output(node.args([&TURNS.to_string(), &job.prompt(), ANSWER]))?)?;
        times[4].extend(&turns[1..]);
    }
    let [default, inherit, bare_hiding, bare, typescript] = times.map(median);
    let verdict = |workload, ours: f64| Verdict {
        workload,
        target: "within 10% of a bare connection; 3x faster than the TypeScript SDK".to_owned(),
        measured: format!(
            "{ours:.0} ms: {:+.0}% on {bare:.0} ms; {:.1}x faster than {typescript:.0} ms",
            100.0 * (ours / bare - 1.0),
            typescript / ours
        ),
        met: ours <= bare * 1.1 && typescript >= ours * 3.0,
    };
    let mut by_default = verdict("A warm turn on real Codex, in the default set-up", default);
    let ours_alone = 100.0 * (default / bare_hiding - 1.0);
    by_default.measured += &format!("; {ours_alone:+.0}% on a bare connection that hides the login too");
    Ok([verdict("A warm turn on real Codex, configured as for the others (`inherit`)", inherit), by_default])
}
