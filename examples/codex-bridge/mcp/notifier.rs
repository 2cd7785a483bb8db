//! Tells the host of each run that changes state. What happens while nobody is connected is not told later.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rmcp::{
    Peer, RoleServer,
    model::{LoggingLevel, LoggingMessageNotificationParam},
};
use serde_json::json;
use tokio::{sync::Mutex, task::JoinHandle, time::sleep};

use crate::control::{Daemon, Replies};

const RECONNECT_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Notifier {
    daemon: Daemon,
    host: OnceLock<Peer<RoleServer>>,
    is_muted: AtomicBool,
    forwarding: Mutex<Option<JoinHandle<()>>>,
}

impl Notifier {
    pub(super) fn new(daemon: Daemon) -> Self {
        Self { daemon, host: OnceLock::new(), is_muted: AtomicBool::new(false), forwarding: Mutex::default() }
    }

    /// From now on, follows whichever daemon is running.
    pub(super) fn start(self: &Arc<Self>, host: Peer<RoleServer>) {
        let notifier = self.clone();
        if self.host.set(host).is_ok() {
            tokio::spawn(async move {
                loop {
                    notifier.connect().await;
                    sleep(RECONNECT_EVERY).await;
                }
            });
        }
    }

    pub(super) fn set_level(&self, level: LoggingLevel) {
        self.is_muted.store(!matches!(level, LoggingLevel::Debug | LoggingLevel::Info | LoggingLevel::Notice), Relaxed);
    }

    /// Subscribes, unless that is done. No change after this returns is missed.
    pub(super) async fn connect(self: &Arc<Self>) {
        let Some(host) = self.host.get() else { return };
        let mut forwarding = self.forwarding.lock().await;
        if forwarding.as_ref().is_none_or(JoinHandle::is_finished)
            && let Ok((_, changes)) = self.daemon.subscribe(Vec::new()).await
        {
            *forwarding = Some(tokio::spawn(self.clone().forward(changes, host.clone())));
        }
    }

    async fn forward(self: Arc<Self>, mut changes: Replies, host: Peer<RoleServer>) {
        while let Ok(record) = changes.next_run().await {
            if !self.is_muted.load(Relaxed) {
                let data = json!({"type": "runStateChanged", "record": record});
                let message = LoggingMessageNotificationParam::new(LoggingLevel::Notice, data);
                _ = host.notify_logging_message(message.with_logger("codex-bridge")).await;
            }
        }
    }
}
