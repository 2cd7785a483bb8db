//! What a checkpoint costs beside `git status`, on 5,000 files and on 50,000. `docs/changes.md` has the figures.
//!
//! `cargo bench --bench checkpoints` runs it on the fake, whose turns take no time to speak of.

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use codex_agent::{
    Client, Session,
    testing::{FakeCodex, Gate},
};

const ROUNDS: usize = 21;
const FIRST_ROUNDS: usize = 5;
const CHANGED: usize = 10;

struct Figures {
    status: Duration,
    /// Before a run and after it, each with ten files changed.
    warm: [Duration; 2],
    first: Duration,
    diff: Duration,
    undo: Duration,
    workspace_bytes: u64,
    store_bytes: u64,
}

#[tokio::main]
async fn main() -> ExitCode {
    let (small, large) = (measure(5_000).await, measure(50_000).await);
    println!(
        "| Files | `git status` | Checkpoint before a run | After it | First checkpoint | Its size | `diff` | `undo` |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (files, figures) in [("5,000", &small), ("50,000", &large)] {
        let Figures { status, warm: [before, after], first, diff, undo, workspace_bytes, store_bytes } = figures;
        let [status, before, after, first, diff, undo] =
            [status, before, after, first, diff, undo].map(Duration::as_millis);
        let [store, workspace] = [store_bytes, workspace_bytes].map(|&bytes| bytes as f64 / 1e6);
        println!(
            "| {files} | {status} ms | {before} ms | {after} ms | {first} ms | {store:.1} MB for {workspace:.1} MB | {diff} ms \
             | {undo} ms |"
        );
    }
    let slower = |figures: &Figures| figures.warm[0].max(figures.warm[1]);
    let targets = [
        ("a warm checkpoint over `git status`", slower(&large).div_duration_f64(large.status), 2.0),
        ("ten times the files, warm", slower(&large).div_duration_f64(slower(&small)), 11.0),
        ("ten times the files, first", large.first.div_duration_f64(small.first), 11.0),
    ];
    println!();
    targets.iter().for_each(|(what, ratio, limit)| println!("{what}: {ratio:.2}x (at most {limit}x)"));
    if targets.iter().all(|(_, ratio, limit)| ratio <= limit) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn measure(files: usize) -> Figures {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, mut edits) = (scratch.path(), 0);
    (0..files).for_each(|file| write(folder, file, 0));
    let workspace_bytes = size(folder);
    fs::write(folder.join(".gitignore"), "target/\n*.log\n").unwrap();
    let commit =
        ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0", "commit", "-qm", "All"];
    [&["init", "-q"][..], &["add", "."], &commit].into_iter().for_each(|args| _ = git(folder, args));
    let mut edit = || {
        edits += 1;
        (0..CHANGED).for_each(|step| write(folder, step * files / CHANGED, edits));
    };

    let (mut firsts, mut store_bytes, mut last) = (Vec::new(), 0, None);
    for _ in 0..FIRST_ROUNDS {
        let fake = FakeCodex::new().with_files();
        let client = Client::builder().connect(fake.transport()).await.unwrap();
        let session = client.session(folder).checkpoints().start().await.unwrap();
        firsts.push(run(&fake, &session, || ()).await[0]);
        store_bytes = size(&client.server().codex_home);
        last = Some((fake, session));
    }
    let (fake, session) = last.unwrap();
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        edit();
        let status = git(folder, &["status", "--porcelain"]);
        let [before, after] = run(&fake, &session, &mut edit).await;
        let (diff, changes) = timed(session.diff()).await;
        assert_eq!(changes.unwrap().files().len(), CHANGED);
        let (undo, undone) = timed(session.undo().into_future()).await;
        undone.unwrap();
        rounds.push([status, before, after, diff, undo]);
    }
    let [status, before, after, diff, undo] =
        std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()));
    Figures { status, warm: [before, after], first: median(firsts), diff, undo, workspace_bytes, store_bytes }
}

/// How long a run takes to start, and to end once `work` is done.
async fn run(fake: &FakeCodex, session: &Session, work: impl FnOnce()) -> [Duration; 2] {
    let gate = Gate::new();
    fake.script().turn(|t| t.waits_for(&gate));
    let (before, run) = timed(session.run("Go.").start()).await;
    work();
    gate.open();
    let (after, outcome) = timed(run.unwrap().into_future()).await;
    outcome.unwrap();
    [before, after]
}

/// Twenty files to a folder, three folders deep, of about 2 kB that compress as code does.
fn write(folder: &Path, file: usize, version: u64) {
    let path = folder.join(format!("part-{}/module-{}/unit-{}/file-{file}.rs", file / 2000, file / 200, file / 20));
    let mut rng = fastrand::Rng::with_seed(file as u64);
    let lines = (0..50).map(|line| format!("    let value_{line} = compute({}, {version});\n", rng.u32(..)));
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, lines.collect::<String>())).unwrap();
}

fn git(folder: &Path, args: &[&str]) -> Duration {
    let start = Instant::now();
    assert!(Command::new("git").args(args).current_dir(folder).output().unwrap().status.success(), "git {args:?}");
    start.elapsed()
}

async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let (start, result) = (Instant::now(), work.await);
    (start.elapsed(), result)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}
