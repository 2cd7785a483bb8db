//! Frames of threads that no session knows. A sub-agent may speak before the item that announces it.

use std::{collections::VecDeque, time::Instant};

use serde_json::value::RawValue;

use super::{Context, context::Waiter};
use crate::{
    Result,
    protocol::{RequestId, ThreadReadParams, ThreadUnsubscribeParams},
    rpc::{Clock, text_at},
};

const MAX_FRAMES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;

pub(super) struct Kept {
    pub(super) thread_id: String,
    pub(super) line: String,
    /// Codex's id for it, if it is a request.
    pub(super) request: Option<RequestId>,
    deadline: Instant,
}

#[derive(Default)]
pub(super) struct Unclaimed {
    frames: VecDeque<Kept>,
    bytes: usize,
    /// How many of their threads Codex is being asked to describe.
    lookups: usize,
}

impl Unclaimed {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.lookups == 0
    }

    pub(super) fn keep(&mut self, thread_id: &str, line: &str, request: Option<RequestId>, cx: &mut Context) {
        // Codex subscribes every client of a shared server to each new sub-agent, and takes the first answer to a
        // request. Denying another client's would answer in its policy's place, so Codex is asked whose thread it is.
        if request.is_some() && !cx.peer.spawned && self.lookups < cx.limits.max_in_flight {
            self.lookups += 1;
            cx.call_urgently(&ThreadReadParams::new(thread_id), Waiter::UnknownThread);
        }
        self.bytes += line.len();
        let deadline = cx.clock.after(cx.limits.grace);
        self.frames.push_back(Kept { thread_id: thread_id.into(), line: line.into(), request, deadline });
    }

    /// Leaves a sub-agent alone if it turns out to be another client's.
    pub(super) fn on_described(&mut self, reply: Result<&RawValue>, cx: &mut Context) {
        self.lookups -= 1;
        let text = |name| text_at(reply.as_ref().ok()?.get(), &["thread", name]);
        let (Some(id), Some(parent)) = (text("id"), text("parentThreadId")) else { return };
        let root = text("sessionId").unwrap_or_default();
        if [&id, &parent, &root].iter().all(|thread_id| !cx.routes.contains_key(thread_id.as_str())) {
            self.take(|kept| kept.thread_id == id);
            cx.call_urgently(&ThreadUnsubscribeParams::new(id), Waiter::Nobody);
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
    pub(super) fn next_expired(&mut self, clock: &mut Clock) -> Option<Kept> {
        let crowded = self.frames.len() > MAX_FRAMES || self.bytes > MAX_BYTES;
        if !clock.passed(self.frames.front()?.deadline) && !crowded {
            return None;
        }
        self.frames.pop_front().inspect(|kept| self.bytes -= kept.line.len())
    }
}
