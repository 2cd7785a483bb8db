//! Turns whose start this session did not see, and which it learns of from what Codex has stored.

use std::mem;

use serde_json::value::RawValue;

use super::{SessionState, calls::busy};
use crate::{
    Error, ErrorKind, Event, Result, Status,
    engine::{
        Context, RunPlan, StreamKey, Ticket, TurnKey,
        agents::{OWN, Place},
        run::{Origin, RunState},
        session_closed,
        turn::{Held, Phase, Turn},
    },
    event::Report,
    protocol::{self, ItemStatus, ThreadItem, TurnStatus},
    rpc::{
        bad_reply,
        frame::{Frame, member},
    },
};

impl SessionState {
    /// Gives the caller the turn that no caller holds, or else the latest turn.
    ///
    /// The ticket is answered once the turn's id is known. If the thread has had no turn, the run ends without an id.
    pub(crate) fn follow(&mut self, cx: &mut Context) -> Result<(TurnKey, StreamKey, Ticket)> {
        if self.is_closing() {
            return Err(session_closed());
        }
        if self.threads[OWN].turn.is_none() {
            self.check_attached()?;
            self.look_for_turn(false, cx);
        }
        let so_far = self.requests.events_so_far().into_iter();
        let so_far = Vec::from_iter(so_far.map(|(place, event)| event.of(self.threads[place].agent.as_ref())));
        let Some(Turn { key, id, run: Some(run), .. }) = &mut self.threads[OWN].turn else { return Err(busy()) };
        let (ticket, stream) = (run.add_follower(cx).ok_or_else(busy)?, run.add_reader(self.key, cx));
        let started = id.clone().map(|turn_id| Event::Started { turn_id });
        let status = Some(run.status()).filter(|status| *status != Status::Running).map(Event::Status);
        if let Some(feed) = run.feed() {
            started.into_iter().chain(so_far).chain(status).for_each(|event| feed.push(event, 0));
        }
        if id.is_some() {
            run.tell_follower(Ok(()), cx);
        }
        Ok((*key, stream, ticket))
    }

    /// Undoes [`follow`](Self::follow) for a caller who stopped waiting. The turn is left alone.
    pub(crate) fn unfollow(&mut self, stream: StreamKey, cx: &mut Context) {
        self.run().into_iter().for_each(|run| run.remove_follower(stream, cx));
    }

    /// Makes the thread's latest turn the run.
    pub(super) fn look_for_turn(&mut self, thread_is_active: bool, cx: &mut Context) {
        let run = RunState::new(Origin::of_stored_turn(thread_is_active, cx), RunPlan::new(cx.limits.silence), cx);
        let turn = Turn::new(Phase::LookingUp { held: Held::default(), thread_is_active }, Some(run), cx);
        self.threads[OWN].set_turn(turn);
        self.threads[OWN].look_up_turn(cx);
    }

    pub(super) fn on_stored_turn(&mut self, place: Place, key: TurnKey, reply: Result<&RawValue>, cx: &mut Context) {
        let Some(turn) = self.threads[place].live_turn(key) else { return };
        let bytes = reply.as_ref().map_or(0, |reply| reply.get().len());
        let stored = match reply {
            Ok(reply) => listed_turns(reply).map(|turns| turns.into_iter().next()),
            Err(error) if error.says_thread_has_no_turn() => Ok(None),
            Err(error) => Err(error),
        };
        match (turn.phase(), stored) {
            (Phase::LookingUp { .. } | Phase::Unnamed, Ok(Some(stored))) => self.adopt(stored, bytes, cx),
            (Phase::LookingUp { thread_is_active: false, .. }, missing) => self.forget_turn(missing.map(drop), cx),
            (Phase::LookingUp { .. } | Phase::Unnamed, missing) => {
                if let Phase::LookingUp { held, .. } = turn.enter(Phase::Unnamed) {
                    cx.released.extend(held.lines);
                }
                turn.look_up_soon(cx);
                let unstored =
                    || Error::new(ErrorKind::Busy, "Codex has not stored the turn that is under way. Try again");
                let cause = missing.err().unwrap_or_else(unstored);
                turn.run.iter_mut().for_each(|run| run.tell_follower(Err(cause.clone()), cx));
            }
            (_, stored) => {
                if self.threads[place].on_stored_turn(stored.ok().flatten().as_mut(), bytes, cx) {
                    self.note_activity(cx);
                    self.report_start(place, cx);
                }
            }
        }
    }

    fn adopt(&mut self, mut stored: protocol::Turn, bytes: usize, cx: &mut Context) {
        let thread = &mut self.threads[OWN];
        let is_repeat = thread.has_ended(&stored.id);
        let Some(turn) = &mut thread.turn else { return };
        let mut held = turn.held().map(|held| mem::take(&mut held.lines)).unwrap_or_default();
        turn.begin(&stored.id);
        let bytes_each = bytes / stored.items.len().max(1);
        for item in mem::take(&mut stored.items).iter_mut().map(ThreadItem::take) {
            if item.status() == Some(ItemStatus::InProgress) {
                thread.on_item_started(&item);
            } else {
                thread.turn.iter_mut().for_each(|turn| turn.tally.add_item(&item, bytes_each));
            }
        }
        thread.note_endings_among(&held);
        // A subscriber who follows each turn that starts would otherwise follow this one for ever.
        let is_under_way = stored.status == TurnStatus::InProgress;
        let origin = if is_repeat { Origin::Repeated } else { Origin::of_stored_turn(is_under_way, cx) };
        self.run().into_iter().for_each(|run| run.origin = origin);
        self.note_activity(cx);
        self.report_start(OWN, cx);
        if !is_under_way {
            // The turn's last frames go before its stored ending, and a next turn's after it.
            for line in held.extract_if(.., |line| Frame::decode(line).turn_id() == Some(&stored.id)) {
                self.receive(OWN, Frame::decode(&line), &line, cx);
            }
            if self.threads[OWN].turn.as_ref().is_some_and(|turn| turn.ending().is_none()) {
                self.threads[OWN].on_ending(&mut stored, 0, cx);
            }
        }
        cx.released.extend(held);
    }

    /// Drops a run that turned out to have no turn. Only its handles and its follower have heard of it.
    pub(super) fn forget_turn(&mut self, lookup: Result<()>, cx: &mut Context) {
        let Some((Turn { key, run: Some(mut run), .. }, held)) = self.threads[OWN].forget_turn() else { return };
        cx.released.extend(held);
        let gone =
            || Error::new(ErrorKind::NotPending, "no turn is under way. See `Session::follow` for the latest one");
        let error = Some(lookup.clone().err().unwrap_or_else(gone));
        run.tell_follower(lookup, cx);
        run.conclude(key, Report { status: Status::Failed, error, ..Report::default() }, self.key, false, cx);
    }
}

/// The latest first.
pub(super) fn listed_turns(page: &RawValue) -> Result<Vec<protocol::Turn>> {
    let turns = serde_json::from_str(member(page.get(), "data").map_or("", RawValue::get));
    turns.map_err(|error| bad_reply("thread/turns/list", error))
}
