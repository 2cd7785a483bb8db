//! The second step of a set-up: the configuration that makes it hold, as a pure function of the facts.
//!
//! Codex 0.152 to 0.177 behave as the comments say.

mod environment;
mod features;
mod limits;
mod profile;
mod sandboxes;
pub(super) mod services;
#[cfg(all(test, unix))]
mod tests;

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::{Value, json};

pub(super) use self::{
    features::SIGN_OF_A_SET_UP,
    profile::{ISOLATED_PROFILE, Profile},
    sandboxes::{Access, Grant, Sandboxes},
};
use super::{Mode, Settings, look::Facts, overrides::Overrides, project};
use crate::{
    Result,
    protocol::{ApprovalsReviewer, AskForApproval},
};

/// What a thread is opened with.
pub(super) struct Plan {
    pub(super) cwd: PathBuf,
    /// The overrides, as Codex takes them.
    pub(super) config: BTreeMap<String, Value>,
    pub(super) profile: Option<Profile>,
    pub(super) sandboxes: Sandboxes,
    /// The sandbox of a turn that names none.
    pub(super) grant: Grant,
    /// Whether the thread is known to open read-only. If not, Codex or its administrator chooses.
    pub(super) opens_read_only: bool,
    /// `None` leaves these two to the configuration.
    pub(super) approval: Option<AskForApproval>,
    pub(super) reviewer: Option<ApprovalsReviewer>,
    /// The features that the promises need to be off.
    pub(super) features_off: Vec<&'static str>,
}

/// What the plan depends on that is neither a setting nor a fact of the machine.
#[derive(Clone, Copy)]
pub(super) struct Occasion {
    pub(super) has_policy: bool,
    pub(super) is_new_thread: bool,
    /// Goes into the profile's name, which must be unguessable because Codex merges profiles of the same name.
    pub(super) random: u64,
}

pub(super) fn plan(settings: &Settings, facts: &Facts, occasion: Occasion) -> Result<Plan> {
    let cwd = facts.checkout.as_ref().map_or(&settings.cwd, |checkout| &checkout.cwd).clone();
    let mut config = settings.config.clone();
    let profile = Profile::plan(settings, facts, occasion.random)?;
    limits::check(settings, facts, profile.as_ref())?;
    let sandboxes = Sandboxes::new(settings, facts, profile.as_ref());
    let grant = sandboxes.grant(settings.options.sandbox)?;
    let (approval, reviewer) = limits::approvals(settings, facts, occasion.has_policy)?;

    if let Some(profile) = &profile {
        profile.select(&mut config, &sandboxes)?;
    }
    let features_off = features::switch_off(&mut config, settings, facts)?;
    environment::plan(&mut config, settings, facts)?;
    match settings.setup {
        Mode::Default => ask_about_every_tool(&mut config, facts)?,
        Mode::Isolated => ignore_the_checkout(&mut config, facts, &cwd)?,
        Mode::Inherit => {}
    }
    services::plan(&mut config, settings, facts)?;
    limits::check_managed(&config, facts)?;

    // Without this, a closed session's MCP servers live on for a minute. Codex 0.152 ignores the setting. A shared
    // server keeps its delay, or a turn that fails during an outage would be unloaded before its error is stored.
    if facts.is_spawned && facts.config.thread_unload_delay_secs.is_none() {
        config.set(&["thread_unload_delay_secs"], 0.into());
    }
    if profile.as_ref().is_some_and(Profile::hides_anything) {
        project::skip_search_for_root(&mut config, settings, facts);
    }
    // Reviews and compactions take no settings, and a fork has no parameter for a personality.
    let options = &settings.options;
    let model_keys = [
        ("model_reasoning_effort", json!(options.effort)),
        ("model_reasoning_summary", json!(options.summary)),
        ("personality", json!(options.personality)),
    ];
    for (key, value) in model_keys.into_iter().filter(|(_, value)| !value.is_null()) {
        config.set(&[key], value);
    }

    let config = config.over(&named_config(settings, facts, occasion, profile.is_some())?).into();

    // On a resume, Codex's choice could be whatever the last run had.
    let codex_chooses = sandboxes.is_undecided() && options.sandbox.is_none() && occasion.is_new_thread;
    Ok(Plan {
        cwd,
        config: environment::wire(config, settings, facts),
        opens_read_only: profile.is_some() || (!codex_chooses && limits::allows_read_only(facts)),
        profile,
        sandboxes,
        grant,
        approval,
        reviewer,
        features_off,
    })
}

/// What is sent of the named profile, beneath all else that is planned.
fn named_config(settings: &Settings, facts: &Facts, occasion: Occasion, has_permissions: bool) -> Result<Overrides> {
    let answers_to_policy = settings.setup == Mode::Default || (settings.setup == Mode::Inherit && occasion.has_policy);
    // Codex lists only the hooks in its own layers, so these can't be switched off one by one.
    if answers_to_policy && facts.named_config.get(&["hooks", "PermissionRequest"]).is_some() {
        return Err(super::invalid(
            "the profile has a hook that could answer in the policy's place. Move it to config.toml",
        ));
    }
    // Beside `default_permissions` in one layer, it would leave Codex to choose between them.
    Ok(facts.named_config.filtered(|path| !has_permissions || path != ["sandbox_mode"]))
}

/// An MCP tool that calls itself read-only, or that the user approved once, would run unasked and unsandboxed.
fn ask_about_every_tool(config: &mut Overrides, facts: &Facts) -> Result<()> {
    for (name, server) in &facts.config.mcp_servers {
        config.require(&["mcp_servers", name, "default_tools_approval_mode"], "prompt")?;
        for tool in server.tools.keys() {
            config.require(&["mcp_servers", name, "tools", tool, "approval_mode"], "prompt")?;
        }
    }
    // Codex's own skills lie in its home, and the model should not be told of what it can't read.
    if facts.files.is_hidden(&facts.files.codex_home.join("skills")) {
        config.set(&["skills", "bundled", "enabled"], false.into());
    }
    Ok(())
}

/// Nothing that the checkout or the user has configured gets to instruct the model, or to run outside the sandbox.
fn ignore_the_checkout(config: &mut Overrides, facts: &Facts, cwd: &std::path::Path) -> Result<()> {
    // Trust is looked up for each folder that has a `.codex`, before the repository that it claims to belong to.
    for folder in cwd.ancestors() {
        config.require(&["projects", &folder.to_string_lossy(), "trust_level"], "untrusted")?;
    }
    for name in facts.config.mcp_servers.keys() {
        config.require(&["mcp_servers", name, "enabled"], false)?;
    }
    // An unlisted skill is still loaded when the prompt mentions it, as a quoted diff may.
    let skills = facts.skills.iter().map(|path| json!({"path": path.to_string_lossy(), "enabled": false}));
    config.require(&["skills", "config"], skills.collect::<Value>())?;
    config.require(&["skills", "include_instructions"], false)?;
    config.require(&["project_doc_max_bytes"], 0)?;
    config.require(&["developer_instructions"], "")?;
    config.require(&["agents", "enabled"], false)?;
    config.require(&["web_search"], "disabled")?;
    config.require(&["notify"], json!([]))
}
