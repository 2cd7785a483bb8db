//! Each way that `spawn` and `start` can fail: its kind, its words, and that the remedy which it offers works.
#![cfg(target_os = "linux")]

use std::{error::Error as _, fs::File, io, time::Duration};

use codex_agent::{
    Client, ClientBuilder, Error,
    ErrorKind::{self, *},
    testing::RealCodex,
};

use crate::host::{OWN_MOUNTS, SmallDisk, passed_in_copy, shell};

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
