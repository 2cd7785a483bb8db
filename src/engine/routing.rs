//! Sends each frame from Codex to whom it belongs.

use std::{mem, path::Path, sync::Arc};

use serde_json::value::RawValue;

use super::{
    context::{REFUSED, Waiter},
    frame::{Frame, Unreadable, as_notification, text_at},
    judge::Job,
    orphans::Orphan,
    state::State,
};
use crate::{
    Decision, Event, Request, Result,
    policy::{self, Reach, Reply, Ruling, printable},
    protocol::{RequestId, ServerNotification, ServerRequest, ThreadReadParams, ThreadUnsubscribeParams},
};

impl State {
    pub(crate) fn receive(&mut self, frame: Frame<'_>, line: &str) {
        if self.has_ended() {
            return;
        }
        self.cx.frame_bytes = line.len();
        let key = frame.thread_id().and_then(|id| self.cx.routes.get(id)).copied();
        match (frame, key) {
            (Frame::Delta(delta), Some(key)) => {
                let Some(session) = self.sessions.get_mut(&key) else { return };
                if !mem::replace(&mut session.touched, true) {
                    self.touched.push(key);
                }
                // Text cannot end a turn, so this skips the checks that follow other frames.
                session.receive(Frame::Delta(delta), line, &mut self.cx);
            }
            (frame, Some(key)) => _ = self.session(key, |session, cx| session.receive(frame, line, cx)),
            (frame, None) => self.receive_unrouted(frame, line),
        }
    }

    /// Feeds in again the frames that had to wait for a route or for a turn's id.
    pub(crate) fn replay(&mut self) {
        let mut lines = mem::take(&mut self.cx.replay);
        for thread_id in mem::take(&mut self.cx.newly_routed) {
            let orphans = self.orphans.take(|orphan| orphan.thread_id == *thread_id);
            lines.extend(orphans.into_iter().map(|orphan| orphan.line));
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

    fn receive_unrouted(&mut self, frame: Frame<'_>, line: &str) {
        let request = if let Frame::Request(id, _) = &frame { Some(id.clone()) } else { None };
        if let Some(thread_id) = frame.thread_id()
            && (request.is_some() || frame.turn_id().is_some() && !self.sessions.is_empty())
        {
            let deadline = self.cx.clock.after(self.cx.limits.grace);
            self.orphans.keep(Orphan { thread_id: thread_id.into(), line: line.into(), request, deadline });
            self.expire_orphans();
            if matches!(frame, Frame::Request(..)) {
                return self.ask_about_stranger(thread_id);
            }
        }
        let event = match frame {
            Frame::Reply(id, reply) => {
                let RequestId::Integer(id) = id else { return };
                if let Some((waiter, reply)) = self.cx.calls.answered(id, reply, &mut self.cx.clock) {
                    self.resolve(waiter, reply);
                }
                return;
            }
            Frame::Request(id, request) => return self.serve_credentials(id, request),
            Frame::Unreadable(unreadable) => return self.report_unreadable(&unreadable, line),
            Frame::Delta(_) => match as_notification(line) {
                Ok(notification) => Event::Notification(notification),
                Err(error) => unreadable_event(line, &error.to_string()),
            },
            Frame::Notification(notification) => {
                if let ServerNotification::ServerRequestResolved(resolved) = &*notification {
                    self.orphans.take(|orphan| orphan.request.as_ref() == Some(&resolved.request_id));
                }
                plain_event(notification)
            }
        };
        self.subscribers.push(&event, line.len());
    }

    /// A line that names no known thread might have been for any run, so all of them are told.
    fn report_unreadable(&mut self, unreadable: &Unreadable, line: &str) {
        tracing::warn!(bytes = line.len(), "Codex sent a line that can't be read");
        let event = unreadable_event(line, &unreadable.reason);
        self.subscribers.push(&event, line.len());
        match (&unreadable.id, &unreadable.method) {
            (Some(id), Some(_)) => {
                self.cx.calls.refuse(id.get(), REFUSED, &unreadable.reason);
                self.orphans.take(|orphan| orphan.line == line);
            }
            (Some(id), None) => {
                let call = id.get().parse().ok().and_then(|id| self.cx.calls.garbled(id, &unreadable.reason));
                if let Some((waiter, error)) = call {
                    return self.resolve(waiter, Err(error));
                }
            }
            (None, _) => {}
        }
        if unreadable.thread_id.is_none() {
            self.tell_every_run(&event);
        }
    }

    fn tell_every_run(&mut self, event: &Event) {
        let bytes = self.cx.frame_bytes;
        for key in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.cx.frame_bytes = bytes;
            _ = self.session(key, |session, cx| session.tell_run(event, cx));
        }
    }

    fn serve_credentials(&mut self, id: RequestId, request: Arc<ServerRequest>) {
        let known = !matches!(*request, ServerRequest::Unknown { .. });
        if known && self.cx.traits.has_credentials && self.open_credentials < self.cx.limits.max_open_requests {
            self.open_credentials += 1;
            return self.cx.jobs.push(Job::Credentials(id, request));
        }
        self.refuse(&id, request.method(), "the client has no handler for it");
    }

    pub(crate) fn on_credentials(&mut self, id: &RequestId, method: &str, result: Option<Box<RawValue>>) {
        self.open_credentials -= 1;
        match result {
            Some(result) => self.cx.reply(id, &result),
            None => self.refuse(id, method, "the credentials handler gave no answer"),
        }
    }

    fn refuse(&mut self, id: &RequestId, method: &str, reason: &str) {
        self.cx.refuse(id, reason);
        self.subscribers.push(&Event::Refused { method: method.into(), reason: reason.into() }, method.len());
    }

    /// Codex subscribes every client of a shared server to each new sub-agent, and takes the first answer to a request.
    /// Denying another client's would answer in its policy's place.
    fn ask_about_stranger(&mut self, thread_id: &str) {
        if !self.cx.traits.spawned && self.open_strangers < self.cx.limits.max_in_flight {
            self.open_strangers += 1;
            self.cx.control(&ThreadReadParams::new(thread_id), Waiter::Stranger);
        }
    }

    pub(crate) fn on_stranger(&mut self, reply: Result<&RawValue>) {
        self.open_strangers -= 1;
        let text = |name| text_at(reply.as_ref().ok()?.get(), &["thread", name]);
        let (Some(id), Some(parent)) = (text("id"), text("parentThreadId")) else { return };
        let root = text("sessionId").unwrap_or_default();
        if [&id, &parent, &root].iter().all(|thread_id| !self.cx.routes.contains_key(thread_id.as_str())) {
            self.orphans.take(|orphan| orphan.thread_id == id);
            self.cx.control(&ThreadUnsubscribeParams::new(id), Waiter::Nobody);
        }
    }

    /// Denies the requests that no session has claimed in time.
    pub(crate) fn expire_orphans(&mut self) {
        const REASON: &str = "no session owns its thread";
        while let Some(orphan) = self.orphans.next_expired(&mut self.cx.clock) {
            let Some(Frame::Request(id, wire)) = orphan.request.map(|_| Frame::decode(&orphan.line)) else { continue };
            if matches!(*wire, ServerRequest::Unknown { .. }) {
                self.refuse(&id, wire.method(), REASON);
                continue;
            }
            let (cwd, reach, remote) = (Path::new(""), Reach::Unsandboxed, self.cx.traits.remote);
            let request = Request::new(
                self.cx.new_request_id(),
                wire,
                policy::Context { agent: None, items: &[], cwd, reach, remote },
            );
            match request.reply(&Decision::Deny) {
                Ok(Reply::Result(denial)) => self.cx.reply(&id, &denial),
                _ => self.cx.refuse(&id, REASON),
            }
            let ruling = Ruling::new(Decision::Deny, "orphan").because(REASON);
            self.subscribers.push(&Event::Decided { request, ruling }, orphan.line.len());
        }
    }
}

/// The event for a notification that changes no state.
pub(crate) fn plain_event(mut notification: Arc<ServerNotification>) -> Event {
    use ServerNotification::*;
    use mem::take;
    let with_details = |summary: &str, details: Option<&str>| match details {
        Some(details) => Event::Warning(format!("{summary} ({details})")),
        None => Event::Warning(summary.into()),
    };
    match Arc::make_mut(&mut notification) {
        Warning(warning) => Event::Warning(take(&mut warning.message)),
        GuardianWarning(warning) => Event::Warning(take(&mut warning.message)),
        ConfigWarning(warning) => with_details(&warning.summary, warning.details.as_deref()),
        DeprecationNotice(notice) => with_details(&notice.summary, notice.details.as_deref()),
        TurnDiffUpdated(update) => Event::Diff(take(&mut update.diff)),
        TurnPlanUpdated(it) => Event::Plan { explanation: it.explanation.take(), steps: take(&mut it.plan) },
        FileChangePatchUpdated(it) => Event::Patch { item_id: take(&mut it.item_id), changes: take(&mut it.changes) },
        McpToolCallProgress(it) => {
            Event::ToolProgress { item_id: take(&mut it.item_id), message: take(&mut it.message) }
        }
        ItemStarted(started) => Event::ItemStarted(started.item.take()),
        ItemCompleted(completed) => Event::ItemCompleted(completed.item.take()),
        _ => Event::Notification(notification),
    }
}

pub(crate) fn unreadable_event(line: &str, reason: &str) -> Event {
    let end = (0..=line.len().min(64 << 10)).rfind(|&end| line.is_char_boundary(end)).unwrap_or(0);
    Event::Unreadable { line: line[..end].into(), reason: printable(reason) }
}
