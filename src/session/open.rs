//! Starts, resumes or forks a thread.

use std::sync::Arc;

use futures::future::{BoxFuture, join};
use serde_json::{Value, value::RawValue};

use super::{Attach, ThreadLease, lease::OpensThread};
use crate::{
    Client, Policy, Result, Session,
    event::Log,
    protocol::InitializeResponse,
    rpc::Lane,
    setup::{Codex, InForce, Known, Origin, Prepared, Settings, ThreadRequest},
    tool::Tools,
    transport::{Keys, Launch},
};

pub(super) struct Opening {
    pub(super) client: Client,
    pub(super) policy: Option<Arc<dyn Policy>>,
    pub(super) tools: Tools,
    pub(super) log: Option<Log>,
}

impl Opening {
    pub(super) async fn open(self, origin: Origin, settings: Settings) -> Result<Session> {
        let client = &self.client.ready_for_work().await?;
        let home = settings.checkpoints.then(|| client.local_home("a checkpoint")).transpose()?;
        let forked_from = if let Origin::Fork(source) = &origin { Some(source.thread_id.clone()) } else { None };
        let is_new = matches!(origin, Origin::New);
        let (prepared, keys) = prepare(client, origin, settings, &self.tools, self.policy.is_some()).await?;
        let (lease, in_force) = prepared.while_proving(client, self.open_thread(&prepared, keys)).await?;
        let session = Session::new(lease, prepared.finish(client, in_force).await?);
        session.prepare_to_reopen(client, is_new).await?;
        if let Some(home) = home {
            session.keep_checkpoints(home, forked_from).await?;
        }
        Ok(session)
    }

    async fn open_thread(&self, prepared: &Prepared, keys: Keys) -> Result<(ThreadLease, InForce)> {
        match prepared.request() {
            ThreadRequest::Start(params) => self.send(params, prepared, keys).await,
            ThreadRequest::Resume(params) => self.send(params, prepared, keys).await,
            ThreadRequest::Fork(params) => self.send(params, prepared, keys).await,
        }
    }

    async fn send<M: OpensThread<Reply: Into<InForce>>>(
        &self,
        params: M,
        to: &Prepared,
        keys: Keys,
    ) -> Result<(ThreadLease, InForce)> {
        let (policy, tools) = (self.policy.clone(), self.tools.clone());
        let attach = Attach { policy, tools, log: self.log.clone(), cwd: to.cwd().to_owned(), reach: to.reach(), keys };
        self.client.open_thread(params, attach).await.map(|(lease, reply)| (lease, reply.into()))
    }
}

/// Looks and plans, and fails if the session would have no login. Also gives the session's own keys.
pub(super) async fn prepare(
    client: &Client,
    origin: Origin,
    settings: Settings,
    tools: &Tools,
    has_policy: bool,
) -> Result<(Prepared, Keys)> {
    let prepared = Prepared::new(client, origin, settings, tools.specs(), has_policy);
    let (prepared, signed_in) = join(prepared, client.ensure_signed_in()).await;
    let prepared = prepared?;
    let keys = client.provide_for(&prepared.config())?;
    if !prepared.provider_has_own_login() {
        signed_in?;
    }
    Ok((prepared, keys))
}

impl Codex for Client {
    fn send(&self, method: &str, params: Value, lane: Lane) -> BoxFuture<'static, Result<Box<RawValue>>> {
        Box::pin(self.request_raw(method, params).sent(|request| request.in_lane(lane)).raw())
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
