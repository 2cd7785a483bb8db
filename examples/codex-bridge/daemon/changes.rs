//! Shows and takes back what a finished run changed.

use std::sync::Arc;

use codex_agent::{Diff, Session};
use serde_json::json;

use super::{codex::explain, history::History, runs::Runs, setup::open_session};
use crate::{
    exit::{Failure, Result},
    run::{Record, RunId},
};

/// The run's last turn that has not been undone.
struct LastTurn {
    id: String,
    /// Another run has gone on from it, in the same conversation.
    is_followed: bool,
}

pub(super) async fn diff(runs: Arc<Runs>, id: RunId) -> Result<Diff> {
    on_last_turn(&runs, id, async |session, turn| session.diff_turns(&turn.id, &turn.id).await.map_err(refused)).await
}

pub(super) async fn undo(runs: Arc<Runs>, id: RunId, force: bool) -> Result<()> {
    on_last_turn(&runs, id.clone(), async |session, turn| {
        if turn.is_followed {
            return Err(Failure::refused(format!("another run has gone on from {id}; undo that one first")));
        }
        let undo = session.undo().since(&turn.id);
        if force { undo.force() } else { undo }.await.map_err(refused)?;
        let params = json!({"turnId": turn.id, "force": force});
        runs.on_disk(move |runs| runs.add_to_log(&id, "bridge/undone", &params)).await
    })
    .await
}

async fn on_last_turn<T>(
    runs: &Arc<Runs>,
    id: RunId,
    work: impl AsyncFnOnce(&Session, LastTurn) -> Result<T>,
) -> Result<T> {
    let record = runs.watch(id.clone()).await?.borrow().clone();
    if !record.checkpoints {
        return Err(Failure::refused(format!("run {id} kept no checkpoints; dispatch with --checkpoints")));
    } else if record.turn_id.is_none() {
        return Err(nothing_left(&record));
    }
    let _held = runs.hold_thread(&record)?;
    let history = runs.on_disk(move |runs| History::read(&runs.store, &id)).await?;
    let client = runs.codex.client().await.map_err(refused)?;
    let session = open_session(&client, &record, None, &runs.own_files).await.map_err(refused)?;
    let result = async { work(&session, last_turn(&session, &record, &history).await?).await }.await;
    _ = session.close().await;
    result
}

async fn last_turn(session: &Session, record: &Record, history: &History) -> Result<LastTurn> {
    let turns = session.client().history(session.id()).await.map_err(refused)?;
    let last = turns.iter().rposition(|turn| history.turns.contains(&turn.id)).ok_or_else(|| nothing_left(record))?;
    Ok(LastTurn { id: turns[last].id.clone(), is_followed: last + 1 < turns.len() })
}

fn nothing_left(record: &Record) -> Failure {
    Failure::refused(format!("run {} has no turn left in its conversation", record.run_id))
}

fn refused(error: codex_agent::Error) -> Failure {
    Failure::refused(explain(&error))
}
