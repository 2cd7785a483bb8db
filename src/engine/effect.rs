//! What the engine asks the driver to do, and the keys by which the two name things to each other.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::Progress;
use crate::{
    Event, Outcome, Request, Result,
    event::{Page, backlog::Batch},
    protocol::ServerRequest,
};

/// Names a session. Like the other keys, it is never used again on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SessionKey(pub(super) u64);

/// Names a turn and its run. Unlike Codex's id for the turn, it exists before the turn has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TurnKey(pub(super) u64);

/// Names something that a caller waits for. Each gets exactly one [`Effect::Reply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket(pub(super) u64);

/// Names a [`Job`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct JobKey(pub(super) u64);

/// Names a stream of events that a caller reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamKey {
    /// `None` for a subscription to the client.
    pub(super) session: Option<SessionKey>,
    pub(super) serial: u64,
}

/// The driver carries these out in the order in which they were made.
pub(crate) enum Effect {
    /// Bytes wait to be written to Codex.
    Write,
    /// The alarm is now due earlier, or the connection is no longer needed.
    Reschedule,
    /// Ends a caller's wait. The value is Codex's reply, or `null` if there is none to pass on.
    Reply(Ticket, Result<Box<RawValue>>),
    /// Adds events to a stream. The driver reports a stream that is over its budget, or that nobody reads.
    Deliver(StreamKey, Batch),
    EndStream(StreamKey),
    /// Adds events to a session's log.
    Log(SessionKey, Vec<Page>),
    /// Adds a run's last event, of about so many bytes, to a session's log. Its outcome follows as the run's progress.
    LogEnding(SessionKey, TurnKey, usize),
    /// Updates what a run's handles see. The last one for each run has its outcome.
    Progress(TurnKey, Progress),
    Start(JobKey, Job),
    /// Drops a policy's or a tool's future, unless it has finished.
    Cancel(JobKey),
    /// For the spans of a session that is traced, or for the client's.
    Trace(Option<SessionKey>, Note),
    /// The session is gone, or never came to be.
    Forget(SessionKey),
}

/// Work that runs the caller's code, or that blocks. Its result comes back through a method of the engine.
pub(crate) enum Job {
    /// Asks the session's policy.
    Decide(SessionKey, Request),
    CallTool(SessionKey, Request),
    /// Asks the client's credentials handler.
    GetCredentials(Arc<ServerRequest>),
    /// Parses a run's final answer as the type that the caller asked for.
    CheckAnswer(SessionKey, TurnKey, String),
    /// Kills the processes that a thread's commands have left.
    KillCommands(Arc<str>),
}

/// Something that spans are made from.
pub(crate) enum Note {
    Opened {
        thread_id: Arc<str>,
    },
    /// A caller has claimed the session for a run, and gave it this id.
    RunReserved {
        id: Option<String>,
    },
    RunSent {
        method: String,
        model: Option<String>,
    },
    Event(Event),
    /// The session is free for another run. This one's outcome follows, at once or when its answer has been checked.
    RunOver(TurnKey),
    Outcome(TurnKey, Outcome),
    UnreadableLine {
        bytes: usize,
    },
}

impl Note {
    /// Streamed content is never traced, and is too large to copy for nothing.
    pub(super) fn of(event: &Event) -> Option<Self> {
        let inner = if let Event::Agent { event, .. } = event { event } else { event };
        let is_content = matches!(inner, Event::Text(_) | Event::Diff(_) | Event::Patch { .. } | Event::Raw(_));
        (!is_content).then(|| Self::Event(event.clone()))
    }
}
