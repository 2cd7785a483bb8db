//! Describing a session, and starting it.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{Attach, Session, Setup};
use crate::{
    Client, Error, ErrorKind, Policy, Result, Tool,
    policy::Reach,
    protocol::{AskForApproval, SandboxMode, ThreadStartParams},
    tool::Tools,
};

/// A session that has not started.
pub struct SessionBuilder {
    client: Client,
    cwd: PathBuf,
    policy: Option<Arc<dyn Policy>>,
    tools: Vec<Tool>,
}

impl SessionBuilder {
    pub(crate) fn new(client: Client, cwd: PathBuf) -> Self {
        Self { client, cwd, policy: None, tools: Vec::new() }
    }

    /// Decides Codex's requests.
    pub fn policy(self, policy: impl Policy) -> Self {
        Self { policy: Some(Arc::new(policy)), ..self }
    }

    /// Gives the model a tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Starts the thread.
    pub async fn start(self) -> Result<Session> {
        let missing = |error| Error::new(ErrorKind::InvalidInput, format!("{:?} is no folder: {error}", self.cwd));
        let (cwd, tools) = (self.cwd.canonicalize().map_err(missing)?, Tools::new(self.tools)?);
        self.client.ensure_signed_in().await?;
        let mut params = ThreadStartParams::new();
        params.cwd = Some(cwd.to_string_lossy().into_owned());
        (params.sandbox, params.approval_policy) = (Some(SandboxMode::ReadOnly), Some(AskForApproval::OnRequest));
        params.dynamic_tools = Some(tools.specs()).filter(|specs| !specs.is_empty());
        let attach = Attach { policy: self.policy, tools, cwd: cwd.clone(), reach: Reach::Unsandboxed };
        let (lease, reply) = self.client.open_thread(params, attach).await?;
        Ok(Session::new(lease, Setup { cwd, model: reply.model }))
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder").field("cwd", &self.cwd).finish_non_exhaustive()
    }
}
