//! An async SDK for driving OpenAI's Codex through `codex app-server`.

mod client;
mod connection;
mod error;
pub mod event;
pub mod guide;
mod input;
mod output;
pub mod policy;
pub mod protocol;
mod run;
mod session;
pub mod testing;
pub mod tool;
mod transport;

pub use client::{AccountStatus, Call, Client, ClientBuilder, Listing, SignIn, Threads, Version};
pub use error::{Error, ErrorKind, Result, RpcError};
pub use event::{Event, Events, Outcome, Status};
pub use input::Input;
pub use policy::{Decision, Policy, Request};
pub use run::{OnStall, Output, Review, Run, RunBuilder, RunHandle};
pub use session::{Approval, Effort, Options, Sandbox, Session, SessionBuilder, SessionRef};
pub use tool::Tool;
#[cfg(feature = "websocket")]
pub use transport::Remote;
pub use transport::Transport;
