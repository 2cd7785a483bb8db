//! A variable that Codex needs reaches it, or the error names it and says how to pass it.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use codex_agent::{Client, ErrorKind, SessionBuilder, testing::RealCodex};
use serde_json::json;

use crate::host::passed_in_copy;

fn script(real: &RealCodex, name: &str, body: &str) -> PathBuf {
    let path = real.outside().join(name);
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn has(client: &Client, name: &str) -> bool {
    let all = fs::read_to_string(format!("/proc/{}/environ", client.process_id().unwrap())).unwrap();
    all.split('\0').any(|pair| pair.starts_with(&format!("{name}=")))
}

#[tokio::test]
async fn a_token_helper_gets_the_variables_that_its_arguments_its_script_or_its_name_call_for() {
    let names = ["IN_ARGS", "IN_SCRIPT", "VAULT_ADDR", "UNRELATED"];
    if passed_in_copy(&[], &names.map(|name| (name, "x"))) {
        return;
    }
    let real = RealCodex::builder().turn(|t| t.says("Hi")).start().await.unwrap();
    let helper = script(&real, "vault", r#"echo "$(printenv "$1")-$IN_SCRIPT-$(env | grep -c ^VAUL)""#);
    let auth = format!("-cmodel_providers.scripted.auth={{command={helper:?}, args=['IN_ARGS']}}");
    let client = real.client().arg(auth).spawn().await.unwrap();
    client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap();
    assert_eq!(real.requests()[0].header("authorization"), Some("Bearer x-x-1"));
    assert!(!has(&client, "UNRELATED"));
}

#[tokio::test]
async fn a_token_helper_that_misses_a_variable_fails_the_run_with_its_own_words_and_the_way_to_pass_it() {
    if passed_in_copy(&[], &[("lower_case", "x")]) {
        return;
    }
    let auth = "auth = { command = 'sh', args = ['-c', 'echo ${lower_case:?}'] }";
    let real = RealCodex::builder().provider_config(auth).start().await.unwrap();
    real.script().turn(|t| t.fails(codex_agent::testing::Failure::Status(401))).turn(|t| t.says("Hi"));
    let session = real.client().spawn().await.unwrap().session(real.workspace()).start().await.unwrap();
    let error = session.run("Hi").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SignIn, "{error}");
    assert!(["lower_case", "pass_env"].iter().all(|words| error.to_string().contains(words)), "{error}");

    let client = real.client().pass_env("lower_case").spawn().await.unwrap();
    client.session(real.workspace()).start().await.unwrap().run("Hi").await.unwrap();
    assert_eq!(real.requests().last().unwrap().header("authorization"), Some("Bearer x"));
}

#[tokio::test]
async fn a_shim_gets_its_version_managers_settings_and_what_it_names_or_the_error_names_the_rest() {
    let names = ["ASDF_NODEJS_VERSION", "MISE_ENV", "MISE_GITHUB_TOKEN", "IN_SHIM", "DEEP_DOWN"];
    if passed_in_copy(&[], &names.map(|name| (name, "x"))) {
        return;
    }
    let real = RealCodex::builder().start().await.unwrap();
    let inner =
        format!(": ${{ASDF_NODEJS_VERSION:?}} ${{MISE_ENV:?}} ${{DEEP_DOWN:?}}\nexec {:?} \"$@\"", real.program());
    let manager = script(&real, "manager", &inner);
    let shim = real.client().program(script(&real, "codex", &format!(": ${{IN_SHIM:?}}\nexec {manager:?} \"$@\"")));

    let error = shim.clone().spawn().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    assert!(error.to_string().contains("DEEP_DOWN") && error.to_string().contains("pass_env"), "{error}");
    assert!(!has(&shim.pass_env("DEEP_DOWN").spawn().await.unwrap(), "MISE_GITHUB_TOKEN"));
}

#[tokio::test]
async fn a_clouds_variables_are_passed_only_for_its_provider_and_those_of_workload_identity_always() {
    let names = ["AWS_PROFILE", "GOOGLE_CLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS", "OPENAI_SPIFFE_AUDIENCE"];
    if passed_in_copy(&[], &names.map(|name| (name, "x"))) {
        return;
    }
    // A stand-in, since Codex would turn to the cloud.
    let real = RealCodex::builder().start().await.unwrap();
    let hello = json!({"userAgent": "x/0.177.4", "codexHome": "/", "platformFamily": "unix", "platformOs": "linux"});
    let codex =
        script(&real, "codex", &format!("read -r _\necho '{}'\ncat >/dev/null", json!({"id": 1, "result": hello})));
    for (setting, passed) in [
        ("model=x", [false, false, false, true]),
        ("model_provider=gcp", [false, true, true, true]),
        ("model_providers.amazon-bedrock.aws.region=x", [true, false, false, true]),
    ] {
        let client = real.client().program(&codex).args(["-c", setting]).spawn().await.unwrap();
        assert_eq!(names.map(|name| has(&client, name)), passed, "{setting}");
    }
}

#[tokio::test]
async fn a_session_that_needs_a_variable_which_codex_was_not_given_does_not_start_until_it_is_passed() {
    let names = ["KEY_OF_P", "HEADER", "FOR_MCP", "MCP_BEARER", "AWS_PROFILE"];
    if passed_in_copy(&[], &names.map(|name| (name, "x"))) {
        return;
    }
    let real = RealCodex::builder().every_turn(|t| t.says("Hi")).start().await.unwrap();
    let needs: [fn(SessionBuilder, &str) -> SessionBuilder; 5] = [
        |session, _| session.config("model_providers.scripted.env_key", "KEY_OF_P"),
        |session, _| session.config("model_providers.scripted.env_http_headers.x-team", "HEADER"),
        |session, _| session.config("mcp_servers.m", json!({"command": "true", "env_vars": ["FOR_MCP", "UNSET"]})),
        |session, url| session.config("mcp_servers.m", json!({"url": url, "bearer_token_env_var": "MCP_BEARER"})),
        |session, _| session.provider("amazon-bedrock"),
    ];
    let client = real.client().env("AWS_EC2_METADATA_DISABLED", "true").spawn().await.unwrap();
    for (name, need) in names.into_iter().zip(needs) {
        let error = need(client.session(real.workspace()), &real.model_url()).start().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(error.to_string().contains(name) && error.to_string().contains("ClientBuilder::pass_env"), "{error}");
    }
    let unused =
        client.session(real.workspace()).config("model_providers.other", json!({"name": "o", "env_key": "KEY_OF_P"}));
    let off = json!({"command": "true", "env_vars": ["FOR_MCP"], "enabled": false});
    unused.config("mcp_servers.m", off).start().await.unwrap();

    let client = names.into_iter().fold(real.client(), |client, name| client.pass_env(name)).spawn().await.unwrap();
    // Bedrock is left out, since Codex would turn to it.
    for need in &needs[2..4] {
        need(client.session(real.workspace()), &real.model_url()).start().await.unwrap();
    }
    needs[1](needs[0](client.session(real.workspace()), ""), "").start().await.unwrap().run("Hi").await.unwrap();
    let request = &real.requests()[0];
    assert_eq!((request.header("authorization"), request.header("x-team")), (Some("Bearer x"), Some("x")));
}

#[tokio::test]
async fn codex_sees_a_workload_identity_that_is_half_set_up() {
    if passed_in_copy(&[], &[("OPENAI_IDENTITY_TOKEN_FILE", "/absent")]) {
        return;
    }
    let real = RealCodex::builder().start().await.unwrap();
    let error = real.client().spawn().await.unwrap_err();
    assert!(error.kind() == ErrorKind::SignIn && error.to_string().contains("OPENAI_FEDERATION_RULE_ID"), "{error:?}");
}
