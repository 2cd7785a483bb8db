//! What Codex does with each of a story's calls: the items it shows, and when it asks.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Answer,
    connection::merged,
    player::{self, Ended, Result, Stage, agent_message},
    settings::Settings,
    thread::{Thread, text_of},
    world::{Kind, NOW_MS},
};
use crate::testing::{
    Edit, Exec, Story, lock, spawn,
    step::{AgentForm, Call, Change, marked, plan_json, split_tool_name},
};

/// What the model learns from a call.
#[derive(Default)]
pub(super) struct Returned {
    pub(super) answer: String,
    pub(super) denied: bool,
    pub(super) agent: Option<Agent>,
}

pub(super) struct Agent {
    thread_id: String,
    form: AgentForm,
    result: watch::Receiver<Option<String>>,
}

fn returned(allowed: bool, answer: impl Into<String>) -> Result<Returned> {
    Ok(Returned { answer: answer.into(), denied: !allowed, agent: None })
}

impl Stage {
    pub(super) async fn call(&self, call: Call) -> Result<Returned> {
        let id = self.id("call")?;
        let settings = self.with_thread(|thread| thread.settings.clone())?;
        match call {
            Call::Run { exec, escalated } => self.run(&id, &settings, exec, escalated).await,
            Call::Patch { edits, must_ask } => self.patch(&id, &settings, &edits, must_ask).await,
            Call::Plan { steps, done } => {
                let plan = plan_json(&steps, done, "inProgress");
                self.notify("turn/plan/updated", json!({"explanation": null, "plan": plan}))?;
                returned(true, "Plan updated")
            }
            Call::Permissions { .. } if settings.approval_is("never") => returned(false, "{}"),
            Call::Permissions { write } => {
                let permissions = match write.as_deref().map(Path::to_string_lossy) {
                    Some(path) => json!({"network": null, "fileSystem": {
                        "read": null, "write": [path], "entries": [{"path": {"type": "path", "path": path}, "access": "write"}],
                    }}),
                    None => json!({"network": {"enabled": true}, "fileSystem": null}),
                };
                let params = json!({
                    "itemId": id, "startedAtMs": NOW_MS, "environmentId": "local", "cwd": settings.wire["cwd"],
                    "reason": null, "permissions": permissions,
                });
                self.relay("item/permissions/requestApproval", self.with_ids(params)).await
            }
            Call::Question { text, options } => {
                let options: Value =
                    options.iter().map(|label| json!({"label": label, "description": label})).collect();
                let params = json!({
                    "itemId": id, "isBlocking": settings.wire["collaborationMode"]["mode"] == "plan", "questions": [{
                        "id": "question", "header": "Question", "question": text, "options": options,
                        "isOther": true, "isSecret": false,
                    }],
                });
                self.relay("item/tool/requestUserInput", self.with_ids(params)).await
            }
            Call::AsyncQuestion { text, options } => {
                let listed: String = options.iter().flat_map(|option| ["\n- ", option]).collect();
                let message = agent_message(&id, &format!("{text}{listed}"), Some("final_answer"));
                let question = json!({"title": text, "options": Some(options).filter(|options| !options.is_empty())});
                self.whole_item(merged(message, json!({"delivery": "async", "questions": [question]})))?;
                returned(true, "{}")
            }
            Call::HostTool { name, arguments } => self.host_tool(&id, &name, arguments).await,
            Call::McpTool { server, tool, arguments } => self.mcp_tool(&id, &settings, &server, &tool, arguments).await,
            Call::Spawn { name, story, form } => self.spawn(&id, settings, &name, story, form),
            Call::Request { method, params } => {
                self.relay(&method, serde_json::from_str(&self.fill_in_ids(&params.to_string())).unwrap_or(params))
                    .await
            }
            Call::Raw { name, arguments } => {
                self.mistake(&format!("`calls_raw` needs real Codex, for {name} {arguments}"))
            }
        }
    }

    fn with_thread<T>(&self, act: impl FnOnce(&mut Thread) -> T) -> Result<T> {
        self.with(|world| world.threads.get_mut(&self.thread_id).map(act))?.ok_or(Ended)
    }

    fn with_ids(&self, params: Value) -> Value {
        merged(params, json!({"threadId": self.thread_id, "turnId": self.turn_id}))
    }

    async fn ask(&self, method: &str, params: Value) -> Result<(bool, Value)> {
        let answered = self.with(|world| world.ask(&self.thread_id, method, params))?;
        let answer: Answer = answered.ok_or(Ended)?.await.map_err(|_| Ended)?;
        Ok((answer.allowed(), answer.reply.unwrap_or_default()))
    }

    /// Asks, and hands the answer to the model as it is.
    async fn relay(&self, method: &str, params: Value) -> Result<Returned> {
        let (allowed, result) = self.ask(method, params).await?;
        returned(allowed, result.to_string())
    }

    /// Asks about a started command or patch, and completes its item unless it is allowed. `grants` are what an
    /// allowance for the session remembers.
    async fn approve(&self, method: &str, item: &Value, params: Value, grants: Vec<String>) -> Result<bool> {
        self.with_live(|live| live.undecided.push(item.clone()))?;
        let params = merged(self.with_ids(params), json!({"itemId": item["id"], "startedAtMs": NOW_MS}));
        let (allowed, result) = self.ask(method, params).await?;
        self.with_live(|live| live.undecided.retain(|other| other["id"] != item["id"]))?;
        if result["decision"] == "acceptForSession" {
            self.with_thread(|thread| thread.grants.extend(grants))?;
        }
        if !allowed {
            let unreadable = result["decision"].is_null() && item["type"] == "commandExecution";
            self.complete_item(item.clone(), json!({"status": if unreadable { "failed" } else { "declined" }}))?;
        }
        if result["decision"] == "cancel" { self.end("interrupted", Value::Null) } else { Ok(allowed) }
    }

    fn is_granted(&self, grants: &[String]) -> Result<bool> {
        self.with_thread(|thread| grants.iter().all(|grant| thread.grants.contains(grant)))
    }

    async fn run(&self, id: &str, settings: &Settings, exec: Exec, escalated: bool) -> Result<Returned> {
        if escalated && settings.approval_is("never") {
            return returned(false, "approval policy is Never; reject command");
        }
        let Ok(quoted) = shlex::try_quote(&exec.line) else { return self.mistake("a command can't contain a NUL") };
        let cwd = settings.resolve(exec.dir.as_deref().unwrap_or(Path::new(".")));
        let described = json!({
            "command": format!("/bin/bash {} {quoted}", settings.shell_flag()), "cwd": cwd.to_string_lossy(),
            "commandActions": [{"type": "unknown", "command": exec.line}],
        });
        let grants = vec![format!("{described} {escalated}")];
        let forbidden = settings.approval_is("untrusted") || (escalated && !settings.has_full_access());
        let asks = forbidden && !self.is_granted(&grants)?;
        let running = json!({"source": "unifiedExecStartup", "processId": id});
        let item = json!({"type": "commandExecution", "id": id, "status": "inProgress", "source": "agent"});
        let item = merged(item, described.clone());
        self.start_item(&if asks { item.clone() } else { merged(item.clone(), running.clone()) })?;
        if asks {
            let reason = exec.reason.filter(|_| escalated);
            let params = json!({"kind": "command", "environmentId": "local", "reason": reason, "availableDecisions": ["accept", "cancel"]});
            if !self.approve("item/commandExecution/requestApproval", &item, merged(described, params), grants).await? {
                return returned(false, "exec_command failed: rejected by user");
            }
        }
        let item = merged(item, running);
        let output = Some(&exec.output).filter(|output| !output.is_empty());
        if let Some(output) = output {
            self.notify("item/commandExecution/outputDelta", json!({"itemId": id, "delta": output}))?;
        }
        if exec.background {
            self.with_thread(|thread| thread.background.push((self.turn_id.clone(), item)))?;
            return returned(true, format!("Process running\nOutput:\n{}", exec.output));
        }
        let status = if exec.exit_code == 0 { "completed" } else { "failed" };
        let ending = json!({"status": status, "exitCode": exec.exit_code, "aggregatedOutput": output, "durationMs": 0});
        self.complete_item(item, ending)?;
        returned(true, format!("Process exited with code {}\nOutput:\n{}", exec.exit_code, exec.output))
    }

    async fn patch(&self, id: &str, settings: &Settings, edits: &[Edit], must_ask: bool) -> Result<Returned> {
        let mut files: Vec<_> = edits.iter().map(|edit| FileChange::new(edit, settings)).collect();
        files.sort_by(|a, b| a.from.cmp(&b.from));
        let paths = || files.iter().flat_map(|file| [&file.from, &file.to]);
        let forbidden = settings.approval_is("untrusted") || !paths().all(|path| settings.can_write(path));
        if forbidden && settings.approval_is("never") {
            return returned(false, "patch rejected by user approval settings");
        }
        if must_ask && !forbidden {
            return self.mistake("Codex would not ask about this edit, which the sandbox allows; use `edits`");
        }
        let changes: Value = files.iter().map(|file| file.change.clone()).collect();
        let item = json!({"type": "fileChange", "id": id, "changes": changes, "status": "inProgress"});
        self.start_item(&item)?;
        let grants: Vec<_> = paths().map(|path| path.to_string_lossy().into_owned()).collect();
        if forbidden && !self.is_granted(&grants)? {
            let params = json!({"reason": null, "grantRoot": null});
            if !self.approve("item/fileChange/requestApproval", &item, params, grants).await? {
                return returned(false, "patch rejected by user");
            }
        }
        if self.with(|world| world.home.is_some())?
            && let Err(error) = edits.iter().try_for_each(|edit| super::files::apply(edit, settings))
        {
            self.complete_item(item, json!({"status": "failed"}))?;
            return returned(false, format!("the patch could not be applied: {error}"));
        }
        self.complete_item(item, json!({"status": "completed"}))?;
        let diff = self.with_live(|live| {
            live.diff.extend(files.iter().map(|file| file.git_diff.as_str()));
            live.diff.clone()
        })?;
        self.notify("turn/diff/updated", json!({"diff": diff}))?;
        returned(true, "Success. Updated the following files:")
    }

    async fn host_tool(&self, id: &str, name: &str, arguments: Value) -> Result<Returned> {
        if !self.with_thread(|thread| thread.tools.iter().any(|tool| tool == name))? {
            return self.mistake(&format!("the story calls the tool {name:?}, which the session doesn't have"));
        }
        let (namespace, tool) = split_tool_name(name);
        let call = json!({"namespace": namespace, "tool": tool, "arguments": arguments});
        let item = merged(call.clone(), json!({"type": "dynamicToolCall", "id": id, "status": "inProgress"}));
        self.start_item(&item)?;
        let params = merged(call, json!({"callId": id, "supportedResultFormat": "structuredContent"}));
        let (success, result) = self.ask("item/tool/call", self.with_ids(params)).await?;
        let (status, content) = (if success { "completed" } else { "failed" }, &result["contentItems"]);
        self.complete_item(
            item,
            json!({"status": status, "success": success, "contentItems": content, "durationMs": 0}),
        )?;
        // The model gets the result's text, and no word of whether the call succeeded.
        returned(true, result.get("structuredContent").map_or_else(|| text_of(content), Value::to_string))
    }

    async fn mcp_tool(
        &self,
        id: &str,
        settings: &Settings,
        server: &str,
        tool: &str,
        arguments: Value,
    ) -> Result<Returned> {
        let item = json!({
            "type": "mcpToolCall", "id": id, "server": server, "tool": tool, "arguments": arguments, "status": "inProgress",
        });
        self.start_item(&item)?;
        let refusal = if settings.approval_is("never") {
            (!settings.has_full_access()).then_some("MCP tool call requires approval, but approval policy is never")
        } else {
            // A session sets every tool to "prompt", and Codex then offers to remember no answer.
            let params = json!({
                "serverName": server, "mode": "form", "requestedSchema": {"type": "object", "properties": {}},
                "message": format!("Allow the {server} MCP server to run tool \"{tool}\"?"),
                "_meta": {
                    "codex_approval_kind": "mcp_tool_call", "tool_name": tool, "tool_params": arguments,
                },
            });
            let (allowed, _) = self.ask("mcpServer/elicitation/request", self.with_ids(params)).await?;
            (!allowed).then_some("user rejected MCP tool call")
        };
        let ending = match refusal {
            Some(message) => json!({"status": "failed", "error": {"message": message}, "durationMs": 0}),
            None => {
                json!({"status": "completed", "result": {"content": [{"type": "text", "text": "ok"}]}, "durationMs": 0})
            }
        };
        self.complete_item(item, ending)?;
        returned(refusal.is_none(), refusal.unwrap_or("ok"))
    }

    fn collab_item(&self, id: &str, tool: &str) -> Value {
        json!({
            "type": "collabAgentToolCall", "id": id, "tool": tool, "status": "inProgress",
            "senderThreadId": self.thread_id, "receiverThreadIds": [], "agentsStates": {},
        })
    }

    fn spawn(&self, id: &str, settings: Settings, name: &str, story: Story, form: AgentForm) -> Result<Returned> {
        let model = settings.wire["model"].clone();
        let (peer, tools, parent) =
            self.with_thread(|thread| (thread.peer, thread.tools.clone(), thread.info.clone()))?;
        let root_turn = self.with_live(|live| live.turn["rootTurnId"].clone())?;
        let (child_id, version) = self.with(|world| (world.next_id(), world.version().to_owned()))?;
        let parent = &parent["source"]["subAgent"]["thread_spawn"];
        let path = format!("{}/{name}", parent["agent_path"].as_str().unwrap_or("/root"));
        let mut child = Thread::new(&child_id, &version, peer.ok_or(Ended)?, settings);
        child.tools = tools;
        child.info["parentThreadId"] = self.thread_id.as_str().into();
        child.info["source"] = json!({"subAgent": {"thread_spawn": {
            "parent_thread_id": self.thread_id, "depth": parent["depth"].as_u64().unwrap_or(0) + 1,
            "agent_path": (form == AgentForm::V2).then_some(&path),
        }}});
        let activity = json!({"type": "subAgentActivity", "id": id, "kind": "started", "agentThreadId": child_id, "agentPath": path, "model": model});
        let (item, spawned, kind) = match form {
            AgentForm::V1 => (
                merged(self.collab_item(id, "spawnAgent"), json!({"prompt": name, "model": model})),
                json!({"status": "completed", "receiverThreadIds": [child_id], "agentsStates": {&child_id: {"status": "pendingInit"}}}),
                Kind::Prompt(json!({"content": [{"type": "text", "text": name}]})),
            ),
            AgentForm::V2 => (activity.clone(), json!({}), Kind::Unasked),
        };
        self.start_item(&item)?;
        // In one piece, so that a client that has heard of the child can interrupt it.
        let result = self.with(|world| {
            world.threads.insert(child_id.clone(), child);
            world.notify(&child_id, "thread/status/changed", json!({"status": {"type": "idle"}}));
            world.complete_item(&self.thread_id, &self.turn_id, merged(item, spawned));
            player::start(&self.fake, world, &child_id, kind, story);
            let live = world.live(&child_id)?;
            live.turn["rootTurnId"] = root_turn;
            Some(live.result.subscribe())
        })?;
        let mut result = result.ok_or(Ended)?;
        if form == AgentForm::V2 {
            result = self.report_completion(
                result,
                merged(activity, json!({"id": format!("{id}-completed"), "kind": "completed"})),
            );
        }
        Ok(Returned { agent: Some(Agent { thread_id: child_id, form, result }), ..Returned::default() })
    }

    /// Shows a child's completion on this turn, even after the turn's end, and passes the result on. A child that
    /// fails or is interrupted shows nothing.
    fn report_completion(
        &self,
        mut child: watch::Receiver<Option<String>>,
        item: Value,
    ) -> watch::Receiver<Option<String>> {
        let (reported, result) = watch::channel(None);
        let stage = self.clone();
        spawn(Box::pin(async move {
            if child.changed().await.is_ok() {
                lock(&stage.fake.world).whole_item(&stage.thread_id, &stage.turn_id, item);
                reported.send_replace(child.borrow().clone());
            }
        }));
        result
    }

    /// Says whether a call was needed: in the second form, a result that has come needs none.
    pub(super) async fn wait_for(&self, Agent { thread_id, form, mut result }: Agent) -> Result<bool> {
        if form == AgentForm::V2 && result.borrow().is_some() {
            return Ok(false);
        }
        let mut item = self.collab_item(&self.id("call")?, "wait");
        if form == AgentForm::V1 {
            item["receiverThreadIds"] = json!([thread_id]);
        }
        self.start_item(&item)?;
        let message = result.wait_for(Option::is_some).await.ok().and_then(|message| message.clone());
        if form == AgentForm::V1 {
            let status = if message.is_some() { "completed" } else { "errored" };
            item["agentsStates"] = json!({thread_id: {"status": status, "message": message}});
        }
        self.complete_item(item, json!({"status": "completed"})).map(|()| true)
    }
}

/// An edit as Codex shows it. The fake reads no file, so a deleted file seems empty and every hunk starts at line 1.
struct FileChange {
    from: PathBuf,
    to: PathBuf,
    change: Value,
    git_diff: String,
}

impl FileChange {
    fn new(edit: &Edit, settings: &Settings) -> Self {
        let from = settings.resolve(&edit.path);
        let (old, new, moved) = match &edit.change {
            Change::Add(text) => ("", text.as_str(), None),
            Change::Delete => ("", "", None),
            Change::Update { old, new, to } => (old.as_str(), new.as_str(), to.as_ref().map(|to| settings.resolve(to))),
        };
        let range = |text: &str| match text.lines().count() {
            0 => "0,0".to_owned(),
            1 => "1".to_owned(),
            lines => format!("1,{lines}"),
        };
        let hunk = format!("@@ -{} +{} @@\n{}{}", range(old), range(new), marked("-", old), marked("+", new));
        let to = moved.clone().unwrap_or_else(|| from.clone());
        let cwd = settings.resolve(Path::new("."));
        let [a, b] = [("a", &from), ("b", &to)]
            .map(|(side, path)| format!("{side}/{}", path.strip_prefix(&cwd).unwrap_or(path).display()));
        let (kind, diff, before, after) = match &edit.change {
            Change::Add(text) => (json!({"type": "add"}), marked("", text), "/dev/null", b.as_str()),
            Change::Delete => (json!({"type": "delete"}), String::new(), a.as_str(), "/dev/null"),
            Change::Update { .. } => {
                let moved = moved.as_deref().map(Path::to_string_lossy);
                let note = moved.as_ref().map(|to| format!("\n\nMoved to: {to}")).unwrap_or_default();
                (json!({"type": "update", "move_path": moved}), format!("{hunk}{note}"), a.as_str(), b.as_str())
            }
        };
        let git_diff = format!("diff --git {a} {b}\n--- {before}\n+++ {after}\n{hunk}");
        Self { change: json!({"path": from.to_string_lossy(), "kind": kind, "diff": diff}), from, to, git_diff }
    }
}
