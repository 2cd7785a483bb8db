//! Plays one story as a turn's frames, in the order that Codex sends them.

use std::{collections::VecDeque, future::pending, pin::pin, sync::Arc};

use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::{
    FakeCodex,
    calls::Agent,
    connection::merged,
    thread::{CONTEXT_WINDOW, text_of, tokens},
    world::{Kind, Live, NOW, World},
};
use crate::{
    event::Usage,
    testing::{
        Failure, Progress, Story, lock, spawn,
        step::{DEFAULT_USAGE, Step},
    },
};

const CUT_STREAM: &str = "stream disconnected before completion: stream closed before response.completed";

/// The turn is over, and nothing more may be sent for it.
pub(super) struct Ended;

pub(super) type Result<T = ()> = std::result::Result<T, Ended>;

/// A turn's way into the world.
#[derive(Clone)]
pub(super) struct Stage {
    pub(super) fake: FakeCodex,
    pub(super) thread_id: String,
    pub(super) turn_id: String,
}

struct Player {
    stage: Stage,
    kind: Kind,
    story: Story,
    progress: Progress,
    steered: Arc<Notify>,
    /// Steers that were echoed, and that the story has not taken yet.
    steers: VecDeque<String>,
    agents: Vec<Agent>,
    last_message: String,
    last_message_id: String,
}

/// Starts a turn on an idle thread, and returns it as a reply shows it.
pub(super) fn start(fake: &FakeCodex, world: &mut World, thread_id: &str, kind: Kind, story: Story) -> Value {
    let turn_id = world.next_id();
    let stage = Stage { fake: fake.clone(), thread_id: thread_id.into(), turn_id: turn_id.clone() };
    let mut turn = json!({
        "id": turn_id, "rootTurnId": turn_id, "items": [], "itemsView": "notLoaded", "status": "inProgress", "error": null,
    });
    let reply = turn.clone();
    turn["startedAt"] = NOW.into();
    let (prompt, started_id, unsteerable) = match &kind {
        Kind::Prompt(message) => (text_of(&message["content"]), turn_id, None),
        Kind::Review(subject) => (subject.clone(), world.next_id(), Some("review")),
        Kind::Compaction => (String::new(), turn_id, Some("compact")),
        Kind::Unasked => (String::new(), turn_id, None),
    };
    let Some(thread) = world.threads.get_mut(thread_id) else { return reply };
    if thread.info["preview"] == "" {
        thread.info["preview"] = prompt.clone().into();
    }
    let steered = Arc::new(Notify::new());
    let mut player = Player {
        stage,
        kind,
        story,
        progress: Progress { prompt, ..Progress::default() },
        steered: steered.clone(),
        steers: VecDeque::new(),
        agents: Vec::new(),
        last_message: String::new(),
        last_message_id: String::new(),
    };
    thread.live = Some(Live {
        turn,
        started_id,
        unsteerable,
        steers: Vec::new(),
        steered,
        undecided: Vec::new(),
        unreported: None,
        diff: String::new(),
        // The task can do nothing before the caller lets go of the world.
        task: spawn(Box::pin(async move { _ = player.play().await })),
        result: watch::Sender::new(None),
    });
    reply
}

impl Stage {
    /// Acts on the world, unless the turn has ended meanwhile.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> Result<T> {
        let mut world = lock(&self.fake.world);
        world.live(&self.thread_id).filter(|live| live.turn["id"] == self.turn_id).ok_or(Ended)?;
        Ok(act(&mut world))
    }

    pub(super) fn with_live<T>(&self, act: impl FnOnce(&mut Live) -> T) -> Result<T> {
        self.with(|world| world.live(&self.thread_id).map(act))?.ok_or(Ended)
    }

    pub(super) fn id(&self, prefix: &str) -> Result<String> {
        self.with(|world| format!("{prefix}_{}", world.next_number()))
    }

    pub(super) fn notify(&self, method: &str, mut params: Value) -> Result {
        params["turnId"] = self.turn_id.as_str().into();
        self.with(|world| world.notify(&self.thread_id, method, params))
    }

    pub(super) fn start_item(&self, item: &Value) -> Result {
        self.with(|world| world.start_item(&self.thread_id, &self.turn_id, item))
    }

    pub(super) fn complete_item(&self, item: Value, changes: Value) -> Result {
        self.with(|world| world.complete_item(&self.thread_id, &self.turn_id, merged(item, changes)))
    }

    pub(super) fn whole_item(&self, item: Value) -> Result {
        self.with(|world| world.whole_item(&self.thread_id, &self.turn_id, item))
    }

    pub(super) fn report_usage(&self, usage: Option<Usage>) -> Result {
        self.with(|world| world.report_usage(&self.thread_id, &self.turn_id, usage))
    }

    pub(super) fn fill_in_ids(&self, text: &str) -> String {
        text.replace("$THREAD", &self.thread_id).replace("$TURN", &self.turn_id)
    }

    pub(super) fn end<T>(&self, status: &str, error: Value) -> Result<T> {
        self.with(|world| world.end_turn(&self.thread_id, status, error))?;
        Err(Ended)
    }

    pub(super) fn mistake<T>(&self, mistake: &str) -> Result<T> {
        self.fake.script.note_mistake(mistake);
        self.end("failed", turn_error(&format!("FakeCodex: {mistake}"), "other".into()))
    }
}

fn turn_error(message: &str, code: Value) -> Value {
    json!({"message": message, "codexErrorInfo": code, "additionalDetails": null})
}

pub(super) fn agent_message(id: &str, text: &str, phase: Option<&str>) -> Value {
    json!({"type": "agentMessage", "id": id, "text": text, "phase": phase, "delivery": null, "questions": null})
}

impl Player {
    async fn play(&mut self) -> Result {
        let compaction = self.open()?;
        let mut usage = Some(DEFAULT_USAGE);
        while let Some(step) = self.story.next(&self.progress) {
            if matches!(step, Step::Usage(_)) && self.story.is_over() {
                usage = None;
            }
            self.step(step).await?;
        }
        if usage.is_some() {
            self.end_request(usage)?;
        }
        let stage = &self.stage;
        if let Some(item) = compaction {
            stage.complete_item(item, json!({}))?;
        }
        if let Kind::Review(_) = self.kind {
            stage.whole_item(
                json!({"type": "exitedReviewMode", "id": stage.id("item")?, "review": self.last_message}),
            )?;
            stage.whole_item(agent_message(&stage.id("msg")?, &self.last_message, None))?;
        }
        stage.end("completed", Value::Null)
    }

    /// Announces the turn. A compaction's item stays open, and is returned.
    fn open(&self) -> Result<Option<Value>> {
        let stage = &self.stage;
        if let Kind::Review(subject) = &self.kind {
            stage.whole_item(json!({"type": "enteredReviewMode", "id": stage.id("item")?, "review": subject}))?;
        }
        let turn = stage.with_live(|live| merged(live.turn.clone(), json!({"id": live.started_id, "items": []})))?;
        stage.with(|world| {
            world.set_status(&stage.thread_id, json!({"type": "active", "activeFlags": []}));
            world.notify(&stage.thread_id, "turn/started", json!({"turn": turn}));
        })?;
        match &self.kind {
            Kind::Prompt(message) => self.user_message(message.clone())?,
            Kind::Review(subject) => self.user_message(json!({"content": [{"type": "text", "text": subject}]}))?,
            Kind::Compaction => {
                let item = json!({"type": "contextCompaction", "id": stage.id("item")?});
                return stage.start_item(&item).map(|()| Some(item));
            }
            Kind::Unasked => {}
        }
        Ok(None)
    }

    fn user_message(&self, message: Value) -> Result {
        self.stage.whole_item(merged(message, json!({"type": "userMessage", "id": self.stage.id("item")?})))
    }

    async fn step(&mut self, step: Step) -> Result {
        let stage = self.stage.clone();
        match step {
            Step::Say { chunks, phase, finished } => self.say(&chunks, phase, finished),
            Step::FinishSaying(rest) => {
                self.last_message.push_str(&rest);
                if matches!(self.kind, Kind::Compaction | Kind::Review(_)) {
                    return Ok(());
                }
                stage.notify("item/agentMessage/delta", json!({"itemId": self.last_message_id, "delta": rest}))?;
                stage.complete_item(agent_message(&self.last_message_id, "", None), json!({"text": self.last_message}))
            }
            Step::Think(summary) => {
                let id = stage.id("rs")?;
                let item = json!({"type": "reasoning", "id": id, "summary": [], "content": []});
                stage.start_item(&item)?;
                stage.notify("item/reasoning/summaryPartAdded", json!({"itemId": id, "summaryIndex": 0}))?;
                stage.notify(
                    "item/reasoning/summaryTextDelta",
                    json!({"itemId": id, "summaryIndex": 0, "delta": summary}),
                )?;
                stage.complete_item(item, json!({"summary": [summary]}))
            }
            Step::SearchWeb(query) => {
                let action = json!({"type": "search", "query": query, "queries": null});
                stage.whole_item(json!({"type": "webSearch", "id": stage.id("ws")?, "query": query, "action": action}))
            }
            Step::Calls(calls) => {
                let usage = (!matches!(self.kind, Kind::Review(_))).then_some(DEFAULT_USAGE);
                stage.with_live(|live| live.unreported = usage)?;
                for result in try_join_all(calls.into_iter().map(|call| stage.call(call))).await? {
                    (self.progress.answer, self.progress.denied) = (result.answer, result.denied);
                    self.agents.extend(result.agent);
                }
                stage.with_live(|live| live.unreported = None)?;
                self.end_request(Some(DEFAULT_USAGE))
            }
            Step::WaitForAgents => {
                for agent in std::mem::take(&mut self.agents) {
                    if stage.wait_for(agent).await? {
                        self.end_request(Some(DEFAULT_USAGE))?;
                    }
                }
                Ok(())
            }
            Step::Usage(usage) => self.end_request(Some(usage)),
            Step::WaitForSteer => {
                while self.steers.is_empty() {
                    self.steered.notified().await;
                    self.end_request(None)?;
                }
                self.progress.steer = self.steers.pop_front();
                Ok(())
            }
            Step::Wait(gate) => self.hold(gate.pass()).await,
            Step::Pause(duration) => self.hold(tokio::time::sleep(duration)).await,
            Step::Stall => self.hold(pending()).await,
            Step::Fail(failure) => self.fail(failure),
            Step::Retry => {
                let code = json!({"responseStreamDisconnected": {"httpStatusCode": null}});
                let error = merged(turn_error("Reconnecting... 1/1", code), json!({"additionalDetails": CUT_STREAM}));
                stage.report_usage(None)?;
                stage.notify("error", json!({"error": error, "willRetry": true}))
            }
            Step::Disconnect => stage.with(|world| {
                if let Some(peer) = world.threads.get(&stage.thread_id).and_then(|thread| thread.peer) {
                    world.disconnect(peer);
                }
            }),
            Step::Line(line) => stage.with(|world| {
                if let Some(peer) = world.subscriber(&stage.thread_id) {
                    peer.send_line(stage.fill_in_ids(&line));
                }
            }),
            Step::ModelOutput(item) => stage.mistake(&format!("`outputs_raw` needs real Codex, for {item}")),
            Step::Mistake(mistake) => stage.mistake(&mistake),
            Step::Then(_) => unreachable!("`Story::next` chooses branches"),
        }
    }

    fn say(&mut self, chunks: &[String], phase: Option<&str>, finished: bool) -> Result {
        let id = self.stage.id("msg")?;
        let item = agent_message(&id, "", phase);
        (self.last_message, self.last_message_id) = (chunks.concat(), id.clone());
        match self.kind {
            Kind::Compaction => return Ok(()),
            // A reviewer's message starts and never completes: Codex sends its text as the review.
            Kind::Review(_) => return self.stage.start_item(&item),
            _ => self.stage.start_item(&item)?,
        }
        for chunk in chunks {
            self.stage.notify("item/agentMessage/delta", json!({"itemId": id, "delta": chunk}))?;
        }
        if finished { self.stage.complete_item(item, json!({"text": self.last_message})) } else { Ok(()) }
    }

    /// Between two model requests, Codex reports usage and takes in the steers that have come.
    fn end_request(&mut self, usage: Option<Usage>) -> Result {
        let steers = self.stage.with_live(|live| std::mem::take(&mut live.steers))?;
        // A review's tokens are counted on a thread that clients never see.
        if (usage.is_some() || !steers.is_empty()) && !matches!(self.kind, Kind::Review(_)) {
            self.stage.report_usage(usage)?;
        }
        for input in steers {
            self.steers.push_back(text_of(&input));
            self.user_message(json!({"content": input}))?;
        }
        Ok(())
    }

    async fn hold(&mut self, wait: impl Future<Output = ()>) -> Result {
        let mut wait = pin!(wait);
        loop {
            tokio::select! {
                biased;
                () = self.steered.notified() => {}
                () = &mut wait => return Ok(()),
            }
            self.end_request(None)?;
        }
    }

    fn fail(&self, failure: Failure) -> Result {
        if !matches!(failure, Failure::Status(_) | Failure::Response(..)) {
            self.stage.report_usage(None)?;
        }
        let error = match failure {
            Failure::Status(400) => turn_error(r#"{"error":{"message":"scripted failure"}}"#, "other".into()),
            Failure::Status(429) => turn_error(
                "exceeded retry limit, last status: 429 Too Many Requests",
                json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}),
            ),
            Failure::Status(500) => turn_error("The provider has high demand.", "internalServerError".into()),
            Failure::Status(status) => turn_error(
                &format!("unexpected status {status}: scripted failure"),
                json!({"httpConnectionFailed": {"httpStatusCode": status}}),
            ),
            Failure::Response(400, body) => turn_error(&body.to_string(), "other".into()),
            Failure::Response(status, body) => turn_error(
                &format!("unexpected status {status}: {body}"),
                json!({"httpConnectionFailed": {"httpStatusCode": status}}),
            ),
            Failure::UsageLimit => turn_error("Quota exceeded.", "usageLimitExceeded".into()),
            Failure::ContextOverflow => {
                // Codex marks the context as full by reporting the whole window as used.
                let full = tokens(Usage { total_tokens: CONTEXT_WINDOW, ..Usage::default() });
                let usage = json!({"total": full, "last": full, "modelContextWindow": CONTEXT_WINDOW});
                self.stage.notify("thread/tokenUsage/updated", json!({"tokenUsage": usage}))?;
                turn_error("Codex ran out of room in the model's context window.", "contextWindowExceeded".into())
            }
            Failure::Overloaded => turn_error("Selected model is at capacity.", "serverOverloaded".into()),
            Failure::CutStream => turn_error(CUT_STREAM, "other".into()),
            Failure::Other(message) => turn_error(&message, "other".into()),
            Failure::Code(code) => turn_error("scripted failure", code.into()),
        };
        self.stage.end("failed", error)
    }
}
