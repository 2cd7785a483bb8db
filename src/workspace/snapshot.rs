//! What a folder held at one moment.

use std::{
    fs::{self, Metadata},
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use super::{blobs::BlobId, files, path::RelPath};
use crate::Result;

const HEADER: &[u8] = b"codex-agent snapshot 1\n";

#[derive(Default)]
pub(super) struct Snapshot {
    /// When the scan began, in nanoseconds.
    pub(super) taken: i64,
    /// A hash of the rules by which its paths were ignored or not.
    pub(super) rules: u64,
    /// Sorted by path. Nothing is listed below an entry that is left out.
    pub(super) entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub(super) path: RelPath,
    pub(super) stamp: Stamp,
    pub(super) node: Node,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Recorded(State),
    IgnoredFile,
    IgnoredFolder,
    /// The session's commands can't read it.
    Hidden,
    /// A `.git`, or a folder that can't be listed.
    Skipped,
}

/// What stands at a path. This is also a stored form, so names and meanings are fixed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub(super) enum State {
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        blob: BlobId,
    },
    Link {
        blob: BlobId,
    },
    /// Too large, unreadable, or something like a socket. A change to it is seen, and can't be taken back.
    Uncopied {
        size: u64,
        modified: i64,
    },
}

impl State {
    pub(super) fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn is_uncopied(self) -> bool {
        matches!(self, Self::Uncopied { .. })
    }

    pub(super) fn blob(self) -> Option<BlobId> {
        self.in_git().map(|(_, blob)| blob)
    }

    /// The mode and the contents that a git tree would have for it.
    pub(super) fn in_git(self) -> Option<(&'static str, BlobId)> {
        match self {
            Self::File { mode, blob } => Some((if mode & 0o100 == 0 { "100644" } else { "100755" }, blob)),
            Self::Link { blob } => Some(("120000", blob)),
            Self::Folder { .. } | Self::Uncopied { .. } => None,
        }
    }
}

/// What tells, without reading a file, that it is as it was. Times are in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stamp {
    inode: u64,
    pub(super) size: u64,
    pub(super) modified: i64,
    changed: i64,
    /// Zero where the file system does not say.
    born: i64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let ((inode, changed), modified) = (files::inode(metadata), metadata.modified().map_or(0, nanoseconds));
        let born = metadata.created().map_or(0, nanoseconds);
        Self { inode, size: metadata.len(), modified, changed: changed.unwrap_or(modified), born }
    }

    /// The same for a file and for that file under another name. An inode's number alone is soon used again.
    pub(super) fn identity(self) -> (u64, i64) {
        (self.inode, if self.born == 0 { self.modified } else { self.born })
    }

    /// Whether any write after `time` would change the stamp.
    pub(super) fn was_settled_at(self, time: i64) -> bool {
        surely_before(self.changed, time)
    }

    pub(super) fn was_born_before(self, time: i64) -> bool {
        self.born != 0 && surely_before(self.born, time)
    }
}

/// A file system's clock ticks every few milliseconds. If it has only whole seconds, it may tick every two.
fn surely_before(file_time: i64, time: i64) -> bool {
    let tick = if file_time % 1_000_000_000 == 0 { 2_050_000_000 } else { 50_000_000 };
    file_time.saturating_add(tick) < time
}

pub(super) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// A snapshot says nothing of a path that it left out, not even whether something is there.
pub(super) struct LeftOut;

impl Snapshot {
    pub(super) fn entry(&self, path: &RelPath) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.path.cmp(path)).ok().map(|index| &self.entries[index])
    }

    pub(super) fn state(&self, path: &RelPath) -> Result<Option<State>, LeftOut> {
        let nearest = || path.parents().rev().find_map(|parent| self.entry(&parent));
        match self.entry(path).map(|entry| entry.node) {
            Some(Node::Recorded(state)) => Ok(Some(state)),
            None if nearest().is_none_or(|parent| matches!(parent.node, Node::Recorded(_))) => Ok(None),
            _ => Err(LeftOut),
        }
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.entries.iter().filter_map(Entry::blob)
    }

    /// In a binary form, since it is written and read whole for every checkpoint.
    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = Vec::with_capacity(self.entries.len() * 128);
        bytes.extend([HEADER, &self.taken.to_le_bytes(), &self.rules.to_le_bytes()].concat());
        bytes.extend((self.entries.len() as u64).to_le_bytes());
        self.entries.iter().for_each(|entry| entry.encode(&mut bytes));
        files::replace(path, &bytes, false)
    }

    /// `None` if it is missing, or was cut short by a loss of power.
    pub(super) fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let rest = &mut bytes.strip_prefix(HEADER)?;
        let (taken, rules) = (i64::from_le_bytes(take(rest)?), u64::from_le_bytes(take(rest)?));
        let entries = (0..u64::from_le_bytes(take(rest)?)).map(|_| Entry::decode(rest)).collect::<Option<_>>()?;
        Some(Self { taken, rules, entries })
    }
}

impl Entry {
    pub(super) fn blob(&self) -> Option<BlobId> {
        if let Node::Recorded(state) = self.node { state.blob() } else { None }
    }

    fn encode(&self, bytes: &mut Vec<u8>) {
        let Stamp { inode, size, modified, changed, born } = self.stamp;
        let (kind, mode): (u8, u32) = match self.node {
            Node::Recorded(State::Folder { mode }) => (b'd', mode),
            Node::Recorded(State::File { mode, .. }) => (b'f', mode),
            Node::Recorded(State::Link { .. }) => (b'l', 0),
            Node::Recorded(State::Uncopied { .. }) => (b'u', 0),
            Node::IgnoredFile => (b'i', 0),
            Node::IgnoredFolder => (b'I', 0),
            Node::Hidden => (b'h', 0),
            Node::Skipped => (b's', 0),
        };
        bytes.push(kind);
        bytes.extend(mode.to_le_bytes());
        bytes.extend([inode, size].map(u64::to_le_bytes).as_flattened());
        bytes.extend([modified, changed, born].map(i64::to_le_bytes).as_flattened());
        bytes.extend(self.blob().as_ref().map_or(&[][..], |blob| &blob.0));
        bytes.extend(self.path.bytes());
        bytes.push(0);
    }

    fn decode(rest: &mut &[u8]) -> Option<Self> {
        let ([kind], mode) = (take(rest)?, u32::from_le_bytes(take(rest)?));
        let [inode, size] = [take(rest)?, take(rest)?].map(u64::from_le_bytes);
        let [modified, changed, born] = [take(rest)?, take(rest)?, take(rest)?].map(i64::from_le_bytes);
        let node = match kind {
            b'd' => Node::Recorded(State::Folder { mode }),
            b'f' => Node::Recorded(State::File { mode, blob: BlobId(take(rest)?) }),
            b'l' => Node::Recorded(State::Link { blob: BlobId(take(rest)?) }),
            b'u' => Node::Recorded(State::Uncopied { size, modified }),
            b'i' => Node::IgnoredFile,
            b'I' => Node::IgnoredFolder,
            b'h' => Node::Hidden,
            b's' => Node::Skipped,
            _ => return None,
        };
        let (path, after) = rest.split_at(memchr::memchr(0, rest)?);
        *rest = &after[1..];
        Some(Self { path: RelPath::new(path)?, stamp: Stamp { inode, size, modified, changed, born }, node })
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (first, after) = rest.split_first_chunk()?;
    *rest = after;
    Some(*first)
}
