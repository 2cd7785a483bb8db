//! Sub-agents that were spawned before this client arrived. Resuming a thread subscribes to none of them.

use serde_json::value::RawValue;

use super::{OWN, Purpose, Session, Thread, turn::TurnKind};
use crate::{
    Result, Sandbox,
    engine::{
        context::Context,
        frame::{text_at, value_at},
    },
    policy::Agent,
    protocol::{ThreadListParams, ThreadResumeParams, ThreadSortKey},
};

/// The most that Codex puts on a page.
const PAGE: i64 = 100;

/// What a sub-agent is doing when it is rejoined.
pub(crate) enum Work {
    /// It was at it when the session was resumed.
    Earlier,
    /// It may have been given its task since.
    New,
}

impl Session {
    pub(super) fn list_earlier_agents(&mut self, cursor: Option<String>, cx: &mut Context) {
        if !cx.traits.experimental {
            return;
        }
        let mut params = ThreadListParams::new();
        params.ancestor_thread_id = Some(self.threads[OWN].id.to_string());
        // By default Codex hides other providers' threads, and before 0.177 its pages skip some.
        (params.model_providers, params.sort_key) = (Some(Vec::new()), Some(ThreadSortKey::UpdatedAt));
        (params.limit, params.cursor) = (Some(PAGE), cursor);
        cx.control(&params, self.waiter(Purpose::EarlierAgents));
    }

    pub(super) fn on_earlier_agents(&mut self, reply: Result<&RawValue>, cx: &mut Context) {
        let Some(page) = reply.ok().map(RawValue::get).filter(|_| !self.is_closing()) else { return };
        let listed = value_at::<Vec<&RawValue>>(page, &["data"]).unwrap_or_default().into_iter().map(RawValue::get);
        let mut listed = Vec::from_iter(listed.filter_map(|thread| Some((text_at(thread, &["id"])?, thread))));
        let known = self.threads.len();
        // Ids grow with time, so parents come before their children.
        listed.sort_unstable();
        for (id, thread) in listed {
            self.add_earlier_agent(id, thread, cx);
        }
        // The latest come first, so a page with no loaded thread is the last that matters.
        if let Some(cursor) = text_at(page, &["nextCursor"]).filter(|_| self.threads.len() > known) {
            self.list_earlier_agents(Some(cursor), cx);
        }
    }

    fn add_earlier_agent(&mut self, thread_id: String, listed: &str, cx: &mut Context) {
        let status = text_at(listed, &["status", "type"]).filter(|status| status != "notLoaded");
        let (Some(status), Some(parent_thread_id)) = (status, text_at(listed, &["parentThreadId"])) else { return };
        let place = match self.place_of(&thread_id) {
            Some(place) => place,
            None if self.has_room_for(&thread_id, cx) => {
                let parent = self.place_of(&parent_thread_id).unwrap_or(OWN);
                let name = text_at(listed, &["agentNickname"]);
                let agent = Agent { thread_id, parent_thread_id, name, call_id: None };
                self.add_thread(Thread::new(agent.thread_id.as_str().into(), Some(agent), Some(parent)), cx)
            }
            None => return,
        };
        self.threads[place].unsubscribed = place != OWN;
        if status == "active" {
            self.rejoin(place, if self.has_delegated { Work::New } else { Work::Earlier }, cx);
        }
    }

    /// Subscribes to a sub-agent that is working, which repeats its open requests. An idle one has to wait until it
    /// works again: if Codex unloaded it meanwhile, a resume would load it with the user's default settings.
    pub(super) fn rejoin(&mut self, place: usize, work: Work, cx: &mut Context) {
        if self.is_releasing() || !std::mem::take(&mut self.threads[place].unsubscribed) {
            return;
        }
        let mut params = ThreadResumeParams::new(&*self.threads[place].id);
        params.exclude_turns = Some(true);
        cx.control(&params, self.waiter(Purpose::Rejoin(place, work)));
        if self.threads[place].turn.is_none() {
            self.begin_agent_turn(place, cx);
            self.look_up(place, cx);
        }
    }

    /// Only this reply tells which sandbox the sub-agent was spawned with. If it doesn't, that may be any.
    pub(super) fn on_rejoined(&mut self, place: usize, work: Work, reply: Result<&RawValue>, cx: &mut Context) {
        let policy = reply.ok().and_then(|reply| value_at(reply.get(), &["sandbox"]));
        self.threads[place].sandbox = Some(policy.as_ref().map_or(Sandbox::FullAccess, Sandbox::of));
        if matches!(work, Work::New) {
            self.check_agent_sandbox(place, cx);
        }
    }

    /// The stored turn of a sub-agent that was rejoined gives the id to interrupt it with.
    pub(super) fn on_rejoined_turn(&mut self, place: usize, turn_id: String, cx: &mut Context) {
        if let Some(turn) = self.threads[place].turn.as_mut().filter(|turn| turn.kind == TurnKind::Announced) {
            turn.id = Some(turn_id);
            self.note_work(place, cx);
            self.announce_start(place, cx);
        }
    }
}
