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

/// Declares [`Options`]: each one's stored member, its method, and how it merges. The set-up takes the struct apart by
/// name for each turn, so a new option doesn't compile until it is sent.
macro_rules! options {
    ($(#[$about:meta])* Options; $($(#[$doc:meta])* $name:ident: $given:ty $(=> $kept:ty)?,)*) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", default, deny_unknown_fields)]
        #[must_use]
        pub struct Options {$(
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) $name: Option<options!(@kept $given $(=> $kept)?)>,
        )*}

        impl Options {
            /// Options that change nothing.
            pub fn new() -> Self {
                Self::default()
            }

            $(
                $(#[$doc])*
                pub fn $name(self, $name: $given) -> Self {
                    Self { $name: Some($name.into()), ..self }
                }
            )*

            /// These options, with `base` filling the gaps.
            pub(crate) fn or(self, base: &Self) -> Self {
                Self { $($name: self.$name.or_else(|| base.$name.clone())),* }
            }
        }
    };
    (@kept $given:ty) => { $given };
    (@kept $given:ty => $kept:ty) => { $kept };
}

options! {
    /// Settings for one run, or for a session from its next run on. What is not set stays as the session has it.
    ///
    /// A sub-agent keeps the options of the run that spawned it. Before a run with a tighter sandbox begins, the
    /// sub-agents and commands that have a wider one are stopped. A turn that Codex starts by itself has the session's
    /// options, or the last run's if the experimental API is off.
    ///
    /// ```
    /// use codex_agent::{Effort, Options, Sandbox};
    ///
    /// let thorough = Options::new().effort(Effort::High).sandbox(Sandbox::WorkspaceWrite);
    /// ```
    Options;

    /// The model, by name.
    model: impl Into<String> => String,

    /// How hard the model reasons.
    ///
    /// On a run of a session that has no effort of its own, this needs the experimental API, to be undone.
    effort: Effort,

    /// Where commands may write without asking.
    ///
    /// Full access makes Codex forget which files commands may not read. So a session that hides any, as the default
    /// set-up does, has full access from its start to its end or not at all. An isolated session keeps the one that it started with.
    sandbox: Sandbox,

    /// When Codex asks the session's policy. An isolated session never asks.
    approval: Approval,

    /// How much of its reasoning the model shows.
    ///
    /// Unless it is set here or in Codex's configuration, models that Codex knows show none, and others get `auto`.
    summary: ReasoningSummary,

    /// The model's tone. Codex 0.177 accepts it, but no longer selects a style by it.
    personality: Personality,

    /// The provider's service tier, such as `priority`; `default` is the standard one.
    service_tier: impl Into<String> => String,

    /// Tells the model to propose a plan and ask questions, not to act. It is an instruction, not a sandbox, and it
    /// needs the experimental API.
    plan_mode: bool,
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
