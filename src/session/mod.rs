//! A conversation with Codex.

mod builder;
mod checkpoints;
mod lease;
mod open;
mod reference;
mod undo;

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
};

use tokio::sync::oneshot;

pub(crate) use self::checkpoints::Recorded;
pub(crate) use self::lease::{Attach, ThreadLease};
pub use self::{builder::SessionBuilder, reference::SessionRef, undo::Undo};
use crate::{
    Client, Decision, Events, Input, Options, Request, Result, Run, RunBuilder, RunHandle,
    engine::SessionKey,
    event::backlog::backlog,
    policy::Agent,
    protocol::RequestId,
    run::{Review, Task},
    setup::Setup,
};

/// One Codex thread: a conversation, with its settings, policy, tools and sub-agents.
///
/// It has one run at a time. Clones are cheap and share the thread, which is let go when [`close`](Self::close) is called
/// on any clone, or when the last clone and run are dropped.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    lease: ThreadLease,
    setup: Setup,
    checkpoints: OnceLock<checkpoints::Checkpoints>,
}

impl Session {
    pub(crate) fn new(lease: ThreadLease, setup: Setup) -> Self {
        _ = lease.client.connection().session(lease.key, |session, cx| session.activate(cx));
        Self(Arc::new(Inner { lease, setup, checkpoints: OnceLock::new() }))
    }

    /// Describes a run. Await it for the outcome, or [`start`](RunBuilder::start) it to read its events.
    pub fn run(&self, input: impl Into<Input>) -> RunBuilder {
        RunBuilder::new(self.clone(), Task::Prompt(input.into()))
    }

    /// Describes a run of Codex's own code review. The outcome's text is the review.
    pub fn review(&self, review: Review) -> RunBuilder {
        RunBuilder::new(self.clone(), Task::Review(review))
    }

    /// Describes a run that replaces the conversation so far with a summary, to make room in the model's context.
    pub fn compact(&self) -> RunBuilder {
        RunBuilder::new(self.clone(), Task::Compact)
    }

    /// Takes over a turn that this session did not start, as a [`Run`] like any other.
    ///
    /// That is a turn that Codex began by itself, or one that was under way when the session was resumed; its open
    /// requests come with it. If no turn is under way, the run ends at once as the thread's latest turn did, which
    /// recovers an ending that a lost connection hid. `None` means that the thread has had no turn.
    ///
    /// Text that was streamed earlier is not repeated, and usage counts from when this client arrived. An ephemeral
    /// thread stores no turns, so following one that is idle is an error.
    pub async fn follow(&self) -> Result<Option<Run>> {
        let ((writer, reader), (replier, found)) = (backlog(), oneshot::channel());
        let connection = self.client().connection();
        let run = connection.session(self.key(), |session, cx| session.follow(writer, replier, cx))??;
        let run = Run::new(self.clone(), self.handle(run), Some(reader));
        match connection.received(found).await {
            Err(error) if error.says_thread_has_no_turn() => Ok(None),
            found => Ok(found?.then_some(run)),
        }
    }

    /// A handle to the run that is under way, whoever started it.
    pub fn current_run(&self) -> Option<RunHandle> {
        let run = self.client().connection().session(self.key(), |session, _| session.current_run());
        let recorded = self.0.checkpoints.get().and_then(|checkpoints| Some(checkpoints.last_run()?.recorded));
        Some(self.handle(run.ok()??).ending_after(recorded))
    }

    /// Subscribes to what belongs to no run of the caller's: turns that Codex starts by itself, sub-agents that outlive
    /// their run, late output of background commands, and changes to the thread.
    pub fn events(&self) -> Events {
        self.0.lease.events()
    }

    /// The requests that the policy has parked, oldest first. A sub-agent may ask when no run is under way.
    pub fn pending(&self) -> Vec<Request> {
        self.client()
            .connection()
            .session(self.key(), |session, _| session.parked().cloned().collect())
            .unwrap_or_default()
    }

    /// Answers a parked request.
    ///
    /// Fails with [`NotPending`](crate::ErrorKind::NotPending) if it has been answered or withdrawn, and with
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), leaving it parked, if the decision does not fit it.
    pub fn answer(&self, request: &RequestId, decision: Decision) -> Result<()> {
        self.client().connection().session(self.key(), |session, cx| session.answer(request, decision, cx))?
    }

    /// The sub-agents that are working, however deep.
    pub fn agents(&self) -> Vec<Agent> {
        self.client().connection().session(self.key(), |session, _| session.working_agents()).unwrap_or_default()
    }

    /// Stops a sub-agent, its commands and its own sub-agents, even if it has not begun. Its parent goes on.
    pub fn cancel_agent(&self, agent: &Agent) -> Result<()> {
        self.client().connection().session(self.key(), |session, cx| session.cancel_agent(&agent.thread_id, cx))?
    }

    /// Changes the settings that `options` names, from the next run on. With the experimental API, that includes a turn
    /// that Codex starts by itself.
    pub fn configure(&self, options: Options) -> Result<()> {
        self.0.setup.configure(options).inspect(|()| self.rest())
    }

    /// Codex's id for the thread.
    pub fn id(&self) -> &str {
        self.0.lease.thread_id()
    }

    /// The folder that the session works in.
    pub fn cwd(&self) -> &Path {
        self.0.setup.cwd()
    }

    /// The model that runs use, unless they name another.
    pub fn model(&self) -> String {
        self.0.setup.model()
    }

    /// What to store in order to [resume](Client::resume) or [fork](Client::fork) the session, with its present settings.
    pub fn reference(&self) -> SessionRef {
        SessionRef::with(self.id().to_owned(), self.0.setup.settings())
    }

    /// The client that the session is on.
    pub fn client(&self) -> &Client {
        &self.0.lease.client
    }

    /// Stops the session's run, sub-agents and commands, and lets its thread go. The thread stays stored.
    ///
    /// A turn that was under way at a resume, and was never [followed](Self::follow), is left running. Codex 0.152 keeps
    /// the thread loaded, with its MCP servers, for minutes or until it exits. Cancel safe: closing goes on.
    pub async fn close(&self) -> Result<()> {
        self.0.lease.close().await;
        if let Some(checkpoints) = self.0.checkpoints.get() {
            checkpoints.catch_up().await;
        }
        Ok(())
    }

    /// Has the session's own settings put in force, once no run needs others.
    pub(crate) fn rest(&self) {
        _ = self.client().connection().session(self.key(), |session, _| {
            if let Some((update, bounds)) = self.0.setup.resting(self.id()) {
                session.rest_with(update, bounds);
            }
        });
    }

    pub(crate) fn key(&self) -> SessionKey {
        self.0.lease.key
    }

    pub(crate) fn setup(&self) -> &Setup {
        &self.0.setup
    }

    pub(crate) fn handle(&self, run: crate::engine::Watched) -> RunHandle {
        RunHandle::new(self.client().connection(), self.key(), run)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id()).finish_non_exhaustive()
    }
}
