//! The same stories on the fake and on real Codex give the same events and outcomes, in frames that fit the schema.

mod scenarios;

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use codex_agent::{
    Client, Decision, Event, RunBuilder, Session, Status, Tool, Version, policy,
    testing::{FakeCodex, Gate, PINNED_VERSION, RealCodex, RealCodexBuilder, Recorder, Script, Story},
};
use futures::{StreamExt, future::BoxFuture, stream};
use serde_json::{Value, json};

use crate::{
    fake::complaint,
    support::{Auditor, frames, without_nulls},
};

/// Members whose values differ from run to run, or that the fake doesn't imitate.
#[rustfmt::skip]
const UNCOMPARED: [&str; 26] = [
    // Ids and times.
    "id", "itemId", "turnId", "threadId", "parentThreadId", "senderThreadId", "agentThreadId", "callId", "processId",
    "receiverThreadIds", "agentsStates", "clientId", "startedAtMs", "completedAtMs", "durationMs",
    // Codex's guess at what a command does, the rules that it offers to write, and hints for a display.
    "commandActions", "proposedExecpolicyAmendment", "availableDecisions", "tool_params_display",
    // A sub-agent's model, and the wording of errors.
    "model", "reasoningEffort", "message", "additionalDetails",
    // Members that only some versions send.
    "text_elements", "environmentId", "supportedResultFormat",
];

/// An MCP server with one tool, which returns `ok`.
const MCP_SERVER: &str = r#"
while read -r line; do
  id=${line#*\"id\":}; id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"save","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) result='{"content":[{"type":"text","text":"ok"}]}' ;;
    *'"id":'*) result='{}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

struct Scenario {
    name: &'static str,
    /// What both sides must show, so that they can't agree on nothing.
    shows: &'static str,
    story: Teller,
    decision: Decision,
    options: fn(RunBuilder) -> RunBuilder,
    reaction: Reaction,
    /// What to do with the session after the run.
    sequel: Option<Sequel>,
    /// Older versions send other frames here. They must still end the run the same way.
    same_events_since: Version,
    /// Older versions can't play this, and must fail with a message that says so.
    since: Version,
}

type Teller = Box<dyn Fn(Story, &Gate) -> Story + Send + Sync>;
type Sequel = for<'a> fn(&'a mut Side) -> BoxFuture<'a, ()>;

/// What the client does during the run.
#[derive(Clone, Copy)]
enum Reaction {
    None,
    InterruptAtText,
    SteerAtText,
    InterruptWhenParked,
    AllowWhenParked,
    OpenGateAtItem(&'static str),
}

/// One scenario on one player.
struct Side {
    session: Session,
    script: Script,
    /// What happened, by whose events they are. Only within one agent is the order fixed.
    seen: BTreeMap<String, Vec<Value>>,
    gate: Gate,
}

impl Scenario {
    async fn play(&self, client: &Client, script: &Script, workspace: &Path) -> BTreeMap<String, Vec<Value>> {
        let (gate, decision) = (Gate::new(), self.decision.clone());
        script.turn_for(self.name, |t| (self.story)(t, &gate));
        let folder = workspace.join(self.name.replace(' ', "-"));
        // A diff's paths start at the repository, which the fake takes to be the session's folder.
        fs::create_dir_all(folder.join(".git")).unwrap();
        fs::write(folder.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
        fs::write(folder.join("old.txt"), "one\n").unwrap();
        fs::write(folder.join("empty.txt"), "").unwrap();
        let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
        let shout = Tool::with_schema("shout", "Shouts.", schema, |arguments: Value| async move {
            Ok(arguments["text"].as_str().ok_or("no text")?.to_uppercase())
        });
        let policy = policy::from_fn(move |_| std::future::ready(decision.clone()));
        let session = client.session(folder).policy(policy).tool(shout).start().await.unwrap();
        let mut side = Side { session, script: script.clone(), seen: BTreeMap::new(), gate };
        side.follow((self.options)(side.session.run(self.name)), self.reaction).await;
        if let Some(sequel) = self.sequel {
            sequel(&mut side).await;
        }
        side.session.close().await.unwrap();
        side.seen
    }
}

impl Side {
    async fn follow(&mut self, run: RunBuilder, mut reaction: Reaction) {
        let mut run = run.timeout(Duration::from_secs(120)).start().await.unwrap();
        let handle = run.handle();
        while let Some(event) = run.next().await {
            self.note_event(&event);
            match (reaction, &event) {
                (Reaction::InterruptAtText, Event::Text(_)) | (Reaction::InterruptWhenParked, Event::Parked { .. }) => {
                    handle.interrupt().await;
                }
                (Reaction::SteerAtText, Event::Text(_)) => handle.steer("Go left.").await.unwrap(),
                (Reaction::AllowWhenParked, Event::Parked { request, .. }) => {
                    handle.answer(request.id(), Decision::Allow).unwrap();
                }
                (Reaction::OpenGateAtItem(tool), Event::ItemStarted(item)) if json!(item)["tool"] == tool => {
                    self.gate.open()
                }
                _ => continue,
            }
            reaction = Reaction::None;
        }
    }

    fn note_event(&mut self, event: &Event) {
        let (whose, event) = match event {
            Event::Agent { event, .. } => ("sub-agent", &**event),
            own => ("own", own),
        };
        let event = match event {
            // Codex streams only the output that comes late. The item has all of it.
            Event::CommandOutput(_) => return,
            // The fake can't know the hashes of files.
            Event::Diff(diff) => {
                let is_header =
                    |line: &&str| ["index ", "new file", "deleted file"].iter().any(|start| line.starts_with(start));
                let diff = json!({"diff": diff.lines().filter(|line| !is_header(line)).collect::<Vec<_>>()});
                // How often Codex repeats a diff varies.
                if self.seen[whose].contains(&diff) {
                    return;
                }
                diff
            }
            // An interrupt races with the end of the model's response, which brings the usage.
            Event::Finished(outcome) if outcome.status() == Status::Interrupted => {
                self.seen.entry(whose.into()).or_default().retain(|event| event["type"] != "usage");
                let mut end = json!(event);
                end["data"]["usage"].take();
                end["data"]["usageByModel"].take();
                end
            }
            event => json!(event),
        };
        self.note(whose, event);
    }

    fn note(&mut self, whose: &str, value: Value) {
        self.seen.entry(whose.into()).or_default().push(comparable(without_nulls(&value)));
    }
}

fn comparable(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(comparable).collect(),
        Value::Object(members) => {
            let compared = members.into_iter().filter(|(key, _)| !UNCOMPARED.contains(&key.as_str()));
            compared.map(|(key, member)| (key, comparable(member))).collect()
        }
        // Real Codex runs a command in the user's own shell.
        Value::String(text) => match text.split_once("sh -c ") {
            Some((shell, line)) if shell.starts_with('/') => line.into(),
            _ => text.into(),
        },
        other => other,
    }
}

/// Plays every scenario on one Codex process and on one fake, and lists all that differs or breaks the schema.
async fn conform(real: RealCodexBuilder, scenarios: Vec<Scenario>) {
    let (real, fake) = (real.start().await.unwrap(), FakeCodex::new());
    // Without this file, an approved command makes and removes a stand-in for it, which trips the other sandboxes.
    fs::write(real.codex_home().join("auth.json"), "{}").unwrap();
    let recorders = [Recorder::new(), Recorder::new()];
    let on_real = real.client().record(&recorders[0]).spawn().await.unwrap();
    let on_fake = Client::builder().record(&recorders[1]).connect(fake.transport()).await.unwrap();
    let version = on_real.version().unwrap();
    let (playable, too_new): (Vec<_>, Vec<_>) = scenarios.iter().partition(|scenario| scenario.since <= version);

    let compare = async |scenario: &Scenario| {
        let mut sides = [
            scenario.play(&on_fake, fake.script(), real.workspace()).await,
            scenario.play(&on_real, real.script(), real.workspace()).await,
        ];
        if !json!(sides[0]).to_string().contains(scenario.shows) {
            return Some(format!("\"{}\" does not show {}\n    {}", scenario.name, scenario.shows, json!(sides[0])));
        }
        if version < scenario.same_events_since {
            for seen in sides.iter_mut().flat_map(BTreeMap::values_mut) {
                seen.retain(|event| event["type"] == "finished");
                seen.iter_mut().for_each(|end| *end = json!([end["data"]["status"], end["data"]["text"]]));
            }
        }
        let [fake, real] = sides.map(|seen| seen.into_values().flatten().collect::<Vec<_>>());
        let at = (0..fake.len().max(real.len())).find(|at| fake.get(*at) != real.get(*at))?;
        let from_there = |events: &[Value]| json!(events.iter().skip(at).take(2).collect::<Vec<_>>());
        Some(format!(
            "\"{}\" at event {at}\n    fake: {}\n    real: {}",
            scenario.name,
            from_there(&fake),
            from_there(&real)
        ))
    };
    let differences: Vec<_> = stream::iter(playable).map(compare).buffered(3).collect().await;
    let mut faults: Vec<_> = differences.into_iter().flatten().collect();
    on_real.close().await.unwrap();
    on_fake.close().await.unwrap();

    let mut auditor = Auditor::new(real.version());
    faults.extend(auditor.faults(&frames(&recorders[0].transcript())).iter().map(|fault| format!("real: {fault}")));
    if real.version() != PINNED_VERSION {
        auditor = Auditor::new(PINNED_VERSION);
    }
    faults.extend(auditor.faults(&frames(&recorders[1].transcript())).iter().map(|fault| format!("fake: {fault}")));
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(30)].join("\n"));
    real.script().verify();
    fake.script().verify();

    for scenario in too_new {
        let client = real.client().spawn().await.unwrap();
        let seen = scenario.play(&client, real.script(), real.workspace()).await;
        assert_eq!(seen["own"].last().unwrap()["data"]["status"], "failed");
        assert!(complaint(|| real.script().verify()).contains("needs Codex"));
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn the_fake_and_real_codex_agree_on_messages_calls_failures_and_lifecycle() {
    let real =
        RealCodex::builder().feature("request_permissions_tool", true).feature("default_mode_request_user_input", true);
    conform(real, scenarios::with_the_default_model()).await;
}

#[tokio::test]
async fn the_fake_and_real_codex_agree_on_retries_mcp_tools_and_named_agents() {
    let mcp = format!("[mcp_servers.notes]\ncommand = \"sh\"\nargs = {}\nrequired = true", json!(["-c", MCP_SERVER]));
    let real = RealCodex::builder().feature("multi_agent_v2", true).stream_retries(1).config(mcp);
    conform(real, scenarios::with_more_features()).await;
}

#[test]
fn the_audit_finds_invalid_unknown_and_undecodable_frames() {
    let mut auditor = Auditor::new(PINNED_VERSION);
    let mut faults = |from_client, frame: Value| auditor.faults(&[(from_client, frame)]).join("\n");
    let status =
        |status: Value| json!({"method": "thread/status/changed", "params": {"threadId": "t", "status": status}});
    assert_eq!(faults(false, status(json!({"type": "idle"}))), "");
    assert!(faults(false, status(json!({"type": "idle", "mood": "calm"}))).contains("something unknown"));
    assert!(faults(false, status(json!({"type": "dreaming"}))).contains("not a valid ServerNotification"));
    assert!(faults(false, status(json!(7))).contains("does not decode"));
    let without_turn = json!({"id": 1, "method": "turn/interrupt", "params": {"threadId": "t"}});
    assert!(faults(true, without_turn).contains("not a valid ClientRequest"));
}
