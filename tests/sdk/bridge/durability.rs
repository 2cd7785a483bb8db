//! A daemon that is killed, and a disk that fills.

use std::{fs, path::PathBuf, time::Duration};

use codex_agent::testing::{Gate, RealCodex};
use serde_json::Value;

use super::harness::{Bridge, finish, id_of, kill, repeats, until};

const DELTAS: u64 = 1000;

/// A linear congruential generator, so that each run of the test has the same moments.
struct Moments(u64);

impl Moments {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }
}

fn whole_lines(bridge: &Bridge, id: &str) -> u64 {
    let log = fs::read(bridge.file(id, "events.jsonl")).unwrap_or_default();
    log.iter().filter(|&&byte| byte == b'\n').count() as u64
}

fn stored_runs(bridge: &Bridge) -> Vec<String> {
    let folders = fs::read_dir(bridge.home.join("runs")).into_iter().flatten();
    let ids = folders.map(|folder| folder.unwrap().file_name().into_string().unwrap());
    ids.filter(|id| bridge.file(id, "record.json").exists()).collect()
}

#[tokio::test]
async fn whenever_the_daemon_is_killed_the_store_is_sound_no_codex_is_left_and_the_run_resumes() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let chunks = || (0..DELTAS).map(|number| format!("{number} "));
    let script = bridge.real.script().every_turn_for("Continue", |t| t.says("Resumed."));
    script.every_turn_for("work", |t| t.says_in_chunks(chunks()).asks_to_run("true").says("Done."));
    let mut moments = Moments(5);

    for moment in 0..repeats(6) {
        // While the thread opens, in the stream, and around the request and the ending.
        let lines = [1 + moments.below(4), moments.below(DELTAS), DELTAS + moments.below(30)][moment % 3];
        let (delay, flags) = (Duration::from_micros(20 << moments.below(12)), ["", "--auto-approve"][moment % 2]);
        if moments.below(2) == 0 {
            bridge.run("daemon stop").await;
        }
        bridge.run("daemon start").await.exits(0);
        let (daemon, earlier) = (bridge.daemon().await, stored_runs(&bridge));
        let client = bridge.command(&format!("dispatch --prompt work {flags}")).spawn().unwrap();
        let new_run = || stored_runs(&bridge).into_iter().find(|id| !earlier.contains(id));
        let is_settled = |id: &str| matches!(bridge.stored(id)["state"].as_str(), Some("blocked" | "completed"));
        let has_come = |id: String| whole_lines(&bridge, &id) >= lines || is_settled(&id);
        until("the moment has come", || new_run().is_some_and(has_come)).await;
        tokio::time::sleep(delay).await;
        kill(daemon).await;
        finish(client).await;

        for id in stored_runs(&bridge) {
            assert!(bridge.stored(&id)["eventCount"].as_u64().unwrap() <= whole_lines(&bridge, &id), "moment {moment}");
        }
        until("no Codex is left", || bridge.codexes().is_empty()).await;

        let id = new_run().unwrap();
        let state = bridge.stored(&id)["state"].as_str().unwrap().to_owned();
        println!("moment {moment}: {state}, with {} lines", whole_lines(&bridge, &id));
        bridge.run("daemon start").await.exits(0);
        let resume = if state == "completed" {
            assert_eq!(bridge.logged(&id, "turn/completed").await.len(), 1);
            format!("resume {id} --prompt Continue")
        } else {
            // Read from the file, which start-up must have put right unasked.
            let error = bridge.stored(&id)["error"].as_str().unwrap().to_owned();
            assert!(error.contains(&format!("while it was {state}")), "{error}");
            assert_eq!(bridge.logged(&id, "bridge/orphaned").await.len(), 1);
            error.split_once("codex-bridge ").unwrap().1.to_owned()
        };
        let ending = if resume.ends_with("--resend") { "Done." } else { "Resumed." };
        let resumed = bridge.json(&format!("{resume} --wait --auto-approve"), 0).await;
        assert_eq!(resumed["finalMessage"], ending, "moment {moment}");
        assert!(
            bridge.real.requests().last().unwrap().body().to_string().contains(r#""text":"work""#),
            "moment {moment}"
        );
    }
    assert_eq!(fs::read_dir(bridge.home.join("live")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_full_disk_degrades_runs_and_kills_nothing() {
    let (before, during) = (Gate::new(), Gate::new());
    let real = RealCodex::builder().every_turn(|t| t.says("Done."));
    let real = real.turn_for("long", |t| {
        t.waits_for(&before).says("a".repeat(50_000)).asks_to_run("true").waits_for(&during).says("Done.")
    });
    let bridge = Bridge::new(real).await;

    // The home is a small file system that only the daemon's own mount namespace has.
    fs::create_dir(&bridge.home).unwrap();
    let script = r#"mount -t tmpfs -o size=1m tmpfs "$CODEX_BRIDGE_HOME" && exec "$BRIDGE" daemon run"#;
    let mut daemon =
        bridge.command_of("unshare").args(["--map-root-user", "--mount", "sh", "-c", script]).spawn().unwrap();
    let home = PathBuf::from(format!("/proc/{}/root{}", daemon.id().unwrap(), bridge.home.display()));
    until("the daemon listens", || {
        assert!(daemon.try_wait().unwrap().is_none(), "this test needs `unshare` and user namespaces");
        home.join("daemon.json").exists()
    })
    .await;
    let stored = |id: &str| {
        serde_json::from_slice::<Value>(&fs::read(home.join(format!("runs/{id}/record.json"))).unwrap_or_default()).ok()
    };
    let long = bridge.begin("--prompt long").await;
    assert!(fs::write(home.join("filler"), vec![0; 2 << 20]).is_err());

    before.open();
    bridge.run(&format!("wait {long}")).await.exits(10).prints("the stored run is incomplete").prints("No space left");
    bridge.answer(&long, "accept").await.exits(0);
    let short = bridge.json("dispatch --prompt short --wait", 0).await;
    assert!(short["storeError"].to_string().contains("No space left"), "{short}");
    let short = id_of(&short);
    assert_eq!(bridge.json("list", 0).await[0]["finalMessage"], "Done.");
    assert_eq!(stored(&short), None);

    fs::remove_file(home.join("filler")).unwrap();
    during.open();
    bridge.run(&format!("wait {long}")).await.exits(0).prints("the stored run is incomplete");
    until("the late record is saved", || stored(&short).is_some_and(|record| record["state"] == "completed")).await;
    for id in [long, short] {
        assert!(!bridge.logged(&id, "bridge/eventsLost").await.is_empty());
        assert!(bridge.logged(&id, "bridge/unparseableEvent").await.is_empty());
        assert_eq!(stored(&id).unwrap()["eventCount"], bridge.events(&id).await.len());
    }
    assert_eq!(bridge.json("dispatch --prompt short --wait", 0).await["storeError"], Value::Null);
    bridge.run("daemon stop").await.exits(0);
    finish(daemon).await.exits(0).complains("No space left");
}
