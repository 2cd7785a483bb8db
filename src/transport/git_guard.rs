//! Keeps a repository from running programs through the git that Codex runs outside its sandbox.
//!
//! On each turn Codex runs `git status`, which runs the repository's filters and, to fetch a missing object, its remotes'
//! commands. With no index git has no file to filter, and with no protocol nothing to fetch with, whatever is configured.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

pub(crate) const GIT_GUARD: [(&str, &str); 2] = [("GIT_INDEX_FILE", "/dev/null"), ("GIT_ALLOW_PROTOCOL", "none")];

/// This crate's folder in Codex's home, which default and isolated sessions hide.
pub(crate) const OWN_FOLDER: &str = "codex-agent";

/// Names the git that the wrapper runs outside the sandbox. A command may later put another on `PATH`.
pub(super) const FOUND_GIT: &str = "CODEX_AGENT_GIT";

pub(super) const USUAL_GIT: &str = "/usr/bin/git";

const SYSTEM_FOLDERS: [&str; 5] =
    ["/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin", "/usr/bin", "/usr/local/bin"];

/// Codex hands its environment to the user's hooks and `notify` program, and installs plugins with git.
const WRAPPER: &str = r#"#!/bin/sh
# Written by codex-agent. Git stays tamed when Codex inspects a repository, and works as usual for anything else.
program=git
[ "$GIT_INDEX_FILE" != /dev/null ] || program=${CODEX_AGENT_GIT:-git}
lift=no
case " $* " in
*" -c core.hooksPath="* | *" -c core.fsmonitor="*) ;;
*" clone "* | *" fetch "* | *" ls-remote "* | *" reset "* | *" clean "* | *checkout\ *) lift=yes ;;
*" -c safe.bareRepository="*) ;;
*) lift=yes ;;
esac
[ "$lift $GIT_INDEX_FILE" != "yes /dev/null" ] || unset GIT_INDEX_FILE GIT_ALLOW_PROTOCOL
here=${0%/*}
PATH=:$PATH:
PATH=${PATH%%":$here:"*}:${PATH#*":$here:"}
PATH=${PATH#:}
PATH=${PATH%:}
exec "$program" "$@"
"#;

/// The git on this `PATH` to run outside the sandbox: none that lies in a temporary folder or one of these physical ones.
///
/// The system's comes first, since any other folder, such as a `.venv/bin`, may be in another session's workspace.
pub(crate) fn find_git<'a>(path: &OsStr, writable: impl IntoIterator<Item = &'a Path>) -> Option<PathBuf> {
    let temporary = [env::temp_dir(), "/tmp".into()].into_iter().flat_map(dunce::canonicalize);
    let writable: Vec<_> = writable.into_iter().map(Path::to_owned).chain(temporary).collect();
    // A link on the way could be turned elsewhere.
    let is_writable = |program: &PathBuf| {
        let mut steps = program.ancestors().flat_map(dunce::canonicalize);
        steps.any(|step| writable.iter().any(|folder| step.starts_with(folder)))
    };
    let mut folders: Vec<_> = env::split_paths(path).filter(|folder| folder.is_absolute()).collect();
    folders.sort_by_key(|folder| !SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)));
    folders.iter().filter_map(|folder| which::which(folder.join("git")).ok()).find(|program| !is_writable(program))
}

/// Writes the wrapper that lifts the guard for all but Codex's own look at a repository, and gives its folder.
pub(super) fn install_wrapper(codex_home: &Path) -> io::Result<PathBuf> {
    // A missing home is for Codex to report.
    let folder = dunce::canonicalize(codex_home)?.join(OWN_FOLDER).join("bin");
    if !fs::read(folder.join("git")).is_ok_and(|text| text == WRAPPER.as_bytes()) {
        write_script(&folder.join("git"), WRAPPER)?;
    }
    Ok(folder)
}

/// Another process may be running the script, so it is replaced whole.
pub(crate) fn write_script(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    #[cfg(unix)]
    file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_commands_can_write_is_never_found() {
        let beside_tests = tempfile::tempdir_in(env::current_exe().unwrap().parent().unwrap()).unwrap();
        let (root, temporary) = (beside_tests.path().canonicalize().unwrap(), tempfile::tempdir().unwrap());
        let folders = [temporary.path().to_owned(), root.join("workspace/bin")];
        folders.iter().for_each(|folder| write_script(&folder.join("git"), "").unwrap());
        std::os::unix::fs::symlink("workspace/bin", root.join("link")).unwrap();
        let path = env::join_paths(folders.into_iter().chain([root.join("link")])).unwrap();
        assert_eq!(find_git(&path, [&*root.join("workspace")]), None);
    }
}
