//! `readable` and `hide` widen and narrow what commands read.
#![cfg(target_os = "linux")]

use std::{env, fs, path::PathBuf};

use codex_agent::{
    Client, ErrorKind, Sandbox, SessionBuilder, SessionRef, policy,
    testing::{FakeCodex, RealCodex},
};

use crate::{
    hostile::{SECRET, configure, play, write},
    leaks::{leaked, search},
};

#[tokio::test]
async fn the_nearest_rule_wins_in_each_set_up_and_after_a_resume() {
    let real = RealCodex::builder().start().await.unwrap();
    let (home, workspace) = (real.home(), real.workspace());
    let files = [
        (home.join(".npmrc"), "npm"),
        (home.join(".ssh/known_hosts"), "hosts"),
        (home.join(".ssh/id_rsa"), "key"),
        (home.join(".cargo/bin/tool"), "tool"),
        (home.join(".cargo/credentials.toml"), "cargo"),
        (workspace.join("deep/[a] b/.env"), "dotenv"),
    ];
    files.iter().for_each(|(file, name)| write(file, format!("{name}{SECRET}")));
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(workspace).sandbox(Sandbox::WorkspaceWrite).policy(policy::allow_all());
    let builder = builder.readable(&files[0].0).readable(&files[1].0).readable(home.join(".cargo")).hide(&files[5].0);
    let look = search("~/.npmrc ~/.ssh ~/.cargo .");

    let few = vec!["hosts", "npm", "tool"];
    let cases = [
        (builder.clone(), few.clone()),
        (builder.clone().isolated(), few),
        (builder.inherit(), vec!["cargo", "hosts", "key", "npm", "tool"]),
    ];
    for (builder, expected) in cases {
        let session = builder.start().await.unwrap();
        let seen = play(&real, &session, |t| t.runs("mv deep moved").runs(&*look)).await;
        assert_eq!(leaked(&seen), expected);
        let reference: SessionRef = serde_json::from_value(serde_json::json!(session.reference())).unwrap();
        let fork = client.fork(&reference).start().await.unwrap();
        assert_eq!(leaked(&play(&real, &fork, |t| t.runs(&*look)).await), expected);
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_hidden_path_stays_hidden_under_the_user_s_own_profile_and_beside_its_denies() {
    let real = RealCodex::builder().start().await.unwrap();
    let profile = "[permissions.mine.filesystem]\n':root' = 'read'\n'~/.ssh/id_rsa' = 'deny'";
    configure(&real, "default_permissions = 'mine'", profile);
    write(real.home().join(".ssh/id_rsa"), format!("key{SECRET}"));
    write(real.outside().join("named"), format!("named{SECRET}"));
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(real.workspace()).hide(real.outside());
    for builder in [builder.clone(), builder.inherit()] {
        let seen =
            play(&real, &builder.start().await.unwrap(), |t| t.runs(search("~/.ssh ../outside") + "; echo ran")).await;
        assert!(leaked(&seen).is_empty() && seen.contains("ran"), "{seen}");
    }
    let error = client.session(real.workspace()).readable(real.home().join(".ssh/id_rsa")).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    client.close().await.unwrap();
}

#[tokio::test]
async fn cargo_test_passes_in_an_isolated_checkout_that_stays_unchanged() {
    let real = RealCodex::builder().start().await.unwrap();
    let (workspace, scratch) = (real.workspace(), real.outside());
    write(workspace.join("Cargo.toml"), "[package]\nname = 'a'\nedition = '2021'\n[workspace]");
    write(workspace.join("Cargo.lock"), "version = 4\n[[package]]\nname = \"a\"\nversion = \"0.0.0\"\n");
    write(workspace.join("src/main.rs"), "fn main() {}\n#[test] fn it_adds() { assert_eq!(1 + 1, 2) }");
    let folder = |name, usual| env::var_os(name).map_or_else(|| env::home_dir().unwrap().join(usual), PathBuf::from);
    let (rustup, cargo) = (folder("RUSTUP_HOME", ".rustup"), folder("CARGO_HOME", ".cargo"));
    let link = real.root().join("linked");
    std::os::unix::fs::symlink(rustup, &link).unwrap();
    let client = real.client().env("RUSTUP_HOME", &link).spawn().await.unwrap();

    let session = client.session(workspace).isolated().readable(link).readable(cargo).writable(scratch);
    let target = scratch.join("target");
    let session =
        session.config("shell_environment_policy.set.CARGO_TARGET_DIR", target.to_str()).start().await.unwrap();
    real.script()
        .turn(|t| t.runs("cargo test --locked --offline > $TMPDIR/log 2>&1; echo x > written; echo > $TMPDIR/done"));
    session.run("Run the tests.").await.unwrap();
    // On a busy machine the command outlasts the model's wait for it.
    while !scratch.join("done").exists() {
        play(&real, &session, |t| t.runs("until [ -e $TMPDIR/done ]; do sleep 0.1; done")).await;
    }
    let log = fs::read_to_string(scratch.join("log")).unwrap();
    assert!(log.contains("1 passed") && !workspace.join("written").exists(), "{log}");
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_rule_that_cannot_be_applied_is_refused_and_a_stored_path_may_have_gone() {
    let fake = FakeCodex::new().every_turn(|t| t.says("Done."));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    type Choice = fn(SessionBuilder) -> SessionBuilder;
    let mistakes: [(Choice, &str); 5] = [
        (|session| session.hide("no/such/file"), "no/such/file"),
        (|session| session.readable("no/such/file"), "no/such/file"),
        (|session| session.hide("."), "both opened and hidden"),
        (|session| session.hide("src").readable("./src/"), "both opened and hidden"),
        (|session| session.hide("src").sandbox(Sandbox::FullAccess), "nothing can be hidden"),
    ];
    for (mistake, words) in mistakes {
        let error = mistake(client.session(".")).start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{words}: {error:?}");
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let session = client.session(".").hide(file.path()).start().await.unwrap();
    session.run("Go.").await.unwrap();
    drop(file);
    client.fork(&session.reference()).start().await.unwrap();
}
