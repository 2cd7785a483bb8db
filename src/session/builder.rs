//! Chooses a session's settings.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::FutureExt;
use serde_json::Value;

use super::{Session, open::Opening};
use crate::{
    Approval, Client, Effort, Error, ErrorKind, McpServer, Options, Policy, Provider, Result, Sandbox, Tool,
    event::Log,
    protocol::Personality,
    setup::{Mode, Origin, Settings},
    tool::Tools,
};

/// A session that is yet to be started, resumed or forked.
///
/// With no settings, commands run in a read-only sandbox without network, credentials or Codex's private files, and
/// whatever they ask for beyond that is denied. Nothing in the user's or the repository's Codex configuration widens this.
/// [`isolated`](Self::isolated) is tighter and [`inherit`](Self::inherit) looser; the
/// [safety guide](crate::guide::safety) compares the three.
#[derive(Clone)]
#[must_use = "nothing happens until `start` is awaited"]
pub struct SessionBuilder {
    client: Client,
    origin: Origin,
    settings: Settings,
    policy: Option<Arc<dyn Policy>>,
    tools: Vec<Tool>,
    inherits: bool,
    /// Whether this builder named them, unlike the reference that it started from.
    names_model: bool,
    names_provider: bool,
    last_turn: Option<String>,
    log_bytes: Option<usize>,
}

impl SessionBuilder {
    pub(crate) fn new(client: Client, cwd: PathBuf) -> Self {
        Self::with(client, Origin::New, Settings::new(cwd))
    }

    pub(super) fn with(client: Client, origin: Origin, settings: Settings) -> Self {
        Self {
            client,
            origin,
            settings,
            policy: None,
            tools: Vec::new(),
            inherits: false,
            names_model: false,
            names_provider: false,
            last_turn: None,
            log_bytes: None,
        }
    }

    /// Sets the session up for code that nobody trusts.
    ///
    /// Commands read only the checkout, less git's credentials, the system's own files and what is
    /// [`readable`](Self::readable). They write only [`writable`](Self::writable) folders and, with
    /// [`Sandbox::WorkspaceWrite`], the session's own. They have no network, and every request for more is denied. MCP
    /// servers, hooks, plugins, apps, sub-agents, skills and web search are off, and the checkout's `.codex` and
    /// `AGENTS.md` are not loaded. What you give to [`mcp_server`](Self::mcp_server) and [`skills`](Self::skills) works.
    ///
    /// [`start`](Self::start) fails if any of that would not hold. Codex must run on Linux or macOS.
    pub fn isolated(mut self) -> Self {
        self.settings.setup = Mode::Isolated;
        self
    }

    /// Behaves as the Codex CLI does: the user's configuration applies as it stands.
    ///
    /// Commands see Codex's environment, and an approved one runs outside the sandbox. Settings that you name still
    /// hold. If you give a [`policy`](Self::policy), approvals go to it and never to auto-review or a hook. No folder is
    /// marked as trusted.
    ///
    /// Codex's environment is not your shell's: it lacks every variable that Codex does not need, such as
    /// `SSH_AUTH_SOCK`, `GH_TOKEN` or `DATABASE_URL`. Add them with [`pass_env`](Self::pass_env), or all at once with
    /// [`ClientBuilder::inherit_env`](crate::ClientBuilder::inherit_env).
    pub fn inherit(mut self) -> Self {
        self.inherits = true;
        self
    }

    /// The folder to work in, when a resumed or forked thread should move. What was [hidden](Self::hide) in the old
    /// folder is hidden at the same place in this one.
    pub fn cwd(mut self, cwd: impl AsRef<Path>) -> Self {
        self.settings.cwd = cwd.as_ref().to_owned();
        self
    }

    /// Where commands may write without asking. The default is [`Sandbox::ReadOnly`].
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        self.options(Options::new().sandbox(sandbox))
    }

    /// Whether commands may use the network. The default is no.
    pub fn network(mut self, allowed: bool) -> Self {
        self.settings.network = Some(allowed);
        self
    }

    /// Adds an existing folder to those that [`Sandbox::WorkspaceWrite`] makes writable.
    ///
    /// An isolated session can write to it in any sandbox. Its commands' `TMPDIR` is the first of these folders by name.
    pub fn writable(mut self, folder: impl AsRef<Path>) -> Self {
        self.settings.writable.push(folder.as_ref().to_owned());
        self
    }

    /// Lets commands read an existing file or folder that the set-up hides, such as `~/.npmrc` or, in an isolated
    /// session, a toolchain.
    ///
    /// The nearest rule wins: with `~/.cargo` readable, `~/.cargo/credentials.toml` stays hidden until it is named too.
    pub fn readable(mut self, path: impl AsRef<Path>) -> Self {
        self.settings.hidden.retain(|hidden| hidden != path.as_ref());
        self.settings.readable.push(path.as_ref().to_owned());
        self
    }

    /// Keeps commands from reading or changing an existing file or folder, even those that the policy allows. It works
    /// in every set-up, and not with [`Sandbox::FullAccess`].
    ///
    /// If a hidden folder holds the session's own or a readable path, what else it holds when the session opens is hidden.
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        self.settings.readable.retain(|readable| readable != path.as_ref());
        self.settings.hidden.push(path.as_ref().to_owned());
        self
    }

    /// When Codex asks the policy. The default is [`Approval::OnRequest`].
    pub fn approval(self, approval: Approval) -> Self {
        self.options(Options::new().approval(approval))
    }

    /// Decides what Codex asks. Without one, everything but a registered tool is denied.
    pub fn policy(mut self, policy: impl Policy) -> Self {
        self.policy = Some(Arc::new(policy));
        self
    }

    /// Lets the model call a function of yours. This needs the experimental API.
    ///
    /// A thread's tools are fixed when it starts: on a resume or a fork, this gives one of them its handler again.
    /// Other arguments are an error, and the model keeps the first description.
    pub fn tool(mut self, tool: impl Into<Tool>) -> Self {
        self.tools.push(tool.into());
        self
    }

    /// The model, by name. The default is the one in Codex's configuration.
    pub fn model(self, model: impl Into<String>) -> Self {
        self.options(Options::new().model(model))
    }

    /// Where the model runs: a [`Provider`], or the id of one in Codex's configuration. On a resume it replaces the
    /// reference's whole.
    ///
    /// Codex 0.166 refuses every run unless this is also the provider that it was started with.
    pub fn provider(mut self, provider: impl Into<Provider>) -> Self {
        let Provider { id, endpoint } = provider.into();
        self.names_provider = true;
        (self.settings.provider, self.settings.endpoint) = (Some(id), endpoint);
        self
    }

    /// Gives this session an MCP server, in any set-up. It replaces whole one that was given under this name before.
    ///
    /// Every call to its tools goes to the [`policy`](Self::policy), and is denied without one. If the server can't
    /// start, neither can the session, unless it is [`optional`](McpServer::optional).
    pub fn mcp_server(mut self, name: impl Into<String>, server: McpServer) -> Self {
        self.settings.mcp_servers.insert(name.into(), server);
        self
    }

    /// Lays `<name>.config.toml` in Codex's home over the user's configuration, as `codex --profile` does.
    ///
    /// It counts as the user's configuration: it can't widen the set-up, and what this builder names comes first. It is
    /// read again on each resume. Its `projects` are not loaded, and a hook in it that could answer in the policy's
    /// place is refused. On a resume or a fork, another profile's model and provider replace the reference's.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.settings.profile = Some(name.into());
        self
    }

    /// Gives this session the skills in a folder, each a sub-folder with a `SKILL.md`. A prompt invokes one as `$name`.
    ///
    /// It works in any set-up, and needs the experimental API. The folder becomes [`readable`](Self::readable). A
    /// thread's folders are fixed when it starts.
    pub fn skills(mut self, folder: impl AsRef<Path>) -> Self {
        self.settings.skills.push(folder.as_ref().to_owned());
        self.readable(folder)
    }

    /// Lets the thread have a [goal](Session::set_goal), which makes Codex start turns by itself. The model can then
    /// set one too. An isolated session can't have goals.
    pub fn goals(self) -> Self {
        self.config("features.goals", true)
    }

    /// How hard the model reasons.
    pub fn effort(self, effort: Effort) -> Self {
        self.options(Options::new().effort(effort))
    }

    /// See [`Options::personality`].
    pub fn personality(self, personality: Personality) -> Self {
        self.options(Options::new().personality(personality))
    }

    /// See [`Options::service_tier`].
    pub fn service_tier(self, service_tier: impl Into<String>) -> Self {
        self.options(Options::new().service_tier(service_tier))
    }

    /// Applies every option that is set, over those given so far.
    pub fn options(mut self, options: Options) -> Self {
        self.names_model |= options.model.is_some();
        self.settings.options = options.or(&self.settings.options);
        self
    }

    /// Instructions that the model gets on top of Codex's own, as a developer message.
    ///
    /// They are fixed when the thread starts: a resume or a fork from its reference can't change them. A thread that is
    /// known only by its id gets them as a new message.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.settings.instructions = Some(instructions.into());
        self
    }

    /// Instructions that replace Codex's own.
    pub fn base_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.settings.base_instructions = Some(instructions.into());
        self
    }

    /// Keeps the thread off the disk, so that it can't be listed, resumed or forked.
    pub fn ephemeral(mut self, ephemeral: bool) -> Self {
        self.settings.ephemeral = ephemeral;
        self
    }

    /// Records the session's folder before and after each run, for [`Session::diff`] and [`Session::undo`].
    ///
    /// It needs git, and a Codex on this machine. The [guide](crate::guide::changes) has the limits.
    pub fn checkpoints(mut self) -> Self {
        self.settings.checkpoints = true;
        self
    }

    /// Keeps the session's latest events in about this many bytes of memory, for [`Session::subscribe`].
    ///
    /// A streamed word takes about 200 bytes. The newest event is kept whatever its size. Like the policy, a log is no
    /// part of a [`SessionRef`](crate::SessionRef): ask for it again on a resume, where it starts empty.
    pub fn event_log(mut self, bytes: usize) -> Self {
        self.log_bytes = Some(bytes);
        self
    }

    /// Ends a [fork](Client::fork)'s history with this turn, and leaves out the later ones. No file changes.
    pub fn at_turn(mut self, turn_id: impl Into<String>) -> Self {
        self.last_turn = Some(turn_id.into());
        self
    }

    /// Lets commands see an environment variable, if it is set.
    ///
    /// For a Codex that the client started, the value is the client builder's, else this process's. For any other it is
    /// the server's own, and no value is sent.
    pub fn pass_env(mut self, name: impl Into<String>) -> Self {
        self.settings.env.insert(name.into());
        self
    }

    /// Overrides a key of `config.toml` for this session, as in `.config("model_verbosity", "low")`. Dots nest.
    ///
    /// A key that would undo the set-up fails [`start`](Self::start), and an isolated session takes only keys about the
    /// model, its questions and `shell_environment_policy.set`. `features.image_generation` is off unless switched on here.
    /// Values are kept in the session's [`SessionRef`](crate::SessionRef), except a provider's or an MCP server's keys.
    pub fn config(mut self, key: impl AsRef<str>, value: impl Into<Value>) -> Self {
        self.settings.config.set(&key.as_ref().split('.').collect::<Vec<_>>(), value.into());
        self
    }

    /// Opens the thread, and checks that the settings in force are the ones asked for.
    ///
    /// The future is `Send + 'static`. Dropping it frees whatever it had opened.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidInput`]: a folder is missing, or settings contradict each other.
    /// - [`ErrorKind::SignIn`], [`ErrorKind::Config`]: nobody is signed in, Codex's configuration is broken, or
    ///   an MCP server did not start.
    /// - [`ErrorKind::Sandbox`]: the sandbox does not work, an administrator forbids the set-up, or other settings are
    ///   in force.
    /// - [`ErrorKind::Unsupported`]: this Codex, or a connection without the experimental API, can't do what was asked.
    /// - [`ErrorKind::ThreadNotFound`], [`ErrorKind::ThreadInUse`], [`ErrorKind::Busy`]: the thread to resume is missing,
    ///   held by another process, or open on this client already.
    pub async fn start(self) -> Result<Session> {
        let Self { client, mut origin, mut settings, policy, tools, inherits, last_turn, log_bytes, .. } = self;
        // `Prepared::new` fills these in again, from the new profile or else from the reference.
        if origin.source().is_some_and(|source| source.settings.profile != settings.profile) {
            settings.options.model.take_if(|_| !self.names_model);
            if !self.names_provider {
                (settings.provider, settings.endpoint) = (None, None);
            }
        }
        if let Origin::Fork(source) = &mut origin {
            source.last_turn = last_turn;
        } else if last_turn.is_some() {
            let message = "only a fork can begin at a turn. To take a session back, use `Session::undo`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if inherits {
            if settings.setup == Mode::Isolated {
                let message = "an isolated session can't inherit the user's configuration; drop `inherit`";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            settings.setup = Mode::Inherit;
        }
        // Boxed and erased, so that callers' futures stay small, and so does the code that drops them.
        Opening { client, policy, tools: Tools::new(tools)?, log: log_bytes.map(Log::new) }
            .open(origin, settings)
            .boxed()
            .await
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
