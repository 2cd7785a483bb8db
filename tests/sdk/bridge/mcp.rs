//! The MCP server, driven by the protocol's official TypeScript client.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use codex_agent::testing::RealCodex;

use super::harness::{Bridge, finish};

const CLIENT_VERSION: &str = "1.32.3";

/// Installs the client from npm, unless that was done before, and returns the folder that has it.
fn install_client() -> PathBuf {
    let cache = env::var_os("CODEX_AGENT_TEST_CACHE").filter(|cache| !cache.is_empty());
    let cache = std::path::absolute(cache.unwrap_or(env!("CARGO_TARGET_TMPDIR").into())).unwrap();
    let folder = cache.join(format!("mcp-sdk-{CLIENT_VERSION}"));
    if !folder.exists() {
        fs::create_dir_all(&cache).unwrap();
        let staging = tempfile::tempdir_in(&cache).unwrap();
        let (staged, package) = (staging.path().join("sdk"), format!("@modelcontextprotocol/sdk@{CLIENT_VERSION}"));
        let mut npm = Command::new("npm");
        npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts", &package, "--prefix"]).arg(&staged);
        let output = npm.output();
        let installed = output.as_ref().is_ok_and(|output| output.status.success());
        assert!(installed, "can't install {package} in {folder:?}; this needs `npm` and its registry once: {output:?}");
        // A folder that exists is whole. If another process won the race, its copy serves.
        _ = fs::rename(staged, &folder);
    }
    folder
}

#[tokio::test]
async fn the_official_client_dispatches_a_run_sees_it_blocked_answers_it_and_is_notified() {
    let real = RealCodex::builder()
        .turn_for("ask", |t| t.asks_to_run("touch ../outside/made").says("Made it."))
        .turn_for("linger", |t| t.stalls());
    let bridge = Bridge::new(real).await;
    let mut node = bridge.command_of("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sdk/bridge/mcp_client.mjs")).arg(install_client());
    finish(node.spawn().expect("this test needs `node`")).await.exits(0).prints("every step passed");
    assert!(bridge.real.outside().join("made").exists());
    bridge.real.script().verify();
}
