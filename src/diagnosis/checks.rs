//! The checks of a diagnosis.

use std::{path::Path, time::SystemTime};

use serde_json::{Value, json};

use super::{Check, Subject};
use crate::{
    AccountStatus, Client, Error, ErrorKind, Result, Session,
    protocol::{
        Account, CommandExecParams, McpServerConnectionStatus, McpServerStatus, RateLimitWindow, ReadOnlySandboxPolicy,
        SandboxPolicy, WindowsSandboxReadiness,
    },
    setup::broken_sandbox,
};

pub(super) async fn all(client: &Client, folder: &Path) -> Vec<Check> {
    let version = client.version().map_or("of an unknown version".into(), |version| version.to_string());
    let home = format!("loads from {}", client.server().codex_home.display());
    let config =
        client.request_raw("config/read", json!({})).await.map(|mut reply| reply.get_mut("config").map(Value::take));
    let mut checks = vec![
        Check::new(Subject::Codex, Ok(version)),
        Check::new(Subject::Config, config.as_ref().map(|_| home).map_err(Error::clone)),
    ];
    let Ok(config) = config.map(Option::unwrap_or_default) else { return checks };

    let (account, sandbox, limits) = tokio::join!(client.account(), sandbox(client), administrator(client));
    let session = || client.session(folder).ephemeral(true);
    let (default, isolated, inherited) =
        tokio::join!(session().start(), session().isolated().start(), session().inherit().start());
    checks.extend([
        Check::new(Subject::SignIn, account.clone().and_then(|account| sign_in(client, account, &config))),
        Check::new(Subject::RateLimits, rate_limits(client, account.ok()).await),
        Check::new(Subject::Sandbox, sandbox),
        Check::new(Subject::Administrator, limits),
    ]);
    checks.extend(mcp_servers(client, inherited.as_ref().or(default.as_ref()).ok(), &config).await);
    for (subject, session) in
        [(Subject::DefaultSetup, default), (Subject::IsolatedSetup, isolated), (Subject::InheritedSetup, inherited)]
    {
        let started = async {
            let session = session?;
            session.close().await?;
            Ok(format!("a session starts in {}", session.cwd().display()))
        };
        checks.push(Check::new(subject, started.await));
    }
    checks
}

fn sign_in(client: &Client, account: AccountStatus, config: &Value) -> Result<String> {
    client.provide_for_provider(config)?;
    Ok(match account {
        AccountStatus::SignedOut => return Err(client.signed_out()),
        AccountStatus::SignedIn(Account::Chatgpt(account)) => {
            format!("ChatGPT ({}) {}", account.plan_type.as_str(), account.email.unwrap_or_default())
        }
        AccountStatus::SignedIn(Account::ApiKey(_)) => "an API key".into(),
        AccountStatus::SignedIn(_) => "a cloud provider's credentials".into(),
        AccountStatus::NotNeeded => {
            let id = config["model_provider"].as_str().unwrap_or_default();
            match config["model_providers"][id]["env_key"].as_str() {
                Some(variable) => format!("the provider {id:?} takes its key from {variable}"),
                None => format!("the provider {id:?} needs none, or has its own"),
            }
        }
    })
}

async fn rate_limits(client: &Client, account: Option<AccountStatus>) -> Result<String> {
    if !matches!(account, Some(AccountStatus::SignedIn(Account::Chatgpt(_)))) {
        return Ok("only a ChatGPT sign-in reports them".into());
    }
    let limits = client.rate_limits().await?;
    let described = limits.iter().flat_map(|limit| {
        let name = limit.limit_name.as_deref().or(limit.limit_id.as_deref()).unwrap_or("codex");
        limit.primary.iter().chain(&limit.secondary).map(move |window| format!("{name}: {}", what_is_left(window)))
    });
    let described = listed(described);
    if limits.first().is_some_and(|main| main.rate_limit_reached_type.is_some()) {
        let message = format!("the limit is reached ({described}). Wait for it to reset, or raise it");
        return Err(Error::new(ErrorKind::UsageLimit, message));
    }
    Ok(described)
}

fn what_is_left(window: &RateLimitWindow) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let minutes = window.resets_at.map(|at| u64::try_from(at).unwrap_or(0).saturating_sub(now) / 60);
    let reset = minutes.map(|minutes| format!(", resets in {} h {} min", minutes / 60, minutes % 60));
    format!("{}% left{}", 100 - window.used_percent.clamp(0, 100), reset.unwrap_or_default())
}

/// With a broken sandbox every command fails, and the turn completes all the same.
async fn sandbox(client: &Client) -> Result<String> {
    let mut command = vec!["true".into()];
    if client.is_on_windows() {
        let state = match client.windows_sandbox().await? {
            WindowsSandboxReadiness::Ready => None,
            WindowsSandboxReadiness::UpdateRequired => Some("out of date"),
            _ => Some("not set up"),
        };
        if let Some(state) = state {
            let message = format!("it is {state}. Call `Client::set_up_windows_sandbox`, and start a new client");
            return Err(Error::new(ErrorKind::Sandbox, message));
        }
        command = ["cmd.exe", "/c", "exit 0"].map(Into::into).into();
    }
    let mut params = CommandExecParams::new(command);
    params.sandbox_policy = Some(SandboxPolicy::ReadOnly(ReadOnlySandboxPolicy::new()));
    match client.request(params).await? {
        ran if ran.exit_code == 0 => Ok("runs commands".into()),
        ran => Err(broken_sandbox(&format!("exit status {}: {}", ran.exit_code, ran.stderr.trim()))),
    }
}

/// Untyped, so that what a newer Codex can require is listed too.
async fn administrator(client: &Client) -> Result<String> {
    let reply = client.request_raw("configRequirements/read", Value::Null).await?;
    let requirements = reply["requirements"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    // The others' values are long, and may hold keys.
    let is_shown =
        |name: &str| name.starts_with("allow") || matches!(name, "defaultPermissions" | "featureRequirements");
    Ok(listed(
        requirements.map(|(name, value)| if is_shown(name) { format!("{name} = {value}") } else { name.clone() }),
    ))
}

/// As the session has them, which includes a trusted repository's. If none started, as the configuration has them.
async fn mcp_servers(client: &Client, session: Option<&Session>, config: &Value) -> Vec<Check> {
    let check = |name: &str, finding| Check::new(Subject::McpServer(name.into()), finding);
    let mut servers = match client.mcp_servers(session.map(Session::id)).await {
        Ok(servers) => servers,
        Err(error) => {
            let names = config["mcp_servers"].as_object().into_iter().flatten();
            return names.map(|(name, _)| check(name, Err(error.clone()))).collect();
        }
    };
    servers.sort_by(|a, b| a.name.cmp(&b.name));
    servers.iter().map(|server| check(&server.name, mcp_server(server, config))).collect()
}

fn mcp_server(server: &McpServerStatus, config: &Value) -> Result<String> {
    let is_off = match &server.runtime_status {
        Some(status) => *status == McpServerConnectionStatus::Disabled,
        None => config["mcp_servers"][&server.name]["enabled"] == false,
    };
    let cause = match &server.tools_error {
        _ if is_off => return Ok("is switched off".into()),
        None if server.server_info.is_some() || !server.tools.is_empty() => {
            return Ok(format!("starts; tools: {}", server.tools.len()));
        }
        // Codex 0.152 gives no reason here.
        cause => cause.as_deref().unwrap_or("it did not start"),
    };
    let message = format!("{cause}. Correct its entry in `mcp_servers`, or set `enabled = false` there");
    Err(Error::new(ErrorKind::Config, message))
}

fn listed(entries: impl Iterator<Item = String>) -> String {
    entries.reduce(|list, entry| format!("{list}; {entry}")).unwrap_or_else(|| "none".into())
}
