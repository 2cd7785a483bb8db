//! The transcripts in `fixtures/transcripts`, and the programs that made them. `docs/testing.md` has the command that
//! records them again.

use std::{env, fs, path::Path, process::Command};

use codex_agent::{
    Client, Event, Status, Tool, policy,
    testing::{RealCodex, Recorder, Replay, Story},
};
use futures::StreamExt;
use serde_json::{Value, json};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/transcripts");

/// `version-1.jsonl` was recorded from this program, so it must not change.
async fn approvals(client: &Client, folder: &Path) {
    let schema = json!({"type": "object", "properties": {}});
    let ticket = Tool::with_schema("ticket", "Reads the ticket.", schema, |_: Value| async { Ok("Add notes.") });
    let session = client.session(folder).tool(ticket).policy(policy::allow_edits_in(folder)).start().await.unwrap();
    let outcome = session.run("Resolve the ticket.").await.unwrap();
    assert_eq!(outcome.text(), "Added the notes.");
    assert_eq!(outcome.changed_files(), [session.cwd().join("notes.txt")]);
    assert!(outcome.denied()[0].request.summary().contains("git push"));
    session.close().await.unwrap();
    let resumed = client.resume(&session.reference()).start().await.unwrap();
    assert_eq!(resumed.run("Thanks.").await.unwrap().text(), "Any time.");
}

async fn isolated(client: &Client, folder: &Path) {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Verdict {
        approve: bool,
    }
    let session = client.session(folder).isolated().start().await.unwrap();
    assert!(session.run("Review it.").output::<Verdict>().await.unwrap().value.approve);
}

async fn interrupt(client: &Client, folder: &Path) {
    let session = client.session(folder).start().await.unwrap();
    let mut run = session.run("Delegate.").start().await.unwrap();
    let mut agents = Vec::new();
    while let Some(event) = run.next().await {
        match event {
            Event::Agent { agent, event, .. } if matches!(*event, Event::Finished(_)) => {
                agents.push(agent.name.clone())
            }
            Event::Text(_) => drop(run.handle().interrupt().await),
            _ => {}
        }
    }
    assert_eq!((run.handle().status(), agents), (Status::Interrupted, vec![Some("scout".to_owned())]));
}

const NAMES: [&str; 3] = ["approvals", "isolated", "interrupt"];

async fn play(name: &str, client: Client, folder: &Path) {
    match name {
        "approvals" | "version-1" => approvals(&client, folder).await,
        "isolated" => isolated(&client, folder).await,
        _ => interrupt(&client, folder).await,
    }
    client.close().await.unwrap();
}

async fn replay(name: &str, replay: Replay) {
    let folder = tempfile::tempdir().unwrap();
    play(name, Client::builder().connect(replay.transport()).await.unwrap(), folder.path()).await;
    replay.verify();
}

#[tokio::test]
async fn real_codex_records_transcripts_that_hold_no_local_path_and_replay() {
    let resolves = |t: Story| {
        t.calls_tool("ticket", json!({})).edits("notes.txt", "Notes.").asks_to_run("git push").says("Added the notes.")
    };
    let delegates =
        |t: Story| t.spawns("scout", |child| child.says("Found it.")).waits_for_agents().starts_saying("So").stalls();
    let real = RealCodex::builder()
        .feature("multi_agent_v2", true)
        .turn_for("Resolve", resolves)
        .turn_for("Thanks.", |t| t.says("Any time."))
        .turn_for("Review", |t| t.runs("pwd").says(r#"{"approve":true}"#))
        .turn_for("Delegate.", delegates);
    let real = real.start().await.unwrap();
    for name in NAMES {
        let recorder = Recorder::new();
        play(name, real.client().record(&recorder).spawn().await.unwrap(), real.workspace()).await;
        let transcript = recorder.transcript();
        for local in [real.root().parent().unwrap(), real.program().parent().unwrap()] {
            assert_eq!(transcript.lines().find(|line| line.contains(local.to_str().unwrap())), None);
        }
        replay(name, Replay::parse(&transcript).unwrap()).await;
        if env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            recorder.save(format!("{FOLDER}/{name}.jsonl")).unwrap();
        }
    }
    real.script().verify();
}

#[tokio::test(start_paused = true)]
async fn the_stored_transcripts_replay() {
    for name in NAMES {
        replay(name, Replay::open(format!("{FOLDER}/{name}.jsonl")).unwrap()).await;
    }
}

/// Users have files like this one. If this fails, change the replay, and never the file.
#[tokio::test(start_paused = true)]
async fn the_stored_transcript_of_version_1_still_replays() {
    replay("version-1", Replay::open(format!("{FOLDER}/version-1.jsonl")).unwrap()).await;
}

#[test]
fn they_replay_with_another_home_and_other_secret_variables() {
    let home = tempfile::tempdir().unwrap();
    let mut tests = Command::new(env::current_exe().unwrap());
    // Here a word of a prompt is taken for a secret.
    let output =
        tests.arg("fixtures::the_stored_").env("HOME", home.path()).env("SOME_TOKEN", "ticket").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("2 passed; 0 failed"), "{report}");
}

#[test]
fn no_stored_transcript_names_a_folder_of_the_machine_that_made_it() {
    for file in fs::read_dir(FOLDER).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        // `/root/scout` is an agent's path.
        let text = text.replace("/root/scout", "");
        for local in ["/home/", "/Users/", "/root/", "/tmp/", "/target/", "scratch-", "node_modules"] {
            assert_eq!(text.lines().find(|line| line.contains(local)), None);
        }
    }
}
