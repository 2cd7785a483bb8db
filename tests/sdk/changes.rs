//! What a run changed can be seen, taken back and moved, and nothing of the user's is lost on the way.
#![cfg(target_os = "linux")]

mod generated;
mod moving;
mod on_codex;
mod recording;
mod undoing;
mod worktrees;

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use codex_agent::{
    Client, Diff, Sandbox, Session, SessionBuilder,
    testing::{FakeCodex, Gate},
};
use tempfile::TempDir;

/// A fake with files, and an empty workspace beside a folder `outside`.
struct Desk {
    fake: FakeCodex,
    client: Client,
    folder: PathBuf,
    _scratch: TempDir,
}

impl Desk {
    async fn new() -> Self {
        Self::on(FakeCodex::new()).await
    }

    async fn on(fake: FakeCodex) -> Self {
        let (fake, scratch) = (fake.with_files(), tempfile::tempdir().unwrap());
        let folder = scratch.path().canonicalize().unwrap().join("workspace");
        shell(scratch.path(), "mkdir workspace outside");
        Self { client: connect(&fake).await, fake, folder, _scratch: scratch }
    }

    fn builder(&self) -> SessionBuilder {
        self.client.session(&self.folder).sandbox(Sandbox::WorkspaceWrite).checkpoints()
    }

    /// Prepares the workspace with a script, and opens a session in it.
    async fn session(&self, script: &str) -> Session {
        self.shell(script);
        self.builder().start().await.unwrap()
    }

    fn shell(&self, script: &str) -> String {
        shell(&self.folder, script)
    }

    /// A run during which the script works on the files, as a command would. Gives the turn's id.
    async fn run(&self, session: &Session, script: &str) -> String {
        self.run_with(session, || _ = self.shell(script)).await
    }

    async fn run_with(&self, session: &Session, work: impl FnOnce()) -> String {
        let gate = Gate::new();
        self.fake.script().turn(|t| t.waits_for(&gate).says("Done."));
        let run = session.run("Go.").start().await.unwrap();
        work();
        gate.open();
        run.await.unwrap().turn_id().unwrap().to_owned()
    }

    fn tree(&self) -> Tree {
        tree(&self.folder)
    }
}

async fn connect(fake: &FakeCodex) -> Client {
    Client::builder().connect(fake.transport()).await.unwrap()
}

async fn turns(session: &Session) -> usize {
    session.client().history(session.id()).await.unwrap().len()
}

/// Runs a script that must succeed, with a git that reads none of this machine's configuration.
pub(crate) fn shell(folder: &Path, script: &str) -> String {
    fed(folder, script, b"")
}

fn fed(folder: &Path, script: &str, input: &[u8]) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("EMAIL", "user@example.com")]);
    command.envs([("GIT_AUTHOR_NAME", "User"), ("GIT_COMMITTER_NAME", "User")]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

fn apply(folder: &Path, diff: &Diff) {
    fed(folder, "git apply --allow-empty --whitespace=nowarn", diff.to_string().as_bytes());
}

/// Each path below a folder with its mode, which includes its type, and its contents or its target.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn tree(root: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let contents = if metadata.is_symlink() {
                fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
            } else if metadata.is_file() {
                fs::read(&path).unwrap()
            } else {
                folders.extend(metadata.is_dir().then(|| path.clone()));
                Vec::new()
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), (metadata.permissions().mode(), contents));
        }
    }
    tree
}

fn names(diff: &Diff) -> Vec<&str> {
    diff.files().iter().map(|file| file.path.to_str().unwrap()).collect()
}

/// Makes a repository that names a program wherever git would run one. Each leaves a mark in `../outside`.
const BOOBY_TRAPPED: &str = r#"
    git init -q . && echo one > a.txt && printf 'two\r\n' > crlf.txt && git add . && git commit -qm first
    printf '* filter=trap diff=trap text eol=crlf ident\n' > .gitattributes && git add .gitattributes && git commit -qm second
    printf '#!/bin/sh\ntouch "%s/../outside/ran"\ncat\n' "$PWD" > .git/trap && chmod +x .git/trap
    for hook in post-checkout pre-commit commit-msg post-commit reference-transaction post-index-change; do
        cp .git/trap .git/hooks/$hook
    done
    for key in filter.trap.clean filter.trap.smudge diff.trap.textconv diff.trap.command diff.external \
        core.fsmonitor core.pager gpg.program core.alternateRefsCommand; do
        git config $key "$PWD/.git/trap"
    done
    git config commit.gpgSign true
"#;
