//! The user's repository, which we ask questions of and never run a command in that could start its programs.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::{
    cannot, failure, files,
    git::Git,
    path::{RelPath, os_path},
};
use crate::Result;

/// The file of a git folder that names the objects that it borrows.
pub(super) const ALTERNATES: &str = "objects/info/alternates";

pub(super) struct Repository {
    git: Git,
    /// The top of the work tree.
    pub(super) top: PathBuf,
    /// Holds the index and `HEAD`.
    pub(super) git_dir: PathBuf,
    /// Holds the objects and the refs. It differs from `git_dir` in a linked worktree.
    pub(super) common_dir: PathBuf,
    /// The hash that names its objects.
    pub(super) format: String,
}

impl Repository {
    /// The repository that holds a folder. Fails if there is none, or if the folder only claims to belong to it.
    pub(super) fn find(git: &Git, folder: &Path) -> Result<Self> {
        let questions = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
        let answers = git.theirs(folder).args(["rev-parse", "--path-format=absolute"]).args(questions).output()?;
        let answers: Vec<_> = answers.split(|&byte| byte == b'\n').collect();
        let [top, git_dir, common_dir, format, b""] = answers[..] else {
            return Err(failure(format!("git's answers about {folder:?} can't be read. Use git 2.32 or later")));
        };
        let [top, git_dir, common_dir] = [top, git_dir, common_dir].map(os_path);
        let found = Self { git: git.clone(), top, git_dir, common_dir, format: String::from_utf8_lossy(format).into() };
        match folder.starts_with(&found.top) && found.owns_its_work_tree()? {
            true => Ok(found),
            false => Err(failure(format!("the `.git` of {folder:?} leads to another checkout's. Use a fresh clone"))),
        }
    }

    /// As [`find`](Self::find), for a repository whose objects are to be read. One that came with the code could
    /// otherwise pass another's files off as its own.
    pub(super) fn to_borrow_from(git: &Git, folder: &Path) -> Result<Self> {
        let found = Self::find(git, folder)?;
        let objects = found.common_dir.join("objects");
        let inside = files::entries(&objects).chain(files::entries(&objects.join("pack")));
        let borrows = found.common_dir.join(ALTERNATES).symlink_metadata().is_ok_and(|file| file.len() > 0);
        if borrows || inside.chain([objects]).any(|path| path.is_symlink()) {
            return Err(failure("it borrows objects from elsewhere. Clone it without `--reference` or `--shared`"));
        }
        Ok(found)
    }

    /// Makes a git folder of ours that reads this repository's objects, and has nothing else of it.
    pub(super) fn lend_to(&self, git_dir: &Path) -> Result<()> {
        self.git.init(git_dir, &self.format)?;
        let objects = self.common_dir.join("objects").into_os_string().into_encoded_bytes();
        for (name, contents) in [(ALTERNATES, Some(objects)), ("shallow", self.shallow())] {
            let path = git_dir.join(name);
            contents.map_or(Ok(()), |contents| fs::write(&path, contents)).map_err(cannot("write", &path))?;
        }
        Ok(())
    }

    /// In a shallow clone, the ids of the commits whose parents are missing, one on each line.
    pub(super) fn shallow(&self) -> Option<Vec<u8>> {
        files::read_in(&self.common_dir, "shallow", 64 << 20).ok()
    }

    /// A `.git` that came with the code can point at any repository of this machine. That counts only if the
    /// repository points back.
    fn owns_its_work_tree(&self) -> Result<bool> {
        let own = self.top.join(".git");
        let names = |pointer: &[u8], wanted: &Path| {
            let [named, wanted] = [&self.git_dir.join(os_path(pointer.trim_ascii_end())), wanted].map(fs::canonicalize);
            named.is_ok_and(|named| wanted.is_ok_and(|wanted| named == wanted))
        };
        Ok(if self.git_dir != self.common_dir {
            let pointer = files::read_in(&self.git_dir, "gitdir", 1 << 16);
            self.git_dir.parent() == Some(&self.common_dir.join("worktrees"))
                && !own.is_symlink()
                && pointer.is_ok_and(|pointer| names(&pointer, &own))
        } else {
            self.git_dir == own || self.setting(&["core.worktree"])?.is_some_and(|pointer| names(&pointer, &self.top))
        })
    }

    pub(super) fn setting(&self, args: &[&str]) -> Result<Option<Vec<u8>>> {
        self.git.theirs(&self.top).args(["config", "--get"]).args(args).line()
    }

    /// The id of the commit that is checked out.
    pub(super) fn head(&self) -> Result<Option<String>> {
        let call = self.git.theirs(&self.top).args(["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]);
        Ok(call.line()?.map(|id| String::from_utf8_lossy(&id).into()))
    }

    /// The full names of the branches.
    pub(super) fn branches(&self) -> Result<Vec<RelPath>> {
        let names = self.git.theirs(&self.top).args(["rev-parse", "--symbolic", "--branches"]).output()?;
        let names = names.split(|&byte| byte == b'\n');
        Ok(names.filter_map(|name| RelPath::new(&[b"refs/heads/", name].concat())).collect())
    }

    /// The files beside `.gitignore` that say what to ignore, the weaker first.
    pub(super) fn exclude_files(&self) -> Result<Vec<PathBuf>> {
        let named = self.setting(&["--path", "core.excludesFile"])?.map(|path| self.top.join(os_path(&path)));
        let config = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let usual = config.or_else(|| Some(env::home_dir()?.join(".config"))).map(|folder| folder.join("git/ignore"));
        Ok(named.or(usual).into_iter().chain([self.common_dir.join("info/exclude")]).collect())
    }
}
