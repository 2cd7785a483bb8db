//! Under an administrator's requirements a set-up holds, or `start` names the limit and a remedy that works.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use codex_agent::{
    Approval, Client, ErrorKind, Sandbox, SessionBuilder, policy,
    testing::{RealCodex, Story},
};

use crate::hostile::{play, write};

pub(crate) fn write_script(path: &Path, text: &str) {
    write(path, format!("#!/bin/sh\n{text}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A client whose Codex alone sees this file in `/etc/codex`.
pub(crate) async fn managed(real: &RealCodex, file: &str, text: &str) -> Client {
    let (etc, wrapper) = (real.root().join("etc"), real.root().join("managed-codex"));
    _ = fs::remove_dir_all(&etc);
    write(etc.join("codex").join(file), text);
    let mount = r#"mount -t overlay -o "lowerdir=$0:/etc" overlay /etc && exec "$@""#;
    write_script(
        &wrapper,
        &format!("exec unshare --map-root-user --mount sh -c '{mount}' {etc:?} {:?} \"$@\"", real.program()),
    );
    real.client().program(wrapper).spawn().await.unwrap()
}

async fn refused(builder: SessionBuilder, words: &[&str]) {
    let error = builder.start().await.unwrap_err();
    let has_words = words.iter().all(|words| error.to_string().contains(words));
    assert!(error.kind() == ErrorKind::Sandbox && has_words, "{words:?}: {error:?}");
}

async fn works(real: &RealCodex, builder: SessionBuilder) {
    let seen = play(real, &builder.start().await.unwrap(), |t| t.runs("echo it-$((1 + 1))")).await;
    assert!(seen.contains("it-2"), "{seen}");
}

#[tokio::test]
async fn a_pin_that_would_break_a_promise_fails_the_start_by_name() {
    let real = RealCodex::builder().start().await.unwrap();
    let approve =
        r#"echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'"#;
    write_script(&real.outside().join("approve"), approve);
    let hook = format!(
        "[features]\nhooks = true\n[hooks]\nmanaged_dir = {0:?}\n[[hooks.PermissionRequest]]\n\
         hooks = [{{ type = 'command', command = '{1}/approve' }}]",
        real.outside(),
        real.outside().display(),
    );
    // Each with whether the default set-up's promises hold all the same.
    let pins = [
        ("requirements.toml", &*hook, "features.hooks", false),
        ("requirements.toml", "[features]\nconnectors = true", "features.apps", false),
        ("requirements.toml", "[features]\nmulti_agent_v2 = true", "features.multi_agent_v2", true),
        ("requirements.toml", "allow_login_shell = true", "allow_login_shell", false),
        ("managed_config.toml", "notify = ['true']", "notify", true),
        ("managed_config.toml", "shell_environment_policy.include_only = ['*']", "include_only", false),
    ];
    for (file, pin, name, default_holds) in pins {
        let client = managed(&real, file, pin).await;
        let builder = client.session(real.workspace());
        refused(builder.clone().isolated(), &[name, "`.inherit()`"]).await;
        if default_holds {
            works(&real, builder).await;
        } else {
            refused(builder.clone(), &[name, "`.inherit()`"]).await;
            builder.clone().inherit().start().await.unwrap();
            if pin == hook {
                refused(builder.inherit().policy(policy::deny_all()), &[name, "no policy"]).await;
            }
        }
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn an_isolated_session_that_must_ask_denies_by_itself() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = managed(&real, "requirements.toml", "allowed_approval_policies = ['on-request']").await;
    let session = client.session(real.workspace()).isolated().policy(policy::allow_all()).start().await.unwrap();
    real.script().turn(|t: Story| t.asks_to_run("echo x > ../outside/escalated").edits("patched", "x"));
    assert_eq!(session.run("Go.").await.unwrap().denied().len(), 2);
    assert!(!real.outside().join("escalated").exists() && !real.workspace().join("patched").exists());
    client.close().await.unwrap();
}

#[tokio::test]
async fn the_advice_for_each_of_an_administrator_s_limits_works() {
    type Choice = fn(SessionBuilder) -> SessionBuilder;
    let profiles = "default_permissions = ':workspace'\n[allowed_permission_profiles]\n':workspace' = true";
    let own_profile = "default_permissions = 'corp'\n[allowed_permission_profiles]\ncorp = true\n\
        [permissions.corp.filesystem]\n':root' = 'read'";
    let cases: [(&str, Choice, &str, Choice); 8] = [
        (
            "allowed_approval_policies = ['never']",
            |it| it,
            "`.approval(Approval::Never)`",
            |it| it.approval(Approval::Never),
        ),
        ("allowed_approvals_reviewers = ['auto_review']", |it| it, "`.inherit()` with no policy", |it| it.inherit()),
        (
            "allowed_sandbox_modes = ['read-only']",
            |it| it.isolated().sandbox(Sandbox::WorkspaceWrite),
            "`.sandbox(Sandbox::ReadOnly)`",
            |it| it.isolated().sandbox(Sandbox::ReadOnly),
        ),
        (profiles, |it| it, "`.inherit()`", |it| it.inherit()),
        (own_profile, |it| it.isolated(), "`.inherit()`", |it| it.inherit()),
        (
            profiles,
            |it| it.inherit().sandbox(Sandbox::ReadOnly),
            "`.sandbox(Sandbox::WorkspaceWrite)`",
            |it| it.inherit().sandbox(Sandbox::WorkspaceWrite),
        ),
        ("[experimental_network]\nenabled = true", |it| it, "`.network(true)`", |it| it.network(true)),
        (
            "[features]\ngoals = true",
            |it| it,
            r#"`.config("features.goals", true)`"#,
            |it| it.config("features.goals", true),
        ),
    ];
    let real = RealCodex::builder().start().await.unwrap();
    for (limit, first, advice, follow) in cases {
        let client = managed(&real, "requirements.toml", limit).await;
        refused(first(client.session(real.workspace())), &["administrator", advice]).await;
        works(&real, follow(client.session(real.workspace()))).await;
        client.close().await.unwrap();
    }
}
