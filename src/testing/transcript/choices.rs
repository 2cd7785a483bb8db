//! The part of a client's frame that the application chose. The rest is this crate's, and changes between releases.

use serde_json::{Map, Value};

use super::{checkout_sought, is_reply, writable_folders};

/// Of the calls that open a thread or start a turn.
#[rustfmt::skip]
const SETTINGS: [&str; 18] = [
    "threadId", "lastTurnId", "input", "cwd", "ephemeral", "developerInstructions", "baseInstructions",
    "model", "modelProvider", "effort", "summary", "personality", "serviceTier", "serviceTierForTurn",
    "approvalPolicy", "sandboxPolicy/type", "sandboxPolicy/networkAccess", "collaborationMode/mode",
];

pub(super) fn of(mut frame: Value) -> Value {
    if is_reply(&frame) {
        return of_answer(frame);
    }
    if let Some(folder) = checkout_sought(&frame) {
        return folder.clone();
    }
    let Some(method) = frame["method"].as_str() else { return frame };
    let params = &frame["params"];
    match method {
        "initialize" | "account/read" | "configRequirements/read" => Value::Null,
        "config/read" | "hooks/list" | "skills/list" => pick(params, &["cwd", "cwds"]).into(),
        "thread/list" | "thread/turns/list" | "model/list" | "experimentalFeature/list" => {
            pick(params, &["threadId", "ancestorThreadId", "cursor", "cwd", "searchTerm", "archived", "itemsView"])
                .into()
        }
        "thread/start" | "thread/resume" | "thread/fork" | "thread/settings/update" | "turn/start" => {
            let mut chosen = pick(params, &SETTINGS);
            chosen.insert("sandboxPolicy.writableRoots".into(), writable_folders(params).into());
            // Schemas are spelled by this crate and by schemars.
            let tools = params["dynamicTools"].as_array();
            chosen.extend(tools.map(|all| ("tools".into(), all.iter().map(|tool| tool["name"].clone()).collect())));
            chosen.extend(params["outputSchema"].is_object().then(|| ("outputSchema".into(), true.into())));
            chosen.into()
        }
        // The ids of the calls that carry untrusted text are random.
        "thread/inject_items" if params["items"][0]["call_id"].is_string() => {
            let items = params["items"].as_array().into_iter().flatten();
            items.map(|item| Value::from(pick(item, &["arguments", "output"]))).collect()
        }
        _ => frame["params"].take(),
    }
}

/// The words of a refusal may be this crate's.
fn of_answer(mut frame: Value) -> Value {
    match frame.get_mut("result").map(Value::take) {
        Some(result) if result["success"] == false => pick(&result, &["success"]).into(),
        Some(result) => result,
        None => "an error".into(),
    }
}

fn pick(object: &Value, paths: &[&str]) -> Map<String, Value> {
    let found = |path: &&str| Some((path.replace('/', "."), object.pointer(&format!("/{path}"))?.clone()));
    paths.iter().filter_map(found).collect()
}
