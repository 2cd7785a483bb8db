//! Gets a Codex release from npm.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use crate::{
    Error, ErrorKind, Result,
    testing::{PINNED_VERSION, lock},
};

/// Installs Codex from npm, unless that was done before, and returns its native program. Blocks while it does.
///
/// The version is the one given, else `CODEX_AGENT_TEST_VERSION`, else [`PINNED_VERSION`]. It goes in the folder that
/// `CODEX_AGENT_TEST_CACHE` names, else under Cargo's target folder. Threads and processes may call this at once.
///
/// # Errors
///
/// [`ErrorKind::CodexNotFound`], with npm's own words, if it can't be installed.
pub fn install_codex(version: Option<&str>) -> Result<PathBuf> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

    let version = chosen_version(version)?;
    let cache = env::var_os("CODEX_AGENT_TEST_CACHE").filter(|path| !path.is_empty());
    let cache = cache.map_or_else(folder_in_target, PathBuf::from);
    let _guard = lock(&ONE_AT_A_TIME);
    install(&version, &cache).map_err(|reason| {
        let message = format!(
            "can't install Codex {version} in {}: {reason}. Tests on real Codex need `npm` and its registry once; or \
             set CODEX_AGENT_TEST_CACHE to a folder that has it",
            cache.display()
        );
        Error::new(ErrorKind::CodexNotFound, message)
    })
}

pub(super) fn chosen_version(version: Option<&str>) -> Result<String> {
    let from_env = || env::var("CODEX_AGENT_TEST_VERSION").ok().filter(|version| !version.is_empty());
    let version = version.map(str::to_owned).or_else(from_env).unwrap_or_else(|| PINNED_VERSION.to_owned());
    // npm would also take a tag, a range, a path or a URL here.
    let exact = version.starts_with(|c: char| c.is_ascii_digit())
        && version.split('.').count() >= 3
        && version.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
    if !exact {
        let message = format!("{version:?} is not a Codex version; give an exact one, such as {PINNED_VERSION}");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(version)
}

/// This crate's folder in the target folder that the running test was built in.
pub(super) fn folder_in_target() -> PathBuf {
    let program = env::current_exe().unwrap_or_default();
    let around_program = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file()).map(Path::to_owned);
    // Doctests are built elsewhere, and run in their package's folder.
    let target = around_program.or_else(|| env::var_os("CARGO_TARGET_DIR").map(PathBuf::from));
    target.unwrap_or_else(|| "target".into()).join("codex-agent")
}

fn install(version: &str, cache: &Path) -> Result<PathBuf, Box<dyn std::error::Error>> {
    let folder = std::path::absolute(cache)?.join(format!("codex-{version}"));
    if let Some(program) = native_program(&folder) {
        return Ok(program);
    }
    fs::create_dir_all(cache)?;
    let staging = tempfile::Builder::new().prefix("installing-").tempdir_in(cache)?;
    let staged = staging.path().join("codex");
    let output = Command::new(which::which("npm").map_err(|_| "`npm` is not on PATH")?)
        .args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error", "--prefix"])
        .arg(&staged)
        .arg(format!("@openai/codex@{version}"))
        .stdin(Stdio::null())
        .output()?;
    if !output.status.success() {
        return Err(
            format!("npm failed ({}): {}", output.status, String::from_utf8_lossy(&output.stderr).trim()).into()
        );
    }
    native_program(&staged).ok_or("npm installed no program for this platform")?;
    // The rename is atomic, so a folder that exists is whole. If another process won the race, its copy serves.
    let renamed = fs::rename(&staged, &folder);
    native_program(&folder).ok_or_else(|| format!("{} is in the way ({renamed:?}); delete it", folder.display()).into())
}

/// npm installs one platform's package, which holds one target.
fn native_program(folder: &Path) -> Option<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    children(folder.join("node_modules/@openai"))
        .flat_map(|package| children(package.join("vendor")))
        .map(|target| target.join("bin").join(format!("codex{}", env::consts::EXE_SUFFIX)))
        .find(|program| program.is_file())
}
