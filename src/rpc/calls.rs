//! What we send: requests that wait for a reply, and the bytes that wait to be written.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;
use serde_json::{json, value::RawValue};
use tokio::time::Instant;

use super::failure;
use crate::{Error, ErrorKind, Result, RpcError, engine::limits::Clock, protocol::Method};

const OVERLOADED: i64 = -32001;

/// Room for a request's id and punctuation.
const ENVELOPE_BYTES: usize = 64;

/// A request, encoded before the connection's lock is taken.
pub(crate) struct Outgoing {
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
}

impl Outgoing {
    pub(crate) fn new(method: &str, params: &impl serde::Serialize) -> Result<Self> {
        Self::encoded(method, serde_json::value::to_raw_value(params))
    }

    pub(crate) fn typed<M: Method>(params: &M) -> Result<Self> {
        Self::new(M::METHOD, params)
    }

    fn encoded(method: &str, params: serde_json::Result<Box<RawValue>>) -> Result<Self> {
        let invalid = |error| {
            Error::new(ErrorKind::InvalidInput, format!("`{method}` can't be sent as JSON: {error}")).with_source(error)
        };
        Ok(Self { method: method.to_owned(), params: params.map_err(invalid)? })
    }
}

struct Call<W> {
    request: Outgoing,
    waiter: W,
    timeout: Duration,
    deadline: Instant,
    stage: Stage,
    refusals: u32,
    /// It is not to be sent again, should Codex be too busy to take it.
    retracted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Queued,
    InFlight,
    BackingOff(Instant),
    /// Never sent, since it would cost the connection. Its deadline has passed from the start.
    TooLarge,
}

/// How soon a request has to go out.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Ordinary,
    /// Stops work, so it must not queue behind slow requests.
    Urgent,
}

/// The request table. `W` says who waits for a reply.
pub(crate) struct Calls<W> {
    calls: FxHashMap<i64, (Lane, Box<Call<W>>)>,
    queues: [VecDeque<i64>; 2],
    in_flight: [usize; 2],
    /// Per lane. Past 256 in flight, Codex drops requests without a reply.
    max_in_flight: usize,
    max_line_bytes: usize,
    last_id: i64,
    pub(crate) outbox: Vec<u8>,
    unsent_answers: usize,
}

impl<W> Calls<W> {
    pub(crate) fn new(max_in_flight: usize, max_line_bytes: usize) -> Self {
        let (calls, queues, outbox) = Default::default();
        Self { calls, queues, in_flight: [0; 2], max_in_flight, max_line_bytes, last_id: 0, outbox, unsent_answers: 0 }
    }

    pub(crate) fn send(&mut self, request: Outgoing, lane: Lane, waiter: W, timeout: Duration, clock: &mut Clock) {
        self.last_id += 1;
        let fits = request.method.len() + request.params.get().len() + ENVELOPE_BYTES <= self.max_line_bytes;
        let (stage, timeout) = if fits { (Stage::Queued, timeout) } else { (Stage::TooLarge, Duration::ZERO) };
        let call =
            Call { request, waiter, timeout, deadline: clock.after(timeout), stage, refusals: 0, retracted: false };
        self.calls.insert(self.last_id, (lane, Box::new(call)));
        self.queues[lane as usize].extend(fits.then_some(self.last_id));
        self.pump();
    }

    pub(crate) fn notify(&mut self, notification: &Outgoing) {
        write_message(&mut self.outbox, None, notification);
    }

    /// Answers a request of Codex's. `id` is JSON.
    pub(crate) fn reply(&mut self, id: &str, result: &RawValue) {
        self.answer(id, "result", result.get());
    }

    pub(crate) fn refuse(&mut self, id: &str, code: i64, message: &str) {
        self.answer(id, "error", &json!({ "code": code, "message": message }).to_string());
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

    /// Fails if Codex asks and asks, and does not read. No limit in bytes could tell that from a few large calls.
    pub(crate) fn check_answers(&self, max_open_requests: usize) -> Result<()> {
        let unsent = self.unsent_answers;
        if unsent <= max_open_requests.max(1024).saturating_mul(16) {
            return Ok(());
        }
        let message = format!("Codex keeps sending requests, and has left {unsent} answers unread. Start a new client");
        Err(Error::new(ErrorKind::Overflow, message))
    }

    /// Takes Codex's answer to request `id`. Returns nothing if nobody waits for it, or if it will be sent again.
    pub(crate) fn answered<'a>(
        &mut self,
        id: i64,
        reply: Result<&'a RawValue, Box<RpcError>>,
        clock: &mut Clock,
    ) -> Option<(W, Result<&'a RawValue>)> {
        let (lane, call) = self.calls.get_mut(&id).filter(|(_, call)| call.stage == Stage::InFlight)?;
        if matches!(&reply, Err(error) if error.code == OVERLOADED) && !call.retracted {
            // Codex never queued it, so sending it again is safe. The id spreads a burst's retries out.
            let wait = (25 << call.refusals.min(6)) * (8 + id.unsigned_abs() % 9) / 8;
            call.refusals += 1;
            call.stage = Stage::BackingOff(clock.after(Duration::from_millis(wait)));
            self.in_flight[*lane as usize] -= 1;
            self.pump();
            return None;
        }
        let call = self.remove(id)?;
        self.pump();
        Some((call.waiter, reply.map_err(|error| failure::refusal(&call.request.method, *error))))
    }

    /// Makes sure that these requests are not sent from now on. Returns whether Codex thus never gets one of them.
    pub(crate) fn retract(&mut self, which: &dyn Fn(&W) -> bool) -> bool {
        let before = self.calls.len();
        self.calls.retain(|_, (_, call)| {
            call.retracted |= which(&call.waiter);
            !call.retracted || call.stage == Stage::InFlight
        });
        self.calls.len() < before
    }

    /// Gives up on request `id`, whose reply can't be read.
    pub(crate) fn garbled(&mut self, id: i64, reason: &str) -> Option<(W, Error)> {
        let call = self.remove(id)?;
        self.pump();
        Some((call.waiter, failure::bad_reply(&call.request.method, reason)))
    }

    /// Resends what has backed off long enough, and returns the requests whose deadline has passed.
    pub(crate) fn expire(&mut self, clock: &mut Clock) -> Vec<(W, Error)> {
        let mut late = Vec::new();
        for (&id, (lane, call)) in &mut self.calls {
            if clock.passed(call.deadline) {
                late.push(id);
            } else if matches!(call.stage, Stage::BackingOff(until) if clock.passed(until)) {
                call.stage = Stage::Queued;
                // In the order in which they were made.
                let queue = &mut self.queues[*lane as usize];
                queue.insert(queue.partition_point(|&other| other < id), id);
            }
        }
        let late = late.into_iter().filter_map(|id| self.remove(id)).map(Call::expired).collect();
        self.pump();
        late
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = W> + use<W> {
        (self.queues, self.in_flight) = Default::default();
        std::mem::take(&mut self.calls).into_values().map(|(_, call)| call.waiter)
    }

    /// Calls, and the places that they hold in a queue or in flight.
    pub(crate) fn entries(&self) -> usize {
        self.calls.len() + self.queues.iter().map(VecDeque::len).chain(self.in_flight).sum::<usize>()
    }

    fn remove(&mut self, id: i64) -> Option<Call<W>> {
        let (lane, call) = self.calls.remove(&id)?;
        self.in_flight[lane as usize] -= usize::from(call.stage == Stage::InFlight);
        Some(*call)
    }

    fn pump(&mut self) {
        for (queue, in_flight) in self.queues.iter_mut().zip(&mut self.in_flight) {
            while *in_flight < self.max_in_flight {
                let Some(id) = queue.pop_front() else { break };
                let Some((_, call)) = self.calls.get_mut(&id) else { continue };
                call.stage = Stage::InFlight;
                *in_flight += 1;
                write_message(&mut self.outbox, Some(id), &call.request);
            }
        }
    }
}

impl<W> Call<W> {
    fn expired(self) -> (W, Error) {
        let (method, timeout) = (&self.request.method, self.timeout);
        let error = if self.stage == Stage::TooLarge {
            let bytes = self.request.params.get().len();
            let message = format!("`{method}` has {bytes} bytes, more than Codex takes over this transport. Send less");
            Error::new(ErrorKind::InvalidInput, message)
        } else if self.refusals > 0 && self.stage != Stage::InFlight {
            let message = format!("Codex was too busy to take `{method}` for {timeout:?}. Try again later");
            Error::new(ErrorKind::Overloaded, message)
        } else {
            let message = format!(
                "Codex did not answer `{method}` within {timeout:?}. Try again, or raise \
                 `ClientBuilder::request_timeout`"
            );
            Error::new(ErrorKind::Timeout, message)
        };
        (self.waiter, error)
    }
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
