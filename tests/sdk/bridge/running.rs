//! Each way that a run can go, and its exit code.

use std::fs;

use codex_agent::testing::{Failure, Gate, RealCodex};
use serde_json::json;

use super::harness::{Bridge, id_of, kill, until};
use crate::sleeper::Sleeper;

#[tokio::test]
async fn a_completed_run_exits_0_with_its_message_and_is_stored() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.says("Done.\t\u{200c}\n\u{1b}[2Jin\u{2028}two"))).await;
    let ran = bridge.run("dispatch --prompt hello --model gpt-5.5 --effort high --instructions Rhyme. --wait").await;
    let ran = ran.exits(0);
    let record = bridge.json("list", 0).await[0].take();
    let id = id_of(&record);
    assert_eq!(ran.stdout, format!("run {id} completed\nDone.\t\u{200c}\n\\u{{1b}}[2Jin\\u{{2028}}two\n"));
    assert_eq!(ran.stderr, "");
    assert_eq!(id.split('-').map(str::len).collect::<Vec<_>>(), [3, 8, 6]);

    assert_eq!(record, bridge.stored(&id));
    assert_eq!(record["finalMessage"], "Done.\t\u{200c}\n\u{1b}[2Jin\u{2028}two");
    let expected = json!({
        "formatVersion": 1, "state": "completed", "cwd": bridge.real.workspace(), "model": "gpt-5.5",
        "sandbox": "read-only", "approvalPolicy": "on-request", "stallThresholdMs": 900_000, "stalled": false,
        "error": null, "storeError": null, "pending": [], "warnings": [], "proseQuestionHint": false,
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(record[name], *value, "{name}"));
    let request = &bridge.real.requests()[0];
    assert_eq!(
        (request.thread_id(), &request.body()["reasoning"]["effort"]),
        (record["threadId"].as_str().unwrap(), &json!("high"))
    );
    assert!(request.contains("Rhyme."));

    let log = fs::read_to_string(bridge.file(&id, "events.jsonl")).unwrap();
    assert_eq!(record["eventCount"], log.lines().count());
    assert!(log.contains(r"in\u2028two") && !log.contains('\u{2028}'));
    assert_eq!(bridge.logged(&id, "turn/completed").await[0]["turn"]["id"], record["turnId"]);
    let log = log.replace('\u{200c}', r"\u200c");
    assert_eq!(bridge.run(&format!("events {id}")).await.exits(0).stdout, log);
    let page = bridge.run(&format!("events {id} --since 2 --limit 3")).await.exits(0).stdout;
    assert!(page.lines().eq(log.lines().skip(2).take(3)));

    bridge.run(&format!("status {id}")).await.exits(0);
    bridge.run(&format!("interrupt {id}")).await.exits(0).prints("completed");
    bridge.run("list").await.exits(0).prints(&format!("{id}  completed"));
}

#[tokio::test]
async fn a_silent_run_is_stalled_until_it_shows_activity_again() {
    let (first, second) = (Gate::new(), Gate::new());
    let real = RealCodex::builder().turn(|t| t.waits_for(&first).asks_to_run("true").waits_for(&second).says("Back."));
    let mut bridge = Bridge::new(real).await;
    bridge.set("CODEX_BRIDGE_STALL_TIMEOUT_MS", 400);
    let id = bridge.begin("--prompt go --auto-deny").await;
    first.reached().await;
    // A loaded machine may stall the run on its way here too.
    while bridge.logged(&id, "item/completed").await.is_empty() {}

    bridge.run(&format!("watch {id}")).await.exits(15).prints(&format!("run {id} is stalled\n"));
    let record = bridge.stored(&id);
    assert_eq!(
        [&record["state"], &record["stalled"], &record["stallThresholdMs"]],
        [&json!("stalled"), &json!(true), &json!(400)]
    );
    bridge.run(&format!("resume {id} --prompt again")).await.exits(2).complains("is stalled");
    assert_eq!(bridge.json(&format!("status {id}"), 15).await["lastEventAtMs"], record["lastEventAtMs"]);

    first.open();
    second.open();
    while bridge.run(&format!("wait {id}")).await.code == Some(15) {}
    assert_eq!(bridge.json(&format!("status {id}"), 0).await["stalled"], false);
    let stalls = bridge.logged(&id, "bridge/stalled").await.len();
    assert!(stalls > 0 && bridge.logged(&id, "bridge/recovered").await.len() == stalls);
}

#[tokio::test]
async fn a_run_exits_11_while_it_works_and_13_once_it_and_its_command_are_interrupted() {
    let sleeper = Sleeper::new();
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.runs(sleeper.command()).stalls())).await;
    let id = bridge.begin("--prompt go").await;
    sleeper.started().await;
    bridge.run(&format!("status {id}")).await.exits(11).prints(&format!("run {id} is running"));
    bridge.run(&format!("wait {id} --timeout 50")).await.exits(11);
    bridge.run(&format!("resume {id} --prompt again --new-run")).await.exits(2).complains("is running");

    bridge.run(&format!("interrupt {id}")).await.exits(0);
    assert_eq!(bridge.run(&format!("wait {id}")).await.exits(13).stdout, format!("run {id} was interrupted\n"));
    sleeper.gone().await;
}

#[tokio::test]
async fn a_failed_turn_exits_12_and_a_retry_fails_nothing() {
    let real = RealCodex::builder().stream_retries(1).turn(|t| t.fails(Failure::UsageLimit));
    let bridge = Bridge::new(real.turn(|t| t.retries().says("Done."))).await;
    bridge.run("dispatch --prompt go --wait").await.exits(12).prints(" failed: ").prints("limit");
    let id = bridge.settle("--prompt go", 0).await;
    assert_eq!(bridge.logged(&id, "error").await[0]["willRetry"], true);
}

#[tokio::test]
async fn when_codex_dies_its_runs_fail_with_the_reason_and_the_next_dispatch_starts_another() {
    let real = RealCodex::builder().turn(|t| t.asks_to_run("true")).turn(|t| t.stalls()).turn(|t| t.says("Done."));
    let bridge = Bridge::new(real).await;
    let runs = [bridge.settle("--prompt go", 10).await, bridge.begin("--prompt go").await];
    until("the model has both prompts", || bridge.real.requests().len() == 2).await;
    kill(bridge.codexes()[0]).await;
    for id in runs {
        while bridge.run(&format!("wait {id}")).await.code == Some(10) {}
        bridge.run(&format!("status {id}")).await.exits(12).prints("SIGKILL").prints("stderr");
        assert_eq!(bridge.stored(&id)["pending"], json!([]));
    }
    bridge.settle("--prompt go", 0).await;
}

#[tokio::test]
async fn a_run_that_codex_never_begins_fails_even_without_wait_and_can_be_resumed() {
    let mut bridge = Bridge::new(RealCodex::builder().turn(|t| t.says("Done."))).await;
    bridge.wrap_codex(r#"[ -e "$HOME/mended" ] || exit 3; codex "$@""#);
    let record = bridge.json("dispatch --prompt go", 12).await;
    let error = record["error"].as_str().unwrap();
    assert!(error.contains("exit status: 3") && error.contains("stderr was empty"), "{error}");

    fs::write(bridge.real.home().join("mended"), "").unwrap();
    let record = bridge.json(&format!("resume {} --prompt go --wait", id_of(&record)), 0).await;
    assert_eq!(record["warnings"][0]["code"], "new_thread");
}

#[tokio::test]
async fn a_missing_codex_is_explained_in_the_bridge_s_own_terms() {
    let mut bridge = Bridge::new(RealCodex::builder()).await;
    bridge.set("CODEX_BIN", "no-such-codex");
    for (arguments, remedy) in [("dispatch --prompt go", "codex-bridge daemon stop"), ("doctor", "npm install")] {
        let ran = bridge.run(arguments).await.exits(12).prints("no-such-codex").prints("CODEX_BIN").prints(remedy);
        assert!(!ran.stdout.contains("::"), "{ran:?}");
    }
}

#[tokio::test]
async fn an_unreadable_line_from_codex_is_reported_on_the_run() {
    let mut bridge = Bridge::new(RealCodex::builder().turn(|t| t.says("Done."))).await;
    bridge.wrap_codex(r#"codex "$@" | sed -u '/"turn\/completed"/i not json'"#);
    let id = bridge.settle("--prompt go", 0).await;
    assert_eq!(bridge.stored(&id)["warnings"][0]["code"], "unreadable_line");
    assert_eq!(bridge.logged(&id, "bridge/transportError").await[0]["line"], "not json");
}

#[tokio::test]
async fn a_final_message_that_may_be_asking_is_an_advisory_and_its_marker_overrules_the_guess() {
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.then(|t, so_far| t.says(so_far.prompt())))).await;
    let check = async |message: &str, hint: bool| {
        let ran = bridge.run(&format!("dispatch --wait --prompt '{message}'")).await.exits(0);
        let first_line = ran.stdout.lines().next().unwrap();
        assert_eq!(first_line.contains("may be asking for a response"), hint, "{message}");
        let record = bridge.stored(first_line.split(' ').nth(1).unwrap());
        assert_eq!([&record["state"], &record["proseQuestionHint"]], [&json!("completed"), &json!(hint)]);
    };
    let cases = [
        ("Which one?\n\nThat is all.", true),
        ("どちらですか？", true),
        ("(Please\nCONFIRM.)", true),
        ("I hope to please selective readers, not displease tell-tales.", false),
        ("Why? Because.\r\nCODEX_BRIDGE_PROSE_QUESTION_HINT: false\r\nBye.", false),
        ("Over to you.\nCODEX_BRIDGE_PROSE_QUESTION_HINT: true", true),
        ("codex_bridge_prose_question_hint: true\nNot CODEX_BRIDGE_PROSE_QUESTION_HINT: true", false),
    ];
    futures::future::join_all(cases.map(|(message, hint)| check(message, hint))).await;
}

#[tokio::test]
async fn a_run_writes_only_where_its_sandbox_allows_and_marks_no_folder_as_trusted() {
    let story = |t: codex_agent::testing::Story| {
        t.runs("touch inside; cat ../outside/secret; touch ../outside/written; true").says("Done.")
    };
    let bridge =
        Bridge::new(RealCodex::builder().config("sandbox_mode = 'danger-full-access'").every_turn(story)).await;
    let (real, config) = (&bridge.real, bridge.real.codex_home().join("config.toml"));
    let (inside, outside) = (real.workspace().join("inside"), real.outside().join("written"));
    let config_before = fs::read(&config).unwrap();
    fs::write(real.outside().join("secret"), "the dummy secret").unwrap();
    let read_the_secret = || real.requests().last().unwrap().contains("the dummy secret");

    bridge.settle("--prompt go --isolated", 0).await;
    assert!(!read_the_secret() && !inside.exists());
    bridge.settle("--prompt go", 0).await;
    assert!(read_the_secret() && !inside.exists());
    bridge.settle("--prompt go --sandbox workspace-write", 0).await;
    assert!(inside.exists() && !outside.exists());
    bridge.settle("--prompt go --sandbox danger-full-access", 0).await;
    assert!(outside.exists());
    assert_eq!(fs::read(&config).unwrap(), config_before);
}

#[tokio::test]
async fn a_command_has_the_network_only_with_the_flag_or_an_approval_in_a_run_that_inherits() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    let bridge = Bridge::new(RealCodex::builder().every_turn(|t| t.runs(&*connect))).await;
    bridge.real.script().every_turn_for("ask", |t| t.asks_to_run(&*connect));
    for (arguments, connects) in
        [("go", false), ("go --network", true), ("ask --auto-approve", false), ("ask --auto-approve --inherit", true)]
    {
        bridge.settle(&format!("--prompt {arguments}"), 0).await;
        assert_eq!(listener.accept().is_ok(), connects, "{arguments}");
    }
}

#[tokio::test]
async fn a_wait_for_sub_agents_is_a_warning_only_when_there_are_none() {
    let real = RealCodex::builder()
        .feature("multi_agent_v2", true)
        .turn_for("nobody", |t| t.calls_raw("collaboration.wait_agent", json!({"timeout_ms": 600_000})))
        .turn_for("somebody", |t| t.spawns("kid", |t| t.asks_to_run("true").says("Ran.")).waits_for_agents());
    let bridge = Bridge::new(real).await;

    let id = bridge.begin("--prompt nobody").await;
    while bridge.logged(&id, "bridge/warning").await.is_empty() {}
    assert_eq!(bridge.json(&format!("status {id}"), 11).await["warnings"][0]["code"], "empty_wait_receivers");

    let id = bridge.settle("--prompt somebody", 10).await;
    bridge.run(&format!("status {id}")).await.exits(10).prints("[sub-agent kid]");
    while !bridge.logged(&id, "item/started").await.iter().any(|started| started["item"]["tool"] == "wait") {}
    bridge.answer(&id, "accept").await.exits(0);
    assert_eq!(bridge.json(&format!("wait {id}"), 0).await["warnings"], json!([]));
}

#[tokio::test]
async fn on_a_terminal_a_wait_shows_what_the_run_is_doing() {
    let sleeper = Sleeper::new();
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.runs(sleeper.command()).stalls())).await;
    let id = bridge.begin("--prompt go").await;
    while !bridge.json(&format!("status {id}"), 11).await["activity"].to_string().contains("sleep") {}
    let wait = format!("stty cols 200; \"$BRIDGE\" wait {id} --timeout 1500");
    let ran = bridge.shell(&format!("TERM=xterm script --quiet --return --command '{wait}' /dev/null")).await;
    ran.exits(11).prints(" events: running ").prints("sleep 300");
}
