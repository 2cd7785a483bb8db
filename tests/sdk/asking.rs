//! A request is decided, parked or refused, and one that waits holds up nothing else.

use std::{future::pending, sync::Arc, time::Duration};

use codex_agent::{Decision, ErrorKind, Policy, Status, policy};
use serde_json::json;
use tokio::{sync::OnceCell, time::Instant};

use crate::puppet::{Puppet, minutes, pass, settle, told, told_so_far};

async fn under(policy: impl Policy) -> Puppet {
    Puppet::with(|client| client, |session| session.policy(policy)).await
}

#[tokio::test(start_paused = true)]
async fn a_parked_request_blocks_the_run_for_as_long_as_it_takes_and_never_stalls_it() {
    let puppet = under(policy::ask()).await;
    let (mut run, voice) = puppet.run("t1").await;
    let handle = run.handle();
    voice.asks(0);
    assert_eq!(handle.changed().await, Status::Blocked);
    pass(minutes(600)).await;
    assert_eq!((handle.wait().await, puppet.grants().await), (Status::Blocked, vec![]));

    handle.answer(handle.pending()[0].id(), Decision::Allow).unwrap();
    assert_eq!(handle.changed().await, Status::Running);
    pass(minutes(14)).await;
    voice.ends("completed");
    assert_eq!(told(&mut run).await, ["started", "requested", "parked", "blocked", "allowed", "running", "completed"]);
    assert_eq!(puppet.grants().await, [true]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_completes_over_an_open_request_lists_it_as_denied() {
    let puppet = under(policy::ask()).await;
    let (run, voice) = puppet.run("t1").await;
    voice.asks(0);
    run.handle().wait().await;
    voice.ends("completed");
    assert_eq!(run.await.unwrap().denied().len(), 1);
    assert_eq!(puppet.grants().await, [false]);
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_request_leaves_pending_and_a_late_answer_is_an_error() {
    let puppet = under(policy::ask()).await;
    let (mut run, voice) = puppet.run("t1").await;
    let handle = run.handle();
    voice.asks(0);
    assert_eq!(handle.changed().await, Status::Blocked);
    let request = handle.pending().remove(0);
    voice.withdraws(0);
    assert_eq!(handle.changed().await, Status::Running);
    assert!(handle.pending().is_empty());
    assert_eq!(handle.answer(request.id(), Decision::Allow).unwrap_err().kind(), ErrorKind::NotPending);
    assert_eq!(told_so_far(&mut run).await[4..], ["withdrawn", "running"]);
    assert!(puppet.grants().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_policys_future_is_dropped_when_its_request_is_withdrawn() {
    let token = Arc::new(());
    let weak = Arc::downgrade(&token);
    let puppet = under(policy::from_fn(move |_| {
        let held = weak.upgrade();
        async move {
            let _held = held;
            pending().await
        }
    }))
    .await;
    let (_run, voice) = puppet.run("t1").await;
    voice.asks(0);
    settle().await;
    assert_eq!(Arc::strong_count(&token), 2);
    voice.withdraws(0);
    settle().await;
    assert_eq!(Arc::strong_count(&token), 1);
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_waits_delays_neither_another_session_nor_an_interrupt() {
    let puppet = under(policy::from_fn(|_| pass_then(minutes(60), Decision::Allow))).await;
    let neighbour = puppet.neighbour().await;
    let (run, voice) = puppet.run("t1").await;
    voice.asks(0);
    pass(minutes(30)).await;

    let since = Instant::now();
    let (other, other_voice) = neighbour.run("n1").await;
    other_voice.says("Free").ends("completed");
    assert_eq!(other.await.unwrap().text(), "Free");
    let handle = run.handle();
    assert_eq!(handle.status(), Status::Running, "time in the policy is no stall");
    let codex = async {
        assert_eq!(puppet.interrupts().await, ["t1"]);
        voice.ends("interrupted");
    };
    assert_eq!(tokio::join!(handle.interrupt(), codex).0.status(), Status::Interrupted);
    assert!(since.elapsed() < Duration::from_secs(1));
    pass(minutes(60)).await;
    assert_eq!(puppet.grants().await, [false], "the policy's late yes is void");
}

async fn pass_then(time: Duration, decision: Decision) -> Decision {
    pass(time).await;
    decision
}

#[tokio::test(start_paused = true)]
async fn a_policy_may_call_codex_itself() {
    let client = Arc::new(OnceCell::<codex_agent::Client>::new());
    let policys_client = client.clone();
    let puppet = under(policy::from_fn(move |_| {
        let call = policys_client.get().unwrap().request_raw("model/list", json!({}));
        async { call.await.map_or(Decision::Deny, |_| Decision::Allow) }
    }))
    .await;
    client.set(puppet.client.clone()).unwrap();
    let (_run, voice) = puppet.run("t1").await;
    voice.asks(0);
    assert_eq!(puppet.grants().await, [true]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_unknown_or_malformed_is_refused_and_listed_whatever_the_policy() {
    let puppet = under(policy::allow_all()).await;
    let (run, voice) = puppet.run("t1").await;
    voice.requests(0, "item/teleport/requestApproval", json!({}));
    voice.requests(1, "item/commandExecution/requestApproval", json!({"itemId": 7})).ends("completed");
    let outcome = run.await.unwrap();
    assert_eq!(outcome.refused(), ["item/teleport/requestApproval", "item/commandExecution/requestApproval"]);
    settle().await;
    assert_eq!(puppet.fake.answers().iter().map(|answer| answer.reply.is_err()).collect::<Vec<_>>(), [true; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_sub_agents_request_that_precedes_its_announcement_reaches_the_parents_policy() {
    let puppet = under(policy::allow_all()).await;
    let (mut run, parent) = puppet.run("t1").await;
    puppet.voice_of("kid", "k1").starts().asks(0);
    assert!(puppet.grants().await.is_empty());
    parent.spawns("kid");
    assert_eq!(puppet.grants().await, [true]);
    let expected = ["started", "kid: spawned", "kid: started", "kid: requested", "kid: allowed"];
    assert_eq!(told_so_far(&mut run).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_request_of_a_thread_that_nothing_announces_is_denied_within_seconds() {
    let puppet = under(policy::allow_all()).await;
    let (_run, _) = puppet.run("t1").await;
    let mut events = puppet.client.events();
    puppet.voice_of("stranger", "s1").asks(0);
    pass(Duration::from_secs(7)).await;
    assert_eq!(puppet.grants().await, [false]);
    assert_eq!(told_so_far(&mut events).await, ["denied"]);
}

#[tokio::test(start_paused = true)]
async fn a_sub_agent_that_is_cancelled_before_its_turn_begins_is_interrupted_when_it_does() {
    let puppet = under(policy::allow_all()).await;
    let (mut run, parent) = puppet.run("t1").await;
    parent.spawns("kid");
    settle().await;
    puppet.session.cancel_agent(&puppet.session.agents()[0]).unwrap();
    assert!(puppet.interrupts().await.is_empty());

    let kid = puppet.voice_of("kid", "k1");
    kid.starts().asks(0);
    assert_eq!(puppet.interrupts().await, ["k1"]);
    kid.ends("interrupted");
    assert_eq!(puppet.grants().await, [false]);
    parent.ends("completed");
    let events = told(&mut run).await;
    assert_eq!(events[events.len() - 2..], ["kid: interrupted", "completed"]);
}
