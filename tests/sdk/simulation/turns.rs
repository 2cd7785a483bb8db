//! The model of Codex: the random steps of a turn.

use serde_json::Value;

use super::{
    ledger::{Asked, Cause, Ending, Turn, Wish},
    server::Chore,
    wire::Cargo,
    world::World,
};

/// The thread of the requests that belong to nobody.
pub(super) const STRAY: &str = "stray";

impl World {
    pub(super) fn accept(&mut self, thread: usize, cause: Cause) -> usize {
        let (turn, steps_left) = (self.ledger.turns.len(), self.dice.u8(..7));
        self.ledger.turns.push(Turn { thread, cause, steps_left, ..Turn::default() });
        self.ledger.threads[thread].latest_turn = Some(turn);
        self.next(Chore::Step(turn));
        turn
    }

    pub(super) fn begin(&mut self, turn: usize) {
        self.ledger.turns[turn].begun = true;
        let started = format!(r#""turn":{{"id":"{}","status":"inProgress"}}"#, self.live_id(turn));
        self.notify(turn, "turn/started", &started, Cargo::Other);
    }

    /// The id that interrupts a turn. A review has a second one for that.
    pub(super) fn live_id(&self, turn: usize) -> String {
        format!("{}{turn}", if self.ledger.turns[turn].cause == Cause::Review { 'r' } else { 't' })
    }

    pub(super) fn describe(&self, turn: usize) -> String {
        let status = self.ledger.turns[turn].ending.map_or("inProgress", |ending| ending.status);
        let answer = format!(r#"{{"type":"agentMessage","id":"answer","text":"answer{turn}"}}"#);
        format!(
            r#"{{"id":"t{turn}","status":"{status}","items":[{}]}}"#,
            if status == "completed" { &answer } else { "" }
        )
    }

    pub(super) fn step(&mut self, turn: usize) {
        let Turn { begun, steps_left, ending, .. } = self.ledger.turns[turn];
        if ending.is_some() {
            return;
        }
        self.announce(turn);
        if !begun {
            self.begin(turn);
        } else if steps_left > 0 {
            self.ledger.turns[turn].steps_left -= 1;
            self.work(turn);
        } else if !self.ledger.open_requests(turn).is_empty() {
            self.ledger.turns[turn].waits_for_answers = true;
            return;
        } else {
            return match self.dice.u8(..16) {
                0 => self.ledger.turns[turn].hangs = true,
                1 => self.end(turn, "failed"),
                2 => self.end(turn, "interrupted"),
                _ => self.end(turn, "completed"),
            };
        }
        self.next(Chore::Step(turn));
    }

    fn work(&mut self, turn: usize) {
        let is_own_idea = self.ledger.turns[turn].cause == Cause::Unasked && !self.ledger.thread_of(turn).is_shared;
        let may_spawn = !is_own_idea && (self.ledger.thread_of(turn).parent.is_none() || self.one_in(4));
        match self.dice.u8(..24) {
            0..4 => self.ask(turn, Wish::Command),
            4..6 => self.ask(turn, Wish::Tool),
            6 => {
                let wish = if self.dice.bool() { Wish::Novelty } else { Wish::Stray };
                self.ask(turn, wish);
            }
            7 | 8 => self.ledger.open_requests(turn).into_iter().take(1).for_each(|request| self.withdraw(request)),
            9 | 10 if may_spawn => self.spawn(turn),
            11 => {
                let error = format!(r#""turnId":"t{turn}","willRetry":true,"error":{{"message":"Reconnecting"}}"#);
                self.notify(turn, "error", &error, Cargo::Other);
            }
            _ => self.say(turn),
        }
    }

    pub(super) fn say(&mut self, turn: usize) {
        let mark = self.ledger.marks.len();
        self.ledger.marks.push(turn);
        let (method, member) = match self.dice.u8(..4) {
            0 => ("turn/diff/updated", r#""diff""#),
            1 => ("item/commandExecution/outputDelta", r#""itemId":"command","delta""#),
            _ => ("item/agentMessage/delta", r#""itemId":"message","delta""#),
        };
        self.notify(turn, method, &format!(r#""turnId":"t{turn}",{member}:"é{mark}""#), Cargo::Mark(mark));
    }

    /// The sub-agent may speak, ask and even finish before its parent's next step announces it.
    fn spawn(&mut self, parent: usize) {
        let thread = self.add_thread(self.ledger.thread_of(parent).user);
        self.ledger.threads[thread].subscribed = self.ledger.thread_of(parent).subscribed;
        self.ledger.threads[thread].parent = Some(parent);
        self.ledger.turns[parent].unannounced = Some(thread);
        self.accept(thread, Cause::Spawn);
    }

    fn announce(&mut self, parent: usize) {
        let Some(thread) = self.ledger.turns[parent].unannounced.take() else { return };
        let agent = format!(r#""id":"spawn{thread}","agentThreadId":"T{thread}","agentPath":"/root/kid""#);
        let item = format!(r#""turnId":"t{parent}","item":{{"type":"subAgentActivity","kind":"started",{agent}}}"#);
        self.notify(parent, "item/completed", &item, Cargo::Other);
    }

    fn ask(&mut self, turn: usize, wish: Wish) {
        self.ledger.requests.push(Asked { turn, wish, ..Asked::default() });
        self.send_request(self.ledger.requests.len() - 1);
    }

    /// A resume repeats the requests that are open.
    pub(super) fn ask_again(&mut self, thread: usize) {
        let open = self.ledger.live_turn(thread).map(|turn| self.ledger.open_requests(turn));
        open.into_iter().flatten().for_each(|request| self.send_request(request));
    }

    fn send_request(&mut self, request: usize) {
        let Asked { turn, wish, .. } = self.ledger.requests[request];
        let (method, details) = match wish {
            Wish::Command | Wish::Stray => {
                ("item/commandExecution/requestApproval", format!(r#""itemId":"i{request}""#))
            }
            Wish::Tool => ("item/tool/call", format!(r#""callId":"c{request}","tool":"work","arguments":{request}"#)),
            Wish::Novelty => ("item/novelty/request", r#""itemId":"i""#.into()),
        };
        let params = format!(r#""threadId":"{}","turnId":"t{turn}",{details}"#, self.asker(request));
        if self.ledger.thread_of(turn).subscribed {
            self.send(
                format!(r#"{{"id":{request},"method":"{method}","params":{{{params}}}}}"#),
                Cargo::Request(request),
            );
        }
    }

    fn asker(&self, request: usize) -> String {
        let Asked { turn, wish, .. } = self.ledger.requests[request];
        if wish == Wish::Stray { STRAY.into() } else { format!("T{}", self.ledger.turns[turn].thread) }
    }

    /// Codex says nothing when it loses interest in a host tool's call, so that one still needs its answer.
    fn withdraw(&mut self, request: usize) {
        let Asked { turn, wish, .. } = self.ledger.requests[request];
        if wish != Wish::Tool && self.ledger.thread_of(turn).subscribed {
            self.ledger.requests[request].withdrawn = true;
            let params = format!(r#""threadId":"{}","requestId":{request}"#, self.asker(request));
            self.send(format!(r#"{{"method":"serverRequest/resolved","params":{{{params}}}}}"#), Cargo::Other);
        }
    }

    pub(super) fn take_answer(&mut self, request: usize, result: &Value) {
        let decision = result["decision"].as_str().unwrap_or_default();
        let grants = decision.starts_with("accept") || result["success"] == true;
        let is_rightful = !grants || self.ledger.is_granted(request);
        self.require(is_rightful, || format!("request {request} was granted, and nobody had granted it"));

        let asked = &mut self.ledger.requests[request];
        let turn = asked.turn;
        let is_awaited = asked.is_open() && self.ledger.turns[turn].ending.is_none();
        asked.answers += 1;
        asked.declined |= is_awaited && asked.wish == Wish::Command && decision == "decline";
        if is_awaited && decision == "cancel" {
            self.end(turn, "interrupted");
        } else if is_awaited && std::mem::take(&mut self.ledger.turns[turn].waits_for_answers) {
            self.next(Chore::Step(turn));
        }
    }

    pub(super) fn end(&mut self, turn: usize, status: &'static str) {
        if self.ledger.turns[turn].ending.is_some() {
            return;
        }
        self.announce(turn);
        self.ledger.turns[turn].ending = Some(Ending { status, next_mark: self.ledger.marks.len() });
        self.notify(turn, "thread/status/changed", r#""status":{"type":"idle"}"#, Cargo::Other);
        self.notify(turn, "turn/completed", &format!(r#""turn":{}"#, self.describe(turn)), Cargo::Other);
        self.ledger.open_requests(turn).into_iter().for_each(|request| self.withdraw(request));
        if self.one_in(5) {
            self.later(Chore::Linger(turn));
        }
        if self.weather.restless && self.ledger.thread_of(turn).parent.is_none() && self.one_in(2) {
            self.next(Chore::BeginUnasked(self.ledger.turns[turn].thread));
        }
    }

    fn notify(&mut self, turn: usize, method: &str, members: &str, cargo: Cargo) {
        let thread = self.ledger.turns[turn].thread;
        if self.ledger.threads[thread].subscribed {
            self.send(format!(r#"{{"method":"{method}","params":{{"threadId":"T{thread}",{members}}}}}"#), cargo);
        }
    }
}
