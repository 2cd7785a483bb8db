//! Each way that `spawn` and `start` can fail: its kind, its words, and that the remedy which it offers works.
//!
//! Those that take a machine of their own are provoked, and their remedies followed, in other modules:
//!
//! | Fault | Kind | Module |
//! |---|---|---|
//! | No user namespaces | `Sandbox` | `machines` |
//! | A proxy with a login, for commands on the network | `InvalidInput` | `machines` |
//! | A server whose git runs a repository's programs | `Sandbox` | `leaks` |
//! | An administrator's pins and limits | `Sandbox` | `managed` |
//! | A variable that Codex was not given, half a workload identity | `Config`, `SignIn` | `variables` |
//! | A thread that a full disk kept from being stored | `ThreadNotFound` | `causes` |
#![cfg(target_os = "linux")]

use std::{error::Error as _, ffi::OsStr, fs::File, io, os::unix::ffi::OsStrExt, time::Duration};

use codex_agent::{
    Approval, Client, ClientBuilder, Error,
    ErrorKind::{self, *},
    Sandbox::{FullAccess, WorkspaceWrite},
    SessionBuilder, Tool,
    testing::{FakeCodex, RealCodex},
};
use serde_json::{Value, json};

use crate::{
    diagnosis::on_windows,
    host::{OWN_MOUNTS, SmallDisk, passed_in_copy, shell},
};

#[track_caller]
fn check(error: &Error, kind: ErrorKind, words: &[&str]) {
    let message = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|words| message.contains(words)), "{kind:?} {words:?}: {error:?}");
    assert_eq!(message.contains("npm install"), matches!(kind, CodexNotFound | Incompatible), "{message}");
}

/// A state of the machine and of the caller's code: a line of shell, run in Codex's home, and a change to the builder.
type Way = (&'static str, fn(ClientBuilder, &RealCodex) -> ClientBuilder);

const fn after(line: &'static str) -> Way {
    (line, |client, _| client)
}

/// What fails, its kind, words of its message, and the remedy that those offer.
#[rustfmt::skip]
const SPAWN: &[(Way, ErrorKind, &[&str], Way)] = &[
    (("", |c, _| c.program("no-such-codex")), CodexNotFound, &["not on PATH", "program(..)"],
        ("", |c, real| c.program(real.program()))),
    (("echo '#!/no/such/node' > codex; chmod +x codex", |c, real| c.program(real.codex_home().join("codex"))),
        CodexNotFound, &["could not be started", "program(..)"], ("", |c, real| c.program(real.program()))),
    (("", |c, _| c.program("/bin/false")), Incompatible, &["exit status: 1", "0.152"],
        ("", |c, real| c.program(real.program()))),
    (("", |c, real| c.current_dir(real.outside().join("new"))), InvalidInput, &["one that exists"],
        ("mkdir ../../outside/new", |c, real| c.current_dir(real.outside().join("new")))),
    (("", |c, _| c.env("A=b", "")), InvalidInput, &["the name alone"], ("", |c, _| c.env("A", "b"))),
    (("", |c, _| c.arg("--no-such-flag")), InvalidInput, &["--no-such-flag", "ClientBuilder::arg"], after("")),
    (("", |c, _| c.args(["-c", "model"])), InvalidInput, &["missing '='", "ClientBuilder::arg"],
        ("", |c, _| c.args(["-c", "model=gpt-5.5"]))),
    (("", |c, _| c.args(["--enable", "nothing"])), InvalidInput, &["nothing", "ClientBuilder::arg"], after("")),
    (("", |c, _| c.args(["-c", "model_provider=none"])), Config, &["`none` not found", "`-c` argument"],
        ("", |c, _| c.args(["-c", "model_provider=scripted"]))),
    (("", |c, _| c.api_key("Bearer sk-dummy")), InvalidInput, &["the key alone"], ("", |c, _| c.api_key("sk-dummy"))),
    (("", |c, _| c.request_timeout(Duration::ZERO)), Timeout, &["request_timeout"],
        ("", |c, _| c.request_timeout(Duration::from_secs(60)))),
    (("", |c, real| c.env("CODEX_HOME", real.codex_home().join("new"))), Config, &["does not exist", "Create the folder"],
        ("mkdir new; cp config.toml new", |c, real| c.env("CODEX_HOME", real.codex_home().join("new")))),
    (("", |c, real| c.env("CODEX_HOME", real.codex_home().join("config.toml"))), Config,
        &["not a directory", "set CODEX_HOME"], after("")),
    (after(r#"sed -i '1i approval_policy = "untrusted"' config.toml"#), Config, &["approval_policy", "config.toml"],
        after("sed -i 1d config.toml")),
    (after(r#"mount -o remount,ro,bind "$PWD""#), System, &["Read-only file system", "Make it writable"],
        after(r#"mount -o remount,rw,bind "$PWD""#)),
    (after(SmallDisk::FILL), System, &["No space left", "Make room"], after("rm filler")),
    (after("mkdir state_5.sqlite"), System, &["state_5.sqlite", "set CODEX_HOME"],
        ("mkdir new; cp config.toml new", |c, real| c.env("CODEX_HOME", real.codex_home().join("new")))),
];

#[tokio::test]
async fn each_way_that_spawn_fails_has_its_kind_and_a_remedy_that_works() {
    if passed_in_copy(OWN_MOUNTS, &[]) {
        return;
    }
    for (fault, kind, words, remedy) in SPAWN {
        let real = RealCodex::builder().start().await.unwrap();
        let _disk = SmallDisk::over(real.codex_home());
        let spawn = |(line, change): &Way| {
            shell(real.codex_home(), line);
            change(real.client(), &real).spawn()
        };
        check(&spawn(fault).await.expect_err(words[0]), *kind, words);
        spawn(remedy).await.expect(words[0]).close().await.unwrap();
    }
}

#[tokio::test]
async fn descriptors_that_run_out_here_or_in_codex_are_named_and_freeing_some_helps() {
    if passed_in_copy(&["prlimit", "--nofile=256"], &[]) {
        return;
    }
    let real = RealCodex::builder().start().await.unwrap();
    let mut hoard = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
    // Each of the pipes that a start needs is the last straw once.
    let client: Client = loop {
        match real.client().spawn().await {
            Ok(client) => break client,
            Err(error) => {
                check(&error, System, &["Too many open files", "ulimit -n"]);
                assert!(error.source().unwrap().is::<io::Error>());
            }
        }
        hoard.pop().unwrap();
    };
    drop(hoard);

    let limit = |most| shell(real.root(), &format!("prlimit --pid {} --nofile={most}:", client.process_id().unwrap()));
    limit(3);
    check(&client.session(real.workspace()).start().await.unwrap_err(), System, &["os error 24", "ulimit -n"]);
    limit(256);
    client.session(real.workspace()).start().await.unwrap();
}

type Choice = fn(SessionBuilder, &RealCodex) -> SessionBuilder;

const AS_IS: Choice = |session, _| session;

/// Settings that are refused, and the same with the remedy followed.
#[rustfmt::skip]
const SETTINGS: &[(Choice, ErrorKind, &[&str], Choice)] = &[
    (|s, real| s.cwd(real.outside().join("absent")), InvalidInput, &["absent", "exists"], |s, real| s.cwd(real.outside())),
    (|s, real| s.cwd(real.codex_home().join("config.toml")), InvalidInput, &["it is a file"], AS_IS),
    (|s, real| s.hide(real.outside().join("absent")), InvalidInput, &["absent", "exists"], |s, real| s.hide(real.outside())),
    (|s, real| s.hide(real.workspace()), InvalidInput, &["hide what is inside it"],
        |s, real| s.hide(real.workspace().join(".git/refs"))),
    (|s, real| s.hide(real.outside()).sandbox(FullAccess), InvalidInput, &["drop `hide`"], |s, _| s.sandbox(FullAccess)),
    (|s, _| s.isolated().inherit(), InvalidInput, &["drop `inherit`"], |s, _| s.isolated()),
    (|s, _| s.isolated().network(true), InvalidInput, &["drop `network`, or `isolated`"], |s, _| s.network(true)),
    (|s, _| s.isolated().sandbox(FullAccess), InvalidInput, &["another `sandbox`"],
        |s, _| s.isolated().sandbox(WorkspaceWrite)),
    (|s, _| s.isolated().approval(Approval::OnRequest), InvalidInput, &["drop `approval`"], |s, _| s.isolated()),
    (|s, _| s.sandbox(FullAccess).network(false), InvalidInput, &["name a `sandbox`"],
        |s, _| s.sandbox(WorkspaceWrite).network(false)),
    (|s, _| s.pass_env("A_*"), InvalidInput, &["one variable's name"], |s, _| s.pass_env("A_B")),
    (|s, _| s.model(" "), InvalidInput, &["leave it unset"], AS_IS),
    (|s, _| s.tool(tool("look")).tool(tool("look")), InvalidInput, &["look"], |s, _| s.tool(tool("look")).tool(tool("see"))),
    (|s, _| s.config("model_verbosity", Value::Null), InvalidInput, &["not null"], |s, _| s.config("model_verbosity", "low")),
    (|s, _| s.config("sandbox_mode", "workspace-write"), InvalidInput, &["use `sandbox`"], |s, _| s.sandbox(WorkspaceWrite)),
    (|s, _| s.config("features.plugins", true), InvalidInput, &["remove it"], AS_IS),
    (|s, _| s.config("allow_login_shell", true), InvalidInput, &["allow_login_shell"],
        |s, _| s.config("allow_login_shell", true).inherit()),
    (|s, _| s.isolated().config("web_search", "cached"), InvalidInput, &["only the model's keys"],
        |s, _| s.isolated().config("model_verbosity", "low")),
    (|s, _| s.config("model_verbosity", "chatty"), Config, &["chatty", "`low`"], |s, _| s.config("model_verbosity", "low")),
    (|s, _| s.provider("none"), Config, &["`none` not found"], |s, _| s.provider("scripted")),
    (|s, _| s.config("mcp_servers.m", json!({"command": "false", "required": true})), Config, &["take `required` off"],
        |s, _| s.config("mcp_servers.m", json!({"command": "false"}))),
    (|s, _| s.service_tier("none"), Unsupported, &["choose another"], |s, _| s.service_tier("default")),
];

fn tool(name: &str) -> Tool {
    Tool::with_schema(name, "Looks.", json!({"type": "object"}), async |_: Value| Ok("seen"))
}

#[tokio::test]
async fn each_setting_that_start_refuses_has_its_kind_and_a_remedy_that_works() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let start = |choice: &Choice| choice(client.session(real.workspace()), &real).start();
    for (fault, kind, words, remedy) in SETTINGS {
        check(&start(fault).await.expect_err(words[0]), *kind, words);
        start(remedy).await.expect(words[0]);
    }
}

const NEEDS_LOGIN: &str = "echo 'requires_openai_auth = true' >> config.toml";

/// Clients on which a session does not start, and the client that the remedy leads to.
#[rustfmt::skip]
const CLIENTS: &[(Way, Choice, ErrorKind, &[&str], Way)] = &[
    (after("sed -i '1i not toml' config.toml"), AS_IS, Config, &["config.toml:1"], after("sed -i 1d config.toml")),
    (after(NEEDS_LOGIN), AS_IS, SignIn, &["CODEX_API_KEY"], ("", |c, _| c.env("CODEX_API_KEY", "sk-dummy"))),
    (after(NEEDS_LOGIN), AS_IS, SignIn, &["`codex login`"], ("", |c, real| {
        let mut login = real.command("sh");
        assert!(login.args(["-c", r#"echo sk-dummy | "$CODEX_BIN" login --with-api-key"#]).output().unwrap().status.success());
        c
    })),
    (after(r#"echo 'env_key = "P"' >> config.toml"#), AS_IS, SignIn, &["from P", "ClientBuilder::env"],
        ("", |c, _| c.env("P", "dummy"))),
    (("", |c, _| c.env("X", OsStr::from_bytes(b"\xff"))), |s, _| s.pass_env("X"), InvalidInput, &["X is not Unicode"],
        ("", |c, _| c.env("X", "x"))),
    (("", |c, _| c.experimental_api(false)), |s, _| s.tool(tool("look")), Unsupported, &["experimental_api` on"], after("")),
    (after(r#"printf '[permissions.p.filesystem]\n":root" = "read"\n"%s" = "deny"\n' "$(realpath ../../outside)" >> config.toml
        sed -i '1i default_permissions = "p"' config.toml"#), |s, real| s.readable(real.outside()), InvalidInput,
        &["permission profile denies"], after("sed -i '$d' config.toml")),
];

#[tokio::test]
async fn each_client_on_which_start_fails_has_its_kind_and_a_remedy_that_works() {
    for (fault, choice, kind, words, remedy) in CLIENTS {
        let real = RealCodex::builder().start().await.unwrap();
        let start = async |(line, change): &Way| {
            shell(real.codex_home(), line);
            let client = change(real.client(), &real).spawn().await.unwrap();
            let started = choice(client.session(real.workspace()), &real).start().await;
            client.close().await.and(started)
        };
        check(&start(fault).await.expect_err(words[0]), *kind, words);
        start(remedy).await.expect(words[0]);
    }
}

#[tokio::test]
async fn each_way_that_a_resume_fails_has_its_kind_and_a_remedy_that_works() {
    let real = RealCodex::builder().every_turn(|t| t.says("Done.")).start().await.unwrap();
    let (client, other) = (real.client().spawn().await.unwrap(), real.client().spawn().await.unwrap());
    let fails =
        async |session: SessionBuilder, kind, words| check(&session.start().await.expect_err(words), kind, &[words]);
    let works = async |session: SessionBuilder| session.start().await.unwrap().close().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let thread = &session.reference();

    fails(other.fork(thread), ThreadNotFound, "once it has had a turn").await;
    session.run("Hi").await.unwrap();
    fails(client.resume(thread), Busy, "already open").await;
    fails(other.resume(thread), ThreadInUse, "Close the thread in the other process, or fork it").await;
    works(other.fork(thread)).await;
    client.close().await.unwrap();
    fails(client.resume(thread), Closed, "client").await;

    fails(other.resume(thread).ephemeral(true), InvalidInput, "fork it instead").await;
    let ephemeral = other.fork(thread).ephemeral(true).start().await.unwrap();
    fails(other.fork(&ephemeral.reference()), InvalidInput, "never stored").await;
    fails(other.resume(thread).instructions("Be brief."), Unsupported, "start anew").await;
    fails(other.resume(thread).tool(tool("look")), Unsupported, "start a new session").await;
    works(other.session(real.workspace()).instructions("Be brief.").tool(tool("look"))).await;

    other.archive_thread(thread.thread_id()).await.unwrap();
    fails(other.resume(thread), Rejected, "Client::unarchive_thread").await;
    other.unarchive_thread(thread.thread_id()).await.unwrap();
    works(other.resume(thread)).await;
}

#[tokio::test]
async fn a_codex_that_is_too_old_or_on_windows_refuses_only_what_it_cannot_hold() {
    let start = async |fake: &FakeCodex, choice: fn(SessionBuilder) -> SessionBuilder| {
        choice(Client::builder().connect(fake.transport()).await.unwrap().session(".")).start().await
    };
    let old = FakeCodex::new().version("0.151.0");
    check(&start(&old, |s| s).await.unwrap_err(), Unsupported, &["upgrade to 0.152.0"]);
    start(&old.version("0.152.0"), |s| s).await.unwrap();

    let windows = on_windows().replies("windowsSandbox/readiness", json!({"status": "notConfigured"}));
    check(&start(&windows, |s| s.isolated()).await.unwrap_err(), Unsupported, &["WSL"]);
    check(
        &start(&windows, |s| s).await.unwrap_err(),
        Sandbox,
        &["set_up_windows_sandbox", "`.inherit()`", "FullAccess"],
    );
    start(&windows, |s| s.inherit()).await.unwrap();
    start(&windows, |s| s.sandbox(FullAccess)).await.unwrap();
    start(&on_windows(), |s| s).await.unwrap();
}
