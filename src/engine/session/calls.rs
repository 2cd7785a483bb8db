//! What callers ask of a session, and the results of the calls and jobs that it has started.

use serde_json::value::RawValue;

use super::{SessionState, Stage};
use crate::{
    Error, ErrorKind, Request, Result,
    engine::{
        Bounds, Context, JobKey, Note, RunPlan, StreamKey, Ticket, TurnKey, TurnKind, TurnStart,
        agents::{OWN, Place},
        cannot_steer,
        context::{Purpose, Waiter},
        drain::draining,
        feed::Feed,
        run::{Origin, RunState},
        session_closed,
        turn::{Phase, Turn},
    },
    event::backlog::Delivery,
    policy::{Agent, Ruling},
    protocol::{RequestId, TurnSteerParams, UserInput},
    rpc::Outgoing,
    tool::CallInfo,
};

pub(crate) enum Reservation<R = TurnKey> {
    Made(R),
    /// The session still has this run, which is ending. Try again when it is over.
    After(R),
}

/// # From callers
impl SessionState {
    /// The settings in force are the right ones: from now on, requests go to the policy.
    pub(crate) fn activate(&mut self, cx: &mut Context) {
        if !self.is_closing() && self.check_attached().is_ok() {
            self.requests.begin_deciding();
            if self.is_resumed {
                self.earlier_agents.list(None, &self.threads, cx);
            }
        }
    }

    pub(in crate::engine) fn subscribe(&mut self, feed: Feed) {
        self.subscribers.add(feed);
    }

    /// Gives the call that puts the session's own settings in force. It is sent once no run needs others.
    pub(crate) fn set_own_settings(&mut self, update: Outgoing, bounds: Bounds) {
        self.own_settings.set(update, bounds);
    }

    /// Claims the session for a run. Nothing is sent until [`launch`](Self::launch).
    pub(crate) fn reserve(&mut self, plan: &RunPlan, cx: &mut Context) -> Result<Reservation> {
        if self.is_closing() {
            return Err(session_closed());
        } else if cx.is_draining {
            return Err(draining());
        }
        self.check_attached()?;
        if let Some(turn) = &self.threads[OWN].turn {
            return if turn.is_winding_up() { Ok(Reservation::After(turn.key)) } else { Err(busy()) };
        }
        self.trace(|| Some(Note::RunReserved { id: plan.id.clone() }), cx);
        let run = RunState::new(Origin::Caller, plan.clone(), cx);
        Ok(Reservation::Made(self.threads[OWN].set_turn(Turn::new(Phase::Reserved, Some(run), cx)).key))
    }

    /// Starts the turn of a run that was reserved, unless that has ended. Returns its stream, if `streamed`.
    pub(crate) fn launch(
        &mut self,
        key: TurnKey,
        mut start: TurnStart,
        streamed: bool,
        cx: &mut Context,
    ) -> Option<StreamKey> {
        let turn = self.threads[OWN].live_turn(key)?;
        let run = turn.run.as_mut()?;
        (run.repairs, run.has_unread_text) = (start.repairs.take(), start.follows_untrusted_text);
        turn.tally.report.is_review = matches!(start.kind, TurnKind::Review);
        let by = cx.clock.after(run.plan().silence.start_timeout);
        turn.enter(Phase::Clearing { start: Box::new(start), by });
        turn.run.as_mut().filter(|_| streamed).map(|run| run.add_reader(self.key, cx))
    }

    pub(in crate::engine) fn own_thread_id(&self) -> &str {
        &self.threads[OWN].id
    }

    pub(crate) fn current_run(&self) -> Option<TurnKey> {
        self.threads[OWN].turn.as_ref().map(|turn| turn.key)
    }

    /// The run under way, unless it is another client's.
    pub(in crate::engine) fn own_run(&self) -> Option<TurnKey> {
        let turn = self.threads[OWN].turn.as_ref()?;
        turn.run.as_ref().filter(|run| !run.is_another_clients()).map(|_| turn.key)
    }

    pub(crate) fn stop_run(&mut self, cause: Error, cx: &mut Context) {
        self.threads[OWN].stop(cause, cx);
    }

    pub(crate) fn steer(&mut self, key: TurnKey, input: Vec<UserInput>, cx: &mut Context) -> Result<Ticket> {
        if !self.is_attached() && self.current_run() == Some(key) {
            self.check_attached()?;
        }
        let thread = &mut self.threads[OWN];
        let turn = thread.turn.as_mut().filter(|turn| turn.key == key && !turn.is_winding_up());
        let Some(Turn { id: Some(turn_id), run: Some(run), .. }) = turn else { return Err(cannot_steer()) };
        let params = TurnSteerParams::new(&*turn_id, input, &*thread.id);
        let (request, ticket) = (Outgoing::typed(&params)?, cx.ticket());
        run.steering.on_sent(ticket, params.input);
        cx.call(request, Waiter::Steer(self.key, ticket));
        Ok(ticket)
    }

    /// Names the model that the session opened with.
    pub(crate) fn set_model(&mut self, model: String) {
        let own = &mut self.threads[OWN];
        own.turn.iter_mut().for_each(|turn| turn.model = Some(model.clone()));
        own.model = Some(model);
    }

    pub(crate) fn call_info(&self, call_id: &str, agent: Option<&Agent>) -> CallInfo {
        let own = &self.threads[OWN];
        CallInfo {
            call_id: call_id.to_owned(),
            session_id: own.id.to_string(),
            run_id: own.turn.as_ref().and_then(|turn| turn.run.as_ref()?.plan().id.clone()),
            turn_id: own.turn.as_ref().and_then(Turn::first_id),
            agent: agent.cloned(),
        }
    }

    pub(crate) fn parked(&self) -> Vec<Request> {
        self.requests.parked().cloned().collect()
    }

    pub(crate) fn answer(&mut self, id: &RequestId, ruling: Ruling, cx: &mut Context) -> Result<()> {
        self.requests.answer(id, ruling, cx)
    }

    pub(crate) fn working_agents(&self) -> Vec<Agent> {
        self.threads.working_agents().cloned().collect()
    }

    pub(crate) fn cancel_agent(&mut self, thread_id: &str, cx: &mut Context) -> Result<()> {
        let is_working = |place: &Place| *place != OWN && self.threads[*place].turn.is_some();
        let place = self.threads.place_of(thread_id, cx).filter(is_working).ok_or_else(|| {
            Error::new(ErrorKind::NotPending, format!("no sub-agent {thread_id:?} is working. See `Session::agents`"))
        })?;
        self.threads[place].stop(Error::new(ErrorKind::Interrupted, "the sub-agent was cancelled"), cx);
        Ok(())
    }
}

/// # Results
impl SessionState {
    pub(crate) fn on_ruling(&mut self, job: JobKey, ruling: Ruling, cx: &mut Context) {
        self.requests.on_ruling(job, ruling, cx);
    }

    /// `result` is `None` if it can't be written as JSON.
    pub(crate) fn on_tool_result(&mut self, job: JobKey, result: Option<Box<RawValue>>, cx: &mut Context) {
        self.requests.on_tool_result(job, result, cx);
    }

    pub(in crate::engine) fn on_failed_delivery(&mut self, stream: StreamKey, delivery: Delivery, cx: &mut Context) {
        self.subscribers.on_failed_delivery(stream, delivery, cx);
        if let Some(cause) = self.run().and_then(|run| run.on_failed_delivery(stream, delivery, cx)) {
            self.stop_run(cause, cx);
        }
    }

    pub(in crate::engine) fn on_steer_reply(&mut self, ticket: Ticket, accepted: bool) {
        self.run().into_iter().for_each(|run| run.steering.on_reply(ticket, accepted));
    }

    pub(in crate::engine) fn on_reply(
        &mut self,
        place: Place,
        purpose: Purpose,
        reply: Result<&RawValue>,
        cx: &mut Context,
    ) {
        match purpose {
            Purpose::StartTurn(key) => self.threads[place].on_start_reply(key, reply, cx),
            Purpose::LookUpTurn(key) => self.on_stored_turn(place, key, reply, cx),
            Purpose::CatchUp => self.catch_up(reply, cx),
            Purpose::FindMissedTurns => self.log_missed_turns(reply),
            Purpose::EndCommands => {
                // A thread that Codex has unloaded has no commands left to end.
                let failure = reply.err().filter(|error| error.kind() != ErrorKind::ThreadNotFound);
                self.threads[place].commands.on_ended(failure.is_none());
                self.fail_run_that_waits(failure, cx);
            }
            Purpose::Explain(serial) => self.requests.on_explained(serial, reply.map(drop), cx),
            Purpose::Name => self.threads.on_name(place, reply),
            Purpose::ListAgents => {
                let page = reply.ok().filter(|_| !self.is_closing());
                self.earlier_agents.on_listed(page, &mut self.threads, cx);
            }
            Purpose::Rejoin => self.earlier_agents.on_rejoined(place, reply, &mut self.threads),
            Purpose::Archive => {
                let failure = self.leftovers.on_archived(place, reply.map(drop), &mut self.threads, cx).err();
                self.fail_run_that_waits(failure, cx);
            }
            Purpose::Unarchive => self.leftovers.on_unarchived(),
            Purpose::Unsubscribe => {
                if let Stage::Releasing(due) = &mut self.stage {
                    *due -= 1;
                }
            }
        }
    }

    /// Fails a run that is waiting for an earlier run's commands and sub-agents to stop, if they could not be stopped.
    fn fail_run_that_waits(&mut self, failure: Option<Error>, cx: &mut Context) {
        let is_waiting = matches!(self.threads[OWN].turn.as_ref().map(Turn::phase), Some(Phase::Clearing { .. }));
        if let Some(cause) = failure.filter(|_| is_waiting) {
            self.stop_run(cause, cx);
        }
    }
}

pub(super) fn busy() -> Error {
    let message = "the session already has a run. Wait for it, steer it or interrupt it, or open another session";
    Error::new(ErrorKind::Busy, message)
}
