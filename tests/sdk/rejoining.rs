//! Which of the sub-agents from before a resume a read-only run stops, however late or badly Codex describes them.

use codex_agent::{
    Client, Run,
    testing::{FakeCodex, Reply},
};
use serde_json::{Value, json};

use crate::puppet::{Puppet, Voice, settle, turn_json};

/// A resumed session with a run, which has yet to hear of its sub-agents. `described` is Codex's word on one of them.
async fn resumed(described: Reply) -> (Puppet, Run, Voice) {
    let fake = FakeCodex::new().turn(|t| t.says("Stored")).on("thread/list", |_| Reply::Silence);
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let first = client.session(".").start().await.unwrap();
    first.run("Go").await.unwrap();
    first.close().await.unwrap();
    let session = client.resume(&first.reference()).start().await.unwrap();

    let fake = fake.on("turn/start", |_| Reply::Silence).on("turn/interrupt", |_| Reply::Silence);
    let puppet = Puppet { fake: fake.on("thread/resume", move |_| described.clone()), client, session };
    puppet.stores(turn_json("task", "inProgress"));
    let (run, voice) = puppet.run("t1").await;
    (puppet, run, voice)
}

fn with_sandbox(kind: &str) -> Reply {
    Reply::Result(json!({"sandbox": {"type": kind}}))
}

fn active() -> Value {
    json!({"type": "active", "activeFlags": []})
}

async fn list(puppet: &Puppet, status: Value) {
    let kid = json!({"id": "kid", "parentThreadId": puppet.session.id(), "status": status});
    puppet.reply("thread/list", json!({"data": [kid]}));
    settle().await;
}

#[tokio::test(start_paused = true)]
async fn a_new_task_is_stopped_unless_the_sub_agent_is_known_to_be_read_only() {
    let refused = Reply::Error(-32600, "no".into());
    for (described, stops) in [(with_sandbox("readOnly"), 0), (with_sandbox("workspaceWrite"), 1), (refused, 1)] {
        let (puppet, _run, _) = resumed(described.clone()).await;
        list(&puppet, json!({"type": "idle"})).await;
        puppet.voice_of("kid", "task").has_status(active());
        assert_eq!(puppet.interrupts().await, vec!["task"; stops], "{described:?}");
        assert_eq!(puppet.session.agents().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_is_under_way_goes_on_unless_the_run_may_have_given_it() {
    for (delegates, stops) in [(false, 0), (true, 1)] {
        let (puppet, _run, parent) = resumed(with_sandbox("workspaceWrite")).await;
        if delegates {
            parent.completes(json!({
                "type": "subAgentActivity", "id": "call", "kind": "interacted", "agentThreadId": "kid",
                "agentPath": "/root/kid",
            }));
        }
        list(&puppet, active()).await;
        assert_eq!(puppet.interrupts().await, vec!["task"; stops]);
        assert_eq!(puppet.session.agents().len(), 1);
    }
}
