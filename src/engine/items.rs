//! A thread's items that have started and not completed, and the text that they stream.

use std::sync::Arc;

use super::tally::{is_aside, phase_of};
use crate::{
    event::{Phase, backlog::Source},
    policy::Agent,
    protocol::{FileUpdateChange, ThreadItem},
    rpc::frame::DeltaKind,
};

/// Codex leaves some items open for ever. Past this many, the oldest are forgotten.
const MAX_OPEN: usize = 256;

#[derive(Default)]
pub(super) struct OpenItems {
    items: Vec<Arc<ThreadItem>>,
    /// Where the last piece of text came from, and so most likely the next.
    source: Option<Arc<Source>>,
    /// The message that has streamed text and not completed.
    streaming: Option<Arc<str>>,
}

impl OpenItems {
    pub(super) fn all(&self) -> &[Arc<ThreadItem>] {
        &self.items
    }

    pub(super) fn has_command(&self) -> bool {
        self.items.iter().any(|open| matches!(**open, ThreadItem::CommandExecution(_)))
    }

    pub(super) fn start(&mut self, item: &Arc<ThreadItem>) {
        self.items.retain(|open| open.id() != item.id());
        if self.items.len() == MAX_OPEN {
            self.items.remove(0);
        }
        self.items.push(item.clone());
    }

    pub(super) fn update_patch(&mut self, id: &str, changes: &[FileUpdateChange]) {
        let Some(open) = self.items.iter_mut().find(|open| open.id() == id) else { return };
        if let ThreadItem::FileChange(patch) = Arc::make_mut(open) {
            changes.clone_into(&mut patch.changes);
        }
    }

    /// Returns whether the item is the message that was streaming.
    pub(super) fn complete(&mut self, item: &ThreadItem) -> bool {
        self.items.retain(|open| open.id() != item.id());
        self.source = None;
        self.streaming.take_if(|id| **id == *item.id()).is_some()
    }

    /// Whether the start of this item means that Codex has given up on the message that was streaming.
    pub(super) fn is_superseded_by(&self, item: &ThreadItem) -> bool {
        matches!(item, ThreadItem::AgentMessage(message) if !is_aside(message))
            && self.streaming.as_deref().is_some_and(|id| id != item.id())
    }

    /// Forgets the message that was streaming, and returns its id.
    pub(super) fn abandon(&mut self) -> Option<Arc<str>> {
        self.source = None;
        self.streaming.take()
    }

    /// Keeps only commands, which may outlive their turn.
    pub(super) fn end_turn(&mut self) {
        self.items.retain(|open| matches!(**open, ThreadItem::CommandExecution(_)));
    }

    pub(super) fn source(&mut self, kind: DeltaKind, id: &str, agent: Option<&Arc<Agent>>, live: bool) -> &Arc<Source> {
        self.source.take_if(|source| source.kind != kind || *source.item_id != *id);
        self.source.get_or_insert_with(|| {
            let item_id = Arc::<str>::from(id);
            let phase = match self.items.iter().find(|open| open.id() == id).map(|open| &**open) {
                Some(ThreadItem::AgentMessage(message)) => phase_of(message),
                _ => Phase::Unstated,
            };
            if kind == DeltaKind::Text && live {
                self.streaming = Some(item_id.clone());
            }
            Arc::new(Source { kind, item_id, phase, agent: agent.cloned() })
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_patch_is_kept_up_to_date_and_the_event_that_began_it_is_not_changed() {
        let changes = |path: &str| json!([{"path": path, "kind": {"type": "add"}, "diff": ""}]);
        let patch = |path: &str| -> Arc<ThreadItem> {
            from_value(json!({"type": "fileChange", "id": "p", "status": "inProgress", "changes": changes(path)}))
                .unwrap()
        };
        let (mut items, began) = (OpenItems::default(), patch("/a"));
        items.start(&began);
        for path in ["/b", "/c"] {
            items.update_patch("p", &from_value::<Vec<_>>(changes(path)).unwrap());
            assert_eq!(items.all(), [patch(path)]);
        }
        assert_eq!(began, patch("/a"));
    }
}
