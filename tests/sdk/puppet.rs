//! A session whose turns the test speaks frame by frame, for races and faults that no model can provoke.
//!
//! The fake answers the handshake and the session's start. Tests run on paused time.

use std::time::Duration;

use codex_agent::{
    Client, ClientBuilder, Event, Run, RunBuilder, Session, SessionBuilder,
    testing::{FakeCodex, Reply},
};
use futures::{FutureExt, Stream, StreamExt};
use serde_json::{Value, json};

pub(crate) struct Puppet {
    pub(crate) fake: FakeCodex,
    pub(crate) client: Client,
    pub(crate) session: Session,
}

/// Returns once every task is waiting: paused time moves only then.
pub(crate) async fn settle() {
    pass(Duration::from_millis(1)).await;
}

pub(crate) async fn pass(paused_time: Duration) {
    tokio::time::sleep(paused_time).await;
}

pub(crate) const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

impl Puppet {
    pub(crate) async fn new() -> Self {
        Self::with(|client| client, |session| session).await
    }

    pub(crate) async fn with(
        client: impl FnOnce(ClientBuilder) -> ClientBuilder,
        session: impl FnOnce(SessionBuilder) -> SessionBuilder,
    ) -> Self {
        let silent = ["turn/start", "turn/interrupt", "turn/steer", "review/start"];
        let fake = silent.into_iter().fold(FakeCodex::new(), |fake, method| fake.on(method, |_| Reply::Silence));
        let fake = fake.replies("thread/backgroundTerminals/clean", json!({}));
        let client = client(Client::builder()).connect(fake.transport()).await.unwrap();
        let session = session(client.session(".")).start().await.unwrap();
        Self { fake, client, session }
    }

    /// The same connection, with a second session.
    pub(crate) async fn neighbour(&self) -> Self {
        let session = self.client.session(".").start().await.unwrap();
        Self { fake: self.fake.clone(), client: self.client.clone(), session }
    }

    pub(crate) fn voice(&self, turn: &str) -> Voice {
        self.voice_of(self.session.id(), turn)
    }

    pub(crate) fn voice_of(&self, thread: &str, turn: &str) -> Voice {
        Voice { fake: self.fake.clone(), thread: thread.into(), turn: turn.into() }
    }

    /// Starts a run whose turn has begun.
    pub(crate) async fn run(&self, turn: &str) -> (Run, Voice) {
        self.start(self.session.run("Go"), turn).await
    }

    pub(crate) async fn start(&self, run: RunBuilder, turn: &str) -> (Run, Voice) {
        let run = self.accept(run, turn).await.unwrap();
        let voice = self.voice(turn);
        voice.starts();
        settle().await;
        (run, voice)
    }

    /// Replies to the start of a run, and says no more.
    pub(crate) async fn accept(&self, run: RunBuilder, turn: &str) -> codex_agent::Result<Run> {
        let reply = async {
            settle().await;
            self.reply("turn/start", json!({"turn": turn_json(turn, "inProgress")}));
        };
        tokio::join!(run.start(), reply).0
    }

    /// Replies to the latest call of a method.
    pub(crate) fn reply(&self, method: &str, result: Value) {
        self.fake.sends(json!({"id": self.latest_id(method), "result": result}));
    }

    pub(crate) fn latest_id(&self, method: &str) -> usize {
        // Calls are numbered from 1, and `initialized` has no number.
        self.fake.methods().iter().rposition(|sent| sent == method).unwrap_or_else(|| panic!("no {method} was sent"))
    }

    pub(crate) fn stores(&self, turn: Value) {
        _ = self.fake.clone().replies("thread/turns/list", json!({"data": [turn], "nextCursor": null}));
    }

    /// The ids of the turns that the client has asked to interrupt.
    pub(crate) async fn interrupts(&self) -> Vec<String> {
        settle().await;
        self.fake.received("turn/interrupt").iter().map(|call| call["turnId"].as_str().unwrap().into()).collect()
    }

    /// Whether each answer so far granted anything.
    pub(crate) async fn grants(&self) -> Vec<bool> {
        settle().await;
        self.fake.answers().iter().map(|answer| answer.allowed()).collect()
    }
}

/// Speaks for one turn of one thread.
pub(crate) struct Voice {
    fake: FakeCodex,
    thread: String,
    turn: String,
}

impl Voice {
    pub(crate) fn notifies(&self, method: &str, params: Value) -> &Self {
        self.fake.sends(json!({"method": method, "params": self.with_ids(params)}));
        self
    }

    pub(crate) fn requests(&self, id: u64, method: &str, params: Value) -> &Self {
        self.fake.sends(json!({"id": id, "method": method, "params": self.with_ids(params)}));
        self
    }

    fn with_ids(&self, mut params: Value) -> Value {
        params["threadId"] = json!(self.thread);
        if params.get("turn").is_none() {
            params["turnId"] = json!(self.turn);
        }
        params
    }

    fn of_thread(&self, method: &str, mut params: Value) -> &Self {
        params["threadId"] = json!(self.thread);
        self.fake.sends(json!({"method": method, "params": params}));
        self
    }

    pub(crate) fn starts(&self) -> &Self {
        self.notifies("turn/started", json!({"turn": turn_json(&self.turn, "inProgress")}))
    }

    pub(crate) fn ends(&self, status: &str) -> &Self {
        self.notifies("turn/completed", json!({"turn": turn_json(&self.turn, status)}))
    }

    pub(crate) fn streams(&self, text: &str) -> &Self {
        self.notifies("item/agentMessage/delta", json!({"itemId": format!("{}-message", self.turn), "delta": text}))
    }

    pub(crate) fn says(&self, text: &str) -> &Self {
        self.completes(message(&format!("{}-message", self.turn), text))
    }

    pub(crate) fn completes(&self, item: Value) -> &Self {
        self.notifies("item/completed", json!({"item": item, "completedAtMs": 0}))
    }

    pub(crate) fn spawns(&self, thread: &str) -> &Self {
        self.completes(json!({
            "type": "subAgentActivity", "id": format!("spawn-{thread}"), "kind": "started", "agentThreadId": thread,
            "agentPath": format!("/root/{thread}"),
        }))
    }

    pub(crate) fn asks(&self, id: u64) -> &Self {
        let params = json!({"itemId": "command", "command": "touch x", "cwd": "/", "startedAtMs": 0});
        self.requests(id, "item/commandExecution/requestApproval", params)
    }

    pub(crate) fn withdraws(&self, id: u64) -> &Self {
        self.of_thread("serverRequest/resolved", json!({"requestId": id}))
    }

    pub(crate) fn goes_idle(&self) -> &Self {
        self.has_status(json!({"type": "idle"}))
    }

    pub(crate) fn has_status(&self, status: Value) -> &Self {
        self.of_thread("thread/status/changed", json!({"status": status}))
    }

    pub(crate) fn errs(&self, will_retry: bool) -> &Self {
        let error = json!({"message": "no luck", "codexErrorInfo": "internalServerError"});
        self.notifies("error", json!({"error": error, "willRetry": will_retry}))
    }

    pub(crate) fn uses(&self, total: u64, last: u64) -> &Self {
        let tokens = |count: u64| {
            json!({
                "inputTokens": count, "cachedInputTokens": 0, "outputTokens": 0, "reasoningOutputTokens": 0,
                "totalTokens": count,
            })
        };
        let usage = json!({"total": tokens(total), "last": tokens(last)});
        self.notifies("thread/tokenUsage/updated", json!({"tokenUsage": usage}))
    }
}

pub(crate) fn turn_json(id: &str, status: &str) -> Value {
    json!({"id": id, "status": status, "items": []})
}

pub(crate) fn message(id: &str, text: &str) -> Value {
    json!({"type": "agentMessage", "id": id, "text": text})
}

/// An event in a word or two, if it is one that tests follow.
pub(crate) fn brief(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started { .. } => "started".into(),
        Event::Text(delta) => delta.text.clone(),
        Event::Abandoned { .. } => "abandoned".into(),
        Event::Retrying(_) => "retrying".into(),
        Event::Error(_) => "error".into(),
        Event::Requested(_) => "requested".into(),
        Event::Parked { .. } => "parked".into(),
        Event::Decided { ruling, .. } => if ruling.decision.grants() { "allowed" } else { "denied" }.into(),
        Event::Withdrawn(_) => "withdrawn".into(),
        Event::Refused { .. } => "refused".into(),
        Event::Unreadable { .. } => "unreadable".into(),
        Event::SteerLost(_) => "steer lost".into(),
        Event::Missed => "missed".into(),
        Event::Spawned => "spawned".into(),
        Event::Status(status) => status.to_string(),
        Event::Finished(outcome) => outcome.status().to_string(),
        Event::Agent { agent, event, .. } => format!("{}: {}", agent.name.as_deref().unwrap_or("?"), brief(event)?),
        _ => return None,
    })
}

/// The rest of a stream, in brief.
pub(crate) async fn told(events: &mut (impl Stream<Item = Event> + Unpin)) -> Vec<String> {
    events.filter_map(|event| async move { brief(&event) }).collect().await
}

/// What a stream has ready, in brief.
pub(crate) async fn told_so_far(events: &mut (impl Stream<Item = Event> + Unpin)) -> Vec<String> {
    settle().await;
    std::iter::from_fn(|| events.next().now_or_never()?).filter_map(|event| brief(&event)).collect()
}

/// Reads up to the first event that reads so in brief.
pub(crate) async fn read_until(events: &mut (impl Stream<Item = Event> + Unpin), wanted: &str) -> Event {
    let mut passed = Vec::new();
    while let Some(event) = events.next().await {
        match brief(&event) {
            Some(brief) if brief == wanted => return event,
            other => passed.push(other.map(|_| event)),
        }
    }
    panic!("the stream ended without {wanted:?}: {:#?}", passed.into_iter().flatten().collect::<Vec<_>>());
}
