//! Starts `codex app-server` as a child process.

use std::{env, ffi::OsString, fmt, io, path::PathBuf, process::Stdio};

use tokio::process::Command;

use super::{
    Process, Transport,
    environment::{Environment, is_same_name},
    failed_start::not_started,
    locate::locate,
    stderr::Stderr,
    tree::Tree,
};
use crate::{Error, ErrorKind, Result, sync::unblock};

/// How to start Codex.
#[derive(Clone, Default)]
pub(crate) struct Launch {
    /// Else `CODEX_BIN`, else `codex` on `PATH`.
    pub(crate) program: Option<PathBuf>,
    /// What follows `app-server`.
    pub(crate) args: Vec<OsString>,
    pub(crate) cwd: Option<PathBuf>,
    /// Variables to set. The last of a name wins.
    pub(crate) env: Vec<(OsString, OsString)>,
    /// Variables of the host to pass on, beyond the allowlist.
    pub(crate) pass_env: Vec<OsString>,
    /// Passes on all of the host's variables.
    pub(crate) inherit_env: bool,
    /// Texts to keep out of error messages, beyond the values of secret variables.
    pub(crate) secrets: Vec<String>,
}

impl Launch {
    pub(crate) async fn spawn(&self) -> Result<Transport> {
        let launch = self.clone();
        let (program, environment) = unblock(move || launch.prepare()).await?;
        self.start(Command::new(&program), environment).map_err(|error| not_started(&program, error))
    }

    /// The value of a variable as the caller sees it: the one that it set, else the host's.
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        self.env
            .iter()
            .rfind(|(set, _)| is_same_name(name, set))
            .map(|(_, value)| value.clone())
            .or_else(|| env::var_os(name))
    }

    /// Finds the program. It reads files.
    pub(crate) fn program(&self) -> Result<PathBuf> {
        locate(self.program.as_deref(), |name| self.variable(name))
    }

    /// The part of starting that reads files.
    fn prepare(&self) -> Result<(PathBuf, Environment)> {
        self.check().map_err(|problem| Error::new(ErrorKind::InvalidInput, problem))?;
        let program = self.program()?;
        let mut environment = Environment::new(self, &program, env::vars_os());
        environment.secure(&program);
        Ok((program, environment))
    }

    /// Catches what the system would report as if the program were at fault.
    fn check(&self) -> Result<(), String> {
        let has = |text: &OsString, byte| text.as_encoded_bytes().contains(&byte);
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            return Err(format!("Codex can't be started in {cwd:?}, which is not a folder. Name one that exists"));
        }
        let mut names = self.env.iter().map(|(name, _)| name).chain(&self.pass_env);
        // The name is not shown, because `NAME=secret` is the likely mistake.
        if names.any(|name| name.is_empty() || has(name, b'=') || has(name, 0)) {
            return Err("the name of a variable for Codex is empty or has `=` or NUL in it. Give the name alone".into());
        }
        if self.env.iter().map(|(_, value)| value).chain(&self.args).any(|text| has(text, 0)) {
            return Err("an argument or a variable for Codex has a NUL character in it. Remove it".into());
        }
        Ok(())
    }

    fn start(&self, mut command: Command, environment: Environment) -> io::Result<Transport> {
        command.arg("app-server").args(&self.args).env_clear().envs(&environment.variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        let (mut child, tree) = Tree::spawn(command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        let keys = [environment.keys.clone(), environment.session_keys.clone()];
        let stderr = Stderr::drain(stderr, environment.secrets.clone(), keys);
        let process = Process::new(child, tree, stderr, environment);
        Ok(Transport { process: Some(process), ..Transport::new(stdout, stdin) })
    }
}

/// Shows no argument and no value of a variable, since either may be a secret.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("program", &self.program)
            .field("cwd", &self.cwd)
            .field("env", &self.env.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("pass_env", &self.pass_env)
            .field("inherit_env", &self.inherit_env)
            .finish_non_exhaustive()
    }
}
