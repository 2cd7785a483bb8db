//! The settings that can differ from one run to the next.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, Result,
    protocol::{AskForApproval, Personality, ReasoningSummary, SandboxPolicy},
};

/// Where commands may write without asking.
///
/// It prints and parses as Codex names it: `read-only`, `workspace-write` or `danger-full-access`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    /// Nowhere.
    #[default]
    ReadOnly,
    /// In the session's folder (except `.git` and `.codex`), its writable folders and the temporary folder.
    WorkspaceWrite,
    /// There is no sandbox: commands can do all that Codex's user can, and read its login.
    #[serde(rename = "danger-full-access")]
    FullAccess,
}

/// When Codex asks the session's policy before it acts.
///
/// It prints and parses as Codex names it: `untrusted`, `on-request` or `never`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    /// Before every command and patch. This is no safer than a sandbox: an allowed command may leave it.
    Untrusted,
    /// When the model wants more than the sandbox gives.
    #[default]
    OnRequest,
    /// Never. What the sandbox forbids fails.
    Never,
}

impl Sandbox {
    /// From the tightest to the widest.
    pub(crate) const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::FullAccess];

    /// The name of Codex's built-in permission profile for it.
    pub(crate) fn profile(self) -> &'static str {
        match self {
            Self::ReadOnly => ":read-only",
            Self::WorkspaceWrite => ":workspace",
            Self::FullAccess => ":danger-full-access",
        }
    }

    /// The tightest one that is sure to allow as much writing. What isn't understood may allow anything.
    pub(crate) fn of(policy: &SandboxPolicy) -> Self {
        match policy {
            SandboxPolicy::ReadOnly(_) => Self::ReadOnly,
            SandboxPolicy::WorkspaceWrite(_) => Self::WorkspaceWrite,
            _ => Self::FullAccess,
        }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self == other || self == Self::FullAccess || other == Self::ReadOnly
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::FullAccess => "danger-full-access",
        }
    }
}

impl Approval {
    pub(crate) const ALL: [Self; 3] = [Self::Untrusted, Self::OnRequest, Self::Never];

    fn as_str(self) -> &'static str {
        match self {
            Self::Untrusted => "untrusted",
            Self::OnRequest => "on-request",
            Self::Never => "never",
        }
    }

    pub(crate) fn wire(self) -> AskForApproval {
        match self {
            Self::Untrusted => AskForApproval::Untrusted,
            Self::OnRequest => AskForApproval::OnRequest,
            Self::Never => AskForApproval::Never,
        }
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Sandbox {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, "a sandbox", Self::ALL, Self::as_str)
    }
}

impl FromStr for Approval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, "an approval mode", Self::ALL, Self::as_str)
    }
}

fn parse<T: Copy>(text: &str, what: &str, all: [T; 3], name: fn(T) -> &'static str) -> Result<T> {
    all.into_iter().find(|value| name(*value).eq_ignore_ascii_case(text)).ok_or_else(|| {
        let names = all.map(name).join(", ");
        Error::new(ErrorKind::InvalidInput, format!("{text:?} is not {what}; use one of {names}"))
    })
}

/// How hard the model reasons. Each model takes only some of these: [`Client::models`](crate::Client::models) lists them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum Effort {
    /// `minimal`, which only older models take.
    Minimal,
    /// `low`
    Low,
    /// `medium`
    Medium,
    /// `high`
    High,
    /// `xhigh`
    ExtraHigh,
    /// `max`
    Max,
    /// `ultra`
    Ultra,
    /// `persistent`
    Persistent,
    /// Any other, by Codex's name for it.
    Other(String),
}

impl Effort {
    /// Codex's name for it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::ExtraHigh => "xhigh",
            Self::Max => "max",
            Self::Ultra => "ultra",
            Self::Persistent => "persistent",
            Self::Other(name) => name,
        }
    }
}

impl From<&str> for Effort {
    fn from(name: &str) -> Self {
        use Effort::*;
        let known = [Minimal, Low, Medium, High, ExtraHigh, Max, Ultra, Persistent];
        let known = known.into_iter().find(|effort| effort.as_str().eq_ignore_ascii_case(name));
        known.unwrap_or_else(|| Self::Other(name.to_owned()))
    }
}

impl From<String> for Effort {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<Effort> for String {
    fn from(effort: Effort) -> Self {
        effort.as_str().to_owned()
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Settings for one run, or for a session from its next run on. What is not set stays as the session has it.
///
/// A sub-agent keeps the options of the run that spawned it, and is interrupted if a run with a tighter sandbox gives it
/// a new task. A turn that Codex starts by itself has the session's, or the last run's if the experimental API is off.
///
/// ```
/// use codex_agent::{Effort, Options, Sandbox};
///
/// let thorough = Options::new().effort(Effort::High).sandbox(Sandbox::WorkspaceWrite);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[must_use]
pub struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sandbox: Option<Sandbox>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approval: Option<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<ReasoningSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) personality: Option<Personality>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) service_tier: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) plan_mode: Option<bool>,
}

impl Options {
    /// Options that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The model, by name.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// How hard the model reasons.
    ///
    /// On a run of a session that has no effort of its own, this needs the experimental API, to be undone.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Where commands may write without asking.
    ///
    /// Full access makes Codex forget which files commands may not read. So a session that hides any, as the default
    /// set-up does, has full access from its start to its end or not at all. An isolated session keeps the one that it started with.
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// When Codex asks the session's policy. An isolated session never asks.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval: Some(approval), ..self }
    }

    /// How much of its reasoning the model shows.
    ///
    /// Codex can't go back to a model's own default: after a run that sets this, and after a resume, it is the
    /// session's, else the one in Codex's configuration, else none.
    pub fn summary(self, summary: ReasoningSummary) -> Self {
        Self { summary: Some(summary), ..self }
    }

    /// The model's tone. Codex 0.177 accepts it, but no longer selects a style by it.
    pub fn personality(self, personality: Personality) -> Self {
        Self { personality: Some(personality), ..self }
    }

    /// The provider's service tier, such as `priority`; `default` is the standard one.
    pub fn service_tier(self, service_tier: impl Into<String>) -> Self {
        Self { service_tier: Some(service_tier.into()), ..self }
    }

    /// Tells the model to propose a plan and ask questions, not to act. It is an instruction, not a sandbox, and it
    /// needs the experimental API.
    pub fn plan_mode(self, plan_mode: bool) -> Self {
        Self { plan_mode: Some(plan_mode), ..self }
    }

    /// These options, with `base` filling the gaps.
    pub(crate) fn or(self, base: &Self) -> Self {
        let base = base.clone();
        Self {
            model: self.model.or(base.model),
            effort: self.effort.or(base.effort),
            sandbox: self.sandbox.or(base.sandbox),
            approval: self.approval.or(base.approval),
            summary: self.summary.or(base.summary),
            personality: self.personality.or(base.personality),
            service_tier: self.service_tier.or(base.service_tier),
            plan_mode: self.plan_mode.or(base.plan_mode),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_print_parse_and_serialize_alike() {
        for sandbox in [Sandbox::ReadOnly, Sandbox::WorkspaceWrite, Sandbox::FullAccess] {
            assert_eq!(serde_json::json!(sandbox), sandbox.to_string());
            assert_eq!(sandbox.to_string().to_uppercase().parse(), Ok(sandbox));
        }
        for approval in Approval::ALL {
            assert_eq!(serde_json::json!(approval), serde_json::json!(approval.wire()));
            assert_eq!(approval.to_string().parse(), Ok(approval));
        }
        assert!("rw".parse::<Sandbox>().unwrap_err().to_string().contains("read-only, workspace-write"));
        assert_eq!([Effort::from("XHigh"), Effort::from("new")], [Effort::ExtraHigh, Effort::Other("new".into())]);
    }
}
