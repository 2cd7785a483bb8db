//! One of Codex's threads, the session's own or a sub-agent's: its current turn, and which frames belong to that.

use std::{collections::VecDeque, mem, sync::Arc};

use serde_json::value::RawValue;

use super::{
    Context, TurnKey, TurnKind,
    commands::Commands,
    context::{Address, Purpose, Waiter},
    items::OpenItems,
    tally::UsageMeter,
    turn::{Due, Phase, Turn},
    unwanted::Unwanted,
};
use crate::{
    Error, Result, Sandbox, Status,
    input::texts,
    policy::Agent,
    protocol::{
        self, ServerNotification, ThreadItem, ThreadTurnsListParams, TurnInterruptParams, TurnItemsView, TurnStatus,
        UserInput,
    },
    rpc::{
        failure,
        frame::{DeltaKind, Frame},
        text_at,
    },
};

/// How many ended turns a thread remembers.
const REMEMBERED: usize = 256;

/// With this many calls waiting, Codex is flooding us and does not answer. Another interrupt would not help.
const TOO_MANY_CALLS: usize = 1 << 16;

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

/// A turn that is over, as far as callers are concerned.
struct PastTurn {
    id: String,
    /// It was interrupted or given up. It may be running even so.
    was_stopped: bool,
}

pub(super) struct Thread {
    pub(super) id: Arc<str>,
    /// `None` for the session's own.
    pub(super) agent: Option<Arc<Agent>>,
    pub(super) turn: Option<Turn>,
    pub(super) items: OpenItems,
    pub(super) usage: UsageMeter,
    /// The model of its next turn, unless that names another.
    pub(super) model: Option<String>,
    pub(super) commands: Commands,
    /// The widest sandbox that the thread's latest turn may have. An unknown one counts as full access.
    pub(super) sandbox: Sandbox,
    /// The session closed during that client's turn. It must neither answer nor stop it, and ignores its frames.
    pub(super) is_left_to_another_client: bool,
    address: Address,
    /// The latest turns that are over, so that their late frames are never taken for a newer turn's.
    ended: VecDeque<PastTurn>,
    unwanted: Option<Unwanted>,
    last_turn_was_stopped: bool,
}

impl Thread {
    pub(super) fn new(id: Arc<str>, agent: Option<Agent>, address: Address, cx: &mut Context) -> Self {
        cx.routes.insert(id.clone(), address);
        cx.newly_routed.push(id.clone());
        Self {
            id,
            agent: agent.map(Arc::new),
            turn: None,
            items: OpenItems::default(),
            usage: UsageMeter::default(),
            model: None,
            commands: Commands::default(),
            sandbox: Sandbox::FullAccess,
            is_left_to_another_client: false,
            address,
            ended: VecDeque::new(),
            unwanted: None,
            last_turn_was_stopped: false,
        }
    }

    pub(super) fn waiter(&self, purpose: Purpose) -> Waiter {
        Waiter::Thread(self.address, purpose)
    }

    pub(super) fn set_turn(&mut self, mut turn: Turn) -> &mut Turn {
        turn.model.clone_from(&self.model);
        self.last_turn_was_stopped = false;
        self.turn.insert(turn)
    }

    /// The current turn, if it is this one and has not ended.
    pub(super) fn live_turn(&mut self, key: TurnKey) -> Option<&mut Turn> {
        self.turn.as_mut().filter(|turn| turn.key == key && turn.ending().is_none())
    }

    /// Whether its latest turn was stopped. None of its sub-agents may then work, even one that is announced later.
    pub(super) fn was_stopped(&self) -> bool {
        self.last_turn_was_stopped || self.turn.as_ref().is_some_and(Turn::is_stopping)
    }

    pub(super) fn has_ended(&self, turn_id: &str) -> bool {
        self.ended.iter().any(|past| past.id == turn_id)
    }

    /// Whether this turn was interrupted or given up, however long ago. Nothing that it asks for may be granted.
    pub(super) fn has_stopped(&self, turn_id: &str) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_stopping_as(turn_id))
            || self.ended.iter().any(|past| past.was_stopped && past.id == turn_id)
    }

    fn remember_as_ended(&mut self, turn_ids: impl IntoIterator<Item = String>) {
        self.remember(turn_ids, false);
    }

    pub(super) fn remember_as_stopped(&mut self, turn_ids: impl IntoIterator<Item = String>) {
        self.remember(turn_ids, true);
    }

    fn remember(&mut self, turn_ids: impl IntoIterator<Item = String>, was_stopped: bool) {
        self.ended.extend(turn_ids.into_iter().map(|id| PastTurn { id, was_stopped }));
        self.ended.drain(..self.ended.len().saturating_sub(REMEMBERED));
    }

    /// Sends the call that starts the turn, which has been waiting in [`Phase::Clearing`].
    pub(super) fn request_turn(&mut self, cx: &mut Context) {
        let Some(turn) = &mut self.turn else { return };
        let Phase::Clearing { start, .. } = turn.enter(Phase::Reserved) else { return };
        if start.model.is_some() {
            (turn.model, self.model) = (start.model.clone(), start.model);
        }
        let call = cx.call(start.request, Waiter::Thread(self.address, Purpose::StartTurn(turn.key)));
        turn.enter(Phase::Requested { kind: start.kind, call, held: Default::default() });
        self.unwanted = None;
    }

    pub(super) fn on_start_reply(&mut self, key: TurnKey, reply: Result<&RawValue>, cx: &mut Context) {
        let id = reply.as_ref().ok().and_then(|reply| text_at(reply.get(), &["turn", "id"]));
        let is_new = id.as_ref().is_some_and(|id| !self.has_ended(id));
        let Some(turn) = self.live_turn(key) else {
            // The run was given up. Its turn is interrupted when it begins, and never taken for the next run's.
            let is_refusal = reply.is_err_and(|error| error.rpc().is_some());
            self.unwanted.take_if(|unwanted| unwanted.is_settled_by(key, is_refusal, id.is_some()));
            return self.remember_as_stopped(id);
        };
        let is_named = !matches!(turn.phase(), Phase::Requested { kind: TurnKind::Announced, .. });
        match reply {
            Err(refusal) if refusal.rpc().is_some() => turn.cut_off(&turn.stop_cause().cloned().unwrap_or(refusal), cx),
            Err(error) => self.give_up(error, cx),
            Ok(_) if is_named && !is_new => self.give_up(failure::protocol("it did not give the turn a new id"), cx),
            Ok(_) => {
                let Phase::Requested { kind, held, .. } = turn.enter(Phase::Reserved) else { return };
                turn.accept(kind, id.filter(|_| is_named), cx);
                self.note_endings_among(&held.lines);
                cx.released.extend(held.lines);
            }
        }
    }

    /// Notes the turns that ended in these frames, which were held until the current turn had an id. Codex may have
    /// started and finished a turn by itself in that time.
    pub(super) fn note_endings_among(&mut self, lines: &[String]) {
        let Some(own) = self.turn.as_ref().and_then(|turn| turn.id.clone()) else { return };
        let ended_by =
            |frame: Frame<'_>| frame.turn_id().filter(|_| matches!(Sign::of(&frame), Sign::Ending)).map(Into::into);
        self.remember_as_ended(lines.iter().filter_map(|line| ended_by(Frame::decode(line))).filter(|id| *id != own));
    }

    /// Tells whether a frame that names a turn is part of the current one. A turn may learn its id this way.
    pub(super) fn scope_of(&mut self, turn_id: &str, frame: &Frame<'_>, cx: &mut Context) -> Scope {
        match &self.turn {
            Some(turn) if turn.ending().is_some() => Scope::OtherTurn,
            Some(turn) if turn.id.as_deref() == Some(turn_id) => Scope::Turn,
            Some(_) if !self.has_ended(turn_id) => self.scope_of_unknown(turn_id, Sign::of(frame), cx),
            None if self.unwanted.as_ref().is_some_and(Unwanted::is_under_way) && !self.has_ended(turn_id) => {
                self.on_unwanted_turn(turn_id, Sign::of(frame), cx);
                Scope::OtherTurn
            }
            _ => Scope::OtherTurn,
        }
    }

    /// A frame may have named the turn that was under way when it was given up.
    fn on_unwanted_turn(&mut self, turn_id: &str, sign: Sign<'_>, cx: &mut Context) {
        match sign {
            Sign::Nothing => return,
            Sign::Ending => {}
            Sign::UserMessage(_) | Sign::Work => self.interrupt_stray(turn_id, cx),
        }
        self.unwanted = None;
        self.remember_as_stopped([turn_id.to_owned()]);
    }

    fn scope_of_unknown(&mut self, turn_id: &str, sign: Sign<'_>, cx: &mut Context) -> Scope {
        let Some(turn) = &mut self.turn else { return Scope::OtherTurn };
        let is_ours = match (turn.untaken_prompt(), sign) {
            (Some(prompt), Sign::UserMessage(content)) if texts(content).eq(prompt) => true,
            (Some(_), Sign::UserMessage(_) | Sign::Work) => {
                turn.on_other_turn(turn_id, cx);
                false
            }
            (Some(_), Sign::Ending) => {
                turn.on_other_turn_ended(turn_id, cx);
                self.remember_as_ended([turn_id.to_owned()]);
                return Scope::OtherTurn;
            }
            (None, _) if self.agent.is_some() => turn.id.is_none(),
            (_, sign) => matches!(turn.phase(), Phase::Unnamed) && !matches!(sign, Sign::Nothing),
        };
        if !is_ours {
            return Scope::OtherTurn;
        }
        if self.agent.is_some() {
            turn.id = Some(turn_id.to_owned());
        } else {
            turn.begin_unannounced(turn_id);
        }
        Scope::Turn
    }

    /// Stops a turn that has just begun by itself, if it may be one that was given up.
    pub(super) fn stop_if_unwanted(&mut self, cx: &mut Context) {
        if let Some(unwanted) = self.unwanted.take_if(|unwanted| unwanted.may_begin_now(cx)) {
            self.stop(unwanted.into_cause(), cx);
        }
        self.unwanted.take_if(|unwanted| unwanted.is_under_way());
    }

    /// Stops the turn if it has taken the prompt of a run that was given up.
    pub(super) fn on_user_message(&mut self, message: &[UserInput], cx: &mut Context) {
        if let Some(unwanted) = self.unwanted.take_if(|unwanted| unwanted.is_echoed_by(message)) {
            self.stop(unwanted.into_cause(), cx);
        }
    }

    /// Interrupts a turn whose ending has been reported, or will never be heard. It must not run unwatched.
    pub(super) fn interrupt_stray(&self, turn_id: &str, cx: &mut Context) {
        if cx.calls.len() < TOO_MANY_CALLS {
            self.send_interrupt(turn_id, cx);
        }
    }

    fn send_interrupt(&self, turn_id: &str, cx: &mut Context) {
        // The reply says nothing of the outcome, and before 0.177 it may never come.
        cx.call_urgently(&TurnInterruptParams::new(&*self.id, turn_id), Waiter::Nobody);
    }

    fn interrupt_if_due(&mut self, cx: &mut Context) {
        if let Some(turn_id) = self.turn.as_mut().and_then(Turn::take_interrupt) {
            self.send_interrupt(&turn_id, cx);
        }
    }

    pub(super) fn stop(&mut self, cause: Error, cx: &mut Context) {
        let Some(turn) = &mut self.turn else { return };
        let is_unsent = match turn.phase() {
            Phase::Reserved | Phase::Clearing { .. } => true,
            // A start that is still queued, or waits to be tried again, must not begin a turn that nobody wants.
            Phase::Requested { call, .. } => cx.calls.retract(*call),
            // The turn was cut off, and Codex is not to hear of it again.
            Phase::Ended(ending) if ending.report_by.is_none() => return,
            _ => false,
        };
        if is_unsent { turn.cut_off(&cause, cx) } else { turn.stop(cause, cx) }
    }

    /// Stops the turn, and ends it without waiting for Codex's word.
    pub(super) fn give_up(&mut self, cause: Error, cx: &mut Context) {
        self.stop(cause.clone(), cx);
        self.interrupt_if_due(cx);
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.ending().is_none()) else { return };
        self.unwanted = Unwanted::of(turn, &cause, cx).or(self.unwanted.take());
        turn.end(Status::Failed, Some(cause), None, cx);
    }

    /// Takes the ending that Codex reports, from `bytes` of JSON.
    pub(super) fn on_ending(&mut self, reported: &mut protocol::Turn, bytes: usize, cx: &mut Context) {
        if let Some(Err(unknown)) = self.turn.as_mut().map(|turn| turn.end_as_reported(reported, bytes, cx)) {
            self.give_up(unknown, cx);
        }
    }

    pub(super) fn look_up_turn(&self, cx: &mut Context) {
        let Some(turn) = &self.turn else { return };
        let mut latest = ThreadTurnsListParams::new(&*self.id);
        (latest.limit, latest.items_view) = (Some(1), Some(TurnItemsView::Full));
        cx.call_urgently(&latest, self.waiter(Purpose::LookUpTurn(turn.key)));
    }

    /// Compares the current turn with the latest that Codex has stored. Returns whether that showed it to have begun.
    pub(super) fn on_stored_turn(
        &mut self,
        stored: Option<&mut protocol::Turn>,
        bytes: usize,
        cx: &mut Context,
    ) -> bool {
        let is_unknown = stored.as_ref().is_some_and(|stored| !self.has_ended(&stored.id));
        let Some(turn) = &mut self.turn else { return false };
        let is_ours = |stored: &protocol::Turn| turn.id.as_ref().map_or(self.agent.is_some(), |id| *id == stored.id);
        let hope = match stored.map(|stored| (is_ours(stored), stored.status == TurnStatus::InProgress, stored)) {
            Some((true, false, stored)) => turn.end_as_reported(stored, bytes, cx),
            Some((true, true, stored)) if turn.id.is_none() => {
                turn.begin(&stored.id);
                return true;
            }
            Some((false, true, stored)) if is_unknown && turn.untaken_prompt().is_some() => {
                turn.on_other_turn(&stored.id, cx);
                Ok(())
            }
            other => turn.on_no_stored_ending(matches!(other, Some((true, ..))), cx),
        };
        if let Err(cause) = hope {
            self.give_up(cause, cx);
        }
        false
    }

    /// Sends the interrupt, or acts on a deadline, if either is due.
    pub(super) fn advance(&mut self, cx: &mut Context) {
        self.interrupt_if_due(cx);
        match self.turn.as_mut().and_then(|turn| turn.due(cx)) {
            Some(Due::GiveUp(cause)) => self.give_up(cause, cx),
            Some(Due::LookUp) => self.look_up_turn(cx),
            None => {}
        }
    }

    pub(super) fn on_item_started(&mut self, item: &Arc<ThreadItem>) {
        self.items.start(item);
        if matches!(**item, ThreadItem::CommandExecution(_)) {
            self.commands.on_started(self.sandbox);
        }
    }

    /// Ends the thread's commands. Returns false if this connection has no way to.
    pub(super) fn end_commands(&mut self, cx: &mut Context) -> bool {
        let waiter = self.waiter(Purpose::EndCommands);
        self.commands.end(&self.id, waiter, cx)
    }

    /// Removes the turn, which has ended.
    pub(super) fn take_turn(&mut self) -> Option<Turn> {
        let turn = self.turn.take()?;
        let second_id =
            turn.ending().and_then(|ending| ending.interrupt_id.clone()).filter(|id| Some(id) != turn.id.as_ref());
        self.remember(turn.id.clone().into_iter().chain(second_id), turn.is_stopping());
        self.last_turn_was_stopped |= turn.is_stopping();
        self.items.end_turn();
        Some(turn)
    }

    /// Removes a turn that turned out not to exist, and returns the frames that it held.
    pub(super) fn forget_turn(&mut self) -> Option<(Turn, Vec<String>)> {
        let mut turn = self.turn.take()?;
        let held = turn.held().map(|held| mem::take(&mut held.lines)).unwrap_or_default();
        Some((turn, held))
    }
}

/// What a frame shows about the turn that it names.
enum Sign<'a> {
    UserMessage(&'a [UserInput]),
    Work,
    Ending,
    /// Codex sends such frames also for turns that are long over: usage, and what background commands do.
    Nothing,
}

impl<'a> Sign<'a> {
    fn of(frame: &'a Frame<'_>) -> Self {
        use ServerNotification::{ItemCompleted, ItemStarted, TurnCompleted, TurnStarted};
        let of_item = |item: &'a ThreadItem, otherwise| match item {
            ThreadItem::UserMessage(message) => Self::UserMessage(&message.content),
            ThreadItem::AgentMessage(_) => Self::Work,
            ThreadItem::SubAgentActivity(_) => Self::Nothing,
            _ => otherwise,
        };
        match frame {
            Frame::Delta(delta) if delta.kind != DeltaKind::Output => Self::Work,
            Frame::Request(..) => Self::Work,
            Frame::Notification(notification) => match &**notification {
                TurnStarted(_) => Self::Work,
                TurnCompleted(_) => Self::Ending,
                ItemStarted(started) => of_item(&started.item, Self::Work),
                ItemCompleted(completed) => of_item(&completed.item, Self::Nothing),
                _ => Self::Nothing,
            },
            _ => Self::Nothing,
        }
    }
}
