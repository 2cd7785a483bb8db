//! Everything that one connection knows: its sessions, and their turns, requests and sub-agents.
//!
//! Frames from Codex, callers' commands, the results of jobs and the time go in through methods. [`Effect`]s come out
//! of [`Engine::take_effects`]. Nothing here does I/O, waits, reads a clock, traces or runs the caller's code, so a race
//! is a plain unit test.
//!
//! After every change, a session [advances](SessionState::advance): it looks at its state and its deadlines, and does
//! what is due. So the code that notes a change need not know what follows from it.

mod agents;
mod answers;
mod commands;
mod context;
mod drain;
mod effect;
mod events;
mod explanation;
mod feed;
mod items;
mod leftovers;
mod limits;
mod log_feed;
mod masking;
mod openings;
mod outage;
mod rejoin;
mod repair;
mod requests;
mod routing;
mod run;
mod session;
mod settings;
mod steering;
mod tally;
#[cfg(test)]
mod tests;
mod thread;
mod turn;
mod unclaimed;
mod unwanted;
mod warnings;

use std::{
    mem,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

pub use self::limits::OnStall;
use self::{
    context::Waiter,
    feed::{Feed, Subscribers},
    masking::Masks,
    openings::Openings,
    unclaimed::Unclaimed,
};
pub(crate) use self::{
    context::{Context, Peer},
    effect::{Effect, Job, JobKey, Note, SessionKey, StreamKey, Ticket, TurnKey},
    limits::{Limits, SilenceLimits},
    openings::Opening,
    outage::{Idle, LinkKey, Login},
    repair::Repairs,
    requests::not_parked,
    run::{Progress, RunPlan},
    session::{Reservation, SessionState},
    settings::Bounds,
    steering::cannot_steer,
    turn::{TurnKind, TurnStart},
};
use crate::{
    Error, ErrorKind, Result,
    event::backlog::{Batch, Delivery},
    protocol::RequestId,
    rpc::{Lane, Outgoing},
};

/// Enough for each stream of a busy server to have one.
const MAX_SPARE_BATCHES: usize = 256;

pub(crate) struct Engine {
    cx: Context,
    stage: Stage,
    sessions: FxHashMap<SessionKey, Box<SessionState>>,
    /// Sessions that have changed since the effects were last taken.
    changed: Vec<SessionKey>,
    openings: Openings,
    masks: Masks,
    unclaimed: Unclaimed,
    subscribers: Subscribers,
    /// The requests that the credentials handler is working on: Codex's id, and the method.
    credentials: FxHashMap<JobKey, (RequestId, String)>,
    /// Frames that are being fed in again, the next one last. `None` unless that is under way.
    replaying: Option<Vec<String>>,
}

enum Stage {
    Open,
    /// The transport of a supervised connection is gone, for this reason, and another may follow.
    Unlinked(Error),
    /// The sessions' turns are being stopped, on a server that outlives this client.
    Closing {
        /// Until then the transport is kept for clean-up calls that have yet to be sent. `None` once that has passed.
        send_by: Option<Instant>,
    },
    Ended(Error),
}

/// # For the driver
impl Engine {
    /// `nonce` must be random. It keeps the ids of this connection's requests from being any other's.
    pub(crate) fn new(limits: Limits, peer: Peer, nonce: u64, now: Instant) -> Self {
        Self {
            cx: Context::new(limits, peer, nonce, now),
            stage: Stage::Open,
            sessions: FxHashMap::default(),
            changed: Vec::new(),
            openings: Openings::default(),
            masks: Masks::default(),
            unclaimed: Unclaimed::default(),
            subscribers: Subscribers::default(),
            credentials: FxHashMap::default(),
            replaying: None,
        }
    }

    /// Gives the time of the inputs that follow. No deadline passes by this alone.
    pub(crate) fn set_time(&mut self, now: Instant) {
        self.cx.clock.set(now);
    }

    /// When to call [`on_alarm`](Self::on_alarm).
    pub(crate) fn alarm(&self) -> Option<Instant> {
        self.cx.clock.alarm()
    }

    /// Acts on the deadlines up to `read_until`. The driver has passed in all that Codex had sent by then.
    pub(crate) fn on_alarm(&mut self, read_until: Instant) {
        self.cx.clock.ring(read_until);
        for (waiter, error) in self.cx.calls.expire(&mut self.cx.clock) {
            self.resolve(waiter, Err(error));
        }
        if let Stage::Closing { send_by } = &mut self.stage {
            send_by.take_if(|by| self.cx.clock.poll_deadline(*by));
        }
        self.expire_unclaimed();
        self.each_session(|_, _| ());
    }

    /// Moves the effects so far into `effects`, which is empty.
    pub(crate) fn take_effects(&mut self, effects: &mut Vec<Effect>) {
        if let Err(cause) = self.check_that_codex_reads() {
            self.end(cause);
        }
        while let Some(key) = self.changed.pop() {
            let Some(session) = self.sessions.get_mut(&key) else { continue };
            session.flush(&mut self.cx);
            if session.is_closed()
                && let Some(session) = self.sessions.remove(&key)
            {
                self.cx.supervision.closed_sessions += usize::from(session.is_attached());
                session.discard(&session_closed(), &mut self.cx);
            }
        }
        self.subscribers.flush(&mut self.cx);
        if self.cx.calls.unsent_bytes() > 0 {
            self.cx.effects.push(Effect::Write);
        }
        if self.cx.clock.take_alarm_moved_up() || self.is_done() {
            self.cx.effects.push(Effect::Reschedule);
        }
        debug_assert!(self.alarm().is_some() || self.holds_nothing_that_is_over(), "the engine has a leak");
        mem::swap(&mut self.cx.effects, effects);
    }

    /// Hands over the bytes that wait to be written, in exchange for an empty buffer.
    pub(crate) fn swap_outbox(&mut self, empty: &mut Vec<u8>) {
        self.cx.calls.swap_outbox(empty);
    }

    /// Takes back batches that have been delivered.
    pub(crate) fn reuse(&mut self, emptied: &mut Vec<Batch>) {
        self.cx.spare_batches.append(emptied);
        self.cx.spare_batches.truncate(MAX_SPARE_BATCHES);
    }

    pub(crate) fn on_failed_delivery(&mut self, stream: StreamKey, delivery: Delivery) {
        match stream.session {
            Some(key) => _ = self.session(key, |session, cx| session.on_failed_delivery(stream, delivery, cx)),
            None => self.subscribers.on_failed_delivery(stream, delivery, &mut self.cx),
        }
    }

    pub(crate) fn on_commands_killed(&mut self, job: JobKey, result: Result<()>) {
        if let Some(waiter) = self.cx.kills.remove(&job) {
            self.resolve(waiter, result.map(|()| RawValue::NULL));
        }
    }

    pub(crate) fn on_answer_checked(&mut self, session: SessionKey, run: TurnKey, verdict: Result<()>) {
        if let Some(conclusion) = self.cx.unchecked.remove(&run) {
            conclusion.announce(verdict, &mut self.cx);
        } else {
            _ = self.session(session, |session, _| session.on_answer_checked(run, verdict));
        }
    }

    /// Whether the transport is no longer needed.
    pub(crate) fn is_done(&self) -> bool {
        match self.stage {
            Stage::Open => false,
            Stage::Closing { send_by } => {
                !self.sessions.values().any(|session| session.is_stopping())
                    && (send_by.is_none() || !self.cx.calls.has_unsent(Lane::Urgent))
            }
            Stage::Unlinked(_) | Stage::Ended(_) => true,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }

    /// Whether nothing more is to be read from the transport.
    pub(crate) fn is_deaf(&self) -> bool {
        matches!(self.stage, Stage::Unlinked(_) | Stage::Ended(_))
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.stage, Stage::Closing { .. } | Stage::Ended(_))
    }

    /// The transport is gone. Unless the connection is supervised, that ends every wait and every stream with `cause`.
    pub(crate) fn end(&mut self, cause: Error) {
        let cause = match self.stage {
            Stage::Open if self.is_supervised() => return self.unlink(cause),
            Stage::Open => cause,
            Stage::Closing { .. } => client_closed(),
            Stage::Unlinked(_) | Stage::Ended(_) => return,
        };
        self.stage = Stage::Ended(cause.clone());
        mem::take(&mut self.sessions).into_values().for_each(|session| session.discard(&cause, &mut self.cx));
        self.cx.calls.drain().for_each(|waiter| self.resolve(waiter, Err(cause.clone())));
        self.subscribers.end(&cause, &mut self.cx);
        (self.openings, self.unclaimed) = Default::default();
    }
}

/// # For callers
impl Engine {
    /// Why the connection takes no more work, if it doesn't.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.stage {
            Stage::Open => Ok(()),
            Stage::Closing { .. } => Err(client_closed()),
            Stage::Unlinked(cause) | Stage::Ended(cause) => Err(cause.clone()),
        }
    }

    pub(crate) fn call(&mut self, request: Outgoing, timeout: Option<Duration>) -> Result<Ticket> {
        self.check()?;
        self.cx.supervision.on_call(&request.method);
        let (ticket, timeout) = (self.cx.ticket(), timeout.unwrap_or(self.cx.limits.request_timeout));
        self.cx.calls.send(request, Waiter::Caller(ticket), timeout, &mut self.cx.clock);
        Ok(ticket)
    }

    pub(crate) fn notify(&mut self, notification: &Outgoing) -> Result<()> {
        self.check().and_then(|()| self.cx.calls.notify(notification))
    }

    /// Subscribes to a session, or to the client. `None` if that is gone.
    pub(crate) fn subscribe(&mut self, session: Option<SessionKey>) -> Option<StreamKey> {
        let feed = Feed::new(session, &mut self.cx);
        let stream = feed.key();
        match session {
            Some(key) => self.session(key, |session, _| session.subscribe(feed)).ok()?,
            None if self.has_ended() => return None,
            None => self.subscribers.add(feed),
        }
        Some(stream)
    }

    /// Runs `action` on a session, and then whatever follows from it.
    pub(crate) fn session<T>(
        &mut self,
        key: SessionKey,
        action: impl FnOnce(&mut SessionState, &mut Context) -> T,
    ) -> Result<T> {
        let Some(session) = self.sessions.get_mut(&key) else {
            return Err(if let Stage::Ended(cause) = &self.stage { cause.clone() } else { session_closed() });
        };
        let result = action(session, &mut self.cx);
        session.advance(&mut self.cx);
        session.list_as_changed(&mut self.changed);
        self.replay();
        Ok(result)
    }

    /// Starts to close the connection. A server that outlives this client has its turns stopped first.
    pub(crate) fn close(&mut self) {
        if self.is_closed() {
            return;
        }
        // One `stop_timeout` each for turns to stop, for their commands to end, and for threads to be let go.
        let send_by = Some(self.cx.clock.after(self.cx.limits.stop_timeout.saturating_mul(3)));
        let was_unlinked = matches!(mem::replace(&mut self.stage, Stage::Closing { send_by }), Stage::Unlinked(_));
        if self.cx.peer.spawned || was_unlinked {
            self.end(client_closed());
        } else {
            self.each_session(|session, cx| session.close(client_closed(), cx));
        }
    }
}

impl Engine {
    fn each_session(&mut self, mut action: impl FnMut(&mut SessionState, &mut Context)) {
        for key in Vec::from_iter(self.sessions.keys().copied()) {
            _ = self.session(key, &mut action);
        }
    }

    fn resolve(&mut self, waiter: Waiter, reply: Result<&RawValue>) {
        match waiter {
            Waiter::Nobody => {}
            Waiter::Caller(ticket) => self.cx.effects.push(Effect::Reply(ticket, reply.map(RawValue::to_owned))),
            Waiter::Opening(key) => self.on_open_reply(key, reply),
            Waiter::Reopening(key, ticket) => self.on_reopen_reply(key, ticket, reply),
            Waiter::Steer(key, ticket) => {
                _ = self.session(key, |session, _| session.on_steer_reply(ticket, reply.is_ok()));
                self.cx.finish(ticket, reply.map(drop));
            }
            Waiter::Thread(at, purpose) => {
                _ = self.session(at.session, |session, cx| session.on_reply(at.place, purpose, reply, cx));
            }
            Waiter::UnknownThread(lookup) => self.unclaimed.on_described(lookup, reply, &mut self.cx),
        }
    }

    fn check_that_codex_reads(&self) -> Result<()> {
        let (limits, bytes, answers) = (&self.cx.limits, self.cx.calls.unsent_bytes(), self.cx.calls.unsent_answers());
        let cause = if bytes > limits.max_unsent_bytes() {
            format!("Codex stopped reading, and {bytes} bytes wait to be sent to it")
        } else if answers > limits.max_open_requests.max(1024).saturating_mul(16) {
            // Counted, because a limit in bytes could not tell this flood from a few large calls.
            format!("Codex keeps sending requests, and has left {answers} answers unread")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Overflow, format!("{cause}. Start a new client")))
    }

    /// Whether no call, opening or closing session is left over. Each of those has a deadline, so this must hold
    /// whenever no alarm is set, and every test checks it.
    fn holds_nothing_that_is_over(&self) -> bool {
        let threads: usize = self.sessions.values().map(|session| session.thread_count()).sum();
        let is_closing = self.cx.kills.is_empty() && self.sessions.values().any(|session| session.is_closing());
        let tables_are_empty = self.cx.calls.len() == 0 && self.openings.is_empty() && self.unclaimed.is_empty();
        tables_are_empty && !is_closing && self.cx.routes.len() == threads
    }
}

pub(crate) fn client_closed() -> Error {
    Error::new(ErrorKind::Closed, "the client was closed. Start a new one")
}

fn session_closed() -> Error {
    Error::new(ErrorKind::Closed, "the session was closed. Start a new one, or resume it")
}
