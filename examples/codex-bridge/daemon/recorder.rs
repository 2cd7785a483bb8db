//! Turns a run's events into its log and its record.

use std::collections::HashMap;

use codex_agent::{
    Decision, Event, Outcome, Request, Session, Status,
    protocol::{CollabAgentTool, RequestId, ThreadItem},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use super::worker::Prompt;
use crate::{
    run::{Kind, POLICY_NAME, Pending, Record, RunId, State, Warning, may_be_asking, now_ms},
    store::Journal,
};

/// The log has the rest.
const WARNINGS_KEPT: usize = 20;
const LONGEST_ACTIVITY: usize = 200;

pub(super) struct Recorder {
    pub(super) journal: Journal,
    /// The short numbers of the open requests, by the library's ids.
    numbers: HashMap<RequestId, i64>,
    has_begun: bool,
    has_agents: bool,
}

#[derive(Deserialize)]
struct Frame<'a> {
    id: Option<IgnoredAny>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Recorder {
    /// `source` is the run that this turn continues, which may be this one.
    pub(super) fn begin(mut journal: Journal, prompt: &Prompt, source: Option<&RunId>) -> Self {
        if let Some(source) = source.filter(|source| **source != journal.record.run_id) {
            journal.add("bridge/resumedFrom", &json!({"runId": source, "threadId": journal.record.thread_id}));
        }
        let Record { cwd, sandbox, approval_policy, network, isolated, inherit, policy, .. } = &journal.record;
        let params = json!({
            "prompt": prompt.text, "instructions": prompt.instructions, "cwd": cwd, "sandbox": sandbox,
            "approvalPolicy": approval_policy, "network": network, "isolated": isolated, "inherit": inherit,
            "policy": policy,
        });
        journal.add(if source.is_some() { "bridge/resumed" } else { "bridge/dispatched" }, &params);
        Self { journal, numbers: HashMap::new(), has_begun: false, has_agents: false }
    }

    pub(super) fn record(&self) -> &Record {
        &self.journal.record
    }

    /// Whether Codex has shown that the turn is really under way.
    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether `typed` is the number of this open request.
    pub(super) fn is_number_of(&self, typed: &str, request: &Request) -> bool {
        self.numbers.get(request.id()).is_some_and(|number| number.to_string() == typed)
    }

    pub(super) fn opened(&mut self, session: &Session, follows_a_prompt: bool) {
        if follows_a_prompt && self.record().thread_id.as_deref() != Some(session.id()) {
            let message = "Codex never got the earlier prompt, so the run went on in a new thread without it";
            self.warn(Warning::new("new_thread", message));
        }
        self.journal.add("bridge/threadOpened", &json!({"threadId": session.id(), "model": session.model()}));
        let record = &mut self.journal.record;
        (record.thread_id, record.model) = (Some(session.id().into()), Some(session.model()));
        record.last_event_at_ms = Some(now_ms());
    }

    /// Returns whether the record changed in a way that clients wait for.
    pub(super) fn note(&mut self, event: &Event) -> bool {
        let standing = |record: &Record| (record.state, record.pending.len(), record.prompt_unsent);
        let before = standing(self.record());
        match event {
            Event::Agent { event, .. } => {
                self.has_agents = true;
                self.note_of_any_agent(event);
            }
            event => {
                self.note_of_own_agent(event);
                self.note_of_any_agent(event);
            }
        }
        let record = &mut self.journal.record;
        // Taken from `pending` rather than from the status that follows it, so that the two never disagree.
        record.state = match record {
            _ if !record.pending.is_empty() => State::Blocked,
            _ if record.stalled => State::Stalled,
            _ if self.has_begun => State::Running,
            _ => State::Starting,
        };
        standing(record) != before
    }

    fn note_of_own_agent(&mut self, event: &Event) {
        use Event::*;
        self.has_begun |= matches!(event, Started { .. } | ItemStarted(_) | ItemCompleted(_) | Text(_) | Requested(_));
        match event {
            Raw(line) => self.note_frame(line),
            Started { turn_id, .. } => self.journal.record.turn_id = Some(turn_id.clone()),
            ItemStarted(item) => self.note_item(item),
            ItemCompleted(item) if matches!(**item, ThreadItem::UserMessage(_)) => {
                self.journal.record.prompt_unsent = false;
            }
            Retrying(error) => self.set_activity(&format!("retrying: {error}")),
            Status(status) => self.note_status(*status),
            _ => {}
        }
    }

    fn note_of_any_agent(&mut self, event: &Event) {
        match event {
            Event::Parked { request, .. } => {
                let number = self.number(request);
                self.journal.add("bridge/parked", &about(number, request));
                self.journal.record.pending.extend(Kind::of(request).map(|kind| Pending::new(number, request, kind)));
            }
            Event::Decided { request, ruling, .. } => {
                let mut params = about(self.close(request), request);
                // What a person types in may be a secret.
                params["decision"] = match &ruling.decision {
                    Decision::Answers(_) | Decision::Form(_) => json!("answer"),
                    decision => json!(decision),
                };
                self.journal
                    .add(if ruling.rule == POLICY_NAME { "bridge/autoAnswered" } else { "bridge/answered" }, &params);
            }
            Event::Withdrawn(request) => {
                let number = self.close(request);
                self.journal.add("bridge/withdrawn", &about(number, request));
            }
            Event::Refused { method, reason, .. } => {
                self.journal.add("bridge/unsupported", &json!({"method": method, "reason": reason}));
            }
            Event::Unreadable { line, reason, .. } => {
                self.journal.add("bridge/transportError", &json!({"line": line, "reason": reason}));
                self.warn(Warning::new("unreadable_line", format!("Codex sent a line that can't be read: {reason}")));
            }
            _ => {}
        }
    }

    fn note_frame(&mut self, line: &str) {
        // What fails here comes again as `Event::Unreadable`.
        let Ok(Frame { id, method, params }) = serde_json::from_str(line) else { return };
        // A notice of a retry is no sign of progress.
        if method != "error" {
            self.journal.record.last_event_at_ms = Some(now_ms());
        }
        self.journal.add(if id.is_some() { format!("serverRequest/{method}") } else { method }, &params);
    }

    fn note_status(&mut self, status: Status) {
        let record = &mut self.journal.record;
        let was_stalled = std::mem::replace(&mut record.stalled, status == Status::Stalled);
        if record.stalled != was_stalled {
            let params =
                json!({"lastEventAtMs": record.last_event_at_ms, "stallThresholdMs": record.stall_threshold_ms});
            self.journal.add(if was_stalled { "bridge/recovered" } else { "bridge/stalled" }, &params);
        }
    }

    fn note_item(&mut self, item: &ThreadItem) {
        match item {
            ThreadItem::CommandExecution(command) => self.set_activity(&format!("running {}", command.command)),
            ThreadItem::AgentMessage(_) => self.set_activity("writing"),
            other => self.set_activity(&other.tool_name().map_or("thinking".into(), |tool| format!("using {tool}"))),
        }
        // In Codex's newer form of sub-agents no wait names its receivers, so an empty list alone means nothing.
        if let ThreadItem::CollabAgentToolCall(call) = item
            && call.tool == CollabAgentTool::Wait
            && call.receiver_thread_ids.is_empty()
            && !self.has_agents
        {
            let warning = Warning::new("empty_wait_receivers", "the model waited for sub-agents, and had started none");
            self.warn(Warning { item_id: Some(call.id.clone()), ..warning });
        }
    }

    fn set_activity(&mut self, activity: &str) {
        self.journal.record.activity = Some(activity.chars().take(LONGEST_ACTIVITY).collect());
    }

    /// The count is in the record, so an answer that was meant for an earlier turn fits no request of this one.
    fn number(&mut self, request: &Request) -> i64 {
        let next = self.journal.record.next_request_id.get_or_insert(0);
        *self.numbers.entry(request.id().clone()).or_insert_with(|| std::mem::replace(next, next.saturating_add(1)))
    }

    /// Forgets a request that no longer waits, and returns its number.
    fn close(&mut self, request: &Request) -> i64 {
        let number = self.number(request);
        self.numbers.remove(request.id());
        self.journal.record.pending.retain(|pending| pending.request_id != RequestId::Integer(number));
        number
    }

    fn warn(&mut self, warning: Warning) {
        self.journal.add("bridge/warning", &warning);
        let warnings = &mut self.journal.record.warnings;
        warnings.push(warning);
        warnings.drain(..warnings.len().saturating_sub(WARNINGS_KEPT));
    }

    /// A turn that never began has no outcome.
    pub(super) fn end(mut self, outcome: Option<&Outcome>, state: State, error: Option<String>) -> Journal {
        if let Some(outcome) = outcome {
            if let count @ 1.. = outcome.running_agents().len() {
                let message = format!("the turn ended with {count} of its sub-agents at work, and they were stopped");
                self.warn(Warning::new("agents_stopped", message));
            }
            // A sub-agent may still be asking when its parent is done.
            let dropped = std::mem::take(&mut self.journal.record.pending);
            for Pending { summary, .. } in &dropped {
                self.warn(Warning::new("request_unanswered", format!("the turn ended with no answer to: {summary}")));
            }
            let (record, text) = (&mut self.journal.record, outcome.text());
            record.final_message = (!text.is_empty()).then(|| text.to_owned());
            record.unanswered_questions = outcome.questions().to_vec();
            let has_asked = !dropped.is_empty() || !outcome.questions().is_empty();
            record.prose_question_hint = state == State::Completed && (has_asked || may_be_asking(text));
        }
        self.journal.finish(state, error);
        self.journal
    }
}

fn about(number: i64, request: &Request) -> serde_json::Value {
    let method = request.wire().method();
    json!({"requestId": number, "method": method, "kind": Kind::of(request), "summary": request.summary()})
}
