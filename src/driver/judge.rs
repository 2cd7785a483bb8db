//! Runs the caller's code (policies, tools, the credentials handler) on tasks of its own.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
};

use futures::{
    FutureExt,
    future::{AbortRegistration, Abortable},
};
use serde_json::value::to_raw_value;
use tracing::{Instrument, Span};

use super::Connection;
use crate::{
    Decision, Policy, Request,
    engine::SessionKey,
    policy::Ruling,
    protocol::{RequestId, ServerRequest},
    tool::Tools,
};

/// A session's policy and tools. The session's handle owns them, so that they are never dropped under the lock.
pub(crate) struct Judge {
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) tools: Tools,
}

pub(crate) enum Job {
    Decide(Case, AbortRegistration),
    CallTool(Case, AbortRegistration),
    Credentials(RequestId, Arc<ServerRequest>),
}

pub(crate) struct Case {
    pub(crate) session: SessionKey,
    /// Tells this request from a later one with the same id.
    pub(crate) serial: u64,
    pub(crate) request: Request,
    pub(crate) judge: Weak<Judge>,
    pub(crate) span: Span,
}

impl Job {
    pub(crate) async fn run(self, connection: Arc<Connection>) {
        match self {
            Self::Decide(case, cancel) => {
                let Some(judge) = case.judge.upgrade() else { return };
                let Ok(ruling) = Abortable::new(judge.rule(case.request), cancel).instrument(case.span).await else {
                    return;
                };
                _ = connection.session(case.session, |session, cx| session.on_ruling(case.serial, ruling, cx));
            }
            Self::CallTool(case, cancel) => {
                let ServerRequest::DynamicToolCall(call) = case.request.wire() else { return };
                let Some(call) = case.judge.upgrade().map(|judge| judge.tools.call(call)) else { return };
                let Ok(result) = Abortable::new(call, cancel).instrument(case.span).await else { return };
                let result = to_raw_value(&result).ok();
                _ = connection.session(case.session, |session, cx| session.on_tool_result(case.serial, result, cx));
            }
            Self::Credentials(id, request) => {
                let method = request.method().to_owned();
                let answer = async {
                    let handler = connection.credentials.as_ref()?;
                    match &*request {
                        ServerRequest::ChatgptAuthTokensRefresh(params) => {
                            to_raw_value(&handler.refresh_tokens(params.clone()).await?).ok()
                        }
                        ServerRequest::AttestationGenerate(params) => {
                            to_raw_value(&handler.attest(params.clone()).await?).ok()
                        }
                        _ => None,
                    }
                };
                let answer = AssertUnwindSafe(answer).catch_unwind();
                let answer = tokio::select! {
                    biased;
                    answer = tokio::time::timeout(connection.limits.request_timeout, answer) => answer,
                    _ = connection.ended() => return,
                };
                let result = answer.ok().and_then(Result::ok).flatten();
                connection.with(|state| state.on_credentials(&id, &method, result));
            }
        }
    }
}

impl Judge {
    /// Never abstains.
    async fn rule(&self, request: Request) -> Ruling {
        let registered = matches!(request.wire(), ServerRequest::DynamicToolCall(call) if self.tools.has(call));
        let reason = match &self.policy {
            None => "the session has no policy".into(),
            // Inside the block, so that a panic is caught before the future exists too.
            Some(policy) => match AssertUnwindSafe(async { policy.ruling(request).await }).catch_unwind().await {
                Err(_) => return Ruling::new(Decision::Deny, "default").because("the policy panicked"),
                Ok(Ruling { decision: Decision::Abstain, reason, .. }) => {
                    reason.map_or("no rule decided".into(), |reason| format!("no rule decided ({reason})"))
                }
                Ok(ruling) => return ruling,
            },
        };
        if registered {
            Ruling::new(Decision::Allow, "default").because("the tool is registered")
        } else {
            Ruling::new(Decision::Deny, "default").because(reason)
        }
    }
}
