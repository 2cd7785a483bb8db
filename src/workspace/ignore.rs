//! Which paths git would ignore.

use std::{
    collections::HashSet,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{
    blobs::Blobs,
    cannot, files,
    git::{fields, read_all},
    path::RelPath,
    repository::Repository,
    snapshot::{Node, Snapshot, Stamp, State},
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
    outer: OuterRules,
}

/// The rules from outside the folder, as they were at the last baseline.
#[derive(Default)]
struct OuterRules {
    excludes: Vec<u8>,
    /// By their paths from the top.
    files: Vec<(RelPath, Vec<u8>)>,
}

/// A copy of earlier files of rules, each in its place, since git reads them only from a work tree.
pub(super) struct EarlierRules {
    top: TempDir,
    folder: PathBuf,
    excludes: Vec<u8>,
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
            outer: OuterRules::default(),
        };
        let Ok(repository) = Repository::find(&blobs.git, folder) else { return Ok(alone(folder)) };
        let mut rules = Self { exclude_files: repository.exclude_files()?, ..alone(&repository.top) };
        rules.index = Some(Index { repository, read_at: None, paths: Vec::new() });
        // A folder that the repository around it ignores is a world of its own.
        let Self { top, prefix, .. } = &rules;
        let is_ignored = !prefix.is_root() && !ask(blobs, top, top, &rules.excludes(), &[prefix])?.is_empty();
        rules.note_outer_rules();
        Ok(if is_ignored { alone(folder) } else { rules })
    }

    /// Those of the paths that a rule matches.
    pub(super) fn matching(&self, blobs: &Blobs, paths: &[&RelPath]) -> Result<HashSet<RelPath>> {
        if paths.is_empty() { Ok(HashSet::new()) } else { ask(blobs, &self.top, &self.folder, &self.excludes(), paths) }
    }

    fn excludes(&self) -> Vec<u8> {
        self.exclude_files.iter().filter_map(|file| read_rules(file)).collect::<Vec<_>>().join(&b'\n')
    }

    /// The files of rules between the top and the folder, whether or not they exist.
    fn above(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.folder.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.top));
        folders.map(|folder| folder.join(".gitignore"))
    }

    /// Notes the rules that no snapshot of the folder holds.
    pub(super) fn note_outer_rules(&mut self) {
        let read = |file: PathBuf| Some((RelPath::within(&self.top, &file)?, read_rules(&file)?));
        self.outer = OuterRules { excludes: self.excludes(), files: self.above().filter_map(read).collect() };
    }

    /// The rules as they were when a baseline was taken.
    pub(super) fn as_at(&self, blobs: &Blobs, baseline: &Snapshot) -> Result<EarlierRules> {
        let top = TempDir::new_in(&blobs.git_dir).map_err(cannot("write in", &blobs.git_dir))?;
        let write = |path: &RelPath, rules: &[u8]| files::replace(&path.at(top.path()), rules, false);
        self.outer.files.iter().try_for_each(|(path, rules)| write(path, rules))?;
        let own = baseline.entries.iter().filter_map(|entry| match entry.node {
            Node::Recorded(State::File { blob, .. }) if entry.path.name() == RULES_FILE => {
                Some((blob, self.prefix.join(&entry.path)))
            }
            _ => None,
        });
        blobs.read(&own.collect::<Vec<_>>(), write)?;
        let folder = self.prefix.at(top.path());
        files::make_private_folder(&folder).map_err(cannot("make", &folder))?;
        Ok(EarlierRules { top, folder, excludes: self.outer.excludes.clone() })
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
        for file in self.above().chain(self.exclude_files.iter().cloned()) {
            fs::metadata(file).ok().map(|metadata| Stamp::of(&metadata)).hash(&mut hasher);
        }
        for entry in snapshot.entries.iter().filter(|entry| entry.path.name() == RULES_FILE) {
            (&entry.path, entry.stamp, entry.node).hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl EarlierRules {
    /// Those of the paths that a rule matches. Each comes with whether it is a folder.
    pub(super) fn matching<'a>(
        &self,
        blobs: &Blobs,
        paths: impl Iterator<Item = (&'a RelPath, bool)>,
    ) -> Result<HashSet<RelPath>> {
        let paths: Vec<_> = paths.collect();
        // Git looks whether a path is a folder. One that can't be made here escapes the rules for folders.
        paths
            .iter()
            .filter(|(_, is_folder)| *is_folder)
            .for_each(|(path, _)| _ = fs::create_dir_all(path.at(&self.folder)));
        let paths: Vec<_> = paths.into_iter().map(|(path, _)| path).collect();
        ask(blobs, self.top.path(), &self.folder, &self.excludes, &paths)
    }
}

fn read_rules(file: &Path) -> Option<Vec<u8>> {
    let file = file.is_file().then(|| fs::File::open(file))?.ok()?;
    read_all(&mut BufReader::new(file.take(MAX_EXCLUDES_BYTES))).ok()
}

/// Those of the paths, which start at `from`, that are ignored in the work tree `top`.
fn ask(blobs: &Blobs, top: &Path, from: &Path, excludes: &[u8], paths: &[&RelPath]) -> Result<HashSet<RelPath>> {
    let excludes_file = blobs.git_dir.join("excludes");
    files::replace(&excludes_file, excludes, false)?;
    let git = blobs.git().env("GIT_WORK_TREE", top).env("GIT_FLUSH", "0").current_dir(from);
    let git = git.set("core.excludesFile", excludes_file).args(["check-ignore", "--no-index", "--stdin", "-z"]);
    // Without the `./`, git gives a meaning to a name that begins with a colon.
    let asked: Vec<u8> = paths.iter().flat_map(|path| [b"./", path.bytes(), b"\0"]).flatten().copied().collect();
    let answer = git.answer(|input| input.write_all(&asked))?;
    Ok(fields(&answer).filter_map(|path| RelPath::new(path.strip_prefix(b"./")?)).collect())
}
