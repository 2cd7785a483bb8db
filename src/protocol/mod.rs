//! The messages of `codex app-server`, as Rust types.
//!
//! This module follows the [pinned Codex](crate::testing::PINNED_VERSION): it is generated from that version's schema,
//! under the schema's names. It covers the stable API and the experimental methods that this crate uses.
//! When the pin moves, these types change as Codex's did, so that takes a new [breaking version](crate::guide::versions)
//! of this crate.
//!
//! ```
//! use codex_agent::protocol::{Method, SandboxMode, ThreadStartParams};
//!
//! let mut params = ThreadStartParams::new();
//! params.sandbox = Some(SandboxMode::ReadOnly);
//! assert_eq!(ThreadStartParams::METHOD, "thread/start");
//! assert_eq!(serde_json::to_string(&params)?, r#"{"sandbox":"read-only"}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! # Other versions of Codex
//!
//! - Members that a struct doesn't know are kept in its [`Extra`], and encoded again.
//! - An enum value, union tag or method that is not known is kept in the `Unknown` variant. Where Codex itself has a value
//!   called `unknown`, that variant is `Unclassified`. A known tag with a malformed body is an error, never `Unknown`.
//! - A missing list, flag, timestamp or caption reads as empty, `false` or 0. A missing id, status, command, path, or
//!   sandbox or approval setting is an error.
//!
//! # Conventions
//!
//! - A struct that callers build has `new`, which takes the required fields in alphabetical order. Assign the others.
//! - An optional field that is `None` is left out. Where Codex tells `null` from absent, the field is an
//!   `Option<Option<T>>`: `None` is left out and `Some(None)` is `null`, which usually clears a setting.
//! - `Debug` hides keys, tokens, environments, configuration values and typed answers. Of unknown data it shows names only.

#[macro_use]
mod macros;

mod extra;
#[rustfmt::skip]
#[allow(missing_docs, clippy::large_enum_variant, clippy::too_many_arguments)]
mod generated;
mod ids;
mod item;
mod wire;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use extra::Extra;
pub use generated::*;
pub use ids::RequestId;
pub use item::{Category, ItemStatus};

/// The params of a request that a client can send, which name its method and the type of its reply.
pub trait Method: Serialize {
    /// The method's name on the wire, such as `thread/start`.
    const METHOD: &'static str;
    /// What Codex answers.
    type Reply: DeserializeOwned;
}
