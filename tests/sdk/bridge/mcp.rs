//! The MCP server, driven by the protocol's official TypeScript client, and by hand for what JavaScript can't send.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use codex_agent::testing::RealCodex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::harness::{Bridge, finish};

const CLIENT_VERSION: &str = "1.32.3";
/// The default of the official clients.
const HOST_TIMEOUT: Duration = Duration::from_secs(60);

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

/// The result of one call, on a server of its own.
pub(super) async fn call(bridge: &Bridge, tool: &str, arguments: Value) -> Value {
    let mut server = bridge.command("mcp").stdin(Stdio::piped()).spawn().unwrap();
    let host =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": host}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ] {
        server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let reply = async {
        loop {
            let mut message: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
        }
    };
    tokio::time::timeout(HOST_TIMEOUT, reply).await.expect("the host would have given up")
}

#[tokio::test]
async fn whole_numbers_with_a_point_and_nulls_for_optional_arguments_are_taken() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.asks_to_run("true").says("Done."))).await;
    let succeed = async |tool: &str, arguments: Value| {
        let mut result = call(&bridge, tool, arguments).await;
        assert_eq!(result["isError"], false, "{tool}: {result}");
        result["structuredContent"].take()
    };
    let dispatch = json!({
        "cwd": bridge.real.workspace(), "prompt": "go", "isolated": null, "policy": {"exec": null}, "wait": null,
    });
    let id = succeed("codex_dispatch", dispatch).await["runId"].take();
    assert_eq!(succeed("codex_wait", json!({"runId": id, "timeoutMs": 55000.0})).await["state"], "blocked");
    assert_eq!(succeed("codex_list", json!({"state": null, "limit": null})).await["total"], 1);
    assert_eq!(succeed("codex_events", json!({"runId": id, "since": null, "limit": 2.0})).await["next"], 2);
    succeed("codex_answer", json!({"runId": id, "requestId": 0.0, "answer": "decline"})).await;
}

#[tokio::test]
async fn an_argument_of_the_wrong_type_is_named() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let mistakes = [
        ("codex_dispatch", json!({"cwd": "/", "prompt": "go", "timeoutMs": "soon"}), "`timeoutMs`"),
        ("codex_dispatch", json!({"cwd": "/", "prompt": "go", "network": "yes"}), "`network`"),
        ("codex_dispatch", json!({"cwd": "/", "prompt": null}), "`prompt`"),
        ("codex_resume", json!({"runId": "run-a", "prompt": "go", "policy": {"exec": 1}}), "`policy`"),
        ("codex_resume", json!({"runId": "run-a", "prompt": "go", "newRun": 1}), "`newRun`"),
        ("codex_resume", json!({"runId": "run-a"}), "`prompt`"),
        ("codex_events", json!({"runId": "run-a", "limit": 1.5}), "`limit`"),
        ("codex_status", json!({"runId": 7}), "`runId`"),
    ];
    for (tool, arguments, field) in mistakes {
        let result = call(&bridge, tool, arguments).await;
        assert!(result["isError"] == true && result["content"].to_string().contains(field), "{field}: {result}");
    }
}

/// The calls that last as long as a host allows are made only with `CODEX_AGENT_TEST_LONG`.
#[tokio::test]
async fn a_call_returns_the_run_s_id_before_the_host_gives_up() {
    let mut bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.stalls())).await;
    let dispatch = json!({"cwd": bridge.real.workspace(), "prompt": "go", "wait": true});
    let time_out = async |bridge: &Bridge, tool: &str, arguments: Value| {
        let mut result = call(bridge, tool, arguments).await;
        assert_eq!(result["structuredContent"]["timedOut"], true, "{result}");
        result["structuredContent"].take()
    };
    let lasting = |timeout_ms: u64| {
        let mut arguments = dispatch.clone();
        arguments["timeoutMs"] = timeout_ms.into();
        arguments
    };
    if env::var_os("CODEX_AGENT_TEST_LONG").is_some() {
        let id = bridge.begin("--prompt go").await;
        tokio::join!(
            time_out(&bridge, "codex_wait", json!({"runId": id})),
            time_out(&bridge, "codex_dispatch", dispatch.clone()),
            time_out(&bridge, "codex_dispatch", lasting(240_000)),
        );
        bridge.run("daemon stop").await.exits(0);
    }
    bridge.wrap_codex("cat > /dev/null");
    assert_eq!(time_out(&bridge, "codex_dispatch", lasting(300)).await["state"], "starting");
}
