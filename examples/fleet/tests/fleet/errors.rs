//! Bad input, and turns that fail.

use std::{
    fs,
    time::{Duration, Instant},
};

use codex_agent::testing::{Failure, RealCodex};

use crate::harness::{Fleet, PROGRAM, added, append, assert_has, failed, free_port};

#[tokio::test]
async fn what_is_wrong_on_this_machine_is_said_before_anything_is_stored() {
    let fleet = Fleet::without_a_server(RealCodex::builder()).await;
    let submit = async |repo, prompt| fleet.error(&["submit", "--id", "a", "--repo", repo, "--prompt", prompt]).await;
    assert_has(&submit(fleet.repo(), "Go.").await, &format!("can't reach Temporal at 127.0.0.1:{}", fleet.port));
    assert_has(&submit("no/such/folder", "Go.").await, "can't find the repository");
    assert_has(&submit(fleet.repo(), " \n").await, "the prompt is empty");
    for url in [
        "https://me:hunter2@localhost/a",
        "https://hunter2@localhost/a",
        "https://localhost/a?t=hunter2",
        "me:hunter2@localhost/a",
    ] {
        let error = submit(url, "Go.").await;
        assert!(error.contains("credential helper") && !error.contains("hunter2"), "{error}");
    }
    for (prompt, cause) in [(vec![b'a'; (1 << 20) + 1], "over 1 MiB"), (b"G\0o\0".into(), "not UTF-8")] {
        let file = fleet.real.outside().join("prompt");
        fs::write(&file, prompt).unwrap();
        let mut submit = fleet.command(PROGRAM);
        submit.args(["submit", "--id", "a", "--prompt", "-"]).stdin(fs::File::open(file).unwrap());
        assert_has(&failed(submit.output().await.unwrap()), cause);
    }
    assert_has(&fleet.error(&["status", &"a".repeat(81)]).await, "1 to 80 bytes");
    assert_has(&fleet.error(&["worker"]).await, "can't reach Temporal");
    assert_eq!(fs::read_dir(fleet.store()).unwrap().count(), 0);

    let with = async |name, value, args: &[&str]| {
        failed(fleet.command(PROGRAM).env(name, value).args(args).output().await.unwrap())
    };
    assert_has(&with("CODEX_FLEET_STORE", "memory:///", &["result", "a"]).await, "must be file:///FOLDER or s3://");
    assert_has(&with("PATH", "/nowhere", &["dev"]).await, "conda-forge temporalio-cli");
}

#[tokio::test]
async fn an_unknown_id_a_bad_repository_or_another_store_is_an_error_that_is_not_retried_for_ever() {
    let fleet = Fleet::start().await;
    // A worker with no key would fail every job.
    assert_has(&fleet.error(&["worker"]).await, "MODEL_KEY");
    let _worker = fleet.worker(&[]).await;
    fleet.append_each_prompt(Duration::ZERO);
    let add = ["submit", "--id", "job", "--prompt", "Go."];
    for args in
        [&["result", "job"][..], &["status", "job"], &["cancel", "job"], &["answer", "job", "x", "--allow"], &add]
    {
        assert_has(&fleet.error(args).await, "there is no conversation \"job\"");
    }

    let closed = format!("http://127.0.0.1:{}/repo.git", free_port());
    let ran = fleet.real.outside().join("ran");
    for repo in [fleet.real.outside().to_str().unwrap(), &closed, &format!("ext::touch {}", ran.display())] {
        fleet.run(&["submit", "--id", "job", "--repo", repo, "--prompt", "Go."]).await;
        assert_has(&fleet.error(&["result", "job"]).await, &format!("can't clone {repo:?}"));
    }
    assert!(!ran.exists());
    assert_has(&fleet.error(&add).await, "has ended");
    fleet.submit("job", "one", &[]).await;
    assert_eq!(added(&fleet.result("job").await), ["one"]);
    assert_has(&fleet.error(&[&add[..], &["--repo", fleet.repo()]].concat()).await, "already exists");

    let mut elsewhere = fleet.command(PROGRAM);
    assert!(elsewhere.env("CODEX_FLEET_STORE", fleet.real.outside()).args(add).status().await.unwrap().success());
    assert_has(&fleet.error(&["result", "job"]).await, "the same CODEX_FLEET_STORE");
}

#[tokio::test]
async fn only_a_retryable_failure_is_retried_and_a_rate_limit_backs_off() {
    let fleet = Fleet::start().await;
    fleet.append_each_prompt(Duration::ZERO);
    fleet.script().turn_for("flaky", |t| t.runs(append("failed")).fails(Failure::Status(500)));
    fleet.script().turn_for("spent", |t| t.runs(append("failed")).fails(Failure::UsageLimit));
    fleet.script().turn_for("limited", |t| t.fails(Failure::Status(429)));
    fleet.submit("job", "flaky", &[]).await;
    fleet.add_turn("job", "spent").await;
    fleet.add_turn("job", "dropped").await;
    let _worker = fleet.worker(&[]).await;
    assert_has(&fleet.error(&["result", "job"]).await, "turn 2 failed, so the turns after it were not run");

    let start = Instant::now();
    fleet.add_turn("job", "limited").await;
    let result = fleet.result("job").await;
    assert_eq!(added(&result), ["flaky", "limited"]);
    assert_has(&result["warnings"].to_string(), "turn 2 failed");
    assert!(start.elapsed() >= Duration::from_secs(5), "any other failure is retried after a second");
    fleet.script().verify();
}

#[tokio::test]
async fn a_worker_whose_login_is_refused_stops_and_another_runs_the_job_from_the_commit_that_was_submitted() {
    let fleet = Fleet::start().await;
    fleet.script().turn(|t| t.fails(Failure::Status(401)));
    fleet.script().turn(|t| t.runs("ls >> log.txt").says("Done."));
    fleet.submit("job", "Go.", &[]).await;
    fleet.commit("later.txt", "later\n").await;
    let mut refused = fleet.worker(&[]).await;
    refused.until_it_logs("this machine can't run jobs").await;

    let _sound = fleet.worker(&[]).await;
    assert_eq!(added(&fleet.result("job").await), ["log.txt"]);
}
