//! Checks what a run will need, on a Codex of its own, and calls no model.

use codex_agent::{
    AccountStatus, Client, ErrorKind,
    policy::printable,
    protocol::{Account, CommandExecParams, RateLimitWindow, ReadOnlySandboxPolicy, SandboxPolicy},
};
use serde::Serialize;

use super::output::Output;
use crate::{
    exit::{Exit, Result},
    run::now_ms,
    settings::Settings,
};

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

type Finding = Result<String, String>;

impl Check {
    fn new(name: &'static str, finding: Finding) -> Self {
        Self { name, ok: finding.is_ok(), detail: finding.unwrap_or_else(|problem| problem) }
    }
}

pub(super) async fn examine(output: Output) -> Result<Exit> {
    let checks = match Settings::from_env()?.codex.current_dir("/").spawn().await {
        Ok(client) => {
            let version = client.version().map_or("of an unknown version".into(), |version| version.to_string());
            let (sign_in, limits, sandbox) = tokio::join!(sign_in(&client), rate_limits(&client), sandbox(&client));
            _ = client.close().await;
            let findings =
                [("codex", Ok(version)), ("sign-in", sign_in), ("rate limits", limits), ("sandbox", sandbox)];
            findings.map(|(name, finding)| Check::new(name, finding)).into()
        }
        Err(error) => vec![Check::new("codex", Err(error.to_string()))],
    };
    let row = |Check { name, ok, detail }: &Check| {
        format!("{:<4}  {name:<11}  {}", if *ok { "ok" } else { "FAIL" }, printable(detail))
    };
    output.show(&checks, || Vec::from_iter(checks.iter().map(row)).join("\n"))?;
    Ok(if checks.iter().all(|check| check.ok) { Exit::Success } else { Exit::Failed })
}

async fn sign_in(client: &Client) -> Finding {
    Ok(match client.account().await.map_err(|error| error.to_string())? {
        AccountStatus::SignedOut => return Err("nobody is signed in; run `codex login`".into()),
        AccountStatus::NotNeeded => "the model provider needs none".into(),
        AccountStatus::SignedIn(Account::Chatgpt(account)) => {
            format!("ChatGPT ({}) {}", account.plan_type.as_str(), account.email.unwrap_or_default())
        }
        AccountStatus::SignedIn(Account::ApiKey(_)) => "an API key".into(),
        AccountStatus::SignedIn(_) => "a cloud provider's credentials".into(),
    })
}

async fn rate_limits(client: &Client) -> Finding {
    let limits = match client.rate_limits().await {
        Err(error) if error.kind() == ErrorKind::SignIn => return Ok("only a ChatGPT sign-in reports them".into()),
        limits => limits.map_err(|error| error.to_string())?,
    };
    let described = limits.iter().flat_map(|limit| {
        let name = limit.limit_name.as_deref().or(limit.limit_id.as_deref()).unwrap_or("codex");
        limit.primary.iter().chain(&limit.secondary).map(move |window| format!("{name}: {}", what_is_left(window)))
    });
    let described = Vec::from_iter(described).join("; ");
    match limits.first() {
        Some(main) if main.rate_limit_reached_type.is_some() => Err(format!("the limit is reached; {described}")),
        _ if described.is_empty() => Ok("none".into()),
        _ => Ok(described),
    }
}

fn what_is_left(window: &RateLimitWindow) -> String {
    let left = 100 - window.used_percent.clamp(0, 100);
    let minutes = window.resets_at.map(|at| at.saturating_sub(now_ms() as i64 / 1000).max(0) / 60);
    let reset = minutes.map(|minutes| format!(", resets in {} h {} min", minutes / 60, minutes % 60));
    format!("{left}% left{}", reset.unwrap_or_default())
}

/// With a broken sandbox every command fails, and the turn completes all the same.
async fn sandbox(client: &Client) -> Finding {
    let mut params = CommandExecParams::new(vec!["true".into()]);
    params.sandbox_policy = Some(SandboxPolicy::ReadOnly(ReadOnlySandboxPolicy::new()));
    let problem = match client.request(params).await {
        Ok(ran) if ran.exit_code == 0 => return Ok("runs commands".into()),
        Ok(ran) => format!("exit status {}: {}", ran.exit_code, ran.stderr.trim()),
        Err(error) => error.to_string(),
    };
    Err(format!("it can't run a command ({problem}); on Linux it needs bubblewrap and user namespaces"))
}
