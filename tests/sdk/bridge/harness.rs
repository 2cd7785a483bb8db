//! A bridge with its own home, socket and Codex.

use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use codex_agent::testing::{RealCodex, RealCodexBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    sync::OnceCell,
    time::{Instant, sleep, timeout},
};

const PATIENCE: Duration = Duration::from_secs(90);

pub(super) struct Bridge {
    pub(super) real: RealCodex,
    pub(super) program: PathBuf,
    pub(super) home: PathBuf,
    pub(super) socket: PathBuf,
    /// A link of this bridge's own, by which its Codex processes are told from others.
    codex: PathBuf,
    variables: Vec<(&'static str, String)>,
    /// Ends a test that polls for something that never comes.
    deadline: Instant,
    _sockets: TempDir,
}

impl Bridge {
    pub(super) async fn new(real: RealCodexBuilder) -> Self {
        static PROGRAM: OnceCell<PathBuf> = OnceCell::const_new();
        let program = PROGRAM.get_or_init(|| crate::programs::example("codex-bridge")).await.clone();
        let (real, sockets) = (real.start().await.unwrap(), tempfile::tempdir().unwrap());
        let (home, codex) = (real.root().join("bridge"), real.root().join("codex"));
        symlink(real.program(), &codex).unwrap();
        let socket = sockets.path().join("private/control.sock");
        let deadline = Instant::now() + PATIENCE * repeats(2) as u32;
        Self { real, program, home, socket, codex, variables: Vec::new(), deadline, _sockets: sockets }
    }

    /// Sets a variable for the commands that follow.
    pub(super) fn set(&mut self, name: &'static str, value: impl ToString) {
        self.variables.push((name, value.to_string()));
    }

    /// Has the next daemon start this shell script in Codex's place. In it, `codex` is the real one.
    pub(super) fn wrap_codex(&mut self, script: &str) {
        let script = format!("#!/bin/sh\ncodex() {{ {:?} \"$@\"; }}\n{script}\n", self.codex);
        let wrapper = self.real.root().join("wrapper");
        write_script(&wrapper, &script);
        self.set("CODEX_BIN", wrapper.display());
    }

    /// The flag, if any, that lets an accepted command write outside the sandbox. Codex before 0.166 needs one.
    pub(super) fn escalation(&self) -> &'static str {
        let minor: u32 = self.real.version().split('.').nth(1).unwrap().parse().unwrap();
        if minor < 166 { "--inherit" } else { "" }
    }

    /// Any program, with the variables that lead to this bridge.
    pub(super) fn command_of(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::from(self.real.command(program.as_ref()));
        command.env("CODEX_BRIDGE_HOME", &self.home).env("CODEX_BRIDGE_SOCKET", &self.socket);
        command.env("CODEX_BIN", &self.codex).env("BRIDGE", &self.program).envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// The bridge, with arguments that are split as a shell would.
    pub(super) fn command(&self, arguments: &str) -> Command {
        let mut command = self.command_of(&self.program);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub(super) async fn run(&self, arguments: &str) -> Ran {
        assert!(Instant::now() < self.deadline, "out of time at `{arguments}`");
        finish(self.command(arguments).spawn().unwrap()).await
    }

    /// Runs a script in which `$BRIDGE` is the program.
    pub(super) async fn shell(&self, script: &str) -> Ran {
        finish(self.command_of("sh").args(["-c", script]).spawn().unwrap()).await
    }

    /// Runs a command with `--json`, and checks its exit code.
    pub(super) async fn json(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("--json {arguments}")).await.exits(code).json()
    }

    /// Dispatches, waits for this exit code, and returns the run's id.
    pub(super) async fn settle(&self, arguments: &str, code: i32) -> String {
        id_of(&self.json(&format!("dispatch --wait {arguments}"), code).await)
    }

    /// Dispatches without waiting.
    pub(super) async fn begin(&self, arguments: &str) -> String {
        id_of(&self.json(&format!("dispatch {arguments}"), 0).await)
    }

    /// Waits until the run is blocked, and answers its first request.
    pub(super) async fn answer(&self, id: &str, answer: &str) -> Ran {
        let request = &self.json(&format!("wait {id}"), 10).await["pending"][0]["requestId"];
        self.run(&format!("answer {id} --request {request} --answer '{answer}'")).await
    }

    pub(super) fn file(&self, id: &str, name: &str) -> PathBuf {
        self.home.join("runs").join(id).join(name)
    }

    pub(super) fn stored(&self, id: &str) -> Value {
        serde_json::from_slice(&fs::read(self.file(id, "record.json")).unwrap()).unwrap()
    }

    pub(super) async fn events(&self, id: &str) -> Vec<Value> {
        serde_json::from_value(self.json(&format!("events {id} --limit 100000"), 0).await).unwrap()
    }

    /// The params of each of the run's events with this method.
    pub(super) async fn logged(&self, id: &str, method: &str) -> Vec<Value> {
        let events = self.events(id).await.into_iter();
        events.filter(|event| event["method"] == method).map(|event| event["params"].clone()).collect()
    }

    pub(super) async fn daemon(&self) -> u32 {
        self.json("daemon status", 0).await["pid"].as_u64().unwrap() as u32
    }

    pub(super) async fn kill_daemon(&self) {
        kill(self.daemon().await).await;
    }

    pub(super) fn codexes(&self) -> Vec<u32> {
        processes(&format!("{} app-server", self.codex.display()))
    }

    /// How many clients the daemon has. The system lists each accepted socket under the listener's path.
    fn clients(&self) -> usize {
        let sockets = fs::read_to_string("/proc/net/unix").unwrap();
        sockets.lines().filter(|line| line.ends_with(self.socket.to_str().unwrap())).count().saturating_sub(1)
    }

    /// Starts commands in the background, and waits until the daemon is serving each.
    pub(super) async fn attach<const N: usize>(&self, commands: [&str; N]) -> [Child; N] {
        until("earlier clients have left", || self.clients() == 0).await;
        let children = commands.map(|arguments| self.command(arguments).spawn().unwrap());
        let is_asleep = |child: &Child| {
            fs::read_to_string(format!("/proc/{}/status", child.id().unwrap())).unwrap().contains("State:\tS")
        };
        until("each has sent its request", || self.clients() == N && children.iter().all(is_asleep)).await;
        // The daemon reads requests in the order that they came.
        self.daemon().await;
        children
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        _ = self.command("daemon stop").as_std_mut().output();
    }
}

#[derive(Debug)]
pub(super) struct Ran {
    pub(super) code: Option<i32>,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(super) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Waits until the process has exited and nobody holds its output open.
pub(super) async fn finish(child: Child) -> Ran {
    let output = timeout(PATIENCE, child.wait_with_output()).await.expect("the command never ended").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub(super) fn id_of(record: &Value) -> String {
    record["runId"].as_str().unwrap().to_owned()
}

pub(super) async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

/// The live processes whose command line starts like this.
pub(super) fn processes(start: &str) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(|&pid| command_line(pid).starts_with(start)).collect()
}

/// Empty once the process has died.
fn command_line(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default().replace('\0', " ")
}

pub(super) async fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
    let threads = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    until("the process is gone", || command_line(pid).is_empty() && threads() <= 1).await;
}

pub(super) async fn kill(pid: u32) {
    signal(pid, Signal::KILL).await;
}

/// Through a shell: a file that this process wrote may still be open in another test's fork, and could not be run.
pub(super) fn write_script(path: &Path, script: &str) {
    let mut write = std::process::Command::new("sh");
    assert!(write.args(["-c", r#"printf %s "$1" > "$0""#]).arg(path).arg(script).status().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// How often to repeat a scenario.
pub(super) fn repeats(by_default: usize) -> usize {
    if env::var_os("CODEX_AGENT_TEST_LONG").is_some() { 50 } else { by_default }
}

/// Configures an MCP server that leaves its marks in the outside folder. Its processes go by `name`.
pub(super) fn mcp_server(name: &str) -> String {
    let script = include_str!("../requests/mcp_server.sh");
    let args = serde_json::json!(["-c", format!("exec -a {name} bash -c \"$0\""), script]);
    format!("[mcp_servers.marks]\ncommand = \"bash\"\nargs = {args}\ncwd = \"$OUTSIDE\"")
}
