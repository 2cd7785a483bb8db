//! Threads that have been asked for, until Codex's reply makes a session of each.

use std::{collections::VecDeque, path::PathBuf};

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{Effect, Engine, SessionKey, SessionState, Ticket, context::Waiter, session_closed};
use crate::{
    Error, ErrorKind, Result,
    policy::Reach,
    rpc::{
        CallId, Lane, Outgoing, Retry, failure,
        frame::{member, text_at},
    },
    transport::Keys,
};

/// Codex refuses to resume a thread while it unloads it, which takes seconds if it has MCP servers.
const STILL_CLOSING: Retry = Retry { if_codex_says: "is closing", times: 18 };

/// Codex 0.177 hides a missing file from an approved command by making a stand-in for it, which it then removes. A
/// thread that opens at that moment fails to set up its own sandbox.
const STAND_IN_GONE: Retry = Retry { if_codex_says: "bwrap: Can't create file at", times: 4 };

pub(super) const RETRIES: &[Retry] = &[STILL_CLOSING, STAND_IN_GONE];

/// How many early warnings, and how many calls that timed out, are remembered.
const REMEMBERED: usize = 1024;
const MAX_WARNING_BYTES: usize = 16 << 10;

/// What a session needs to know before its thread exists.
#[derive(Clone)]
pub(crate) struct Opening {
    pub(crate) cwd: PathBuf,
    pub(crate) reach: Reach,
    /// The thread's id, if this is a resume.
    pub(crate) resumes: Option<String>,
    pub(crate) traced: bool,
    /// The size of its log, if it has one.
    pub(crate) log_bytes: Option<usize>,
    /// To be masked in the frames of its threads.
    pub(crate) keys: Keys,
}

struct Pending {
    opening: Opening,
    call: CallId,
    ticket: Ticket,
    /// The caller stopped waiting, so the session is closed as soon as it exists.
    abandoned: bool,
    on_closed: Vec<Ticket>,
}

#[derive(Default)]
pub(super) struct Openings {
    pending: FxHashMap<SessionKey, Pending>,
    /// Calls that timed out. Codex may still open their threads, which then have to be let go.
    overdue: VecDeque<(CallId, Opening)>,
    /// Warnings that came before the reply that names their thread: its id, and the frame.
    early_warnings: VecDeque<(String, String)>,
}

impl Openings {
    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.early_warnings.is_empty()
    }

    pub(super) fn keep_warning(&mut self, thread_id: &str, line: &str) {
        if !self.pending.is_empty() && line.len() <= MAX_WARNING_BYTES {
            remember(&mut self.early_warnings, (thread_id.to_owned(), line.to_owned()));
        }
    }

    fn resuming(&mut self, thread_id: &str) -> Option<&mut Pending> {
        self.pending.values_mut().find(|pending| pending.opening.resumes.as_deref() == Some(thread_id))
    }
}

impl Engine {
    /// Starts, resumes or forks a thread. The session exists from the moment that the reply is read.
    pub(crate) fn open(&mut self, request: Outgoing, opening: Opening) -> Result<(SessionKey, Ticket)> {
        self.check()?;
        // Another caller may have taken the thread while this one waited for it.
        if let Some(id) = opening.resumes.as_deref().filter(|id| self.is_taken(id)) {
            return Err(already_open(id));
        }
        // The history that is resumed or forked may quote the keys that it had.
        let earlier = text_at(request.params.get(), &["threadId"]).and_then(|id| self.keys_of(&id));
        earlier.iter().for_each(|earlier| opening.keys.add_all(earlier));
        self.masks.expect(&opening.keys);
        let (key, ticket) = (SessionKey(self.cx.serial()), self.cx.ticket());
        let request = request.in_lane(Lane::Opening).retrying(RETRIES);
        let call = self.cx.call(request, Waiter::Opening(key));
        self.openings.pending.insert(key, Pending { opening, call, ticket, abandoned: false, on_closed: Vec::new() });
        Ok((key, ticket))
    }

    /// Closes a session, or gives up opening it. The ticket is answered once its thread has been unsubscribed from.
    pub(crate) fn close_session(&mut self, key: SessionKey) -> Ticket {
        let ticket = self.cx.ticket();
        if let Some(pending) = self.openings.pending.get_mut(&key) {
            pending.abandoned = true;
            pending.on_closed.push(ticket);
            if self.cx.calls.retract(pending.call) {
                self.on_open_reply(key, Err(session_closed()));
            }
            return ticket;
        }
        let closing = self.session(key, |session, cx| {
            session.tell_when_closed([ticket]);
            session.close(session_closed(), cx);
        });
        if closing.is_err() {
            self.cx.finish(ticket, Ok(()));
        }
        ticket
    }

    /// Waits until a closing session has unsubscribed from the thread, since a later unsubscribe would cut a new
    /// session off from the thread's events. Fails if the thread is still in use.
    pub(crate) fn wait_until_free(&mut self, thread_id: &str) -> Result<Ticket> {
        let ticket = self.cx.ticket();
        let session = self.cx.routes.get(thread_id).and_then(|address| self.sessions.get_mut(&address.session));
        match (session, self.openings.resuming(thread_id)) {
            (Some(session), _) if session.is_closing() => session.tell_when_closed([ticket]),
            (None, Some(pending)) if pending.abandoned => pending.on_closed.push(ticket),
            (None, None) => self.cx.finish(ticket, Ok(())),
            _ => return Err(already_open(thread_id)),
        }
        Ok(ticket)
    }

    pub(super) fn is_taken(&mut self, thread_id: &str) -> bool {
        self.cx.routes.contains_key(thread_id) || self.openings.resuming(thread_id).is_some()
    }

    pub(super) fn on_open_reply(&mut self, key: SessionKey, reply: Result<&RawValue>) {
        let Some(Pending { opening, call, ticket, abandoned, on_closed }) = self.openings.pending.remove(&key) else {
            return;
        };
        let wanted = if abandoned { Err(session_closed()) } else { self.check() };
        let result = match reply.and_then(|reply| self.add_session(key, &opening, reply, &wanted).map(|()| reply)) {
            Ok(reply) => {
                _ = self.session(key, |session, _| session.tell_when_closed(on_closed));
                wanted.map(|()| reply.to_owned())
            }
            Err(error) => {
                if error.kind() == ErrorKind::Timeout {
                    remember(&mut self.openings.overdue, (call, Opening { traced: false, ..opening }));
                }
                self.cx.effects.push(Effect::Forget(key));
                on_closed.into_iter().for_each(|ticket| self.cx.finish(ticket, Ok(())));
                Err(if error.codex_says(STILL_CLOSING.if_codex_says) { still_closing() } else { error })
            }
        };
        if self.openings.pending.is_empty() {
            self.openings.early_warnings.clear();
        }
        self.cx.effects.push(Effect::Reply(ticket, result));
    }

    /// Unsubscribes from the thread, if this is the late reply to a call that opened one.
    pub(super) fn on_unawaited_reply(&mut self, call: CallId, reply: &RawValue) {
        let overdue = &mut self.openings.overdue;
        let Some((_, opening)) = overdue.iter().position(|(id, _)| *id == call).and_then(|at| overdue.remove(at))
        else {
            return;
        };
        // If another resume now has the thread, the subscription is that one's and must stay.
        if opening.resumes.as_deref().is_none_or(|id| !self.is_taken(id)) {
            let key = SessionKey(self.cx.serial());
            _ = self.add_session(key, &opening, reply, &Err(session_closed()));
        }
    }

    /// A session that is not `wanted` starts to close at once, for the reason given.
    fn add_session(&mut self, key: SessionKey, opening: &Opening, reply: &RawValue, wanted: &Result<()>) -> Result<()> {
        let thread = member(reply.get(), "thread").map_or("", RawValue::get);
        let id = text_at(thread, &["id"]).ok_or_else(|| failure::protocol("it opened a thread and did not name it"))?;
        if self.cx.routes.contains_key(&*id) {
            return Err(already_open(&id));
        }
        self.add_keys(&id, &opening.keys);
        self.unclaimed.forget_notifications_of(&id);
        let warnings = self.openings.early_warnings.iter().filter(|(thread_id, _)| *thread_id == id);
        self.cx.released.extend(warnings.map(|(_, line)| line.clone()));
        self.openings.early_warnings.retain(|(thread_id, _)| *thread_id != id);

        let is_active = text_at(thread, &["status", "type"]).as_deref() == Some("active");
        self.sessions.insert(key, Box::new(SessionState::new(key, id.into(), opening, is_active, &mut self.cx)));
        self.session(key, |session, cx| {
            if let Err(cause) = wanted {
                session.close(cause.clone(), cx);
            }
        })
    }
}

fn remember<T>(list: &mut VecDeque<T>, entry: T) {
    list.push_back(entry);
    list.drain(..list.len().saturating_sub(REMEMBERED));
}

fn already_open(thread_id: &str) -> Error {
    let message = format!("thread {thread_id:?} is already open on this client. Use that session, or close it first");
    Error::new(ErrorKind::Busy, message)
}

fn still_closing() -> Error {
    Error::new(ErrorKind::ThreadInUse, "Codex is still closing the thread. Try again")
}
