//! Requests made by hand, for testing a policy without Codex.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Context, Reach, Request};
use crate::{
    Error, ErrorKind, Result,
    protocol::{RequestId, ServerRequest},
};

impl Request {
    /// A request to run the shell line `line` in `workspace`, the session's folder.
    pub fn command(workspace: impl AsRef<Path>, line: &str) -> Self {
        let workspace = absolute(workspace.as_ref());
        let command = shlex::Quoter::new().allow_nul(true).join(["/bin/bash", "-lc", line]).unwrap_or_default();
        let params = json!({ "command": command, "cwd": workspace.to_string_lossy() });
        Self::sample(&workspace, "item/commandExecution/requestApproval", params)
    }

    /// A request to edit `files`, which are absolute or relative to `workspace`, the session's folder.
    pub fn edit(workspace: impl AsRef<Path>, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let workspace = absolute(workspace.as_ref());
        let edit = json!({ "type": "update", "unified_diff": "" });
        let paths = files.into_iter().map(|file| workspace.join(file).to_string_lossy().into_owned());
        let changes = Value::from_iter(paths.map(|path| (path, edit.clone())));
        Self::sample(&workspace, "applyPatchApproval", json!({ "fileChanges": changes }))
    }

    /// A call to the host tool `name`.
    pub fn tool_call(name: &str, arguments: Value) -> Self {
        Self::sample(&absolute(Path::new(".")), "item/tool/call", json!({ "tool": name, "arguments": arguments }))
    }

    /// Any request, from its method and params as Codex sends them. The ids of thread, turn and item can be left out.
    ///
    /// Fails with [`ErrorKind::InvalidInput`] if the params don't fit the method.
    pub fn from_wire(workspace: impl AsRef<Path>, method: &str, mut params: Value) -> Result<Self> {
        if let Some(members) = params.as_object_mut() {
            for id in ["threadId", "turnId", "itemId", "callId", "conversationId"] {
                members.entry(id).or_insert_with(|| "sample".into());
            }
        }
        let wire = ServerRequest::decode(method, params).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("these are not the params of `{method}`: {error}"))
                .with_source(error)
        })?;
        let cwd = absolute(workspace.as_ref());
        let context = Context { agent: None, items: &[], cwd: &cwd, reach: Reach::WritesAnywhere, remote: false };
        Ok(Self::new(RequestId::Integer(0), wire, context))
    }

    fn sample(workspace: &Path, method: &str, params: Value) -> Self {
        Self::from_wire(workspace, method, params).expect("the params are written here to fit the method")
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
