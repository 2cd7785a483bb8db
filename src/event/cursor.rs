//! A place in a session's event log.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

/// A place in a session's [log](crate::SessionBuilder::event_log). It prints and parses, and is safe in a URL or a header.
///
/// No other log takes it for one of its own: not another session's, and not this thread's after a resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub(super) log: u64,
    /// How many entries there are up to here.
    pub(super) position: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.log, self.position)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(log, position): (&str, &str)| {
            Some(Self { log: u64::from_str_radix(log, 16).ok()?, position: position.parse().ok()? })
        };
        let invalid =
            || Error::new(ErrorKind::InvalidInput, "that is not a cursor. Use what `LogEntry::cursor` prints");
        text.split_once('-').and_then(parse).ok_or_else(invalid)
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}
