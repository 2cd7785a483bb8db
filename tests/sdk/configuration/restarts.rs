//! What a session was given in code holds on the Codex that replaces a dead one.

use codex_agent::{
    Event, Goal, Price, Prices, Provider, Result, policy,
    testing::{Failure, RealCodex},
};
use futures::StreamExt;
use serde_json::json;

use super::servers;
use crate::supervision::crashes::kill;

#[tokio::test]
async fn after_a_kill_a_session_has_its_provider_its_servers_and_their_secrets_which_stay_masked() -> Result<()> {
    let (key, token) = ("key0123456789planted", "token0123456789planted");
    let refusal = Failure::Response(401, json!({"error": {"message": format!("wrong: {key} {token}")}}));
    let real = RealCodex::builder().turn(|t| t.calls_mcp_tool("near", "look", json!({})).fails(refusal));
    let real = real.start().await?;
    let client = real.client().supervised().spawn().await?;
    let session = client.session(real.workspace()).provider(Provider::compatible(real.model_url()).key(key).retries(0));
    let session = session.mcp_server("near", servers::stdio().env("TOKEN", token));
    let session = session.policy(policy::allow_all()).start().await?;

    kill(&client).await;
    assert_eq!(session.mcp_servers().await?[0].name, "near");
    let error = session.run("Call it.").await.unwrap_err();
    assert!(error.to_string().contains("wrong: ***") && !error.to_string().contains("planted"), "{error}");
    let last = real.requests().pop().unwrap();
    assert!(last.header("authorization").unwrap().ends_with(key) && last.contains(&format!("look ran with {token}")));
    Ok(())
}

#[tokio::test]
async fn after_a_kill_a_goal_is_pursued_and_its_turn_is_priced_by_the_sessions_model() -> Result<()> {
    let real = RealCodex::builder().every_turn(|t| t.says("Done.").reports_usage(100, 10)).start().await?;
    let client = real.client().supervised().spawn().await?;
    let session = client.session(real.workspace()).goals().start().await?;
    let mut events = session.events();

    kill(&client).await;
    assert_eq!(session.goal().await?, None);
    session.clear_goal().await?;
    session.set_goal(Goal::new("Tidy the parser.").token_budget(50)).await?;
    let outcome = loop {
        if let Event::Finished(outcome) = events.next().await.unwrap() {
            break outcome;
        }
    };
    assert_eq!(outcome.cost(&Prices::new().model(real.model(), Price::per_million(1e6, 1e7)))?, 200.0);
    Ok(())
}
