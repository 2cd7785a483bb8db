//! Applications that use the client in every way that it allows, and lose patience at any moment.

use std::{panic::resume_unwind, time::Duration};

use codex_agent::{
    Client, Decision, Error, ErrorKind, Events, Outcome, Request, Review, Run, RunHandle, Sandbox, Session, SessionRef,
    Tool, policy,
};
use futures::{StreamExt, future::join_all};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    ledger::{Attempt, Cause, Seen, Wish, number, place},
    scheduler::Stage,
    world::Sim,
};

/// Returns when every user has left.
pub(super) async fn crowd(stage: &Stage, client: &Client) {
    let sim = &stage.sim;
    let count = if sim.one_in(50) { 12 } else { 1 + sim.below(3) };
    let user = |index| User { index, sim: sim.clone(), stage: stage.clone() };
    let users = Vec::from_iter((0..count).map(|index| stage.spawn(user(index).visit(client.clone()))));
    if sim.one_in(3) {
        let echo = sim.impatiently(client.request_raw("echo", json!([count]))).await;
        let is_ours = echo.and_then(Result::ok).is_none_or(|echo| echo == json!([count]));
        sim.world().require(is_ours, || "a call got another's reply".into());
    }
    if sim.world().weather.closes_early {
        sleep(Duration::from_millis(sim.below(80) as u64)).await;
        sim.world().note(format_args!("the client is closed"));
        sim.impatiently(client.close()).await;
    }
    join_all(users).await;
}

#[derive(Clone)]
struct User {
    index: usize,
    sim: Sim,
    stage: Stage,
}

impl User {
    async fn visit(self, client: Client) {
        let mut stored = self.sim.one_in(8).then(|| self.thread_of_another_client());
        loop {
            let folder = format!("/user{}", self.index);
            let builder = stored.as_ref().map_or_else(|| client.session(folder), |stored| client.resume(stored));
            let (sim, user) = (self.sim.clone(), self.index);
            let policy = policy::from_fn(move |request| decide(sim.clone(), user, request));
            self.note("opens a session");
            match self.sim.impatiently(builder.inherit().policy(policy).tool(tool(&self.sim)).start()).await {
                Some(Ok(session)) => {
                    stored = Some(session.reference());
                    self.work(session).await;
                    if !self.sim.one_in(4) {
                        return;
                    }
                }
                Some(Err(error)) => return self.could_not_open(&error),
                None => {}
            }
        }
    }

    fn thread_of_another_client(&self) -> SessionRef {
        let mut world = self.sim.world();
        let thread = world.add_thread(self.index);
        world.ledger.threads[thread].is_shared = true;
        let turn = world.accept(thread, Cause::Unasked);
        world.begin(turn);
        SessionRef::new(format!("T{thread}"), format!("/user{}", self.index))
    }

    fn could_not_open(&self, error: &Error) {
        let mut world = self.sim.world();
        let has_excuse = !world.is_reliable() || matches!(error.kind(), ErrorKind::Busy | ErrorKind::Closed);
        world.require(has_excuse, || format!("user {} got no session: {error:?}", self.index));
    }

    async fn work(&self, session: Session) {
        if self.sim.one_in(3) {
            drop(self.stage.spawn(self.clone().listen(session.events())));
        }
        if self.sim.one_in(10) {
            let (rival, session) = (self.clone(), session.clone());
            drop(self.stage.spawn(async move {
                rival.sim.pause().await;
                if rival.sim.one_in(3) { rival.close(&session).await } else { rival.run(&session).await }
            }));
        }
        for _ in 0..=self.sim.below(2) {
            self.run(&session).await;
            self.sim.pause().await;
        }
        if self.sim.one_in(2) {
            self.close(&session).await;
        }
        self.note("drops the session");
    }

    async fn close(&self, session: &Session) {
        self.note("closes the session");
        self.sim.impatiently(session.close()).await;
    }

    async fn listen(self, events: Events) {
        let seen = events.map(Seen::new).collect().await;
        self.sim.world().ledger.subscriptions.push((self.index, seen));
    }

    async fn run(&self, session: &Session) {
        if self.sim.one_in(if session.current_run().is_some() { 2 } else { 16 }) {
            self.note("follows");
            if let Some(Ok(Some(run))) = self.sim.impatiently(session.follow()).await {
                self.attend(self.attempt(Cause::Unasked), run, session).await;
            }
            return;
        }
        // A review or a compaction that crosses a turn of Codex's own can't be told from it.
        let restless = self.sim.world().weather.restless;
        let cause = match self.sim.below(12) {
            0 if !restless => Cause::Review,
            1 if !restless => Cause::Compaction,
            _ => Cause::Prompt,
        };
        let index = self.attempt(cause);
        let mut builder = match cause {
            Cause::Review => session.review(Review::Instructions(format!("run{index}"))),
            Cause::Compaction => session.compact(),
            _ if self.sim.one_in(4) => session.run(format!("run{index}")).sandbox(Sandbox::WorkspaceWrite),
            _ => session.run(format!("run{index}")),
        };
        // Nobody can answer what the policy parks for a run that has no handle.
        let has_handle = !self.sim.one_in(5);
        if !has_handle || self.sim.one_in(8) {
            let millis = if self.sim.one_in(3) { self.sim.below(40) } else { 3_000_000 };
            builder = builder.timeout(Duration::from_millis(millis as u64));
        }
        let result = if has_handle {
            match self.sim.impatiently(builder.start()).await {
                Some(Ok(run)) => return self.attend(index, run, session).await,
                started => started.and_then(Result::err).map(Err),
            }
        } else {
            self.sim.impatiently(builder).await
        };
        self.leave(index, result);
    }

    fn leave(&self, index: usize, result: Option<Result<Outcome, Error>>) {
        self.sim.world().note(format_args!("user {} gets {result:?} for run {index}", self.index));
        self.record(index, |attempt| (attempt.result, attempt.left_at) = (result, Some(Instant::now())));
    }

    /// Reads all of a run's events or a few, quickly or slowly, and then awaits, detaches or drops it.
    async fn attend(&self, index: usize, mut run: Run, session: &Session) {
        let handle = run.handle();
        self.record(index, |attempt| attempt.handle = Some(handle));
        drop(self.stage.spawn(self.clone().answer_what_is_parked(run.handle())));
        let mut events_wanted = if self.sim.one_in(3) { self.sim.below(4) } else { usize::MAX };
        let is_slow = self.sim.one_in(4);
        if self.sim.one_in(4) {
            drop(self.stage.spawn(self.clone().meddle(run.handle(), session.clone())));
        }
        while events_wanted > 0 {
            if is_slow {
                self.sim.pause().await;
            }
            match self.sim.impatiently(run.next()).await {
                Some(Some(event)) => self.record(index, |attempt| attempt.seen.push(Seen::new(event))),
                Some(None) => {
                    self.record(index, |attempt| attempt.read_to_end = true);
                    break;
                }
                None => {}
            }
            events_wanted -= 1;
        }
        match self.sim.below(4) {
            0 => self.note(&format!("drops run {index}")),
            1 => drop(run.detach()),
            _ => self.leave(index, self.sim.impatiently(run).await),
        }
    }

    async fn meddle(self, handle: RunHandle, session: Session) {
        self.sim.pause().await;
        self.note(&format!("meddles with {handle:?}"));
        match self.sim.below(4) {
            0 => drop(self.sim.impatiently(handle.steer("and this")).await),
            1 => session.agents().iter().take(1).for_each(|agent| drop(session.cancel_agent(agent))),
            _ => drop(self.sim.impatiently(handle.interrupt()).await),
        }
    }

    async fn answer_what_is_parked(self, handle: RunHandle) {
        while !handle.wait().await.is_finished() {
            let pending = handle.pending();
            self.sim.pause().await;
            for request in pending {
                let decision = final_decision(&self.sim);
                // The answer is on the wire only after this task has yielded.
                if handle.answer(request.id(), decision.clone()).is_ok() {
                    decided(&self.sim, &request, &decision);
                }
            }
        }
    }

    fn attempt(&self, cause: Cause) -> usize {
        let mut world = self.sim.world();
        let index = world.ledger.runs.len();
        world.ledger.runs.push(Attempt { user: self.index, cause, ..Attempt::default() });
        world.note(format_args!("user {} begins run {index}, {cause:?}", self.index));
        index
    }

    fn record(&self, index: usize, change: impl FnOnce(&mut Attempt)) {
        change(&mut self.sim.world().ledger.runs[index]);
    }

    fn note(&self, what: &str) {
        self.sim.world().note(format_args!("user {} {what}", self.index));
    }
}

async fn decide(sim: Sim, user: usize, request: Request) -> Decision {
    {
        let mut world = sim.world();
        let asked = &world.ledger.requests[number(&request)];
        let (thread, wish) = (world.ledger.turns[asked.turn].thread, asked.wish);
        let asker = &world.ledger.threads[thread];
        let agent = request.agent().map(|agent| place(&agent.thread_id));
        let is_ours = asker.user == user && wish != Wish::Stray && agent == asker.parent.map(|_| thread);
        world.require(is_ours, || format!("request {} went to user {user}, as {agent:?}'s", request.id()));
    }
    sim.pause().await;
    let (decision, panics) = match sim.below(10) {
        0 | 1 => (Decision::Ask, false),
        2 => (Decision::Abstain, false),
        3 => (Decision::Deny, true),
        _ => (final_decision(&sim), false),
    };
    if panics {
        // Unlike `panic!`, this prints nothing.
        resume_unwind(Box::new(()));
    }
    decided(&sim, &request, &decision);
    decision
}

fn final_decision(sim: &Sim) -> Decision {
    match sim.below(16) {
        0 => Decision::Cancel,
        1 => Decision::AllowForSession,
        2..9 => Decision::Allow,
        _ => Decision::Deny,
    }
}

fn decided(sim: &Sim, request: &Request, decision: &Decision) {
    let mut world = sim.world();
    world.note(format_args!("request {} is decided: {decision:?}", request.id()));
    let asked = &mut world.ledger.requests[number(request)];
    let (is_tool, turn) = (asked.wish == Wish::Tool, asked.turn);
    asked.granted |= decision.grants() || is_tool && *decision == Decision::Abstain;
    if is_tool && *decision == Decision::AllowForSession {
        let user = world.ledger.thread_of(turn).user;
        world.ledger.trust_the_tool.push(user);
    }
}

fn tool(sim: &Sim) -> Tool {
    let sim = sim.clone();
    Tool::with_schema("work", "Works.", json!({"type": "object"}), move |request: usize| {
        let sim = sim.clone();
        async move {
            let is_granted = sim.world().ledger.is_granted(request);
            sim.world().require(is_granted, || format!("the tool ran for request {request}, which nobody granted"));
            sim.world().ledger.requests[request].tool_calls += 1;
            sim.pause().await;
            Ok("done")
        }
    })
}
