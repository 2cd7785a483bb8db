//! Host tools, called by real Codex.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use codex_agent::{
    Client, ErrorKind, Status, Tool, policy,
    testing::{FakeCodex, RealCodex},
    tool::{HostTool, ToolError, ToolOutput},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Barrier, mpsc};

/// A PNG of one pixel.
const PIXEL: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9b\x55\0\0\0\nIDAT\x78\x9c\x63\x60\0\0\0\x02\0\x01\x48\xaf\xa4\x71\0\0\0\0IEND\xae\x42\x60\x82";

#[derive(Deserialize, JsonSchema)]
struct Amount {
    /// How much to add.
    by: u32,
}

#[derive(Deserialize, JsonSchema)]
struct NoArgs {}

struct Counter(Arc<AtomicU32>);

impl HostTool for Counter {
    const NAME: &'static str = "count";
    const DESCRIPTION: &'static str = "Adds to the counter.";
    type Args = Amount;

    async fn call(&self, Amount { by }: Amount) -> Result<ToolOutput, ToolError> {
        ToolOutput::json(&json!({ "total": self.0.fetch_add(by, Ordering::SeqCst) + by }))
    }
}

fn last_outputs(real: &RealCodex) -> Vec<String> {
    real.requests().last().unwrap().call_outputs()
}

#[tokio::test]
async fn the_model_reads_a_tools_schema_results_and_failures_and_the_run_goes_on() {
    let real = RealCodex::builder().start().await.unwrap();
    real.script().turn(|t| {
        t.calls_tool("count", json!({ "by": 2 }))
            .calls_tool("draw", json!({}))
            .calls_tool("count", json!({ "by": "two" }))
            .calls_tool("parse", json!({ "text": "x" }))
            .calls_tool("panic_early", json!({}))
            .calls_tool("panic_late", json!({}))
            .says("Done.")
    });
    let count = Arc::<AtomicU32>::default();
    let draw = Tool::new("draw", "Draws.", |NoArgs {}| async {
        Ok(ToolOutput::text("a dot").and(ToolOutput::image("image/png", PIXEL)))
    });
    let parse = Tool::with_schema("parse", "Parses.", json!({ "type": "object" }), |args: Value| async move {
        Ok(args["text"].as_str().unwrap_or_default().parse::<u8>()?.to_string())
    });
    let early = Tool::new("panic_early", "", |NoArgs {}| -> std::future::Ready<Result<String, _>> { panic!("secret") });
    let late = Tool::new::<_, String, _>("panic_late", "", |NoArgs {}| async { panic!("secret") });
    let client = real.client().spawn().await.unwrap();
    let tools = [Counter(count.clone()).into(), draw, parse, early, late];
    let session = tools.into_iter().fold(client.session(real.workspace()), |session, tool: Tool| session.tool(tool));
    let outcome = session.start().await.unwrap().run("Go.").await.unwrap();

    assert_eq!((outcome.text(), count.load(Ordering::SeqCst), outcome.failed_items().len()), ("Done.", 2, 4));
    let expected = [
        r#"{"total":2}"#,
        "a dot",
        "invalid arguments: invalid type: string \"two\", expected u32",
        "invalid digit found in string",
        "the tool panicked",
        "the tool panicked",
    ];
    assert_eq!(last_outputs(&real), expected);
    let request = real.requests().pop().unwrap();
    assert!(request.contains("data:image/png;base64,iVBOR"));
    let offered = request.body()["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "count").unwrap();
    assert_eq!(offered["description"], "Adds to the counter.");
    assert_eq!(offered["parameters"]["properties"]["by"]["description"], "How much to add.");
}

#[tokio::test]
async fn a_policy_can_deny_a_registered_tool_and_one_that_abstains_grants_it() {
    let real = RealCodex::builder().every_turn(|t| t.calls_tool("count", json!({ "by": 1 }))).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let cases =
        [(policy::deny_all(), 0, "denied by the application's policy"), (policy::read_only(), 1, r#"{"total":1}"#)];
    for (policy, calls, read) in cases {
        let count = Arc::<AtomicU32>::default();
        let session = client.session(real.workspace()).tool(Tool::from(Counter(count.clone()))).policy(policy);
        session.start().await.unwrap().run("Go.").await.unwrap();
        assert_eq!((count.load(Ordering::SeqCst), last_outputs(&real)), (calls, vec![read.to_owned()]));
    }
}

/// A tool that answers only once two calls are in it.
fn meeting_tool() -> Tool {
    let barrier = Arc::new(Barrier::new(2));
    Tool::new("meet", "Waits for another call.", move |NoArgs {}| {
        let barrier = barrier.clone();
        async move { Ok(barrier.wait().await.is_leader().to_string()) }
    })
}

#[tokio::test]
async fn calls_that_are_open_together_run_concurrently() {
    let fake =
        FakeCodex::new().turn(|t| t.in_parallel(|t| t.calls_tool("meet", json!({})).calls_tool("meet", json!({}))));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.session(".").tool(meeting_tool()).start().await.unwrap();
    let outcome = session.run("Go.").timeout(std::time::Duration::from_secs(60)).await.unwrap();
    assert_eq!((fake.answers().len(), outcome.failed_items().len()), (2, 0));
}

#[tokio::test]
async fn a_call_is_dropped_when_its_run_is_interrupted_and_the_session_goes_on() {
    let real =
        RealCodex::builder().turn(|t| t.calls_tool("hang", json!({}))).turn(|t| t.says("Back.")).start().await.unwrap();
    let (entered, mut calls) = mpsc::unbounded_channel();
    let hang = Tool::new::<_, String, _>("hang", "Never answers.", move |NoArgs {}| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        entered.send(dropped).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).tool(hang).start().await.unwrap();
    let run = session.run("Go.").start().await.unwrap();
    let dropped = calls.recv().await.unwrap();

    assert_eq!(run.handle().interrupt().await.status(), Status::Interrupted);
    let dropped = tokio::time::timeout(std::time::Duration::from_secs(60), dropped).await;
    assert!(dropped.expect("the call was never dropped").is_err());
    assert_eq!(session.run("Again.").await.unwrap().text(), "Back.");
}

#[tokio::test]
async fn a_tool_that_codex_would_refuse_or_hide_fails_before_a_thread_is_started() {
    let fake = FakeCodex::new();
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let named = |name: &str| Tool::new(name, "", |NoArgs {}| async { Ok("") });
    let cases = [
        (named(""), "1 to 128"),
        (named("two words"), "1 to 128"),
        (named(&"a".repeat(129)), "1 to 128"),
        (named("mcp__db"), "reserves"),
        (named("exec_command"), "hidden"),
        (named("fine"), "twice"),
        (Tool::new("bare", "", |text: String| async { Ok(text) }), "must take an object"),
    ];
    for (tool, fault) in cases {
        let error = client.session(".").tool(named("fine")).tool(tool).start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(fault), "{error}");
    }
    assert!(fake.received("thread/start").is_empty());
}

#[tokio::test]
async fn the_name_of_each_tool_that_codex_offers_the_model_is_refused() {
    let real = RealCodex::builder()
        .feature("request_permissions_tool", true)
        .every_turn(|t| t.says("Hi."))
        .start()
        .await
        .unwrap();
    let client = real.client().spawn().await.unwrap();
    client.session(real.workspace()).start().await.unwrap().run("Go.").await.unwrap();
    let request = real.requests().pop().unwrap();
    let offered = request.body()["tools"].as_array().unwrap().iter().filter(|tool| tool["type"] != "namespace");
    let names = Vec::from_iter(offered.filter_map(|tool| tool["name"].as_str()));
    assert!(names.contains(&"apply_patch"), "{names:?}");
    for name in names {
        let start = client.session(real.workspace()).tool(Tool::new(name, "", |NoArgs {}| async { Ok("") })).start();
        assert_eq!(start.await.err().map(|error| error.kind()), Some(ErrorKind::InvalidInput), "{name}");
    }
}

#[tokio::test]
async fn a_handler_learns_its_call_run_session_and_sub_agent() {
    use codex_agent::tool::CallInfo;

    let (sender, calls) = std::sync::mpsc::channel();
    let tool = Tool::with_schema("who", "Tells.", json!({"type": "object"}), move |_: serde_json::Value| {
        let sender = sender.clone();
        async move { Ok(sender.send(CallInfo::current().unwrap()).map(|()| "told")?) }
    });
    let real = codex_agent::testing::RealCodex::builder().turn(|t| t.calls_tool("who", json!({})).says("Done."));
    let (real, session) = crate::runs::open(real, |session| session.tool(tool.clone())).await;
    let outcome = session.run("Ask.").id("job-7").await.unwrap();
    let call = calls.try_recv().unwrap();
    assert_eq!((&*call.session_id, call.run_id.as_deref(), call.agent), (session.id(), Some("job-7"), None));
    assert!(call.turn_id.as_deref() == outcome.turn_id() && real.requests()[1].contains(&call.call_id));

    let fake = codex_agent::testing::FakeCodex::new()
        .turn(|t| t.spawns("helper", |t| t.calls_tool("who", json!({}))).waits_for_agents().says("Done."));
    let client = codex_agent::Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.session(".").tool(tool).start().await.unwrap();
    session.run("Delegate.").id("job-8").await.unwrap();
    let call = calls.try_recv().unwrap();
    assert_eq!((&*call.session_id, call.run_id.as_deref()), (session.id(), Some("job-8")));
    assert_eq!((call.agent.unwrap().name.as_deref(), CallInfo::current()), (Some("helper"), None));
}
