//! What a handler can learn of the call that it serves.

use crate::policy::Agent;

tokio::task_local! {
    static CURRENT: CallInfo;
}

/// Where a call to a host tool comes from. Codex and the session supply it, so the model can't forge it.
///
/// ```
/// use codex_agent::{Tool, tool::CallInfo};
/// use serde_json::{Value, json};
///
/// let tool = Tool::with_schema("whoami", "Names the job.", json!({"type": "object"}), |_: Value| async {
///     let call = CallInfo::current().ok_or("not called by a session")?;
///     Ok(call.run_id.unwrap_or(call.session_id))
/// });
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallInfo {
    /// The call's own id, which is also that of its item.
    pub call_id: String,
    /// The [id of the session](crate::Session::id), also when a sub-agent calls.
    pub session_id: String,
    /// The [id that you gave the run](crate::RunBuilder::id), if you gave one.
    pub run_id: Option<String>,
    /// Codex's id for the run's turn. A sub-agent may call when no run is under way.
    pub turn_id: Option<String>,
    /// The sub-agent that calls, or `None` if it is the session's own agent.
    pub agent: Option<Agent>,
}

impl CallInfo {
    /// The call that this handler is serving. It is `None` outside a handler, and in a task that one has spawned.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    pub(crate) async fn scope<T>(self, handler: impl Future<Output = T>) -> T {
        CURRENT.scope(self, handler).await
    }
}
