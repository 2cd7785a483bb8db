//! JSON-RPC as Codex speaks it: lines, frames, and the table of calls.

mod calls;
mod clock;
pub(crate) mod failure;
pub(crate) mod frame;
mod lines;
mod outgoing;
mod turn_failure;

pub(crate) use self::{
    calls::{CallId, Calls, call_of, check_size},
    clock::{Clock, later},
    failure::bad_reply,
    frame::text_at,
    lines::Lines,
    outgoing::{Lane, Outgoing, Retry},
};
