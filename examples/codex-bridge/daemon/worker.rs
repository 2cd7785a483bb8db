//! Takes one run through one turn, on a thread of its own.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    thread,
    time::Duration,
};

use codex_agent::{Client, Decision, Error, ErrorKind, OnStall, Outcome, Run, RunHandle, Session};
use futures::{FutureExt, StreamExt, future::OptionFuture};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval},
};

use super::{codex::explain, recorder::Recorder, runs::Runs, setup::open_session};
use crate::{
    exit::complain,
    run::{State, decision},
    settings::RESUME_TIMEOUT_VARIABLE,
};

/// Changes of state are saved at once. This is for the counts and times that each delta moves.
const SAVE_EVERY: Duration = Duration::from_secs(2);
const EVENTS_PER_WRITE: usize = 512;

pub(super) enum Order {
    Answer {
        request: String,
        answer: String,
        done: oneshot::Sender<Result<(), String>>,
    },
    Interrupt,
    /// An interrupt, because the daemon is stopping.
    Stop,
}

/// What a turn tells the model.
pub(super) struct Prompt {
    pub(super) text: String,
    /// Used only if the turn opens a new thread.
    pub(super) instructions: Option<String>,
    pub(super) is_resent: bool,
}

pub(super) struct Worker {
    runs: Arc<Runs>,
    recorder: Recorder,
    orders: Orders,
    prompt: Prompt,
    is_resume: bool,
    client: Option<Client>,
    session: Option<Session>,
}

struct Orders {
    queue: mpsc::UnboundedReceiver<Order>,
    daemon_is_stopping: bool,
}

/// Why a turn never began.
enum NoTurn {
    Interrupted,
    Failed(Error),
}

impl Worker {
    pub(super) fn new(
        runs: Arc<Runs>,
        recorder: Recorder,
        queue: mpsc::UnboundedReceiver<Order>,
        prompt: Prompt,
        is_resume: bool,
    ) -> Self {
        let orders = Orders { queue, daemon_is_stopping: false };
        Self { runs, recorder, orders, prompt, is_resume, client: None, session: None }
    }

    /// Blocks until the run is on disk, so that an id that a client has seen survives a crash.
    pub(super) fn start(mut self) {
        self.save();
        let (runs, id, runtime) = (self.runs.clone(), self.recorder.record().run_id.clone(), Handle::current());
        let abandon = move || runs.abandon(&id);
        let abandon_after_panic = abandon.clone();
        let work = move || {
            catch_unwind(AssertUnwindSafe(|| runtime.block_on(self.work()))).unwrap_or_else(|_| abandon_after_panic());
        };
        if let Err(error) = thread::Builder::new().spawn(work) {
            complain(format_args!("can't start a thread for a run: {error}"));
            abandon();
        }
    }

    async fn work(mut self) {
        let ending = self.take_turn().await;
        let error = match &ending {
            Ok(outcome) => outcome.error(),
            Err(NoTurn::Failed(error)) => Some(error),
            Err(NoTurn::Interrupted) => None,
        };
        // A client takes up a new login only once it is idle, and another run may stay blocked for hours.
        if let Some(client) = self.client.take()
            && error.is_some_and(|error| error.kind() == ErrorKind::SignIn)
        {
            self.runs.codex.retire(&client).await;
        }
        let (state, reason) = self.verdict(&ending, error);
        let journal = self.recorder.end(ending.as_ref().ok(), state, reason);
        // Closing begins first, so that a resume that follows at once finds the thread on its way out, not busy.
        let closed = OptionFuture::from(self.session.as_ref().map(Session::close));
        futures::future::join(closed, async { self.runs.retire(journal) }).await;
    }

    fn verdict(&self, ending: &Result<Outcome, NoTurn>, error: Option<&Error>) -> (State, Option<String>) {
        use codex_agent::Status::{Completed, Interrupted};
        let never_began = ending.is_ok() && !self.recorder.has_begun();
        match (ending.as_ref().map(Outcome::status), error) {
            (Ok(Completed), _) => (State::Completed, None),
            (Ok(Interrupted) | Err(NoTurn::Interrupted), _) => {
                let command = self.recorder.record().resume_command();
                let reason = format!("its daemon was stopped. Pick it up with: {command}");
                (State::Interrupted, self.orders.daemon_is_stopping.then_some(reason))
            }
            (_, Some(error)) if self.is_resume && never_began && error.kind() == ErrorKind::Timeout => {
                let command = self.recorder.record().resume_command();
                let waited = self.runs.settings.resume_timeout.as_millis();
                let reason = format!(
                    "Codex accepted the resumed turn, but showed no activity within {waited} ms. Raise \
                     {RESUME_TIMEOUT_VARIABLE}, or try again with: {command}"
                );
                (State::Failed, Some(reason))
            }
            (_, error) => (State::Failed, error.map(explain)),
        }
    }

    async fn take_turn(&mut self) -> Result<Outcome, NoTurn> {
        let client = self.client.insert(self.orders.unless_interrupted(self.runs.codex.client()).await?);
        let opening =
            open_session(client, self.recorder.record(), self.prompt.instructions.as_deref(), &self.runs.own_files);
        let session = self.session.insert(self.orders.unless_interrupted(opening).await?).clone();
        self.recorder.opened(&session, self.is_resume && !self.prompt.is_resent);
        self.save();

        let settings = &self.runs.settings;
        let mut run = session.run(self.prompt.text.clone()).raw_frames();
        run = run.stall_timeout(settings.stall_timeout).on_stall(OnStall::Report);
        if self.is_resume {
            run = run.start_timeout(settings.resume_timeout);
        }
        let run = self.orders.unless_interrupted(run.start()).await?;
        Ok(self.follow(run).await)
    }

    async fn follow(&mut self, run: Run) -> Outcome {
        let (handle, mut batches) = (run.handle(), run.ready_chunks(EVENTS_PER_WRITE));
        let mut save_timer = interval(SAVE_EVERY);
        save_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        save_timer.reset();
        loop {
            tokio::select! {
                batch = batches.next() => {
                    let Some(batch) = batch else { return handle.finished().await };
                    for event in &batch {
                        if self.recorder.note(event) {
                            self.save();
                        }
                    }
                    self.recorder.journal.flush();
                    self.runs.publish(self.recorder.record().clone());
                }
                Some(order) = self.orders.queue.recv() => self.obey(order, &handle),
                _ = save_timer.tick(), if !self.recorder.journal.is_saved() => self.save(),
            }
        }
    }

    fn obey(&mut self, order: Order, run: &RunHandle) {
        let pending = run.pending();
        if let Order::Answer { request, answer, done } = order {
            // Dropping `done` says that no such request waits.
            if let Some(request) = pending.iter().find(|pending| self.recorder.is_number_of(&request, pending)) {
                let answer = decision(request, &answer);
                _ = done.send(answer.and_then(|it| run.answer(request.id(), it).map_err(|error| error.to_string())));
            }
            return;
        }
        self.orders.daemon_is_stopping |= matches!(order, Order::Stop);
        // The last refusal also ends the turn, so that the model gets no chance to go on.
        for (left, request) in pending.iter().enumerate().rev() {
            _ = run.answer(request.id(), if left == 0 { Decision::Cancel } else { Decision::Deny });
        }
        // One poll sets it going. The ending comes with the events.
        run.interrupt().now_or_never();
    }

    fn save(&mut self) {
        self.recorder.journal.save();
        self.runs.publish(self.recorder.record().clone());
    }
}

impl Orders {
    async fn unless_interrupted<T>(&mut self, step: impl Future<Output = Result<T, Error>>) -> Result<T, NoTurn> {
        let mut step = pin!(step);
        loop {
            tokio::select! {
                result = &mut step => return result.map_err(NoTurn::Failed),
                Some(order) = self.queue.recv() => if !matches!(order, Order::Answer { .. }) {
                    self.daemon_is_stopping |= matches!(order, Order::Stop);
                    return Err(NoTurn::Interrupted);
                },
            }
        }
    }
}
