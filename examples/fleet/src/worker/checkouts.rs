//! Gives each attempt a checkout of its own, and keeps the making and the deleting of those out of a turn's time.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use codex_agent::{Client, Worktree};
use tokio::{
    runtime::Handle,
    sync::{Mutex, watch},
    task::JoinHandle,
};

use super::{git::Clones, scratch::Scratch};
use crate::input::Repo;

pub struct Checkouts {
    codex: Client,
    clones: Arc<Clones>,
    latest: Mutex<Option<Latest>>,
    /// Each checkout holds a receiver, from before it is made until it is deleted.
    in_use: watch::Sender<()>,
}

#[derive(Clone, PartialEq)]
struct Origin {
    repo: Repo,
    commit: String,
}

/// What the worker's latest turn started from.
struct Latest {
    origin: Origin,
    /// The turn before it had the same origin, so the next may well have it too.
    is_repeated: bool,
    /// No session has been in it.
    spare: Option<JoinHandle<Result<Checkout>>>,
}

impl Checkouts {
    /// The clones are kept in `folder`.
    pub fn new(codex: &Client, folder: &Path) -> Self {
        let (codex, clones) = (codex.clone(), Arc::new(Clones::new(folder)));
        Self { codex, clones, latest: Mutex::default(), in_use: watch::Sender::new(()) }
    }

    /// A checkout of the commit, or else of the repository's `HEAD`. Cancel safe.
    pub async fn take(&self, repo: &Repo, commit: Option<&str>) -> Result<Checkout> {
        let origin = Origin { repo: repo.clone(), commit: self.clones.fetch(repo, commit).await? };
        let mut latest = self.latest.lock().await;
        let same = latest.take().filter(|previous| previous.origin == origin);
        *latest = Some(Latest { origin: origin.clone(), is_repeated: same.is_some(), spare: None });
        drop(latest);
        // Whatever made a spare fail may be long over.
        if let Some(spare) = same.and_then(|previous| previous.spare)
            && let Ok(Ok(checkout)) = spare.await
        {
            return Ok(checkout);
        }
        self.make(origin).await?
    }

    /// Starts on a checkout for the next turn, if its origin can be guessed.
    pub async fn make_a_spare(&self) {
        if let Some(Latest { origin, is_repeated: true, spare: spare @ None }) = &mut *self.latest.lock().await {
            *spare = Some(self.make(origin.clone()));
        }
    }

    /// Returns when every checkout has been deleted.
    pub async fn close(&self) {
        self.latest.lock().await.take();
        self.in_use.closed().await;
    }

    fn make(&self, Origin { repo, commit }: Origin) -> JoinHandle<Result<Checkout>> {
        let (codex, clones, in_use) = (self.codex.clone(), self.clones.clone(), self.in_use.subscribe());
        tokio::spawn(async move {
            let mut cleanup = Cleanup { scratch: None, worktree: None, in_use, runtime: Handle::current() };
            let scratch = cleanup.scratch.insert(Scratch::claim_new(&codex).await?);
            let (folder, repository) = (scratch.path().to_owned(), scratch.path().join("repository"));
            clones.copy(&repo, &commit, &repository).await?;
            let worktree = cleanup.worktree.insert(codex.worktree(&repository).await?).clone();
            scratch.note_worktree(&worktree).await?;
            Ok(Checkout { worktree, folder, _cleanup: cleanup })
        })
    }
}

/// Dropping it deletes it, in the background.
pub struct Checkout {
    pub worktree: Worktree,
    /// For files that go with the worktree, and must not be in it.
    pub folder: PathBuf,
    _cleanup: Cleanup,
}

struct Cleanup {
    scratch: Option<Scratch>,
    worktree: Option<Worktree>,
    in_use: watch::Receiver<()>,
    runtime: Handle,
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let (scratch, worktree, in_use) = (self.scratch.take(), self.worktree.take(), self.in_use.clone());
        self.runtime.spawn(async move {
            if let Some(worktree) = worktree {
                // If this fails, `Scratch` tries again and reports it.
                _ = worktree.discard().await;
            }
            if let Some(scratch) = scratch {
                scratch.release().await;
            }
            drop(in_use);
        });
    }
}
