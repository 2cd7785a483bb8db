//! Calls that a replay answers whenever they come, and never waits for: those that only read, tidy up or sign in.
//! How many of them a client makes, and when, depends on timing, on the machine and on this crate's release.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Body, Entry, Side, checkout_sought, is_reply, script_name};

#[derive(Clone)]
pub(super) struct Lookup {
    pub(super) call: Entry,
    pub(super) reply: Body,
    pub(super) answered: bool,
}

pub(super) fn includes(frame: &Value) -> bool {
    let reads = frame["method"].as_str().is_some_and(|method| method.ends_with("/read") || method.ends_with("/list"));
    reads || checkout_sought(frame).is_some() || stock_result(frame).is_some()
}

/// For this crate's own calls, which an older transcript may lack.
pub(super) fn stock_result(frame: &Value) -> Option<Value> {
    let params = &frame["params"];
    Some(match frame["method"].as_str()? {
        "account/read" => json!({"account": null, "requiresOpenaiAuth": false}),
        // A key is taken from the environment, if it has one.
        "account/login/start" if params["type"] == "apiKey" => json!({"type": "apiKey"}),
        "config/read" => json!({"config": {}, "origins": {}}),
        "configRequirements/read" => json!({"requirements": null}),
        "command/exec" if script_name(frame).is_some_and(|name| name != "find-checkout") => {
            json!({"exitCode": 0, "stdout": "", "stderr": ""})
        }
        "fs/createDirectory" if params["path"].as_str().is_some_and(|path| path.starts_with("{{codex_home}}")) => {
            json!({})
        }
        "thread/inject_items" if params["items"][0]["role"] == "developer" => json!({}),
        "model/list" if params["limit"] == 1000 => json!({"data": []}),
        "skills/extraRoots/set" => json!({}),
        "windowsSandbox/readiness" => json!({"status": "ready"}),
        "experimentalFeature/list" | "hooks/list" | "skills/list" => json!({"data": []}),
        "thread/backgroundTerminals/clean" => json!({}),
        "thread/list" if params["ancestorThreadId"].is_string() => json!({"data": []}),
        "thread/unsubscribe" => json!({"status": "unsubscribed"}),
        _ => return None,
    })
}

/// Takes the look-ups and their replies out of a transcript. They come in the order of their calls.
pub(super) fn take_out(entries: &mut Vec<Entry>) -> Vec<Lookup> {
    let (mut calls, mut lookups) = (HashMap::new(), Vec::new());
    entries.retain(|entry| {
        let frame = entry.body.frame();
        if entry.from == Side::Client && includes(frame) {
            calls.insert(frame["id"].to_string(), entry.clone());
        } else if entry.from == Side::Codex
            && is_reply(frame)
            && let Some(call) = calls.remove(&frame["id"].to_string())
        {
            lookups.push(Lookup { call, reply: entry.body.clone(), answered: false });
        } else {
            return true;
        }
        false
    });
    lookups.sort_by_key(|lookup| lookup.call.line);
    lookups
}
