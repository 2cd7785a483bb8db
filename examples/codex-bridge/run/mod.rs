//! What the daemon and its clients both know about a run.

mod answer;
mod id;
mod prose;
mod record;
mod rules;
mod summary;
mod task;

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use self::{
    answer::decision,
    id::RunId,
    prose::may_be_asking,
    record::{FORMAT_VERSION, Pending, Record, State, Warning},
    rules::{Kind, Mode, POLICY_NAME, Rules},
    summary::printable_lines,
    task::Task,
};

/// Milliseconds since 1970, which is how every time is stored.
pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
