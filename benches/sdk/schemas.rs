//! The time to derive the schema of a run's output, and of a tool's arguments.
#![expect(dead_code, reason = "only the types' shapes matter")]

use codex_agent::{Session, Tool, testing::FakeCodex};
use criterion::Criterion;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{open, runtime};

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    reasoning: String,
    approve: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Level<T> {
    /// Descriptions are part of the schema.
    title: String,
    line: Option<u32>,
    verdict: Verdict,
    first: Option<T>,
    rest: Vec<T>,
}

type Report = Level<Level<Level<Level<Level<String>>>>>;

pub(crate) fn derivation(criterion: &mut Criterion) {
    let runtime = runtime();
    let session = runtime.block_on(async { open(FakeCodex::new().transport()).await });
    measure::<Verdict>(criterion, &session, "2 fields");
    measure::<Report>(criterion, &session, "5 levels");
}

fn measure<T: DeserializeOwned + JsonSchema + Send + 'static>(
    criterion: &mut Criterion,
    session: &Session,
    size: &str,
) {
    criterion
        .bench_function(&format!("schema/output/{size}"), |bencher| bencher.iter(|| session.run("").output::<T>()));
    criterion.bench_function(&format!("schema/tool/{size}"), |bencher| {
        bencher.iter(|| Tool::new("tool", "A tool.", |_: T| async { Ok(String::new()) }));
    });
}
