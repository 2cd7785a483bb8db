//! A model that follows a script: plays stories as responses of the Responses API.

use std::{
    collections::HashMap,
    future::pending,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};

use super::{ModelRequest, calls, http::Response};
use crate::{
    event::Usage,
    testing::{
        Failure, Progress, Script, Story, lock,
        step::{AgentForm, Call, DEFAULT_USAGE, Step},
    },
};

const AGENT_WAIT_MS: u64 = 600_000;
const STEER_POLL: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Model {
    pub(super) script: Script,
    stream_retries: u32,
    /// Whether Codex drops the model's stream for a steer. Before 0.177 it waits for the response to end.
    steer_preempts: bool,
    next_id: AtomicU64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    requests: Vec<ModelRequest>,
    /// By turn id, and whether it is a compaction: Codex may compact in the middle of a turn.
    turns: HashMap<(String, bool), Arc<tokio::sync::Mutex<Playback>>>,
    /// Stories of sub-agents that have not called yet: the parent's thread, the name, the story.
    unborn: Vec<(String, String, Story)>,
}

#[derive(Debug, Default)]
struct Playback {
    story: Story,
    progress: Progress,
    /// How many of the user's messages the story has taken.
    prompts_taken: usize,
    /// Calls whose results come with the next request, by call id.
    open_calls: Vec<(String, Call)>,
    /// Sub-agents not yet waited for: by id in the first form, by name in the second.
    agents: Vec<(AgentForm, String)>,
    retries: u32,
    /// The item of a message that has begun and not ended.
    unfinished: Value,
}

/// Whether the response goes on after a step.
enum Flow {
    Continue,
    End,
}

impl Model {
    pub(super) fn new(script: Script, stream_retries: u32, steer_preempts: bool) -> Self {
        Self { script, stream_retries, steer_preempts, next_id: AtomicU64::new(1), state: Mutex::default() }
    }

    pub(super) fn requests(&self) -> Vec<ModelRequest> {
        lock(&self.state).requests.clone()
    }

    pub(super) fn note_stray(&self, target: &str) {
        self.script.note_mistake(&format!("Codex, or a command, tried to reach {target} and was refused"));
    }

    pub(super) async fn respond(&self, request: ModelRequest, response: &mut Response) -> io::Result<()> {
        let turn = self.turn_of(&request);
        let mut turn = turn.lock().await;
        turn.read_results(&request);
        let mut playing = Playing { model: self, turn: &mut turn, request: &request, response };
        loop {
            let Some(step) = playing.turn.story.next(&playing.turn.progress) else {
                return playing.complete(Some(DEFAULT_USAGE), true).await.map(drop);
            };
            if let Flow::End = playing.play(step).await? {
                return Ok(());
            }
        }
    }

    fn turn_of(&self, request: &ModelRequest) -> Arc<tokio::sync::Mutex<Playback>> {
        let mut state = lock(&self.state);
        state.requests.push(request.clone());
        let compaction = request.metadata("request_kind") == "compaction";
        let key = (request.metadata("turn_id").to_owned(), compaction);
        if let Some(turn) = state.turns.get(&key) {
            return turn.clone();
        }
        let mut prompts = request.prompts();
        let prompts_taken = prompts.len();
        let name = request.metadata("agent_name").rsplit('/').next().unwrap_or_default();
        let prompt = prompts.pop().unwrap_or_else(|| name.to_owned());
        let parent = request.metadata("parent_thread_id");
        let story = match state.unborn.iter().position(|agent| agent.0 == parent && agent.1 == prompt) {
            _ if compaction => self.script.take_compaction(),
            Some(index) => state.unborn.remove(index).2,
            None => self.script.take(&prompt).unwrap_or_else(|mistake| Story::default().step(Step::Mistake(mistake))),
        };
        let turn = Playback {
            story,
            progress: Progress { prompt, ..Progress::default() },
            prompts_taken,
            ..Playback::default()
        };
        state.turns.entry(key).or_insert(Arc::new(turn.into())).clone()
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}_{}", self.next_id.fetch_add(1, Ordering::Relaxed))
    }
}

impl Playback {
    fn read_results(&mut self, request: &ModelRequest) {
        for (call_id, call) in std::mem::take(&mut self.open_calls) {
            let Some(output) = request.output_of(&call_id) else { continue };
            if let Err(mistake) = calls::check_supported(&call, &output) {
                self.story.put_back(Step::Mistake(mistake));
            }
            match &call {
                Call::Spawn { form: AgentForm::V2, name, .. } => self.agents.push((AgentForm::V2, name.clone())),
                Call::Spawn { form: AgentForm::V1, .. } => {
                    let result: Value = serde_json::from_str(&output).unwrap_or_default();
                    self.agents.extend(result["agent_id"].as_str().map(|id| (AgentForm::V1, id.to_owned())));
                }
                _ => {}
            }
            self.progress.denied = calls::was_denied(&call, &output);
            self.progress.answer = output;
        }
    }
}

/// One response in the making. Codex may hang up at any await, so a step that waits stays in the story meanwhile.
struct Playing<'a> {
    model: &'a Model,
    turn: &'a mut Playback,
    request: &'a ModelRequest,
    response: &'a mut Response,
}

impl Playing<'_> {
    async fn play(&mut self, step: Step) -> io::Result<Flow> {
        match step {
            Step::Say { chunks, phase, finished } => self.say(&chunks, phase, finished).await?,
            Step::FinishSaying(rest) => {
                self.response.event("output_text.delta", json!({"delta": rest})).await?;
                let mut item = self.turn.unfinished.clone();
                let start = item["content"][0]["text"].as_str().unwrap_or_default();
                item["content"][0]["text"] = format!("{start}{rest}").into();
                self.output(item).await?;
            }
            Step::Think(summary) => {
                let mut item = json!({"type": "reasoning", "id": self.model.id("rs"), "summary": []});
                self.response.event("output_item.added", json!({"item": item})).await?;
                self.response.event("reasoning_summary_part.added", json!({"summary_index": 0})).await?;
                self.response
                    .event("reasoning_summary_text.delta", json!({"summary_index": 0, "delta": summary}))
                    .await?;
                item["summary"] = json!([{"type": "summary_text", "text": summary}]);
                self.output(item).await?;
            }
            Step::SearchWeb(query) => {
                let (id, action) = (self.model.id("ws"), json!({"type": "search", "query": query}));
                self.output(json!({"type": "web_search_call", "id": id, "status": "completed", "action": action}))
                    .await?;
            }
            Step::ModelOutput(item) => self.output(item).await?,
            Step::Calls(calls) => return self.call(calls).await,
            Step::WaitForAgents => return self.wait_for_agents().await,
            Step::Usage(usage) => return self.complete(Some(usage), self.turn.story.is_over()).await,
            Step::WaitForSteer => return self.wait_for_steer().await,
            Step::Wait(ref gate) => self.hold(step.clone(), gate.pass()).await?,
            Step::Pause(duration) => self.hold(step, tokio::time::sleep(duration)).await?,
            Step::Stall => self.hold(step, pending()).await?,
            Step::Fail(failure) => return self.fail(failure).await,
            Step::Retry if self.turn.retries < self.model.stream_retries => {
                self.turn.retries += 1;
                self.response.open().await?;
                return Ok(Flow::End);
            }
            Step::Retry => return self.mistake("`retries` needs as many `.stream_retries(n)` on the builder").await,
            Step::Disconnect => return self.mistake("`disconnects` is for the fake; kill real Codex instead").await,
            Step::Line(_) => return self.mistake("`sends` is for the fake; a model can't write Codex's frames").await,
            Step::Mistake(mistake) => return self.mistake(&mistake).await,
            Step::Then(_) => unreachable!("`Story::next` chooses branches"),
        }
        Ok(Flow::Continue)
    }

    async fn output(&mut self, item: Value) -> io::Result<()> {
        self.response.event("output_item.done", json!({"item": item})).await
    }

    async fn say(&mut self, chunks: &[String], phase: Option<&str>, finished: bool) -> io::Result<()> {
        let id = self.model.id("msg");
        let mut item = json!({"type": "message", "role": "assistant", "id": id, "content": [], "phase": phase});
        self.response.event("output_item.added", json!({"item": item})).await?;
        for chunk in chunks {
            self.response.event("output_text.delta", json!({"delta": chunk})).await?;
        }
        item["content"] = json!([{"type": "output_text", "text": chunks.concat()}]);
        if finished {
            return self.output(item).await;
        }
        self.turn.unfinished = item;
        Ok(())
    }

    async fn call(&mut self, all: Vec<Call>) -> io::Result<Flow> {
        for call in all {
            let call_id = self.model.id("call");
            let item = match calls::item(&call, &call_id) {
                Ok(item) => item,
                Err(mistake) => return self.mistake(&mistake).await,
            };
            if let Call::Spawn { name, story, .. } = &call {
                lock(&self.model.state).unborn.push((self.request.thread_id().to_owned(), name.clone(), story.clone()));
            }
            self.turn.open_calls.push((call_id, call));
            self.output(item).await?;
        }
        self.complete(Some(DEFAULT_USAGE), true).await
    }

    async fn wait_for_agents(&mut self) -> io::Result<Flow> {
        // In the second form a wait ends at the next message from any agent, and misses those already read.
        self.turn.agents.retain(|(form, name)| *form == AgentForm::V1 || !self.request.has_heard_from(name));
        let (name, arguments) = match self.turn.agents.first() {
            None => return Ok(Flow::Continue),
            Some((AgentForm::V2, _)) => ("collaboration.wait_agent", json!({"timeout_ms": AGENT_WAIT_MS})),
            Some((AgentForm::V1, _)) => {
                let (_, id) = self.turn.agents.remove(0);
                ("multi_agent_v1.wait_agent", json!({"targets": [id], "timeout_ms": AGENT_WAIT_MS}))
            }
        };
        self.turn.story.put_back(Step::WaitForAgents);
        self.call(vec![Call::Raw { name: name.into(), arguments }]).await
    }

    async fn wait_for_steer(&mut self) -> io::Result<Flow> {
        if let Some(steer) = self.request.prompts().into_iter().nth(self.turn.prompts_taken) {
            self.turn.prompts_taken += 1;
            self.turn.progress.steer = Some(steer);
            return Ok(Flow::Continue);
        }
        self.turn.story.put_back(Step::WaitForSteer);
        self.response.open().await?;
        if self.model.steer_preempts {
            return pending().await;
        }
        tokio::time::sleep(STEER_POLL).await;
        self.complete(None, false).await
    }

    async fn hold(&mut self, step: Step, wait: impl Future<Output = ()>) -> io::Result<()> {
        self.turn.story.put_back(step);
        self.response.open().await?;
        wait.await;
        self.turn.story.next(&self.turn.progress);
        Ok(())
    }

    /// Ends the response. Codex asks again if it held a call, or if `end_turn` is false.
    async fn complete(&mut self, usage: Option<Usage>, end_turn: bool) -> io::Result<Flow> {
        self.turn.retries = 0;
        let usage = usage.map(|usage| {
            let cache =
                json!({"cached_tokens": usage.cached_input_tokens, "cache_write_tokens": usage.cache_write_tokens});
            json!({
                "input_tokens": usage.input_tokens, "input_tokens_details": cache,
                "output_tokens": usage.output_tokens, "total_tokens": usage.total_tokens,
            })
        });
        let response = json!({"id": self.model.id("resp"), "usage": usage, "end_turn": end_turn});
        self.response.event("completed", json!({"response": response})).await?;
        Ok(Flow::End)
    }

    async fn fail(&mut self, failure: Failure) -> io::Result<Flow> {
        // It stays in the story, for Codex's retries.
        self.turn.story.put_back(Step::Fail(failure.clone()));
        let (code, message) = match &failure {
            // A status can only open a response, so end this one and have Codex ask again.
            Failure::Status(_) | Failure::Response(..) if self.response.is_streaming() => {
                return self.complete(None, false).await;
            }
            Failure::Response(status, body) => return self.response.refuse(*status, body).await.map(|()| Flow::End),
            Failure::Status(status) => {
                let body = json!({"error": {"message": "scripted failure"}});
                return self.response.refuse(*status, &body).await.map(|()| Flow::End);
            }
            Failure::CutStream => return self.response.open().await.map(|()| Flow::End),
            Failure::UsageLimit => ("insufficient_quota", "scripted failure"),
            Failure::ContextOverflow => ("context_length_exceeded", "scripted failure"),
            Failure::Overloaded => ("server_is_overloaded", "scripted failure"),
            Failure::Other(message) => ("invalid_prompt", message.as_str()),
            Failure::Code(_) => {
                return Box::pin(self.mistake("`Failure::Code` is for the fake; Codex picks its own")).await;
            }
        };
        let response = json!({"id": self.model.id("resp"), "error": {"code": code, "message": message}});
        self.response.event("failed", json!({"response": response})).await?;
        Ok(Flow::End)
    }

    async fn mistake(&mut self, mistake: &str) -> io::Result<Flow> {
        self.model.script.note_mistake(mistake);
        self.fail(Failure::Other(format!("scripted model: {mistake}"))).await
    }
}
