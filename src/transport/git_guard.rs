//! Keeps a repository from running programs through the git that Codex runs outside its sandbox.
//!
//! On each turn Codex runs `git status`, which runs the repository's filters and, to fetch a missing object, its remotes'
//! commands. With no index git has no file to filter, and with no protocol nothing to fetch with, whatever is configured.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

pub(crate) const GIT_GUARD: [(&str, &str); 2] = [("GIT_INDEX_FILE", "/dev/null"), ("GIT_ALLOW_PROTOCOL", "none")];

/// This crate's folder in Codex's home, which default and isolated sessions hide.
pub(crate) const OWN_FOLDER: &str = "codex-agent";

/// Codex hands its environment to the user's hooks and `notify` program, and installs plugins with git.
const WRAPPER: &str = r#"#!/bin/sh
# Written by codex-agent. Git stays tamed when Codex inspects a repository, and works as usual for anything else.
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
exec git "$@"
"#;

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
