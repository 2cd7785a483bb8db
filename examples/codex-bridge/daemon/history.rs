//! What a resume or an undo needs from the log of a run's earlier turns.

use std::collections::HashSet;

use codex_agent::protocol::TurnStartedNotification;
use serde::Deserialize;

use crate::{
    exit::{Failure, Result},
    run::RunId,
    store::Store,
};

#[derive(Default)]
pub(super) struct History {
    /// The last one.
    pub(super) prompt: Option<String>,
    pub(super) instructions: Option<String>,
    /// Above that of every request so far.
    pub(super) next_request_id: i64,
    /// The ids of its turns, and of its sub-agents'.
    pub(super) turns: HashSet<String>,
}

/// The members of the bridge's own entries that matter here.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    prompt: Option<String>,
    instructions: Option<String>,
    request_id: Option<i64>,
}

impl History {
    /// Reads the whole log, and blocks.
    pub(super) fn read(store: &Store, id: &RunId) -> Result<Self> {
        let unreadable = |error| Failure::refused(format!("can't read the event log of {id}: {error}"));
        let mut history = Self::default();
        for entry in store.events(id, 0).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let started = entry.params.as_ref().filter(|_| entry.method == "turn/started");
            let started = started.and_then(|params| serde_json::from_str::<TurnStartedNotification>(params.get()).ok());
            history.turns.extend(started.map(|started| started.turn.id));
            let Some(params) = entry.params.filter(|_| entry.method.starts_with("bridge/")) else { continue };
            let Params { prompt, instructions, request_id } = serde_json::from_str(params.get()).unwrap_or_default();
            history = Self {
                prompt: prompt.or(history.prompt),
                instructions: instructions.or(history.instructions),
                next_request_id: history.next_request_id.max(request_id.map_or(0, |id| id.saturating_add(1))),
                turns: history.turns,
            };
        }
        Ok(history)
    }
}
