//! The activity: one attempt at a turn, from the stored state to a new one.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use codex_agent::{Client, Diff, ErrorKind, Event, Outcome, Sandbox, Session, Worktree};
use futures::StreamExt;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::{
    fs,
    sync::{SetOnce, watch},
    time::timeout,
};
use tracing::{Instrument, info, info_span, warn};

use super::{
    answers::{Answers, ask_a_person},
    check_machine,
    checkouts::Checkouts,
    failure::{self, Cancelled},
    git,
    progress::{Progress, Work},
    scratch::Scratch,
};
use crate::{
    conversation::{Setup, Turn},
    store::{Key, Report, State, Store, data_folder},
    temporal,
};

pub const TURN_ACTIVITY: &str = "CodexTurn";

/// How many heartbeats in a row must be missed before a turn is lost. An interrupt arrives in the reply to one.
const HEARTBEATS: u32 = 5;
const LONGEST_BETWEEN_HEARTBEATS: Duration = Duration::from_secs(12);

const LEFT_OUT: &str = "is not in the patch: too large, or no file";

pub struct Turns {
    pub codex: Client,
    pub store: Store,
    pub checkouts: Arc<Checkouts>,
    pub answers: Answers,
    /// Why this worker can't go on.
    pub fault: Arc<SetOnce<String>>,
}

#[activities]
impl Turns {
    /// Gives the key of the new state. That counts only if the server takes it, as it does from the current attempt.
    #[activity(name = "CodexTurn")]
    pub async fn run_turn(self: Arc<Self>, ctx: ActivityContext, turn: Turn) -> Result<Key, ActivityError> {
        let number = ctx.info().attempt;
        let progress =
            Progress { attempt: number, queue: self.answers.queue(), work: Work::new(turn.number), pending: vec![] };
        let attempt = Attempt { worker: &self, ctx: &ctx, turn: &turn, progress: watch::Sender::new(progress) };
        let span = info_span!("turn", id = %turn.job.id, number = turn.number, attempt = number);
        let ending = tokio::select! {
            ending = attempt.run().instrument(span.clone()) => ending,
            error = attempt.beat() => Err(error),
        };
        let error = match ending {
            Ok(key) => {
                info!(parent: &span, "stored");
                return Ok(key);
            }
            Err(error) => error,
        };
        warn!(parent: &span, "ended: {:?}", format!("{error:#}"));
        let is_retryable = failure::is_retryable(&error, &turn, number) || self.is_at_fault(&error).await;
        Err(failure::for_temporal(&error, &turn, number, is_retryable))
    }
}

impl Turns {
    /// Whether a failure that seems final is this worker's own. If so the worker stops, so as not to fail the next job too.
    async fn is_at_fault(&self, error: &anyhow::Error) -> bool {
        let is_signed_out = error.downcast_ref().is_some_and(|it: &codex_agent::Error| it.kind() == ErrorKind::SignIn);
        let checked = if is_signed_out { Err(anyhow!("{error:#}")) } else { check_machine(&self.codex).await };
        checked.inspect_err(|fault| _ = self.fault.set(format!("{fault:#}"))).is_err()
    }
}

struct Attempt<'a> {
    worker: &'a Turns,
    ctx: &'a ActivityContext,
    turn: &'a Turn,
    /// Its receivers are woken only when the pending requests change.
    progress: watch::Sender<Progress>,
}

impl Attempt<'_> {
    async fn beat(&self) -> anyhow::Error {
        let mut progress = self.progress.subscribe();
        loop {
            let now = progress.borrow_and_update().clone();
            if let Err(error) = self.ctx.record_heartbeat(now).await {
                return error.into();
            }
            let pause = LONGEST_BETWEEN_HEARTBEATS.min(self.turn.job.lost_after / HEARTBEATS);
            _ = timeout(pause, progress.changed()).await;
        }
    }

    async fn run(&self) -> Result<Key> {
        let (Turns { codex, store, .. }, id) = (self.worker, &self.turn.job.id);
        let prompt = store.prompt(id, self.turn.prompt).await?;
        let (earlier, scratch) = match self.turn.from {
            Some(key) => {
                let earlier = store.state(id, key).await?;
                let scratch = Scratch::claim(codex, earlier.report.thread).await?;
                (Some(earlier), scratch)
            }
            None => (None, Scratch::claim_new(codex).await?),
        };
        let state = self.in_a_checkout(&scratch, earlier.as_ref(), prompt).await;
        let (key, ()) = tokio::join!(async { store.put_state(id, state?).await }, scratch.release());
        key
    }

    async fn in_a_checkout(&self, scratch: &Scratch, earlier: Option<&State>, prompt: String) -> Result<State> {
        let base = earlier.map(|it| it.report.base.as_str()).or(self.turn.job.base.as_deref());
        let checkout = self.unless_cancelled(self.worker.checkouts.take(&self.turn.job.repo, base)).await??;
        let worktree = &checkout.worktree;
        if let Some(earlier) = earlier.filter(|earlier| !earlier.patch.is_empty()) {
            let file = checkout.folder.join("earlier.patch");
            fs::write(&file, &earlier.patch).await?;
            git::apply(worktree.path(), &file).await?;
        }
        let session = self.open(scratch, worktree, earlier).await?;
        let ran = async { anyhow::Ok((self.converse(&session, prompt).await?, session.export().await?)) }.await;
        // This ends the commands in the background, which could still be writing.
        let closed = session.close().await;
        let ((outcome, bundle), ()) = (ran?, closed?);
        let diff = worktree.diff().await?;
        let report = report(&outcome, &diff, &session, worktree, earlier)?;
        Ok(State { report, bundle, patch: diff.to_string() })
    }

    async fn open(&self, scratch: &Scratch, worktree: &Worktree, earlier: Option<&State>) -> Result<Session> {
        let Turns { codex, store, .. } = self.worker;
        let builder = match earlier {
            Some(earlier) => {
                scratch.note_thread(&earlier.report.thread.to_string()).await?;
                codex.resume(&codex.import(&earlier.bundle).await?).cwd(worktree.path())
            }
            None => codex.session(worktree.path()),
        };
        let builder = match self.turn.job.setup {
            Setup::Isolated => builder.isolated(),
            Setup::Default => {
                let own = store.folder().map(Into::into).into_iter().chain(data_folder().ok().filter(|it| it.exists()));
                own.chain(temporal::credential_files()).fold(builder, |builder, path| builder.hide(path))
            }
        };
        let session = builder.sandbox(Sandbox::WorkspaceWrite).policy(ask_a_person()).start().await?;
        scratch.note_thread(session.id()).await?;
        Ok(session)
    }

    async fn converse(&self, session: &Session, prompt: String) -> Result<Outcome> {
        let mut run = self.unless_cancelled(session.run(prompt).start()).await??;
        // Not sooner, where it would slow the session's opening down.
        self.worker.checkouts.make_a_spare().await;
        let (handle, registration) = (run.handle(), self.worker.answers.register(run.handle()));
        let follow = async {
            while let Some(event) = run.next().await {
                self.progress.send_if_modified(|progress| {
                    progress.work.note(&event);
                    let pending = concerns_requests(&event).then(|| registration.pending());
                    pending.filter(|now| *now != progress.pending).map(|now| progress.pending = now).is_some()
                });
            }
        };
        if let Err(cancelled) = self.unless_cancelled(follow).await {
            handle.interrupt().await;
            return Err(cancelled);
        }
        Ok(run.await?)
    }

    /// Temporal cancels an attempt for an interrupt, at the end of a drain, and when it has given the turn to another.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.ctx.cancelled() => Err(anyhow!(Cancelled)),
            done = work => Ok(done),
        }
    }
}

fn concerns_requests(event: &Event) -> bool {
    match event {
        Event::Agent { event, .. } => concerns_requests(event),
        _ => matches!(event, Event::Parked { .. } | Event::Decided { .. } | Event::Withdrawn(_)),
    }
}

fn report(
    outcome: &Outcome,
    diff: &Diff,
    session: &Session,
    worktree: &Worktree,
    earlier: Option<&State>,
) -> Result<Report> {
    let usage = outcome.usage() + outcome.agent_usage();
    let lost = diff.unrecorded().iter().map(|path| format!("{path:?} {LEFT_OUT}"));
    let earlier_warnings = earlier.iter().flat_map(|earlier| &earlier.report.warnings);
    let lost = earlier_warnings.filter(|warning| warning.ends_with(LEFT_OUT)).cloned().chain(lost);
    Ok(Report {
        text: outcome.text().into(),
        usage,
        total_usage: earlier.map_or(usage, |earlier| earlier.report.total_usage + usage),
        questions: outcome.questions().iter().map(|question| question.text.clone()).collect(),
        denied: outcome.denied().iter().map(|denial| denial.request.summary().into()).collect(),
        warnings: outcome.warnings().iter().cloned().chain(lost).collect(),
        base: worktree.base().into(),
        thread: session.id().parse().context("Codex's id for the thread is no UUID")?,
    })
}
