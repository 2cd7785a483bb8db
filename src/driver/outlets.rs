//! Where the engine's effects go: the channels, streams and tasks that its keys stand for.

use std::{
    mem,
    sync::{Arc, Weak},
};

use futures::{
    FutureExt,
    future::{AbortHandle, Abortable, BoxFuture},
};
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use tokio::sync::{oneshot, watch};
use tracing::Span;

use super::{
    AnswerCheck, Connection, Handlers, jobs,
    spans::Spans,
    trace::{Flush, Tracer},
};
use crate::{
    Outcome, Request, Result,
    engine::{Effect, Engine, Job, JobKey, Progress, SessionKey, StreamKey, Ticket, TurnKey, client_closed},
    event::{
        Log,
        backlog::{BacklogReader, BacklogWriter, Batch, Delivery, backlog},
    },
};

pub(super) struct SessionOutlets {
    /// The session's handle owns them, so that they are never dropped under a lock.
    pub(super) handlers: Weak<Handlers>,
    pub(super) tracer: Option<Tracer>,
    pub(super) log: Option<Log>,
}

#[derive(Default)]
pub(super) struct RunOutlets {
    pub(super) progress: watch::Sender<Progress>,
    pub(super) check: Option<AnswerCheck>,
}

#[derive(Default)]
pub(super) struct Outlets {
    pub(super) sessions: FxHashMap<SessionKey, SessionOutlets>,
    pub(super) runs: FxHashMap<TurnKey, RunOutlets>,
    tickets: FxHashMap<Ticket, oneshot::Sender<Result<Box<RawValue>>>>,
    streams: FxHashMap<StreamKey, BacklogWriter>,
    cancellable: FxHashMap<JobKey, AbortHandle>,
    client_tracer: Option<Tracer>,
    /// The tracers of sessions that are gone, as long as they have spans to close.
    closing_tracers: Vec<Tracer>,
    /// What has been taken from the engine, and is not yet carried out.
    effects: Vec<Effect>,
    jobs: Vec<BoxFuture<'static, ()>>,
    /// What goes back to the engine.
    emptied: Vec<Batch>,
    failed_deliveries: Vec<(StreamKey, Delivery)>,
}

impl Outlets {
    pub(super) fn new(client_tracer: Option<Tracer>) -> Self {
        Self { client_tracer, ..Self::default() }
    }

    /// Waits for the ticket's reply. Dropping the future does not cancel the operation.
    pub(super) fn reply_to(&mut self, ticket: Ticket) -> impl Future<Output = Result<Box<RawValue>>> + use<> {
        let (sender, receiver) = oneshot::channel();
        self.tickets.insert(ticket, sender);
        receiver.map(|reply| reply.unwrap_or_else(|_| Err(client_closed())))
    }

    /// With no stream, the reader is at its end already.
    pub(super) fn reader_of(&mut self, stream: Option<StreamKey>) -> BacklogReader {
        let (writer, reader) = backlog();
        self.streams.extend(stream.map(|stream| (stream, writer)));
        reader
    }

    /// Waits for the spans of the sessions that are gone.
    pub(super) fn flush_closing_tracers(&self) -> Vec<Flush> {
        self.closing_tracers.iter().map(Tracer::flush).collect()
    }

    /// Gives the engine what came of the last effects, and takes the next ones.
    pub(super) fn exchange_with(&mut self, engine: &mut Engine) {
        engine.reuse(&mut self.emptied);
        self.failed_deliveries.drain(..).for_each(|(stream, delivery)| engine.on_failed_delivery(stream, delivery));
        engine.take_effects(&mut self.effects);
    }

    /// Returns whether the engine has to hear of the result.
    pub(super) fn carry_out(&mut self, connection: &Arc<Connection>) -> bool {
        let mut effects = mem::take(&mut self.effects);
        effects.drain(..).for_each(|effect| self.carry_out_one(effect, connection));
        self.effects = effects;
        !self.failed_deliveries.is_empty()
    }

    pub(super) fn take_jobs(&mut self) -> Vec<BoxFuture<'static, ()>> {
        mem::take(&mut self.jobs)
    }

    fn carry_out_one(&mut self, effect: Effect, connection: &Arc<Connection>) {
        match effect {
            Effect::Write => connection.writable.notify_one(),
            Effect::Reschedule => connection.rescheduled.notify_waiters(),
            Effect::Reply(ticket, reply) => _ = self.tickets.remove(&ticket).map(|sender| sender.send(reply)),
            Effect::Deliver(stream, mut batch) => {
                let Some(writer) = self.streams.get(&stream) else { return };
                match writer.deliver(&mut batch, connection.limits.max_backlog_bytes) {
                    Delivery::Fine => self.emptied.push(batch),
                    failed => self.failed_deliveries.push((stream, failed)),
                }
            }
            Effect::EndStream(stream) => _ = self.streams.remove(&stream),
            Effect::Log(session, pages) => _ = self.log_of(session).map(|log| log.append(pages)),
            Effect::LogEnding(session, run, bytes) => {
                let outcome = outcome_of(self.runs.entry(run).or_default().progress.subscribe());
                _ = self.log_of(session).map(|log| log.append_ending(outcome, bytes));
            }
            Effect::Progress(run, progress) => {
                let is_last = progress.outcome.is_some();
                self.runs.entry(run).or_default().progress.send_replace(progress);
                // The caller's check may own a session, which must not be dropped under a lock.
                if is_last && let Some(check) = self.runs.remove(&run).and_then(|run| run.check) {
                    self.jobs.push(async move { drop(check) }.boxed());
                }
            }
            Effect::Start(key, job) => self.start(key, job, connection.clone()),
            Effect::Cancel(job) => self.cancellable.remove(&job).iter().for_each(AbortHandle::abort),
            Effect::Trace(session, note) => {
                let tracer =
                    session.map_or(self.client_tracer.as_ref(), |key| self.sessions.get(&key)?.tracer.as_ref());
                tracer.into_iter().zip([note]).for_each(|(tracer, note)| tracer.note(note));
            }
            Effect::Forget(session) => {
                self.log_of(session).into_iter().for_each(Log::end);
                if let Some(tracer) = self.sessions.remove(&session).and_then(|session| session.tracer) {
                    tracer.close();
                    self.closing_tracers.retain(Tracer::is_busy);
                    self.closing_tracers.push(tracer);
                }
            }
        }
    }

    fn log_of(&self, session: SessionKey) -> Option<&Log> {
        self.sessions.get(&session)?.log.as_ref()
    }

    fn start(&mut self, key: JobKey, job: Job, connection: Arc<Connection>) {
        let task = match job {
            Job::Decide(session, request) => {
                let case = self.case(connection, key, session, request, Spans::of_request);
                self.cancellable(key, jobs::decide(case))
            }
            Job::CallTool(session, request) => {
                let case = self.case(connection, key, session, request, Spans::of_tool);
                self.cancellable(key, jobs::call_tool(case))
            }
            Job::GetCredentials(request) => jobs::get_credentials(connection, key, request).boxed(),
            Job::CheckAnswer(session, run, text) => {
                let check = self.runs.get(&run).and_then(|run| run.check.clone());
                jobs::check_answer(connection, session, run, check, text).boxed()
            }
            Job::KillCommands(thread_id) => jobs::kill_commands(connection, key, thread_id).boxed(),
        };
        self.jobs.push(task);
    }

    fn case(
        &self,
        connection: Arc<Connection>,
        job: JobKey,
        session: SessionKey,
        request: Request,
        span_of: fn(&Spans, &Request) -> Span,
    ) -> jobs::Case {
        let outlets = self.sessions.get(&session);
        let handlers = outlets.map(|it| it.handlers.clone()).unwrap_or_default();
        let span = outlets.and_then(|it| it.tracer.as_ref()).map(|tracer| {
            let request = request.clone();
            tracer.ask(move |spans| span_of(spans, &request))
        });
        jobs::Case { connection, job, session, request, handlers, span }
    }

    fn cancellable(&mut self, key: JobKey, job: impl Future<Output = ()> + Send + 'static) -> BoxFuture<'static, ()> {
        let (handle, registration) = AbortHandle::new_pair();
        self.cancellable.insert(key, handle);
        Abortable::new(job, registration).map(drop).boxed()
    }
}

async fn outcome_of(mut progress: watch::Receiver<Progress>) -> Outcome {
    let last = progress.wait_for(|progress| progress.outcome.is_some()).await;
    last.ok().and_then(|last| last.outcome.clone()).expect("the engine ends every run before its connection is dropped")
}
