//! Everything that a connection knows. No I/O, no user code, and time is passed in.

use std::{mem, time::Duration};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use tokio::{sync::oneshot, time::Instant};

use super::{
    backlog::BacklogWriter,
    calls::Outgoing,
    context::{Context, Replier, SessionKey, Traits, Waiter},
    limits::Limits,
    orphans::Orphans,
    session::Session,
    subscribers::Subscribers,
};
use crate::{Error, ErrorKind, Result};

pub(crate) struct State {
    pub(crate) cx: Context,
    pub(crate) sessions: FxHashMap<SessionKey, Box<Session>>,
    pub(crate) orphans: Orphans,
    pub(crate) subscribers: Subscribers,
    /// Sessions that may have events to deliver.
    pub(crate) touched: Vec<SessionKey>,
    /// Requests that the credentials handler is working on.
    pub(crate) open_credentials: usize,
    /// Unknown threads that Codex is being asked about.
    pub(crate) open_strangers: usize,
    /// Frames that are being fed in again, the next one last. `None` unless that is under way.
    pub(crate) replaying: Option<Vec<String>>,
    closing: bool,
    ended: Option<Error>,
}

impl State {
    pub(crate) fn new(limits: Limits, traits: Traits, now: Instant) -> Self {
        Self {
            cx: Context::new(limits, traits, now),
            sessions: FxHashMap::default(),
            orphans: Orphans::default(),
            subscribers: Subscribers::default(),
            touched: Vec::new(),
            open_credentials: 0,
            open_strangers: 0,
            replaying: None,
            closing: false,
            ended: None,
        }
    }

    /// Why the connection takes no more work, if it doesn't.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.ended {
            Some(cause) => Err(cause.clone()),
            None if self.closing => Err(client_closed()),
            None => Ok(()),
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    pub(crate) fn call(&mut self, request: Outgoing, timeout: Option<Duration>, replier: Replier) {
        match self.check() {
            Ok(()) => self.cx.call(request, Waiter::Caller(replier), timeout),
            Err(cause) => _ = replier.send(Err(cause)),
        }
    }

    pub(crate) fn notify(&mut self, notification: &Outgoing) -> Result<()> {
        self.check().map(|()| self.cx.calls.notify(notification))
    }

    pub(crate) fn subscribe(&mut self, session: Option<SessionKey>, writer: BacklogWriter) {
        match session {
            Some(key) => _ = self.session(key, |session, _| session.subscribers.add(writer)),
            None if self.ended.is_none() => self.subscribers.add(writer),
            None => {}
        }
    }

    /// Runs `action` on a session, then whatever follows from it.
    pub(crate) fn session<T>(
        &mut self,
        key: SessionKey,
        action: impl FnOnce(&mut Session, &mut Context) -> T,
    ) -> Result<T> {
        let Some(session) = self.sessions.get_mut(&key) else {
            return Err(self.ended.clone().unwrap_or_else(session_closed));
        };
        let result = action(session, &mut self.cx);
        session.advance(&mut self.cx);
        if !mem::replace(&mut session.touched, true) {
            self.touched.push(key);
        }
        self.replay();
        Ok(result)
    }

    /// The receiver resolves when the thread has been let go.
    pub(crate) fn close_session(&mut self, key: SessionKey) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        if let Some(pending) = self.cx.opening.get_mut(&key) {
            pending.abandoned = true;
        }
        _ = self.session(key, |session, cx| {
            session.on_closed.push(sender);
            session.close(session_closed(), cx);
        });
        receiver
    }

    pub(crate) fn resolve(&mut self, waiter: Waiter, reply: Result<&RawValue>) {
        match waiter {
            Waiter::Nobody => {}
            Waiter::Stranger => self.on_stranger(reply),
            Waiter::Caller(replier) => _ = replier.send(reply.map(RawValue::to_owned)),
            Waiter::Opener(key, replier) => _ = replier.send(self.opened(key, reply)),
            Waiter::Session(key, purpose) => _ = self.session(key, |session, cx| session.on_reply(purpose, reply, cx)),
        }
    }

    /// Acts on every deadline that has passed, and sets the alarm for the rest.
    pub(crate) fn on_alarm(&mut self) {
        self.cx.clock.alarm = None;
        for (waiter, error) in self.cx.calls.expire(&mut self.cx.clock) {
            self.resolve(waiter, Err(error));
        }
        self.expire_orphans();
        for key in self.sessions.keys().copied().collect::<Vec<_>>() {
            _ = self.session(key, |_, _| ());
        }
    }

    /// Hands consumers their events, and forgets the sessions that have closed.
    pub(crate) fn deliver(&mut self) {
        while let Some(key) = self.touched.pop() {
            let Some(session) = self.sessions.get_mut(&key) else { continue };
            session.touched = false;
            session.deliver(&mut self.cx);
            if session.is_closed() {
                session.thread_ids().for_each(|id| _ = self.cx.routes.remove(id));
                self.sessions.remove(&key);
            }
            self.replay();
        }
        self.subscribers.deliver(self.cx.limits.max_backlog_bytes);
    }

    /// Starts to close the connection. A server that outlives us has its turns stopped first.
    pub(crate) fn close(&mut self) {
        self.closing = true;
        if self.cx.traits.spawned {
            return self.end(client_closed());
        }
        for key in self.sessions.keys().copied().collect::<Vec<_>>() {
            _ = self.session(key, |session, cx| session.close(client_closed(), cx));
        }
    }

    /// Whether the transport is no longer needed.
    pub(crate) fn is_done(&self) -> bool {
        self.ended.is_some() || self.closing && !self.sessions.values().any(|session| session.is_stopping())
    }

    /// Ends every waiter with `cause`.
    pub(crate) fn end(&mut self, cause: Error) {
        if self.ended.is_some() {
            return;
        }
        let cause = if self.closing { client_closed() } else { cause };
        // Set first: a caller that learns of the end must find the connection refusing work.
        self.ended = Some(cause.clone());
        for mut session in mem::take(&mut self.sessions).into_values() {
            session.end(&cause, &mut self.cx);
        }
        for waiter in self.cx.calls.drain() {
            if let Waiter::Caller(replier) | Waiter::Opener(_, replier) = waiter {
                _ = replier.send(Err(cause.clone()));
            }
        }
        self.subscribers.end(&cause);
        self.open_strangers = 0;
        self.orphans = Orphans::default();
        self.cx.routes.clear();
        self.cx.opening.clear();
    }
}

pub(crate) fn client_closed() -> Error {
    Error::new(ErrorKind::Closed, "the client was closed. Start a new one")
}

pub(crate) fn session_closed() -> Error {
    Error::new(ErrorKind::Closed, "the session was closed. Start a new one, or resume it")
}
