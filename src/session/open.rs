//! Starts, resumes or forks a thread.

use std::{sync::Arc, time::Duration};

use futures::future::{BoxFuture, join};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Attach, ThreadLease};
use crate::{
    Client, Error, ErrorKind, Policy, Result, Session,
    protocol::{InitializeResponse, Method},
    setup::{Codex, InForce, Known, Origin, Prepared, Settings, ThreadRequest},
    tool::Tools,
    transport::Launch,
};

/// Codex refuses to resume a thread while it unloads it, which takes seconds if it has MCP servers.
const CLOSING: &str = "is closing";
const CLOSING_LIMIT: Duration = Duration::from_secs(20);
const CLOSING_PAUSE: Duration = Duration::from_millis(50);

/// With no login file, Codex 0.177 makes a stand-in to hide from each approved command, and then removes it. A thread
/// that opens at that moment fails to set up its own sandbox.
const STAND_IN_GONE: &str = "bwrap: Can't create file at";
const STAND_IN_RETRIES: u32 = 4;

pub(super) struct Opening {
    pub(super) client: Client,
    pub(super) policy: Option<Arc<dyn Policy>>,
    pub(super) tools: Tools,
}

impl Opening {
    pub(super) async fn open(self, origin: Origin, settings: Settings) -> Result<Session> {
        let client = &self.client;
        let home = settings.checkpoints.then(|| client.local_home("a checkpoint")).transpose()?;
        let forked_from = if let Origin::Fork(source) = &origin { Some(source.thread_id.clone()) } else { None };
        let prepared = Prepared::new(client, origin, settings, self.tools.specs(), self.policy.is_some());
        let (prepared, signed_in) = join(prepared, client.ensure_signed_in()).await;
        let prepared = prepared?;
        client.provide_for(&prepared.config())?;
        if !prepared.provider_has_own_login() {
            signed_in?;
        }
        let (lease, in_force) = prepared.while_proving(client, self.open_once_closed(&prepared)).await?;
        let session = Session::new(lease, prepared.finish(client, in_force).await?);
        if let Some(home) = home {
            session.keep_checkpoints(home, forked_from).await?;
        }
        Ok(session)
    }

    async fn open_once_closed(&self, prepared: &Prepared) -> Result<(ThreadLease, InForce)> {
        let deadline = Instant::now() + CLOSING_LIMIT;
        let mut retries = 0;
        loop {
            match self.open_thread(prepared).await {
                Err(error) if error.codex_says(STAND_IN_GONE) && retries < STAND_IN_RETRIES => retries += 1,
                Err(error) if error.codex_says(CLOSING) => {
                    if Instant::now() >= deadline {
                        return Err(Error::new(ErrorKind::ThreadInUse, "Codex is still closing the thread; try again"));
                    }
                    sleep(CLOSING_PAUSE).await;
                }
                opened => return opened,
            }
        }
    }

    async fn open_thread(&self, prepared: &Prepared) -> Result<(ThreadLease, InForce)> {
        match prepared.request() {
            ThreadRequest::Start(params) => self.send(params, prepared).await,
            ThreadRequest::Resume(params) => self.send(params, prepared).await,
            ThreadRequest::Fork(params) => self.send(params, prepared).await,
        }
    }

    async fn send<M: Method<Reply: Into<InForce>>>(&self, params: M, to: &Prepared) -> Result<(ThreadLease, InForce)> {
        let (policy, tools) = (self.policy.clone(), self.tools.clone());
        let attach = Attach { policy, tools, cwd: to.cwd().to_owned(), reach: to.reach() };
        self.client.open_thread(params, attach).await.map(|(lease, reply)| (lease, reply.into()))
    }
}

impl Codex for Client {
    fn call(&self, method: &str, params: Value) -> BoxFuture<'static, Result<Value>> {
        self.request_raw(method, params).into_future()
    }

    fn server(&self) -> &InitializeResponse {
        self.server()
    }

    fn launch(&self) -> Option<&Launch> {
        self.is_spawned().then(|| self.launch())
    }

    fn is_remote(&self) -> bool {
        self.is_remote()
    }

    fn is_experimental(&self) -> bool {
        self.is_experimental()
    }

    fn known(&self) -> &Known {
        self.known()
    }
}
