//! Lets an isolated session use git in a repository whose configuration is hidden, because it may hold a login.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{Codex, look::PrivateRepository, unblock, unsafe_here};
use crate::{Result, transport::OWN_FOLDER};

const WRAPPER: &str = include_str!("git_view.sh");

/// What git looks for in the folder that `GIT_COMMON_DIR` names, besides the configuration.
const SHARED: [&str; 9] = ["objects", "refs", "packed-refs", "reftable", "shallow", "info", "logs", "lfs", "worktrees"];

/// A folder with a wrapper around git, and a clean configuration for each such repository. Dropping it deletes it.
#[derive(Debug)]
pub(super) struct GitView(TempDir);

impl GitView {
    pub(super) async fn make(codex: &dyn Codex, repositories: &[PrivateRepository]) -> Result<Option<Self>> {
        let Some(first) = repositories.first() else { return Ok(None) };
        let file = first.git_folder.join("config");
        let refuse = move |why: &dyn std::fmt::Display| {
            unsafe_here(format!(
                "{file:?} may hold a login, and {why}. Take the login out of it, or isolate a copy made by \
                 `git clone --no-local`"
            ))
        };
        if codex.launch().is_none() {
            return Err(refuse(&"it can be hidden only from a Codex that this client started"));
        }
        let (parent, repositories) = (codex.server().codex_home.join(OWN_FOLDER), repositories.to_vec());
        let write = move || {
            let failed = |error| {
                refuse(&format_args!("a clean copy can't be written to {parent:?} ({error})")).with_source(error)
            };
            Self::write(&parent, &repositories).map(Some).map_err(failed)
        };
        unblock(write).await
    }

    fn write(parent: &Path, repositories: &[PrivateRepository]) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let view = Self(TempDir::with_prefix_in("git-", dunce::canonicalize(parent)?)?);
        crate::transport::write_script(&view.programs().join("git"), WRAPPER)?;
        for PrivateRepository { git_folder, settings } in repositories {
            let mut folder = view.folder().join("repositories");
            folder.extend(git_folder.iter().skip(1).chain(["view".as_ref()]));
            // A repository is listed again for each of its worktrees that has settings of its own.
            if folder.join("config").exists() {
                continue;
            }
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join("config"),
                settings.iter().filter_map(|line| in_file_form(line)).collect::<String>(),
            )?;
            for name in SHARED {
                link(&git_folder.join(name), &folder.join(name))?;
            }
        }
        Ok(view)
    }

    pub(super) fn folder(&self) -> &Path {
        self.0.path()
    }

    /// The folder that goes first on the commands' `PATH`.
    pub(super) fn programs(&self) -> PathBuf {
        self.folder().join("bin")
    }
}

/// Turns `section.subsection.name=value` into the lines of a configuration file.
fn in_file_form(setting: &str) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""));
    let (key, value) = setting.rsplit_once('=')?;
    let (table, name) = key.rsplit_once('.')?;
    let table = table.split_once('.').map_or(table.to_owned(), |(section, sub)| format!("{section} {}", quoted(sub)));
    name.bytes().all(|byte| byte.is_ascii_alphabetic()).then(|| format!("[{table}]\n{name} = {}\n", quoted(value)))
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
