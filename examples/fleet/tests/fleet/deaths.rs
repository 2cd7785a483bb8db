//! Workers, Codex and the server die or freeze, and each change is still made once.

use std::{env, fs, process::Stdio, time::Duration};

use codex_agent::testing::Gate;
use rustix::process::{Pid, Signal, kill_process};
use temporalio_client::{ActivityIdentifier, Client, ClientOptions, ConnectionOptions, Url};
use temporalio_sdk::ApplicationFailure;

use crate::harness::{Fleet, PROGRAM, Worker, added, append, assert_has, files, processes, succeeded, until};

const SOON: [&str; 2] = ["--lost-after", "5"];

/// Whether one of its turns has changed its checkout, and is not over.
fn is_midway(worker: &Worker) -> bool {
    let checkouts = fs::read_dir(worker.home.join(".codex/worktrees")).into_iter().flatten().flatten();
    checkouts.filter_map(|it| fs::read_to_string(it.path().join("log.txt")).ok()).any(|log| log.contains("job"))
}

#[tokio::test]
async fn killing_workers_loses_no_job_and_doubles_no_change() {
    let (jobs, kills) = if env::var_os("CODEX_AGENT_TEST_LONG").is_some() { (100, 20) } else { (6, 3) };
    let fleet = Fleet::start().await;
    fleet.append_each_prompt(Duration::from_millis(500));
    let ids: Vec<_> = (0..jobs).map(|job| format!("job{job}")).collect();
    for id in &ids {
        fleet.submit(id, &format!("{id}-a"), &SOON).await;
        fleet.add_turn(id, &format!("{id}-b")).await;
    }

    let limit = ["--sessions", "3"];
    let mut workers = [fleet.worker(&limit).await, fleet.worker(&limit).await];
    for kill in 0..kills {
        // Spread over the run, so that first turns, second turns and retries are all hit.
        let stored = || files(&fleet.store()).iter().filter(|file| file.ends_with("report.json")).count();
        let mut victim = None;
        until("a worker is midway", async || {
            victim = [kill % 2, (kill + 1) % 2].into_iter().find(|&index| is_midway(&workers[index]));
            victim.is_some() && stored() >= kill * jobs * 3 / 2 / kills
        })
        .await;
        let victim = &mut workers[victim.unwrap()];
        victim.kill().await;
        // Half come back to their old home, where the dead one's threads and checkouts lie.
        *victim = match kill % 2 {
            0 => fleet.serve(victim.home.clone(), "worker", &limit).await,
            _ => fleet.worker(&limit).await,
        };
    }

    for id in &ids {
        let result = fleet.result(id).await;
        assert_eq!(added(&result), [format!("{id}-a"), format!("{id}-b")]);
        assert_eq!(result["text"], format!("Did {id}-b."));
    }
    let begun = fleet.real.requests().iter().filter(|request| !request.contains(&append(&request.prompt()))).count();
    println!("{kills} kills: the model saw {begun} attempts at {} turns", jobs * 2);
    assert!(begun > jobs * 2, "no kill cut a turn short");
    until("no changes are left in a worker's home", async || !workers.iter().any(is_midway)).await;
}

/// Does what the server does when the heartbeats stop.
async fn give_up_on_attempt(fleet: &Fleet, id: &str, activity: &str) {
    let address: Url = format!("http://127.0.0.1:{}", fleet.port).parse().unwrap();
    let client = Client::connect(ConnectionOptions::new(address).build(), ClientOptions::new("default").build());
    let attempt = client.await.unwrap().get_async_activity_handle(ActivityIdentifier::by_id_workflow(id, "", activity));
    attempt.fail(ApplicationFailure::new("lost"), None::<()>, Default::default()).await.unwrap();
}

#[tokio::test]
async fn a_paused_worker_that_wakes_changes_nothing() {
    let fleet = Fleet::start().await;
    let (mut paused, gates) = (fleet.worker(&["--sessions", "2"]).await, [Gate::new(), Gate::new()]);
    fleet.append_each_prompt(Duration::ZERO);
    // On waking, the worker learns from its next heartbeat that it has lost the first. For the second that is minutes
    // away, so it stores its turn and reports it.
    let jobs = [("told", "5"), ("untold", "3600")];
    for ((id, lost_after), gate) in jobs.into_iter().zip(&gates) {
        fleet.script().turn_for("two", |t| t.runs(append("stale")).waits_for(gate).says("Stale."));
        fleet.submit(id, "one", &["--lost-after", lost_after]).await;
        fleet.add_turn(id, "two").await;
        gate.reached().await;
    }
    paused.signal(Signal::STOP);
    gates.iter().for_each(Gate::open);
    give_up_on_attempt(&fleet, "untold", "2").await;

    let _other = fleet.worker(&[]).await;
    let before = [fleet.result("told").await, fleet.result("untold").await];
    let objects: Vec<_> = files(&fleet.store()).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect();

    paused.signal(Signal::CONT);
    paused.stop().await;
    assert_has(&paused.log(), "\"untold\" number=2 attempt=1}: codex_fleet::worker::turn: stored");
    assert!(objects.iter().all(|(bytes, file)| fs::read(file).unwrap() == *bytes));
    for ((id, _), before) in jobs.into_iter().zip(before) {
        assert_eq!(fleet.result(id).await, before);
        fleet.add_turn(id, "three").await;
        assert_eq!(added(&fleet.result(id).await), ["one", "two", "three"]);
        assert!(!fleet.real.requests().last().unwrap().contains("echo stale"));
    }
}

#[tokio::test]
async fn a_restart_of_the_server_loses_nothing() {
    let mut fleet = Fleet::start().await;
    let (_worker, gate) = (fleet.worker(&["--sessions", "1"]).await, Gate::new());
    fleet.append_each_prompt(Duration::ZERO);
    fleet.script().every_turn_for("held", |t| t.runs(append("held")).waits_for(&gate).says("Done."));
    fleet.submit("idle", "one", &SOON).await;
    fleet.result("idle").await;
    fleet.submit("running", "held", &SOON).await;
    gate.reached().await;
    fleet.add_turn("running", "next").await;
    fleet.submit("queued", "waited", &SOON).await;
    assert_eq!(fleet.status("queued").await["status"], "queued", "the worker's one session is taken");

    let (log, mut waiter) = (fleet.real.outside().join("log"), fleet.command(PROGRAM));
    waiter.args(["result", "queued"]).env("RUST_LOG", "codex_fleet=debug").stdout(Stdio::piped());
    let waiter = waiter.stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
    until("`result` waits", async || fs::read_to_string(&log).unwrap().contains("waiting")).await;

    fleet.server.take().unwrap().kill().await.unwrap();
    gate.open();
    fleet.start_server(&[]).await;

    fleet.add_turn("idle", "two").await;
    assert_eq!(added(&fleet.result("running").await), ["held", "next"]);
    assert_has(&succeeded(waiter.wait_with_output().await.unwrap()), "+waited");
    assert_eq!(added(&fleet.result("idle").await), ["one", "two"]);
}

#[tokio::test]
async fn a_worker_whose_codex_dies_runs_the_turn_again_on_a_new_one() {
    let fleet = Fleet::start().await;
    let (worker, gate) = (fleet.worker(&[]).await, Gate::new());
    fleet.append_each_prompt(Duration::ZERO);
    fleet.script().turn_for("two", |t| t.runs(append("lost")).waits_for(&gate));
    fleet.submit("job", "one", &[]).await;
    fleet.add_turn("job", "two").await;
    gate.reached().await;

    let is_its_codex = |(_, parent, line): &(u32, u32, String)| *parent == worker.pid() && line.contains("app-server");
    let (codex, ..) = processes().into_iter().find(is_its_codex).unwrap();
    kill_process(Pid::from_raw(codex.cast_signed()).unwrap(), Signal::KILL).unwrap();
    assert_eq!(added(&fleet.result("job").await), ["one", "two"]);
    assert!(!fleet.real.requests().last().unwrap().contains("echo lost"));
}
