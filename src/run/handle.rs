//! Watching and controlling a run from elsewhere.

use std::{
    fmt,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::watch;

use crate::{
    Error, ErrorKind, Input, Outcome, Request, Result, Status,
    driver::{Connection, Watched},
    engine::{self, Context, Progress, SessionKey, SessionState, TurnKey},
    policy::Ruling,
    protocol::RequestId,
    session::Recorded,
    sync::lock,
};

/// Watches and controls a [`Run`](crate::Run) from any task. It keeps nothing alive, and outlasts the run.
///
/// What it tells does not wait for anybody to read the run's events. Its waits are cancel safe.
pub struct RunHandle {
    connection: Weak<Connection>,
    session: SessionKey,
    run: TurnKey,
    progress: watch::Receiver<Progress>,
    /// What `changed` last reported.
    seen: Mutex<(Status, Vec<RequestId>)>,
    /// With checkpoints, nobody learns of the ending before this, or their next edit would count as the run's.
    recorded: Option<Recorded>,
}

impl RunHandle {
    pub(crate) fn new(connection: &Arc<Connection>, session: SessionKey, (run, progress): Watched) -> Self {
        let seen = Mutex::new(standing(&progress.borrow()));
        Self { connection: Arc::downgrade(connection), session, run, progress, seen, recorded: None }
    }

    /// Where the run stands now.
    pub fn status(&self) -> Status {
        let status = self.progress.borrow().status;
        if status.is_finished() && !self.is_recorded() { Status::Running } else { status }
    }

    /// Codex's id for the turn, once it has one.
    pub fn turn_id(&self) -> Option<String> {
        self.progress.borrow().turn_id.clone()
    }

    /// How the run ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        self.progress.borrow().outcome.clone().filter(|_| self.is_recorded())
    }

    /// Waits until the run is blocked, stalled or over, and returns at once if it is.
    pub async fn wait(&self) -> Status {
        self.until(|progress| progress.status != Status::Running).await.status
    }

    /// Waits until the status or the pending requests differ from what this handle last reported here, or from when it
    /// was made. Returns at once if the run is over.
    pub async fn changed(&self) -> Status {
        let seen = lock(&self.seen).clone();
        let progress = self.until(|progress| standing(progress) != seen).await;
        *lock(&self.seen) = standing(&progress);
        progress.status
    }

    /// Waits until the run is over, whichever way it ends. [`Outcome::into_result`] tells success from the rest.
    pub async fn finished(&self) -> Outcome {
        self.until(|_| false).await.outcome.expect("`until` gives up waiting only on a run that has its outcome")
    }

    /// Stops the turn, its commands and the session's sub-agents, and waits for that.
    ///
    /// The outcome is what Codex reported, so a turn that was about to end may still complete. Background commands of
    /// earlier runs end too. Once polled, the interrupt goes ahead even if the future is dropped.
    pub async fn interrupt(&self) -> Outcome {
        self.stop("the run was interrupted");
        self.finished().await
    }

    /// Adds input to the turn while it runs.
    ///
    /// An error leaves the run as it was: Codex refuses to steer a review, a compaction and a turn that is ending. If it
    /// accepts and the model never sees the input, the run has an [`Event::SteerLost`](crate::Event::SteerLost).
    pub async fn steer(&self, input: impl Into<Input>) -> Result<()> {
        let connection = self.connection.upgrade().ok_or_else(engine::cannot_steer)?;
        let input = input.into().prepare(connection.peer.remote).await?;
        self.until(|progress| progress.turn_id.is_some()).await;
        connection.steer(self.session, self.run, input).await
    }

    /// The parked requests that block the run, oldest first.
    pub fn pending(&self) -> Vec<Request> {
        self.with(|session, _| session.parked()).unwrap_or_default()
    }

    /// Answers a parked request, as [`Session::answer`](crate::Session::answer) does.
    pub fn answer(&self, request: &RequestId, answer: impl Into<Ruling>) -> Result<()> {
        let ruling = answer.into();
        self.with(|session, cx| session.answer(request, ruling, cx)).ok_or_else(|| engine::not_parked(request))?
    }

    pub(super) fn key(&self) -> TurnKey {
        self.run
    }

    pub(super) fn stop(&self, why: &str) {
        self.with(|session, cx| session.stop_run(Error::new(ErrorKind::Interrupted, why), cx));
    }

    pub(crate) fn ending_after(self, recorded: Option<Recorded>) -> Self {
        Self { recorded, ..self }
    }

    fn is_recorded(&self) -> bool {
        self.recorded.as_ref().is_none_or(|recorded| recorded.peek().is_some())
    }

    /// `None` if the run ends without one.
    pub(crate) async fn turn_id_once_known(&self) -> Option<String> {
        self.until(|progress| progress.turn_id.is_some()).await.turn_id
    }

    /// Waits for Codex to accept the turn.
    pub(super) async fn accepted(&self) -> Result<()> {
        let progress = self.until(|progress| progress.accepted).await;
        progress.outcome.filter(|_| !progress.accepted).map_or(Ok(()), |outcome| outcome.into_result().map(drop))
    }

    /// Acts on the session, if this run is still its run.
    fn with<T>(&self, action: impl FnOnce(&mut SessionState, &mut Context) -> T) -> Option<T> {
        let connection = self.connection.upgrade().filter(|_| !self.status().is_finished())?;
        connection
            .session(self.session, |session, cx| (session.current_run() == Some(self.run)).then(|| action(session, cx)))
            .ok()?
    }

    /// Waits until `reached`, or until the run is over.
    async fn until(&self, mut reached: impl FnMut(&Progress) -> bool) -> Progress {
        let mut progress = self.progress.clone();
        let found = progress.wait_for(|progress| progress.outcome.is_some() || reached(progress));
        let found = found.await.expect("the engine ends every run before its connection is dropped").clone();
        if let Some(recorded) = self.recorded.clone().filter(|_| found.outcome.is_some()) {
            recorded.await;
        }
        found
    }
}

/// The part of a run's progress whose changes a handle reports.
fn standing(progress: &Progress) -> (Status, Vec<RequestId>) {
    (progress.status, progress.parked.clone())
}

impl Clone for RunHandle {
    fn clone(&self) -> Self {
        let (connection, progress) = (self.connection.clone(), self.progress.clone());
        Self {
            connection,
            progress,
            seen: Mutex::new(lock(&self.seen).clone()),
            recorded: self.recorded.clone(),
            ..*self
        }
    }
}

impl fmt::Debug for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("turn_id", &self.turn_id()).field("status", &self.status()).finish()
    }
}
