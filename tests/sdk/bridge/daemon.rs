//! The daemon as a process: how it starts and stops, what it holds, and what its clients can't do to it.

use std::{
    fs,
    io::{Read, Write},
    os::unix::{fs::MetadataExt, net::UnixStream},
};

use codex_agent::testing::{Failure, Gate, RealCodex};
use futures::future::join_all;
use rustix::process::{Pid, Signal, getsid};
use serde_json::json;

use super::harness::{Bridge, finish, id_of, kill, mcp_server, processes, repeats, signal, until};

#[tokio::test]
async fn ten_dispatches_that_race_give_one_daemon_and_ten_runs() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    let mut runs = join_all((0..10).map(|_| bridge.settle("--prompt go", 0))).await;
    let mut listed: Vec<_> = bridge.json("list", 0).await.as_array().unwrap().iter().map(id_of).collect();
    runs.sort();
    listed.sort();
    listed.dedup();
    assert_eq!(listed, runs);
    let daemons = format!("{} daemon run --detach --socket {}", bridge.program.display(), bridge.socket.display());
    let daemon = bridge.daemon().await;
    until("the other daemons have left", || processes(&daemons) == [daemon]).await;
}

#[tokio::test]
async fn the_daemon_holds_none_of_its_caller_s_session_pipes_or_folders() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.says("Done."))).await;
    // Its paths are relative to the folder that goes. The script's output ends only when descriptor 7 is closed too.
    let variables = "CODEX_BRIDGE_HOME=../../bridge CODEX_BIN=../../codex CODEX_HOME=../../home/.codex";
    let script = format!(r#"mkdir gone && cd gone && {variables} "$BRIDGE" daemon start 7>&1 && rmdir ../gone"#);
    bridge.shell(&script).await.exits(0);

    let daemon = bridge.daemon().await;
    let pid = Pid::from_raw(daemon as i32).unwrap();
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
    assert_eq!(fs::read_link(format!("/proc/{daemon}/cwd")).unwrap().as_os_str(), "/");
    let id = bridge.settle("--prompt go", 0).await;
    assert_eq!(bridge.stored(&id)["state"], "completed");
}

#[tokio::test]
async fn a_finished_run_s_thread_and_mcp_server_are_released() {
    let name = format!("released-{}", std::process::id());
    let real = RealCodex::builder().config(mcp_server(&name));
    let bridge = Bridge::new(real.every_turn(|t| t.calls_mcp_tool("marks", "mark", json!({"name": "made"})))).await;
    let id = bridge.settle("--prompt go", 10).await;
    assert_eq!(processes(&name).len(), 1);
    bridge.answer(&id, "accept").await.exits(0);
    for _ in 1..repeats(4) {
        bridge.settle("--prompt go --auto-approve", 0).await;
    }
    // Well before an idle Codex is closed, which would end them too.
    let released = until("the MCP servers are gone", || processes(&name).is_empty());
    tokio::time::timeout(std::time::Duration::from_secs(30), released).await.unwrap();
    let keeps_threads = bridge.real.version() == "0.152.0";
    until("only a Codex that keeps threads is closed", || bridge.codexes().is_empty() == keeps_threads).await;
}

#[tokio::test]
async fn after_a_sign_in_error_the_next_dispatch_gets_a_codex_with_the_new_login() {
    let real = RealCodex::builder().provider_config("requires_openai_auth = true");
    let real = real.turn_for("blocked", |t| t.asks_to_run("true")).turn_for("stale", |t| t.fails(Failure::Status(401)));
    let bridge = Bridge::new(real.turn_for("fresh", |t| t.says("Done."))).await;
    let sign_in = |key: &str| {
        fs::write(bridge.real.codex_home().join("auth.json"), json!({"OPENAI_API_KEY": key}).to_string()).unwrap();
    };
    let last_key = || bridge.real.requests().pop().unwrap().header("authorization").unwrap().to_owned();
    bridge.run("dispatch --prompt nobody").await.exits(12).prints("codex login");

    sign_in("dummy-old");
    let blocked = bridge.settle("--prompt blocked", 10).await;
    sign_in("dummy-new");
    bridge.run("dispatch --prompt stale --wait").await.exits(12).prints("Sign in again");
    assert_eq!(last_key(), "Bearer dummy-old");
    let old = bridge.codexes()[0];

    bridge.settle("--prompt fresh", 0).await;
    assert_eq!(last_key(), "Bearer dummy-new");
    // A run that is live keeps the old Codex, until it ends.
    bridge.answer(&blocked, "decline").await.exits(0);
    bridge.run(&format!("wait {blocked}")).await.exits(0);
    until("the old Codex is gone", || !bridge.codexes().contains(&old)).await;
}

#[tokio::test]
async fn slow_dead_and_garbled_clients_harm_no_run() {
    let gate = Gate::new();
    let flood = vec!["a".repeat(1000); 1000];
    let bridge =
        Bridge::new(RealCodex::builder().turn(|t| t.says_in_chunks(flood).waits_for(&gate).says("Done."))).await;
    let id = bridge.begin("--prompt go").await;
    while bridge.json(&format!("status {id}"), 11).await["eventCount"].as_u64().unwrap() < 1000 {}
    let [watcher] = bridge.attach([&format!("watch {id}")]).await;
    kill(watcher.id().unwrap()).await;
    let send = |bytes: &[u8]| {
        let mut stream = UnixStream::connect(&bridge.socket).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    let events = |id: &str| format!("{}\n", json!({"events": {"runId": id, "since": 0, "limit": 5000}}));

    let _never_read =
        [send(events(&id).as_bytes()), send(b"{\"subscribe\":{\"also\":[]}}\n"), send(b"{\"wai"), send(b"")];
    drop(send(events(&id).as_bytes()));
    for garbled in [b"\xff\xfe\n".into(), b"{\"dispatch\":7}\n".into(), events("run-a/../../..").into_bytes()] {
        let mut reply = String::new();
        send(&garbled).read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(r#"{"refused":"the daemon can't read the request"#), "{reply}");
    }
    gate.open();
    bridge.run(&format!("wait {id}")).await.exits(0).prints("Done.");
    assert_eq!(bridge.logged(&id, "item/agentMessage/delta").await.len(), 1001);
}

#[tokio::test]
async fn a_home_has_one_daemon_and_it_is_private() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    fs::create_dir(&bridge.home).unwrap();
    let daemon = bridge.json("daemon start", 0).await;
    assert_eq!(bridge.json("daemon start", 0).await, daemon);
    let announced = fs::read_to_string(bridge.home.join("daemon.json")).unwrap();
    assert!(announced.contains(&json!(bridge.socket).to_string()));
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!(
        [mode(&bridge.home), mode(bridge.socket.parent().unwrap()), mode(&bridge.socket)],
        [0o700, 0o700, 0o600]
    );

    let other = bridge.socket.with_file_name("other.sock");
    bridge.run("daemon run").await.exits(2).complains("already running");
    bridge.run(&format!("daemon start --socket {other:?}")).await.exits(14).complains("control.sock");
    bridge.shell(r#"CODEX_BRIDGE_HOME=../outside "$BRIDGE" daemon run"#).await.exits(2).complains("already running");

    bridge.run(&format!("daemon stop --socket {:?}", bridge.socket)).await.exits(0);
    assert!(!bridge.socket.exists() && !bridge.home.join("daemon.json").exists());
    fs::write(&other, "precious").unwrap();
    bridge.run(&format!("daemon start --socket {other:?}")).await.exits(14).complains("other.sock");
    assert_eq!(fs::read_to_string(other).unwrap(), "precious");
}

#[tokio::test]
async fn the_default_socket_is_in_the_runtime_folder_or_else_in_tmp() {
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    let runtime = bridge.socket.ancestors().nth(2).unwrap().to_owned();
    bridge.set("CODEX_BRIDGE_SOCKET", "");
    bridge.set("XDG_RUNTIME_DIR", runtime.display());
    let socket = runtime.join(format!("codex-bridge-{}/control.sock", rustix::process::geteuid().as_raw()));
    assert_eq!(bridge.json("daemon start", 0).await["socketPath"], json!(socket));

    // In a mount namespace, so that /tmp is this test's own.
    for unusable in ["relative".to_owned(), format!("/{}", "long".repeat(30))] {
        let status = format!("XDG_RUNTIME_DIR={unusable} ./codex-bridge daemon status");
        let script = format!(r#"cd "${{BRIDGE%/*}}" && mount -t tmpfs tmpfs /tmp && {status}"#);
        let ran = bridge.shell(&format!("unshare --map-root-user --mount sh -c '{script}'")).await;
        ran.exits(14).complains("/tmp/codex-bridge-0/control.sock");
    }
}

#[tokio::test]
async fn a_socket_folder_that_belongs_to_someone_else_is_refused() {
    let bridge = Bridge::new(RealCodex::builder()).await;
    let folder = bridge.socket.parent().unwrap();
    // Only root can give a folder away, and to everybody else root's folders are someone else's.
    if rustix::process::geteuid().is_root() {
        fs::create_dir(folder).unwrap();
        std::os::unix::fs::chown(folder, Some(1), None).unwrap();
    } else {
        std::os::unix::fs::symlink("/usr", folder).unwrap();
    }
    bridge.run("daemon run").await.exits(2).complains("belongs to another user");
}

#[tokio::test]
async fn a_daemon_in_the_foreground_stops_in_good_order_on_sigterm() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.stalls())).await;
    let daemon = bridge.command("daemon run").spawn().unwrap();
    until("the daemon listens", || bridge.home.join("daemon.json").exists()).await;
    let id = bridge.begin("--prompt go").await;
    let [waiter] = bridge.attach([&format!("wait {id}")]).await;

    signal(daemon.id().unwrap(), Signal::TERM).await;
    finish(daemon).await.exits(0);
    finish(waiter).await.exits(13).prints(&format!("codex-bridge resume {id}"));
    assert_eq!(bridge.stored(&id)["state"], "interrupted");
    assert!(bridge.codexes().is_empty());
}
