//! Finds out why Codex did not start.

use std::{
    fs::{self, OpenOptions},
    io,
    path::{Path, PathBuf},
    process,
};

use super::{Environment, Exit, locate::HOW_TO_INSTALL, needs::words};
use crate::{Error, ErrorKind, error::shortage, sync::unblock};

const NO_DATABASE: &str = "failed to initialize sqlite state runtime";
const BAD_ARGUMENT: [&str; 4] =
    ["Usage: codex app-server", "error: invalid value", "error parsing -c", "Unknown feature flag"];
const ANOTHER_HOME: &str = "set CODEX_HOME to another folder";

/// About what Codex's databases take in a new home.
const PROBE_BYTES: usize = 1 << 20;

/// Why Codex exited before the handshake.
pub(crate) struct FailedStart {
    pub(crate) error: Error,
    /// Whether another start is likely to work. Before 0.177, processes that start at once on one home race to set
    /// up its database, and the losers exit.
    pub(crate) is_contention: bool,
}

impl FailedStart {
    pub(crate) async fn of(exit: &Exit, environment: &Environment) -> Self {
        use ErrorKind::*;
        let says = |phrase| exit.stderr.contains(phrase);
        let is_contention = says(NO_DATABASE) || says("database is locked");
        if let Some(folder) = database_folder(&exit.stderr)
            && let Some(error) = unblock(move || unwritable(&folder)).await
        {
            return Self { error, is_contention: false };
        }
        // Codex ends with this word whenever it can't load its settings. So does Node, for a broken installation.
        let is_codexs_own = exit.stderr.lines().any(|line| line.starts_with("Error: ")) && !says("node:internal");
        let mentioned = environment.withheld(|name| words(&exit.stderr).any(|word| name == word));
        let (kind, advice) = if let Some(remedy) = shortage(&exit.stderr) {
            (System, remedy.into())
        } else if is_contention {
            let advice = "Its database can't be opened. Check the room on its disk and `ulimit -n`, or";
            (System, format!("{advice} {ANOTHER_HOME}"))
        } else if says("CODEX_HOME points to") {
            (Config, format!("Create the folder, or {ANOTHER_HOME}"))
        } else if BAD_ARGUMENT.into_iter().any(says) {
            (InvalidInput, "Correct or remove what was given to `ClientBuilder::arg`".into())
        } else if let Some(advice) = mentioned {
            (Config, format!("Its output names {advice}"))
        } else if says("workload identity") {
            (SignIn, "Set all of workload identity's variables, or none".into())
        } else if is_codexs_own {
            (Config, "Correct the setting, in Codex's config.toml or in a `-c` argument".into())
        } else {
            return Self { error: incompatible(exit.clone()), is_contention };
        };
        let error = Error::new(kind, format!("Codex exited as it started. {advice}. Cause: {exit}"));
        Self { error: error.with_source(exit.clone()), is_contention }
    }
}

/// The peer did not answer the handshake as Codex does.
pub(crate) fn incompatible(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    let message = format!(
        "the handshake with Codex failed. Check that `codex app-server` runs, in version 0.152 or later \
         (`npm install -g @openai/codex`), and give a wrapper the variables that it needs with \
         `ClientBuilder::pass_env`. Cause: {cause}"
    );
    Error::new(ErrorKind::Incompatible, message).with_source(cause)
}

/// The system refused to run the program.
pub(super) fn not_started(program: &Path, error: io::Error) -> Error {
    let (kind, remedy) = match (shortage(&error.to_string()), error.kind()) {
        (Some(remedy), _) => (ErrorKind::System, remedy),
        (_, io::ErrorKind::ArgumentListTooLong) => (ErrorKind::InvalidInput, "Shorten its arguments and variables"),
        _ => (ErrorKind::CodexNotFound, HOW_TO_INSTALL),
    };
    Error::new(kind, format!("Codex at {program:?} could not be started: {error}. {remedy}")).with_source(error)
}

fn database_folder(stderr: &str) -> Option<PathBuf> {
    Some(stderr.split_once(NO_DATABASE)?.1.strip_prefix(" under ")?.split_once(": failed")?.0.into())
}

/// Codex 0.152 has the same words for a lost race as for a folder that is full or read-only, so the folder is tried.
fn unwritable(folder: &Path) -> Option<Error> {
    let probe = folder.join(format!(".codex-agent-probe-{}", process::id()));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(&probe, vec![0; PROBE_BYTES]));
    _ = fs::remove_file(&probe);
    let (path, error) = written.err().map(|error| (folder.to_owned(), error)).or_else(|| {
        // As after `sudo codex`, a database may belong to another user.
        let paths = fs::read_dir(folder).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
        let mut databases = paths.filter(|path| path.extension().is_some_and(|extension| extension == "sqlite"));
        databases.find_map(|path| OpenOptions::new().write(true).open(&path).err().map(|error| (path, error)))
    })?;
    let writable = format!("Make it writable for this user, or {ANOTHER_HOME}");
    let remedy = shortage(&error.to_string()).unwrap_or(&writable);
    let message = format!("Codex did not start, since it can't write to {path:?}: {error}. {remedy}");
    Some(Error::new(ErrorKind::System, message).with_source(error))
}
