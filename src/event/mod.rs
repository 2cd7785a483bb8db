//! What a run reports while it works, and the parts of its [`Outcome`].

pub(crate) mod backlog;
mod cost;
mod cursor;
mod delta;
mod log;
mod outcome;
mod page;
mod question;
mod stream;
mod usage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    cost::CostBudget,
    log::Log,
    outcome::Report,
    page::{Page, Pager},
    question::REPLY_TAG,
};
pub use self::{
    cost::{Price, Prices},
    cursor::Cursor,
    delta::{Delta, Phase, ReasoningDelta, ReasoningPart, TextDelta},
    log::{LogEntry, LogReader},
    outcome::{Denial, Outcome, Status},
    page::SharedEvent,
    question::Question,
    stream::Events,
    usage::Usage,
};
use crate::{
    Error,
    policy::{Agent, Request, Ruling},
    protocol::{FileUpdateChange, ServerNotification, ThreadItem, TurnPlanStep, UserInput},
};

/// One thing that happened, in the order that Codex reported it.
///
/// Events are not an audit log: Codex sends no item for many commands that its sandbox turns down at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// Codex began the turn.
    #[non_exhaustive]
    Started {
        /// Codex's id for the turn.
        turn_id: String,
    },
    /// A piece of a message. A message that Codex did not stream arrives as one piece.
    Text(TextDelta),
    /// Codex gave up on a half-streamed message, after a retry, a steer or an interrupt; or an answer is being
    /// repaired. Its text is void.
    #[non_exhaustive]
    Abandoned {
        /// The item whose [`Text`](Self::Text) events to take back.
        item_id: Arc<str>,
    },
    /// A piece of the model's reasoning.
    Reasoning(ReasoningDelta),
    /// A piece of the plan that the model proposes in plan mode.
    PlanText(Delta),
    /// The model's to-do list, whole.
    #[non_exhaustive]
    Plan {
        /// Why the list changed.
        explanation: Option<String>,
        /// Each step and how far it is.
        steps: Vec<TurnPlanStep>,
    },
    /// A message, command, file change, tool call, web search or other item began. It may never complete.
    ItemStarted(Arc<ThreadItem>),
    /// An item in its final form.
    ItemCompleted(Arc<ThreadItem>),
    /// A piece of a command's output. Codex streams only some of it; the completed item has the rest.
    CommandOutput(Delta),
    /// The changes of a patch that is still being written.
    #[non_exhaustive]
    Patch {
        /// The file change item.
        item_id: String,
        /// Its changes so far.
        changes: Vec<FileUpdateChange>,
    },
    /// All that the turn's patches have changed so far, as one unified diff.
    Diff(String),
    /// An MCP tool reported progress.
    #[non_exhaustive]
    ToolProgress {
        /// The tool call item.
        item_id: String,
        /// The tool's words.
        message: String,
    },
    /// The model answered a request, and this many tokens are now used.
    #[non_exhaustive]
    Usage {
        /// By this turn, without its sub-agents.
        run: Usage,
        /// By the thread since it began, as Codex counts.
        session: Usage,
        /// The size of the model's context window.
        context_window: Option<u64>,
    },
    /// A request to the model failed, and Codex is trying again; an answer is being
    /// [repaired](crate::RunBuilder::repair); or a [supervised](crate::ClientBuilder::supervised) client has lost its
    /// Codex, and will make another connection.
    Retrying(Error),
    /// A supervised client has reached its server again. What the run missed follows.
    Reconnected,
    /// Something that a person may want to know. The run goes on.
    Warning(String),
    /// An error that Codex will not retry, or the reason that an [`Events`] stream ends early. Only
    /// [`Finished`](Self::Finished) says how a run ended.
    Error(Error),
    /// Codex asked for something, and the policy is deciding.
    Requested(Request),
    /// The policy parked a request. The run is [`Status::Blocked`] until somebody answers it.
    #[non_exhaustive]
    Parked {
        /// What waits for an answer.
        request: Request,
        /// The rule that parked it.
        ruling: Ruling,
    },
    /// A request was answered.
    #[non_exhaustive]
    Decided {
        /// What was asked.
        request: Request,
        /// The decision, the rule that made it, and why.
        ruling: Ruling,
    },
    /// A request needs no answer any more, because Codex took it back or its turn is over.
    Withdrawn(Request),
    /// A request that no policy could judge was answered with an error.
    #[non_exhaustive]
    Refused {
        /// The request's method.
        method: String,
        /// Why it was refused.
        reason: String,
    },
    /// The run became [`Status::Blocked`] or [`Status::Stalled`], or is [`Status::Running`] again.
    Status(Status),
    /// Codex accepted this steering input, but the turn ended before the model saw it.
    ///
    /// A lost connection to a server gives none, since the turn goes on there.
    SteerLost(Vec<UserInput>),
    /// An event of a sub-agent, however deep. Each task it is given ends with exactly one [`Finished`](Self::Finished).
    #[non_exhaustive]
    Agent {
        /// Whose event it is.
        agent: Arc<Agent>,
        /// The event, which is never itself an `Agent`.
        event: Box<Event>,
    },
    /// A sub-agent was created. Found only inside [`Agent`](Self::Agent).
    Spawned,
    /// A notification with no variant of its own, such as one from a newer Codex.
    Notification(Arc<ServerNotification>),
    /// A line from Codex that can't be understood.
    #[non_exhaustive]
    Unreadable {
        /// The line, up to its first 64 KiB.
        line: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A frame as Codex wrote it, ahead of the events made from it. See [`RunBuilder::raw_frames`](crate::RunBuilder::raw_frames).
    Raw(String),
    /// Found only in a session's [log](crate::Session::subscribe): the reader may have missed events. They have
    /// left the log, and the oldest that is kept comes next; or a whole turn went by while the server was out of reach.
    Missed,
    /// The last event of a run, whichever way it ended.
    Finished(Outcome),
}

impl Event {
    /// Attributes the event to a sub-agent, if there is one.
    pub(crate) fn of(self, agent: Option<&Arc<Agent>>) -> Self {
        match agent {
            Some(agent) => Self::Agent { agent: agent.clone(), event: Box::new(self) },
            None => self,
        }
    }
}
