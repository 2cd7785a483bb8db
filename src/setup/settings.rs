//! What the caller asked for, and the checks that need no Codex.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::zip,
    path::{Path, PathBuf},
    slice,
};

use serde::{Deserialize, Serialize};

use super::{invalid, overrides::Overrides, plan::services, unsafe_here};
use crate::{Approval, McpServer, Options, Result, Sandbox, service::Endpoint};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Mode {
    Default,
    Isolated,
    Inherit,
}

/// A session's settings. This is also the stored form inside a `SessionRef`, so names and meanings are fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) setup: Mode,
    pub(crate) cwd: PathBuf,
    #[serde(default)]
    pub(crate) options: Options,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) network: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) writable: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) readable: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hidden: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) endpoint: Option<Endpoint>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) mcp_servers: BTreeMap<String, McpServer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) skills: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) instructions: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base_instructions: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) env: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub(crate) config: Overrides,
    /// The overrides that a reference has left out, as dotted keys.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) withheld: BTreeSet<String>,
    /// The thread's host tools, unless only its id is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ephemeral: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) checkpoints: bool,
    /// Its paths have been made physical, although only its thread's id was known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) resolved: bool,
}

/// Keys that have a builder method, in every set-up.
const NAMED_KEYS: [(&str, &str); 3] =
    [("sandbox_mode", "sandbox"), ("default_permissions", "sandbox"), ("approval_policy", "approval")];

/// Keys that the default set-up's guarantees rest on.
const GUARDED_KEYS: [&str; 5] = ["sandbox_workspace_write", "permissions", "approvals_reviewer", "hooks", "projects"];

/// Besides `model*` and commands' variables, the only keys that an isolated session takes. In a newer Codex, any other
/// key might open a way out of the sandbox.
const ISOLATED_KEYS: [&str; 7] = [
    "compact_prompt",
    "features.default_mode_request_user_input",
    "features.unbounded_connection_retries",
    "openai_base_url",
    "review_model",
    "thread_unload_delay_secs",
    "tool_output_token_limit",
];

impl Settings {
    pub(crate) fn new(cwd: PathBuf) -> Self {
        Self {
            setup: Mode::Default,
            cwd,
            options: Options::new(),
            network: None,
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            provider: None,
            endpoint: None,
            mcp_servers: BTreeMap::new(),
            profile: None,
            skills: Vec::new(),
            instructions: None,
            base_instructions: None,
            env: BTreeSet::new(),
            config: Overrides::default(),
            withheld: BTreeSet::new(),
            tools: None,
            ephemeral: false,
            checkpoints: false,
            resolved: false,
        }
    }

    /// The settings that neither grant anything nor can hold a secret, so that they can be exported with a thread.
    pub(crate) fn portable(&self) -> Self {
        let Self { setup, cwd, options, hidden, provider, instructions, base_instructions, tools, checkpoints, .. } =
            self.clone();
        let setup = if setup == Mode::Isolated { setup } else { Mode::Default };
        let options = Options { sandbox: None, ..options };
        Self { setup, options, hidden, provider, instructions, base_instructions, tools, checkpoints, ..Self::new(cwd) }
    }

    /// The settings as they may be stored.
    pub(crate) fn without_secrets(mut self) -> Self {
        self.endpoint.iter_mut().for_each(Endpoint::forget_secrets);
        self.mcp_servers.values_mut().for_each(McpServer::forget_secrets);
        self.withheld.extend(self.config.holding_keys());
        self.config = self.config.filtered(|path| !self.withheld.contains(&path.join(".")));
        self
    }

    pub(super) fn has_full_access(&self) -> bool {
        self.options.sandbox == Some(Sandbox::FullAccess)
    }

    pub(super) fn has_network(&self) -> bool {
        self.network == Some(true) || self.has_full_access()
    }

    pub(super) fn hides_credentials(&self) -> bool {
        self.setup != Mode::Inherit && !self.has_full_access()
    }

    /// Refuses what can't hold, and makes local paths physical. Those that a `stored` reference names may have gone.
    pub(super) fn check(&mut self, remote: bool, stored: Option<&Self>) -> Result<()> {
        self.check_options(&self.options)?;
        if self.setup == Mode::Isolated && self.network == Some(true) {
            return Err(invalid("an isolated session has no network; drop `network`, or `isolated`"));
        }
        if self.has_full_access() && !self.hidden.is_empty() {
            return Err(invalid("with full access nothing can be hidden; drop `hide`, or name another `sandbox`"));
        }
        let is_pattern = |name: &&String| name.is_empty() || name.contains(['=', '*', '?', '\0']);
        if let Some(name) = self.env.iter().find(is_pattern) {
            return Err(invalid(format!("`pass_env` takes one variable's name, and {name:?} is not one")));
        }
        self.check_config()?;
        let given: BTreeSet<_> = self.config.leaves().iter().map(|(path, _)| path.join(".")).collect();
        if let Some(key) = std::mem::take(&mut self.withheld).difference(&given).next() {
            return Err(invalid(format!("a reference does not store the key in {key:?}. Give it to `config` again")));
        }
        for (name, server) in &mut self.mcp_servers {
            server.resolve_paths(remote).map_err(|problem| services::faulty_server(name, &problem))?;
        }
        let named = self.clone();
        for path in [&mut self.cwd].into_iter().chain(&mut self.writable).chain(&mut self.skills) {
            *path = if remote { server_folder(path)? } else { local_folder(path)? };
        }
        // What was hidden in the folder that the session has moved from is hidden in its new one too.
        let moved = |path: &PathBuf| Some(self.cwd.join(path.strip_prefix(&stored?.cwd).ok()?));
        let counterparts: Vec<_> =
            self.hidden.iter().filter_map(moved).filter(|it| !self.hidden.contains(it)).collect();
        let is_opened =
            |path: &PathBuf| self.readable.iter().any(|it| it == path || local_path(it).is_ok_and(|it| it == *path));
        self.hidden.extend(counterparts.iter().filter(|path| !is_opened(path)).cloned());
        let may_be_gone = stored.iter().flat_map(|it| it.readable.iter().chain(&it.hidden));
        let may_be_gone: Vec<_> = may_be_gone.chain(&counterparts).collect();
        for path in self.readable.iter_mut().chain(&mut self.hidden) {
            if remote {
                *path = server_folder(path)?;
            } else if path.exists() || !may_be_gone.contains(&&*path) {
                // Codex's sandbox would put an empty file in a missing one's place.
                *path = local_path(path)?;
            }
        }
        if let Some(stored) = stored.filter(|stored| stored.is_complete() || stored.resolved) {
            self.check_for_new_links(&named, stored)?;
        }
        self.resolved = !remote && stored.is_some_and(|stored| !stored.is_complete());
        for paths in [&mut self.writable, &mut self.readable, &mut self.hidden, &mut self.skills] {
            paths.sort();
            paths.dedup();
        }
        let mut needed = [&self.cwd].into_iter().chain(&self.writable).chain(&self.readable);
        if let Some(path) = needed.find(|path| self.hidden.contains(path)) {
            return Err(invalid(format!("{path:?} is both opened and hidden; hide what is inside it instead")));
        }
        Ok(())
    }

    /// Stored paths are physical. Whoever can write beside one could put a link in its place, to be granted its target.
    ///
    /// `self` has where the paths that are `named` lead now.
    fn check_for_new_links(&self, named: &Self, stored: &Self) -> Result<()> {
        fn grants(settings: &Settings) -> [&[PathBuf]; 4] {
            [slice::from_ref(&settings.cwd), &settings.writable, &settings.readable, &settings.skills]
        }
        let remedies = [
            "name the latter with `cwd`",
            "name the latter with `writable`",
            "name the latter with `readable`",
            "start a new session",
        ];
        for (nth, remedy) in remedies.into_iter().enumerate() {
            let [targets, named, stored] = [self, named, stored].map(|settings| grants(settings)[nth]);
            let is_named =
                |target: &Path| named.iter().any(|path| dunce::simplified(path) == dunce::simplified(target));
            if let Some((path, target)) =
                zip(named, targets).find(|(path, target)| stored.contains(path) && !is_named(target))
            {
                let message = format!("the session's {path:?} now leads to {target:?}. If that is right, {remedy}");
                return Err(unsafe_here(message));
            }
        }
        Ok(())
    }

    /// Refuses options that contradict this session.
    pub(super) fn check_options(&self, options: &Options) -> Result<()> {
        let isolated = self.setup == Mode::Isolated;
        if isolated && options.sandbox == Some(Sandbox::FullAccess) {
            return Err(invalid("full access would undo the isolation; name another `sandbox`, or drop `isolated`"));
        }
        if isolated && options.approval.is_some_and(|approval| approval != Approval::Never) {
            return Err(invalid("an isolated session never asks, as an approval would undo it; drop `approval`"));
        }
        if !isolated && !self.mcp_servers.is_empty() && options.approval == Some(Approval::Never) {
            return Err(invalid(
                "with `Approval::Never`, calls to an MCP server can't reach the policy; drop `approval`",
            ));
        }
        let names = [
            ("model", options.model.as_deref()),
            ("effort", options.effort.as_ref().map(|effort| effort.as_str())),
            ("service tier", options.service_tier.as_deref()),
        ];
        match names.iter().find(|(_, name)| name.is_some_and(|name| name.trim().is_empty())) {
            Some((what, _)) => Err(invalid(format!("the {what} is empty; name one, or leave it unset"))),
            None => Ok(()),
        }
    }

    fn check_config(&self) -> Result<()> {
        for (path, value) in self.config.leaves() {
            let (key, table) = (path.join("."), path[0]);
            let is_about_the_model = table.starts_with("model") || ISOLATED_KEYS.contains(&&*key);
            let sets_a_variable = key.starts_with("shell_environment_policy.set.");
            let problem = if value.is_null() || path.contains(&"") {
                "is not valid TOML: give a key and a value that is not null".to_owned()
            } else if let Some((_, method)) = NAMED_KEYS.iter().find(|(name, _)| *name == table) {
                format!("would bypass the session's settings; use `{method}`")
            } else if self.setup == Mode::Isolated && !is_about_the_model && !sets_a_variable {
                "could undo the isolation; an isolated session takes only the model's keys and variables".to_owned()
            } else if self.setup == Mode::Default && GUARDED_KEYS.contains(&table) {
                "could undo the default set-up; use the builder's methods, or `inherit`".to_owned()
            } else {
                continue;
            };
            return Err(invalid(format!("the config override {key:?} {problem}")));
        }
        Ok(())
    }

    /// Whether these settings date from the thread's start, unlike those of a reference made from only an id.
    pub(super) fn is_complete(&self) -> bool {
        self.tools.is_some()
    }

    /// Whether the two agree on every setting that Codex takes only when it loads a thread.
    pub(super) fn loads_like(&self, other: &Self) -> bool {
        let isolated_writes =
            |it: &Self| (it.setup == Mode::Isolated).then(|| (it.options.sandbox, it.writable.clone()));
        let loaded = |it: &Self| {
            let it = it.clone().without_secrets();
            let services = (it.endpoint, it.mcp_servers, it.profile);
            (it.instructions, it.base_instructions, it.env, it.config, it.readable, it.hidden, services)
        };
        loaded(self) == loaded(other)
            && (other.setup != Mode::Isolated || isolated_writes(self) == isolated_writes(other))
    }
}

/// Codex accepts a missing folder, and then every command fails in a turn that completes.
pub(super) fn local_folder(path: &Path) -> Result<PathBuf> {
    let physical = local_path(path)?;
    if physical.is_dir() { Ok(physical) } else { Err(invalid(format!("can't use the folder {path:?}: it is a file"))) }
}

fn local_path(path: &Path) -> Result<PathBuf> {
    let unusable = |why: &dyn std::fmt::Display| invalid(format!("can't use the path {path:?}: {why}"));
    let physical = dunce::canonicalize(path)
        .map_err(|error| unusable(&format_args!("{error}; name one that exists")).with_source(error))?;
    physical.to_str().ok_or_else(|| unusable(&"Codex takes only names that are valid Unicode"))?;
    Ok(physical)
}

/// The server may run on another system, so both ways to write an absolute path pass.
fn server_folder(path: &Path) -> Result<PathBuf> {
    match path.to_str().map(str::as_bytes) {
        Some([b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'\\' | b'/', ..]) => Ok(path.to_owned()),
        _ => Err(invalid(format!("paths are on the server, so {path:?} must be an absolute path there"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_s_folder_must_be_absolute_and_need_not_exist_here() {
        for folder in ["/no/such/folder", r"C:\no\such", r"\\host\share"] {
            let mut settings = Settings::new(folder.into());
            settings.check(true, None).unwrap();
            assert_eq!(settings.cwd, Path::new(folder));
        }
        assert!(Settings::new(".".into()).check(true, None).unwrap_err().to_string().contains("absolute"));
    }
}
