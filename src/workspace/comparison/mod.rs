//! What a checkout's commits change, as text to review.

mod contents;
mod history;
mod reencoding;

use std::{
    collections::HashSet,
    fmt, fs,
    io::{self, BufRead, Write},
    path::{Component, Path, PathBuf},
};

use tempfile::TempDir;

pub use self::contents::FileContents;
pub(crate) use self::history::check_commit_exists;
use super::{
    ChangeKind,
    blobs::{Blobs, write_data, write_scratch_commit},
    cannot, failure,
    git::{Git, fields, read_all},
    invalid,
    path::os_path,
    repository::Repository,
};
use crate::{Result, policy::printable, sync::unblock};

const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;

const EXECUTABLE: u32 = 0o100_755;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

/// What a checkout's `HEAD` has changed since it left a base, as in `git diff BASE...HEAD`.
///
/// The checkout need not be trusted: none of its programs runs, and neither its attributes nor its settings can hide or
/// rewrite a line. [`Display`](fmt::Display) gives each file's [heading](ComparedFile::heading) and hunks, for a model
/// or a person to read. It is no patch to apply.
///
/// ```no_run
/// # use codex_agent::{Comparison, Input};
/// # async fn example(session: codex_agent::Session) -> codex_agent::Result<()> {
/// let diff = Comparison::with_base("pull-request", "origin/main").await?;
/// session.run(Input::from("Review the diff.").untrusted("diff", diff.to_string())).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Comparison {
    root: PathBuf,
    base: String,
    merge_base: String,
    files: Vec<ComparedFile>,
}

/// One file's part of a [`Comparison`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComparedFile {
    /// Its name after the change, or its last one if it was deleted, from the top of the repository.
    pub path: PathBuf,
    /// What became of it.
    pub kind: ChangeKind,
    /// The file at the merge base, unless it is new.
    pub before: Option<FileVersion>,
    /// The file at `HEAD`, unless it was deleted.
    pub after: Option<FileVersion>,
    /// The hunks of a unified diff, from the first `@@` on. A version that is not [text](FileContents::Text) counts as
    /// empty.
    pub hunks: String,
    /// The base has since moved or deleted the file, or a folder that it is in. A merge may put this change under
    /// another name, so don't judge it by its path.
    pub is_gone_from_base: bool,
}

/// A file as one commit has it.
#[derive(Clone, Debug)]
pub struct FileVersion {
    mode: u32,
    id: String,
    contents: FileContents,
}

impl Comparison {
    /// Compares the `HEAD` of the repository that holds `checkout` with its merge base with a branch, tag or commit.
    /// Uncommitted changes are not in it. It needs git, and no Codex.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), with the `git fetch` that mends it, if the base is missing or
    /// the history is too shallow. Also if the two have no merge base, or several, of which each could hide a change.
    pub async fn with_base(checkout: impl AsRef<Path>, base: &str) -> Result<Self> {
        let (checkout, base) = (checkout.as_ref().to_owned(), base.to_owned());
        unblock(move || Self::compute(&checkout, &base)).await
    }

    /// The top of the checkout, where the files' paths start.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The id of the commit that the changes start from.
    pub fn merge_base(&self) -> &str {
        &self.merge_base
    }

    /// The files that changed, in git's order, and then those that a change of attributes has
    /// [reencoded](FileContents::Reencoded).
    pub fn files(&self) -> &[ComparedFile] {
        &self.files
    }

    /// The [text](FileContents::Text) of a file in the base's own commit, over which the change has no say. The path
    /// starts at the top of the repository, and links within the commit are followed.
    ///
    /// Fails with [`InvalidInput`](crate::ErrorKind::InvalidInput) if the base has no such text file.
    pub async fn read_from_base(&self, path: impl AsRef<Path>) -> Result<String> {
        let (root, base, path) = (self.root.clone(), self.base.clone(), path.as_ref().to_owned());
        let read = move || {
            let missing = format!("the base has no text file {path:?}. Give a path from the top of the repository");
            Objects::of(&root)?.text_at(&base, &path)?.ok_or_else(|| invalid(missing))
        };
        unblock(read).await
    }

    fn compute(checkout: &Path, base: &str) -> Result<Self> {
        let objects = Objects::of(checkout)?;
        let history::Commits { base, merge_base, head } = history::find(&objects, base)?;
        let list = ["diff-tree", "-r", "-z", "--raw", "--find-renames", "--ignore-submodules=none", &merge_base, &head];
        let listing = objects.store.git().args(list).output().map_err(|error| history::lacking_objects(&error))?;
        let mut files = parse_listing(&listing).ok_or_else(|| failure("git's list of changes can't be read"))?;
        objects.read_contents(&mut files)?;
        reencoding::mark(&objects, &head, &mut files)?;
        objects.mark_gone(&merge_base, &base, &mut files)?;
        objects.add_hunks(&mut files)?;
        Ok(Self { root: objects.source.top, base, merge_base, files })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| write!(f, "{}\n{}", file.heading(), file.hunks))
    }
}

impl ComparedFile {
    fn new(path: PathBuf, kind: ChangeKind, before: Option<FileVersion>, after: Option<FileVersion>) -> Self {
        Self { path, kind, before, after, hunks: String::new(), is_gone_from_base: false }
    }

    /// Its name before the change, which is [`path`](Self::path) unless it was renamed.
    pub fn earlier_path(&self) -> &Path {
        if let ChangeKind::Renamed { from } = &self.kind { from } else { &self.path }
    }

    /// One printable line that names the file and says what its hunks can't, such as
    /// `=== run.sh (modified; is executable)` or `=== logo.png (added; is binary, not shown)`.
    pub fn heading(&self) -> String {
        let name = |path: &Path| printable(&path.to_string_lossy());
        let mut notes = vec![match &self.kind {
            ChangeKind::Added => "added".into(),
            ChangeKind::Deleted => "deleted".into(),
            ChangeKind::Modified => "modified".into(),
            ChangeKind::Renamed { from } => format!("renamed from {}", name(from)),
        }];
        for (verb, version) in [("was", &self.before), ("is", &self.after)] {
            notes.extend(version.iter().flat_map(FileVersion::notes).map(|note| format!("{verb} {note}")));
        }
        format!("=== {} ({})", name(&self.path), notes.join("; "))
    }
}

impl FileVersion {
    /// What it holds. A symbolic link holds its target, as text.
    pub fn contents(&self) -> &FileContents {
        &self.contents
    }

    /// Whether it has the executable bit.
    pub fn is_executable(&self) -> bool {
        self.mode == EXECUTABLE
    }

    /// `None` for git's mode of a file that is not there. A blob counts as too large until it has been read.
    fn listed(mode: &str, id: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|&mode| mode != 0)?;
        let contents = if mode == SUBMODULE { FileContents::Submodule(id.into()) } else { FileContents::TooLarge };
        Some(Self { mode, id: id.into(), contents })
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let kind = match self.mode {
            EXECUTABLE => Some("executable".into()),
            LINK => Some("a symbolic link".into()),
            _ => None,
        };
        kind.into_iter().chain(self.contents.text().is_none().then(|| format!("{}, not shown", self.contents.kind())))
    }
}

/// Git prints `:MODE MODE ID ID STATUS` for each file, and then its one or two paths.
fn parse_listing(listing: &[u8]) -> Option<Vec<ComparedFile>> {
    let (mut fields, mut files) = (fields(listing), Vec::new());
    while let Some(entry) = fields.next() {
        let words: Vec<_> = str::from_utf8(entry).ok()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, status] = words[..] else { return None };
        let kind = ChangeKind::listed(status.as_bytes(), || fields.next())?;
        let (before, after) = (FileVersion::listed(old_mode, old_id), FileVersion::listed(new_mode, new_id));
        files.push(ComparedFile::new(os_path(fields.next()?), kind, before, after));
    }
    Some(files)
}

/// A repository's objects, borrowed by a git folder of ours that has none of its settings, attributes or refs.
struct Objects {
    source: Repository,
    store: Blobs,
    scratch: TempDir,
}

impl Objects {
    fn of(checkout: &Path) -> Result<Self> {
        let unusable = |why: &dyn fmt::Display| invalid(format!("can't compare the commits of {checkout:?}: {why}"));
        let physical = dunce::canonicalize(checkout).map_err(|error| unusable(&error))?;
        let git = Git::find([&*physical])?;
        let source = Repository::to_borrow_from(&git, &physical).map_err(|error| unusable(&error))?;
        let scratch = TempDir::new().map_err(cannot("write in", &std::env::temp_dir()))?;
        let git_dir = scratch.path().join("git");
        source.lend_to(&git_dir)?;
        Ok(Self { source, store: Blobs { git, git_dir }, scratch })
    }

    /// Writes a file beside the git folder, and gives its path.
    fn scratch_file(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        fs::write(&path, contents).map_err(cannot("write", &path))?;
        Ok(path)
    }

    /// Reads the smallest files first, so that the limit on the total leaves out as few as it can.
    fn read_contents(&self, files: &mut [ComparedFile]) -> Result<()> {
        let versions = files.iter_mut().flat_map(|file| [&mut file.before, &mut file.after]).flatten();
        let mut versions: Vec<_> = versions.filter(|version| version.mode != SUBMODULE).collect();
        let ask = |input: &mut dyn Write| versions.iter().try_for_each(|version| writeln!(input, "{}", version.id));
        let sizes = self.store.git().args(["cat-file", "--batch-check=%(objectsize)", "--buffer"]);
        let sizes = sizes.stream(ask, |output| output.lines().collect::<io::Result<Vec<_>>>())?;
        let size = |(line, index): (&String, usize)| match line.parse::<u64>() {
            Ok(size) => Ok((size, index)),
            Err(_) => Err(history::lacking_objects(line)),
        };
        let mut sizes = sizes.iter().zip(0..).map(size).collect::<Result<Vec<_>>>()?;
        sizes.sort_unstable();

        let mut total = 0;
        let within_limits = sizes.into_iter().take_while(|&(size, _)| {
            total += size.min(MAX_TOTAL_BYTES);
            size <= MAX_FILE_BYTES && total <= MAX_TOTAL_BYTES
        });
        let wanted: Vec<_> = within_limits.map(|(_, index)| (versions[index].id.clone(), index)).collect();
        self.store.read(&wanted, |&index, bytes| {
            let read = if versions[index].mode == LINK { FileContents::of_link } else { FileContents::of };
            versions[index].contents = read(bytes);
            Ok(())
        })
    }

    fn mark_gone(&self, merge_base: &str, base: &str, files: &mut [ComparedFile]) -> Result<()> {
        let list = ["diff-tree", "-r", "-t", "-z", "--name-only", "--no-renames", "--diff-filter=D", merge_base, base];
        let gone: HashSet<_> = fields(&self.store.git().args(list).output()?).map(os_path).collect();
        for file in files {
            let mut places = file.path.ancestors().chain(file.earlier_path().ancestors());
            file.is_gone_from_base = places.any(|place| gone.contains(place));
        }
        Ok(())
    }

    /// Has git compare the texts under numbers for names, so that no path has to be read back from its patch.
    fn add_hunks(&self, files: &mut [ComparedFile]) -> Result<()> {
        let commits = self.store.import(|input| {
            write_scratch_commit(input, |input| write_files(input, files.iter().map(|file| &file.before)))?;
            write_scratch_commit(input, |input| write_files(input, files.iter().map(|file| &file.after)))
        })?;
        let compare = self.store.git().args(["diff-tree", "-r", "--patch", "--text", "--no-renames", "--unified=5"]);
        let patch = compare.args(commits).output()?;
        let unreadable = || failure("git's patch can't be read");
        // Each line of a hunk starts with a sign, so no file's text can pass for this heading.
        for section in format!("\n{}", String::from_utf8_lossy(&patch)).split("\ndiff --git ").skip(1) {
            let number = section.lines().next().and_then(|names| names.rsplit('/').next()?.parse::<usize>().ok());
            let file = number.and_then(|number| files.get_mut(number)).ok_or_else(unreadable)?;
            let start = section.find("\n@@ ").ok_or_else(unreadable)? + 1;
            file.hunks = format!("{}\n", section[start..].trim_end_matches('\n'));
        }
        Ok(())
    }

    fn text_at(&self, commit: &str, path: &Path) -> Result<Option<String>> {
        let names = path.components().filter(|name| *name != Component::CurDir);
        let names: Vec<_> = names.map(|name| name.as_os_str().as_encoded_bytes()).collect();
        let question = [commit.as_bytes(), b":", &names.join(&b'/'), b"\n"].concat();
        if question.starts_with(format!("{commit}:../").as_bytes()) || path.to_string_lossy().contains(['\n', '\0']) {
            return Ok(None);
        }
        let read = self.store.git().args(["cat-file", "--batch=%(objecttype)", "--follow-symlinks"]);
        let answer = read.stream(|input| input.write_all(&question), read_all)?;
        let bytes = answer.strip_prefix(b"blob\n").and_then(|rest| rest.strip_suffix(b"\n"));
        Ok(bytes.and_then(|bytes| FileContents::of(bytes).text().map(str::to_owned)))
    }
}

fn write_files<'a>(input: &mut dyn Write, side: impl Iterator<Item = &'a Option<FileVersion>>) -> io::Result<()> {
    for (number, version) in side.enumerate() {
        // In folders, since git searches a whole folder for each file that it adds.
        writeln!(input, "M 100644 inline {}/{number}", number / 256)?;
        write_data(input, version.as_ref().and_then(|version| version.contents.text()).unwrap_or_default().as_bytes())?;
    }
    Ok(())
}
