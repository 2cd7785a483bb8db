//! An async SDK for driving OpenAI's Codex through `codex app-server`.

mod error;

pub mod protocol;

pub mod testing;

mod transport;

pub use error::{Error, ErrorKind, Result};

#[cfg(feature = "websocket")]
pub use transport::Remote;
pub use transport::Transport;
