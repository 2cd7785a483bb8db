//! A stranger's text, given to the model as the output of a tool that it seems to have called.
//!
//! Codex silently cuts a tool's output, so the text goes in pieces.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use serde_json::{Value, json};

use super::invalid;
use crate::{
    Result,
    protocol::{AdditionalContextEntry, AdditionalContextKind},
};

/// Codex keeps at least 10,000 bytes of an output, with any model that it knows and any that it doesn't.
const PIECE_BYTES: usize = 8000;
/// With less, a long text would be more calls than text.
const SMALLEST_PIECE_BYTES: usize = 256;
/// As Codex counts them for `tool_output_token_limit`.
const BYTES_PER_TOKEN: usize = 4;

/// The context window of most models that Codex knows, and of any that it doesn't.
const USUAL_WINDOW: usize = 272_000;

/// What a session's configuration means for such text. The limits are in tokens.
#[derive(Clone, Copy, Default)]
pub(crate) struct TextLimits {
    pub(crate) tool_output: Option<usize>,
    pub(crate) context_window: Option<usize>,
    pub(crate) auto_compact: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Untrusted {
    pub(super) name: String,
    pub(super) text: Arc<str>,
}

/// Texts that are known to fit, each with its name and in pieces that Codex keeps whole.
pub(crate) struct Pieces<'a>(Vec<(&'a str, Vec<&'a str>)>);

impl<'a> Pieces<'a> {
    pub(crate) fn of(texts: &'a [Untrusted], limits: TextLimits) -> Result<Self> {
        // Codex compacts at nine tenths of the window. Another tenth is left for its instructions and the prompt.
        let compacts_at =
            (limits.context_window.unwrap_or(USUAL_WINDOW) / 10 * 9).min(limits.auto_compact.unwrap_or(usize::MAX));
        let room = (compacts_at / 10 * 9).saturating_mul(BYTES_PER_TOKEN);
        let bytes: usize = texts.iter().map(|it| it.text.len()).sum();
        if bytes > room {
            return Err(invalid(format!(
                "the untrusted text has {bytes} bytes, and the model's context has room for {room}. Shorten it, or \
                 put it in a file and name that"
            )));
        }
        let size = limits.tool_output.map_or(PIECE_BYTES, |it| it.saturating_mul(BYTES_PER_TOKEN).min(PIECE_BYTES));
        if let Some(Untrusted { name, .. }) =
            texts.iter().find(|it| size < SMALLEST_PIECE_BYTES && it.text.len() > size)
        {
            let least = SMALLEST_PIECE_BYTES / BYTES_PER_TOKEN;
            let message =
                format!("Codex would cut the text {name:?}. Raise `tool_output_token_limit` to {least} or more");
            return Err(invalid(message));
        }
        Ok(Self(texts.iter().map(|it| (&*it.name, pieces(&it.text, size))).collect()))
    }

    /// For a short text, which Codex may cut.
    pub(crate) fn one(name: &'a str, text: &'a str) -> Self {
        Self(vec![(name, vec![text])])
    }

    /// As calls and their outputs, to add to the conversation before a turn.
    pub(crate) fn items(&self) -> Vec<Value> {
        let mut items = Vec::new();
        for (name, pieces) in &self.0 {
            let random = RandomState::new().hash_one(());
            for (piece, part) in pieces.iter().zip(1usize..) {
                let id = format!("call_{random:016x}_{part}");
                let arguments = json!({"name": name, "part": part, "parts": pieces.len()}).to_string();
                items.extend([
                    json!({"type": "function_call", "call_id": id, "name": "read_untrusted_text", "arguments": arguments}),
                    json!({"type": "function_call_output", "call_id": id, "output": piece}),
                ]);
            }
        }
        items
    }

    /// As a turn's own context. Codex sends the entries in the order of their keys, and skips one that the last turn had.
    pub(crate) fn context(&self) -> BTreeMap<String, AdditionalContextEntry> {
        let random = RandomState::new().hash_one(());
        let values = self.0.iter().flat_map(|(name, pieces)| {
            let title = json!({"name": name, "parts": pieces.len()}).to_string();
            [title].into_iter().chain(pieces.iter().map(|piece| (*piece).to_owned()))
        });
        let entry = |value| AdditionalContextEntry::new(AdditionalContextKind::Untrusted, value);
        values.enumerate().map(|(at, value)| (format!("untrusted_text_{random:016x}_{at:07}"), entry(value))).collect()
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
