//! Races, played against the engine itself: no runtime, no transport, and time moves when a test says so.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;
use crate::{
    Decision, Outcome, Sandbox, Status,
    policy::{Reach, Ruling},
    rpc::frame::Frame,
};

mod giving_up;
mod shared_server;

const MAX_LINE_BYTES: usize = 1000;

/// An engine with one session, on the thread `t`.
struct Rig {
    engine: Engine,
    session: SessionKey,
    now: Instant,
    /// The latest call of each method is answered from here.
    calls: Vec<Value>,
    effects: Vec<Effect>,
}

impl Rig {
    fn new() -> Self {
        Self::on(
            Peer { experimental: true, spawned: true, max_line_bytes: usize::MAX, ..Peer::default() },
            <_>::default(),
        )
    }

    /// On a server that has other clients, and takes short lines only.
    fn on_a_shared_server(limits: Limits) -> Self {
        Self::on(Peer { experimental: true, max_line_bytes: MAX_LINE_BYTES, ..Peer::default() }, limits)
    }

    fn on(peer: Peer, limits: Limits) -> Self {
        let now = Instant::now();
        let mut engine = Engine::new(limits, peer, 7, now);
        let (session, _) = engine.open(Outgoing::new("thread/start", &json!({})).unwrap(), opening(None)).unwrap();
        let mut rig = Self { engine, session, now, calls: Vec::new(), effects: Vec::new() };
        assert_eq!(rig.sent(), ["thread/start"]);
        rig.notifies("warning", json!({"message": "early"}));
        rig.replies("thread/start", json!({"thread": {"id": "t"}}));
        rig.with(|session, cx| session.activate(cx));
        rig
    }

    /// Opens another session, on a thread that is at work. Its turn is yet to be looked up.
    fn resumes_active(&mut self, thread: &str) -> SessionKey {
        let resume = Outgoing::new("thread/resume", &json!({})).unwrap();
        let (session, _) = self.engine.open(resume, opening(Some(thread))).unwrap();
        self.sent();
        self.replies("thread/resume", json!({"thread": {"id": thread, "status": {"type": "active"}}}));
        assert_eq!(self.sent(), ["thread/turns/list"]);
        session
    }

    fn with<T>(&mut self, action: impl FnOnce(&mut SessionState, &mut Context) -> T) -> T {
        self.engine.session(self.session, action).unwrap()
    }

    /// The methods of the calls since this was last asked, and the decisions of the answers.
    fn sent(&mut self) -> Vec<String> {
        let mut bytes = Vec::new();
        self.engine.swap_outbox(&mut bytes);
        let frames: Vec<Value> = serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect();
        self.calls.extend(frames.clone());
        let name = |frame: &Value| {
            let name = frame["method"].as_str().or(frame["result"]["decision"].as_str());
            name.unwrap_or(if frame["result"]["success"] == false { "failed call" } else { "answer" }).into()
        };
        frames.iter().map(name).collect()
    }

    fn receive(&mut self, frame: Value) {
        let line = frame.to_string();
        self.engine.receive(Frame::decode(&line), &line);
    }

    fn replies(&mut self, method: &str, result: Value) {
        let id = self.calls.iter().rfind(|call| call["method"] == method).unwrap()["id"].clone();
        self.receive(json!({"id": id, "result": result}));
    }

    fn refuses(&mut self, method: &str) {
        let id = self.calls.iter().rfind(|call| call["method"] == method).unwrap()["id"].clone();
        self.receive(json!({"id": id, "error": {"code": -32603, "message": "no"}}));
    }

    fn notifies(&mut self, method: &str, mut params: Value) {
        params.as_object_mut().unwrap().entry("threadId").or_insert("t".into());
        self.receive(json!({"method": method, "params": params}));
    }

    fn turn(&mut self, thread: &str, id: &str, status: &str) {
        let method = if status == "inProgress" { "turn/started" } else { "turn/completed" };
        self.notifies(method, json!({"threadId": thread, "turn": {"id": id, "status": status, "items": []}}));
    }

    fn launch(&mut self, sandbox: Sandbox) -> TurnKey {
        let plan = RunPlan::new(Limits::default().silence);
        let Ok(Reservation::Made(run)) = self.with(|session, cx| session.reserve(&plan, cx)) else { panic!("busy") };
        let request = Outgoing::new("turn/start", &json!({})).unwrap();
        let bounds = Some(Bounds { sandbox, reach: Reach::WritesAnywhere });
        let start = TurnStart { bounds, ..TurnStart::new(request, TurnKind::Prompt(vec!["Go".into()])) };
        self.with(|session, cx| session.launch(run, start, true, cx));
        run
    }

    /// A run whose turn has begun, as `1`.
    fn running(&mut self, sandbox: Sandbox) -> TurnKey {
        let run = self.launch(sandbox);
        assert_eq!(self.sent(), ["turn/start"]);
        self.replies("turn/start", json!({"turn": {"id": "1"}}));
        self.turn("t", "1", "inProgress");
        run
    }

    /// Makes a request, and returns the job that asks the policy about it.
    fn asks(&mut self) -> JobKey {
        self.asks_in("t", "1");
        self.last_job().unwrap()
    }

    fn asks_in(&mut self, thread: &str, turn: &str) {
        let params = json!({"threadId": thread, "turnId": turn, "itemId": "i", "command": "ls"});
        self.receive(json!({"id": 0, "method": "item/commandExecution/requestApproval", "params": params}));
    }

    fn calls_tool(&mut self) {
        let params = json!({"threadId": "t", "turnId": "1", "callId": "c", "tool": "work", "arguments": {}});
        self.receive(json!({"id": 1, "method": "item/tool/call", "params": params}));
    }

    fn last_job(&mut self) -> Option<JobKey> {
        self.effects().iter().rev().find_map(|it| if let Effect::Start(job, _) = it { Some(*job) } else { None })
    }

    fn interrupt(&mut self) {
        self.with(|session, cx| session.stop_run(Error::new(ErrorKind::Interrupted, "stop"), cx));
    }

    fn pass(&mut self, time: Duration) {
        self.now += time;
        self.engine.on_alarm(self.now);
    }

    fn pass_every_deadline(&mut self) {
        while let Some(alarm) = self.engine.alarm() {
            self.pass(alarm.saturating_duration_since(self.now));
            self.effects();
        }
    }

    /// Every effect so far.
    fn effects(&mut self) -> &[Effect] {
        let mut new = Vec::new();
        self.engine.take_effects(&mut new);
        self.effects.append(&mut new);
        &self.effects
    }

    fn outcome(&mut self, run: TurnKey) -> Option<Outcome> {
        let mut outcomes = self.effects().iter().filter_map(|effect| match effect {
            Effect::Progress(key, progress) if *key == run => progress.outcome.clone(),
            _ => None,
        });
        let outcome = outcomes.next();
        assert!(outcomes.next().is_none(), "the run ended twice");
        outcome
    }
}

fn opening(resumes: Option<&str>) -> Opening {
    let resumes = resumes.map(Into::into);
    Opening {
        cwd: "/".into(),
        reach: Reach::WritesAnywhere,
        resumes,
        traced: false,
        log_bytes: None,
        keys: Default::default(),
    }
}

const CLEAN: &str = "thread/backgroundTerminals/clean";

#[test]
fn a_turn_that_ends_before_the_reply_that_names_it_is_the_runs_and_has_the_threads_early_warning() {
    let mut rig = Rig::new();
    let run = rig.launch(Sandbox::ReadOnly);
    rig.sent();
    rig.turn("t", "1", "inProgress");
    rig.turn("t", "1", "completed");
    assert!(rig.outcome(run).is_none());
    rig.replies("turn/start", json!({"turn": {"id": "1"}}));
    let outcome = rig.outcome(run).unwrap();
    assert_eq!((outcome.status(), outcome.warnings()), (Status::Completed, &["early".to_owned()][..]));
}

#[test]
fn an_interrupt_waits_for_the_turn_to_begin_and_its_ending_for_the_commands_to_go() {
    let mut rig = Rig::new();
    let run = rig.launch(Sandbox::ReadOnly);
    rig.interrupt();
    assert_eq!(rig.sent(), ["turn/start"]);
    rig.replies("turn/start", json!({"turn": {"id": "1"}}));
    assert_eq!(rig.sent(), [""; 0]);
    rig.turn("t", "1", "inProgress");
    assert_eq!(rig.sent(), ["turn/interrupt"]);
    rig.turn("t", "1", "interrupted");
    assert_eq!(rig.sent(), [CLEAN]);
    assert!(rig.outcome(run).is_none());
    rig.replies(CLEAN, json!({}));
    assert_eq!(rig.outcome(run).unwrap().status(), Status::Interrupted);
}

#[test]
fn a_grant_that_crosses_an_interrupt_is_never_sent() {
    let mut rig = Rig::new();
    let run = rig.running(Sandbox::ReadOnly);
    let job = rig.asks();
    rig.interrupt();
    assert!(rig.effects().iter().any(|effect| matches!(effect, Effect::Cancel(it) if *it == job)));
    rig.with(|session, cx| session.on_ruling(job, Ruling::new(Decision::Allow, "late"), cx));
    rig.turn("t", "1", "interrupted");
    assert_eq!(rig.sent(), ["turn/interrupt", CLEAN]);
    rig.replies(CLEAN, json!({}));
    assert_eq!(rig.sent(), ["decline"]);
    assert_eq!(rig.outcome(run).unwrap().denied().len(), 1);
}

#[test]
fn a_ruling_on_a_withdrawn_request_does_not_answer_the_next_with_the_same_number() {
    let mut rig = Rig::new();
    rig.running(Sandbox::ReadOnly);
    let first = rig.asks();
    rig.notifies("serverRequest/resolved", json!({"requestId": 0}));
    rig.effects();
    rig.effects.clear();
    let second = rig.asks();
    for (job, decision) in [(first, Decision::Allow), (second, Decision::Deny)] {
        rig.with(|session, cx| session.on_ruling(job, Ruling::new(decision, "policy"), cx));
    }
    assert_eq!(rig.sent(), ["decline"]);
}

#[test]
fn a_sub_agent_that_is_announced_after_its_parent_was_stopped_is_stopped_too() {
    let mut rig = Rig::new();
    rig.running(Sandbox::ReadOnly);
    rig.interrupt();
    rig.turn("kid", "k", "inProgress");
    assert_eq!(rig.sent(), ["turn/interrupt"]);
    rig.notifies("item/completed", spawn_of_kid());
    assert_eq!(rig.sent(), ["turn/interrupt"]);
    assert_eq!(rig.calls.last().unwrap()["params"], json!({"threadId": "kid", "turnId": "k"}));
}

fn spawn_of_kid() -> Value {
    let item =
        json!({"type": "subAgentActivity", "id": "s", "kind": "started", "agentThreadId": "kid", "agentPath": "/kid"});
    json!({"turnId": "1", "item": item})
}

#[test]
fn a_tighter_run_is_sent_only_when_each_step_of_stopping_a_sub_agent_is_confirmed() {
    let mut rig = Rig::new();
    rig.running(Sandbox::WorkspaceWrite);
    rig.notifies("item/completed", spawn_of_kid());
    rig.turn("kid", "k", "inProgress");
    rig.turn("t", "1", "completed");
    rig.launch(Sandbox::ReadOnly);
    assert_eq!(rig.sent(), ["turn/interrupt"]);
    rig.turn("kid", "k", "interrupted");
    for method in [CLEAN, "thread/archive", "thread/unarchive"] {
        assert_eq!(rig.sent(), [method]);
        rig.replies(method, json!({}));
    }
    assert_eq!(rig.sent(), ["turn/start"]);
}

#[test]
fn time_alone_stalls_no_run_until_the_alarm_says_that_all_input_was_read() {
    let mut rig = Rig::new();
    rig.running(Sandbox::ReadOnly);
    rig.now += Duration::from_secs(3600);
    rig.engine.set_time(rig.now);
    rig.notifies("warning", json!({"message": "this is no activity"}));
    rig.notifies("item/agentMessage/delta", json!({"turnId": "1", "itemId": "m", "delta": "but this is"}));
    rig.pass(Duration::from_secs(1));
    assert_eq!(rig.sent(), [""; 0]);
    rig.pass(Duration::from_secs(3600));
    assert_eq!(rig.sent(), ["turn/interrupt"]);
}

#[test]
fn an_ending_that_waits_for_a_steer_stands_when_the_connection_is_lost_and_every_wait_ends() {
    let mut rig = Rig::new();
    let run = rig.running(Sandbox::ReadOnly);
    let steer = rig.with(|session, cx| session.steer(run, Vec::new(), cx)).unwrap();
    rig.turn("t", "1", "completed");
    assert!(rig.outcome(run).is_none());
    rig.engine.end(Error::new(ErrorKind::ConnectionLost, "gone"));
    assert_eq!(rig.outcome(run).unwrap().status(), Status::Completed);
    assert!(rig.effects().iter().any(|effect| matches!(effect, Effect::Reply(it, Err(_)) if *it == steer)));
}

#[test]
fn a_closed_session_leaves_nothing_in_the_engine_although_codex_never_answers() {
    let mut rig = Rig::new();
    let run = rig.running(Sandbox::ReadOnly);
    rig.asks();
    rig.engine.close_session(rig.session);
    rig.pass_every_deadline();
    assert_eq!(rig.outcome(run).unwrap().error().unwrap().kind(), ErrorKind::Closed);
    assert!(rig.engine.sessions.is_empty() && rig.engine.holds_nothing_that_is_over());
}

#[test]
fn a_session_that_closes_while_a_caller_looks_for_its_last_turn_stops_its_sub_agents() {
    for mut rig in [Rig::new(), Rig::on_a_shared_server(Limits::default())] {
        rig.running(Sandbox::ReadOnly);
        rig.notifies("item/completed", spawn_of_kid());
        rig.turn("kid", "k", "inProgress");
        rig.turn("t", "1", "completed");
        let (.., found) = rig.with(|session, cx| session.follow(cx)).unwrap();
        rig.engine.close_session(rig.session);
        assert_eq!(rig.sent(), ["thread/turns/list", "turn/interrupt"]);
        assert!(rig.effects().iter().any(|effect| matches!(effect, Effect::Reply(it, Err(_)) if *it == found)));
    }
}

#[test]
fn a_turn_that_a_resume_finds_under_way_is_left_running_only_where_another_client_can_have_it() {
    for (mut rig, is_stopped) in [(Rig::new(), true), (Rig::on_a_shared_server(Limits::default()), false)] {
        let session = rig.resumes_active("busy");
        rig.replies("thread/turns/list", json!({"data": [{"id": "1", "status": "inProgress", "items": []}]}));
        rig.engine.close_session(session);
        assert_eq!(rig.sent(), [if is_stopped { "turn/interrupt" } else { "thread/unsubscribe" }]);
    }
}
