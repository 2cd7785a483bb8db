//! A fleet in scratch folders. Its workers share the server, the store and the scripted model, and nothing else.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Output, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use codex_agent::testing::{RealCodex, RealCodexBuilder, Script};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_codex-fleet");
/// What each worker signs in to the model with.
pub const KEY: &str = "dummy-key-0123456789abcdef";

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_mins(5);

pub struct Fleet {
    pub server: Option<Child>,
    pub real: RealCodex,
    pub port: u16,
    /// Variables for every worker and command.
    pub variables: Vec<(&'static str, String)>,
    workers: AtomicU32,
}

impl Fleet {
    pub async fn start() -> Self {
        let mut fleet = Self::without_a_server(RealCodex::builder()).await;
        fleet.start_server(&[]).await;
        fleet
    }

    pub async fn without_a_server(codex: RealCodexBuilder) -> Self {
        let real = codex.provider_config("env_key = \"MODEL_KEY\"").start().await.unwrap();
        let port = free_port();
        let variables = vec![
            ("TEMPORAL_ADDRESS", format!("127.0.0.1:{port}")),
            ("CODEX_FLEET_STORE", format!("file://{}", real.root().join("store").display())),
        ];
        let fleet = Self { server: None, real, port, variables, workers: AtomicU32::new(0) };
        fleet.commit("log.txt", "start\n").await;
        fleet
    }

    /// Its database outlives it.
    pub async fn start_server(&mut self, settings: &[&str]) {
        let mut server = self.command("temporal");
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &self.port.to_string()]);
        server.arg("--db-filename").arg(self.real.root().join("temporal.db"));
        server.args(settings.iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdout(Stdio::null()).stderr(Stdio::null());
        self.server = Some(server.spawn().expect("these tests need `temporal` on PATH: see docs/fleet.md"));
        self.until_server_is_up().await;
    }

    pub async fn until_server_is_up(&self) {
        let is_up = async || self.error(&["status", "none"]).await.contains("no conversation \"none\" (workflow");
        until("the server is up", is_up).await;
    }

    pub fn script(&self) -> &Script {
        self.real.script()
    }

    pub fn repo(&self) -> &str {
        self.real.workspace().to_str().unwrap()
    }

    pub fn store(&self) -> PathBuf {
        self.real.root().join("store")
    }

    pub async fn commit(&self, file: &str, text: &str) {
        fs::write(self.real.workspace().join(file), text).unwrap();
        for args in [&["add", "."][..], &["-c", "user.name=T", "-c", "user.email=t@localhost", "commit", "-m", file]] {
            succeeded(self.command("git").args(args).output().await.unwrap());
        }
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::from(self.real.command(program));
        command.envs(self.variables.iter().cloned()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Starts a worker with homes of its own, and waits until it serves.
    pub async fn worker(&self, args: &[&str]) -> Worker {
        let home = self.real.root().join(format!("worker-{}", self.workers.fetch_add(1, Ordering::Relaxed)));
        self.serve(home, "worker", args).await
    }

    pub async fn serve(&self, home: PathBuf, verb: &str, args: &[&str]) -> Worker {
        let codex_home = home.join(".codex");
        fs::create_dir_all(&codex_home).unwrap();
        fs::copy(self.real.codex_home().join("config.toml"), codex_home.join("config.toml")).unwrap();
        let log = fs::File::create(home.join("log")).unwrap();
        let mut command = self.command(PROGRAM);
        command.arg(verb).args(args).env("HOME", &home).env("CODEX_HOME", codex_home).env("MODEL_KEY", KEY);
        let process = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let mut worker = Worker { process, home };
        worker.until_it_logs("serving").await;
        worker
    }

    pub async fn output(&self, args: &[&str]) -> Output {
        let output = timeout(PATIENCE, self.command(PROGRAM).args(args).output()).await;
        output.unwrap_or_else(|_| panic!("{args:?} never ended")).unwrap()
    }

    /// What a command that must succeed prints.
    pub async fn run(&self, args: &[&str]) -> String {
        succeeded(self.output(args).await)
    }

    /// What a command that must fail says.
    pub async fn error(&self, args: &[&str]) -> String {
        failed(self.output(args).await)
    }

    pub async fn submit(&self, id: &str, prompt: &str, options: &[&str]) {
        self.run(&[&["submit", "--id", id, "--repo", self.repo(), "--prompt", prompt], options].concat()).await;
    }

    pub async fn add_turn(&self, id: &str, prompt: &str) {
        self.run(&["submit", "--id", id, "--prompt", prompt]).await;
    }

    pub async fn result(&self, id: &str) -> Value {
        serde_json::from_str(&self.run(&["result", id]).await).unwrap()
    }

    pub async fn status(&self, id: &str) -> Value {
        serde_json::from_str(&self.run(&["status", id]).await).unwrap()
    }

    pub async fn status_once(&self, id: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        until("the status is as wanted", async || {
            status = self.status(id).await;
            assert!(wanted(&status) || status["status"] != "failed", "{status}");
            wanted(&status)
        })
        .await;
        status
    }

    /// Has a turn append its prompt to `log.txt`, so that a turn which took effect twice shows.
    pub fn append_each_prompt(&self, pause: Duration) {
        self.script().every_turn(|t| {
            t.then(move |t, turn| t.runs(append(turn.prompt())).pauses(pause).says(format!("Did {}.", turn.prompt())))
        });
    }
}

pub struct Worker {
    pub process: Child,
    pub home: PathBuf,
}

impl Worker {
    pub fn pid(&self) -> u32 {
        self.process.id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.join("log")).unwrap()
    }

    pub async fn until_it_logs(&mut self, text: &str) {
        until(text, async || {
            let has_ended = self.process.try_wait().unwrap().is_some();
            assert!(!has_ended || self.log().contains(text), "the worker ended");
            self.log().contains(text)
        })
        .await;
    }

    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.ends_well().await;
    }

    pub async fn ends_well(&mut self) {
        assert!(timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the log of {:?}\n{}", self.home, self.log());
        }
    }
}

pub fn append(line: &str) -> String {
    format!("echo {line} >> log.txt")
}

/// The lines that a result's patch adds.
pub fn added(result: &Value) -> Vec<&str> {
    let lines = result["patch"].as_str().unwrap().lines();
    lines.filter(|line| !line.starts_with("+++")).filter_map(|line| line.strip_prefix('+')).collect()
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(Duration::from_millis(150)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("waited in vain for this: {what}"));
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn failed(output: Output) -> String {
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// Every file below a folder, which need not exist.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.flat_map(|entry| if entry.path().is_dir() { files(&entry.path()) } else { vec![entry.path()] }).collect()
}

/// Each process that is alive: its id, its parent's, and its command line.
pub fn processes() -> Vec<(u32, u32, String)> {
    let process = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
        let line = fs::read_to_string(entry.path().join("cmdline")).ok()?.replace('\0', " ");
        Some((entry.file_name().to_str()?.parse().ok()?, parent, line))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}
