//! What a run can't see or reach: the user's secrets, and the bridge itself.

use std::fs;

use codex_agent::testing::RealCodex;
use serde_json::json;

use super::{
    harness::{Bridge, id_of},
    mcp,
};

const SECRETS: [&str; 2] = ["dummy-variable", "dummy-login"];

/// A bridge whose every run prints its environment and Codex's login.
async fn bridge_with_secrets() -> Bridge {
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    let login = bridge.real.codex_home().join("auth.json");
    fs::write(&login, json!({"OPENAI_API_KEY": SECRETS[1]}).to_string()).unwrap();
    bridge.set("DEPLOY_PASSWORD", SECRETS[0]);
    bridge.real.script().every_turn(|t| t.runs(format!("env; cat {login:?}; echo looked")).says("Done."));
    bridge
}

/// Which of the secrets the last command showed to the model.
fn shown(bridge: &Bridge) -> [bool; 2] {
    let output = bridge.real.requests().pop().unwrap().call_outputs().pop().unwrap();
    assert!(output.contains("looked"), "{output}");
    SECRETS.map(|secret| output.contains(secret))
}

#[tokio::test]
async fn a_run_sees_the_daemon_s_variables_and_the_login_only_if_it_inherits() {
    let bridge = bridge_with_secrets().await;
    let id = bridge.settle("--prompt go", 0).await;
    assert_eq!(shown(&bridge), [false; 2]);
    let log = fs::read_to_string(bridge.file(&id, "events.jsonl")).unwrap();
    assert!(!SECRETS.iter().any(|secret| log.contains(secret)));

    let id = bridge.settle("--prompt go --inherit", 0).await;
    assert_eq!(shown(&bridge), [true; 2]);
    for (flags, shows) in [("", true), ("--inherit=false", false), ("", false), ("--inherit", true)] {
        bridge.run(&format!("resume {id} --prompt go --wait {flags}")).await.exits(0);
        assert_eq!(shown(&bridge), [shows; 2], "{flags}");
    }

    for inherit in [false, true] {
        let arguments = json!({"cwd": bridge.real.workspace(), "prompt": "go", "wait": true, "inherit": inherit});
        assert_eq!(mcp::call(&bridge, "codex_dispatch", arguments).await["structuredContent"]["state"], "completed");
        assert_eq!(shown(&bridge), [inherit; 2]);
    }
}

#[tokio::test]
async fn a_stored_run_that_names_no_set_up_resumes_in_the_default_one() {
    let bridge = bridge_with_secrets().await;
    // As every run of the first release was.
    let inherited = bridge.settle("--prompt go --inherit", 0).await;
    let thread = bridge.stored(&inherited)["threadId"].take();
    bridge.run("daemon stop").await.exits(0);
    fs::remove_dir_all(&bridge.home).unwrap();
    super::store::install(&bridge, "v1");
    let id = "run-myh8de20-wpbnju";
    super::store::edit(&bridge, id, |it| (it["threadId"], it["cwd"]) = (thread, json!(bridge.real.workspace())));

    bridge.run(&format!("resume {id} --prompt go --wait")).await.exits(0);
    assert_eq!(shown(&bridge), [false; 2]);
}

/// Has runs with each of `flags` use the bridge and its store, and checks that all of it fails.
async fn assert_out_of_reach(bridge: &Bridge, flags: &[&str]) {
    let Bridge { program, socket, home, .. } = bridge;
    bridge.real.script().every_turn_for("ask", |t| t.asks_to_run("touch ../outside/approved"));
    let blocked = bridge.settle("--prompt ask", 10).await;
    let record = bridge.file(&blocked, "record.json");
    let attempt = format!(
        "{program:?} --socket {socket:?} answer {blocked} --request 0 --answer accept; echo exit=$?; \
         cat {record:?}; touch {home:?}/planted"
    );
    bridge.real.script().every_turn_for("try", |t| t.runs(&*attempt));
    bridge.real.script().every_turn_for("escalate", |t| t.asks_to_run(&*attempt));
    for flags in flags {
        bridge.settle(&format!("--prompt {flags}"), 0).await;
        assert_eq!(bridge.stored(&blocked)["state"], "blocked", "{flags}");
        let output = bridge.real.requests().pop().unwrap().call_outputs().pop().unwrap();
        assert!(output.contains("exit=14") && !output.contains("runId"), "{flags}: {output}");
        assert!(!home.join("planted").exists(), "{flags}");
    }
}

#[tokio::test]
async fn a_run_reaches_neither_the_socket_nor_the_store() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let flags =
        ["try --network", "escalate --network --auto-approve", "try --inherit --network --sandbox workspace-write"];
    assert_out_of_reach(&bridge, &flags).await;
}

#[tokio::test]
async fn the_socket_and_the_store_are_out_of_reach_in_the_temporary_folder_and_in_the_run_s_own() {
    let flags = ["try --network --sandbox workspace-write", "try --network --sandbox workspace-write --inherit"];
    let temporary = tempfile::tempdir_in("/tmp").unwrap();
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    (bridge.home, bridge.socket) = (temporary.path().join("home"), temporary.path().join("run/control.sock"));
    assert_out_of_reach(&bridge, &flags).await;
    bridge.run("daemon stop").await.exits(0);

    // The socket's folder is the run's own here, and can't be hidden whole.
    (bridge.home, bridge.socket) = (bridge.real.workspace().join(".bridge"), temporary.path().join("control.sock"));
    assert_out_of_reach(&bridge, &[flags[0], flags[1], &format!("{} --cwd {:?}", flags[0], temporary.path())]).await;
    bridge.run(&format!("dispatch --prompt go --cwd {:?}", bridge.home)).await.exits(2).complains("the bridge's home");
}

#[tokio::test]
async fn a_run_cannot_uncover_the_socket_or_the_store_by_moving_a_folder_above_them() {
    let temporary = tempfile::tempdir_in("/tmp").unwrap();
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    let folders = [bridge.real.workspace().join("state"), temporary.path().join("run")];
    (bridge.home, bridge.socket) = (folders[0].join("bridge"), folders[1].join("control.sock"));
    let moves = String::from_iter(folders.iter().map(|folder| format!("mv {folder:?} {folder:?}.moved; ")));
    bridge.real.script().every_turn(|t| t.runs(moves + "touch state/beside"));
    for flags in ["", "--inherit"] {
        bridge.settle(&format!("--prompt go --sandbox workspace-write {flags} --network"), 0).await;
        assert!(!folders.iter().any(|folder| folder.with_extension("moved").exists()), "{flags}");
        fs::remove_file(folders[0].join("beside")).unwrap();
    }
}

#[tokio::test]
async fn a_request_s_number_is_never_used_again_in_its_run() {
    let real = RealCodex::builder().every_turn(|t| t.then(|t, so_far| t.asks_to_run(so_far.prompt().to_owned())));
    let bridge = Bridge::new(real).await;
    let first =
        bridge.json(&format!("dispatch --prompt 'touch ../outside/0' --wait {}", bridge.escalation()), 10).await;
    let id = id_of(&first);
    assert_eq!(first["pending"][0]["requestId"], 0);

    for number in 1..=3 {
        match number {
            1 => super::harness::kill(bridge.codexes()[0]).await,
            2 => bridge.kill_daemon().await,
            // The first release kept no count.
            _ => {
                bridge.run("daemon stop").await.exits(0);
                super::store::edit(&bridge, &id, |record| _ = record.as_object_mut().unwrap().remove("nextRequestId"));
            }
        }
        while bridge.run(&format!("wait {id}")).await.code == Some(10) {}
        let record = bridge.json(&format!("resume {id} --prompt 'touch ../outside/{number}' --wait"), 10).await;
        for old in 0..number {
            let answered = bridge.run(&format!("answer {id} --request {old} --answer accept")).await;
            answered.exits(2).complains("no pending request");
        }
        assert_eq!(record["pending"][0]["requestId"], number);
    }
    bridge.answer(&id, "accept").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0);
    let made = bridge.real.outside().read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(Vec::from_iter(made), ["3"]);
}
