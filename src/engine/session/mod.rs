//! One session. Its parts each own their state; this module passes between them what each has to know.
//!
//! The inputs come in through [`calls`], [`frames`] and [`follow`]. What follows from them is decided here.

mod calls;
mod follow;
mod frames;
mod reattach;
mod repairing;

use std::{mem, path::PathBuf, sync::Arc, task::Poll};

pub(crate) use self::calls::Reservation;
use super::{
    Bounds, Context, Effect, Note, Opening, SessionKey, Ticket,
    agents::{OWN, Place, Threads},
    context::{Purpose, Waiter},
    feed::Subscribers,
    leftovers::{Leftovers, stop_wider_agents},
    log_feed::LogFeed,
    rejoin::EarlierAgents,
    requests::{Asker, Change, Requests},
    run::RunState,
    settings::OwnSettings,
    tally::Tally,
    thread::Scope,
    turn::{Phase, Turn},
    warnings::Warnings,
};
use crate::{Error, ErrorKind, Event, Outcome, event::Report, policy::Reach, protocol::ThreadUnsubscribeParams};

pub(crate) struct SessionState {
    key: SessionKey,
    cwd: PathBuf,
    /// What an approved command gains in the latest turn.
    reach: Reach,
    is_resumed: bool,
    is_traced: bool,
    stage: Stage,
    attachment: reattach::Attachment,
    is_listed_as_changed: bool,
    threads: Threads,
    earlier_agents: EarlierAgents,
    leftovers: Leftovers,
    requests: Requests,
    own_settings: OwnSettings,
    warnings: Warnings,
    subscribers: Subscribers,
    log: Option<LogFeed>,
    on_closed: Vec<Ticket>,
}

enum Stage {
    Open,
    /// Its turns are being stopped, for this reason.
    Stopping(Error),
    /// Its threads are being unsubscribed from, and this many replies are still due.
    Releasing(usize),
}

/// Where an event goes.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    /// The run, if there is one; else the session's subscribers.
    Run,
    Session,
}

impl Audience {
    /// Late frames of the session's own turns are never shown as the run's. A sub-agent's are, under its name.
    fn of(place: Place, scope: Scope) -> Self {
        if scope == Scope::OtherTurn && place == OWN { Self::Session } else { Self::Run }
    }
}

/// # Opening and closing
impl SessionState {
    pub(super) fn new(
        key: SessionKey,
        thread_id: Arc<str>,
        opening: &Opening,
        is_active: bool,
        cx: &mut Context,
    ) -> Self {
        let is_resumed = opening.resumes.is_some();
        let mut session = Self {
            key,
            cwd: opening.cwd.clone(),
            reach: opening.reach,
            is_resumed,
            is_traced: opening.traced,
            stage: Stage::Open,
            attachment: Default::default(),
            is_listed_as_changed: false,
            threads: Threads::new(key, thread_id.clone(), cx),
            earlier_agents: EarlierAgents::default(),
            leftovers: Leftovers::new(is_resumed && !cx.peer.spawned),
            requests: Requests::new(key),
            own_settings: OwnSettings::default(),
            warnings: Warnings::default(),
            subscribers: Subscribers::default(),
            log: opening.log_bytes.map(|bytes| LogFeed::new(key, bytes)),
            on_closed: Vec::new(),
        };
        session.trace(|| Some(Note::Opened { thread_id }), cx);
        if is_active {
            session.look_for_turn(true, cx);
        }
        session
    }

    pub(super) fn close(&mut self, cause: Error, cx: &mut Context) {
        if self.is_closing() {
            return;
        }
        if self.run().is_some_and(|run| run.is_another_clients()) {
            let theirs = self.threads.leave_to_another_client();
            self.cut_off(|place| theirs.contains(&place), &cause, cx);
        } else if let Some(Phase::LookingUp { thread_is_active: false, .. }) =
            self.threads[OWN].turn.as_ref().map(Turn::phase)
        {
            self.forget_turn(Err(cause.clone()), cx);
        }
        self.stage = Stage::Stopping(cause);
    }

    pub(super) fn tell_when_closed(&mut self, tickets: impl IntoIterator<Item = Ticket>) {
        self.on_closed.extend(tickets);
    }

    fn release(&mut self, cx: &mut Context) {
        self.requests.close_all(cx);
        self.report_requests(cx);
        self.earlier_agents.give_up(cx);
        for place in self.threads.places() {
            let thread = &mut self.threads[place];
            if thread.commands.may_be_running() {
                thread.end_commands(cx);
            }
            cx.call_urgently(&ThreadUnsubscribeParams::new(&*thread.id), thread.waiter(Purpose::Unsubscribe));
        }
        self.stage = Stage::Releasing(self.thread_count());
    }

    /// Ends the session's streams, and our side of these threads. It tells Codex nothing.
    fn cut_off(&mut self, which: impl Fn(Place) -> bool, cause: &Error, cx: &mut Context) {
        self.requests.forget(&which, cx);
        self.threads.places().filter(|&place| which(place)).for_each(|place| self.cut_off_turn(place, cause, cx));
        self.report_requests(cx);
        self.subscribers.end(cause, cx);
    }

    /// The end of the session, because it has closed or because the connection is gone.
    pub(super) fn discard(mut self, cause: &Error, cx: &mut Context) {
        self.cut_off(|_| true, cause, cx);
        self.threads.places().for_each(|place| _ = cx.routes.remove(&self.threads[place].id));
        self.log.iter_mut().for_each(|log| log.end(cause, cx));
        cx.effects.push(Effect::Forget(self.key));
        self.on_closed.into_iter().for_each(|ticket| cx.finish(ticket, Ok(())));
    }

    pub(super) fn is_closing(&self) -> bool {
        !matches!(self.stage, Stage::Open)
    }

    pub(super) fn is_stopping(&self) -> bool {
        matches!(self.stage, Stage::Stopping(_))
    }

    fn is_releasing(&self) -> bool {
        matches!(self.stage, Stage::Releasing(_))
    }

    pub(super) fn is_closed(&self) -> bool {
        let is_ending_commands = || self.threads.places().any(|place| self.threads[place].commands.are_being_ended());
        matches!(self.stage, Stage::Releasing(0)) && !self.leftovers.is_unloading() && !is_ending_commands()
    }

    pub(super) fn thread_count(&self) -> usize {
        self.threads.places().len()
    }
}

/// # What follows from a change
impl SessionState {
    /// Does whatever is due. It is called after every change and on every alarm, and is safe to call at any time.
    pub(super) fn advance(&mut self, cx: &mut Context) {
        if !self.is_attached() {
            return self.advance_detached(cx);
        }
        // One turn's end may be what another has waited for.
        while self.advance_turns(cx) {}
        self.publish_progress(cx);
        match self.stage {
            Stage::Open => self.own_settings.restore_if_due(self.threads[OWN].turn.as_ref(), cx),
            Stage::Stopping(_) if self.threads.places().all(|place| self.threads[place].turn.is_none()) => {
                self.release(cx)
            }
            _ => {}
        }
    }

    /// Returns whether a turn has finished.
    fn advance_turns(&mut self, cx: &mut Context) -> bool {
        self.requests.expire(cx);
        self.report_requests(cx);
        self.stop_what_must_stop(cx);
        self.send_run_if_clear(cx);
        self.threads.spread_stops(cx);
        for place in self.threads.places() {
            if self.threads[place].turn.as_ref().is_some_and(Turn::is_stopping) {
                self.requests.abandon_turn(place, cx);
            }
        }
        self.report_requests(cx);
        let mut any_finished = false;
        for place in self.threads.places() {
            self.threads[place].advance(cx);
            if self.wind_up(place, cx) {
                any_finished |= self.repair_or_finish(place, cx);
            }
        }
        self.requests.ask_policy(cx);
        self.report_requests(cx);
        any_finished
    }

    fn stop_what_must_stop(&mut self, cx: &mut Context) {
        if let Stage::Stopping(cause) = &self.stage {
            self.threads.places().for_each(|place| self.threads[place].stop(cause.clone(), cx));
        }
        let own = &mut self.threads[OWN];
        if let Some(Turn { run: Some(run), tally, .. }) = own.turn.as_mut().filter(|turn| !turn.is_winding_up())
            && let Some(cause) = run.check_limits(tally, !self.requests.is_empty(), cx)
        {
            own.stop(cause, cx);
        }
        // A run is sent only once the sub-agents with a wider sandbox are gone. A turn that Codex starts by itself
        // can't be made to wait, so they are stopped here.
        stop_wider_agents(own.sandbox, &mut self.threads, &self.earlier_agents, cx);
    }

    fn send_run_if_clear(&mut self, cx: &mut Context) {
        let Some(Phase::Clearing { start, .. }) = self.threads[OWN].turn.as_ref().map(Turn::phase) else { return };
        // A repair that falls due after an outage waits until the session's set-up has been verified again.
        if self.check_attached().is_err() {
            return;
        }
        let (bounds, method, model) =
            (start.bounds.or(self.own_settings.bounds()), start.request.method.clone(), start.model.clone());
        let first = start.preceded_by.clone();
        let sandbox = bounds.map_or(self.threads[OWN].sandbox, |bounds| bounds.sandbox);
        match self.leftovers.clear(sandbox, &mut self.threads, &self.earlier_agents, cx) {
            Poll::Pending => {}
            Poll::Ready(Err(cause)) => self.threads[OWN].stop(cause, cx),
            Poll::Ready(Ok(())) => {
                self.set_bounds(bounds);
                self.trace(|| Some(Note::RunSent { method, model }), cx);
                first.into_iter().for_each(|call| _ = cx.call(call, Waiter::Nobody));
                self.threads[OWN].request_turn(cx);
            }
        }
    }

    fn set_bounds(&mut self, bounds: Option<Bounds>) {
        if let Some(Bounds { sandbox, reach }) = bounds {
            (self.threads[OWN].sandbox, self.reach) = (sandbox, reach);
        }
    }

    /// Ends the commands of a turn that was stopped. Returns whether the turn has an ending that can now be reported.
    fn wind_up(&mut self, place: Place, cx: &mut Context) -> bool {
        let Some(turn) = &mut self.threads[place].turn else { return false };
        let Some(ending) = turn.ending() else { return false };
        let (has_begun, report_by, was_stopped) = (ending.interrupt_id.is_some(), ending.report_by, turn.is_stopping());
        let steers_are_due = turn.run.as_ref().is_some_and(|run| !run.steering.is_settled());
        let ends_commands = turn.take_commands_to_end();
        let family = if was_stopped { self.threads.family(place) } else { Vec::new() };
        for &member in family.iter().filter(|_| ends_commands) {
            let thread = &mut self.threads[member];
            // A sub-agent that is working is stopped too, and then ends its own commands.
            if if member == place { has_begun } else { thread.turn.is_none() && thread.commands.may_be_running() } {
                thread.end_commands(cx);
            }
        }
        let is_busy = |&member: &Place| {
            let thread = &self.threads[member];
            thread.commands.are_being_ended() || place == OWN && member != OWN && thread.turn.is_some()
        };
        report_by.is_none_or(|by| cx.clock.poll_deadline(by)) || !(steers_are_due || family.iter().any(is_busy))
    }

    fn cut_off_turn(&mut self, place: Place, cause: &Error, cx: &mut Context) {
        if let Some(turn) = &mut self.threads[place].turn {
            turn.cut_off(cause, cx);
            self.finish_turn(place, cx);
        }
    }

    /// Reports what the turn at `place` leaves undone.
    fn close_turn(&mut self, place: Place, cx: &mut Context) {
        self.requests.close_turn(place, cx);
        self.report_requests(cx);
        self.abandon_message(place, cx);
        self.report_lost_steers(place, cx);
    }

    /// Reports the ending of the turn at `place`, and frees its thread.
    fn finish_turn(&mut self, place: Place, cx: &mut Context) {
        self.close_turn(place, cx);
        let Some(mut turn) = self.threads[place].take_turn() else { return };
        let Phase::Ended(ending) = turn.enter(Phase::Reserved) else { return };
        let listed_bytes = turn.tally.bytes;
        turn.tally.add_turn(turn.id);
        let mut report = Report { status: ending.status, error: ending.error, ..turn.tally.into_report() };
        let bytes = report.text.len();
        let Some(run) = turn.run else {
            return self.emit(place, Audience::Run, Event::Finished(Outcome(Arc::new(report))), bytes, cx);
        };
        self.attachment.on_turn_over();
        report.running_agents = self.working_agents();
        // A run that Codex never accepted has no events: starting it fails.
        if let Some(log) = self.log.as_mut().filter(|_| run.is_accepted()) {
            log.push_ending(turn.key, bytes + listed_bytes, cx);
        }
        let goes_to_subscribers = run.goes_to_subscribers();
        let outcome = run.conclude(turn.key, report, self.key, self.is_traced, cx);
        if let Some(outcome) = outcome.filter(|_| goes_to_subscribers) {
            self.subscribers.push(&Event::Finished(outcome), bytes);
        }
    }

    fn report_lost_steers(&mut self, place: Place, cx: &mut Context) {
        let Some(turn) = &mut self.threads[place].turn else { return };
        // The turn goes on at the server, where the model may yet see a steer.
        let cause = turn.ending().and_then(|ending| ending.error.as_ref());
        let goes_on = !cx.peer.spawned && cause.is_some_and(|cause| cause.kind() == ErrorKind::ConnectionLost);
        for input in turn.run.as_mut().filter(|_| !goes_on).map(|run| run.steering.take_lost()).unwrap_or_default() {
            self.emit(OWN, Audience::Run, Event::SteerLost(input), 0, cx);
        }
    }

    fn report_requests(&mut self, cx: &mut Context) {
        while let Some((asker, change)) = self.requests.next_change() {
            match change {
                Change::Event(event, bytes) => {
                    if let Event::Refused { method, .. } = &event {
                        self.list_request(asker, |tally| tally.add_refusal(method), cx);
                    }
                    if let Event::Warning(warning) = &event {
                        self.list_request(asker, |tally| tally.add_warning(warning), cx);
                    }
                    self.emit(asker.place, Audience::of(asker.place, asker.scope), event, bytes, cx);
                }
                Change::Denied(denial, bytes) => {
                    self.list_request(asker, |tally| tally.add_denial(denial.clone(), bytes), cx)
                }
                // The silence that counts towards a stall begins here.
                Change::Closed => self.note_activity(cx),
                Change::Cancelled => {
                    let cause = Error::new(ErrorKind::Interrupted, "a request was cancelled, which ends its turn");
                    self.threads[asker.place].stop(cause, cx);
                }
            }
        }
    }

    /// Lists a request in its turn's outcome, and in the run's if a sub-agent asked. A full outcome takes no more, since
    /// a flood may go on while its run is being stopped.
    fn list_request(&mut self, asker: Asker, add: impl Fn(&mut Tally), cx: &Context) {
        let own = (asker.place != OWN).then_some(OWN);
        for place in own.into_iter().chain((asker.scope != Scope::OtherTurn).then_some(asker.place)) {
            let tally = self.threads[place].turn.as_mut().map(|turn| &mut turn.tally);
            tally
                .into_iter()
                .filter(|tally| !tally.is_flooded() && tally.bytes <= cx.limits.max_backlog_bytes)
                .for_each(&add);
        }
    }

    fn note_activity(&mut self, cx: &mut Context) {
        if self.run().is_some_and(|run| run.on_activity(cx)) {
            self.publish_progress(cx);
        }
    }

    fn publish_progress(&mut self, cx: &mut Context) {
        let Some(Turn { run: Some(run), key, id, tally, .. }) = &mut self.threads[OWN].turn else { return };
        let parked = self.requests.parked().map(|request| request.id().clone()).collect();
        if let Some(status) = run.publish(*key, tally.report.turn_id.as_ref().or(id.as_ref()), parked, cx) {
            self.emit(OWN, Audience::Run, Event::Status(status), 0, cx);
        }
    }
}

/// # Events
impl SessionState {
    fn run(&mut self) -> Option<&mut RunState> {
        self.threads[OWN].turn.as_mut()?.run.as_deref_mut()
    }

    /// Every event goes through here, except streamed text and a run's ending.
    fn emit(&mut self, place: Place, audience: Audience, event: Event, bytes: usize, cx: &mut Context) {
        let event = event.of(self.threads[place].agent.as_ref());
        self.trace(|| Note::of(&event), cx);
        self.log.iter_mut().for_each(|log| log.push(event.clone(), bytes));
        let run = self.threads[OWN].turn.as_mut().and_then(|turn| turn.run.as_deref_mut());
        let run = run.filter(|_| audience == Audience::Run);
        if run.as_ref().is_none_or(|run| run.goes_to_subscribers()) {
            self.subscribers.push(&event, bytes);
        }
        if let Some(feed) = run.and_then(RunState::feed) {
            feed.push(event, bytes);
        }
    }

    fn trace(&self, note: impl FnOnce() -> Option<Note>, cx: &mut Context) {
        if self.is_traced {
            cx.effects.extend(note().map(|note| Effect::Trace(Some(self.key), note)));
        }
    }

    pub(super) fn tell_run(&mut self, event: &Event, bytes: usize, cx: &mut Context) {
        if self.run().is_some() {
            self.emit(OWN, Audience::Run, event.clone(), bytes, cx);
        }
    }

    /// Has [`flush`](Self::flush) called when the effects are next taken.
    pub(super) fn list_as_changed(&mut self, changed: &mut Vec<SessionKey>) {
        if !mem::replace(&mut self.is_listed_as_changed, true) {
            changed.push(self.key);
        }
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        self.is_listed_as_changed = false;
        self.run().and_then(RunState::feed).into_iter().for_each(|feed| feed.flush(cx));
        self.subscribers.flush(cx);
        self.log.iter_mut().for_each(|log| log.flush(cx));
    }
}
