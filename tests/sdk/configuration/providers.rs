//! Providers that are given in code.

use std::time::Duration;

use codex_agent::{
    Client, ErrorKind, Provider, Result, SessionRef,
    testing::{Failure, FakeCodex, RealCodex},
};
use serde_json::json;

use super::{assert_refused, codex};
use crate::runs::is_before;

#[tokio::test]
async fn a_provider_gets_its_key_headers_and_query_and_a_resume_replaces_it_whole() -> Result<()> {
    let (real, client) = codex().await;
    let old = Provider::compatible(real.model_url() + "/responses?team=a").key("old\n").header("X-Old", "1");
    let session = client.session(real.workspace()).provider(old).start().await?;
    session.run("Hi").await?;
    session.close().await?;
    let reference = session.reference();
    assert_refused(client.resume(&reference).start().await, ErrorKind::InvalidInput, "lacks its URL's query");
    if !is_before(&client, 177) {
        assert_refused(client.resume(&reference).provider("scripted").start().await, ErrorKind::Config, "fork it");
    }

    let new = Provider::azure(real.model_url().trim_end_matches("/v1")).key("new");
    client.resume(&reference).provider(new).start().await?.run("Hi").await?;
    let requests = real.requests();
    let sent =
        requests.iter().map(|it| (it.target(), ["authorization", "api-key", "x-old"].map(|name| it.header(name))));
    let expected = [
        ("/v1/responses?team=a", [Some("Bearer old"), None, Some("1")]),
        ("/openai/v1/responses", [None, Some("new"), None]),
    ];
    assert_eq!(Vec::from_iter(sent), expected);
    Ok(())
}

#[tokio::test]
async fn a_provider_needs_no_sign_in_and_is_never_sent_the_clients_key() -> Result<()> {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true").every_turn(|t| t.says("Done."));
    let real = real.start().await?;
    for client in [real.client(), real.client().api_key("dummy-0123456789")] {
        let session = client.spawn().await?.session(real.workspace()).isolated();
        session.provider(Provider::compatible(real.model_url())).start().await?.run("Hi").await?;
        assert_eq!(real.requests().pop().unwrap().header("authorization"), None);
    }
    Ok(())
}

#[tokio::test]
async fn a_provider_is_tried_as_often_as_it_says_and_given_up_on_when_it_is_silent() -> Result<()> {
    let (real, client) = codex().await;
    real.script().turn(|t| t.fails(Failure::Status(500))).turn(|t| t.stalls());
    let session = |provider| client.session(real.workspace()).provider(provider).start();
    let provider = Provider::compatible(real.model_url());
    assert!(session(provider.clone().retries(2)).await?.run("Hi").await.is_err());
    assert_eq!(real.requests().len(), 3);
    let impatient = session(provider.retries(0).idle_timeout(Duration::from_millis(100))).await?;
    assert_refused(impatient.run("Hi").await, ErrorKind::Provider, "idle timeout");
    Ok(())
}

#[tokio::test]
async fn a_provider_that_cannot_work_is_refused_without_quoting_its_secret() -> Result<()> {
    let client = Client::builder().connect(FakeCodex::new().transport()).await?;
    let at = Provider::compatible;
    for (provider, words) in [
        (at("https://example.test/v1/chat/completions"), "only the Responses API"),
        (at("https://me:hunter2@example.test"), "no space, `#` or login"),
        (at("example.test"), "starts with http"),
        (Provider::ollama().key(""), "can't send its key"),
        (Provider::ollama().header("a", "hunter2\nb: c"), "can't send its header \"a\""),
        (Provider::ollama().header("Authorization: hunter2", "x"), "name and the value apart"),
        (Provider::ollama().retries(101), "at most 100"),
        (Provider::from("openai").key("hunter2"), "takes no settings"),
    ] {
        let builder = client.session(".").provider(provider);
        let started = builder.clone().start().await;
        assert!(!format!("{builder:?} {started:?}").contains("hunter2"));
        assert_refused(started, ErrorKind::InvalidInput, words);
    }
    Ok(())
}

#[tokio::test]
async fn the_stored_form_of_services_reads_back_and_a_resume_names_each_secret_that_it_lacks() -> Result<()> {
    let client = Client::builder().connect(FakeCodex::new().transport()).await?;
    let address = json!({"url": "https://example.test"});
    let timeout = json!({"secs": 1, "nanos": 0});
    let stdio = json!({"program": "p", "args": ["a"], "env": {"TOKEN": "withheld"}, "currentDir": "/", "tools": ["t"]});
    let http = json!({"address": address, "key": "withheld", "optional": true, "startTimeout": timeout, "callTimeout": timeout});
    for (member, value, words) in [
        (
            "endpoint",
            json!({"address": address, "azure": true, "key": "withheld", "retries": 1}),
            "provider lacks its key",
        ),
        (
            "endpoint",
            json!({"address": address, "headers": {"x-a": "withheld"}, "idleTimeout": timeout}),
            "header \"x-a\"",
        ),
        ("mcpServers", json!({"wiki": stdio}), "\"wiki\" lacks its variable \"TOKEN\""),
        ("mcpServers", json!({"wiki": http}), "\"wiki\" lacks its key"),
        ("withheld", json!(["mcp_servers.a.env.TOKEN"]), "\"mcp_servers.a.env.TOKEN\""),
    ] {
        let settings = json!({"setup": "default", "cwd": "/", "options": {}, member: value});
        let stored = json!({"version": 1, "threadId": "t", "settings": settings});
        let reference: SessionRef = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(reference), stored);
        assert_refused(client.resume(&reference).start().await, ErrorKind::InvalidInput, words);
    }
    Ok(())
}
