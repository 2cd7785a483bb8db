//! The crate's one error type.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in terms that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No Codex program was found, or it could not be started.
    CodexNotFound,
    /// The peer is not a Codex app-server that this crate can drive.
    Incompatible,
    /// This Codex version, or this connection, lacks what the call needs.
    Unsupported,
    /// Codex's configuration is broken. The message has Codex's own words.
    Config,
    /// Nobody is signed in, or the credentials were refused.
    SignIn,
    /// The model provider limited the rate of requests.
    RateLimit,
    /// The account's quota or spending limit is used up.
    UsageLimit,
    /// The conversation no longer fits the model's context window.
    ContextOverflow,
    /// The model provider failed or could not be reached.
    Provider,
    /// Codex reported that the turn failed, for a reason that has no kind of its own.
    TurnFailed,
    /// The run was interrupted.
    Interrupted,
    /// A deadline passed.
    Timeout,
    /// The run showed no activity for too long, and was interrupted.
    Stalled,
    /// The run used more tokens than it was given, and was interrupted.
    TokenBudget,
    /// A size limit was passed: a frame's, or that of a backlog nobody reads.
    Overflow,
    /// Codex exited or the connection broke.
    ConnectionLost,
    /// The client or the session was closed.
    Closed,
    /// The session already has a run, or its thread is already open on this client.
    Busy,
    /// Codex kept refusing the request because it is overloaded.
    Overloaded,
    /// Codex refused the request.
    Rejected,
    /// Codex has no such thread.
    ThreadNotFound,
    /// Another process holds the thread.
    ThreadInUse,
    /// The request, or the run, is no longer waiting for this.
    NotPending,
    /// The sandbox does not work, or the settings in force are not the ones asked for.
    Sandbox,
    /// An argument is wrong. Nothing was sent.
    InvalidInput,
    /// The final answer does not have the shape that was asked for.
    InvalidOutput,
    /// Codex sent something that can't be understood.
    Protocol,
}

/// Any failure of this crate. The message names the cause and what to do next.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, message: message.into() }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
