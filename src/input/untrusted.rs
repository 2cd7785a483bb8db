//! A stranger's text, given to the model as the output of a tool that it seems to have called.
//!
//! Codex has a field for such text, but 0.152 puts it in the user's role, and both it and 0.177 silently cut it. They cut
//! a tool's output too, so the text goes in pieces.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use serde_json::{Value, json};

use super::invalid;
use crate::Result;

/// Codex keeps at least 10,000 bytes of an output, with any model that it knows and any that it doesn't.
const PIECE_BYTES: usize = 8000;
/// With less, a long text would be more calls than text.
const SMALLEST_PIECE_BYTES: usize = 256;
/// As Codex counts them for `tool_output_token_limit`.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone)]
pub(crate) struct Untrusted {
    pub(super) name: String,
    pub(super) text: Arc<str>,
}

impl Untrusted {
    /// The calls and outputs to add to the conversation. `token_limit` is the configured limit on a tool's output.
    pub(crate) fn items(&self, token_limit: Option<usize>) -> Result<Vec<Value>> {
        let size = token_limit.map_or(PIECE_BYTES, |tokens| tokens.saturating_mul(BYTES_PER_TOKEN).min(PIECE_BYTES));
        if size < SMALLEST_PIECE_BYTES && self.text.len() > size {
            let (name, least) = (&self.name, SMALLEST_PIECE_BYTES / BYTES_PER_TOKEN);
            let message =
                format!("Codex would cut the text {name:?}. Raise `tool_output_token_limit` to {least} or more");
            return Err(invalid(message));
        }
        let (pieces, random) = (pieces(&self.text, size), RandomState::new().hash_one(()));
        let items = pieces.iter().zip(1..).flat_map(|(piece, part): (_, usize)| {
            let id = format!("call_{random:016x}_{part}");
            let arguments = json!({"name": self.name, "part": part, "parts": pieces.len()}).to_string();
            [
                json!({"type": "function_call", "call_id": id, "name": "read_untrusted_text", "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": id, "output": piece}),
            ]
        });
        Ok(items.collect())
    }
}

/// At least one piece, each of at most `size` bytes. Lines stay whole where they can.
fn pieces(mut text: &str, size: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > size {
        let most = (0..=size).rfind(|at| text.is_char_boundary(*at)).unwrap_or_default();
        let end = text[..most].rfind('\n').filter(|at| *at >= size / 2).map_or(most, |at| at + 1);
        let (piece, rest) = text.split_at(end);
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}
