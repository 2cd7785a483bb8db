//! Runs the comparisons, and prints them as Markdown.

mod builds;
mod jobs;
mod official;
mod streams;
mod turns;

use std::{
    env,
    process::{Command, Stdio},
    thread::available_parallelism,
};

use anyhow::{Context, Result, ensure};
use codex_agent::testing::RealCodex;
use others::{Job, Report, usage};
use tokio::runtime::Runtime;

use self::official::Official;
use crate::recording;

const OURS: &str = "codex-agent";
const CODES: &str = "codex-codes";
const SDK: &str = "codex-app-server-sdk";
const BARE: &str = "bare-loop";

/// How many runs a median is taken of.
const RUNS: usize = 9;

/// Real Codex on the scripted model, and its recording.
struct Stage {
    real: RealCodex,
    /// The model runs on it.
    _runtime: Runtime,
}

impl Stage {
    fn new() -> Result<Self> {
        let runtime = Runtime::new()?;
        let real = runtime.block_on(RealCodex::builder().start())?;
        runtime.block_on(recording::record(&real))?;
        Ok(Self { real, _runtime: runtime })
    }

    /// A client on real Codex. The others are built beside this program, and ignore the first argument.
    fn client(&self, name: &str, job: Job) -> Result<Command> {
        let this = env::current_exe()?;
        let mut command = self.real.command(if name == OURS { this } else { this.with_file_name(name) });
        command.args(["client", &job.prompt()]);
        Ok(command)
    }

    /// Runs a client on the replay server.
    fn replay(&self, name: &str, job: Job) -> Result<Report> {
        report(self.client(name, job)?.env("CODEX_BIN", env::current_exe()?))
    }
}

/// Cargo, in this package.
fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    // `cargo run` sets these. Some build scripts watch them, and would have everything built again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// What a command prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("can't start {program:?}"))?;
    let args: Vec<_> = command.get_args().collect();
    ensure!(output.status.success(), "{program:?} {args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn report(command: &mut Command) -> Result<Report> {
    Ok(serde_json::from_str(&output(command)?)?)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A workload, and what was measured on it.
type Finding = (&'static str, String);

pub fn print(filters: &[&str]) -> Result<()> {
    let streams = streams::ROWS.iter().map(|row| row.name);
    let names: Vec<_> = ["jobs", "turn"].into_iter().chain(streams).chain(["sleeper", "tenfold", "build"]).collect();
    if let Some(unknown) = filters.iter().find(|filter| !names.contains(filter)) {
        anyhow::bail!("there is no row {unknown:?}. Name none, or some of: {}", names.join(" "));
    }
    ensure!(!cfg!(debug_assertions), "a debug build says nothing about speed. Add `--release`");
    ensure!(
        cargo().args(["build", "--release", "--package", "peers", "--package", "others"]).status()?.success(),
        "the peers don't build"
    );
    let (stage, mut findings, mut costs) = (Stage::new()?, Vec::new(), Vec::new());
    for name in names.into_iter().filter(|name| filters.is_empty() || filters.contains(name)) {
        eprintln!("measuring {name}");
        match name {
            "jobs" => println!("{}", jobs::compare(&Official::install()?)?),
            "turn" => findings.extend(turns::compare(&stage, &Official::install()?)?),
            "sleeper" => findings.push(streams::sleeper(&stage)?),
            "tenfold" => findings.push(streams::tenfold(&stage)?),
            "build" => findings.push(builds::compare()?),
            name => costs.push(streams::row(name)?.compare(&stage)?),
        }
    }

    if !costs.is_empty() {
        let clients = streams::CLIENTS.join(" | ");
        println!("| Stream | Frames | {clients} | Ours, in bare loops | The best peer, in ours |");
        println!("|---|--:|--:|--:|--:|--:|--:|--:|\n{}\n", costs.join("\n"));
    }
    if !findings.is_empty() {
        println!("| Workload | Measured |\n|---|---|");
        findings.iter().for_each(|(workload, measured)| println!("| {workload} | {measured} |"));
    }
    let processor = usage::field("/proc/cpuinfo", "model name").unwrap_or_else(|_| env::consts::ARCH.to_owned());
    let rustc = output(Command::new("rustc").arg("--version"))?;
    let rustc = rustc.split(" (").next().unwrap_or_default();
    println!("\n{processor}, {} cores, Linux, {rustc}, Codex {}.", available_parallelism()?, stage.real.version());
    Ok(())
}

/// Runs this crate's client once, on one row's workload, under a profiler.
pub fn profile(row: &str, program: &str, args: &[&str]) -> Result<()> {
    if row == "jobs" {
        return jobs::profile(program, args);
    }
    let (job, stage) = (streams::row(row)?.job, Stage::new()?);
    let mut command = stage.real.command(program);
    command.env("CODEX_BIN", env::current_exe()?);
    command.args(args).arg(env::current_exe()?).args(["client", &job.prompt()]);
    ensure!(command.status()?.success(), "{program} failed");
    Ok(())
}
