//! The fake's replies to the client's calls. Refusals use Codex's own words, since clients go by them.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    FakeCodex,
    connection::merged,
    player,
    settings::{MODEL, Settings},
    thread::{Thread, items, text_of, view},
    world::{Kind, NOW, World},
};
use crate::testing::{Story, invented_path};

pub(super) const INVALID_REQUEST: i64 = -32600;
const PAGE: u64 = 25;

pub(super) struct Refusal {
    pub(super) code: i64,
    pub(super) message: String,
    pub(super) data: Option<Value>,
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(message: T) -> Self {
        Self { code: INVALID_REQUEST, message: message.into(), data: None }
    }
}

type Result<T = Value> = std::result::Result<T, Refusal>;

pub(super) struct Call<'a> {
    pub(super) fake: &'a FakeCodex,
    pub(super) world: &'a mut World,
    pub(super) peer: u64,
    pub(super) params: &'a Value,
}

pub(super) fn call(mut call: Call<'_>, method: &str) -> Result {
    call.check_handshake(method)?;
    let params = call.params;
    call.world.load(call.thread_id());
    match method {
        "initialize" => {
            let home = call.world.home().map_or_else(|| invented_path("home"), |home| home.to_string_lossy().into());
            let name = params["clientInfo"]["name"].as_str().unwrap_or_default();
            Ok(json!({
                "userAgent": format!("{name}/{} (fake)", call.world.version()), "codexHome": home,
                "platformFamily": std::env::consts::FAMILY, "platformOs": std::env::consts::OS,
            }))
        }
        "account/read" => Ok(json!({"account": call.world.account, "requiresOpenaiAuth": false})),
        "account/login/start" if params["type"] == "apiKey" => {
            call.world.account = json!({"type": "apiKey"});
            Ok(json!({"type": "apiKey"}))
        }
        "account/logout" => {
            call.world.account = Value::Null;
            Ok(json!({}))
        }
        "config/read" => Ok(json!({"config": {"model": MODEL, "model_provider": "fake"}, "origins": {}})),
        "configRequirements/read" => Ok(json!({"requirements": {"cliAuthCredentialsStore": "ephemeral"}})),
        "skills/list" | "hooks/list" => Ok(json!({"data": []})),
        "mcpServerStatus/list" => {
            Ok(json!({"data": call.loaded().map_or_else(|_| Vec::new(), |it| it.settings.mcp_servers())}))
        }
        "fs/readFile" => {
            let name = params["path"].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
            let text = name.strip_suffix(".config.toml").and_then(|name| call.world.profiles.get(name));
            Ok(json!({"dataBase64": STANDARD.encode(text.ok_or("No such file or directory (os error 2)")?)}))
        }
        "thread/goal/set" => {
            let goal = json!({
                "threadId": params["threadId"], "objective": params["objective"], "tokenBudget": params["tokenBudget"],
                "status": "active", "tokensUsed": 0, "timeUsedSeconds": 0, "createdAt": NOW, "updatedAt": NOW,
            });
            call.known()?.goal = goal.clone();
            call.announce("thread/goal/updated", json!({"goal": goal}));
            Ok(json!({"goal": goal}))
        }
        "thread/goal/get" => Ok(json!({"goal": call.known()?.goal})),
        "thread/goal/clear" => {
            let cleared = !call.known()?.goal.take().is_null();
            if cleared {
                call.announce("thread/goal/cleared", json!({}));
            }
            Ok(json!({"cleared": cleared}))
        }
        "model/list" => Ok(json!({"nextCursor": null, "data": [{
            "id": MODEL, "model": MODEL, "displayName": MODEL, "description": "", "hidden": false, "isDefault": true,
            "defaultReasoningEffort": "medium", "supportedReasoningEfforts": [{"reasoningEffort": "medium", "description": ""}],
        }]})),
        "command/exec" => {
            // An isolated session asks this way for the physical path of its folder.
            let stdout = match (params["command"][3].as_str(), params["command"][4].as_str()) {
                (Some("find-checkout"), Some(folder)) => format!("cwd={folder}\0"),
                _ => String::new(),
            };
            Ok(json!({"exitCode": 0, "stdout": stdout, "stderr": ""}))
        }
        "experimentalFeature/list" => {
            Ok(json!({"data": call.loaded().map_or_else(|_| Vec::new(), |it| it.settings.features())}))
        }
        "fs/createDirectory" => Ok(json!({})),
        "thread/inject_items" => call.loaded().map(|_| json!({})),
        "windowsSandbox/readiness" => Ok(json!({"status": "ready"})),
        "windowsSandbox/setupStart" => {
            if let Some(peer) = call.world.peers.get_mut(&call.peer) {
                peer.notify("windowsSandbox/setupCompleted", json!({"mode": params["mode"], "success": true}));
            }
            Ok(json!({"started": true}))
        }
        "thread/start" => Ok(call.start_thread()),
        "thread/resume" => call.resume(),
        "thread/fork" => call.fork(),
        "thread/revert" => call.revert(),
        "thread/read" | "thread/metadata/update" => {
            call.world
                .store(call.thread_id())
                .map_err(|error| call.mistake(format!("can't store a thread: {error}")))?;
            let thread = call.known()?;
            thread.was_read |= params["includeTurns"] == true && thread.info["ephemeral"] != true;
            Ok(json!({"thread": thread.describe(params["includeTurns"] == true)}))
        }
        "thread/turns/list" => {
            let items_view = params["itemsView"].as_str().unwrap_or("summary");
            Ok(page(call.known()?.history().map(|turn| view(turn, items_view)).collect(), params))
        }
        "thread/list" => Ok(call.list()),
        "thread/settings/update" => call.update_settings().map(|()| json!({})),
        "thread/unsubscribe" => Ok(json!({"status": match call.loaded() {
            Ok(thread) => if std::mem::take(&mut thread.subscribed) { "unsubscribed" } else { "notSubscribed" },
            Err(_) => "notLoaded",
        }})),
        "thread/name/set" => {
            call.known()?.info["name"] = params["name"].clone();
            Ok(call.announce("thread/name/updated", json!({"threadName": params["name"]})))
        }
        "thread/archive" => {
            call.stored()?.archived = true;
            call.world.unload(call.thread_id());
            Ok(call.announce("thread/archived", json!({})))
        }
        "thread/unarchive" => {
            call.stored()?.archived = false;
            call.announce("thread/unarchived", json!({}));
            Ok(json!({"thread": call.stored()?.describe(false)}))
        }
        "thread/delete" => {
            call.stored()?;
            call.world.delete(call.thread_id());
            Ok(call.announce("thread/deleted", json!({})))
        }
        "thread/backgroundTerminals/clean" => {
            for (turn_id, item) in std::mem::take(&mut call.loaded()?.background) {
                let killed = merged(item, json!({"status": "failed", "exitCode": 143, "durationMs": 0}));
                call.world.complete_item(call.thread_id(), &turn_id, killed);
            }
            Ok(json!({}))
        }
        "turn/start" => call.start_turn(),
        "turn/steer" => call.steer(),
        "turn/interrupt" => call.interrupt(),
        "review/start" => call.review(),
        "thread/compact/start" => {
            call.loaded()?;
            call.replace_turn(Kind::Compaction, call.fake.script.take_compaction());
            Ok(json!({}))
        }
        _ => Err(call.mistake(format!("no reply is scripted for {method} {params}; add one with `replies`"))),
    }
}

/// One page of a list that is given oldest first. The cursor is an offset.
fn page(mut all: Vec<Value>, params: &Value) -> Value {
    if params["sortDirection"] != "asc" {
        all.reverse();
    }
    let start = params["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0).min(all.len());
    let end = start.saturating_add(params["limit"].as_u64().unwrap_or(PAGE).max(1) as usize).min(all.len());
    json!({"data": all[start..end], "nextCursor": (end < all.len()).then(|| end.to_string())})
}

impl<'a> Call<'a> {
    fn mistake(&self, mistake: String) -> Refusal {
        self.fake.script.note_mistake(&mistake);
        let methods: Vec<_> = self.world.received.iter().rev().take(20).rev().map(|call| call.0.as_str()).collect();
        format!("FakeCodex: {mistake}. Last received: {}", methods.join(", ")).into()
    }

    fn check_handshake(&mut self, method: &str) -> Result<()> {
        let peer = self.world.peers.get_mut(&self.peer).ok_or("Not initialized")?;
        match (peer.experimental, method) {
            (None, "initialize") => peer.experimental = Some(self.params["capabilities"]["experimentalApi"] == true),
            (Some(_), "initialize") => return Err("Already initialized".into()),
            (None, _) => return Err("Not initialized".into()),
            (Some(true), _) => {}
            (Some(false), "thread/settings/update" | "thread/backgroundTerminals/clean") => {
                return Err(format!("{method} requires experimentalApi capability").into());
            }
            (Some(false), _) => {
                let fields = ["dynamicTools", "collaborationMode", "permissions"];
                if let Some(field) = fields.iter().find(|field| !self.params[field].is_null()) {
                    return Err(format!("{method}.{field} requires experimentalApi capability").into());
                }
            }
        }
        Ok(())
    }

    fn thread_id(&self) -> &'a str {
        self.params["threadId"].as_str().unwrap_or_default()
    }

    fn find(&mut self, missing: &str, accept: impl Fn(&Thread) -> bool) -> Result<&mut Thread> {
        let id = self.thread_id();
        self.world.threads.get_mut(id).filter(|thread| accept(thread)).ok_or_else(|| format!("{missing} {id}").into())
    }

    fn loaded(&mut self) -> Result<&mut Thread> {
        let peer = Some(self.peer);
        self.find("thread not found:", |thread| thread.peer == peer)
    }

    fn stored(&mut self) -> Result<&mut Thread> {
        self.find("no rollout found for thread id", |thread| thread.is_stored() || thread.was_read)
    }

    fn known(&mut self) -> Result<&mut Thread> {
        let peer = Some(self.peer);
        self.find("thread not loaded:", |thread| thread.peer == peer || thread.is_stored())
    }

    /// Tells the caller, subscribed or not, and gives the empty reply.
    fn announce(&mut self, method: &str, mut params: Value) -> Value {
        if params.get("thread").is_none() {
            params["threadId"] = self.thread_id().into();
        }
        if let Some(peer) = self.world.peers.get_mut(&self.peer) {
            peer.notify(method, params);
        }
        json!({})
    }

    fn start_thread(&mut self) -> Value {
        let name = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
        let tools = items(&self.params["dynamicTools"]).flat_map(|spec| match spec["tools"].as_array() {
            Some(tools) => tools.iter().map(|tool| format!("{}.{}", name(spec), name(tool))).collect(),
            None => vec![name(spec)],
        });
        let tools = tools.collect();
        self.add_thread(Settings::new(), |thread| thread.tools = tools)
    }

    fn fork(&mut self) -> Result {
        let params = self.params;
        let source = self.stored()?;
        let (mut settings, mut turns) = (source.settings.clone(), source.turns.clone());
        let (tools, usage) = (source.tools.clone(), source.usage);
        let info =
            json!({"forkedFromId": params["threadId"], "preview": source.info["preview"], "name": source.info["name"]});
        settings.wire["model"] = MODEL.into();
        if let Some(wanted) = params["lastTurnId"].as_str() {
            let last = turns.iter().position(|turn| turn["id"] == wanted);
            turns.truncate(last.ok_or_else(|| format!("turn not found: {wanted}"))? + 1);
        }
        Ok(self.add_thread(settings, |thread| {
            (thread.turns, thread.tools, thread.usage) = (turns, tools, usage);
            thread.info = merged(thread.info.take(), info);
        }))
    }

    fn revert(&mut self) -> Result {
        let wanted = self.params["beforeTurnId"].as_str().unwrap_or_default();
        if self.loaded()?.info["ephemeral"] == true {
            return Err("ephemeral threads do not support thread/revert".into());
        }
        self.world.end_turn(self.thread_id(), "interrupted", Value::Null);
        let thread = self.loaded()?;
        let first = thread.turns.iter().position(|turn| turn["id"] == wanted);
        let cut = thread.turns.split_off(first.ok_or_else(|| format!("turn not found: {wanted}"))?);
        let usage = cut.iter().find_map(|turn| thread.usage_before.get(turn["id"].as_str()?));
        (thread.usage, thread.reverts) = (*usage.unwrap_or(&thread.usage), thread.reverts + 1);
        thread.background.clear();
        let reply = json!({"thread": thread.describe(false)});
        self.announce("thread/reverted", json!({}));
        Ok(reply)
    }

    fn add_thread(&mut self, mut settings: Settings, fill: impl FnOnce(&mut Thread)) -> Value {
        settings.open(self.params);
        let id = self.world.next_id();
        let mut thread = Thread::new(&id, self.world.version(), self.peer, settings);
        thread.info["ephemeral"] = (self.params["ephemeral"] == true).into();
        fill(&mut thread);
        self.announce("thread/started", json!({"thread": thread.describe(false)}));
        let reply = thread.opened(self.params["excludeTurns"] != true);
        self.world.threads.insert(id, thread);
        reply
    }

    fn resume(&mut self) -> Result {
        let (id, peer, params) = (self.thread_id(), self.peer, self.params);
        let thread = self.stored()?;
        if thread.archived {
            return Err(format!("session {id} is archived. Run `codex unarchive {id}` to unarchive it first.").into());
        }
        if thread.peer.is_some_and(|holder| holder != peer) {
            return Err(format!("thread {id} already has an active writer").into());
        }
        // Codex ignores the settings for a thread that is in use.
        if !thread.subscribed && thread.live.is_none() {
            thread.settings.open(params);
            thread.info["status"] = json!({"type": "idle"});
        }
        (thread.peer, thread.subscribed) = (Some(peer), true);
        let reply = thread.opened(params["excludeTurns"] != true);
        let last_turn =
            thread.history().next_back().and_then(|turn| turn["id"].as_str()).unwrap_or_default().to_owned();
        self.world.report_usage(id, &last_turn, None);
        Ok(reply)
    }

    fn list(&self) -> Value {
        let (cwd, search) = (&self.params["cwd"], self.params["searchTerm"].as_str().unwrap_or_default());
        let threads = self.world.threads.values();
        let threads =
            threads.filter(|thread| thread.is_stored() && thread.archived == (self.params["archived"] == true));
        let listed = threads.map(|thread| thread.describe(false)).filter(|info| {
            let in_folder = cwd.is_null() || *cwd == info["cwd"] || items(cwd).any(|cwd| *cwd == info["cwd"]);
            let found =
                ["name", "preview"].iter().any(|key| info[key].as_str().is_some_and(|text| text.contains(search)));
            let parent = |id: &&Value| Some(&self.world.threads.get(id.as_str()?)?.info["parentThreadId"]);
            let related = match &self.params["ancestorThreadId"] {
                Value::Null => info["parentThreadId"] == self.params["parentThreadId"],
                ancestor => std::iter::successors(Some(&info["parentThreadId"]), parent).any(|id| id == ancestor),
            };
            in_folder && found && related
        });
        page(listed.collect(), self.params)
    }

    fn update_settings(&mut self) -> Result<()> {
        let params = self.params;
        let settings = &mut self.loaded()?.settings;
        if settings.update(params) {
            let changed = json!({"threadSettings": settings.wire});
            self.world.notify(self.thread_id(), "thread/settings/updated", changed);
        }
        Ok(())
    }

    fn start_turn(&mut self) -> Result {
        let input = &self.params["input"];
        // On a busy thread this is a steer, and nothing in the reply says so.
        if let Some(live) = &mut self.loaded()?.live {
            live.steers.push(input.clone());
            live.steered.notify_one();
            return Ok(json!({"turn": view(&live.turn, "notLoaded")}));
        }
        let story = self.fake.script.take(&text_of(input)).map_err(|mistake| self.mistake(mistake))?;
        self.update_settings()?;
        let message = json!({"content": input, "clientId": self.params["clientUserMessageId"]});
        Ok(json!({"turn": self.replace_turn(Kind::Prompt(message), story)}))
    }

    fn review(&mut self) -> Result {
        self.loaded()?;
        let target = &self.params["target"];
        let text = |key: &str| target[key].as_str().unwrap_or_default();
        let subject = match text("type") {
            "custom" => text("instructions").to_owned(),
            "baseBranch" => format!("changes against '{}'", text("branch")),
            "commit" => format!("commit {}", text("sha")),
            _ => "current changes".to_owned(),
        };
        let story = self.fake.script.take(&subject).map_err(|mistake| self.mistake(mistake))?;
        Ok(json!({"turn": self.replace_turn(Kind::Review(subject), story), "reviewThreadId": self.thread_id()}))
    }

    fn replace_turn(&mut self, kind: Kind, story: Story) -> Value {
        let thread_id = self.thread_id();
        self.world.end_turn(thread_id, "interrupted", Value::Null);
        player::start(self.fake, self.world, thread_id, kind, story)
    }

    fn steer(&mut self) -> Result {
        let (input, expected) = (&self.params["input"], self.params["expectedTurnId"].as_str().unwrap_or_default());
        let live = self.loaded()?.live.as_mut().ok_or("no active turn to steer")?;
        if let Some(kind) = live.unsteerable {
            let message = format!("cannot steer a {kind} turn");
            let data = json!({"message": message, "codexErrorInfo": {"activeTurnNotSteerable": {"turnKind": kind}}});
            return Err(Refusal { data: Some(data), ..message.into() });
        }
        if live.started_id != expected {
            return Err(format!("expected active turn id `{expected}` but found `{}`", live.started_id).into());
        }
        if items(input).len() == 0 {
            return Err("input must not be empty".into());
        }
        live.steers.push(input.clone());
        live.steered.notify_one();
        Ok(json!({"turnId": expected}))
    }

    fn interrupt(&mut self) -> Result {
        let (thread_id, named) = (self.thread_id(), self.params["turnId"].as_str().unwrap_or_default());
        let live = self.loaded()?.live.as_ref().ok_or("no active turn to interrupt")?;
        if !named.is_empty() && live.started_id != named {
            return Err(format!("expected active turn id {named} but found {}", live.started_id).into());
        }
        let turn_id = live.turn["id"].as_str().unwrap_or_default().to_owned();
        self.world.report_usage(thread_id, &turn_id, None);
        self.world.end_turn(thread_id, "interrupted", Value::Null);
        Ok(json!({}))
    }
}
