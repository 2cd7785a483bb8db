//! Token counts.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::protocol::TokenUsageBreakdown;

/// A number of tokens, by what they were spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Sent to the model, cached or not.
    pub input_tokens: u64,
    /// The part of the input that the provider had cached.
    pub cached_input_tokens: u64,
    /// The part of the input that the provider wrote to its cache, which may have a price of its own.
    #[serde(default)]
    pub cache_write_tokens: u64,
    /// Written by the model, reasoning included.
    pub output_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
    /// Input and output together.
    pub total_tokens: u64,
}

impl Usage {
    pub(crate) fn from_wire(wire: &TokenUsageBreakdown) -> Self {
        let count = |tokens: i64| tokens.try_into().unwrap_or(0);
        Self {
            input_tokens: count(wire.input_tokens),
            cached_input_tokens: count(wire.cached_input_tokens),
            cache_write_tokens: wire.cache_write_input_tokens.map_or(0, count),
            output_tokens: count(wire.output_tokens),
            reasoning_tokens: count(wire.reasoning_output_tokens),
            total_tokens: count(wire.total_tokens),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_input_tokens: self.cached_input_tokens.saturating_add(other.cached_input_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            reasoning_tokens: self.reasoning_tokens.saturating_add(other.reasoning_tokens),
            total_tokens: self.total_tokens.saturating_add(other.total_tokens),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
