//! `codex-app-server-sdk`, after its example `turn_start_stream`.

use std::env;

use anyhow::{Result, bail};
use codex_app_server_sdk::{
    CodexClient, StdioConfig,
    events::{ServerEvent, ServerNotification},
    requests::{ClientInfo, InitializeParams, ThreadStartParams, TurnStartParams},
};
use others::Threads;
use serde_json::{Map, Value, json};

#[tokio::main]
async fn main() -> Result<()> {
    let job = others::job()?;
    let config = StdioConfig { codex_binary: env::var("CODEX_BIN")?, ..StdioConfig::default() };
    let client = CodexClient::spawn_stdio(config).await?;
    client.initialize(InitializeParams::new(ClientInfo::new("peers", "Peers", "0"))).await?;
    client.initialized().await?;
    let accept = |_| async { Ok(serde_json::from_value(json!({"decision": "accept"}))?) };
    client.set_command_execution_request_approval_handler(accept).await;
    let mut threads = Threads::default();
    for _ in 0..job.sessions {
        threads.add(client.thread_start(ThreadStartParams::default()).await?.thread.id);
    }
    others::opened()?;
    for id in threads.ids() {
        client.turn_start(TurnStartParams::text(id, job.prompt())).await?;
    }
    let mut running = job.sessions;
    while running > 0 {
        let notification = match client.next_event().await {
            Ok(ServerEvent::Notification(notification)) => notification,
            Ok(ServerEvent::TransportClosed) => bail!("the server left"),
            // Its channel drops the oldest events when the reader lags. The checksum will show it.
            Ok(ServerEvent::ServerRequest(_)) | Err(_) => continue,
        };
        match notification {
            ServerNotification::ItemAgentMessageDelta(delta)
            | ServerNotification::ItemCommandExecutionOutputDelta(delta) => {
                threads.get(thread_id(&delta.extra))?.add(delta.delta.as_deref().unwrap_or_default());
            }
            ServerNotification::ItemCompleted(done) => {
                let text = |name: &str| done.item[name].as_str();
                if let (Some("commandExecution" | "agentMessage"), Some(id)) = (text("type"), text("id")) {
                    threads.get(thread_id(&done.extra))?.add_item(id, text("aggregatedOutput"));
                }
            }
            ServerNotification::TurnCompleted(_) => running -= 1,
            _ => {}
        }
    }
    others::report(threads.total(), Vec::new())
}

fn thread_id(extra: &Map<String, Value>) -> &str {
    extra.get("threadId").and_then(Value::as_str).unwrap_or_default()
}
