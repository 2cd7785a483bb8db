//! Decisions as Codex reads them.
//!
//! No reply here amends Codex's rules or asks it to persist a grant: both would write to the user's files.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{Action, Decision, Elicitation, Permissions, Request, join::json_text, summary::brief};
use crate::{
    Error, ErrorKind, Result,
    protocol::{
        AdditionalFileSystemPermissions, CommandExecutionApprovalDecision, CommandExecutionRequestApprovalResponse,
        DeniedReviewDecision, DynamicToolCallOutputContentItem, DynamicToolCallResponse, ExecCommandApprovalResponse,
        FileSystemAccessMode, FileSystemPath, GrantedPermissionProfile, InputTextDynamicToolCallOutputContentItem,
        McpServerElicitationAction, McpServerElicitationRequestResponse, PermissionGrantScope,
        PermissionsRequestApprovalResponse, RequestPermissionProfile, ReviewDecision, ServerRequest,
        ToolRequestUserInputAnswer, ToolRequestUserInputQuestion, ToolRequestUserInputResponse,
    },
};

const DENIED: &str = "denied by the application's policy";

#[derive(Debug)]
pub(crate) enum Reply {
    /// The `result` of the JSON-RPC response.
    Result(Box<RawValue>),
    /// A host tool is to be called, and its result sent.
    CallTool,
}

impl Request {
    /// Fails if `decision` doesn't fit this kind of request. `Deny` and `Cancel` fit every kind.
    pub(crate) fn reply(&self, decision: &Decision) -> Result<Reply> {
        let reply = match (self.action(), decision) {
            (_, Decision::Ask | Decision::Abstain) => Err("allow it, deny it, cancel it or answer it".into()),
            (Action::Questions(questions), _) => answer_questions(questions, decision),
            (Action::Elicitation(asked), _) => answer_elicitation(asked, decision),
            (_, Decision::Answers(_) | Decision::Form(_)) => Err("it asks for approval, so allow it or deny it".into()),
            (Action::Permissions(asked), Decision::AllowOnly(part)) if part.shared_with(asked) == *part => {
                answer_approval(self.wire(), decision)
            }
            (_, Decision::AllowOnly(_)) => Err("only part of a request for permissions can be granted that way".into()),
            _ => answer_approval(self.wire(), decision),
        };
        reply.map_err(|remedy| {
            Error::new(ErrorKind::InvalidInput, format!("that decision doesn't fit request {}: {remedy}", self.id()))
        })
    }
}

fn encode(response: impl Serialize) -> Result<Reply, String> {
    serde_json::value::to_raw_value(&response).map(Reply::Result).map_err(|error| error.to_string())
}

/// Picks the value for an allow, an allow for the session, a denial or a cancellation.
fn pick<T>(decision: &Decision, [allow, for_session, deny, cancel]: [T; 4]) -> T {
    match decision {
        Decision::Allow => allow,
        Decision::AllowForSession => for_session,
        Decision::Cancel => cancel,
        _ => deny,
    }
}

fn answer_approval(wire: &ServerRequest, decision: &Decision) -> Result<Reply, String> {
    match wire {
        // Commands and patches are answered in the same words, and so is the legacy pair.
        ServerRequest::CommandExecutionRequestApproval(_) | ServerRequest::FileChangeRequestApproval(_) => {
            use CommandExecutionApprovalDecision::{Accept, AcceptForSession, Cancel, Decline};
            let words = [Accept, AcceptForSession, Decline, Cancel];
            encode(CommandExecutionRequestApprovalResponse::new(pick(decision, words)))
        }
        ServerRequest::ExecCommandApproval(_) | ServerRequest::ApplyPatchApproval(_) => {
            use ReviewDecision::{Abort, Approved, ApprovedForSession, Denied};
            let words = [Approved, ApprovedForSession, Denied(DeniedReviewDecision::new(DENIED)), Abort];
            encode(ExecCommandApprovalResponse::new(pick(decision, words)))
        }
        ServerRequest::PermissionsRequestApproval(params) => encode(grant(&params.permissions, decision)),
        ServerRequest::McpServerElicitationRequest(_) => encode(elicitation_response(decision, Some(json!({})))),
        ServerRequest::DynamicToolCall(_) if decision.grants() => Ok(Reply::CallTool),
        ServerRequest::DynamicToolCall(_) => encode(failed_call(DENIED)),
        _ if decision.grants() => Err("no policy can grant it".into()),
        _ => encode(json!({})),
    }
}

/// Tells the model why its call to a host tool has no result.
pub(crate) fn failed_call(why: impl Into<String>) -> DynamicToolCallResponse {
    let text = InputTextDynamicToolCallOutputContentItem::new(why);
    let mut response = DynamicToolCallResponse::new(false);
    response.content_items = Some(vec![DynamicToolCallOutputContentItem::InputText(text)]);
    response
}

/// Grants what was asked for, part of it, or nothing.
fn grant(asked: &RequestPermissionProfile, decision: &Decision) -> PermissionsRequestApprovalResponse {
    let mut granted = GrantedPermissionProfile::new();
    if let Decision::AllowOnly(part) = decision {
        granted.file_system = asked.file_system.as_ref().map(|files| files_within(files, part));
        granted.network = asked.network.clone().filter(|_| part.network);
    } else if decision.grants() {
        granted.file_system.clone_from(&asked.file_system);
        granted.network.clone_from(&asked.network);
    }
    let mut response = PermissionsRequestApprovalResponse::new(granted);
    let lasts = matches!(decision, Decision::AllowForSession);
    response.scope = Some(if lasts { PermissionGrantScope::Session } else { PermissionGrantScope::Turn });
    response
}

fn files_within(asked: &AdditionalFileSystemPermissions, part: &Permissions) -> AdditionalFileSystemPermissions {
    let (mut files, mut entries) = (AdditionalFileSystemPermissions::new(), asked.entries.clone());
    entries.iter_mut().for_each(|entries| {
        entries.retain(|entry| match (&entry.access, &entry.path) {
            // Leaving a restriction out would grant more.
            (FileSystemAccessMode::Deny, _) => true,
            (FileSystemAccessMode::Read, FileSystemPath::Path(file)) => part.read.contains(&file.path),
            (FileSystemAccessMode::Write, FileSystemPath::Path(file)) => part.write.contains(&file.path),
            _ => part.other.contains(&json_text(entry)),
        })
    });
    (files.read, files.write, files.entries) = (Some(part.read.clone()), Some(part.write.clone()), entries);
    files.glob_scan_max_depth = asked.glob_scan_max_depth;
    files
}

fn answer_questions(questions: &[ToolRequestUserInputQuestion], decision: &Decision) -> Result<Reply, String> {
    let ids = || Vec::from_iter(questions.iter().map(|question| format!("`{}`", brief(&question.id)))).join(", ");
    let is_asked = |id: &String| questions.iter().any(|question| question.id == *id);
    let mut answers = BTreeMap::new();
    match decision {
        Decision::Deny | Decision::Cancel => {}
        Decision::Answers(given) if !given.is_empty() && given.keys().all(is_asked) => {
            answers
                .extend(given.iter().map(|(id, chosen)| (id.clone(), ToolRequestUserInputAnswer::new(chosen.clone()))));
        }
        _ => return Err(format!("deny it, or give answers to its questions by their ids: {}", ids())),
    }
    encode(ToolRequestUserInputResponse::new(answers))
}

fn answer_elicitation(asked: &Elicitation, decision: &Decision) -> Result<Reply, String> {
    let content = match decision {
        Decision::Deny | Decision::Cancel => return encode(elicitation_response(decision, None)),
        Decision::Allow | Decision::AllowForSession => asked.schema.as_ref().map(|_| json!({})),
        Decision::Form(content @ Value::Object(_)) => Some(content.clone()),
        _ => return Err("deny it, or fill in its form with a JSON object".into()),
    };
    let required = asked.schema.iter().filter_map(|schema| schema["required"].as_array()).flatten();
    let is_missing = |field: &&str| content.as_ref().is_none_or(|content| content[*field].is_null());
    match required.filter_map(Value::as_str).find(is_missing) {
        Some(field) => Err(format!("deny it, or fill in its form, which requires `{}`", brief(field))),
        None => encode(elicitation_response(decision, content)),
    }
}

fn elicitation_response(decision: &Decision, content: Option<Value>) -> McpServerElicitationRequestResponse {
    use McpServerElicitationAction::{Accept, Cancel, Decline};
    let refusal = if matches!(decision, Decision::Cancel) { Cancel } else { Decline };
    let mut response = McpServerElicitationRequestResponse::new(if decision.grants() { Accept } else { refusal });
    response.content = content.filter(|_| decision.grants());
    response
}
