//! Seeing and taking back what a run changed.

use codex_agent::testing::RealCodex;
use serde_json::json;

use super::{
    harness::{Bridge, id_of},
    mcp::call,
};
use crate::changes::shell;

const WRITES: &str = "--sandbox workspace-write --checkpoints";

#[tokio::test]
async fn diff_prints_a_patch_and_undo_goes_back_turn_by_turn_even_after_a_restart() {
    let real = RealCodex::builder().turn(|t| t.runs("echo 1 > a")).turn(|t| t.runs(r"printf '\033[2J\r\n' > b"));
    let bridge = Bridge::new(real.turn(|t| t.says("Again."))).await;
    let (id, workspace) = (bridge.settle(&format!("--prompt Alpha {WRITES}"), 0).await, bridge.real.workspace());
    bridge.json(&format!("resume {id} --prompt Bravo --wait"), 0).await;
    bridge.run("daemon stop").await.exits(0);
    assert_eq!(bridge.json(&format!("diff {id}"), 0).await["files"][0]["path"], "b");
    bridge.shell(&format!("$BRIDGE diff {id} > ../outside/patch")).await.exits(0);

    shell(workspace, "echo mine >> b");
    bridge.run(&format!("undo {id}")).await.exits(2).complains("\"b\"");
    bridge.run(&format!("undo {id} --force")).await.exits(0);
    assert_eq!(shell(workspace, "ls; git apply ../outside/patch; cat b; rm b"), "a\n\x1b[2J\r\n");
    bridge.run(&format!("undo {id}")).await.exits(0);
    bridge.run(&format!("undo {id}")).await.exits(2).complains("no turn left");
    assert_eq!((shell(workspace, "ls"), bridge.logged(&id, "bridge/undone").await.len()), (String::new(), 2));

    bridge.json(&format!("resume {id} --prompt Charlie --wait"), 0).await;
    assert!(!bridge.real.requests().pop().unwrap().contains("Alpha"));
}

#[tokio::test]
async fn undo_refuses_a_run_that_is_live_has_been_followed_or_kept_no_checkpoints() {
    let real = RealCodex::builder().turn(|t| t.runs("echo 1 > a")).turn(|t| t.asks_to_run("true"));
    let bridge = Bridge::new(real.turn(|t| t.says("Done."))).await;
    let first = bridge.settle(&format!("--prompt go {WRITES}"), 0).await;
    let second = id_of(&bridge.json(&format!("resume {first} --new-run --prompt more --wait"), 10).await);
    bridge.run(&format!("undo {first}")).await.exits(2).complains("is blocked");
    bridge.run(&format!("interrupt {second}")).await.exits(0);
    bridge.run(&format!("undo {first}")).await.exits(2).complains("undo that one first");
    bridge.run(&format!("diff {first}")).await.exits(0).prints("+++ b/a");

    let plain = bridge.settle("--prompt go", 0).await;
    bridge.run(&format!("diff {plain}")).await.exits(2).complains("--checkpoints");
    assert_eq!(shell(bridge.real.workspace(), "ls"), "a\n");
}

#[tokio::test]
async fn an_mcp_host_sees_a_diff_cut_to_size_and_undoes_it() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.runs("seq 50000 > a"))).await;
    let task = json!({
        "cwd": bridge.real.workspace(), "prompt": "go", "sandbox": "workspace-write", "checkpoints": true, "wait": true,
    });
    let run = json!({"runId": call(&bridge, "codex_dispatch", task).await["structuredContent"]["runId"]});
    let diff = call(&bridge, "codex_diff", run.clone()).await["structuredContent"].take();
    assert_eq!((&diff["files"][0]["added"], &diff["truncated"]), (&json!(50000), &json!(true)));
    assert!(diff["patch"].as_str().unwrap().contains("\n+1\n+2\n"));
    assert_eq!(call(&bridge, "codex_undo", run).await["isError"], false);
    assert_eq!(shell(bridge.real.workspace(), "ls"), "");
}
