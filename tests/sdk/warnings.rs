//! What Codex warns of reaches a run that is only awaited.

use codex_agent::{Event, testing::RealCodex};
use futures::StreamExt;

#[tokio::test]
async fn every_run_is_told_of_an_mcp_server_that_could_not_start() {
    let real = RealCodex::builder().config("[mcp_servers.wiki]\ncommand = \"/no/such/program\"");
    let real = real.every_turn(|t| t.says("Done")).start().await.unwrap();
    let session = real.client().spawn().await.unwrap().session(real.workspace()).start().await.unwrap();
    let is_about_it = |warning: &&String| warning.contains("\"wiki\" could not start");
    // Codex says it once, and for the later runs that is in the past.
    crate::sleeper::eventually("a run is warned", async || {
        session.run("Go").await.unwrap().warnings().iter().any(|warning| is_about_it(&warning))
    })
    .await;
    let mut run = session.run("Again").start().await.unwrap();
    let events: Vec<_> = run.by_ref().collect().await;
    let told = events.iter().filter_map(|event| if let Event::Warning(warning) = event { Some(warning) } else { None });
    assert_eq!(told.filter(is_about_it).count(), 1);
    assert_eq!(run.await.unwrap().warnings().iter().filter(is_about_it).count(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_turn_that_could_not_be_stored_says_so_and_the_session_resumes_once_there_is_room() {
    use crate::host::{OWN_MOUNTS, SmallDisk, passed_in_copy, shell};

    if passed_in_copy(OWN_MOUNTS, &[]) {
        return;
    }
    let real = RealCodex::builder().every_turn(|t| t.says("Done")).start().await.unwrap();
    let _disk = SmallDisk::over(real.codex_home());
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let is_unstored = |outcome: codex_agent::Outcome| outcome.warnings().iter().any(|it| it.contains("No space left"));
    assert!(!is_unstored(session.run("Remember the heron").await.unwrap()));

    shell(real.codex_home(), SmallDisk::FILL);
    assert!(is_unstored(session.run("long ".repeat(10_000)).await.unwrap()));
    client.close().await.unwrap();

    shell(real.codex_home(), "rm filler");
    let session = real.client().spawn().await.unwrap().resume(&session.reference()).start().await.unwrap();
    assert!(!is_unstored(session.run("Go on").await.unwrap()));
    assert!(real.requests().pop().unwrap().contains("heron"));
}
