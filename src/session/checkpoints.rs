//! Records the workspace around each run of a session.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use futures::{
    FutureExt, TryStreamExt,
    future::{BoxFuture, Shared},
};
use tokio::sync::{Mutex, RwLock, RwLockReadGuard};

use super::Session;
use crate::{
    Diff, Error, ErrorKind, Result, RunHandle,
    sync::{lock, unblock},
    workspace::Ledger,
};

/// Ready once a run is over and the workspace has been recorded after it.
pub(crate) type Recorded = Shared<BoxFuture<'static, ()>>;

pub(crate) struct Checkpoints {
    ledger: SharedLedger,
    /// Written by an undo, and read by a run until it has claimed the session.
    pub(super) turnstile: RwLock<()>,
    last_run: std::sync::Mutex<Option<LastRun>>,
}

#[derive(Clone)]
pub(super) struct LastRun {
    /// Ready once the ledger has the run's turn, or the run has ended without one.
    noted: Shared<BoxFuture<'static, Result<()>>>,
    pub(super) recorded: Recorded,
}

#[derive(Clone)]
struct SharedLedger(Arc<Mutex<Ledger>>);

impl SharedLedger {
    /// The lock goes with the work, which outlives a future that is dropped.
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Ledger) -> Result<T> + Send + 'static) -> Result<T> {
        let mut ledger = self.0.clone().lock_owned().await;
        unblock(move || work(&mut ledger)).await
    }
}

impl Checkpoints {
    pub(super) async fn with_ledger<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ledger.with(work).await
    }

    pub(super) fn last_run(&self) -> Option<LastRun> {
        lock(&self.last_run).clone()
    }

    /// Waits until the last run is over and recorded.
    pub(super) async fn catch_up(&self) {
        if let Some(last_run) = self.last_run() {
            last_run.recorded.await;
        }
    }
}

impl Session {
    /// What the last run changed in the workspace, whoever wrote it. During a run, what it has changed so far.
    ///
    /// It is empty before the first run. After an [`undo`](Self::undo), the last run is the one before. The
    /// [guide](crate::guide::changes) says what is left out.
    ///
    /// Fails with [`ErrorKind::NoCheckpoint`] unless the session keeps [`checkpoints`](crate::SessionBuilder::checkpoints).
    pub async fn diff(&self) -> Result<Diff> {
        self.diff_of(None).await
    }

    /// What the runs from the turn `first` to the turn `last` changed together, both included. Name one turn twice for
    /// its own changes. The ids are those of [`Outcome::turn_id`](crate::Outcome::turn_id).
    pub async fn diff_turns(&self, first: &str, last: &str) -> Result<Diff> {
        self.diff_of(Some([first, last].map(str::to_owned))).await
    }

    async fn diff_of(&self, turns: Option<[String; 2]>) -> Result<Diff> {
        let checkpoints = self.checkpoints()?;
        let _no_undo = checkpoints.turnstile.read().await;
        if let Some(last_run) = checkpoints.last_run() {
            last_run.noted.await?;
        }
        checkpoints.with_ledger(move |ledger| ledger.diff(turns.as_ref())).await
    }

    pub(super) fn checkpoints(&self) -> Result<&Checkpoints> {
        let message = "the session keeps no checkpoints. Start it with `SessionBuilder::checkpoints`";
        self.0.checkpoints.get().ok_or_else(|| Error::new(ErrorKind::NoCheckpoint, message))
    }

    /// Opens the thread's ledger. A fork takes over that of its source, and an undo that was cut short is settled.
    pub(super) async fn keep_checkpoints(&self, home: PathBuf, forked_from: Option<String>) -> Result<()> {
        let thread_id = self.id().to_owned();
        let (workspace, hidden) = (self.cwd().to_owned(), Vec::from_iter(self.setup().hidden().iter().cloned()));
        let writable = self.setup().writable().to_vec();
        let ledger = unblock(move || Ledger::open(&home, &workspace, &writable, &hidden, &thread_id)).await?;
        let ledger = SharedLedger(Arc::new(Mutex::new(ledger)));
        // An ephemeral fork has no history to list, and can't be undone.
        if let Some(source) = forked_from.filter(|_| !self.setup().settings().ephemeral) {
            let turns: HashSet<_> = self.turns_newest_first().map_ok(|turn| turn.id).try_collect().await?;
            ledger.with(move |ledger| ledger.inherit(&source, &turns)).await?;
        }
        _ = self.0.checkpoints.set(Checkpoints { ledger, turnstile: RwLock::default(), last_run: Default::default() });
        self.settle_undo().await
    }

    /// Waits for an undo that is under way, and holds off the next.
    pub(crate) async fn no_undo(&self) -> Option<RwLockReadGuard<'_, ()>> {
        Some(self.0.checkpoints.get()?.turnstile.read().await)
    }

    /// Records the workspace for a run that has claimed the session and is yet to be launched, and again when it ends.
    /// `follows_text` says that untrusted text is added to the conversation before its turn.
    pub(crate) async fn record(&self, run: RunHandle, follows_text: bool) -> Result<Option<Recorded>> {
        let Some(checkpoints) = self.0.checkpoints.get() else { return Ok(None) };
        checkpoints.catch_up().await;
        self.settle_undo().await?;
        checkpoints.with_ledger(Ledger::begin).await?;

        let (ledger, turn) = (checkpoints.ledger.clone(), run.clone());
        let note = async move {
            let Some(turn_id) = turn.turn_id_once_known().await else { return Ok(()) };
            ledger.with(move |ledger| ledger.started(turn_id, follows_text)).await
        };
        let (ledger, noted) = (checkpoints.ledger.clone(), note.boxed().shared());
        let record = noted.clone().then(async move |_| {
            let repairs = run.finished().await.0.repair_turn_ids.clone();
            // The run stays open in the ledger, so `diff` and `undo` meet the same error, and tell it.
            if let Err(error) = ledger.with(|ledger| ledger.repaired(repairs).and_then(|()| ledger.end())).await {
                tracing::warn!(kind = ?error.kind(), "the workspace could not be recorded after a run");
            }
        });
        let recorded = record.boxed().shared();
        self.client().connection().spawn(recorded.clone());
        self.0.lease.log().into_iter().for_each(|log| log.hold_next_ending_until(recorded.clone()));
        *lock(&checkpoints.last_run) = Some(LastRun { noted, recorded: recorded.clone() });
        Ok(Some(recorded))
    }
}
