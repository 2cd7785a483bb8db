//! The connection to Codex, as callers hold it.

mod account;
mod api_key;
mod builder;
mod bundle;
mod call;
mod drain;
mod listing;
mod rate_limits;
mod sign_in;
mod supervisor;
mod threads;
mod variables;
mod windows_sandbox;
mod worktree;

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

pub(crate) use self::listing::pages;
use self::supervisor::{Instance, Supervisor};
pub use self::{
    account::AccountStatus, builder::ClientBuilder, call::Call, listing::Listing, sign_in::SignIn, threads::Threads,
    worktree::Worktree,
};
use crate::{
    Error, Events, Result, SessionBuilder, Version,
    driver::{Connection, trace::Tracer},
    engine::LinkKey,
    protocol::{InitializeResponse, Method},
    rpc::Outgoing,
    setup::Known,
    transport::{Environment, Keys, Launch},
};

/// One connection to `codex app-server`, which any number of [`Session`](crate::Session)s share.
///
/// Clones are cheap and share the connection. It closes when [`close`](Self::close) is called on any clone, or when the
/// last clone, session and run are dropped.
#[derive(Clone)]
pub struct Client(
    Arc<Inner>,
    /// The Codex that a [pinned](Self::pinned) handle keeps to. Callers never get such a handle.
    Option<Arc<Instance>>,
);

struct Inner {
    connection: Arc<Connection>,
    launch: Launch,
    traces_content: bool,
    /// The only one, unless the client is supervised.
    first: Arc<Instance>,
    supervisor: OnceLock<Supervisor>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.connection.with(|engine| engine.close());
    }
}

impl Client {
    /// Starts Codex with the default settings. It is found through `CODEX_BIN`, else on `PATH`.
    pub async fn spawn() -> Result<Self> {
        Self::builder().spawn().await
    }

    /// Chooses how to start or reach Codex, and the connection's limits.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Describes a new session that works in the folder `cwd`.
    pub fn session(&self, cwd: impl AsRef<Path>) -> SessionBuilder {
        SessionBuilder::new(self.clone(), cwd.as_ref().to_owned())
    }

    /// Calls any method of the [`protocol`](crate::protocol).
    ///
    /// The call goes around the sessions: what it starts is not watched, and a request of a thread that it opens is denied.
    ///
    /// ```no_run
    /// # async fn example(client: codex_agent::Client) -> codex_agent::Result<()> {
    /// use codex_agent::protocol::ConfigReadParams;
    ///
    /// let config = client.request(ConfigReadParams::new()).await?.config;
    /// # Ok(()) }
    /// ```
    pub fn request<M: Method>(&self, params: M) -> Call<M::Reply> {
        Call::new(self.clone(), Outgoing::typed(&params))
    }

    /// Calls a method that [`protocol`](crate::protocol) does not have. Params that are `null` are left out.
    pub fn request_raw(&self, method: &str, params: Value) -> Call<Value> {
        Call::new(self.clone(), Outgoing::new(method, &params))
    }

    /// Queues a notification to Codex. Params that are `null` are left out.
    pub fn notify_raw(&self, method: &str, params: Value) -> Result<()> {
        let notification = Outgoing::new(method, &params)?;
        self.0.connection.with(|engine| engine.notify(&notification))
    }

    /// Subscribes to what belongs to no session, such as account updates and warnings about the configuration.
    pub fn events(&self) -> Events {
        self.0.connection.subscribe(None)
    }

    /// Codex's version, if it named one in the handshake.
    pub fn version(&self) -> Option<Version> {
        Version::in_user_agent(&self.pinned().server().user_agent)
    }

    /// What Codex said of itself in the handshake. On a supervised client, in the first.
    pub fn server(&self) -> &InitializeResponse {
        self.instance().server.get().expect("a client is handed out only after the handshake")
    }

    /// The id of the Codex process, if this client started it. On a supervised client, of the latest.
    pub fn process_id(&self) -> Option<u32> {
        self.pinned().instance().process_id
    }

    /// Ends every run, and the connection. When it returns, a Codex that this client started is gone, with all that it
    /// started. On any other server, this client's turns have been interrupted.
    ///
    /// Closing twice, or after Codex has died, is no error. Cancel safe: closing goes on.
    pub async fn close(&self) -> Result<()> {
        self.0.connection.with(|engine| engine.close());
        self.0.connection.ended().await;
        self.0.connection.flush_spans(None).await;
        Ok(())
    }

    /// Whether the client takes no more work, because it was closed or, unless it is supervised, the connection was lost.
    pub fn is_closed(&self) -> bool {
        self.0.connection.with(|engine| engine.is_closed())
    }

    /// Waits until the connection has ended, and tells why. The future does not keep the client alive.
    pub fn closed(&self) -> impl Future<Output = Error> + Send + 'static + use<> {
        let connection = self.0.connection.clone();
        async move { connection.ended().await }
    }

    pub(crate) fn connection(&self) -> &Arc<Connection> {
        &self.0.connection
    }

    pub(crate) fn tracer(&self, cwd: &Path) -> Option<Tracer> {
        Tracer::for_session(cwd, self.0.traces_content)
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.0.connection.peer.remote
    }

    pub(crate) fn is_experimental(&self) -> bool {
        self.0.connection.peer.experimental
    }

    pub(crate) fn is_spawned(&self) -> bool {
        self.0.connection.peer.spawned
    }

    pub(crate) fn launch(&self) -> &Launch {
        &self.0.launch
    }

    pub(crate) fn known(&self) -> &Known {
        &self.instance().known
    }

    pub(crate) fn link(&self) -> LinkKey {
        self.instance().link
    }

    /// That of the process, if this client started one.
    fn environment(&self) -> Option<&Environment> {
        self.instance().environment.as_deref()
    }

    fn keys(&self) -> &Keys {
        &self.instance().keys
    }

    fn instance(&self) -> &Instance {
        self.1.as_ref().unwrap_or(&self.0.first)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut client = f.debug_struct("Client");
        client.field("version", &self.version()).field("process_id", &self.process_id()).finish_non_exhaustive()
    }
}
