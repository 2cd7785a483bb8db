//! A session's threads: its own, and those of its sub-agents, which Codex opens without being asked and does not stop
//! with their parent.

use std::{
    iter,
    ops::{Index, IndexMut},
    sync::Arc,
};

use rustc_hash::FxHashSet;
use serde_json::value::RawValue;

use super::{
    Context, SessionKey, TurnKind,
    commands::wider,
    context::{Address, Purpose},
    items::OpenItems,
    run::RunState,
    thread::Thread,
    turn::{Phase, Turn},
};
use crate::{
    Error, ErrorKind, Result,
    policy::Agent,
    protocol::{CollabAgentTool, SubAgentActivityKind, ThreadItem, ThreadReadParams},
    rpc::{Retry, text_at},
};

/// The most sub-agents that a session keeps track of. Requests from further ones belong to no session, and are denied.
const MAX_AGENTS: usize = 4096;

/// Codex may fail to read a thread that it is still storing.
const STILL_STORING: Retry = Retry { if_codex_says: "", times: 4 };

/// The index of a thread among its session's threads. A sub-agent's is higher than its parent's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place(usize);

/// The place of the session's own thread.
pub(super) const OWN: Place = Place(0);

struct Member {
    thread: Thread,
    parent: Option<Place>,
    /// A sub-agent keeps its sandbox while Codex has it loaded. If reloaded, it gets the sandbox of the turn that needs
    /// it.
    is_loaded: bool,
    is_spawned_by_us: bool,
}

pub(super) struct Threads {
    session: SessionKey,
    members: Vec<Member>,
}

impl Index<Place> for Threads {
    type Output = Thread;

    fn index(&self, place: Place) -> &Thread {
        &self.members[place.0].thread
    }
}

impl IndexMut<Place> for Threads {
    fn index_mut(&mut self, place: Place) -> &mut Thread {
        &mut self.members[place.0].thread
    }
}

impl Threads {
    pub(super) fn new(session: SessionKey, own_id: Arc<str>, cx: &mut Context) -> Self {
        let thread = Thread::new(own_id, None, Address { session, place: OWN }, cx);
        Self { session, members: vec![Member { thread, parent: None, is_loaded: true, is_spawned_by_us: false }] }
    }

    /// The state that a piece of streamed text touches: the thread's open items and agent, and the session's run.
    pub(super) fn for_delta(&mut self, place: Place) -> (&mut OpenItems, Option<&Arc<Agent>>, Option<&mut RunState>) {
        let (own, agents) = self.members.split_first_mut().expect("the session's own thread is always there");
        let Thread { items, turn, .. } = &mut own.thread;
        let run = turn.as_mut().and_then(|turn| turn.run.as_deref_mut());
        match place.0.checked_sub(1).map(|index| &mut agents[index].thread) {
            Some(thread) => (&mut thread.items, thread.agent.as_ref(), run),
            None => (items, None, run),
        }
    }

    /// Every thread, each before its parent.
    pub(super) fn places(&self) -> impl DoubleEndedIterator<Item = Place> + ExactSizeIterator + use<> {
        (0..self.members.len()).rev().map(Place)
    }

    /// Every sub-agent, each before its parent.
    pub(super) fn agents(&self) -> impl DoubleEndedIterator<Item = Place> + use<> {
        (1..self.members.len()).rev().map(Place)
    }

    pub(super) fn place_of(&self, thread_id: &str, cx: &Context) -> Option<Place> {
        cx.routes.get(thread_id).filter(|address| address.session == self.session).map(|address| address.place)
    }

    fn ancestors(&self, place: Place) -> impl Iterator<Item = Place> {
        iter::successors(self.members[place.0].parent, |place| self.members[place.0].parent)
    }

    /// A thread, and its sub-agents however deep.
    pub(super) fn family(&self, head: Place) -> Vec<Place> {
        let mut family = vec![head];
        for (at, member) in self.members.iter().enumerate().skip(head.0 + 1) {
            if member.parent.is_some_and(|parent| family.binary_search_by_key(&parent.0, |place| place.0).is_ok()) {
                family.push(Place(at));
            }
        }
        family
    }

    /// Returns `None` if the thread is known already, or if there are too many.
    pub(super) fn add(&mut self, agent: Agent, parent: Place, cx: &mut Context) -> Option<Place> {
        if cx.routes.contains_key(&*agent.thread_id) || self.members.len() > MAX_AGENTS {
            return None;
        }
        let place = Place(self.members.len());
        let thread =
            Thread::new(agent.thread_id.as_str().into(), Some(agent), Address { session: self.session, place }, cx);
        self.members.push(Member { thread, parent: Some(parent), is_loaded: true, is_spawned_by_us: false });
        Some(place)
    }

    /// Takes note of the sub-agents that an item of the thread at `parent` names, since nothing else announces them.
    /// Returns those that it has spawned.
    pub(super) fn on_item(&mut self, parent: Place, item: &ThreadItem, cx: &mut Context) -> Vec<Place> {
        let (ids, name, model, spawns, is_ours) = match item {
            ThreadItem::SubAgentActivity(activity) => {
                let (name, spawns) =
                    (activity.agent_path.rsplit('/').next(), activity.kind == SubAgentActivityKind::Started);
                (std::slice::from_ref(&activity.agent_thread_id), name, &activity.model, spawns, true)
            }
            ThreadItem::CollabAgentToolCall(call)
                if call.tool != CollabAgentTool::Wait && call.tool != CollabAgentTool::CloseAgent =>
            {
                let spawns = call.tool == CollabAgentTool::SpawnAgent;
                // The other calls name threads of the model's choosing, which may be anybody's.
                (
                    &call.receiver_thread_ids[..],
                    None,
                    &call.model,
                    spawns,
                    spawns || call.tool == CollabAgentTool::ResumeAgent,
                )
            }
            _ => return Vec::new(),
        };
        let mut spawned = Vec::new();
        for id in ids {
            if let Some(known) = self.place_of(id, cx) {
                self.on_addressed(known, parent);
                continue;
            }
            let agent = Agent {
                thread_id: id.clone(),
                parent_thread_id: self[parent].id.to_string(),
                name: name.map(str::to_owned),
                call_id: spawns.then(|| item.id().to_owned()),
            };
            let Some(place) = is_ours.then(|| self.add(agent, parent, cx)).flatten() else { continue };
            self[place].sandbox = self[parent].sandbox;
            self[place].model = model.clone().filter(|model| !model.is_empty());
            if name.is_none() {
                let waiter = self[place].waiter(Purpose::Name);
                cx.call_urgently_retrying(&ThreadReadParams::new(id), &[STILL_STORING], waiter);
            }
            if spawns {
                self.members[place.0].is_spawned_by_us = self.works_for_us(parent);
                self.expect_turn(place, cx);
                spawned.push(place);
            }
        }
        spawned
    }

    fn works_for_us(&self, place: Place) -> bool {
        let run = self[place].turn.as_ref().and_then(|turn| turn.run.as_ref());
        if place == OWN {
            run.is_none_or(|run| !run.is_another_clients())
        } else {
            self.members[place.0].is_spawned_by_us
        }
    }

    /// Codex loads a sub-agent that is addressed, and maybe those below it, with the sender's sandbox. It may have
    /// unloaded any idle one by itself.
    pub(super) fn on_addressed(&mut self, agent: Place, sender: Place) {
        let sandbox = self[sender].sandbox;
        for place in if agent == OWN { Vec::new() } else { self.family(agent) } {
            let Member { thread, is_loaded, .. } = &mut self.members[place.0];
            if !*is_loaded {
                (thread.sandbox, *is_loaded) = (sandbox, true);
            } else if place == agent {
                thread.sandbox = wider(thread.sandbox, sandbox);
            }
        }
    }

    pub(super) fn is_loaded(&self, place: Place) -> bool {
        self.members[place.0].is_loaded
    }

    pub(super) fn on_unloaded(&mut self, place: Place) {
        self.members[place.0].is_loaded = place == OWN || self[place].turn.is_some();
    }

    /// Counts a sub-agent as working before Codex has named its turn.
    pub(super) fn expect_turn(&mut self, place: Place, cx: &mut Context) {
        let begin_by = Some(cx.clock.after(cx.limits.silence.start_timeout));
        let turn = Turn::new(Phase::Accepted { kind: TurnKind::Announced, begin_by, other_turn: None }, None, cx);
        self[place].set_turn(turn);
        if !self.is_loaded(place) {
            self.on_addressed(place, OWN);
        }
    }

    pub(super) fn on_name(&mut self, place: Place, reply: Result<&RawValue>) {
        if let Some(agent) = &mut self[place].agent {
            Arc::make_mut(agent).name = reply.ok().and_then(|reply| text_at(reply.get(), &["thread", "agentNickname"]));
        }
    }

    /// Gives up the session's own thread, whose turn is another client's, with every sub-agent that we did not see spawned
    /// in a turn of our own. Returns them all.
    pub(super) fn leave_to_another_client(&mut self) -> FxHashSet<Place> {
        let theirs = FxHashSet::from_iter(self.places().filter(|place| !self.members[place.0].is_spawned_by_us));
        for &place in &theirs {
            self[place].is_left_to_another_client = true;
            self[place].commands.forget();
        }
        theirs
    }

    /// Stops every turn below one that was stopped.
    pub(super) fn spread_stops(&mut self, cx: &mut Context) {
        for place in self.agents().rev() {
            if self[place].turn.as_ref().is_some_and(|turn| !turn.is_stopping())
                && self.ancestors(place).any(|above| self[above].was_stopped())
            {
                self[place].stop(Error::new(ErrorKind::Interrupted, "the sub-agent was stopped with its parent"), cx);
            }
        }
    }

    /// The sub-agents that are working, oldest first.
    pub(super) fn working_agents(&self) -> impl Iterator<Item = &Agent> {
        let working = self.members.iter().filter(|member| member.thread.turn.is_some());
        working.filter_map(|member| member.thread.agent.as_deref())
    }
}
