//! A run's snapshot, as it is stored in `record.json` and sent to clients.

use std::{fmt, ops::Not, path::PathBuf};

use codex_agent::{
    Approval, Effort, Request, Sandbox,
    event::Question,
    policy::Action,
    protocol::{RequestId, ToolRequestUserInputQuestion},
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Kind, Rules, RunId, now_ms};

pub(crate) const FORMAT_VERSION: u32 = 1;

/// A diff can be many megabytes, and the record is written and sent often.
const LONGEST_DETAILS: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub(crate) enum State {
    Starting,
    Running,
    Blocked,
    Stalled,
    Completed,
    Failed,
    Interrupted,
}

impl State {
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Interrupted)
    }

    /// Whether a wait is over: the run is finished, or somebody should look at it.
    pub(crate) fn is_settled(self) -> bool {
        !matches!(self, Self::Starting | Self::Running)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Members that the original tool's older releases did not write have defaults.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    /// Absent from the original tool's records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) format_version: Option<u32>,
    pub(crate) run_id: RunId,
    pub(crate) thread_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    pub(crate) state: State,
    pub(crate) cwd: PathBuf,
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<String>,
    pub(crate) effort: Option<Effort>,
    #[serde(default, deserialize_with = "if_known")]
    pub(crate) sandbox: Option<Sandbox>,
    #[serde(default, deserialize_with = "if_known")]
    pub(crate) approval_policy: Option<Approval>,
    pub(crate) network: Option<bool>,
    #[serde(default)]
    pub(crate) isolated: bool,
    /// A run that is neither isolated nor inherits has the library's default set-up.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) inherit: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) checkpoints: bool,
    #[serde(default)]
    pub(crate) policy: Rules,
    pub(crate) created_at_ms: u64,
    pub(crate) updated_at_ms: u64,
    /// Whether Codex has yet to add the last prompt to the conversation.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) prompt_unsent: bool,
    /// What Codex last began to do, while the run is live.
    pub(crate) activity: Option<String>,
    pub(crate) final_message: Option<String>,
    #[serde(default)]
    pub(crate) prose_question_hint: bool,
    #[serde(default)]
    pub(crate) unanswered_questions: Vec<Question>,
    pub(crate) error: Option<String>,
    pub(crate) store_error: Option<String>,
    #[serde(default)]
    pub(crate) pending: Vec<Pending>,
    /// The number that the run's next request gets. Absent from the records of releases that used Codex's numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next_request_id: Option<i64>,
    #[serde(default)]
    pub(crate) event_count: u64,
    pub(crate) last_event_at_ms: Option<u64>,
    pub(crate) stall_threshold_ms: Option<u64>,
    #[serde(default)]
    pub(crate) stalled: bool,
    #[serde(default)]
    pub(crate) warnings: Vec<Warning>,
}

/// The original tool stored these flags unchecked. An unknown one means the tight default.
fn if_known<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).ok())
}

impl Record {
    pub(crate) fn new() -> Self {
        let now = now_ms();
        Self {
            format_version: Some(FORMAT_VERSION),
            run_id: RunId::generate(),
            thread_id: None,
            turn_id: None,
            state: State::Starting,
            cwd: PathBuf::new(),
            model: None,
            provider: None,
            profile: None,
            effort: None,
            sandbox: None,
            approval_policy: None,
            network: None,
            isolated: false,
            inherit: false,
            checkpoints: false,
            policy: Rules::default(),
            created_at_ms: now,
            updated_at_ms: now,
            prompt_unsent: true,
            activity: None,
            final_message: None,
            prose_question_hint: false,
            unanswered_questions: Vec::new(),
            error: None,
            store_error: None,
            pending: Vec::new(),
            next_request_id: Some(0),
            event_count: 0,
            last_event_at_ms: None,
            stall_threshold_ms: None,
            stalled: false,
            warnings: Vec::new(),
        }
    }

    /// A new run with this one's thread and settings.
    pub(crate) fn branch(self) -> Self {
        let Self {
            thread_id,
            turn_id,
            cwd,
            model,
            provider,
            profile,
            effort,
            sandbox,
            approval_policy,
            network,
            isolated,
            inherit,
            checkpoints,
            policy,
            ..
        } = self;
        Self {
            thread_id,
            turn_id,
            cwd,
            model,
            provider,
            profile,
            effort,
            sandbox,
            approval_policy,
            network,
            isolated,
            inherit,
            checkpoints,
            policy,
            ..Self::new()
        }
    }

    /// This run, ready for another turn.
    pub(crate) fn reopen(self) -> Self {
        Self {
            run_id: self.run_id.clone(),
            created_at_ms: self.created_at_ms,
            event_count: self.event_count,
            next_request_id: self.next_request_id,
            store_error: self.store_error.clone(),
            warnings: self.warnings.clone(),
            ..self.branch()
        }
    }

    /// The command that continues the run.
    pub(crate) fn resume_command(&self) -> String {
        let prompt = if self.prompt_unsent { "--resend" } else { "--prompt 'Continue where you left off.'" };
        format!("codex-bridge resume {} {prompt}", self.run_id)
    }
}

/// A request that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pending {
    /// The bridge's own number, which no other request of the run has.
    pub(crate) request_id: RequestId,
    pub(crate) method: String,
    pub(crate) kind: Kind,
    pub(crate) summary: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) summary_cut: bool,
    /// The whole command, diff or form.
    #[serde(default)]
    pub(crate) details: String,
    pub(crate) is_blocking: bool,
    /// As Codex sent them.
    #[serde(default)]
    pub(crate) params: Value,
    pub(crate) created_at_ms: u64,
    #[serde(default, deserialize_with = "if_known", skip_serializing_if = "Option::is_none")]
    pub(crate) questions: Option<Vec<ToolRequestUserInputQuestion>>,
}

impl Pending {
    pub(crate) fn new(number: i64, request: &Request, kind: Kind) -> Self {
        let params = serde_json::json!(request.wire())["params"].take();
        let details = Some(request.details()).filter(|details| details.len() <= LONGEST_DETAILS);
        Self {
            request_id: RequestId::Integer(number),
            method: request.wire().method().to_owned(),
            kind,
            summary: request.summary().to_owned(),
            summary_cut: request.is_summary_cut(),
            details: details.unwrap_or_else(|| "too long to show here; see `codex-bridge events`".into()),
            is_blocking: params["isBlocking"] != false,
            params,
            created_at_ms: now_ms(),
            questions: if let Action::Questions(questions) = request.action() { Some(questions.clone()) } else { None },
        }
    }
}

/// Something odd that did not end the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Warning {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) at_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) item_id: Option<String>,
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), at_ms: now_ms(), item_id: None }
    }
}
