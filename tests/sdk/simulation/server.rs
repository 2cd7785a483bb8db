//! The model of Codex: how it serves the client's calls and takes its answers, each after a delay of its own.

use std::{collections::BTreeMap, future::poll_fn, pin::pin, task::Poll, task::Waker, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{
    ledger::{Cause, Thread, place},
    turns::STRAY,
    wire::Cargo,
    world::{Sim, World},
};
use crate::limits::stub::{opened, routine_result};

/// More refusals than this could use up a call's deadline.
const MOST_OVERLOADS: u8 = 4;

pub(super) enum Chore {
    Serve(Value),
    Send(String, Cargo),
    Step(usize),
    Interrupt(usize),
    /// Output of a command that outlived its turn.
    Linger(usize),
    BeginUnasked(usize),
}

#[derive(Default)]
pub(super) struct Agenda {
    chores: BTreeMap<(Instant, u64), Chore>,
    added: u64,
    overloads: u8,
    server: Option<Waker>,
}

impl Agenda {
    fn add(&mut self, due: Instant, chore: Chore) {
        self.added += 1;
        self.chores.insert((due, self.added), chore);
        self.server.take().into_iter().for_each(Waker::wake);
    }
}

pub(super) async fn serve(sim: Sim) {
    let mut alarm = pin!(sleep_until(Instant::now()));
    poll_fn(|cx| {
        let mut world = sim.world();
        while let Some(next) = world.agenda.chores.first_entry() {
            let due = next.key().0;
            if due > Instant::now() {
                if alarm.deadline() != due {
                    alarm.as_mut().reset(due);
                }
                _ = alarm.as_mut().poll(cx);
                break;
            }
            let chore = next.remove();
            world.perform(chore);
            if world.one_in(4) {
                cx.waker().wake_by_ref();
                break;
            }
        }
        world.agenda.server = Some(cx.waker().clone());
        Poll::Pending
    })
    .await
}

impl World {
    fn soon(&mut self) -> Instant {
        let millis = match self.dice.u8(..16) {
            0 if self.weather.slow => self.dice.choice([4_000, 15_000, 70_000]).unwrap(),
            0..4 => self.dice.u64(..20),
            _ => 0,
        };
        Instant::now() + Duration::from_millis(millis)
    }

    pub(super) fn next(&mut self, chore: Chore) {
        let due = self.soon();
        self.agenda.add(due, chore);
    }

    pub(super) fn later(&mut self, chore: Chore) {
        let due = Instant::now() + Duration::from_millis(self.dice.u64(..40));
        self.agenda.add(due, chore);
    }

    /// The server notices that the connection is gone. Or it was the server that went, with every turn.
    pub(super) fn lose_client(&mut self) {
        self.agenda.chores.retain(|_, chore| !matches!(chore, Chore::Serve(_) | Chore::Send(..)));
        self.ledger.threads.iter_mut().for_each(|thread| thread.subscribed = false);
        if self.one_in(4) {
            self.note(format_args!("the server restarts"));
            (0..self.ledger.turns.len()).for_each(|turn| self.end(turn, "interrupted"));
        }
    }

    fn perform(&mut self, chore: Chore) {
        match chore {
            Chore::Serve(call) => self.serve(&call),
            Chore::Send(line, cargo) => self.send(line, cargo),
            Chore::Step(turn) => self.step(turn),
            Chore::Interrupt(turn) => self.end(turn, "interrupted"),
            Chore::Linger(turn) => self.say(turn),
            Chore::BeginUnasked(thread) => {
                if self.ledger.threads[thread].subscribed && self.ledger.live_turn(thread).is_none() {
                    let turn = self.accept(thread, Cause::Unasked);
                    self.begin(turn);
                }
            }
        }
    }

    pub(super) fn receive(&mut self, line: &[u8]) {
        self.note(format_args!("-> {}", line.escape_ascii()));
        let Ok(frame) = serde_json::from_slice::<Value>(line) else {
            return self.require(false, || "the client sent a line that is not JSON".into());
        };
        let Some(id) = frame["id"].as_u64() else { return };
        if frame["method"].is_null() {
            return self.take_answer(id as usize, &frame["result"]);
        }
        if let Some(run) = frame["params"]["input"][0]["text"].as_str().filter(|_| frame["method"] == "turn/start") {
            let is_wanted = self.ledger.runs[place(run)].left_at.is_none_or(|at| at == Instant::now());
            self.require(is_wanted, || format!("the prompt of {run} was sent after its user had left"));
        }
        if self.agenda.overloads < MOST_OVERLOADS && self.one_in(25) {
            self.agenda.overloads += 1;
            let refusal = format!(r#"{{"id":{id},"error":{{"code":-32001,"message":"Server overloaded"}}}}"#);
            return self.send(refusal, Cargo::Other);
        }
        let mut due = self.soon();
        if let Some(thread) = frame["params"]["threadId"].as_str().filter(|&thread| thread != STRAY) {
            let Thread { busy_until, was_described_late, .. } = &mut self.ledger.threads[place(thread)];
            due = *busy_until.insert(busy_until.map_or(due, |until| until.max(due)));
            *was_described_late |= frame["method"] == "thread/read" && due > Instant::now() + Duration::from_mins(1);
        }
        self.agenda.add(due, Chore::Serve(frame));
    }

    fn serve(&mut self, call: &Value) {
        let (id, method, params) = (&call["id"], call["method"].as_str().unwrap(), &call["params"]);
        let result = match params["threadId"].as_str() {
            Some(STRAY) => Err("thread not loaded"),
            Some(thread) => self.serve_thread(place(thread), method, params),
            None => Ok(self.serve_client(method, params)),
        };
        let reply = match result {
            Ok(result) => format!(r#"{{"id":{id},"result":{result}}}"#),
            Err(message) => format!(r#"{{"id":{id},"error":{{"code":-32600,"message":"{message}"}}}}"#),
        };
        // A turn's frames may overtake the reply that names it.
        if method.starts_with("turn/") || method.ends_with("/start") {
            self.next(Chore::Send(reply, Cargo::Other));
        } else {
            self.send(reply, Cargo::Other);
        }
        if method == "thread/resume" {
            self.ask_again(place(params["threadId"].as_str().unwrap()));
        }
    }

    fn serve_client(&mut self, method: &str, params: &Value) -> String {
        match method {
            "thread/list" => {
                let ancestor = place(params["ancestorThreadId"].as_str().unwrap());
                let below = (0..self.ledger.threads.len()).filter(|&it| it != ancestor && self.top(it) == ancestor);
                format!(
                    r#"{{"data":[{}]}}"#,
                    Vec::from_iter(below.map(|thread| self.describe_thread(thread))).join(",")
                )
            }
            "echo" => params.to_string(),
            "thread/start" => {
                let thread = self.add_thread(place(params["cwd"].as_str().unwrap()));
                self.open(thread, params)
            }
            _ => routine_result(method).unwrap_or_else(|| panic!("the model of Codex has no method {method}")).into(),
        }
    }

    fn serve_thread(&mut self, thread: usize, method: &str, params: &Value) -> Result<String, &'static str> {
        let live = self.ledger.live_turn(thread);
        match method {
            "thread/resume" => {
                self.ledger.threads[thread].is_shared |= live.is_some();
                return Ok(self.open(thread, params));
            }
            "turn/start" => return Ok(self.start(thread, Cause::Prompt, &params["input"][0]["text"])),
            "review/start" => return Ok(self.start(thread, Cause::Review, &params["target"]["instructions"])),
            "thread/compact/start" => _ = self.start(thread, Cause::Compaction, &Value::Null),
            "turn/interrupt" => {
                let named = |&turn: &usize| self.ledger.turns[turn].begun && params["turnId"] == self.live_id(turn);
                self.next(Chore::Interrupt(live.filter(named).ok_or("no active turn to interrupt")?));
            }
            "turn/steer" => _ = live.ok_or("no active turn to steer")?,
            "thread/read" => {
                self.ledger.threads[thread].was_looked_up = true;
                return Ok(format!(r#"{{"thread":{}}}"#, self.describe_thread(thread)));
            }
            "thread/turns/list" => {
                let latest = self.ledger.threads[thread].latest_turn.map(|turn| self.describe(turn));
                return Ok(format!(r#"{{"data":[{}]}}"#, latest.unwrap_or_default()));
            }
            "thread/unsubscribe" => {
                let is_ours = |&turn: &usize| {
                    let root = self.ledger.root(turn);
                    self.ledger.turns[root].cause != Cause::Unasked && !self.ledger.thread_of(root).is_shared
                };
                let left_running = live.filter(is_ours).filter(|_| self.is_reliable());
                self.require(left_running.is_none(), || format!("thread {thread} was let go in mid-turn"));
                self.ledger.threads[thread].subscribed = false;
            }
            "thread/archive" => {
                let is_idle = live.is_none() || !self.is_reliable();
                self.require(is_idle, || format!("thread {thread} was unloaded in mid-turn"));
            }
            "thread/unarchive" | "thread/settings/update" | "thread/backgroundTerminals/clean" => {}
            _ => panic!("the model of Codex has no method {method}"),
        }
        Ok("{}".into())
    }

    pub(super) fn add_thread(&mut self, user: usize) -> usize {
        self.ledger.threads.push(Thread { user, ..Thread::default() });
        self.ledger.threads.len() - 1
    }

    fn open(&mut self, thread: usize, params: &Value) -> String {
        self.ledger.threads[thread].subscribed = true;
        opened(&format!("T{thread}"), params, self.status(thread))
    }

    fn status(&self, thread: usize) -> &'static str {
        self.ledger.live_turn(thread).map_or(r#"{"type":"idle"}"#, |_| r#"{"type":"active","activeFlags":[]}"#)
    }

    /// The session's own thread that this one is, or descends from.
    fn top(&self, thread: usize) -> usize {
        self.ledger.threads[thread].parent.map_or(thread, |turn| self.ledger.turns[self.ledger.root(turn)].thread)
    }

    fn describe_thread(&self, thread: usize) -> String {
        let parent = self.ledger.threads[thread].parent.map(|turn| format!("T{}", self.ledger.turns[turn].thread));
        let (parent, top, status) = (Value::from(parent), self.top(thread), self.status(thread));
        let ids = format!(r#""id":"T{thread}","parentThreadId":{parent},"sessionId":"T{top}""#);
        format!(r#"{{{ids},"status":{status},"source":"vscode","cwd":"/","modelProvider":"p"}}"#)
    }

    /// On a busy thread a prompt is a silent steer, and anything else interrupts the turn.
    fn start(&mut self, thread: usize, cause: Cause, prompt: &Value) -> String {
        let is_deaf = self.is_reliable() && !self.ledger.threads[thread].subscribed;
        self.require(!is_deaf, || format!("a turn was started on thread {thread}, which the client had let go"));
        let turn = match self.ledger.live_turn(thread) {
            Some(live) if cause == Cause::Prompt => {
                self.ledger.turns[live].joined = true;
                live
            }
            live => {
                live.into_iter().for_each(|live| self.end(live, "interrupted"));
                self.accept(thread, cause)
            }
        };
        let is_repeat =
            prompt.as_str().is_some_and(|run| self.ledger.turns.iter().any(|it| it.runs.contains(&place(run))));
        self.require(!is_repeat, || format!("the prompt {prompt} was sent twice"));
        self.ledger.turns[turn].runs.extend(prompt.as_str().map(place));
        format!(r#"{{"turn":{}}}"#, self.describe(turn))
    }
}
