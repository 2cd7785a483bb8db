//! What the kinds of [`ThreadItem`] have in common.

use std::{mem, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{ThreadItem, wire::Blank};

/// How far an item has got, whatever its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ItemStatus {
    /// It has not ended.
    InProgress,
    /// It succeeded.
    Completed,
    /// It failed, or was interrupted.
    Failed,
    /// It was not allowed to run.
    Declined,
    /// A status of a newer Codex. The item's own `status` field has its name.
    #[serde(other)]
    Unknown,
}

impl ItemStatus {
    fn named(status: &str) -> Self {
        match status {
            // An image generation has the model provider's own status.
            "inProgress" | "in_progress" | "generating" => Self::InProgress,
            "completed" => Self::Completed,
            "failed" | "interrupted" => Self::Failed,
            "declined" => Self::Declined,
            _ => Self::Unknown,
        }
    }
}

/// The sort of thing that an action does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Category {
    /// Reads a file.
    Read,
    /// Lists or searches files.
    Search,
    /// Changes files.
    Edit,
    /// Runs a command.
    Execute,
    /// Reaches the network.
    Network,
    /// Calls a tool: an MCP server's, the host's, or one of Codex's own.
    Tool,
}

impl ThreadItem {
    /// The item's id. Empty only for an unknown item that has none.
    pub fn id(&self) -> &str {
        match self {
            Self::AgentMessage(item) => &item.id,
            Self::CollabAgentToolCall(item) => &item.id,
            Self::CommandExecution(item) => &item.id,
            Self::ContextCompaction(item) => &item.id,
            Self::DynamicToolCall(item) => &item.id,
            Self::EnteredReviewMode(item) => &item.id,
            Self::ExitedReviewMode(item) => &item.id,
            Self::FileChange(item) => &item.id,
            Self::FunctionCallOutput(item) => &item.id,
            Self::HookPrompt(item) => &item.id,
            Self::ImageGeneration(item) => &item.id,
            Self::ImageView(item) => &item.id,
            Self::McpToolCall(item) => &item.id,
            Self::Plan(item) => &item.id,
            Self::Reasoning(item) => &item.id,
            Self::Sleep(item) => &item.id,
            Self::SubAgentActivity(item) => &item.id,
            Self::UserMessage(item) => &item.id,
            Self::WebSearch(item) => &item.id,
            Self::Unknown(item) => item["id"].as_str().unwrap_or_default(),
        }
    }

    /// The item's status, for the kinds that have one.
    pub fn status(&self) -> Option<ItemStatus> {
        Some(ItemStatus::named(match self {
            Self::CollabAgentToolCall(item) => item.status.as_str(),
            Self::CommandExecution(item) => item.status.as_str(),
            Self::DynamicToolCall(item) => item.status.as_str(),
            Self::FileChange(item) => item.status.as_str(),
            Self::ImageGeneration(item) => &item.status,
            Self::McpToolCall(item) => item.status.as_str(),
            Self::Unknown(item) => item["status"].as_str()?,
            _ => return None,
        }))
    }

    /// The tool that the item is a call of, without its server or namespace.
    ///
    /// Items for Codex's own tools name none, and give `exec_command`, `apply_patch`, `web_search`, `view_image` or
    /// `image_generation`.
    pub fn tool_name(&self) -> Option<&str> {
        self.action().map(|(name, _)| name)
    }

    /// What sort of action the item is, or `None` for messages, reasoning and other items that do nothing.
    ///
    /// A command is always [`Category::Execute`]: Codex labels some commands that write or delete files as reads.
    pub fn category(&self) -> Option<Category> {
        self.action().map(|(_, category)| category)
    }

    /// Moves the item out of the message that brought it.
    pub(crate) fn take(&mut self) -> Arc<Self> {
        Arc::new(mem::replace(self, Self::blank()))
    }

    fn action(&self) -> Option<(&str, Category)> {
        Some(match self {
            Self::CollabAgentToolCall(item) => (item.tool.as_str(), Category::Tool),
            Self::CommandExecution(_) => ("exec_command", Category::Execute),
            Self::DynamicToolCall(item) => (&item.tool, Category::Tool),
            Self::FileChange(_) => ("apply_patch", Category::Edit),
            Self::ImageGeneration(_) => ("image_generation", Category::Tool),
            Self::ImageView(_) => ("view_image", Category::Read),
            Self::McpToolCall(item) => (&item.tool, Category::Tool),
            Self::WebSearch(_) => ("web_search", Category::Network),
            _ => return None,
        })
    }
}
