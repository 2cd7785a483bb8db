//! What the fleet adds to a turn, how it scales, and what a session costs. Needs Linux, and `temporal` on `PATH`.
//!
//! Arguments choose parts: `overhead`, `scaling`, `sizing`.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/fleet/harness.rs"]
mod harness;

use std::{
    env, fs,
    time::{Duration, Instant},
};

use codex_agent::{Sandbox, testing::Gate};
use futures::future::join_all;
use tokio::time::sleep;

use crate::harness::{Fleet, KEY, added, files, processes, until};

const MODEL_TIME: Duration = Duration::from_secs(2);
const ROUNDS: usize = 9;
/// All workers share this machine, whose cores would be the limit with more.
const SESSIONS_A_WORKER: usize = 1;
const HELD_SESSIONS: usize = 100;
/// Linux counts CPU time in these, on every machine.
const TICK_MS: f64 = 10.0;

#[tokio::main]
async fn main() {
    let parts: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_chosen = |part: &str| parts.is_empty() || parts.iter().any(|chosen| chosen == part);
    println!("Load before: {}", fs::read_to_string("/proc/loadavg").unwrap().trim());
    if is_chosen("overhead") {
        overhead(100).await;
        overhead(5000).await;
    }
    if is_chosen("scaling") {
        let one = jobs_a_minute(1, Duration::ZERO).await;
        println!("Jobs a minute: {one:.1} on one worker");
        // Workers that start together stay in step, and so all want this one machine's cores at the same moments.
        for (started, apart) in [("in turn", MODEL_TIME / 3), ("together", Duration::ZERO)] {
            let four = jobs_a_minute(4, apart).await;
            println!("{four:.1} on four that were started {started}: {:.2}x", four / one);
        }
    }
    if is_chosen("sizing") {
        sizing().await;
    }
}

/// A fleet whose repository has this many files of 2 KiB, and whose model writes one more in each turn.
async fn fleet_with(files: usize) -> Fleet {
    let fleet = Fleet::start().await;
    for file in 1..files {
        let folder = fleet.real.workspace().join(format!("src/{}", file / 50));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{file}.txt")), format!("line of {file:07}\n").repeat(128)).unwrap();
    }
    fleet.commit("README", "A repository.\n").await;
    fleet.script().every_turn(|t| t.then(|t, it| t.pauses(MODEL_TIME).edits(it.prompt(), "done").says("Done.")));
    fleet
}

/// From starting `submit` to the end of `result`, against the same turn on a session that is already open.
async fn overhead(files: usize) {
    let fleet = fleet_with(files).await;
    let _worker = fleet.worker(&[]).await;
    let client = fleet.real.client().env("MODEL_KEY", KEY).spawn().await.unwrap();
    let session = client.session(fleet.repo()).isolated().sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    let mut times = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        let id = format!("job{round}");
        times[0].push(timed(async { drop(session.run(id.as_str()).await.unwrap()) }).await);
        let first = async {
            fleet.submit(&id, "first", &[]).await;
            assert_eq!(added(&fleet.result(&id).await).len(), 1);
        };
        times[1].push(timed(first).await);
        let second = async {
            fleet.add_turn(&id, "second").await;
            assert_eq!(added(&fleet.result(&id).await).len(), 2);
        };
        times[2].push(timed(second).await);
    }
    client.close().await.unwrap();
    let [alone, first, second] = times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    let (first, second) = (first - alone, second - alone);
    println!(
        "{files} files: a turn alone {alone:.2} s; the fleet adds {first:.2} s to a first, {second:.2} s to a second"
    );
}

async fn timed(work: impl Future<Output = ()>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64()
}

/// While every session has work: the first and the last round of jobs are left out.
async fn jobs_a_minute(workers: usize, apart: Duration) -> f64 {
    let (fleet, sessions) = (fleet_with(100).await, workers * SESSIONS_A_WORKER);
    let ids: Vec<_> = (0..sessions * 12).map(|job| format!("job{job}")).collect();
    for id in &ids {
        fleet.submit(id, "new", &[]).await;
    }
    let limit = ["--sessions", &SESSIONS_A_WORKER.to_string()];
    let start = async |nth: usize| {
        sleep(apart * nth as u32).await;
        fleet.worker(&limit).await
    };
    let _workers = join_all((0..workers).map(start)).await;
    // The last one first, so that the other commands take no CPU from the workers.
    for id in ids.iter().rev() {
        assert_eq!(added(&fleet.result(id).await), ["done"]);
    }
    let reports = files(&fleet.store()).into_iter().filter(|file| file.ends_with("report.json"));
    let mut ends: Vec<_> = reports.map(|file| file.metadata().unwrap().modified().unwrap()).collect();
    ends.sort();
    assert_eq!(ends.len(), ids.len(), "a job ran twice");
    let (from, to) = (sessions - 1, ends.len() - sessions - 1);
    (to - from) as f64 * 60.0 / ends[to].duration_since(ends[from]).unwrap().as_secs_f64()
}

/// One worker, whose sessions all wait for the model at once.
async fn sizing() {
    let (fleet, gate) = (fleet_with(100).await, Gate::new());
    fleet.script().every_turn_for("held", |t| t.waits_for(&gate).edits("new", "done").says("Done."));
    let worker = fleet.worker(&["--sessions", &HELD_SESSIONS.to_string()]).await;
    fleet.submit("warm", "new", &[]).await;
    fleet.result("warm").await;
    let measure = || [worker.pid(), fleet.server.as_ref().unwrap().id().unwrap()].map(Use::of_tree);
    let (start, asked) = (measure(), fleet.real.requests().len());

    let ids: Vec<_> = (0..HELD_SESSIONS).map(|job| format!("job{job}")).collect();
    for id in &ids {
        fleet.submit(id, "held", &[]).await;
    }
    until("every session waits", async || fleet.real.requests().len() >= asked + HELD_SESSIONS).await;
    let (held, seconds) = (measure(), 30);
    sleep(Duration::from_secs(seconds)).await;
    let waited = measure();
    gate.open();
    for id in &ids {
        assert_eq!(added(&fleet.result(id).await), ["done"]);
    }
    let (end, sessions) = (measure(), HELD_SESSIONS as f64);

    for (side, name) in ["Worker and Codex", "Server"].into_iter().enumerate() {
        let (start, held, waited, end) = (&start[side], &held[side], &waited[side], &end[side]);
        let waiting = waited.cpu_ms - held.cpu_ms;
        println!(
            "{name}: {:.0} MiB idle; a session {:.2} MiB, {:.1} descriptors and {:.2} ms of CPU a second; a turn {:.0} ms",
            start.mib,
            (waited.mib - start.mib) / sessions,
            (waited.descriptors - start.descriptors) / sessions,
            waiting / seconds as f64 / sessions,
            (end.cpu_ms - start.cpu_ms - waiting) / sessions,
        );
    }
    let stored: u64 = files(&fleet.store().join("job0")).iter().map(|file| file.metadata().unwrap().len()).sum();
    println!("Store: {} KiB for a first turn", stored >> 10);
}

/// What a process and its descendants use. The CPU time includes that of those which have ended.
#[derive(Default)]
struct Use {
    cpu_ms: f64,
    mib: f64,
    descriptors: f64,
}

impl Use {
    fn of_tree(root: u32) -> Self {
        let (all, mut left, mut sum) = (processes(), vec![root], Self::default());
        while let Some(pid) = left.pop() {
            left.extend(all.iter().filter(|(_, parent, _)| *parent == pid).map(|(child, ..)| child));
            let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
            let (stat, status) = (read("stat"), read("status"));
            let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4);
            sum.cpu_ms += ticks.map(|ticks| ticks.parse::<f64>().unwrap() * TICK_MS).sum::<f64>();
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
            sum.mib += resident.map_or(0.0, |kib| kib.trim().parse::<f64>().unwrap() / 1024.0);
            sum.descriptors += fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count) as f64;
        }
        sum
    }
}
