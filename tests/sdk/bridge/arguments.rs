//! What people type, pipe in and pipe out.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use codex_agent::testing::RealCodex;
use serde_json::json;

use super::harness::{Bridge, finish, write_script};

#[tokio::test]
async fn a_usage_error_exits_2_before_there_is_a_daemon_or_a_run() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let mistakes = [
        (
            "dispatch --prompt go --policy exce=approve",
            "exec, patch, fileChange, permissions, userInput, elicitation, toolCall",
        ),
        ("dispatch --prompt go --policy exec=yes", "ask, approve, deny"),
        ("dispatch --prompt go --policy exec", "kind=mode"),
        ("dispatch --prompt go --auto-approve --auto-deny", "cannot be used with"),
        ("dispatch --prompt go --sandbox rw", "read-only, workspace-write, danger-full-access"),
        ("dispatch --prompt go --approval always", "untrusted, on-request, never"),
        ("dispatch --prompt go --isolated --network", "isolated"),
        ("dispatch --prompt go --isolated --inherit", "can't inherit"),
        ("resume run-a", "--prompt"),
        ("resume run-a --prompt go --resend", "cannot be used with"),
        ("dispatch --prompt go --sandbox danger-full-access --network=false", "includes the network"),
        ("dispatch --prompt go --cwd missing", "can't work in \"missing\""),
        ("dispatch --prompt go --cwd .git/HEAD", "it is a file"),
        ("dispatch --prompt go --timeout soon", "--timeout"),
        ("dispatch --prompt ' '", "the prompt is empty"),
        ("dispatch --prompt -", "the prompt is empty"),
        ("dispatch --prompt go --socket relative.sock", "absolute"),
        ("dispatch", "--prompt"),
        ("dispatch --prompt --wait", "that is a flag"),
        ("resume ../../elsewhere --prompt go", "a run id looks like"),
        ("events run-a/../b", "a run id looks like"),
        ("watch", "RUN_ID"),
        ("watch run-a --all", "cannot be used with"),
        ("watch --all --heartbeat 0", "--heartbeat"),
        ("launch", "unrecognized subcommand"),
    ];
    for (arguments, complaint) in mistakes {
        assert_eq!(bridge.run(arguments).await.exits(2).complains(complaint).stdout, "");
    }
    let scripts = [
        (r#"CODEX_BRIDGE_STALL_TIMEOUT_MS=0 "$BRIDGE" dispatch --prompt go"#, "positive number"),
        (r#"CODEX_BRIDGE_SOCKET="$CODEX_BRIDGE_SOCKET$(printf %0100d 0)" "$BRIDGE" dispatch --prompt go"#, "100 bytes"),
        (r#"printf '\377\376g\0o\0' | "$BRIDGE" dispatch --prompt -"#, "UTF-8"),
        (r#"yes | "$BRIDGE" dispatch --prompt -"#, "over 16 MiB"),
    ];
    for (script, complaint) in scripts {
        bridge.shell(script).await.exits(2).complains(complaint);
    }
    assert!(!bridge.home.exists() && !bridge.socket.exists());
    bridge.run("help").await.exits(0).prints("10  BLOCKED");
    bridge.run("completions bash").await.exits(0).prints("--retry-unreachable");
}

#[tokio::test]
async fn prompts_and_folders_arrive_as_they_were_meant() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.runs("touch here"))).await;
    let last_prompt = || bridge.real.requests().pop().unwrap().prompt();
    bridge.settle("--prompt '--help me'", 0).await;
    assert_eq!(last_prompt(), "--help me");
    bridge.shell(r#"printf '\357\273\277Привет,\r\n世界 $HOME' | "$BRIDGE" dispatch --prompt - --wait"#).await.exits(0);
    assert_eq!(last_prompt(), "Привет,\n世界 $HOME");

    // The daemon was started elsewhere, so the path can only be the caller's.
    let folder = bridge.real.outside().join("dossier d'été");
    fs::create_dir(&folder).unwrap();
    symlink(&folder, bridge.real.outside().join("a link")).unwrap();
    let mut dispatch = bridge.command("dispatch --json --wait --prompt go --cwd 'a link' --sandbox workspace-write");
    let record = finish(dispatch.current_dir(bridge.real.outside()).spawn().unwrap()).await.exits(0).json();
    assert_eq!(record["cwd"], json!(folder));
    assert!(folder.join("here").exists());

    let shouted = record["runId"].as_str().unwrap().to_uppercase();
    assert_eq!(
        bridge.shell(&format!(r#"CODEX_BRIDGE_JSON=1 "$BRIDGE" status {shouted}"#)).await.exits(0).json(),
        record
    );
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure_and_a_full_one_is() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    super::store::install(&bridge, "v1");
    bridge.run("daemon start").await.exits(0);
    for arguments in ["list", "list --json", "completions zsh", "help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = finish(bridge.command(arguments).stdout(Stdio::from(writer)).spawn().unwrap()).await;
        assert_eq!(ran.exits(0).stderr, "");
    }
    assert_eq!(bridge.shell(r#""$BRIDGE" list | head -1"#).await.exits(0).stdout.lines().count(), 1);
    bridge.shell(r#""$BRIDGE" list > /dev/full"#).await.exits(2).complains("can't print");
}

#[tokio::test]
async fn doctor_tells_a_healthy_codex_from_one_that_cannot_work() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let version = format!("ok    codex        {}\n", bridge.real.version());
    bridge.run("doctor").await.exits(0).prints(&version).prints("ok    sandbox").prints("ok    rate limits");
    bridge.shell(r#"CODEX_BIN=no-such-codex "$BRIDGE" doctor"#).await.exits(12).prints("FAIL  codex");
    assert!(!bridge.home.exists());

    let mut bridge = Bridge::new(RealCodex::builder().provider_config("requires_openai_auth = true")).await;
    // Behind a wrapper, an old Codex is not given its own bubblewrap in place of the broken one.
    bridge.wrap_codex(r#"codex "$@""#);
    let help = "echo --argv0 --perms --as-pid-1 --ro-bind-fd";
    write_script(&bridge.real.outside().join("bwrap"), &format!("#!/bin/sh\n[ \"$1\" = --help ] && {help}\n"));
    let ran = bridge.shell(r#"PATH="$PWD/../outside:$PATH" "$BRIDGE" doctor"#).await;
    ran.exits(12).prints("FAIL  sign-in").prints("FAIL  sandbox");
}

#[tokio::test]
async fn doctor_reports_a_chatgpt_account_and_what_is_left_of_its_limits() {
    let config = format!("chatgpt_base_url = '{}/'", crate::account::backend::start().await);
    let bridge = Bridge::new(RealCodex::builder().config(config).provider_config("requires_openai_auth = true")).await;
    let (token, account) = (crate::account::backend::token(), crate::account::backend::ACCOUNT);
    let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": account});
    // A login that is never due for a refresh.
    let login = json!({"tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"});
    fs::write(bridge.real.codex_home().join("auth.json"), login.to_string()).unwrap();
    bridge
        .run("doctor")
        .await
        .exits(0)
        .prints(crate::account::backend::EMAIL)
        .prints("90% left, resets in")
        .prints("80% left");
}
