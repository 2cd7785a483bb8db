//! What a session does with each frame of its threads.

use std::sync::Arc;

use super::{Audience, OWN, Session, rejoin::Work, run::Run, tally::phase_of};
use crate::{
    Event,
    engine::{
        context::{Context, REFUSED},
        failure,
        frame::{DeltaFrame, Frame, Unreadable},
        routing::{plain_event, unreadable_event},
        subscribers::overflow,
    },
    event::{TextDelta, Usage},
    protocol::{ErrorNotification, ServerNotification, ThreadItem, ThreadStatus, ThreadTokenUsage},
};

/// How a frame relates to the turn that its thread has now.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// It is part of that turn.
    Turn,
    /// It is part of another turn, most likely one that is over.
    OtherTurn,
    /// It names no turn.
    Thread,
}

impl Scope {
    /// Late frames of the session's own turns are never shown as the run's. A sub-agent's are, under its name.
    pub(super) fn audience(self, place: usize) -> Audience {
        if self == Self::OtherTurn && place == OWN { Audience::Session } else { Audience::Run }
    }
}

impl Session {
    pub(crate) fn receive(&mut self, frame: Frame<'_>, line: &str, cx: &mut Context) {
        let Some(place) = frame.thread_id().and_then(|id| self.place_of(id)).filter(|_| !self.bystander) else {
            return;
        };
        if let Some(held) = self.threads[place].turn.as_mut().and_then(|turn| turn.held.as_mut()) {
            held.bytes += line.len() + size_of::<String>();
            held.lines.push(line.to_owned());
            if held.bytes > cx.limits.max_backlog_bytes {
                self.give_up(place, overflow(cx.limits.max_backlog_bytes), cx);
            }
            return;
        }
        let scope = match (&frame, frame.turn_id()) {
            (_, None) => Scope::Thread,
            (Frame::Notification(started), Some(id)) if matches!(**started, ServerNotification::TurnStarted(_)) => {
                self.on_turn_started(place, id, cx)
            }
            (_, Some(id)) => self.scope_of(place, id),
        };
        if self.run.as_ref().is_some_and(Run::taps_frames) && scope.audience(place) == Audience::Run {
            self.emit(OWN, Audience::Run, Event::Raw(line.to_owned()), cx);
            cx.frame_bytes = line.len();
        }
        let is_work = match &frame {
            Frame::Notification(notification) => {
                !matches!(**notification, ServerNotification::Error(_) | ServerNotification::ThreadTokenUsageUpdated(_))
            }
            _ => true,
        };
        if scope == Scope::Turn && is_work {
            self.note_work(place, cx);
        }
        match frame {
            Frame::Delta(delta) => self.on_delta(place, scope, &delta),
            Frame::Notification(notification) => self.on_notification(place, scope, notification, cx),
            Frame::Request(id, request) => self.on_request(place, scope, id, request, cx),
            Frame::Unreadable(unreadable) => self.on_unreadable(place, scope, &unreadable, line, cx),
            Frame::Reply(..) => {}
        }
    }

    fn on_delta(&mut self, place: usize, scope: Scope, delta: &DeltaFrame<'_>) {
        let thread = &mut self.threads[place];
        let source =
            thread.items.source(delta.kind, &delta.params.item_id, thread.agent.as_ref(), scope == Scope::Turn);
        let run = self.run.as_mut().filter(|_| scope.audience(place) == Audience::Run);
        if run.as_ref().is_none_or(|run| run.is_shared()) {
            self.subscribers.push_piece(source, &delta.params.delta);
        }
        if let Some(backlog) = run.and_then(Run::backlog) {
            backlog.push_piece(source, &delta.params.delta);
        }
    }

    fn on_notification(
        &mut self,
        place: usize,
        scope: Scope,
        mut notification: Arc<ServerNotification>,
        cx: &mut Context,
    ) {
        use ServerNotification::*;
        let live = scope == Scope::Turn;
        match Arc::make_mut(&mut notification) {
            TurnStarted(_) if live => self.announce_start(place, cx),
            TurnCompleted(completed) if live => self.on_ending(place, &mut completed.turn, cx),
            ItemStarted(started) => self.on_item_started(place, scope, started.item.take(), cx),
            ItemCompleted(completed) => self.on_item_completed(place, scope, completed.item.take(), cx),
            ThreadTokenUsageUpdated(update) if live => self.on_usage(place, &update.token_usage, cx),
            Error(error) if live => self.on_error(place, error, cx),
            ServerRequestResolved(resolved) => self.on_withdrawn(&resolved.request_id, cx),
            _ => {
                let thread = &mut self.threads[place];
                match &*notification {
                    ThreadTokenUsageUpdated(update) => _ = thread.meter.update(&update.token_usage, true),
                    ThreadReverted(_) => thread.meter.revert(),
                    ThreadGoalUpdated(_) if place == OWN => self.resting.has_goal = true,
                    // A policy must judge the patch as it is now, not as it began.
                    FileChangePatchUpdated(update) => thread.items.update_patch(&update.item_id, &update.changes),
                    ThreadStatusChanged(change) => match change.status {
                        ThreadStatus::Active(_) => {
                            self.rejoin(place, Work::New, cx);
                            self.on_idle(place, false, cx);
                        }
                        ThreadStatus::Unknown(_) => {}
                        _ => self.on_idle(place, true, cx),
                    },
                    _ => {}
                }
                let event = plain_event(notification);
                // What Codex says of the thread as a whole is no part of the run, unless we can't tell what it is.
                let of_thread = matches!(&event, Event::Notification(known) if !matches!(**known, Unknown { .. }));
                let audience = if of_thread && !live { Audience::Session } else { scope.audience(place) };
                self.emit(place, audience, event, cx);
            }
        }
    }

    fn on_item_started(&mut self, place: usize, scope: Scope, item: Arc<ThreadItem>, cx: &mut Context) {
        if scope == Scope::Turn && self.threads[place].items.is_superseded_by(&item) {
            self.abandon_message(place, cx);
        }
        let thread = &mut self.threads[place];
        thread.items.start(&item);
        thread.has_commands |= matches!(*item, ThreadItem::CommandExecution(_));
        self.emit(place, scope.audience(place), Event::ItemStarted(item.clone()), cx);
        if let (ThreadItem::UserMessage(message), OWN, Scope::Turn) = (&*item, place, scope) {
            self.on_user_message(&message.content);
        }
        self.find_agents(place, &item, cx);
    }

    fn on_item_completed(&mut self, place: usize, scope: Scope, item: Arc<ThreadItem>, cx: &mut Context) {
        let (audience, bytes) = (scope.audience(place), cx.frame_bytes);
        let streamed = self.threads[place].items.complete(&item);
        if let ThreadItem::AgentMessage(message) = &*item
            && !streamed
            && !message.text.is_empty()
        {
            let whole = TextDelta { text: message.text.clone(), item_id: item.id().into(), phase: phase_of(message) };
            self.emit(place, audience, Event::Text(whole), cx);
            cx.frame_bytes = bytes;
        }
        if let Some(turn) = self.threads[place].turn.as_mut().filter(|_| scope == Scope::Turn) {
            turn.tally.add_item(&item, bytes);
        }
        if let Some(turn) = self.threads[OWN].turn.as_mut().filter(|_| place != OWN) {
            turn.tally.add_changes(&item);
        }
        self.emit(place, audience, Event::ItemCompleted(item.clone()), cx);
        self.find_agents(place, &item, cx);
    }

    pub(super) fn abandon_message(&mut self, place: usize, cx: &mut Context) {
        if let Some(item_id) = self.threads[place].items.abandon() {
            self.emit(place, Audience::Run, Event::Abandoned { item_id }, cx);
        }
    }

    fn on_usage(&mut self, place: usize, update: &ThreadTokenUsage, cx: &mut Context) {
        let thread = &mut self.threads[place];
        let may_repeat = thread.turn.as_ref().is_none_or(|turn| turn.stop.is_some() || !turn.tally.has_output);
        let (Some(used), Some(turn)) = (thread.meter.update(update, may_repeat), &mut thread.turn) else { return };
        turn.tally.report.usage += used;
        let event = Event::Usage {
            run: turn.tally.report.usage,
            session: Usage::from_wire(&update.total),
            context_window: update.model_context_window.and_then(|size| size.try_into().ok()),
        };
        if let Some(turn) = self.threads[OWN].turn.as_mut().filter(|_| place != OWN) {
            turn.tally.report.agent_usage += used;
        }
        self.note_work(place, cx);
        self.emit(place, Audience::Run, event, cx);
    }

    fn on_error(&mut self, place: usize, notification: &ErrorNotification, cx: &mut Context) {
        let error = failure::of_turn(&notification.error);
        let event = if notification.will_retry {
            self.abandon_message(place, cx);
            self.run.iter_mut().for_each(|run| run.retrying = Some(error.clone()));
            Event::Retrying(error)
        } else {
            self.on_fatal_error(place, error.clone(), cx);
            Event::Error(error)
        };
        self.emit(place, Audience::Run, event, cx);
    }

    fn on_unreadable(&mut self, place: usize, scope: Scope, unreadable: &Unreadable, line: &str, cx: &mut Context) {
        self.emit(place, scope.audience(place), unreadable_event(line, &unreadable.reason), cx);
        match (&unreadable.id, unreadable.method.as_deref()) {
            (Some(id), Some(method)) => {
                cx.calls.refuse(id.get(), REFUSED, &unreadable.reason);
                self.report_refusal(place, scope, method, &unreadable.reason, cx);
            }
            (None, Some("turn/completed")) if scope != Scope::OtherTurn => {
                self.give_up(place, failure::protocol("the turn's ending can't be read"), cx);
            }
            _ => {}
        }
    }
}
