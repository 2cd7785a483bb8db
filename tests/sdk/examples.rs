//! The `chat` and `fan_out` examples, on real Codex.
#![cfg(target_os = "linux")]

use std::{fs, process::Stdio, time::Duration};

use codex_agent::testing::{Failure, Gate, RealCodex};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::timeout,
};

use crate::{changes::shell, programs::example};

async fn command(real: &RealCodex, name: &str) -> Command {
    let mut command = Command::from(real.command(example(name).await));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

async fn read_until(pipe: &mut Option<impl AsyncRead + Unpin>, ending: &str) {
    let mut read = Vec::new();
    while !read.ends_with(ending.as_bytes()) {
        match timeout(Duration::from_secs(60), pipe.as_mut().unwrap().read_u8()).await {
            Ok(Ok(byte)) => read.push(byte),
            _ => panic!("{ending:?} did not come after {:?}", String::from_utf8_lossy(&read)),
        }
    }
}

async fn type_line(chat: &mut Child, line: &str) {
    chat.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
}

fn press_ctrl_c(chat: &Child) {
    kill_process(Pid::from_raw(chat.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
}

#[tokio::test]
async fn chat_streams_steers_interrupts_and_resumes() {
    let real = RealCodex::builder()
        .provider_config("requires_openai_auth = true")
        .turn(|t| {
            let echo =
                |t: codex_agent::testing::Story| t.then(|t, turn| t.says(format!("Heard {}", turn.steer().unwrap())));
            echo(t.comments("One\x1b[2J\n\ttwo").waits_for_steer())
        })
        .turn(|t| t.starts_saying("Endless").stalls())
        .turn(|t| t.says("Welcome back"));
    let real = real.start().await.unwrap();
    let mut command = command(&real, "chat").await;
    command.args(["--session", "../outside/chat.json"]).env("CODEX_API_KEY", "sk-dummy-0123456789");

    let mut chat = command.spawn().unwrap();
    type_line(&mut chat, "Count").await;
    read_until(&mut chat.stdout, "One\\u{1b}[2J\n\ttwo\n").await;
    type_line(&mut chat, "faster").await;
    read_until(&mut chat.stdout, "Heard faster\n").await;
    read_until(&mut chat.stderr, "> ").await;
    read_until(&mut chat.stderr, "> ").await;
    type_line(&mut chat, "Ramble").await;
    read_until(&mut chat.stdout, "Endless").await;
    press_ctrl_c(&chat);
    read_until(&mut chat.stderr, "interrupted]\n> ").await;
    press_ctrl_c(&chat);
    let _keyboard = chat.stdin.take();
    assert!(chat.wait().await.unwrap().success());

    let mut chat = command.spawn().unwrap();
    type_line(&mut chat, "Hello again").await;
    let output = chat.wait_with_output().await.unwrap();
    assert!(output.status.success() && output.stdout == b"Welcome back\n", "{output:?}");
    let last = real.requests().pop().unwrap();
    assert!(last.contains("Heard faster"));
    assert_eq!(last.header("authorization"), Some("Bearer sk-dummy-0123456789"));
}

#[tokio::test]
async fn fan_out_works_on_a_few_folders_at_once_and_reports_each_failure() {
    let (slow, second, third) = (Gate::new(), Gate::new(), Gate::new());
    let real = RealCodex::builder()
        .turn(|t| t.waits_for(&slow).says("Slow\x07\nanswer"))
        .turn(|t| t.waits_for(&second).fails(Failure::UsageLimit))
        .turn(|t| t.waits_for(&third).says("Quick"));
    let real = real.start().await.unwrap();
    ["a", "b", "c"].iter().for_each(|folder| fs::create_dir(real.workspace().join(folder)).unwrap());
    let mut command = command(&real, "fan_out").await;
    let mut fan_out = command.args(["--jobs", "2", "Describe it", "a", "b", "missing", "c"]).spawn().unwrap();

    tokio::join!(slow.reached(), second.reached());
    assert_eq!(real.requests().len(), 2);
    second.open();
    // Unbounded, the missing folder would have failed first.
    read_until(&mut fan_out.stderr, "raise it\n").await;
    read_until(&mut fan_out.stderr, "missing: failed: ").await;
    third.open();
    read_until(&mut fan_out.stdout, "c: Quick\n").await;
    slow.open();
    read_until(&mut fan_out.stdout, ": Slow\\u{7}\n").await;
    read_until(&mut fan_out.stderr, "error: 2 of 4 jobs got no answer\n").await;
    assert_eq!(fan_out.wait().await.unwrap().code(), Some(1));
}

#[tokio::test]
async fn fan_out_tries_one_task_three_ways_and_leaves_a_branch_for_each() {
    const WAYS: [&str; 3] = ["first", "second", "third"];
    let real = RealCodex::builder().start().await.unwrap();
    for way in WAYS {
        real.script().turn_for(way, |t| t.runs(format!("echo {way} > parser")).says("Ported."));
    }
    shell(real.workspace(), "echo old > parser; git add .; git commit -qm first");
    let mut fan_out = command(&real, "fan_out").await;
    let output = fan_out.args(["Port it.", "."]).args(WAYS.map(|way| format!("--way={way}"))).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = String::from_utf8(output.stdout).unwrap();
    for (number, way) in (1..).zip(WAYS) {
        let line = printed.lines().find_map(|line| line.strip_prefix(&format!(". (way {number}): branch ")));
        let branch = line.and_then(|line| line.strip_suffix(": 1 files, +1 -1")).expect(&printed);
        assert_eq!(shell(real.workspace(), &format!("git show {branch}:parser")).trim(), way);
    }
    assert_eq!(shell(real.workspace(), "git status --short") + &shell(real.codex_home(), "ls worktrees"), "");
}
