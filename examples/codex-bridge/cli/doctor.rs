//! Prints the library's diagnosis for the current folder, made on a Codex of its own.

use serde_json::json;

use super::output::Output;
use crate::{
    exit::{Exit, Result},
    settings::Settings,
};

pub(super) async fn examine(output: Output) -> Result<Exit> {
    let diagnosis = Settings::from_env()?.codex.current_dir("/").diagnose(".").await;
    let rows = diagnosis
        .checks
        .iter()
        .map(|check| json!({"name": check.subject.to_string(), "ok": check.problem.is_none(), "detail": check.detail}));
    output.show(&Vec::from_iter(rows), || diagnosis.to_string())?;
    Ok(if diagnosis.is_healthy() { Exit::Success } else { Exit::Failed })
}
