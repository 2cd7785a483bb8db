//! Streams one turn's text.

use codex_agent::{Client, Event};
use futures::StreamExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::spawn().await?;
    let session = client.session(".").start().await?;
    let mut run = session.run("Describe this project.").start().await?;
    while let Some(event) = run.next().await {
        if let Event::Text(delta) = event {
            print!("{}", delta.text);
        }
    }
    run.await?;
    Ok(client.close().await?)
}
