//! Drives the page in Chromium. This file scripts the model, and `browser.ts` is the person.
//!
//! It needs `chromium`, `node` and `pgrep`, and `npm install --no-package-lock --prefix examples/web` once.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    process::{Command, Stdio},
};

use codex_agent::testing::{Edit, Exec, Gate, RealCodex};
use tokio::io::{AsyncBufReadExt, BufReader};

/// Runs one of the script's scenarios, and opens the gate when it asks.
async fn play(scenario: &str, server: &Command, gate: &Gate) {
    let variables = server.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
    let server = serde_json::json!({
        "program": server.get_program().to_str(), "cwd": server.get_current_dir(), "env": HashMap::<_, _>::from_iter(variables),
    });
    let mut node = tokio::process::Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser.ts")).args([scenario, &server.to_string()]);
    let mut node = node.stdout(Stdio::piped()).kill_on_drop(true).spawn().expect("`node` must be on PATH");
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        assert_eq!(line, "open the gate");
        gate.open();
    }
    assert!(node.wait().await.unwrap().success(), "the scenario `{scenario}` failed; its output is above");
}

fn server(real: &RealCodex) -> Command {
    real.command(env!("CARGO_BIN_EXE_codex-web"))
}

#[tokio::test]
async fn a_conversation_outlives_a_reload_a_second_tab_a_restart_and_the_death_of_codex() {
    let gate = Gate::new();
    let real = RealCodex::builder()
        .turn_for("Greet", |t| {
            t.starts_saying("Before the reload, <script>document.title = 'run'</script> ")
                .waits_for(&gate)
                .finishes_saying("and after it.")
                .edits("<script>alert(1)<.txt", "<img src=x onerror=alert(2)>\n")
                .asks_to_run("echo granted | tee ../outside/granted")
                .says("All done.")
        })
        .turn_for("Clean", |t| {
            t.edits("later.txt", "x\n").asks_to_edit("../outside/denied", "a line to read\n").says("Left it.")
        })
        .turn_for("Wait", |t| {
            t.waits_for_steer().then(|t, so_far| t.says(format!("Heard: {}", so_far.steer().unwrap()))).stalls()
        })
        .turn_for("Hang", |t| t.says("Hanging").stalls())
        .turn_for("Again", |t| t.says("Still here.").asks_to_run("touch ../outside/drained"));
    let real = real.start().await.unwrap();
    play("conversation", &server(&real), &gate).await;

    real.script().verify();
    assert_eq!(["granted", "denied", "drained"].map(|file| real.outside().join(file).exists()), [true, false, true]);
    assert!(real.requests().iter().any(|request| request.contains("Keep to the project")));
    let last = real.requests().pop().unwrap();
    assert!(last.contains("All done.") && !last.contains("Left it."), "the model sees all turns but the undone one");
}

#[tokio::test]
async fn the_server_refuses_other_sites_wrong_tokens_and_bad_requests() {
    let real = RealCodex::builder().every_turn(|t| t.says("Hello")).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let elsewhere = client.session(real.outside()).start().await.unwrap();
    elsewhere.run("Hello").await.unwrap();
    client.close().await.unwrap();
    play("refusals", server(&real).env("THREAD_ELSEWHERE", elsewhere.id()), &Gate::new()).await;
}

#[tokio::test]
async fn with_no_codex_the_page_runs_on_the_fake_and_leaves_the_folder_alone() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Command::new(env!("CARGO_BIN_EXE_codex-web"));
    server.current_dir(&folder).env("CODEX_BIN", folder.path().join("missing")).env("PATH", env!("PATH"));
    play("fake", &server, &Gate::new()).await;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "it rewrites docs/web.png"]
async fn screenshot() {
    // The picture shows the folder's path, so it is one that says nothing of this checkout.
    let real = RealCodex::builder()
        .scratch_in("/var/tmp")
        .turn_for("Explain", |t| t.says("It parses numbers."))
        .turn_for("negative", |t| {
            t.runs("grep -n is_ascii_digit parse.rs")
                .patches([Edit::replace(
                    "parse.rs",
                    "    let digits = text;",
                    "    let digits = text.strip_prefix('-').unwrap_or(text);",
                )])
                .says("`is_number` took the minus sign for a bad digit. It now skips one at the start.")
        })
        .turn_for("Install", |t| {
            t.asks_to_run(Exec::new("cargo install --path .").because("It writes to ~/.cargo/bin, outside the folder."))
        });
    let real = real.start().await.unwrap();
    let code = "fn is_number(text: &str) -> bool {\n    let digits = text;\n    digits.bytes().all(|byte| byte.is_ascii_digit())\n}\n";
    fs::write(real.workspace().join("parse.rs"), code).unwrap();
    play("screenshot", &server(&real), &Gate::new()).await;
}
