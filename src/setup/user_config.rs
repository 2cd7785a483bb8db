//! The parts of the user's Codex configuration that a set-up must know.

use std::path::{Path, PathBuf};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::overrides::Overrides;
use crate::{
    Client, Effort, Error, ErrorKind, Result, Sandbox,
    protocol::{Personality, ReasoningSummary},
};

/// The generated `Config` leaves most of these keys untyped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct UserConfig {
    pub(super) sandbox_mode: Option<Sandbox>,
    pub(super) sandbox_workspace_write: WorkspaceWrite,
    pub(super) default_permissions: Option<String>,
    permissions: Table<Profile>,
    pub(super) mcp_servers: Table<McpServer>,
    pub(super) features: Map<String, Value>,
    pub(super) shell_environment_policy: EnvironmentPolicy,
    model_provider: Option<String>,
    model_providers: Table<Provider>,
    pub(super) model_reasoning_effort: Option<Effort>,
    pub(super) model_reasoning_summary: Option<ReasoningSummary>,
    pub(super) personality: Option<Personality>,
    pub(super) thread_unload_delay_secs: Option<u64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct WorkspaceWrite {
    pub(super) writable_roots: Vec<PathBuf>,
    pub(super) network_access: bool,
    pub(super) exclude_slash_tmp: bool,
    pub(super) exclude_tmpdir_env_var: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Profile {
    extends: Option<String>,
    filesystem: Map<String, Value>,
    workspace_roots: Table<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct McpServer {
    pub(super) tools: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EnvironmentPolicy {
    pub(super) set: Map<String, Value>,
    pub(super) exclude: Vec<String>,
    pub(super) include_only: Vec<String>,
    pub(super) filters: Table<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    requires_openai_auth: bool,
}

/// Named values. A list, since a map costs every user's build thousands of lines for each type of value.
#[derive(Default, Deserialize)]
#[serde(try_from = "Map<String, Value>", bound = "T: DeserializeOwned")]
pub(super) struct Table<T>(pub(super) Vec<(String, T)>);

impl<T> Table<T> {
    fn get(&self, name: &str) -> Option<&T> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, section)| section)
    }
}

impl<T: DeserializeOwned> TryFrom<Map<String, Value>> for Table<T> {
    type Error = serde_json::Error;

    fn try_from(sections: Map<String, Value>) -> serde_json::Result<Self> {
        let mut table = Vec::new();
        for (name, section) in sections {
            table.push((name, serde_json::from_value(section)?));
        }
        Ok(Self(table))
    }
}

/// A path in a permission profile's `filesystem` table, and a path below it or [`ITSELF`].
pub(super) type Place = (String, String);

pub(super) const ITSELF: &str = ".";

pub(super) fn whole(path: impl Into<String>) -> Place {
    (path.into(), ITSELF.into())
}

/// What a profile says about reading. Writes never carry over.
#[derive(Default)]
pub(super) struct Reads {
    pub(super) denied: Vec<Place>,
    /// These matter only inside a denied folder.
    pub(super) allowed: Vec<Place>,
    pub(super) glob_depth: Option<u64>,
}

impl UserConfig {
    /// The configuration with the caller's overrides; with a `cwd`, also that of a trusted repository there.
    pub(super) async fn read(client: &Client, cwd: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let mut reply = client.request_raw("config/read", json!({"cwd": cwd})).await.map_err(as_config_error)?;
        let Some(Value::Object(config)) = reply.get_mut("config").map(Value::take) else {
            return Err(Error::new(ErrorKind::Protocol, "Codex's reply to config/read has no configuration"));
        };
        let mut config = without_nulls(config);
        overrides.apply_to(&mut config);
        serde_json::from_value(config.into()).map_err(|error| {
            Error::new(ErrorKind::Config, format!("can't understand Codex's configuration or an override: {error}"))
        })
    }

    /// Whether the provider is one that signs in by itself. Codex answers for its default provider only.
    pub(super) fn provider_has_own_login(&self, named: Option<&str>) -> bool {
        let declared = |id: &str| self.model_providers.get(id).map(|provider| !provider.requires_openai_auth);
        match named {
            Some(id) => declared(id).unwrap_or(id != "openai"),
            None => self.model_provider.as_deref().and_then(declared).unwrap_or(false),
        }
    }

    /// The read rules of the selected profile. Codex leaves `extends` unresolved.
    pub(super) fn reads(&self) -> Reads {
        let find = |name: &Option<String>| self.permissions.get(name.as_deref()?);
        let chain = std::iter::successors(find(&self.default_permissions), |profile| find(&profile.extends));
        // The bound ends a cycle, which Codex reports itself.
        let chain: Vec<_> = chain.take(self.permissions.0.len()).collect();

        let mut reads = Reads::default();
        let (mut rules, mut roots) = (Value::Null, Value::Null);
        for profile in chain.into_iter().rev() {
            profile.workspace_roots.0.iter().for_each(|(root, on)| roots[root] = Value::Bool(*on));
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

/// `config/read` words a broken file in several ways, all with the code for an internal error.
fn as_config_error(error: Error) -> Error {
    match error.rpc() {
        Some(rpc) if error.kind() == ErrorKind::Rejected && rpc.code == -32603 => {
            let message = format!("Codex's configuration is broken; fix it and try again: {}", rpc.message);
            Error::new(ErrorKind::Config, message).with_rpc(rpc.clone())
        }
        _ => error,
    }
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
        assert_eq!(config.reads().denied, denied);
    }
}
