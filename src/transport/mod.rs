//! The byte streams that a client talks to Codex over.

mod environment;
mod failed_start;
mod git_guard;
mod keys;
mod launch;
mod locate;
mod needs;
mod process;
mod stderr;
mod tree;
#[cfg(feature = "websocket")]
mod websocket;

use std::{fmt, io, sync::Arc};

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use environment::{Environment, NETWORK_VARS, TOOLCHAIN_VARS};
#[cfg(feature = "testing")]
pub(crate) use environment::{SHORTEST_SECRET, looks_secret};
pub(crate) use failed_start::{FailedStart, incompatible};
pub(crate) use git_guard::{GIT_GUARD, OWN_FOLDER, find_git, write_script};
pub(crate) use keys::{Keys, Masked};
pub(crate) use launch::Launch;
pub(crate) use needs::Needs;
pub(crate) use process::{Exit, Process};
pub(crate) use tree::CommandKiller;
#[cfg(feature = "websocket")]
pub use websocket::Remote;

use crate::{Error, ErrorKind, Result};

/// Makes another transport to the same server.
pub(crate) type Dial = Arc<dyn Fn() -> BoxFuture<'static, Result<Transport>> + Send + Sync>;

/// A connection to a Codex app-server that carries one JSON message per line.
pub struct Transport {
    pub(crate) reader: Box<dyn AsyncRead + Send + Unpin>,
    pub(crate) writer: Box<dyn AsyncWrite + Send + Unpin>,
    /// Whether paths belong to another machine.
    pub(crate) remote: bool,
    /// The server, if this crate started it.
    pub(crate) process: Option<Process>,
    /// The server drops the connection on a longer line.
    pub(crate) max_line_bytes: usize,
    pub(crate) dial: Option<Dial>,
}

impl Transport {
    /// Talks to an app-server on this machine over any pair of byte streams.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self {
            reader: Box::new(reader),
            writer: Box::new(writer),
            remote: false,
            process: None,
            max_line_bytes: usize::MAX,
            dial: None,
        }
    }

    /// Says that the server runs on another machine, so that paths are its own and are not checked here.
    #[must_use]
    pub fn remote(mut self) -> Self {
        self.remote = true;
        self
    }

    /// Tells a [supervised](crate::ClientBuilder::supervised) client how to reach the same server again. An error
    /// counts as a server that is out of reach for now.
    #[must_use]
    pub fn redial<F>(self, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Self>> + Send + 'static,
    {
        let out_of_reach = |error: io::Error| {
            let message = format!("Codex can't be reached: {error}. Check that it is running, and try again");
            Error::new(ErrorKind::ConnectionLost, message).with_source(error)
        };
        Self { dial: Some(Arc::new(move || dial().map_err(out_of_reach).boxed())), ..self }
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("remote", &self.remote).finish_non_exhaustive()
    }
}
