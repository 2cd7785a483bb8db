//! The name of a run.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::now_ms;

/// Holds only letters, digits and dashes, however it was made, so it is safe as a folder's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "A run's id, such as run-mtn7uc8l-40pzr9.")]
pub(crate) struct RunId(String);

impl RunId {
    pub(crate) fn generate() -> Self {
        let random = RandomState::new().hash_one(()) % 36_u64.pow(6);
        Self(format!("run-{}-{:0>6}", base36(now_ms()), base36(random)))
    }

    pub(crate) fn made_at_ms(&self) -> Option<u64> {
        u64::from_str_radix(self.0.split('-').nth(1)?, 36).ok()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

fn base36(number: u64) -> String {
    let rests = std::iter::successors(Some(number), |rest| (*rest >= 36).then_some(rest / 36));
    let digits: Vec<_> = rests.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect();
    digits.into_iter().rev().collect()
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().to_ascii_lowercase();
        if id.starts_with("run-") && id.len() <= 64 && id.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-') {
            return Ok(Self(id));
        }
        Err("a run id looks like run-mtn7uc8l-40pzr9; `codex-bridge list` shows them".into())
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
