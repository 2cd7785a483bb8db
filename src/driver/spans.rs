//! Spans and log events, made from a session's [`Event`]s. Streamed text never comes here.

use std::{collections::HashMap, path::Path};

use serde_json::{Value, json};
use tracing::{Span, debug, debug_span, field::Empty, info_span, warn};

use crate::{
    Decision, Error, Event, Outcome, Request,
    engine::{Note, TurnKey},
    input::texts,
    policy::{Agent, Ruling},
    protocol::{ItemStatus, RequestId, ServerRequest, ThreadItem},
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

/// A session's open spans. The default value has no session, and serves for events of the whole client.
pub(super) struct Spans {
    /// By the id of the thread.
    turns: HashMap<String, TurnSpans>,
    /// Runs that are over, and wait for their outcome.
    concluding: HashMap<TurnKey, TurnSpans>,
    requests: HashMap<RequestId, Span>,
    parent_of_next_run: Option<Span>,
    session: Span,
    thread_id: String,
    with_content: bool,
}

struct TurnSpans {
    /// By the id of the item.
    tools: HashMap<String, Span>,
    /// The prompt and the steers, if content is traced.
    inputs: Vec<Value>,
    span: Span,
}

impl Default for Spans {
    fn default() -> Self {
        let (turns, concluding, requests, parent_of_next_run, thread_id, with_content) = Default::default();
        Self { turns, concluding, requests, parent_of_next_run, session: Span::none(), thread_id, with_content }
    }
}

impl Spans {
    pub(super) fn of_session(cwd: &Path, with_content: bool) -> Self {
        let cwd = cwd.to_str().filter(|_| with_content);
        let session = info_span!(target: TARGET, "session", gen_ai.conversation.id = Empty, codex.cwd = cwd);
        Self { session, with_content, ..Self::default() }
    }

    pub(super) fn take(&mut self, note: Note) {
        match note {
            Note::Opened { thread_id } => {
                self.session.record("gen_ai.conversation.id", &*thread_id);
                self.thread_id = thread_id.to_string();
            }
            Note::RunReserved { id } => {
                let session = self.session.clone();
                let parent = self.parent_of_next_run.take().unwrap_or_else(|| session.clone());
                self.begin_turn(None, &parent).span.record("codex.run.id", id).follows_from(&session);
            }
            Note::RunSent { method, model } => {
                self.turn_span(None).record("gen_ai.request.model", model).record("codex.method", method);
            }
            Note::Event(event) => self.observe(None, &event),
            Note::RunOver(run) => self.concluding.extend(self.turns.remove(&self.thread_id).map(|turn| (run, turn))),
            Note::Outcome(run, outcome) => {
                self.concluding.remove(&run).into_iter().for_each(|turn| turn.finish(&outcome, self.with_content));
            }
            Note::UnreadableLine { bytes } => warn!(target: TARGET, bytes, "Codex sent a line that can't be read"),
        }
    }

    /// A run's parent is the span of the task that starts it, if that has one.
    pub(super) fn set_parent_of_next_run(&mut self, parent: Option<Span>) {
        self.parent_of_next_run = parent;
    }

    /// The span for the policy that decides a request.
    pub(super) fn of_request(&self, request: &Request) -> Span {
        self.requests.get(request.id()).unwrap_or(self.turn_span(request.agent())).clone()
    }

    /// The span for the host tool that a request calls.
    pub(super) fn of_tool(&self, request: &Request) -> Span {
        let tool = || match request.wire() {
            ServerRequest::DynamicToolCall(call) => self.turns.get(&call.thread_id)?.tools.get(&call.call_id),
            _ => None,
        };
        tool().unwrap_or(self.turn_span(request.agent())).clone()
    }

    /// Closes the spans whose endings may have been dropped.
    pub(super) fn start_afresh(&mut self) {
        warn!(target: TARGET, parent: &self.session, "the subscriber fell behind, so some spans are missing");
        (self.requests, self.turns, self.concluding) = Default::default();
    }

    fn turn_span(&self, agent: Option<&Agent>) -> &Span {
        self.thread_span(agent.map_or(&self.thread_id, |agent| &agent.thread_id))
    }

    fn thread_span(&self, thread_id: &str) -> &Span {
        self.turns.get(thread_id).map_or(&self.session, |turn| &turn.span)
    }

    fn begin_turn(&mut self, agent: Option<&Agent>, parent: &Span) -> &mut TurnSpans {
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
        let turn = TurnSpans { tools: HashMap::new(), inputs: Vec::new(), span };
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
                    turn.start_item(item, self.with_content);
                }
            }
            Event::ItemCompleted(item) => {
                if let Some(turn) = self.turns.get_mut(thread_id) {
                    turn.complete_item(item, self.with_content);
                }
            }
            Event::Finished(outcome) => {
                if let Some(turn) = self.turns.remove(thread_id) {
                    turn.finish(outcome, self.with_content);
                }
            }
            Event::Requested(request) => self.begin_request(request),
            Event::Parked { request, .. } => {
                _ = self.requests.get(request.id()).map(|span| span.record("codex.request.parked", true));
            }
            Event::Decided { request, ruling } => self.end_request(request, Some(ruling)),
            Event::Withdrawn(request) => self.end_request(request, None),
            Event::Retrying(_) | Event::Warning(_) | Event::Error(_) | Event::Refused { .. } | Event::SteerLost(_) => {
                let content = || self.with_content.then(|| json!(event).to_string());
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
            codex.request.summary = self.with_content.then(|| request.summary()),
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

impl TurnSpans {
    fn start_item(&mut self, item: &ThreadItem, with_content: bool) {
        let Some(name) = item.tool_name().filter(|_| self.tools.len() < MAX_OPEN_TOOLS) else { return };
        let members = ["arguments", "command", "changes", "query", "path", "prompt"];
        let arguments = || with_content.then(|| first_member(item, &members)).flatten();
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

    fn complete_item(&mut self, item: &ThreadItem, with_content: bool) {
        if with_content && let ThreadItem::UserMessage(message) = item {
            let parts: Value = texts(&message.content).map(text_part).collect();
            self.inputs.push(json!({ "role": "user", "parts": parts }));
        }
        let Some(span) = self.tools.remove(item.id()) else { return };
        if let Some(status @ (ItemStatus::Failed | ItemStatus::Declined)) = item.status() {
            record_failure(&span, &format!("{status:?}"));
        }
        if with_content {
            span.record("gen_ai.tool.call.result", first_member(item, &["aggregatedOutput", "contentItems", "result"]));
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

/// The first of these members that the item has, as JSON.
fn first_member(item: &ThreadItem, members: &[&str]) -> Option<String> {
    let item = json!(item);
    members.iter().map(|name| &item[name]).find(|value| !value.is_null()).map(Value::to_string)
}
