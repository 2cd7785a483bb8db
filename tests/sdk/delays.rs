//! Codex, or the host, is slow: nobody else waits, and nothing is forgotten or left behind.

use std::time::Duration;

use codex_agent::{
    Client, ErrorKind, SessionRef, Status, policy,
    testing::{FakeCodex, Reply},
};
use futures::{FutureExt, future::join_all};
use serde_json::json;
use tokio::time::{advance, timeout};

use crate::{
    limits::stub::opened,
    puppet::{Puppet, minutes, pass, settle, told, turn_json},
};

const MOMENT: Duration = Duration::from_millis(5);

#[tokio::test(start_paused = true)]
async fn sessions_that_open_slowly_hold_up_no_turn_and_no_other_call() {
    for slow in ["config/read", "thread/start"] {
        let fake = FakeCodex::new().turn(|t| t.says("Prompt"));
        let client = Client::builder().connect(fake.transport()).await.unwrap();
        let session = client.session(".").start().await.unwrap();
        _ = fake.clone().on(slow, |_| Reply::Silence);
        let opens = join_all((0..200).map(|_| client.session(".").start()));
        let work = async {
            pass(Duration::from_secs(1)).await;
            timeout(MOMENT, session.run("Go")).await.expect(slow).unwrap();
            timeout(MOMENT, client.thread(session.id())).await.expect(slow).unwrap();
        };
        tokio::select! {
            _ = opens => panic!("the sessions opened"),
            () = work => {}
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_calls_deadline_starts_when_it_is_sent() {
    let puppet = Puppet::with(|client| client.max_in_flight(1), |session| session).await;
    _ = puppet.fake.clone().on("slow/call", |_| Reply::Silence);
    let calls = join_all((0..3).map(|_| puppet.client.request_raw("slow/call", json!({})).into_future()));
    let answer = async {
        for _ in 0..2 {
            pass(Duration::from_secs(50)).await;
            puppet.reply("slow/call", json!("done"));
        }
    };
    let (results, ()) = tokio::join!(calls, answer);
    let results = Vec::from_iter(results.into_iter().map(|result| result.map_err(|error| error.kind())));
    assert_eq!(results, [Ok(json!("done")), Ok(json!("done")), Err(ErrorKind::Timeout)]);
    assert_eq!(puppet.fake.received("slow/call").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_opens_after_its_deadline_is_let_go() {
    for method in ["thread/start", "thread/resume", "thread/fork"] {
        let puppet = Puppet::new().await;
        let (client, stored) = (&puppet.client, puppet.session.reference());
        puppet.session.close().await.unwrap();
        _ = puppet.fake.clone().on(method, |_| Reply::Silence);
        let (builder, id) = match method {
            "thread/start" => (client.session("."), "late"),
            "thread/resume" => (client.resume(&stored), stored.thread_id()),
            _ => (client.fork(&stored), "late"),
        };
        assert_eq!(builder.start().await.unwrap_err().kind(), ErrorKind::Timeout);
        pass(minutes(30)).await;
        puppet.reply(method, json!({"thread": {"id": id}}));
        settle().await;
        assert_eq!(puppet.fake.received("thread/unsubscribe")[1..], [json!({"threadId": id})], "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_was_paused_reads_what_came_meanwhile_before_it_calls_a_run_stalled() {
    for looks_first in [false, true] {
        let puppet = Puppet::new().await;
        let (run, voice) = puppet.run("turn").await;
        // The clock moves, and no task has run yet.
        advance(minutes(16)).now_or_never();
        if looks_first {
            assert_eq!(puppet.session.pending(), []);
        }
        voice.errs(true);
        settle().await;
        voice.streams("Still here");
        pass(minutes(1)).await;
        assert_eq!(puppet.interrupts().await, [""; 0]);
        voice.ends("completed");
        run.await.unwrap();
    }
}

/// A session that was resumed in the middle of a turn, whose look-up Codex has yet to answer.
async fn resumed_in_mid_turn() -> Puppet {
    let fake = FakeCodex::new().on("thread/turns/list", |_| Reply::Silence).on("thread/resume", |params| {
        let reply = opened("busy", params, r#"{"type":"active","activeFlags":[]}"#);
        Reply::Result(serde_json::from_str(&reply).unwrap())
    });
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.resume(&SessionRef::new("busy", ".")).inherit().policy(policy::ask()).start().await.unwrap();
    Puppet { fake, client, session }
}

#[tokio::test(start_paused = true)]
async fn a_follow_that_is_dropped_leaves_the_turn_alone_for_the_next() {
    let puppet = resumed_in_mid_turn().await;
    timeout(MOMENT, puppet.session.follow()).await.unwrap_err();
    puppet.reply("thread/turns/list", json!({"data": [turn_json("theirs", "inProgress")]}));
    assert_eq!(puppet.interrupts().await, [""; 0]);

    let mut run = puppet.session.follow().await.unwrap().unwrap();
    puppet.voice("theirs").says("Done").ends("completed");
    assert_eq!(told(&mut run).await, ["started", "Done", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_whose_look_up_times_out_keeps_the_session_busy_until_it_ends() {
    for speaks in [false, true] {
        let puppet = resumed_in_mid_turn().await;
        assert_eq!(puppet.session.follow().await.unwrap_err().kind(), ErrorKind::Timeout);
        pass(minutes(1)).await;
        assert_eq!(puppet.session.run("Again").start().await.unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!((puppet.interrupts().await.len(), puppet.fake.prompts().len()), (0, 0));

        if speaks {
            puppet.voice("theirs").asks(7);
            pass(minutes(1)).await;
            assert_eq!(puppet.session.current_run().unwrap().status(), Status::Blocked);
            puppet.voice("theirs").ends("completed");
        } else {
            puppet.voice("theirs").goes_idle();
        }
        pass(minutes(1)).await;
        assert!(puppet.session.current_run().is_none());
    }
}

fn prompt(text: &str) -> serde_json::Value {
    json!({"type": "userMessage", "id": text, "content": [{"type": "text", "text": text}]})
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_joins_an_unseen_turn_follows_that_turn_whatever_the_reply_calls_it() {
    let puppet = Puppet::new().await;
    let mut run = puppet.accept(puppet.session.run("Go"), "phantom").await.unwrap();
    let live = puppet.voice("live");
    live.streams("Before");
    // Longer than a turn may take to begin.
    pass(minutes(5)).await;
    live.completes(prompt("Go")).completes(crate::puppet::message("answer", "After")).ends("completed");
    assert_eq!(told(&mut run).await, ["started", "After", "completed"]);
    assert_eq!(run.await.unwrap().turn_id(), Some("live"));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_reaches_the_unseen_turn_that_a_prompt_joined() {
    let puppet = Puppet::new().await;
    let run = puppet.accept(puppet.session.run("Go"), "phantom").await.unwrap();
    puppet.voice("live").streams("Before");
    settle().await;
    let handle = run.handle();
    drop(run);
    assert_eq!(puppet.interrupts().await, ["live"]);
    puppet.voice("live").ends("interrupted");
    assert_eq!(timeout(MOMENT, handle.finished()).await.unwrap().status(), Status::Interrupted);
}

#[tokio::test(start_paused = true)]
async fn an_unseen_turn_that_ends_without_the_prompt_is_not_taken_for_the_run() {
    let puppet = Puppet::new().await;
    let run = puppet.accept(puppet.session.run("Go"), "ours").await.unwrap();
    puppet.voice("other").completes(prompt("Something else")).says("Theirs").ends("completed");
    puppet.voice("ours").starts().says("Ours").ends("completed");
    assert_eq!(run.await.unwrap().text(), "Ours");
}

#[tokio::test]
async fn a_policy_or_a_tool_in_its_blocking_form_holds_up_no_other_session() {
    let fake = FakeCodex::new().every_turn(|t| t.says("Free"));
    let fake = fake.turn_for("Block", |t| t.calls_tool("hold", json!({})).then(|t, so_far| t.says(so_far.answer())));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let ((release, released), (tell, mut blocked)) =
        (std::sync::mpsc::channel(), tokio::sync::mpsc::unbounded_channel());
    let released = std::sync::Mutex::new(released);
    let block = std::sync::Arc::new(move || {
        tell.send(()).unwrap();
        released.lock().unwrap().recv_timeout(minutes(1)).unwrap()
    });
    let in_tool = block.clone();
    let handler = codex_agent::tool::blocking(move |_: serde_json::Value| Ok(format!("{:?}", in_tool())));
    let tool = codex_agent::Tool::with_schema("hold", "Waits.", json!({"type": "object"}), handler);
    let session = client.session(".").policy(policy::from_blocking_fn(move |_| block())).tool(tool);
    let (session, other) = (session.start().await.unwrap(), client.session(".").start().await.unwrap());

    let run = session.run("Block").start().await.unwrap();
    for _ in ["the policy", "the tool"] {
        blocked.recv().await;
        assert_eq!(other.run("Go").await.unwrap().text(), "Free");
        release.send(codex_agent::Decision::Allow).unwrap();
    }
    assert_eq!(run.await.unwrap().text(), "Allow");
}
