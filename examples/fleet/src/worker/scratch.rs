//! Folders in Codex's home that say what an attempt has left on this machine.
//!
//! Each is locked while it is in use. So one that can be locked belongs to a dead worker, and is cleared away.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use codex_agent::{Client, ErrorKind, Worktree};
use tokio::{
    fs,
    time::{sleep, timeout},
};
use tracing::warn;
use uuid::Uuid;

use crate::store::make_private_folder;

const CLAIM_LIMIT: Duration = Duration::from_secs(20);

/// A file with the id of a thread to delete.
const THREAD: &str = "thread";
/// A link to a worktree to delete.
const WORKTREE: &str = "worktree";

pub struct Scratch {
    codex: Client,
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    pub async fn claim_new(codex: &Client) -> Result<Self> {
        Self::claim(codex, Uuid::new_v4()).await
    }

    /// Gives an empty folder. Attempts that use the same name take turns.
    pub async fn claim(codex: &Client, name: Uuid) -> Result<Self> {
        let path = root(codex).join(name.to_string());
        let claim = async {
            loop {
                make_private_folder(&path)?;
                match Self::try_claim(codex, &path)? {
                    Some(left) if fs::read_dir(&path).await?.next_entry().await?.is_some() => left.clear().await?,
                    Some(empty) => return Ok(empty),
                    None => sleep(Duration::from_millis(100)).await,
                }
            }
        };
        timeout(CLAIM_LIMIT, claim).await.context("an earlier attempt still has this conversation in Codex's home")?
    }

    fn try_claim(codex: &Client, path: &Path) -> Result<Option<Self>> {
        let lock = || {
            let folder = File::open(path)?;
            match folder.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
                // Its last holder may have deleted it since it was opened.
                Ok(()) => Ok((folder.metadata()?.ino() == path.metadata()?.ino()).then_some(folder)),
            }
        };
        let lock = if_present(lock()).with_context(|| format!("can't lock {path:?}"))?.flatten();
        Ok(lock.map(|lock| Self { codex: codex.clone(), path: path.into(), _lock: lock }))
    }

    /// Clears away what dead workers left.
    pub async fn sweep(codex: &Client) -> Result<()> {
        make_private_folder(&root(codex))?;
        let mut entries = fs::read_dir(root(codex)).await?;
        while let Some(entry) = entries.next_entry().await? {
            if let Some(left) = Self::try_claim(codex, &entry.path())? {
                left.release().await;
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn note_thread(&self, thread: &str) -> io::Result<()> {
        fs::write(self.path.join(THREAD), thread).await
    }

    pub async fn note_worktree(&self, worktree: &Worktree) -> io::Result<()> {
        fs::symlink(worktree.path(), self.path.join(WORKTREE)).await
    }

    /// Deletes the folder and all that it notes. After a failure, the next claim or sweep tries again.
    pub async fn release(self) {
        let path = self.path.clone();
        if let Err(error) = self.clear().await {
            warn!("can't clear {path:?}: {error:#}");
        }
    }

    async fn clear(self) -> Result<()> {
        // An import refuses to replace a copy with a turn that the bundle lacks, such as that of an attempt which failed.
        let thread = if_present(fs::read_to_string(self.path.join(THREAD)).await)?;
        if let Some(thread) = thread.filter(|thread| !thread.is_empty())
            && let Err(error) = self.codex.delete_thread(&thread).await
            && error.kind() != ErrorKind::ThreadNotFound
        {
            return Err(error.into());
        }
        if let Some(worktree) = if_present(fs::read_link(self.path.join(WORKTREE)).await)?
            && let Err(error) = if_present(fs::remove_dir_all(&worktree).await)
        {
            warn!("can't delete {worktree:?}: {error}");
        }
        Ok(fs::remove_dir_all(&self.path).await?)
    }
}

fn root(codex: &Client) -> PathBuf {
    codex.server().codex_home.join("codex-fleet")
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
