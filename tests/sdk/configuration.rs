//! What a session is given in code: its provider, MCP servers, profile, skills and goal, and a stranger's text.
#![cfg(target_os = "linux")]

mod goals;
mod mcp;
mod profiles;
mod providers;
mod restarts;
mod secrets;
mod servers;
mod untrusted;

use std::{fmt::Debug, fs, path::PathBuf};

use codex_agent::{Client, ErrorKind, Result, testing::RealCodex};

/// Codex, with a model that says "Done." to any prompt without a story of its own.
async fn codex() -> (RealCodex, Client) {
    let real = RealCodex::builder().every_turn(|t| t.says("Done.")).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    (real, client)
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} is not {kind:?} with {words:?}");
}

/// A folder with one skill, whose text is `Steps of <name>.`
fn skill_folder(real: &RealCodex, name: &str) -> PathBuf {
    let folder = real.outside().join(format!("{name}-skills"));
    fs::create_dir_all(folder.join(name)).unwrap();
    let text = format!("---\nname: {name}\ndescription: A skill.\n---\nSteps of {name}.\n");
    fs::write(folder.join(name).join("SKILL.md"), text).unwrap();
    folder
}
