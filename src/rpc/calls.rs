//! What we send: calls that wait for a reply, and the bytes that wait to be written.

use std::{
    collections::VecDeque,
    fmt::Display,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;
use serde_json::{json, value::RawValue};

use super::{Clock, Lane, Outgoing, failure};
use crate::{Error, ErrorKind, Result, RpcError};

/// Codex never queued a call that it refuses with this code, so sending it again is always safe.
const OVERLOADED: i64 = -32001;

/// The code of our own refusals. Codex treats every code as a denial.
const REFUSED: i64 = -32600;

/// Room for a message's id and punctuation.
const ENVELOPE_BYTES: usize = 64;

/// Opening a thread can cost Codex a second of CPU. More at once would only make each slower, and the turns with them.
const MAX_OPENING: usize = 16;

/// The JSON-RPC id of one of our calls, when it is first sent.
pub(crate) type CallId = i64;

/// Each retry has an id that is this much higher, so that a reply to one attempt is never taken for the next one's.
const ID_STEP: i64 = 1 << 40;

/// The call of which this JSON-RPC id is an attempt.
pub(crate) fn call_of(attempt: i64) -> CallId {
    attempt % ID_STEP
}

struct Call<W> {
    request: Outgoing,
    waiter: W,
    stage: Stage,
    timeout: Duration,
    /// Set when the call is first sent. Time in the queue is not Codex's fault.
    deadline: Option<Instant>,
    /// How often each of the request's retries has been used.
    retried: Vec<usize>,
    refusals: u32,
    last_refusal: Option<RpcError>,
    /// It is not to be sent again, whatever Codex says.
    retracted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Queued,
    InFlight,
    BackingOff(Instant),
    /// It is too large to send, since Codex would drop the connection. It fails when the alarm next rings.
    TooLarge,
}

struct Queue {
    waiting: VecDeque<CallId>,
    in_flight: usize,
    /// With several hundred calls in flight, Codex drops some without a reply.
    max_in_flight: usize,
}

/// The table of calls. `W` says who waits for a reply.
pub(crate) struct Calls<W> {
    calls: FxHashMap<CallId, Box<Call<W>>>,
    /// One for each [`Lane`].
    queues: [Queue; 3],
    max_line_bytes: usize,
    last_id: CallId,
    outbox: Vec<u8>,
    unsent_answers: usize,
}

impl<W> Calls<W> {
    pub(crate) fn new(max_in_flight: usize, max_line_bytes: usize) -> Self {
        let queues = [Lane::Ordinary, Lane::Opening, Lane::Urgent].map(|lane| Queue {
            waiting: VecDeque::new(),
            in_flight: 0,
            max_in_flight: if lane == Lane::Opening { max_in_flight.min(MAX_OPENING) } else { max_in_flight },
        });
        Self { calls: FxHashMap::default(), queues, max_line_bytes, last_id: 0, outbox: Vec::new(), unsent_answers: 0 }
    }

    pub(crate) fn send(&mut self, request: Outgoing, waiter: W, timeout: Duration, clock: &mut Clock) -> CallId {
        self.last_id += 1;
        let (stage, deadline) = if check_message_size(&request, self.max_line_bytes).is_ok() {
            self.queues[request.lane as usize].waiting.push_back(self.last_id);
            (Stage::Queued, None)
        } else {
            (Stage::TooLarge, Some(clock.after(Duration::ZERO)))
        };
        let retried = vec![0; request.retries.len()];
        let call = Call {
            request,
            waiter,
            stage,
            timeout,
            deadline,
            retried,
            refusals: 0,
            last_refusal: None,
            retracted: false,
        };
        self.calls.insert(self.last_id, Box::new(call));
        self.send_queued(clock);
        self.last_id
    }

    pub(crate) fn notify(&mut self, notification: &Outgoing) -> Result<()> {
        check_message_size(notification, self.max_line_bytes)?;
        write_message(&mut self.outbox, None, notification);
        Ok(())
    }

    /// Answers a request of Codex's. `id` is JSON.
    pub(crate) fn reply(&mut self, id: &str, result: &RawValue) {
        self.answer(id, "result", result.get());
    }

    pub(crate) fn refuse(&mut self, id: &str, message: &str) {
        self.answer(id, "error", &json!({ "code": REFUSED, "message": message }).to_string());
    }

    fn answer(&mut self, id: &str, key: &str, value: &str) {
        self.unsent_answers += 1;
        write_line(&mut self.outbox, &[r#"{"id":"#, id, r#",""#, key, r#"":"#, value, "}"]);
    }

    /// Hands over the bytes that wait to be written, in exchange for an empty buffer.
    pub(crate) fn swap_outbox(&mut self, empty: &mut Vec<u8>) {
        std::mem::swap(&mut self.outbox, empty);
        self.unsent_answers = 0;
    }

    pub(crate) fn unsent_bytes(&self) -> usize {
        self.outbox.len()
    }

    pub(crate) fn unsent_answers(&self) -> usize {
        self.unsent_answers
    }

    /// How many calls are queued or in flight.
    pub(crate) fn len(&self) -> usize {
        self.calls.len()
    }

    /// Whether a call of this lane is queued, or waits to be sent again.
    pub(crate) fn has_unsent(&self, lane: Lane) -> bool {
        let is_unsent = |call: &Call<W>| matches!(call.stage, Stage::Queued | Stage::BackingOff(_));
        self.calls.values().any(|call| call.request.lane == lane && is_unsent(call))
    }

    pub(crate) fn request(&self, attempt: i64) -> Option<&Outgoing> {
        self.calls.get(&call_of(attempt)).map(|call| &call.request)
    }

    /// Takes Codex's answer to a call. Returns nothing if nobody waits for it, or if the call will be sent again.
    pub(crate) fn answered<'a>(
        &mut self,
        attempt: i64,
        reply: Result<&'a RawValue, Box<RpcError>>,
        clock: &mut Clock,
    ) -> Option<(W, Result<&'a RawValue>)> {
        let id = call_of(attempt);
        let call =
            self.calls.get_mut(&id).filter(|call| call.stage == Stage::InFlight && call.attempt(id) == attempt)?;
        let answered = match reply {
            Err(refusal) if call.take_retry(&refusal) => {
                // The id serves as jitter, so that calls that were refused together are not retried together.
                let wait = (25 << call.refusals.min(6)) * (8 + id.unsigned_abs() % 9) / 8;
                (call.refusals, call.last_refusal) = (call.refusals + 1, Some(*refusal));
                call.stage = Stage::BackingOff(clock.after(Duration::from_millis(wait)));
                self.queues[call.request.lane as usize].in_flight -= 1;
                None
            }
            reply => self
                .remove(id)
                .map(|call| (call.waiter, reply.map_err(|refusal| failure::refusal(&call.request.method, *refusal)))),
        };
        self.send_queued(clock);
        answered
    }

    /// Makes sure that a call is not sent from now on. Returns whether it is gone, and so will get no reply.
    pub(crate) fn retract(&mut self, id: CallId) -> bool {
        let Some(call) = self.calls.get_mut(&id) else { return false };
        call.retracted = true;
        call.stage != Stage::InFlight && self.remove(id).is_some()
    }

    /// Gives up on a call whose reply can't be read.
    pub(crate) fn garbled(&mut self, attempt: i64, reason: &str, clock: &mut Clock) -> Option<(W, Error)> {
        let call = self.remove(call_of(attempt))?;
        self.send_queued(clock);
        Some((call.waiter, failure::bad_reply(&call.request.method, reason)))
    }

    /// Sends again what has backed off long enough, and returns the calls whose deadline has passed.
    pub(crate) fn expire(&mut self, clock: &mut Clock) -> Vec<(W, Error)> {
        let mut late = Vec::new();
        for (&id, call) in &mut self.calls {
            if call.deadline.is_some_and(|deadline| clock.poll_deadline(deadline)) {
                late.push(id);
            } else if matches!(call.stage, Stage::BackingOff(until) if clock.poll_deadline(until)) {
                call.stage = Stage::Queued;
                // In the order in which they were made.
                let queue = &mut self.queues[call.request.lane as usize].waiting;
                queue.insert(queue.partition_point(|&other| other < id), id);
            }
        }
        let late = late.into_iter().filter_map(|id| self.remove(id)).map(Call::expired).collect();
        self.send_queued(clock);
        late
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = W> + use<W> {
        self.queues.iter_mut().for_each(|queue| (queue.waiting, queue.in_flight) = Default::default());
        std::mem::take(&mut self.calls).into_values().map(|call| call.waiter)
    }

    fn remove(&mut self, id: CallId) -> Option<Call<W>> {
        let call = self.calls.remove(&id)?;
        self.queues[call.request.lane as usize].in_flight -= usize::from(call.stage == Stage::InFlight);
        Some(*call)
    }

    fn send_queued(&mut self, clock: &mut Clock) {
        for queue in &mut self.queues {
            while queue.in_flight < queue.max_in_flight {
                let Some(id) = queue.waiting.pop_front() else { break };
                let Some(call) = self.calls.get_mut(&id) else { continue };
                call.stage = Stage::InFlight;
                call.deadline.get_or_insert_with(|| clock.after(call.timeout));
                queue.in_flight += 1;
                write_message(&mut self.outbox, Some(call.attempt(id)), &call.request);
            }
        }
    }
}

impl<W> Call<W> {
    fn attempt(&self, id: CallId) -> i64 {
        i64::from(self.refusals).wrapping_mul(ID_STEP) + id
    }

    /// Whether the call is to be sent again after this refusal, which is counted.
    fn take_retry(&mut self, refusal: &RpcError) -> bool {
        if self.retracted || refusal.code == OVERLOADED {
            return !self.retracted;
        }
        let mut retries = self.request.retries.iter().zip(&mut self.retried);
        let fitting =
            retries.find(|(retry, used)| **used < retry.times && refusal.message.contains(retry.if_codex_says));
        fitting.map(|(_, used)| *used += 1).is_some()
    }

    fn expired(self) -> (W, Error) {
        let (method, timeout) = (&self.request.method, self.timeout);
        let error = match (self.stage, self.last_refusal) {
            (Stage::TooLarge, _) => too_large(format_args!("`{method}`"), self.request.bytes()),
            (Stage::InFlight, _) | (_, None) => {
                let message = format!(
                    "Codex did not answer `{method}` within {timeout:?}. Try again, or raise \
                     `ClientBuilder::request_timeout`"
                );
                Error::new(ErrorKind::Timeout, message)
            }
            (_, Some(refusal)) if refusal.code == OVERLOADED => {
                let message = format!("Codex was too busy to take `{method}` for {timeout:?}. Try again later");
                Error::new(ErrorKind::Overloaded, message)
            }
            (_, Some(refusal)) => failure::refusal(method, refusal),
        };
        (self.waiter, error)
    }
}

/// Fails if a line with so many bytes of content would be longer than Codex takes.
pub(crate) fn check_size(what: impl Display, bytes: usize, max_line_bytes: usize) -> Result<()> {
    if bytes + ENVELOPE_BYTES <= max_line_bytes { Ok(()) } else { Err(too_large(what, bytes)) }
}

fn check_message_size(message: &Outgoing, max_line_bytes: usize) -> Result<()> {
    check_size(format_args!("`{}`", message.method), message.bytes(), max_line_bytes)
}

fn too_large(what: impl Display, bytes: usize) -> Error {
    let message = format!("{what} has {bytes} bytes, more than Codex takes over this transport. Send less");
    Error::new(ErrorKind::InvalidInput, message)
}

fn write_message(outbox: &mut Vec<u8>, id: Option<i64>, message: &Outgoing) {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    let method = json!(message.method).to_string();
    let (key, params) = match message.params.get() {
        "null" => ("", ""),
        params => (r#","params":"#, params),
    };
    write_line(outbox, &["{", &id, r#""method":"#, &method, key, params, "}"]);
}

fn write_line(outbox: &mut Vec<u8>, parts: &[&str]) {
    let start = outbox.len();
    parts.iter().for_each(|part| outbox.extend_from_slice(part.as_bytes()));
    // Raw JSON may have been written over several lines. Outside strings a line feed is only space.
    outbox[start..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    outbox.push(b'\n');
}
