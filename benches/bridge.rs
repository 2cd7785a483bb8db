//! How `codex-bridge` copes with a large store, as ratios within one run. It times whole processes, on Linux.
//!
//! `cargo bench --profile dev --all-features --bench bridge` installs an optimized bridge and measures that.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use codex_agent::testing::RealCodex;
use serde_json::{Value, json};

const ROUNDS: usize = 101;
const LONG_RUN: &str = "run-long";
const LAST_EVENTS: usize = 100;

struct Bridge<'a> {
    real: &'a RealCodex,
    program: &'a Path,
    home: PathBuf,
    socket: PathBuf,
    events: usize,
}

impl Bridge<'_> {
    fn command(&self, arguments: &str) -> Command {
        let mut command = self.real.command(self.program);
        command.env("CODEX_BRIDGE_HOME", &self.home).env("CODEX_BRIDGE_SOCKET", &self.socket);
        command.args(arguments.split(' '));
        command
    }

    fn json(&self, arguments: &str) -> Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Fills the store with copies of a real run's record. The long run is left unfinished, so that the first daemon
    /// opens its log and indexes it, as it would have while writing it.
    fn fill(&self, runs: usize) {
        let mut record = self.json("dispatch --prompt go --wait");
        self.json("daemon stop");
        fs::remove_dir_all(self.home.join("live")).unwrap();
        let mut write = |id: &str, state: &str, log: &str| {
            let folder = self.home.join("runs").join(id);
            (record["runId"], record["state"], record["eventCount"]) =
                (json!(id), json!(state), json!(log.lines().count()));
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("record.json"), format!("{record:#}")).unwrap();
            fs::write(folder.join("events.jsonl"), log).unwrap();
        };
        let id = "0".repeat(36);
        let params = json!({"threadId": id, "turnId": id, "itemId": id, "delta": " word"});
        let line = format!("{}\n", json!({"atMs": 1, "method": "item/agentMessage/delta", "params": params}));
        (2..runs).for_each(|number| write(&format!("run-{number}"), "completed", &line));
        write(LONG_RUN, "running", &line.repeat(self.events));
        self.json("daemon start");
        assert_eq!(self.json("list").as_array().unwrap().len(), runs);
        assert_eq!(
            self.json(&format!("{} --limit {LAST_EVENTS}", self.near_the_end())).as_array().unwrap().len(),
            LAST_EVENTS
        );
    }

    fn near_the_end(&self) -> String {
        format!("events {LONG_RUN} --since {}", self.events - LAST_EVENTS)
    }

    fn read_the_end(&self) -> Duration {
        time(self.command(&self.near_the_end()))
    }

    fn start_up(&self) -> Duration {
        self.json("daemon stop");
        time(self.command("daemon start"))
    }

    /// In MiB, after a real run and after sending every record and every event.
    fn idle_memory(&self) -> f64 {
        self.json("dispatch --prompt go --wait");
        self.json("list");
        self.json(&format!("events {LONG_RUN} --limit {}", self.events));
        let status = fs::read_to_string(format!("/proc/{}/status", self.json("daemon status")["pid"])).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        resident.unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Bridge<'_> {
    fn drop(&mut self) {
        _ = self.command("daemon stop").output();
    }
}

fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    started.elapsed()
}

/// Takes turns between the two, so that both meet the same noise. Returns whether their medians keep the ratio.
fn compare(what: &str, limit: f64, subject: impl Fn() -> Duration, baseline: impl Fn() -> Duration) -> bool {
    let (subject, baseline): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (subject(), baseline())).unzip();
    let [subject, baseline] =
        [subject, baseline].map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1000.0);
    println!("{what}: {subject:.2} ms / {baseline:.2} ms = {:.2} (limit {limit})", subject / baseline);
    subject / baseline <= limit
}

/// With the command that the manual gives.
fn install(root: &Path) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--path", ".", "--example", "codex-bridge", "--root"]).arg(root);
    // Build scripts watch these, so passing them on would rebuild dependencies.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    assert!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success());
    root.join("bin/codex-bridge")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let real = RealCodex::builder().every_turn(|t| t.says("Done.")).start().await.unwrap();
    let (program, sockets) = (install(real.root()), tempfile::tempdir().unwrap());
    let [small, large] = [1_000, 10_000].map(|runs: usize| {
        let (home, socket) = (real.root().join(runs.to_string()), sockets.path().join(runs.to_string()));
        let bridge = Bridge { real: &real, program: &program, home, socket, events: 10 * runs };
        bridge.fill(runs);
        bridge
    });
    let node = || {
        let mut node = real.command("node");
        node.args(["-e", "0"]);
        time(node)
    };
    let held = [
        compare("status, against node -e 0", 0.2, || time(large.command("status run-500")), node),
        compare("events near the end, large against small", 3.0, || large.read_the_end(), || small.read_the_end()),
        compare(
            "a page of list, against all of it",
            0.2,
            || time(large.command("list --limit 50")),
            || time(large.command("list")),
        ),
        compare("start-up, large against small", 3.0, || large.start_up(), || small.start_up()),
    ];
    let memory = large.idle_memory();
    println!("idle daemon: {memory:.1} MiB (limit 20)");
    if held == [true; 4] && memory < 20.0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
