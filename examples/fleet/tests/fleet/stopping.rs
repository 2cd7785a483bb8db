//! Interrupts and drains.

use std::time::Duration;

use codex_agent::testing::Gate;
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Fleet, added, append, assert_has, processes, until};

#[tokio::test]
async fn cancel_stops_the_command_and_the_conversation_goes_on_from_the_turn_before() {
    let fleet = Fleet::start().await;
    let _worker = fleet.worker(&[]).await;
    let command = format!("sleep 86400.{}", fleet.port);
    let is_running = || processes().iter().any(|(.., line)| line.starts_with(&command));
    fleet.append_each_prompt(Duration::ZERO);
    fleet.script().turn_for("slow", |t| t.runs(append("slow")).runs(command.as_str()).stalls());
    fleet.submit("job", "one", &[]).await;
    fleet.add_turn("job", "slow").await;
    fleet.add_turn("job", "dropped").await;
    until("the command runs", async || is_running()).await;
    let status = fleet.status_once("job", |it| it["progress"]["latest"].to_string().contains("sleep")).await;
    assert_eq!((&status["status"], &status["unfinished"]), (&"running".into(), &2.into()));

    fleet.run(&["cancel", "job"]).await;
    assert!(!is_running());
    let output = fleet.output(&["result", "job"]).await;
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &result["status"]), (Some(1), &"cancelled".into()));
    assert_eq!((added(&result), &result["text"]), (vec!["one"], &"".into()));

    fleet.run(&["cancel", "job"]).await;
    fleet.add_turn("job", "two").await;
    assert_eq!(added(&fleet.result("job").await), ["one", "two"]);
}

#[tokio::test]
async fn sigterm_finishes_running_turns_takes_no_more_and_hands_on_those_that_outlast_the_drain() {
    let fleet = Fleet::start().await;
    let (mut patient, stalled) = (fleet.worker(&[]).await, Gate::new());
    fleet.append_each_prompt(Duration::ZERO);
    fleet.script().turn_for("ask", |t| t.asks_user("Go on?", ["yes"]).says("Drained."));
    fleet.script().turn_for("late", |t| t.runs(append("cut")).waits_for(&stalled));
    fleet.submit("running", "ask", &[]).await;
    let status = fleet.status_once("running", |status| status["status"] == "blocked").await;

    patient.signal(Signal::TERM);
    patient.until_it_logs("draining").await;
    fleet.run(&["answer", "running", status["pending"][0]["request"].as_str().unwrap(), "--text", "yes"]).await;
    // With so long a timeout, only a worker that hands the turn back lets another have it.
    fleet.submit("late", "late", &["--lost-after", "3600"]).await;
    patient.ends_well().await;
    assert!(!fleet.real.requests().iter().any(|request| request.prompt() == "late"));

    let mut hasty = fleet.worker(&["--drain", "0"]).await;
    assert_eq!(fleet.result("running").await["text"], "Drained.");
    stalled.reached().await;
    hasty.stop().await;
    assert_has(&hasty.log(), "cancelled");
    let _last = fleet.worker(&[]).await;
    assert_eq!(added(&fleet.result("late").await), ["late"]);
}
