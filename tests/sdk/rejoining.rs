//! Which of the sub-agents from before a resume a read-only run stops first, however late or badly Codex describes them.

use codex_agent::{
    Client, ErrorKind,
    testing::{FakeCodex, Reply},
};
use serde_json::{Value, json};

use crate::puppet::{Puppet, settle, turn_json};

/// A resumed session that has yet to hear of its sub-agents. `described` is Codex's word on one of them.
async fn resumed(described: Reply) -> Puppet {
    let fake = FakeCodex::new().every_turn(|t| t.says("Done")).on("thread/list", |_| Reply::Silence);
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let first = client.session(".").start().await.unwrap();
    first.run("Go").await.unwrap();
    first.close().await.unwrap();
    let session = client.resume(&first.reference()).start().await.unwrap();

    let fake = fake.on("turn/interrupt", |_| Reply::Silence).on("thread/resume", move |_| described.clone());
    let fake = fake.replies("thread/archive", json!({})).replies("thread/unarchive", json!({}));
    let puppet = Puppet { fake: fake.replies("thread/backgroundTerminals/clean", json!({})), client, session };
    puppet.stores(turn_json("task", "inProgress"));
    puppet
}

fn with_sandbox(kind: &str) -> Reply {
    Reply::Result(json!({"sandbox": {"type": kind}}))
}

/// Lists the sub-agent, once the run has had every chance to go ahead without that.
async fn list(puppet: &Puppet, status: Value) {
    settle().await;
    assert_eq!(puppet.fake.prompts(), ["Go"]);
    let kid = json!({"id": "kid", "parentThreadId": puppet.session.id(), "status": status});
    puppet.reply("thread/list", json!({"data": [kid]}));
}

#[tokio::test(start_paused = true)]
async fn a_working_sub_agent_is_stopped_and_unloaded_first_unless_it_is_known_to_be_read_only() {
    let refused = Reply::Error(-32600, "no".into());
    for (described, stops) in [(with_sandbox("readOnly"), 0), (with_sandbox("workspaceWrite"), 1), (refused, 1)] {
        let puppet = resumed(described.clone()).await;
        let speak = async {
            list(&puppet, json!({"type": "active", "activeFlags": []})).await;
            assert_eq!(puppet.interrupts().await, vec!["task"; stops], "{described:?}");
            assert_eq!(puppet.fake.prompts().len(), 2 - stops);
            puppet.voice_of("kid", "task").ends("interrupted");
        };
        tokio::join!(puppet.session.run("Again"), speak).0.unwrap();
        assert_eq!(puppet.fake.received("thread/archive"), vec![json!({"threadId": "kid"}); stops]);
        assert_eq!(puppet.fake.received("thread/unarchive").len(), stops);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_is_never_sent_if_an_idle_sub_agent_of_unknown_sandbox_cannot_be_unloaded() {
    let puppet = resumed(Reply::Silence).await;
    _ = puppet.fake.clone().refuses("thread/archive", "no rollout found for thread id kid");
    let (run, ()) = tokio::join!(puppet.session.run("Again"), list(&puppet, json!({"type": "idle"})));
    assert_eq!(run.unwrap_err().kind(), ErrorKind::Sandbox);
    assert_eq!(puppet.fake.prompts(), ["Go"]);
}
