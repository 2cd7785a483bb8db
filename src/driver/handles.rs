//! The operations by which `Client`, `Session` and `Run` get something from the engine to wait on or to read.
//!
//! Each takes effect when it is called. The future that it returns only waits.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    AnswerCheck, Connection, Handlers,
    outlets::{Outlets, SessionOutlets},
    trace::{Flush, Tracer},
};
use crate::{
    Events, Result,
    engine::{
        Engine, LinkKey, Opening, Progress, Reservation, RunPlan, SessionKey, StreamKey, Ticket, TurnKey, TurnStart,
        cannot_steer,
    },
    event::backlog::BacklogReader,
    protocol::UserInput,
    rpc::Outgoing,
    sync::lock,
};

/// What a handle to a run is made of.
pub(crate) type Watched = (TurnKey, watch::Receiver<Progress>);

/// A turn that a caller has asked to follow.
pub(crate) struct Following {
    pub(crate) run: Watched,
    pub(crate) stream: StreamKey,
    pub(crate) events: BacklogReader,
    /// Resolves once the turn's id is known, or once it is known that there is no turn.
    pub(crate) found: BoxFuture<'static, Result<()>>,
}

impl Connection {
    fn ask<F: FnOnce(&mut Engine) -> Result<Ticket>>(
        self: &Arc<Self>,
        ask: F,
    ) -> BoxFuture<'static, Result<Box<RawValue>>> {
        let reply = self.with_outlets(|engine, outlets| ask(engine).map(|ticket| outlets.reply_to(ticket)));
        async { reply?.await }.boxed()
    }

    pub(crate) fn call(
        self: &Arc<Self>,
        request: Outgoing,
        timeout: Option<Duration>,
    ) -> BoxFuture<'static, Result<Box<RawValue>>> {
        self.ask(|engine| engine.call(request, timeout))
    }

    /// A call that fails if `link` is no longer the one in use.
    pub(crate) fn call_over(
        self: &Arc<Self>,
        link: LinkKey,
        request: Outgoing,
        timeout: Option<Duration>,
    ) -> BoxFuture<'static, Result<Box<RawValue>>> {
        self.ask(|engine| engine.check_link(link).and_then(|()| engine.call(request, timeout)))
    }

    pub(crate) fn reopen(
        self: &Arc<Self>,
        link: LinkKey,
        key: SessionKey,
        request: Outgoing,
    ) -> BoxFuture<'static, Result<Box<RawValue>>> {
        self.ask(|engine| engine.reopen(link, key, request))
    }

    /// Refuses new runs, and waits until none is under way.
    pub(crate) async fn drained(self: &Arc<Self>) {
        loop {
            let runs = self.with_outlets(|engine, outlets| {
                Vec::from_iter(engine.drain().into_iter().map(|run| watch(run, outlets).1))
            });
            if runs.is_empty() {
                return;
            }
            for mut run in runs {
                _ = run.wait_for(|progress| progress.outcome.is_some()).await;
            }
        }
    }

    /// Subscribes to a session, or to the client.
    pub(crate) fn subscribe(self: &Arc<Self>, session: Option<SessionKey>) -> Events {
        Events(self.with_outlets(|engine, outlets| outlets.reader_of(engine.subscribe(session))))
    }

    /// Waits until a closing session has unsubscribed from the thread. Fails if a session still uses the thread.
    pub(crate) async fn wait_until_free(self: &Arc<Self>, thread_id: &str) -> Result<()> {
        self.ask(|engine| engine.wait_until_free(thread_id)).await.map(drop)
    }

    pub(crate) fn open(
        self: &Arc<Self>,
        request: Outgoing,
        opening: Opening,
        handlers: &Arc<Handlers>,
        tracer: Option<Tracer>,
    ) -> Result<(SessionKey, BoxFuture<'static, Result<Box<RawValue>>>)> {
        // Only a copy goes in, so that a failure drops no span under the lock.
        self.with_outlets(|engine, outlets| {
            let (key, ticket) = engine.open(request, opening)?;
            let (tracer, log) = (tracer.clone(), handlers.log.clone());
            outlets.sessions.insert(key, SessionOutlets { handlers: Arc::downgrade(handlers), tracer, log });
            Ok((key, outlets.reply_to(ticket).boxed()))
        })
    }

    pub(crate) fn close_session(self: &Arc<Self>, key: SessionKey) -> impl Future<Output = ()> + use<> {
        self.ask(|engine| Ok(engine.close_session(key))).map(drop)
    }

    pub(crate) fn reserve(
        self: &Arc<Self>,
        key: SessionKey,
        plan: &RunPlan,
        check: Option<AnswerCheck>,
    ) -> Result<Reservation<Watched>> {
        let caller = tracing::Span::current();
        let mut caller = (!caller.is_disabled()).then_some(caller);
        self.with_outlets(|engine, outlets| match engine.session(key, |session, cx| session.reserve(plan, cx))?? {
            Reservation::After(run) => Ok(Reservation::After(watch(run, outlets))),
            Reservation::Made(run) => {
                outlets.runs.entry(run).or_default().check = check;
                if let Some(tracer) = outlets.sessions.get(&key).and_then(|session| session.tracer.as_ref()) {
                    tracer.set_parent_of_next_run(caller.take());
                }
                Ok(Reservation::Made(watch(run, outlets)))
            }
        })
    }

    /// Returns the run's events. They are at their end already unless `streamed`.
    pub(crate) fn launch(
        self: &Arc<Self>,
        key: SessionKey,
        run: TurnKey,
        start: TurnStart,
        streamed: bool,
    ) -> Result<BacklogReader> {
        self.with_outlets(|engine, outlets| {
            Ok(outlets.reader_of(engine.session(key, |session, cx| session.launch(run, start, streamed, cx))?))
        })
    }

    pub(crate) fn follow(self: &Arc<Self>, key: SessionKey) -> Result<Following> {
        self.with_outlets(|engine, outlets| {
            let (run, stream, ticket) = engine.session(key, |session, cx| session.follow(cx))??;
            let (events, found) = (outlets.reader_of(Some(stream)), outlets.reply_to(ticket).map_ok(drop).boxed());
            Ok(Following { run: watch(run, outlets), stream, events, found })
        })
    }

    pub(crate) fn current_run(self: &Arc<Self>, key: SessionKey) -> Option<Watched> {
        self.with_outlets(|engine, outlets| Some(watch(engine.session(key, |it, _| it.current_run()).ok()??, outlets)))
    }

    pub(crate) async fn steer(self: &Arc<Self>, key: SessionKey, run: TurnKey, input: Vec<UserInput>) -> Result<()> {
        let steer =
            |engine: &mut Engine| engine.session(key, |it, cx| it.steer(run, input, cx)).map_err(|_| cannot_steer())?;
        self.ask(steer).await.map(drop)
    }

    /// Gives the tracing subscriber a moment to catch up with a session, and with those that are gone.
    pub(crate) async fn flush_spans(&self, session: Option<SessionKey>) {
        let flushes = {
            let outlets = lock(&self.outlets);
            match session.and_then(|key| outlets.sessions.get(&key)) {
                Some(session) => Vec::from_iter(session.tracer.as_ref().map(Tracer::flush)),
                None => outlets.flush_closing_tracers(),
            }
        };
        futures::future::join_all(flushes.into_iter().map(Flush::wait)).await;
    }
}

fn watch(run: TurnKey, outlets: &mut Outlets) -> Watched {
    (run, outlets.runs.entry(run).or_default().progress.subscribe())
}
