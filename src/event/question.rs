//! Questions that a turn left open.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Input,
    protocol::{ServerRequest, ThreadItem},
};

/// The tag by which Codex's models recognize an answer to a question that they sent as a message.
pub(crate) const REPLY_TAG: &str = "send_user_message_question_reply";

/// A question from the model that nobody answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Question {
    /// The question.
    pub text: String,
    /// The answers that the model suggests, if any.
    pub options: Vec<String>,
    /// The item that asked it.
    pub item_id: String,
    /// Its place among that item's questions.
    pub index: usize,
}

impl Question {
    /// The input that answers this question, for the next run or for [`steer`](crate::RunHandle::steer).
    pub fn answer(&self, answer: impl AsRef<str>) -> Input {
        let reply = json!([{ "questionItemId": self.key(), "question": self.text, "answer": answer.as_ref() }]);
        // Escaped, so that no answer can close the tag.
        let reply = reply.to_string().replace('<', "\\u003c");
        format!("<{REPLY_TAG}>\n{reply}\n</{REPLY_TAG}>").into()
    }

    /// Whether a user's message holds an answer made by [`answer`](Self::answer).
    pub(crate) fn is_answered_by(&self, message: &str) -> bool {
        message.contains(&json!(self.key()).to_string())
    }

    fn key(&self) -> String {
        json!(["request_user_input_async", self.item_id, self.index]).to_string()
    }

    /// The questions that a message asks.
    pub fn in_item(item: &ThreadItem) -> Vec<Self> {
        let ThreadItem::AgentMessage(message) = item else { return Vec::new() };
        let asked = message.questions.iter().flatten().enumerate();
        asked
            .map(|(index, question)| Self {
                text: question.title.clone(),
                options: question.options.clone().unwrap_or_default(),
                item_id: message.id.clone(),
                index,
            })
            .collect()
    }

    pub(crate) fn in_request(request: &ServerRequest) -> Vec<Self> {
        let ServerRequest::ToolRequestUserInput(params) = request else { return Vec::new() };
        let asked = params.questions.iter().enumerate();
        asked
            .map(|(index, question)| Self {
                text: question.question.clone(),
                options: question.options.iter().flatten().map(|option| option.label.clone()).collect(),
                item_id: params.item_id.clone(),
                index,
            })
            .collect()
    }
}
