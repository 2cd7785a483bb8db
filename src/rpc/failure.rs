//! Turns Codex's errors into ours.

use std::fmt::Display;

use serde_json::Value;

use crate::{Error, ErrorKind, RpcError, policy::printable, protocol::TurnError};

/// Codex refuses nearly everything with one code, so only the text tells the causes apart.
pub(crate) fn refusal(method: &str, rpc: RpcError) -> Error {
    use ErrorKind::*;
    let text = rpc.message.as_str();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let (kind, remedy) = if says(&["failed to load configuration", "failed to load config"]) {
        (Config, "Fix Codex's configuration")
    } else if says(&["already has an active writer"]) {
        (ThreadInUse, "Close the thread in the other process, or fork it")
    } else if says(&[
        "no rollout found",
        "no archived rollout found",
        "thread not found",
        "thread not loaded",
        "invalid thread id",
        "invalid session id",
    ]) {
        (
            ThreadNotFound,
            "Check the id and CODEX_HOME. A thread is stored once it has had a turn, unless it is ephemeral",
        )
    } else if says(&["requires experimentalApi"]) {
        (Unsupported, "Leave `ClientBuilder::experimental_api` on")
    } else if rpc.code == -32601 || says(&[&format!("unknown variant `{method}`")]) {
        // The text goes on to list every method that Codex does know.
        let message = format!("this Codex has no method `{method}`. Check the name, or upgrade Codex");
        return Error::new(Unsupported, message).with_rpc(rpc);
    } else {
        (Rejected, "")
    };
    Error::new(kind, sentences(format!("Codex refused `{method}`: {}", printable(text)), remedy)).with_rpc(rpc)
}

pub(crate) fn bad_reply(method: &str, reason: &dyn Display) -> Error {
    protocol(&format!("its reply to `{method}` can't be read: {}", printable(&reason.to_string())))
}

/// Codex broke the protocol. `what` continues "Codex did something unexpected:".
pub(crate) fn protocol(what: &str) -> Error {
    let message = format!("Codex did something unexpected: {what}. Check that this crate supports your Codex version");
    Error::new(ErrorKind::Protocol, message)
}

pub(crate) fn of_turn(error: &TurnError) -> Error {
    use ErrorKind::*;
    let details = error.additional_details.as_deref().map(|details| format!(" ({details})")).unwrap_or_default();
    let text = format!("{}{details}", error.message);
    // By name, so that the HTTP status of a cause that a newer Codex adds still counts.
    let info = serde_json::to_value(&error.codex_error_info).unwrap_or_default();
    let (name, status) = match &info {
        Value::Object(info) => {
            info.iter().next().map_or(("", None), |(name, it)| (name, it["httpStatusCode"].as_u64()))
        }
        other => (other.as_str().unwrap_or("other"), None),
    };
    // Codex before 0.166 files most HTTP errors under "other", and every version does so with a cut stream.
    let says = |phrase: &str| name == "other" && text.contains(phrase);
    let status = status.or_else(|| text.split_once("unexpected status ")?.1.get(..3)?.parse().ok());
    let kind = match (name, status) {
        ("unauthorized", _) | (_, Some(401)) => SignIn,
        ("usageLimitExceeded" | "sessionBudgetExceeded", _) => UsageLimit,
        (name, _) if name.ends_with("SpendLimitExceeded") => UsageLimit,
        ("rateLimitExceeded", _) | (_, Some(429)) => RateLimit,
        ("contextWindowExceeded", _) => ContextOverflow,
        _ if says("context_length_exceeded") => ContextOverflow,
        ("sandboxError", _) => Sandbox,
        ("internalServerError" | "serverOverloaded" | "flexUnavailable" | "policyCapacityUnavailable", _) => Provider,
        ("httpConnectionFailed", _) | (_, Some(_)) => Provider,
        (name, _) if name.starts_with("response") || says("stream disconnected") => Provider,
        _ => TurnFailed,
    };
    let lasting = kind == Provider && matches!(status, Some(400..500)) && status != Some(408);
    let remedy = match kind {
        SignIn => "Sign in again with `codex login`, or check the API key",
        UsageLimit => "Wait for the limit to reset, or raise it",
        RateLimit => "Wait, then run it again",
        ContextOverflow => "Compact the session, or start a new one",
        Provider if lasting => "Check the model's name and the provider's settings",
        Provider => "Run it again; if it keeps failing, check the network and the provider",
        _ => "",
    };
    let error = Error::new(kind, sentences(printable(&text), remedy));
    if lasting { error.permanent() } else { error }
}

fn sentences(cause: String, remedy: &str) -> String {
    if remedy.is_empty() { cause } else { format!("{}. {remedy}", cause.trim_end_matches(['.', ' '])) }
}
