//! Records a folder, tells what changed in it, takes changes back, and compares commits.
//!
//! Whatever is in the folder may be hostile. So git always runs on a git folder of ours, whose configuration names no
//! program, and the files are read and written here, byte for byte and through no link. Git stores their contents,
//! reads the ignore rules and makes the patches.
//!
//! Everything here blocks. Call it through [`unblock`](crate::sync::unblock).

mod blobs;
mod change;
mod checkout;
mod comparison;
mod diff;
mod files;
mod git;
mod ignore;
mod ledger;
mod path;
mod prune;
mod recorder;
mod repository;
mod restore;
mod root;
mod scan;
mod snapshot;

use std::{fmt::Display, io, path::Path};

pub(crate) use self::{
    checkout::Checkout,
    comparison::check_commit_exists,
    ledger::{Ledger, Undoing},
    prune::forget_thread,
};
pub use self::{
    comparison::{ComparedFile, Comparison, FileContents, FileVersion},
    diff::{ChangeKind, Diff, FileDiff},
};
use crate::{Error, ErrorKind};

/// For `map_err`: says what could not be done to which file.
pub(crate) fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |error| {
        let message = format!("can't {verb} {path:?}: {error}. Check its permissions, and that the disk has room");
        failure(message).with_source(error)
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Workspace, message)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// The first few of a list, for a message.
fn some_of<T: Display>(all: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> String {
    const SHOWN: usize = 20;
    let all = all.into_iter();
    let more = all.len().checked_sub(SHOWN).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    all.take(SHOWN).map(|one| one.to_string()).chain(more).collect::<Vec<_>>().join(", ")
}
