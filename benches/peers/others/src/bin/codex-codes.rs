//! `codex-codes`, after its examples `async_client` and `basic_repl`.

use std::env;

use anyhow::{Context, Result};
use codex_codes::{
    AppServerBuilder, AsyncClient, CommandExecutionApprovalDecision, CommandExecutionRequestApprovalResponse,
    Notification, ServerMessage, ThreadItemPayload,
};
use others::Threads;
use serde_json::{from_value, json};

#[tokio::main]
async fn main() -> Result<()> {
    let job = others::job()?;
    let mut client = AsyncClient::start_with(AppServerBuilder::new().command(env::var("CODEX_BIN")?)).await?;
    let mut threads = Threads::default();
    for _ in 0..job.sessions {
        threads.add(client.thread_start(&from_value(json!({}))?).await?.thread.id);
    }
    others::opened()?;
    for id in threads.ids() {
        let input = json!([{"type": "text", "text": job.prompt()}]);
        client.turn_start(&from_value(json!({"threadId": id, "input": input}))?).await?;
    }
    let mut running = job.sessions;
    while running > 0 {
        match client.next_message().await?.context("the server left")? {
            ServerMessage::Request { id, .. } => {
                let decision = CommandExecutionApprovalDecision::Accept;
                client.respond(id, &CommandExecutionRequestApprovalResponse { decision }).await?;
            }
            ServerMessage::Notification(notification) => match notification {
                Notification::AgentMessageDelta(delta) => threads.get(&delta.thread_id)?.add(&delta.delta),
                Notification::CmdOutputDelta(delta) => threads.get(&delta.thread_id)?.add(&delta.delta),
                Notification::ItemCompleted(done) => match &done.item.payload {
                    ThreadItemPayload::CommandExecution { id, aggregated_output, .. } => {
                        threads.get(&done.thread_id)?.add_item(id, aggregated_output.as_deref());
                    }
                    ThreadItemPayload::AgentMessage { id, .. } => threads.get(&done.thread_id)?.add_item(id, None),
                    _ => {}
                },
                Notification::TurnCompleted(_) => running -= 1,
                _ => {}
            },
        }
    }
    others::report(threads.total(), Vec::new())?;
    client.shutdown().await?;
    Ok(())
}
