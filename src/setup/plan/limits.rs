//! What an administrator's requirements, and the system's sandbox, leave possible.
//!
//! Codex puts an allowed value in place of a forbidden one with no error, so each is checked before the thread opens.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;

use super::{Profile, environment::POLICY};
use crate::{
    Approval, Error, Result, Sandbox,
    protocol::{ApprovalsReviewer, AskForApproval, WindowsSandboxReadiness},
    setup::{Mode, Settings, codex::System, look::Facts, overrides::Overrides, unsafe_here},
};

const INHERIT: &str = "Use `.inherit()`, which follows the administrator's settings, or ask for a change";

pub(super) fn forbidden(limit: impl Display, remedy: impl Display) -> Error {
    unsafe_here(format!("an administrator's requirements for Codex {limit}. {remedy}"))
}

fn listed(values: &[impl Serialize]) -> String {
    values.iter().map(|value| json!(value).to_string()).collect::<Vec<_>>().join(", ")
}

/// Chooses the approval mode, and who reviews requests, from what the administrator allows.
pub(super) fn approvals(
    settings: &Settings,
    facts: &Facts,
    has_policy: bool,
) -> Result<(Option<AskForApproval>, Option<ApprovalsReviewer>)> {
    let limits = facts.requirements.as_ref();
    let modes = limits.and_then(|limits| limits.allowed_approval_policies.as_deref());
    let is_allowed = |approval: Approval| modes.is_none_or(|modes| modes.contains(&approval.wire()));
    // A Codex that never asks keeps the calls to an MCP server from the policy.
    let has_servers = !settings.mcp_servers.is_empty();
    let approval = match settings.setup {
        Mode::Isolated if has_servers => Some(Approval::OnRequest),
        Mode::Inherit if has_servers => Some(settings.options.approval.unwrap_or_default()),
        Mode::Default => Some(settings.options.approval.unwrap_or_default()),
        // If Codex must ask, an isolated session denies by itself.
        Mode::Isolated => Some(if is_allowed(Approval::Never) { Approval::Never } else { Approval::OnRequest }),
        Mode::Inherit => settings.options.approval,
    };
    if let Some(approval) = approval.filter(|approval| !is_allowed(*approval)) {
        let remedy = match (settings.setup, Approval::ALL.into_iter().find(|other| is_allowed(*other))) {
            (Mode::Isolated, Some(other)) => format!("Drop `isolated`, and use `.approval(Approval::{other:?})`"),
            (_, Some(other)) => format!("Use `.approval(Approval::{other:?})`"),
            (_, None) => "Use `.inherit()`, and name no approval mode".to_owned(),
        };
        let limit = format!("allow only the approval modes {}, not \"{approval}\"", listed(modes.unwrap_or_default()));
        return Err(forbidden(limit, remedy));
    }

    let reviewers = limits.and_then(|limits| limits.allowed_approvals_reviewers.as_deref());
    let reviewer = match reviewers.filter(|reviewers| !reviewers.contains(&ApprovalsReviewer::User)) {
        _ if settings.setup == Mode::Inherit && !has_policy => None,
        None => Some(ApprovalsReviewer::User),
        // Nothing is asked, so it doesn't matter who would answer.
        Some(_) if settings.setup == Mode::Isolated && approval == Some(Approval::Never) => None,
        Some(reviewers) => {
            let limit = format!("have {} answer approvals, so they would not reach the policy", listed(reviewers));
            return Err(forbidden(limit, "Use `.inherit()` with no policy"));
        }
    };
    Ok((approval.map(Approval::wire), reviewer))
}

pub(super) fn check(settings: &Settings, facts: &Facts, profile: Option<&Profile>) -> Result<()> {
    if facts.system == System::Windows && settings.hides_credentials() {
        check_windows(facts)?;
    }
    let Some(limits) = &facts.requirements else { return Ok(()) };
    if let (Some(_), Some(allowed)) = (profile, &limits.allowed_permission_profiles) {
        let names: Vec<_> = allowed.iter().filter(|(_, is_allowed)| **is_allowed).map(|(name, _)| name).collect();
        let limit = format!("allow only the permission profiles {}, and hiding files takes another", listed(&names));
        return Err(forbidden(limit, "Use `.inherit()` with no `hide`, which takes the administrator's profile"));
    }
    if limits.allow_login_shell == Some(true) && settings.setup != Mode::Inherit {
        return Err(forbidden("pin `allow_login_shell`, so commands would read start-up files' secrets", INHERIT));
    }
    // Codex then gives commands its proxy, whatever their sandbox says.
    let opens_network = limits.network.as_ref().is_some_and(|network| network.enabled == Some(true));
    let wants_none = settings.network == Some(false) || (settings.setup != Mode::Inherit && !settings.has_network());
    if opens_network && wants_none {
        let remedy = if settings.setup == Mode::Isolated { "Drop `isolated`, and use" } else { "Use" };
        return Err(forbidden("give every command the network (`network`)", format!("{remedy} `.network(true)`")));
    }
    Ok(())
}

fn check_windows(facts: &Facts) -> Result<()> {
    let is_unelevated = facts.config.windows.sandbox.as_deref() == Some("unelevated")
        && facts.config.features.get("prefer_mxc") != Some(&true.into());
    let problem = match facts.windows_sandbox {
        Some(WindowsSandboxReadiness::Ready) if is_unelevated => "is the unelevated one, which can't hide files",
        Some(WindowsSandboxReadiness::Ready) => return Ok(()),
        Some(WindowsSandboxReadiness::UpdateRequired) => "has to be set up again",
        _ => "has not been set up",
    };
    Err(unsafe_here(format!(
        "Codex's Windows sandbox {problem}. Set up the elevated one with `Client::set_up_windows_sandbox` and start a \
         new client; or use `.inherit()`, or `Sandbox::FullAccess`, which hide nothing"
    )))
}

/// The sandboxes that a turn may name.
pub(super) fn allowed_sandboxes(facts: &Facts) -> Vec<Sandbox> {
    let limits = facts.requirements.as_ref();
    let modes = limits.and_then(|limits| limits.allowed_sandbox_modes.as_ref());
    let profiles = limits.and_then(|limits| limits.allowed_permission_profiles.as_ref());
    let is_allowed = |sandbox: &Sandbox| {
        modes.is_none_or(|modes| modes.iter().any(|mode| json!(mode) == json!(sandbox)))
            && profiles.is_none_or(|profiles| profiles.get(sandbox.profile()) == Some(&true))
    };
    Sandbox::ALL.into_iter().filter(is_allowed).collect()
}

pub(super) fn allows_read_only(facts: &Facts) -> bool {
    allowed_sandboxes(facts).contains(&Sandbox::ReadOnly)
}

/// `managed_config.toml` is a layer above a thread's overrides.
pub(super) fn check_managed(config: &Overrides, facts: &Facts) -> Result<()> {
    let managed = &facts.config.managed;
    for (path, value) in config.leaves() {
        let beaten = match path[..] {
            // Our exclusions are added to the administrator's, so neither list is lost.
            [POLICY, "exclude"] => None,
            [POLICY, "include_only"] if *value == json!([]) => None,
            [POLICY, "include_only"] if managed.get(&[POLICY, "filters"]).is_some() => Some(&[POLICY, "filters"][..]),
            _ => managed.get(&path).is_some_and(|theirs| theirs != value).then_some(&path[..]),
        };
        if let Some(key) = beaten.map(|path| path.join(".")) {
            return Err(unsafe_here(format!(
                "an administrator's managed_config.toml sets `{key}`, which beats what this session needs. Use \
                 `.inherit()` with no override of that key, or ask for a change"
            )));
        }
    }
    Ok(())
}
