//! Files' contents, kept in a git folder of ours.

use std::{
    collections::HashSet,
    fmt, fs,
    io::{self, BufRead, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    cannot, failure, files,
    git::{Call, Git},
};
use crate::Result;

/// Git's name for some contents.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct BlobId(pub(super) [u8; 20]);

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl From<BlobId> for String {
    fn from(blob: BlobId) -> Self {
        blob.to_string()
    }
}

impl TryFrom<String> for BlobId {
    type Error = String;

    fn try_from(hex: String) -> Result<Self, String> {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<u8>> = (0..hex.len()).step_by(2).map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or_else(|| format!("{hex:?} names no git object"))
    }
}

/// No ref leads to them, so git's own clean-up must never run here: [`Blobs::keep_only`] takes its place.
pub(super) struct Blobs {
    pub(super) git: Git,
    pub(super) git_dir: PathBuf,
}

impl Blobs {
    pub(super) fn create_if_missing(&self) -> Result<()> {
        // Git makes this folder last.
        if self.pack_folder().is_dir() { Ok(()) } else { self.git.init(&self.git_dir, "sha1") }
    }

    pub(super) fn git(&self) -> Call {
        self.git.ours(&self.git_dir)
    }

    /// Runs `git fast-import`, and gives the lines that the input asks it to print.
    pub(super) fn import(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send) -> Result<Vec<String>> {
        // One pack a call, made quickly. No tree made here is checked out, so a name that Windows forbids is harmless.
        let git = self.git().set("fastimport.unpackLimit", "0").set("pack.compression", "1");
        let git = git.set("core.protectNTFS", "false").set("core.protectHFS", "false").set("core.ignoreCase", "false");
        git.args(["fast-import", "--quiet", "--depth=0"]).stream(write, |output| output.lines().collect())
    }

    /// Stores each of the contents, and gives their names in the same order.
    pub(super) fn write(&self, all: impl Iterator<Item = Vec<u8>> + Send) -> Result<Vec<BlobId>> {
        let names = self.import(|input| {
            for contents in all {
                input.write_all(b"blob\nmark :1\n")?;
                write_data(input, &contents)?;
                input.write_all(b"get-mark :1\n")?;
            }
            Ok(())
        })?;
        names.into_iter().map(|name| name.try_into().map_err(failure)).collect()
    }

    /// Gives each item to `each`, in order, with its contents.
    pub(super) fn read<T: Sync>(
        &self,
        wanted: &[(impl fmt::Display + Sync, T)],
        mut each: impl FnMut(&T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let ask = |input: &mut dyn Write| wanted.iter().try_for_each(|(blob, _)| writeln!(input, "{blob}"));
        self.git().args(["cat-file", "--batch=%(objectsize)", "--buffer"]).stream(ask, |output| {
            let (mut size, mut contents) = (String::new(), Vec::new());
            for (blob, item) in wanted {
                size.clear();
                contents.clear();
                output.read_line(&mut size)?;
                let lost = || io::Error::other(failure(format!("{:?} has lost the contents {blob}", self.git_dir)));
                let size: u64 = size.trim().parse().map_err(|_| lost())?;
                output.take(size).read_to_end(&mut contents)?;
                output.read_exact(&mut [0])?;
                each(item, &contents).map_err(io::Error::other)?;
            }
            Ok(())
        })
    }

    /// How many packs there are, and their size together.
    pub(super) fn packs(&self) -> (usize, u64) {
        let all: Vec<_> = files::entries(&self.pack_folder()).collect();
        let count = all.iter().filter(|file| file.extension().is_some_and(|extension| extension == "pack")).count();
        (count, all.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum())
    }

    /// Puts these in one pack, and deletes everything else.
    pub(super) fn keep_only(&self, live: &HashSet<BlobId>) -> Result<()> {
        let folder = self.pack_folder();
        let git = self.git().args(["pack-objects", "--quiet", "--window=0"]).args([folder.join("pack")]);
        let list = |input: &mut dyn Write| live.iter().try_for_each(|blob| writeln!(input, "{blob}"));
        let name = git.stream(list, |output| output.lines().collect::<io::Result<String>>())?;
        let is_new = |file: &Path| file.file_stem().is_some_and(|stem| *stem == *format!("pack-{name}"));
        let mut old = files::entries(&folder).filter(|file| !is_new(file));
        old.try_for_each(|file| fs::remove_file(&file).map_err(cannot("delete", &file)))
    }

    fn pack_folder(&self) -> PathBuf {
        self.git_dir.join("objects").join("pack")
    }
}

/// Has `git fast-import` make a commit of the files that `write_files` lists. It prints the id, and leaves no ref behind.
pub(super) fn write_scratch_commit(
    input: &mut dyn Write,
    write_files: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    input.write_all(b"commit refs/scratch\nmark :1\ncommitter <> 0 +0000\ndata 0\n")?;
    write_files(input)?;
    input.write_all(b"\nget-mark :1\nreset refs/scratch\n\n")
}

/// The form in which `git fast-import` takes contents and messages.
pub(super) fn write_data(input: &mut dyn Write, data: &[u8]) -> io::Result<()> {
    writeln!(input, "data {}", data.len())?;
    input.write_all(data)?;
    input.write_all(b"\n")
}
