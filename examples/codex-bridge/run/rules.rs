//! `--policy kind=mode`, and the [`Policy`] that it stands for.

use std::{collections::BTreeMap, fmt, future::ready};

use clap::ValueEnum;
use codex_agent::{
    Decision, Policy, Request,
    policy::{self, Action},
    protocol::ServerRequest,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tells the policy's rulings from a person's.
pub(crate) const POLICY_NAME: &str = "codex-bridge";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "camelCase")]
#[value(rename_all = "camelCase")]
#[schemars(inline)]
pub(crate) enum Kind {
    Exec,
    Patch,
    FileChange,
    Permissions,
    UserInput,
    Elicitation,
    ToolCall,
}

impl Kind {
    pub(crate) fn of(request: &Request) -> Option<Self> {
        use ServerRequest::*;
        Some(match request.wire() {
            CommandExecutionRequestApproval(_) | ExecCommandApproval(_) => Self::Exec,
            ApplyPatchApproval(_) => Self::Patch,
            FileChangeRequestApproval(_) => Self::FileChange,
            PermissionsRequestApproval(_) => Self::Permissions,
            ToolRequestUserInput(_) => Self::UserInput,
            McpServerElicitationRequest(_) => Self::Elicitation,
            DynamicToolCall(_) => Self::ToolCall,
            _ => return None,
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub(crate) enum Mode {
    Ask,
    Approve,
    Deny,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub(crate) struct Rules(BTreeMap<Kind, Mode>);

impl Rules {
    pub(crate) fn all(mode: Mode) -> Self {
        Self(Kind::value_variants().iter().map(|&kind| (kind, mode)).collect())
    }

    /// These rules, except where `others` speak.
    pub(crate) fn with(mut self, others: &Self) -> Self {
        self.0.extend(&others.0);
        self
    }

    /// Reads one `kind=mode`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (kind, mode) = text.split_once('=').ok_or("write it as kind=mode, such as exec=approve")?;
        Ok(Self([(one_of(kind, "kind")?, one_of(mode, "mode")?)].into()))
    }

    pub(crate) fn into_policy(self) -> impl Policy {
        policy::from_fn(move |request| ready(self.decide(&request))).named(POLICY_NAME)
    }

    fn decide(&self, request: &Request) -> Decision {
        let Some(kind) = Kind::of(request) else { return Decision::Deny };
        // Permissions, answers, forms and a tool's result can't be made up. A call to an MCP tool needs only a yes.
        let takes_a_plain_yes = matches!(kind, Kind::Exec | Kind::Patch | Kind::FileChange)
            || matches!(request.action(), Action::McpTool(_));
        match self.0.get(&kind) {
            Some(Mode::Approve) if takes_a_plain_yes => Decision::Allow,
            Some(Mode::Deny) => Decision::Deny,
            _ => Decision::Ask,
        }
    }
}

fn one_of<T: ValueEnum>(text: &str, what: &str) -> Result<T, String> {
    T::from_str(text.trim(), true).map_err(|_| {
        let names =
            T::value_variants().iter().filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()));
        format!("{text:?} is not a {what}; the {what}s are {}", Vec::from_iter(names).join(", "))
    })
}
