//! Threads that have been asked for, until Codex's reply makes a session of each.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{
    calls::Outgoing,
    context::{Replier, SessionKey, Waiter},
    failure,
    frame::{member, text_at},
    session::{Opening, Session},
    state::{State, session_closed},
};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Pending {
    setup: Opening,
    resumes: Option<String>,
    /// The caller stopped waiting, so the session is closed as soon as it exists.
    pub(crate) abandoned: bool,
    on_closed: Vec<oneshot::Sender<()>>,
}

impl State {
    /// Starts, resumes or forks a thread. The session exists from the moment that the reply is read.
    pub(crate) fn open(&mut self, request: Outgoing, setup: Opening, replier: Replier) -> Result<SessionKey> {
        self.check()?;
        let resumes = setup.resumed.then(|| text_at(request.params.get(), &["threadId"])).flatten();
        // A rival may have come while this caller waited for the thread.
        if let Some(id) = resumes.as_deref()
            && (self.resuming(id).is_some() || self.cx.routes.contains_key(id))
        {
            return Err(already_open(id));
        }
        let key = SessionKey(self.cx.serial());
        self.cx.opening.insert(key, Pending { setup, resumes, abandoned: false, on_closed: Vec::new() });
        self.cx.call(request, Waiter::Opener(key, replier), None);
        Ok(key)
    }

    /// Resolves when whatever was letting the thread go has done so, since its unsubscribe would deafen a new session.
    /// Fails if the thread is still wanted.
    pub(crate) fn vacated(&mut self, thread_id: &str) -> Result<oneshot::Receiver<()>> {
        let (sender, receiver) = oneshot::channel();
        let holder = match self.cx.routes.get(thread_id).and_then(|key| self.sessions.get_mut(key)) {
            Some(session) => Some((session.is_closing(), &mut session.on_closed)),
            None => self.resuming(thread_id).map(|pending| (pending.abandoned, &mut pending.on_closed)),
        };
        match holder {
            Some((false, _)) => return Err(already_open(thread_id)),
            Some((true, on_closed)) => on_closed.push(sender),
            None => {}
        }
        Ok(receiver)
    }

    fn resuming(&mut self, thread_id: &str) -> Option<&mut Pending> {
        self.cx.opening.values_mut().find(|pending| pending.resumes.as_deref() == Some(thread_id))
    }

    pub(crate) fn opened(&mut self, key: SessionKey, reply: Result<&RawValue>) -> Result<Box<RawValue>> {
        let Pending { setup, abandoned, on_closed, .. } = self.cx.opening.remove(&key).ok_or_else(session_closed)?;
        let reply = reply?;
        let thread = member(reply.get(), "thread").map_or("", RawValue::get);
        let id = text_at(thread, &["id"]).ok_or_else(|| failure::protocol("it opened a thread and did not name it"))?;
        if self.cx.routes.contains_key(&*id) {
            return Err(already_open(&id));
        }
        let busy = text_at(thread, &["status", "type"]).as_deref() == Some("active");
        // What an earlier session on this thread left behind is no news, but a request still needs its answer.
        self.orphans.take(|orphan| orphan.thread_id == id && orphan.request.is_none());
        self.sessions.insert(key, Box::new(Session::new(key, Arc::from(id), setup, &mut self.cx)));
        let wanted = if abandoned { Err(session_closed()) } else { self.check() };
        self.session(key, |session, cx| {
            session.on_closed = on_closed;
            if busy {
                session.adopt_stored_turn(cx);
            }
            wanted.map(|()| reply.to_owned()).inspect_err(|cause| session.close(cause.clone(), cx))
        })?
    }
}

fn already_open(thread_id: &str) -> Error {
    let message = format!("thread {thread_id:?} is already open on this client. Use that session, or close it first");
    Error::new(ErrorKind::Busy, message)
}
