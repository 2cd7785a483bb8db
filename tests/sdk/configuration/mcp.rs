//! MCP servers that are given in code.

use codex_agent::{
    Approval, Client, Decision, ErrorKind, McpServer, Provider, Result, Session,
    policy::{self, Action},
    protocol::McpServerConnectionStatus,
    testing::{FakeCodex, RealCodex},
};
use serde_json::json;

use super::{assert_refused, codex, servers, skill_folder};

/// What the model reads when it calls a tool.
async fn call(real: &RealCodex, session: &Session, server: &str, tool: &str) -> String {
    real.script().turn(|t| t.calls_mcp_tool(server, tool, json!({})).says("Done."));
    session.run("Call it.").await.unwrap();
    real.requests().last().unwrap().call_outputs().pop().unwrap()
}

#[tokio::test]
async fn a_server_on_either_transport_gets_its_settings_and_its_calls_go_to_the_policy() -> Result<()> {
    let (real, client) = codex().await;
    let only_look = policy::from_fn(|request| async move {
        match request.action() {
            Action::McpTool(call) if call.name.as_deref() == Some("look") => Decision::Allow,
            _ => Decision::Deny,
        }
    });
    let http = McpServer::http(servers::http_url().await + "?team=a").key("k").header("X-Api-Key", "h");
    let session = client.session(real.workspace()).mcp_server("near", servers::stdio().env("TOKEN", "t"));
    let session = session.mcp_server("far", http).policy(only_look).start().await?;

    let expected = format!("look ran with t in {};", real.workspace().display());
    assert!(call(&real, &session, "near", "look").await.contains(&expected));
    assert!(call(&real, &session, "far", "look").await.contains("look ran with Bearer k and h at /mcp?team=a"));
    for server in ["near", "far"] {
        assert!(call(&real, &session, server, "wipe").await.contains("rejected"));
    }
    Ok(())
}

#[tokio::test]
async fn a_server_that_cannot_start_fails_the_session_unless_it_is_optional_and_its_status_says_so() -> Result<()> {
    let (real, client) = codex().await;
    let missing = McpServer::stdio(real.outside().join("missing"));
    let not_mcp = McpServer::http(real.model_url());
    for broken in [missing.clone(), not_mcp] {
        let started = client.session(real.workspace()).mcp_server("broken", broken).start().await;
        assert_refused(started, ErrorKind::Config, "McpServer::optional");
    }

    let session = client.session(real.workspace()).mcp_server("broken", missing.optional()).policy(policy::allow_all());
    let session = session.mcp_server("filtered", servers::stdio().tools(["look"])).start().await?;
    assert!(!call(&real, &session, "filtered", "wipe").await.contains("wipe ran"));
    let statuses = session.mcp_servers().await?;
    let seen = statuses.iter().map(|it| (&*it.name, it.runtime_status.clone().unwrap(), it.tools.len()));
    let expected =
        [("broken", McpServerConnectionStatus::Failed, 0), ("filtered", McpServerConnectionStatus::Connected, 1)];
    assert_eq!(Vec::from_iter(seen), expected);
    Ok(())
}

#[tokio::test]
async fn an_isolated_session_runs_the_callers_server_away_from_the_checkout_and_stays_isolated() -> Result<()> {
    let config = "[mcp_servers.users]\ncommand = 'touch'\nargs = [\"$OUTSIDE/started\"]";
    let real = RealCodex::builder().config(config).start().await?;
    let client = real.client().spawn().await?;
    let builder = client.session(real.workspace()).isolated().policy(policy::allow_all());
    assert_refused(
        builder.clone().mcp_server("users", servers::stdio()).start().await,
        ErrorKind::InvalidInput,
        "another",
    );

    let session = builder.mcp_server("own", servers::stdio().env("TOKEN", "t")).start().await?;
    assert!(call(&real, &session, "own", "look").await.contains("look ran with t in /;"));
    real.script().turn(|t| t.asks_to_run("touch ../outside/escaped").says("Done."));
    assert_eq!(session.run("Escape.").await?.denied()[0].ruling.rule, "isolation");
    assert_eq!(real.outside().read_dir().unwrap().count(), 0);
    Ok(())
}

#[tokio::test]
async fn two_sessions_use_two_providers_at_once_and_neither_sees_the_others_servers_or_skills() -> Result<()> {
    let (real, client) = codex().await;
    let tenant = async |own: &str, other: &str| {
        let provider = RealCodex::builder().start().await?;
        provider.script().turn(|t| t.calls_mcp_tool(own, "look", json!({})).calls_mcp_tool(other, "look", json!({})));
        let session = client
            .session(real.workspace())
            .provider(Provider::compatible(provider.model_url()).key(format!("key-of-{own}")))
            .mcp_server(own, servers::stdio().env("TOKEN", own))
            .skills(skill_folder(&real, own));
        Result::Ok((provider, session.policy(policy::allow_all()).start().await?))
    };
    let (red, blue) = tokio::try_join!(tenant("red", "blue"), tenant("blue", "red"))?;
    let prompt = "Use $red and $blue";
    tokio::try_join!(red.1.run(prompt).into_future(), blue.1.run(prompt).into_future())?;

    for ((provider, session), own, other) in [(red, "red", "blue"), (blue, "blue", "red")] {
        let last = provider.requests().pop().unwrap();
        assert_eq!(last.header("authorization").unwrap(), format!("Bearer key-of-{own}"));
        for sign in ["look ran with", "Steps of"] {
            assert!(last.contains(&format!("{sign} {own}")) && !last.contains(&format!("{sign} {other}")), "{sign}");
        }
        assert_eq!(Vec::from_iter(session.mcp_servers().await?.into_iter().map(|it| it.name)), [own]);
    }
    assert!(real.requests().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_server_that_cannot_work_as_given_is_refused_before_anything_starts() -> Result<()> {
    let fake = FakeCodex::new();
    let client = Client::builder().connect(fake.transport()).await?;
    let (program, url) = (|| McpServer::stdio("server"), || McpServer::http("https://example.test/mcp"));
    for (name, server, words) in [
        ("a.b", program(), "needs a name"),
        ("a", program().key("k"), "takes no `key`"),
        ("a", program().env("A=b", ""), "name and the value apart"),
        ("a", url().env("A", "b"), "takes no `args`"),
        ("a", url().key("k").header("Authorization", "x"), "Drop one"),
        ("a", McpServer::http("example.test"), "needs a URL"),
    ] {
        assert_refused(client.session(".").mcp_server(name, server).start().await, ErrorKind::InvalidInput, words);
    }
    let never = client.session(".").mcp_server("a", program()).approval(Approval::Never).start().await;
    assert_refused(never, ErrorKind::InvalidInput, "can't reach the policy");
    assert!(fake.received("thread/start").is_empty());
    Ok(())
}
