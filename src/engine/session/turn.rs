//! The life of a turn, the session's own or a sub-agent's: how it starts, is stopped, and comes to exactly one ending.

use std::{mem, sync::Arc};

use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Audience, OWN, Purpose, Session, frames::Scope, tally::Tally};
use crate::{
    Error, ErrorKind, Event, Outcome, Result, Status,
    engine::{
        context::{Context, Waiter},
        failure,
        frame::member,
    },
    event::Report,
    protocol::{self, ThreadTurnsListParams, TurnInterruptParams, TurnItemsView, TurnStatus},
};

/// How many ended turns a thread remembers.
const REMEMBERED: usize = 256;
/// How often an idle thread's stored turn may turn out to be in progress.
const MAX_LOOKUPS: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TurnKind {
    /// The reply to `turn/start` names it.
    Prompt,
    /// The reply names it, but `turn/started` gives it a second id, which alone can interrupt it.
    Review,
    /// Only `turn/started` names it: a compaction, a sub-agent's task, or a turn that Codex began by itself.
    Announced,
    /// It began before this client knew the thread. The stored turn names it.
    Adopted,
}

pub(super) struct Turn {
    pub(super) serial: u64,
    pub(super) kind: TurnKind,
    pub(super) id: Option<String>,
    /// The id that interrupts the turn. Until Codex has begun the turn it refuses an interrupt, and runs on.
    live_id: Option<String>,
    announced: bool,
    /// The frames that came before the reply that names the turn.
    pub(super) held: Option<Held>,
    pub(super) start_by: Option<Instant>,
    pub(super) stop: Option<Stop>,
    doubt: Doubt,
    ending: Option<Ending>,
    pub(super) tally: Tally,
}

#[derive(Default)]
pub(super) struct Held {
    pub(super) lines: Vec<String>,
    pub(super) bytes: usize,
}

pub(super) struct Stop {
    pub(super) cause: Error,
    by: Instant,
    interrupted: bool,
    cleaned: bool,
    /// Replies to clean-ups that the ending waits for.
    cleaning: usize,
}

/// Signs that the turn is over although `turn/completed` has not come.
#[derive(Default)]
struct Doubt {
    idle: bool,
    error: Option<Error>,
    look_at: Option<Instant>,
    lookups: u8,
}

struct Ending {
    status: Status,
    error: Option<Error>,
    by: Instant,
}

impl Turn {
    pub(super) fn new(kind: TurnKind, cx: &mut Context) -> Self {
        let (serial, doubt, tally) = (cx.serial(), Doubt::default(), Tally::default());
        let (id, live_id, held, start_by, stop, ending) = Default::default();
        Self { serial, kind, id, live_id, announced: false, held, start_by, stop, doubt, ending, tally }
    }

    pub(super) fn is_winding_up(&self) -> bool {
        self.stop.is_some() || self.ending.is_some()
    }
}

impl Session {
    pub(super) fn place_of_turn(&self, serial: u64) -> Option<usize> {
        self.threads.iter().position(|thread| thread.turn.as_ref().is_some_and(|turn| turn.serial == serial))
    }

    pub(super) fn scope_of(&mut self, place: usize, turn_id: &str) -> Scope {
        let thread = &mut self.threads[place];
        let Some(turn) = thread.turn.as_mut().filter(|turn| turn.ending.is_none()) else { return Scope::OtherTurn };
        if turn.id.is_none() && thread.agent.is_some() && !thread.ended.iter().any(|id| id == turn_id) {
            turn.id = Some(turn_id.to_owned());
        }
        if turn.id.as_deref() == Some(turn_id) { Scope::Turn } else { Scope::OtherTurn }
    }

    pub(super) fn on_turn_started(&mut self, place: usize, turn_id: &str, cx: &mut Context) -> Scope {
        let thread = &self.threads[place];
        if self.is_releasing() || thread.ended.iter().any(|id| id == turn_id) {
            // Its ending has been reported, or will never be heard, and it must not run unwatched.
            cx.control(&TurnInterruptParams::new(&*thread.id, turn_id), Waiter::Nobody);
            return Scope::OtherTurn;
        }
        let fits = thread.turn.as_ref().filter(|turn| turn.ending.is_none()).is_some_and(|turn| match &turn.id {
            None => turn.kind == TurnKind::Announced,
            Some(id) => {
                id == turn_id || turn.kind == TurnKind::Review && turn.live_id.as_ref().is_none_or(|id| id == turn_id)
            }
        });
        if !fits {
            let superseded = match &thread.turn {
                Some(Turn { id: Some(_), .. }) => failure::protocol("it began another turn without ending this one"),
                _ => Error::new(ErrorKind::Busy, "Codex began a turn of its own. Wait for it, or interrupt it"),
            };
            self.cut_off(place, &superseded, cx);
            self.begin_unasked_turn(place, TurnKind::Announced, cx);
            if let Some(cause) = self.threads[place].unwanted.take() {
                self.stop(place, cause, cx);
            }
            self.check_agent_sandbox(place, cx);
        }
        if let Some(turn) = &mut self.threads[place].turn {
            turn.id.get_or_insert_with(|| turn_id.to_owned());
            turn.live_id = Some(turn_id.to_owned());
            // If the stored turn gave the id, an idle status was the last turn's, and an interrupt came too early.
            turn.doubt.idle = false;
            turn.stop.iter_mut().for_each(|stop| stop.interrupted = false);
        }
        Scope::Turn
    }

    pub(super) fn announce_start(&mut self, place: usize, cx: &mut Context) {
        if let Some(Turn { id: Some(id), announced: announced @ false, .. }) = &mut self.threads[place].turn {
            *announced = true;
            let turn_id = id.clone();
            self.emit(place, Audience::Run, Event::Started { turn_id }, cx);
        }
    }

    /// The turn showed real activity.
    pub(super) fn note_work(&mut self, place: usize, cx: &mut Context) {
        if let Some(turn) = &mut self.threads[place].turn {
            turn.start_by = None;
            // A review's items precede the `turn/started` that gives the id to interrupt it with.
            if turn.live_id.is_none() && turn.kind != TurnKind::Review {
                turn.live_id.clone_from(&turn.id);
            }
        }
        self.note_activity(cx);
    }

    pub(super) fn stop(&mut self, place: usize, cause: Error, cx: &mut Context) {
        let Some(turn) = self.threads[place].turn.as_mut().filter(|turn| turn.stop.is_none()) else { return };
        let by = cx.clock.after(cx.limits.stop_timeout);
        turn.stop = Some(Stop { cause, by, interrupted: false, cleaned: false, cleaning: 0 });
        self.threads[place].halted = true;
        self.drop_requests(place, cx);
    }

    /// Stops the turn, and ends it without waiting for Codex's word.
    pub(super) fn give_up(&mut self, place: usize, cause: Error, cx: &mut Context) {
        self.stop(place, cause.clone(), cx);
        self.interrupt(place, cx);
        let thread = &mut self.threads[place];
        let Some(turn) = thread.turn.as_mut().filter(|turn| turn.ending.is_none()) else { return };
        if turn.id.is_none() {
            thread.unwanted = Some(cause.clone());
        }
        turn.ending = Some(Ending { status: Status::Failed, error: Some(cause), by: cx.clock.now });
        self.advance_turn(place, cx);
    }

    /// Ends the turn at once, and tells Codex nothing. An ending that Codex has reported stands.
    pub(super) fn cut_off(&mut self, place: usize, cause: &Error, cx: &mut Context) {
        let Some(turn) = &mut self.threads[place].turn else { return };
        let status = if cause.kind() == ErrorKind::Closed { Status::Interrupted } else { Status::Failed };
        turn.ending.get_or_insert(Ending { status, error: Some(cause.clone()), by: cx.clock.now });
        self.finish(place, cx);
    }

    fn interrupt(&mut self, place: usize, cx: &mut Context) {
        let thread = &mut self.threads[place];
        if let Some(Turn { stop: Some(stop), live_id: Some(id), ending: None, .. }) = &mut thread.turn
            && !mem::replace(&mut stop.interrupted, true)
        {
            // The reply says nothing of the outcome, and before 0.177 it may never come.
            cx.control(&TurnInterruptParams::new(&*thread.id, &**id), Waiter::Nobody);
        }
    }

    pub(super) fn on_ending(&mut self, place: usize, reported: &mut protocol::Turn, cx: &mut Context) {
        let Some(turn) = &mut self.threads[place].turn else { return };
        let bytes = cx.frame_bytes / reported.items.len().max(1);
        reported.items.iter_mut().for_each(|item| turn.tally.add_item(&item.take(), bytes));
        let (status, error) = match &reported.status {
            TurnStatus::Completed => (Status::Completed, None),
            TurnStatus::Interrupted => {
                let elsewhere = || Error::new(ErrorKind::Interrupted, "Codex reported that the turn was interrupted");
                (Status::Interrupted, Some(turn.stop.as_ref().map_or_else(elsewhere, |stop| stop.cause.clone())))
            }
            TurnStatus::Failed => {
                let error = reported.error.as_ref().map(failure::of_turn).or(turn.doubt.error.take());
                let silent = || Error::new(ErrorKind::TurnFailed, "Codex reported that the turn failed, and not why");
                (Status::Failed, Some(error.unwrap_or_else(silent)))
            }
            other => {
                let what = format!("it ended the turn with the status {:?}", other.as_str());
                return self.give_up(place, failure::protocol(&what), cx);
            }
        };
        turn.ending = Some(Ending { status, error: error.clone(), by: cx.clock.after(cx.limits.stop_timeout) });
        if let (Status::Interrupted, Some(cause)) = (status, error) {
            self.stop(place, cause, cx);
        }
    }

    pub(super) fn on_idle(&mut self, place: usize, idle: bool, cx: &mut Context) {
        if let Some(turn) = self.threads[place].turn.as_mut().filter(|turn| turn.live_id.is_some()) {
            turn.doubt.idle = idle;
            turn.doubt.look_at = (idle || turn.doubt.error.is_some()).then(|| cx.clock.after(cx.limits.grace));
        }
    }

    /// Codex sends no `turn/completed` after some errors, such as a review's outside a repository.
    pub(super) fn on_fatal_error(&mut self, place: usize, error: Error, cx: &mut Context) {
        if let Some(turn) = &mut self.threads[place].turn {
            turn.doubt.error = Some(error);
            turn.doubt.look_at = Some(cx.clock.after(cx.limits.grace));
        }
    }

    pub(super) fn look_up(&mut self, place: usize, cx: &mut Context) {
        let thread = &self.threads[place];
        let Some(turn) = &thread.turn else { return };
        let mut latest = ThreadTurnsListParams::new(&*thread.id);
        (latest.limit, latest.items_view) = (Some(1), Some(TurnItemsView::Full));
        cx.control(&latest, self.waiter(Purpose::Lookup(turn.serial)));
    }

    pub(super) fn on_stored_turn(&mut self, serial: u64, reply: Result<&RawValue>, cx: &mut Context) {
        let Some(place) = self.place_of_turn(serial) else { return };
        let Some(turn) = self.threads[place].turn.as_mut().filter(|turn| turn.ending.is_none()) else { return };
        let mut page = reply.and_then(|reply| {
            serde_json::from_str::<Vec<protocol::Turn>>(member(reply.get(), "data").map_or("", RawValue::get))
                .map_err(|error| failure::bad_reply("thread/turns/list", error))
        });
        let stored = page.as_mut().map(|page| page.first_mut()).map_err(|error| error.clone());
        if turn.kind == TurnKind::Adopted && turn.id.is_none() {
            return self.on_adopted_turn(stored, cx);
        }
        let stored = stored.ok().flatten();
        if let (Some(stored), None) = (&stored, &turn.id)
            && place != OWN
            && stored.status == TurnStatus::InProgress
        {
            return self.on_rejoined_turn(place, stored.id.clone(), cx);
        }
        match stored.filter(|stored| turn.id.as_ref().map_or(place != OWN, |id| *id == stored.id)) {
            Some(stored) if stored.status != TurnStatus::InProgress => self.on_ending(place, stored, cx),
            // The error was not fatal after all. If the turn is dead even so, it will stall.
            _ if !turn.doubt.idle => {}
            Some(_) if turn.doubt.lookups < MAX_LOOKUPS => turn.doubt.look_at = Some(cx.clock.after(cx.limits.grace)),
            _ => {
                let unknown = || failure::protocol("the thread went idle, and the turn has no ending");
                let cause = turn.doubt.error.take().unwrap_or_else(unknown);
                self.give_up(place, cause, cx);
            }
        }
    }

    pub(super) fn on_cleaned(&mut self, serial: u64) {
        let turn = self.place_of_turn(serial).and_then(|place| self.threads[place].turn.as_mut());
        if let Some(stop) = turn.and_then(|turn| turn.stop.as_mut()) {
            stop.cleaning -= 1;
        }
    }

    pub(super) fn advance_turn(&mut self, place: usize, cx: &mut Context) {
        self.interrupt(place, cx);
        let Some(turn) = &mut self.threads[place].turn else { return };
        if let Some(ending) = &turn.ending {
            let overdue = cx.clock.passed(ending.by);
            let cleaning = self.clean_up_after(place, cx);
            if overdue || !cleaning && (place != OWN || self.run_may_finish()) {
                self.finish(place, cx);
            }
        } else if let Some(stop) = turn.stop.as_ref().filter(|stop| cx.clock.passed(stop.by)) {
            let message = format!("{}. Codex did not confirm that the turn ended", stop.cause);
            let cause = Error::new(stop.cause.kind(), message);
            self.give_up(place, cause, cx);
        } else if turn.start_by.is_some_and(|by| cx.clock.passed(by)) {
            let message = "Codex accepted the turn and never began it. Run it again, or raise `start_timeout`";
            self.give_up(place, Error::new(ErrorKind::Timeout, message), cx);
        } else if turn.doubt.look_at.take_if(|at| cx.clock.passed(*at)).is_some() {
            turn.doubt.lookups = turn.doubt.lookups.saturating_add(1);
            match turn.doubt.error.clone().filter(|_| turn.live_id.is_none()) {
                Some(error) => self.give_up(place, error, cx),
                None => self.look_up(place, cx),
            }
        }
    }

    /// Ends the commands of a turn that was stopped, and those of its idle sub-agents. Returns whether replies are due.
    fn clean_up_after(&mut self, place: usize, cx: &mut Context) -> bool {
        let Some(Turn { stop: Some(stop), serial, live_id, .. }) = &mut self.threads[place].turn else { return false };
        let (serial, begun, mut due) = (*serial, live_id.is_some(), stop.cleaning);
        if !mem::replace(&mut stop.cleaned, true) {
            for other in place..self.threads.len() {
                let thread = &self.threads[other];
                let idle_child = thread.turn.is_none() && thread.has_commands && self.is_below(other, place);
                if other == place && begun || idle_child {
                    due += usize::from(self.clean(other, Purpose::Clean(serial), cx));
                }
            }
        }
        if let Some(Turn { stop: Some(stop), .. }) = &mut self.threads[place].turn {
            stop.cleaning = due;
        }
        due > 0
    }

    fn finish(&mut self, place: usize, cx: &mut Context) {
        self.close_requests(|request| request.place == place && request.scope != Scope::OtherTurn, cx);
        self.abandon_message(place, cx);
        let thread = &mut self.threads[place];
        let Some(Turn { id, live_id, held, ending: Some(ending), tally, .. }) = thread.turn.take() else { return };
        thread.items.end_turn();
        thread.ended.extend(id.iter().chain(live_id.iter().filter(|live| Some(*live) != id.as_ref())).cloned());
        thread.ended.drain(..thread.ended.len().saturating_sub(REMEMBERED));
        cx.replay.extend(held.into_iter().flat_map(|held| held.lines));
        let report = Report { status: ending.status, error: ending.error, turn_id: id, ..tally.into_report() };
        if place == OWN {
            self.finish_run(report, cx);
        } else {
            cx.frame_bytes += report.text.len();
            self.emit(place, Audience::Run, Event::Finished(Outcome(Arc::new(report))), cx);
        }
    }
}
