//! Carries a run over from a turn that gave a bad answer to the turn that asks again.

use super::{Audience, SessionState};
use crate::{
    Error, Event, Result, Status,
    engine::{
        Context, Job, TurnKey, TurnStart,
        agents::{OWN, Place},
        repair::Next,
        steering::Steering,
        turn::{Phase, Turn},
    },
};

impl SessionState {
    /// Goes on from a turn that has ended. Returns false if the turn keeps its thread until its answer is checked.
    pub(super) fn repair_or_finish(&mut self, place: Place, cx: &mut Context) -> bool {
        let has_completed = |turn: &Turn| turn.ending().is_some_and(|ending| ending.status == Status::Completed);
        self.note_missing_usage(place, self.threads[place].turn.as_ref().is_some_and(has_completed));
        if let Some(turn) = self.threads[place].turn.as_mut().filter(|turn| has_completed(turn)) {
            match turn.run.as_mut().and_then(|run| run.after_completion()) {
                Some(Next::Check) => {
                    cx.start(Job::CheckAnswer(self.key, turn.key, turn.tally.text().to_owned()));
                    return false;
                }
                Some(Next::Wait) => return false,
                Some(Next::Repair(..)) if turn.is_stopping() => turn.end_as_stopped(),
                Some(Next::Repair(start, fault)) => {
                    self.repair(start, fault, cx);
                    return true;
                }
                Some(Next::Finish { .. }) | None => {}
            }
        }
        self.finish_turn(place, cx);
        true
    }

    pub(in crate::engine) fn on_answer_checked(&mut self, key: TurnKey, verdict: Result<()>) {
        let turn = self.threads[OWN].turn.as_mut().filter(|turn| turn.key == key);
        if let Some(repairs) = turn.and_then(|turn| turn.run.as_mut()?.repairs.as_mut()) {
            repairs.on_verdict(verdict);
        }
    }

    /// The new turn takes over the run's key, reader, limits and tally. So one that is past a limit is never sent.
    fn repair(&mut self, start: Box<TurnStart>, fault: Error, cx: &mut Context) {
        self.close_turn(OWN, cx);
        let Some(Turn { key, id, mut tally, run: Some(mut run), .. }) = self.threads[OWN].take_turn() else { return };
        let discarded = tally.discard_answer();
        tally.add_turn(id);
        run.steering = Steering::new(true);
        let by = cx.clock.after(run.plan().silence.start_timeout);
        let turn = self.threads[OWN].set_turn(Turn::new(Phase::Clearing { start, by }, Some(*run), cx));
        (turn.key, turn.tally) = (key, tally);
        self.own_settings.on_repair();

        if let Some(item_id) = discarded {
            self.emit(OWN, Audience::Run, Event::Abandoned { item_id: item_id.into() }, 0, cx);
        }
        let bytes = fault.to_string().len();
        self.emit(OWN, Audience::Run, Event::Retrying(fault), bytes, cx);
    }
}
