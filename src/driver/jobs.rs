//! Work that runs the caller's code, or that blocks. Each job has a task of its own, and gives its result to the engine.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Weak},
};

use futures::FutureExt;
use serde_json::value::to_raw_value;
use tokio::time::timeout;
use tracing::{Instrument, Span};

use super::{Connection, trace::Later};
use crate::{
    Decision, Error, ErrorKind, Policy, Request, Result,
    engine::{JobKey, SessionKey, TurnKey},
    event::Log,
    policy::Ruling,
    protocol::ServerRequest,
    sync::{lock, unblock},
    tool::Tools,
};

/// What answers a session's requests, and what keeps its events.
pub(crate) struct Handlers {
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) tools: Tools,
    pub(crate) log: Option<Log>,
}

/// Tells whether a final answer is the value that the caller asked for.
pub(crate) type AnswerCheck = Arc<dyn Fn(&str) -> Result<()> + Send + Sync>;

/// A request for the policy, or for a host tool.
pub(super) struct Case {
    pub(super) connection: Arc<Connection>,
    pub(super) job: JobKey,
    pub(super) session: SessionKey,
    pub(super) request: Request,
    pub(super) handlers: Weak<Handlers>,
    pub(super) span: Option<Later<Span>>,
}

async fn span_of(later: Option<Later<Span>>) -> Span {
    let Some(later) = later else { return Span::none() };
    later.wait().await.unwrap_or_else(Span::none)
}

pub(super) async fn decide(case: Case) {
    let span = span_of(case.span).await;
    let Some(handlers) = case.handlers.upgrade() else { return };
    let ruling = handlers.rule(case.request).instrument(span).await;
    _ = case.connection.session(case.session, |session, cx| session.on_ruling(case.job, ruling, cx));
}

pub(super) async fn call_tool(case: Case) {
    let span = span_of(case.span).await;
    let ServerRequest::DynamicToolCall(call) = case.request.wire() else { return };
    let info =
        case.connection.session(case.session, |session, _| session.call_info(&call.call_id, case.request.agent()));
    let (Ok(info), Some(call)) = (info, case.handlers.upgrade().map(|handlers| handlers.tools.call(call))) else {
        return;
    };
    let result = to_raw_value(&info.scope(call).instrument(span).await).ok();
    _ = case.connection.session(case.session, |session, cx| session.on_tool_result(case.job, result, cx));
}

pub(super) async fn get_credentials(connection: Arc<Connection>, job: JobKey, request: Arc<ServerRequest>) {
    let answer = async {
        let handler = connection.credentials.as_ref()?;
        match &*request {
            ServerRequest::ChatgptAuthTokensRefresh(params) => {
                to_raw_value(&handler.refresh_tokens(params.clone()).await?).ok()
            }
            ServerRequest::AttestationGenerate(params) => to_raw_value(&handler.attest(params.clone()).await?).ok(),
            _ => None,
        }
    };
    let answer = tokio::select! {
        biased;
        answer = timeout(connection.limits.request_timeout, AssertUnwindSafe(answer).catch_unwind()) => answer,
        _ = connection.ended() => return,
    };
    connection.with(|engine| engine.on_credentials(job, answer.ok().and_then(Result::ok).flatten()));
}

pub(super) fn check_answer(
    connection: Arc<Connection>,
    session: SessionKey,
    run: TurnKey,
    check: Option<AnswerCheck>,
    text: String,
) -> impl Future<Output = ()> {
    let unchecked =
        Error::new(ErrorKind::InvalidOutput, "checking the final answer panicked, or the runtime shut down");
    let mut verdict = Verdict { connection, session, run, result: Err(unchecked) };
    async move {
        verdict.result = check.map_or(Ok(()), |check| check(&text));
        drop(verdict);
    }
}

/// Ends the run however its check ends: by returning, by a panic, or with its runtime.
struct Verdict {
    connection: Arc<Connection>,
    session: SessionKey,
    run: TurnKey,
    result: Result<()>,
}

impl Drop for Verdict {
    fn drop(&mut self) {
        self.connection.with(|engine| engine.on_answer_checked(self.session, self.run, self.result.clone()));
    }
}

pub(super) async fn kill_commands(connection: Arc<Connection>, job: JobKey, thread_id: Arc<str>) {
    let killer = *lock(&connection.killer);
    let killing = unblock(move || killer.is_none_or(|killer| killer.kill_commands_of(&thread_id)));
    let result = match timeout(connection.limits.stop_timeout, killing).await {
        Ok(true) => Ok(()),
        _ => Err(Error::new(ErrorKind::Timeout, "an earlier command was killed, and has not ended yet. Try again")),
    };
    connection.with(|engine| engine.on_commands_killed(job, result));
}

impl Handlers {
    /// Decides a request. The ruling is never an abstention.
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
