//! Sets up the scripted model, and the folders and configuration that Codex runs with.

use std::{collections::BTreeMap, env, fs, io, path::PathBuf, sync::Arc};

use serde_json::json;

use super::{RealCodex, http::Server, install, model::Model};
use crate::{
    Error, ErrorKind, Result,
    testing::{Script, Story, script::script_shortcuts},
};

/// Configures a [`RealCodex`].
#[derive(Debug)]
pub struct RealCodexBuilder {
    script: Script,
    version: Option<String>,
    model: String,
    features: BTreeMap<String, bool>,
    config: String,
    provider_config: String,
    stream_retries: u32,
    scratch_in: Option<PathBuf>,
}

impl RealCodexBuilder {
    pub(super) fn new() -> Self {
        Self {
            script: Script::new(),
            version: None,
            model: "gpt-5.5".into(),
            // Each of these would call OpenAI's servers.
            features: ["apps", "plugins", "remote_plugin"].map(|name| (name.to_owned(), false)).into(),
            config: String::new(),
            provider_config: String::new(),
            stream_retries: 0,
            scratch_in: None,
        }
    }

    script_shortcuts!();

    fn script(&self) -> &Script {
        &self.script
    }

    /// The Codex release to run. The default is `CODEX_AGENT_TEST_VERSION`, else the pinned one.
    #[must_use]
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// The model that Codex believes it talks to, which decides the tools it offers. The default is `gpt-5.5`.
    #[must_use]
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: model.into(), ..self }
    }

    /// Switches one of Codex's features on or off.
    #[must_use]
    pub fn feature(mut self, name: impl Into<String>, enabled: bool) -> Self {
        self.features.insert(name.into(), enabled);
        self
    }

    /// Adds text to `config.toml`: top-level keys first, then tables. Use [`feature`](Self::feature) for features.
    /// `$WORKSPACE`, `$OUTSIDE` and `$CODEX_HOME` stand for those folders, inside a double-quoted string.
    #[must_use]
    pub fn config(mut self, toml: impl AsRef<str>) -> Self {
        self.config.extend([toml.as_ref(), "\n"]);
        self
    }

    /// Adds keys to the scripted provider's table in `config.toml`, such as `requires_openai_auth = true`.
    #[must_use]
    pub fn provider_config(mut self, toml: impl AsRef<str>) -> Self {
        self.provider_config.extend([toml.as_ref(), "\n"]);
        self
    }

    /// How many times in a row Codex retries a failed response. The default is 0, so that failures come at once.
    #[must_use]
    pub fn stream_retries(self, stream_retries: u32) -> Self {
        Self { stream_retries, ..self }
    }

    /// Makes the scratch folders in this one. The default is Cargo's target folder, or `/var/tmp` if that is in the
    /// temporary folder, which a workspace-write sandbox opens to every command.
    #[must_use]
    pub fn scratch_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { scratch_in: Some(folder.into()), ..self }
    }

    /// Installs Codex if need be, makes the folders and starts the model. It starts no Codex process.
    ///
    /// # Errors
    ///
    /// If Codex can't be installed, or the folders or the model's port can't be made.
    pub async fn start(self) -> Result<RealCodex> {
        if self.config.lines().any(|line| line.trim() == "[features]" || line.trim_start().starts_with("features.")) {
            return Err(Error::new(ErrorKind::InvalidInput, "set features with `feature(name, on)`, not in `config`"));
        }
        let set_up = tokio::task::spawn_blocking(move || {
            let version = install::chosen_version(self.version.as_deref())?;
            let program = install::install_codex(Some(&version))?;
            let parent = self.scratch_in.clone().unwrap_or_else(default_scratch_parent);
            self.set_up(version, program, &parent).map_err(|error| {
                let message = format!("can't set up Codex in {}: {error}; see `scratch_in`", parent.display());
                Error::new(ErrorKind::InvalidInput, message).with_source(error)
            })
        });
        set_up.await.map_err(|error| {
            Error::new(ErrorKind::Closed, format!("Codex's set-up was cut short: {error}")).with_source(error)
        })?
    }

    fn set_up(&self, version: String, program: PathBuf, parent: &std::path::Path) -> io::Result<RealCodex> {
        fs::create_dir_all(parent)?;
        // Codex reports physical paths. On Windows the physical form has a prefix that Codex leaves out.
        let parent = if cfg!(windows) { std::path::absolute(parent)? } else { parent.canonicalize()? };
        let scratch = tempfile::Builder::new().prefix("scratch-").tempdir_in(parent)?;
        let release: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        let model = Arc::new(Model::new(self.script.clone(), self.stream_retries, release >= vec![0, 177]));
        let real = RealCodex {
            home: scratch.path().join("home"),
            codex_home: scratch.path().join("home").join(".codex"),
            workspace: scratch.path().join("workspace"),
            outside: scratch.path().join("outside"),
            server: Server::start(model.clone())?,
            model,
            model_name: self.model.clone(),
            version,
            program,
            scratch,
        };
        // An empty repository, or Codex would take the project around the target folder for the workspace's own.
        let git = real.workspace.join(".git");
        for folder in [&real.codex_home, &real.outside, &git.join("objects"), &git.join("refs")] {
            fs::create_dir_all(folder)?;
        }
        fs::write(git.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(real.codex_home.join("config.toml"), self.config_toml(&real))?;
        Ok(real)
    }

    /// JSON's strings are valid in TOML too.
    fn config_toml(&self, real: &RealCodex) -> String {
        let url = real.model_url();
        let defaults = [
            ("model", json!(self.model)),
            ("model_provider", json!("scripted")),
            ("openai_base_url", json!(url)),
            ("chatgpt_base_url", json!(url)),
            ("check_for_update_on_startup", json!(false)),
            ("suppress_unstable_features_warning", json!(true)),
            ("web_search", json!("disabled")),
            ("analytics.enabled", json!(false)),
            ("tools.update_plan.enabled", json!(true)),
        ];
        let top_level = self.config.lines().take_while(|line| !line.trim_start().starts_with('['));
        let overridden: Vec<_> = top_level.filter_map(|line| Some(line.split_once('=')?.0.trim())).collect();
        let defaults = defaults.iter().filter(|(key, _)| !overridden.contains(key));
        let defaults: String = defaults.map(|(key, value)| format!("{key} = {value}\n")).collect();
        let features: String = self.features.iter().map(|(name, on)| format!("{} = {on}\n", json!(name))).collect();
        let mut config = self.config.clone();
        for (name, folder) in
            [("$WORKSPACE", &real.workspace), ("$OUTSIDE", &real.outside), ("$CODEX_HOME", &real.codex_home)]
        {
            let quoted = json!(folder.to_string_lossy()).to_string();
            config = config.replace(name, &quoted[1..quoted.len() - 1]);
        }
        format!(
            "{defaults}{config}\n[features]\n{features}\n[model_providers.scripted]\nname = \"scripted\"\n\
             base_url = \"{url}\"\nwire_api = \"responses\"\nrequest_max_retries = 0\nstream_max_retries = {}\n{}",
            self.stream_retries, self.provider_config
        )
    }
}

fn default_scratch_parent() -> PathBuf {
    let folder = install::folder_in_target();
    let folder = std::path::absolute(&folder).unwrap_or(folder);
    let writable_anyway = folder.starts_with("/tmp") || folder.starts_with(env::temp_dir());
    if cfg!(unix) && writable_anyway { "/var/tmp".into() } else { folder }
}
