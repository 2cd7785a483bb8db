//! Shutting a client down without cutting its runs short.

use std::{pin::pin, time::Duration};

use codex_agent::{
    Client, Decision, ErrorKind, Status, policy,
    testing::{FakeCodex, RealCodex},
};
use futures::poll;
use tokio::time::Instant;

use crate::sleeper::Sleeper;

#[tokio::test(start_paused = true)]
async fn a_drain_refuses_new_runs_and_closes_once_the_live_ones_are_over() {
    let fake = FakeCodex::new().turn(|t| t.asks_to_run("make").says("Done"));
    let client = Client::builder().connect(fake.transport().remote()).await.unwrap();
    let busy = client.session("/work").policy(policy::ask()).start().await.unwrap();
    let idle = client.session("/work").start().await.unwrap();
    let run = busy.run("Build").start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);

    let (began, mut drain) = (Instant::now(), pin!(client.drain(Duration::from_secs(600))));
    assert!(poll!(&mut drain).is_pending());
    let refusal = idle.run("More").await.unwrap_err();
    assert!(refusal.kind() == ErrorKind::Closed && refusal.to_string().contains("shutting down"), "{refusal}");
    busy.answer(busy.pending()[0].id(), Decision::Allow).unwrap();
    drain.await;

    assert!(client.is_closed() && began.elapsed() < Duration::from_secs(600));
    assert_eq!(run.await.unwrap().text(), "Done");
    assert_eq!(fake.prompts(), ["Build"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_drain_interrupts_what_is_left_at_its_limit_and_leaves_no_command() {
    let sleeper = Sleeper::new();
    let real = RealCodex::builder().turn(|t| t.runs(sleeper.command()).stalls()).start().await.unwrap();
    let client = real.client().supervised().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let run = session.run("Sleep").start().await.unwrap().detach();
    sleeper.started().await;

    client.drain(Duration::from_millis(50)).await;
    let outcome = run.outcome().unwrap();
    assert_eq!((outcome.status(), outcome.error().unwrap().kind()), (Status::Interrupted, ErrorKind::Closed));
    assert!(client.is_closed() && !sleeper.is_running().await);
    assert_eq!(session.run("Again").await.unwrap_err().kind(), ErrorKind::Closed);
}
