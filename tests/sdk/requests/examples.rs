//! The `approvals` and `tools` examples, run as a user runs them.

use std::process::Stdio;

use codex_agent::testing::RealCodex;
use serde_json::json;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::programs::example;

/// The exit code, stdout and stderr of an example at which the user types `typed`, and then ends the input.
async fn run(name: &str, real: &RealCodex, typed: &str) -> (Option<i32>, String, String) {
    let mut command = Command::from(real.command(example(name).await));
    command.arg("Go.").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut program = command.spawn().unwrap();
    program.stdin.take().unwrap().write_all(typed.as_bytes()).await.unwrap();
    let output = program.wait_with_output().await.unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn approvals_does_what_the_user_types_and_denies_when_the_input_ends() {
    let real = RealCodex::builder().feature("default_mode_request_user_input", true).turn(|t| {
        t.asks_to_run("touch yes")
            .asks_to_run("touch no # \u{1b}[2K")
            .asks_to_run("touch ../outside/never-asked")
            .asks_user("Which colour?", ["red", "blue"])
            .asks_to_run("touch nobody-there")
            .says("Done.\u{1b}[2J")
    });
    let real = real.start().await.unwrap();
    let (code, stdout, stderr) = run("approvals", &real, "Y\r\nn\nteal\n").await;

    assert_eq!((code, &*stdout), (Some(0), "Done.\\u{1b}[2J\n"), "{stderr}");
    let files = ["yes", "no", "../outside/never-asked", "nobody-there"];
    assert_eq!(files.map(|file| real.workspace().join(file).exists()), [true, false, false, false]);
    assert!(real.requests().last().unwrap().call_outputs()[3].contains("teal"));
    assert!(stderr.contains("Request: run (may write anywhere, no network): touch yes"), "{stderr}");
    assert_eq!((stderr.matches("Allow?").count(), stderr.matches("denied by").count()), (3, 3), "{stderr}");
    assert!(!stderr.contains('\u{1b}'), "{stderr:?}");
}

#[tokio::test]
async fn tools_serves_the_models_calls_and_prints_its_typed_answer() {
    let real = RealCodex::builder().turn(|t| {
        t.calls_tool("stock", json!({ "part": "gears" }))
            .calls_tool("stock", json!({ "part": "gear" }))
            .says(r#"{"reasoning":"Two gears are too few.","missing":["gear"],"can_ship":false}"#)
    });
    let real = real.start().await.unwrap();
    let (code, stdout, stderr) = run("tools", &real, "").await;

    assert_eq!(
        (code, &*stdout),
        (Some(0), "looked up gear: 2\nTwo gears are too few.\nwaiting for: gear\n"),
        "{stderr}"
    );
    let read = real.requests().last().unwrap().call_outputs();
    assert_eq!(read, ["the parts are bolt, gear and spring", r#"{"in_stock":2}"#]);
}
