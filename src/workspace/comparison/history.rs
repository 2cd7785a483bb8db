//! Finds the commits to compare, or says which fetch would bring them.

use std::{collections::HashSet, fmt::Display, path::Path};

use super::Objects;
use crate::{
    Error, Result,
    policy::printable,
    workspace::{git::Git, invalid},
};

/// Ids of commits.
pub(super) struct Commits {
    pub(super) base: String,
    pub(super) merge_base: String,
    pub(super) head: String,
}

pub(super) fn find(objects: &Objects, name: &str) -> Result<Commits> {
    let (source, git) = (&objects.source, || objects.store.git());
    let head = source.head()?.ok_or_else(|| invalid(format!("{:?} has no commit yet. Make one", source.top)))?;
    let base = resolve(&objects.store.git, &source.top, name)?;
    let found = git().args(["merge-base", "--all", &base, &head]).answer(|_| Ok(()))?;
    let (found, range) = (String::from_utf8_lossy(&found), format!("{base}...{head}"));
    let shallow = source.shallow().unwrap_or_default();
    let deepen = || format!("The clone is shallow: run `{}` in it", fetch(&objects.store.git, &source.top, name));

    match found.lines().collect::<Vec<_>>()[..] {
        [] => {
            // `git merge-base` says nothing when it finds nothing.
            let words = git().args(["diff", "--quiet", &range]).output().err().map(|error| format!(": {error}"));
            let remedy = if shallow.is_empty() { "Name a base that it was branched from".into() } else { deepen() };
            Err(invalid(format!("HEAD shares no history with {name:?}{}. {remedy}", words.unwrap_or_default())))
        }
        [merge_base] => {
            // Where the history is cut off above this commit, a later merge base may be missing.
            if merge_base != base && !shallow.is_empty() {
                let cut_off: HashSet<_> = shallow.trim_ascii().split(|&byte| byte == b'\n').collect();
                let above = git().args(["rev-list", &range]).output()?;
                if above.split(|&byte| byte == b'\n').any(|commit| cut_off.contains(commit)) {
                    return Err(invalid(format!("git can't tell where HEAD left {name:?}. {}", deepen())));
                }
            }
            Ok(Commits { base, merge_base: merge_base.into(), head })
        }
        _ => Err(invalid(format!(
            "HEAD and {name:?} have several merge bases, so no one diff shows what merging would change. Merge the \
             base into the branch, or rebase it"
        ))),
    }
}

/// Fails unless the repository that holds a folder has this branch, tag or commit.
pub(crate) fn check_commit_exists(folder: &Path, name: &str) -> Result<()> {
    resolve(&Git::find(dunce::canonicalize(folder).as_deref())?, folder, name).map(drop)
}

/// The error for a clone that has the commits, and not all of their files.
pub(super) fn lacking_objects(words: &dyn Display) -> Error {
    invalid(format!(
        "the clone lacks some of the change's files ({words}). If it was made with `--filter`, run \
         `git fetch --refetch --no-filter` in it"
    ))
}

fn resolve(git: &Git, folder: &Path, name: &str) -> Result<String> {
    let not_a_name = || invalid(format!("{name:?} can't name a commit. Give one branch, tag or commit"));
    if name.is_empty() || name.starts_with(['-', '^']) || name.contains("..") || name.contains('\0') {
        return Err(not_a_name());
    }
    let answer = git.theirs(folder).args(["rev-parse", &format!("{name}^{{commit}}"), "--"]).output();
    let answer = answer.map_err(|error| {
        let fetch = fetch(git, folder, name);
        invalid(format!("{folder:?} has no commit {name:?}: {error}. Check the name, or run `{fetch}` there"))
    })?;
    let id = str::from_utf8(&answer).ok().and_then(|answer| answer.strip_suffix("\n--\n"));
    id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).map(str::to_owned).ok_or_else(not_a_name)
}

/// The command that brings a commit of this name, with all of its history and `HEAD`'s.
fn fetch(git: &Git, folder: &Path, name: &str) -> String {
    let ask = |arguments: &[&str]| git.theirs(folder).args(arguments).line().ok().flatten();
    let is_remote = |remote: &str| ask(&["config", "--get", &format!("remote.{remote}.url")]).is_some();
    let name = name.split(['~', '^']).next().unwrap_or_default();
    let tracking = name.trim_start_matches("refs/").trim_start_matches("remotes/");
    // A CI system fetches one commit, after which git's configuration may not say where a branch goes.
    let (remote, wanted) = match tracking.split_once('/').filter(|(remote, _)| is_remote(remote)) {
        Some((remote, branch)) => (remote, Some(format!("+{branch}:refs/remotes/{tracking}"))),
        None if name == "HEAD" || name == "@" => ("origin", None),
        None if name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) => ("origin", Some(name.into())),
        None => ("origin", Some(format!("{name}:{name}"))),
    };
    let is_shallow = ask(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == b"true");
    let words = ["git", "fetch"].into_iter().chain(is_shallow.then_some("--unshallow")).chain([remote]);
    printable(&shlex::try_join(words.chain(wanted.as_deref())).unwrap_or_default())
}
