//! The tools of one session.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::{Part, Tool, ToolOutput};
use crate::{
    Error, ErrorKind, Result,
    policy::failed_call,
    protocol::{
        DynamicToolCallOutputContentItem, DynamicToolCallParams, DynamicToolCallResponse, DynamicToolSpec,
        FunctionDynamicToolSpec, InputImageDynamicToolCallOutputContentItem, InputTextDynamicToolCallOutputContentItem,
    },
};

const LONGEST_NAME: usize = 128;

/// Codex (0.152 to 0.177) accepts these names, and with some models or features silently calls its own tool instead.
const BUILT_IN: &str = "apply_patch create_goal exec exec_command get_goal list_agent_models \
    list_mcp_resource_templates list_mcp_resources read_mcp_resource request_permissions request_user_input \
    request_user_input_async send_message_to_user_async shell_command tool_search update_goal update_plan view_image \
    wait write_stdin";

#[derive(Clone, Debug, Default)]
pub(crate) struct Tools(Arc<[Tool]>);

impl Tools {
    pub(crate) fn new(tools: Vec<Tool>) -> Result<Self> {
        let mut names = std::collections::HashSet::new();
        for tool in &tools {
            let fault = if names.insert(&tool.name) { fault_of(tool) } else { Some("is registered twice; rename one") };
            if let Some(fault) = fault {
                return Err(Error::new(ErrorKind::InvalidInput, format!("the tool {:?} {fault}", tool.name)));
            }
        }
        Ok(Self(tools.into()))
    }

    pub(crate) fn specs(&self) -> Vec<DynamicToolSpec> {
        let spec = |tool: &Tool| FunctionDynamicToolSpec::new(&tool.description, tool.schema.clone(), &tool.name);
        self.0.iter().map(spec).map(DynamicToolSpec::Function).collect()
    }

    pub(crate) fn has(&self, call: &DynamicToolCallParams) -> bool {
        self.find(call).is_some()
    }

    /// Runs no user code until it is polled.
    pub(crate) fn call(&self, call: &DynamicToolCallParams) -> BoxFuture<'static, DynamicToolCallResponse> {
        let handler = self.find(call).map(|tool| tool.handler.clone());
        let arguments = call.arguments.clone();
        let serve = async move {
            let handler = handler.ok_or("the application has no such tool")?;
            handler(arguments).await.map_err(|error| error.to_string())
        };
        // A panic's message is for the application's log, where the panic hook has put it, and not for the model.
        let caught = AssertUnwindSafe(serve).catch_unwind();
        Box::pin(caught.map(|result| {
            result.unwrap_or_else(|_| Err("the tool panicked".into())).map_or_else(failed_call, Self::response)
        }))
    }

    /// The wire form of a call's result.
    fn response(output: ToolOutput) -> DynamicToolCallResponse {
        use DynamicToolCallOutputContentItem::{InputImage, InputText};
        let parts = output.0.into_iter().map(|part| match part {
            Part::Text(text) => InputText(InputTextDynamicToolCallOutputContentItem::new(text)),
            Part::ImageUrl(url) => InputImage(InputImageDynamicToolCallOutputContentItem::new(url)),
        });
        let mut response = DynamicToolCallResponse::new(true);
        response.content_items = Some(parts.collect());
        response
    }

    fn find(&self, call: &DynamicToolCallParams) -> Option<&Tool> {
        self.0.iter().find(|tool| call.namespace.is_none() && tool.name == call.tool)
    }
}

fn fault_of(tool: &Tool) -> Option<&'static str> {
    let name = tool.name.as_str();
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_name_byte) {
        Some("needs a name of 1 to 128 ASCII letters, digits, `_` or `-`")
    } else if name == "mcp" || name.starts_with("mcp__") {
        Some("has a name that Codex reserves for MCP servers; rename it")
    } else if BUILT_IN.split_whitespace().any(|built_in| built_in == name) {
        Some("would be hidden by Codex's own tool of that name; rename it")
    } else if tool.schema["type"] != "object" {
        Some(
            "must take an object: give it a struct with named fields (`struct NoArgs {}` for none), or a schema of type \"object\"",
        )
    } else {
        None
    }
}
