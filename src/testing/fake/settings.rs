//! A thread's settings: what requests do to them, and what they let through unasked.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::{connection::merged, thread::items};

pub(super) const MODEL: &str = "gpt-5.5";

#[derive(Clone)]
pub(super) struct Settings {
    /// A `ThreadSettings`.
    pub(super) wire: Value,
    /// The `config` that the thread was opened with, its dotted keys unfolded.
    config: Value,
}

impl Settings {
    pub(super) fn new() -> Self {
        let wire = json!({
            "cwd": std::env::current_dir().unwrap_or_default().to_string_lossy(), "model": MODEL, "modelProvider": "fake",
            "approvalPolicy": "on-request", "approvalsReviewer": "user", "sandboxPolicy": null,
            "activePermissionProfile": null, "serviceTier": null, "effort": null, "summary": null, "personality": null,
            "collaborationMode": {"mode": "default", "settings": {"model": MODEL, "reasoning_effort": null, "developer_instructions": null}},
        });
        Self { wire, config: Value::Null }
    }

    /// Applies a start, a resume or a fork. The last two forget the sandbox and the `config` that came before.
    pub(super) fn open(&mut self, params: &Value) {
        let config = params["config"].as_object().into_iter().flatten();
        self.config = config.fold(json!({}), |config, (key, value)| {
            merged(config, key.rsplit('.').fold(value.clone(), |value, part| json!({part: value})))
        });
        let from_config = json!({"model": self.config["model"], "modelProvider": self.config["model_provider"], "effort": self.config["model_reasoning_effort"], "summary": self.config["model_reasoning_summary"]});
        self.update(&from_config);
        self.update(params);
        let writable = &self.config["sandbox_workspace_write"];
        let policy = match params["sandbox"].as_str() {
            Some("danger-full-access") => json!({"type": "dangerFullAccess"}),
            Some("workspace-write") => json!({
                "type": "workspaceWrite", "writableRoots": items(&writable["writable_roots"]).as_slice(),
                "networkAccess": writable["network_access"] == true,
            }),
            Some(_) => json!({"type": "readOnly"}),
            None => {
                let profile = params["permissions"].as_str().or(self.config["default_permissions"].as_str());
                return self.use_profile(profile.unwrap_or(":read-only").to_owned());
            }
        };
        self.use_sandbox(policy, Value::Null);
    }

    /// Applies a turn's overrides or a settings update, and says whether anything changed.
    pub(super) fn update(&mut self, params: &Value) -> bool {
        let before = self.wire.clone();
        for key in
            ["cwd", "model", "modelProvider", "approvalPolicy", "approvalsReviewer", "effort", "summary", "personality"]
        {
            if !params[key].is_null() {
                self.wire[key] = params[key].clone();
            }
        }
        // Here alone, null clears.
        if let Some(tier) = params.get("serviceTier") {
            self.wire["serviceTier"] = tier.clone();
        }
        let mode = &params["collaborationMode"];
        if !mode.is_null() {
            self.wire["collaborationMode"]["mode"] = mode["mode"].clone();
            self.wire["model"] = mode["settings"]["model"].clone();
            self.wire["effort"] = mode["settings"]["reasoning_effort"].clone();
        }
        self.wire["collaborationMode"]["settings"]["model"] = self.wire["model"].clone();
        self.wire["collaborationMode"]["settings"]["reasoning_effort"] = self.wire["effort"].clone();
        if let Some(profile) = params["permissions"].as_str() {
            self.use_profile(profile.to_owned());
        } else if !params["sandboxPolicy"].is_null() {
            self.use_sandbox(params["sandboxPolicy"].clone(), Value::Null);
        }
        self.wire != before
    }

    /// Codex describes a profile by the nearest of its older sandbox policies.
    fn use_profile(&mut self, name: String) {
        let profile = &self.config["permissions"][&name];
        let network = profile["network"]["enabled"] == true;
        let entries = profile["filesystem"].as_object().into_iter().flatten();
        let writes: Vec<_> = entries.filter(|(_, access)| *access == "write").map(|(path, _)| path.as_str()).collect();
        let policy = match name.as_str() {
            ":workspace" => json!({"type": "workspaceWrite"}),
            ":danger-full-access" => json!({"type": "dangerFullAccess"}),
            _ if writes.is_empty() => json!({"type": "readOnly", "networkAccess": network}),
            _ if writes.contains(&":root") && network => json!({"type": "dangerFullAccess"}),
            _ if writes.contains(&":root") => json!({"type": "externalSandbox", "networkAccess": "restricted"}),
            _ => json!({
                "type": "workspaceWrite", "networkAccess": network,
                "writableRoots": writes.iter().filter(|path| !path.starts_with(':') && self.wire["cwd"] != **path).collect::<Vec<_>>(),
                "excludeTmpdirEnvVar": !writes.contains(&":tmpdir"), "excludeSlashTmp": !writes.contains(&":slash_tmp"),
            }),
        };
        self.use_sandbox(policy, json!({"id": name, "extends": profile["extends"]}));
    }

    fn use_sandbox(&mut self, policy: Value, profile: Value) {
        let defaults = match policy["type"].as_str() {
            Some("readOnly") => json!({"networkAccess": false}),
            Some("workspaceWrite") => {
                json!({"writableRoots": [], "networkAccess": false, "excludeTmpdirEnvVar": false, "excludeSlashTmp": false})
            }
            _ => json!({}),
        };
        self.wire["sandboxPolicy"] = merged(defaults, policy);
        self.wire["activePermissionProfile"] = profile;
    }

    /// The features that the thread's `config` names.
    pub(super) fn features(&self) -> Vec<Value> {
        let named = self.config["features"].as_object().into_iter().flatten();
        named
            .map(|(name, on)| json!({"name": name, "enabled": *on == true, "defaultEnabled": false, "stage": "stable"}))
            .collect()
    }

    /// The status of each MCP server that the thread's `config` names. None is started, so its tools are its filter's.
    pub(super) fn mcp_servers(&self) -> Vec<Value> {
        let status = |(name, server): (&String, &Value)| {
            let tools = items(&server["enabled_tools"]).filter_map(Value::as_str);
            let tools: Value =
                tools.map(|tool| (tool, json!({"name": tool, "inputSchema": {"type": "object"}}))).collect();
            json!({"name": name, "runtimeStatus": "connected", "authStatus": "unsupported", "tools": tools})
        };
        self.config["mcp_servers"].as_object().into_iter().flatten().map(status).collect()
    }

    pub(super) fn approval_is(&self, mode: &str) -> bool {
        self.wire["approvalPolicy"] == mode
    }

    pub(super) fn has_full_access(&self) -> bool {
        self.wire["sandboxPolicy"]["type"] == "dangerFullAccess"
    }

    pub(super) fn shell_flag(&self) -> &'static str {
        if self.config["allow_login_shell"] == false { "-c" } else { "-lc" }
    }

    /// An absolute path, with `..` folded and symlinks left alone.
    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for part in Path::new(self.wire["cwd"].as_str().unwrap_or_default()).join(path).components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                part => resolved.push(part),
            }
        }
        resolved
    }

    pub(super) fn can_write(&self, path: &Path) -> bool {
        let policy = &self.wire["sandboxPolicy"];
        if policy["type"] != "workspaceWrite" {
            return policy["type"] != "readOnly";
        }
        let named = items(&policy["writableRoots"]).chain([&self.wire["cwd"]]).filter_map(Value::as_str);
        let roots = named.chain((policy["excludeSlashTmp"] == false).then_some("/tmp"));
        let mut inside = roots.filter_map(|root| path.strip_prefix(root).ok()).peekable();
        inside.peek().is_some() && inside.all(|rest| ![".git", ".codex"].iter().any(|kept| rest.starts_with(kept)))
    }
}
