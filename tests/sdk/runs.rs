//! Runs on real Codex.

use std::time::Duration;

use codex_agent::{
    Client, Decision, ErrorKind, Event, Sandbox, Session, SessionBuilder, Status, Version, policy,
    protocol::Category,
    testing::{Edit, Exec, Failure, Gate, RealCodex, RealCodexBuilder},
};
use futures::{StreamExt, future::join_all};
use serde_json::json;

use crate::{
    puppet::{read_until, told},
    sleeper::Sleeper,
};

pub(crate) async fn open(
    real: RealCodexBuilder,
    session: impl FnOnce(SessionBuilder) -> SessionBuilder,
) -> (RealCodex, Session) {
    let real = real.start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = session(client.session(real.workspace())).start().await.unwrap();
    (real, session)
}

pub(crate) fn is_before(client: &Client, minor: u32) -> bool {
    client.version().unwrap() < Version::new(0, minor, 0)
}

#[tokio::test]
async fn a_turn_reports_each_kind_of_work_and_its_outcome_sums_it_up() {
    let real = RealCodex::builder().turn(|t| {
        let t = t.thinks("Hm").comments("Looking").searches_web("rust").plans(["read", "write"], 1);
        t.runs("sleep 0.5; echo out").edits("new.txt", "text").says_in_chunks(["Hel", "lo"]).reports_usage(7, 3)
    });
    let (real, session) = open(real, |session| session.sandbox(Sandbox::WorkspaceWrite)).await;
    let mut run = session.run("Hi").id("job 7").start().await.unwrap();
    let events: Vec<_> = run.by_ref().collect().await;
    let mut seen: Vec<_> = events
        .iter()
        .filter_map(|event| match event {
            Event::Text(delta) => Some(format!("{:?} {}", delta.phase, delta.text)),
            Event::Reasoning(delta) => Some(format!("reasoning {}", delta.text)),
            Event::CommandOutput(delta) => Some(format!("output {}", delta.text.trim())),
            Event::Plan { steps, .. } => Some(format!("{} steps", steps.len())),
            Event::Diff(diff) => diff.contains("+text").then(|| "diff".into()),
            Event::ItemCompleted(item) => {
                item.category().filter(|it| *it != Category::Execute).map(|it| format!("{it:?}"))
            }
            _ => None,
        })
        .collect();
    seen.dedup();
    let expected = [
        "reasoning Hm",
        "Commentary Looking",
        "Network",
        "2 steps",
        "output out",
        "Edit",
        "diff",
        "Unstated Hel",
        "Unstated lo",
    ];
    assert_eq!(seen[..expected.len()], expected);

    let outcome = run.await.unwrap();
    assert_eq!(events.last(), Some(&Event::Finished(outcome.clone())));
    assert_eq!((outcome.text(), outcome.id()), ("Hello", Some("job 7")));
    assert_eq!(outcome.changed_files(), [real.workspace().join("new.txt")]);
    assert_eq!((outcome.usage().input_tokens, outcome.usage().output_tokens), (307, 33));
    assert_eq!(serde_json::from_str::<Vec<Event>>(&json!(events).to_string()).unwrap(), events);
}

#[tokio::test]
async fn a_command_writes_its_file_only_if_it_is_accepted_and_with_no_policy_it_is_not() {
    let real = RealCodex::builder()
        .every_turn(|t| t.then(|t, so_far| t.asks_to_run(format!("touch {}", so_far.prompt())).says("Done")));
    let (real, session) = open(real, |session| session).await;
    let outcome = session.run("nobody").await.unwrap();
    assert!(outcome.denied()[0].request.summary().contains("nobody"));

    // Before 0.177 a command gains nothing by approval unless the session inherits.
    let (client, builder) = (session.client(), session.client().session(real.workspace()));
    let session = if is_before(client, 177) { builder.inherit() } else { builder };
    let by_name = policy::from_fn(|request| async move {
        if request.summary().contains("touch yes") { Decision::Allow } else { Decision::Deny }
    });
    let session = session.policy(by_name).start().await.unwrap();
    real.script().turn(|t| t.asks_to_run("touch yes").asks_to_run("touch no").says("Done"));
    let outcome = session.run("Touch").await.unwrap();
    assert_eq!(["nobody", "yes", "no"].map(|name| real.workspace().join(name).exists()), [false, true, false]);
    assert_eq!(outcome.denied().len(), 1);
}

#[tokio::test]
async fn a_turn_whose_commands_and_patches_all_fail_completes_and_lists_them() {
    let real = RealCodex::builder()
        .turn(|t| t.runs("sleep 0.3; exit 3").patches([Edit::add("file/inside.txt", "x")]).says("All done!"));
    let (real, session) = open(real, |session| session.sandbox(Sandbox::WorkspaceWrite)).await;
    std::fs::write(real.workspace().join("file"), "not a folder").unwrap();
    let outcome = session.run("Try").await.unwrap();
    let failed: Vec<_> = outcome.failed_items().iter().map(|item| item.category()).collect();
    assert_eq!(failed, [Some(Category::Execute), Some(Category::Edit)]);
    assert!(outcome.changed_files().is_empty());
}

#[tokio::test]
async fn an_interrupt_a_budget_a_drop_and_a_close_each_end_the_command_that_was_running() {
    let (real, session) = open(RealCodex::builder(), |session| session).await;
    use ErrorKind::{Closed, Interrupted, TokenBudget};
    for (how, kind) in [("interrupt", Interrupted), ("drop", Interrupted), ("budget", TokenBudget), ("close", Closed)] {
        let (sleeper, gate) = (Sleeper::new(), Gate::new());
        let command = Exec::new(sleeper.command());
        real.script().turn(|t| match how {
            "budget" => t.runs(command.keeps_running()).waits_for(&gate).reports_usage(5000, 0).stalls(),
            _ => t.runs(command),
        });
        let run = session.run(how).token_budget(1000).start().await.unwrap();
        let handle = run.handle();
        sleeper.started().await;
        match how {
            "interrupt" => _ = handle.interrupt().await,
            "drop" => drop(run),
            "budget" => gate.open(),
            _ => session.close().await.unwrap(),
        }
        let outcome = handle.finished().await;
        assert_eq!((outcome.status(), outcome.error().unwrap().kind()), (Status::Interrupted, kind), "{how}");
        sleeper.gone().await;
    }
}

#[tokio::test]
async fn a_run_that_is_stopped_at_once_or_by_a_clock_leaves_the_session_usable() {
    let real = RealCodex::builder().every_turn(|t| t.stalls()).turn_for("Last", |t| t.says("Fine"));
    let (_real, session) = open(real, |session| session).await;
    for _ in 0..5 {
        let run = session.run("Stop at once").start().await.unwrap();
        assert_eq!(run.handle().interrupt().await.status(), Status::Interrupted);
    }
    let brief = Duration::from_millis(200);
    assert_eq!(session.run("Slow").timeout(brief).await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(session.run("Silent").stall_timeout(brief).await.unwrap_err().kind(), ErrorKind::Stalled);
    assert_eq!(session.run("Last").await.unwrap().text(), "Fine");
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_sessions_at_once_each_get_only_their_own_events() {
    let gates: Vec<_> = (0..20).map(|_| Gate::new()).collect();
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let runs = join_all(gates.iter().enumerate().map(|(number, gate)| {
        let pieces: Vec<_> = (0..50).map(|piece| format!("{number}.{piece} ")).collect();
        real.script().turn_for(format!("<{number}>"), |t| t.waits_for(gate).says_in_chunks(&pieces));
        let session = client.session(real.workspace()).start();
        tokio::spawn(async move {
            let mut run = session.await.unwrap().run(format!("<{number}>")).start().await.unwrap();
            assert_eq!(told(&mut run).await, [&["started".to_owned()], &pieces[..], &["completed".into()]].concat());
        })
    }));
    let release = async {
        join_all(gates.iter().map(Gate::reached)).await;
        gates.iter().for_each(Gate::open);
    };
    tokio::join!(runs, release).0.into_iter().for_each(Result::unwrap);
}

#[tokio::test]
async fn each_failure_of_the_provider_has_its_kind_and_the_session_goes_on() {
    let (real, session) = open(RealCodex::builder(), |session| session).await;
    let failures = [
        (Failure::Status(429), ErrorKind::RateLimit, true),
        (Failure::Status(500), ErrorKind::Provider, true),
        (Failure::CutStream, ErrorKind::Provider, true),
        (Failure::Overloaded, ErrorKind::Provider, true),
        (Failure::Status(404), ErrorKind::Provider, false),
        (Failure::Status(401), ErrorKind::SignIn, false),
        (Failure::UsageLimit, ErrorKind::UsageLimit, false),
        (Failure::ContextOverflow, ErrorKind::ContextOverflow, false),
    ];
    for (failure, kind, retryable) in failures {
        real.script().turn(|t| t.fails(failure.clone()));
        let error = session.run("Try").await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (kind, retryable), "{failure:?}: {error}");
        let outcome = error.outcome().unwrap();
        assert_eq!((outcome.status(), outcome.usage().total_tokens), (Status::Failed, 0), "{failure:?}");
    }
    real.script().turn(|t| t.says("Fine"));
    let outcome = session.run("Again").await.unwrap();
    assert_eq!(outcome.text(), "Fine");
    assert_eq!(outcome.usage().total_tokens, 220, "an overflow makes Codex compact first, and spoils its totals");
}

#[tokio::test]
async fn a_retried_stream_takes_back_its_half_message_and_succeeds() {
    let real = RealCodex::builder().stream_retries(1).turn(|t| t.starts_saying("partial").retries().says("whole"));
    let (_real, session) = open(real, |session| session).await;
    let mut run = session.run("Hi").start().await.unwrap();
    assert_eq!(told(&mut run).await, ["started", "partial", "abandoned", "retrying", "whole", "completed"]);
    assert_eq!(run.await.unwrap().text(), "whole");
}

#[tokio::test]
async fn an_interrupt_takes_a_parked_request_back_and_the_command_never_runs() {
    let real = RealCodex::builder().turn(|t| t.asks_to_run("touch made")).turn(|t| t.says("Next"));
    let (real, session) = open(real, |session| session.policy(policy::ask())).await;
    let mut run = session.run("Go").start().await.unwrap();
    read_until(&mut run, "blocked").await;
    let request = session.pending().remove(0);
    let outcome = run.handle().interrupt().await;
    assert_eq!((outcome.status(), outcome.denied().len()), (Status::Interrupted, 1));
    assert_eq!(session.answer(request.id(), Decision::Allow).unwrap_err().kind(), ErrorKind::NotPending);
    assert_eq!(session.run("Go on").await.unwrap().text(), "Next");
    assert!(!real.workspace().join("made").exists());
}

#[tokio::test]
async fn a_question_sent_as_a_message_is_in_the_outcome_and_can_be_answered() {
    // Older versions can't ask this way.
    let real = RealCodex::builder().version(codex_agent::testing::PINNED_VERSION).model("gpt-6.3-astra");
    let real = real.turn(|t| t.answers("Drafted.").asks_in_passing("Which colour?", ["red", "blue"]));
    let (real, session) = open(real.turn(|t| t.says("Painted.")), |session| session).await;
    let outcome = session.run("Paint").await.unwrap();
    let [question] = outcome.questions() else { panic!("{outcome:?}") };
    assert_eq!(
        (outcome.text(), &*question.text, &*question.options.join(" ")),
        ("Drafted.", "Which colour?", "red blue")
    );
    assert!(session.run(question.answer("teal")).await.unwrap().questions().is_empty());
    assert!(real.requests().pop().unwrap().prompt().contains(r#""answer":"teal""#));

    real.script().turn(|t| t.asks_in_passing("Gloss?", ["yes"]).waits_for_steer().says("Glossy."));
    let mut run = session.run("Varnish").start().await.unwrap();
    while let Some(event) = run.next().await {
        if let Event::ItemCompleted(item) = event {
            for question in codex_agent::event::Question::in_item(&item) {
                run.handle().steer(question.answer("yes")).await.unwrap();
            }
        }
    }
    let outcome = run.await.unwrap();
    assert_eq!((outcome.text(), outcome.questions()), ("Glossy.", &[][..]));
}
