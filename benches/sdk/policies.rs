//! The time to make a request and have a rule decide it.

use codex_agent::{Decision, Policy, Request, policy};
use criterion::Criterion;

use crate::runtime;

pub(crate) fn checks(criterion: &mut Criterion) {
    let (runtime, folder) = (runtime(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    std::fs::create_dir(folder.join("src")).unwrap();
    let mut measure = |name: String, rule: policy::Rule, request: &dyn Fn() -> Request, expected: Decision| {
        criterion.bench_function(&format!("policy/{name}"), |bencher| {
            bencher.iter(|| assert_eq!(runtime.block_on(rule.decide(request())), expected));
        });
    };
    for count in [1, 100] {
        let line = vec!["grep -n 'fn main' src/main.rs"; count].join(" && ");
        let command = || Request::command(folder, &line);
        measure(format!("read_only/{count} commands"), policy::read_only(), &command, Decision::Allow);
        let (allow, deny) = (policy::allow_commands(["cargo test", "grep"]), policy::deny_commands(["git push", "rm"]));
        measure(format!("allow_commands/{count} commands"), allow, &command, Decision::Allow);
        measure(format!("deny_commands/{count} commands"), deny, &command, Decision::Abstain);

        let files: Vec<_> = (0..count).map(|nth| folder.join(format!("src/module_{nth}.rs"))).collect();
        let patch = || Request::edit(folder, &files);
        measure(format!("allow_edits_in/{count} files"), policy::allow_edits_in(folder), &patch, Decision::Allow);
        measure(format!("deny_outside/{count} files"), policy::deny_outside(folder), &patch, Decision::Abstain);
    }
    let deep = folder.join("deeper/".repeat(100));
    std::fs::create_dir_all(&deep).unwrap();
    let patch = || Request::edit(folder, [deep.join("file")]);
    measure("allow_edits_in/100 folders deep".into(), policy::allow_edits_in(folder), &patch, Decision::Allow);
}
