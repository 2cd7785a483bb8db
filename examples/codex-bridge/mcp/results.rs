//! What the tools return. A run's state is told twice: in the first line, and in booleans.

use std::{path::Path, sync::Arc};

use codex_agent::Diff;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::tools::List;
use crate::{
    control::{Listing, Page},
    exit::Exit,
    run::{Record, RunId, State},
};

/// A result has to fit in a model's context.
const LONGEST_PATCH: usize = 50_000;
const MOST_FILES: usize = 500;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunResult {
    #[serde(flatten)]
    #[schemars(with = "Essentials")]
    record: Arc<Record>,
    /// The run is blocked until codex_answer is called.
    needs_human: bool,
    /// The wait ended, and the run has not finished.
    timed_out: bool,
    /// What the command line exits with for this state.
    exit_code: u8,
}

// The members of a record that the schema promises. Every tool's schema repeats them, so they are few.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct Essentials {
    run_id: RunId,
    state: State,
    /// Codex has shown no activity for too long.
    stalled: bool,
    /// The run completed, but its final message may be a question. Reply with codex_resume.
    prose_question_hint: bool,
}

pub(super) fn run(record: &Arc<Record>, timed_out: bool) -> CallToolResult {
    let mut text = record.summary();
    if timed_out {
        text += "\nThe run has not finished. Call codex_wait again to keep waiting.";
    }
    let (needs_human, exit_code) = (record.state == State::Blocked, Exit::from(record.state) as u8);
    result(text, &RunResult { record: record.clone(), needs_human, timed_out, exit_code })
}

pub(super) fn listing(Listing { mut records, unreadable, count }: Listing, filter: &List) -> CallToolResult {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Row<'a> {
        run_id: &'a RunId,
        state: State,
        needs_human: bool,
        stalled: bool,
        cwd: &'a Path,
        updated_at_ms: u64,
        pending: Vec<serde_json::Value>,
    }

    records.retain(|record| filter.state.is_none_or(|state| state == record.state));
    let rows = records.iter().take(filter.limit.try_into().unwrap_or(usize::MAX)).map(|record| Row {
        run_id: &record.run_id,
        state: record.state,
        needs_human: record.state == State::Blocked,
        stalled: record.stalled,
        cwd: &record.cwd,
        updated_at_ms: record.updated_at_ms,
        pending: Vec::from_iter(
            record.pending.iter().map(|it| json!({"requestId": it.request_id, "kind": it.kind, "summary": it.summary})),
        ),
    });
    CallToolResult::structured(json!({
        "runs": Vec::from_iter(rows),
        "total": if filter.state.is_some() { records.len() } else { count },
        "blockedCount": records.iter().filter(|record| record.state == State::Blocked).count(),
        "unreadable": unreadable,
    }))
}

pub(super) fn events(Page { entries, hole }: Page, since: u64) -> CallToolResult {
    let warning = hole.as_ref().map(|hole| format!("warning: the stored run is incomplete: {hole}\n"));
    let next = since.saturating_add(entries.len() as u64);
    let text = format!("{}{}", warning.unwrap_or_default(), json!(entries));
    result(text, &json!({"events": entries, "next": next, "storeError": hole}))
}

pub(super) fn diff(diff: &Diff) -> CallToolResult {
    let (whole, files) = (diff.to_string(), &diff.files()[..diff.files().len().min(MOST_FILES)]);
    let patch: String = whole.chars().take(LONGEST_PATCH).collect();
    let truncated = patch.len() < whole.len();
    let note = if truncated { "\n[cut short; `codex-bridge diff` prints all of it]" } else { "" };
    let text = format!("{} files changed\n{patch}{note}", diff.files().len() + diff.unrecorded().len());
    let unrecorded = Vec::from_iter(diff.unrecorded().iter().take(MOST_FILES).map(|path| path.to_string_lossy()));
    result(text, &json!({"files": files, "unrecorded": unrecorded, "patch": patch, "truncated": truncated}))
}

pub(super) fn undone(run_id: &RunId) -> CallToolResult {
    result(format!("the last turn of run {run_id} is undone"), &json!({"runId": run_id, "undone": true}))
}

fn result(text: String, structured: &impl Serialize) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(json!(structured));
    result
}
