//! The diagnosis, and the sandbox on Windows.

use std::{fs, time::Duration};

use codex_agent::{
    Client, ErrorKind,
    diagnosis::{Diagnosis, Subject},
    protocol::{WindowsSandboxReadiness, WindowsSandboxSetupMode::*},
    testing::{FakeCodex, RealCodex, Reply},
};
use serde_json::json;

fn problems(diagnosis: &Diagnosis) -> Vec<(Subject, ErrorKind)> {
    diagnosis.checks.iter().filter_map(|check| Some((check.subject.clone(), check.problem?))).collect()
}

fn detail(diagnosis: &Diagnosis, subject: Subject) -> &str {
    &diagnosis.check(&subject).unwrap_or_else(|| panic!("no {subject} in\n{diagnosis}")).detail
}

async fn connect(fake: &FakeCodex) -> Client {
    Client::builder().connect(fake.transport()).await.unwrap()
}

pub(crate) fn on_windows() -> FakeCodex {
    FakeCodex::new().on("initialize", |_| Reply::Amended(json!({"platformFamily": "windows", "platformOs": "windows"})))
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_healthy_machine_passes_every_check_with_no_model_called_and_nothing_stored() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/requests/mcp_server.sh");
    let config = format!("mcp_servers.good = {{ command = 'sh', args = ['{server}'] }}");
    let real = RealCodex::builder().config(config).config("mcp_servers.off = { command = 'false', enabled = false }");
    let real = real.provider_config("env_key = 'P'").start().await.unwrap();
    let before = fs::read(real.codex_home().join("config.toml")).unwrap();

    let diagnosis = real.client().env("P", "dummy").diagnose(real.workspace()).await;
    assert!(problems(&diagnosis).is_empty() && diagnosis.is_healthy(), "{diagnosis}");
    let subjects = Vec::from_iter(diagnosis.checks.iter().map(|check| check.subject.to_string())).join(", ");
    assert_eq!(
        subjects,
        "codex, config, sign-in, rate limits, sandbox, admin rules, mcp good, mcp off, default, isolated, inherit"
    );
    assert_eq!(diagnosis.version.unwrap().to_string(), real.version());
    assert!(detail(&diagnosis, Subject::SignIn).ends_with("from P"));
    assert!(detail(&diagnosis, Subject::McpServer("good".into())).starts_with("starts"));
    assert_eq!(diagnosis.to_string().lines().count(), diagnosis.checks.len());
    assert_eq!(serde_json::from_value::<Diagnosis>(json!(diagnosis)).unwrap(), diagnosis);

    assert!(real.requests().is_empty() && !real.codex_home().join("sessions").exists());
    assert_eq!(fs::read(real.codex_home().join("config.toml")).unwrap(), before);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn each_fault_shows_under_its_own_subject() {
    use {ErrorKind::*, Subject as S};

    let real = RealCodex::builder().config("mcp_servers.bad.command = 'no-such-server'").start().await.unwrap();
    let bad = (S::McpServer("bad".into()), Config);
    let set_ups = |kind| [S::DefaultSetup, S::IsolatedSetup, S::InheritedSetup].map(|subject| (subject, kind)).to_vec();
    let with = |setting: &str| real.client().args(["-c", setting]).diagnose(real.workspace());

    let diagnosis = real.client().diagnose(real.workspace()).await;
    assert!(problems(&diagnosis) == [bad.clone()] && !diagnosis.is_healthy(), "{diagnosis}");
    let diagnosis = real.client().diagnose(real.outside().join("absent")).await;
    assert_eq!(problems(&diagnosis), [vec![bad.clone()], set_ups(InvalidInput)].concat());
    for setting in ["requires_openai_auth=true", "env_key=UNSET_KEY"] {
        let diagnosis = with(&format!("model_providers.scripted.{setting}")).await;
        assert_eq!(problems(&diagnosis), [vec![(S::SignIn, SignIn), bad.clone()], set_ups(SignIn)].concat());
    }
    let broken = RealCodex::builder().config("not toml").start().await.unwrap();
    assert_eq!(problems(&broken.client().diagnose(broken.workspace()).await), [(S::Config, Config)]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_managed_machine_it_lists_the_rules_and_tells_which_set_ups_they_leave() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = crate::managed::managed(&real, "requirements.toml", "allow_login_shell = true").await;
    let diagnosis = client.diagnose(real.workspace()).await;
    assert!(detail(&diagnosis, Subject::Administrator).contains("allowLoginShell = true"), "{diagnosis}");
    assert_eq!(
        problems(&diagnosis),
        [Subject::DefaultSetup, Subject::IsolatedSetup].map(|it| (it, ErrorKind::Sandbox))
    );
}

#[tokio::test]
async fn a_codex_that_is_missing_or_does_not_start_is_the_diagnosis() {
    let real = RealCodex::builder().start().await.unwrap();
    for (client, kind, remedy) in [
        (real.client().program("no-such-codex"), ErrorKind::CodexNotFound, "npm install"),
        (real.client().env("CODEX_HOME", real.outside().join("absent")), ErrorKind::Config, "Create the folder"),
    ] {
        let diagnosis = client.diagnose(real.workspace()).await;
        assert_eq!((diagnosis.version, problems(&diagnosis)), (None, vec![(Subject::Codex, kind)]));
        let table = diagnosis.to_string();
        assert!(table.starts_with("FAIL  codex") && table.contains(remedy) && !table.contains('\n'), "{table}");
    }
}

#[tokio::test]
async fn on_the_fake_it_is_healthy_and_lists_the_administrators_rules_without_their_keys() {
    let provider = json!({"experimental_bearer_token": "dummy"});
    let rules = json!({"allowedWebSearchModes": ["disabled"], "modelProviders": {"p": provider}, "network": null});
    let fake = FakeCodex::new().replies("configRequirements/read", json!({"requirements": rules}));
    let diagnosis = connect(&fake).await.diagnose(".").await;
    assert!(diagnosis.is_healthy(), "{diagnosis}");
    assert_eq!(detail(&diagnosis, Subject::Administrator), r#"allowedWebSearchModes = ["disabled"]; modelProviders"#);
    let started = fake.received("thread/start");
    assert!(started.iter().all(|params| params["ephemeral"] == true));
    assert_eq!(fake.received("thread/unsubscribe").len(), started.len());
    fake.script().verify();
}

#[tokio::test]
async fn the_windows_sandbox_is_seen_and_is_part_of_the_diagnosis() {
    for (status, readiness, words) in [
        ("notConfigured", WindowsSandboxReadiness::NotConfigured, "not set up. Call `Client::set_up_windows_sandbox`"),
        ("updateRequired", WindowsSandboxReadiness::UpdateRequired, "out of date"),
        ("ready", WindowsSandboxReadiness::Ready, "runs commands"),
    ] {
        let client = connect(&on_windows().replies("windowsSandbox/readiness", json!({"status": status}))).await;
        assert_eq!(client.windows_sandbox().await.unwrap(), readiness);
        let diagnosis = client.diagnose(".").await;
        let check = diagnosis.check(&Subject::Sandbox).unwrap();
        assert!(diagnosis.check(&Subject::IsolatedSetup).unwrap().problem.is_some());
        assert_eq!(diagnosis.is_healthy(), status == "ready", "{diagnosis}");
        assert!(check.detail.contains(words) && check.problem.is_none() == (status == "ready"), "{check}");
    }
}

#[tokio::test(start_paused = true)]
async fn setting_up_the_windows_sandbox_waits_for_its_own_ending_however_that_comes() {
    let fake = on_windows();
    let client = connect(&fake).await;
    client.set_up_windows_sandbox(Elevated, ".").await.unwrap();
    let params = &fake.received("windowsSandbox/setupStart")[0];
    assert_eq!(*params, json!({"mode": "elevated", "cwd": std::env::current_dir().unwrap()}));

    let fake = fake.replies("windowsSandbox/setupStart", json!({"started": true}));
    let fails_when = async |happens: &dyn Fn()| {
        // Longer than a request may take, as a person does.
        let later = async {
            tokio::time::sleep(Duration::from_secs(300)).await;
            happens();
        };
        tokio::join!(client.set_up_windows_sandbox(Elevated, "."), later).0.unwrap_err()
    };
    let ends = |params| fake.sends(json!({"method": "windowsSandbox/setupCompleted", "params": params}));
    let error = fails_when(&|| ends(json!({"mode": "elevated", "success": false, "error": "declined"}))).await;
    assert!(error.kind() == ErrorKind::Sandbox && error.to_string().contains("declined"), "{error:?}");
    assert_eq!(fails_when(&|| ends(json!({"mode": "unelevated", "success": true}))).await.kind(), ErrorKind::Timeout);
    assert_eq!(fails_when(&|| fake.disconnects()).await.kind(), ErrorKind::ConnectionLost);

    let fake = on_windows().refuses("windowsSandbox/setupStart", "invalid Windows sandbox setup mode");
    let error = connect(&fake).await.set_up_windows_sandbox(Unelevated, ".").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Sandbox && error.to_string().contains("administrator"), "{error:?}");
}

#[cfg(not(windows))]
#[tokio::test]
async fn on_another_system_there_is_no_windows_sandbox_to_see_or_set_up() {
    let fake = FakeCodex::new();
    let client = connect(&fake).await;
    assert_eq!(client.windows_sandbox().await.unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(client.set_up_windows_sandbox(Unelevated, ".").await.unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(fake.received("windowsSandbox/setupStart").is_empty());
}
