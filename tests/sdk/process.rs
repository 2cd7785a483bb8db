//! Finding, starting and ending the Codex process. Linux only, since `/proc` is the judge.
#![cfg(target_os = "linux")]

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::symlink,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use codex_agent::{
    Client, ClientBuilder, ErrorKind, Event, Run, Sandbox, Status, policy,
    testing::{RealCodex, RealCodexBuilder},
};
use futures::StreamExt;
use serde_json::json;
use tempfile::TempDir;

/// Leaves three processes: the shell, its child, and a daemon that has shed its parent, session and environment.
const SPROUT: &str = "(setsid env -i /bin/sh -c 'echo $$ >> pids; exec /bin/sleep 300' >/dev/null 2>&1 &); \
    sleep 300 & echo $! >> pids; echo $$ >> pids; wait";

/// The part of a stand-in's script that answers the handshake.
const GREET: &str = r#"read -r _
echo '{"id":1,"result":{"userAgent":"x/0.177.4","codexHome":"/","platformFamily":"unix","platformOs":"linux"}}'
read -r _"#;

/// Set in a copy of this test program that plays the host.
const AS_HOST: &str = "CODEX_AGENT_TEST_AS_HOST";

/// Blocks, so that it can also watch what happens when no runtime is running.
#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came true that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A zombie has no program.
fn is_alive(pid: &u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

fn kill(pid: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s KILL {pid}")]).status().unwrap().success());
}

/// Waits for this many processes to list themselves in the folder's `pids`.
fn sprouted(folder: &Path, count: usize) -> Vec<u32> {
    let listed = || fs::read_to_string(folder.join("pids")).unwrap_or_default();
    until("the processes started", || listed().matches('\n').count() == count);
    let pids: Vec<u32> = listed().lines().map(|pid| pid.parse().unwrap()).collect();
    assert!(pids.iter().all(is_alive));
    fs::remove_file(folder.join("pids")).unwrap();
    pids
}

fn sprouting() -> RealCodexBuilder {
    RealCodex::builder().turn_for("sprout", |t| t.runs(SPROUT))
}

/// Starts a run whose command is beyond the sandbox's reach, and gives the ids of Codex and of all that it left running.
async fn sprout(client: &Client, workspace: &Path) -> (Run, Vec<u32>) {
    let session = client.session(workspace).sandbox(Sandbox::FullAccess).start().await.unwrap();
    let run = session.run("sprout").start().await.unwrap();
    let workspace = workspace.to_owned();
    let mut pids = tokio::task::spawn_blocking(move || sprouted(&workspace, 3)).await.unwrap();
    pids.extend(client.process_id());
    (run, pids)
}

/// A shell script in Codex's place: `sh app-server` runs the file of that name.
fn stand_in(script: &str) -> (TempDir, ClientBuilder) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("app-server"), script).unwrap();
    let builder = Client::builder().program("/bin/sh").current_dir(&folder).env("CODEX_HOME", folder.path());
    (folder, builder)
}

/// Makes `command`, which runs this test program, run only the current test, as the host.
fn as_host(mut command: Command) -> Command {
    command.args(["--exact", thread::current().name().unwrap()]).env(AS_HOST, "1");
    command
}

fn environment_of(client: &Client) -> BTreeMap<String, String> {
    let all = fs::read_to_string(format!("/proc/{}/environ", client.process_id().unwrap())).unwrap();
    all.split('\0').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

#[tokio::test]
async fn close_on_any_clone_ends_the_tree_before_it_returns_and_spares_another_clients() {
    let real = sprouting().turn_for("sprout", |t| t.runs(SPROUT)).start().await.unwrap();
    let (client, other) = (real.client().spawn().await.unwrap(), real.client().spawn().await.unwrap());
    let (run, pids) = sprout(&client, real.workspace()).await;
    let (other_run, other_pids) = sprout(&other, real.workspace()).await;

    client.clone().close().await.unwrap();
    assert!(!pids.iter().any(is_alive));
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Closed);
    assert!(other_pids.iter().all(is_alive));

    drop((other, other_run));
    let gone = move || until("the last drop ended the tree", || !other_pids.iter().any(is_alive));
    tokio::task::spawn_blocking(gone).await.unwrap();
}

#[test]
fn the_tree_outlives_the_thread_that_started_it_and_ends_with_its_runtime_of_either_kind() {
    for mut builder in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let runtime = builder.enable_all().build().unwrap();
        let real = runtime.block_on(sprouting().start()).unwrap();
        let client = thread::scope(|scope| scope.spawn(|| runtime.block_on(real.client().spawn())).join()).unwrap();
        let client = client.unwrap();
        let (run, pids) = runtime.block_on(sprout(&client, real.workspace()));

        drop(runtime);
        until("the tree ended", || !pids.iter().any(is_alive));
        assert!(client.is_closed());
        assert_eq!(run.handle().status(), Status::Failed);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_host_ends_the_tree_and_a_codex_that_would_not_leave() {
    if env::var_os(AS_HOST).is_some() {
        let client = Client::spawn().await.unwrap();
        let (_run, mut pids) = sprout(&client, Path::new(".")).await;
        let stubborn = Client::builder().program("/bin/sh").current_dir("../outside").spawn().await.unwrap();
        pids.extend(stubborn.process_id());
        fs::write("../pids", pids.iter().map(|pid| format!("{pid}\n")).collect::<String>()).unwrap();
        // The input ends if the test gives up.
        return drop(std::io::read_to_string(std::io::stdin()));
    }
    let real = sprouting().start().await.unwrap();
    fs::write(real.outside().join("app-server"), format!("trap '' TERM HUP\n{GREET}\nexec sleep 300")).unwrap();
    let mut host = as_host(real.command(env::current_exe().unwrap()));
    let mut host = host.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let pids = sprouted(real.root(), 5);

    host.kill().unwrap();
    host.wait().unwrap();
    until("the tree ended", || !pids.iter().any(is_alive));
}

#[tokio::test]
async fn a_killed_codex_ends_every_waiter_with_its_status_and_stderr_and_leaves_nothing_running() {
    let real = sprouting().turn_for("ask", |t| t.asks_to_run("true")).start().await.unwrap();
    // Gives real Codex something to say on stderr, in colour.
    let client = real.client().env("RUST_LOG", "codex_app_server=info").spawn().await.unwrap();
    let (mut streaming, pids) = sprout(&client, real.workspace()).await;
    let session = client.session(real.workspace()).policy(policy::ask()).start().await.unwrap();
    let blocked = session.run("ask").start().await.unwrap();
    assert_eq!(blocked.handle().wait().await, Status::Blocked);

    kill(client.process_id().unwrap());

    let last = streaming.by_ref().collect::<Vec<_>>().await.pop();
    assert!(matches!(last, Some(Event::Finished(outcome)) if outcome.status() == Status::Failed));
    let later = session.run("more").await.unwrap_err();
    for error in [streaming.await.unwrap_err(), blocked.await.unwrap_err(), client.closed().await, later] {
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::ConnectionLost);
        assert!(message.contains("SIGKILL") && message.contains("codex_app_server"), "{message}");
        assert!(!message.contains('\x1b'), "{message:?}");
    }
    assert!(session.pending().is_empty());
    assert!(!pids.iter().any(is_alive));
}

#[tokio::test]
async fn a_child_that_ignores_eof_and_sigterm_is_gone_after_close_with_its_descendants() {
    let (folder, builder) = stand_in(&format!("trap 'touch asked' TERM\n{GREET}\n{SPROUT}\nwhile :; do sleep 1; done"));
    let client = builder.spawn().await.unwrap();
    let watched = folder.path().to_owned();
    let pids = tokio::task::spawn_blocking(move || sprouted(&watched, 3)).await.unwrap();

    client.close().await.unwrap();
    assert!(!pids.iter().any(is_alive));
    assert!(folder.path().join("asked").exists(), "it was killed without being asked first");
}

#[tokio::test]
async fn a_child_that_leaves_at_eof_is_not_signalled() {
    let (folder, builder) = stand_in(&format!("{GREET}\ncat >/dev/null\nsleep 0.1 && touch tidied"));
    builder.spawn().await.unwrap().close().await.unwrap();
    assert!(folder.path().join("tidied").exists());
}

#[tokio::test]
async fn frames_are_delivered_and_waiters_end_if_the_pipes_outlive_the_child_or_the_child_its_output() {
    let reply = r#"read -r _; read -r _; echo '{"id":2,"result":"last words"}'"#;
    for (ending, status) in [("setsid sleep 300 & exit 3", "exit status: 3"), ("exec sleep 300 >&-", "SIGTERM")] {
        let (_folder, builder) = stand_in(&format!("{GREET}\n{reply}\n{ending}"));
        let client = builder.spawn().await.unwrap();
        let (answered, unanswered) = tokio::join!(
            client.request_raw("a", json!({})).into_future(),
            client.request_raw("b", json!({})).into_future()
        );

        assert_eq!(answered.unwrap(), "last words");
        let error = unanswered.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionLost);
        assert!(error.to_string().contains(status) && error.to_string().contains("stderr was empty"), "{error}");
        assert!(!is_alive(&client.process_id().unwrap()));
    }
}

#[tokio::test]
async fn a_start_is_retried_on_database_contention_only_and_not_for_ever() {
    let contend = "echo 'Error: failed to initialize sqlite state runtime' >&2; exit 1";
    let starts = |folder: &TempDir| fs::read_to_string(folder.path().join("starts")).unwrap().len();

    let (folder, builder) =
        stand_in(&format!("echo >> starts\n[ $(wc -l < starts) = 3 ] || {{ {contend}; }}\n{GREET}\n{contend}"));
    let client = builder.spawn().await.unwrap();
    assert_eq!(client.closed().await.kind(), ErrorKind::ConnectionLost);
    assert_eq!(starts(&folder), 3, "nothing is retried after the handshake");

    let (folder, builder) = stand_in(&format!("echo >> starts\n{contend}"));
    assert!(builder.spawn().await.unwrap_err().to_string().contains("sqlite"));
    assert!(starts(&folder) > 1);

    let (folder, builder) = stand_in("echo >> starts; exit 1");
    builder.spawn().await.unwrap_err();
    assert_eq!(starts(&folder), 1);
}

#[tokio::test]
async fn several_codexes_start_at_once_in_a_new_home() {
    let real = RealCodex::builder().start().await.unwrap();
    let clients = futures::future::try_join_all((0..4).map(|_| real.client().spawn())).await.unwrap();
    for client in clients {
        assert_eq!(client.version().unwrap().to_string(), real.version());
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn the_npm_shim_leads_to_the_native_program_and_its_tools_without_node_under_an_awkward_path() {
    let parent = tempfile::Builder::new().prefix("mon dossier é ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let real = RealCodex::builder().scratch_in(parent.path()).turn(|t| t.says("Salut")).start().await.unwrap();
    let modules = real.program().ancestors().find(|folder| folder.ends_with("node_modules")).unwrap();
    symlink(modules.join(".bin/codex"), real.outside().join("codex")).unwrap();

    // `PATH` has the shim, and neither `node` nor `rg`.
    let client = real.client().program("codex").env("PATH", real.outside()).spawn().await.unwrap();

    let running = fs::read_link(format!("/proc/{}/exe", client.process_id().unwrap())).unwrap();
    assert_eq!(running, real.program().canonicalize().unwrap());
    let search = json!({"command": ["rg", "--version"], "sandboxPolicy": {"type": "dangerFullAccess"}});
    let reply = client.request_raw("command/exec", search).await.unwrap();
    assert!(reply["stdout"].as_str().unwrap().starts_with("ripgrep"), "{reply}");
    let session = client.session(real.workspace()).start().await.unwrap();
    assert_eq!(session.run("Hi").await.unwrap().text(), "Salut");
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_relative_program_is_found_from_the_hosts_folder_not_from_codexs() {
    let (_folder, builder) = stand_in(&format!("{GREET}\ncat"));
    let links = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    symlink("/bin/sh", links.path().join("sh")).unwrap();
    // Out of the host's folder and back in by its name, which leads nowhere from any other.
    let here = env::current_dir().unwrap();
    let mut relative = Path::new("..").join(here.file_name().unwrap());
    relative.extend(here.ancestors().skip(1).map(|_| ".."));
    relative.push(links.path().join("sh").strip_prefix("/").unwrap());

    let client = builder.program(relative).spawn().await.unwrap();
    assert_eq!(client.version().unwrap().to_string(), "0.177.4");
}

#[tokio::test]
async fn codex_gets_only_the_variables_that_it_needs_or_that_are_named_unless_all_are_asked_for() {
    if env::var_os(AS_HOST).is_none() {
        let mut host = as_host(Command::new(env::current_exe().unwrap()));
        let names = ["DB_PASSWORD", "PROVIDER_KEY", "FOR_MCP", "PASSED", "JAVA_HOME", "LC_PAPER"];
        let output = host.envs(names.map(|name| (name, format!("dummy-{name}")))).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let real = RealCodex::builder().provider_config("env_key = 'PROVIDER_KEY'").turn(|t| t.says("Hi"));
    let real = real.start().await.unwrap();
    let server = "mcp_servers.m={command='true', enabled=false, env_vars=['FOR_MCP']}";
    let client = real.client().args(["-c", server]).pass_env("PASSED").env("SET", "dummy-SET").spawn().await.unwrap();

    let dummies = environment_of(&client).into_iter().filter(|(name, value)| *value == format!("dummy-{name}"));
    let names: Vec<_> = dummies.map(|(name, _)| name).collect();
    assert_eq!(names, ["FOR_MCP", "JAVA_HOME", "LC_PAPER", "PASSED", "PROVIDER_KEY", "SET"]);
    client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap();
    assert_eq!(real.requests()[0].header("authorization"), Some("Bearer dummy-PROVIDER_KEY"));

    let client = real.client().inherit_env().spawn().await.unwrap();
    assert_eq!(environment_of(&client)["DB_PASSWORD"], "dummy-DB_PASSWORD");
}

#[tokio::test]
async fn a_flood_on_stderr_blocks_nothing_and_its_tail_shows_no_secret() {
    let (_folder, builder) = stand_in("yes noise | head -c 4000000 >&2; echo \"refused $MY_TOKEN\" >&2; exit 2");
    let builder = builder.env("MY_TOKEN", "dummy-secret").arg("dummy-secret");
    assert!(!format!("{builder:?}").contains("dummy-secret"));

    let message = builder.spawn().await.unwrap_err().to_string();
    assert!(message.ends_with("refused [redacted]") && message.len() < 10_000, "{message}");
}

#[tokio::test]
async fn a_missing_or_unfit_program_is_an_error_that_says_what_to_do() {
    let (folder, builder) = stand_in("");
    let missing = [
        builder.clone().program(folder.path().join("absent")),
        builder.clone().program(folder.path().join("app-server")),
        builder.clone().program(folder.path()),
        Client::builder().env("CODEX_BIN", "").env("PATH", folder.path()),
    ];
    for builder in missing {
        let error = builder.spawn().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CodexNotFound);
        assert!(error.to_string().contains("npm install -g @openai/codex"), "{error}");
    }
    for builder in
        [builder.clone().current_dir(folder.path().join("absent")), builder.clone().env("A=b", ""), builder.arg("\0")]
    {
        assert_eq!(builder.spawn().await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    for (script, cause) in [
        ("echo 'error: unrecognized subcommand' >&2; exit 2", "unrecognized subcommand"),
        (r#"read -r _; echo '{"id":1,"result":7}'; cat >/dev/null"#, "initialize"),
    ] {
        let (_folder, builder) = stand_in(script);
        let error = builder.spawn().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_broken_configuration_is_reported_in_codexs_own_words() {
    let real = RealCodex::builder().config("not toml").start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let error = client.session(real.workspace()).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("config.toml"), "{error}");
}
