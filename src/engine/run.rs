//! What the session's own turn has beyond a sub-agent's: a reader, a status, and the caller's limits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Context, Effect, Job, Note, OnStall, Repairs, SessionKey, SilenceLimits, StreamKey, Ticket, TurnKey,
    feed::{Feed, overflow},
    repair::Next,
    steering::Steering,
    tally::{MAX_TURNED_DOWN, Tally},
};
use crate::{
    Error, ErrorKind, Event, Outcome, Result, Status,
    event::{CostBudget, Report, backlog::Delivery},
    protocol::RequestId,
    rpc::{failure, later},
};

/// What the caller asks of a run, apart from what is sent to Codex.
#[derive(Clone, Debug)]
pub(crate) struct RunPlan {
    pub(crate) id: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) token_budget: Option<u64>,
    pub(crate) cost_budget: Option<CostBudget>,
    pub(crate) silence: SilenceLimits,
    pub(crate) raw_frames: bool,
    /// The run has not completed unless a [`Job::CheckAnswer`] passes.
    pub(crate) checks_answer: bool,
}

impl RunPlan {
    pub(crate) fn new(silence: SilenceLimits) -> Self {
        Self {
            id: None,
            timeout: None,
            token_budget: None,
            cost_budget: None,
            silence,
            raw_frames: false,
            checks_answer: false,
        }
    }
}

/// What a run's handles see. It reaches them without waiting for anybody to read the run's events.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Progress {
    pub(crate) status: Status,
    pub(crate) parked: Vec<RequestId>,
    /// Codex has accepted the turn.
    pub(crate) accepted: bool,
    pub(crate) turn_id: Option<String>,
    pub(crate) outcome: Option<Outcome>,
}

/// How the session came by the turn. [`Holder`] says whether a caller has a `Run` for it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The session's caller started it.
    Caller,
    /// It began unasked while the session was watching, as a goal's turn does.
    Announced,
    /// It was looked up, and no other client can be at work on it.
    Stored,
    /// It was found under way on a server that has other clients.
    AnotherClient,
    /// The session saw it end, and the caller follows it again.
    Repeated,
}

impl Origin {
    pub(super) fn of_stored_turn(is_under_way: bool, cx: &Context) -> Self {
        if is_under_way && !cx.peer.spawned { Self::AnotherClient } else { Self::Stored }
    }
}

/// Who has a `Run` for the turn, whoever started it.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Nobody,
    /// A caller waits to hear whether there is a turn to follow.
    Waiting(Ticket),
    Caller,
}

pub(super) struct RunState {
    pub(super) origin: Origin,
    pub(super) steering: Steering,
    pub(super) repairs: Option<Repairs>,
    /// The model has yet to read the untrusted text that the run began with.
    pub(super) has_unread_text: bool,
    holder: Holder,
    plan: RunPlan,
    /// `None` if nobody reads the run's events.
    feed: Option<Feed>,
    /// Events are being dropped, so the run must not end as a success.
    overflowed: bool,
    /// What the handles were last told.
    published: Progress,
    accepted: bool,
    deadline: Option<Instant>,
    last_activity: Instant,
    stalled: bool,
    /// Codex's last notice of a retry, if nothing has happened since.
    retrying: Option<Error>,
}

impl RunState {
    pub(super) fn new(origin: Origin, plan: RunPlan, cx: &mut Context) -> Self {
        Self {
            origin,
            steering: Steering::new(origin == Origin::Caller),
            holder: if origin == Origin::Caller { Holder::Caller } else { Holder::Nobody },
            repairs: None,
            has_unread_text: false,
            feed: None,
            overflowed: false,
            published: Progress::default(),
            accepted: origin != Origin::Caller,
            deadline: plan.timeout.map(|timeout| cx.clock.after(timeout)),
            last_activity: cx.clock.now(),
            stalled: false,
            retrying: None,
            plan,
        }
    }

    pub(super) fn plan(&self) -> &RunPlan {
        &self.plan
    }

    /// Whether its events also go to the session's subscribers.
    pub(super) fn goes_to_subscribers(&self) -> bool {
        matches!(self.origin, Origin::Announced | Origin::Stored | Origin::AnotherClient)
    }

    /// Whether it is another client's to answer and to stop, since nobody here has taken it over.
    pub(super) fn is_another_clients(&self) -> bool {
        self.origin == Origin::AnotherClient && self.holder != Holder::Caller
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.accepted
    }

    pub(super) fn accept(&mut self, cx: &Context) {
        (self.accepted, self.last_activity) = (true, cx.clock.now());
    }

    pub(super) fn status(&self) -> Status {
        self.published.status
    }

    pub(super) fn add_reader(&mut self, session: SessionKey, cx: &mut Context) -> StreamKey {
        self.feed.insert(Feed::new(Some(session), cx)).key()
    }

    /// Where the run's events go, as long as they are wanted.
    pub(super) fn feed(&mut self) -> Option<&mut Feed> {
        self.feed.as_mut().filter(|_| !self.overflowed)
    }

    /// Returns the reason to stop the run, if its reader has fallen too far behind.
    pub(super) fn on_failed_delivery(
        &mut self,
        stream: StreamKey,
        delivery: Delivery,
        cx: &mut Context,
    ) -> Option<Error> {
        self.feed.as_ref().filter(|feed| feed.key() == stream)?;
        if delivery == Delivery::NobodyReads {
            self.feed.take()?.end(cx);
            return None;
        }
        self.overflowed = true;
        Some(overflow(cx.limits.max_backlog_bytes))
    }

    /// Lets a caller wait to follow the run. Returns `None` if it is taken.
    pub(super) fn add_follower(&mut self, cx: &mut Context) -> Option<Ticket> {
        let ticket = (self.holder == Holder::Nobody).then(|| cx.ticket())?;
        self.holder = Holder::Waiting(ticket);
        Some(ticket)
    }

    /// Ends the wait of the caller who wants to follow the run, if there is one.
    pub(super) fn tell_follower(&mut self, found: Result<()>, cx: &mut Context) {
        let Holder::Waiting(ticket) = self.holder else { return };
        self.holder = if found.is_ok() { Holder::Caller } else { Holder::Nobody };
        self.feed.take_if(|_| found.is_err()).into_iter().for_each(|feed| feed.end(cx));
        cx.finish(ticket, found);
    }

    /// The caller who was given this stream has stopped waiting, and never got a `Run`.
    pub(super) fn remove_follower(&mut self, stream: StreamKey, cx: &mut Context) {
        if let Some(feed) = self.feed.take_if(|feed| feed.key() == stream) {
            self.tell_follower(Ok(()), cx);
            self.holder = Holder::Nobody;
            feed.end(cx);
        }
    }

    /// Returns whether this ends a stall.
    pub(super) fn on_activity(&mut self, cx: &mut Context) -> bool {
        (self.last_activity, self.retrying) = (cx.clock.now(), None);
        let ends_stall = self.stalled && (self.plan.silence.on_stall == OnStall::Report || self.is_another_clients());
        if ends_stall {
            self.stalled = false;
            cx.clock.after(self.plan.silence.stall_timeout);
        }
        ends_stall
    }

    pub(super) fn on_retry(&mut self, notice: Error) {
        self.retrying = Some(notice);
    }

    /// Holds the run to the caller's limits, and returns the reason to stop it if it has passed one.
    ///
    /// While `has_open_requests`, it is Codex that waits for us, so silence is no stall.
    pub(super) fn check_limits(&mut self, tally: &Tally, has_open_requests: bool, cx: &mut Context) -> Option<Error> {
        let SilenceLimits { stall_timeout, on_stall, .. } = self.plan.silence;
        let used = (tally.report.usage + tally.report.agent_usage).total_tokens;
        self.stalled |=
            self.accepted && !has_open_requests && cx.clock.poll_deadline(later(self.last_activity, stall_timeout));
        let is_late = self.deadline.is_some_and(|deadline| cx.clock.poll_deadline(deadline));
        let out_of_time = |kind, limit, message| match &self.retrying {
            Some(notice) => failure::while_retrying(kind, limit, notice),
            None => Error::new(kind, message),
        };
        Some(if let Some(timeout) = self.plan.timeout.filter(|_| is_late) {
            let message =
                format!("the run was interrupted after {timeout:?}. Raise `RunBuilder::timeout` to let it finish");
            out_of_time(ErrorKind::Timeout, timeout, message)
        } else if let Some(budget) = self.plan.token_budget.filter(|&budget| used > budget) {
            let message =
                format!("the run was interrupted after {used} tokens. Raise its budget of {budget} to let it finish");
            Error::new(ErrorKind::TokenBudget, message)
        } else if self.plan.token_budget.is_some() && tally.report.lacks_usage {
            let message = "the run was interrupted because the provider reports no usage to hold it to its budget. Use \
                           `timeout` instead";
            Error::new(ErrorKind::TokenBudget, message)
        } else if let Some(cause) = self.plan.cost_budget.as_ref().and_then(|budget| budget.exceeded_by(&tally.report))
        {
            cause
        } else if tally.bytes > cx.limits.max_backlog_bytes {
            let message = "the run was interrupted because its denials and failures outgrew `max_backlog_bytes`";
            Error::new(ErrorKind::Overflow, message)
        } else if tally.is_flooded() {
            let message = format!(
                "the run was interrupted after {MAX_TURNED_DOWN} of its requests were denied or refused. See its \
                 outcome for what Codex kept asking"
            );
            Error::new(ErrorKind::Overflow, message)
        } else if self.stalled && on_stall == OnStall::Interrupt && !self.is_another_clients() {
            let message = format!(
                "the run was interrupted after {stall_timeout:?} with no activity. Check that the model can be reached, \
                 or raise `stall_timeout`"
            );
            out_of_time(ErrorKind::Stalled, stall_timeout, message)
        } else {
            return None;
        })
    }

    /// Tells the handles what has changed. Returns the status, if that has.
    pub(super) fn publish(
        &mut self,
        key: TurnKey,
        turn_id: Option<&String>,
        parked: Vec<RequestId>,
        cx: &mut Context,
    ) -> Option<Status> {
        let status = match (parked.is_empty(), self.stalled) {
            (false, _) => Status::Blocked,
            (true, true) => Status::Stalled,
            (true, false) => Status::Running,
        };
        let last = &self.published;
        if (last.status, &last.parked, last.accepted, last.turn_id.as_ref())
            == (status, &parked, self.accepted, turn_id)
        {
            return None;
        }
        let is_new = status != last.status;
        self.published = Progress { status, parked, accepted: self.accepted, turn_id: turn_id.cloned(), outcome: None };
        cx.effects.push(Effect::Progress(key, self.published.clone()));
        is_new.then_some(status)
    }

    /// What becomes of the run now that its turn has completed. `None` if it was not to repair its answer.
    pub(super) fn after_completion(&mut self) -> Option<Next> {
        let next = self.repairs.as_mut()?.next();
        self.plan.checks_answer = !matches!(next, Next::Finish { has_passed: true });
        Some(next)
    }

    /// Ends the run, and returns its outcome unless that has to wait for the answer to be checked.
    pub(super) fn conclude(
        mut self,
        key: TurnKey,
        mut report: Report,
        session: SessionKey,
        is_traced: bool,
        cx: &mut Context,
    ) -> Option<Outcome> {
        let traced = is_traced.then_some(session);
        if self.overflowed {
            report.fail(overflow(cx.limits.max_backlog_bytes));
        }
        // Else each short run would pass its budget unmeasured.
        let budget = self.plan.cost_budget.as_ref().filter(|_| report.lacks_usage && report.error.is_none());
        if let Some(cause) = budget.and_then(|budget| budget.exceeded_by(&report)) {
            report.fail(cause);
        }
        if report.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::SignIn) {
            cx.supervision.on_login_refused();
        }
        report.id = self.plan.id.take();
        cx.effects.extend(traced.map(|session| Effect::Trace(Some(session), Note::RunOver(key))));
        let follower = if let Holder::Waiting(ticket) = self.holder { Some(ticket) } else { None };
        let mut conclusion = Conclusion { key, report, feed: self.feed, accepted: self.accepted, follower, traced };
        if !self.plan.checks_answer || conclusion.report.status != Status::Completed {
            return Some(conclusion.announce(Ok(()), cx));
        }
        conclusion.feed.iter_mut().for_each(|feed| feed.flush(cx));
        cx.start(Job::CheckAnswer(session, key, conclusion.report.text.clone()));
        cx.unchecked.insert(key, conclusion);
        None
    }
}

/// A run whose turn is over, with the handles and the stream that have yet to learn its outcome.
pub(super) struct Conclusion {
    key: TurnKey,
    report: Report,
    feed: Option<Feed>,
    accepted: bool,
    follower: Option<Ticket>,
    traced: Option<SessionKey>,
}

impl Conclusion {
    /// Gives every view of the run the same outcome. `verdict` is the result of checking its final answer.
    pub(super) fn announce(mut self, verdict: Result<()>, cx: &mut Context) -> Outcome {
        if let Err(error) = verdict {
            self.report.fail(error);
        }
        let (status, turn_id) = (self.report.status, self.report.turn_id.clone());
        let found = self.report.error.clone().filter(|_| turn_id.is_none()).map_or(Ok(()), Err);
        let outcome = Outcome(Arc::new(self.report));
        cx.effects.extend(self.traced.map(|key| Effect::Trace(Some(key), Note::Outcome(self.key, outcome.clone()))));
        let last =
            Progress { status, parked: Vec::new(), accepted: self.accepted, turn_id, outcome: Some(outcome.clone()) };
        cx.effects.push(Effect::Progress(self.key, last));
        if let Some(mut feed) = self.feed {
            feed.push(Event::Finished(outcome.clone()), outcome.text().len());
            feed.end(cx);
        }
        if let Some(ticket) = self.follower {
            cx.finish(ticket, found);
        }
        outcome
    }
}
