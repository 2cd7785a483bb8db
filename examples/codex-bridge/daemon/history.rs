//! What a resume needs from the log of a run's earlier turns.

use serde::Deserialize;

use crate::{
    exit::{Failure, Result},
    run::RunId,
    store::Store,
};

#[derive(Default, Deserialize)]
pub(super) struct History {
    /// The last one.
    pub(super) prompt: Option<String>,
    pub(super) instructions: Option<String>,
}

impl History {
    /// Reads the whole log, and blocks.
    pub(super) fn read(store: &Store, id: &RunId) -> Result<Self> {
        let unreadable = |error| Failure::refused(format!("can't read the event log of {id}: {error}"));
        let mut history = Self::default();
        for entry in store.events(id, 0).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let Some(params) = entry.params else { continue };
            if matches!(entry.method.as_str(), "bridge/dispatched" | "bridge/resumed") {
                let turn: Self = serde_json::from_str(params.get()).unwrap_or_default();
                (history.prompt, history.instructions) = (turn.prompt, turn.instructions.or(history.instructions));
            }
        }
        Ok(history)
    }
}
