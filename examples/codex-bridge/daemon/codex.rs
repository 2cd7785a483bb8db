//! The Codex that runs share: started on demand, replaced when it is no good, and closed when it is idle.

use std::{
    error::Error as _,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use codex_agent::{Client, ClientBuilder, Error, ErrorKind, Event, Events, Version};
use futures::StreamExt;
use tokio::{sync::Mutex, time::sleep};

use crate::{exit::complain, settings::missing_codex};

/// Long enough for a follow-up to find Codex warm. Closing it frees its memory, and picks up an upgrade.
const LINGER: Duration = Duration::from_secs(60);
/// An older Codex keeps a finished thread, and its MCP servers, for as long as it lives.
const RELEASES_THREADS: Version = Version::new(0, 154, 0);

pub(super) struct Codex {
    builder: ClientBuilder,
    current: Mutex<Option<Arc<Process>>>,
}

/// Each run that uses the process holds one `Arc` of it.
pub(super) struct Process {
    pub(super) client: Client,
    is_retired: AtomicBool,
    releases: AtomicU64,
}

impl Process {
    /// Gives later runs a new Codex. Those that use this one keep it.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }
}

impl Codex {
    pub(super) fn new(builder: ClientBuilder) -> Arc<Self> {
        Arc::new(Self { builder, current: Mutex::default() })
    }

    pub(super) async fn acquire(&self) -> codex_agent::Result<Arc<Process>> {
        let mut current = self.current.lock().await;
        close_if_unused(current.take_if(|process| process.is_retired.load(Relaxed) || process.client.is_closed()))
            .await;
        if let Some(process) = &*current {
            return Ok(process.clone());
        }
        let client = self.builder.clone().spawn().await?;
        tokio::spawn(log_client_events(client.events()));
        let process = Process { client, is_retired: AtomicBool::new(false), releases: AtomicU64::new(0) };
        Ok(current.insert(Arc::new(process)).clone())
    }

    pub(super) fn release(self: &Arc<Self>, process: Arc<Process>) {
        let lingers = process.client.version().is_none_or(|version| version >= RELEASES_THREADS);
        let (codex, releases) = (self.clone(), process.releases.fetch_add(1, Relaxed) + 1);
        drop(process);
        tokio::spawn(async move {
            sleep(if lingers { LINGER } else { Duration::ZERO }).await;
            let mut current = codex.current.lock().await;
            let is_idle = |it: &mut Arc<Process>| Arc::strong_count(it) == 1 && it.releases.load(Relaxed) == releases;
            close_if_unused(current.take_if(is_idle)).await;
        });
    }

    pub(super) async fn close(&self) {
        close_if_unused(self.current.lock().await.take()).await;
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

/// Waits for the exit, so that the next Codex finds the threads free. One that is in use closes with its last run.
async fn close_if_unused(process: Option<Arc<Process>>) {
    if let Some(process) = process.and_then(Arc::into_inner) {
        _ = process.client.close().await;
    }
}

/// What belongs to no run goes to the daemon's own log.
async fn log_client_events(mut events: Events) {
    while let Some(event) = events.next().await {
        match event {
            Event::Warning(warning) => complain(format_args!("Codex warns: {warning}")),
            Event::Refused { method, reason, .. } => complain(format_args!("refused Codex's {method}: {reason}")),
            Event::Unreadable { reason, .. } => complain(format_args!("Codex sent an unreadable line: {reason}")),
            Event::Error(error) => complain(error),
            _ => {}
        }
    }
}
