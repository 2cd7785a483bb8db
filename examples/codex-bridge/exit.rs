//! Exit codes, and failures that are not a run's.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use crate::run::{RunId, State, printable_lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Refused = 2,
    Blocked = 10,
    Running = 11,
    Failed = 12,
    Interrupted = 13,
    Unreachable = 14,
    Stalled = 15,
    NothingToReport = 16,
}

impl From<State> for Exit {
    fn from(state: State) -> Self {
        match state {
            State::Starting | State::Running => Self::Running,
            State::Blocked => Self::Blocked,
            State::Stalled => Self::Stalled,
            State::Completed => Self::Success,
            State::Failed => Self::Failed,
            State::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) message: String,
    /// How long the daemon had said nothing, if that is the failure.
    pub(crate) silence: Option<Duration>,
}

impl Failure {
    /// A usage error, or a daemon that answered and said no.
    pub(crate) fn refused(message: impl Display) -> Self {
        Self { exit: Exit::Refused, message: message.to_string(), silence: None }
    }

    pub(crate) fn unreachable(message: impl Display) -> Self {
        Self { exit: Exit::Unreachable, message: message.to_string(), silence: None }
    }

    /// Names the run that was started before this failure. Without its id, the caller could not find it again.
    pub(crate) fn of_run(self, id: &RunId) -> Self {
        Self { message: format!("run {id}: {}", self.message), ..self }
    }
}

/// Writes to standard error. `eprintln!` would panic on a full disk or a closed pipe.
pub(crate) fn complain(message: impl Display) {
    let line = format!("codex-bridge: {}\n", printable_lines(&message.to_string()));
    _ = io::stderr().write_all(line.as_bytes());
}
