//! The Codex that runs share. It is started on demand, and its client replaces it when it is dead or no good.

use std::error::Error as _;

use codex_agent::{Client, ClientBuilder, Error, ErrorKind, Event, Events};
use futures::StreamExt;
use tokio::sync::Mutex;

use crate::{exit::complain, settings::missing_codex};

pub(super) struct Codex {
    builder: ClientBuilder,
    client: Mutex<Option<Client>>,
}

impl Codex {
    pub(super) fn new(builder: ClientBuilder) -> Self {
        Self { builder: builder.supervised(), client: Mutex::default() }
    }

    pub(super) async fn client(&self) -> codex_agent::Result<Client> {
        let mut current = self.client.lock().await;
        if let Some(client) = &*current {
            return Ok(client.clone());
        }
        let client = self.builder.clone().spawn().await?;
        tokio::spawn(log_client_events(client.events()));
        Ok(current.insert(client).clone())
    }

    /// Gives later runs another client, if they would get this one. It closes with the last run that uses it.
    pub(super) async fn retire(&self, client: &Client) {
        self.client.lock().await.take_if(|current| current.process_id() == client.process_id());
    }

    pub(super) async fn close(&self) {
        if let Some(client) = self.client.lock().await.take() {
            _ = client.close().await;
        }
    }
}

/// Why a run failed, in words for the bridge's user.
pub(super) fn explain(error: &Error) -> String {
    if error.kind() != ErrorKind::CodexNotFound {
        return error.to_string();
    }
    let missing = missing_codex(error.source());
    format!("{missing}. Then run `codex-bridge daemon stop`, since a daemon reads its environment once")
}

/// What belongs to no run goes to the daemon's own log.
async fn log_client_events(mut events: Events) {
    while let Some(event) = events.next().await {
        match event {
            Event::Warning(warning) => complain(format_args!("Codex warns: {warning}")),
            Event::Refused { method, reason, .. } => complain(format_args!("refused Codex's {method}: {reason}")),
            Event::Unreadable { reason, .. } => complain(format_args!("Codex sent an unreadable line: {reason}")),
            Event::Error(error) | Event::Retrying(error) => complain(error),
            _ => {}
        }
    }
}
