//! A supervised connection outlives its transports. Between two of them it keeps its sessions and their streams.

use std::{mem, sync::Arc};

use serde_json::value::RawValue;

use super::{
    Context, Effect, Engine, SessionKey, Stage, Ticket,
    answers::{Answers, Arrival},
    context::{Purpose, Waiter},
    openings::RETRIES,
    session_closed,
};
use crate::{
    Error, ErrorKind, Event, Result,
    protocol::{
        LoginAccountParams, LogoutAccountParams, Method, ThreadBackgroundTerminalsCleanParams, ThreadUnsubscribeParams,
        TurnInterruptParams,
    },
    rpc::{Lane, Outgoing, frame::Frame, text_at},
};

/// Names one of the transports that a connection has had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LinkKey(u64);

/// What has become of the login that Codex read when it started. It never reads it again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Login {
    #[default]
    AsStarted,
    /// There was none, or the provider refused it. The user may have signed in since.
    Refused,
    /// The caller signed in or out through this Codex, which may be the only place that knows.
    ChangedByCaller,
}

/// How a Codex stands that has no work.
pub(crate) struct Idle {
    pub(crate) open_sessions: usize,
    pub(crate) closed_sessions: usize,
    pub(crate) login: Login,
}

#[derive(Default)]
pub(super) struct Supervision {
    pub(super) is_on: bool,
    link: LinkKey,
    last_loss: Option<Error>,
    login: Login,
    /// On this link.
    pub(super) closed_sessions: usize,
    /// Only for a server that outlives the link.
    pub(super) answers: Option<Answers>,
    /// Turns that were stopped when the server could not be told: the thread's id, and the turn's.
    pub(super) unstopped: Vec<(Arc<str>, String)>,
}

impl Supervision {
    pub(super) fn on_call(&mut self, method: &str) {
        if method == LoginAccountParams::METHOD || method == LogoutAccountParams::METHOD {
            self.login = Login::ChangedByCaller;
        }
    }

    pub(super) fn on_login_refused(&mut self) {
        if self.login == Login::AsStarted {
            self.login = Login::Refused;
        }
    }
}

impl Engine {
    /// From now on, the end of a transport is not the end of the connection.
    pub(crate) fn supervise(&mut self) -> Result<()> {
        self.check()?;
        self.cx.supervision.is_on = true;
        self.cx.supervision.answers = (!self.cx.peer.spawned).then(Answers::default);
        self.on_handshake();
        Ok(())
    }

    pub(crate) fn is_supervised(&self) -> bool {
        self.cx.supervision.is_on
    }

    /// Fails unless this is the link in use.
    pub(crate) fn check_link(&self, link: LinkKey) -> Result<()> {
        self.check()?;
        let Supervision { link: current, last_loss, .. } = &self.cx.supervision;
        last_loss.clone().filter(|_| link != *current).map_or(Ok(()), Err)
    }

    /// Takes a new transport. Sessions stay detached until each is [reopened](Self::reopen).
    pub(crate) fn on_link(&mut self) -> LinkKey {
        if let Stage::Unlinked(cause) = &self.stage {
            self.fail_calls(&cause.clone());
            self.stage = Stage::Open;
        }
        let supervision = &mut self.cx.supervision;
        (supervision.link.0, supervision.closed_sessions) = (supervision.link.0 + 1, 0);
        supervision.link
    }

    pub(crate) fn on_handshake(&mut self) {
        self.cx.supervision.login = Login::AsStarted;
        self.cx.stop_unstopped_turns();
    }

    pub(super) fn unlink(&mut self, cause: Error) {
        (self.stage, self.cx.supervision.last_loss) = (Stage::Unlinked(cause.clone()), Some(cause.clone()));
        self.cx.supervision.answers.iter_mut().for_each(Answers::on_unlinked);
        self.sessions.values_mut().for_each(|session| session.detach(&cause));
        self.fail_calls(&cause);
        for waiter in mem::take(&mut self.cx.kills).into_values() {
            self.resolve(waiter, Err(cause.clone()));
        }
        // After an overflow, the same turn would end the next link in the same way.
        let turns_go_on = !self.cx.peer.spawned && cause.kind() == ErrorKind::ConnectionLost;
        self.each_session(|session, cx| session.on_unlinked(&cause, turns_go_on, cx));
        if cause.kind() != ErrorKind::Closed {
            self.subscribers.push(&Event::Retrying(cause), 0);
        }
        (self.openings, self.unclaimed, self.credentials) = Default::default();
    }

    /// Nothing that was meant for one transport is ever written to another.
    fn fail_calls(&mut self, cause: &Error) {
        for waiter in self.cx.calls.drain() {
            match waiter {
                // What becomes of turns and sub-agents is for their session to say.
                Waiter::Thread(_, Purpose::StartTurn(_) | Purpose::LookUpTurn(_) | Purpose::CatchUp) => {}
                Waiter::Thread(_, Purpose::ListAgents | Purpose::Rejoin) => {}
                waiter => self.resolve(waiter, Err(cause.clone())),
            }
        }
        self.cx.calls.swap_outbox(&mut Vec::new());
    }

    /// Ends the runs that wait for the server to come back.
    pub(crate) fn give_up_on_server(&mut self, cause: &Error) {
        self.each_session(|session, cx| session.on_reopening_failed(cause, cx));
    }

    /// Resumes the thread of a session that is detached.
    pub(crate) fn reopen(&mut self, link: LinkKey, key: SessionKey, request: Outgoing) -> Result<Ticket> {
        self.check_link(link)?;
        let ticket = self.cx.ticket();
        self.cx.call(request.in_lane(Lane::Opening).retrying(RETRIES), Waiter::Reopening(key, ticket));
        Ok(ticket)
    }

    pub(super) fn on_reopen_reply(&mut self, key: SessionKey, ticket: Ticket, reply: Result<&RawValue>) {
        let reply = reply.and_then(|reply| {
            let text = |path| text_at(reply.get(), path);
            let is_active = text(&["thread", "status", "type"]).as_deref() == Some("active");
            if self.session(key, |session, cx| session.on_resumed(is_active, cx)).unwrap_or(false) {
                return Ok(reply.to_owned());
            }
            if let Some(thread_id) = text(&["thread", "id"]).filter(|id| !self.is_taken(id)) {
                self.cx.call_urgently(&ThreadUnsubscribeParams::new(thread_id), Waiter::Nobody);
            }
            Err(session_closed())
        });
        self.cx.effects.push(Effect::Reply(ticket, reply));
    }

    /// Returns whether the frame is a request that has been dealt with, since it had its answer before an outage.
    pub(super) fn is_answered_already(&mut self, frame: &Frame<'_>) -> bool {
        match (self.cx.supervision.answers.as_mut().map(|answers| answers.on_frame(frame)), frame) {
            (Some(Arrival::Answered(result)), Frame::Request(id, _)) => {
                self.cx.reply(id, &result);
                return true;
            }
            (Some(Arrival::Usurper), Frame::Request(id, _)) => {
                self.each_session(|session, cx| session.withdraw_request(id, cx));
            }
            _ => {}
        }
        false
    }

    pub(crate) fn on_login_refused(&mut self) {
        self.cx.supervision.on_login_refused();
    }

    /// `None` if stopping Codex now would lose any work.
    pub(crate) fn idle(&self) -> Option<Idle> {
        let has_work = self.cx.calls.len() > 0 || self.sessions.values().any(|session| session.has_work());
        (self.check().is_ok() && !has_work).then(|| Idle {
            open_sessions: self.sessions.values().filter(|session| session.is_attached()).count(),
            closed_sessions: self.cx.supervision.closed_sessions,
            login: self.cx.supervision.login,
        })
    }
}

impl Context {
    /// These calls need no subscription, so they also serve a session that was closed during the outage.
    pub(super) fn stop_unstopped_turns(&mut self) {
        for (thread_id, turn_id) in mem::take(&mut self.supervision.unstopped) {
            self.call_urgently(&TurnInterruptParams::new(&*thread_id, turn_id), Waiter::Nobody);
            if self.peer.experimental {
                self.call_urgently(&ThreadBackgroundTerminalsCleanParams::new(&*thread_id), Waiter::Nobody);
            }
        }
    }
}
