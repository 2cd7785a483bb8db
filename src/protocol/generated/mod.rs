// Generated from Codex's schema. To rewrite: UPDATE_PROTOCOL=1 cargo test --all-features --test protocol

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

use super::ids::{AsId, raw_thread_id, raw_turn_id};
use super::wire::*;
use super::{Extra, Method, RequestId};

mod account;
pub use account::*;
mod approval;
pub use approval::*;
mod config;
pub use config::*;
mod extension;
pub use extension::*;
mod host;
pub use host::*;
mod item;
pub use item::*;
mod mcp;
pub use mcp::*;
mod message;
pub use message::*;
mod model;
pub use model::*;
mod server;
pub use server::*;
mod thread;
pub use thread::*;
mod turn;
pub use turn::*;
