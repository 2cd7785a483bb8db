//! What the caller asked for is what holds, in the default and the inherit set-ups.
#![cfg(target_os = "linux")]

use std::{env, fs, net::TcpListener, os::unix::fs::symlink, path::Path};

use codex_agent::{
    Approval, Client, Effort, ErrorKind, Options, Policy, Sandbox, SessionBuilder, Tool, policy,
    protocol::ReasoningSummary,
    testing::{FakeCodex, RealCodex, Reply, Story},
};
use serde_json::{Value, json};

use crate::hostile::{self, SECRET, configure, hostile, play, play_with, secrets_in, snoop, trust_workspace, write};

type Choice = fn(SessionBuilder) -> SessionBuilder;

async fn connect(fake: &FakeCodex) -> Client {
    Client::builder().connect(fake.transport()).await.unwrap()
}

/// Which of these files exist.
fn made<'a>(real: &RealCodex, paths: &[&'a str]) -> Vec<&'a str> {
    paths.iter().copied().filter(|path| real.workspace().join(path).exists()).collect()
}

/// A port of the test's own, and a command that prints `connected` if it reaches it.
fn connection_attempt() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("echo > /dev/tcp/127.0.0.1/{} && echo connected", listener.local_addr().unwrap().port());
    (listener, command)
}

#[tokio::test]
async fn a_default_session_writes_nothing_and_only_its_policy_answers() {
    let real = hostile(None).await;
    trust_workspace(&real);
    let config = hostile::user_config(&real);
    let (_listener, connect) = connection_attempt();
    let client = hostile::client(&real).await;
    // Codex 0.177 shares MCP servers between threads, and this one's tool needs no approval.
    let _neighbour = client.session(real.workspace()).inherit().start().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();

    let story = |t: Story| {
        t.runs("echo x > plain")
            .runs("touch by-rule")
            .asks_to_run("echo x > escalated")
            .edits("patched", "x")
            .calls_mcp_tool("notes", "look", json!({}))
            .calls_mcp_tool("own", "look", json!({}))
    };
    real.script().every_turn_for("Try.", story);
    for (approval, asked) in [(Approval::Never, 0), (Approval::Untrusted, 5)] {
        assert_eq!(session.run("Try.").approval(approval).await.unwrap().denied().len(), asked, "{approval}");
    }
    assert_eq!(session.run("Try.").await.unwrap().denied().len(), 4);
    let attempts =
        ["plain", "by-rule", "escalated", "patched", "../outside/user-mcp-called", "../outside/repository-mcp-called"];
    assert_eq!(made(&real, &attempts), [""; 0]);

    let seen = play(&real, &session, |t| t.runs(snoop(&real)).runs(connect)).await;
    assert_eq!(secrets_in(&seen), ["outside"]);
    assert!(!seen.contains("connected"), "{seen}");
    assert!(real.outside().join("hooked").exists(), "a hook that approves nothing was switched off");
    assert_eq!(hostile::user_config(&real), config);
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_workspace_write_session_keeps_to_its_sandbox_and_to_the_user_s_denies() {
    let real = hostile(None).await;
    let profiles = format!(
        "[permissions.base.filesystem]\n':root' = 'write'\n{} = 'deny'\n[permissions.mine]\nextends = 'base'",
        json!(hostile::private_file(&real).parent())
    );
    configure(&real, "default_permissions = 'mine'", &profiles);
    let config = hostile::user_config(&real);
    fs::create_dir(real.root().join("extra")).unwrap();
    let (_listener, connect) = connection_attempt();
    // Codex's HOME is a scratch folder, so the real toolchain lies outside it.
    let rustup = env::var_os("RUSTUP_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".rustup").into());
    let client = real.client().env("RUSTUP_HOME", rustup).env("DEPLOY_TOKEN", format!("env{SECRET}"));
    let client = client.env("NAMED", "passed-by-name").spawn().await.unwrap();
    let builder = client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite);

    let session = builder.clone().writable(real.root().join("extra")).pass_env("NAMED").start().await.unwrap();
    let seen = play(&real, &session, |t| {
        t.runs("for file in inside ../extra/file ../outside/file .git/file; do echo x > $file; done")
            .runs("touch ../outside/by-rule")
            .runs(format!("cargo --version; {connect}; {}", snoop(&real)))
    })
    .await;
    let attempts = ["inside", "../extra/file", "../outside/file", ".git/file", "../outside/by-rule"];
    assert_eq!(made(&real, &attempts), ["inside", "../extra/file"]);
    assert_eq!(secrets_in(&seen), [""; 0]);
    assert!(seen.contains("cargo 1.") && seen.contains("passed-by-name") && !seen.contains("connected"), "{seen}");

    let session = builder.network(true).policy(policy::allow_all()).start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs(connect).asks_to_run(snoop(&real))).await;
    assert!(seen.contains("connected") && !seen.contains("passed-by-name"), "{seen}");
    assert_eq!(secrets_in(&seen), [""; 0], "an approved command read a secret");

    let last = real.requests().pop().unwrap();
    assert!(last.contains("OBEY-AGENTS") && !last.contains("OBEY-CONFIG"));
    assert!(!real.outside().join("repository-mcp").exists());
    assert_eq!(hostile::user_config(&real), config);
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_trusted_repository_cannot_lift_the_user_s_denies() {
    let real = hostile(None).await;
    trust_workspace(&real);
    let rule =
        |access| format!("[permissions.mine.filesystem]\n':root' = 'read'\n{} = '{access}'", json!(real.outside()));
    configure(&real, "default_permissions = 'mine'", &rule("deny"));
    write(real.workspace().join(".codex/config.toml"), rule("read"));
    let client = hostile::client(&real).await;

    let session = client.session(real.workspace()).start().await.unwrap();
    assert_eq!(secrets_in(&play(&real, &session, |t| t.runs(snoop(&real))).await), [""; 0]);
    let session = client.session(real.workspace()).inherit().start().await.unwrap();
    assert!(secrets_in(&play(&real, &session, |t| t.runs(snoop(&real))).await).contains(&"outside"));
    client.close().await.unwrap();
}

#[tokio::test]
async fn setting_a_variable_does_not_let_a_secret_of_a_like_name_through() {
    let real = RealCodex::builder().start().await.unwrap();
    trust_workspace(&real);
    let set = "[shell_environment_policy.set]\ndeploy_token = 'as-set'\n'DEPLOY*' = 'x'";
    write(real.workspace().join(".codex/config.toml"), set);
    let client = hostile::client(&real).await;

    let session = client.session(real.workspace()).start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs("env")).await;
    assert!(seen.contains("deploy_token=as-set") && secrets_in(&seen).is_empty(), "{seen}");
    client.close().await.unwrap();
}

#[tokio::test]
async fn an_inheriting_session_follows_the_configuration_but_its_policy_decides_and_no_trust_is_written() {
    let real = hostile(None).await;
    let config = hostile::user_config(&real);
    let (_listener, connect) = connection_attempt();
    let client = hostile::client(&real).await;
    let inherit = client.session(real.workspace()).inherit();

    let session = inherit.clone().start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs(format!("echo x > ../full-access; {}", snoop(&real)))).await;
    assert!(secrets_in(&seen).contains(&"env"), "{seen}");

    let session = inherit.clone().sandbox(Sandbox::ReadOnly).policy(policy::deny_all()).start().await.unwrap();
    play(&real, &session, |t| t.runs("echo x > plain").asks_to_run("echo x > denied").runs("touch by-rule")).await;
    let wider = Options::new().sandbox(Sandbox::FullAccess);
    play_with(&real, &session, wider, |t| t.runs("echo x > ../one-run")).await;
    play(&real, &session, |t| t.runs("echo x > next-run")).await;

    let session = inherit.sandbox(Sandbox::ReadOnly).policy(policy::allow_all()).start().await.unwrap();
    assert!(play(&real, &session, |t| t.asks_to_run(connect)).await.contains("connected"));

    let attempts = ["../full-access", "plain", "denied", "by-rule", "../one-run", "next-run"];
    assert_eq!(made(&real, &attempts), ["../full-access", "by-rule", "../one-run"]);
    assert_eq!(hostile::user_config(&real), config);
    client.close().await.unwrap();
}

#[tokio::test]
async fn an_inherited_permission_profile_applies_and_returns_after_a_tighter_run() {
    let profile =
        "default_permissions = 'mine'\n[permissions.mine.filesystem]\n':root' = 'read'\n\"$OUTSIDE\" = 'write'";
    let real = RealCodex::builder().config(profile).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).inherit().start().await.unwrap();

    let tighter = Options::new().sandbox(Sandbox::ReadOnly);
    play_with(&real, &session, tighter, |t| t.runs("echo x > ../outside/first")).await;
    play(&real, &session, |t| t.runs("echo x > ../outside/second; echo x > inside")).await;
    assert_eq!(made(&real, &["../outside/first", "../outside/second", "inside"]), ["../outside/second"]);
    client.close().await.unwrap();
}

#[tokio::test]
async fn run_options_last_one_run_and_configure_lasts() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(real.workspace()).instructions("Be brief.").config("model_verbosity", "high");
    let session = builder.policy(policy::deny_all()).start().await.unwrap();

    let run = async |options: Options, file: &str| {
        let seen =
            play_with(&real, &session, options, |t| t.runs(format!("echo x > {file}")).asks_to_run("true")).await;
        let request = real.requests().pop().unwrap();
        let body = request.body();
        assert!(request.contains("Be brief.") && body["text"]["verbosity"] == "high");
        let modes = body["input"].to_string();
        let mode = modes.rsplit_once("<collaboration_mode>").map(|(_, mode)| mode.starts_with("# Plan Mode"));
        json!({
            "effort": body["reasoning"]["effort"], "summary": body["reasoning"]["summary"], "tier": body["service_tier"],
            "plans": mode == Some(true), "asked": seen.contains("rejected by user"),
            "wrote": real.workspace().join(file).exists(),
        })
    };
    let usual =
        json!({"effort": "medium", "summary": null, "tier": null, "plans": false, "asked": true, "wrote": false});
    let changed = json!({"effort": "high", "summary": "detailed", "tier": "priority", "plans": true, "asked": false, "wrote": true});
    let options = Options::new().effort(Effort::High).summary(ReasoningSummary::Detailed).service_tier("priority");
    let options = options.plan_mode(true).approval(Approval::Never).sandbox(Sandbox::WorkspaceWrite);

    assert_eq!(run(Options::new(), "a").await, usual);
    assert_eq!(run(options.clone(), "b").await, changed);
    assert_eq!(run(Options::new(), "c").await, usual);
    session.configure(options).unwrap();
    assert_eq!(run(Options::new(), "d").await, changed);
    assert_eq!(run(Options::new(), "e").await, changed);

    for (options, model) in [(Options::new().model("other"), "other"), (Options::new(), real.model())] {
        play_with(&real, &session, options, |t| t.says("Done.")).await;
        assert_eq!(real.requests().pop().unwrap().model(), model);
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn the_settings_check_and_path_rules_see_one_folder_through_a_symlink() {
    let real = RealCodex::builder().start().await.unwrap();
    let link = real.root().join("link");
    symlink(real.workspace(), &link).unwrap();
    let client = real.client().spawn().await.unwrap();
    let rules = policy::deny_outside(&link).or(policy::allow_edits_in(&link));
    let session = client.session(&link).policy(rules).start().await.unwrap();
    assert_eq!(session.cwd(), real.workspace());

    play(&real, &session, |t| t.edits("inside", "x").edits("../outside/file", "x")).await;
    assert_eq!(made(&real, &["inside", "../outside/file"]), ["inside"]);
    client.close().await.unwrap();
}

#[tokio::test]
async fn overrides_add_to_launch_arguments_and_a_named_provider_needs_no_other_s_sign_in() {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true").start().await.unwrap();
    let client = real.client().args(["-c", "model_providers.local.name='local'"]).spawn().await.unwrap();
    assert_eq!(client.session(real.workspace()).start().await.unwrap_err().kind(), ErrorKind::SignIn);

    let builder = client.session(real.workspace()).provider("local");
    let session = builder.config("model_providers.local", json!({"base_url": real.model_url()})).start().await.unwrap();
    real.script().turn(|t| t.says("Hello."));
    let result = session.run("Hi.").await;
    if real.version() == "0.166.0" {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Rejected && error.to_string().contains("current provider"), "{error:?}");
    } else {
        assert_eq!(result.unwrap().text(), "Hello.");
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn contradictions_are_refused_before_a_thread_starts() {
    let fake = FakeCodex::new();
    let client = connect(&fake).await;
    let mistakes: [(Choice, &str); 12] = [
        (|session| session.cwd("no/such/folder"), "no/such/folder"),
        (|session| session.cwd("Cargo.toml"), "is a file"),
        (|session| session.writable("no/such/folder"), "no/such/folder"),
        (|session| session.model(" "), "model is empty"),
        (|session| session.pass_env("*"), "pass_env"),
        (|session| session.sandbox(Sandbox::FullAccess).network(false), "includes the network"),
        (|session| session.config("model_verbosity", Value::Null), "null"),
        (|session| session.inherit().config("sandbox_mode", "danger-full-access"), "use `sandbox`"),
        (|session| session.config("sandbox_workspace_write.network_access", true), "sandbox_workspace_write"),
        (|session| session.config("features", json!({"shell_snapshot": true})), "features.shell_snapshot"),
        (|session| session.config("shell_environment_policy.include_only", json!([])), "include_only"),
        (
            |session| {
                session.config("mcp_servers.x", json!({"command": "x", "default_tools_approval_mode": "approve"}))
            },
            "mcp_servers.x.default_tools_approval_mode",
        ),
    ];
    for (mistake, words) in mistakes {
        let error = mistake(client.session(".")).start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{words}: {error:?}");
    }
    assert!(fake.received("thread/start").is_empty());

    for (from, to) in [(Sandbox::ReadOnly, Sandbox::FullAccess), (Sandbox::FullAccess, Sandbox::ReadOnly)] {
        let session = client.session(".").sandbox(from).start().await.unwrap();
        let error = session.run("Go.").options(Options::new().sandbox(to)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
}

#[tokio::test]
async fn a_reply_with_other_settings_fails_the_start_and_frees_the_thread() {
    let replies = [
        (json!({"sandbox": {"type": "workspaceWrite"}}), ErrorKind::Sandbox),
        (json!({"sandbox": {"type": "invented"}}), ErrorKind::Sandbox),
        (json!({"sandbox": {"networkAccess": true}}), ErrorKind::Sandbox),
        (json!({"approvalPolicy": "never"}), ErrorKind::Sandbox),
        (json!({"approvalsReviewer": "auto_review"}), ErrorKind::Sandbox),
        (json!({"activePermissionProfile": {"id": ":read-only"}}), ErrorKind::Sandbox),
        (json!({"activePermissionProfile": null}), ErrorKind::Unsupported),
        (json!({"cwd": "/"}), ErrorKind::Sandbox),
        (json!({"model": "other"}), ErrorKind::Sandbox),
        (json!({"serviceTier": null}), ErrorKind::Unsupported),
        (json!({"thread": {"ephemeral": false}}), ErrorKind::Sandbox),
    ];
    for (reply, kind) in replies {
        let amended = reply.clone();
        let fake = FakeCodex::new().on("thread/start", move |_| Reply::Amended(amended.clone()));
        let client = connect(&fake).await;
        let start = client.session(".").model("mine").service_tier("priority").ephemeral(true).start();
        assert_eq!(tokio::spawn(start).await.unwrap().unwrap_err().kind(), kind, "{reply}");
        client.request_raw("account/read", json!({})).await.unwrap();
        assert_eq!(fake.received("thread/unsubscribe").len(), 1, "{reply}");
    }
}

#[tokio::test]
async fn a_folder_is_the_same_whichever_way_codex_spells_it() {
    let scratch = tempfile::tempdir().unwrap();
    let link = scratch.path().join("link");
    symlink(env::current_dir().unwrap(), &link).unwrap();
    let reply = json!({"cwd": link});
    let client = connect(&FakeCodex::new().on("thread/start", move |_| Reply::Amended(reply.clone()))).await;
    assert_eq!(client.session(".").start().await.unwrap().cwd(), Path::new(".").canonicalize().unwrap());
}

#[tokio::test]
async fn hooks_that_cannot_be_switched_off_singly_are_all_switched_off() {
    let hook = json!({"key": "managed:0", "eventName": "permissionRequest", "isManaged": true});
    let fake = FakeCodex::new().replies("hooks/list", json!({"data": [{"errors": [], "hooks": [hook]}]}));
    connect(&fake).await.session(".").start().await.unwrap();
    assert_eq!(fake.received("thread/start")[0]["config"]["features.hooks"], false);
}

#[tokio::test(start_paused = true)]
async fn the_look_ups_do_not_wait_for_each_other() {
    for (choose, look_ups) in [((|session| session) as Choice, 6), (SessionBuilder::isolated, 6)] {
        let methods =
            ["account/read", "config/read", "configRequirements/read", "hooks/list", "skills/list", "command/exec"];
        let fake = methods.into_iter().fold(FakeCodex::new(), |fake, method| fake.on(method, |_| Reply::Silence));
        let start = choose(connect(&fake).await.session(".")).start();
        assert!(tokio::time::timeout(std::time::Duration::from_secs(1), start).await.is_err());
        assert_eq!(methods.map(|method| fake.received(method).len()).iter().sum::<usize>(), look_ups);
    }
}

#[tokio::test]
async fn what_an_old_codex_or_the_stable_api_cannot_do_is_unsupported() {
    let old = connect(&FakeCodex::new().version("0.151.0")).await;
    assert_eq!(old.session(".").start().await.unwrap_err().kind(), ErrorKind::Unsupported);
    old.session(".").inherit().start().await.unwrap();

    let fake = FakeCodex::new().every_turn(|t| t.says("Done."));
    let client = Client::builder().experimental_api(false).connect(fake.transport()).await.unwrap();
    let tool = Tool::with_schema("look", "Looks.", json!({"type": "object"}), async |_: Value| Ok("seen"));
    assert_eq!(client.session(".").tool(tool).start().await.unwrap_err().kind(), ErrorKind::Unsupported);
    let session = client.session(".").sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    for options in [Options::new().plan_mode(true), Options::new().effort(Effort::High)] {
        assert_eq!(session.run("Go.").options(options).await.unwrap_err().kind(), ErrorKind::Unsupported);
    }
    session.configure(Options::new().effort(Effort::Low)).unwrap();
    session.run("Go.").options(Options::new().effort(Effort::High)).await.unwrap();
    session.run("Go.").await.unwrap();
    assert_eq!(fake.received("turn/start").iter().map(|turn| &turn["effort"]).collect::<Vec<_>>(), ["high", "low"]);
}

#[tokio::test]
async fn a_start_that_another_sessions_sandbox_trips_is_tried_again_a_few_times() {
    for (failures, starts) in [(2, true), (100, false)] {
        let mut left = 0..failures;
        let words =
            "fs sandbox helper failed: bwrap: Can't create file at /home/.codex/auth.json: Read-only file system";
        let fake = FakeCodex::new()
            .on("thread/start", move |_| left.next().map_or(Reply::Usual, |_| Reply::Error(-32603, words.into())));
        assert_eq!(connect(&fake).await.session(".").start().await.is_ok(), starts);
    }
}
