//! Frames of newer and older versions of Codex, and malformed ones.

use codex_agent::protocol::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn round_trip<T: DeserializeOwned + Serialize>(sent: &Value) -> T {
    let decoded = serde_json::from_str(&sent.to_string()).unwrap();
    assert_eq!(&serde_json::to_value(&decoded).unwrap(), sent);
    decoded
}

fn error_of<T: DeserializeOwned>(sent: &Value) -> String {
    serde_json::from_str::<T>(&sent.to_string()).err().unwrap_or_else(|| panic!("{sent} decoded")).to_string()
}

fn command() -> Value {
    json!({"type": "commandExecution", "id": "c", "command": "ls", "cwd": "/w", "status": "completed", "commandActions": []})
}

#[test]
fn unknown_fields_values_and_tags_survive_at_any_depth() {
    let frame = json!({"method": "turn/completed", "params": {"threadId": "t", "new": 1, "turn": {
        "id": "u",
        "status": "evaporated",
        "error": {"message": "m", "codexErrorInfo": {"moonPhase": {"full": true}}},
        "items": [
            {"type": "hologram", "id": "h", "status": "declined", "beams": [1.5, null]},
            {"type": "fileChange", "id": "f", "status": "melting", "changes": [
                {"path": "/a", "diff": "", "kind": {"type": "chmod", "mode": 493}},
                {"path": "/b", "diff": "", "kind": {"type": "add", "new": {"deep": [null]}}},
            ]},
        ],
    }}});
    let ServerNotification::TurnCompleted(completed) = round_trip(&frame) else { panic!() };
    assert_eq!(completed.extra.get("new"), Some(&json!(1)));
    assert_eq!(completed.turn.status, TurnStatus::Unknown("evaporated".into()));
    let [hologram @ ThreadItem::Unknown(_), edit @ ThreadItem::FileChange(_)] = &completed.turn.items[..] else {
        panic!()
    };
    assert_eq!((hologram.id(), hologram.status(), hologram.category()), ("h", Some(ItemStatus::Declined), None));
    assert_eq!((edit.id(), edit.status(), edit.category()), ("f", Some(ItemStatus::Unknown), Some(Category::Edit)));
}

#[test]
fn a_union_of_strings_and_objects_keeps_every_other_form_raw() {
    let known = json!({"httpConnectionFailed": {"httpStatusCode": 401, "new": 1}});
    assert!(
        matches!(round_trip(&known), CodexErrorInfo::HttpConnectionFailed(info) if info.http_status_code == Some(401))
    );
    for form in [json!("new"), json!({"serverOverloaded": {"for": 3}}), json!({"httpConnectionFailed": {}, "new": 1})] {
        assert_eq!(round_trip::<CodexErrorInfo>(&form), CodexErrorInfo::Unknown(form));
    }
}

#[test]
fn a_string_enum_that_gained_a_variant_with_data_still_decodes() {
    let status: TurnStatus = serde_json::from_str(r#"{"paused": {"by": "user"}}"#).unwrap();
    assert_eq!(status, TurnStatus::Unknown(r#"{"paused":{"by":"user"}}"#.into()));
}

#[test]
fn messages_name_their_thread_and_turn_even_when_unknown() {
    let ids = |method: &str, params: Value| {
        let request: ServerRequest = round_trip(&json!({"method": method, "params": params}));
        assert_eq!(request.method(), method);
        format!("{} {}", request.thread_id().unwrap_or("-"), request.turn_id().unwrap_or("-"))
    };
    assert_eq!(ids("new", json!({"threadId": "t", "turnId": "u"})), "t u");
    assert_eq!(ids("new", json!({"thread": {"id": "t"}, "turn": {"id": "u"}})), "t u");
    assert_eq!(ids("new", json!([1])), "- -");
    assert_eq!(ids("applyPatchApproval", json!({"conversationId": "t", "callId": "c", "fileChanges": {}})), "t -");
    for mode in ["form", "new"] {
        let params = json!({"mode": mode, "threadId": "t", "turnId": "u", "serverName": "s", "message": "", "requestedSchema": {}});
        assert_eq!(ids("mcpServer/elicitation/request", params), "t u");
    }
    let bare: ServerNotification = serde_json::from_str(r#"{"method": "new", "emittedAtMs": 1}"#).unwrap();
    assert_eq!(bare, ServerNotification::Unknown { method: "new".into(), params: Value::Null });
}

#[test]
fn a_malformed_known_item_is_an_error_that_names_the_field() {
    for (field, value) in [("command", json!(["ls"])), ("status", json!(3)), ("id", Value::Null), ("type", json!(1))] {
        let mut item = command();
        item[field] = value;
        let frame = json!({"method": "item/started", "params": {"threadId": "t", "turnId": "u", "item": item}});
        let error = error_of::<ServerNotification>(&frame);
        assert!(error.starts_with(&format!("item: {field}: expected a string")), "{error}");
    }
    assert!(error_of::<ServerNotification>(&json!({"method": "turn/completed"})).contains("params"));
}

#[test]
fn ids_statuses_commands_paths_and_safety_settings_are_never_defaulted() {
    fn each_is_required<T: DeserializeOwned + Serialize>(whole: Value, fields: &[&str]) {
        round_trip::<T>(&whole);
        for field in fields {
            let mut part = whole.clone();
            part.as_object_mut().unwrap().remove(*field);
            assert!(error_of::<T>(&part).contains(&format!("missing field `{field}`")));
        }
    }
    each_is_required::<ThreadItem>(command(), &["type", "id", "command", "cwd", "status"]);
    each_is_required::<ThreadItem>(
        json!({"type": "fileChange", "id": "f", "status": "failed", "changes": []}),
        &["changes"],
    );
    each_is_required::<ExecCommandApprovalParams>(
        json!({"callId": "c", "conversationId": "t", "command": ["ls"], "cwd": "/", "parsedCmd": []}),
        &["command"],
    );
    each_is_required::<GranularAskForApproval>(
        json!({"mcp_elicitations": true, "rules": true, "sandbox_approval": true}),
        &["mcp_elicitations", "rules", "sandbox_approval"],
    );
}

#[test]
fn a_missing_or_null_list_flag_or_timestamp_reads_as_blank() {
    let started = json!({"threadId": "t", "turnId": "u", "item": {"type": "userMessage", "id": "m", "content": null}});
    let started: ItemStartedNotification = serde_json::from_value(started).unwrap();
    assert_eq!(started.started_at_ms, 0);
    assert!(matches!(started.item, ThreadItem::UserMessage(message) if message.content.is_empty()));
    let error = json!({"threadId": "t", "turnId": "u", "error": {"message": "m"}});
    assert!(!serde_json::from_value::<ErrorNotification>(error).unwrap().will_retry);
}

#[test]
fn any_order_and_spelling_of_members_decodes_the_same() {
    let tag_first = r#"{"method":"item/completed","params":{"threadId":"t","turnId":"u","item":
        {"type":"commandExecution","id":"c","command":"ls","cwd":"/w","status":"completed","new":[1],
         "commandActions":[{"type":"unknown","command":"ls"}]}}}"#;
    let tag_last = r#"{ "params" : {"item":{"new":[1],"commandActions":[{"command":"ls","type":"unknown"}],
        "status":"c\u006fmpleted","cwd":"\/w","\u0074ype":"commandExecution","command":"ls","id":"c"},
        "turnId":"u","threadId":"t"}, "method":"item\/completed" }"#;
    let [first, last] = [tag_first, tag_last].map(|frame| serde_json::from_str::<ServerNotification>(frame).unwrap());
    assert_eq!(first, last);
    let ServerNotification::ItemCompleted(completed) = last else { panic!() };
    assert_eq!(
        (completed.item.status(), completed.item.category()),
        (Some(ItemStatus::Completed), Some(Category::Execute))
    );
}

#[test]
fn frames_of_codex_0_152_decode() {
    let thread = r#"{"method":"thread/started","params":{"thread":{"id":"t","extra":null,"sessionId":"t",
        "forkedFromId":null,"parentThreadId":null,"preview":"","ephemeral":false,"section":null,"sectionEnteredAt":null,
        "projectId":null,"historyMode":"paginated","modelProvider":"scripted","createdAt":1798917253,"updatedAt":1798917253,
        "recencyAt":1798917253,"status":{"type":"idle"},"path":"/home/rollout.jsonl","cwd":"/repo","cliVersion":"0.152.0",
        "source":"vscode","canAcceptDirectInput":true,"threadSource":null,"agentNickname":null,"agentRole":null,
        "gitInfo":null,"name":null,"turns":[]}},"emittedAtMs":1798917253010}"#;
    let turn = r#"{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"u","items":[{"type":"agentMessage",
        "id":"m","text":"ok","phase":null,"memoryCitation":null,"delivery":null}],"itemsView":"summary","status":"completed",
        "error":null,"startedAt":1798917253,"completedAt":1798917253,"durationMs":282}},"emittedAtMs":1798917253298}"#;
    let [thread, turn] = [thread, turn].map(|frame| serde_json::from_str::<ServerNotification>(frame).unwrap());
    assert_eq!((thread.thread_id(), turn.thread_id(), turn.turn_id()), (Some("t"), Some("t"), Some("u")));
    assert!(matches!(turn, ServerNotification::TurnCompleted(done) if done.turn.status == TurnStatus::Completed));
}

#[test]
fn json_nested_too_deep_is_an_error() {
    let item = format!(r#"{{"type":"new","deep":{}"#, "[".repeat(100_000));
    let error = serde_json::from_str::<ThreadItem>(&item).unwrap_err();
    assert!(error.to_string().contains("recursion limit"), "{error}");
}
