//! What every part of the engine may use: the clock, the table of calls, the routes and the list of effects.

use std::{sync::Arc, time::Instant};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{
    Effect, Job, JobKey, Limits, SessionKey, Ticket, TurnKey, agents::Place, outage::Supervision, run::Conclusion,
};
use crate::{
    Result,
    event::backlog::Batch,
    protocol::{Method, RequestId},
    rpc::{CallId, Calls, Clock, Lane, Outgoing, Retry, check_size},
};

/// What is known of the other end of the connection, and of this one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peer {
    pub(crate) experimental: bool,
    /// Paths belong to another machine.
    pub(crate) remote: bool,
    /// This client started Codex, so Codex has no other client, and ends with it.
    pub(crate) spawned: bool,
    /// The driver can do a [`Job::KillCommands`].
    pub(crate) can_kill_commands: bool,
    /// The driver can do a [`Job::GetCredentials`].
    pub(crate) has_credentials: bool,
    /// Codex drops the connection if it is sent a longer line than this.
    pub(crate) max_line_bytes: usize,
}

/// Who waits for the reply to a call.
#[derive(Clone, Copy)]
pub(super) enum Waiter {
    Nobody,
    Caller(Ticket),
    /// The reply names a thread, whose frames may follow in the same read.
    Opening(SessionKey),
    Reopening(SessionKey, Ticket),
    Steer(SessionKey, Ticket),
    Thread(Address, Purpose),
    /// The reply describes a thread that made a request, and that no session knows. The number tells such calls apart.
    UnknownThread(u64),
}

/// Where a thread's state is.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) session: SessionKey,
    pub(super) place: Place,
}

/// Why a call was made about a thread.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    StartTurn(TurnKey),
    /// To read what Codex has stored of the thread's latest turn.
    LookUpTurn(TurnKey),
    /// To read what a run has missed during an outage.
    CatchUp,
    /// To learn whether the session's log has missed whole turns during an outage.
    FindMissedTurns,
    EndCommands,
    /// To tell the model why a request is denied. The number tells such calls apart.
    Explain(u64),
    /// To learn a sub-agent's name.
    Name,
    /// To list the sub-agents from before a resume.
    ListAgents,
    /// To subscribe to a sub-agent from before a resume.
    Rejoin,
    Archive,
    Unarchive,
    Unsubscribe,
}

pub(crate) struct Context {
    pub(super) clock: Clock,
    pub(super) limits: Limits,
    pub(super) peer: Peer,
    pub(super) calls: Calls<Waiter>,
    /// Which session each thread belongs to, by the thread's id. Sub-agents' threads are included.
    pub(super) routes: FxHashMap<Arc<str>, Address>,
    /// Threads that just got a route, and may have frames waiting.
    pub(super) newly_routed: Vec<Arc<str>>,
    /// Frames that were held back, and are to be fed in again.
    pub(super) released: Vec<String>,
    /// Who waits for each [`Job::KillCommands`].
    pub(super) kills: FxHashMap<JobKey, Waiter>,
    /// Runs that wait for a [`Job::CheckAnswer`]. They outlast their session, and the connection.
    pub(super) unchecked: FxHashMap<TurnKey, Conclusion>,
    pub(super) effects: Vec<Effect>,
    /// Batches that the driver has emptied, so that streaming allocates nothing.
    pub(super) spare_batches: Vec<Batch>,
    pub(super) supervision: Supervision,
    /// New runs are refused.
    pub(super) is_draining: bool,
    last_serial: u64,
    /// A random number that tells this connection from every other.
    nonce: u64,
}

impl Context {
    pub(super) fn new(limits: Limits, peer: Peer, nonce: u64, now: Instant) -> Self {
        Self {
            clock: Clock::new(now),
            limits,
            peer,
            calls: Calls::new(limits.max_in_flight, peer.max_line_bytes),
            routes: FxHashMap::default(),
            newly_routed: Vec::new(),
            released: Vec::new(),
            kills: FxHashMap::default(),
            unchecked: FxHashMap::default(),
            effects: Vec::new(),
            spare_batches: Vec::new(),
            supervision: Supervision::default(),
            is_draining: false,
            last_serial: 0,
            nonce,
        }
    }

    /// A number that is never given out again.
    pub(super) fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub(super) fn ticket(&mut self) -> Ticket {
        Ticket(self.serial())
    }

    /// Makes the id that callers know a request by. Codex's ids won't do, since they start again with each process.
    pub(super) fn new_request_id(&mut self) -> RequestId {
        let serial = self.serial();
        RequestId::String(format!("{:016x}-{serial}", self.nonce))
    }

    pub(super) fn start(&mut self, job: Job) -> JobKey {
        let key = JobKey(self.serial());
        self.effects.push(Effect::Start(key, job));
        key
    }

    /// Ends a caller's wait for something that has no value.
    pub(super) fn finish(&mut self, ticket: Ticket, result: Result<()>) {
        self.effects.push(Effect::Reply(ticket, result.map(|()| RawValue::NULL.to_owned())));
    }

    pub(super) fn call(&mut self, request: Outgoing, waiter: Waiter) -> CallId {
        self.calls.send(request, waiter, self.limits.request_timeout, &mut self.clock)
    }

    /// Makes one of the calls by which turns are watched and stopped, and sessions closed.
    pub(super) fn call_urgently<M: Method>(&mut self, params: &M, waiter: Waiter) -> CallId {
        self.call_urgently_retrying(params, &[], waiter)
    }

    pub(super) fn call_urgently_retrying<M: Method>(
        &mut self,
        params: &M,
        retries: &'static [Retry],
        waiter: Waiter,
    ) -> CallId {
        let request = Outgoing::typed(params).expect("params made of text and enums always encode");
        let request = request.in_lane(Lane::Urgent).retrying(retries);
        self.calls.send(request, waiter, self.limits.stop_timeout, &mut self.clock)
    }

    /// Fails if sending this answer to a request would cost the connection.
    pub(super) fn check_answer_size(&self, result: &RawValue) -> Result<()> {
        check_size("the answer", result.get().len(), self.peer.max_line_bytes.min(self.limits.max_unsent_bytes()))
    }

    /// Answers a request of Codex's, by Codex's id for it.
    pub(super) fn reply(&mut self, id: &RequestId, result: &RawValue) {
        if let Err(too_large) = self.check_answer_size(result) {
            self.refuse(id, &too_large.to_string());
        } else if self.supervision.answers.as_mut().is_none_or(|answers| answers.on_answer(id, Some(result))) {
            self.calls.reply(&as_json(id), result);
        }
    }

    pub(super) fn refuse(&mut self, id: &RequestId, reason: &str) {
        if self.supervision.answers.as_mut().is_none_or(|answers| answers.on_answer(id, None)) {
            self.calls.refuse(&as_json(id), reason);
        }
    }
}

fn as_json(id: &RequestId) -> String {
    serde_json::to_string(id).expect("an id is a number or a string")
}
