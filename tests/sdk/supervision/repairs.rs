//! A run that repairs its answer, and loses its Codex at each point on the way.

use std::sync::{Arc, Barrier};

use codex_agent::{ErrorKind, Event, Result, testing::FakeCodex};
use futures::StreamExt;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::supervised;

#[tokio::test]
async fn a_repair_that_loses_its_codex_ends_the_run_and_is_not_sent_again() -> Result<()> {
    let fake = FakeCodex::new().turn(|t| t.says("Fine.")).turn(|t| t.says("Hm").disconnects()).turn(|t| t.says("4"));
    let session = supervised(&fake).await.session("/work").start().await?;
    let run = || session.run("Rate it.").output_with_schema::<u8>(&json!({})).repair(5);
    assert_eq!(run().await.unwrap_err().kind(), ErrorKind::ConnectionLost);
    assert_eq!((run().await?.value, fake.prompts().len()), (4, 3));
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_run_that_loses_its_codex_while_its_answer_is_checked_ends_with_the_verdict() -> Result<()> {
    let fake = FakeCodex::new().every_turn(|t| t.says("3"));
    let client = supervised(&fake).await;
    let (session, mut events) = (client.session("/work").start().await?, client.events());
    let (barrier, once) = (Arc::new(Barrier::new(2)), std::sync::Once::new());
    let meet = async || {
        let barrier = barrier.clone();
        spawn_blocking(move || barrier.wait()).await.unwrap();
    };
    let in_check = barrier.clone();
    let check = move |_: &u8| {
        tokio::task::block_in_place(|| once.call_once(|| _ = [in_check.wait(), in_check.wait()]));
        Err("it must be even".into())
    };
    let run = session.run("Rate it.").output_with_schema::<u8>(&json!({})).check(check).repair(5).start().await?;

    meet().await;
    fake.disconnects();
    while !matches!(events.next().await.unwrap(), Event::Retrying(_)) {}
    meet().await;
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::InvalidOutput);
    session.run("Go on.").await?;
    assert_eq!(fake.prompts(), ["Rate it.", "Go on."]);
    Ok(())
}
