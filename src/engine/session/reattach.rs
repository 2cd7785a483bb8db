//! A session whose link to Codex is lost, until its thread is open on the next.
//!
//! A Codex that this client started takes its turns with it. On any other server a turn goes on, and so does its run:
//! what it missed is read from the stored turn, since Codex repeats nothing but open requests.

use std::mem;

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use super::{Audience, SessionState, Stage, follow::listed_turns};
use crate::{
    Error, ErrorKind, Event, Result,
    engine::{
        Context,
        agents::{OWN, Place, Threads},
        context::{Purpose, Waiter},
        feed::overflow,
        session_closed,
        thread::Scope,
        turn::{Due, Held, Phase, Turn},
    },
    protocol::{
        self, ItemStatus, RequestId, ServerNotification, ThreadItem, ThreadTurnsListParams, ThreadUnsubscribeParams,
        TurnItemsView, TurnStatus,
    },
    rpc::frame::{DeltaKind, Frame},
};

/// The run's turn is looked for among so many of the latest. Codex may have begun others during the outage.
const LATEST_TURNS: i64 = 4;

#[derive(Default)]
pub(super) struct Attachment {
    stage: Link,
    /// Why the last link was lost, until the session's set-up is verified on the next.
    loss: Option<Error>,
    /// The items of the session's own turn that have been reported.
    reported: FxHashMap<String, Reported>,
    /// Text is dropped until the next message starts, since its beginning may be missing. It comes whole at its end.
    has_gap_in_text: bool,
}

#[derive(Default)]
enum Link {
    #[default]
    Attached,
    Detached,
    /// The thread is resumed. Its frames are held until the stored turn has shown what came before them.
    CatchingUp {
        held: Held,
        is_active: bool,
    },
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reported {
    Started,
    Completed,
}

impl Attachment {
    /// The next turn is reported whole, even if its `turn/started` never comes.
    pub(super) fn on_turn_over(&mut self) {
        self.reported.clear();
        self.has_gap_in_text &= !matches!(self.stage, Link::Attached);
    }

    /// Returns whether this is news.
    fn report(&mut self, item: &ThreadItem, stage: Reported) -> bool {
        let is_news = self.reported.get(item.id()).is_none_or(|before| *before < stage);
        if is_news {
            self.reported.insert(item.id().to_owned(), stage);
        }
        is_news
    }
}

/// # Losing the link
impl SessionState {
    pub(in crate::engine) fn is_attached(&self) -> bool {
        matches!(self.attachment.stage, Link::Attached)
    }

    /// Fails if the session has to be reopened before it can do anything.
    pub(crate) fn check_attached(&self) -> Result<()> {
        self.attachment.loss.clone().map_or(Ok(()), Err)
    }

    pub(in crate::engine) fn has_work(&self) -> bool {
        let is_busy = |place| self.threads[place].turn.is_some() || self.threads[place].items.has_command();
        self.is_closing() || self.own_settings.has_goal() || self.threads.places().any(is_busy)
    }

    /// From now on the session sends nothing.
    pub(in crate::engine) fn detach(&mut self, cause: &Error) {
        (self.attachment.stage, self.attachment.loss) = (Link::Detached, Some(cause.clone()));
        self.earlier_agents = Default::default();
        self.requests.stop_deciding();
    }

    pub(in crate::engine) fn on_unlinked(&mut self, cause: &Error, turns_go_on: bool, cx: &mut Context) {
        if !turns_go_on {
            self.end_turns(cause, cx);
            if cx.peer.spawned {
                let own_id = self.threads[OWN].id.clone();
                self.threads.places().for_each(|place| _ = cx.routes.remove(&self.threads[place].id));
                self.set_bounds(self.own_settings.bounds());
                (self.threads, self.own_settings) = (Threads::new(self.key, own_id, cx), Default::default());
            }
            return;
        }
        self.attachment.has_gap_in_text = true;
        self.threads.places().for_each(|place| self.abandon_message(place, cx));
        let Some(turn) = &mut self.threads[OWN].turn else { return };
        turn.on_work();
        if matches!(turn.phase(), Phase::Running { .. }) {
            self.report_start(OWN, cx);
            self.emit(OWN, Audience::Run, Event::Retrying(cause.clone()), 0, cx);
        } else {
            // Nothing tells whether Codex has the prompt, so it is not sent again.
            self.cut_off_turn(OWN, cause, cx);
        }
    }

    fn end_turns(&mut self, cause: &Error, cx: &mut Context) {
        self.requests.forget(|_| true, cx);
        self.threads.places().for_each(|place| self.cut_off_turn(place, cause, cx));
        self.report_requests(cx);
    }

    /// If the turn is being stopped, leaves its interrupt to be sent even after the turn and the session are gone.
    fn stop_on_any_link(&mut self, place: Place, cx: &mut Context) {
        let thread = &mut self.threads[place];
        let Some(turn) = &mut thread.turn else { return };
        turn.on_new_link(cx);
        let unstopped = turn.take_interrupt();
        cx.supervision.unstopped.extend(unstopped.clone().map(|id| (thread.id.clone(), id)));
        thread.remember_as_stopped(unstopped);
    }

    pub(in crate::engine) fn withdraw_request(&mut self, wire_id: &RequestId, cx: &mut Context) {
        self.requests.on_withdrawn(wire_id, cx);
    }

    /// Does what is due and needs no link: a run can still pass its limits, and a session can close.
    pub(super) fn advance_detached(&mut self, cx: &mut Context) {
        self.requests.expire(cx);
        self.report_requests(cx);
        self.stop_what_must_stop(cx);
        for place in self.threads.places() {
            if let Some(Due::GiveUp(cause)) = self.threads[place].turn.as_mut().and_then(|turn| turn.due(cx)) {
                self.stop_on_any_link(place, cx);
                self.cut_off_turn(place, &cause, cx);
            } else if self.threads[place].turn.as_ref().is_some_and(|turn| turn.ending().is_some()) {
                self.finish_turn(place, cx);
            }
        }
        self.publish_progress(cx);
        let has_turn = self.threads.places().any(|place| self.threads[place].turn.is_some());
        if self.is_stopping() && !has_turn && matches!(self.attachment.stage, Link::Detached) {
            self.stage = Stage::Releasing(0);
        }
    }
}

/// # On the next link
impl SessionState {
    /// Codex has resumed the thread. Returns false if the session has no use for it any more.
    pub(in crate::engine) fn on_resumed(&mut self, is_active: bool, cx: &mut Context) -> bool {
        if self.is_releasing() {
            return false;
        }
        cx.stop_unstopped_turns();
        self.attachment.has_gap_in_text &= is_active;
        let own = &self.threads[OWN];
        let mut latest = ThreadTurnsListParams::new(&*own.id);
        (latest.limit, latest.items_view) = (Some(LATEST_TURNS), Some(TurnItemsView::NotLoaded));
        if self.log.is_some() && !cx.peer.spawned {
            cx.call_urgently(&latest, own.waiter(Purpose::FindMissedTurns));
        }
        if own.turn.is_none() {
            self.attach(is_active, cx);
            return true;
        }
        latest.items_view = Some(TurnItemsView::Full);
        cx.call_urgently(&latest, own.waiter(Purpose::CatchUp));
        self.attachment.stage = Link::CatchingUp { held: Held::default(), is_active };
        true
    }

    /// Tells the log's readers if a whole turn has gone by during the outage, or may have.
    pub(super) fn log_missed_turns(&mut self, reply: Result<&RawValue>) {
        let own = &self.threads[OWN];
        let is_known = |id: &String| own.has_ended(id) || self.current_turn_id().as_ref() == Some(id);
        let has_missed = match reply.and_then(listed_turns) {
            Ok(turns) => turns.iter().take_while(|it| !is_known(&it.id)).any(|it| it.status != TurnStatus::InProgress),
            // The next link asks again.
            Err(error) => !error.says_thread_has_no_turn() && error.kind() != ErrorKind::ConnectionLost,
        };
        self.log.iter_mut().filter(|_| has_missed).for_each(|log| log.push(Event::Missed, 0));
    }

    pub(crate) fn current_turn_id(&self) -> Option<String> {
        self.threads[OWN].turn.as_ref()?.id.clone()
    }

    fn attach(&mut self, has_unknown_turn: bool, cx: &mut Context) {
        (self.attachment.stage, self.is_resumed) = (Link::Attached, true);
        for place in self.threads.places() {
            self.threads[place].turn.iter_mut().for_each(|turn| turn.on_new_link(cx));
        }
        self.threads.agents().for_each(|place| self.threads[place].look_up_turn(cx));
        if has_unknown_turn && !self.threads[OWN].is_left_to_another_client {
            self.look_for_turn(true, cx);
        }
    }

    /// The session's set-up holds again. Fails if the link was lost meanwhile, or the session closed.
    pub(crate) fn on_verified(&mut self, cx: &mut Context) -> Result<()> {
        if matches!(self.attachment.stage, Link::Detached) {
            return self.check_attached();
        } else if self.is_closing() {
            return Err(session_closed());
        }
        (self.attachment.loss, self.is_resumed) = (None, true);
        self.activate(cx);
        Ok(())
    }

    /// Ends the run that waited, and lets the thread go if it was resumed. A later use of the session tries again.
    pub(crate) fn on_reopening_failed(&mut self, cause: &Error, cx: &mut Context) {
        if self.attachment.loss.is_none() || self.is_releasing() {
            return;
        }
        self.threads.places().for_each(|place| self.stop_on_any_link(place, cx));
        if !matches!(self.attachment.stage, Link::Detached) {
            cx.stop_unstopped_turns();
            cx.call_urgently(&ThreadUnsubscribeParams::new(&*self.threads[OWN].id), Waiter::Nobody);
            self.detach(cause);
        }
        self.end_turns(cause, cx);
    }

    pub(super) fn catch_up(&mut self, reply: Result<&RawValue>, cx: &mut Context) {
        let Link::CatchingUp { held, is_active } = &mut self.attachment.stage else { return };
        let (mut held, is_active) = (mem::take(&mut held.lines), *is_active);
        let own_id = self.current_turn_id();
        self.attach(is_active && own_id.is_none(), cx);
        let bytes = reply.as_ref().map_or(0, |reply| reply.get().len());
        let turns = reply.and_then(listed_turns);
        let stored = turns.map(|turns| turns.into_iter().find(|turn| Some(&turn.id) == own_id.as_ref()));
        match stored {
            _ if own_id.is_none() => {}
            Ok(Some(stored)) => self.go_on_from(stored, bytes, &mut held, is_active, cx),
            // A turn that has only just begun is not stored yet.
            Ok(None) if is_active => self.emit(OWN, Audience::Run, Event::Reconnected, 0, cx),
            Ok(None) => self.threads[OWN].give_up(forgotten(), cx),
            Err(error) => self.threads[OWN].give_up(error, cx),
        }
        cx.released.extend(held);
    }

    fn go_on_from(
        &mut self,
        mut stored: protocol::Turn,
        bytes: usize,
        held: &mut Vec<String>,
        is_active: bool,
        cx: &mut Context,
    ) {
        self.emit(OWN, Audience::Run, Event::Reconnected, 0, cx);
        self.note_activity(cx);
        let bytes_each = bytes / stored.items.len().max(1);
        for item in mem::take(&mut stored.items).iter_mut().map(ThreadItem::take) {
            if self.attachment.report(&item, Reported::Started) {
                self.on_item_started(OWN, Scope::Turn, item.clone(), bytes_each, cx);
            }
            let is_open = item.status() == Some(ItemStatus::InProgress)
                || matches!(&*item, ThreadItem::AgentMessage(message) if message.text.is_empty());
            if !is_open && self.attachment.report(&item, Reported::Completed) {
                self.on_item_completed(OWN, Scope::Turn, item, bytes_each, cx);
            }
        }
        if stored.status == TurnStatus::InProgress {
            return self.threads[OWN].turn.iter_mut().for_each(|turn| turn.on_thread_status(!is_active, cx));
        }
        // The turn's last frames go before its stored ending, and a next turn's after it.
        for line in held.extract_if(.., |line| Frame::decode(line).turn_id() == Some(&stored.id)) {
            self.receive(OWN, Frame::decode(&line), &line, cx);
        }
        match self.threads[OWN].turn.as_mut().filter(|turn| turn.ending().is_none()) {
            // So Codex stores a turn whose process died.
            Some(turn) if stored.status == TurnStatus::Interrupted && !turn.is_stopping() => {
                turn.cut_off(&forgotten(), cx);
            }
            Some(_) => self.threads[OWN].on_ending(&mut stored, 0, cx),
            None => {}
        }
    }

    /// Returns whether the frame is to go no further: for now, or because an outage has made it useless.
    pub(super) fn withholds(&mut self, place: Place, frame: &Frame<'_>, line: &str, cx: &mut Context) -> bool {
        let attachment = &mut self.attachment;
        match &mut attachment.stage {
            // Codex tells every client of a thread's status, subscribed or not.
            Link::Detached => return true,
            Link::CatchingUp { held, .. } => {
                held.bytes += line.len() + size_of::<String>();
                held.lines.push(line.to_owned());
                if held.bytes > cx.limits.max_backlog_bytes {
                    self.catch_up(Err(overflow(cx.limits.max_backlog_bytes)), cx);
                }
                return true;
            }
            Link::Attached if cx.supervision.answers.is_none() || place != OWN => return false,
            Link::Attached => {}
        }
        // Frames that the turn holds come this way again.
        if self.threads[OWN].turn.as_mut().and_then(Turn::held).is_some() {
            return false;
        }
        match frame {
            Frame::Delta(delta) => attachment.has_gap_in_text && delta.kind == DeltaKind::Text,
            Frame::Notification(notification) => match &**notification {
                ServerNotification::TurnStarted(started)
                    if self.threads[OWN].turn.as_ref().is_none_or(|turn| {
                        !matches!(turn.phase(), Phase::Running { .. }) || turn.id.as_ref() != Some(&started.turn.id)
                    }) =>
                {
                    attachment.reported.clear();
                    attachment.has_gap_in_text = false;
                    false
                }
                ServerNotification::ItemStarted(started) => {
                    let is_news = attachment.report(&started.item, Reported::Started);
                    attachment.has_gap_in_text &= !(is_news && matches!(started.item, ThreadItem::AgentMessage(_)));
                    !is_news
                }
                ServerNotification::ItemCompleted(completed) => {
                    !attachment.report(&completed.item, Reported::Completed)
                }
                _ => false,
            },
            _ => false,
        }
    }
}

fn forgotten() -> Error {
    let message = "the turn was cut short while the server was out of reach, as when it restarts. Start another run";
    Error::new(ErrorKind::ConnectionLost, message)
}
