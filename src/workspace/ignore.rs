//! Which paths git would ignore.

use std::{
    collections::HashSet,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use super::{
    blobs::Blobs,
    cannot, files,
    git::{fields, read_all},
    path::RelPath,
    repository::Repository,
    snapshot::{Snapshot, Stamp},
};
use crate::Result;

pub(super) const RULES_FILE: &[u8] = b".gitignore";

/// The repository can name any file as its list of exclusions.
const MAX_EXCLUDES_BYTES: u64 = 16 << 20;

pub(super) struct Rules {
    folder: PathBuf,
    /// The top of the repository that holds the folder, or else the folder.
    top: PathBuf,
    /// The way from `top` to the folder.
    pub(super) prefix: RelPath,
    exclude_files: Vec<PathBuf>,
    index: Option<Index>,
}

/// The files that the user's repository tracks, which no rule ignores.
struct Index {
    repository: Repository,
    read_at: Option<Stamp>,
    /// Sorted, and relative to the folder.
    paths: Vec<RelPath>,
}

impl Rules {
    pub(super) fn of(folder: &Path, blobs: &Blobs) -> Result<Self> {
        let alone = |top: &Path| Self {
            folder: folder.to_owned(),
            top: top.to_owned(),
            prefix: RelPath::within(top, folder).unwrap_or_default(),
            exclude_files: Vec::new(),
            index: None,
        };
        let Ok(repository) = Repository::find(&blobs.git, folder) else { return Ok(alone(folder)) };
        let mut rules = Self { exclude_files: repository.exclude_files()?, ..alone(&repository.top) };
        rules.index = Some(Index { repository, read_at: None, paths: Vec::new() });
        // A folder that the repository around it ignores is a world of its own.
        let is_ignored = !rules.prefix.is_root() && !rules.ask(blobs, &rules.top, &[&rules.prefix])?.is_empty();
        Ok(if is_ignored { alone(folder) } else { rules })
    }

    /// Those of the paths that a rule matches.
    pub(super) fn matching(&self, blobs: &Blobs, paths: &[&RelPath]) -> Result<HashSet<RelPath>> {
        if paths.is_empty() { Ok(HashSet::new()) } else { self.ask(blobs, &self.folder, paths) }
    }

    fn ask(&self, blobs: &Blobs, from: &Path, paths: &[&RelPath]) -> Result<HashSet<RelPath>> {
        let readable =
            self.exclude_files.iter().filter(|file| file.is_file()).filter_map(|file| {
                read_all(&mut BufReader::new(fs::File::open(file).ok()?.take(MAX_EXCLUDES_BYTES))).ok()
            });
        let excludes = blobs.git_dir.join("excludes");
        files::replace(&excludes, &readable.collect::<Vec<_>>().join(&b'\n'), false)?;

        let git = blobs.git().env("GIT_WORK_TREE", &self.top).env("GIT_FLUSH", "0").current_dir(from);
        let git = git.set("core.excludesFile", excludes).args(["check-ignore", "--no-index", "--stdin", "-z"]);
        // Without the `./`, git gives a meaning to a name that begins with a colon.
        let asked: Vec<u8> = paths.iter().flat_map(|path| [b"./", path.bytes(), b"\0"]).flatten().copied().collect();
        let answer = git.answer(|input| input.write_all(&asked))?;
        Ok(fields(&answer).filter_map(|path| RelPath::new(path.strip_prefix(b"./")?)).collect())
    }

    /// Brings [`tracked`](Self::tracked) up to date.
    pub(super) fn read_index(&mut self, blobs: &Blobs) -> Result<()> {
        let Some(Index { repository, read_at, paths }) = &mut self.index else { return Ok(()) };
        let file = repository.git_dir.join("index");
        let stamp = fs::metadata(&file).ok().filter(fs::Metadata::is_file).map(|metadata| Stamp::of(&metadata));
        if stamp.is_none() || stamp == *read_at {
            return Ok(());
        }
        let scratch = tempfile::tempdir().map_err(cannot("make a folder in", &std::env::temp_dir()))?;
        let git_dir = scratch.path().join("git");
        blobs.git.init(&git_dir, &repository.format)?;
        let git = blobs.git.ours(&git_dir).env("GIT_INDEX_FILE", file).env("GIT_WORK_TREE", &self.top);
        // An index that is split or damaged can't be read from here, which leaves the rules alone to decide.
        let listed = git.current_dir(&self.folder).args(["ls-files", "-z"]).output().unwrap_or_default();
        (*read_at, *paths) = (stamp, fields(&listed).filter_map(RelPath::new).collect());
        Ok(())
    }

    pub(super) fn tracked(&self) -> &[RelPath] {
        self.index.as_ref().map_or(&[], |index| &index.paths)
    }

    /// Changes whenever a file of rules does, in the snapshot or around it.
    pub(super) fn fingerprint(&self, snapshot: &Snapshot) -> u64 {
        let mut hasher = DefaultHasher::new();
        let above = self.folder.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top));
        for file in above.map(|folder| folder.join(".gitignore")).chain(self.exclude_files.iter().cloned()) {
            fs::metadata(file).ok().map(|metadata| Stamp::of(&metadata)).hash(&mut hasher);
        }
        for entry in snapshot.entries.iter().filter(|entry| entry.path.name() == RULES_FILE) {
            (&entry.path, entry.stamp, entry.node).hash(&mut hasher);
        }
        hasher.finish()
    }
}
