//! What one run, request or session is allowed never carries over to another.

use codex_agent::{
    Client, Decision, Effort, ErrorKind, Options, Run, Sandbox, Session, Status, Tool, policy,
    policy::Kind,
    protocol::RequestId,
    testing::{FakeCodex, RealCodex},
};
use serde_json::json;

use crate::runs::open;

/// A new Codex process, whose first request is parked.
async fn asking_for(real: &RealCodex, file: &str) -> (Session, Run, String) {
    real.script().turn(|t| t.asks_to_edit(file, "x").says("Done"));
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).policy(policy::ask()).start().await.unwrap();
    let run = session.run("Write").start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);
    let id = session.pending()[0].id().to_string();
    (session, run, id)
}

#[tokio::test]
async fn the_id_of_a_request_from_before_a_restart_answers_no_other() -> codex_agent::Result<()> {
    let real = RealCodex::builder().start().await?;
    let (before, _run, old_id) = asking_for(&real, "seen.txt").await;
    before.client().close().await?;

    let (session, run, id) = asking_for(&real, "unseen.txt").await;
    let stale = session.answer(&old_id.parse()?, Decision::Allow);
    assert_eq!(stale.map_err(|error| error.kind()), Err(ErrorKind::NotPending));
    assert_eq!(session.answer(&RequestId::Integer(0), Decision::Allow).unwrap_err().kind(), ErrorKind::NotPending);
    assert!(id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'), "{id} would need escaping in a URL");
    session.answer(&id.parse()?, Decision::Deny)?;
    assert_eq!(run.await?.denied().len(), 1);
    assert!(!real.workspace().join("unseen.txt").exists());
    Ok(())
}

#[tokio::test]
async fn a_runs_options_are_added_to_those_that_it_has() {
    let real = RealCodex::builder().turn(|t| t.runs("touch written").says("Done"));
    let (real, session) = open(real, |session| session.sandbox(Sandbox::WorkspaceWrite)).await;
    session.run("Write").sandbox(Sandbox::ReadOnly).options(Options::new().effort(Effort::High)).await.unwrap();
    assert!(!real.workspace().join("written").exists());
    assert_eq!(real.requests()[0].body()["reasoning"]["effort"], "high");
}

#[tokio::test]
async fn an_isolated_session_denies_every_way_out_of_its_sandbox_whatever_its_policy_says() {
    let fake = FakeCodex::new().turn(|t| {
        let network = json!({"network": {"enabled": true}});
        // As Codex asks when an administrator does not allow the mode that never asks.
        let t = t
            .asks(
                "item/commandExecution/requestApproval",
                json!({"threadId": "$THREAD", "turnId": "$TURN", "itemId": "a", "command": "touch x"}),
            )
            .asks("item/fileChange/requestApproval", json!({"threadId": "$THREAD", "turnId": "$TURN", "itemId": "b"}))
            .asks(
                "item/permissions/requestApproval",
                json!({"threadId": "$THREAD", "turnId": "$TURN", "itemId": "c", "cwd": "/", "permissions": network}),
            );
        t.calls_tool("look", json!({})).asks_user("Which?", ["a"]).says("Done")
    });
    let tool = Tool::with_schema("look", "Looks.", json!({"type": "object"}), |_: serde_json::Value| async { Ok("") });
    let policy = policy::from_fn(|request| async move {
        match request.action() {
            policy::Action::Questions(questions) => Decision::answers([(&questions[0].id, "a")]),
            _ => Decision::Allow,
        }
    });
    let (client, folder) = (Client::builder().connect(fake.transport()).await.unwrap(), tempfile::tempdir().unwrap());
    let session = client.session(&folder).isolated().tool(tool).policy(policy).start().await.unwrap();
    let outcome = session.run("Escape").await.unwrap();

    let denied = Vec::from_iter(outcome.denied().iter().map(|denial| (denial.request.kind(), &*denial.ruling.rule)));
    let kinds = [Kind::Command, Kind::Patch, Kind::Permissions];
    assert_eq!(denied, kinds.map(|kind| (kind, "isolation")));
    let granted = Vec::from_iter(fake.answers().iter().map(|answer| answer.allowed()));
    assert_eq!(granted, [false, false, false, true, true]);
}
