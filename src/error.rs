//! The crate's one error type.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Outcome;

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
#[derive(Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Arc<Inner>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Inner {
    kind: ErrorKind,
    message: String,
    retryable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rpc: Option<RpcError>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
}

/// The JSON-RPC error with which Codex refused a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RpcError {
    /// The error's code. Codex uses -32600 for nearly everything.
    pub code: i64,
    /// Codex's own words.
    pub message: String,
    /// Details, for the few errors that have any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        use ErrorKind::*;
        let retryable =
            matches!(kind, RateLimit | Provider | Timeout | Stalled | ConnectionLost | Busy | Overloaded | ThreadInUse);
        Self(Arc::new(Inner { kind, message: message.into(), retryable, rpc: None, outcome: None }))
    }

    pub(crate) fn permanent(mut self) -> Self {
        Arc::make_mut(&mut self.0).retryable = false;
        self
    }

    pub(crate) fn with_rpc(mut self, rpc: RpcError) -> Self {
        Arc::make_mut(&mut self.0).rpc = Some(rpc);
        self
    }

    pub(crate) fn with_outcome(mut self, outcome: Outcome) -> Self {
        Arc::make_mut(&mut self.0).outcome = Some(outcome);
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the same call may work later; after [`ErrorKind::ConnectionLost`], on a new client.
    ///
    /// A run that failed may have done part of its work, so look at [`outcome`](Self::outcome) before repeating it.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// What the run had done when it ended, if this error ended one.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.0.outcome.as_ref()
    }

    /// Codex's refusal, if this error is one.
    pub fn rpc(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// Codex refuses nearly everything with one code, so only its words tell the causes apart.
    pub(crate) fn codex_says(&self, words: &str) -> bool {
        self.rpc().is_some_and(|rpc| rpc.message.contains(words))
    }

    /// Codex refuses to list the turns of a thread that has had none.
    pub(crate) fn says_thread_has_no_turn(&self) -> bool {
        self.codex_says("not materialized")
    }
}

// `main` prints an error with `Debug`, so that form is as readable as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}
