//! The parts of the user's Codex configuration that a set-up must know.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Effort, Error, ErrorKind, Result, Sandbox,
    protocol::{Personality, ReasoningSummary},
    rpc::Lane,
    setup::{Codex, overrides::Overrides},
};

/// The generated `Config` leaves most of these keys untyped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct UserConfig {
    pub(in crate::setup) sandbox_mode: Option<Sandbox>,
    pub(in crate::setup) sandbox_workspace_write: WorkspaceWrite,
    pub(in crate::setup) default_permissions: Option<String>,
    permissions: BTreeMap<String, Profile>,
    pub(in crate::setup) mcp_servers: BTreeMap<String, McpServer>,
    pub(in crate::setup) features: Map<String, Value>,
    pub(in crate::setup) shell_environment_policy: EnvironmentPolicy,
    model_provider: Option<String>,
    model_providers: BTreeMap<String, Provider>,
    pub(in crate::setup) model_reasoning_effort: Option<Effort>,
    pub(in crate::setup) model_reasoning_summary: Option<ReasoningSummary>,
    pub(in crate::setup) personality: Option<Personality>,
    pub(in crate::setup) thread_unload_delay_secs: Option<u64>,
    pub(in crate::setup) tool_output_token_limit: Option<usize>,
    pub(in crate::setup) model_context_window: Option<usize>,
    pub(in crate::setup) model_auto_compact_token_limit: Option<usize>,
    pub(in crate::setup) sqlite_home: Option<PathBuf>,
    pub(in crate::setup) windows: Windows,
    /// Every key, those above included.
    #[serde(skip)]
    pub(in crate::setup) whole: Value,
    /// What the process's `-c` arguments set.
    #[serde(skip)]
    pub(in crate::setup) arguments: Overrides,
    /// What an administrator's `managed_config.toml` sets, which beats every override.
    #[serde(skip)]
    pub(in crate::setup) managed: Overrides,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct Windows {
    pub(in crate::setup) sandbox: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct WorkspaceWrite {
    pub(in crate::setup) writable_roots: Vec<PathBuf>,
    pub(in crate::setup) network_access: bool,
    pub(in crate::setup) exclude_slash_tmp: bool,
    pub(in crate::setup) exclude_tmpdir_env_var: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Profile {
    extends: Option<String>,
    filesystem: Map<String, Value>,
    workspace_roots: BTreeMap<String, bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct McpServer {
    pub(in crate::setup) tools: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct EnvironmentPolicy {
    pub(in crate::setup) inherit: Option<String>,
    pub(in crate::setup) set: Map<String, Value>,
    pub(in crate::setup) exclude: Vec<String>,
    pub(in crate::setup) include_only: Vec<String>,
    pub(in crate::setup) filters: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    requires_openai_auth: bool,
}

/// A path in a permission profile's `filesystem` table, and a path below it or [`ITSELF`].
pub(in crate::setup) type Place = (String, String);

pub(in crate::setup) const ITSELF: &str = ".";

pub(in crate::setup) fn whole(path: impl Into<String>) -> Place {
    (path.into(), ITSELF.into())
}

/// What a profile says about reading. Writes never carry over.
#[derive(Default)]
pub(in crate::setup) struct Rules {
    pub(in crate::setup) denied: Vec<Place>,
    /// The paths that may be read. These matter only inside a denied folder.
    pub(in crate::setup) allowed: Vec<Place>,
    pub(in crate::setup) glob_depth: Option<u64>,
}

impl UserConfig {
    /// The configuration with the caller's overrides; with a `cwd`, also that of a trusted repository there.
    pub(super) async fn read(codex: &dyn Codex, cwd: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let mut reply: Value = codex.call("config/read", json!({"cwd": cwd}), Lane::Opening).await?;
        let Some(Value::Object(config)) = reply.get_mut("config").map(Value::take) else {
            return Err(Error::new(ErrorKind::Protocol, "Codex's reply to config/read has no configuration"));
        };
        let config = Overrides::from(without_nulls(config));
        let layer = |prefix: &str| {
            let is_from_it = |origin: &Value| origin["name"]["type"].as_str().is_some_and(|is| is.starts_with(prefix));
            // A list has no origin of its own, only its items.
            let origins = members(&reply["origins"]).filter(|(_, origin)| is_from_it(origin));
            let keys: BTreeSet<_> = origins.flat_map(|(key, _)| [key.as_str(), key.trim_end_matches(".0")]).collect();
            if keys.is_empty() { Overrides::default() } else { config.filtered(|path| keys.contains(&*path.join("."))) }
        };
        let (arguments, managed) = (layer("sessionFlags"), layer("legacyManaged"));
        let whole = Value::from(overrides.over(&config));
        let read = Self::deserialize(&whole).map_err(|error| {
            let message = format!("can't understand Codex's configuration or an override: {error}");
            Error::new(ErrorKind::Config, message).with_source(error)
        })?;
        Ok(Self { whole, arguments, managed, ..read })
    }

    /// Whether the model is told to search the notes that Codex keeps of earlier threads.
    pub(super) fn remembers(&self) -> bool {
        ["memories", "memory_tool"].iter().any(|name| self.features.get(*name) == Some(&Value::Bool(true)))
    }

    pub(in crate::setup) fn has_provider(&self, id: &str) -> bool {
        self.model_providers.contains_key(id)
    }

    /// Whether the provider is one that signs in by itself. Codex answers for its default provider only.
    pub(in crate::setup) fn provider_has_own_login(&self, named: Option<&str>) -> bool {
        let declared = |id: &str| self.model_providers.get(id).map(|provider| !provider.requires_openai_auth);
        match named {
            Some(id) => declared(id).unwrap_or(id != "openai"),
            None => self.model_provider.as_deref().and_then(declared).unwrap_or(false),
        }
    }

    /// The read rules of the selected profile. Codex leaves `extends` unresolved.
    pub(in crate::setup) fn rules(&self) -> Rules {
        let find = |name: &Option<String>| self.permissions.get(name.as_deref()?);
        let chain = std::iter::successors(find(&self.default_permissions), |profile| find(&profile.extends));
        // The bound ends a cycle, which Codex reports itself.
        let chain: Vec<_> = chain.take(self.permissions.len()).collect();

        let mut reads = Rules::default();
        let (mut rules, mut roots) = (Value::Null, Value::Null);
        for profile in chain.into_iter().rev() {
            profile.workspace_roots.iter().for_each(|(root, on)| roots[root] = Value::Bool(*on));
            for (path, access) in &profile.filesystem {
                match access {
                    Value::Number(depth) => reads.glob_depth = depth.as_u64(),
                    Value::Object(below) => below.iter().for_each(|(name, access)| rules[path][name] = access.clone()),
                    _ => rules[path][ITSELF] = access.clone(),
                }
            }
        }
        for (path, below) in members(&rules) {
            for (name, access) in members(below) {
                let list = if *access == "read" || *access == "write" { &mut reads.allowed } else { &mut reads.denied };
                if path == ":workspace_roots" {
                    let roots = members(&roots).filter(|(_, on)| **on == true);
                    list.extend(roots.map(|(root, _)| (root.clone(), name.clone())));
                }
                // Denying the root is how an allow-list starts, and each set-up chooses its own.
                if path != ":root" || name != ITSELF {
                    list.push((path.clone(), name.clone()));
                }
            }
        }
        reads
    }
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// Codex reports an unset key as null.
fn without_nulls(table: Map<String, Value>) -> Map<String, Value> {
    let mut kept = Map::new();
    for (key, value) in table {
        match value {
            Value::Null => {}
            Value::Object(inner) => _ = kept.insert(key, without_nulls(inner).into()),
            value => _ = kept.insert(key, value),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_root_or_a_filter_of_the_wrong_type_is_refused() {
        let root = |on: Value| json!({"permissions": {"p": {"workspace_roots": {"/x": on}}}});
        let filter = |action: Value| json!({"shell_environment_policy": {"filters": {"X": action}}});
        let configs = [root(json!(false)), filter(json!("include")), root(json!("false")), filter(json!(1))];
        assert_eq!(
            configs.map(|config| serde_json::from_value::<UserConfig>(config).is_ok()),
            [true, true, false, false]
        );
    }

    #[test]
    fn denies_are_gathered_along_extends_and_the_child_wins() {
        let config: UserConfig = serde_json::from_value(json!({
            "default_permissions": "child",
            "permissions": {
                "child": {"extends": "base", "workspace_roots": {"/extra": true}, "filesystem": {"/b": "write"}},
                "base": {"extends": "child", "filesystem": {
                    ":root": "deny", "/a": "deny", "/b": "deny", ":workspace_roots": {"*.env": "deny"},
                }},
                "unused": {"filesystem": {"/c": "deny"}},
            },
        }))
        .unwrap();
        let env = "*.env".to_owned();
        let denied = [whole("/a"), ("/extra".to_owned(), env.clone()), (":workspace_roots".to_owned(), env)];
        assert_eq!(config.rules().denied, denied);
    }
}
