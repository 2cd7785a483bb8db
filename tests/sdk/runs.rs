//! Runs on real Codex.

use codex_agent::{Event, testing::RealCodex};
use futures::StreamExt;

#[tokio::test]
async fn a_turn_streams_its_text_and_completes() {
    let real = RealCodex::builder().turn(|t| t.says_in_chunks(["Hel", "lo"])).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let mut run = session.run("Hi").start().await.unwrap();
    let mut pieces = Vec::new();
    while let Some(event) = run.next().await {
        if let Event::Text(delta) = event {
            pieces.push(delta.text);
        }
    }
    assert_eq!(pieces, ["Hel", "lo"]);
    assert_eq!(run.await.unwrap().text(), "Hello");
    client.close().await.unwrap();
}
