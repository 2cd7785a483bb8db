//! The README's first command.

use std::process::Stdio;

use codex_agent::testing::{Gate, RealCodex};
use tokio::{io::AsyncReadExt, process::Command};

use crate::programs::example;

#[tokio::test]
async fn it_prints_real_codexs_answer_while_the_turn_is_still_going() {
    let gate = Gate::new();
    let real = RealCodex::builder()
        .turn_for("Say hello", |t| t.says_in_chunks(["Hel", "lo"]).waits_for(&gate).says("\x1b[2J"));
    let real = real.start().await.unwrap();
    let mut command = Command::from(real.command(example("quickstart").await));
    let mut child = command.arg("Say hello").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 6];
    child.stdout.as_mut().unwrap().read_exact(&mut start).await.unwrap();
    assert_eq!(&start, b"Hello\n");
    gate.open();
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"\\u{1b}[2J\n");
}

#[tokio::test]
async fn with_no_codex_or_no_sign_in_it_says_what_to_do_and_runs_on_the_fake() {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true").start().await.unwrap();
    let program = example("quickstart").await;
    let (signed_out, mut missing) = (real.command(&program), real.command(&program));
    missing.env_remove("CODEX_BIN").env("PATH", real.outside());
    for command in [signed_out, missing] {
        let output = Command::from(command).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("npm install -g @openai/codex && codex login"));
        assert!(output.stdout.starts_with(b"This answer is scripted."));
    }
    assert!(real.requests().is_empty());
}
