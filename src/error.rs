//! The crate's one error type.

use std::{error::Error as StdError, fmt, panic::AssertUnwindSafe, sync::Arc};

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
    /// The machine lacks something that Codex needs: a home that it can write in, disk space, file descriptors or memory.
    System,
    /// Nobody is signed in, or the credentials are missing or were refused.
    SignIn,
    /// The model provider limited the rate of requests.
    RateLimit,
    /// The account's quota or spending limit is used up.
    UsageLimit,
    /// The conversation no longer fits the model's context window.
    ContextOverflow,
    /// The model provider failed or could not be reached.
    Provider,
    /// The provider has no such model, or the account's plan does not include it.
    ModelUnavailable,
    /// The provider refused something in the request: a schema, an image or a setting.
    BadRequest,
    /// The provider refused the conversation for its content.
    ContentPolicy,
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
    /// The run cost more than it was given, or its cost could not be told, and it was interrupted.
    CostBudget,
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
    /// Going on would lose something: an edit, uncommitted work, a branch or a newer thread. Nothing was changed.
    Conflict,
    /// There is no checkpoint of the run, or no run.
    NoCheckpoint,
    /// Files could not be recorded, restored or moved, because of the disk or of git.
    Workspace,
    /// An argument is wrong. Nothing was sent.
    InvalidInput,
    /// The final answer does not have the shape that was asked for.
    InvalidOutput,
    /// Codex sent something that can't be understood.
    Protocol,
}

/// Any failure of this crate. The message names the cause and what to do next.
///
/// Where another error led to it, such as an [`io::Error`](std::io::Error) or an [`RpcError`], that is its
/// [`source`](StdError::source). The message has the source's words too, so the source is neither stored nor compared.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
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
    #[serde(skip)]
    source: Source,
}

/// Never changed once set, so a panic can't leave it broken.
#[derive(Clone, Default)]
struct Source(Option<Arc<AssertUnwindSafe<Box<dyn StdError + Send + Sync>>>>);

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The JSON-RPC error with which Codex refused a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (code {code})")]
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
        Self(Arc::new(Inner {
            kind,
            message: message.into(),
            retryable,
            rpc: None,
            outcome: None,
            source: Source(None),
        }))
    }

    pub(crate) fn permanent(mut self) -> Self {
        Arc::make_mut(&mut self.0).retryable = false;
        self
    }

    pub(crate) fn with_rpc(mut self, rpc: RpcError) -> Self {
        Arc::make_mut(&mut self.0).rpc = Some(rpc);
        self
    }

    pub(crate) fn with_source(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Arc::make_mut(&mut self.0).source = Source(Some(Arc::new(AssertUnwindSafe(source.into()))));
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

    /// Whether the same call may work later; after [`ErrorKind::ConnectionLost`], on a new or a supervised client.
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

/// The remedy, if these words of Codex's or of the system's say that the machine has run out of something.
pub(crate) fn shortage(words: &str) -> Option<&'static str> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    if says(&["Too many open files", "No file descriptors available"]) {
        Some("Raise the limit on open files (`ulimit -n`), or keep fewer files and sessions open")
    // Bubblewrap says "No space left on device" of namespaces, and gives no number.
    } else if says(&["on device (os error", "uota exceeded (os error", "disk is full", "not enough space on the disk"])
    {
        Some("Make room on the disk of Codex's home")
    } else if says(&["allocate memory (os error", "Out of memory (os error", "temporarily unavailable (os error"]) {
        Some("Free some memory, or raise the limit on processes (`ulimit -u`)")
    } else {
        None
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match &self.0.source.0 {
            Some(source) => Some(&*source.0),
            None => self.rpc().map(|rpc| rpc as _),
        }
    }
}

// `main` prints an error with `Debug`, so that form is as readable as `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}
