//! The configuration that makes each set-up hold. Codex 0.152 to 0.177 behave as the comments say.

use std::{
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
};

use futures::future::{try_join, try_join3};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Mode, Settings,
    checkout::Checkout,
    invalid,
    overrides::Overrides,
    unsupported,
    user_config::{EnvironmentPolicy, ITSELF, Place, Reads, UserConfig, whole},
};
use crate::{
    Client, Result,
    protocol::{HookEventName, SkillsListParams},
    transport::TOOLCHAIN_VARS,
};

/// How the name of an isolated thread's permission profile starts.
pub(super) const ISOLATED_PROFILE: &str = "codex-agent-isolated-";
const PROFILE: &str = "codex-agent-";

/// On by default, and off in the default and isolated set-ups. A snapshot copies Codex's whole environment to disk,
/// and before 0.166 back into commands.
pub(super) const SHELL_SNAPSHOT: &str = "shell_snapshot";

/// Plugins and apps bring tools whose approval modes can't be listed in advance.
const OFF_BY_DEFAULT: [&str; 4] = [SHELL_SNAPSHOT, "shell_snapshot_v2", "plugins", "apps"];

#[rustfmt::skip]
const OFF_WHEN_ISOLATED: [&str; 13] = [
    "hooks", "memories", "goals", "image_generation", "tool_suggest", "multi_agent", "multi_agent_v2", "browser_use",
    "computer_use", "config_tools", "skill_mcp_dependency_install", "exec_permission_approvals", "request_permissions_tool",
];

/// Features' old names. In the user's file one can beat the new name here.
const OLD_NAMES: [(&str, &str); 4] =
    [("apps", "connectors"), ("memories", "memory_tool"), ("hooks", "codex_hooks"), ("multi_agent", "collab")];

#[rustfmt::skip]
const CORE_VARS: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "TZ", "USER", "LANG", "LANGUAGE", "LC_*",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA", "PROGRAMFILES*",
    "PSMODULEPATH", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME", "USERPROFILE", "WINDIR",
];

const ENVIRONMENT: &str = "shell_environment_policy";

pub(super) struct Recipe {
    pub(super) cwd: PathBuf,
    pub(super) config: Overrides,
    /// The read-only profile that the thread opens with, if any path is denied.
    pub(super) profile: Option<String>,
    pub(super) user: UserConfig,
}

impl Recipe {
    /// Looks up what the set-up needs, in one round trip.
    pub(super) async fn prepare(client: &Client, settings: &Settings, has_policy: bool) -> Result<Self> {
        let mut recipe = match settings.setup {
            Mode::Default => Self::default_setup(client, settings).await?,
            Mode::Isolated => Self::isolated(client, settings).await?,
            Mode::Inherit => Self::inherited(client, settings, has_policy).await?,
        };
        // Codex's own environment is an allowlist, so a named variable may not be in it.
        for name in settings.env.iter().filter(|_| client.is_spawned()) {
            if let Some(value) = client.process_env(name) {
                let value =
                    value.to_str().ok_or_else(|| invalid(format!("{name} is not Unicode, so it can't be passed")))?;
                recipe.config.require(&[ENVIRONMENT, "set", name], value)?;
            }
        }
        // Else a closed session's MCP servers live on for a minute. Codex 0.152 ignores this. A shared server keeps its
        // delay: without one, a turn that fails during an outage is unloaded before its error is stored.
        if client.is_spawned() && recipe.user.thread_unload_delay_secs.is_none() {
            recipe.config.set(&["thread_unload_delay_secs"], 0.into());
        }
        // Reviews and compactions take no settings, and a fork has no parameter for a personality.
        let options = &settings.options;
        let model_keys = [
            ("model_reasoning_effort", json!(options.effort)),
            ("model_reasoning_summary", json!(options.summary)),
            ("personality", json!(options.personality)),
        ];
        for (key, value) in model_keys.into_iter().filter(|(_, value)| !value.is_null()) {
            recipe.config.set(&[key], value);
        }
        Ok(recipe)
    }

    fn new(settings: &Settings, user: UserConfig) -> Self {
        Self { cwd: settings.cwd.clone(), config: settings.config.clone(), profile: None, user }
    }

    async fn default_setup(client: &Client, settings: &Settings) -> Result<Self> {
        let (own, with_repository, hooks) = try_join3(
            UserConfig::read(client, None, &settings.config),
            UserConfig::read(client, Some(&settings.cwd), &settings.config),
            approving_hooks(client, &settings.cwd),
        )
        .await?;
        // A trusted repository can select another profile. It may add to the user's denies, and never lift one.
        let mut reads = own.reads();
        if reads.denied.is_empty() {
            reads.allowed.clear();
        }
        reads.denied.extend(with_repository.reads().denied);
        reads.denied.push(login_file(client)?);
        reads.allowed.push(whole(":root"));

        let mut recipe = Self::new(settings, with_repository);
        recipe.confine(PROFILE, reads)?;
        recipe.switch_off_hooks(hooks)?;
        recipe.switch_off(&OFF_BY_DEFAULT)?;
        // A tool that calls itself read-only, or that the user approved once, would run unasked and unsandboxed.
        for (name, server) in &recipe.user.mcp_servers.0 {
            recipe.config.require(&["mcp_servers", name, "default_tools_approval_mode"], "prompt")?;
            for tool in server.tools.keys() {
                recipe.config.require(&["mcp_servers", name, "tools", tool, "approval_mode"], "prompt")?;
            }
        }
        // To Codex a listed name is a pattern that ignores case, so `token` or `*` would let Codex's own `TOKEN` through.
        // It applies `exclude` before `set`.
        let EnvironmentPolicy { set, exclude, .. } = &recipe.user.shell_environment_policy;
        recipe.config.set(&[ENVIRONMENT, "exclude"], exclude.iter().chain(set.keys()).cloned().collect());
        let configured = set.keys().chain(&settings.env).cloned();
        let names = CORE_VARS.iter().chain(TOOLCHAIN_VARS).map(|name| (*name).to_owned()).chain(configured).collect();
        recipe.limit_environment(names)?;
        Ok(recipe)
    }

    async fn isolated(client: &Client, settings: &Settings) -> Result<Self> {
        // Without a cwd, since the checkout's own servers won't exist, and naming an unknown one fails the start.
        let user = UserConfig::read(client, None, &settings.config);
        let (user, checkout, mut skills) =
            try_join3(user, Checkout::find(client, &settings.cwd), skills(client, &settings.cwd)).await?;
        if checkout.cwd != settings.cwd {
            skills.extend(self::skills(client, &checkout.cwd).await?);
        }
        let mut reads = user.reads();
        reads.denied.push(login_file(client)?);
        reads.allowed = vec![whole(":minimal")];
        for path in &checkout.readable {
            let path = if *path == checkout.cwd { ":workspace_roots".to_owned() } else { literal(path)? };
            reads.allowed.push(whole(path));
        }

        let mut recipe = Self { cwd: checkout.cwd, ..Self::new(settings, user) };
        recipe.confine(ISOLATED_PROFILE, reads)?;
        recipe.switch_off(&OFF_BY_DEFAULT)?;
        recipe.switch_off(&OFF_WHEN_ISOLATED)?;
        recipe
            .limit_environment(["PATH", "HOME"].map(str::to_owned).into_iter().chain(settings.env.clone()).collect())?;
        let config = &mut recipe.config;
        // Trust is looked up for each folder that has a `.codex`, before the repository that it claims to belong to.
        for folder in recipe.cwd.ancestors() {
            config.require(&["projects", &folder.to_string_lossy(), "trust_level"], "untrusted")?;
        }
        for (name, _) in &recipe.user.mcp_servers.0 {
            config.require(&["mcp_servers", name, "enabled"], false)?;
        }
        // An unlisted skill is still loaded when the prompt mentions it, as a quoted diff may.
        config.require(&["skills", "config"], skills)?;
        config.require(&["skills", "include_instructions"], false)?;
        config.require(&["project_doc_max_bytes"], 0)?;
        config.require(&["developer_instructions"], "")?;
        config.require(&["agents", "enabled"], false)?;
        config.require(&["web_search"], "disabled")?;
        config.require(&["notify"], json!([]))?;
        Ok(recipe)
    }

    async fn inherited(client: &Client, settings: &Settings, has_policy: bool) -> Result<Self> {
        let hooks =
            async { if has_policy { approving_hooks(client, &settings.cwd).await } else { Ok(Some(Vec::new())) } };
        let (user, hooks) = try_join(UserConfig::read(client, Some(&settings.cwd), &settings.config), hooks).await?;
        let mut reads = user.reads();
        let mut recipe = Self::new(settings, user);
        if !reads.denied.is_empty() {
            reads.allowed.push(whole(":root"));
            recipe.confine(PROFILE, reads)?;
        }
        recipe.switch_off_hooks(hooks)?;

        // The user's allowlist, in either of its forms, would filter out a named variable.
        let policy = &recipe.user.shell_environment_policy;
        if !policy.include_only.is_empty() && !settings.env.is_empty() {
            let names = policy.include_only.iter().chain(&settings.env).cloned().collect();
            recipe.config.set(&[ENVIRONMENT, "include_only"], names);
        } else if policy.filters.0.iter().any(|(_, action)| action == "include") {
            for name in &settings.env {
                recipe.config.set(&[ENVIRONMENT, "filters", name], "include".into());
            }
        }
        Ok(recipe)
    }

    /// Selects a read-only profile. Its denies outlast a turn's `sandboxPolicy`, and keep commands that an allow rule
    /// lets through inside the sandbox. A profile that could write would make Codex trust the repository.
    fn confine(&mut self, prefix: &str, reads: Reads) -> Result<()> {
        let mut filesystem = Map::new();
        for (places, access) in [(reads.allowed, "read"), (reads.denied, "deny")] {
            for (path, below) in places {
                filesystem.entry(path).or_insert(Value::Null)[below] = access.into();
            }
        }
        for rules in filesystem.values_mut() {
            if rules.as_object().is_some_and(|below| below.len() == 1 && below.contains_key(ITSELF)) {
                *rules = rules[ITSELF].take();
            }
        }
        filesystem.extend(reads.glob_depth.map(|depth| ("glob_scan_max_depth".to_owned(), depth.into())));

        // Profiles of one name merge, so nobody may be able to guess it.
        let name = format!("{prefix}{:016x}", RandomState::new().hash_one(()));
        self.config.require(&["permissions", &name, "filesystem"], filesystem)?;
        self.config.require(&["default_permissions"], name.as_str())?;
        self.profile = Some(name);
        Ok(())
    }

    fn switch_off(&mut self, features: &[&str]) -> Result<()> {
        let in_use =
            OLD_NAMES.iter().filter(|(new, old)| features.contains(new) && self.user.features.contains_key(*old));
        let old_names: Vec<_> = in_use.map(|(_, old)| old).collect();
        features.iter().chain(old_names).try_for_each(|name| self.config.require(&["features", name], false))
    }

    fn switch_off_hooks(&mut self, keys: Option<Vec<String>>) -> Result<()> {
        match keys {
            Some(keys) => {
                keys.iter().try_for_each(|key| self.config.require(&["hooks", "state", key, "enabled"], false))
            }
            None => self.switch_off(&["hooks"]),
        }
    }

    fn limit_environment(&mut self, mut names: Vec<String>) -> Result<()> {
        // Start-up files export secrets too. Bash reads `~/.bashrc` at level 0 even without a login, and zsh always
        // reads `.zshenv` from `ZDOTDIR`.
        self.config.require(&["allow_login_shell"], false)?;
        for (name, value) in [("SHLVL", "1"), ("ZDOTDIR", "/dev/null")] {
            self.config.require(&[ENVIRONMENT, "set", name], value)?;
            names.push(name.to_owned());
        }
        self.config.require(&[ENVIRONMENT, "inherit"], "all")?;
        self.config.require(&[ENVIRONMENT, "include_only"], names)
    }
}

/// The keys of the hooks that could answer in the policy's place, or `None` if they can't be switched off one by one.
async fn approving_hooks(client: &Client, cwd: &Path) -> Result<Option<Vec<String>>> {
    // Untyped, so that a kind of hook that is unknown here still shows its key.
    let reply = client.request_raw("hooks/list", json!({"cwds": [cwd]})).await?;
    let approving = |entry: &Value| {
        entry["errors"].as_array().filter(|errors| errors.is_empty())?;
        let hooks = entry["hooks"].as_array()?.iter().filter(|hook| {
            let event = HookEventName::deserialize(&hook["eventName"]);
            matches!(event, Ok(HookEventName::PermissionRequest | HookEventName::Unknown(_)) | Err(_))
        });
        hooks.map(|hook| hook["key"].as_str().filter(|_| hook["isManaged"] == false).map(str::to_owned)).collect()
    };
    let keys = reply["data"].as_array().and_then(|entries| entries.iter().map(approving).collect());
    Ok(keys.map(|keys: Vec<Vec<String>>| keys.concat()))
}

/// An entry of `skills.config` that disables each skill.
async fn skills(client: &Client, cwd: &Path) -> Result<Vec<Value>> {
    let mut params = SkillsListParams::new();
    params.cwds = Some(vec![cwd.to_string_lossy().into_owned()]);
    params.force_reload = Some(true);
    let skills = client.request(params).await?.data.into_iter().flat_map(|entry| entry.skills);
    Ok(skills.map(|skill| json!({"path": skill.path, "enabled": false})).collect())
}

fn login_file(client: &Client) -> Result<Place> {
    Ok(whole(format!("{}/auth.json", literal(&client.server().codex_home)?)))
}

/// A profile takes a path with these characters for a pattern, which would match other files.
fn literal(path: &Path) -> Result<String> {
    let text = path.to_string_lossy();
    let text = text.strip_prefix(r"\\?\").unwrap_or(&text);
    if text.contains(['*', '?', '[', ']']) {
        return Err(unsupported(format!(
            "Codex's sandbox takes {path:?} for a pattern; use a path without * ? [ or ]"
        )));
    }
    Ok(text.to_owned())
}
