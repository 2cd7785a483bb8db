//! Paths as git writes them.

use std::{
    borrow::Borrow,
    ffi::OsStr,
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A path below a folder: any bytes, with `/` between the names. The folder itself is the empty path.
///
/// A folder sorts before all that it holds.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(super) struct RelPath(Vec<u8>);

impl RelPath {
    /// `None` if the path could lead out of the folder.
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let is_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..");
        bytes.split(|&byte| byte == b'/').all(is_name).then(|| Self(bytes.to_vec()))
    }

    /// `None` unless `path` is `folder` or lies below it.
    pub(super) fn within(folder: &Path, path: &Path) -> Option<Self> {
        Some(path.strip_prefix(folder).ok()?.iter().fold(Self::default(), |path, name| path.child(name)))
    }

    pub(super) fn child(&self, name: &OsStr) -> Self {
        self.followed_by(name.as_encoded_bytes())
    }

    pub(super) fn join(&self, rest: &Self) -> Self {
        self.followed_by(&rest.0)
    }

    fn followed_by(&self, rest: &[u8]) -> Self {
        Self(if self.is_root() { rest.to_vec() } else { [&self.0[..], rest].join(&b'/') })
    }

    pub(super) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn name(&self) -> &[u8] {
        self.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// The folders that hold it, outermost first and without the root.
    pub(super) fn parents(&self) -> impl DoubleEndedIterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self(self.0[..end].to_vec()))
    }

    /// Whether this is `other`, or a folder that holds it.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.is_root() || other.0.strip_prefix(&self.0[..]).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// Those of a sorted list that lie below this path.
    pub(super) fn contents<'a, T>(&self, sorted: &'a [T], path_of: impl Fn(&T) -> &Self) -> &'a [T] {
        let prefix = self.followed_by(b"");
        let rest = &sorted[sorted.partition_point(|item| *path_of(item) < prefix)..];
        &rest[..rest.partition_point(|item| path_of(item).0.starts_with(&prefix.0))]
    }

    pub(super) fn to_path(&self) -> PathBuf {
        os_path(&self.0)
    }

    pub(super) fn at(&self, folder: &Path) -> PathBuf {
        folder.join(self.to_path())
    }
}

/// In git's quotes, with every byte but a letter or a digit escaped.
pub(super) fn quoted(path: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.iter().map(escaped).collect::<String>())
}

#[cfg(unix)]
pub(super) fn os_path(bytes: &[u8]) -> PathBuf {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub(super) fn os_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// Quoted and escaped, since the model chooses the names.
impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_path())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<RelPath> for Stored {
    fn from(path: RelPath) -> Self {
        String::from_utf8(path.0).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl TryFrom<Stored> for RelPath {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let path = match &stored {
            Stored::Text(text) => Self::new(text.as_bytes()),
            Stored::Bytes(bytes) => Self::new(bytes),
        };
        path.ok_or("a path leads out of the workspace")
    }
}
