//! An async SDK for driving OpenAI's Codex through `codex app-server`.
//!
//! ```no_run
//! # async fn example() -> codex_agent::Result<()> {
//! let client = codex_agent::Client::spawn().await?;
//! let session = client.session(".").start().await?;
//! let outcome = session.run("Describe this project.").await?;
//! println!("{}", outcome.text());
//! # Ok(()) }
//! ```
//!
//! | Type | Is |
//! |---|---|
//! | [`Client`] | One connection to Codex, which it starts or reaches. |
//! | [`Session`] | One conversation, with its sandbox, [`Policy`] and [`Tool`]s. By default it is read-only, and denies every request. |
//! | [`Run`] | One turn: a stream of [`Event`]s, and an [`Outcome`] when awaited. |
//! | [`RunHandle`] | Interrupts, steers and answers a run from any task. |
//!
//! The [`guide`] is the manual: start with [runs](guide::runs), and read [safety](guide::safety) before you allow
//! anything. [`testing`] has a fake Codex for your own tests. The crate runs on either of tokio's runtimes, with its
//! timer and I/O enabled.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `schema` (default) | Typed output and typed tool arguments, through `schemars`. |
//! | `websocket` | `Remote`, for servers at `ws://`, `wss://` and `unix://`. |
//! | `testing` | `RealCodex`: the real program on a scripted model. The fake needs no feature. |

mod client;
pub mod diagnosis;
mod driver;
mod engine;
mod error;
pub mod event;
pub mod guide;
mod input;
mod options;
mod output;
pub mod policy;
pub mod protocol;
mod redact;
mod rpc;
mod run;
mod service;
mod session;
mod setup;
mod sync;
pub mod testing;
pub mod tool;
mod transport;
mod version;
mod workspace;

pub use client::{AccountStatus, Call, Client, ClientBuilder, Listing, SignIn, Threads, Worktree};
pub use engine::OnStall;
pub use error::{Error, ErrorKind, Result, RpcError};
pub use event::{Cursor, Event, Events, Outcome, Price, Prices, Status};
pub use input::Input;
pub use options::{Approval, Effort, Options, Sandbox};
pub use policy::{Decision, Policy, Request};
pub use run::{Output, Review, Run, RunBuilder, RunHandle};
pub use service::{McpServer, Provider};
pub use session::{Goal, Session, SessionBuilder, SessionRef, Undo};
pub use tool::Tool;
#[cfg(feature = "websocket")]
pub use transport::Remote;
pub use transport::Transport;
pub use version::Version;
pub use workspace::{ChangeKind, ComparedFile, Comparison, Diff, FileContents, FileDiff, FileVersion};
