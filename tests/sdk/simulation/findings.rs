//! Races that the simulation reaches only now and then, each as a story of its own.

use std::time::Duration;

use codex_agent::{ErrorKind, Status, testing::Reply};
use futures::FutureExt;
use serde_json::json;
use tokio::time::timeout;

use crate::puppet::{Puppet, minutes, pass, settle, turn_json};

const MOMENT: Duration = Duration::from_millis(5);

#[tokio::test(start_paused = true)]
async fn a_prompt_that_is_dropped_while_it_queues_is_never_sent() {
    let puppet = Puppet::with(|client| client.max_in_flight(1), |session| session).await;
    _ = puppet.fake.clone().on("slow/call", |_| Reply::Silence);
    let call = puppet.client.request_raw("slow/call", json!({})).timeout(Duration::from_secs(30));
    assert!(call.into_future().now_or_never().is_none());
    timeout(MOMENT, puppet.session.run("Go").start()).await.unwrap_err();
    assert!(puppet.session.current_run().is_none());
    pass(minutes(2)).await;
    assert_eq!(puppet.fake.prompts(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_codexs_own_that_ends_before_the_reply_to_a_start_does_not_fail_the_run() {
    let puppet = Puppet::new().await;
    let speak = async {
        settle().await;
        puppet.voice("own idea").starts().ends("completed");
        puppet.voice("asked for").starts().ends("completed");
        puppet.reply("turn/start", json!({"turn": turn_json("asked for", "inProgress")}));
    };
    let (outcome, ()) = tokio::join!(puppet.session.run("Go"), speak);
    assert_eq!(outcome.unwrap().turn_id(), Some("asked for"));
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_named_after_its_run_gave_up_is_interrupted_and_the_next_run_goes_on() {
    let puppet = Puppet::new().await;
    timeout(MOMENT, puppet.session.run("First").start()).await.unwrap_err();
    pass(Duration::from_secs(15)).await;
    puppet.reply("turn/start", json!({"turn": turn_json("first", "inProgress")}));
    let run = puppet.accept(puppet.session.run("Second"), "second").await.unwrap();
    puppet.voice("first").starts();
    assert_eq!(puppet.interrupts().await, ["first"]);
    assert_eq!(run.handle().status(), Status::Running);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_begins_while_its_session_lets_go_is_interrupted() {
    let puppet = Puppet::new().await;
    _ = puppet.fake.clone().on("thread/unsubscribe", |_| Reply::Silence);
    timeout(MOMENT, puppet.session.close()).await.unwrap_err();
    puppet.voice("late").starts();
    assert_eq!(puppet.interrupts().await, ["late"]);
}

#[tokio::test(start_paused = true)]
async fn following_a_turn_that_is_over_gives_its_ending_although_the_next_has_begun() {
    let puppet = Puppet::new().await;
    _ = puppet.fake.clone().on("thread/turns/list", |_| Reply::Silence);
    let speak = async {
        settle().await;
        puppet.voice("next").starts();
        puppet.reply("thread/turns/list", json!({"data": [turn_json("last", "completed")]}));
    };
    let (run, ()) = tokio::join!(puppet.session.follow(), speak);
    assert_eq!(run.unwrap().unwrap().await.unwrap().turn_id(), Some("last"));
    assert_eq!(puppet.session.current_run().unwrap().turn_id().unwrap(), "next");
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_that_went_by_the_stored_turn_is_repeated_once_the_turn_has_begun() {
    let puppet = Puppet::new().await;
    puppet.stores(turn_json("early", "inProgress"));
    drop(puppet.session.follow().await.unwrap().unwrap());
    assert_eq!(puppet.interrupts().await, ["early"]);
    puppet.voice("early").starts();
    assert_eq!(puppet.interrupts().await, ["early"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_resume_waits_until_an_abandoned_one_has_let_the_thread_go() {
    let puppet = Puppet::new().await;
    let (fake, stored) = (&puppet.fake, puppet.session.reference());
    puppet.session.close().await.unwrap();
    _ = fake.clone().on("thread/resume", |_| Reply::Silence);
    timeout(MOMENT, puppet.client.resume(&stored).start()).await.unwrap_err();
    let reply_to_the_first = async {
        pass(MOMENT).await;
        assert_eq!(fake.received("thread/resume").len(), 1);
        puppet.reply("thread/resume", json!({"thread": {"id": stored.thread_id()}}));
    };
    let (second, ()) = tokio::join!(puppet.client.resume(&stored).start(), reply_to_the_first);
    assert_eq!(second.unwrap_err().kind(), ErrorKind::Timeout);
    assert!(fake.methods().ends_with(&["thread/unsubscribe".into(), "thread/resume".into()]), "{:?}", fake.methods());
}

#[tokio::test(start_paused = true)]
async fn a_long_chain_of_sub_agents_that_is_announced_last_needs_no_deep_stack() {
    const LINKS: usize = 1500;
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.run("turn").await;
    let names = |next: usize| {
        let (kind, thread) = ("interacted", format!("agent {next}"));
        json!({"item": {"type": "subAgentActivity", "id": "i", "kind": kind, "agentThreadId": thread, "agentPath": "/a"}})
    };
    for link in 0..LINKS {
        puppet.voice_of(&format!("agent {link}"), "task").notifies("item/completed", names(link + 1));
    }
    puppet.voice_of(&format!("agent {LINKS}"), "task").starts();
    voice.notifies("item/completed", names(0)).ends("completed");
    assert_eq!(run.await.unwrap().running_agents().len(), 1);
}
