//! Pieces of streamed text.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A piece of one of the model's messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TextDelta {
    /// The new text.
    pub text: String,
    /// The message that it belongs to.
    pub item_id: Arc<str>,
    /// What the message is for.
    pub phase: Phase,
}

/// What a message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Phase {
    /// A remark or a question on the way.
    Commentary,
    /// The answer.
    FinalAnswer,
    /// The model did not say. The last such message counts as the answer.
    Unstated,
}

/// A piece of the model's reasoning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReasoningDelta {
    /// The new text.
    pub text: String,
    /// The reasoning item that it belongs to.
    pub item_id: Arc<str>,
    /// Where in that item it goes.
    pub part: ReasoningPart,
}

/// A numbered section of a reasoning item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReasoningPart {
    /// Of the summary written for people.
    Summary(u32),
    /// Of the reasoning itself, which few models show.
    Content(u32),
}

/// A piece of a command's output or of a proposed plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delta {
    /// The new text.
    pub text: String,
    /// The item that it belongs to.
    pub item_id: Arc<str>,
}
