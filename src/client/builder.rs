//! Starting or reaching Codex, and the handshake.

use std::{
    error::Error as _,
    ffi::OsStr,
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;

use super::{AccountStatus, Client, Inner, Instance, api_key::ApiKey};
use crate::{
    Error, ErrorKind, OnStall, Result, Transport,
    driver::Connection,
    engine::Limits,
    policy::Credentials,
    protocol::{ClientInfo, InitializeCapabilities, InitializeParams},
    transport::{Exit, FailedStart, Launch, Masked, incompatible},
};

/// Before 0.177, of several Codexes that start at once in a new home, most exit on a locked database.
const START_ATTEMPTS: u32 = 6;

/// How to start or reach Codex, and the limits of the connection.
#[derive(Clone)]
#[must_use = "nothing starts until `spawn` or `connect` is awaited"]
pub struct ClientBuilder {
    launch: Launch,
    name: String,
    version: String,
    api_key: Option<ApiKey>,
    experimental: bool,
    traces_content: bool,
    credentials: Option<Arc<dyn Credentials>>,
    limits: Limits,
    is_supervised: bool,
    /// The supervised client that this start is for, unless it is the first.
    restarts: Option<Client>,
    /// Listens in on each transport, for a recording.
    pub(crate) tap: Option<Arc<dyn Fn(Transport) -> Transport + Send + Sync>>,
}

impl Default for ClientBuilder {
    fn default() -> Self {
        // Otherwise a closed session's thread keeps its MCP servers and its lock for another minute.
        let args = vec!["-c".into(), "thread_unload_delay_secs=0".into()];
        Self {
            launch: Launch { args, ..Launch::default() },
            name: env!("CARGO_PKG_NAME").into(),
            version: env!("CARGO_PKG_VERSION").into(),
            api_key: None,
            experimental: true,
            traces_content: false,
            credentials: None,
            limits: Limits::default(),
            is_supervised: false,
            restarts: None,
            tap: None,
        }
    }
}

/// # The process
impl ClientBuilder {
    /// The Codex program to start. By default `CODEX_BIN`, else `codex` on `PATH`.
    pub fn program(mut self, program: impl AsRef<Path>) -> Self {
        self.launch.program = Some(program.as_ref().into());
        self
    }

    /// Adds an argument after `app-server`.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments after `app-server`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.launch.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// The folder that the Codex process runs in. Each session has its own.
    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.launch.cwd = Some(dir.as_ref().into());
        self
    }

    /// Sets a variable for the Codex process, such as `CODEX_HOME`.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.launch.env.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Passes one of this process's variables on to Codex.
    ///
    /// By default Codex gets only what it needs: the system's basics, its home, proxies, certificates, toolchain
    /// folders, version managers' settings, and what the providers and MCP servers in its configuration use. If the
    /// program or a provider's token helper is a script, the upper-case names in it are passed too. A session that needs
    /// any other variable for its provider or an MCP server fails to start, and names it.
    pub fn pass_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.launch.pass_env.push(name.as_ref().into());
        self
    }

    /// Passes all of this process's variables on to Codex.
    pub fn inherit_env(mut self) -> Self {
        self.launch.inherit_env = true;
        self
    }
}

/// # The handshake
impl ClientBuilder {
    /// The application's name and version, which Codex passes on to the model provider. By default this crate's.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        (self.name, self.version) = (name.into(), version.into());
        self
    }

    /// Whether to ask for Codex's experimental API. On by default: host tools and plan mode need it, and without it an
    /// interrupt leaves the run's commands running until the session closes.
    pub fn experimental_api(mut self, on: bool) -> Self {
        self.experimental = on;
        self
    }

    /// Signs in with this API key, for this Codex process only. Nothing is written, and a stored login is left alone.
    ///
    /// Without it, [`spawn`](Self::spawn) does the same with `CODEX_API_KEY`, else `OPENAI_API_KEY`, if the provider
    /// needs a sign-in and nobody is signed in; finding that out costs a second start. To prevent it, set both to `""`
    /// with [`env`](Self::env).
    ///
    /// [`connect`](Self::connect) sends a key only to a local server whose `cli_auth_credentials_store` is `ephemeral`.
    pub fn api_key(mut self, key: impl AsRef<str>) -> Self {
        self.api_key = Some(ApiKey::new(key.as_ref(), "`ClientBuilder::api_key`"));
        self
    }

    /// Answers Codex's requests for fresh tokens and attestation, which are otherwise refused.
    pub fn credentials(mut self, handler: impl Credentials) -> Self {
        self.credentials = Some(Arc::new(handler));
        self
    }
}

/// # Tracing
impl ClientBuilder {
    /// Whether [spans](crate::guide::tracing) hold prompts, answers, commands, their output and paths. Off by default.
    pub fn trace_content(mut self, on: bool) -> Self {
        self.traces_content = on;
        self
    }
}

/// # Limits
impl ClientBuilder {
    /// How long Codex may take to answer a request once it is sent, the handshake included. 60 seconds by default.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.limits.request_timeout = timeout;
        self
    }

    /// How long a turn that Codex has accepted may take to begin. 60 seconds by default.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.limits.silence.start_timeout = timeout;
        self
    }

    /// How long a run may show no activity before it is [`Stalled`](crate::Status::Stalled). 15 minutes by default.
    ///
    /// Retry notices are not activity. Time that a request spends parked, in the policy or in a host tool does not count.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.limits.silence.stall_timeout = timeout;
        self
    }

    /// What becomes of a run that stalls. By default it is interrupted.
    pub fn on_stall(mut self, action: OnStall) -> Self {
        self.limits.silence.on_stall = action;
        self
    }

    /// How long Codex may take over each step of stopping a turn or closing a session. 10 seconds by default.
    pub fn stop_timeout(mut self, timeout: Duration) -> Self {
        self.limits.stop_timeout = timeout;
        self
    }

    /// How long to wait for a frame that is due at once: the ending of a turn whose thread went idle, or the
    /// announcement of a sub-agent that has made a request. 3 seconds by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.limits.grace = grace;
        self
    }

    /// How many requests may await Codex's reply; the rest queue. 64 by default. Interrupts have as many again, and
    /// sessions that are opening up to 16, so that neither waits for other work. Codex drops requests when several hundred are in flight.
    pub fn max_in_flight(mut self, requests: usize) -> Self {
        self.limits.max_in_flight = requests.max(1);
        self
    }

    /// How many of Codex's requests a session may have open; more are refused. 1,024 by default.
    pub fn max_open_requests(mut self, requests: usize) -> Self {
        self.limits.max_open_requests = requests;
        self
    }

    /// The longest line that Codex may send; a longer one ends the connection. 128 MiB by default.
    pub fn max_frame_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_frame_bytes = bytes;
        self
    }

    /// How many bytes of unread events a run or a subscription may hold. Past that, it delivers what it has and ends
    /// with [`ErrorKind::Overflow`]. 256 MiB by default.
    pub fn max_backlog_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_backlog_bytes = bytes;
        self
    }
}

/// # Starting
impl ClientBuilder {
    /// Has the client and its sessions outlive Codex's process, or the connection to a server.
    ///
    /// If a Codex that the client started dies, its runs fail with [`ErrorKind::ConnectionLost`]. The next call starts
    /// another, and each session is set up on it when it is next used. If the connection to a server drops, the client
    /// dials again and its runs go on. No prompt is ever sent twice. The [guide](crate::guide::supervision) has more.
    pub fn supervised(mut self) -> Self {
        self.is_supervised = true;
        self
    }

    /// Starts `codex app-server` and shakes hands with it. Cancel safe: the process is ended.
    pub async fn spawn(self) -> Result<Client> {
        let again = self.is_supervised.then(|| self.clone());
        // Boxed and erased, so that callers' futures stay small, and so does the code that drops them.
        let client = self.start_signed_in().boxed().await?;
        match again {
            Some(builder) => client.supervise(builder, None).boxed().await,
            None => Ok(client),
        }
    }

    /// Gives a supervised client its next Codex, and returns a handle that is pinned to it.
    pub(super) fn start_again(
        mut self,
        client: Client,
        transport: Option<Transport>,
    ) -> BoxFuture<'static, Result<Client>> {
        self.restarts = Some(client);
        match transport {
            Some(transport) => async move { self.greet(transport).await }.boxed(),
            None => self.start_signed_in().boxed(),
        }
    }

    /// Lets go of a Codex that turned out to be of no use.
    async fn hang_up(&self, client: &Client) -> Result<()> {
        if self.restarts.is_none() {
            return client.close().await;
        }
        client.connection().with(|engine| engine.end(Error::new(ErrorKind::Closed, "Codex is being started again")));
        client.connection().unlinked().await;
        Ok(())
    }

    async fn start_signed_in(mut self) -> Result<Client> {
        if self.api_key.is_none() {
            // A Codex that keeps its login in memory can't see a stored one, so an ordinary one has to look first.
            let client = self.start().await?;
            self.api_key = ApiKey::in_environment(&self.launch);
            if self.api_key.is_none() || !matches!(client.account().await, Ok(AccountStatus::SignedOut)) {
                return Ok(client);
            }
            self.hang_up(&client).await?;
        }
        self.api_key.iter().for_each(|key| key.prepare(&mut self.launch));
        self.sign_in(self.start().await?).await
    }

    async fn start(&self) -> Result<Client> {
        let mut attempt = 1;
        loop {
            let client = self.client(self.launch.spawn().await?);
            let Err(error) = self.shake_hands(&client).await else { return Ok(client) };
            self.hang_up(&client).await?;
            let exit = error.source().and_then(|source| source.downcast_ref::<Exit>());
            let Some((exit, environment)) = exit.zip(client.environment()) else { return Err(error) };
            let FailedStart { error, is_contention } = FailedStart::of(exit, environment).await;
            if attempt == START_ATTEMPTS || !is_contention {
                return Err(error);
            }
            // The process id keeps rivals from coming back at the same moment.
            let wait = attempt * (100 + client.process_id().unwrap_or(0).wrapping_mul(37) % 200);
            tokio::time::sleep(Duration::from_millis(wait.into())).await;
            attempt += 1;
        }
    }

    /// Shakes hands with a server that is already running, or with a fake.
    ///
    /// A [supervised](Self::supervised) client needs a transport that can be made again: one from a `Remote` or from
    /// the fake, or one with [`Transport::redial`].
    pub async fn connect(self, transport: Transport) -> Result<Client> {
        if !self.is_supervised {
            return self.greet(transport).await;
        }
        let message = "a supervised client has no way to make this transport again. Give it `Transport::redial`";
        let dial = transport.dial.clone().ok_or_else(|| Error::new(ErrorKind::InvalidInput, message))?;
        self.greet(transport).await?.supervise(self, Some(dial)).boxed().await
    }

    async fn greet(&self, transport: Transport) -> Result<Client> {
        let client = self.client(transport);
        if let Err(error) = self.shake_hands(&client).await {
            self.hang_up(&client).await?;
            return Err(error);
        }
        self.sign_in(client).await
    }

    fn client(&self, mut transport: Transport) -> Client {
        let environment = transport.process.as_ref().map(|process| process.environment.clone());
        let keys = environment.as_ref().map(|environment| environment.keys.clone()).unwrap_or_default();
        self.restarts.iter().for_each(|client| keys.add_all(client.pinned().keys()));
        self.api_key.iter().for_each(|key| key.add_to(&keys));
        transport.reader = Box::new(Masked::new(transport.reader, keys.clone()));
        let transport = self.tap.iter().fold(transport, |transport, tap| tap(transport));
        let process_id = transport.process.as_ref().and_then(|process| process.id());
        let instance = |link| {
            Arc::new(Instance {
                link,
                process_id,
                environment,
                keys,
                server: OnceLock::new(),
                known: Default::default(),
            })
        };
        if let Some(client) = &self.restarts {
            return Client(client.0.clone(), Some(instance(client.connection().link(transport))));
        }
        let (connection, link) = Connection::start(transport, self.limits, self.experimental, self.credentials.clone());
        let (launch, traces_content) = (self.launch.clone(), self.traces_content);
        let inner = Inner { connection, launch, traces_content, first: instance(link), supervisor: OnceLock::new() };
        Client(Arc::new(inner), None)
    }

    async fn sign_in(&self, client: Client) -> Result<Client> {
        if let Some(key) = &self.api_key
            && let Err(error) = key.sign_in(&client).await
        {
            self.hang_up(&client).await?;
            return Err(error);
        }
        Ok(client)
    }

    async fn shake_hands(&self, client: &Client) -> Result<()> {
        let mut capabilities = InitializeCapabilities::new();
        capabilities.experimental_api = Some(self.experimental);
        let mut hello = InitializeParams::new(ClientInfo::new(&self.name, &self.version));
        hello.capabilities = Some(capabilities);
        let server = client.request(hello).await.map_err(|error| match error.kind() {
            ErrorKind::Protocol | ErrorKind::Unsupported => incompatible(error),
            _ => error,
        })?;
        _ = client.instance().server.set(server);
        client.notify_raw("initialized", Value::Null)
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("ClientBuilder");
        builder
            .field("launch", &self.launch)
            .field("name", &self.name)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
