//! What the types put on the wire and in logs.

use codex_agent::protocol::*;
use serde_json::{Value, json, to_string, to_value};

#[test]
fn params_tell_null_from_absent_where_codex_does() {
    let mut params = ThreadSettingsUpdateParams::new("t");
    for (tier, sent) in [
        (None, json!({"threadId": "t"})),
        (Some(None), json!({"threadId": "t", "serviceTier": null})),
        (Some(Some("fast".into())), json!({"threadId": "t", "serviceTier": "fast"})),
    ] {
        params.service_tier = tier;
        assert_eq!(to_value(&params).unwrap(), sent);
        assert_eq!(serde_json::from_value::<ThreadSettingsUpdateParams>(sent).unwrap(), params);
    }
    assert_eq!(to_value(ThreadSectionMoveParams::new(None, "t")).unwrap(), json!({"sectionId": null, "threadId": "t"}));
}

#[test]
fn a_method_without_params_sends_null() {
    assert_eq!(
        (LogoutAccountParams::METHOD, to_value(LogoutAccountParams::new()).unwrap()),
        ("account/logout", Value::Null)
    );
    assert_eq!(to_value(ThreadStartParams::new()).unwrap(), json!({}));
}

#[test]
fn a_tag_is_written_first_and_extra_members_last() {
    let mut text = TextUserInput::new("hi");
    text.extra.insert("new", 1);
    assert_eq!(to_string(&UserInput::Text(text.clone())).unwrap(), r#"{"type":"text","text":"hi","new":1}"#);
    text.extra.remove("new");
    assert_eq!(text, TextUserInput::new("hi"));
}

#[test]
fn debug_shows_no_secret() {
    const SECRET: &str = "hunter2";
    let mut start = ThreadStartParams::new();
    start.config = Some([("shell_environment_policy.set.KEY".into(), SECRET.into())].into());
    start.extra.insert("newKey", SECRET);
    let mut exec = CommandExecParams::new(vec!["env".into()]);
    exec.env = Some([("KEY".into(), Some(SECRET.into()))].into());
    let shown = format!(
        "{:?}",
        (
            LoginAccountParams::ApiKey(ApiKeyLoginAccountParams::new(SECRET)),
            AmazonBedrockAccessKeysLoginAccountParams::new(SECRET, "region", SECRET),
            LoginAccountParams::Unknown(json!({"type": "passkey", "key": SECRET})),
            ChatgptAuthTokensRefreshResponse::new(SECRET, "account"),
            AttestationGenerateResponse::new(SECRET),
            ToolRequestUserInputAnswer::new(vec![SECRET.into()]),
            ServerRequest::Unknown { method: "new/method".into(), params: json!({"token": SECRET}) },
            start,
            exec,
        )
    );
    assert!(!shown.contains(SECRET), "{shown}");
    assert!(["api_key", "passkey", "newKey", "new/method"].iter().all(|name| shown.contains(name)), "{shown}");
}

#[test]
fn the_types_on_the_hot_path_stay_small() {
    assert_eq!(size_of::<Extra>(), size_of::<usize>());
    assert!(size_of::<ServerNotification>() <= 1024, "{} bytes", size_of::<ServerNotification>());
}
