//! What a policy answers.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Permissions;

/// The answer to a [`Request`](super::Request).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Decision {
    /// Grants this request. Permissions granted this way last until the turn ends.
    Allow,
    /// Grants this request and its repeats for the rest of the session, in memory only.
    ///
    /// A repeat is the same command in the same folder, *any* patch to the same files, or the same tool with *any*
    /// arguments. Repeats don't reach the policy.
    AllowForSession,
    /// Grants part of a request for [permissions](super::Action::Permissions), until the turn ends.
    ///
    /// Clone what was asked for, and take out what you refuse. Naming anything that was not asked for does not fit.
    AllowOnly(Permissions),
    /// Refuses. The model is told, and the turn goes on.
    Deny,
    /// Refuses, and interrupts the turn.
    Cancel,
    /// Parks the request until somebody calls `answer`, or a [`deadline`](super::deadline) passes. The run is blocked
    /// meanwhile.
    Ask,
    /// Leaves the request to the next policy. If there is none it is denied, unless it calls a registered host tool.
    Abstain,
    /// Answers [questions](super::Action::Questions), by question id. See [`Decision::answers`].
    Answers(BTreeMap<String, Vec<String>>),
    /// Fills in the form of an [elicitation](super::Action::Elicitation) with a JSON object.
    Form(Value),
}

impl Decision {
    /// Answers questions with pairs of a question's id and an answer. Repeat an id to choose several options.
    pub fn answers(answers: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let mut by_id = BTreeMap::<String, Vec<String>>::new();
        for (id, answer) in answers {
            by_id.entry(id.into()).or_default().push(answer.into());
        }
        Self::Answers(by_id)
    }

    /// Whether Codex gets any of what it asked for: true of the allows and the answers.
    pub fn grants(&self) -> bool {
        matches!(self, Self::Allow | Self::AllowForSession | Self::AllowOnly(_) | Self::Answers(_) | Self::Form(_))
    }

    /// An answer that says who gave it. See [`Ruling::by`].
    pub fn by(self, who: impl Into<String>) -> Ruling {
        Ruling::from(self).by(who)
    }

    /// A denial that tells the model why. See [`Ruling::telling`].
    pub fn telling(self, message: impl Into<String>) -> Ruling {
        Ruling::from(self).telling(message)
    }
}

/// The ruling that answers a parked request. Its rule is `answer`.
impl From<Decision> for Ruling {
    fn from(decision: Decision) -> Self {
        Self::new(decision, "answer")
    }
}

/// A decision, who made it and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    /// What was decided.
    pub decision: Decision,
    /// The name of the rule that decided, such as `allow_commands`.
    pub rule: Cow<'static, str>,
    /// Why, for an audit log. The model never sees it.
    pub reason: Option<String>,
    /// Who decided, if the application named somebody.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// What the model is told with a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// With [`Decision::Ask`], what happens if nobody answers. [`deadline`](super::deadline) sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Box<Expiry>>,
}

/// What becomes of a parked request that nobody answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expiry {
    /// How long the request waits, from when it is parked.
    pub after: Duration,
    /// What is decided then.
    pub ruling: Ruling,
}

impl Ruling {
    /// A ruling with no reason.
    pub fn new(decision: Decision, rule: impl Into<Cow<'static, str>>) -> Self {
        Self { decision, rule: rule.into(), reason: None, by: None, message: None, expiry: None }
    }

    /// Gives the reason.
    #[must_use]
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// Records who decided, such as a user's name. Codex is not told.
    #[must_use]
    pub fn by(mut self, who: impl Into<String>) -> Self {
        self.by = Some(who.into());
        self
    }

    /// Tells the model why it is denied, or what to do instead. The model reads it as the user's words.
    ///
    /// A message fits only [`Decision::Deny`], and may have up to 16 KiB. A blank one is no message. If Codex
    /// refuses it, as for the sub-agents of `multi_agent_v2`, the denial holds and the outcome has a warning.
    #[must_use]
    pub fn telling(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into()).filter(|message| !message.trim().is_empty());
        self
    }
}
