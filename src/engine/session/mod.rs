//! The state of one session: its thread, its sub-agents' threads, its run and its open requests.

mod agents;
mod frames;
mod items;
mod rejoin;
mod requests;
mod resting;
mod run;
mod steering;
mod tally;
mod turn;

use std::{
    collections::{HashSet, VecDeque},
    mem,
    path::PathBuf,
    sync::{Arc, Weak},
};

use serde_json::value::RawValue;
use tokio::sync::oneshot;

use self::{
    items::OpenItems, rejoin::Work, requests::OpenRequest, resting::Resting, run::Run, tally::Meter, turn::Turn,
};
pub(crate) use self::{
    requests::not_parked,
    run::{Bounds, Kickoff, Progress, Reservation, RunKey, RunPlan, Watched},
    steering::cannot_steer,
    turn::TurnKind,
};
use super::{
    context::{Context, SessionKey, Waiter},
    judge::Judge,
    subscribers::Subscribers,
};
use crate::{
    Error, Event, Result, Sandbox,
    driver::trace::Trace,
    policy::{Agent, Reach},
    protocol::{ThreadBackgroundTerminalsCleanParams, ThreadUnsubscribeParams},
};

/// The place of the session's own thread among its threads. The rest are sub-agents', each after its parent.
const OWN: usize = 0;

/// What a session needs to know before its thread exists.
pub(crate) struct Opening {
    pub(crate) judge: Weak<Judge>,
    pub(crate) cwd: PathBuf,
    pub(crate) reach: Reach,
    pub(crate) trace: Trace,
    /// The thread may have sub-agents at work already.
    pub(crate) resumed: bool,
}

pub(crate) struct Session {
    key: SessionKey,
    setup: Opening,
    stage: Stage,
    /// It was closed in the middle of another client's turn, which it must neither answer nor stop.
    bystander: bool,
    threads: Vec<Thread>,
    /// It has seen the model address a sub-agent.
    has_delegated: bool,
    /// Present exactly when the session's own thread has a turn.
    run: Option<Run>,
    requests: Vec<OpenRequest>,
    resting: Resting,
    /// Host tools that are allowed for the session.
    grants: HashSet<String>,
    pub(crate) subscribers: Subscribers,
    /// Dropped with the session, which is the signal.
    pub(crate) on_closed: Vec<oneshot::Sender<()>>,
    pub(crate) touched: bool,
}

enum Stage {
    /// The settings in force have not been checked, so no request is decided yet.
    Unchecked,
    Open,
    /// Its turns are being stopped.
    Stopping(Error),
    /// Its threads are being let go, and so many replies are due.
    Releasing(usize),
}

struct Thread {
    id: Arc<str>,
    agent: Option<Arc<Agent>>,
    parent: Option<usize>,
    turn: Option<Turn>,
    /// The latest turns that are over, so that their late frames are never taken for a newer turn's.
    ended: VecDeque<String>,
    /// Set when we gave up on a turn before learning its id. If it shows up after all, it is interrupted.
    unwanted: Option<Error>,
    /// Its latest turn was stopped, so none of its sub-agents may work, even one that is announced later.
    halted: bool,
    items: OpenItems,
    meter: Meter,
    /// A command has run since the last clean-up, and may still be running.
    has_commands: bool,
    /// A sub-agent from before this client arrived, of which Codex reports only the status.
    unsubscribed: bool,
    /// That of its latest turn, if it is known. A sub-agent keeps the one that it was spawned with.
    sandbox: Option<Sandbox>,
}

impl Thread {
    fn new(id: Arc<str>, agent: Option<Agent>, parent: Option<usize>) -> Self {
        let (turn, ended, unwanted, halted, items, meter, has_commands, unsubscribed) = Default::default();
        let agent = agent.map(Arc::new);
        Self {
            id,
            agent,
            parent,
            turn,
            ended,
            unwanted,
            halted,
            items,
            meter,
            has_commands,
            unsubscribed,
            sandbox: None,
        }
    }

    fn begin(&mut self, turn: Turn) -> &mut Turn {
        self.halted = false;
        self.turn.insert(turn)
    }
}

/// Why a session sent a request.
pub(crate) enum Purpose {
    /// To start this turn.
    Start(u64),
    /// To read what Codex has stored of this turn.
    Lookup(u64),
    /// To end the commands that this turn left running.
    Clean(u64),
    Steer(u64, oneshot::Sender<Result<()>>),
    /// To learn the name of the sub-agent at this place, with so many tries left.
    Name(usize, u8),
    EarlierAgents,
    /// To subscribe to the sub-agent at this place.
    Rejoin(usize, Work),
    Release,
}

/// Where an event goes.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    /// The run, if there is one; else the session's subscribers.
    Run,
    Session,
}

impl Session {
    pub(crate) fn new(key: SessionKey, thread_id: Arc<str>, setup: Opening, cx: &mut Context) -> Self {
        let mut session = Self {
            key,
            setup,
            stage: Stage::Unchecked,
            bystander: false,
            threads: Vec::new(),
            has_delegated: false,
            run: None,
            requests: Vec::new(),
            resting: Resting::default(),
            grants: HashSet::new(),
            subscribers: Subscribers::default(),
            on_closed: Vec::new(),
            touched: false,
        };
        session.setup.trace.opened(&thread_id);
        session.add_thread(Thread::new(thread_id, None, None), cx);
        session
    }

    fn add_thread(&mut self, thread: Thread, cx: &mut Context) -> usize {
        cx.routes.insert((*thread.id).into(), self.key);
        cx.newly_routed.push((*thread.id).into());
        self.threads.push(thread);
        self.threads.len() - 1
    }

    /// The settings in force are the right ones: from now on, requests go to the policy.
    pub(crate) fn activate(&mut self, cx: &mut Context) {
        if matches!(self.stage, Stage::Unchecked) {
            self.stage = Stage::Open;
            (0..self.requests.len()).for_each(|request| self.ask_policy(request, cx));
            if self.setup.resumed {
                self.list_earlier_agents(None, cx);
            }
        }
    }

    pub(crate) fn thread_ids(&self) -> impl Iterator<Item = &str> {
        self.threads.iter().map(|thread| &*thread.id)
    }

    fn place_of(&self, thread_id: &str) -> Option<usize> {
        self.threads.iter().position(|thread| *thread.id == *thread_id)
    }

    fn waiter(&self, purpose: Purpose) -> Waiter {
        Waiter::Session(self.key, purpose)
    }

    pub(crate) fn on_reply(&mut self, purpose: Purpose, reply: Result<&RawValue>, cx: &mut Context) {
        match purpose {
            Purpose::Start(serial) => self.on_start_reply(serial, reply, cx),
            Purpose::Lookup(serial) => self.on_stored_turn(serial, reply, cx),
            Purpose::Clean(serial) => self.on_cleaned(serial),
            Purpose::Steer(serial, replier) => _ = replier.send(self.on_steer_reply(serial, reply)),
            Purpose::Name(place, tries) => self.on_agent_name(place, tries, reply, cx),
            Purpose::EarlierAgents => self.on_earlier_agents(reply, cx),
            Purpose::Rejoin(place, work) => self.on_rejoined(place, work, reply, cx),
            Purpose::Release => {
                if let Stage::Releasing(due) = &mut self.stage {
                    *due -= 1;
                }
            }
        }
    }

    /// Does whatever is due. Safe to call at any time, and called after every change.
    pub(crate) fn advance(&mut self, cx: &mut Context) {
        self.watch_run(cx);
        self.spread_stops(cx);
        // Sub-agents first: a run that is being stopped waits for them.
        (0..self.threads.len()).rev().for_each(|place| self.advance_turn(place, cx));
        self.publish_progress(cx);
        self.rest(cx);
        if matches!(self.stage, Stage::Stopping(_)) && self.threads.iter().all(|thread| thread.turn.is_none()) {
            self.release(cx);
        }
    }

    pub(crate) fn close(&mut self, cause: Error, cx: &mut Context) {
        if self.is_closing() {
            return;
        }
        // A turn that was under way when we arrived, and that nobody here took over, is another client's to stop.
        if self.run.as_ref().is_some_and(Run::is_foreign) {
            self.bystander = true;
            self.threads.iter_mut().for_each(|thread| thread.has_commands = false);
            self.end(&cause, cx);
        }
        self.stage = Stage::Stopping(cause);
    }

    fn release(&mut self, cx: &mut Context) {
        self.close_requests(|_| true, cx);
        // A subscription that waits to be tried again would outlast the unsubscribe.
        cx.calls.retract(&|waiter| matches!(waiter, Waiter::Session(key, Purpose::Rejoin(..)) if *key == self.key));
        let mut due = 0;
        for place in (0..self.threads.len()).rev() {
            if self.threads[place].has_commands {
                due += usize::from(self.clean(place, Purpose::Release, cx));
            }
            cx.control(&ThreadUnsubscribeParams::new(&*self.threads[place].id), self.waiter(Purpose::Release));
            due += 1;
        }
        self.stage = Stage::Releasing(due);
    }

    /// Ends a thread's commands, which outlive an interrupt. Returns whether a reply is due.
    fn clean(&mut self, place: usize, purpose: Purpose, cx: &mut Context) -> bool {
        self.threads[place].has_commands = false;
        if cx.traits.experimental {
            cx.control(&ThreadBackgroundTerminalsCleanParams::new(&*self.threads[place].id), self.waiter(purpose));
        }
        cx.traits.experimental
    }

    /// Ends everything on our side, and tells Codex nothing.
    pub(crate) fn end(&mut self, cause: &Error, cx: &mut Context) {
        self.forget_requests(cx);
        for place in (0..self.threads.len()).rev() {
            self.cut_off(place, cause, cx);
        }
        self.subscribers.end(cause);
    }

    pub(crate) fn is_closing(&self) -> bool {
        matches!(self.stage, Stage::Stopping(_) | Stage::Releasing(_))
    }

    pub(crate) fn is_stopping(&self) -> bool {
        matches!(self.stage, Stage::Stopping(_))
    }

    fn is_releasing(&self) -> bool {
        matches!(self.stage, Stage::Releasing(_))
    }

    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.stage, Stage::Releasing(0))
    }

    fn emit(&mut self, place: usize, audience: Audience, event: Event, cx: &mut Context) {
        let event = event.of(self.threads[place].agent.as_ref());
        self.setup.trace.observe(&event);
        let bytes = mem::take(&mut cx.frame_bytes);
        let run = self.run.as_mut().filter(|_| audience == Audience::Run);
        if run.as_ref().is_none_or(|run| run.is_shared()) {
            self.subscribers.push(&event, bytes);
        }
        if let Some(backlog) = run.and_then(Run::backlog) {
            backlog.push(event, bytes);
        }
    }

    pub(crate) fn tell_run(&mut self, event: &Event, cx: &mut Context) {
        if self.run.is_some() {
            self.emit(OWN, Audience::Run, event.clone(), cx);
        }
    }

    pub(crate) fn deliver(&mut self, cx: &mut Context) {
        if self.deliver_run(cx) {
            self.advance(cx);
            self.deliver_run(cx);
        }
        self.subscribers.deliver(cx.limits.max_backlog_bytes);
    }
}
