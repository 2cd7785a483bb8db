//! Makes what the caller asked for hold, or fails with the cause and a remedy.
//!
//! A session opens in three steps. [`look`] gathers facts about the machine, its Codex and its administrator's limits.
//! [`plan`] turns the facts into the thread's configuration, with no I/O, so that every system's plan is a unit test.
//! [`verify`] checks what Codex put in force. From then on [`Setup`] states the settings again on every turn.

mod codex;
mod git_view;
mod history;
mod look;
mod open;
mod overrides;
mod plan;
mod project;
mod settings;
mod turn;
mod verify;

pub(crate) use self::{
    codex::{Codex, Known},
    look::run_script,
    open::{Origin, Prepared, Source, ThreadRequest},
    settings::{Mode, Settings},
    turn::Setup,
    verify::{InForce, broken_sandbox},
};
use crate::{Error, ErrorKind, sync::unblock};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

/// The error for a machine or a Codex on which the set-up's promises would not hold.
fn unsafe_here(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Sandbox, message)
}

fn needs_experimental(what: &str) -> Error {
    unsupported(format!("{what} needs Codex's experimental API, so leave `ClientBuilder::experimental_api` on"))
}
