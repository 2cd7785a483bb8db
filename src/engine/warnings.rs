//! What Codex has warned a session of while no run was listening.

use std::collections::BTreeMap;

use crate::protocol::{McpServerStartupState, McpServerStatusUpdatedNotification, ServerNotification};

/// The most warnings that are kept, for the next run or in an outcome.
const MAX_WARNINGS: usize = 64;
/// A warning is a sentence or two. What is longer is cut.
const MAX_CHARS: usize = 4096;

#[derive(Default)]
pub(super) struct Warnings {
    for_next_run: Vec<String>,
    /// Why each MCP server failed, by its name. Codex says this once, and it holds for every run until the server
    /// starts.
    failed_servers: BTreeMap<String, String>,
}

impl Warnings {
    pub(super) fn keep_for_next_run(&mut self, warning: &str) {
        add(&mut self.for_next_run, warning);
    }

    /// Returns the warning, if the server failed.
    pub(super) fn on_server_status(&mut self, update: &McpServerStatusUpdatedNotification) -> Option<String> {
        let name = cut(&update.name);
        if update.status == McpServerStartupState::Ready {
            self.failed_servers.remove(&name);
        }
        if update.status != McpServerStartupState::Failed || self.failed_servers.len() == MAX_WARNINGS {
            return None;
        }
        let cause = update.error.as_deref().unwrap_or("Codex did not say why");
        let warning = cut(&format!("the MCP server {name:?} could not start, so its tools are missing: {cause}"));
        self.failed_servers.insert(name, warning.clone());
        Some(warning)
    }

    /// What a run that begins now has to be told.
    pub(super) fn take_for_run(&mut self) -> Vec<String> {
        self.failed_servers.values().cloned().chain(self.for_next_run.drain(..)).collect()
    }
}

/// Whether a notification about a thread may become one of its warnings.
pub(super) fn is_warning(notification: &ServerNotification) -> bool {
    use ServerNotification::{GuardianWarning, McpServerStatusUpdated, Warning};
    matches!(notification, Warning(_) | GuardianWarning(_) | McpServerStatusUpdated(_))
}

/// Adds a warning to a list, unless it is there already or the list is full.
pub(super) fn add(list: &mut Vec<String>, warning: &str) {
    let warning = cut(warning);
    if list.len() < MAX_WARNINGS && !list.contains(&warning) {
        list.push(warning);
    }
}

fn cut(text: &str) -> String {
    text.chars().take(MAX_CHARS).collect()
}
