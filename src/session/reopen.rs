//! Opens a supervised session's thread again, on the Codex that has replaced a lost one.

use std::sync::{Arc, Weak};

use super::{Inner, Session, open::prepare};
use crate::{
    Client, Error, ErrorKind, Result,
    engine::{Context, SessionState, client_closed},
    protocol::{
        Method, ThreadReadParams, ThreadResumeParams, ThreadResumeResponse, ThreadTurnsListParams, TurnItemsView,
    },
    rpc::{Outgoing, bad_reply},
    setup::{InForce, Origin, Source, ThreadRequest},
    sync::lock,
};

#[derive(Clone)]
pub(crate) struct WeakSession(Weak<Inner>);

impl WeakSession {
    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// A failure goes to the session's run, if it has one.
    pub(crate) async fn reopen(self) {
        if let Some(inner) = self.0.upgrade() {
            _ = Session(inner).ready().await;
        }
    }
}

impl Session {
    /// Makes sure that a session which has just been opened on `codex` can be opened again.
    pub(super) async fn prepare_to_reopen(&self, codex: &Client, is_new: bool) -> Result<()> {
        if !codex.is_supervised() {
            return Ok(());
        }
        codex.keep_open(WeakSession(Arc::downgrade(&self.0)));
        if self.setup().settings().ephemeral {
            _ = self.0.only_codex.set(codex.clone());
        } else if is_new {
            // Codex stores a thread at its first turn, or when its turns are read. 0.152 does so and then refuses.
            let mut read = ThreadReadParams::new(self.id());
            read.include_turns = Some(true);
            if let Some(error) = codex.request(read).await.err().filter(Error::is_retryable) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Waits until the thread is open on a Codex that works, and returns a handle that is pinned to that Codex.
    pub(crate) async fn ready(&self) -> Result<Client> {
        if !self.client().is_supervised() {
            return Ok(self.client().clone());
        }
        // A session that is closed is no reason to start Codex.
        self.with_state(|_, _| ())?;
        let codex = self.client().ready_for_work().await?;
        if self.with_state(|state, _| state.check_attached())?.is_err() {
            // On a task of its own, so that a caller who stops waiting leaves no thread half open.
            let (session, codex) = (self.clone(), codex.clone());
            tokio::spawn(async move { session.reopen(&codex).await }).await.unwrap_or_else(|_| Err(client_closed()))?;
        }
        Ok(codex)
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut SessionState, &mut Context) -> T) -> Result<T> {
        self.client().connection().session(self.key(), action)
    }

    async fn reopen(&self, codex: &Client) -> Result<()> {
        let _alone = self.0.reopening.lock().await;
        if self.with_state(|state, _| state.check_attached())?.is_ok() {
            return Ok(());
        }
        let Err(error) = self.resume_on(codex).await else { return Ok(()) };
        // If this link is lost too, the run waits for the next.
        self.client().connection().with(|engine| {
            if engine.check_link(codex.link()).is_ok() {
                _ = engine.session(self.key(), |state, cx| state.on_reopening_failed(&error, cx));
            }
        });
        Err(error)
    }

    /// Looks, plans and verifies anew: little that was true of the last Codex need be true of this one.
    async fn resume_on(&self, codex: &Client) -> Result<()> {
        let settings = self.setup().settings();
        if settings.ephemeral {
            let message = "the session was ephemeral, and was lost with its connection to Codex. Start a new one";
            return Err(Error::new(ErrorKind::ConnectionLost, message).permanent());
        }
        let (handlers, options) = (self.0.lease.handlers(), settings.options.clone());
        let source = Source { thread_id: self.id().to_owned(), settings: settings.clone(), last_turn: None };
        let has_policy = handlers.policy.is_some();
        let (prepared, keys) = prepare(codex, Origin::Resume(source), settings, &handlers.tools, has_policy).await?;
        codex.connection().with(|engine| engine.add_keys(self.id(), &keys));
        let ThreadRequest::Resume(params) = prepared.request() else { unreachable!("its origin is a resume") };

        let (had_run, turn_id) =
            self.with_state(|state, _| (state.current_run().is_some(), state.current_turn_id()))?;
        let resume = codex.connection().reopen(codex.link(), self.key(), Outgoing::typed(&params)?);
        let reply = prepared.while_proving(codex, resume).await?;
        let reply = serde_json::from_str::<ThreadResumeResponse>(reply.get());
        let in_force = InForce::from(reply.map_err(|error| bad_reply(ThreadResumeParams::METHOD, error))?);
        // While the run's turn goes on, the thread is as it was verified, with the run's settings, which may be wider.
        // Any other turn may be another client's, on a thread that it has loaded in its own way.
        let is_kept = in_force.is_running() && turn_id.is_some() && self.latest_turn_id(codex).await? == turn_id;
        if !is_kept {
            let new = prepared.finish(codex, in_force).await?;
            if !had_run {
                self.with_state(|state, _| state.set_model(new.model()))?;
            }
            let mut setup = lock(&self.0.setup);
            let configured_meanwhile = Some(setup.settings().options).filter(|now| *now != options);
            configured_meanwhile.map_or(Ok(()), |options| new.configure(options))?;
            *setup = Arc::new(new);
        }
        self.with_state(|state, cx| state.on_verified(cx))?
    }

    async fn latest_turn_id(&self, codex: &Client) -> Result<Option<String>> {
        let mut latest = ThreadTurnsListParams::new(self.id());
        (latest.limit, latest.items_view) = (Some(1), Some(TurnItemsView::NotLoaded));
        match codex.request(latest).await {
            Err(error) if error.says_thread_has_no_turn() => Ok(None),
            page => Ok(page?.data.first().map(|turn| turn.id.clone())),
        }
    }
}
