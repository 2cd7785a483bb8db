//! What the session's own turn has beyond a sub-agent's: a consumer, a status, and the caller's limits.

use std::{mem, sync::Arc, time::Duration};

use serde_json::value::RawValue;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{
    Audience, OWN, Purpose, Session,
    frames::Scope,
    steering::Steering,
    tally::MAX_TURNED_DOWN,
    turn::{Held, Turn, TurnKind},
};
use crate::{
    Error, ErrorKind, Event, OnStall, Outcome, Result, Sandbox, Status,
    engine::{
        backlog::{BacklogWriter, Delivery},
        calls::Outgoing,
        context::{Context, Waiter},
        failure,
        frame::{Frame, text_at},
        limits::{Patience, later},
        state::session_closed,
        subscribers::overflow,
    },
    event::Report,
    policy::Reach,
    protocol::{self, ItemStatus, RequestId, ServerNotification, ThreadItem, TurnStatus},
};

/// Names a run for the life of a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RunKey(pub(super) u64);

/// What the caller asks of a run, apart from what is sent to Codex.
#[derive(Clone, Debug)]
pub(crate) struct RunPlan {
    pub(crate) id: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) token_budget: Option<u64>,
    pub(crate) patience: Patience,
    pub(crate) raw_frames: bool,
}

impl RunPlan {
    pub(crate) fn new(patience: Patience) -> Self {
        Self { id: None, timeout: None, token_budget: None, patience, raw_frames: false }
    }
}

/// What a run's handles see. It reaches them without passing through the backlog.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Progress {
    pub(crate) status: Status,
    pub(crate) parked: Vec<RequestId>,
    /// Codex has accepted the turn.
    pub(crate) accepted: bool,
    pub(crate) turn_id: Option<String>,
    pub(crate) outcome: Option<Outcome>,
}

impl Progress {
    /// The part whose changes a handle reports.
    pub(crate) fn standing(&self) -> (Status, Vec<RequestId>) {
        (self.status, self.parked.clone())
    }

    /// The end of a run that turned out to have no turn.
    pub(crate) fn vanished() -> Self {
        let (status, error) = (Status::Failed, Some(failure::protocol("the turn that was under way can't be found")));
        Self {
            status,
            outcome: Some(Outcome(Arc::new(Report { status, error, ..Report::default() }))),
            ..Self::default()
        }
    }
}

/// What a handle to a run is made of.
pub(crate) type Watched = (RunKey, watch::Receiver<Progress>);

/// The request that starts a turn.
pub(crate) struct Kickoff {
    pub(crate) request: Outgoing,
    pub(crate) kind: TurnKind,
    /// `None` for a turn that has the session's settings.
    pub(crate) bounds: Option<Bounds>,
}

/// How far a turn's commands can go.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// Unasked.
    pub(crate) sandbox: Sandbox,
    /// Once approved.
    pub(crate) reach: Reach,
}

pub(crate) enum Reservation {
    Made(Watched),
    /// The last run is being wound up. Ask again when it is over.
    Soon(Watched),
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Caller,
    Codex,
    /// It was under way when the session was resumed.
    Elsewhere,
    /// This session saw it end, and the caller follows it again.
    Retold,
}

pub(super) struct Run {
    key: RunKey,
    origin: Origin,
    /// A `Run` stands for it.
    owned: bool,
    plan: RunPlan,
    backlog: Option<BacklogWriter>,
    /// Events were dropped, so the run must not end as a success.
    overflowed: bool,
    progress: watch::Sender<Progress>,
    accepted: bool,
    deadline: Option<Instant>,
    last_activity: Instant,
    stalled: bool,
    /// Codex's last notice of a retry, if nothing has happened since.
    pub(super) retrying: Option<Error>,
    pub(super) steering: Steering,
    /// Told whether the thread had a turn to adopt.
    on_adopted: Option<oneshot::Sender<Result<bool>>>,
}

impl Run {
    fn watched(&self) -> Watched {
        (self.key, self.progress.subscribe())
    }

    /// Whether its events also go to the session's subscribers.
    pub(super) fn is_shared(&self) -> bool {
        matches!(self.origin, Origin::Codex | Origin::Elsewhere)
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.accepted
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.origin == Origin::Elsewhere && !self.owned
    }

    pub(super) fn taps_frames(&self) -> bool {
        self.plan.raw_frames
    }

    pub(super) fn backlog(&mut self) -> Option<&mut BacklogWriter> {
        self.backlog.as_mut().filter(|_| !self.overflowed)
    }
}

impl Session {
    fn begin_run(&mut self, origin: Origin, kind: TurnKind, plan: RunPlan, cx: &mut Context) -> &mut Run {
        let turn = Turn::new(kind, cx);
        let run = Run {
            key: RunKey(turn.serial),
            origin,
            owned: false,
            backlog: None,
            overflowed: false,
            progress: watch::Sender::default(),
            accepted: origin != Origin::Caller,
            deadline: plan.timeout.map(|timeout| cx.clock.after(timeout)),
            last_activity: cx.clock.now,
            stalled: false,
            retrying: None,
            steering: Steering::new(origin == Origin::Caller),
            on_adopted: None,
            plan,
        };
        self.threads[OWN].begin(turn);
        self.run.insert(run)
    }

    /// Claims the session for a run. Nothing is sent until [`launch`](Self::launch).
    pub(crate) fn reserve(&mut self, plan: &RunPlan, cx: &mut Context) -> Result<Reservation> {
        if self.is_closing() {
            return Err(session_closed());
        }
        if let Some((run, turn)) = self.run.as_ref().zip(self.threads[OWN].turn.as_ref()) {
            return if turn.is_winding_up() { Ok(Reservation::Soon(run.watched())) } else { Err(busy()) };
        }
        self.setup.trace.begin_run(plan.id.as_deref());
        let run = self.begin_run(Origin::Caller, TurnKind::Prompt, plan.clone(), cx);
        run.owned = true;
        Ok(Reservation::Made(run.watched()))
    }

    pub(crate) fn launch(
        &mut self,
        key: RunKey,
        Kickoff { request, kind, bounds }: Kickoff,
        backlog: Option<BacklogWriter>,
        cx: &mut Context,
    ) {
        let Some((run, turn)) = self.own_run(key) else { return };
        (run.backlog, turn.kind, turn.held) = (backlog, kind, Some(Held::default()));
        self.threads[OWN].unwanted = None;
        self.set_bounds(bounds.or(self.resting.bounds));
        self.setup.trace.launch(&request);
        cx.call(request, self.waiter(Purpose::Start(key.0)), None);
    }

    pub(super) fn own_run(&mut self, key: RunKey) -> Option<(&mut Run, &mut Turn)> {
        self.run.as_mut().filter(|run| run.key == key).zip(self.threads[OWN].turn.as_mut())
    }

    pub(super) fn on_start_reply(&mut self, serial: u64, reply: Result<&RawValue>, cx: &mut Context) {
        let id = reply.as_ref().ok().and_then(|reply| text_at(reply.get(), &["turn", "id"]));
        let Some((_, turn)) = self.own_run(RunKey(serial)) else {
            // The run was given up. Its turn is interrupted when it begins, and never taken for the next run's.
            return self.threads[OWN].ended.extend(id);
        };
        let needs_id = turn.kind != TurnKind::Announced;
        let id = match reply {
            Err(refusal) if refusal.rpc().is_some() => {
                let cause = turn.stop.as_ref().map_or(refusal, |stop| stop.cause.clone());
                return self.cut_off(OWN, &cause, cx);
            }
            Err(error) => return self.give_up(OWN, error, cx),
            Ok(_) => id.filter(|_| needs_id),
        };
        if needs_id && id.as_ref().is_none_or(|id| self.threads[OWN].ended.contains(id)) {
            return self.give_up(OWN, failure::protocol("it did not give the turn a new id"), cx);
        }
        let Some((run, turn)) = self.own_run(RunKey(serial)) else { return };
        (run.accepted, run.last_activity, turn.id) = (true, cx.clock.now, id);
        turn.start_by = Some(cx.clock.after(run.plan.patience.start_timeout));
        cx.replay.extend(self.take_held());
    }

    /// The frames that waited for the turn's id. A turn of Codex's own may have come and gone among them.
    fn take_held(&mut self) -> Vec<String> {
        let thread = &mut self.threads[OWN];
        let Some(turn) = &mut thread.turn else { return Vec::new() };
        let held = turn.held.take().unwrap_or_default().lines;
        let over = held.iter().filter_map(|line| turn_ended_by(line));
        thread.ended.extend(over.filter(|over| turn.id.as_ref().is_some_and(|id| id != over)));
        held
    }

    pub(super) fn begin_unasked_turn(&mut self, place: usize, kind: TurnKind, cx: &mut Context) {
        if place == OWN {
            self.set_bounds(self.resting.bounds);
            self.begin_run(Origin::Codex, kind, RunPlan::new(cx.limits.patience), cx);
        } else {
            self.threads[place].begin(Turn::new(kind, cx));
        }
    }

    /// Makes the thread's latest turn the run. Its frames wait until the stored turn has told us its id.
    pub(crate) fn adopt_stored_turn(&mut self, cx: &mut Context) {
        self.begin_run(Origin::Elsewhere, TurnKind::Adopted, RunPlan::new(cx.limits.patience), cx);
        if let Some(turn) = &mut self.threads[OWN].turn {
            turn.held = Some(Held::default());
        }
        self.look_up(OWN, cx);
    }

    pub(super) fn on_adopted_turn(&mut self, stored: Result<Option<&mut protocol::Turn>>, cx: &mut Context) {
        let Some((run, turn)) = self.run.as_mut().zip(self.threads[OWN].turn.as_mut()) else { return };
        if let Some(replier) = run.on_adopted.take() {
            _ = replier.send(stored.as_ref().map(Option::is_some).map_err(Error::clone));
        }
        turn.id = stored.as_ref().ok().and_then(|stored| Some(stored.as_ref()?.id.clone()));
        let mut held = self.take_held();
        let Ok(Some(stored)) = stored else {
            (self.run, self.threads[OWN].turn) = (None, None);
            return cx.replay.extend(held);
        };
        let bytes = cx.frame_bytes / stored.items.len().max(1);
        for item in mem::take(&mut stored.items).iter_mut().map(ThreadItem::take) {
            let thread = &mut self.threads[OWN];
            match &mut thread.turn {
                Some(turn) if item.status() != Some(ItemStatus::InProgress) => turn.tally.add_item(&item, bytes),
                _ => thread.items.start(&item),
            }
        }
        // A subscriber who follows each turn that starts would otherwise follow this one for ever.
        if let Some(run) = self.run.as_mut().filter(|_| self.threads[OWN].ended.contains(&stored.id)) {
            run.origin = Origin::Retold;
        }
        self.note_work(OWN, cx);
        self.announce_start(OWN, cx);
        if stored.status != TurnStatus::InProgress {
            // The turn's last frames go before its stored ending, and a next turn's after it.
            for line in held.extract_if(.., |line| Frame::decode(line).turn_id() == Some(&stored.id)) {
                cx.frame_bytes = line.len();
                self.receive(Frame::decode(&line), &line, cx);
            }
            if self.scope_of(OWN, &stored.id) == Scope::Turn {
                self.on_ending(OWN, stored, cx);
            }
        }
        cx.replay.extend(held);
    }

    /// Gives the caller the turn that has no owner, or else the latest turn. `found` is told whether there is one.
    pub(crate) fn follow(
        &mut self,
        backlog: BacklogWriter,
        found: oneshot::Sender<Result<bool>>,
        cx: &mut Context,
    ) -> Result<Watched> {
        if self.is_closing() {
            return Err(session_closed());
        }
        if self.run.is_none() {
            self.adopt_stored_turn(cx);
        }
        let turn_id = self.threads[OWN].turn.as_ref().and_then(|turn| turn.id.clone());
        let so_far = self.open_request_events();
        let run = self.run.as_mut().filter(|run| !run.owned).ok_or_else(busy)?;
        run.owned = true;
        let backlog = run.backlog.insert(backlog);
        match turn_id {
            None => run.on_adopted = Some(found),
            Some(turn_id) => {
                backlog.push(Event::Started { turn_id }, 0);
                _ = found.send(Ok(true));
            }
        }
        so_far.into_iter().for_each(|event| backlog.push(event, 0));
        let status = run.progress.borrow().status;
        if status != Status::Running {
            backlog.push(Event::Status(status), 0);
        }
        Ok(run.watched())
    }

    pub(crate) fn current_run(&self) -> Option<Watched> {
        self.run.as_ref().map(Run::watched)
    }

    pub(crate) fn has_run(&self, key: RunKey) -> bool {
        self.run.as_ref().is_some_and(|run| run.key == key)
    }

    pub(crate) fn stop_run(&mut self, cause: Error, cx: &mut Context) {
        let Some((run, turn)) = self.run.as_ref().zip(self.threads[OWN].turn.as_ref()) else { return };
        // A start that is still queued, or waits to be tried again, must not begin a turn that nobody wants.
        let is_start =
            |waiter: &_| matches!(waiter, Waiter::Session(_, Purpose::Start(serial)) if *serial == run.key.0);
        if run.accepted || turn.held.is_some() && !cx.calls.retract(&is_start) {
            self.stop(OWN, cause, cx);
        } else {
            self.cut_off(OWN, &cause, cx);
        }
    }

    pub(super) fn note_activity(&mut self, cx: &mut Context) {
        let Some(run) = &mut self.run else { return };
        (run.last_activity, run.retrying) = (cx.clock.now, None);
        if run.stalled && self.threads[OWN].turn.as_ref().is_some_and(|turn| !turn.is_winding_up()) {
            run.stalled = false;
            cx.clock.after(run.plan.patience.stall_timeout);
            self.publish_progress(cx);
        }
    }

    /// Holds the run to the caller's limits.
    pub(super) fn watch_run(&mut self, cx: &mut Context) {
        let Some((run, turn)) = self.run.as_mut().zip(self.threads[OWN].turn.as_ref()) else { return };
        if turn.is_winding_up() {
            return;
        }
        let Patience { stall_timeout, on_stall, .. } = run.plan.patience;
        let used = (turn.tally.report.usage + turn.tally.report.agent_usage).total_tokens;
        // While a request is open, it is Codex that waits for us.
        let waiting_for_codex = run.accepted && self.requests.is_empty();
        run.stalled |= waiting_for_codex && cx.clock.passed(later(run.last_activity, stall_timeout));
        let retrying = |kind, limit| run.retrying.as_ref().map(|notice| failure::while_retrying(kind, limit, notice));
        let cause = if let Some(timeout) =
            run.plan.timeout.filter(|_| run.deadline.is_some_and(|at| cx.clock.passed(at)))
        {
            let message =
                format!("the run was interrupted after {timeout:?}. Raise `RunBuilder::timeout` to let it finish");
            retrying(ErrorKind::Timeout, timeout).unwrap_or_else(|| Error::new(ErrorKind::Timeout, message))
        } else if let Some(budget) = run.plan.token_budget.filter(|&budget| used > budget) {
            let message =
                format!("the run was interrupted after {used} tokens. Raise its budget of {budget} to let it finish");
            Error::new(ErrorKind::TokenBudget, message)
        } else if turn.tally.bytes > cx.limits.max_backlog_bytes {
            let message = "the run was interrupted because its denials and failures outgrew `max_backlog_bytes`";
            Error::new(ErrorKind::Overflow, message)
        } else if turn.tally.is_flooded() {
            let message = format!(
                "the run was interrupted after {MAX_TURNED_DOWN} of its requests were denied or refused. See its \
                 outcome for what Codex kept asking"
            );
            Error::new(ErrorKind::Overflow, message)
        } else if run.stalled && on_stall == OnStall::Interrupt && !run.is_foreign() {
            let message = format!(
                "the run was interrupted after {stall_timeout:?} with no activity. Check that the model can be reached, \
                 or raise `stall_timeout`"
            );
            retrying(ErrorKind::Stalled, stall_timeout).unwrap_or_else(|| Error::new(ErrorKind::Stalled, message))
        } else {
            return;
        };
        self.stop_run(cause, cx);
    }

    pub(super) fn publish_progress(&mut self, cx: &mut Context) {
        let Some((run, turn)) = self.run.as_ref().zip(self.threads[OWN].turn.as_ref()) else { return };
        let parked: Vec<_> = self.parked().map(|request| request.id().clone()).collect();
        let status = match (parked.is_empty(), run.stalled) {
            (false, _) => Status::Blocked,
            (true, true) => Status::Stalled,
            (true, false) => Status::Running,
        };
        let before = {
            let seen = run.progress.borrow();
            let same =
                (seen.status, &seen.parked, seen.accepted, &seen.turn_id) == (status, &parked, run.accepted, &turn.id);
            if same {
                return;
            }
            seen.status
        };
        run.progress.send_replace(Progress {
            status,
            parked,
            accepted: run.accepted,
            turn_id: turn.id.clone(),
            outcome: None,
        });
        if status != before {
            self.emit(OWN, Audience::Run, Event::Status(status), cx);
        }
    }

    /// Returns whether the backlog overflowed just now.
    pub(super) fn deliver_run(&mut self, cx: &mut Context) -> bool {
        let budget = cx.limits.max_backlog_bytes;
        let Some(run) = &mut self.run else { return false };
        match run.backlog().map(|backlog| backlog.deliver(budget)) {
            Some(Delivery::NobodyReads) => run.backlog = None,
            Some(Delivery::OverBudget) => {
                run.overflowed = true;
                self.stop(OWN, overflow(budget), cx);
                return true;
            }
            Some(Delivery::Fine) | None => {}
        }
        false
    }

    /// Whether nothing more is due before the run's ending is told.
    pub(super) fn run_may_finish(&self) -> bool {
        let stopping = self.threads[OWN].turn.as_ref().is_some_and(|turn| turn.stop.is_some());
        let agents_working = self.threads[OWN + 1..].iter().any(|thread| thread.turn.is_some());
        !(stopping && agents_working) && self.run.as_ref().is_none_or(|run| run.steering.is_settled())
    }

    pub(super) fn finish_run(&mut self, mut report: Report, cx: &mut Context) {
        // The turn goes on at the server, where the model may yet see a steer.
        let goes_on =
            !cx.traits.spawned && report.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::ConnectionLost);
        let lost = self.run.as_mut().filter(|_| !goes_on).map(|run| run.steering.take_lost()).unwrap_or_default();
        lost.into_iter().for_each(|input| self.emit(OWN, Audience::Run, Event::SteerLost(input), cx));
        let Some(run) = self.run.take() else { return };
        if run.overflowed {
            report.status = if report.status == Status::Completed { Status::Failed } else { report.status };
            report.error = Some(overflow(cx.limits.max_backlog_bytes));
        }
        report.running_agents = self.working_agents();
        report.id.clone_from(&run.plan.id);
        let (status, turn_id, bytes) = (report.status, report.turn_id.clone(), report.text.len());
        let outcome = Outcome(Arc::new(report));
        self.setup.trace.observe(&Event::Finished(outcome.clone()));
        if run.is_shared() {
            self.subscribers.push(&Event::Finished(outcome.clone()), bytes);
        }
        let last =
            Progress { status, parked: Vec::new(), accepted: run.accepted, turn_id, outcome: Some(outcome.clone()) };
        run.progress.send_replace(last);
        if let Some(mut backlog) = run.backlog {
            backlog.push(Event::Finished(outcome), bytes);
        }
    }
}

fn turn_ended_by(line: &str) -> Option<String> {
    let frame = Frame::decode(line);
    let is_ending = matches!(&frame, Frame::Notification(it) if matches!(**it, ServerNotification::TurnCompleted(_)));
    frame.turn_id().filter(|_| is_ending).map(str::to_owned)
}

fn busy() -> Error {
    let message = "the session already has a run. Wait for it, steer it or interrupt it, or open another session";
    Error::new(ErrorKind::Busy, message)
}
