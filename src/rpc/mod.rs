//! JSON-RPC as Codex speaks it: lines, frames, and the table of calls.

pub(crate) mod calls;
pub(crate) mod failure;
pub(crate) mod frame;
pub(crate) mod lines;
mod turn_failure;

pub(crate) use self::{calls::Outgoing, failure::bad_reply, frame::text_at};
