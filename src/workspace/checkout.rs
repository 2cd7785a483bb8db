//! A separate copy of a repository's files, for one job.
//!
//! It is a repository of its own with a copy of one commit's history. One made by `git worktree` would share the
//! user's stash and configuration, with its programs and its tokens, and would be written into their git folder.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use tempfile::TempDir;

use super::{
    Diff,
    blobs::write_data,
    cannot,
    change::Change,
    failure, files,
    git::{Call, Git, read_all},
    invalid,
    ledger::{BASELINE, thread_folder},
    path::{RelPath, quoted},
    recorder::Recorder,
    repository::{ALTERNATES, Repository},
    snapshot::State,
    some_of,
};
use crate::{Error, ErrorKind, Result};

/// Outranks the repository's `.gitattributes`, so that each file has exactly the bytes of its blob.
const NO_CONVERSIONS: &str = "* -text -filter -ident -working-tree-encoding\n";

pub(crate) struct Checkout {
    source: Repository,
    base: String,
    recorder: Recorder,
    baseline: PathBuf,
    /// The changes as they were when they were last committed.
    committed: Vec<Change>,
    /// The worktree's own `HEAD` at that time.
    committed_head: Option<String>,
}

impl Checkout {
    /// Checks out the `HEAD` of the repository that holds `folder`.
    pub(crate) fn create(codex_home: &Path, folder: &Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| invalid(format!("can't make a worktree of {folder:?}: {why}"));
        let physical = dunce::canonicalize(folder).map_err(|error| unusable(&error))?;
        let git = Git::find([&*physical])?;
        let source = Repository::to_borrow_from(&git, &physical).map_err(|error| unusable(&error))?;
        let base = source.head()?.ok_or_else(|| unusable(&"it has no commit yet. Make one"))?;

        let parent = codex_home.join("worktrees");
        let make = || tempfile::Builder::new().prefix("job-").tempdir_in(dunce::canonicalize(&parent)?);
        let place = files::make_private_folder(&parent).and_then(|()| make()).map_err(cannot("write in", &parent))?;
        check_out(&git, &source, &base, place.path())?;

        let mut recorder = Recorder::open(git, codex_home, place.path(), &[])?;
        let (_lock, baseline) = (recorder.lock()?, thread_folder(&recorder.store, "worktree")?.join(BASELINE));
        recorder.take_baseline(&baseline)?;
        _ = place.keep();
        Ok(Self { source, base, recorder, baseline, committed: Vec::new(), committed_head: None })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.recorder.root.path
    }

    pub(crate) fn base(&self) -> &str {
        &self.base
    }

    pub(crate) fn diff(&self) -> Result<Diff> {
        let _lock = self.recorder.lock()?;
        self.recorder.diff(&self.changes()?)
    }

    fn changes(&self) -> Result<Vec<Change>> {
        Ok(self.recorder.changes_since(&self.baseline)?.into_iter().filter(Change::is_of_a_file).collect())
    }

    /// Makes a commit on the base, and a new branch for it, in the user's repository.
    pub(crate) fn commit(&mut self, branch: &str, message: &str) -> Result<String> {
        let (_lock, git) = (self.recorder.lock()?, &self.recorder.blobs.git);
        let name = format!("refs/heads/{branch}");
        let check = || self.recorder.blobs.git().args(["check-ref-format", "--normalize", &name]).line();
        let is_valid = !branch.starts_with('-') && !name.contains('\0') && check()?.as_deref() == Some(name.as_bytes());
        let place = RelPath::new(name.as_bytes()).filter(|_| is_valid);
        let place = place.ok_or_else(|| invalid(format!("git allows no branch named {branch:?}. Choose another")))?;
        if let Some(taken) = self.source.branches()?.iter().find(|taken| taken.covers(&place) || place.covers(taken)) {
            return Err(Error::new(ErrorKind::Conflict, format!("the branch {taken} exists. Choose another name")));
        }
        let changes = self.changes()?;
        let uncopied: Vec<_> = changes.iter().filter(|change| change.after.is_some_and(State::is_uncopied)).collect();
        if !uncopied.is_empty() {
            let paths = some_of(uncopied.iter().map(|change| &change.path));
            return Err(failure(format!(
                "{paths} can't be committed: too large, unreadable or no file. Move them away"
            )));
        }

        // Through a git folder of ours, so that none of the repository's hooks is called.
        let scratch = TempDir::new_in(&self.recorder.store).map_err(cannot("write in", &self.recorder.store))?;
        let git_dir = scratch.path().join("git");
        git.init(&git_dir, &self.source.format)?;
        let import = git.ours(&git_dir).env("GIT_OBJECT_DIRECTORY", self.source.common_dir.join("objects"));
        let import = import.args(["fast-import", "--quiet"]);
        let author = self.author()?;
        let id = import.stream(|input| self.write_commit(input, &author, message, &changes), read_all)?;

        // `git branch` and `git update-ref` would call hooks too. A new branch is one new file.
        let common_dir = &self.source.common_dir;
        let create = files::make_parents(common_dir, &place).and_then(|()| fs::File::create_new(place.at(common_dir)));
        let id_text = String::from_utf8_lossy(&id).trim().to_owned();
        create.and_then(|mut file| file.write_all(&id)).map_err(|error| {
            failure(format!("the commit {id_text} was made, but not its branch: {error}. Make it with `git branch`"))
                .with_source(error)
        })?;
        let head = self.own_git().args(["rev-parse", "--verify", "--quiet", "HEAD"]).line().ok().flatten();
        (self.committed, self.committed_head) = (changes, head.map(|id| String::from_utf8_lossy(&id).into()));
        Ok(id_text)
    }

    /// The user, as their git knows them.
    fn author(&self) -> Result<String> {
        let part = |key, otherwise: &str| {
            let value = self.source.setting(&[key])?.unwrap_or_else(|| otherwise.into());
            Ok::<_, Error>(String::from_utf8_lossy(&value).replace(['<', '>', '\n'], ""))
        };
        Ok(format!("{} <{}>", part("user.name", "Codex")?, part("user.email", "codex@localhost")?))
    }

    fn write_commit(&self, input: &mut dyn Write, author: &str, message: &str, changes: &[Change]) -> io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        writeln!(input, "commit refs/scratch\nmark :1\ncommitter {author} {now} +0000")?;
        write_data(input, format!("{}\n", message.trim_end()).as_bytes())?;
        writeln!(input, "from {}", self.base)?;
        let mut written = Vec::new();
        for change in changes {
            match change.after.and_then(State::in_git) {
                Some((mode, blob)) => written.push((blob, (mode, quoted(change.path.bytes())))),
                None => writeln!(input, "D {}", quoted(change.path.bytes()))?,
            }
        }
        let copied = self.recorder.blobs.read(&written, |(mode, path), contents| {
            let write = writeln!(input, "M {mode} inline {path}").and_then(|()| write_data(input, contents));
            write.map_err(cannot("write to", &self.source.common_dir))
        });
        copied.map_err(io::Error::other)?;
        input.write_all(b"\nget-mark :1\n")
    }

    /// Deletes it, unless it has work that is in no commit of the user's repository.
    pub(crate) fn remove(&self) -> Result<()> {
        let changes = self.recorder.lock().and_then(|_lock| self.changes())?;
        let work = if !changes.is_empty() && changes != self.committed {
            let files = some_of(changes.iter().map(|change| &change.path));
            format!("changes that are in no commit: {files}. `commit` or `discard`")
        } else if let Some(id) = self.unsaved_commit()? {
            format!("a stash or a commit of its own, {id}. Bring that into its files and `commit`, or `discard`")
        } else {
            return self.discard();
        };
        Err(Error::new(ErrorKind::Conflict, format!("the worktree {:?} has {work}", self.path())))
    }

    /// One that the job made, and that did not lead to the files that were committed.
    fn unsaved_commit(&self) -> Result<Option<String>> {
        if !self.path().join(".git").exists() {
            return Ok(None);
        }
        let git = self.own_git().args(["rev-list", "--max-count=1", "--ignore-missing", "--all", "--not", &self.base]);
        Ok(git.args(&self.committed_head).args(["--"]).line()?.map(|id| String::from_utf8_lossy(&id).into()))
    }

    /// A question to the worktree's git folder, which the job may have written.
    fn own_git(&self) -> Call {
        self.recorder.blobs.git.theirs(self.path()).env("GIT_DIR", self.path().join(".git"))
    }

    pub(crate) fn discard(&self) -> Result<()> {
        let delete = |folder: &Path| files::if_present(fs::remove_dir_all(folder)).map_err(cannot("delete", folder));
        delete(self.path()).and_then(|_| delete(&self.recorder.store)).map(drop)
    }
}

fn check_out(git: &Git, source: &Repository, commit: &str, place: &Path) -> Result<()> {
    let git_dir = place.join(".git");
    source.lend_to(&git_dir)?;
    let write = |name: &str, contents: &[u8]| {
        let path = git_dir.join(name);
        let write = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, contents));
        write.map_err(cannot("write", &path))
    };
    let head = format!("{commit}\n").into_bytes();
    write("HEAD", &head)?;
    write("info/attributes", NO_CONVERSIONS.as_bytes())?;

    // The user's objects include their stash, their index and other branches, so they are lent only for the copy.
    let copy = || {
        let pack = ["pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", "--missing=allow-any"];
        let git = git.ours(&git_dir).args(pack).args([git_dir.join("objects/pack/pack")]);
        git.stream(|input| input.write_all(&head), read_all)
    };
    // A partial clone may lack the trees of earlier commits.
    copy().or_else(|_| write("shallow", &head).and_then(|()| copy()))?;
    fs::remove_file(git_dir.join(ALTERNATES)).map_err(cannot("write in", &git_dir))?;
    git.ours(&git_dir).env("GIT_WORK_TREE", place).args(["read-tree", "--reset", "-u", commit]).output().map(drop)
}
