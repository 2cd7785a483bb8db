//! Sub-agents on real Codex, in both of its forms.

use std::time::Duration;

use codex_agent::{
    Decision, ErrorKind, Event, Outcome, Run, Sandbox, Session, Status, policy,
    testing::{Exec, Gate, RealCodex, RealCodexBuilder, Story},
};
use futures::StreamExt;

use crate::{
    puppet::{brief, read_until},
    runs::open,
    sleeper::Sleeper,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    First,
    Second,
}

pub(crate) const FORMS: [Form; 2] = [Form::First, Form::Second];

impl Form {
    pub(crate) fn real(self) -> RealCodexBuilder {
        match self {
            Self::First => RealCodex::builder().config("agents.max_depth = 2"),
            // With the feature alone, children get no tools to spawn with.
            Self::Second => RealCodex::builder().feature("multi_agent_v2", true).model("gpt-5.6-sol"),
        }
    }

    async fn open(self) -> (RealCodex, Session) {
        open(self.real(), |session| session.policy(policy::ask())).await
    }

    pub(crate) fn spawn(self, parent: Story, name: &str, story: impl FnOnce(Story) -> Story) -> Story {
        if self == Self::First { parent.spawns_v1(name, story) } else { parent.spawns(name, story) }
    }

    /// Returns the thread of a sub-agent that has finished its task.
    pub(crate) async fn leave_an_agent(self, real: &RealCodex, session: &Session, sandbox: Sandbox) -> String {
        real.script().turn(|t| self.spawn(t, "kid", |t| t.says("Ready")).waits_for_agents());
        let events: Vec<_> = session.run("Delegate").sandbox(sandbox).start().await.unwrap().collect().await;
        let Some(Event::Agent { agent, .. }) = events.iter().find(|event| of_agent(event).is_some()) else { panic!() };
        agent.thread_id.clone()
    }

    /// Gives the sub-agent a new task in a run with this sandbox, and returns how that ended.
    pub(crate) async fn give_a_task(
        self,
        real: &RealCodex,
        session: &Session,
        sandbox: Sandbox,
        agent: &str,
        story: impl FnOnce(Story) -> Story,
    ) -> (Status, Option<ErrorKind>) {
        let tool = if self == Self::First { "multi_agent_v1.send_input" } else { "collaboration.followup_task" };
        let task = serde_json::json!({"target": agent, "message": "Write it"});
        let wake = |t: Story| match self {
            Self::First => t.calls_raw("multi_agent_v1.resume_agent", serde_json::json!({"id": agent})),
            Self::Second => t,
        };
        let done = Gate::new();
        real.script().turn_for("Again", |t| wake(t).calls_raw(tool, task).waits_for(&done)).every_turn(story);
        let mut run = session.run("Again").sandbox(sandbox).timeout(Duration::from_secs(60)).start().await.unwrap();
        let ending = agents_ending(&mut run).await;
        done.open();
        run.await.unwrap();
        (ending.status(), ending.error().map(|error| error.kind()))
    }
}

fn of_agent(event: &Event) -> Option<String> {
    if let Event::Agent { event, .. } = event { brief(event) } else { None }
}

#[tokio::test]
async fn a_sub_agents_text_ending_request_and_usage_are_its_own_and_the_parent_goes_on() {
    for form in FORMS {
        let (real, session) = form.open().await;
        let kid = |t: Story| t.asks_to_edit("kid.txt", "x").says("Kid's").reports_usage(1000, 0);
        real.script().turn(|t| form.spawn(t, "kid", kid).waits_for_agents().says("Parent's"));
        let mut run = session.run("Delegate").start().await.unwrap();
        let mut events = Vec::new();
        while let Some(event) = run.next().await {
            for request in session.pending() {
                assert_eq!(request.agent().unwrap().parent_thread_id, session.id());
                session.answer(request.id(), Decision::Allow).unwrap();
            }
            events.push(event);
        }
        let expected = ["spawned", "started", "requested", "parked", "allowed", "Kid's", "completed"];
        assert_eq!(events.iter().filter_map(of_agent).collect::<Vec<_>>(), expected, "{form:?}");
        let last = events.iter().rfind(|event| of_agent(event).is_some());
        let Some(Event::Agent { agent, .. }) = last else { unreachable!() };
        assert!(agent.name.is_some() && agent.call_id.is_some(), "{agent:?}");

        let outcome = run.await.unwrap();
        assert_eq!((outcome.text(), outcome.running_agents()), ("Parent's", &[][..]));
        assert_eq!(outcome.agent_usage().total_tokens, 1110);
        assert!(outcome.usage().total_tokens < 1000, "{outcome:?}");
        assert_eq!(outcome.changed_files(), [real.workspace().join("kid.txt")]);
        assert!(real.workspace().join("kid.txt").exists());
    }
}

#[tokio::test]
async fn a_sub_agent_that_outlives_the_run_is_listed_and_still_asks_the_policy() {
    for form in FORMS {
        let (real, session) = form.open().await;
        let (gate, mut events) = (Gate::new(), session.events());
        let kid = |t: Story| t.waits_for(&gate).asks_to_edit("late.txt", "x").says("Denied");
        real.script().turn(|t| form.spawn(t, "kid", kid).says("Left it running"));
        assert_eq!(session.run("Delegate").await.unwrap().running_agents().len(), 1, "{form:?}");

        gate.open();
        let mut told = Vec::new();
        while told.last().is_none_or(|last| last != "completed") {
            told.extend(of_agent(&events.next().await.unwrap()));
            session.pending().iter().for_each(|request| session.answer(request.id(), Decision::Deny).unwrap());
        }
        assert!(told.ends_with(&["parked", "denied", "Denied", "completed"].map(String::from)), "{told:?}");
        assert!(session.agents().is_empty() && !real.workspace().join("late.txt").exists());
    }
}

#[tokio::test]
async fn an_interrupt_or_a_close_leaves_no_child_grandchild_or_command_running() {
    for (form, closes) in FORMS.into_iter().flat_map(|form| [(form, false), (form, true)]) {
        let (real, session) = form.open().await;
        let sleepers = [(); 3].map(|()| Sleeper::new());
        let [parent, kid, grandkid] = sleepers.each_ref().map(|sleeper| Exec::new(sleeper.command()));
        let kid = |t| form.spawn(t, "grandkid", |t| t.runs(grandkid)).runs(kid);
        real.script().turn(|t| form.spawn(t, "kid", kid).runs(parent));
        let run = session.run("Delegate").start().await.unwrap();
        for sleeper in &sleepers {
            sleeper.started().await;
        }
        let agents = session.agents();
        assert_eq!(agents[1].parent_thread_id, agents[0].thread_id);

        if closes {
            session.close().await.unwrap();
        }
        let outcome = run.handle().interrupt().await;
        assert_eq!((outcome.status(), outcome.running_agents()), (Status::Interrupted, &[][..]));
        for sleeper in &sleepers {
            sleeper.gone().await;
        }
        let events: Vec<_> = run.collect().await;
        assert_eq!(events.iter().filter_map(of_agent).filter(|told| told == "interrupted").count(), 2, "{form:?}");
    }
}

#[tokio::test]
async fn cancelling_one_sub_agent_ends_its_command_and_spares_the_rest() {
    for form in FORMS {
        let (real, session) = form.open().await;
        let (doomed, spared, gate) = (Sleeper::new(), Sleeper::new(), Gate::new());
        real.script().turn(|t| {
            let t = form.spawn(t, "doomed", |t| t.runs(doomed.command()));
            form.spawn(t, "spared", |t| t.runs(spared.command())).waits_for(&gate).says("Went on")
        });
        let mut run = session.run("Delegate").start().await.unwrap();
        tokio::join!(doomed.started(), spared.started());
        session.cancel_agent(&session.agents()[0]).unwrap();
        while of_agent(&run.next().await.unwrap()).as_deref() != Some("interrupted") {}
        doomed.gone().await;
        gate.open();
        read_until(&mut run, "completed").await;
        assert_eq!(run.await.unwrap().running_agents().len(), 1);
        assert!(spared.is_running().await);
    }
}

#[tokio::test]
async fn a_sub_agents_tokens_count_against_the_runs_budget() {
    let real = RealCodex::builder().feature("multi_agent_v2", true);
    let real = real.turn(|t| t.says("So far").spawns("kid", |t| t.reports_usage(5000, 0).stalls()).stalls());
    let (_real, session) = open(real, |session| session).await;
    let error = session.run("Delegate").token_budget(1000).await.unwrap_err();
    let outcome = error.outcome().unwrap();
    assert_eq!((error.kind(), outcome.text()), (ErrorKind::TokenBudget, "So far"));
    assert_eq!((outcome.agent_usage().total_tokens, session.agents().len()), (5000, 0));
}

#[tokio::test]
async fn a_sub_agent_can_be_cancelled_the_moment_that_it_is_announced() {
    for form in FORMS {
        let (real, session) = form.open().await;
        real.script().turn(|t| form.spawn(t, "kid", |t| t.stalls()).stalls());
        let mut run = session.run("Delegate").start().await.unwrap();
        while of_agent(&run.next().await.unwrap()).as_deref() != Some("spawned") {}
        session.cancel_agent(&session.agents()[0]).unwrap();
        assert_eq!(agents_ending(&mut run).await.status(), Status::Interrupted, "{form:?}");
        assert_eq!(run.handle().status(), Status::Running);
    }
}

async fn agents_ending(run: &mut Run) -> Outcome {
    loop {
        if let Event::Agent { event, .. } = run.next().await.unwrap()
            && let Event::Finished(outcome) = *event
        {
            return outcome;
        }
    }
}
