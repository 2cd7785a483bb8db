//! Where a run stands, and how it ended.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Prices, Question, Usage};
use crate::{
    Error, ErrorKind, Result,
    policy::{Agent, Request, Ruling},
    protocol::ThreadItem,
};

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Codex, the policy or a host tool is working.
    #[default]
    Running,
    /// A parked request waits for an answer.
    Blocked,
    /// Nothing has happened for longer than the stall timeout.
    Stalled,
    /// Codex reported that the turn completed, and a typed answer parsed.
    Completed,
    /// The turn failed, or its ending is unknown.
    Failed,
    /// The turn was stopped early.
    Interrupted,
}

impl Status {
    /// Whether the run is over.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Interrupted)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Blocked => "blocked",
            Self::Stalled => "stalled",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        })
    }
}

/// A request that was not granted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// What was asked.
    pub request: Request,
    /// The rule that denied it, and why.
    pub ruling: Ruling,
}

/// How a run ended and what it did. Cheap to clone.
///
/// A completed turn is not the same as a job done: see [`denied`](Self::denied), [`questions`](Self::questions) and
/// [`failed_items`](Self::failed_items).
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Report")]
pub struct Outcome(pub(crate) Arc<Report>);

/// A stored outcome may have been trimmed or written by hand. Its status and its error are made to agree.
impl From<Report> for Outcome {
    fn from(mut report: Report) -> Self {
        let kind = if report.status == Status::Interrupted { ErrorKind::Interrupted } else { ErrorKind::TurnFailed };
        let unexplained = || Error::new(kind, "the run did not complete, and its stored outcome does not say why");
        if let Some(error) = report.error.take().or_else(|| (report.status != Status::Completed).then(unexplained)) {
            report.fail(error);
        }
        Self(Arc::new(report))
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Report {
    pub(crate) status: Status,
    pub(crate) error: Option<Error>,
    pub(crate) id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) text: String,
    pub(crate) plan: Option<String>,
    pub(crate) usage: Usage,
    pub(crate) agent_usage: Usage,
    /// Both of those, less what a model used that Codex did not name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) usage_by_model: BTreeMap<String, Usage>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_review: bool,
    /// The model worked, and the provider did not say how many tokens that took.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lacks_usage: bool,
    /// The turns after the first, in which the run repaired its answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) repair_turn_ids: Vec<String>,
    pub(crate) changed_files: Vec<PathBuf>,
    pub(crate) failed_items: Vec<Arc<ThreadItem>>,
    pub(crate) denied: Vec<Denial>,
    pub(crate) refused: Vec<String>,
    pub(crate) questions: Vec<Question>,
    pub(crate) running_agents: Vec<Agent>,
    pub(crate) warnings: Vec<String>,
}

impl Report {
    /// Gives the run an error, and a status that agrees with having one.
    pub(crate) fn fail(&mut self, error: Error) {
        self.status = if self.status == Status::Interrupted { self.status } else { Status::Failed };
        self.error = Some(error);
    }
}

impl Outcome {
    /// [`Completed`](Status::Completed), [`Failed`](Status::Failed) or [`Interrupted`](Status::Interrupted).
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// Why the run did not complete.
    pub fn error(&self) -> Option<&Error> {
        self.0.error.as_ref()
    }

    /// The outcome if the run completed, else its error, which carries the outcome.
    pub fn into_result(self) -> Result<Self> {
        match self.0.error.clone() {
            None => Ok(self),
            Some(error) => Err(error.with_outcome(self)),
        }
    }

    /// The caller's own id for the run, from [`RunBuilder::id`](crate::RunBuilder::id).
    pub fn id(&self) -> Option<&str> {
        self.0.id.as_deref()
    }

    /// Codex's id for the turn, if it got as far as having one. Of a run that repaired its answer, it is the first's.
    pub fn turn_id(&self) -> Option<&str> {
        self.0.turn_id.as_deref()
    }

    /// The final answer: never commentary, a question or an abandoned message. Empty if there was none.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The plan that the model proposed in plan mode.
    pub fn plan(&self) -> Option<&str> {
        self.0.plan.as_deref()
    }

    /// The tokens that this run used, without its sub-agents.
    pub fn usage(&self) -> Usage {
        self.0.usage
    }

    /// The tokens that sub-agents used during this run.
    pub fn agent_usage(&self) -> Usage {
        self.0.agent_usage
    }

    /// What the run and its sub-agents cost at these prices, each model's tokens at its own.
    ///
    /// # Errors
    ///
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput): a model that was used has no price.
    /// - [`Unsupported`](crate::ErrorKind::Unsupported): the usage was not reported, as of a review and by some
    ///   providers, or Codex did not name a sub-agent's model.
    pub fn cost(&self, prices: &Prices) -> Result<f64> {
        prices.cost_of(&self.0)
    }

    /// The files that patches changed, sub-agents' too, sorted. Codex does not report what commands write.
    pub fn changed_files(&self) -> &[PathBuf] {
        &self.0.changed_files
    }

    /// The commands, patches and tool calls that failed.
    pub fn failed_items(&self) -> &[Arc<ThreadItem>] {
        &self.0.failed_items
    }

    /// The requests that were denied, or were still unanswered when the turn ended; sub-agents' too.
    pub fn denied(&self) -> &[Denial] {
        &self.0.denied
    }

    /// The methods of requests that no policy could judge, and that were answered with an error.
    pub fn refused(&self) -> &[String] {
        &self.0.refused
    }

    /// The questions that the model asked and nobody answered.
    pub fn questions(&self) -> &[Question] {
        &self.0.questions
    }

    /// What Codex warned of, up to 64 different things: that the turn could not be stored, say, or that an MCP server
    /// could not start. A warning that came between runs is in the next run's outcome.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The sub-agents that were still working. Their later events are on [`Session::events`](crate::Session::events),
    /// or on the next run.
    pub fn running_agents(&self) -> &[Agent] {
        &self.0.running_agents
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
