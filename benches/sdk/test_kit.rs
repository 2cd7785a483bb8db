//! The time of a user's whole test: connect, open a session, run a turn and close.

use codex_agent::{Transport, testing::FakeCodex};
use criterion::Criterion;

use crate::{open, runtime};

/// A step is an approved command and a message of ten deltas.
const STEPS: [usize; 2] = [1, 100];

fn scripted(steps: usize) -> FakeCodex {
    FakeCodex::new().turn(|turn| (0..steps).fold(turn, |turn, _| turn.asks_to_run("make").says_in_chunks(["ok"; 10])))
}

async fn test(transport: Transport) {
    let session = open(transport).await;
    assert_eq!(session.run("Build it.").await.unwrap().text(), "ok".repeat(10));
    session.client().close().await.unwrap();
}

pub(crate) fn fake(criterion: &mut Criterion) {
    let runtime = runtime();
    for steps in STEPS {
        criterion.bench_function(&format!("fake/{steps} steps"), |bencher| {
            bencher.iter(|| runtime.block_on(async { test(scripted(steps).transport()).await }));
        });
    }
}

#[cfg(feature = "testing")]
pub(crate) fn replay(criterion: &mut Criterion) {
    use codex_agent::testing::{Recorder, Replay};

    let runtime = runtime();
    for steps in STEPS {
        let recorder = Recorder::new();
        runtime.block_on(async { test(recorder.wrap(scripted(steps).transport())).await });
        let transcript = recorder.transcript();
        criterion.bench_function(&format!("replay/{steps} steps"), |bencher| {
            bencher.iter(|| runtime.block_on(async { test(Replay::parse(&transcript).unwrap().transport()).await }));
        });
    }
}
