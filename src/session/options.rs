//! The settings that can change from run to run.

/// What commands may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sandbox {
    /// Read, and nothing else.
    #[default]
    ReadOnly,
    /// Also write in the session's folder.
    WorkspaceWrite,
    /// Anything.
    FullAccess,
}

/// When Codex asks the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approval {
    /// For every command and patch.
    Untrusted,
    /// When the model wants more than the sandbox allows.
    #[default]
    OnRequest,
    /// Never.
    Never,
}

/// How hard the model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A little.
    Low,
    /// Somewhat.
    Medium,
    /// A lot.
    High,
}

/// The settings that can change from run to run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(super) model: Option<String>,
    pub(super) effort: Option<Effort>,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) approval: Option<Approval>,
    pub(super) plan_mode: Option<bool>,
}

impl Options {
    /// The model.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// How hard the model thinks.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// The sandbox.
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// When Codex asks the policy.
    pub fn approval(self, approval: Approval) -> Self {
        Self { approval: Some(approval), ..self }
    }

    /// Whether the model plans instead of working.
    pub fn plan_mode(self, on: bool) -> Self {
        Self { plan_mode: Some(on), ..self }
    }
}
