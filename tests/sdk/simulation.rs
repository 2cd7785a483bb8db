//! Random users on one client, against a model of Codex behind a faulty wire. A seed decides all that happens.
//!
//! `CODEX_AGENT_SEEDS=0..100000` chooses the seeds. A failure prints its seed and everything that was said and done.

mod findings;
mod invariants;
mod ledger;
mod scheduler;
mod server;
mod turns;
mod users;
mod wire;
mod world;

use std::{collections::BTreeMap, env, ops::Range, panic, time::Duration};

use codex_agent::Client;
use tokio::{
    runtime::{Builder, Handle},
    time::{sleep, timeout},
};

use self::world::{Sim, World};

const QUICK_SEEDS: Range<u64> = 0..1000;
/// Longer than every deadline of the client's and every pause of the simulation's.
const SETTLED: Duration = Duration::from_secs(2 * 3600);
/// The reader, and the task that writes and keeps time. A supervisor is one more.
const LINK_TASKS: usize = 2;
const FOREVER: Duration = Duration::from_secs(100 * 3600);

fn simulate(seed: u64, traced: bool) -> World {
    let tasks_per_turn = [1, 3, 61][seed as usize % 3];
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).event_interval(tasks_per_turn).build();
    let runtime = runtime.unwrap();
    let sim = runtime.block_on(async { Sim::new(seed, traced) });
    let played = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        runtime.block_on(async { timeout(FOREVER, scheduler::run(&sim, play)).await })
    }));
    drop(runtime);
    let mut world = sim.into_world();
    match played {
        Ok(Ok(())) => world.broken.extend(invariants::broken_in(&world)),
        Ok(Err(_)) => world.broken.push("a wait never ended".into()),
        Err(_) => world.broken.push("something panicked".into()),
    }
    world
}

async fn play(stage: scheduler::Stage) {
    let sim = &stage.sim;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    drop(stage.spawn(server::serve(sim.clone())));
    let weather = sim.world().weather;
    let builder = Client::builder().max_in_flight(weather.max_in_flight).max_backlog_bytes(weather.max_backlog_bytes);
    let builder = if weather.supervised { builder.supervised() } else { builder };
    if let Ok(client) = builder.connect(wire::transport(sim)).await {
        users::crowd(&stage, &client).await;
        sleep(SETTLED).await;

        // The engine asserts that it holds nothing that is over, so a leak ends the connection.
        let is_closed = client.is_closed();
        let mut world = sim.world();
        let idle_tasks = LINK_TASKS + usize::from(weather.supervised);
        world.require(tasks() <= idle_tasks, || format!("{} tasks outlived their sessions", tasks() - idle_tasks));
        let may_be_closed = world.wire.is_cut && !weather.supervised || weather.closes_early;
        world.require(!is_closed || may_be_closed, || "the client gave up a sound connection".into());
        world.ledger.connected_throughout = !is_closed && world.wire.cuts == 0;
    }
    sleep(SETTLED).await;
    sim.world().require(tasks() == 0, || format!("{} tasks outlived the client", tasks()));
    let waiting = stage.others();
    sim.world().require(waiting == 1, || format!("{} users still wait, although the client is gone", waiting - 1));
}

fn seeds() -> Range<u64> {
    let Ok(range) = env::var("CODEX_AGENT_SEEDS") else { return QUICK_SEEDS };
    let parsed = range.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    parsed.filter(|seeds| !seeds.is_empty()).expect("CODEX_AGENT_SEEDS must be a range, such as 7..8")
}

#[test]
fn no_seed_breaks_an_invariant() {
    let (mut sights, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds() {
        let world = simulate(seed, false);
        world.ledger.sights().for_each(|sight| *sights.entry(sight).or_default() += 1);
        if let Some(broken) = world.broken.first() {
            if failures.is_empty() {
                println!("{:?}\n{}", world.weather, simulate(seed, true).trace.unwrap());
            }
            failures.push(format!("CODEX_AGENT_SEEDS={seed}..{}: {broken}", seed + 1));
        }
    }
    assert!(failures.is_empty(), "{} seeds failed; the first is traced above\n{}", failures.len(), failures.join("\n"));
    println!("{sights:#?}");
    if seeds().count() >= QUICK_SEEDS.count() {
        let expected = [
            "Completed",
            "Interrupted",
            "Timeout",
            "Stalled",
            "Overflow",
            "ConnectionLost",
            "Closed",
            "Protocol",
            "TurnFailed",
            "a grant",
            "a denial",
            "a withdrawal",
            "a sub-agent's event",
            "a followed turn",
            "a run that outlived its connection",
        ];
        let missing = Vec::from_iter(expected.into_iter().filter(|sight| !sights.contains_key(*sight)));
        assert!(missing.is_empty(), "the seeds never led to {missing:?}");
    }
}

#[test]
fn the_first_turn_after_an_outage_has_its_text_although_its_start_is_never_announced() {
    for seed in [6827, 7103, 16287] {
        assert_eq!(simulate(seed, false).broken, [""; 0]);
    }
}

#[test]
fn a_refusal_that_comes_again_after_the_retry_does_not_send_a_prompt_twice() {
    assert_eq!(simulate(21594, false).broken, [""; 0]);
}

#[test]
fn a_seed_takes_the_same_course_every_time() {
    for seed in 0..50 {
        let [first, second] = [(); 2].map(|()| without_random_ids(&simulate(seed, true).trace.unwrap()));
        assert!(!first.is_empty() && first == second, "seed {seed} went\n{first}\nand then\n{second}");
    }
}

/// Each client begins the ids of its requests with 16 random digits.
fn without_random_ids(trace: &str) -> String {
    let is_random = |word: &str| word.len() == 17 && word.ends_with('-');
    trace.split_inclusive(|c: char| !c.is_ascii_hexdigit()).filter(|word| !is_random(word)).collect()
}
