//! `watch` and `watch --all`.

use std::time::{Duration, Instant};

use codex_agent::testing::{Failure, Gate, RealCodex};
use rustix::process::{Pid, Signal, kill_process};

use super::harness::{Bridge, finish, until};

#[tokio::test]
async fn watch_outlasts_its_windows_where_wait_does_not() {
    let gate = Gate::new();
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.waits_for(&gate).says("Done."))).await;
    let id = bridge.begin("--prompt go").await;
    let [watcher] = bridge.attach([&format!("watch {id} --timeout 50")]).await;
    bridge.run(&format!("wait {id} --timeout 300")).await.exits(11);
    gate.open();
    finish(watcher).await.exits(0).prints(&format!("run {id} completed\nDone."));
    bridge.run("watch run-unknown").await.exits(2).complains("there is no run run-unknown");
}

#[tokio::test]
async fn watchers_ride_out_an_outage_where_wait_fails_at_once() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.stalls())).await;
    let id = bridge.begin("--prompt go").await;
    let [waiter, watchers @ ..] = bridge.attach([&format!("wait {id}"), &format!("watch {id}"), "watch --all"]).await;

    bridge.kill_daemon().await;
    finish(waiter).await.exits(14);
    bridge.run("daemon start").await.exits(0);
    for watcher in watchers {
        finish(watcher).await.exits(12).prints(&format!("run {id} failed: its daemon died while it was running"));
    }
}

#[tokio::test]
async fn watchers_give_up_after_their_retry_window_and_start_no_daemon() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    for watch in ["watch run-any", "watch --all", "watch --all --heartbeat 1"] {
        bridge.run(&format!("{watch} --retry-unreachable 120")).await.exits(14).complains("after retrying for");
        assert!(!bridge.run(&format!("{watch} --retry-unreachable 0")).await.exits(14).stderr.contains("retrying"));
    }
    for command in ["status run-any", "wait run-any", "list", "events run-any", "interrupt run-any", "daemon stop"] {
        bridge.run(command).await.exits(14).complains("codex-bridge daemon start");
    }
    assert_eq!(bridge.json("daemon status", 14).await["running"], false);
    assert!(!bridge.home.exists());
}

#[tokio::test]
async fn watch_all_exits_16_with_nothing_to_report_and_otherwise_with_the_run_that_settles() {
    let gate = Gate::new();
    let real = RealCodex::builder().turn_for("slow", |t| t.waits_for(&gate).says("Done."));
    let bridge = Bridge::new(real.turn_for("doomed", |t| t.fails(Failure::UsageLimit))).await;
    bridge.run("daemon start").await.exits(0);
    assert_eq!(bridge.run("watch --all").await.exits(16).stdout, "no in-flight runs; nothing to report\n");

    // With a heartbeat, it waits for runs that do not exist yet.
    let [watcher] = bridge.attach(["watch --all --heartbeat 600000"]).await;
    let doomed = bridge.settle("--prompt doomed", 12).await;
    assert!(finish(watcher).await.exits(12).stdout.starts_with(&format!("run {doomed} failed")));

    let slow = bridge.begin("--prompt slow").await;
    bridge.run("watch --all --heartbeat 50").await.exits(16).prints("heartbeat");
    let [watcher] = bridge.attach(["watch --all"]).await;
    gate.open();
    assert!(finish(watcher).await.exits(0).stdout.starts_with(&format!("run {slow} completed\n")));
}

#[tokio::test]
async fn watch_all_prefers_blocked_to_stalled_and_then_the_lower_id() {
    let real = RealCodex::builder().every_turn(|t| t.asks_to_run("true")).turn_for("silent", |t| t.stalls());
    let mut bridge = Bridge::new(real).await;
    bridge.set("CODEX_BRIDGE_STALL_TIMEOUT_MS", 200);
    let mut runs = Vec::new();
    for (prompt, state) in [("silent", "stalled"), ("ask", "blocked"), ("ask", "blocked")] {
        let id = bridge.begin(&format!("--prompt {prompt}")).await;
        until("the model has the prompt", || bridge.real.requests().len() > runs.len()).await;
        until("the run has settled", || bridge.stored(&id)["state"] == state).await;
        runs.push(id);
    }
    for (id, code) in [(&runs[1], 10), (&runs[2], 10), (&runs[0], 15)] {
        assert!(bridge.run("watch --all").await.exits(code).stdout.starts_with(&format!("run {id} is ")));
        bridge.run(&format!("interrupt {id}")).await.exits(0);
    }
}

/// A watcher that is suspended while its runs end finds them all settled at once.
#[tokio::test]
async fn watch_all_prefers_failed_to_interrupted_to_completed() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    bridge.real.script().every_turn_for("stop", |t| t.stalls());
    for (prompts, code) in [(&["done", "stop"][..], 13), (&["done", "stop", "fail"], 12)] {
        let gate = Gate::new();
        bridge.real.script().every_turn_for("done", |t| t.waits_for(&gate).says("Done."));
        bridge.real.script().every_turn_for("fail", |t| t.waits_for(&gate).fails(Failure::UsageLimit));
        let mut runs = Vec::new();
        for prompt in prompts {
            runs.push(bridge.begin(&format!("--prompt {prompt}")).await);
        }
        let [watcher] = bridge.attach(["watch --all"]).await;
        let pid = Pid::from_raw(watcher.id().unwrap() as i32).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        gate.open();
        bridge.run(&format!("wait {}", runs[0])).await.exits(0);
        bridge.run(&format!("interrupt {}", runs[1])).await.exits(0);
        let most_urgent = runs.last().unwrap();
        bridge.run(&format!("wait {most_urgent}")).await.exits(code);
        kill_process(pid, Signal::CONT).unwrap();
        finish(watcher).await.exits(code).prints(most_urgent);
    }
}

#[tokio::test]
async fn every_time_limit_holds_when_the_daemon_is_frozen() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.stalls())).await;
    let id = bridge.begin("--prompt go").await;
    let pid = Pid::from_raw(bridge.daemon().await as i32).unwrap();
    let [early] = bridge.attach(["watch --all --retry-unreachable 500"]).await;
    let commands = [
        format!("wait {id} --timeout 500"),
        format!("watch {id} --retry-unreachable 500"),
        "watch --all --heartbeat 500 --retry-unreachable 500".to_owned(),
        "dispatch --prompt go --wait --timeout 500".to_owned(),
    ];

    kill_process(pid, Signal::STOP).unwrap();
    let frozen = Instant::now();
    let late = commands.iter().map(|arguments| bridge.command(arguments).spawn().unwrap());
    let ended = futures::future::join_all(late.chain([early]).map(finish));
    // A command with no limit of its own bears 30 s of silence.
    let ended = tokio::time::timeout(Duration::from_secs(25), ended).await;
    kill_process(pid, Signal::CONT).unwrap();
    for ran in ended.unwrap_or_else(|_| panic!("some were still waiting after {:?}", frozen.elapsed())) {
        ran.exits(14).complains(&format!("process {}", pid.as_raw_nonzero()));
    }
    assert_eq!(bridge.json("list", 0).await.as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_timeout_of_a_dispatch_covers_a_codex_that_is_slow_to_start() {
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    bridge.wrap_codex("cat > /dev/null");
    bridge.run("daemon start").await.exits(0);
    assert_eq!(bridge.json("dispatch --prompt go --wait --timeout 300", 11).await["state"], "starting");
}
