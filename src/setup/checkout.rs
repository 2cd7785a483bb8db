//! Finds what an isolated session must read, by a script that also proves that the sandbox works.

use std::path::{Path, PathBuf};

use super::{invalid, unsupported};
use crate::{
    Client, Error, ErrorKind, Result,
    policy::printable,
    protocol::{CommandExecParams, ReadOnlySandboxPolicy, SandboxPolicy},
};

/// It runs on Codex's side, so a remote checkout is judged where it lies. It prints `name=value`, each ending in NUL,
/// and starts no program while it is inside the checkout.
const SCRIPT: &str = r#"
unset CDPATH
say() { printf '%s=%s\0' "$1" "$2"; }
real() { (cd "$1" && cd -P -- "$2" && pwd -P) 2>/dev/null; }
cd -P -- "$1" || exit 66
root=$PWD
cd /
# Codex runs `git status` outside its sandbox, and that runs the repository's filters. Git LFS's are known.
GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git -c 'safe.directory=*' -C "$root" config --name-only --get-regexp \
    '^(filter|lfs\.extension)\..*\.(clean|process)$' '!^git-lfs (clean -- %f|filter-process( --skip)?)$' && exit 67
say cwd "$root"
say home "$(real / "$HOME")"
# Codex's sandbox leaves empty .git folders behind, in /tmp too.
while [ -n "$root" ] && [ ! -f "$root/.git" ] && [ ! -e "$root/.git/HEAD" ]; do root=${root%/*}; done
say root "$root"
if [ -n "$root" ] && [ -f "$root/.git" ]; then
    IFS= read -r line < "$root/.git"
    git=$(real "$root" "${line#gitdir: }")
    if [ -f "$git/gitdir" ] && [ -d "$git/../../objects" ]; then
        IFS= read -r line < "$git/gitdir"
        say worktree "$git"
        say owner "$(real "$git" "${line%/.git}")"
    elif [ -d "$git/objects" ] && line=$(git config -f "$git/config" core.worktree); then
        say module "$git"
        say owner "$(real "$git" "$line")"
    fi
fi
# The user's configuration may have replaced PATH. In the Linux sandbox, Codex is also the parent process.
helper=$(command -v codex-linux-sandbox) || helper=/proc/$PPID/exe
if [ -e "$helper" ]; then
    codex=$(readlink -f "$helper") || exit
    say codex "$codex"
    say tools "$(real "${codex%/*}" ../codex-path)"
    say resources "$(real "${codex%/*}" ../codex-resources)"
    shell=$(getent passwd "$(id -u)" 2>/dev/null)
    say shell "$(readlink -f "${shell##*:}")"
fi
"#;

const NO_SUCH_FOLDER: i64 = 66;
const HAS_FILTERS: i64 = 67;

/// Where Codex's `:minimal` lets programs be read on Linux.
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr", "/nix/store", "/run/current-system/sw"];

#[derive(Debug, PartialEq)]
pub(super) struct Checkout {
    pub(super) cwd: PathBuf,
    /// The checkout first, then its git folder if that lies elsewhere, and Codex's own programs.
    pub(super) readable: Vec<PathBuf>,
}

impl Checkout {
    pub(super) async fn find(client: &Client, cwd: &Path) -> Result<Self> {
        let server = client.server();
        if server.platform_family != "unix" {
            return Err(unsupported("isolated sessions need a Codex that runs on Unix; use a container or WSL"));
        }
        let command = ["/bin/sh", "-c", SCRIPT, "find-checkout", &cwd.to_string_lossy()];
        let mut params = CommandExecParams::new(command.map(str::to_owned).to_vec());
        params.cwd = Some("/".into());
        params.sandbox_policy = Some(SandboxPolicy::ReadOnly(ReadOnlySandboxPolicy::new()));
        let reply = client.request(params).await.map_err(|error| match error.rpc() {
            Some(rpc) if error.kind() == ErrorKind::Rejected => broken_sandbox(&rpc.message),
            _ => error,
        })?;
        match reply.exit_code {
            0 => Self::judge(&reply.stdout, &server.codex_home),
            NO_SUCH_FOLDER => Err(invalid(format!("Codex can't enter the folder {cwd:?}; check that it exists"))),
            HAS_FILTERS => {
                let message = format!(
                    "the git configuration of {cwd:?} names a program that Codex would run outside its sandbox ({}); \
                     open the session in a fresh clone",
                    printable(reply.stdout.trim())
                );
                Err(Error::new(ErrorKind::Sandbox, message))
            }
            code => Err(broken_sandbox(&format!("exit status {code}: {}", reply.stderr.trim()))),
        }
    }

    fn judge(output: &str, codex_home: &Path) -> Result<Self> {
        let facts =
            output.split('\0').filter_map(|fact| fact.split_once('=')).filter(|(_, path)| path.starts_with('/'));
        let fact = |wanted| facts.clone().rfind(|(name, _)| *name == wanted).map(|(_, path)| Path::new(path));
        let cwd = fact("cwd").ok_or_else(|| broken_sandbox("the command printed nothing"))?;

        // A home folder may be a repository of dotfiles. It is not the checkout of whatever was unpacked below it.
        let holds_a_home =
            |root: &Path| fact("home").into_iter().chain([codex_home]).any(|home| home.starts_with(root));
        let root = fact("root").filter(|root| !holds_a_home(root)).unwrap_or(cwd);

        // The checkout's `.git` file can name any folder. That counts only if it names the checkout in return.
        let is_confirmed = |git: &&Path| fact("owner") == Some(root) && !git.starts_with(root);
        let worktrees = fact("worktree").filter(is_confirmed).and_then(Path::parent);
        let common = worktrees.filter(|folder| folder.ends_with("worktrees")).and_then(Path::parent);
        let git = common.or(fact("module").filter(is_confirmed));

        if let Some(shell) = fact("shell")
            && ["bash", "sh", "zsh"].iter().any(|name| shell.ends_with(name))
            && !SYSTEM_FOLDERS.iter().any(|folder| shell.starts_with(folder))
        {
            let message =
                format!("an isolated session can't read the login shell {shell:?}; use one under /usr or /bin");
            return Err(Error::new(ErrorKind::Sandbox, message));
        }
        let readable = [Some(root), git, fact("codex"), fact("tools"), fact("resources")];
        Ok(Self { cwd: cwd.to_owned(), readable: readable.into_iter().flatten().map(Path::to_owned).collect() })
    }
}

fn broken_sandbox(detail: &str) -> Error {
    let message = format!(
        "Codex's sandbox can't run a command ({}); on Linux it needs a working bubblewrap and user namespaces",
        printable(detail)
    );
    Error::new(ErrorKind::Sandbox, message)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn readable(facts: &str) -> Result<Vec<PathBuf>> {
        Checkout::judge(&facts.replace(' ', "\0"), Path::new("/var/codex")).map(|checkout| checkout.readable)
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
        assert_eq!(readable("cwd=/r shell=/opt/brew/bin/zsh").unwrap_err().kind(), ErrorKind::Sandbox);
        assert!(readable("cwd=/r shell=/usr/bin/zsh").is_ok());
    }
}
