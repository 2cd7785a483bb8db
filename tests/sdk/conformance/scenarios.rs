//! The stories that are played on both sides.

use codex_agent::{
    Approval, Decision, Review, RunBuilder, Sandbox, Version,
    testing::{Edit, Exec, Failure, Gate, Story},
};
use futures::FutureExt;
use serde_json::json;

use super::{Reaction, Scenario, Sequel, Side};

const OLDEST: Version = Version::new(0, 152, 0);
const V166: Version = Version::new(0, 166, 0);
const V177: Version = Version::new(0, 177, 0);

fn scenario(
    name: &'static str,
    shows: &'static str,
    story: impl Fn(Story) -> Story + Send + Sync + 'static,
) -> Scenario {
    gated(name, shows, move |t, _| story(t))
}

fn gated(
    name: &'static str,
    shows: &'static str,
    story: impl Fn(Story, &Gate) -> Story + Send + Sync + 'static,
) -> Scenario {
    Scenario {
        name,
        shows,
        story: Box::new(story),
        decision: Decision::Allow,
        options: |run| run,
        reaction: Reaction::None,
        sequel: None,
        same_events_since: OLDEST,
        since: OLDEST,
    }
}

impl Scenario {
    fn deciding(self, decision: Decision) -> Self {
        Self { decision, ..self }
    }

    fn with(self, options: fn(RunBuilder) -> RunBuilder) -> Self {
        Self { options, ..self }
    }

    fn reacting(self, reaction: Reaction) -> Self {
        Self { reaction, ..self }
    }

    fn and_then(self, sequel: Sequel) -> Self {
        Self { sequel: Some(sequel), ..self }
    }

    fn differing_before(self, same_events_since: Version) -> Self {
        Self { same_events_since, ..self }
    }
}

/// Says whether the last call was allowed, which shows that both sides judge that alike.
fn reports(t: Story) -> Story {
    t.if_allowed(|t| t.says("went ahead"), |t| t.says("held back"))
}

pub(super) fn with_the_default_model() -> Vec<Scenario> {
    [messages(), commands(), patches(), questions_and_tools(), failures(), lifecycle()].into_iter().flatten().collect()
}

fn messages() -> Vec<Scenario> {
    vec![
        scenario("a message in chunks", r#""text":"Hello, wörld""#, |t| t.says_in_chunks(["Hel", "lo, ", "wörld"])),
        scenario("commentary around the answer", "finalAnswer", |t| {
            t.comments("Looking.").answers("42").comments("Bye.")
        }),
        scenario("no message at all", r#""status":"completed""#, |t| t),
        scenario("reasoning a plan and a search", "webSearch", |t| {
            t.thinks("Hmm.").plans(["Look", "Fix", "Test"], 1).searches_web("rust").says("Done.")
        }),
        scenario("usage", r#""totalTokens":1237"#, |t| {
            t.says("A").reports_usage(1000, 200).says("B").reports_usage(30, 7)
        }),
    ]
}

fn commands() -> Vec<Scenario> {
    // It writes nothing: on 0.152 an approved command stays in the sandbox.
    let asks = |t: Story| reports(t.asks_to_run(Exec::new("true").because("To be sure.")));
    vec![
        scenario("a command in the sandbox", r#""aggregatedOutput":"one\n""#, |t| {
            let read = Exec::new("cat old.txt").prints("one\n");
            t.runs(read).then(|t, so_far| t.says(so_far.answer().ends_with("one\n").to_string()))
        }),
        scenario("a command that fails", r#""exitCode":3"#, |t| {
            reports(t.runs(Exec::new("exit 3").exits(3).in_dir("..")))
        }),
        scenario("an allowed escalation", "went ahead", asks),
        scenario("a denied escalation", "held back", asks).deciding(Decision::Deny),
        scenario("a cancelled escalation", "interrupted", asks).deciding(Decision::Cancel),
        scenario("an escalation that is never asked", "held back", asks).with(|run| run.approval(Approval::Never)),
        scenario("a parked escalation", "blocked", asks).deciding(Decision::Ask).reacting(Reaction::AllowWhenParked),
        scenario("an escalation allowed for the session", "allowForSession", move |t| asks(asks(t)))
            .deciding(Decision::AllowForSession),
        scenario("an untrusted command", "requested", |t| reports(t.runs("true")))
            .with(|run| run.approval(Approval::Untrusted)),
    ]
}

fn patches() -> Vec<Scenario> {
    let add = |t: Story| reports(t.asks_to_edit("new.txt", "one\ntwo"));
    vec![
        scenario("an allowed patch", "+two", add),
        scenario("a denied patch", "declined", add).deciding(Decision::Deny),
        scenario("a patch that is never asked", "held back", add).with(|run| run.approval(Approval::Never)),
        scenario("a patch in a writable workspace", "move_path", |t| {
            reports(t.patches([Edit::rename("old.txt", "renamed.txt", "one", "uno"), Edit::add("a.txt", "a")]))
        })
        .with(|run| run.sandbox(Sandbox::WorkspaceWrite)),
        scenario("a patch outside a writable workspace", "held back", |t| {
            reports(t.patches([Edit::add("../../outside/x.txt", "x"), Edit::delete("empty.txt")]))
        })
        .with(|run| run.sandbox(Sandbox::WorkspaceWrite))
        .deciding(Decision::Deny),
    ]
}

fn questions_and_tools() -> Vec<Scenario> {
    let asks = |t: Story| {
        reports(t.asks_user("Which?", ["Red", "Blue"]))
            .then(|t, so_far| t.says(so_far.answer().contains("Blue").to_string()))
    };
    let repeats_result = |t: Story| t.then(|t, so_far| t.says(so_far.answer()));
    vec![
        scenario("granted network access", "went ahead", |t| reports(t.asks_for_network())),
        scenario("denied write access", "held back", |t| reports(t.asks_for_write_access("/srv")))
            .deciding(Decision::Deny),
        scenario("an answered question", r#""text":"true""#, asks).deciding(Decision::answers([("question", "Blue")])),
        scenario("an unanswered question", "held back", asks).deciding(Decision::Deny),
        scenario("a host tool", r#""text":"HI""#, move |t| {
            repeats_result(t.calls_tool("shout", json!({"text": "hi"})))
        }),
        scenario("a host tool that fails", "no text", move |t| repeats_result(t.calls_tool("shout", json!({})))),
    ]
}

fn failures() -> Vec<Scenario> {
    let fails = |name, shows, failure: Failure| scenario(name, shows, move |t| t.fails(failure.clone()));
    vec![
        fails("refused credentials", "signIn", Failure::Status(401)),
        fails("a bad request", "badRequest", Failure::Status(400)),
        fails("a rate limit", "rateLimit", Failure::Status(429)),
        fails("a provider fault", "provider", Failure::Status(500)),
        fails("a bad gateway", "provider", Failure::Status(502)),
        fails("a used-up quota", "usageLimit", Failure::UsageLimit),
        fails("an overflowing context", "contextOverflow", Failure::ContextOverflow),
        fails("an overloaded provider", r#""status":"failed""#, Failure::Overloaded),
        fails("a failure without a code", "turnFailed", Failure::Other("Odd.".into())),
        scenario("a cut stream", "abandoned", |t| t.runs("true").starts_saying("Half").fails(Failure::CutStream)),
    ]
}

fn lifecycle() -> Vec<Scenario> {
    vec![
        scenario("an interrupt in a message", "abandoned", |t| t.starts_saying("Half").stalls())
            .reacting(Reaction::InterruptAtText),
        scenario("an interrupt at a request", "withdrawn", |t| t.asks_to_run("touch made"))
            .deciding(Decision::Ask)
            .reacting(Reaction::InterruptWhenParked)
            .differing_before(V177),
        scenario("a steer", "Heard: Go left.", |t| {
            t.starts_saying("Going")
                .waits_for_steer()
                .then(|t, so_far| t.says(format!("Heard: {}", so_far.steer().unwrap())))
        })
        .reacting(Reaction::SteerAtText),
        gated("a sub-agent of the first form", "From the child.", |t, gate| {
            t.spawns_v1("Look around.", |child| child.waits_for(gate).says("From the child."))
                .waits_for_agents()
                .says("Done.")
        })
        .reacting(Reaction::OpenGateAtItem("wait")),
        scenario("a second turn a review and a compaction", "contextCompaction", |t| t.says("First."))
            .differing_before(V166)
            .and_then(|side| {
                async {
                    side.script
                        .turn_for("Again.", |t| t.says("Second."))
                        .turn_for("Look hard.", |t| t.says("No findings."));
                    side.follow(side.session.run("Again."), Reaction::None).await;
                    side.follow(side.session.review(Review::Instructions("Look hard.".into())), Reaction::None).await;
                    side.follow(side.session.compact(), Reaction::None).await;
                }
                .boxed()
            }),
        scenario("a fork a resume and the list of threads", "threadNotFound", |t| t.says("First."))
            .and_then(|side| forks_resumes_and_lists(side).boxed()),
    ]
}

async fn forks_resumes_and_lists(side: &mut Side) {
    let (client, source) = (side.session.client().clone(), side.session.reference());
    let fork = client.fork(&source).start().await.unwrap();
    side.session.close().await.unwrap();
    let resumed = client.resume(&source).start().await.unwrap();
    for session in [&fork, &resumed] {
        side.script.turn_for("Once more.", |t| t.says("Second."));
        side.follow(session.run("Once more."), Reaction::None).await;
        let page = client.request_raw("thread/turns/list", json!({"threadId": session.id()})).await.unwrap();
        side.note("own", page["data"].as_array().unwrap().iter().map(|turn| turn["items"].clone()).collect());
    }
    client.request_raw("thread/name/set", json!({"threadId": resumed.id(), "name": "Named"})).await.unwrap();
    client.request_raw("thread/archive", json!({"threadId": fork.id()})).await.unwrap();
    for archived in [false, true] {
        let page = client.request_raw("thread/list", json!({"cwd": source.cwd(), "archived": archived})).await.unwrap();
        let threads = page["data"].as_array().unwrap().iter();
        side.note("own", threads.map(|thread| json!([thread["id"] == resumed.id(), thread["name"]])).collect());
    }
    let unused = client.session(source.cwd()).start().await.unwrap();
    side.note("own", json!(client.fork(&unused.reference()).start().await.unwrap_err().kind()));
}

pub(super) fn with_more_features() -> Vec<Scenario> {
    let saves = |t: Story| reports(t.calls_mcp_tool("notes", "save", json!({"note": "hi"})));
    let in_passing =
        scenario("a question in passing", "Which?", |t| t.asks_in_passing("Which?", ["A", "B"]).says("Going on."));
    vec![
        scenario("a retried stream", "retrying", |t| t.starts_saying("Half").retries().says("Whole.")),
        scenario("an allowed MCP tool", "went ahead", saves).differing_before(V177),
        scenario("a denied MCP tool", "held back", saves).deciding(Decision::Deny).differing_before(V177),
        Scenario { since: V177, ..in_passing.with(|run| run.model("gpt-6.3-astra")) },
        gated("a sub-agent that asks", "held back", |t, gate| {
            t.spawns("scout", |child| reports(child.waits_for(gate).asks_to_run("touch made")))
                .waits_for_agents()
                .says("Done.")
        })
        .deciding(Decision::Deny)
        .reacting(Reaction::OpenGateAtItem("wait")),
    ]
}
