//! Tells Temporal whether, and when, to try a turn again.

use std::time::Duration;

use codex_agent::ErrorKind;
use temporalio_sdk::{ApplicationFailure, activities::ActivityError};
use uuid::Uuid;

use super::git::{Unclonable, Unusable};
use crate::{conversation::Turn, store::Missing};

/// The type of the failure of a conversation that never had a checkout.
pub const NO_REPOSITORY: &str = "NoRepository";

/// For a wrong URL or store, which looks like a network that is down or one worker's mistake.
const FEW_ATTEMPTS: u32 = 3;
/// The message is kept in the workflow's memo.
const MAX_MESSAGE_BYTES: usize = 1500;

const FIRST_RATE_LIMIT_DELAY: Duration = Duration::from_secs(5);
const MAX_RATE_LIMIT_DELAY: Duration = Duration::from_mins(5);

/// The turn was stopped because Temporal asked for that.
#[derive(Debug)]
pub struct Cancelled;

impl std::fmt::Display for Cancelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("cancelled")
    }
}

/// Whether another attempt could end differently on a worker that is sound.
pub fn is_retryable(error: &anyhow::Error, turn: &Turn, attempt: u32) -> bool {
    match error.downcast_ref::<codex_agent::Error>() {
        Some(error) => error.is_retryable(),
        None if lacks_repository(error, turn) => !turn.job.repo.is_local() && attempt < FEW_ATTEMPTS,
        None if error.is::<Missing>() => attempt < FEW_ATTEMPTS,
        // What is left is this worker's disk or network, and another may do better.
        None => !error.is::<Unusable>(),
    }
}

fn lacks_repository(error: &anyhow::Error, turn: &Turn) -> bool {
    error.is::<Unclonable>() && turn.from.is_none()
}

pub fn for_temporal(error: &anyhow::Error, turn: &Turn, attempt: u32, is_retryable: bool) -> ActivityError {
    if error.is::<Cancelled>() {
        return ActivityError::cancelled();
    }
    let codex = error.downcast_ref::<codex_agent::Error>();
    let is_rate_limit = codex.is_some_and(|error| error.kind() == ErrorKind::RateLimit);
    let mut message = format!("{error:#}");
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    let failure = ApplicationFailure::builder(message)
        .non_retryable(!is_retryable)
        .maybe_type_name(lacks_repository(error, turn).then(|| NO_REPOSITORY.into()))
        .maybe_next_retry_delay(is_rate_limit.then(|| rate_limit_delay(attempt)));
    ActivityError::application(failure.build())
}

/// Doubles with each attempt. Up to half is added at random, so that turns that were refused together come back apart.
fn rate_limit_delay(attempt: u32) -> Duration {
    let delay = FIRST_RATE_LIMIT_DELAY.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1)));
    delay.min(MAX_RATE_LIMIT_DELAY).mul_f64(1.0 + f64::from(Uuid::new_v4().as_bytes()[0]) / 512.0)
}
