//! Streams one turn's text.

use codex_codes::{AsyncClient, Notification, ServerMessage};
use serde_json::{from_value, json};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut client = AsyncClient::start().await?;
    let thread = client.thread_start(&from_value(json!({}))?).await?.thread;
    let input = json!([{"type": "text", "text": "Describe this project."}]);
    client.turn_start(&from_value(json!({"threadId": thread.id, "input": input}))?).await?;
    while let Some(message) = client.next_message().await? {
        match message {
            ServerMessage::Notification(Notification::AgentMessageDelta(delta)) => print!("{}", delta.delta),
            ServerMessage::Notification(Notification::TurnCompleted(_)) => break,
            _ => {}
        }
    }
    Ok(client.shutdown().await?)
}
