//! Sub-agents that were spawned before this client arrived. Resuming a thread subscribes to none of them.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::value::RawValue;

use super::{
    Context,
    agents::{OWN, Place, Threads},
    context::Purpose,
};
use crate::{
    Result, Sandbox,
    policy::Agent,
    protocol::{ThreadListParams, ThreadResumeParams, ThreadSortKey},
    rpc::{
        CallId,
        frame::{text_at, value_at},
    },
};

/// The most that Codex puts on a page.
const PAGE: i64 = 100;

#[derive(Default)]
pub(super) struct EarlierAgents {
    is_listing: bool,
    /// The sub-agents that we are not subscribed to, of which Codex reports only the status.
    unsubscribed: FxHashSet<Place>,
    /// The sub-agents that are being subscribed to. Only the reply tells their sandbox.
    rejoining: FxHashMap<Place, CallId>,
}

impl EarlierAgents {
    /// Whether we know all of the earlier sub-agents, and the sandbox of each that is working.
    pub(super) fn are_known(&self) -> bool {
        !self.is_listing && self.rejoining.is_empty()
    }

    pub(super) fn is_rejoining(&self, place: Place) -> bool {
        self.rejoining.contains_key(&place)
    }

    pub(super) fn list(&mut self, cursor: Option<String>, threads: &Threads, cx: &mut Context) {
        if !cx.peer.experimental {
            return;
        }
        let mut params = ThreadListParams::new();
        params.ancestor_thread_id = Some(threads[OWN].id.to_string());
        // By default Codex hides other providers' threads, and before 0.177 its pages skip some.
        (params.model_providers, params.sort_key) = (Some(Vec::new()), Some(ThreadSortKey::UpdatedAt));
        (params.limit, params.cursor) = (Some(PAGE), cursor);
        cx.call_urgently(&params, threads[OWN].waiter(Purpose::ListAgents));
        self.is_listing = true;
    }

    pub(super) fn on_listed(&mut self, page: Option<&RawValue>, threads: &mut Threads, cx: &mut Context) {
        self.is_listing = false;
        let Some(page) = page.map(RawValue::get) else { return };
        let listed = value_at::<Vec<&RawValue>>(page, &["data"]).unwrap_or_default().into_iter().map(RawValue::get);
        let mut listed = Vec::from_iter(listed.filter_map(|thread| Some((text_at(thread, &["id"])?, thread))));
        let known = threads.places().len();
        // Ids grow with time, so parents come before their children.
        listed.sort_unstable();
        for (id, thread) in listed {
            self.add(id, thread, threads, cx);
        }
        // The latest come first, so a page with no loaded thread is the last that matters.
        if let Some(cursor) = text_at(page, &["nextCursor"]).filter(|_| threads.places().len() > known) {
            self.list(Some(cursor), threads, cx);
        }
    }

    fn add(&mut self, thread_id: String, listed: &str, threads: &mut Threads, cx: &mut Context) {
        let status = text_at(listed, &["status", "type"]).filter(|status| status != "notLoaded");
        let (Some(status), Some(parent_thread_id)) = (status, text_at(listed, &["parentThreadId"])) else { return };
        let (known, parent) = (threads.place_of(&thread_id, cx), threads.place_of(&parent_thread_id, cx));
        let agent = Agent { thread_id, parent_thread_id, name: text_at(listed, &["agentNickname"]), call_id: None };
        let place = known.or_else(|| threads.add(agent, parent.unwrap_or(OWN), cx));
        let Some(place) = place.filter(|&place| place != OWN && !self.is_rejoining(place)) else { return };
        threads[place].sandbox = Sandbox::FullAccess;
        self.unsubscribed.insert(place);
        if status == "active" {
            self.on_active(place, threads, cx);
        }
    }

    /// Subscribes to a sub-agent that is working, which makes Codex repeat its open requests. An idle one is left until
    /// it works again: if Codex unloaded it meanwhile, a resume would load it with the user's default settings.
    pub(super) fn on_active(&mut self, place: Place, threads: &mut Threads, cx: &mut Context) {
        if !self.unsubscribed.remove(&place) {
            return;
        }
        let mut params = ThreadResumeParams::new(&*threads[place].id);
        params.exclude_turns = Some(true);
        self.rejoining.insert(place, cx.call_urgently(&params, threads[place].waiter(Purpose::Rejoin)));
        if threads[place].turn.is_none() {
            threads.expect_turn(place, cx);
            threads[place].look_up_turn(cx);
        }
    }

    pub(super) fn on_rejoined(&mut self, place: Place, reply: Result<&RawValue>, threads: &mut Threads) {
        self.rejoining.remove(&place);
        let policy = reply.ok().and_then(|reply| value_at(reply.get(), &["sandbox"]));
        threads[place].sandbox = policy.as_ref().map_or(Sandbox::FullAccess, Sandbox::of);
    }

    /// Stops subscribing to sub-agents, since a subscription made from now on would outlast the session.
    pub(super) fn give_up(&mut self, cx: &mut Context) {
        self.unsubscribed.clear();
        self.rejoining.drain().for_each(|(_, call)| _ = cx.calls.retract(call));
    }
}
