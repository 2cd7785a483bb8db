//! A call that is ready to be sent.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{Error, ErrorKind, Result, protocol::Method};

/// A request or a notification, encoded before any lock is taken.
#[derive(Clone)]
pub(crate) struct Outgoing {
    pub(crate) method: String,
    pub(crate) params: Box<RawValue>,
    pub(super) lane: Lane,
    pub(super) retries: &'static [Retry],
}

/// Each lane has its own queue and its own limit on calls in flight, so that no kind of work waits for another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    Ordinary,
    /// Opening a thread, and the look-ups that prepare for it. These are slow, and come in bursts.
    Opening,
    /// Stopping work, and finding out whether it has stopped.
    Urgent,
}

/// A refusal that passes by itself, so that the call is worth sending again.
pub(crate) struct Retry {
    /// Part of the refusal's message. Codex uses one code for nearly all of them.
    pub(crate) if_codex_says: &'static str,
    /// The pauses start at 25 ms and double up to 1.6 s, so 7 retries take about 3 s.
    pub(crate) times: usize,
}

impl Outgoing {
    pub(crate) fn new(method: &str, params: &impl Serialize) -> Result<Self> {
        let params = to_raw_value(params).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("`{method}` can't be sent as JSON: {error}")).with_source(error)
        })?;
        Ok(Self { method: method.to_owned(), params, lane: Lane::Ordinary, retries: &[] })
    }

    pub(crate) fn typed<M: Method>(params: &M) -> Result<Self> {
        Self::new(M::METHOD, params)
    }

    pub(super) fn bytes(&self) -> usize {
        self.method.len() + self.params.get().len()
    }

    pub(crate) fn in_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub(crate) fn retrying(self, retries: &'static [Retry]) -> Self {
        Self { retries, ..self }
    }
}
