//! A secret that is given in code reaches its service, and nothing else.

use std::{fs, path::Path, process::Stdio};

use codex_agent::{
    Client, McpServer, Provider, Result, SessionBuilder, Transport, policy,
    testing::{Failure, FakeCodex, RealCodex, Recorder, Story},
};
use futures::StreamExt;
use serde_json::json;
use tracing::dispatcher;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::format::FmtSpan,
    layer::SubscriberExt,
};

use super::servers;

/// Every secret has this in it.
const MARK: &str = "0123456789planted";

fn text_of_files(folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> String {
    let text = |path: &Path| match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => text_of_files(path, is_wanted),
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| !entry.file_type().unwrap().is_symlink() && is_wanted(&entry.path()))
        .map(|entry| text(&entry.path()))
        .collect()
}

#[tokio::test]
async fn a_secret_planted_through_each_way_in_reaches_its_service_and_no_output_or_file() -> Result<()> {
    let ways = ["key", "header", "query", "env", "mcpkey", "mcpheader", "mcpquery", "config"];
    let secrets = ways.map(|way| format!("{way}{MARK}"));
    let [key, header, query, env, mcp_key, mcp_header, mcp_query, config] = &secrets;
    let real = RealCodex::builder().start().await?;
    let log_file = real.root().join("log");
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_span_events(FmtSpan::FULL);
    // The HTTP server runs in this process, and logs what it is sent.
    let not_the_server = Targets::new().with_default(LevelFilter::TRACE).with_target("rmcp", LevelFilter::OFF);
    let log = log.with_writer(fs::File::create(&log_file).unwrap()).finish().with(not_the_server);
    let _guard = dispatcher::set_default(&log.into());

    let mut codex = tokio::process::Command::from(real.command(real.program()));
    codex.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let (mut codex, recorder) = (codex.spawn().unwrap(), Recorder::new());
    let transport = Transport::new(codex.stdout.take().unwrap(), codex.stdin.take().unwrap());
    let client = Client::builder().connect(recorder.wrap(transport)).await?;
    let url = format!("{}?token={mcp_query}", servers::http_url().await);
    let builder = client
        .session(real.workspace())
        .provider(
            Provider::compatible(format!("{}?sig={query}", real.model_url())).key(key).header("X-A", header).retries(0),
        )
        .mcp_server("near", servers::stdio().env("TOKEN", env))
        .mcp_server("far", McpServer::http(url).key(mcp_key).header("X-Api-Key", mcp_header))
        .config("model_providers.scripted.experimental_bearer_token", config.as_str())
        .policy(policy::allow_all());
    let session = builder.clone().start().await?;

    real.script().turn(|t| t.runs("env").says("Done."));
    session.run("Look around.").await?;
    let first = real.requests().pop().unwrap();
    assert!(first.contains("PATH=") && !first.contains(MARK));
    assert!(first.header("authorization").unwrap().ends_with(key) && first.target().ends_with(query));
    assert_eq!(first.header("x-a").unwrap(), header);
    let arguments = fs::read_to_string(format!("/proc/{}/cmdline", codex.id().unwrap())).unwrap();
    assert!(!text_of_files(real.root(), &|_| true).contains(MARK) && !arguments.contains(MARK));

    let refusal = Failure::Response(401, json!({"error": {"message": format!("wrong: {}", secrets.join(" "))}}));
    let calls = |t: Story| t.calls_mcp_tool("near", "look", json!({})).calls_mcp_tool("far", "look", json!({}));
    real.script().turn(|t| calls(t).fails(refusal));
    let mut run = session.run("Call them.").raw_frames().start().await?;
    let events: Vec<_> = run.by_ref().collect().await;
    let error = run.await.unwrap_err();
    assert!(error.to_string().contains("wrong: ***"), "{error}");
    assert!(
        [env, mcp_key, mcp_header, mcp_query].iter().all(|secret| real.requests().last().unwrap().contains(secret))
    );

    let bundle = String::from_utf8(session.export().await?).unwrap();
    let noisy = McpServer::stdio("/bin/sh").args(["-c", "echo $TOKEN >&2; echo $TOKEN"]).env("TOKEN", env);
    let failed = builder.clone().mcp_server("noisy", noisy).start().await.unwrap_err();
    let (reference, statuses) = (session.reference(), session.mcp_servers().await?);
    let history = client.history(session.id()).await?;
    session.close().await?;
    let lacking = client.resume(&reference).start().await.unwrap_err();
    // Only Codex's own records keep what was quoted.
    let home = real.codex_home();
    let is_codexs = |path: &Path| path.starts_with(home) && !path.starts_with(home.join("codex-agent"));
    let files = text_of_files(real.root(), &|path| path == home || !is_codexs(path));
    for (what, shown) in [
        ("bundle", bundle),
        ("files", files),
        ("JSON", json!([events, error, failed, lacking, reference, statuses, history]).to_string()),
        ("Debug", format!("{builder:?} {session:?} {client:?} {events:?} {reference:?}")),
        ("transcript", recorder.transcript()),
        ("log", fs::read_to_string(log_file).unwrap()),
    ] {
        let found = shown.find(MARK).map(|at| shown.get(at.saturating_sub(200)..at));
        assert!(!shown.is_empty() && found.is_none(), "{what}: {found:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_bundle_has_no_query_that_an_earlier_process_sent() -> Result<()> {
    let (real, client) = super::codex().await;
    let provider = |key| Provider::compatible(format!("{}?sig={key}{MARK}", real.model_url())).retries(0);
    let session = client.session(real.workspace()).provider(provider("old")).start().await?;
    real.script().turn(|t| t.fails(Failure::Status(401)));
    session.run("Go.").await.unwrap_err();
    client.close().await?;
    let session = real.client().spawn().await?.resume(&session.reference()).provider(provider("new")).start().await?;
    let bundle = String::from_utf8(session.export().await?).unwrap();
    assert!(bundle.contains("401") && !bundle.contains(MARK));
    Ok(())
}

#[tokio::test]
async fn a_reference_leaves_out_the_keys_among_config_overrides_and_keeps_the_settings() -> Result<()> {
    let client = Client::builder().connect(FakeCodex::new().transport()).await?;
    let keys = [
        ("AWS_SECRET_ACCESS_KEY", "/planted"),
        ("API_TOKEN", "planted.jwt"),
        ("SLACK_WEBHOOK_URL", "https://hooks.invalid/planted"),
        ("PGPASSWORD", "planted"),
        ("DATABASE", "postgres://me:planted@host/db"),
        ("FEED", "https://feed.invalid/?token=planted"),
    ];
    let settings = [
        ("MAX_TOKENS", "4096"),
        ("GIT_AUTHOR_NAME", "Codex"),
        ("AUTH_MODE", "basic"),
        ("USE_AUTH", "false"),
        ("KEY_FILE", "/etc/key"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/account.json"),
        ("COMMIT", "0123456789abcdef0123"),
    ];
    let set = |builder: SessionBuilder, (name, value): &(&str, &str)| {
        builder.config(format!("mcp_servers.x.env.{name}"), *value)
    };
    let session = keys.iter().chain(&settings).fold(client.session("."), set).start().await?;
    let stored = &json!(session.reference())["settings"]["config"]["mcp_servers"]["x"]["env"];
    assert_eq!(*stored, settings.into_iter().collect::<serde_json::Value>());
    Ok(())
}
