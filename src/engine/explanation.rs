//! Tells the model why a request was denied.
//!
//! Codex's answers have no member for that (0.152 to 0.177): the model reads "rejected by user". But a message that is
//! added to the thread while the request is open reaches the model together with the denial.

use serde_json::json;

use crate::{Decision, Error, ErrorKind, Result, policy::Ruling, protocol::ThreadInjectItemsParams};

const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// The call that passes on the ruling's message, if it has one.
pub(super) fn explanation(ruling: &Ruling, thread_id: &str) -> Result<Option<ThreadInjectItemsParams>> {
    let Some(message) = &ruling.message else { return Ok(None) };
    let invalid = |why: &str| Err(Error::new(ErrorKind::InvalidInput, why));
    if ruling.decision != Decision::Deny {
        return invalid("only `Deny` can carry a message for the model. Steer the run, or send it with the next one");
    } else if message.len() > MAX_MESSAGE_BYTES {
        return invalid(&format!("a denial's message may have at most {MAX_MESSAGE_BYTES} bytes. Shorten it"));
    }
    // The request is not quoted, since its words are the model's or a server's and would gain the user's authority.
    let text = format!("Your request was denied, with this message:\n{message}");
    let item = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    Ok(Some(ThreadInjectItemsParams::new(vec![item], thread_id)))
}
