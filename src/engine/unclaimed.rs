//! Frames of threads that no session knows. A sub-agent may speak before the item that announces it.

use std::{collections::VecDeque, time::Instant};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{Context, context::Waiter};
use crate::{
    Result,
    protocol::{RequestId, ThreadReadParams, ThreadUnsubscribeParams},
    rpc::text_at,
};

const MAX_FRAMES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;
/// With the default `grace`, this makes about a minute.
const MAX_WAITS: u8 = 20;

pub(super) struct Kept {
    pub(super) thread_id: String,
    pub(super) line: String,
    /// Codex's id for it, if it is a request.
    pub(super) request: Option<RequestId>,
    /// How often it may wait again for Codex to say whose thread it is. `None` if it can't be another client's.
    waits_left: Option<u8>,
    deadline: Instant,
}

impl Kept {
    /// Codex subscribes every client of a shared server to each new sub-agent, and takes the first answer to a request.
    /// Denying another client's would answer in its policy's place.
    pub(super) fn may_be_another_clients(&self) -> bool {
        self.waits_left.is_some()
    }
}

#[derive(Default)]
pub(super) struct Unclaimed {
    frames: VecDeque<Kept>,
    bytes: usize,
    /// The threads that Codex is being asked to describe, by the number of the look-up.
    lookups: FxHashMap<u64, String>,
}

impl Unclaimed {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.lookups.is_empty()
    }

    pub(super) fn keep(&mut self, thread_id: &str, line: &str, request: Option<RequestId>, cx: &mut Context) {
        let waits_left = (request.is_some() && !cx.peer.spawned).then_some(MAX_WAITS);
        self.bytes += line.len();
        let (thread_id, line, deadline) = (thread_id.into(), line.into(), cx.clock.now());
        self.wait(Kept { thread_id, line, request, waits_left, deadline }, cx);
    }

    /// Keeps a frame for one `grace`, and meanwhile asks Codex about its thread if that has to be known.
    fn wait(&mut self, mut kept: Kept, cx: &mut Context) {
        let may_ask = kept.may_be_another_clients() && self.lookups.len() < cx.limits.max_in_flight;
        if may_ask && !self.lookups.values().any(|id| *id == kept.thread_id) {
            let lookup = cx.serial();
            self.lookups.insert(lookup, kept.thread_id.clone());
            cx.call_urgently(&ThreadReadParams::new(&kept.thread_id), Waiter::UnknownThread(lookup));
        }
        kept.deadline = cx.clock.after(cx.limits.grace);
        self.frames.push_back(kept);
    }

    /// Leaves a sub-agent alone if it turns out to be another client's. The requests of any other thread are ours.
    pub(super) fn on_described(&mut self, lookup: u64, reply: Result<&RawValue>, cx: &mut Context) {
        let Some(id) = self.lookups.remove(&lookup) else { return };
        let has_waited = |kept: &Kept| kept.thread_id == id && kept.waits_left.is_some_and(|left| left < MAX_WAITS);
        let description = match reply {
            Ok(reply) => reply.get(),
            // A thread that Codex still does not have after a `grace` is not a new one, and no client's.
            Err(error) if error.codex_says("thread not loaded") && self.frames.iter().any(has_waited) => "",
            Err(_) => return,
        };
        let [parent, root] = ["parentThreadId", "sessionId"].map(|name| text_at(description, &["thread", name]));
        if parent.is_some() && !parent.iter().chain(&root).chain([&id]).any(|id| cx.routes.contains_key(id.as_str())) {
            self.take(|kept| kept.thread_id == id);
            cx.call_urgently(&ThreadUnsubscribeParams::new(id), Waiter::Nobody);
        } else {
            self.frames.iter_mut().filter(|kept| kept.thread_id == id).for_each(|kept| kept.waits_left = None);
        }
    }

    /// Drops the notifications that an earlier session on the thread left behind. Requests stay, as they need an
    /// answer.
    pub(super) fn forget_notifications_of(&mut self, thread_id: &str) {
        self.take(|kept| kept.thread_id == thread_id && kept.request.is_none());
    }

    /// Removes and returns the frames that match, oldest first.
    pub(super) fn take(&mut self, wanted: impl Fn(&Kept) -> bool) -> VecDeque<Kept> {
        let (taken, rest): (VecDeque<_>, _) = self.frames.drain(..).partition(wanted);
        self.frames = rest;
        self.bytes -= taken.iter().map(|kept| kept.line.len()).sum::<usize>();
        taken
    }

    /// The oldest frame, if it has waited too long or there are too many.
    pub(super) fn next_expired(&mut self, cx: &mut Context) -> Option<Kept> {
        let is_crowded = self.frames.len() > MAX_FRAMES || self.bytes > MAX_BYTES;
        loop {
            let mut kept = self.frames.pop_front_if(|kept| cx.clock.poll_deadline(kept.deadline) || is_crowded)?;
            let Some(left) = kept.waits_left.and_then(|left| left.checked_sub(1)).filter(|_| !is_crowded) else {
                self.bytes -= kept.line.len();
                return Some(kept);
            };
            kept.waits_left = Some(left);
            self.wait(kept, cx);
        }
    }
}
