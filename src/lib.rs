//! An async SDK for driving OpenAI's Codex through `codex app-server`.

mod error;

mod output;

pub mod policy;

pub mod protocol;

pub mod testing;

pub mod tool;

mod transport;

pub use error::{Error, ErrorKind, Result};

pub use policy::{Decision, Policy, Request};

pub use tool::Tool;

#[cfg(feature = "websocket")]
pub use transport::Remote;
pub use transport::Transport;
