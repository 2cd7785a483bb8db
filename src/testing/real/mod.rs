//! Real Codex, on a scripted model and in scratch folders.

mod builder;
mod calls;
mod http;
mod install;
mod model;
mod request;

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

pub use builder::RealCodexBuilder;
pub use install::install_codex;
pub use request::ModelRequest;

use super::Script;

/// What the real Codex program needs to run with no account: a scripted model on loopback, and scratch folders.
///
/// Commands and patches in its stories really happen, under Codex's real sandbox. Any number of Codex processes can
/// use it, together or in turn. Dropping it stops the model and deletes the folders, so keep it while they run.
#[derive(Debug)]
pub struct RealCodex {
    version: String,
    program: PathBuf,
    model_name: String,
    model: Arc<model::Model>,
    server: http::Server,
    home: PathBuf,
    codex_home: PathBuf,
    workspace: PathBuf,
    outside: PathBuf,
    scratch: tempfile::TempDir,
}

impl RealCodex {
    /// Starts to configure one.
    pub fn builder() -> RealCodexBuilder {
        RealCodexBuilder::new()
    }

    /// The model's script, to add turns or to verify it.
    pub fn script(&self) -> &Script {
        &self.model.script
    }

    /// Every request that the model has received, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.model.requests()
    }

    /// An empty git repository, to open sessions in.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// An empty folder that no sandbox makes writable. From the workspace it is `../outside`.
    pub fn outside(&self) -> &Path {
        &self.outside
    }

    /// Codex's `HOME`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Codex's `CODEX_HOME`, which holds `config.toml`.
    pub fn codex_home(&self) -> &Path {
        &self.codex_home
    }

    /// The folder that holds all the others.
    pub fn root(&self) -> &Path {
        self.scratch.path()
    }

    /// Codex's native program.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Codex's version, such as `0.177.4`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The name of the model in `config.toml`.
    pub fn model(&self) -> &str {
        &self.model_name
    }

    /// The scripted model's base URL.
    pub fn model_url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.server.port)
    }

    /// The variables that make Codex, or a program that starts it through this crate, use this set-up.
    ///
    /// They blank the API keys, and name the model as the proxy for other hosts. It refuses such requests, and
    /// [`Script::verify`] reports them.
    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        let proxy = format!("http://127.0.0.1:{}", self.server.port);
        let mut variables = vec![
            ("CODEX_BIN", self.program.clone().into()),
            ("CODEX_HOME", self.codex_home.clone().into()),
            ("HOME", self.home.clone().into()),
            ("CODEX_API_KEY", OsString::new()),
            ("OPENAI_API_KEY", OsString::new()),
        ];
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
        variables.extend(proxies.map(|name| (name, proxy.clone().into())));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1,localhost,::1".into())));
        variables
    }

    /// A client's builder that starts this Codex.
    pub fn client(&self) -> crate::ClientBuilder {
        let builder = crate::Client::builder().program(&self.program).current_dir(&self.workspace);
        self.env().into_iter().fold(builder, |builder, (name, value)| builder.env(name, value))
    }

    /// A command that runs in the workspace, with [`env`](Self::env) and the host's `PATH` as its whole environment.
    /// Use it for your own program, or for [`program`](Self::program) with `app-server --listen`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Windows starts little without `SystemRoot`.
        let inherited = ["PATH", "SystemRoot"].into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(inherited).envs(self.env()).current_dir(&self.workspace);
        command
    }
}
