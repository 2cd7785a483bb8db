//! What Codex's own code review looks at.

use std::path::Path;

use crate::{
    Client, Error, ErrorKind, Result,
    policy::printable,
    protocol::{
        BaseBranchReviewTarget, CommitReviewTarget, CustomReviewTarget, ReviewTarget, UncommittedChangesReviewTarget,
    },
    setup::{Codex, run_script},
    sync::unblock,
    workspace::check_commit_exists,
};

const FIND_COMMIT: &str =
    r#"GIT_ALLOW_PROTOCOL=none git -c 'safe.directory=*' -C "$1" rev-parse --verify --end-of-options "$2^{commit}""#;
const GIT_REFUSED: i64 = 128;

/// What [`Session::review`](crate::Session::review) looks at.
///
/// A branch or a commit that the repository does not have fails the run with [`ErrorKind::InvalidInput`], before the turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Review {
    /// Staged, unstaged and untracked changes.
    Uncommitted,
    /// What the checkout has that this branch does not.
    AgainstBranch(String),
    /// The commit with this hash.
    Commit(String),
    /// Whatever these instructions say.
    Instructions(String),
}

impl Review {
    /// Codex starts a review of a commit that does not exist, and leaves the model to guess what was meant.
    pub(super) async fn check(&self, client: &Client, cwd: &Path) -> Result<()> {
        if !client.is_remote() {
            self.check_folder(cwd).await?;
        }
        let (Self::AgainstBranch(name) | Self::Commit(name)) = self else { return Ok(()) };
        if Codex::launch(client).is_some() {
            let (cwd, name) = (cwd.to_owned(), name.clone());
            return unblock(move || check_commit_exists(&cwd, &name)).await;
        }
        // Another's server may see other files. Where it can't run the script, as on Windows, nothing is known.
        match run_script(client, "find-commit", FIND_COMMIT, [cwd.display().to_string(), name.clone()]).await {
            Ok(reply) if reply.exit_code == GIT_REFUSED => {
                let words = printable(reply.stderr.trim());
                let message = format!("{cwd:?} has no commit {name:?}: {words}. Check the name, or fetch it");
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
            _ => Ok(()),
        }
    }

    /// Outside a repository Codex never ends a review against a branch, and before 0.177 fails the next turn too.
    async fn check_folder(&self, cwd: &Path) -> Result<()> {
        // Codex's sandbox leaves empty `.git` folders behind, in `/tmp` too.
        let is_repository = |folder: &Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
        let folder = cwd.to_owned();
        let look = move || folder.ancestors().any(is_repository);
        if matches!(self, Self::Instructions(_)) || unblock(look).await {
            return Ok(());
        }
        let message = format!("{cwd:?} is not in a git repository. Use `Review::Instructions`, or another folder");
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    pub(super) fn into_target(self) -> ReviewTarget {
        match self {
            Self::Uncommitted => ReviewTarget::UncommittedChanges(UncommittedChangesReviewTarget::new()),
            Self::AgainstBranch(branch) => ReviewTarget::BaseBranch(BaseBranchReviewTarget::new(branch)),
            Self::Commit(hash) => ReviewTarget::Commit(CommitReviewTarget::new(hash)),
            Self::Instructions(text) => ReviewTarget::Custom(CustomReviewTarget::new(text)),
        }
    }
}
