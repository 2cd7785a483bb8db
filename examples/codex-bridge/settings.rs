//! What the environment decides: where things are, and how long the daemon waits.

use std::{
    env,
    error::Error,
    ffi::OsString,
    os::unix::net::SocketAddr,
    path::{self, Path, PathBuf},
    time::Duration,
};

use codex_agent::{Client, ClientBuilder};

use crate::exit::{Failure, Result};

pub(crate) const RESUME_TIMEOUT_VARIABLE: &str = "CODEX_BRIDGE_RESUME_START_TIMEOUT_MS";

/// Read once, when the daemon starts. Every path is absolute, since the daemon leaves its caller's folder.
pub(crate) struct Settings {
    pub(crate) home: PathBuf,
    pub(crate) stall_timeout: Duration,
    pub(crate) resume_timeout: Duration,
    pub(crate) codex: ClientBuilder,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let home = variable("CODEX_BRIDGE_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".codex-bridge")));
        let home = home.ok_or_else(|| Failure::refused("you have no home folder; set CODEX_BRIDGE_HOME"))?;

        let mut codex = Client::builder().name("codex-bridge", env!("CARGO_PKG_VERSION")).inherit_env();
        if let Some(program) = variable("CODEX_BIN").filter(|program| program.as_encoded_bytes().contains(&b'/')) {
            codex = codex.env("CODEX_BIN", absolute(program)?);
        }
        if let Some(codex_home) = variable("CODEX_HOME") {
            codex = codex.env("CODEX_HOME", absolute(codex_home)?);
        }
        Ok(Self {
            home: absolute(home)?,
            stall_timeout: milliseconds("CODEX_BRIDGE_STALL_TIMEOUT_MS", 900_000)?,
            resume_timeout: milliseconds(RESUME_TIMEOUT_VARIABLE, 10_000)?,
            codex,
        })
    }
}

/// Takes the place of the library's message, whose remedy is a Rust call.
pub(crate) fn missing_codex(cause: Option<&dyn Error>) -> String {
    let program = variable("CODEX_BIN").unwrap_or_else(|| "codex".into());
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    format!(
        "Codex was not found: {program:?} is not a program that can be run{cause}. Install it with \
         `npm install -g @openai/codex`, or name it with CODEX_BIN"
    )
}

/// The control socket: the one that the flag or the environment names, else the default.
pub(crate) fn socket(flag: Option<PathBuf>) -> Result<PathBuf> {
    let Some(socket) = flag.or_else(|| variable("CODEX_BRIDGE_SOCKET").map(PathBuf::from)) else {
        return Ok(default_socket());
    };
    if is_usable(&socket) {
        return Ok(socket);
    }
    Err(Failure::refused(format!("the socket {socket:?} must be an absolute path of at most about 100 bytes")))
}

/// Not under the home, whose path is often too long for a socket.
pub(crate) fn default_socket() -> PathBuf {
    let name = format!("codex-bridge-{}/control.sock", rustix::process::geteuid().as_raw());
    let in_runtime_folder = variable("XDG_RUNTIME_DIR").map(|folder| Path::new(&folder).join(&name));
    in_runtime_folder.filter(|socket| is_usable(socket)).unwrap_or_else(|| Path::new("/tmp").join(name))
}

fn is_usable(socket: &Path) -> bool {
    socket.is_absolute() && socket.to_str().is_some() && SocketAddr::from_pathname(socket).is_ok()
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn absolute(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    path::absolute(path).map_err(|error| Failure::refused(format!("can't resolve {path:?}: {error}; make it absolute")))
}

fn milliseconds(name: &str, default: u64) -> Result<Duration> {
    let Some(value) = variable(name) else { return Ok(Duration::from_millis(default)) };
    let parsed = value.to_string_lossy().trim().parse().ok().filter(|&count| count > 0);
    let invalid = || Failure::refused(format!("{name} must be a positive number of milliseconds, not {value:?}"));
    parsed.map(Duration::from_millis).ok_or_else(invalid)
}
