//! Goals.

use codex_agent::{Client, ErrorKind, Event, Goal, Result, Sandbox, protocol::ThreadGoalStatus, testing::FakeCodex};
use futures::StreamExt;
use serde_json::json;

use super::{assert_refused, codex};

#[tokio::test]
async fn a_goal_is_pursued_with_the_sessions_settings_until_its_budget_is_spent() -> Result<()> {
    let (real, client) = codex().await;
    real.script().every_turn(|t| t.runs("touch written").says("Done."));
    let session = client.session(real.workspace()).goals().sandbox(Sandbox::WorkspaceWrite).start().await?;
    let mut events = session.events();
    for objective in ["Tidy the parser.", "Port the lexer."] {
        session.set_goal(Goal::new(objective).token_budget(150)).await?;
        while !matches!(events.next().await.unwrap(), Event::Finished(_)) {}
        let goal = session.goal().await?.unwrap();
        assert_eq!(
            (&*goal.objective, goal.status, goal.tokens_used),
            (objective, ThreadGoalStatus::BudgetLimited, 220)
        );
        assert!(real.requests().pop().unwrap().contains(objective) && real.workspace().join("written").exists());
    }
    session.clear_goal().await?;
    assert_eq!(session.goal().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_run_cannot_repair_while_a_goal_is_active() -> Result<()> {
    let fake = FakeCodex::new().turn(|t| t.says("1"));
    let session = Client::builder().connect(fake.transport()).await?.session(".").goals().start().await?;
    let run = || session.run("Count.").output_with_schema::<u8>(&json!({})).repair(1);
    session.set_goal("Tidy.").await?;
    assert_refused(run().await, ErrorKind::InvalidInput, "clear_goal");
    session.clear_goal().await?;
    assert_eq!(run().await?.value, 1);
    Ok(())
}

#[tokio::test]
async fn a_goal_that_codex_would_never_pursue_is_refused() -> Result<()> {
    let (real, client) = codex().await;
    let session = client.session(real.workspace()).start().await?;
    assert_refused(session.set_goal("Tidy.").await, ErrorKind::InvalidInput, "SessionBuilder::goals");
    assert_eq!(session.goal().await?, None);
    Ok(())
}
