//! What a session does with each frame of its threads.

use std::sync::Arc;

use super::{Audience, SessionState};
use crate::{
    Error, ErrorKind, Event,
    engine::{
        Context, RunPlan, TurnKind,
        agents::{OWN, Place},
        events::{plain_event, unreadable_event},
        feed::overflow,
        requests::Asker,
        run::{Origin, RunState},
        tally::phase_of,
        thread::Scope,
        turn::{Phase, Turn},
    },
    event::{TextDelta, Usage},
    policy,
    protocol::{
        ErrorNotification, RequestId, ServerNotification, ServerRequest, ThreadItem, ThreadStatus, ThreadTokenUsage,
    },
    rpc::{
        failure,
        frame::{DeltaFrame, Frame, Unreadable},
    },
};

impl SessionState {
    /// Whether a delta for the thread at `place` can change nothing but the streams.
    pub(in crate::engine) fn is_streaming(&self, place: Place) -> bool {
        self.threads[place].turn.as_ref().is_none_or(|turn| matches!(turn.phase(), Phase::Running { .. }))
    }

    pub(in crate::engine) fn receive(&mut self, place: Place, frame: Frame<'_>, line: &str, cx: &mut Context) {
        if self.threads[place].is_left_to_another_client || self.withholds(place, &frame, line, cx) {
            return;
        }
        let thread = &mut self.threads[place];
        if let Some(held) = thread.turn.as_mut().and_then(Turn::held) {
            held.bytes += line.len() + size_of::<String>();
            held.lines.push(line.to_owned());
            if held.bytes > cx.limits.max_backlog_bytes {
                thread.give_up(overflow(cx.limits.max_backlog_bytes), cx);
            }
            return;
        }
        let scope = match (&frame, frame.turn_id()) {
            (_, None) => Scope::Thread,
            (Frame::Notification(started), Some(id)) if matches!(**started, ServerNotification::TurnStarted(_)) => {
                self.on_turn_started(place, id, cx)
            }
            (_, Some(id)) => thread.scope_of(id, &frame, cx),
        };
        if self.run().is_some_and(|run| run.plan().raw_frames) && Audience::of(place, scope) == Audience::Run {
            self.emit(OWN, Audience::Run, Event::Raw(line.to_owned()), line.len(), cx);
        }
        // Codex repeats these two notifications for a turn that makes no progress, so they don't count as activity.
        let is_work = !matches!(&frame, Frame::Notification(notification)
            if matches!(**notification, ServerNotification::Error(_) | ServerNotification::ThreadTokenUsageUpdated(_)));
        if scope == Scope::Turn && is_work {
            self.note_work(place, cx);
        }
        let is_stopped = matches!(frame, Frame::Request(..))
            && frame.turn_id().is_some_and(|id| self.threads[place].has_stopped(id));
        let asker = Asker { place, scope, is_stopped };
        match frame {
            Frame::Delta(delta) => self.on_delta(place, scope, &delta),
            Frame::Notification(notification) => self.on_notification(place, scope, notification, line.len(), cx),
            Frame::Request(id, request) => self.on_request(asker, id, request, line.len(), cx),
            Frame::Unreadable(unreadable) => self.on_unreadable(asker, &unreadable, line, cx),
            Frame::Reply(..) => {}
        }
    }

    fn on_delta(&mut self, place: Place, scope: Scope, delta: &DeltaFrame<'_>) {
        let (items, agent, run) = self.threads.for_delta(place);
        let source = items.source(delta.kind, &delta.params.item_id, agent, scope == Scope::Turn);
        self.log.iter_mut().for_each(|log| log.push_piece(source, &delta.params.delta));
        let run = run.filter(|_| Audience::of(place, scope) == Audience::Run);
        if run.as_ref().is_none_or(|run| run.goes_to_subscribers()) {
            self.subscribers.push_piece(source, &delta.params.delta);
        }
        if let Some(feed) = run.and_then(RunState::feed) {
            feed.push_piece(source, &delta.params.delta);
        }
    }

    fn on_turn_started(&mut self, place: Place, turn_id: &str, cx: &mut Context) -> Scope {
        let is_releasing = self.is_releasing();
        let thread = &mut self.threads[place];
        if is_releasing || thread.has_ended(turn_id) {
            thread.interrupt_stray(turn_id, cx);
            return Scope::OtherTurn;
        }
        match &mut thread.turn {
            Some(turn) if turn.begins_as(turn_id) => {}
            Some(turn) if turn.untaken_prompt().is_some() => {
                turn.on_other_turn(turn_id, cx);
                return Scope::OtherTurn;
            }
            _ => self.begin_unasked_turn(place, cx),
        }
        self.threads[place].turn.iter_mut().for_each(|turn| turn.begin(turn_id));
        Scope::Turn
    }

    /// Makes way for a turn that Codex has begun by itself, or that a sub-agent was given.
    fn begin_unasked_turn(&mut self, place: Place, cx: &mut Context) {
        let superseded = match &self.threads[place].turn {
            Some(Turn { id: Some(_), .. }) => failure::protocol("it began another turn without ending this one"),
            _ => Error::new(ErrorKind::Busy, "Codex began a turn of its own. Wait for it, or interrupt it"),
        };
        self.cut_off_turn(place, &superseded, cx);
        if place == OWN {
            self.set_bounds(self.own_settings.bounds());
            let run = RunState::new(Origin::Announced, RunPlan::new(cx.limits.silence), cx);
            let phase = Phase::Accepted { kind: TurnKind::Announced, begin_by: None, other_turn: None };
            let own = &mut self.threads[OWN];
            own.set_turn(Turn::new(phase, Some(run), cx));
            if own.commands.may_exceed(own.sandbox) {
                own.end_commands(cx);
            }
        } else {
            self.threads.expect_turn(place, cx);
        }
        self.threads[place].stop_if_unwanted(cx);
    }

    fn note_work(&mut self, place: Place, cx: &mut Context) {
        let Some(turn) = &mut self.threads[place].turn else { return };
        turn.on_work();
        if turn.is_start_due() {
            self.report_start(place, cx);
        }
        self.note_activity(cx);
    }

    pub(super) fn report_start(&mut self, place: Place, cx: &mut Context) {
        let Some(turn_id) = self.threads[place].turn.as_mut().and_then(Turn::take_start_to_report) else { return };
        self.emit(place, Audience::Run, Event::Started { turn_id }, 0, cx);
        if place == OWN {
            self.warnings.take_for_run().into_iter().for_each(|warning| self.warn_run(warning));
            // The follower's handle must know the turn's id by the time that it is told.
            self.publish_progress(cx);
            self.run().into_iter().for_each(|run| run.tell_follower(Ok(()), cx));
        }
    }

    /// Tells the run something that the session's subscribers have been told in another form, or earlier.
    fn warn_run(&mut self, warning: String) {
        let Some(Turn { tally, run: Some(run), .. }) = &mut self.threads[OWN].turn else { return };
        tally.add_warning(&warning);
        self.log.iter_mut().for_each(|log| log.push(Event::Warning(warning.clone()), warning.len()));
        if let Some(feed) = run.feed() {
            let bytes = warning.len();
            feed.push(Event::Warning(warning), bytes);
        }
    }

    fn on_notification(
        &mut self,
        place: Place,
        scope: Scope,
        mut notification: Arc<ServerNotification>,
        bytes: usize,
        cx: &mut Context,
    ) {
        use ServerNotification::*;
        let live = scope == Scope::Turn;
        match Arc::make_mut(&mut notification) {
            TurnStarted(_) if live => self.report_start(place, cx),
            TurnCompleted(completed) if live => self.threads[place].on_ending(&mut completed.turn, bytes, cx),
            ItemStarted(started) => self.on_item_started(place, scope, started.item.take(), bytes, cx),
            ItemCompleted(completed) => self.on_item_completed(place, scope, completed.item.take(), bytes, cx),
            ThreadTokenUsageUpdated(update) if live => self.on_usage(place, &update.token_usage, cx),
            Error(error) if live => self.on_error(place, error, bytes, cx),
            ServerRequestResolved(resolved) => self.requests.on_withdrawn(&resolved.request_id, cx),
            _ => {
                self.take_note_of(place, &notification, cx);
                let event = plain_event(notification);
                if let Event::Warning(warning) = &event {
                    self.on_warning(place, warning);
                }
                // What Codex says of the thread as a whole is no part of the run, unless we can't tell what it is.
                let of_thread = matches!(&event, Event::Notification(known) if !matches!(**known, Unknown { .. }));
                let audience = if of_thread && !live { Audience::Session } else { Audience::of(place, scope) };
                self.emit(place, audience, event, bytes, cx);
            }
        }
    }

    /// Updates the state from a notification that is passed on as it is.
    fn take_note_of(&mut self, place: Place, notification: &ServerNotification, cx: &mut Context) {
        use ServerNotification::*;
        let thread = &mut self.threads[place];
        match notification {
            ThreadTokenUsageUpdated(update) => _ = thread.usage.update(&update.token_usage, true),
            ThreadReverted(_) => thread.usage.revert(),
            ThreadSettingsUpdated(update) => thread.model = Some(update.thread_settings.model.clone()),
            ModelRerouted(change) => thread.turn.iter_mut().for_each(|turn| turn.model = Some(change.to_model.clone())),
            ThreadGoalUpdated(_) if place == OWN => self.own_settings.on_goal(),
            // A policy must judge the patch as it is now, not as it began.
            FileChangePatchUpdated(update) => thread.items.update_patch(&update.item_id, &update.changes),
            ThreadStatusChanged(change) => self.on_status(place, &change.status, cx),
            McpServerStatusUpdated(update) if place == OWN => {
                let has_begun = thread.turn.as_ref().is_some_and(Turn::is_start_reported);
                if let Some(warning) = self.warnings.on_server_status(update).filter(|_| has_begun) {
                    self.warn_run(warning);
                }
            }
            _ => {}
        }
    }

    fn on_warning(&mut self, place: Place, warning: &str) {
        for listing in [place, OWN] {
            self.threads[listing].turn.iter_mut().for_each(|turn| turn.tally.add_warning(warning));
        }
        if self.threads[OWN].turn.is_none() {
            self.warnings.keep_for_next_run(warning);
        }
    }

    fn on_status(&mut self, place: Place, status: &ThreadStatus, cx: &mut Context) {
        match status {
            ThreadStatus::Unknown(_) => return,
            ThreadStatus::Active(_) => self.earlier_agents.on_active(place, &mut self.threads, cx),
            ThreadStatus::NotLoaded(_) => self.threads.on_unloaded(place),
            _ => {}
        }
        let is_idle = !matches!(status, ThreadStatus::Active(_));
        match &mut self.threads[place].turn {
            Some(turn) if is_idle && matches!(turn.phase(), Phase::Unnamed) => {
                self.forget_turn(
                    Err(Error::new(ErrorKind::Busy, "the turn ended while it was looked up. Try again")),
                    cx,
                );
            }
            Some(turn) => turn.on_thread_status(is_idle, cx),
            None => {}
        }
    }

    pub(super) fn on_item_started(
        &mut self,
        place: Place,
        scope: Scope,
        item: Arc<ThreadItem>,
        bytes: usize,
        cx: &mut Context,
    ) {
        if scope == Scope::Turn && self.threads[place].items.is_superseded_by(&item) {
            self.abandon_message(place, cx);
        }
        self.threads[place].on_item_started(&item);
        self.emit(place, Audience::of(place, scope), Event::ItemStarted(item.clone()), bytes, cx);
        if let (ThreadItem::UserMessage(message), OWN, Scope::Turn) = (&*item, place, scope) {
            self.run().into_iter().for_each(|run| run.steering.on_user_message(&message.content));
            self.threads[OWN].on_user_message(&message.content, cx);
        }
        if place == OWN && scope == Scope::Turn {
            self.guard_unread_text(&item, cx);
        }
        self.find_agents(place, &item, cx);
    }

    /// A compaction comes before the turn takes its prompt, and drops the untrusted text that was added for that.
    fn guard_unread_text(&mut self, item: &ThreadItem, cx: &mut Context) {
        let Some(run) = self.run().filter(|run| run.has_unread_text) else { return };
        match item {
            ThreadItem::UserMessage(_) => run.has_unread_text = false,
            ThreadItem::ContextCompaction(_) => {
                let message = "the run was interrupted because the conversation is full, and compacting it would drop \
                               the untrusted text. Run it in a new session, with a shorter text if this one was new";
                self.threads[OWN].stop(Error::new(ErrorKind::ContextOverflow, message), cx);
            }
            _ => {}
        }
    }

    pub(super) fn on_item_completed(
        &mut self,
        place: Place,
        scope: Scope,
        item: Arc<ThreadItem>,
        bytes: usize,
        cx: &mut Context,
    ) {
        let audience = Audience::of(place, scope);
        let streamed = self.threads[place].items.complete(&item);
        if let ThreadItem::AgentMessage(message) = &*item
            && !streamed
            && !message.text.is_empty()
        {
            let whole = TextDelta { text: message.text.clone(), item_id: item.id().into(), phase: phase_of(message) };
            self.emit(place, audience, Event::Text(whole), bytes, cx);
        }
        if let Some(turn) = self.threads[place].turn.as_mut().filter(|_| scope == Scope::Turn) {
            turn.tally.add_item(&item, bytes);
            turn.tally.count_live_item(&item);
            self.note_missing_usage(place, false);
        }
        if let Some(turn) = self.threads[OWN].turn.as_mut().filter(|_| place != OWN) {
            turn.tally.add_changes(&item);
        }
        self.emit(place, audience, Event::ItemCompleted(item.clone()), bytes, cx);
        self.find_agents(place, &item, cx);
    }

    fn find_agents(&mut self, parent: Place, item: &ThreadItem, cx: &mut Context) {
        // A thread that is added while the session unsubscribes from its threads would stay subscribed for ever.
        if !self.is_releasing() {
            for spawned in self.threads.on_item(parent, item, cx) {
                self.emit(spawned, Audience::Run, Event::Spawned, 0, cx);
            }
        }
    }

    pub(super) fn abandon_message(&mut self, place: Place, cx: &mut Context) {
        if let Some(item_id) = self.threads[place].items.abandon() {
            self.emit(place, Audience::Run, Event::Abandoned { item_id }, 0, cx);
        }
    }

    fn on_usage(&mut self, place: Place, update: &ThreadTokenUsage, cx: &mut Context) {
        let thread = &mut self.threads[place];
        let may_repeat = thread.turn.as_ref().is_none_or(|turn| turn.is_stopping() || !turn.tally.has_output);
        let (Some(used), Some(turn)) = (thread.usage.update(update, may_repeat), &mut thread.turn) else { return };
        let model = turn.model.clone();
        turn.tally.report.usage += used;
        turn.tally.add_model_usage(model.as_ref(), used);
        let event = Event::Usage {
            run: turn.tally.report.usage,
            session: Usage::from_wire(&update.total),
            context_window: update.model_context_window.and_then(|size| size.try_into().ok()),
        };
        if let Some(turn) = self.threads[OWN].turn.as_mut().filter(|_| place != OWN) {
            turn.tally.report.agent_usage += used;
            turn.tally.add_model_usage(model.as_ref(), used);
        }
        self.note_work(place, cx);
        self.emit(place, Audience::Run, event, 0, cx);
    }

    pub(super) fn note_missing_usage(&mut self, place: Place, has_completed: bool) {
        if self.threads[place].turn.as_ref().is_some_and(|turn| turn.tally.is_usage_overdue(has_completed)) {
            for listing in [place, OWN] {
                self.threads[listing].turn.iter_mut().for_each(|turn| turn.tally.report.lacks_usage = true);
            }
        }
    }

    fn on_error(&mut self, place: Place, notification: &ErrorNotification, bytes: usize, cx: &mut Context) {
        let error = failure::of_turn(&notification.error);
        let event = if notification.will_retry {
            self.abandon_message(place, cx);
            self.run().into_iter().for_each(|run| run.on_retry(error.clone()));
            Event::Retrying(error)
        } else {
            self.threads[place].turn.iter_mut().for_each(|turn| turn.on_fatal_error(error.clone(), cx));
            Event::Error(error)
        };
        self.emit(place, Audience::Run, event, bytes, cx);
    }

    fn on_request(&mut self, asker: Asker, id: RequestId, request: Arc<ServerRequest>, bytes: usize, cx: &mut Context) {
        if self.is_releasing() {
            const REASON: &str = "the session is closed";
            cx.refuse(&id, REASON);
            return self.requests.report_refusal(asker, request.method(), REASON);
        }
        let thread = &self.threads[asker.place];
        let context = policy::Context {
            agent: thread.agent.as_deref().cloned(),
            items: thread.items.all(),
            cwd: &self.cwd,
            reach: self.reach,
            remote: cx.peer.remote,
        };
        self.requests.add((asker, thread.id.clone()), (id, request), bytes, context, cx);
    }

    fn on_unreadable(&mut self, asker: Asker, unreadable: &Unreadable, line: &str, cx: &mut Context) {
        let Asker { place, scope, .. } = asker;
        self.emit(place, Audience::of(place, scope), unreadable_event(line, &unreadable.reason), line.len(), cx);
        match (&unreadable.id, unreadable.method.as_deref()) {
            (Some(id), Some(method)) => {
                cx.calls.refuse(id.get(), &unreadable.reason);
                self.requests.report_refusal(asker, method, &unreadable.reason);
            }
            (None, Some("turn/completed")) if scope != Scope::OtherTurn => {
                self.threads[place].give_up(failure::protocol("the turn's ending can't be read"), cx);
            }
            _ => {}
        }
    }
}
