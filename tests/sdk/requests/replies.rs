//! Replies to all ten of Codex's requests, against the schema of the installed Codex.

use std::{fs, path::Path};

use codex_agent::{
    Client, Decision,
    policy::{self, Credentials, Kind},
    protocol::{ChatgptAuthTokensRefreshParams, ChatgptAuthTokensRefreshResponse},
    testing::{Answer, FakeCodex, PINNED_VERSION, RealCodex},
};
use futures::future::BoxFuture;
use serde_json::{Value, json};

/// A method, the name of its types in the schema, and its params.
fn requests() -> Vec<(&'static str, &'static str, Value)> {
    let item = |mut params: Value| {
        let ids = json!({ "threadId": "$THREAD", "turnId": "$TURN", "itemId": "item", "startedAtMs": 0 });
        params.as_object_mut().unwrap().extend(ids.as_object().unwrap().clone());
        params
    };
    let command = |params| ("item/commandExecution/requestApproval", "CommandExecutionRequestApproval", item(params));
    let mcp = |mut params: Value| {
        (params["serverName"], params["message"]) = ("db".into(), "Well?".into());
        ("mcpServer/elicitation/request", "McpServerElicitationRequest", item(params))
    };
    let empty_form = json!({ "type": "object", "properties": {} });
    let approval = json!({ "codex_approval_kind": "mcp_tool_call", "persist": ["session", "always"] });
    let permissions = json!({ "network": { "enabled": true }, "fileSystem": { "write": ["/data"] } });
    let questions = json!([{ "id": "q", "header": "", "question": "Which?" }]);
    vec![
        command(json!({ "command": "ls", "proposedExecpolicyAmendment": ["ls"] })),
        command(json!({ "networkApprovalContext": { "host": "example.com", "protocol": "https" },
            "proposedNetworkPolicyAmendments": [{ "action": "allow", "host": "example.com" }] })),
        ("item/fileChange/requestApproval", "FileChangeRequestApproval", item(json!({}))),
        (
            "item/permissions/requestApproval",
            "PermissionsRequestApproval",
            item(json!({ "cwd": "/", "permissions": permissions })),
        ),
        (
            "item/tool/requestUserInput",
            "ToolRequestUserInput",
            item(json!({ "isBlocking": true, "questions": questions })),
        ),
        mcp(json!({ "mode": "form", "requestedSchema": empty_form, "_meta": approval })),
        mcp(json!({ "mode": "form", "requestedSchema": empty_form })),
        mcp(json!({ "mode": "url", "url": "https://example.com", "elicitationId": "e" })),
        ("item/tool/call", "DynamicToolCall", item(json!({ "callId": "call", "tool": "absent", "arguments": {} }))),
        (
            "applyPatchApproval",
            "ApplyPatchApproval",
            json!({ "conversationId": "$THREAD", "callId": "call", "fileChanges": {} }),
        ),
        (
            "execCommandApproval",
            "ExecCommandApproval",
            json!({ "conversationId": "$THREAD", "callId": "call", "command": ["ls"], "cwd": "/", "parsedCmd": [] }),
        ),
        ("account/chatgptAuthTokens/refresh", "ChatgptAuthTokensRefresh", json!({ "reason": "unauthorized" })),
        ("attestation/generate", "AttestationGenerate", json!({})),
    ]
}

struct FreshTokens;

impl Credentials for FreshTokens {
    fn refresh_tokens(
        &self,
        _: ChatgptAuthTokensRefreshParams,
    ) -> BoxFuture<'_, Option<ChatgptAuthTokensRefreshResponse>> {
        Box::pin(async { Some(ChatgptAuthTokensRefreshResponse::new("dummy-token", "dummy-account")) })
    }
}

/// The reply to one request, in a session that has no policy or one that always makes `decision`.
async fn reply(method: &str, params: &Value, decision: Option<Decision>) -> Answer {
    let fake = FakeCodex::new().turn(|t| t.asks(method, params.clone()));
    let mut client = Client::builder();
    if decision.as_ref().is_some_and(Decision::grants) {
        client = client.credentials(FreshTokens);
    }
    let mut session = client.connect(fake.transport()).await.unwrap().session(".");
    if let Some(decision) = decision {
        session = session.policy(policy::from_fn(move |request| {
            let answers = request.kind() == Kind::Questions && decision.grants();
            std::future::ready(if answers { Decision::answers([("q", "this")]) } else { decision.clone() })
        }));
    }
    session.start().await.unwrap().run("Go.").start().await.unwrap().detach().finished().await;
    fake.answers().pop().unwrap_or_else(|| panic!("{method} got no reply"))
}

#[track_caller]
fn assert_valid(schemas: &Path, name: &str, value: &Value) {
    let schema = serde_json::from_slice(&fs::read(schemas.join(format!("{name}.json"))).unwrap()).unwrap();
    jsonschema::validate(&schema, value).unwrap_or_else(|error| panic!("{value} is not a {name}: {error}"));
}

#[tokio::test]
async fn each_reply_is_valid_grants_only_when_allowed_and_never_persists() {
    let real = RealCodex::builder().version(PINNED_VERSION).start().await.unwrap();
    let schemas = real.outside();
    let mut generate = real.command(real.program());
    assert!(
        generate.args(["app-server", "generate-json-schema", "--out"]).arg(schemas).output().unwrap().status.success()
    );

    let refusals = [
        json!({ "decision": "decline" }),
        json!({ "decision": "cancel" }),
        json!({ "decision": "abort" }),
        json!({ "decision": { "denied": { "rejection": "denied by the application's policy" } } }),
        json!({ "permissions": {}, "scope": "turn" }),
        json!({ "answers": {} }),
        json!({ "action": "decline" }),
        json!({ "action": "cancel" }),
    ];
    for (method, name, params) in requests() {
        assert_valid(schemas, &format!("{name}Params"), &params);
        for decision in
            [None, Some(Decision::Deny), Some(Decision::Cancel), Some(Decision::Allow), Some(Decision::AllowForSession)]
        {
            // An unregistered tool and an attestation have nothing to give, whatever is decided.
            let granted = decision.as_ref().is_some_and(Decision::grants)
                && !matches!(name, "DynamicToolCall" | "AttestationGenerate");
            let context = format!("{method} under {decision:?}");
            let Ok(result) = reply(method, &params, decision).await.reply else {
                assert!(!granted && params.get("threadId").or(params.get("conversationId")).is_none(), "{context}");
                continue;
            };
            assert_valid(schemas, &format!("{name}Response"), &result);
            assert_eq!(refusals.contains(&result) || result["success"] == false, !granted, "{context}: {result}");
            let text = result.to_string().to_lowercase();
            assert!(!text.contains("amendment") && !text.contains("persist"), "{context}: {result}");
        }
    }
}
