//! What a run costs, and its budget in money.

use std::time::Duration;

use codex_agent::{
    Client, ErrorKind, Outcome, Price, Prices, Result, Review,
    testing::{FakeCodex, RealCodex, Story},
};
use serde_json::json;

use crate::runs::{is_before, open};

/// A token of input costs 1, or half as much from the cache and twice as much into it. One of output costs 10.
fn prices() -> Prices {
    Prices::new().model("gpt-5.5", Price::per_million(1e6, 1e7).cached_input(5e5).cache_write(2e6))
}

#[tokio::test]
async fn cached_input_and_a_sub_agents_tokens_are_priced_on_real_codex_and_on_the_fake() -> Result<()> {
    let story = |t: Story| {
        let child = |t: Story| t.says("Found.").reports_usage(1000, 0).with_cache(600, 100);
        t.spawns_v1("Search.", child).waits_for_agents().says("Done.")
    };
    let (_real, on_real) = open(RealCodex::builder().turn(story), |session| session).await;
    let fake = FakeCodex::new().turn(story);
    let on_fake = Client::builder().connect(fake.transport()).await?.session(".").start().await?;
    for session in [on_real, on_fake] {
        let outcome = session.run("Delegate.").await?;
        let own = outcome.usage().input_tokens + 10 * outcome.usage().output_tokens;
        let stored: Outcome = serde_json::from_value(json!(outcome)).unwrap();
        assert_eq!(stored.cost(&prices())?, (own + 300 + 300 + 200) as f64);
        assert!(outcome.cost(&Prices::new()).unwrap_err().to_string().contains("\"gpt-5.5\" has no price"));
    }
    Ok(())
}

#[tokio::test]
async fn a_sub_agent_on_another_model_costs_that_models_price_and_never_nothing() -> Result<()> {
    let spawn = json!({"message": "Search.", "model": "gpt-5.6-terra"});
    let real = RealCodex::builder().turn_for("Search.", |t| t.says("Found.").reports_usage(1000, 0));
    let real = real.turn(|t| t.calls_raw("multi_agent_v1.spawn_agent", spawn).stalls());
    let (real, session) = open(real, |session| session).await;
    let error = session.run("Delegate.").cost_budget(1e9, &prices()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::CostBudget && error.to_string().contains("terra\" has no price"), "{error:?}");
    let both = prices().model("gpt-5.6-terra", Price::per_million(3e6, 0.0));
    assert_eq!(error.outcome().unwrap().cost(&both)?, 200.0 + 3000.0);

    real.script().turn(|t| t.spawns("helper", |t| t.says("Found.")).waits_for_agents().says("Done."));
    let session = session.client().session(real.workspace()).config("features.multi_agent_v2", true).start().await?;
    let unknown = session.run("Delegate.").await?.cost(&prices()).err().map(|error| error.kind());
    assert_eq!(unknown, is_before(session.client(), 177).then_some(ErrorKind::Unsupported));
    Ok(())
}

#[tokio::test]
async fn a_run_is_interrupted_at_its_budget_and_refused_one_that_cannot_be_kept() -> Result<()> {
    let real = RealCodex::builder().turn(|t| t.reports_usage(400, 0).reports_usage(400, 0).stalls());
    let (real, session) = open(real, |session| session).await;
    for run in [
        session.run("Go.").cost_budget(f64::NAN, &prices()),
        session.run("Go.").model("other").cost_budget(1.0, &prices()),
        session.run("Go.").cost_budget(1.0, &prices().model("gpt-5.5", Price::per_million(-1.0, 0.0))),
        session.review(Review::Instructions("Look.".into())).cost_budget(1.0, &prices()),
    ] {
        assert_eq!(run.await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert!(real.requests().is_empty());

    let error = session.run("Go.").cost_budget(500.0, &prices()).await.unwrap_err();
    assert_eq!((error.kind(), error.outcome().unwrap().cost(&prices())?), (ErrorKind::CostBudget, 800.0));
    real.script().turn(|t| t.says("Fine."));
    let review = session.review(Review::Instructions("Look.".into())).await?;
    assert_eq!(review.cost(&prices()).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[tokio::test]
async fn a_provider_that_reports_no_usage_has_no_cost_and_escapes_no_budget() -> Result<()> {
    let real = RealCodex::builder().every_turn(|t| t.says("Done.").reports_usage(0, 0));
    let (real, session) = open(real, |session| session).await;
    assert_eq!(session.run("Go.").await?.cost(&prices()).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(session.run("Go.").cost_budget(1e9, &prices()).await.unwrap_err().kind(), ErrorKind::CostBudget);
    for (run, kind) in [
        (session.run("Go.").cost_budget(1e9, &prices()), ErrorKind::CostBudget),
        (session.run("Go.").token_budget(1000), ErrorKind::TokenBudget),
    ] {
        real.script().turn(|t| (0..32).fold(t, |t, _| t.says("More.")).stalls());
        let error = run.timeout(Duration::from_secs(60)).await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("no usage"), "{error:?}");
    }
    Ok(())
}
