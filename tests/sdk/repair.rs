//! Typed output that recovers from a bad answer.

use std::time::Duration;

use codex_agent::{
    Client, Effort, ErrorKind, Event, Result, Session, Status,
    testing::{FakeCodex, RealCodex},
};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::runs::open;

#[derive(Debug, Deserialize, JsonSchema)]
struct Score {
    #[schemars(range(min = 1, max = 5))]
    score: u8,
}

async fn on(fake: &FakeCodex) -> Session {
    Client::builder().connect(fake.transport()).await.unwrap().session(".").start().await.unwrap()
}

#[tokio::test]
async fn each_fault_goes_back_to_the_model_in_one_run_with_the_runs_settings() -> Result<()> {
    let answers = ["Fine.", r#"{"score": 9}"#, r#"{"score": 3}"#, r#"{"score": 4}"#];
    let real = answers.into_iter().fold(RealCodex::builder(), |real, answer| real.turn(|t| t.says(answer)));
    let (real, session) = open(real, |session| session).await;
    let even = |it: &Score| if it.score.is_multiple_of(2) { Ok(()) } else { Err("it must be even".into()) };
    let mut run = session.run("Rate it.").effort(Effort::High).output::<Score>().check(even).repair(5).start().await?;
    let events: Vec<_> = run.by_ref().collect().await;
    let output = run.await?;

    assert_eq!((output.value.score, output.outcome.usage().total_tokens), (4, 440));
    let requests = real.requests();
    for (request, words) in
        requests[1..].iter().zip(["expected value", "`score` is 9, and must be at most 5", "must be even"])
    {
        assert!(request.call_outputs().last().is_some_and(|problem| problem.contains(words)), "{words}");
        assert_eq!(request.prompt(), requests[1].prompt(), "the prompt must not depend on the answer");
        assert_eq!(request.body()["reasoning"]["effort"], "high");
        assert_eq!(request.body()["text"]["format"], requests[0].body()["text"]["format"]);
    }
    let marks = events.iter().filter_map(|event| match event {
        Event::Started { .. } => Some('S'),
        Event::Abandoned { .. } => Some('a'),
        Event::Retrying(_) => Some('r'),
        Event::Finished(_) => Some('F'),
        _ => None,
    });
    assert_eq!(String::from_iter(marks), "SarSarSarSF");
    Ok(())
}

#[tokio::test]
async fn the_last_bad_answer_fails_the_run_and_without_repair_ranges_are_not_enforced() -> Result<()> {
    let fake = FakeCodex::new().every_turn(|t| t.says(r#"{"score": 9}"#));
    let session = on(&fake).await;
    let error = session.run("Rate it.").output::<Score>().repair(2).await.unwrap_err();
    assert_eq!((error.kind(), fake.prompts().len()), (ErrorKind::InvalidOutput, 3));
    assert_eq!(error.outcome().unwrap().text(), r#"{"score": 9}"#);

    assert_eq!(session.run("Rate it.").output::<Score>().await?.value.score, 9);
    let refused = session.run("Rate it.").output::<Score>().check(|_| Err("never".into())).await.unwrap_err();
    let panicked = session
        .run("Rate it.")
        .output_with_schema::<Score>(&json!({}))
        .check(|_| panic!("a bug"))
        .repair(2)
        .await
        .unwrap_err();
    assert!(refused.to_string().contains("never") && panicked.to_string().contains("panicked"));
    assert_eq!(fake.prompts().len(), 6);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn repairs_share_the_runs_timeout_and_budget() {
    let fake = FakeCodex::new().every_turn(|t| t.pauses(Duration::from_secs(4)).says("Fine."));
    let session = on(&fake).await;
    let run = || session.run("Rate it.").output::<Score>().repair(100);
    assert_eq!(run().timeout(Duration::from_secs(10)).await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(fake.prompts().len(), 3);
    assert_eq!(run().token_budget(150).await.unwrap_err().kind(), ErrorKind::TokenBudget);
    assert_eq!(fake.prompts().len(), 5);
}

#[tokio::test]
async fn an_interrupt_ends_a_repair_and_a_check_may_own_the_session() -> Result<()> {
    let fake = FakeCodex::new().turn(|t| t.says("Fine.")).turn(|t| t.says("Hm").stalls());
    let session = on(&fake).await;
    let builder = session.run("Rate it.").output::<Score>().repair(5);
    let mut run = builder.check(move |_| Err(session.id().into())).start().await?;
    while !matches!(run.next().await.unwrap(), Event::Text(delta) if delta.text == "Hm") {}
    assert_eq!(run.handle().interrupt().await.status(), Status::Interrupted);
    assert_eq!(fake.prompts().len(), 2);
    Ok(())
}

#[tokio::test]
async fn ranges_hold_at_every_depth_and_in_the_variant_that_was_chosen() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Tree {
        #[schemars(length(max = 1))]
        children: Vec<Tree>,
        leaf: Option<Leaf>,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    #[expect(dead_code)]
    enum Leaf {
        Short {
            #[schemars(length(max = 2))]
            text: String,
        },
        Long {
            #[schemars(length(min = 3))]
            text: String,
        },
    }
    let tree = |kind, text| json!({"children": [{"children": [], "leaf": {"kind": kind, "text": text}}]});
    let fake = FakeCodex::new();
    let session = on(&fake).await;
    for (answer, fault) in [
        (tree("Short", "éé"), None),
        (tree("Long", "abc"), None),
        (tree("Short", "abc"), Some("`children.0.leaf.text` is 3 characters long, and must be at most 2")),
        (tree("Long", "a"), Some("must be at least 3")),
        (json!({"children": [tree("Short", ""), tree("Short", "")]}), Some("`children` is 2 items long")),
    ] {
        fake.script().turn(|t| t.says(answer.to_string()));
        let error = session.run("Grow.").output::<Tree>().repair(0).await.err().map(|error| error.to_string());
        assert!(
            error.as_ref().map_or(fault.is_none(), |it| fault.is_some_and(|fault| it.contains(fault))),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn an_undo_takes_back_every_attempt_of_a_repaired_run() -> Result<()> {
    let real = RealCodex::builder().turn(|t| t.says("Hello.")).turn(|t| t.edits("a", "x").says("Fine."));
    let real = real.turn(|t| t.edits("b", "x").says(r#"{"score": 4}"#)).turn(|t| t.says("Bye."));
    let (real, session) =
        open(real, |session| session.sandbox(codex_agent::Sandbox::WorkspaceWrite).checkpoints()).await;
    session.run("Hi.").await?;
    session.run("Rate it.").output::<Score>().repair(1).await?;
    session.undo().await?;
    session.run("Go on.").await?;
    assert!(["a", "b"].iter().all(|file| !real.workspace().join(file).exists()));
    let last = real.requests().pop().unwrap();
    assert!(last.contains("Hello.") && !last.contains("Rate it.") && !last.contains("not accepted"));
    Ok(())
}
