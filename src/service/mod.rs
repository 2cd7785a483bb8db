//! The services that a session is given in code: its model provider and its MCP servers.
//!
//! Each serializes to its form in a `SessionRef`, which has no secret in it.

mod address;
mod mcp_server;
mod provider;
mod secret;

pub(crate) use self::provider::Endpoint;
pub use self::{mcp_server::McpServer, provider::Provider};
