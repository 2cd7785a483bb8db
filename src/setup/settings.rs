//! What the caller asked for, and the checks that need no Codex.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{invalid, overrides::Overrides};
use crate::{Approval, Options, Result};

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) instructions: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base_instructions: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) env: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub(crate) config: Overrides,
    /// The thread's host tools, unless only its id is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ephemeral: bool,
}

/// Keys that have a builder method, in every set-up.
const NAMED_KEYS: [(&str, &str); 3] =
    [("sandbox_mode", "sandbox"), ("default_permissions", "sandbox"), ("approval_policy", "approval")];

/// Keys that the default set-up's guarantees rest on.
const GUARDED_KEYS: [&str; 5] = ["sandbox_workspace_write", "permissions", "approvals_reviewer", "hooks", "projects"];

/// Besides `model*`, all that an isolated session takes. Any other key might be a newer Codex's way out.
const ISOLATED_KEYS: [&str; 6] = [
    "compact_prompt",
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
            provider: None,
            instructions: None,
            base_instructions: None,
            env: BTreeSet::new(),
            config: Overrides::default(),
            tools: None,
            ephemeral: false,
        }
    }

    /// Refuses what can't hold, and makes local folders physical.
    pub(super) fn check(&mut self, remote: bool) -> Result<()> {
        self.check_options(&self.options)?;
        if self.setup == Mode::Isolated && (self.network.is_some() || !self.writable.is_empty()) {
            return Err(invalid("an isolated session takes no `network` or `writable`; drop them, or `isolated`"));
        }
        let is_pattern = |name: &&String| name.is_empty() || name.contains(['=', '*', '?', '\0']);
        if let Some(name) = self.env.iter().find(is_pattern) {
            return Err(invalid(format!("`pass_env` takes one variable's name, and {name:?} is not one")));
        }
        self.check_config()?;
        for path in [&mut self.cwd].into_iter().chain(&mut self.writable) {
            *path = if remote { server_folder(path)? } else { local_folder(path)? };
        }
        self.writable.sort();
        self.writable.dedup();
        Ok(())
    }

    /// Refuses options that contradict this session.
    pub(super) fn check_options(&self, options: &Options) -> Result<()> {
        let isolated = self.setup == Mode::Isolated;
        if isolated && options.sandbox.is_some() {
            return Err(invalid("an isolated session has its own sandbox, which any other would undo; drop `sandbox`"));
        }
        if isolated && options.approval.is_some_and(|approval| approval != Approval::Never) {
            return Err(invalid("an isolated session never asks, as an approval would undo it; drop `approval`"));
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
            let problem = if value.is_null() || path.contains(&"") {
                "is not valid TOML: give a key and a value that is not null".to_owned()
            } else if let Some((_, method)) = NAMED_KEYS.iter().find(|(name, _)| *name == table) {
                format!("would bypass the session's settings; use `{method}`")
            } else if self.setup == Mode::Isolated && !table.starts_with("model") && !ISOLATED_KEYS.contains(&&*key) {
                "could undo the isolation; an isolated session takes only keys about the model".to_owned()
            } else if self.setup == Mode::Default && GUARDED_KEYS.contains(&table) {
                "could undo the default set-up; use the builder's methods, or `inherit`".to_owned()
            } else {
                continue;
            };
            return Err(invalid(format!("the config override {key:?} {problem}")));
        }
        Ok(())
    }

    /// Whether these date from the thread's start, and were not made up around its id.
    pub(super) fn is_complete(&self) -> bool {
        self.tools.is_some()
    }

    /// Whether they agree on all that Codex takes only when it loads a thread.
    pub(super) fn loads_like(&self, other: &Self) -> bool {
        (&self.instructions, &self.base_instructions, &self.env, &self.config)
            == (&other.instructions, &other.base_instructions, &other.env, &other.config)
    }
}

/// Codex accepts a missing folder, and then every command fails in a turn that completes.
pub(super) fn local_folder(path: &Path) -> Result<PathBuf> {
    let unusable = |why: &dyn std::fmt::Display| invalid(format!("can't use the folder {path:?}: {why}"));
    let physical = fs::canonicalize(path).map_err(|error| unusable(&error))?;
    if !physical.is_dir() {
        return Err(unusable(&"it is a file"));
    }
    let text = physical.to_str().ok_or_else(|| unusable(&"Codex takes only names that are valid Unicode"))?;
    // Windows adds a prefix that Codex leaves out.
    Ok(match (text.strip_prefix(r"\\?\UNC\"), text.strip_prefix(r"\\?\")) {
        (Some(share), _) => format!(r"\\{share}").into(),
        (None, plain) => plain.unwrap_or(text).into(),
    })
}

/// The server may run on another system, so both ways to write an absolute path pass.
fn server_folder(path: &Path) -> Result<PathBuf> {
    match path.to_str().map(str::as_bytes) {
        Some([b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'\\' | b'/', ..]) => Ok(path.to_owned()),
        _ => Err(invalid(format!("folders are on the server, so {path:?} must be an absolute path there"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_s_folder_must_be_absolute_and_need_not_exist_here() {
        for folder in ["/no/such/folder", r"C:\no\such", r"\\host\share"] {
            let mut settings = Settings::new(folder.into());
            settings.check(true).unwrap();
            assert_eq!(settings.cwd, Path::new(folder));
        }
        assert!(Settings::new(".".into()).check(true).unwrap_err().to_string().contains("absolute"));
    }
}
