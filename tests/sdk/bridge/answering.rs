//! Requests: parked for a person, or settled by the policy.

use codex_agent::testing::{Gate, RealCodex, Story};
use serde_json::json;

use super::harness::{Bridge, mcp_server};

#[tokio::test]
async fn a_blocked_run_exits_10_and_completes_once_it_is_answered() {
    let command = "touch ../outside/made # \u{1b}[2K\rls";
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.asks_to_run(command).says("Done."))).await;
    let made = bridge.real.outside().join("made");
    let id = bridge.settle("--prompt go --inherit", 10).await;
    assert_eq!(
        bridge.run(&format!("status {id}")).await.exits(10).stdout,
        format!(
            "run {id} is BLOCKED and needs a human answer:\n  \
             [0] exec: run (may run outside the sandbox): touch ../outside/made # \\u{{1b}}[2K\\rls\n\
             answer with: codex-bridge answer {id} --request 0 --answer <value>\n"
        )
    );
    let pending = &bridge.stored(&id)["pending"][0];
    let method = "item/commandExecution/requestApproval";
    assert_eq!([&pending["method"], &pending["isBlocking"]], [&json!(method), &json!(true)]);
    assert_eq!(bridge.logged(&id, &format!("serverRequest/{method}")).await[0]["itemId"], pending["params"]["itemId"]);

    bridge.run(&format!("resume {id} --prompt again")).await.exits(2).complains("is blocked");
    bridge.run(&format!("answer {id} --request 7 --answer accept")).await.exits(2).complains("are [0]");
    bridge.answer(&id, "maybe").await.exits(2).complains("accept, approve-session, decline or cancel");
    assert!(!made.exists());

    bridge.answer(&id, "Accept").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0).prints("Done.");
    assert!(made.exists());
    assert_eq!(bridge.logged(&id, "bridge/answered").await[0]["decision"], "allow");
    bridge.run(&format!("answer {id} --request 0 --answer accept")).await.exits(2).complains("is completed");
}

#[tokio::test]
async fn each_answer_has_its_effect() {
    let twice = |t: Story| t.asks_to_run("echo x >> ../outside/made").asks_to_run("echo x >> ../outside/made");
    let bridge = Bridge::new(RealCodex::builder().every_turn(twice)).await;
    let made = bridge.real.outside().join("made");
    let arguments = format!("--prompt go {}", bridge.escalation());
    let id = bridge.settle(&arguments, 10).await;
    bridge.answer(&id, "decline").await.exits(0);
    bridge.answer(&id, "CANCEL").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(13);
    assert!(!made.exists());

    let id = bridge.settle(&arguments, 10).await;
    bridge.answer(&id, "approve-session").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0);
    assert_eq!(std::fs::read_to_string(made).unwrap(), "x\nx\n");
}

#[tokio::test]
async fn an_interrupt_refuses_every_parked_request_before_the_turn_ends() {
    let both = |t: Story| t.asks_to_run("touch ../outside/a").asks_to_run("touch ../outside/b");
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.in_parallel(both).says("Went on."))).await;
    let id = bridge.settle("--prompt go", 10).await;
    while bridge.json(&format!("status {id}"), 10).await["pending"][1].is_null() {}

    let record = bridge.json(&format!("interrupt {id}"), 0).await;
    assert_eq!([&record["state"], &record["pending"]], [&json!("interrupted"), &json!([])]);
    let events = bridge.events(&id).await;
    let before_the_end = events.iter().take_while(|event| event["method"] != "turn/completed");
    assert_eq!(before_the_end.filter(|event| event["method"] == "bridge/answered").count(), 2);
    assert_eq!(bridge.real.outside().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn each_policy_mode_decides_its_kind_and_is_on_record() {
    let story = |t: Story| {
        t.then(|t, so_far| {
            let name = so_far.prompt();
            t.asks_to_run(format!("touch {name}.ran")).edits(format!("{name}.edited"), "text")
        })
    };
    let bridge = Bridge::new(RealCodex::builder().every_turn(story)).await;
    let check = async |name: &str, flags: &str, code: i32, modes: [&str; 2]| {
        let id = bridge.settle(&format!("--prompt {name} {flags} {}", bridge.escalation()), code).await;
        let made = ["ran", "edited"].map(|what| bridge.real.workspace().join(format!("{name}.{what}")).exists());
        assert_eq!(made, modes.map(|mode| mode == "approve"), "{flags}");
        let policy = &bridge.stored(&id)["policy"];
        assert_eq!([&policy["exec"], &policy["fileChange"]], modes, "{flags}");
        let decided = modes.iter().filter(|mode| **mode != "ask").count();
        assert_eq!(bridge.logged(&id, "bridge/autoAnswered").await.len(), decided, "{flags}");
    };
    tokio::join!(
        check("a", "", 10, ["ask", "ask"]),
        check("b", "--policy exec=approve --policy fileChange=deny", 0, ["approve", "deny"]),
        check("c", "--auto-approve", 0, ["approve", "approve"]),
        check("d", "--policy filechange=ASK --auto-approve", 10, ["approve", "ask"]),
        check("e", "--auto-deny", 0, ["deny", "deny"]),
    );
}

#[tokio::test]
async fn auto_approve_grants_no_permission_but_a_person_can() {
    let bridge = Bridge::new(RealCodex::builder().feature("request_permissions_tool", true)).await;
    let outside = bridge.real.outside();
    bridge.real.script().turn(|t| t.asks_for_write_access(outside).runs("touch ../outside/made"));
    let id = bridge.settle("--prompt go --auto-approve", 10).await;
    assert_eq!(bridge.stored(&id)["pending"][0]["kind"], "permissions");
    bridge.answer(&id, "accept").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0);
    assert!(outside.join("made").exists());
}

#[tokio::test]
async fn auto_approve_allows_an_mcp_tool_but_leaves_its_form_to_a_person() {
    let real = RealCodex::builder().config(mcp_server("forms")).turn(|t| t.calls_mcp_tool("marks", "form", json!({})));
    let bridge = Bridge::new(real).await;
    let id = bridge.settle("--prompt go --auto-approve", 10).await;
    bridge.run(&format!("status {id}")).await.prints("elicitation: answer the MCP server marks: Which name?");
    bridge.answer(&id, "accept").await.exits(2).complains("requires `name`");
    bridge.answer(&id, r#"{"name": "filled"}"#).await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0);
    assert!(bridge.real.outside().join("filled").exists());
    assert_eq!(bridge.logged(&id, "bridge/autoAnswered").await.len(), 1);
}

#[tokio::test]
async fn a_question_takes_json_or_a_bare_answer_and_one_left_open_is_listed() {
    let ask = |t: Story| t.asks_user("Which region?", ["north", "south"]);
    let real = RealCodex::builder().feature("default_mode_request_user_input", true);
    let bridge = Bridge::new(real.turn(|t| ask(ask(ask(t))).says("Done."))).await;
    let id = bridge.settle("--prompt go --auto-approve", 10).await;
    bridge.run(&format!("status {id}")).await.prints("userInput: answer: Which region?").prints("- south");
    assert_eq!(bridge.stored(&id)["pending"][0]["questions"][0]["id"], "question");

    bridge.answer(&id, r#"{"other": ["north"]}"#).await.exits(2).complains("`question`");
    bridge.answer(&id, r#"{"question": "#).await.exits(2).complains("JSON");
    for answer in [r#"{"question": ["north"]}"#, "-far east", "decline"] {
        bridge.answer(&id, answer).await.exits(0);
    }
    bridge.run(&format!("wait {id}")).await.exits(0).prints("may be asking").prints("unanswered: Which region?");
    let heard = bridge.real.requests().pop().unwrap().call_outputs();
    assert!(heard[0].contains("north") && heard[1].contains("-far east") && !heard[2].contains("decline"), "{heard:?}");
}

#[tokio::test]
async fn a_sub_agent_s_request_that_its_parent_did_not_wait_for_is_reported() {
    let gate = Gate::new();
    let story = |t: Story| t.spawns("kid", |t| t.asks_to_run("touch made")).waits_for(&gate).says("Done.");
    let bridge = Bridge::new(RealCodex::builder().feature("multi_agent_v2", true).turn(story)).await;
    let id = bridge.settle("--prompt go", 10).await;
    gate.open();
    super::harness::until("the run has ended", || bridge.stored(&id)["state"] == "completed").await;
    let ran = bridge.run(&format!("watch {id}")).await;
    ran.exits(0).prints("ADVISORY").prints("no answer to: [sub-agent").prints("touch made");
    assert!(!bridge.real.workspace().join("made").exists());
}

#[tokio::test]
async fn a_blocked_run_can_be_answered_after_the_socket_s_folder_was_removed() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.asks_to_run("true").says("Done."))).await;
    let id = bridge.settle("--prompt go", 10).await;
    std::fs::remove_dir_all(bridge.socket.parent().unwrap()).unwrap();
    bridge.run(&format!("watch {id} --retry-unreachable 30000")).await.exits(10);
    bridge.answer(&id, "accept").await.exits(0);
    bridge.run(&format!("wait {id}")).await.exits(0).prints("Done.");
}

#[tokio::test]
async fn json_output_keeps_the_model_s_text_and_has_no_character_that_a_terminal_acts_on() {
    let text = "é世\u{7f}\u{9b}2J\u{202e}\u{e0041}";
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.says(text))).await;
    let id = bridge.settle("--prompt go", 0).await;
    assert_eq!(bridge.json(&format!("status {id}"), 0).await["finalMessage"], text);
    for arguments in [format!("status {id} --json"), format!("events {id}")] {
        let printed = bridge.run(&arguments).await.exits(0).prints(r"é世\u007f\u009b2J\u202e\udb40\udc41").stdout;
        assert!(!printed.contains('\u{9b}'));
    }
}

#[tokio::test]
async fn a_command_that_only_looks_cut_is_shown_once() {
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.asks_to_run("echo [2 MORE NOT SHOWN]"))).await;
    let blocked = bridge.run("dispatch --prompt go --wait").await.exits(10);
    assert_eq!(blocked.stdout.matches("NOT SHOWN").count(), 1, "{}", blocked.stdout);
}

#[tokio::test]
async fn a_command_that_is_too_long_for_its_summary_is_shown_whole() {
    let command = format!("echo {0}; touch middle; echo {0}", "x".repeat(500));
    let bridge = Bridge::new(RealCodex::builder().turn(|t| t.asks_to_run(command.as_str()))).await;
    bridge.run("dispatch --prompt go --wait").await.exits(10).prints(&command);
}
