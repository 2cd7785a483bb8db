//! Spans and log events, made from a session's [`Event`]s. Streamed text never comes here.

use std::{collections::HashMap, path::Path};

use serde_json::{Value, json};
use tracing::{Dispatch, Span, debug, debug_span, dispatcher, field::Empty, info_span, subscriber::NoSubscriber, warn};

use crate::{
    Decision, Error, Event, Outcome, Request,
    input::texts,
    policy::{Agent, Ruling},
    protocol::{ItemStatus, RequestId, ServerRequest, ThreadItem},
    rpc::{Outgoing, text_at},
};

const TARGET: &str = "codex_agent";

/// Codex leaves some items open for ever. Past this many in a turn, calls get no span.
const MAX_OPEN_TOOLS: usize = 256;

/// The span of one of the caller's requests to Codex.
pub(crate) fn call(method: &str) -> Span {
    debug_span!(
        target: TARGET, "call",
        otel.name = method, otel.kind = "client", otel.status_code = Empty, "error.type" = Empty, rpc.method = method,
    )
}

pub(crate) fn record_error(span: &Span, error: &Error) {
    record_failure(span, &format!("{:?}", error.kind()));
}

fn record_failure(span: &Span, kind: &str) {
    span.record("otel.status_code", "error").record("error.type", kind);
}

/// Writes content as JSON. It is handed in, so that only a program that traces content compiles every event's encoder.
#[derive(Clone, Copy)]
pub(crate) struct Content {
    of_event: fn(&Event) -> String,
    /// The first of these members that the item has.
    of_item: fn(&ThreadItem, &[&str]) -> Option<String>,
}

impl Content {
    pub(crate) fn new() -> Self {
        Self {
            of_event: |event| json!(event).to_string(),
            of_item: |item, members| {
                let item = json!(item);
                members.iter().map(|name| &item[name]).find(|value| !value.is_null()).map(Value::to_string)
            },
        }
    }
}

/// A session's spans. It holds nothing if there was no subscriber when the session started.
pub(crate) struct Trace(Option<Box<(Dispatch, Spans)>>);

impl Trace {
    pub(crate) fn new(cwd: &Path, content: Option<Content>) -> Self {
        let dispatch = dispatcher::get_default(Dispatch::clone);
        Self((!dispatch.is::<NoSubscriber>()).then(|| Box::new((dispatch, Spans::new(cwd, content)))))
    }

    pub(crate) fn opened(&mut self, thread_id: &str) {
        self.with(|spans| {
            spans.session.record("gen_ai.conversation.id", thread_id);
            thread_id.clone_into(&mut spans.thread_id);
        });
    }

    /// Must be called on the task that starts the run, whose span is the parent.
    pub(crate) fn begin_run(&mut self, id: Option<&str>) {
        self.with(|spans| {
            let (caller, session) = (Span::current(), spans.session.clone());
            let parent = if caller.is_disabled() { &session } else { &caller };
            spans.begin_turn(None, parent).span.record("codex.run.id", id).follows_from(&session);
        });
    }

    pub(crate) fn launch(&mut self, request: &Outgoing) {
        self.with(|spans| {
            spans.turn_span(None).record("gen_ai.request.model", text_at(request.params.get(), &["model"]));
            spans.turn_span(None).record("codex.method", request.method.as_str());
        });
    }

    pub(crate) fn observe(&mut self, event: &Event) {
        self.with(|spans| spans.observe(None, event));
    }

    /// The span for the policy that decides a request, or for the host tool once it is allowed.
    pub(crate) fn span_for(&self, request: &Request) -> Span {
        let Some((_, spans)) = self.0.as_deref() else { return Span::none() };
        let tool = || match request.wire() {
            ServerRequest::DynamicToolCall(call) => spans.turns.get(&call.thread_id)?.tools.get(&call.call_id),
            _ => None,
        };
        spans.requests.get(request.id()).or_else(tool).unwrap_or(spans.turn_span(request.agent())).clone()
    }

    /// The connection's tasks may have another subscriber than the caller's, which would not know the parents.
    fn with(&mut self, action: impl FnOnce(&mut Spans)) {
        if let Some((dispatch, spans)) = self.0.as_deref_mut() {
            dispatcher::with_default(dispatch, || action(spans));
        }
    }
}

struct Spans {
    /// By thread.
    turns: HashMap<String, Turn>,
    requests: HashMap<RequestId, Span>,
    session: Span,
    thread_id: String,
    content: Option<Content>,
}

struct Turn {
    /// By item.
    tools: HashMap<String, Span>,
    /// The prompt and the steers, if content is traced.
    inputs: Vec<Value>,
    span: Span,
}

impl Spans {
    fn new(cwd: &Path, content: Option<Content>) -> Self {
        let cwd = content.and(cwd.to_str());
        let session = info_span!(target: TARGET, "session", gen_ai.conversation.id = Empty, codex.cwd = cwd);
        Self { turns: HashMap::new(), requests: HashMap::new(), session, thread_id: String::new(), content }
    }

    fn turn_span(&self, agent: Option<&Agent>) -> &Span {
        self.thread_span(agent.map_or(&self.thread_id, |agent| &agent.thread_id))
    }

    fn thread_span(&self, thread_id: &str) -> &Span {
        self.turns.get(thread_id).map_or(&self.session, |turn| &turn.span)
    }

    fn begin_turn(&mut self, agent: Option<&Agent>, parent: &Span) -> &mut Turn {
        let thread_id = agent.map_or(&self.thread_id, |agent| &agent.thread_id);
        let name = agent.map_or("codex", |agent| agent.name.as_deref().unwrap_or("sub-agent"));
        let span = info_span!(
            target: TARGET, parent: parent, "invoke_agent",
            otel.name = format!("invoke_agent {name}"), otel.kind = "client", otel.status_code = Empty,
            "error.type" = Empty, gen_ai.operation.name = "invoke_agent", gen_ai.provider.name = "openai",
            gen_ai.agent.name = name, gen_ai.conversation.id = thread_id, gen_ai.request.model = Empty,
            gen_ai.usage.input_tokens = Empty, gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty, gen_ai.usage.reasoning.output_tokens = Empty,
            gen_ai.input.messages = Empty, gen_ai.output.messages = Empty,
            codex.method = Empty, codex.run.id = Empty, codex.turn.id = Empty, codex.status = Empty,
        );
        let turn = Turn { tools: HashMap::new(), inputs: Vec::new(), span };
        self.turns.entry(thread_id.clone()).insert_entry(turn).into_mut()
    }

    fn observe(&mut self, agent: Option<&Agent>, event: &Event) {
        let thread_id = agent.map_or(&self.thread_id, |agent| &agent.thread_id);
        match event {
            Event::Agent { agent, event } => self.observe(Some(agent), event),
            Event::Started { .. } | Event::Spawned if !self.turns.contains_key(thread_id) => {
                let parent = agent.map_or(&self.session, |agent| self.thread_span(&agent.parent_thread_id)).clone();
                self.begin_turn(agent, &parent);
            }
            Event::ItemStarted(item) => {
                if let Some(turn) = self.turns.get_mut(thread_id) {
                    turn.start_item(item, self.content);
                }
            }
            Event::ItemCompleted(item) => {
                if let Some(turn) = self.turns.get_mut(thread_id) {
                    turn.complete_item(item, self.content);
                }
            }
            Event::Finished(outcome) => {
                if let Some(turn) = self.turns.remove(thread_id) {
                    turn.finish(outcome, self.content.is_some());
                }
            }
            Event::Requested(request) => self.begin_request(request),
            Event::Parked { request, .. } => {
                _ = self.requests.get(request.id()).map(|span| span.record("codex.request.parked", true));
            }
            Event::Decided { request, ruling } => self.end_request(request, Some(ruling)),
            Event::Withdrawn(request) => self.end_request(request, None),
            Event::Retrying(_) | Event::Warning(_) | Event::Error(_) | Event::Refused { .. } | Event::SteerLost(_) => {
                let content = || self.content.map(|content| (content.of_event)(event));
                warn!(target: TARGET, parent: self.turn_span(agent), content = content(), "{}", event.headline());
            }
            Event::Status(status) => debug!(target: TARGET, parent: self.turn_span(agent), "the run is {status}"),
            Event::Notification(_) => debug!(target: TARGET, parent: self.turn_span(agent), "{}", event.headline()),
            _ => {}
        }
    }

    fn begin_request(&mut self, request: &Request) {
        let span = info_span!(
            target: TARGET, parent: self.turn_span(request.agent()), "request",
            otel.name = request.wire().method(), rpc.method = request.wire().method(),
            codex.request.summary = self.content.map(|_| request.summary()),
            codex.request.parked = Empty, codex.request.decision = Empty, codex.request.rule = Empty,
        );
        self.requests.insert(request.id().clone(), span);
    }

    fn end_request(&mut self, request: &Request, ruling: Option<&Ruling>) {
        let Some(span) = self.requests.remove(request.id()) else { return };
        let decision = match ruling.map(|ruling| &ruling.decision) {
            None => "withdrawn",
            Some(Decision::Allow) => "allow",
            Some(Decision::AllowForSession) => "allow_for_session",
            Some(Decision::AllowOnly(_)) => "allow_only",
            Some(Decision::Answers(_) | Decision::Form(_)) => "answer",
            Some(Decision::Cancel) => "cancel",
            Some(Decision::Deny | Decision::Ask | Decision::Abstain) => "deny",
        };
        span.record("codex.request.decision", decision).record("codex.request.rule", ruling.map(|it| &*it.rule));
    }
}

impl Turn {
    fn start_item(&mut self, item: &ThreadItem, content: Option<Content>) {
        let Some(name) = item.tool_name().filter(|_| self.tools.len() < MAX_OPEN_TOOLS) else { return };
        let arguments = || (content?.of_item)(item, &["arguments", "command", "changes", "query", "path", "prompt"]);
        let kind = if matches!(item, ThreadItem::DynamicToolCall(_)) { "function" } else { "extension" };
        let span = info_span!(
            target: TARGET, parent: &self.span, "execute_tool",
            otel.name = format!("execute_tool {name}"), otel.status_code = Empty, "error.type" = Empty,
            gen_ai.operation.name = "execute_tool", gen_ai.tool.name = name, "gen_ai.tool.type" = kind,
            gen_ai.tool.call.id = item.id(), gen_ai.tool.call.arguments = arguments(),
            gen_ai.tool.call.result = Empty,
        );
        self.tools.insert(item.id().to_owned(), span);
    }

    fn complete_item(&mut self, item: &ThreadItem, content: Option<Content>) {
        if content.is_some()
            && let ThreadItem::UserMessage(message) = item
        {
            let parts: Value = texts(&message.content).map(text_part).collect();
            self.inputs.push(json!({ "role": "user", "parts": parts }));
        }
        let Some(span) = self.tools.remove(item.id()) else { return };
        if let Some(status @ (ItemStatus::Failed | ItemStatus::Declined)) = item.status() {
            record_failure(&span, &format!("{status:?}"));
        }
        if let Some(Content { of_item, .. }) = content {
            span.record("gen_ai.tool.call.result", of_item(item, &["aggregatedOutput", "contentItems", "result"]));
        }
    }

    fn finish(self, outcome: &Outcome, with_content: bool) {
        let (span, usage) = (&self.span, outcome.usage());
        // Exporters turn an unsigned number into a string.
        let signed = |tokens: u64| i64::try_from(tokens).unwrap_or(i64::MAX);
        span.record("codex.turn.id", outcome.turn_id())
            .record("codex.status", outcome.status().to_string())
            .record("gen_ai.usage.input_tokens", signed(usage.input_tokens))
            .record("gen_ai.usage.cache_read.input_tokens", signed(usage.cached_input_tokens))
            .record("gen_ai.usage.cache_creation.input_tokens", signed(usage.cache_write_tokens))
            .record("gen_ai.usage.output_tokens", signed(usage.output_tokens))
            .record("gen_ai.usage.reasoning.output_tokens", signed(usage.reasoning_tokens));
        if let Some(error) = outcome.error() {
            record_error(span, error);
        }
        if with_content {
            let finish_reason = if outcome.error().is_some() { "error" } else { "stop" };
            let output =
                json!([{ "role": "assistant", "parts": [text_part(outcome.text())], "finish_reason": finish_reason }]);
            span.record("gen_ai.input.messages", json!(self.inputs).to_string())
                .record("gen_ai.output.messages", output.to_string());
        }
    }
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "content": text })
}
