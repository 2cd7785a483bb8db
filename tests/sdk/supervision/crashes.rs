//! Real Codex, killed and replaced.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use codex_agent::{Client, ErrorKind, Event, Sandbox, Session, Tool, Version, policy, testing::RealCodex};
use futures::{StreamExt, future::join_all};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::rounds;
use crate::sleeper::eventually;

/// Returns once the client has noticed.
pub(crate) async fn kill(client: &Client) {
    let mut events = client.events();
    assert!(
        Command::new("kill").args(["-KILL", &client.process_id().unwrap().to_string()]).status().unwrap().success()
    );
    while !matches!(events.next().await.unwrap(), Event::Retrying(_)) {}
}

/// How many processes run in the scratch folders.
fn processes_of(real: &RealCodex) -> usize {
    let folders = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path().join("cwd")).ok());
    folders.filter(|folder| folder.starts_with(real.root())).count()
}

#[tokio::test]
async fn after_a_kill_a_session_has_its_history_policy_tools_hidden_files_and_checkpoints() {
    let real = RealCodex::builder()
        .turn_for("Remember", |t| t.edits("kept", "Hi").says("Noted"))
        .turn_for("Hang", |t| t.starts_saying("Hm").stalls())
        .turn_for("Work", |t| {
            t.calls_tool("count", json!({})).runs("cat ../outside/secret").edits("new", "Hi").says("Done")
        })
        .turn_for("First", |t| t.calls_tool("count", json!({})).asks_to_edit("asked", "Hi").says("Done"));
    let real = real.start().await.unwrap();
    fs::write(real.outside().join("secret"), "dummy-hidden").unwrap();
    let tool = Tool::with_schema("count", "Counts.", json!({"type": "object"}), async |_: Value| Ok("Counted"));
    let client = real.client().supervised().spawn().await.unwrap();
    let builder = client.session(real.workspace()).tool(tool).policy(policy::allow_all());
    let turnless = builder.clone().start().await.unwrap();
    let session = builder.sandbox(Sandbox::WorkspaceWrite).hide(real.outside().join("secret")).checkpoints();
    let session = session.start().await.unwrap();
    session.run("Remember this").await.unwrap();
    let mut run = session.run("Hang").start().await.unwrap();
    while !matches!(run.next().await.unwrap(), Event::Text(_)) {}

    let killed = client.process_id();
    kill(&client).await;
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::ConnectionLost);
    session.run("Work").await.unwrap();
    assert_ne!(client.process_id(), killed);
    let last = real.requests().pop().unwrap();
    assert!(last.contains("Noted") && last.contains("Counted") && !last.contains("dummy-hidden"));

    kill(&client).await;
    session.undo().await.unwrap();
    assert!(real.workspace().join("kept").exists() && !real.workspace().join("new").exists());
    turnless.run("First").await.unwrap();
    assert!(real.requests().pop().unwrap().contains("Counted") && real.workspace().join("asked").exists());
    real.script().verify();
}

#[tokio::test]
async fn a_codex_that_keeps_dying_gives_an_error_with_its_stderr_and_is_tried_again_later() {
    let real = RealCodex::builder().turn(|t| t.says("Back")).start().await.unwrap();
    let (wrapper, broken) = (real.root().join("wrapper"), real.root().join("broken"));
    let script =
        format!("#!/bin/sh\n[ -e {broken:?} ] && echo 'out of luck' >&2 && exit 3\nexec {:?} \"$@\"\n", real.program());
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let client = real.client().program(&wrapper).supervised().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();

    fs::write(&broken, "").unwrap();
    kill(&client).await;
    let error = session.run("One").await.unwrap_err();
    assert!(error.to_string().contains("out of luck"), "{error}");
    fs::remove_file(broken).unwrap();
    assert_eq!(session.run("Two").await.unwrap().text(), "Back");
}

#[tokio::test]
async fn an_idle_codex_is_replaced_when_the_stored_login_changes() {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true").every_turn(|t| t.says("Hi"));
    let real = real.start().await.unwrap();
    let sign_in = |key| fs::write(real.codex_home().join("auth.json"), json!({"OPENAI_API_KEY": key}).to_string());
    sign_in("dummy-old").unwrap();
    let client = real.client().supervised().spawn().await.unwrap();
    let (session, first) = (client.session(real.workspace()).start().await.unwrap(), client.process_id());
    session.run("One").await.unwrap();
    assert_eq!(client.process_id(), first);

    sign_in("dummy-new").unwrap();
    session.run("Two").await.unwrap();
    assert_eq!(real.requests().pop().unwrap().header("authorization"), Some("Bearer dummy-new"));
}

#[tokio::test]
async fn a_codex_that_keeps_closed_threads_is_stopped_once_it_has_no_session() {
    let real = RealCodex::builder().version("0.152.0").every_turn(|t| t.says("Hi")).start().await.unwrap();
    let client = real.client().supervised().spawn().await.unwrap();
    assert_eq!(client.version(), Some(Version::new(0, 152, 0)));
    let session = client.session(real.workspace()).start().await.unwrap();
    session.run("One").await.unwrap();
    session.close().await.unwrap();

    eventually("Codex is gone", async || processes_of(&real) == 0).await;
    client.resume(&session.reference()).start().await.unwrap().run("Two").await.unwrap();
}

async fn stored_prompts(session: &Session) -> Vec<String> {
    let params = json!({"threadId": session.id(), "limit": 100, "itemsView": "full"});
    let (mut prompts, mut params) = (Vec::new(), params);
    loop {
        let page = session.client().request_raw("thread/turns/list", params.clone()).await.unwrap();
        let items = page["data"].as_array().unwrap().iter().flat_map(|turn| turn["items"].as_array().unwrap());
        let messages = items.filter(|item| item["type"] == "userMessage");
        prompts.extend(messages.map(|item| item["content"][0]["text"].as_str().unwrap().to_owned()));
        if page["nextCursor"].is_null() {
            return prompts;
        }
        params["cursor"] = page["nextCursor"].clone();
    }
}

#[tokio::test]
async fn kills_at_random_moments_lose_no_stored_turn_repeat_no_prompt_hang_no_waiter_and_leave_no_process() {
    let (kills, sessions) = (rounds(3, 50), rounds(3, 10));
    let real = RealCodex::builder().every_turn(|t| t.says_in_chunks(["Do", "ne"])).start().await.unwrap();
    let client = real.client().supervised().spawn().await.unwrap();
    let sessions = join_all((0..sessions).map(|_| client.session(real.workspace()).start())).await;
    let (is_over, completed, lost) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));

    let work = async |session: Session| {
        let mut done = Vec::new();
        for prompt in (0..).map(|number| format!("Task {number} of {}", session.id())) {
            let is_last = is_over.load(Relaxed);
            match timeout(Duration::from_secs(120), session.run(&*prompt)).await.expect("a run hangs") {
                Ok(outcome) => {
                    assert_eq!(outcome.text(), "Done");
                    completed.fetch_add(1, Relaxed);
                    done.push(prompt);
                }
                Err(error) => {
                    assert!(error.kind() == ErrorKind::ConnectionLost && !is_last, "{error:?}");
                    lost.fetch_add(1, Relaxed);
                }
            }
            if is_last {
                break;
            }
        }
        let stored = stored_prompts(&session).await;
        assert_eq!(stored.len(), BTreeSet::from_iter(&stored).len(), "a prompt was repeated: {stored:?}");
        assert!(done.iter().all(|prompt| stored.contains(prompt)), "{done:?} are not all in {stored:?}");
    };
    let killer = async {
        for _ in 0..kills {
            // Some kills meet sessions that are being reopened, and the others meet runs.
            let before = completed.load(Relaxed);
            client.account().await.unwrap();
            if fastrand::u8(..3) > 0 {
                eventually("a run completes", async || completed.load(Relaxed) > before).await;
            }
            sleep(Duration::from_millis(fastrand::u64(..400))).await;
            kill(&client).await;
        }
        is_over.store(true, Relaxed);
    };
    tokio::join!(join_all(sessions.into_iter().map(|session| work(session.unwrap()))), killer);

    println!("{kills} kills: {completed:?} runs completed, {lost:?} lost");
    assert!(lost.into_inner() > 0);
    client.close().await.unwrap();
    assert_eq!(processes_of(&real), 0);
}
