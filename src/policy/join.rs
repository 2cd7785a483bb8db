//! Turns a request as Codex sends it into an [`Action`], joining in what only its item says.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::{
    Action, Change, ChangeKind, Command, Context, Elicitation, McpTool, Network, Patch, Permissions, Stdin, ToolCall,
    shell,
};
use crate::protocol::{
    AdditionalFileSystemPermissions, AdditionalNetworkPermissions, CommandExecutionApprovalKind,
    CommandExecutionRequestApprovalParams, Extra, FileChange, FileSystemAccessMode, FileSystemPath, FileUpdateChange,
    FormMcpServerElicitationRequestParams, McpServerElicitationRequestParams, PatchChangeKind, ServerRequest,
    ThreadItem,
};

pub(super) fn action(wire: &ServerRequest, context: &Context<'_>) -> Action {
    match wire {
        ServerRequest::CommandExecutionRequestApproval(params) => command_action(params, context),
        ServerRequest::ExecCommandApproval(params) => {
            let line = shlex::Quoter::new().allow_nul(true).join(params.command.iter().map(String::as_str));
            Action::Command(command(&line.unwrap_or_default(), Some(Path::new(&params.cwd)), context))
        }
        // The request names no file: only its item does.
        ServerRequest::FileChangeRequestApproval(params) => {
            let changes = match item(context, &params.item_id) {
                Some(ThreadItem::FileChange(item)) => item.changes.iter().map(change).collect(),
                _ => Vec::new(),
            };
            patch(changes, params.grant_root.as_ref())
        }
        ServerRequest::ApplyPatchApproval(params) => {
            patch(params.file_changes.iter().map(legacy_change).collect(), params.grant_root.as_ref())
        }
        ServerRequest::PermissionsRequestApproval(params) => {
            let asked = &params.permissions;
            Action::Permissions(permissions(asked.file_system.as_ref(), asked.network.as_ref(), &asked.extra))
        }
        ServerRequest::ToolRequestUserInput(params) => Action::Questions(params.questions.clone()),
        ServerRequest::McpServerElicitationRequest(params) => mcp_action(params, context),
        ServerRequest::DynamicToolCall(params) => {
            let name = params.namespace.iter().chain([&params.tool]).map(String::as_str).collect::<Vec<_>>().join(".");
            Action::HostTool(ToolCall { name, arguments: params.arguments.clone() })
        }
        _ => Action::Unknown,
    }
}

pub(super) fn reason(wire: &ServerRequest) -> Option<&str> {
    match wire {
        ServerRequest::CommandExecutionRequestApproval(params) => params.reason.as_deref(),
        ServerRequest::ExecCommandApproval(params) => params.reason.as_deref(),
        ServerRequest::FileChangeRequestApproval(params) => params.reason.as_deref(),
        ServerRequest::ApplyPatchApproval(params) => params.reason.as_deref(),
        ServerRequest::PermissionsRequestApproval(params) => params.reason.as_deref(),
        _ => None,
    }
}

/// Whether Codex would act in an environment other than its own machine.
pub(super) fn runs_elsewhere(wire: &ServerRequest) -> bool {
    let environment = match wire {
        ServerRequest::CommandExecutionRequestApproval(params) => params.environment_id.as_deref(),
        ServerRequest::PermissionsRequestApproval(params) => params.environment_id.as_deref(),
        _ => None,
    };
    environment.is_some_and(|id| id != "local")
}

fn item<'a>(context: &Context<'a>, id: &str) -> Option<&'a ThreadItem> {
    context.items.iter().rev().map(|item| &**item).find(|item| item.id() == id)
}

fn command(wrapped: &str, cwd: Option<&Path>, context: &Context<'_>) -> Command {
    let line = shell::unwrap(wrapped);
    Command {
        words: shell::plain_words(&line),
        line,
        cwd: cwd.map(Into::into),
        permissions: None,
        reach: context.reach,
    }
}

fn command_action(params: &CommandExecutionRequestApprovalParams, context: &Context<'_>) -> Action {
    let text = params.command.as_deref().unwrap_or_default();
    if params.kind == Some(CommandExecutionApprovalKind::WriteStdin) {
        let terminal = match item(context, &params.item_id) {
            Some(ThreadItem::CommandExecution(item)) => Some(shell::unwrap(&item.command)),
            _ => None,
        };
        return Action::Stdin(Stdin { text: typed_text(text), terminal, cwd: params.cwd.clone() });
    }
    let mut command = command(text, params.cwd.as_deref(), context);
    command.permissions = params
        .additional_permissions
        .as_ref()
        .map(|asked| permissions(asked.file_system.as_ref(), asked.network.as_ref(), &asked.extra))
        .filter(|asked| *asked != Permissions::default());
    if is_of_unknown_kind(params) {
        command.words = None;
    }
    match &params.network_approval_context {
        Some(target) => Action::Network(Network {
            host: target.host.clone(),
            protocol: target.protocol.as_str().into(),
            command: (params.command.is_some() || command.permissions.is_some()).then_some(command),
        }),
        None => Action::Command(command),
    }
}

/// What any other kind of approval grants is unknown, so no rule about the line may match it.
pub(super) fn is_of_unknown_kind(params: &CommandExecutionRequestApprovalParams) -> bool {
    !matches!(params.kind, None | Some(CommandExecutionApprovalKind::Command))
}

/// Codex (0.166 and later) describes terminal input as the command `write_stdin --session-id N 'text'`.
fn typed_text(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([program, _, _, text]) if program == "write_stdin" => text.clone(),
        _ => command.to_owned(),
    }
}

fn patch(changes: Vec<Change>, grant_root: Option<&String>) -> Action {
    Action::Patch(Patch { changes: (!changes.is_empty()).then_some(changes), grant_root: grant_root.map(Into::into) })
}

fn update(move_path: Option<&String>) -> ChangeKind {
    move_path.map_or(ChangeKind::Update, |target| ChangeKind::Rename(target.into()))
}

fn change(wire: &FileUpdateChange) -> Change {
    let kind = match &wire.kind {
        PatchChangeKind::Add(_) => ChangeKind::Add,
        PatchChangeKind::Delete(_) => ChangeKind::Delete,
        PatchChangeKind::Update(kind) => update(kind.move_path.as_ref()),
        PatchChangeKind::Unknown(_) => ChangeKind::Unknown,
    };
    Change { path: wire.path.clone().into(), kind, diff: wire.diff.clone() }
}

fn legacy_change((path, wire): (&String, &FileChange)) -> Change {
    let (kind, diff) = match wire {
        FileChange::Add(add) => (ChangeKind::Add, add.content.clone()),
        FileChange::Delete(delete) => (ChangeKind::Delete, delete.content.clone()),
        FileChange::Update(edit) => (update(edit.move_path.as_ref()), edit.unified_diff.clone()),
        FileChange::Unknown(raw) => (ChangeKind::Unknown, raw.to_string()),
    };
    Change { path: path.into(), kind, diff }
}

fn permissions(
    files: Option<&AdditionalFileSystemPermissions>,
    network: Option<&AdditionalNetworkPermissions>,
    extra: &Extra,
) -> Permissions {
    let mut asked = Permissions { network: network.is_some_and(|net| net.enabled == Some(true)), ..Default::default() };
    let extras = [Some(extra), files.map(|files| &files.extra), network.map(|network| &network.extra)];
    let unknown = extras.into_iter().flatten().flat_map(Extra::iter).filter(|(_, value)| !value.is_null());
    asked.other.extend(unknown.map(|(name, value)| serde_json::json!({ name: value }).to_string()));
    let Some(files) = files else { return asked };
    asked.read.extend(files.read.iter().flatten().cloned());
    asked.write.extend(files.write.iter().flatten().cloned());
    for entry in files.entries.iter().flatten() {
        match (&entry.access, &entry.path) {
            (FileSystemAccessMode::Read, FileSystemPath::Path(file)) => asked.read.push(file.path.clone()),
            (FileSystemAccessMode::Write, FileSystemPath::Path(file)) => asked.write.push(file.path.clone()),
            _ => asked.other.push(json_text(entry)),
        }
    }
    // Codex lists each path twice, in the old fields and in `entries`.
    for paths in [&mut asked.read, &mut asked.write] {
        paths.sort();
        paths.dedup_by(|a: &mut PathBuf, b| a.as_os_str() == b.as_os_str());
    }
    asked
}

pub(super) fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|error| error.to_string())
}

fn mcp_action(params: &McpServerElicitationRequestParams, context: &Context<'_>) -> Action {
    use McpServerElicitationRequestParams as Mode;
    let (server, message, schema, url): (&str, &str, _, _) = match params {
        Mode::Form(form) => match tool_approval(form, context) {
            Some(call) => return Action::McpTool(call),
            None => (&form.server_name, &form.message, Some(&form.requested_schema), None),
        },
        Mode::OpenaiForm(form) => (&form.server_name, &form.message, Some(&form.requested_schema), None),
        Mode::OpenaiSlashForm(form) => (&form.server_name, &form.message, Some(&form.requested_schema), None),
        Mode::Url(visit) => (&visit.server_name, &visit.message, None, Some(visit.url.clone())),
        Mode::OpenaiUserVerification(check) => (&check.server_name, &check.title, None, None),
        Mode::Unknown(raw) => {
            let text = |name| raw[name].as_str().unwrap_or_default();
            (text("serverName"), text("message"), None, None)
        }
    };
    Action::Elicitation(Elicitation { server: server.into(), message: message.into(), schema: schema.cloned(), url })
}

/// Codex asks about an MCP tool with an empty form, marked in `_meta`, that has no item id and before 0.177 no tool
/// name. A server can put the same mark on a form of its own, so the claim must fit a call that is under way.
fn tool_approval(form: &FormMcpServerElicitationRequestParams, context: &Context<'_>) -> Option<McpTool> {
    let meta = form.meta.as_ref().filter(|meta| meta["codex_approval_kind"] == "mcp_tool_call")?;
    if form.requested_schema["properties"].as_object().is_some_and(|fields| !fields.is_empty()) {
        return None;
    }
    let (claimed, arguments) = (meta["tool_name"].as_str(), meta.get("tool_params").unwrap_or(&Value::Null));
    let under_way = Vec::from_iter(context.items.iter().filter_map(|item| match &**item {
        ThreadItem::McpToolCall(call) if call.server == form.server_name => Some(call),
        _ => None,
    }));
    let name = match claimed {
        Some(name) if !under_way.is_empty() && under_way.iter().all(|call| call.tool != name) => return None,
        Some(name) => Some(name),
        None => {
            let fitting = under_way.iter().filter(|call| under_way.len() == 1 || call.arguments == *arguments);
            let mut names = fitting.map(|call| call.tool.as_str());
            names.next().filter(|first| names.all(|name| name == *first))
        }
    };
    Some(McpTool { server: form.server_name.clone(), name: name.map(Into::into), arguments: arguments.clone() })
}
