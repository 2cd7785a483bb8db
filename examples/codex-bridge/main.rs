//! A daemon that owns Codex, with a command line and an MCP server as its clients. `docs/bridge.md` is the manual.

#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod control;
#[cfg(unix)]
mod daemon;
#[cfg(unix)]
mod exit;
#[cfg(unix)]
mod mcp;
#[cfg(unix)]
mod run;
#[cfg(unix)]
mod settings;
#[cfg(unix)]
mod store;

use std::process::ExitCode;

#[cfg(unix)]
fn main() -> ExitCode {
    cli::main().into()
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("codex-bridge runs on Unix only. On Windows, use it inside WSL.");
    ExitCode::from(2)
}
