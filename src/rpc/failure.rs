//! Turns Codex's refusals, and its breaches of the protocol, into our errors.

use std::error::Error as StdError;

pub(crate) use super::turn_failure::{of_turn, while_retrying};
use crate::{Error, ErrorKind, RpcError, error::shortage, policy::printable};

const INTERNAL_ERROR: i64 = -32603;

/// Codex refuses nearly everything with one code, so only the text tells the causes apart.
pub(crate) fn refusal(method: &str, rpc: RpcError) -> Error {
    use ErrorKind::*;
    let text = rpc.message.as_str();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // Codex words a broken configuration file in several ways, so this goes by the method and the code.
    let is_broken_file = matches!(method, "config/read" | "configRequirements/read") && rpc.code == INTERNAL_ERROR;
    let (kind, remedy) = if let Some(remedy) = shortage(text) {
        (System, remedy)
    } else if says(&["Cannot change this thread's model provider", "which is no longer configured"]) {
        (Config, "Resume the thread with the provider that it started with, or fork it to change that")
    } else if says(&["failed to load config"]) || is_broken_file {
        (Config, "Fix Codex's configuration")
    } else if says(&["required MCP servers failed"]) {
        (Config, "Correct the server, or do without it: see `McpServer::optional`, or take `required` off its entry")
    } else if says(&["failed to read session metadata"]) && !says(&["(os error"]) {
        (ThreadNotFound, "Codex never stored this thread, as happens when its disk is full. Start a new session")
    } else if says(&["is archived"]) {
        (Rejected, "`Client::unarchive_thread` does that too")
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

pub(crate) fn bad_reply(method: &str, reason: impl Into<Box<dyn StdError + Send + Sync>>) -> Error {
    let reason = reason.into();
    protocol(&format!("its reply to `{method}` can't be read: {}", printable(&reason.to_string()))).with_source(reason)
}

/// Codex broke the protocol. `what` continues "Codex did something unexpected:".
pub(crate) fn protocol(what: &str) -> Error {
    let message = format!("Codex did something unexpected: {what}. Check that this crate supports your Codex version");
    Error::new(ErrorKind::Protocol, message)
}

pub(super) fn sentences(cause: String, remedy: &str) -> String {
    if remedy.is_empty() { cause } else { format!("{}. {remedy}", cause.trim_end_matches(['.', ' '])) }
}
