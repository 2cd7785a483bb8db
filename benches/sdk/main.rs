//! What each part of the API costs, on a small input and a large one. `docs/performance.md` explains the figures.

mod flood;
mod frames;
mod history;
mod policies;
#[cfg(feature = "schema")]
mod schemas;
mod test_kit;

use std::time::Duration;

use codex_agent::{Client, Session, Transport, policy};
use criterion::Criterion;
use tokio::runtime::{Builder, Runtime};

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .sample_size(10)
        .configure_from_args();
    frames::in_memory(&mut criterion);
    frames::through_a_log(&mut criterion);
    #[cfg(feature = "websocket")]
    frames::over_websocket(&mut criterion);
    history::paging(&mut criterion);
    policies::checks(&mut criterion);
    #[cfg(feature = "schema")]
    schemas::derivation(&mut criterion);
    test_kit::fake(&mut criterion);
    #[cfg(feature = "testing")]
    test_kit::replay(&mut criterion);
    criterion.final_summary();
}

/// With one thread that never waits, the time that passes is CPU time.
fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

async fn open(transport: Transport) -> Session {
    let client = Client::builder().connect(transport).await.unwrap();
    client.session(env!("CARGO_MANIFEST_DIR")).policy(policy::allow_all()).start().await.unwrap()
}
