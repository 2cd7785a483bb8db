//! Steering, reviews, compaction and the turns that Codex starts by itself, on real Codex.

use codex_agent::{
    Decision, ErrorKind, Event, Options, Review, Sandbox, Status, policy,
    protocol::ThreadItem,
    testing::{Failure, Gate, RealCodex},
};
use futures::StreamExt;
use serde_json::json;

use crate::{
    puppet::{read_until, told},
    runs::open,
    sleeper::Sleeper,
};

#[tokio::test]
async fn a_steer_reaches_the_model_even_if_it_is_sent_before_the_turn_has_begun() {
    let gate = Gate::new();
    let real = RealCodex::builder().every_turn(|t| {
        t.waits_for(&gate).then(|t, so_far| match so_far.prompt() {
            // The steer was in time for the model's first request.
            "In French" => t.says("In French"),
            _ => t.waits_for_steer().then(|t, so_far| t.says(so_far.steer().unwrap())),
        })
    });
    let (_real, session) = open(real, |session| session).await;
    let mut run = session.run("Write").start().await.unwrap();
    let handle = run.handle();
    handle.steer("In French").await.unwrap();
    gate.open();
    assert_eq!(told(&mut run).await, ["started", "In French", "completed"]);
    assert_eq!(handle.steer("Too late").await.unwrap_err().kind(), ErrorKind::NotPending);
}

#[tokio::test]
async fn a_steer_that_codex_accepts_and_then_loses_is_reported() {
    let sleeper = Sleeper::new();
    let (real, session) = open(RealCodex::builder().turn(|t| t.runs(sleeper.command())), |session| session).await;
    let mut run = session.run("Wait").start().await.unwrap();
    sleeper.started().await;
    run.handle().steer("Never seen").await.unwrap();
    run.handle().interrupt().await;
    let Event::SteerLost(input) = read_until(&mut run, "steer lost").await else { unreachable!() };
    assert_eq!(json!(input)[0]["text"], "Never seen");
    assert!(real.requests().iter().all(|request| !request.contains("Never seen")));
}

#[tokio::test]
async fn a_review_is_a_run_that_refuses_a_steer_and_can_be_interrupted() {
    let (gate, stuck) = (Gate::new(), Gate::new());
    let real = RealCodex::builder().turn(|t| t.waits_for(&gate).says("No faults")).turn(|t| t.waits_for(&stuck));
    let (real, session) = open(real, |session| session).await;
    let review = session.review(Review::Uncommitted).start().await.unwrap();
    gate.reached().await;
    assert_eq!(review.handle().steer("Be kind").await.unwrap_err().kind(), ErrorKind::Rejected);
    assert_eq!(session.compact().await.unwrap_err().kind(), ErrorKind::Busy, "Codex would interrupt the review");
    gate.open();
    assert_eq!(review.await.unwrap().text(), "No faults");

    let review = session.review(Review::Instructions("Look again".into())).start().await.unwrap();
    stuck.reached().await;
    assert_eq!(review.handle().interrupt().await.status(), Status::Interrupted);
    real.script().turn(|t| t.says("Fine"));
    assert_eq!(session.run("Next").await.unwrap().text(), "Fine");
}

#[tokio::test]
async fn a_review_that_cannot_be_made_is_an_error_and_never_a_hang() {
    let (real, session) = open(RealCodex::builder().turn(|t| t.fails(Failure::Status(500))), |session| session).await;
    assert_eq!(session.review(Review::Uncommitted).await.unwrap_err().kind(), ErrorKind::Provider);

    let no_repository = tempfile::tempdir().unwrap();
    std::fs::create_dir(no_repository.path().join(".git")).unwrap();
    let session = session.client().session(no_repository.path()).start().await.unwrap();
    let error = session.review(Review::AgainstBranch("main".into())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    real.script().turn(|t| t.says("Fine"));
    assert_eq!(session.run("Next").await.unwrap().text(), "Fine");
}

#[tokio::test]
async fn a_compaction_is_a_run_that_shortens_the_history_or_fails() {
    let real = RealCodex::builder().turn(|t| t.says("A long answer")).turn(|t| t.says("Fine"));
    let (real, session) = open(real, |session| session).await;
    session.run("Hi").await.unwrap();
    real.script().compaction(|t| t.fails(Failure::Status(500))).compaction(|t| t.says("The gist"));
    assert_eq!(session.compact().await.unwrap_err().kind(), ErrorKind::Provider);

    let mut run = session.compact().start().await.unwrap();
    let events: Vec<_> = run.by_ref().collect().await;
    let compacted =
        |event: &Event| matches!(event, Event::ItemCompleted(it) if matches!(**it, ThreadItem::ContextCompaction(_)));
    assert!(events.iter().any(compacted));
    run.await.unwrap();
    assert_eq!(session.run("Go on").await.unwrap().usage().total_tokens, 110);
    let request = real.requests().pop().unwrap();
    assert!(request.contains("The gist") && !request.contains("A long answer"));
}

#[tokio::test]
async fn a_turn_that_codex_starts_is_under_the_policy_and_can_be_followed_and_interrupted() {
    let real = RealCodex::builder().turn(|t| t.says("Ready"));
    let (real, session) = open(real, |session| session.config("features.goals", true).policy(policy::ask())).await;
    session.run("Hi").await.unwrap();
    real.script().every_turn(|t| t.asks_to_edit("goal.txt", "x").says("Working").stalls());
    let mut events = session.events();
    let goal = json!({"threadId": session.id(), "objective": "Write the file"});
    session.client().request_raw("thread/goal/set", goal).await.unwrap();
    read_until(&mut events, "blocked").await;
    assert_eq!(session.run("Mine").await.unwrap_err().kind(), ErrorKind::Busy);

    let mut run = session.follow().await.unwrap().unwrap();
    let Event::Parked { request, .. } = read_until(&mut run, "parked").await else { unreachable!() };
    run.handle().answer(request.id(), Decision::Allow).unwrap();
    read_until(&mut run, "Working").await;
    assert!(real.workspace().join("goal.txt").exists());
    assert_eq!(session.current_run().unwrap().interrupt().await.status(), Status::Interrupted);
    read_until(&mut events, "interrupted").await;
}

#[tokio::test]
async fn following_a_thread_with_no_turn_gives_none() {
    let (_real, session) = open(RealCodex::builder().turn(|t| t.says("Fine")), |session| session).await;
    assert!(session.follow().await.unwrap().is_none());
    assert_eq!(session.run("Hi").await.unwrap().text(), "Fine");
}

#[tokio::test]
async fn following_a_turn_that_is_over_does_not_announce_it_again() {
    let (_real, session) = open(RealCodex::builder().turn(|t| t.says("Fine")), |session| session).await;
    session.run("Hi").await.unwrap();
    let events = session.events();
    assert_eq!(told(&mut session.follow().await.unwrap().unwrap()).await, ["started", "completed"]);
    session.close().await.unwrap();
    let events: Vec<_> = events.collect().await;
    assert!(!events.iter().any(|event| matches!(event, Event::Started { .. } | Event::Finished(_))), "{events:?}");
}

#[tokio::test]
async fn a_turn_that_codex_starts_has_the_sessions_sandbox_and_not_the_last_runs() {
    for case in ["goal during the run", "goal after the run", "configured"] {
        let gate = Gate::new();
        let real = RealCodex::builder().turn(|t| t.waits_for(&gate).runs("touch asked").says("Ready"));
        let real = real.every_turn(|t| t.runs("touch unasked").says("Working").stalls());
        let (real, session) = open(real, |session| session.config("features.goals", true)).await;
        let (mut events, goal) = (session.events(), json!({"threadId": session.id(), "objective": "Write"}));
        let set_goal = async || session.client().request_raw("thread/goal/set", goal.clone()).await.unwrap();

        let mut run = session.run("Hi");
        match case {
            "configured" => session.configure(Options::new().sandbox(Sandbox::WorkspaceWrite)).unwrap(),
            _ => run = run.sandbox(Sandbox::WorkspaceWrite),
        }
        let run = run.start().await.unwrap();
        gate.reached().await;
        if case == "goal during the run" {
            set_goal().await;
        }
        gate.open();
        run.await.unwrap();
        if case == "configured" {
            session.configure(Options::new().sandbox(Sandbox::ReadOnly)).unwrap();
        }
        if case != "goal during the run" {
            set_goal().await;
        }
        read_until(&mut events, "Working").await;
        assert_eq!(["asked", "unasked"].map(|file| real.workspace().join(file).exists()), [true, false], "{case}");
    }
}

#[tokio::test]
async fn interrupting_a_review_ends_its_command() {
    let sleeper = Sleeper::new();
    let (_real, session) = open(RealCodex::builder().turn(|t| t.runs(sleeper.command())), |session| session).await;
    let review = session.review(Review::Uncommitted).start().await.unwrap();
    sleeper.started().await;
    assert_eq!(review.handle().interrupt().await.status(), Status::Interrupted);
    sleeper.gone().await;
}

#[tokio::test]
async fn a_review_reports_no_usage_and_so_is_refused_a_budget() {
    let real = RealCodex::builder().every_turn(|t| t.says("No faults").reports_usage(5000, 0));
    let (_real, session) = open(real, |session| session).await;
    assert_eq!(session.review(Review::Uncommitted).await.unwrap().usage().total_tokens, 0);
    let error = session.review(Review::Uncommitted).token_budget(1000).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
