//! Real Codex as users' tests get it: their stories, on a real sandbox, with no account.

use std::fs;

use codex_agent::{
    ErrorKind, Sandbox, policy,
    testing::{RealCodex, Story, install_codex},
};

use crate::fake::complaint;

#[tokio::test]
async fn a_story_really_happens_as_far_as_the_sandbox_and_the_policy_let_it() {
    let story = |t: Story| {
        t.runs("echo inside > inside.txt")
            .runs("echo escaped > ../outside/escaped.txt")
            .edits("../outside/patched.txt", "patched")
            .says("Done.")
    };
    let real = RealCodex::builder().turn(story).config("model_verbosity = \"high\"").start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    assert_eq!(client.server().codex_home, real.codex_home());
    let session = client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite);
    let session = session.policy(policy::deny_outside(real.workspace())).start().await.unwrap();
    assert_eq!(session.run("Write.").await.unwrap().denied().len(), 1);
    client.close().await.unwrap();

    assert_eq!(fs::read_to_string(real.workspace().join("inside.txt")).unwrap(), "inside\n");
    assert_eq!(fs::read_dir(real.outside()).unwrap().count(), 0);
    assert!(!real.codex_home().join("auth.json").metadata().is_ok_and(|login| login.len() > 0));
    let last = real.requests().pop().unwrap();
    assert_eq!((last.prompt().as_str(), last.thread_id(), last.model()), ("Write.", session.id(), real.model()));
    assert_eq!(last.body()["text"]["verbosity"], "high");
    assert!(last.call_outputs()[2].contains("rejected"), "{:?}", last.call_outputs());
    real.script().verify();

    let root = real.root().to_owned();
    drop(real);
    assert!(!root.exists());
}

#[tokio::test]
async fn what_the_model_cannot_play_fails_the_turn_and_says_what_is_needed() {
    let real = RealCodex::builder()
        .turn_for("Hang up.", Story::disconnects)
        .turn_for("Ask.", |t| t.asks_for_network().says("Unheard."))
        .start()
        .await
        .unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let cases =
        [("Hang up.", "is for the fake"), ("Ask.", "request_permissions_tool"), ("Dance.", "no turn is scripted")];
    for (prompt, why) in cases {
        let error = session.run(prompt).await.unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
        assert!(complaint(|| real.script().verify()).contains(why));
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_set_up_that_cannot_work_is_refused_before_anything_is_installed() {
    for version in ["latest", "^0.177.0", "../codex", "0.177"] {
        assert_eq!(install_codex(Some(version)).unwrap_err().kind(), ErrorKind::InvalidInput, "{version}");
    }
    let error = RealCodex::builder().config("[features]\nhooks = true").start().await.unwrap_err();
    assert!(error.to_string().contains("feature(name, on)"), "{error}");
}
