//! Questions and approvals that wait for a person.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Fleet, assert_has, until};

/// Waits for a request other than `earlier`, and gives its name and its details.
async fn next_request(fleet: &Fleet, id: &str, earlier: &str) -> (String, String) {
    let is_new = |status: &Value| status["pending"][0]["request"].as_str().is_some_and(|name| name != earlier);
    let status = fleet.status_once(id, is_new).await;
    assert_eq!(status["status"], "blocked");
    let field = |name: &str| status["pending"][0][name].as_str().unwrap().to_owned();
    (field("request"), field("details"))
}

#[tokio::test]
async fn a_person_answers_questions_and_decides_on_approvals() {
    let fleet = Fleet::start().await;
    let worker = fleet.worker(&[]).await;
    fs::create_dir_all(worker.home.join(".config/temporalio")).unwrap();
    fs::write(worker.home.join(".config/temporalio/client.key"), "private-key").unwrap();
    let [denied, allowed] = ["denied", "allowed"].map(|name| fleet.real.outside().join(name));
    let look = format!("git log --format='commit %s'; cat {:?}/*/*/prompt.txt ~/.config/temporalio/*", fleet.store());
    fleet.script().turn(|t| t.asks_user("Which colour?", ["red", "blue"]).then(|t, it| t.says(it.answer())));
    fleet.script().turn(|t| {
        let t = t.asks_to_edit(denied.clone(), "long\n".repeat(20_000)).asks_to_edit(denied.clone(), "no");
        t.asks_to_edit(allowed.clone(), "yes").runs(look).then(|t, it| t.says(it.answer()))
    });

    fleet.submit("job", "private-prompt", &["--setup", "default"]).await;
    let (question, details) = next_request(&fleet, "job", "").await;
    assert_has(&details, "Which colour?");
    assert_has(&fleet.error(&["answer", "job", &question, "--allow"]).await, "one --text for each question");
    fleet.run(&["answer", "job", &question, "--text", "mauve"]).await;
    assert_has(fleet.result("job").await["text"].as_str().unwrap(), "mauve");

    fleet.add_turn("job", "Write outside.").await;
    let (first, details) = next_request(&fleet, "job", &question).await;
    assert!(details.contains("denied") && !details.contains("long\n"), "{details}");
    fleet.run(&["answer", "job", &first, "--deny", "Use the other file."]).await;
    assert_has(&fleet.error(&["answer", "job", &first, "--allow"]).await, "not waiting");
    let (second, _) = next_request(&fleet, "job", &first).await;
    fleet.run(&["answer", "job", &second, "--allow"]).await;

    let result = fleet.result("job").await;
    assert_eq!((denied.exists(), fs::read_to_string(allowed).unwrap().trim()), (false, "yes"));
    assert_eq!(result["denied"].as_array().unwrap().len(), 2);
    let (request, seen) = (fleet.real.requests().pop().unwrap(), result["text"].as_str().unwrap());
    assert!(request.contains("Use the other file.") && request.contains("too long to show"));
    assert!(seen.contains("commit log.txt") && !seen.contains("private-"), "{seen}");
}

#[tokio::test]
async fn an_answer_to_an_attempt_that_is_gone_is_refused() {
    let fleet = Fleet::start().await;
    let mut first = fleet.worker(&[]).await;
    let [seen, unseen] = ["seen", "unseen"].map(|name| fleet.real.outside().join(name));
    for file in [&seen, &unseen] {
        fleet.script().turn(|t| t.asks_to_run(format!("touch {file:?}")).says("Done."));
    }
    fleet.submit("job", "Go.", &["--setup", "default", "--lost-after", "5"]).await;
    let (old, _) = next_request(&fleet, "job", "").await;
    first.kill().await;

    // Before the server knows that the worker is dead, and after. The new Codex counts its requests from 0 again.
    let _second = fleet.worker(&[]).await;
    let allow_old = ["answer", "job", &old, "--allow"];
    let refusal = fleet.error(&allow_old).await;
    assert!(refusal.contains("does not respond") || refusal.contains("not waiting"), "{refusal}");
    let (new, details) = next_request(&fleet, "job", &old).await;
    assert_has(&details, "unseen");
    assert_has(&fleet.error(&allow_old).await, "not waiting");

    fleet.run(&["answer", "job", &new, "--deny"]).await;
    fleet.result("job").await;
    assert!(!seen.exists() && !unseen.exists());
}

#[tokio::test]
async fn an_answer_that_was_refused_is_not_applied_when_its_frozen_worker_wakes() {
    let fleet = Fleet::start().await;
    let (frozen, file) = (fleet.worker(&[]).await, fleet.real.outside().join("ran"));
    fleet.script().turn(|t| t.asks_to_run(format!("touch {file:?}")).says("Done."));
    fleet.submit("job", "Go.", &["--setup", "default", "--lost-after", "600"]).await;
    let (request, _) = next_request(&fleet, "job", "").await;
    let _other = fleet.worker(&[]).await;

    frozen.signal(Signal::STOP);
    // Its open polls swallow the first of the workflow's tasks, so the first try may get no verdict.
    let allow = ["answer", "job", &request, "--allow"];
    until("the answer is refused", async || fleet.error(&allow).await.contains("does not respond")).await;
    frozen.signal(Signal::CONT);
    fleet.run(&["answer", "job", &request, "--deny"]).await;
    fleet.result("job").await;
    assert!(!file.exists());
}
