//! What Codex's own code review looks at.

use std::path::Path;

use crate::{
    Error, ErrorKind, Result,
    protocol::{
        BaseBranchReviewTarget, CommitReviewTarget, CustomReviewTarget, ReviewTarget, UncommittedChangesReviewTarget,
    },
};

/// What [`Session::review`](crate::Session::review) looks at.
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
    /// Outside a repository Codex never ends a review against a branch, and before 0.177 fails the next turn too.
    pub(super) async fn check_folder(&self, cwd: &Path) -> Result<()> {
        // Codex's sandbox leaves empty `.git` folders behind, in `/tmp` too.
        let is_repository = |folder: &Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
        let folder = cwd.to_owned();
        let look = move || folder.ancestors().any(is_repository);
        if matches!(self, Self::Instructions(_)) || crate::sync::unblock(look).await {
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
