//! Holding a thread open.

use std::{path::PathBuf, sync::Arc};

use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    Client, Events, Policy, Result,
    driver::Judge,
    engine::{Opening, SessionKey},
    event::backlog::backlog,
    policy::Reach,
    protocol::Method,
    rpc::{Outgoing, bad_reply, text_at},
    tool::Tools,
};

/// What a thread's requests are judged by.
pub(crate) struct Attach {
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) tools: Tools,
    pub(crate) cwd: PathBuf,
    pub(crate) reach: Reach,
}

/// A subscription to a thread. Dropping it stops the thread's work and lets the thread go.
pub(crate) struct ThreadLease {
    pub(super) client: Client,
    pub(super) key: SessionKey,
    thread_id: String,
    _judge: Arc<Judge>,
}

impl ThreadLease {
    pub(crate) fn thread_id(&self) -> &str {
        &self.thread_id
    }

    /// Subscribes to what happens on the thread outside a run.
    pub(crate) fn events(&self) -> Events {
        let (writer, reader) = backlog();
        self.client.connection().with(|state| state.subscribe(Some(self.key), writer));
        Events(reader)
    }

    /// Returns once Codex has let the thread go, or has had its time to.
    pub(crate) async fn close(&self) {
        _ = self.client.connection().with(|state| state.close_session(self.key)).await;
    }
}

impl Drop for ThreadLease {
    fn drop(&mut self) {
        drop(self.client.connection().with(|state| state.close_session(self.key)));
    }
}

impl Client {
    /// Starts, resumes or forks a thread. Its requests wait until a session is made of the lease.
    pub(crate) async fn open_thread<M: Method>(&self, params: M, attach: Attach) -> Result<(ThreadLease, M::Reply)> {
        let (lease, reply) = self.open(Outgoing::typed(&params)?, attach).await?;
        Ok((lease, serde_json::from_str(reply.get()).map_err(|error| bad_reply(M::METHOD, error))?))
    }

    async fn open(&self, request: Outgoing, attach: Attach) -> Result<(ThreadLease, Box<RawValue>)> {
        let connection = self.connection();
        let resumed = text_at(request.params.get(), &["threadId"]).filter(|_| request.method == "thread/resume");
        if let Some(thread_id) = &resumed {
            // Codex ignores the settings of a resume while the thread is subscribed.
            _ = connection.with(|state| state.vacated(thread_id))?.await;
        }
        let judge = Arc::new(Judge { policy: attach.policy, tools: attach.tools });
        let (trace, resumed) = (self.trace(&attach.cwd), resumed.is_some());
        let opening = Opening { judge: Arc::downgrade(&judge), cwd: attach.cwd, reach: attach.reach, resumed, trace };
        let (replier, reply) = oneshot::channel();
        let key = connection.with(|state| state.open(request, opening, replier))?;
        // Made before the reply, so that a caller who stops waiting leaves no thread behind.
        let mut lease = ThreadLease { client: self.clone(), key, thread_id: String::new(), _judge: judge };
        let reply = connection.received(reply).await?;
        lease.thread_id = text_at(reply.get(), &["thread", "id"]).unwrap_or_default();
        Ok((lease, reply))
    }
}
