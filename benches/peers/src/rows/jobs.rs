//! Whole jobs on real Codex, from a client's cold start to its last answer.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use codex_agent::testing::RealCodex;
use others::usage;
use tokio::runtime::Runtime;

use super::{RUNS, median, official::Official, output};

const ANSWER: &str = "Done.";
const CLIENTS: [&str; 5] = ["Default", "`.isolated()`", "`.inherit()`", "TypeScript SDK", "Python SDK"];

struct Workload {
    title: &'static str,
    at_once: usize,
    skills: usize,
    files: usize,
    runs: usize,
}

const ONE: Workload = Workload { title: "One job", at_once: 1, skills: 0, files: 10, runs: RUNS };
const WORKLOADS: [Workload; 5] = [
    ONE,
    Workload { title: "In a repository with one skill", skills: 1, ..ONE },
    Workload { title: "With ten skills", skills: 10, ..ONE },
    Workload { title: "With 50,000 files", files: 50_000, ..ONE },
    Workload { title: "40 at once", at_once: 40, runs: 3, ..ONE },
];

/// Returns the table.
pub(super) fn compare(official: &Official) -> Result<String> {
    let runtime = Runtime::new()?;
    let mut table = format!("| Job | {} | Default and isolated, against the faster SDK |\n", CLIENTS.join(" | "));
    table += "|---|--:|--:|--:|--:|--:|--:|\n";
    for workload in WORKLOADS {
        let real = workload.stage(&runtime)?;
        let ours = |set_up: &str| Ok::<_, anyhow::Error>([env::current_exe()?, PathBuf::from(set_up)]);
        let clients =
            [ours("default")?, ours("isolated")?, ours("inherit")?, official.typescript("jobs.mjs"), official.python()];

        // The first round makes Codex's home and warms the disk's cache. It is the one whose memory is watched.
        let mut peaks = Vec::new();
        for client in &clients {
            peaks.push(workload.run(&real, client, true)?.1 >> 20);
        }
        let mut times = [const { Vec::new() }; 5];
        for _ in 0..workload.runs {
            for (client, times) in clients.iter().zip(&mut times) {
                times.push(workload.run(&real, client, false)?.0.as_secs_f64());
            }
        }
        let times = times.map(median);
        let memory = |peak| if workload.at_once > 1 { format!(", {peak} MiB") } else { String::new() };
        let cells: Vec<_> =
            times.iter().zip(peaks).map(|(time, peak)| format!("{time:.2} s{}", memory(peak))).collect();
        let [default, isolated] = [times[0], times[1]].map(|time| time / times[3].min(times[4]));
        table += &format!("| {} | {} | {default:.2}x, {isolated:.2}x |\n", workload.title, cells.join(" | "));
    }
    Ok(table)
}

/// Runs one job, in the default set-up, under a profiler.
pub(super) fn profile(program: &str, args: &[&str]) -> Result<()> {
    let runtime = Runtime::new()?;
    let real = ONE.stage(&runtime)?;
    let status = real.command(program).args(args).arg(env::current_exe()?).args(["default", "1"]).status()?;
    ensure!(status.success(), "{program} failed");
    Ok(())
}

impl Workload {
    fn stage(&self, runtime: &Runtime) -> Result<RealCodex> {
        let real = runtime.block_on(RealCodex::builder().start())?;
        real.script().every_turn(|turn| turn.runs("cat 0/0.txt").says(ANSWER));
        let write = |path: String, text: String| {
            let path = real.workspace().join(path);
            fs::create_dir_all(path.parent().unwrap_or(Path::new("/"))).and_then(|()| fs::write(path, text))
        };
        for number in 0..self.files {
            write(format!("{}/{number}.txt", number / 25), format!("text of file {number}\n"))?;
        }
        for number in 0..self.skills {
            let skill = format!("---\nname: skill{number}\ndescription: Does task {number}.\n---\nDo it well.\n");
            write(format!(".agents/skills/skill{number}/SKILL.md"), skill)?;
        }
        let commit = "git add . && git -c gc.auto=0 -c user.name=test -c user.email=test@example.com commit -qm Start";
        output(real.command("sh").args(["-c", commit]))?;
        Ok(real)
    }

    /// Returns the time until the answers, and the peak memory if it is watched.
    fn run(&self, real: &RealCodex, [program, argument]: &[PathBuf; 2], watch: bool) -> Result<(Duration, u64)> {
        let (mut command, asked_before): (Command, _) = (real.command(program), real.requests().len());
        command.arg(argument).arg(self.at_once.to_string()).stdin(Stdio::null()).stdout(Stdio::piped());
        let began = Instant::now();
        let mut child = command.spawn()?;
        let mut answers = BufReader::new(child.stdout.take().context("the output is piped")?).lines();
        let reader = thread::spawn(move || (answers.next(), began.elapsed()));
        let mut peak = 0;
        while watch && !reader.is_finished() {
            peak = peak.max(usage::tree_bytes(child.id()));
            thread::sleep(Duration::from_millis(50));
        }
        let (line, time) = reader.join().ok().context("the reader panicked")?;
        ensure!(
            child.wait()?.success() && line.transpose()? == Some(ANSWER.repeat(self.at_once)),
            "{command:?} failed"
        );
        let read_the_file = real.requests()[asked_before..].iter().filter(|it| it.contains("text of file 0")).count();
        ensure!(read_the_file == self.at_once, "{command:?} ran {read_the_file} commands");
        Ok((time, peak))
    }
}
