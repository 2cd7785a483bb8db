//! What a dispatch or a resume asks for.

use std::path::{Path, PathBuf};

use codex_agent::{Approval, Effort, Sandbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Mode, Record, Rules};
use crate::exit::{Failure, Result};

// A setting that is `None` keeps its default on a dispatch, and the run's value on a resume. The doc comments are what
// a model reads in the MCP tools' schemas.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Task {
    /// What Codex is to do.
    // Only a resume has none, and then the run's last prompt is sent again.
    pub(crate) prompt: Option<String>,
    /// The folder to work in, as an absolute path.
    pub(crate) cwd: Option<PathBuf>,
    /// The model. The default is the one in Codex's configuration.
    pub(crate) model: Option<String>,
    /// The model's provider: its id in Codex's configuration, or the URL of a Responses API that needs no key. Only if
    /// the user asks for it.
    pub(crate) provider: Option<String>,
    /// A named profile of Codex's configuration.
    pub(crate) profile: Option<String>,
    /// How hard the model reasons, such as low or high.
    #[schemars(with = "Option<String>")]
    pub(crate) effort: Option<Effort>,
    /// Where commands may write without asking. The default is read-only.
    #[schemars(with = "Option<String>", extend("enum" = ["read-only", "workspace-write", "danger-full-access", null]))]
    pub(crate) sandbox: Option<Sandbox>,
    /// When Codex asks before it acts. The default is on-request.
    #[schemars(with = "Option<String>", extend("enum" = ["untrusted", "on-request", "never", null]))]
    pub(crate) approval: Option<Approval>,
    /// Whether commands in the sandbox may use the network.
    pub(crate) network: Option<bool>,
    /// For code that nobody trusts: commands read only the checkout, write nothing, and never ask.
    #[serde(default)]
    pub(crate) isolated: bool,
    /// Behave as the Codex CLI does: commands see the user's credentials and variables, and an accepted one may leave
    /// the sandbox. Only if the user asks for it.
    pub(crate) inherit: Option<bool>,
    /// Record the folder around each turn, for codex_diff and codex_undo.
    #[serde(default)]
    pub(crate) checkpoints: bool,
    /// Standing instructions for the model. Only a dispatch takes them.
    pub(crate) instructions: Option<String>,
    /// What to do with each kind of request. The default, ask, blocks the run until it is answered.
    #[serde(default)]
    pub(crate) policy: Rules,
}

impl Task {
    /// Refuses what no run could take, and makes the folder absolute, which only the caller's process can do.
    pub(crate) fn checked(mut self) -> Result<Self> {
        let effort = self.effort.as_ref().map(Effort::as_str);
        for (name, value) in [
            ("prompt", self.prompt.as_deref()),
            ("model", self.model.as_deref()),
            ("effort", effort),
            ("provider", self.provider.as_deref()),
            ("profile", self.profile.as_deref()),
        ] {
            if value.is_some_and(|value| value.trim().is_empty()) {
                return Err(Failure::refused(format!("the {name} is empty")));
            }
        }
        // The record is stored and shown.
        if self.provider.as_ref().is_some_and(|provider| provider.contains(['?', '@'])) {
            return Err(Failure::refused(
                "a provider's URL can't have a login or a query; put that provider in a profile",
            ));
        }
        self.check_sandbox(self.isolated, self.sandbox, self.network)?;
        self.cwd = self.cwd.as_deref().map(physical_folder).transpose()?;
        Ok(self)
    }

    /// Puts the task's settings over the record's.
    pub(crate) fn configure(&self, record: &mut Record) -> Result<()> {
        record.isolated |= self.isolated;
        record.checkpoints |= self.checkpoints;
        record.inherit = !record.isolated && self.inherit.unwrap_or(record.inherit);
        let cwd = physical_folder(self.cwd.as_ref().unwrap_or(&record.cwd))?;
        // It was physical when it was recorded. Another run may have put a link there, to be granted its target.
        if self.cwd.is_none() && record.cwd.is_absolute() && cwd != record.cwd {
            return Err(Failure::refused(format!(
                "{:?} now leads to {cwd:?}; if that is right, give it as cwd",
                record.cwd
            )));
        }
        record.cwd = cwd;
        record.model = self.model.clone().or(record.model.take());
        record.provider = self.provider.clone().or(record.provider.take());
        record.profile = self.profile.clone().or(record.profile.take());
        record.effort = self.effort.clone().or(record.effort.take());
        record.policy = Rules::all(Mode::Ask).with(&record.policy).with(&self.policy);
        (record.sandbox, record.approval_policy, record.network) = if record.isolated {
            (Some(Sandbox::ReadOnly), Some(Approval::Never), None)
        } else {
            let sandbox = self.sandbox.or(record.sandbox).unwrap_or_default();
            let approval = self.approval.or(record.approval_policy).unwrap_or_default();
            (Some(sandbox), Some(approval), self.network.or(record.network))
        };
        self.check_sandbox(record.isolated, record.sandbox, record.network)
    }

    fn check_sandbox(&self, isolated: bool, sandbox: Option<Sandbox>, network: Option<bool>) -> Result<()> {
        if isolated && (self.sandbox.is_some() || self.approval.is_some() || self.network.is_some()) {
            return Err(Failure::refused("an isolated run takes no sandbox, approval or network setting"));
        }
        if isolated && self.inherit == Some(true) {
            return Err(Failure::refused("an isolated run can't inherit; dispatch another run for that"));
        }
        if sandbox == Some(Sandbox::FullAccess) && network == Some(false) {
            return Err(Failure::refused("full access includes the network; allow the network, or choose a sandbox"));
        }
        Ok(())
    }
}

fn physical_folder(path: &Path) -> Result<PathBuf> {
    let problem = match path.canonicalize() {
        Ok(folder) if folder.is_dir() && folder.to_str().is_some() => return Ok(folder),
        Ok(folder) if folder.is_dir() => "its name is not Unicode".to_owned(),
        Ok(_) => "it is a file".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Failure::refused(format!("can't work in {path:?}: {problem}; give another cwd")))
}
