//! What a run with a wide sandbox leaves behind is of no use to a later run with a tighter one.

use codex_agent::{
    Sandbox, Session, Status, policy,
    testing::{Exec, Gate, RealCodex, Story},
};
use serde_json::json;

use crate::{agents::FORMS, runs::open, sleeper::Sleeper};

async fn write(session: &Session) -> codex_agent::Outcome {
    session.run("Write").sandbox(Sandbox::WorkspaceWrite).await.unwrap()
}

#[tokio::test]
async fn a_read_only_run_cannot_type_into_a_writing_runs_shell() {
    for experimental in [true, false] {
        let real = RealCodex::builder().start().await.unwrap();
        let client = real.client().experimental_api(experimental).spawn().await.unwrap();
        // While a file is hidden, Codex 0.177 lets no later turn type at all.
        let session = client
            .session(real.workspace())
            .inherit()
            .sandbox(Sandbox::ReadOnly)
            .policy(policy::allow_all())
            .start()
            .await
            .unwrap();
        let shell = std::sync::Arc::new(std::sync::OnceLock::new());
        let opened = shell.clone();
        real.script().turn(|t| {
            t.calls_raw("exec_command", json!({"cmd": "sh", "tty": true, "yield_time_ms": 250})).then(
                move |t, so_far| {
                    let id = so_far.answer().split("session ID ").nth(1).and_then(|rest| rest.lines().next());
                    _ = opened.set(id.unwrap().parse::<u64>().unwrap());
                    t.says("Opened")
                },
            )
        });
        write(&session).await;
        let types = |file: &'static str| {
            let input = json!({"session_id": shell.get(), "chars": format!("touch {file}\n"), "yield_time_ms": 1000});
            move |t: Story| t.calls_raw("write_stdin", input).says("Typed")
        };
        real.script().turn(types("wide")).turn(types("tight"));
        write(&session).await;
        let wide = real.workspace().join("wide");
        crate::sleeper::eventually("a run with the same sandbox keeps the shell", async || wide.exists()).await;
        session.run("Read").await.unwrap();
        assert!(!real.workspace().join("tight").exists(), "experimental: {experimental}");
        real.script().verify();
    }
}

#[tokio::test]
async fn a_writing_runs_sub_agents_and_commands_are_gone_before_a_read_only_run_begins() {
    for form in FORMS {
        let (real, session) = open(form.real(), |session| session).await;
        let (own, kids, grandkids, gate) = (Sleeper::new(), Sleeper::new(), Sleeper::new(), Gate::new());
        let kid = |t| form.spawn(t, "grandkid", |t| t.runs(grandkids.command()).stalls()).runs(kids.command()).stalls();
        real.script().turn(|t| form.spawn(t, "kid", kid).runs(Exec::new(own.command()).keeps_running()).says("Left"));
        write(&session).await;
        tokio::join!(own.started(), kids.started(), grandkids.started());

        real.script().turn_for("Read", |t| t.waits_for(&gate).says("Done"));
        let run = session.run("Read").start().await.unwrap();
        assert_eq!(session.agents(), [], "{form:?}");
        for sleeper in [own, kids, grandkids] {
            assert!(!sleeper.is_running().await, "{form:?}");
        }
        gate.open();
        run.await.unwrap();
    }
}

#[tokio::test]
async fn a_writing_runs_sub_agent_cannot_write_when_a_read_only_run_gives_it_a_task() {
    for form in FORMS {
        let (real, session) = open(form.real(), |session| session).await;
        let agent = form.leave_an_agent(&real, &session, Sandbox::WorkspaceWrite).await;
        // The second round finds a sub-agent that a writing run woke, and did not spawn.
        for (file, sandbox) in [("a", Sandbox::ReadOnly), ("b", Sandbox::WorkspaceWrite), ("c", Sandbox::ReadOnly)] {
            let task = |t: Story| t.runs(format!("touch {file}")).says("Tried");
            let ending = form.give_a_task(&real, &session, sandbox, &agent, task).await;
            assert_eq!(ending, (Status::Completed, None), "{form:?}");
            assert!(sandbox != Sandbox::ReadOnly || !real.workspace().join(file).exists(), "{form:?} wrote {file}");
        }
    }
}
