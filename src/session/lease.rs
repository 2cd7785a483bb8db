//! Holding a thread open.

use std::{path::PathBuf, sync::Arc};

use crate::{
    Client, Events, Policy, Result,
    driver::Handlers,
    engine::{Opening, SessionKey},
    event::Log,
    policy::Reach,
    protocol::{Method, ThreadForkParams, ThreadResumeParams, ThreadStartParams},
    rpc::{Outgoing, bad_reply, text_at},
    tool::Tools,
    transport::Keys,
};

/// What a thread's requests are decided by, and where its events are kept.
pub(crate) struct Attach {
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) tools: Tools,
    pub(crate) log: Option<Log>,
    pub(crate) cwd: PathBuf,
    pub(crate) reach: Reach,
    pub(crate) keys: Keys,
}

/// A subscription to a thread. Dropping it stops the thread's work and lets the thread go.
pub(crate) struct ThreadLease {
    pub(super) client: Client,
    pub(super) key: SessionKey,
    thread_id: String,
    handlers: Arc<Handlers>,
}

impl ThreadLease {
    pub(crate) fn thread_id(&self) -> &str {
        &self.thread_id
    }

    pub(super) fn handlers(&self) -> &Handlers {
        &self.handlers
    }

    /// Subscribes to what happens on the thread outside a run.
    pub(crate) fn events(&self) -> Events {
        self.client.connection().subscribe(Some(self.key))
    }

    pub(crate) fn log(&self) -> Option<&Log> {
        self.handlers.log.as_ref()
    }

    /// Returns once Codex has let the thread go, or has had its time to.
    pub(crate) async fn close(&self) {
        self.client.connection().close_session(self.key).await;
        self.client.connection().flush_spans(Some(self.key)).await;
    }
}

impl Drop for ThreadLease {
    fn drop(&mut self) {
        drop(self.client.connection().close_session(self.key));
    }
}

/// The params of a call that opens a thread.
pub(crate) trait OpensThread: Method {
    /// The thread's id, if it is an existing one that is resumed.
    fn resumes(&self) -> Option<&str> {
        None
    }
}

impl OpensThread for ThreadStartParams {}

impl OpensThread for ThreadForkParams {}

impl OpensThread for ThreadResumeParams {
    fn resumes(&self) -> Option<&str> {
        Some(&self.thread_id)
    }
}

impl Client {
    /// Starts, resumes or forks a thread. Its requests wait until a session is made of the lease.
    pub(crate) async fn open_thread<M: OpensThread>(
        &self,
        params: M,
        attach: Attach,
    ) -> Result<(ThreadLease, M::Reply)> {
        let (connection, resumes) = (self.connection(), params.resumes().map(str::to_owned));
        let request = Outgoing::typed(&params)?;
        if let Some(thread_id) = &resumes {
            // Codex ignores the settings of a resume while the thread is subscribed.
            connection.wait_until_free(thread_id).await?;
        }
        let (handlers, tracer) = (
            Arc::new(Handlers { policy: attach.policy, tools: attach.tools, log: attach.log }),
            self.tracer(&attach.cwd),
        );
        let opening = Opening {
            cwd: attach.cwd,
            reach: attach.reach,
            keys: attach.keys,
            resumes,
            traced: tracer.is_some(),
            log_bytes: handlers.log.as_ref().map(Log::budget),
        };
        let (key, reply) = connection.open(request, opening, &handlers, tracer)?;
        // Made before the reply, so that a caller who stops waiting leaves no thread behind.
        let mut lease = ThreadLease { client: self.clone(), key, thread_id: String::new(), handlers };
        let reply = reply.await?;
        lease.thread_id = text_at(reply.get(), &["thread", "id"]).unwrap_or_default();
        Ok((lease, serde_json::from_str(reply.get()).map_err(|error| bad_reply(M::METHOD, error))?))
    }
}
