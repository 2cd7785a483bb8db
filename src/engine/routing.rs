//! Sends each frame from Codex to the session that it belongs to, and deals with those that belong to none.

use std::{mem, path::Path, sync::Arc};

use serde_json::value::RawValue;

use super::{
    Effect, Engine, Job, JobKey, Note,
    events::{plain_event, unreadable_event},
    requests::deny,
    warnings::is_warning,
};
use crate::{
    Decision, Event, Request,
    policy::{self, Reach, Ruling},
    protocol::{RequestId, ServerNotification, ServerRequest},
    rpc::{
        call_of,
        frame::{Frame, Unreadable, as_notification},
    },
};

impl Engine {
    /// Takes one frame, and the line that it was decoded from.
    pub(crate) fn receive(&mut self, frame: Frame<'_>, line: &str) {
        if self.is_deaf() || self.is_answered_already(&frame) {
            return;
        }
        match self.masked(&frame, line) {
            Some(masked) => self.route(Frame::decode(&masked), &masked, line),
            None => self.route(frame, line, line),
        }
    }

    /// A frame that has to wait for its session is kept `unmasked`, to be masked with that session's keys alone.
    fn route(&mut self, frame: Frame<'_>, line: &str, unmasked: &str) {
        let Some(&address) = frame.thread_id().and_then(|id| self.cx.routes.get(id)) else {
            return self.receive_unrouted(frame, line, unmasked);
        };
        if matches!(frame, Frame::Delta(_))
            && let Some(session) = self.sessions.get_mut(&address.session)
            && session.is_streaming(address.place)
        {
            // Nearly every frame comes this way. Text can't end a turn that has begun, so nothing needs to advance.
            session.list_as_changed(&mut self.changed);
            return session.receive(address.place, frame, line, &mut self.cx);
        }
        _ = self.session(address.session, |session, cx| session.receive(address.place, frame, line, cx));
    }

    /// Feeds in again the frames that had to wait for a route, or for a turn's id.
    pub(super) fn replay(&mut self) {
        let mut lines = mem::take(&mut self.cx.released);
        for thread_id in mem::take(&mut self.cx.newly_routed) {
            lines.extend(self.unclaimed.take(|kept| kept.thread_id == *thread_id).into_iter().map(|kept| kept.line));
        }
        // A frame may release others, and so on without end. Those go next, and in this loop, to spare the stack.
        lines.reverse();
        if let Some(waiting) = &mut self.replaying {
            return waiting.append(&mut lines);
        }
        self.replaying = Some(lines);
        while let Some(line) = self.replaying.as_mut().and_then(Vec::pop) {
            self.receive(Frame::decode(&line), &line);
        }
        self.replaying = None;
    }

    fn receive_unrouted(&mut self, frame: Frame<'_>, line: &str, unmasked: &str) {
        if let Some(thread_id) = frame.thread_id() {
            if let Frame::Request(id, _) = &frame {
                self.unclaimed.keep(thread_id, unmasked, Some(id.clone()), &mut self.cx);
                return self.expire_unclaimed();
            } else if frame.turn_id().is_some() && !self.sessions.is_empty() {
                self.unclaimed.keep(thread_id, unmasked, None, &mut self.cx);
                self.expire_unclaimed();
            } else if matches!(&frame, Frame::Notification(notification) if is_warning(notification)) {
                self.openings.keep_warning(thread_id, unmasked);
            }
        }
        let event = match frame {
            Frame::Reply(RequestId::Integer(id), reply) => {
                let result = reply.as_ref().ok().copied();
                return match self.cx.calls.answered(id, reply, &mut self.cx.clock) {
                    Some((waiter, reply)) => self.resolve(waiter, reply),
                    None => result.into_iter().for_each(|result| self.on_unawaited_reply(call_of(id), result)),
                };
            }
            Frame::Reply(RequestId::String(_), _) => return,
            Frame::Request(id, request) => return self.ask_for_credentials(id, request),
            Frame::Unreadable(unreadable) => return self.report_unreadable(&unreadable, line),
            Frame::Delta(_) => match as_notification(line) {
                Ok(notification) => Event::Notification(notification),
                Err(error) => unreadable_event(line, &error.to_string()),
            },
            Frame::Notification(notification) => {
                if let ServerNotification::ServerRequestResolved(resolved) = &*notification {
                    self.unclaimed.take(|kept| kept.request.as_ref() == Some(&resolved.request_id));
                }
                plain_event(notification)
            }
        };
        self.subscribers.push(&event, line.len());
    }

    fn report_unreadable(&mut self, unreadable: &Unreadable, line: &str) {
        self.cx.effects.push(Effect::Trace(None, Note::UnreadableLine { bytes: line.len() }));
        let event = unreadable_event(line, &unreadable.reason);
        self.subscribers.push(&event, line.len());
        match (&unreadable.id, &unreadable.method) {
            (Some(id), Some(_)) => {
                self.cx.calls.refuse(id.get(), &unreadable.reason);
                self.unclaimed.take(|kept| kept.line == line);
            }
            (Some(id), None) => {
                let id = id.get().parse().ok();
                let call = id.and_then(|id| self.cx.calls.garbled(id, &unreadable.reason, &mut self.cx.clock));
                if let Some((waiter, error)) = call {
                    return self.resolve(waiter, Err(error));
                }
            }
            (None, _) => {}
        }
        // A line that names no thread might have been for any run.
        if unreadable.thread_id.is_none() {
            self.each_session(|session, cx| session.tell_run(&event, line.len(), cx));
        }
    }

    /// The only requests that name no thread are those for credentials.
    fn ask_for_credentials(&mut self, id: RequestId, request: Arc<ServerRequest>) {
        let known = !matches!(*request, ServerRequest::Unknown { .. });
        if !known || !self.cx.peer.has_credentials || self.credentials.len() >= self.cx.limits.max_open_requests {
            return self.refuse(&id, request.method(), "the client has no handler for it");
        }
        let method = request.method().to_owned();
        self.credentials.insert(self.cx.start(Job::GetCredentials(request)), (id, method));
    }

    pub(crate) fn on_credentials(&mut self, job: JobKey, result: Option<Box<RawValue>>) {
        let Some((id, method)) = self.credentials.remove(&job) else { return };
        match result {
            Some(result) => self.cx.reply(&id, &result),
            None => self.refuse(&id, &method, "the credentials handler gave no answer"),
        }
    }

    fn refuse(&mut self, id: &RequestId, method: &str, reason: &str) {
        self.cx.refuse(id, reason);
        self.subscribers.push(&Event::Refused { method: method.into(), reason: reason.into() }, method.len());
    }

    /// Denies the requests that no session has claimed in time, unless they may be another client's.
    pub(super) fn expire_unclaimed(&mut self) {
        const REASON: &str = "no session owns its thread";
        while let Some(kept) = self.unclaimed.next_expired(&mut self.cx) {
            let Some(Frame::Request(id, wire)) = kept.request.as_ref().map(|_| Frame::decode(&kept.line)) else {
                continue;
            };
            if kept.may_be_another_clients() {
                let warning = "a request was left unanswered, since Codex did not say which client's thread made it";
                self.subscribers.push(&Event::Warning(warning.into()), warning.len());
                continue;
            } else if matches!(*wire, ServerRequest::Unknown { .. }) {
                self.refuse(&id, wire.method(), REASON);
                continue;
            }
            let (cwd, reach, remote) = (Path::new(""), Reach::Unsandboxed, self.cx.peer.remote);
            let context = policy::Context { agent: None, items: &[], cwd, reach, remote };
            let request = Request::new(self.cx.new_request_id(), wire, context);
            deny(&request, &id, REASON, &mut self.cx);
            let ruling = Ruling::new(Decision::Deny, "orphan").because(REASON);
            self.subscribers.push(&Event::Decided { request, ruling }, kept.line.len());
        }
    }
}
