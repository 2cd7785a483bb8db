//! Recording a conversation, and playing it again.

mod fixtures;

use std::{path::Path, time::Duration};

use codex_agent::{
    Client, Decision, ErrorKind, Result, Sandbox, Transport, policy,
    testing::{FakeCodex, Recorder, Replay, Story},
};
use serde_json::{Value, json};

use crate::fake::complaint;

/// An application, and what can change about it.
#[derive(Clone)]
struct App {
    prompt: &'static str,
    sandbox: Sandbox,
    decision: Decision,
}

const APP: App = App { prompt: "Build it.", sandbox: Sandbox::ReadOnly, decision: Decision::Allow };

impl App {
    /// Runs in a new folder each time, which it shows as `HERE`.
    async fn run(&self, transport: Transport) -> Result<String> {
        let (folder, decision) = (tempfile::tempdir().unwrap(), self.decision.clone());
        let client = Client::builder().connect(transport).await?;
        let policy = policy::from_fn(move |_| std::future::ready(decision.clone()));
        let session = client.session(&folder).sandbox(self.sandbox).policy(policy).start().await?;
        let outcome = session.run(self.prompt).await?;
        client.close().await?;
        Ok(format!("{} {:?}", outcome.text(), outcome.changed_files()).replace(session.cwd().to_str().unwrap(), "HERE"))
    }

    async fn record(&self, recorder: Recorder, story: impl FnOnce(Story) -> Story) -> String {
        self.run(recorder.wrap(FakeCodex::new().turn(story).transport())).await.unwrap();
        recorder.transcript()
    }

    async fn replay(&self, transcript: &str) -> Result<String> {
        let replay = Replay::parse(transcript)?;
        let result = self.run(replay.transport()).await?;
        replay.verify();
        Ok(result)
    }
}

const RESULT: &str = r#"Built. ["HERE/out.txt"]"#;

async fn transcript() -> String {
    APP.record(Recorder::new(), |t| t.edits("out.txt", "x").says("Built.")).await
}

fn line_with(transcript: &str, part: &str) -> usize {
    transcript.lines().position(|line| line.contains(part)).unwrap() + 1
}

/// Changes the transcript's frames, and leaves out those that become null.
fn edited(transcript: &str, mut edit: impl FnMut(bool, &mut Value)) -> String {
    let lines = transcript.lines().filter_map(|line| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        let from_client = entry["from"] == "client";
        entry.get_mut("frame").into_iter().for_each(|frame| edit(from_client, frame));
        (entry.get("frame") != Some(&Value::Null)).then(|| format!("{entry}\n"))
    });
    lines.collect()
}

#[tokio::test(start_paused = true)]
async fn a_saved_transcript_names_its_version_and_replays_in_another_folder() {
    let (recorder, folder) = (Recorder::new(), tempfile::tempdir().unwrap());
    let transcript = APP.record(recorder.clone(), |t| t.edits("out.txt", "x").says("Built.")).await;
    assert!(transcript.starts_with(r#"{"format":"codex-agent-transcript","version":1,"#), "{transcript}");
    let file = folder.path().join("new földer/turn.jsonl");
    recorder.save(&file).unwrap();
    let replay = Replay::open(&file).unwrap();
    for _ in 0..2 {
        assert_eq!(APP.run(replay.transport()).await.unwrap(), RESULT);
        replay.verify();
    }
}

#[tokio::test(start_paused = true)]
async fn crlf_a_bom_and_blank_lines_change_nothing() {
    let mangled = format!("\u{feff}\r\n{}", transcript().await.trim_end().replace('\n', "\r\n \r\n\n"));
    assert_eq!(APP.replay(&mangled).await.unwrap(), RESULT);
}

#[tokio::test(start_paused = true)]
async fn a_torn_foreign_or_newer_file_is_refused_with_its_line_or_version() {
    let whole = transcript().await;
    let last = whole.lines().count();
    let cases = [
        (whole[..whole.len() - 9].to_owned(), format!("line {last} is torn")),
        (format!("\n\n{}", &whole[..whole.len() - 9]), format!("line {} is torn", last + 2)),
        (format!("{whole}{{\"from\":\"codex\"}}"), format!("line {} has no frame", last + 1)),
        (whole.replacen("\"version\":1", "\"version\":2", 1), "is version 2".into()),
        ("[1]".into(), "line 1 is not a transcript's header".into()),
        (" \n".into(), "it is empty".into()),
    ];
    for (text, why) in cases {
        let error = Replay::parse(&text).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(&why), "{why}: {error}");
    }
    assert!(Replay::open("no/such.jsonl").unwrap_err().to_string().contains("no/such.jsonl"));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_departs_gets_the_line_and_the_difference_at_once() {
    let transcript = transcript().await;
    let cases = [
        (App { prompt: "Ship it.", ..APP }, "\"turn/start", r#"input[0].text: recorded "Build it.", sent "Ship it.""#),
        (App { decision: Decision::Deny, ..APP }, "\"accept\"}", r#"decision: recorded "accept", sent "decline""#),
        (App { sandbox: Sandbox::WorkspaceWrite, ..APP }, "\"turn/start", "workspaceWrite"),
    ];
    for (app, line, difference) in cases {
        let (replay, start) = (Replay::parse(&transcript).unwrap(), tokio::time::Instant::now());
        let error = app.run(replay.transport()).await.unwrap_err().to_string();
        let place = format!("at line {}", line_with(&transcript, line));
        for told in [error, complaint(|| replay.verify())] {
            assert!(told.contains(&place) && told.contains(difference), "{place}, {difference}: {told}");
        }
        assert!(start.elapsed() < Duration::from_secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_short_skips_ahead_or_goes_on_is_told() {
    let replay = Replay::parse(&transcript().await).unwrap();
    assert!(complaint(|| replay.verify()).contains("no client has connected"));
    let connect = async || Client::builder().connect(replay.transport()).await.unwrap();
    connect().await.close().await.unwrap();
    assert!(complaint(|| replay.verify()).contains("it did not send"));

    for method in ["fs/remove", "model/list"] {
        let error = connect().await.request_raw(method, json!({})).await.unwrap_err().to_string();
        assert!(error.contains("did not send thread/start") && error.contains(&format!("it sent {method}")), "{error}");
    }

    let recorder = Recorder::new();
    let fake = FakeCodex::new().replies("one", json!(1)).replies("two", json!(2));
    let client = Client::builder().record(&recorder).connect(fake.transport()).await.unwrap();
    for method in ["one", "two"] {
        client.request_raw(method, Value::Null).await.unwrap();
    }
    let replay = Replay::parse(&recorder.transcript()).unwrap();
    let client = Client::builder().connect(replay.transport()).await.unwrap();
    let error = client.request_raw("two", Value::Null).await.unwrap_err();
    assert!(error.to_string().contains("it did not send one"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_transcript_from_a_release_that_set_sessions_up_differently_replays() {
    let mut account_call = Value::Null;
    let older = edited(&transcript().await, |from_client, frame| match frame["method"].as_str() {
        Some("initialize") => frame["params"] = json!({"clientInfo": {"name": "old", "version": "0.0.1"}}),
        Some("thread/start") => {
            frame["params"]["config"]["features.since_removed"] = true.into();
            frame["params"]["config"]["allow_login_shell"].take();
            frame["params"]["serviceName"] = "old".into();
        }
        // It made a look-up that this release does not, and lacks one that this release makes.
        Some("hooks/list") => frame["method"] = "plugin/list".into(),
        Some("account/read") => account_call = frame.take()["id"].take(),
        None if !from_client && frame["id"] == account_call => *frame = Value::Null,
        _ => {}
    });
    assert!(older.contains("plugin/list") && !older.contains("requiresOpenaiAuth"));
    assert_eq!(APP.replay(&older).await.unwrap(), RESULT);
}

#[tokio::test(start_paused = true)]
async fn look_ups_get_the_reply_of_their_time_and_sessions_may_start_in_another_order() {
    async fn app(client: Client, folders: [&Path; 2], reversed: bool) -> Vec<usize> {
        let count =
            async || client.request_raw("thread/list", json!({})).await.unwrap()["data"].as_array().unwrap().len();
        let mut counts = vec![count().await];
        // The folders get their names in the order that they are first seen.
        for folder in folders {
            client.request_raw("hooks/list", json!({"cwds": [folder]})).await.unwrap();
        }
        let start = |at: usize| client.session(folders[at]).start();
        let (first, _second) = if reversed {
            let (second, first) = tokio::join!(start(1), start(0));
            (first.unwrap(), second.unwrap())
        } else {
            tokio::try_join!(start(0), start(1)).unwrap()
        };
        first.run("Go.").await.unwrap();
        counts.extend([count().await, count().await]);
        counts
    }
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let folders = [folders[0].path(), folders[1].path()];
    let (recorder, fake) = (Recorder::new(), FakeCodex::new().turn(|t| t));
    let client = Client::builder().record(&recorder).connect(fake.transport()).await.unwrap();
    assert_eq!(app(client, folders, false).await, [0, 1, 1]);
    let replay = Replay::parse(&recorder.transcript()).unwrap();
    assert_eq!(app(Client::builder().connect(replay.transport()).await.unwrap(), folders, true).await, [0, 1, 1]);
    replay.verify();
}

#[tokio::test(start_paused = true)]
async fn a_named_secret_and_path_are_scrubbed_and_a_replay_takes_its_own() {
    let recorder = Recorder::new().secret("hunter2").path("data", "/srv/data").unwrap();
    let app = App { prompt: "Log in with hunter2, and read /srv/data/a.", ..APP };
    let transcript = app.record(recorder, |t| t.says("hunter2 opens /srv/data, not /srv/database or {{data}}.")).await;
    assert!(!transcript.contains("hunter2") && !transcript.contains("/srv/data/"), "{transcript}");

    let replay = Replay::parse(&transcript).unwrap().path("data", "/mnt/d").unwrap();
    let app = App { prompt: "Log in with dummy, and read /mnt/d/a.", ..APP };
    assert_eq!(
        app.run(replay.transport()).await.unwrap(),
        "[redacted] opens /mnt/d, not /srv/database or {{data}}. []"
    );
    let app = App { prompt: "Log in with dummy, and wipe /mnt/d/a.", ..APP };
    app.run(replay.transport()).await.unwrap_err();
    assert_eq!(Recorder::new().path("Bad Name", "/srv").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test(start_paused = true)]
async fn keys_accounts_variables_and_secret_answers_are_scrubbed_unasked() {
    let question = json!({
        "threadId": "$THREAD", "turnId": "$TURN", "itemId": "i", "isBlocking": true,
        "questions": [{"id": "pin", "header": "PIN", "question": "PIN?", "isSecret": true, "isOther": true}],
    });
    let account = json!({"type": "chatgpt", "email": "private@example.com", "planType": "plus"});
    let config = json!({
        "projects": {"/srv/private-project": {"trust_level": "trusted"}},
        "mcp_servers": {"a": {"env": {"DSN": "private-dsn"}, "http_headers": {"X-Auth": "private-header"}}},
    });
    let fake = FakeCodex::new()
        .replies("account/read", json!({"account": account, "requiresOpenaiAuth": true}))
        .replies("config/read", json!({"config": config, "origins": {}}))
        .turn(|t| t.asks("item/tool/requestUserInput", question).says("I saw sk-private-key and private-pin."));
    let recorder = Recorder::new();
    let client = Client::builder().record(&recorder).connect(fake.transport()).await.unwrap();
    client.request_raw("account/login/start", json!({"type": "apiKey", "apiKey": "sk-private-key"})).await.unwrap();
    let session = client.session(".").config("shell_environment_policy.set.DATABASE_URL", "private-url");
    let session = session.policy(policy::from_fn(|_| async { Decision::answers([("pin", "private-pin")]) }));
    session.start().await.unwrap().run("Go.").await.unwrap();

    let transcript = recorder.transcript();
    assert!(fake.answers()[0].allowed() && transcript.contains("I saw {{secret}} and {{secret}}."), "{transcript}");
    let leaks: Vec<_> = transcript.lines().filter(|line| line.contains("private")).collect();
    assert!(leaks.is_empty() && !transcript.contains(env!("CARGO_MANIFEST_DIR")), "{leaks:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_transcript_that_was_recorded_with_an_api_key_replays_without_one() {
    let (recorder, fake) = (Recorder::new(), FakeCodex::new().turn(|t| t.says("Done.")));
    let client = Client::builder().api_key("sk-dummy").record(&recorder).connect(fake.transport()).await.unwrap();
    client.session(".").start().await.unwrap().run(APP.prompt).await.unwrap();
    let transcript = recorder.transcript();
    assert!(transcript.contains(r#""apiKey":"{{secret}}""#));
    assert_eq!(APP.replay(&transcript).await.unwrap(), "Done. []");
}

#[tokio::test(start_paused = true)]
async fn a_line_that_is_not_json_and_a_lost_connection_replay_too() {
    let (recorder, fake) = (Recorder::new(), FakeCodex::new().turn(|t| t.sends("garbage").disconnects()));
    let recorded = APP.run(recorder.wrap(fake.transport())).await.unwrap_err();
    let transcript = recorder.transcript();
    assert!(transcript.ends_with("{\"from\":\"codex\",\"text\":\"garbage\"}\n{\"from\":\"codex\",\"closed\":true}\n"));
    assert_eq!(APP.replay(&transcript).await.unwrap_err().to_string(), recorded.to_string());
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_container_s_short_path_is_not_found_inside_another_path() {
    let recorder = Recorder::new().path("project", "/app").unwrap();
    let app = App { prompt: "Fix src/app.rs.", ..APP };
    let transcript = app.record(recorder, |t| t.says("Fixed /app/src/app.rs.")).await;

    let replay = Replay::parse(&transcript).unwrap().path("project", "/srv/mine").unwrap();
    assert_eq!(app.run(replay.transport()).await.unwrap(), "Fixed /srv/mine/src/app.rs. []");
}
