//! An async SDK for driving OpenAI's Codex through `codex app-server`.

mod error;

mod transport;

pub use error::{Error, ErrorKind, Result};

pub use transport::Transport;
