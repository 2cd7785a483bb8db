//! The time to read a thread's whole history, page by page.

use criterion::Criterion;

use crate::{flood, open, runtime};

pub(crate) fn paging(criterion: &mut Criterion) {
    let runtime = runtime();
    let session = runtime.block_on(async { open(flood::transport()).await });
    for turns in [10, 1000] {
        let read = || async { session.client().history(&flood::thread_of(turns)).await.unwrap() };
        criterion.bench_function(&format!("history/{turns} turns"), |bencher| {
            bencher.iter(|| assert_eq!(runtime.block_on(read()).len() as u64, turns));
        });
    }
}
