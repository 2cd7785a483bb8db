//! Keys that a provider or an MCP server quotes go no further than the transport.

use codex_agent::{
    ClientBuilder, McpServer, Provider, SessionBuilder,
    testing::{Failure, RealCodex},
};
use futures::StreamExt;
use serde_json::json;

const KEY: &str = "dummy-0123456789";

/// Has the model and then the provider quote the key, and checks that nothing shows it. Gives the header's value.
async fn header_sent(real: &RealCodex, session: SessionBuilder, key: &str, header: &str) -> String {
    let refusal = Failure::Response(401, json!({"error": {"message": format!("{key} is wrong")}}));
    real.script().turn(|t| t.says(format!("I saw {key}.")).fails(refusal));
    let session = session.start().await.unwrap();
    let mut run = session.run("Hi").raw_frames().start().await.unwrap();
    let events: Vec<_> = run.by_ref().collect().await;
    let error = run.await.unwrap_err();
    let history = session.client().history(session.id()).await.unwrap();

    assert!(error.to_string().contains("*** is wrong"), "{error}");
    let shown = json!([error, events, history]).to_string();
    assert!(shown.contains("I saw ***") && !shown.contains(&key[key.len() - 6..]), "{shown}");
    real.requests().last().unwrap().header(header).unwrap().to_owned()
}

#[tokio::test]
async fn a_key_from_the_configuration_or_a_variable_that_it_names_is_sent_and_never_shown() {
    type Change = fn(ClientBuilder) -> ClientBuilder;
    let plain = |builder: ClientBuilder| builder;
    let cases: [(_, Change, _, _); 6] = [
        ("env_key = 'P'", |builder| builder.env("P", KEY), KEY, "authorization"),
        ("env_key = 'P'", |builder| builder.env("P", "sk-1234abcd"), "sk-1234abcd", "authorization"),
        ("env_http_headers = { api-key = 'P' }", |builder| builder.env("P", KEY), KEY, "api-key"),
        ("experimental_bearer_token = 'dummy-\"0123456789'", plain, "dummy-\"0123456789", "authorization"),
        ("http_headers = { X-Auth = 'Basic dummy-0123456789' }", plain, KEY, "x-auth"),
        (
            "",
            |builder| builder.arg("-cmodel_providers.scripted.http_headers.x=a1b2c3d4e5f6a7b8"),
            "a1b2c3d4e5f6a7b8",
            "x",
        ),
    ];
    for (config, with_key, key, header) in cases {
        let real = RealCodex::builder().provider_config(config).start().await.unwrap();
        let client = with_key(real.client()).spawn().await.unwrap();
        assert!(header_sent(&real, client.session(real.workspace()), key, header).await.ends_with(key));
    }
}

#[tokio::test]
async fn codex_cannot_quote_a_key_from_a_configuration_that_it_refuses() {
    let config = format!("experimental_bearer_token = '{KEY}'\nstream_idle_timeout_ms = '{KEY}'");
    let real = RealCodex::builder().provider_config(config).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let error = client.session(real.workspace()).start().await.unwrap_err();
    assert!(error.to_string().contains("***") && !json!(error).to_string().contains(KEY), "{error}");
}

#[tokio::test]
async fn what_is_no_key_is_left_alone_and_the_configuration_reads_as_it_is() {
    let config = format!(
        "env_key = 'P'\nhttp_headers = {{ X-Title = 'My own application', X-Model = 'gpt-5.6-terra', api-key = '{KEY}' }}"
    );
    let text = "My own application runs gpt-5.6-terra on ollama.";
    let real = RealCodex::builder().provider_config(config).turn(|t| t.says(text)).start().await.unwrap();
    let client = real.client().env("P", "ollama").spawn().await.unwrap();
    assert_eq!(client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap().text(), text);
    let read = client.request_raw("config/read", json!({})).await.unwrap();
    assert_eq!(read["config"]["model_providers"]["scripted"]["http_headers"]["api-key"], KEY);
}

#[tokio::test]
async fn a_key_from_a_sessions_own_config_is_sent_and_never_shown() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().env("P", "dummy-from-a-variable").spawn().await.unwrap();
    for (setting, value, key, header) in [
        ("experimental_bearer_token", KEY, KEY, "authorization"),
        ("http_headers.api-key", "dummy-in-a-header", "dummy-in-a-header", "api-key"),
        ("env_key", "P", "dummy-from-a-variable", "authorization"),
        ("http_headers.x-token", "/dummy-with-a-slash.jwt", "/dummy-with-a-slash.jwt", "x-token"),
        ("http_headers.cookie", "session=dummy-in-a-cookie; theme=dark", "dummy-in-a-cookie", "cookie"),
    ] {
        let session = client.session(real.workspace()).config(format!("model_providers.scripted.{setting}"), value);
        assert!(header_sent(&real, session, key, header).await.contains(key));
    }
}

#[tokio::test]
async fn a_sessions_key_is_masked_in_its_own_text_alone() {
    const COMMIT: &str = "0123456789abcdef0123";
    let text = format!("{KEY} at {COMMIT}");
    let real = RealCodex::builder().every_turn(|t| t.runs("true").says(&text)).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let provider = Provider::compatible(real.model_url()).key(KEY);
    let provider = provider.header("A-Key", "tokenUsage/updated").header("B-Key", "commandExecution");
    let tenant = client.session(real.workspace()).provider(provider);
    let tenant = tenant.mcp_server("m", McpServer::stdio("true").env("COMMIT", COMMIT).optional());
    let own = format!("{} at {COMMIT}", "*".repeat(KEY.len()));
    for (builder, expected) in [(tenant, &own), (client.session(real.workspace()), &text)] {
        let session = builder.start().await.unwrap();
        let mut run = session.run("Hi").start().await.unwrap();
        let events: Vec<_> = run.by_ref().collect().await;
        let outcome = run.await.unwrap();
        assert_eq!((outcome.text(), outcome.usage().total_tokens), (&**expected, 220));
        assert!(json!(events).to_string().contains("commandExecution"));
        session.close().await.unwrap();
        assert!(json!(client.history(session.id()).await.unwrap()).to_string().contains(expected));
    }
}

#[tokio::test]
async fn the_key_of_a_stored_login_is_sent_and_never_shown() {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true").start().await.unwrap();
    std::fs::write(real.codex_home().join("auth.json"), json!({"OPENAI_API_KEY": KEY}).to_string()).unwrap();
    let client = real.client().spawn().await.unwrap();
    assert!(header_sent(&real, client.session(real.workspace()), KEY, "authorization").await.ends_with(KEY));
}

#[tokio::test]
async fn a_key_from_the_dotenv_file_in_codexs_home_is_sent_and_never_shown() {
    let real = RealCodex::builder().provider_config("env_key = 'P'").start().await.unwrap();
    std::fs::write(real.codex_home().join(".env"), format!("# Mine\nexport P=\"{KEY}\"\n")).unwrap();
    let client = real.client().spawn().await.unwrap();
    assert!(header_sent(&real, client.session(real.workspace()), KEY, "authorization").await.ends_with(KEY));
}
