//! Which of Codex's features and hooks a set-up switches off.

use crate::{
    Result, Version,
    setup::{
        Mode, Settings,
        look::{ApprovingHooks, Facts},
        overrides::Overrides,
    },
};

/// A snapshot copies Codex's whole environment to disk, and before [`SNAPSHOTS_FILTERED`] back into commands.
const SHELL_SNAPSHOT: &str = "shell_snapshot";
const SNAPSHOTS_FILTERED: Version = Version::new(0, 166, 0);

/// A feature that shows whether a thread has our set-up: Codex has it on, and the default and isolated set-ups off.
pub(in crate::setup) const SIGN_OF_A_SET_UP: &str = SHELL_SNAPSHOT;

/// Plugins and apps bring tools whose approval modes can't be listed in advance.
const OFF: [&str; 4] = [SHELL_SNAPSHOT, "shell_snapshot_v2", "plugins", "apps"];

/// These spend money or start turns unasked, so the caller has to switch them on.
const OFF_UNLESS_ASKED_FOR: [&str; 2] = ["image_generation", "goals"];

#[rustfmt::skip]
const OFF_WHEN_ISOLATED: [&str; 11] = [
    "hooks", "memories", "tool_suggest", "multi_agent", "multi_agent_v2", "browser_use", "computer_use", "config_tools",
    "skill_mcp_dependency_install", "exec_permission_approvals", "request_permissions_tool",
];

/// Features' old names. One of these in the user's file can take precedence over our setting of the new name.
const OLD_NAMES: [(&str, &str); 4] =
    [("apps", "connectors"), ("memories", "memory_tool"), ("hooks", "codex_hooks"), ("multi_agent", "collab")];

/// With this, a provider that can't be reached is tried again for ever.
const ENDLESS_RETRIES: &str = "unbounded_connection_retries";

/// Returns the features that must be seen to be off.
pub(super) fn switch_off(config: &mut Overrides, settings: &Settings, facts: &Facts) -> Result<Vec<&'static str>> {
    let unasked = OFF_UNLESS_ASKED_FOR.into_iter().filter(|name| settings.config.get(&["features", name]).is_none());
    let mut off: Vec<_> = match settings.setup {
        Mode::Default => OFF.into_iter().chain(unasked).collect(),
        Mode::Isolated => OFF.into_iter().chain(unasked).chain(OFF_WHEN_ISOLATED).collect(),
        Mode::Inherit => Vec::new(),
    };
    match &facts.approving_hooks {
        ApprovingHooks::None => {}
        ApprovingHooks::Listed(keys) => {
            keys.iter().try_for_each(|key| config.require(&["hooks", "state", key, "enabled"], false))?;
        }
        ApprovingHooks::Unlisted => off.push("hooks"),
    }
    let configured = &facts.config.features;
    let old_names = OLD_NAMES.iter().filter(|(new, old)| off.contains(new) && configured.contains_key(*old));
    for name in off.iter().chain(old_names.map(|(_, old)| old)) {
        config.require(&["features", name], false)?;
    }

    // A snapshot would give commands the variables that restrict Codex's own git, and so break git for them.
    if facts.is_spawned && facts.version < SNAPSHOTS_FILTERED {
        config.require(&["features", SHELL_SNAPSHOT], false)?;
    }
    if !configured.contains_key(ENDLESS_RETRIES) {
        config.set(&["features", ENDLESS_RETRIES], false.into());
    }
    Ok(off)
}
