//! Prints the library's diagnosis for the current folder, made on a Codex of its own.

use codex_agent::ErrorKind;
use serde_json::json;

use super::output::Output;
use crate::{
    exit::{Exit, Result},
    settings::{Settings, missing_codex},
};

pub(super) async fn examine(output: Output) -> Result<Exit> {
    let mut diagnosis = Settings::from_env()?.codex.current_dir("/").diagnose(".").await;
    for check in diagnosis.checks.iter_mut().filter(|check| check.problem == Some(ErrorKind::CodexNotFound)) {
        check.detail = missing_codex(None);
    }
    let rows = diagnosis
        .checks
        .iter()
        .map(|check| json!({"name": check.subject.to_string(), "ok": check.problem.is_none(), "detail": check.detail}));
    output.show(&Vec::from_iter(rows), || diagnosis.to_string())?;
    Ok(if diagnosis.is_healthy() { Exit::Success } else { Exit::Failed })
}
