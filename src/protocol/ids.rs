//! The id of a request, and the ids by which a message is routed.

use std::fmt;

use serde_json::Value;

use super::McpServerElicitationRequestParams;
use super::wire::{Blank, Decode, Decoded, Encode, Shape, Token};

/// The id of a JSON-RPC request. The client and Codex each number their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RequestId {
    /// A number, which is what Codex uses.
    Integer(i64),
    /// A string.
    String(String),
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(id) => id.fmt(f),
            Self::String(id) => id.fmt(f),
        }
    }
}

impl Blank for RequestId {
    fn blank() -> Self {
        Self::Integer(0)
    }
}

impl Decode for RequestId {
    fn decode(&mut self, token: Token<'_>) -> Decoded {
        *self = match token {
            Token::Integer(id) => Self::Integer(id),
            Token::Text(id) => Self::String(id.to_owned()),
            other => return Err(other.is_not("a string or a 64-bit integer")),
        };
        Ok(())
    }
}

impl Encode for RequestId {
    fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
        match self {
            Self::Integer(id) => id.encode(out),
            Self::String(id) => id.encode(out),
        }
    }
}

serde_impls!(RequestId);

/// A field that holds an id, whether or not it is optional.
pub(super) trait AsId {
    fn as_id(&self) -> Option<&str>;
}

impl AsId for String {
    fn as_id(&self) -> Option<&str> {
        Some(self)
    }
}

impl AsId for Option<String> {
    fn as_id(&self) -> Option<&str> {
        self.as_deref()
    }
}

pub(super) fn raw_thread_id(params: &Value) -> Option<&str> {
    params["threadId"]
        .as_str()
        .or_else(|| params["conversationId"].as_str())
        .or_else(|| params["thread"]["id"].as_str())
}

pub(super) fn raw_turn_id(params: &Value) -> Option<&str> {
    params["turnId"].as_str().or_else(|| params["turn"]["id"].as_str())
}

impl McpServerElicitationRequestParams {
    /// The thread that the MCP server is working for.
    pub fn thread_id(&self) -> Option<&str> {
        self.ids().0
    }

    /// The turn that was running, if Codex could tell.
    pub fn turn_id(&self) -> Option<&str> {
        self.ids().1
    }

    fn ids(&self) -> (Option<&str>, Option<&str>) {
        match self {
            Self::Form(params) => (params.thread_id.as_id(), params.turn_id.as_id()),
            Self::OpenaiForm(params) => (params.thread_id.as_id(), params.turn_id.as_id()),
            Self::OpenaiSlashForm(params) => (params.thread_id.as_id(), params.turn_id.as_id()),
            Self::OpenaiUserVerification(params) => (params.thread_id.as_id(), params.turn_id.as_id()),
            Self::Url(params) => (params.thread_id.as_id(), params.turn_id.as_id()),
            Self::Unknown(params) => (raw_thread_id(params), raw_turn_id(params)),
        }
    }
}
