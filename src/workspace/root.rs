//! The folder that is recorded, which a command may swap for a link to another.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{failure, files};
use crate::Result;

/// A folder that is held open, so that its files are read from it whatever its path has come to name.
pub(super) struct Root {
    pub(super) path: PathBuf,
    pub(super) handle: files::Handle,
}

impl Root {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), handle: files::Handle::open(path)? })
    }

    /// Fails unless the path still leads to this folder, through no link.
    pub(super) fn check(&self) -> Result<()> {
        let path = &self.path;
        if dunce::canonicalize(path).is_ok_and(|physical| physical == *path) && self.handle.is_at(path) {
            return Ok(());
        }
        Err(failure(format!("the folder {path:?} was moved or replaced. Put it back, or start a new session")))
    }
}
