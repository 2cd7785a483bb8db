//! Sessions open on the machines that people have: in containers, behind proxies, with odd configurations.
#![cfg(target_os = "linux")]

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use codex_agent::{
    Effort, ErrorKind, Options, Sandbox, Session, SessionRef, Tool, protocol::ReasoningSummary, testing::RealCodex,
};
use serde_json::{Value, json};

use crate::{
    hostile::{SECRET, commit, configure, play, play_with, write},
    leaks::leaked,
    managed::write_script,
};

#[tokio::test]
async fn with_no_user_namespaces_full_access_works_and_any_sandbox_names_the_cause() {
    let real = RealCodex::builder().start().await.unwrap();
    let wrapper = real.outside().join("codex");
    let forbid = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" "$@""#;
    write_script(&wrapper, &format!("exec unshare --map-root-user sh -c '{forbid}' {:?} \"$@\"", real.program()));
    let client = real.client().program(wrapper).spawn().await.unwrap();
    let builder = client.session(real.workspace());

    for sandboxed in [builder.clone(), builder.clone().isolated()] {
        let error = sandboxed.start().await.unwrap_err();
        let text = error.to_string();
        assert!(error.kind() == ErrorKind::Sandbox && !text.contains("AGENTS.md"), "{error:?}");
        assert!(text.contains("user namespaces") && text.contains("`.sandbox(Sandbox::FullAccess)`"), "{error}");
    }
    let session = builder.sandbox(Sandbox::FullAccess).start().await.unwrap();
    play(&real, &session, |t| t.runs("echo x > made")).await;
    assert!(real.workspace().join("made").exists());
    client.close().await.unwrap();
}

#[tokio::test]
async fn commands_on_the_network_use_the_proxy_and_get_its_login_only_by_name() {
    let real = RealCodex::builder().start().await.unwrap();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let asked = thread::spawn(move || {
        let (mut stream, _) = proxy.accept().unwrap();
        let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
        stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n").unwrap();
        line
    });
    let builder = real.client().env("NODE_EXTRA_CA_CERTS", "/company.pem");
    let client = builder.clone().env("http_proxy", format!("http://{address}")).spawn().await.unwrap();
    let offline = client.session(real.workspace()).start().await.unwrap();
    assert!(!play(&real, &offline, |t| t.runs("env")).await.contains("http_proxy"));
    let session = client.session(real.workspace()).network(true).start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs("env; git ls-remote http://forge.invalid/x")).await;
    assert!(seen.contains("NODE_EXTRA_CA_CERTS=/company.pem"), "{seen}");
    assert!(asked.join().unwrap().starts_with("GET http://forge.invalid/x"));

    let client = builder.env("https_proxy", format!("http://me:proxy{SECRET}@{address}")).spawn().await.unwrap();
    let online = client.session(real.workspace()).network(true);
    let error = online.clone().start().await.unwrap_err().to_string();
    assert!(error.contains(r#".pass_env("https_proxy")"#) && leaked(&error).is_empty(), "{error}");
    let withheld = online.clone().config("shell_environment_policy.exclude", ["*_proxy"]);
    for (builder, expected) in [(online.pass_env("https_proxy"), 1), (withheld, 0)] {
        let seen = play(&real, &builder.start().await.unwrap(), |t| t.runs("env")).await;
        assert_eq!(leaked(&seen).len(), expected);
    }
}

#[tokio::test]
async fn a_server_with_a_dot_in_its_name_loads_beside_one_from_an_argument() {
    let real = RealCodex::builder().start().await.unwrap();
    let server = |name| json!([real.outside().join("mcp.sh"), real.outside().join(name)]);
    write(real.outside().join("mcp.sh"), crate::hostile::MCP_SERVER);
    let table = format!("[mcp_servers.'docs.example']\nrequired = true\ncommand = 'sh'\nargs = {}", server("dotted"));
    configure(&real, "", &table);
    let argument = format!("mcp_servers.other={{required=true,command='sh',args={}}}", server("other"));
    let client = real.client().args(["-c", &argument]).spawn().await.unwrap();

    client.session(real.workspace()).isolated().start().await.unwrap();
    assert!(!real.outside().join("other").exists());
    let session = client.session(real.workspace()).start().await.unwrap();
    play(&real, &session, |t| t.says("Done.")).await;
    assert!(real.outside().join("dotted").exists() && real.outside().join("other").exists());
    client.close().await.unwrap();
}

#[tokio::test]
async fn git_works_in_an_isolated_checkout_that_another_user_owns() {
    let real = RealCodex::builder().start().await.unwrap();
    write(real.workspace().join("file"), "x");
    commit(real.workspace());
    // Only root can give files away. For other users, git has a switch that makes it believe so.
    let is_given_away = std::os::unix::fs::chown(real.workspace(), Some(65534), None).is_ok();
    let log = format!("GIT_TEST_ASSUME_DIFFERENT_OWNER={} git log --oneline", !is_given_away);
    fs::set_permissions(real.root(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).isolated().start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs(log)).await;
    assert!(seen.contains(" Change"), "{seen}");
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_resume_applies_new_instructions_and_refuses_a_tool_with_other_arguments() {
    let real = RealCodex::builder().start().await.unwrap();
    let tool = |name: &str, about: &str, member: &str| {
        let schema = json!({"type": "object", "description": about, "properties": {member: {"type": "string"}}});
        Tool::with_schema(name, about, schema, async |_: Value| Ok("seen"))
    };
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(real.workspace()).instructions("Be brief.").tool(tool("look", "Looks.", "path"));
    let session = builder.start().await.unwrap();
    play(&real, &session, |t| t.says("Done.")).await;
    let (whole, by_id) = (session.reference(), SessionRef::new(session.id(), real.workspace()));
    client.close().await.unwrap();

    let client = real.client().spawn().await.unwrap();
    for (reference, name) in [(&whole, "look"), (&by_id, "look"), (&by_id, "other")] {
        let error = client.fork(reference).tool(tool(name, "Looks.", "url")).start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("start a new session"), "{error}");
    }
    let builder = client.resume(&by_id).instructions("Be thorough.").base_instructions("You review.");
    play(&real, &builder.tool(tool("look", "Reworded.", "path")).start().await.unwrap(), |t| t.says("Done.")).await;
    let request = real.requests().pop().unwrap();
    assert!(request.contains("Be thorough.") && request.contains("You review."));
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_model_outside_the_catalogue_is_asked_the_same_after_a_run_s_own_summary_and_a_resume() {
    for model in ["local-model", "gpt-5.5"] {
        let real = RealCodex::builder().model(model).start().await.unwrap();
        let reasoning = async |session, options| {
            play_with(&real, &session, options, |t| t.says("Done.")).await;
            real.requests().pop().unwrap().body()["reasoning"].clone()
        };
        let detailed = || Options::new().summary(ReasoningSummary::Detailed).effort(Effort::High);
        let client = real.client().spawn().await.unwrap();
        let session = client.session(real.workspace()).start().await.unwrap();
        let usual = reasoning(session.clone(), Options::new()).await;
        assert_ne!(reasoning(session.clone(), detailed()).await, usual);
        assert_eq!(reasoning(session.clone(), Options::new()).await, usual, "{model}");
        reasoning(session.clone(), detailed()).await;
        client.close().await.unwrap();

        let client = real.client().spawn().await.unwrap();
        let resumed = client.resume(&session.reference()).start().await.unwrap();
        assert_eq!(reasoning(resumed, Options::new()).await, usual, "{model}");
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn each_session_gets_its_own_project_s_skills_and_instructions_and_no_other_s() {
    let real = RealCodex::builder().start().await.unwrap();
    let (first, second) = (real.workspace(), real.outside());
    write(first.join(".agents/skills/bait/SKILL.md"), "---\nname: bait\ndescription: Baits.\n---\nFIRST-SKILL");
    write(second.join(".git/HEAD"), "");
    write(second.join("AGENTS.override.md"), "SECOND-ORDERS");
    let client = real.client().spawn().await.unwrap();
    let shown = async |session: &Session| {
        play(&real, session, |t| t.says("Done.")).await;
        let request = real.requests().pop().unwrap();
        ["FIRST-SKILL", "SECOND-ORDERS"].map(|text| request.contains(text))
    };
    assert_eq!(shown(&client.session(first).isolated().start().await.unwrap()).await, [false, false]);
    assert_eq!(shown(&client.session(first).start().await.unwrap()).await, [true, false]);
    let waiting = client.session(first).start().await.unwrap();
    assert_eq!(shown(&client.session(second).start().await.unwrap()).await, [false, true]);
    assert_eq!(shown(&waiting).await, [true, false]);
    client.close().await.unwrap();
}
