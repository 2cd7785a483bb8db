//! The life of a turn, the session's own or a sub-agent's: how it starts, is stopped, and comes to exactly one ending.

use std::{
    mem,
    time::{Duration, Instant},
};

use super::{Bounds, Context, Repairs, TurnKey, run::RunState, tally::Tally};
use crate::{
    Error, ErrorKind, Status,
    protocol::{self, TurnStatus},
    rpc::{CallId, Outgoing, failure},
};

/// How many look-ups may show a turn as in progress, although its thread is idle, before the turn is given up.
const MAX_LOOKUPS: u8 = 3;

/// The call that starts a run's turn.
pub(crate) struct TurnStart {
    pub(crate) request: Outgoing,
    /// A call to send just before it, whose reply does not matter. Codex takes a thread's calls in order.
    pub(crate) preceded_by: Option<Outgoing>,
    pub(crate) kind: TurnKind,
    /// `None` for a turn that has the session's settings.
    pub(crate) bounds: Option<Bounds>,
    /// The model that the call names.
    pub(crate) model: Option<String>,
    pub(crate) repairs: Option<Repairs>,
    /// Untrusted text has just been added to the conversation, for this turn to read.
    pub(crate) follows_untrusted_text: bool,
}

impl TurnStart {
    pub(crate) fn new(request: Outgoing, kind: TurnKind) -> Self {
        Self {
            request,
            preceded_by: None,
            kind,
            bounds: None,
            model: None,
            repairs: None,
            follows_untrusted_text: false,
        }
    }
}

/// How a turn gets its id.
pub(crate) enum TurnKind {
    /// The reply to `turn/start` names it. Codex echoes these texts in the turn that really takes them.
    Prompt(Vec<String>),
    /// The reply names it, but `turn/started` gives it a second id, which alone can interrupt it.
    Review,
    /// Only `turn/started` names it: a compaction, a sub-agent's task, or a turn that Codex began by itself.
    Announced,
}

/// A run that the caller starts goes through the first five phases in order. Any phase can lead to `Ended`.
pub(super) enum Phase {
    /// A caller has claimed the session, and is preparing its input.
    Reserved,
    /// What a run with a wider sandbox left behind is being stopped.
    Clearing {
        start: Box<TurnStart>,
        by: Instant,
    },
    /// The call is on its way. The thread's frames are held until the reply names the turn.
    Requested {
        kind: TurnKind,
        call: CallId,
        held: Held,
    },
    /// Codex has the turn, and has not begun it. Until it has, it refuses an interrupt and runs on.
    Accepted {
        kind: TurnKind,
        /// `None` once there are signs of work.
        begin_by: Option<Instant>,
        /// A turn that we did not know of is running. Codex adds a prompt to such a turn, whatever id it replies with.
        other_turn: Option<String>,
    },
    Running {
        interrupt_id: String,
    },
    /// The turn began before this client knew the thread. Frames are held until the stored turn gives its id.
    LookingUp {
        held: Held,
        thread_is_active: bool,
    },
    /// That look-up failed, although the thread is active. The next one, or a frame of the turn, gives its id.
    Unnamed,
    Ended(Ending),
}

#[derive(Default)]
pub(super) struct Held {
    pub(super) lines: Vec<String>,
    pub(super) bytes: usize,
}

pub(super) struct Ending {
    pub(super) status: Status,
    pub(super) error: Option<Error>,
    /// `None` if the turn never began.
    pub(super) interrupt_id: Option<String>,
    /// How long the ending may wait for commands, sub-agents and steers before it is reported.
    pub(super) report_by: Option<Instant>,
}

/// A turn can be asked to stop in any phase, and keeps that phase until Codex confirms.
struct Stop {
    cause: Error,
    confirm_by: Instant,
    interrupt_sent: bool,
    commands_ended: bool,
}

/// Reasons to ask Codex about the turn, since a frame that is due has not come.
#[derive(Default)]
struct Doubts {
    thread_is_idle: bool,
    /// Codex sends no `turn/completed` after some errors, such as a review's outside a repository.
    fatal_error: Option<Error>,
    look_up_at: Option<Instant>,
    lookups: u8,
}

/// Whether callers have been told that the turn began.
#[derive(PartialEq)]
enum StartReport {
    /// They are told when `turn/started` comes.
    Awaited,
    /// The turn was found by one of its frames, so its `turn/started` is long past.
    Due,
    Made,
}

/// What a turn needs because a deadline has passed.
pub(super) enum Due {
    GiveUp(Error),
    LookUp,
}

pub(super) struct Turn {
    pub(super) key: TurnKey,
    pub(super) id: Option<String>,
    pub(super) tally: Tally,
    /// The model that its usage is counted for, if that is known.
    pub(super) model: Option<String>,
    /// A turn of the session's own thread is a run. A sub-agent's is not.
    pub(super) run: Option<Box<RunState>>,
    phase: Phase,
    stop: Option<Stop>,
    doubts: Doubts,
    start: StartReport,
}

impl Turn {
    pub(super) fn new(phase: Phase, run: Option<RunState>, cx: &mut Context) -> Self {
        Self {
            key: TurnKey(cx.serial()),
            id: None,
            tally: Tally::default(),
            model: None,
            run: run.map(Box::new),
            phase,
            stop: None,
            doubts: Doubts::default(),
            start: StartReport::Awaited,
        }
    }

    /// The id that callers know its run by. After a repair that is still the first turn's.
    pub(super) fn first_id(&self) -> Option<String> {
        self.tally.report.turn_id.clone().or_else(|| self.id.clone())
    }

    pub(super) fn phase(&self) -> &Phase {
        &self.phase
    }

    /// Moves to a new phase, and returns the previous one. The caller must release the frames that it held.
    pub(super) fn enter(&mut self, phase: Phase) -> Phase {
        mem::replace(&mut self.phase, phase)
    }

    pub(super) fn held(&mut self) -> Option<&mut Held> {
        match &mut self.phase {
            Phase::Requested { held, .. } | Phase::LookingUp { held, .. } => Some(held),
            _ => None,
        }
    }

    pub(super) fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.phase { Some(ending) } else { None }
    }

    pub(super) fn stop_cause(&self) -> Option<&Error> {
        self.stop.as_ref().map(|stop| &stop.cause)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop.is_some()
    }

    pub(super) fn is_winding_up(&self) -> bool {
        self.is_stopping() || self.ending().is_some()
    }

    pub(super) fn is_start_reported(&self) -> bool {
        self.start == StartReport::Made
    }

    /// Whether the start is to be reported without waiting for a `turn/started`.
    pub(super) fn is_start_due(&self) -> bool {
        self.start == StartReport::Due
    }

    /// The turn's id, the first time that this is asked once it has one.
    pub(super) fn take_start_to_report(&mut self) -> Option<String> {
        self.id.as_ref().filter(|_| mem::replace(&mut self.start, StartReport::Made) != StartReport::Made).cloned()
    }

    /// Codex has replied to the call that starts the turn.
    pub(super) fn accept(&mut self, kind: TurnKind, id: Option<String>, cx: &mut Context) {
        if matches!(kind, TurnKind::Prompt(_)) {
            // A turn that the prompt has joined may be silent for a long time.
            self.look_up_soon(cx);
        }
        self.run.iter_mut().for_each(|run| run.accept(cx));
        (self.id, self.phase) = (id, Phase::Accepted { kind, begin_by: Some(self.begin_by(cx)), other_turn: None });
    }

    fn begin_by(&self, cx: &mut Context) -> Instant {
        let timeout = self.start_timeout(cx);
        cx.clock.after(timeout)
    }

    pub(super) fn start_timeout(&self, cx: &Context) -> Duration {
        self.run.as_ref().map_or(cx.limits.silence, |run| run.plan().silence).start_timeout
    }

    /// Whether a `turn/started` with this id is about this turn.
    pub(super) fn begins_as(&self, turn_id: &str) -> bool {
        match &self.phase {
            Phase::Accepted { kind: TurnKind::Review, .. } | Phase::Unnamed => true,
            Phase::Accepted { .. } => self.id.as_ref().is_none_or(|id| id == turn_id),
            Phase::Running { interrupt_id } => interrupt_id == turn_id || self.id.as_deref() == Some(turn_id),
            _ => false,
        }
    }

    pub(super) fn begin(&mut self, interrupt_id: &str) {
        self.id.get_or_insert_with(|| interrupt_id.to_owned());
        self.phase = Phase::Running { interrupt_id: interrupt_id.to_owned() };
        // An idle status seen before now was about the previous turn, and an interrupt sent before now came too early.
        self.doubts.thread_is_idle = false;
        self.doubts.look_up_at.take_if(|_| self.doubts.fatal_error.is_none());
        self.stop.iter_mut().for_each(|stop| stop.interrupt_sent = false);
    }

    /// The turn turns out to be one that has been running for a while.
    pub(super) fn begin_unannounced(&mut self, turn_id: &str) {
        (self.id, self.start) = (None, StartReport::Due);
        self.begin(turn_id);
    }

    /// A frame shows that the turn is at work, although its `turn/started` may be missing.
    pub(super) fn on_work(&mut self) {
        match (&mut self.phase, &self.id) {
            // A review's items precede the `turn/started` that gives the id to interrupt it with.
            (Phase::Accepted { kind: TurnKind::Review, begin_by, .. }, _) => *begin_by = None,
            (Phase::Accepted { .. }, Some(id)) => self.begin(&id.clone()),
            _ => {}
        }
    }

    /// The texts of the prompt, as long as it is not known which turn has taken it.
    pub(super) fn untaken_prompt(&self) -> Option<&[String]> {
        if let Phase::Accepted { kind: TurnKind::Prompt(texts), .. } = &self.phase { Some(texts) } else { None }
    }

    /// Another turn is running while the prompt waits. The prompt is either part of it, or comes after it.
    pub(super) fn on_other_turn(&mut self, turn_id: &str, cx: &mut Context) {
        if let Phase::Accepted { begin_by, other_turn, .. } = &mut self.phase {
            (*begin_by, *other_turn) = (None, Some(turn_id.to_owned()));
            self.run.iter_mut().for_each(|run| _ = run.on_activity(cx));
        }
    }

    /// A turn has ended without echoing the prompt.
    pub(super) fn on_other_turn_ended(&mut self, turn_id: &str, cx: &mut Context) {
        if !matches!(&self.phase, Phase::Accepted { other_turn: Some(other), .. } if other == turn_id) {
            return;
        }
        let deadline = self.begin_by(cx);
        if let Some(cause) = self.stop_cause().cloned() {
            let report_by = Some(cx.clock.after(cx.limits.stop_timeout));
            self.end(Status::Interrupted, Some(cause), report_by, cx);
        } else if let Phase::Accepted { begin_by, other_turn, .. } = &mut self.phase {
            (*begin_by, *other_turn) = (Some(deadline), None);
        }
    }

    pub(super) fn stop(&mut self, cause: Error, cx: &mut Context) {
        self.stop.get_or_insert_with(|| {
            let confirm_by = cx.clock.after(cx.limits.stop_timeout);
            Stop { cause, confirm_by, interrupt_sent: false, commands_ended: false }
        });
    }

    /// An interrupt may have been lost with the last link.
    pub(super) fn on_new_link(&mut self, cx: &mut Context) {
        if let Some(stop) = &mut self.stop {
            (stop.interrupt_sent, stop.confirm_by) = (false, cx.clock.after(cx.limits.stop_timeout));
        }
    }

    fn interrupt_id(&self) -> Option<&String> {
        match &self.phase {
            Phase::Running { interrupt_id } | Phase::Accepted { other_turn: Some(interrupt_id), .. } => {
                Some(interrupt_id)
            }
            _ => None,
        }
    }

    /// Whether the turn is being stopped, and has this id or is interrupted by it.
    pub(super) fn is_stopping_as(&self, turn_id: &str) -> bool {
        let interrupt_id = self.ending().map_or(self.interrupt_id(), |ending| ending.interrupt_id.as_ref());
        self.is_stopping() && self.id.iter().chain(interrupt_id).any(|id| id == turn_id)
    }

    /// The id to send an interrupt for, if one is due.
    pub(super) fn take_interrupt(&mut self) -> Option<String> {
        self.stop.as_ref().filter(|stop| !stop.interrupt_sent)?;
        let id = self.interrupt_id()?.clone();
        self.stop.as_mut()?.interrupt_sent = true;
        Some(id)
    }

    /// Whether the turn was stopped, and its commands are now to be ended. True only once.
    pub(super) fn take_commands_to_end(&mut self) -> bool {
        self.ending().is_some() && self.stop.as_mut().is_some_and(|stop| !mem::replace(&mut stop.commands_ended, true))
    }

    /// Gives the turn its ending, unless it has one.
    pub(super) fn end(&mut self, status: Status, error: Option<Error>, report_by: Option<Instant>, cx: &mut Context) {
        if self.ending().is_none() {
            cx.released.extend(self.held().into_iter().flat_map(|held| mem::take(&mut held.lines)));
            self.phase = Phase::Ended(Ending { status, error, interrupt_id: self.interrupt_id().cloned(), report_by });
        }
    }

    /// The turn has completed, but its run was stopped before it could repair the answer.
    pub(super) fn end_as_stopped(&mut self) {
        if let (Phase::Ended(ending), Some(stop)) = (&mut self.phase, &self.stop) {
            (ending.status, ending.error) = (Status::Interrupted, Some(stop.cause.clone()));
        }
    }

    /// Ends the turn at once, and tells Codex nothing. An ending that Codex has reported stands.
    pub(super) fn cut_off(&mut self, cause: &Error, cx: &mut Context) {
        let status = if cause.kind() == ErrorKind::Closed { Status::Interrupted } else { Status::Failed };
        self.end(status, Some(cause.clone()), None, cx);
        self.stop = None;
        if let Phase::Ended(ending) = &mut self.phase {
            ending.report_by = None;
        }
    }

    /// Takes the ending that Codex reports, from `bytes` of JSON. Fails if it is none that we know.
    pub(super) fn end_as_reported(
        &mut self,
        reported: &mut protocol::Turn,
        bytes: usize,
        cx: &mut Context,
    ) -> Result<(), Error> {
        let bytes_each = bytes / reported.items.len().max(1);
        reported.items.iter_mut().for_each(|item| self.tally.add_item(&item.take(), bytes_each));
        let (status, error) = match &reported.status {
            TurnStatus::Completed => (Status::Completed, None),
            TurnStatus::Interrupted => {
                self.stop(Error::new(ErrorKind::Interrupted, "Codex reported that the turn was interrupted"), cx);
                (Status::Interrupted, self.stop_cause().cloned())
            }
            TurnStatus::Failed => {
                let error = reported.error.as_ref().map(failure::of_turn).or(self.doubts.fatal_error.take());
                let silent = || Error::new(ErrorKind::TurnFailed, "Codex reported that the turn failed, and not why");
                (Status::Failed, Some(error.unwrap_or_else(silent)))
            }
            other => return Err(failure::protocol(&format!("it ended the turn with the status {:?}", other.as_str()))),
        };
        let report_by = Some(cx.clock.after(cx.limits.stop_timeout));
        self.end(status, error, report_by, cx);
        Ok(())
    }

    pub(super) fn on_thread_status(&mut self, is_idle: bool, cx: &mut Context) {
        if matches!(self.phase, Phase::Running { .. }) {
            self.doubts.thread_is_idle = is_idle;
            let is_doubtful = is_idle || self.doubts.fatal_error.is_some();
            self.doubts.look_up_at = is_doubtful.then(|| cx.clock.after(cx.limits.grace));
        }
    }

    pub(super) fn on_fatal_error(&mut self, error: Error, cx: &mut Context) {
        self.doubts.fatal_error = Some(error);
        self.look_up_soon(cx);
    }

    pub(super) fn look_up_soon(&mut self, cx: &mut Context) {
        self.doubts.look_up_at = Some(cx.clock.after(cx.limits.grace));
    }

    /// A look-up of the stored turn has shown no ending. Fails if none can be expected any more.
    pub(super) fn on_no_stored_ending(&mut self, is_in_progress: bool, cx: &mut Context) -> Result<(), Error> {
        if !self.doubts.thread_is_idle {
            // An error was not fatal after all. If the turn is dead even so, it will stall.
            return Ok(());
        }
        if is_in_progress && self.doubts.lookups + 1 < MAX_LOOKUPS {
            self.doubts.lookups += 1;
            self.look_up_soon(cx);
            return Ok(());
        }
        let unknown = || failure::protocol("the thread went idle, and the turn has no ending");
        Err(self.doubts.fatal_error.take().unwrap_or_else(unknown))
    }

    /// Looks at the deadlines of a turn that has not ended.
    pub(super) fn due(&mut self, cx: &mut Context) -> Option<Due> {
        let timed_out = |message| Some(Due::GiveUp(Error::new(ErrorKind::Timeout, message)));
        if self.ending().is_some() {
            return None;
        }
        if let Some(Stop { cause, .. }) = self.stop.as_ref().filter(|stop| cx.clock.poll_deadline(stop.confirm_by)) {
            return Some(Due::GiveUp(Error::new(
                cause.kind(),
                format!("{cause}. Codex did not confirm that the turn ended"),
            )));
        }
        match self.phase {
            Phase::Clearing { by, .. } if cx.clock.poll_deadline(by) => {
                return timed_out(
                    "what an earlier run left could not be stopped in time. Run it again, or raise `start_timeout`",
                );
            }
            Phase::Accepted { begin_by: Some(by), .. } if cx.clock.poll_deadline(by) => {
                return timed_out("Codex accepted the turn and never began it. Run it again, or raise `start_timeout`");
            }
            _ => {}
        }
        self.doubts.look_up_at.take_if(|at| cx.clock.poll_deadline(*at))?;
        match (&self.phase, &self.doubts.fatal_error) {
            (Phase::Accepted { .. }, Some(error)) => Some(Due::GiveUp(error.clone())),
            _ => Some(Due::LookUp),
        }
    }
}
