//! Every view of a run tells the same: its result, its handle, its last event and its stored outcome.

use codex_agent::{Client, ErrorKind, Event, Outcome, Status, testing::FakeCodex};
use futures::StreamExt;
use serde_json::json;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Answer {
    number: u32,
}

#[tokio::test]
async fn an_answer_that_does_not_parse_fails_the_run_in_every_view() {
    // The connection may end before the answer has been looked at.
    for disconnects in [false, true] {
        let fake = FakeCodex::new().turn(|t| t.says(r#"{"number": 7}"#)).turn(|t| t.stalls());
        let client = Client::builder().connect(fake.transport()).await.unwrap();
        let session = client.session(".").start().await.unwrap();
        assert_eq!(session.run("Count").output::<Answer>().await.unwrap().value.number, 7);

        let mut run = session.run("Count").output::<Answer>().start().await.unwrap();
        let handle = run.handle();
        let turn =
            json!({"id": handle.turn_id(), "status": "completed", "items": [crate::puppet::message("m", "Seven")]});
        fake.sends(json!({"method": "turn/completed", "params": {"threadId": session.id(), "turn": turn}}));
        if disconnects {
            fake.disconnects();
        }
        let outcome = handle.finished().await;
        assert_eq!((outcome.status(), handle.status(), outcome.text()), (Status::Failed, Status::Failed, "Seven"));
        assert_eq!(run.by_ref().collect::<Vec<_>>().await.pop(), Some(Event::Finished(outcome.clone())));
        let error = run.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOutput);
        assert_eq!(outcome.into_result(), Err(error));
    }
}

#[test]
fn a_stored_outcome_is_a_success_only_if_it_completed_and_has_no_error() {
    let error = json!({"kind": "timeout", "message": "Too slow", "retryable": true});
    let cases = [
        (json!({"status": "completed"}), Status::Completed, None),
        (json!({"status": "failed"}), Status::Failed, Some(ErrorKind::TurnFailed)),
        (json!({"status": "interrupted"}), Status::Interrupted, Some(ErrorKind::Interrupted)),
        (json!({"status": "completed", "error": error}), Status::Failed, Some(ErrorKind::Timeout)),
        (json!({}), Status::Failed, Some(ErrorKind::TurnFailed)),
    ];
    for (stored, status, kind) in cases {
        let outcome: Outcome = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!((outcome.status(), outcome.error().map(|error| error.kind())), (status, kind), "{stored}");
        assert_eq!(outcome.into_result().err().map(|error| error.kind()), kind);
    }
}
