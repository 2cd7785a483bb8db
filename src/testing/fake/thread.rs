//! One of the fake's threads, and its history as the wire shows it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    settings::Settings,
    world::{Live, NOW},
};
use crate::event::Usage;

pub(super) const CONTEXT_WINDOW: u64 = 258_400;

pub(super) struct Thread {
    /// A `Thread`, without its turns.
    pub(super) info: Value,
    pub(super) settings: Settings,
    /// The connection that has it loaded.
    pub(super) peer: Option<u64>,
    pub(super) subscribed: bool,
    pub(super) archived: bool,
    /// A `ThreadGoal`, or null.
    pub(super) goal: Value,
    pub(super) turns: Vec<Value>,
    pub(super) reverts: u64,
    /// Reading its turns has made Codex store it, even if it has none. Such a thread is not listed.
    pub(super) was_read: bool,
    pub(super) live: Option<Live>,
    /// The total and the last request's, as input and output tokens.
    pub(super) usage: Option<[Usage; 2]>,
    /// What `usage` was before each turn, by the turn's id.
    pub(super) usage_before: BTreeMap<String, Option<[Usage; 2]>>,
    /// Host tools, as `name` or `namespace.name`.
    pub(super) tools: Vec<String>,
    /// What was allowed for the session.
    pub(super) grants: BTreeSet<String>,
    /// Commands that still run, each with its turn's id.
    pub(super) background: Vec<(String, Value)>,
}

impl Thread {
    pub(super) fn new(id: &str, version: &str, peer: u64, settings: Settings) -> Self {
        let info = json!({
            "id": id, "sessionId": id, "forkedFromId": null, "parentThreadId": null, "preview": "", "name": null,
            "ephemeral": false, "projectId": null, "createdAt": NOW, "updatedAt": NOW, "status": {"type": "idle"},
            "cliVersion": version, "source": "vscode", "agentNickname": null,
        });
        Self {
            info,
            settings,
            peer: Some(peer),
            subscribed: true,
            archived: false,
            goal: Value::Null,
            turns: Vec::new(),
            reverts: 0,
            was_read: false,
            live: None,
            usage: None,
            usage_before: BTreeMap::new(),
            tools: Vec::new(),
            grants: BTreeSet::new(),
            background: Vec::new(),
        }
    }

    /// Codex stores a thread when its first turn starts.
    pub(super) fn is_stored(&self) -> bool {
        self.info["ephemeral"] != true && (self.history().next().is_some() || self.reverts > 0)
    }

    pub(super) fn history(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.turns.iter().chain(self.live.iter().map(|live| &live.turn))
    }

    pub(super) fn describe(&self, with_turns: bool) -> Value {
        let mut info = self.info.clone();
        for key in ["cwd", "model", "modelProvider"] {
            info[key] = self.settings.wire[key].clone();
        }
        info["turns"] = self.history().filter(|_| with_turns).map(|turn| view(turn, "full")).collect();
        info
    }

    /// The reply to a start, a resume or a fork.
    pub(super) fn opened(&self, with_turns: bool) -> Value {
        let wire = &self.settings.wire;
        let mut reply = json!({"thread": self.describe(with_turns), "sandbox": wire["sandboxPolicy"], "reasoningEffort": wire["effort"]});
        for key in [
            "cwd",
            "model",
            "modelProvider",
            "serviceTier",
            "approvalPolicy",
            "approvalsReviewer",
            "activePermissionProfile",
        ] {
            reply[key] = wire[key].clone();
        }
        reply
    }

    pub(super) fn add_usage(&mut self, request: Option<Usage>) -> Option<Value> {
        if let Some(request) = request {
            let [total, _] = self.usage.unwrap_or_default();
            self.usage = Some([total + request, request]);
        }
        let [total, last] = self.usage?.map(tokens);
        Some(json!({"total": total, "last": last, "modelContextWindow": CONTEXT_WINDOW}))
    }
}

pub(super) fn tokens(usage: Usage) -> Value {
    json!({
        "totalTokens": usage.total_tokens, "inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens,
        "cachedInputTokens": usage.cached_input_tokens, "cacheWriteInputTokens": usage.cache_write_tokens,
        "reasoningOutputTokens": usage.reasoning_tokens,
    })
}

/// A turn with all of its items (`full`), its prompt and its answer (`summary`), or none (`notLoaded`).
pub(super) fn view(turn: &Value, items_view: &str) -> Value {
    let mut shown = turn.clone();
    shown["itemsView"] = items_view.into();
    match items_view {
        "full" => {}
        "summary" => {
            let prompt = items(&turn["items"]).find(|item| item["type"] == "userMessage");
            shown["items"] = prompt.into_iter().chain(final_message(turn)).cloned().collect();
        }
        _ => shown["items"] = json!([]),
    }
    shown
}

pub(super) fn final_message(turn: &Value) -> Option<&Value> {
    items(&turn["items"]).rfind(|item| item["type"] == "agentMessage" && item["phase"] != "commentary")
}

pub(super) fn items(array: &Value) -> std::slice::Iter<'_, Value> {
    array.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// The text in a list of inputs or of a tool's results.
pub(super) fn text_of(parts: &Value) -> String {
    items(parts).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}
