//! A separate copy of a repository for one job.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use crate::{Client, Diff, Result, Sandbox, SessionBuilder, sync::unblock, workspace::Checkout};

/// A checkout of a repository's `HEAD` in a folder of its own, for one job whose result becomes a patch or a commit.
///
/// The user's folder, index and refs are not touched, and none of the repository's hooks or filters runs, so it need
/// not be trusted. Files have exactly the bytes that git stores: those in Git LFS are pointers, and submodules are empty.
///
/// Dropping it leaves the folder, with its work. Call [`remove`](Self::remove) or [`discard`](Self::discard). Each
/// method goes on to its end even if its future is dropped.
///
/// ```no_run
/// # async fn example(client: codex_agent::Client) -> codex_agent::Result<()> {
/// let worktree = client.worktree(".").await?;
/// let session = worktree.session().start().await?;
/// session.run("Port the parser.").await?;
/// session.close().await?;
/// worktree.commit("port-the-parser", "Port the parser").await?;
/// worktree.remove().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Worktree {
    client: Client,
    path: PathBuf,
    base: String,
    checkout: Arc<Mutex<Checkout>>,
}

impl Client {
    /// Makes a [`Worktree`] of the repository that holds `folder`, below `worktrees` in Codex's home.
    ///
    /// Uncommitted changes are not in it. Fails with [`InvalidInput`](crate::ErrorKind::InvalidInput) if there is no
    /// repository or no commit, and with [`Unsupported`](crate::ErrorKind::Unsupported) on a remote server.
    pub async fn worktree(&self, folder: impl AsRef<Path>) -> Result<Worktree> {
        let (home, folder) = (self.local_home("a worktree")?, folder.as_ref().to_owned());
        let checkout = unblock(move || Checkout::create(&home, &folder)).await?;
        let (path, base) = (checkout.path().to_owned(), checkout.base().to_owned());
        Ok(Worktree { client: self.clone(), path, base, checkout: Arc::new(Mutex::new(checkout)) })
    }
}

impl Worktree {
    /// Describes an [isolated](SessionBuilder::isolated) session that writes here, and can read the history of the base.
    pub fn session(&self) -> SessionBuilder {
        self.client.session(&self.path).isolated().sandbox(Sandbox::WorkspaceWrite)
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The id of the commit that it started from.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// All that has changed since it was made, without what the rules of the base ignore.
    pub async fn diff(&self) -> Result<Diff> {
        self.with(|checkout| checkout.diff()).await
    }

    /// Commits all that [`diff`](Self::diff) shows on top of the [base](Self::base), as a new branch of the repository,
    /// and gives the commit's id. The author is git's `user.name` and `user.email`, else Codex. It is not signed.
    ///
    /// Fails with [`Conflict`](crate::ErrorKind::Conflict) if the branch exists.
    pub async fn commit(&self, branch: &str, message: &str) -> Result<String> {
        let (branch, message) = (branch.to_owned(), message.to_owned());
        self.with(move |checkout| checkout.commit(&branch, &message)).await
    }

    /// Deletes the folder. Close its sessions first.
    ///
    /// Fails with [`Conflict`](crate::ErrorKind::Conflict), and deletes nothing, if it has changes that were not
    /// [committed](Self::commit), or if the job left work in a stash or on a side branch of the worktree's own.
    pub async fn remove(&self) -> Result<()> {
        self.with(|checkout| checkout.remove()).await
    }

    /// Deletes the folder, with whatever work is in it.
    pub async fn discard(&self) -> Result<()> {
        self.with(|checkout| checkout.discard()).await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Checkout) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let checkout = self.checkout.clone();
        unblock(move || work(&mut checkout.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

impl fmt::Debug for Worktree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worktree").field("path", &self.path).field("base", &self.base).finish_non_exhaustive()
    }
}
