//! Changes as callers read them: a list of files, and a patch.

use std::{
    collections::BTreeSet,
    fmt,
    io::{self, BufRead, Read, Write},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{
    blobs::{Blobs, write_scratch_commit},
    change::Change,
    failure, files,
    git::read_all,
    path::{RelPath, os_path, quoted},
    snapshot::State,
};
use crate::{Error, ErrorKind, Result};

const MAX_PATCH_BYTES: u64 = 256 << 20;

/// Git matches each file against each line of attributes. Past this many, the whole patch is binary.
const MAX_ATTRIBUTES: usize = 1000;

/// Git takes a file for binary if it has a NUL this near its start.
const BYTES_THAT_TELL_BINARY: usize = 8000;

/// What changed in a workspace, whoever wrote it. [`Display`](fmt::Display) gives a patch that `git apply` takes.
///
/// As in `git diff`, paths start at the top of the repository, or at the session's folder if it is in none. The model
/// chose the names and the text, so pass them through [`printable_lines`](crate::policy::printable_lines) for a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diff {
    files: Vec<FileDiff>,
    #[serde(serialize_with = "lossy::all")]
    unrecorded: Vec<PathBuf>,
    patch: String,
}

/// One file's part of a [`Diff`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileDiff {
    /// The file's name after the change, or its last one if it was deleted.
    #[serde(serialize_with = "lossy::one")]
    pub path: PathBuf,
    /// What became of it.
    #[serde(flatten)]
    pub kind: ChangeKind,
    /// How many lines were added. It is 0 for a binary file.
    pub added: u64,
    /// How many lines were removed. It is 0 for a binary file.
    pub removed: u64,
    /// Whether it is binary. Text that is not UTF-8 counts as binary where the patch would have to show it.
    pub binary: bool,
}

/// What became of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It is gone.
    Deleted,
    /// Its contents or its executable bit changed, or it turned from a file into a link or back.
    Modified,
    /// It moved, and may have been changed too.
    Renamed {
        /// Its earlier name.
        #[serde(serialize_with = "lossy::one")]
        from: PathBuf,
    },
}

impl ChangeKind {
    /// By its status in git's `--raw` listing, where a renamed file's earlier name is the next field.
    pub(super) fn listed<'a>(status: &[u8], next_field: impl FnOnce() -> Option<&'a [u8]>) -> Option<Self> {
        Some(match status {
            b"A" => Self::Added,
            b"D" => Self::Deleted,
            [b'R', ..] => Self::Renamed { from: os_path(next_field()?) },
            _ => Self::Modified,
        })
    }
}

impl Diff {
    /// The files that the patch changes, in its order.
    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    /// The files that changed and are not in the patch, because no copy of them is kept: those over 64 MiB, those that
    /// can't be read, sockets and pipes, and those with which a run filled the workspace past its limit. An undo removes a new one, and can't bring back an old one.
    ///
    /// A link whose target is not Unicode is listed too, since a patch can't hold it. An undo restores it.
    pub fn unrecorded(&self) -> &[PathBuf] {
        &self.unrecorded
    }

    /// Whether no file changed.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unrecorded.is_empty()
    }

    /// Paths are given below `prefix`.
    pub(super) fn of(blobs: &Blobs, prefix: &RelPath, changes: &[Change]) -> Result<Self> {
        let changes = changes.iter().filter(|change| change.is_of_a_file());
        let changes = changes.map(|change| Change { path: prefix.join(&change.path), ..*change });
        let (mut unrecorded, mut changes): (Vec<_>, Vec<_>) = changes.partition(Change::is_uncopied);
        let mut found = compare(blobs, &changes, b"")?;
        if found.is_none() {
            // Text in another encoding goes in git's binary form, which is ASCII. A link's target has no such form.
            let (files, links) = not_unicode(blobs, &changes)?;
            unrecorded.extend(changes.extract_if(.., |change| links.contains(&change.path)));
            if files.len() <= MAX_ATTRIBUTES {
                found = compare(blobs, &changes, files.iter().map(as_binary).collect::<String>().as_bytes())?;
            }
        }
        if found.is_none() {
            found = compare(blobs, &changes, b"* -diff\n")?;
        }
        let (files, patch) = found.ok_or_else(|| failure("git's patch is not Unicode"))?;
        Ok(Self { files, unrecorded: unrecorded.iter().map(|change| change.path.to_path()).collect(), patch })
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.patch)
    }
}

fn write_files(input: &mut dyn Write, changes: &[Change], side: fn(&Change) -> Option<State>) -> io::Result<()> {
    for change in changes {
        if let Some((mode, blob)) = side(change).and_then(State::in_git) {
            writeln!(input, "M {mode} {blob} {}", quoted(change.path.bytes()))?;
        }
    }
    Ok(())
}

/// Has git compare two trees that hold only the paths that changed. `None` if the patch is not Unicode.
fn compare(blobs: &Blobs, changes: &[Change], attributes: &[u8]) -> Result<Option<(Vec<FileDiff>, String)>> {
    if changes.is_empty() {
        return Ok(Some(Default::default()));
    }
    let commits = blobs.import(|input| {
        write_scratch_commit(input, |input| write_files(input, changes, |change| change.before))?;
        write_scratch_commit(input, |input| write_files(input, changes, |change| change.after))
    })?;
    let attributes_file = blobs.git_dir.join("attributes");
    files::replace(&attributes_file, attributes, false)?;
    let git = blobs.git().set("core.attributesFile", attributes_file);
    // `git apply` sees that a link makes way for a folder only if the link is deleted, and not if it is renamed.
    let makes_way =
        |it: &Change| matches!((it.before, it.after), (Some(State::Link { .. }), Some(State::Folder { .. })));
    let renames = if changes.iter().any(makes_way) { "--no-renames" } else { "--find-renames" };
    let git = git.args(["diff-tree", "-r", "-z", renames, "--raw", "--numstat", "--patch", "--binary"]);
    let read = |output: &mut dyn BufRead| match read_all(&mut output.take(MAX_PATCH_BYTES))? {
        all if (all.len() as u64) < MAX_PATCH_BYTES => Ok(all),
        _ => {
            let limit = MAX_PATCH_BYTES >> 20;
            let message = format!("the patch is over {limit} MiB. List generated files in a `.gitignore`");
            Err(io::Error::other(Error::new(ErrorKind::Overflow, message)))
        }
    };
    let output = git.args(commits).stream(|_| Ok(()), read)?;
    let (files, patch) = split_listing(&output).ok_or_else(|| failure("git's list of changes can't be read"))?;
    Ok(str::from_utf8(patch).ok().map(|patch| (files, patch.to_owned())))
}

/// Git prints each file's status, then each file's counts, an empty field, and the patch.
fn split_listing(output: &[u8]) -> Option<(Vec<FileDiff>, &[u8])> {
    let mut rest = output;
    let mut field = || {
        let (field, after) = rest.split_at(memchr::memchr(0, rest)?);
        rest = &after[1..];
        Some(field)
    };
    let (mut files, mut next) = (Vec::new(), field().unwrap_or_default());
    while next.starts_with(b":") {
        let kind = ChangeKind::listed(next.rsplit(|&byte| byte == b' ').next()?, &mut field)?;
        files.push(FileDiff { path: os_path(field()?), kind, added: 0, removed: 0, binary: false });
        next = field()?;
    }
    for file in &mut files {
        let mut counts = next.split(|&byte| byte == b'\t').map(|count| str::from_utf8(count).ok()?.parse().ok());
        let counts = counts.next()?.zip(counts.next()?);
        ((file.added, file.removed), file.binary) = (counts.unwrap_or_default(), counts.is_none());
        if matches!(file.kind, ChangeKind::Renamed { .. }) {
            field().and(field())?;
        }
        next = field()?;
    }
    Some((files, rest))
}

/// The files that git takes for text and the links, of those whose contents are not Unicode.
fn not_unicode(blobs: &Blobs, changes: &[Change]) -> Result<(BTreeSet<RelPath>, BTreeSet<RelPath>)> {
    let sides = changes.iter().flat_map(|change| [change.before, change.after].map(|side| (side, &change.path)));
    let wanted: Vec<_> = sides.filter_map(|(side, path)| Some((side?.blob()?, (side?, path)))).collect();
    let (mut files, mut links) = (BTreeSet::new(), BTreeSet::new());
    blobs.read(&wanted, |&(state, path), contents| {
        if str::from_utf8(contents).is_err() && !contents.iter().take(BYTES_THAT_TELL_BINARY).any(|&byte| byte == 0) {
            if matches!(state, State::Link { .. }) { &mut links } else { &mut files }.insert(path.clone());
        }
        Ok(())
    })?;
    Ok((files, links))
}

/// A line of attributes for this one path.
fn as_binary(path: &RelPath) -> String {
    let literal =
        path.bytes().iter().flat_map(|&byte| b"*?[\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    format!("{} -diff\n", quoted(&b"/".iter().copied().chain(literal).collect::<Vec<_>>()))
}

/// Serde refuses a path that is not Unicode. The patch has its exact bytes.
mod lossy {
    use std::path::{Path, PathBuf};

    use serde::Serializer;

    pub(super) fn one<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&path.to_string_lossy())
    }

    pub(super) fn all<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
    }
}
