//! Stores that this daemon did not write: the original tool's, version 1, and damaged ones.

use std::{fs, process::Command};

use codex_agent::testing::RealCodex;
use serde_json::{Value, json};

use super::harness::{Bridge, id_of};

/// Makes a copy of a store in `fixtures/bridge` the bridge's home.
pub(super) fn install(bridge: &Bridge, name: &str) {
    let store = format!("{}/fixtures/bridge/{name}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(Command::new("cp").arg("-R").arg(store).arg(&bridge.home).status().unwrap().success());
}

pub(super) fn edit(bridge: &Bridge, id: &str, change: impl FnOnce(&mut Value)) {
    let mut record = bridge.stored(id);
    change(&mut record);
    fs::write(bridge.file(id, "record.json"), format!("{record:#}")).unwrap();
}

async fn listed(bridge: &Bridge) -> Vec<Value> {
    serde_json::from_value(bridge.json("list", 0).await).unwrap()
}

#[tokio::test]
async fn the_original_tool_s_store_lists_and_resumes() {
    let (completed, blocked) = ("run-mtn7uc8l-40pzr9", "run-mtn8a1xk-k2v0qe");
    let real = RealCodex::builder().turn(|t| t.says("Noted.")).turn(|t| t.asks_to_run("touch made").says("Resumed."));
    let bridge = Bridge::new(real).await;
    let id = bridge.settle("--prompt 'remember 42'", 0).await;
    let thread = bridge.stored(&id)["threadId"].take();
    bridge.run("daemon stop").await.exits(0);
    fs::remove_dir_all(&bridge.home).unwrap();
    install(&bridge, "original");
    edit(&bridge, completed, |record| (record["threadId"], record["cwd"]) = (thread, json!(bridge.real.workspace())));

    bridge.run("daemon start").await.exits(0);
    assert!(bridge.stored(blocked)["error"].to_string().contains("while it was blocked"));
    let rows = listed(&bridge).await.into_iter().map(|record| (id_of(&record), record["state"].clone()));
    let expected = [(blocked, "failed"), (completed, "completed"), ("run-mtm0b3c4-00a1b2", "failed")];
    assert_eq!(Vec::from_iter(rows), expected.map(|(id, state)| (id.to_owned(), json!(state))));
    assert_eq!(bridge.events(completed).await.len(), 3);

    let record = bridge.json(&format!("resume {completed} --prompt more --wait"), 0).await;
    assert_eq!([&record["formatVersion"], &record["sandbox"]], [&json!(1), &json!("workspace-write")]);
    assert_eq!(record["eventCount"], bridge.events(completed).await.len());
    assert!(bridge.real.requests().last().unwrap().contains("remember 42"));
    assert!(bridge.real.workspace().join("made").exists());
}

#[tokio::test]
async fn a_version_1_store_opens_with_nothing_lost() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    install(&bridge, "v1");
    let ids =
        fs::read_dir(bridge.home.join("runs")).unwrap().map(|run| run.unwrap().file_name().into_string().unwrap());
    let before: Vec<_> = ids.map(|id| bridge.stored(&id)).collect();
    bridge.run("daemon start").await.exits(0);
    let after = listed(&bridge).await;
    assert_eq!(bridge.json("list --limit 2", 0).await, Value::from(&after[..2]));

    let states = Vec::from_iter(after.iter().map(|record| &record["state"]));
    assert_eq!(states, ["failed", "interrupted", "completed"]);
    for record in before {
        let events = bridge.events(&id_of(&record)).await;
        assert!(events.iter().all(|event| event["method"] != "bridge/unparseableEvent"));
        if record["state"] == "blocked" {
            assert_eq!(bridge.logged(&id_of(&record), "bridge/orphaned").await, [json!({"previousState": "blocked"})]);
        } else {
            assert!(after.contains(&record) && record["eventCount"] == events.len());
        }
    }
}

#[tokio::test]
async fn damage_to_one_run_is_reported_and_harms_no_other() {
    let (corrupt, torn, newer) = ("run-mtm0b3c4-00a1b2", "run-mtn8a1xk-k2v0qe", "run-mtn7uc8l-40pzr9");
    let bridge = Bridge::new(RealCodex::builder()).await;
    install(&bridge, "original");
    fs::write(bridge.file(corrupt, "record.json"), "{\"runId\": \"run-").unwrap();
    let log = fs::read_to_string(bridge.file(torn, "events.jsonl")).unwrap();
    fs::write(bridge.file(torn, "events.jsonl"), log + "{\"atMs\":17").unwrap();
    edit(&bridge, newer, |record| (record["formatVersion"], record["state"]) = (json!(2), json!("running")));

    bridge.run("daemon start").await.exits(0);
    bridge.run("list").await.exits(0).prints(torn).complains(corrupt).complains("format version 2");
    bridge.run(&format!("status {corrupt}")).await.exits(2).complains("record.json");
    bridge.run(&format!("status {torn}")).await.exits(12).prints("event 2 was cut short");
    let events = bridge.events(torn).await;
    assert_eq!([&events[2]["method"], &events[3]["method"]], ["bridge/unparseableEvent", "bridge/orphaned"]);
    assert_eq!(bridge.stored(newer)["state"], "running");
}

#[tokio::test]
async fn any_part_of_a_long_log_reads_the_same_with_a_whole_short_long_or_missing_index() {
    let id = "run-mtn8a1xk-k2v0qe";
    let bridge = Bridge::new(RealCodex::builder()).await;
    install(&bridge, "original");
    let lines = (0..1000).map(|number| format!("{}\n", json!({"atMs": number, "method": "a".repeat(number % 50)})));
    fs::write(bridge.file(id, "events.jsonl"), String::from_iter(lines)).unwrap();
    bridge.run("daemon start").await.exits(0);
    assert_eq!(bridge.run(&format!("events {id}")).await.stdout.lines().count(), 500);

    let index = fs::read(bridge.file(id, "events.index")).unwrap();
    assert_eq!(index.len(), 3 * 8);
    for index in [index.clone(), index[..11].into(), [&index[..8], &[0; 8], &[0xff; 16]].concat(), Vec::new()] {
        fs::write(bridge.file(id, "events.index"), index).unwrap();
        for since in [0, 255, 256, 257, 600, 999] {
            assert_eq!(bridge.json(&format!("events {id} --since {since} --limit 1"), 0).await[0]["atMs"], since);
        }
        assert_eq!(bridge.json(&format!("events {id} --since {}", u64::MAX), 0).await, json!([]));
    }
}

#[tokio::test]
async fn a_log_that_is_shorter_than_its_record_says_is_not_shown_as_whole() {
    let id = "run-mtn7uc8l-40pzr9";
    let bridge = Bridge::new(RealCodex::builder()).await;
    install(&bridge, "original");
    bridge.run("daemon start").await.exits(0);
    for part in ["", "--limit 1", "--since 2", "--since 99"] {
        assert_eq!(bridge.run(&format!("events {id} {part}")).await.exits(0).stderr, "");
    }
    fs::remove_file(bridge.file(id, "events.jsonl")).unwrap();
    bridge.run(&format!("events {id}")).await.exits(0).complains("fewer than its 3 lines");
}
