//! The fake as users script it. That its frames are Codex's is shown in `conformance`.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use codex_agent::{
    Client, Decision, ErrorKind, Event, Session, Status,
    policy::{self, Kind},
    protocol::ThreadListParams,
    testing::{Failure, FakeCodex, Gate, Reply, Story},
};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::Instant;

type Teller = fn(Story) -> Story;

async fn connect(fake: &FakeCodex) -> Client {
    Client::builder().connect(fake.transport()).await.unwrap()
}

async fn session(fake: &FakeCodex, decision: Decision) -> Session {
    let policy = policy::from_fn(move |_| std::future::ready(decision.clone()));
    connect(fake).await.session(".").policy(policy).start().await.unwrap()
}

async fn reply_to(session: &Session, prompt: &str) -> String {
    session.run(prompt).await.unwrap().text().to_owned()
}

/// What a `verify` panics with.
pub(crate) fn complaint(verify: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(verify)).expect_err("it found nothing wrong").downcast().unwrap()
}

#[test]
fn it_plays_on_a_runtime_that_has_no_sockets_and_a_paused_clock() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let fake = FakeCodex::new().turn(|t| t.pauses(Duration::from_secs(600)).says("Late.")).turn(Story::stalls);
        let (session, start) = (session(&fake, Decision::Deny).await, Instant::now());
        assert_eq!(reply_to(&session, "Wait.").await, "Late.");
        assert_eq!(start.elapsed().as_secs(), 600);
        assert_eq!(session.run("Hang.").await.unwrap_err().kind(), ErrorKind::Stalled);
        assert_eq!(start.elapsed().as_secs(), 600 + 15 * 60);
        assert_eq!(session.client().process_id(), None);
    });
}

#[tokio::test(start_paused = true)]
async fn a_prompt_gets_the_longest_match_then_the_next_turn_then_the_standing_one() {
    let fake = FakeCodex::new()
        .every_turn(|t| t.then(|t, so_far| t.says(so_far.prompt().to_uppercase())))
        .turn(|t| t.says("first"))
        .turn(|t| t.says("second"))
        .turn_for("test", |t| t.says("short"))
        .turn_for("the test", |t| t.says("long"));
    let session = session(&fake, Decision::Deny).await;
    let prompts = ["Fix the test", "Fix the test", "Fix the test", "a", "b", "c"];
    for (prompt, expected) in prompts.iter().zip(["long", "short", "first", "second", "B", "C"]) {
        assert_eq!(reply_to(&session, prompt).await, expected);
    }
    assert_eq!(fake.prompts(), prompts);
    fake.script().verify();
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_request_reaches_the_policy_and_the_story_branches_on_its_answer() {
    let form = |t: Story| t.asks_to_fill_form("crm", "Who?", json!({"type": "object", "properties": {}}));
    let cases: [(Teller, Kind, Decision); 7] = [
        (|t| t.asks_to_run("make"), Kind::Command, Decision::Allow),
        (|t| t.asks_to_edit("a.txt", "a"), Kind::Patch, Decision::Allow),
        (Story::asks_for_network, Kind::Permissions, Decision::Allow),
        (|t| t.asks_for_write_access("/srv"), Kind::Permissions, Decision::Allow),
        (|t| t.asks_user("Which?", ["A"]), Kind::Questions, Decision::answers([("question", "A")])),
        (|t| t.calls_mcp_tool("notes", "save", json!({})), Kind::McpTool, Decision::Allow),
        (form, Kind::Elicitation, Decision::Form(json!({}))),
    ];
    for (asks, kind, grant) in cases {
        let fake = FakeCodex::new().every_turn(|t| asks(t).if_allowed(|t| t.says("yes"), |t| t.says("no")));
        assert_eq!(reply_to(&session(&fake, grant).await, "Go.").await, "yes", "{kind:?}");
        let denied = session(&fake, Decision::Deny).await.run("Go.").await.unwrap();
        assert_eq!((denied.text(), denied.denied()[0].request.kind()), ("no", kind));
        assert_eq!(fake.answers().iter().map(|answer| answer.allowed()).collect::<Vec<_>>(), [true, false]);
    }
}

#[tokio::test(start_paused = true)]
async fn afterwards_a_test_can_ask_what_was_sent_and_decided() {
    let fake =
        FakeCodex::new().turn(|t| t.asks_to_run("rm -rf build").asks("future/ask", json!({"threadId": "$THREAD"})));
    let session = connect(&fake).await.session(".").instructions("Be brief.").start().await.unwrap();
    session.run("Clean up.").model("other").await.unwrap();
    assert_eq!(fake.methods()[..2], ["initialize", "initialized"]);
    assert_eq!(fake.received("thread/start")[0]["developerInstructions"], "Be brief.");
    assert_eq!(fake.received("turn/start")[0]["model"], "other");
    let [command, unknown] = &fake.answers()[..] else { panic!("{:?}", fake.answers()) };
    assert_eq!(command.method, "item/commandExecution/requestApproval");
    assert!(command.params["command"].as_str().unwrap().contains("rm -rf build"));
    assert_eq!(command.reply, Ok(json!({"decision": "decline"})));
    assert_eq!((&unknown.params["threadId"], unknown.reply.is_err()), (&json!(session.id()), true));
}

#[tokio::test(start_paused = true)]
async fn an_unscripted_prompt_or_call_fails_at_once_and_shows_what_arrived() {
    let fake = FakeCodex::new().turn_for("deploy", |t| t.says("Done."));
    let (session, start) = (session(&fake, Decision::Deny).await, Instant::now());
    let prompt = session.run("Build it.").await.unwrap_err().to_string();
    assert!(prompt.contains("Build it.") && prompt.contains("a turn for") && prompt.contains("deploy"), "{prompt}");
    let call = session.client().request_raw("fs/remove", json!({"path": "/a"})).await.unwrap_err().to_string();
    assert!(call.contains("fs/remove") && call.contains("/a") && call.contains("turn/start, fs/remove"), "{call}");
    assert_eq!(start.elapsed(), Duration::ZERO);

    // The application may have swallowed both errors.
    let complaint = complaint(|| fake.script().verify());
    for part in ["Build it.", "fs/remove", "never played: a turn for \"deploy\""] {
        assert!(complaint.contains(part), "{complaint}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_that_the_fake_cannot_play_fails_the_turn_and_says_why() {
    let cases: [(Teller, &str); 5] = [
        (|t| t.calls_tool("missing", json!({})), "which the session doesn't have"),
        (|t| t.calls_raw("view_image", json!({})), "needs real Codex"),
        (|t| t.in_parallel(|t| t.says("Hi.")), "takes only calls"),
        (|t| t.runs("a\0b"), "NUL"),
        (|t| t.then(|_, _| panic!("on purpose")), "panicked"),
    ];
    for (story, why) in cases {
        let fake = FakeCodex::new().turn(story);
        let error = session(&fake, Decision::Allow).await.run("Go.").await.unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
        assert!(complaint(|| fake.script().verify()).contains(why));
    }
}

#[tokio::test(start_paused = true)]
async fn a_story_fails_with_any_code_or_loses_the_connection() {
    let fake = FakeCodex::new();
    let session = session(&fake, Decision::Deny).await;
    for (code, kind) in [("unauthorized", ErrorKind::SignIn), ("sandboxError", ErrorKind::Sandbox)] {
        fake.script().turn(|t| t.fails(Failure::Code(code.into())));
        assert_eq!(session.run("Go.").await.unwrap_err().kind(), kind);
    }
    fake.script().turn(|t| t.says("So far.").disconnects());
    let error = session.run("Go.").await.unwrap_err();
    assert_eq!((error.kind(), error.outcome().unwrap().text()), (ErrorKind::ConnectionLost, "So far."));
}

#[tokio::test(start_paused = true)]
async fn a_raw_frame_is_sent_as_it_is_with_the_ids_filled_in() {
    let frame = json!({"method": "future/news", "params": {"threadId": "$THREAD", "turnId": "$TURN"}});
    let fake = FakeCodex::new().turn(|t| t.sends(frame));
    let session = session(&fake, Decision::Deny).await;
    let run = session.run("Go.").raw_frames().start().await.unwrap();
    let handle = run.handle();
    let events: Vec<_> = run.collect().await;
    let sent = json!({"method": "future/news", "params": {"threadId": session.id(), "turnId": handle.turn_id()}});
    assert!(events.contains(&Event::Raw(sent.to_string())), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn a_gate_holds_the_story_and_parallel_calls_are_pending_together() {
    let gate = Gate::new();
    let fake = FakeCodex::new().turn(|t| t.waits_for(&gate).in_parallel(|t| t.asks_to_run("a").asks_to_run("b")));
    let run = session(&fake, Decision::Ask).await.run("Go.").start().await.unwrap().detach();
    gate.reached().await;
    assert!(tokio::time::timeout(Duration::from_secs(60), run.wait()).await.is_err());
    gate.open();
    assert!(tokio::time::timeout(Duration::from_secs(60), run.finished()).await.is_err());
    let pending = run.pending();
    assert_eq!(pending.len(), 2);
    pending.iter().for_each(|request| run.answer(request.id(), Decision::Allow).unwrap());
    assert_eq!(run.finished().await.status(), Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_second_connection_lists_resumes_and_forks_what_the_first_stored() {
    let fake = FakeCodex::new().every_turn(|t| t.says("Done."));
    let (first, client) = (session(&fake, Decision::Deny).await, connect(&fake).await);
    first.run("Remember this.").await.unwrap();
    let reference = first.reference();
    assert_eq!(client.resume(&reference).start().await.unwrap_err().kind(), ErrorKind::ThreadInUse);
    first.client().close().await.unwrap();

    let resumed = client.resume(&reference).start().await.unwrap();
    assert_eq!((resumed.id(), resumed.run("Again.").await.unwrap().usage().total_tokens), (first.id(), 110));
    let fork = client.fork(&reference).start().await.unwrap();
    let listed = client.request(ThreadListParams::new()).await.unwrap().data;
    let listed: Vec<_> = listed.iter().map(|thread| (&*thread.id, &*thread.preview)).collect();
    assert_eq!(listed, [(fork.id(), "Remember this."), (first.id(), "Remember this.")]);
}

#[tokio::test(start_paused = true)]
async fn sub_agents_are_listed_under_their_ancestor_alone() {
    let child = |t: Story| t.spawns("grandchild", |t| t.says("Deep.")).waits_for_agents();
    let fake = FakeCodex::new().turn(|t| t.spawns("child", child).waits_for_agents());
    let session = session(&fake, Decision::Deny).await;
    session.run("Delegate.").await.unwrap();
    for (ancestor, count) in [(None, 1), (Some(session.id()), 2), (Some("another"), 0)] {
        let mut params = ThreadListParams::new();
        params.ancestor_thread_id = ancestor.map(str::to_owned);
        assert_eq!(session.client().request(params).await.unwrap().data.len(), count, "{ancestor:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_call_can_be_given_a_reply_a_refusal_or_silence() {
    let fake = FakeCodex::new()
        .version("0.160.1")
        .replies("a", json!({"n": 1}))
        .refuses("b", "no way")
        .on("c", |_| Reply::Silence)
        .on("account/read", |_| Reply::Amended(json!({"requiresOpenaiAuth": true})));
    let client = connect(&fake).await;
    assert_eq!(client.version().unwrap().to_string(), "0.160.1");
    assert_eq!(client.request_raw("a", Value::Null).await.unwrap(), json!({"n": 1}));
    assert_eq!(client.request_raw("b", Value::Null).await.unwrap_err().rpc().unwrap().message, "no way");
    assert_eq!(client.request_raw("c", Value::Null).await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(client.session(".").start().await.unwrap_err().kind(), ErrorKind::SignIn);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_nobody_asked_for_can_be_started() {
    let fake = FakeCodex::new();
    let session = session(&fake, Decision::Deny).await;
    let events = session.events();
    fake.starts_turn(session.id(), |t| t.says("By myself."));
    let mut events = events.skip_while(|event| std::future::ready(!matches!(event, Event::Finished(_))));
    assert!(matches!(events.next().await, Some(Event::Finished(outcome)) if outcome.text() == "By myself."));
}
