//! Checks the features that a thread really has. An administrator's pin beats an override with no error.

use serde::Deserialize;
use serde_json::json;

use crate::{
    Result,
    protocol::{ExperimentalFeatureListParams, Method},
    rpc::Lane,
    setup::{Codex, unsafe_here},
};

/// Codex has some 250, so one page holds them all.
const PAGE: i64 = 10_000;

/// Without the descriptions, which are most of the reply.
#[derive(Deserialize)]
struct Feature {
    name: String,
    enabled: bool,
}

async fn list(codex: &dyn Codex, thread_id: &str) -> Result<Vec<Feature>> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<Feature>,
    }
    let params = json!({"threadId": thread_id, "limit": PAGE});
    Ok(codex.call::<Page>(ExperimentalFeatureListParams::METHOD, params, Lane::Opening).await?.data)
}

pub(super) async fn is_off(codex: &dyn Codex, thread_id: &str, name: &str) -> Result<bool> {
    Ok(list(codex, thread_id).await?.iter().any(|feature| feature.name == name && !feature.enabled))
}

pub(super) async fn check_off(codex: &dyn Codex, thread_id: &str, names: &[&str]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let features = list(codex, thread_id).await?;
    let Some(pinned) = features.iter().find(|feature| feature.enabled && names.contains(&&*feature.name)) else {
        return Ok(());
    };
    let key = format!("features.{}", pinned.name);
    let remedy = match &*pinned.name {
        "goals" | "image_generation" => format!("Accept it with `.config({key:?}, true)`, and without `isolated`"),
        "hooks" => "Use `.inherit()` with no policy, since a hook could answer in its place".to_owned(),
        _ => "Use `.inherit()`, which follows the administrator's settings".to_owned(),
    };
    Err(unsafe_here(format!(
        "an administrator's requirements for Codex pin `{key}`, which this session needs to be off. {remedy}"
    )))
}
