//! Sub-agents: threads that Codex opens for a session without being asked, and does not stop with their parent.

use std::{iter, sync::Arc};

use serde_json::value::RawValue;

use super::{
    Audience, OWN, Purpose, Session, Stage, Thread,
    turn::{Turn, TurnKind},
};
use crate::{
    Error, ErrorKind, Event, Result,
    engine::{context::Context, frame::text_at},
    policy::Agent,
    protocol::{CollabAgentTool, SubAgentActivityKind, ThreadItem, ThreadReadParams},
};

/// The most sub-agents that a session keeps track of. The requests of any more are denied, as nobody's.
const MAX_AGENTS: usize = 4096;
/// Codex may fail to read a thread that it is still storing.
const NAME_TRIES: u8 = 5;

impl Session {
    /// Takes note of the sub-agents that an item of the thread at `parent` names. Nothing else announces them.
    pub(super) fn find_agents(&mut self, parent: usize, item: &ThreadItem, cx: &mut Context) {
        self.has_delegated |= matches!(item, ThreadItem::SubAgentActivity(_) | ThreadItem::CollabAgentToolCall(_));
        let call_id = |spawns: bool| spawns.then(|| item.id().to_owned());
        match item {
            ThreadItem::SubAgentActivity(activity) => {
                let name = activity.agent_path.rsplit('/').next().map(str::to_owned);
                let call_id = call_id(activity.kind == SubAgentActivityKind::Started);
                self.add_agent(parent, &activity.agent_thread_id, name, call_id, cx);
            }
            // The other calls name threads of the model's choosing, which may be anybody's.
            ThreadItem::CollabAgentToolCall(call)
                if matches!(call.tool, CollabAgentTool::SpawnAgent | CollabAgentTool::ResumeAgent) =>
            {
                for thread_id in &call.receiver_thread_ids {
                    self.add_agent(parent, thread_id, None, call_id(call.tool == CollabAgentTool::SpawnAgent), cx);
                }
            }
            _ => {}
        }
    }

    fn add_agent(&mut self, parent: usize, id: &str, name: Option<String>, call_id: Option<String>, cx: &mut Context) {
        if !self.has_room_for(id, cx) {
            return;
        }
        let (spawned, named) = (call_id.is_some(), name.is_some());
        let agent =
            Agent { thread_id: id.into(), parent_thread_id: self.threads[parent].id.to_string(), name, call_id };
        let place = self.add_thread(Thread::new(id.into(), Some(agent), Some(parent)), cx);
        self.threads[place].sandbox = self.threads[parent].sandbox;
        if !named {
            self.ask_name(place, NAME_TRIES, cx);
        }
        if spawned {
            self.begin_agent_turn(place, cx);
            self.emit(place, Audience::Run, Event::Spawned, cx);
        }
    }

    pub(super) fn has_room_for(&self, thread_id: &str, cx: &Context) -> bool {
        !cx.routes.contains_key(thread_id) && self.threads.len() <= MAX_AGENTS
    }

    /// Counts a sub-agent as working before Codex has named its turn.
    pub(super) fn begin_agent_turn(&mut self, place: usize, cx: &mut Context) {
        let turn = self.threads[place].begin(Turn::new(TurnKind::Announced, cx));
        turn.start_by = Some(cx.clock.after(cx.limits.patience.start_timeout));
    }

    /// A later run can give a sub-agent more work, and Codex has no way to tighten the sandbox that it was spawned with.
    pub(super) fn check_agent_sandbox(&mut self, place: usize, cx: &mut Context) {
        if let (Some(its), Some(now)) = (self.threads[place].sandbox, self.threads[OWN].sandbox)
            && !now.covers(its)
        {
            let message =
                format!("the sub-agent has an earlier run's {its} sandbox, not {now}. Have a new one spawned");
            self.stop(place, Error::new(ErrorKind::Sandbox, message), cx);
        }
    }

    fn ask_name(&self, place: usize, tries: u8, cx: &mut Context) {
        cx.control(&ThreadReadParams::new(&*self.threads[place].id), self.waiter(Purpose::Name(place, tries - 1)));
    }

    pub(super) fn on_agent_name(&mut self, place: usize, tries: u8, reply: Result<&RawValue>, cx: &mut Context) {
        if tries > 0 && reply.as_ref().is_err_and(|error| error.rpc().is_some()) {
            return self.ask_name(place, tries, cx);
        }
        if let Some(agent) = &mut self.threads[place].agent {
            Arc::make_mut(agent).name = reply.ok().and_then(|reply| text_at(reply.get(), &["thread", "agentNickname"]));
        }
    }

    fn ancestors(&self, place: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.threads[place].parent, |&place| self.threads[place].parent)
    }

    pub(super) fn is_below(&self, place: usize, ancestor: usize) -> bool {
        self.ancestors(place).any(|above| above == ancestor)
    }

    /// Stops every turn of a session that is closing, and every turn below one that is being stopped.
    pub(super) fn spread_stops(&mut self, cx: &mut Context) {
        if let Stage::Stopping(cause) = &self.stage {
            let cause = cause.clone();
            self.stop_run(cause.clone(), cx);
            (OWN + 1..self.threads.len()).for_each(|place| self.stop(place, cause.clone(), cx));
        }
        for place in OWN + 1..self.threads.len() {
            if self.threads[place].turn.as_ref().is_some_and(|turn| turn.stop.is_none())
                && self.ancestors(place).any(|above| self.threads[above].halted)
            {
                self.stop(place, Error::new(ErrorKind::Interrupted, "the sub-agent was stopped with its parent"), cx);
            }
        }
    }

    /// The sub-agents that are working.
    pub(crate) fn working_agents(&self) -> Vec<Agent> {
        let working = self.threads.iter().filter(|thread| thread.turn.is_some());
        working.filter_map(|thread| thread.agent.as_deref().cloned()).collect()
    }

    pub(crate) fn cancel_agent(&mut self, thread_id: &str, cx: &mut Context) -> Result<()> {
        let working = |place: &usize| *place != OWN && self.threads[*place].turn.is_some();
        let place = self.place_of(thread_id).filter(working).ok_or_else(|| {
            Error::new(ErrorKind::NotPending, format!("no sub-agent {thread_id:?} is working. See `Session::agents`"))
        })?;
        self.stop(place, Error::new(ErrorKind::Interrupted, "the sub-agent was cancelled"), cx);
        Ok(())
    }
}
