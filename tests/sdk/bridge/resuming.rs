//! Another turn on a finished run's thread.

use std::fs;

use codex_agent::testing::RealCodex;
use serde_json::json;

use super::harness::{Bridge, finish, id_of, until};

#[tokio::test]
async fn a_run_resumes_after_a_restart_with_its_conversation_and_settings() {
    let real = RealCodex::builder().turn(|t| t.says("First."));
    let real = real.turn(|t| t.runs("touch kept").asks_to_run("touch ../outside/approved").says("Second."));
    let bridge = Bridge::new(real.turn(|t| t.runs("touch tightened").asks_to_run("touch ../outside/denied"))).await;
    let flags = format!("--sandbox workspace-write --policy exec=approve {}", bridge.escalation());
    let id = bridge.settle(&format!("--prompt 'remember 42' {flags}"), 0).await;
    let (first, log) = (bridge.stored(&id), fs::read(bridge.file(&id, "events.jsonl")).unwrap());
    bridge.run("daemon stop").await.exits(0);

    let second = bridge.json(&format!("resume {id} --prompt more --wait"), 0).await;
    assert_eq!(second["finalMessage"], "Second.");
    for name in ["runId", "threadId", "createdAtMs", "sandbox", "approvalPolicy", "policy"] {
        assert_eq!(second[name], first[name], "{name}");
    }
    assert!(fs::read(bridge.file(&id, "events.jsonl")).unwrap().starts_with(&log));
    assert!(bridge.real.requests().last().unwrap().contains("remember 42"));
    assert!(bridge.real.workspace().join("kept").exists() && bridge.real.outside().join("approved").exists());

    let third = bridge.json(&format!("resume {id} --prompt less --sandbox read-only --auto-deny --wait"), 0).await;
    assert_eq!(third["finalMessage"], json!(null));
    assert!(!bridge.real.workspace().join("tightened").exists() && !bridge.real.outside().join("denied").exists());
}

#[tokio::test]
async fn a_resume_does_not_follow_a_link_that_stands_where_the_run_s_folder_was() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    let folder = bridge.real.workspace().join("part");
    fs::create_dir(&folder).unwrap();
    let id = bridge.settle("--prompt go --cwd part", 0).await;
    fs::remove_dir_all(&folder).and_then(|()| std::os::unix::fs::symlink(bridge.real.outside(), &folder)).unwrap();
    bridge.run(&format!("resume {id} --prompt more")).await.exits(2).complains("now leads to");
    bridge.json(&format!("resume {id} --prompt more --cwd part --wait"), 0).await;
}

#[tokio::test]
async fn a_new_run_goes_on_with_the_thread_and_leaves_the_old_record_untouched() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.says("First.")).turn(|t| t.asks_to_run("true"))).await;
    let old = bridge.settle("--prompt 'remember 42'", 0).await;
    let files = || ["record.json", "events.jsonl"].map(|name| fs::read(bridge.file(&old, name)).unwrap());
    let before = files();
    bridge.run("daemon stop").await.exits(0);

    let record = bridge.json(&format!("resume {old} --prompt more --new-run --wait --cwd ../outside"), 10).await;
    let new = id_of(&record);
    assert_ne!(new, old);
    assert_eq!(
        [&record["threadId"], &record["cwd"]],
        [&bridge.stored(&old)["threadId"], &json!(bridge.real.outside())]
    );
    assert_eq!(bridge.logged(&new, "bridge/resumedFrom").await[0]["runId"], old);
    assert!(bridge.real.requests().last().unwrap().contains("remember 42"));

    // The old run is finished, but its thread is not.
    bridge.run(&format!("resume {old} --prompt more")).await.exits(2).complains(&format!("run {new} is blocked"));
    assert_eq!(files(), before);
    let listed = bridge.json("list", 0).await;
    assert_eq!([id_of(&listed[0]), id_of(&listed[1])], [new, old]);
}

#[tokio::test]
async fn a_resumed_turn_that_shows_no_activity_fails_at_its_deadline() {
    let mut bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    let id = bridge.settle("--prompt go", 0).await;
    bridge.run("daemon stop").await.exits(0);

    bridge.wrap_codex(r#"codex "$@" | grep --line-buffered -v '"method":'"#);
    bridge.set("CODEX_BRIDGE_RESUME_START_TIMEOUT_MS", 300);
    bridge.run(&format!("resume {id} --prompt more")).await.exits(12).prints("no activity within 300 ms");
    assert_eq!(bridge.stored(&id)["state"], "failed");
}

#[tokio::test]
async fn a_thread_that_codex_has_lost_is_a_failure_and_never_a_fresh_start() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    let id = bridge.settle("--prompt go", 0).await;
    bridge.run("daemon stop").await.exits(0);
    let mut record = bridge.stored(&id);
    record["threadId"] = json!("019a0c52-7f3e-7c41-9d58-2b6e1f0a4c77");
    fs::write(bridge.file(&id, "record.json"), record.to_string()).unwrap();

    bridge.run(&format!("resume {id} --prompt more --wait")).await.exits(12).prints("thread/resume");
    assert_eq!(bridge.real.requests().len(), 1);
}

#[tokio::test]
async fn the_advice_for_a_run_that_was_cut_off_while_starting_sends_its_task() {
    let mut bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    // While the mark is there, Codex is never told to start a turn.
    let (mark, held) = (bridge.real.home().join("hold"), bridge.real.home().join("held"));
    let hold = r#"[ -e "$HOME/hold" ] && drop='/"turn\/start"/{w '"$HOME/held"'
d}'; sed -u "${drop:-}" | codex "$@""#;
    bridge.wrap_codex(hold);
    let cut_off = async |arguments: &str, is_killed: bool| {
        bridge.run("daemon stop").await;
        fs::write(&mark, "").unwrap();
        _ = fs::remove_file(&held);
        let client = bridge.command(arguments).spawn().unwrap();
        until("the turn is held back", || fs::read(&held).is_ok_and(|line| !line.is_empty())).await;
        match is_killed {
            true => bridge.kill_daemon().await,
            false => _ = bridge.run("daemon stop").await.exits(0),
        }
        finish(client).await;
        fs::remove_file(&mark).unwrap();
        bridge.run("daemon start").await.exits(0);
        let error = bridge.json("list", 0).await[0]["error"].as_str().unwrap().to_owned();
        let advice = error.split_once("codex-bridge ").unwrap().1;
        (bridge.json(&format!("{advice} --wait"), 0).await, bridge.real.requests().pop().unwrap())
    };

    let (record, request) = cut_off("dispatch --prompt \"Port\tthe 'parser'.\" --instructions Rhyme.", true).await;
    assert_eq!(request.prompt(), "Port\tthe 'parser'.");
    assert!(request.contains("Rhyme."));
    assert_eq!(record["warnings"], json!([]));

    let (_, request) = cut_off(&format!("resume {} --prompt 'Test it.'", id_of(&record)), false).await;
    assert_eq!(request.prompt(), "Test it.");
    assert!(request.contains("Port"));
}

#[tokio::test]
async fn a_run_keeps_its_provider_and_its_profile_on_a_resume() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let other = RealCodex::builder().every_turn(|t| t.says("Done.")).start().await.unwrap();
    std::fs::write(bridge.real.codex_home().join("deep.config.toml"), "model_reasoning_effort = 'xhigh'").unwrap();
    let url = other.model_url();
    bridge.run(&format!("dispatch --prompt go --provider {url}?key=1")).await.exits(2).complains("in a profile");

    let id = bridge.settle(&format!("--prompt go --provider {url} --profile deep"), 0).await;
    bridge.run(&format!("resume {id} --prompt again --wait")).await.exits(0);
    let efforts = Vec::from_iter(other.requests().iter().map(|request| request.body()["reasoning"]["effort"].clone()));
    assert_eq!(efforts, ["xhigh", "xhigh"]);
    assert!(bridge.real.requests().is_empty());
}
