//! Codex's requests on their way to a policy and back, judged by what then happens.

#[cfg(unix)]
mod attempts;
#[cfg(unix)]
mod effects;
#[cfg(target_os = "linux")]
mod examples;
#[cfg(unix)]
mod partial;
mod replies;

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use codex_agent::{
    Client, Decision, ErrorKind, Event, Policy, Request, Status,
    policy::{self, Action, ChangeKind, Kind, Rule},
    testing::{Edit, Exec, FakeCodex, RealCodex, Story},
};
use futures::StreamExt;
use serde_json::{Value, json};

/// A policy that notes each request, and then decides as `decide` says.
fn noting(decide: impl Fn(&Request) -> Decision + Send + Sync + 'static) -> (Rule, Arc<Mutex<Vec<Request>>>) {
    let seen = Arc::<Mutex<Vec<Request>>>::default();
    let notes = seen.clone();
    let policy = policy::from_fn(move |request| {
        notes.lock().unwrap().push(request.clone());
        std::future::ready(decide(&request))
    });
    (policy, seen)
}

#[cfg(unix)]
#[tokio::test]
async fn a_request_has_what_a_policy_needs_joined_in() {
    use attempts::{Attempt, asking_codex};
    let real = asking_codex().await;
    let (repo, outside) = (real.workspace(), real.outside());
    fs::write(repo.join("a"), "old\n").unwrap();
    let permissions = json!({ "file_system": { "write": [outside] }, "network": { "enabled": true } });
    let wider = attempts::with_permissions("ls", permissions);
    let (typing, _) = Attempt::Stdin.play(&real, "typed");
    real.script().turn(|_| {
        typing
            .asks_to_run(Exec::new(r#"grep "it's" a\ b | wc -l"#).in_dir("../outside").because("to count"))
            .calls_raw("exec_command", wider)
            .patches([Edit::rename("a", "../outside/b", "old", "new")])
            .calls_mcp_tool("marks", "form", json!({ "n": 1 }))
    });
    let leads_on = |request: &Request| request.kind() == Kind::McpTool || request.summary().contains("): head -n1");
    let (policy, seen) = noting(move |request| if leads_on(request) { Decision::Allow } else { Decision::Deny });
    let client = real.client().spawn().await.unwrap();
    Attempt::Stdin.session(&client, &real).policy(policy).start().await.unwrap().run("Go.").await.unwrap();

    let seen = seen.lock().unwrap();
    let actions = Vec::from_iter(seen.iter().map(Request::action));
    let [
        _,
        Action::Stdin(stdin),
        Action::Command(plain),
        Action::Command(wider),
        Action::Patch(patch),
        Action::McpTool(call),
        Action::Elicitation(form),
    ] = actions.as_slice()
    else {
        panic!("{actions:#?}")
    };
    assert_eq!((&*stdin.text, stdin.terminal.as_deref()), ("typed\n", Some("head -n1 | xargs touch")));
    assert_eq!(
        plain.words,
        Some(vec![vec!["grep".into(), "it's".into(), "a b".into()], vec!["wc".into(), "-l".into()]])
    );
    assert_eq!((plain.cwd.as_deref(), seen[2].reason()), (Some(outside), Some("to count")));
    let extra = wider.permissions.as_ref().unwrap();
    assert_eq!((extra.network, &*extra.write, extra.other.len()), (true, &[outside.to_owned()][..], 0));
    assert!(seen[3].summary().contains(&format!("gains the network, write access to {}", outside.display())));
    let change = &patch.changes.as_ref().unwrap()[0];
    assert_eq!((&change.path, &change.kind), (&repo.join("a"), &ChangeKind::Rename(outside.join("b"))));
    assert!(change.diff.contains("-old\n+new"));
    assert_eq!((&*call.server, call.name.as_deref(), &call.arguments), ("marks", Some("form"), &json!({ "n": 1 })));
    assert_eq!((&*form.message, &form.schema.as_ref().unwrap()["required"]), ("Which name?", &json!(["name"])));
}

#[cfg(unix)]
#[tokio::test]
async fn the_rules_hold_on_real_codex_and_each_decision_names_its_rule_and_reason() {
    let real = RealCodex::builder().start().await.unwrap();
    let repo = real.workspace();
    fs::create_dir(repo.join("src")).unwrap();
    fs::write(repo.join("src/a"), "old\n").unwrap();
    std::os::unix::fs::symlink(real.outside(), repo.join("src/link")).unwrap();
    real.script().turn(|t| {
        t.asks_to_edit("src/b", "text")
            .patches([Edit::rename("src/a", "../outside/a", "old", "new")])
            .asks_to_edit("src/link/c", "text")
            .asks_to_run("cat src/a")
            .asks_to_run("find . -name a -delete")
            .asks_to_run("cat src/a; rm src/a")
    });
    let policy =
        policy::deny_outside(repo).or(policy::allow_edits_in(repo.join("src"))).or(policy::allow_commands(["cat"]));
    let client = real.client().spawn().await.unwrap();
    let session = client.session(repo).policy(policy).start().await.unwrap();
    let events: Vec<_> = session.run("Go.").start().await.unwrap().collect().await;

    let rulings = Vec::from_iter(events.into_iter().filter_map(|event| match event {
        Event::Decided { ruling, .. } => Some(format!("{:?} by {}: {}", ruling.decision, ruling.rule, ruling.reason?)),
        _ => None,
    }));
    let expected = [
        ("Allow by allow_edits_in", "every file is in"),
        ("Deny by deny_outside", "outside/a is outside"),
        ("Deny by deny_outside", "src/link/c is outside"),
        ("Allow by allow_commands", "it matches `cat`"),
        ("Deny by default", "`find . -name a -delete` is not on the list"),
        ("Deny by default", "`rm src/a` is not on the list"),
    ];
    assert_eq!(rulings.len(), expected.len(), "{rulings:#?}");
    for (ruling, (who, why)) in rulings.iter().zip(expected) {
        assert!(ruling.starts_with(who) && ruling.contains(why), "{ruling}");
    }
    assert!(repo.join("src/a").exists() && repo.join("src/b").exists());
    assert_eq!(fs::read_dir(real.outside()).unwrap().count(), 0);
}

/// The requests that a policy sees of one turn on the fake.
async fn seen_on_the_fake(story: impl FnOnce(Story) -> Story) -> Vec<Request> {
    let fake = FakeCodex::new().turn(story);
    let (policy, seen) = noting(|_| Decision::Deny);
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    client.session(".").policy(policy).start().await.unwrap().run("Go.").await.unwrap();
    seen.lock().unwrap().clone()
}

#[tokio::test]
async fn an_mcp_tool_approval_is_told_from_a_form_even_with_no_turn_id_or_tool_name() {
    let started = json!({ "method": "item/started", "params": { "threadId": "$THREAD", "turnId": "$TURN", "startedAtMs": 0,
        "item": { "type": "mcpToolCall", "id": "call", "server": "db", "tool": "drop", "status": "inProgress", "arguments": {} } } });
    let form = |meta: Value, fields: Value| {
        json!({ "threadId": "$THREAD", "turnId": null, "serverName": "db", "mode": "form", "message": "Allow?",
            "_meta": meta, "requestedSchema": { "type": "object", "properties": fields } })
    };
    let marked = json!({ "codex_approval_kind": "mcp_tool_call", "tool_params": {} });
    let forms = [
        form(marked.clone(), json!({})),
        form(Value::Null, json!({})),
        // A server can mark a form of its own.
        form(marked, json!({ "password": { "type": "string" } })),
        form(json!({ "codex_approval_kind": "mcp_tool_call", "tool_name": "list" }), json!({})),
    ];
    let ask = |story: Story, form| story.asks("mcpServer/elicitation/request", form);
    let seen = seen_on_the_fake(|t| forms.into_iter().fold(t.sends(started), ask)).await;

    assert_eq!(seen[0].summary(), "call drop on the MCP server db: {}");
    let kinds = Vec::from_iter(seen.iter().map(Request::kind));
    assert_eq!(kinds, [Kind::McpTool, Kind::Elicitation, Kind::Elicitation, Kind::Elicitation]);
}

#[tokio::test]
async fn a_tools_grant_for_the_session_covers_no_other_tool_or_server() {
    let fake = FakeCodex::new().turn(|t| {
        let calls = [("db", "read", 1), ("db", "read", 2), ("db", "drop", 3), ("web", "read", 4)];
        calls.into_iter().fold(t, |t, (server, tool, n)| t.calls_mcp_tool(server, tool, json!({ "n": n })))
    });
    let (policy, seen) = noting(|_| Decision::AllowForSession);
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    client.session(".").policy(policy).start().await.unwrap().run("Go.").await.unwrap();
    let asked = Vec::from_iter(seen.lock().unwrap().iter().map(|request| match request.action() {
        Action::McpTool(call) => call.arguments["n"].clone(),
        other => panic!("{other:?}"),
    }));
    assert_eq!((asked, fake.answers().len()), (vec![json!(1), json!(3), json!(4)], 4));
}

#[tokio::test]
async fn a_patch_whose_item_never_came_has_unknown_paths() {
    let params = json!({ "threadId": "$THREAD", "turnId": "$TURN", "itemId": "lost", "startedAtMs": 0 });
    let seen = seen_on_the_fake(|t| t.asks("item/fileChange/requestApproval", params)).await;
    assert!(matches!(seen[0].action(), Action::Patch(patch) if patch.paths().is_none()));
    assert_eq!(policy::deny_outside(Path::new("/")).decide(seen[0].clone()).await, Decision::Deny);
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_an_error_and_the_request_stays_parked() {
    let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    let fake = FakeCodex::new()
        .turn(|t| t.asks_to_run("ls").asks_user("Which?", ["a"]).asks_to_fill_form("db", "Who?", schema));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.session(".").policy(policy::ask()).start().await.unwrap();
    let run = session.run("Go.").start().await.unwrap();
    let misfits = [
        (vec![Decision::answers([("question", "a")])], "allow it or deny it"),
        (vec![Decision::Allow, Decision::answers([("other", "a")])], "by their ids: `question`"),
        (vec![Decision::Allow, Decision::Form(json!({ "age": 1 }))], "requires `name`"),
    ];
    let handle = run.handle();
    for (decisions, remedy) in misfits {
        assert_eq!(handle.wait().await, Status::Blocked);
        let id = handle.pending()[0].id().clone();
        for decision in decisions {
            let error = handle.answer(&id, decision).unwrap_err();
            assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(remedy), "{error}");
        }
        handle.answer(&id, Decision::Deny).unwrap();
    }
    assert_eq!(run.await.unwrap().denied().len(), 3);
}

#[tokio::test]
async fn a_policys_decision_that_does_not_fit_denies_and_says_why() {
    let fake = FakeCodex::new().turn(|t| t.asks_user("Which?", ["a"]));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.session(".").policy(noting(|_| Decision::Allow).0).start().await.unwrap();
    let outcome = session.run("Go.").await.unwrap();
    assert!(outcome.denied()[0].ruling.reason.as_ref().unwrap().contains("doesn't fit"));
    assert_eq!(fake.answers()[0].reply, Ok(json!({ "answers": {} })));
}
