//! Sub-agents that were spawned before this client arrived. Resuming a thread subscribes to none of them.

use serde_json::value::RawValue;

use super::{OWN, Purpose, Session, Thread, turn::TurnKind};
use crate::{
    Result,
    connection::context::Context,
    policy::Agent,
    protocol::{self, ThreadListParams, ThreadListResponse, ThreadResumeParams, ThreadSortKey, ThreadStatus},
};

/// The most that Codex puts on a page.
const PAGE: i64 = 100;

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
        let page = reply.ok().and_then(|reply| serde_json::from_str::<ThreadListResponse>(reply.get()).ok());
        let Some(mut page) = page.filter(|_| !self.is_closing()) else { return };
        let known = self.threads.len();
        // Ids grow with time, so parents come before their children.
        page.data.sort_by(|a, b| a.id.cmp(&b.id));
        for listed in page.data.into_iter().filter(|listed| !matches!(listed.status, ThreadStatus::NotLoaded(_))) {
            self.add_earlier_agent(listed, cx);
        }
        // The latest come first, so a page with no loaded thread is the last that matters.
        if page.next_cursor.is_some() && self.threads.len() > known {
            self.list_earlier_agents(page.next_cursor, cx);
        }
    }

    fn add_earlier_agent(&mut self, listed: protocol::Thread, cx: &mut Context) {
        let Some(parent_thread_id) = listed.parent_thread_id else { return };
        let place = match self.place_of(&listed.id) {
            Some(place) => place,
            None if self.has_room_for(&listed.id, cx) => {
                let parent = self.place_of(&parent_thread_id).unwrap_or(OWN);
                let agent =
                    Agent { thread_id: listed.id, parent_thread_id, name: listed.agent_nickname, call_id: None };
                self.add_thread(Thread::new(agent.thread_id.as_str().into(), Some(agent), Some(parent)), cx)
            }
            None => return,
        };
        self.threads[place].unsubscribed = place != OWN;
        if matches!(listed.status, ThreadStatus::Active(_)) {
            self.rejoin(place, cx);
        }
    }

    /// Subscribes to a sub-agent that is working, which repeats its open requests. An idle one has to wait until it
    /// works again: if Codex unloaded it meanwhile, a resume would load it with the user's default settings.
    pub(super) fn rejoin(&mut self, place: usize, cx: &mut Context) {
        if self.is_releasing() || !std::mem::take(&mut self.threads[place].unsubscribed) {
            return;
        }
        let mut params = ThreadResumeParams::new(&*self.threads[place].id);
        params.exclude_turns = Some(true);
        cx.control(&params, self.waiter(Purpose::Rejoin));
        if self.threads[place].turn.is_none() {
            self.begin_agent_turn(place, cx);
            self.look_up(place, cx);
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
