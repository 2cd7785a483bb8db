//! Fetches repositories with the worker's own git and credentials, outside any sandbox.

use std::{
    collections::VecDeque,
    fmt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::{process::Command, sync::Mutex, time::timeout};

use crate::input::Repo;

const MAX_CLONES: usize = 32;
const REACH_LIMIT: Duration = Duration::from_secs(20);
const TIME_LIMIT: Duration = Duration::from_mins(30);

/// Where a clone keeps the `HEAD` that it last fetched.
const FETCHED: &str = "refs/heads/codex-fleet";

/// The repository can't be fetched.
#[derive(Debug)]
pub struct Unclonable(Repo);

impl fmt::Display for Unclonable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "can't clone {:?}. It needs a commit, and the workers need access to it", self.0.as_str())
    }
}

/// The stored patch does not apply, which no other attempt would change.
#[derive(Debug)]
pub struct Unusable;

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("git refuses the earlier turns' changes. Take the patch from `result`, and start anew")
    }
}

/// A bare clone, once it has been made. The lock keeps two fetches apart.
type Slot = Arc<Mutex<Option<TempDir>>>;

/// The repositories that this worker used last, so that a turn fetches only what is new.
pub struct Clones {
    folder: PathBuf,
    latest_first: Mutex<VecDeque<(Repo, Slot)>>,
}

impl Clones {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), latest_first: Mutex::default() }
    }

    /// Gives the id of `commit`, or else of the origin's `HEAD`, and fetches it if need be.
    pub async fn fetch(&self, repo: &Repo, commit: Option<&str>) -> Result<String> {
        self.with_clone(repo, async |clone| fetch(clone, commit).await.context(Unclonable(repo.clone()))).await
    }

    /// Makes a repository at `place`, with no files checked out, whose `HEAD` is `commit`.
    pub async fn copy(&self, repo: &Repo, commit: &str, place: &Path) -> Result<()> {
        let copy = async |clone: &Path| {
            fetch(clone, Some(commit)).await.context(Unclonable(repo.clone()))?;
            // It shares the clone's files by hard links, and so outlives it.
            let options = ["--no-checkout", "--template=", "--origin=origin"];
            run(git(&self.folder).arg("clone").args(options).args([clone, place])).await
        };
        self.with_clone(repo, copy).await?;
        run(git(place).args(["update-ref", "--no-deref", "HEAD", commit])).await.map(drop)
    }

    async fn with_clone(&self, repo: &Repo, work: impl AsyncFnOnce(&Path) -> Result<String>) -> Result<String> {
        let slot = self.slot(repo).await;
        let mut slot = slot.lock().await;
        // Out of its slot meanwhile, so that a clone which a killed git has left locked is deleted.
        let clone = match slot.take() {
            Some(clone) => clone,
            None => self.clone(repo).await?,
        };
        let result = work(clone.path()).await;
        *slot = Some(clone);
        result
    }

    async fn slot(&self, repo: &Repo) -> Slot {
        let mut slots = self.latest_first.lock().await;
        let known = slots.iter().position(|(known, _)| known == repo).and_then(|index| slots.remove(index));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        slots.push_front((repo.clone(), slot.clone()));
        slots.truncate(MAX_CLONES);
        slot
    }

    async fn clone(&self, repo: &Repo) -> Result<TempDir> {
        let clone = TempDir::new_in(&self.folder).context("can't make a folder for a clone")?;
        let cloned = async {
            // A clone may rightly take long, but a host that does not answer should fail soon.
            let mut look = git(clone.path());
            let look = run(look.args(["ls-remote", "--", repo.as_str(), "HEAD"]));
            timeout(REACH_LIMIT, look).await.context("its host does not answer")??;
            let options = ["--bare", "--no-local", "--single-branch", "--template=", "--origin=origin"];
            run(git(clone.path()).arg("clone").args(options).args(["--", repo.as_str(), "."])).await
        };
        cloned.await.context(Unclonable(repo.clone()))?;
        Ok(clone)
    }
}

/// Makes sure that the clone has the commit, or the origin's `HEAD`, and gives its id.
async fn fetch(clone: &Path, commit: Option<&str>) -> Result<String> {
    let bare = || {
        let mut git = git(clone);
        git.arg("--git-dir=.");
        git
    };
    let find = async |name: &str| {
        run(bare().args(["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])).await
    };
    if let Some(commit) = commit
        && let Ok(found) = find(commit).await
    {
        return Ok(found);
    }
    let wanted = format!("+{}:{FETCHED}", commit.unwrap_or("HEAD"));
    run(bare().args(["fetch", "--no-tags", "--no-auto-maintenance", "--update-shallow", "origin", &wanted])).await?;
    find(FETCHED).await
}

/// Applies a patch file to a checkout that no session has touched yet.
pub async fn apply(checkout: &Path, patch: &Path) -> Result<()> {
    let mut git = git(checkout);
    // The worker's own settings could change white space or line ends.
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    run(git.args(["-c", "core.protectNTFS=false", "apply", "--whitespace=nowarn"]).arg(patch))
        .await
        .context(Unusable)?;
    Ok(())
}

pub async fn head(repository: &Path) -> Result<String> {
    run(git(repository).args(["rev-parse", "--verify", "HEAD"])).await
}

pub async fn init(folder: &Path) -> Result<()> {
    run(git(Path::new("/")).args(["init", "--template="]).arg(folder)).await.map(drop)
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    // In a group of its own, so that the Ctrl-C which starts a drain does not end it.
    git.process_group(0);
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(name);
    }
    // Other protocols run a program that the URL names. Nobody is there to type a password.
    git.env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh").env("GIT_TERMINAL_PROMPT", "0");
    git.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    git
}

async fn run(git: &mut Command) -> Result<String> {
    let output = timeout(TIME_LIMIT, git.output()).await.context("git took too long")?.context("can't run git")?;
    ensure!(output.status.success(), "{}", without_logins(String::from_utf8_lossy(&output.stderr).trim()));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Git may quote a URL to which the worker's settings have added a token, and its words go to Temporal.
fn without_logins(words: &str) -> String {
    let strip = |word: &str| match (word.split_once("://"), word.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
        _ => word.into(),
    };
    words.split_inclusive(char::is_whitespace).map(strip).collect()
}

#[test]
fn a_login_is_cut_from_a_url() {
    let words = without_logins("fatal: could not read Password for 'https://token@host': no\nme@host");
    assert_eq!(words, "fatal: could not read Password for 'https://host': no\nme@host");
}
