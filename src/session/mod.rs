//! A conversation with Codex.

mod builder;
mod checkpoints;
mod goal;
mod lease;
mod log;
mod open;
mod reference;
mod reopen;
mod undo;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use futures::TryFutureExt;

pub(crate) use self::checkpoints::Recorded;
pub(crate) use self::lease::{Attach, ThreadLease};
pub(crate) use self::reopen::WeakSession;
pub use self::{builder::SessionBuilder, goal::Goal, reference::SessionRef, undo::Undo};
use crate::{
    Client, Events, Input, Listing, Options, Request, Result, Run, RunBuilder, RunHandle,
    driver::{Following, Watched},
    engine::{SessionKey, StreamKey},
    policy::{Agent, Ruling},
    protocol::{McpServerStatus, RequestId},
    run::{Review, Task},
    setup::Setup,
    sync::lock,
};

/// One Codex thread: a conversation, with its settings, policy, tools and sub-agents.
///
/// It has one run at a time. Clones are cheap and share the thread, which is let go when [`close`](Self::close) is called
/// on any clone, or when the last clone and run are dropped.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    lease: ThreadLease,
    /// Made anew when the thread is reopened on another Codex.
    setup: Mutex<Arc<Setup>>,
    cwd: PathBuf,
    reopening: tokio::sync::Mutex<()>,
    /// Keeps a supervised client from stopping the Codex that has an ephemeral thread.
    only_codex: OnceLock<Client>,
    checkpoints: OnceLock<checkpoints::Checkpoints>,
}

impl Session {
    pub(crate) fn new(lease: ThreadLease, setup: Setup) -> Self {
        _ = lease.client.connection().session(lease.key, |session, cx| {
            session.set_model(setup.model());
            session.activate(cx);
        });
        let (cwd, setup) = (setup.cwd().to_owned(), Mutex::new(Arc::new(setup)));
        let (reopening, only_codex, checkpoints) = Default::default();
        Self(Arc::new(Inner { lease, setup, cwd, reopening, only_codex, checkpoints }))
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
    /// thread stores no turns, so following one that is idle is an error. Dropping the future, or its failure, leaves the
    /// turn alone.
    pub async fn follow(&self) -> Result<Option<Run>> {
        let _codex = self.ready().await?;
        let Following { run, stream, events, found } = self.client().connection().follow(self.key())?;
        let (handle, mut claim) = (self.handle(run), Claim { session: self, stream: Some(stream) });
        found.await?;
        claim.stream = None;
        Ok(handle.turn_id().map(|_| Run::new(self.clone(), handle, Some(events))))
    }

    /// A handle to the run that is under way, whoever started it.
    pub fn current_run(&self) -> Option<RunHandle> {
        let run = self.client().connection().current_run(self.key())?;
        let recorded = self.0.checkpoints.get().and_then(|checkpoints| Some(checkpoints.last_run()?.recorded));
        Some(self.handle(run).ending_after(recorded))
    }

    /// Subscribes to what belongs to no run of the caller's: turns that Codex starts by itself, sub-agents that outlive
    /// their run, late output of background commands, and changes to the thread.
    pub fn events(&self) -> Events {
        self.0.lease.events()
    }

    /// The requests that the policy has parked, oldest first. A sub-agent may ask when no run is under way.
    pub fn pending(&self) -> Vec<Request> {
        self.client().connection().session(self.key(), |session, _| session.parked()).unwrap_or_default()
    }

    /// Answers a parked request, with a [`Decision`](crate::Decision), or with one that says [who](Ruling::by) made it
    /// or [tells](Ruling::telling) the model why.
    ///
    /// Fails with [`NotPending`](crate::ErrorKind::NotPending) if it was answered, expired or was withdrawn, and with
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), leaving it parked, if the decision does not fit it.
    pub fn answer(&self, request: &RequestId, answer: impl Into<Ruling>) -> Result<()> {
        let ruling = answer.into();
        self.client().connection().session(self.key(), |session, cx| session.answer(request, ruling, cx))?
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
        let configured = lock(&self.0.setup).configure(options);
        configured.inspect(|()| self.rest())
    }

    /// The session's MCP servers, configured ones too, each with its status and tools.
    pub fn mcp_servers(&self) -> Listing<McpServerStatus> {
        let session = self.clone();
        let servers = async move { session.ready().await.map(|codex| codex.mcp_servers(Some(session.id()))) };
        Listing::new(servers.try_flatten_stream())
    }

    /// Codex's id for the thread.
    pub fn id(&self) -> &str {
        self.0.lease.thread_id()
    }

    /// The folder that the session works in.
    pub fn cwd(&self) -> &Path {
        &self.0.cwd
    }

    /// The model that runs use, unless they name another.
    pub fn model(&self) -> String {
        self.setup().model()
    }

    /// What to store in order to [resume](Client::resume) or [fork](Client::fork) the session, with its present settings.
    pub fn reference(&self) -> SessionRef {
        SessionRef::with(self.id().to_owned(), self.setup().settings())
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
        // Read under the lock, so that of two changes at once the later one wins.
        _ = self.client().connection().session(self.key(), |session, _| {
            if let Some((update, bounds)) = self.setup().resting(self.id()) {
                session.set_own_settings(update, bounds);
            }
        });
    }

    pub(crate) fn key(&self) -> SessionKey {
        self.0.lease.key
    }

    pub(crate) fn setup(&self) -> Arc<Setup> {
        lock(&self.0.setup).clone()
    }

    pub(crate) fn handle(&self, run: Watched) -> RunHandle {
        RunHandle::new(self.client().connection(), self.key(), run)
    }
}

/// Gives a turn back if the caller stops waiting for it before it has become a [`Run`].
struct Claim<'a> {
    session: &'a Session,
    stream: Option<StreamKey>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if let Some(stream) = self.stream {
            _ = self
                .session
                .client()
                .connection()
                .session(self.session.key(), |session, cx| session.unfollow(stream, cx));
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.id()).finish_non_exhaustive()
    }
}
