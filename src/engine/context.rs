//! What the state of every session shares: the clock, the request table and the routes.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use tokio::{sync::oneshot, time::Instant};

use super::{
    calls::{Calls, Lane, Outgoing},
    judge::Job,
    limits::{Clock, Limits},
    openings::Pending,
    session::Purpose,
};
use crate::{
    Result,
    protocol::{Method, RequestId},
};

/// Names a session for the life of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SessionKey(pub(crate) u64);

pub(crate) type Replier = oneshot::Sender<Result<Box<RawValue>>>;

/// Who waits for a reply.
pub(crate) enum Waiter {
    Nobody,
    Caller(Replier),
    /// The reply names a thread, whose frames may follow in the same read.
    Opener(SessionKey, Replier),
    Session(SessionKey, Purpose),
    /// The reply describes a thread that made a request and that no session knows.
    Stranger,
}

/// What a connection is like, apart from its limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traits {
    pub(crate) experimental: bool,
    pub(crate) remote: bool,
    pub(crate) spawned: bool,
    pub(crate) has_credentials: bool,
    pub(crate) max_line_bytes: usize,
}

pub(crate) struct Context {
    pub(crate) clock: Clock,
    pub(crate) limits: Limits,
    pub(crate) traits: Traits,
    pub(crate) calls: Calls<Waiter>,
    /// From a thread, a sub-agent's too, to its session.
    pub(crate) routes: FxHashMap<Box<str>, SessionKey>,
    /// Sessions whose thread Codex has yet to name.
    pub(crate) opening: FxHashMap<SessionKey, Pending>,
    /// Threads that just got a route, and may have frames waiting.
    pub(crate) newly_routed: Vec<Box<str>>,
    /// Frames that a session held back, and wants again.
    pub(crate) replay: Vec<String>,
    /// Work that runs the caller's code, to be started once the lock is released.
    pub(crate) jobs: Vec<Job>,
    /// The length of the frame being handled, until an event is charged with it.
    pub(crate) frame_bytes: usize,
    last_serial: u64,
    /// A random number that tells this connection from every other.
    nonce: u64,
}

impl Context {
    pub(crate) fn new(limits: Limits, traits: Traits, now: Instant) -> Self {
        Self {
            clock: Clock { now, alarm: None, moved_up: false },
            limits,
            traits,
            calls: Calls::new(limits.max_in_flight, traits.max_line_bytes),
            routes: FxHashMap::default(),
            opening: FxHashMap::default(),
            newly_routed: Vec::new(),
            replay: Vec::new(),
            jobs: Vec::new(),
            frame_bytes: 0,
            last_serial: 0,
            nonce: std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()),
        }
    }

    /// A number that is never given out again.
    pub(crate) fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// The id that callers know a request by. Codex's own start again with each process.
    pub(crate) fn new_request_id(&mut self) -> RequestId {
        let serial = self.serial();
        RequestId::String(format!("{:016x}-{serial}", self.nonce))
    }

    pub(crate) fn call(&mut self, request: Outgoing, waiter: Waiter, timeout: Option<Duration>) {
        let timeout = timeout.unwrap_or(self.limits.request_timeout);
        self.calls.send(request, Lane::Ordinary, waiter, timeout, &mut self.clock);
    }

    /// Sends one of the requests by which a turn or a session is wound up.
    pub(crate) fn control<M: Method>(&mut self, params: &M, waiter: Waiter) {
        let request = Outgoing::typed(params).expect("params made of ids and enums always encode");
        self.calls.send(request, Lane::Urgent, waiter, self.limits.stop_timeout, &mut self.clock);
    }

    pub(crate) fn reply(&mut self, id: &RequestId, result: &RawValue) {
        self.calls.reply(&as_json(id), result);
    }

    pub(crate) fn refuse(&mut self, id: &RequestId, reason: &str) {
        self.calls.refuse(&as_json(id), REFUSED, reason);
    }
}

/// The JSON-RPC code of our refusals. Codex treats every code as a denial.
pub(crate) const REFUSED: i64 = -32600;

fn as_json(id: &RequestId) -> String {
    serde_json::to_string(id).expect("an id is a number or a string")
}
