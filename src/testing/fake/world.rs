//! Everything that the fake knows, and the frames that tell clients of its changes.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    task::AbortHandle,
};

use super::{Answer, connection::merged, thread::Thread};
use crate::event::Usage;

/// The fake's clock stands still, so that its frames are the same in every run.
pub(super) const NOW: i64 = 1_800_000_000;
pub(super) const NOW_MS: i64 = NOW * 1000;

#[derive(Default)]
pub(super) struct World {
    /// The text of each named configuration profile.
    pub(super) profiles: BTreeMap<String, String>,
    pub(super) version: Option<String>,
    pub(super) account: Value,
    pub(super) peers: BTreeMap<u64, Peer>,
    /// Ids sort in the order of their making.
    pub(super) threads: BTreeMap<String, Thread>,
    pub(super) received: Vec<(String, Value)>,
    pub(super) answers: Vec<Answer>,
    /// Only a fake with files has one.
    pub(super) home: Option<tempfile::TempDir>,
    pub(super) counter: u64,
}

/// One connection.
pub(super) struct Peer {
    lines: mpsc::UnboundedSender<String>,
    /// Frames that must follow the reply being made.
    held: Option<Vec<Value>>,
    /// Whether `initialize` asked for the experimental API, once it has come.
    pub(super) experimental: Option<bool>,
    next_request: i64,
    requests: BTreeMap<i64, Request>,
}

struct Request {
    thread_id: String,
    method: String,
    params: Value,
    /// Gone once the turn has ended.
    answer: Option<oneshot::Sender<Answer>>,
}

/// Why a turn runs.
pub(super) enum Kind {
    Prompt(Value),
    Review(String),
    Compaction,
    /// A goal's turn, or that of a sub-agent in the second form: neither shows a prompt.
    Unasked,
}

/// A turn in progress.
pub(super) struct Live {
    /// A `Turn`, with the items completed so far.
    pub(super) turn: Value,
    /// The id that `turn/started` gave, and that an interrupt must name. Only a review has two.
    pub(super) started_id: String,
    /// What Codex calls a turn that can't be steered.
    pub(super) unsteerable: Option<&'static str>,
    pub(super) steers: Vec<Value>,
    pub(super) steered: Arc<Notify>,
    /// Items that wait for an approval.
    pub(super) undecided: Vec<Value>,
    /// The cost of the model request whose calls are under way. Codex reports it when they end, or are interrupted.
    pub(super) unreported: Option<Usage>,
    pub(super) diff: String,
    pub(super) task: AbortHandle,
    /// The final text, for a parent that waits. Dropped with the turn.
    pub(super) result: watch::Sender<Option<String>>,
}

impl Peer {
    pub(super) fn new(lines: mpsc::UnboundedSender<String>) -> Self {
        Self { lines, held: None, experimental: None, next_request: 0, requests: BTreeMap::new() }
    }

    pub(super) fn send_line(&self, line: String) {
        // A client that has gone is noticed by the reader.
        let _ = self.lines.send(line);
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    fn send(&mut self, frame: Value) {
        match &mut self.held {
            Some(held) => held.push(frame),
            None => self.send_line(frame.to_string()),
        }
    }

    pub(super) fn hold(&mut self) {
        self.held = Some(Vec::new());
    }

    pub(super) fn release_after(&mut self, reply: Option<Value>) {
        let held = self.held.take().unwrap_or_default();
        reply.into_iter().chain(held).for_each(|frame| self.send(frame));
    }
}

impl World {
    pub(super) fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(super) fn next_id(&mut self) -> String {
        format!("00000000-0000-7000-8000-{:012x}", self.next_number())
    }

    pub(super) fn version(&self) -> &str {
        self.version.as_deref().unwrap_or(crate::testing::PINNED_VERSION)
    }

    pub(super) fn live(&mut self, thread_id: &str) -> Option<&mut Live> {
        self.threads.get_mut(thread_id)?.live.as_mut()
    }

    pub(super) fn subscriber(&mut self, thread_id: &str) -> Option<&mut Peer> {
        let thread = self.threads.get(thread_id).filter(|thread| thread.subscribed)?;
        self.peers.get_mut(&thread.peer?)
    }

    pub(super) fn notify(&mut self, thread_id: &str, method: &str, mut params: Value) {
        params["threadId"] = thread_id.into();
        if let Some(peer) = self.subscriber(thread_id) {
            peer.notify(method, params);
        }
    }

    pub(super) fn set_status(&mut self, thread_id: &str, status: Value) {
        let Some(thread) = self.threads.get_mut(thread_id).filter(|thread| thread.info["status"] != status) else {
            return;
        };
        thread.info["status"] = status.clone();
        self.notify(thread_id, "thread/status/changed", json!({"status": status}));
    }

    pub(super) fn start_item(&mut self, thread_id: &str, turn_id: &str, item: &Value) {
        self.notify(thread_id, "item/started", json!({"turnId": turn_id, "item": item, "startedAtMs": NOW_MS}));
    }

    /// Also after the item's turn has ended, as for a command that outlives it.
    pub(super) fn complete_item(&mut self, thread_id: &str, turn_id: &str, item: Value) {
        self.notify(thread_id, "item/completed", json!({"turnId": turn_id, "item": item, "completedAtMs": NOW_MS}));
        let Some(thread) = self.threads.get_mut(thread_id) else { return };
        let mut turns = thread.live.iter_mut().map(|live| &mut live.turn).chain(thread.turns.iter_mut().rev());
        if let Some(Value::Array(items)) = turns.find(|turn| turn["id"] == turn_id).map(|turn| &mut turn["items"]) {
            items.push(item);
        }
    }

    pub(super) fn whole_item(&mut self, thread_id: &str, turn_id: &str, item: Value) {
        self.start_item(thread_id, turn_id, &item);
        self.complete_item(thread_id, turn_id, item);
    }

    /// Adds one model request to the thread's total. With none, repeats the last update, if there was one.
    pub(super) fn report_usage(&mut self, thread_id: &str, turn_id: &str, usage: Option<Usage>) {
        let Some(thread) = self.threads.get_mut(thread_id) else { return };
        if usage.is_some() {
            thread.usage_before.entry(turn_id.to_owned()).or_insert(thread.usage);
        }
        if let Some(usage) = thread.add_usage(usage) {
            self.notify(thread_id, "thread/tokenUsage/updated", json!({"turnId": turn_id, "tokenUsage": usage}));
        }
    }

    pub(super) fn ask(&mut self, thread_id: &str, method: &str, params: Value) -> Option<oneshot::Receiver<Answer>> {
        let (answer, answered) = oneshot::channel();
        let peer = self.peers.get_mut(&self.threads.get(thread_id)?.peer?)?;
        let id = peer.next_request;
        peer.next_request += 1;
        let frame = json!({"id": id, "method": method, "params": params});
        let request = Request { thread_id: thread_id.into(), method: method.into(), params, answer: Some(answer) };
        peer.requests.insert(id, request);
        self.update_flags(thread_id);
        if let Some(peer) = self.subscriber(thread_id) {
            peer.send(frame);
        }
        Some(answered)
    }

    pub(super) fn take_answer(&mut self, peer: u64, frame: &Value) {
        let request = frame["id"].as_i64().and_then(|id| self.peers.get_mut(&peer)?.requests.remove(&id));
        let reply = frame.get("result").cloned().ok_or_else(|| frame["error"].clone());
        let Some(Request { thread_id, method, params, answer: waiting }) = request else {
            // It answers a request that the story sent as a raw frame.
            return self.answers.push(Answer { method: String::new(), params: Value::Null, reply });
        };
        let answer = Answer { method, params, reply };
        self.answers.push(answer.clone());
        let Some(waiting) = waiting else { return };
        if waiting_flag(&answer.method).is_some() {
            self.notify(&thread_id, "serverRequest/resolved", json!({"requestId": frame["id"]}));
        }
        self.update_flags(&thread_id);
        let _ = waiting.send(answer);
    }

    fn open_requests(&mut self, thread_id: &str) -> impl Iterator<Item = (&i64, &mut Request)> {
        let all = self.peers.values_mut().flat_map(|peer| &mut peer.requests);
        all.filter(move |(_, request)| request.thread_id == thread_id && request.answer.is_some())
    }

    fn update_flags(&mut self, thread_id: &str) {
        let mut flags: Vec<_> = self.open_requests(thread_id).filter_map(|(_, r)| waiting_flag(&r.method)).collect();
        flags.sort_unstable();
        flags.dedup();
        self.set_status(thread_id, json!({"type": "active", "activeFlags": flags}));
    }

    /// Ends the thread's turn, if it has one, as `completed`, `interrupted` or `failed`.
    pub(super) fn end_turn(&mut self, thread_id: &str, status: &str, error: Value) {
        let Some(live) = self.live(thread_id) else { return };
        live.task.abort();
        let turn_id = live.turn["id"].as_str().unwrap_or_default().to_owned();
        let (diff, unreported) = (std::mem::take(&mut live.diff), live.unreported);
        for item in std::mem::take(&mut live.undecided) {
            self.complete_item(thread_id, &turn_id, merged(item, json!({"status": "declined"})));
        }
        if unreported.is_some() {
            self.report_usage(thread_id, &turn_id, unreported);
        }
        if !error.is_null() {
            self.set_status(thread_id, json!({"type": "systemError"}));
            self.notify(thread_id, "error", json!({"turnId": turn_id, "error": error, "willRetry": false}));
        }
        if !diff.is_empty() && status != "interrupted" {
            self.notify(thread_id, "turn/diff/updated", json!({"turnId": turn_id, "diff": diff}));
        }
        if error.is_null() {
            self.set_status(thread_id, json!({"type": "idle"}));
        }
        let Some(thread) = self.threads.get_mut(thread_id) else { return };
        let Some(Live { turn, result, .. }) = thread.live.take() else { return };
        let mut turn = merged(turn, json!({"status": status, "error": error, "completedAt": NOW, "durationMs": 0}));
        thread.turns.push(turn.clone());
        let last = super::thread::final_message(&turn).filter(|_| status == "completed").cloned();
        if status == "completed" {
            result.send_replace(Some(last.as_ref().and_then(|item| item["text"].as_str()).unwrap_or_default().into()));
        }
        turn["itemsView"] = if last.is_some() { "summary" } else { "notLoaded" }.into();
        turn["items"] = last.into_iter().collect();
        self.notify(thread_id, "turn/completed", json!({"turn": turn}));

        let mut withdrawn = Vec::new();
        for (id, request) in self.open_requests(thread_id) {
            request.answer = None;
            withdrawn.extend(waiting_flag(&request.method).map(|_| *id));
        }
        for id in withdrawn {
            self.notify(thread_id, "serverRequest/resolved", json!({"requestId": id}));
        }
    }

    pub(super) fn unload(&mut self, thread_id: &str) {
        self.end_turn(thread_id, "interrupted", Value::Null);
        self.set_status(thread_id, json!({"type": "notLoaded"}));
        if let Some(thread) = self.threads.get_mut(thread_id) {
            (thread.peer, thread.subscribed) = (None, false);
            thread.background.clear();
        }
    }

    pub(super) fn disconnect(&mut self, peer: u64) {
        self.peers.remove(&peer);
        let held = self.threads.iter().filter(|(_, thread)| thread.peer == Some(peer));
        for thread_id in held.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.unload(&thread_id);
        }
    }
}

/// How a request shows in its thread's status. One that doesn't show gets no `serverRequest/resolved` either.
fn waiting_flag(method: &str) -> Option<&'static str> {
    match method {
        "item/tool/requestUserInput" => Some("waitingOnUserInput"),
        _ if method.ends_with("/requestApproval") || method.starts_with("mcpServer/") => Some("waitingOnApproval"),
        _ => None,
    }
}
