//! Any bytes from the server, into a connection whose turn `t1` is under way on thread `T1`.
//!
//! The connection must survive, send only JSON and grant nothing, and the run must end exactly once.

#![no_main]

#[path = "../../tests/sdk/limits/stub.rs"]
mod stub;

use std::{pin::pin, time::Duration};

use codex_agent::{Client, ErrorKind, Event, Status};
use futures::StreamExt;
use stub::Stub;
use tokio::{io::AsyncWriteExt, runtime::Builder, time::timeout};

const PAST_EVERY_DEADLINE: Duration = Duration::from_secs(3600);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(feed(bytes));
});

async fn feed(bytes: &[u8]) {
    let (mut stub, transport) = Stub::new();
    let client = stub.serving(Client::builder().connect(transport)).await.unwrap();
    let session = stub.serving(client.session("/project").inherit().start()).await.unwrap();
    let run = stub.serving(session.run("Go.").start()).await.unwrap();
    let (handle, others) = (run.handle(), futures::stream::select(session.events(), client.events()));

    stub.to_client.write_all(bytes).await.unwrap();
    stub.send("").await;
    // From here on the server only listens, so the bytes may hold the replies to the client's next calls.
    let mut listen = pin!(async {
        while let Some(line) = stub.from_client.next_line().await.unwrap() {
            let frame: serde_json::Value = serde_json::from_str(&line).expect("the client sends only JSON");
            assert!(!grants(&frame["result"]), "granted with no policy: {line}");
        }
    });
    assert!(timeout(PAST_EVERY_DEADLINE, &mut listen).await.is_err(), "the connection ended");
    let outcome = handle.outcome().expect("the run never ended");
    assert_eq!(outcome.error().is_none(), outcome.status() == Status::Completed);

    let events: Vec<_> = run.collect().await;
    let first_ending = events.iter().position(|event| matches!(event, Event::Finished(_)));
    assert_eq!(first_ending, Some(events.len() - 1));

    drop(session);
    assert!(timeout(PAST_EVERY_DEADLINE, &mut listen).await.is_err(), "the connection ended");
    let closed = client.closed();
    drop(client);
    assert_eq!(closed.await.kind(), ErrorKind::Closed);
    for event in events.iter().chain(&others.collect::<Vec<_>>().await) {
        serde_json::to_string(event).expect("every event can be written as JSON");
    }
}

fn grants(result: &serde_json::Value) -> bool {
    let is_filled = |member: &str| result[member].as_object().is_some_and(|all| all.values().any(|it| !it.is_null()));
    let says_yes =
        |member: &str| result[member].as_str().is_some_and(|it| it.starts_with("accept") || it.starts_with("approved"));
    says_yes("decision")
        || says_yes("action")
        || result["success"] == true
        || is_filled("permissions")
        || is_filled("answers")
}
