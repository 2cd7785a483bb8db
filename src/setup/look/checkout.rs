//! Finds what an isolated session must read, by a script that also shows that the sandbox works.

use std::path::{Path, PathBuf};

use super::{records, run_script};
use crate::{
    Result,
    setup::{Codex, codex::System, invalid, unsafe_here, unsupported, verify::broken_sandbox},
};

const SCRIPT: &str = include_str!("checkout.sh");
const NO_SUCH_FOLDER: i64 = 66;
const UNTAMED_GIT: i64 = 67;

/// Where Codex's `:minimal` lets programs be read on Linux.
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr", "/nix/store", "/run/current-system/sw"];

#[derive(Debug, Default)]
pub(in crate::setup) struct Checkout {
    pub(in crate::setup) cwd: PathBuf,
    /// The checkout's root, and its git folder if that lies elsewhere.
    pub(in crate::setup) folders: Vec<PathBuf>,
    /// Codex's own programs and, on macOS, the developer tools.
    pub(in crate::setup) programs: Vec<PathBuf>,
    /// Codex itself, behind any wrapper.
    pub(in crate::setup) codex: Option<PathBuf>,
    pub(in crate::setup) git: Option<Git>,
    /// The `PATH` that commands have.
    pub(in crate::setup) path: String,
    /// Files of git's that may hold a login.
    pub(in crate::setup) secrets: Vec<PathBuf>,
    /// The repositories that those files belong to.
    pub(in crate::setup) private: Vec<PrivateRepository>,
}

/// The git that commands find.
#[derive(Debug)]
pub(in crate::setup) struct Git {
    pub(in crate::setup) program: PathBuf,
    pub(in crate::setup) physical: PathBuf,
}

#[derive(Clone, Debug)]
pub(in crate::setup) struct PrivateRepository {
    pub(in crate::setup) git_folder: PathBuf,
    /// What git needs of its configuration, as `key=value`.
    pub(in crate::setup) settings: Vec<String>,
}

impl Checkout {
    pub(super) async fn find(codex: &dyn Codex, cwd: &Path) -> Result<Self> {
        if codex.system() == System::Windows {
            return Err(unsupported(
                "Codex's Windows sandboxes can't be relied on to limit reading, so a session can't be isolated there; \
                 run Codex in WSL or a container",
            ));
        }
        let started = if codex.launch().is_some() { "spawned" } else { "connected" };
        let reply = run_script(codex, "find-checkout", SCRIPT, [cwd.display().to_string(), started.into()]).await?;
        match reply.exit_code {
            NO_SUCH_FOLDER => Err(invalid(format!("Codex can't enter the folder {cwd:?}; check that it exists"))),
            UNTAMED_GIT => Err(unsafe_here(
                "this server runs git outside its sandbox, and git runs programs that a repository names. To isolate a \
                 session, start the server with `GIT_INDEX_FILE=/dev/null GIT_ALLOW_PROTOCOL=none`",
            )),
            _ => Self::judge(records(&reply)?, &codex.server().codex_home),
        }
    }

    fn judge<'a>(records: impl Iterator<Item = (&'a str, &'a str)> + Clone, codex_home: &Path) -> Result<Self> {
        let text = |wanted| records.clone().find(|(name, _)| *name == wanted).map(|(_, value)| value);
        let fact = |wanted| text(wanted).filter(|path| path.starts_with('/')).map(Path::new);
        let cwd = fact("cwd").ok_or_else(|| broken_sandbox("the command printed nothing"))?;

        // A home folder may be a repository of dotfiles. It is not the checkout of whatever was unpacked below it.
        let holds_a_home =
            |root: &Path| fact("home").into_iter().chain([codex_home]).any(|home| home.starts_with(root));
        let root = fact("root").filter(|root| !holds_a_home(root)).unwrap_or(cwd);

        // The checkout's `.git` file can name any folder. That folder counts only if it points back to the checkout.
        let is_confirmed = |git: &&Path| fact("owner") == Some(root) && !git.starts_with(root);
        let worktrees = fact("worktree").filter(is_confirmed).and_then(Path::parent);
        let common = worktrees.filter(|folder| folder.ends_with("worktrees")).and_then(Path::parent);
        let git_folder = common.or(fact("module").filter(is_confirmed));

        if let Some(shell) = fact("shell")
            && ["bash", "sh", "zsh"].iter().any(|name| shell.ends_with(name))
            && !SYSTEM_FOLDERS.iter().any(|folder| shell.starts_with(folder))
        {
            return Err(unsafe_here(format!(
                "an isolated session can't read the login shell {shell:?}; use one under /usr or /bin"
            )));
        }
        let programs = ["codex", "tools", "resources", "helpers", "developer"];
        let git = fact("git").zip(fact("git_target"));
        let mut checkout = Self {
            cwd: cwd.to_owned(),
            folders: [root].into_iter().chain(git_folder).map(Path::to_owned).collect(),
            programs: programs.into_iter().filter_map(fact).map(Path::to_owned).collect(),
            codex: fact("codex").map(Path::to_owned),
            git: git.map(|(program, physical)| Git { program: program.into(), physical: physical.into() }),
            path: text("path").unwrap_or_default().to_owned(),
            ..Self::default()
        };
        for (name, value) in records {
            match (name, checkout.private.last_mut()) {
                ("secret", _) => checkout.secrets.push(value.into()),
                ("repository", _) => {
                    checkout.private.push(PrivateRepository { git_folder: value.into(), settings: Vec::new() });
                }
                ("setting", Some(repository)) => repository.settings.push(value.to_owned()),
                _ => {}
            }
        }
        let can_be_read = |path: &Path| checkout.folders.iter().any(|folder| path.starts_with(folder));
        checkout.private.retain(|repository| can_be_read(&repository.git_folder));
        Ok(checkout)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn readable(facts: &str) -> Result<Vec<PathBuf>> {
        let records = facts.split(' ').filter_map(|fact| fact.split_once('='));
        Checkout::judge(records, Path::new("/var/codex")).map(|checkout| checkout.folders)
    }

    #[test]
    fn a_repository_that_holds_a_home_is_not_the_checkout() {
        assert_eq!(readable("cwd=/home/u/x home=/home/u root=/home/u").unwrap(), [Path::new("/home/u/x")]);
        assert_eq!(readable("cwd=/var/x home=/home/u root=/var").unwrap(), [Path::new("/var/x")]);
    }

    #[test]
    fn a_git_folder_inside_the_checkout_confirms_nothing() {
        let facts = "cwd=/r/worktrees root=/r/worktrees worktree=/r/worktrees/x owner=/r/worktrees";
        assert_eq!(readable(facts).unwrap(), [Path::new("/r/worktrees")]);
    }

    #[test]
    fn a_shell_that_the_sandbox_hides_is_an_error() {
        assert_eq!(readable("cwd=/r shell=/opt/brew/bin/zsh").unwrap_err().kind(), crate::ErrorKind::Sandbox);
        assert!(readable("cwd=/r shell=/usr/bin/zsh").is_ok());
    }
}
