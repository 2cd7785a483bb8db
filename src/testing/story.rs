//! What the agent does in one turn.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Edit, Exec, Failure, Gate, Progress,
    step::{AgentForm, Branch, Call, Step, usage},
};

/// What the agent does in one turn, step by step. The turn completes after the last step.
///
/// The same story plays on the fake and on real Codex. A step that its player can't perform fails the turn with a
/// message that says why, and is reported by [`Script::verify`](super::Script::verify).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Story(VecDeque<Step>);

/// Messages.
impl Story {
    /// Sends a message, with no phase.
    pub fn says(self, text: impl Into<String>) -> Self {
        self.says_in_chunks([text])
    }

    /// Sends one message as these deltas.
    pub fn says_in_chunks(self, chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.step(Step::Say { chunks: strings(chunks), phase: None, finished: true })
    }

    /// Sends a message in the `commentary` phase.
    pub fn comments(self, text: impl Into<String>) -> Self {
        self.step(Step::Say { chunks: vec![text.into()], phase: Some("commentary"), finished: true })
    }

    /// Sends a message in the `final_answer` phase.
    pub fn answers(self, text: impl Into<String>) -> Self {
        self.step(Step::Say { chunks: vec![text.into()], phase: Some("final_answer"), finished: true })
    }

    /// Streams the start of a message. Unless [`finishes_saying`](Self::finishes_saying) follows, it never completes,
    /// as before an interrupt or a cut stream.
    pub fn starts_saying(self, text: impl Into<String>) -> Self {
        self.step(Step::Say { chunks: vec![text.into()], phase: None, finished: false })
    }

    /// Streams the rest of the message that [`starts_saying`](Self::starts_saying) began. Only waits may come between.
    pub fn finishes_saying(self, text: impl Into<String>) -> Self {
        let is_wait = |step: &&Step| matches!(step, Step::Wait(_) | Step::Pause(_));
        if !matches!(self.0.iter().rfind(|step| !is_wait(step)), Some(Step::Say { finished: false, .. })) {
            return self.step(Step::Mistake("`finishes_saying` must follow `starts_saying`".into()));
        }
        self.step(Step::FinishSaying(text.into()))
    }

    /// Sends a summary of its reasoning.
    pub fn thinks(self, summary: impl Into<String>) -> Self {
        self.step(Step::Think(summary.into()))
    }

    /// Updates its plan: the first `done` steps are completed, and the next is in progress.
    pub fn plans(self, steps: impl IntoIterator<Item = impl Into<String>>, done: usize) -> Self {
        self.call(Call::Plan { steps: strings(steps), done })
    }

    /// Reports a web search. Nothing is searched.
    pub fn searches_web(self, query: impl Into<String>) -> Self {
        self.step(Step::SearchWeb(query.into()))
    }

    /// Ends the current model request at this cost in tokens.
    ///
    /// Every call ends a model request too, and so does the end of the story. Those cost 100 and 10.
    pub fn reports_usage(self, input: u64, output: u64) -> Self {
        self.step(Step::Usage(usage(input, output)))
    }

    /// Right after [`reports_usage`](Self::reports_usage), says how much of that input the provider read from its
    /// cache, and how much it wrote there.
    pub fn with_cache(mut self, read: u64, written: u64) -> Self {
        let Some(Step::Usage(usage)) = self.0.back_mut() else {
            return self.step(Step::Mistake("`with_cache` must follow `reports_usage`".into()));
        };
        (usage.cached_input_tokens, usage.cache_write_tokens) = (read, written);
        self
    }
}

/// Commands, edits and tools.
impl Story {
    /// Runs a command in the sandbox. Codex asks first only if the approval mode is `untrusted`.
    pub fn runs(self, command: impl Into<Exec>) -> Self {
        self.call(Call::Run { exec: command.into(), escalated: false })
    }

    /// Asks to run a command beyond the sandbox. If the approval mode is `never`, Codex refuses without asking.
    pub fn asks_to_run(self, command: impl Into<Exec>) -> Self {
        self.call(Call::Run { exec: command.into(), escalated: true })
    }

    /// Writes a file by a patch. Codex asks first if the sandbox doesn't allow it. The fake touches no file.
    pub fn edits(self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.patches([Edit::add(path, text)])
    }

    /// Like [`edits`](Self::edits), for a patch that must reach the policy. The model has no way to insist on that,
    /// so the fake calls it a mistake in the story if Codex would apply the patch without asking.
    pub fn asks_to_edit(self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.call(Call::Patch { edits: vec![Edit::add(path, text)], must_ask: true })
    }

    /// Like [`edits`](Self::edits), with any changes to any number of files.
    pub fn patches(self, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.call(Call::Patch { edits: edits.into_iter().collect(), must_ask: false })
    }

    /// Calls one of the session's host tools, by `name` or `namespace.name`.
    pub fn calls_tool(self, name: impl Into<String>, arguments: Value) -> Self {
        self.call(Call::HostTool { name: name.into(), arguments })
    }

    /// Calls an MCP tool. Real Codex needs the server configured. The fake asks for approval, and returns `ok`.
    pub fn calls_mcp_tool(self, server: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        self.call(Call::McpTool { server: server.into(), tool: tool.into(), arguments })
    }

    /// Makes all of these calls at once, so that their requests can be pending together.
    pub fn in_parallel(self, calls: impl FnOnce(Story) -> Story) -> Self {
        let mut all = Vec::new();
        for step in calls(Story::default()).0 {
            match step {
                Step::Calls(calls) => all.extend(calls),
                other => return self.step(Step::Mistake(format!("`in_parallel` takes only calls, and got {other:?}"))),
            }
        }
        self.step(Step::Calls(all))
    }
}

/// Permissions and questions.
impl Story {
    /// Asks for leave to write under an absolute path. Real Codex needs the feature `request_permissions_tool`.
    pub fn asks_for_write_access(self, path: impl AsRef<Path>) -> Self {
        self.call(Call::Permissions { write: Some(path.as_ref().into()) })
    }

    /// Asks for leave to use the network. Real Codex needs the feature `request_permissions_tool`.
    pub fn asks_for_network(self) -> Self {
        self.call(Call::Permissions { write: None })
    }

    /// Asks the user a question, whose id is `question`, and waits for the answer. Real Codex needs plan mode or the
    /// feature `default_mode_request_user_input`, and at least one option.
    pub fn asks_user(self, text: impl Into<String>, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.call(Call::Question { text: text.into(), options: strings(options) })
    }

    /// Asks the user a question in a message, and goes on. Real Codex needs a model that can, such as `gpt-6.3-astra`.
    pub fn asks_in_passing(
        self,
        text: impl Into<String>,
        options: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.call(Call::AsyncQuestion { text: text.into(), options: strings(options) })
    }

    /// An MCP server asks the user to fill in a form with this JSON schema. On the fake only: on real Codex, call a
    /// tool of a server that does so.
    pub fn asks_to_fill_form(self, server: &str, message: &str, schema: Value) -> Self {
        let params = json!({
            "threadId": "$THREAD", "turnId": "$TURN", "serverName": server, "mode": "form", "_meta": null,
            "message": message, "requestedSchema": schema,
        });
        self.asks("mcpServer/elicitation/request", params)
    }

    /// Sends any server request and waits for its answer. `$THREAD` and `$TURN` stand for the ids. On the fake only.
    pub fn asks(self, method: impl Into<String>, params: Value) -> Self {
        self.call(Call::Request { method: method.into(), params })
    }
}

/// Sub-agents.
impl Story {
    /// Starts a sub-agent, and goes on. The name takes lower-case letters, digits and `_`. Real Codex needs the
    /// feature `multi_agent_v2`, or a model that has it, such as `gpt-6.3-astra`.
    pub fn spawns(self, name: impl Into<String>, story: impl FnOnce(Story) -> Story) -> Self {
        self.call(Call::Spawn { name: name.into(), story: story(Story::default()), form: AgentForm::V2 })
    }

    /// Starts a sub-agent in Codex's older form, which `gpt-5.5` uses by default. It has a task and no name.
    pub fn spawns_v1(self, task: impl Into<String>, story: impl FnOnce(Story) -> Story) -> Self {
        self.call(Call::Spawn { name: task.into(), story: story(Story::default()), form: AgentForm::V1 })
    }

    /// Waits until this turn's sub-agents have finished.
    pub fn waits_for_agents(self) -> Self {
        self.step(Step::WaitForAgents)
    }
}

/// Waiting, failing and branching.
impl Story {
    /// Waits until the client steers the turn.
    pub fn waits_for_steer(self) -> Self {
        self.step(Step::WaitForSteer)
    }

    /// Waits until the test opens the gate.
    pub fn waits_for(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Is silent for a while. The fake follows tokio's clock, paused or not.
    pub fn pauses(self, duration: Duration) -> Self {
        self.step(Step::Pause(duration))
    }

    /// Is silent until the turn is interrupted.
    #[doc(alias = "waits_for_interrupt")]
    pub fn stalls(self) -> Self {
        self.step(Step::Stall)
    }

    /// Fails the turn.
    pub fn fails(self, failure: Failure) -> Self {
        self.step(Step::Fail(failure))
    }

    /// Loses the model's stream, says that it will retry, and goes on. Real Codex needs `stream_retries` on its builder.
    pub fn retries(self) -> Self {
        self.step(Step::Retry)
    }

    /// Closes the connection, as when Codex dies. On the fake only.
    pub fn disconnects(self) -> Self {
        self.step(Step::Disconnect)
    }

    /// Goes on one way if the last call was allowed, and the other way if it was denied.
    pub fn if_allowed(self, allowed: impl FnOnce(Story) -> Story, denied: impl FnOnce(Story) -> Story) -> Self {
        let (allowed, denied) = (allowed(Story::default()), denied(Story::default()));
        self.then(move |_, so_far| if so_far.allowed() { allowed.clone() } else { denied.clone() })
    }

    /// Chooses the next steps when the turn gets here, from its prompt, the last answer or the last steer.
    pub fn then(self, next: impl Fn(Story, &Progress) -> Story + Send + Sync + 'static) -> Self {
        self.step(Step::Then(Branch(Arc::new(next))))
    }
}

/// What the other steps can't express.
impl Story {
    /// Sends a frame, or any other text, as one line. `$THREAD` and `$TURN` stand for the ids. On the fake only.
    pub fn sends(self, line: impl ToString) -> Self {
        self.step(Step::Line(line.to_string()))
    }

    /// The model calls any of Codex's tools, by `name` or `namespace.name`. A JSON string is the input of a free-form
    /// tool, such as `apply_patch`. On real Codex only.
    pub fn calls_raw(self, name: impl Into<String>, arguments: Value) -> Self {
        self.call(Call::Raw { name: name.into(), arguments })
    }

    /// The model sends this output item of the Responses API, which must not be a call. On real Codex only.
    pub fn outputs_raw(self, item: Value) -> Self {
        self.step(Step::ModelOutput(item))
    }
}

impl Story {
    pub(super) fn step(mut self, step: Step) -> Self {
        self.0.push_back(step);
        self
    }

    fn call(self, call: Call) -> Self {
        self.step(Step::Calls(vec![call]))
    }

    /// Takes the next step, after choosing any branch before it.
    pub(super) fn next(&mut self, progress: &Progress) -> Option<Step> {
        loop {
            match self.0.pop_front()? {
                Step::Then(branch) => {
                    // A panic would otherwise end the player's task, and leave the turn hanging.
                    let chosen = catch_unwind(AssertUnwindSafe(|| branch.0(Story::default(), progress)));
                    let Ok(chosen) = chosen else {
                        return Some(Step::Mistake("the closure of `then` panicked".into()));
                    };
                    chosen.0.into_iter().rev().for_each(|step| self.put_back(step));
                }
                step => return Some(step),
            }
        }
    }

    pub(super) fn put_back(&mut self, step: Step) {
        self.0.push_front(step);
    }

    pub(super) fn is_over(&self) -> bool {
        self.0.is_empty()
    }
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
