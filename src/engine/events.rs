//! The events that frames become when they change no state.

use std::{mem, sync::Arc};

use crate::{Event, policy::printable, protocol::ServerNotification};

/// The event for a notification that changes no state.
pub(super) fn plain_event(mut notification: Arc<ServerNotification>) -> Event {
    use ServerNotification::*;
    use mem::take;
    let with_details = |summary: &str, details: Option<&str>| match details {
        Some(details) => Event::Warning(format!("{summary} ({details})")),
        None => Event::Warning(summary.into()),
    };
    match Arc::make_mut(&mut notification) {
        Warning(warning) => Event::Warning(take(&mut warning.message)),
        GuardianWarning(warning) => Event::Warning(take(&mut warning.message)),
        ConfigWarning(warning) => with_details(&warning.summary, warning.details.as_deref()),
        DeprecationNotice(notice) => with_details(&notice.summary, notice.details.as_deref()),
        TurnDiffUpdated(update) => Event::Diff(take(&mut update.diff)),
        TurnPlanUpdated(it) => Event::Plan { explanation: it.explanation.take(), steps: take(&mut it.plan) },
        FileChangePatchUpdated(it) => Event::Patch { item_id: take(&mut it.item_id), changes: take(&mut it.changes) },
        McpToolCallProgress(it) => {
            Event::ToolProgress { item_id: take(&mut it.item_id), message: take(&mut it.message) }
        }
        ItemStarted(started) => Event::ItemStarted(started.item.take()),
        ItemCompleted(completed) => Event::ItemCompleted(completed.item.take()),
        _ => Event::Notification(notification),
    }
}

pub(super) fn unreadable_event(line: &str, reason: &str) -> Event {
    let end = (0..=line.len().min(64 << 10)).rfind(|&end| line.is_char_boundary(end)).unwrap_or(0);
    Event::Unreadable { line: line[..end].into(), reason: printable(reason) }
}
