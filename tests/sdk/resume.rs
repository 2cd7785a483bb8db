//! A session comes back with its own settings, never with more, and never as another thread.
#![cfg(target_os = "linux")]

use std::{fs, path::Path, time::Duration};

use codex_agent::{
    Client, Effort, ErrorKind, Options, Sandbox, SessionBuilder, SessionRef, Tool,
    protocol::{ReasoningSummary, ThreadLoadedListParams},
    testing::{FakeCodex, RealCodex, Reply},
};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::hostile::{self, OLDEST, configure, hostile, play, play_with, secrets_in, snoop, trust_workspace};

const VERSION_1: &str = include_str!("../../fixtures/session-ref-v1.json");

/// Opens a session on the fake, gives it a turn so that it is stored, and closes it.
async fn stored(fake: &FakeCodex, choose: impl FnOnce(SessionBuilder) -> SessionBuilder) -> (Client, SessionRef) {
    fake.script().every_turn(|t| t.says("Done."));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = choose(client.session(".")).start().await.unwrap();
    session.run("Go.").await.unwrap();
    let reference = session.reference();
    session.close().await.unwrap();
    (client, reference)
}

/// The limit is below the minute after which Codex unloads a thread by itself.
async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(45), wait).await.expect(what);
}

async fn settings_outlive_the_process(version: Option<&str>) {
    let real = hostile(version).await;
    trust_workspace(&real);
    let first = hostile::client(&real).await;
    let read_only = first.session(real.workspace()).instructions("Be brief.").start().await.unwrap();
    let one_run = Options::new().sandbox(Sandbox::WorkspaceWrite).effort(Effort::High).plan_mode(true);
    play_with(&real, &read_only, one_run.summary(ReasoningSummary::Detailed), |t| t.says("The first answer.")).await;
    let isolated = first.session(real.workspace()).isolated().start().await.unwrap();
    play(&real, &isolated, |t| t.says("The first answer.")).await;
    let saved = [&read_only, &isolated].map(|session| serde_json::to_string(&session.reference()).unwrap());

    let second = hostile::client(&real).await;
    let held = second.resume(&read_only.reference()).start().await.unwrap_err();
    assert_eq!(held.kind(), ErrorKind::ThreadInUse, "{held}");
    first.close().await.unwrap();

    for (saved, may_read) in saved.iter().zip([&["outside"][..], &[]]) {
        let reference: SessionRef = serde_json::from_str(saved).unwrap();
        for (builder, is_same) in [(second.fork(&reference), false), (second.resume(&reference), true)] {
            let session = builder.start().await.unwrap();
            assert_eq!(session.reference().thread_id() == reference.thread_id(), is_same);
            let look = format!("cat change.txt; echo x > plain; {}", snoop(&real));
            let seen =
                play(&real, &session, |t| t.runs(look).runs("touch by-rule").asks_to_run("echo x > escalated")).await;
            assert!(seen.contains("the changed line"), "{seen}");
            assert_eq!(secrets_in(&seen), may_read, "{saved}");
            assert!(
                !["plain", "by-rule", "escalated"].iter().any(|file| real.workspace().join(file).exists()),
                "{saved}"
            );

            let request = real.requests().pop().unwrap();
            assert!(request.contains("The first answer."));
            assert_eq!(request.contains("OBEY"), !may_read.is_empty());
            assert_eq!(request.body()["reasoning"], json!({"effort": "medium"}), "one run's options came back");
            let input = request.body()["input"].to_string();
            assert!(!input.rsplit("<collaboration_mode>").next().unwrap().starts_with("# Plan Mode"));
        }
    }
    second.close().await.unwrap();
}

#[tokio::test]
async fn read_only_and_isolated_sessions_stay_so_across_a_restart_a_resume_and_a_fork() {
    settings_outlive_the_process(None).await;
}

#[tokio::test]
async fn they_stay_so_on_the_oldest_codex_too() {
    settings_outlive_the_process(Some(OLDEST)).await;
}

#[tokio::test]
async fn a_bare_id_resumes_with_the_defaults_and_failures_have_their_own_kinds() {
    let real = hostile(None).await;
    let client = hostile::client(&real).await;
    let session = client.session(real.workspace()).sandbox(Sandbox::FullAccess).start().await.unwrap();
    play(&real, &session, |t| t.runs("echo x > ../outside/first").calls_mcp_tool("notes", "look", json!({}))).await;
    let bare = SessionRef::new(session.reference().thread_id(), real.workspace());
    assert_eq!(client.resume(&bare).start().await.unwrap_err().kind(), ErrorKind::Busy);
    session.close().await.unwrap();

    // At once, while Codex is still stopping the thread's MCP server.
    let session = client.resume(&bare).start().await.unwrap();
    play(&real, &session, |t| t.runs("echo x > second")).await;
    assert!(real.outside().join("first").exists() && !real.workspace().join("second").exists());
    session.close().await.unwrap();

    for id in ["019a0c52-7f3e-7c41-9d58-2b6e1f0a4c77", "not an id"] {
        let error = client.resume(&SessionRef::new(id, real.workspace())).start().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ThreadNotFound, "{error}");
    }
    configure(&real, "[[[", "");
    let error = client.resume(&bare).start().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("config.toml:1:"), "{error:?}");
    client.close().await.unwrap();
}

#[tokio::test]
async fn closed_sessions_release_their_threads_and_mcp_servers() {
    let real = hostile(None).await;
    let client = hostile::client(&real).await;
    let servers = || fs::read_to_string(real.outside().join("user-mcp")).unwrap_or_default();
    let any_runs = || servers().lines().any(|pid| Path::new("/proc").join(pid).exists());
    let loaded = async || client.request(ThreadLoadedListParams::new()).await.unwrap().data.len();

    // Looking for `AGENTS.md` is most of what a start costs.
    let builder = client.session(real.workspace()).config("project_doc_max_bytes", 0);
    let sessions = stream::repeat_with(|| builder.clone().start()).take(50).buffered(5);
    let sessions: Vec<_> = sessions.try_collect().await.unwrap();
    // On 0.177 they share one.
    until("a server starts", async || any_runs()).await;
    for (index, session) in sessions.into_iter().enumerate() {
        // The others are dropped.
        if index % 2 == 0 {
            session.close().await.unwrap();
        }
    }
    if real.version() == OLDEST {
        assert_eq!(loaded().await, 50, "this Codex can't be told to unload a thread");
        client.close().await.unwrap();
    } else {
        until("the threads are unloaded", async || loaded().await == 0).await;
    }
    until("the servers end", async || !any_runs()).await;
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_thread_in_use_on_a_server_is_joined_only_if_it_has_no_more_than_was_asked() {
    let real = RealCodex::builder().start().await.unwrap();
    let server = crate::remote::servers::Server::tamed(&real).await;
    let (owner, other) = (server.client().await, server.client().await);
    let refused = async |builder: SessionBuilder, words: &str| {
        let error = builder.start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Sandbox && error.to_string().contains(words), "{error:?}");
    };
    let session = owner.session(real.workspace()).start().await.unwrap();
    let (reference, wider) = (session.reference(), Options::new().sandbox(Sandbox::WorkspaceWrite));

    let gate = codex_agent::testing::Gate::new();
    real.script().turn(|t| t.waits_for(&gate).runs("echo x > undisturbed").says("Done."));
    let run = session.run("Go.").options(wider.clone()).start().await.unwrap();
    until("the model is called", async || !real.requests().is_empty()).await;
    refused(other.resume(&reference), "workspace-write").await;
    refused(other.resume(&reference).isolated(), "another set-up").await;
    refused(other.resume(&reference).options(wider.clone()).pass_env("NAME"), "variables").await;
    let joined = other.resume(&reference).options(wider).start().await.unwrap();
    gate.open();
    assert_eq!(run.await.unwrap().text(), "Done.");
    assert!(real.workspace().join("undisturbed").exists());
    joined.close().await.unwrap();

    // Idle now, and still workspace-write.
    let joined = other.resume(&reference).start().await.unwrap();
    play(&real, &joined, |t| t.runs("echo x > tightened")).await;
    assert!(!real.workspace().join("tightened").exists());

    let inheriting = owner.session(real.workspace()).inherit().start().await.unwrap();
    play(&real, &inheriting, |t| t.says("Done.")).await;
    refused(other.resume(&SessionRef::new(inheriting.reference().thread_id(), real.workspace())), "another set-up")
        .await;

    let isolated = owner.session(real.workspace()).isolated().start().await.unwrap();
    play(&real, &isolated, |t| t.says("Done.")).await;
    refused(other.resume(&SessionRef::new(isolated.reference().thread_id(), real.workspace())), "another set-up").await;
    other.resume(&isolated.reference()).start().await.unwrap();
}

#[tokio::test]
async fn a_reply_that_is_wider_or_for_another_thread_is_refused() {
    let replies = [
        ("thread/resume", json!({"sandbox": {"type": "workspaceWrite"}}), ErrorKind::Sandbox),
        ("thread/fork", json!({"sandbox": {"type": "dangerFullAccess"}}), ErrorKind::Sandbox),
        ("thread/resume", json!({"thread": {"id": "another"}}), ErrorKind::Protocol),
        ("thread/fork", json!({"thread": {"forkedFromId": "another"}}), ErrorKind::Protocol),
    ];
    for (method, reply, kind) in replies {
        let fake = FakeCodex::new().on(method, move |_| Reply::Amended(reply.clone()));
        let (client, reference) = stored(&fake, |session| session).await;
        let builder = if method == "thread/fork" { client.fork(&reference) } else { client.resume(&reference) };
        assert_eq!(builder.start().await.unwrap_err().kind(), kind);
        assert_eq!(fake.received("thread/start").len(), 1);
    }
}

#[tokio::test]
async fn what_a_stored_thread_cannot_take_is_refused_before_it_is_sent() {
    let tool = |name| Tool::with_schema(name, "Looks.", json!({"type": "object"}), async |_: Value| Ok("seen"));
    let fake = FakeCodex::new();
    let (client, ephemeral) = stored(&fake, |session| session.ephemeral(true)).await;
    let (_, isolated) = stored(&fake, SessionBuilder::isolated).await;
    let (owner, with_tool) = stored(&fake, |session| session.tool(tool("look"))).await;
    let refusals = [
        (client.resume(&ephemeral), ErrorKind::InvalidInput),
        (client.fork(&ephemeral), ErrorKind::InvalidInput),
        (client.resume(&with_tool).ephemeral(true), ErrorKind::InvalidInput),
        (client.resume(&isolated).inherit(), ErrorKind::InvalidInput),
        (client.fork(&isolated).sandbox(Sandbox::FullAccess), ErrorKind::InvalidInput),
        (client.resume(&with_tool).tool(tool("new")), ErrorKind::Unsupported),
        (client.fork(&with_tool).instructions("New."), ErrorKind::Unsupported),
    ];
    for (builder, kind) in refusals {
        assert_eq!(builder.start().await.unwrap_err().kind(), kind);
    }
    assert!(fake.received("thread/resume").is_empty() && fake.received("thread/fork").is_empty());
    owner.resume(&with_tool).tool(tool("look")).start().await.unwrap();
}

#[tokio::test]
async fn a_reference_has_the_configured_options_and_shows_no_config_value() {
    let fake = FakeCodex::new();
    let (client, reference) = stored(&fake, |session| session.config("mcp_servers.x.env.TOKEN", "dummy-token")).await;
    assert!(!format!("{reference:?} {:?}", client.resume(&reference)).contains("dummy-token"));

    let with_token = |builder: SessionBuilder| builder.config("mcp_servers.x.env.TOKEN", "dummy-token");
    let session = with_token(client.resume(&reference)).start().await.unwrap();
    session.configure(Options::new().model("configured")).unwrap();
    session.run("Go.").options(Options::new().model("one-run")).await.unwrap();
    assert_eq!(with_token(client.fork(&session.reference())).start().await.unwrap().model(), "configured");
}

#[test]
fn version_1_of_the_stored_form_reads_and_writes_and_what_is_unknown_is_refused() {
    let reference: SessionRef = serde_json::from_str(VERSION_1).unwrap();
    assert_eq!(
        (reference.thread_id(), reference.cwd()),
        ("019a0c52-7f3e-7c41-9d58-2b6e1f0a4c77", Path::new("/srv/project"))
    );
    assert_eq!(json!(reference), serde_json::from_str::<Value>(VERSION_1).unwrap());

    let edits = [
        ("\"version\": 1", "\"version\": 2", "upgrade"),
        ("\"network\"", "\"firewall\"", "firewall"),
        ("\"setup\": \"default\",", "", "setup"),
    ];
    for (old, new, words) in edits {
        let error = serde_json::from_str::<SessionRef>(&VERSION_1.replace(old, new)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
