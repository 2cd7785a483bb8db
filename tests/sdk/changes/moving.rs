//! A conversation moves to another Codex home.

use std::{fs, time::Duration};

use codex_agent::{
    Client, ErrorKind, Sandbox, Session,
    testing::{Failure, FakeCodex, Gate, RealCodex, Story},
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    Desk,
    on_codex::{codex, seen, turn},
    shell, tree, turns,
};
use crate::hostile::OLDEST;

const WORDS: [&str; 5] = ["Alpha", "Bravo", "Charlie", "Delta", "Echo"];

async fn arrive(real: &RealCodex, client: &Client, bundle: &[u8]) -> Session {
    let reference = client.import(bundle).await.unwrap();
    client.resume(&reference).cwd(real.workspace()).start().await.unwrap()
}

/// Gives the sub-agent `kid` more work, and waits until it has done it.
async fn follow_up(real: &RealCodex, session: &Session, work: impl FnOnce(Story) -> Story) {
    let (task, done) = (json!({"target": "kid", "message": "More."}), Gate::new());
    real.script().turn(|t| t.calls_raw("collaboration.followup_task", task).waits_for(&done).says("Asked."));
    let reached = Gate::new();
    real.script().turn(|kid| work(kid).waits_for(&reached).says("Done."));
    let run = session.run("Ask the kid.").start().await.unwrap();
    timeout(Duration::from_secs(60), reached.reached()).await.expect("the sub-agent was not reached");
    [reached, done].iter().for_each(Gate::open);
    run.await.unwrap();
}

async fn moves(from: Option<&str>, to: Option<&str>) {
    let ((here, client), (there, other)) = tokio::join!(codex(from), codex(to));
    let session = client.session(here.workspace()).checkpoints().start().await.unwrap();
    turn(&here, &session, "Alpha", |t| t.says("Done.")).await;
    turn(&here, &session, "Bravo", |t| t.says("Done.")).await;
    session.undo().await.unwrap();
    let last = turn(&here, &session, "Charlie", |t| t.says("Done.")).await;
    turn(&here, &session, "Delta", |t| t.says("Done.")).await;
    let fork = client.fork(&session.reference()).at_turn(last).start().await.unwrap();
    turn(&here, &fork, "Echo", |t| t.spawns("kid", |kid| kid.says("Kid's answer.")).waits_for_agents().says("Done."))
        .await;
    client.rename_thread(fork.id(), "The parser").await.unwrap();
    let bundle = fork.export().await.unwrap();
    let text = String::from_utf8_lossy(&bundle);
    assert!(!text.contains("Bravo") && !text.contains("Delta"));

    let moved = arrive(&there, &other, &bundle).await;
    turn(&there, &moved, "Go on.", |t| t.says("Foxtrot")).await;
    assert_eq!(seen(&there, &WORDS), ["Alpha", "Charlie", "Echo"]);
    assert_eq!(turns(&moved).await, 4);
    assert_eq!(other.thread(moved.id()).await.unwrap().name.as_deref(), Some("The parser"));
    follow_up(&there, &moved, |kid| kid).await;
    assert!(
        there.requests().iter().any(|request| request.thread_id() != moved.id() && request.contains("Kid's answer."))
    );

    let back = moved.export().await.unwrap();
    moved.close().await.unwrap();
    assert_eq!(other.import(&bundle).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(client.import(&back).await.unwrap_err().kind(), ErrorKind::Busy);
    fork.close().await.unwrap();

    // It has all of the conversation, under a header that Codex refuses.
    let mut junk: Value = serde_json::from_slice(&back).unwrap();
    let (header, records) = junk["threads"][0].as_str().unwrap().split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    header["payload"].as_object_mut().unwrap().retain(|key, _| key == "id" || key == "timestamp");
    junk["threads"][0] = format!("{header}\n{records}").into();
    client.import(junk.to_string().as_bytes()).await.unwrap_err();
    let kept = client.resume(&fork.reference()).start().await.unwrap();
    assert_eq!(turns(&kept).await, 3);
    assert_eq!(client.thread(kept.id()).await.unwrap().name.as_deref(), Some("The parser"));
    assert!(serde_json::from_slice::<Value>(&kept.export().await.unwrap()).unwrap()["threads"][1].is_string());
    kept.close().await.unwrap();

    let home_again = arrive(&here, &client, &back).await;
    turn(&here, &home_again, "Go on.", |t| t.says("Done.")).await;
    assert_eq!(seen(&here, &["Alpha", "Bravo", "Echo", "Foxtrot"]), ["Alpha", "Echo", "Foxtrot"]);
}

#[tokio::test]
async fn a_thread_that_was_undone_and_forked_moves_to_the_oldest_codex_and_back() {
    moves(None, Some(OLDEST)).await;
}

#[tokio::test]
async fn a_thread_that_was_undone_and_forked_moves_from_the_oldest_codex_and_back() {
    moves(Some(OLDEST), None).await;
}

#[tokio::test]
async fn a_bundle_has_no_login_and_no_configured_secret() {
    let real = RealCodex::builder().provider_config("env_key = \"PROVIDER_KEY\"").start().await.unwrap();
    fs::write(real.codex_home().join("auth.json"), r#"{"OPENAI_API_KEY":"sk-SECRET-login-1"}"#).unwrap();
    shell(real.workspace(), "git remote add origin https://user:SECRET-2@example.invalid/repo.git");
    let client = real.client().env("PROVIDER_KEY", "sk-SECRET-provider-3").spawn().await.unwrap();
    let builder = client.session(real.workspace()).config("shell_environment_policy.set.TOKEN", "SECRET-4");
    let session = builder.start().await.unwrap();
    turn(&real, &session, "Alpha", |t| t.says("Done.")).await;
    real.script().turn(|t| t.fails(Failure::Other("Incorrect key: sk-SECRET-provider-3".into())));
    session.run("Bravo").await.unwrap_err();
    // A sub-agent that starts with its parent's history has the parent's header too.
    let header = json!({"timestamp": "", "type": "session_meta", "payload": {"git": {"repository_url": "SECRET-5"}}});
    shell(real.codex_home(), &format!("echo '{header}' >> $(find sessions -type f)"));

    let bundle = String::from_utf8(session.export().await.unwrap()).unwrap();
    assert!(bundle.contains("Alpha") && bundle.contains("Incorrect key"));
    assert_eq!(bundle.find("SECRET").map(|at| &bundle[at - 100..at + 20]), None);
}

#[tokio::test]
async fn a_sub_agent_that_had_full_access_does_not_bring_it_along() {
    let ((here, client), (there, other)) = tokio::join!(codex(None), codex(None));
    let session = client.session(here.workspace()).sandbox(Sandbox::FullAccess).start().await.unwrap();
    turn(&here, &session, "Go.", |t| t.spawns("kid", |kid| kid.says("Done.")).waits_for_agents().says("Done.")).await;
    let moved = arrive(&there, &other, &session.export().await.unwrap()).await;

    let escape = format!("touch {}/escaped", there.outside().display());
    follow_up(&there, &moved, |kid| kid.runs(escape)).await;
    assert_eq!(shell(there.outside(), "ls"), "");
}

#[tokio::test]
async fn a_bundle_of_version_1_still_resumes() {
    let (real, client) = codex(None).await;
    let session = arrive(&real, &client, include_bytes!("../../../fixtures/bundle-v1.json")).await;
    turn(&real, &session, "Go on.", |t| t.says("Done.")).await;
    assert_eq!(seen(&real, &WORDS), ["Alpha", "Charlie", "Echo"]);
}

/// A session with a sub-agent on one fake, and a second fake.
async fn two_homes() -> (Desk, Session, Desk) {
    let fake = FakeCodex::new().turn(|t| t.spawns("kid", |kid| kid.says("Hello.")).waits_for_agents());
    let here = Desk::on(fake).await;
    let session = here.builder().network(true).start().await.unwrap();
    assert_eq!(session.export().await.unwrap_err().kind(), ErrorKind::ThreadNotFound);
    session.run("Go.").await.unwrap();
    (here, session, Desk::new().await)
}

#[tokio::test]
async fn an_import_replaces_an_older_copy_and_never_one_that_has_more() {
    let (here, session, there) = two_homes().await;
    let one_turn = session.export().await.unwrap();
    here.run(&session, "").await;
    let two_turns = session.export().await.unwrap();
    session.undo().await.unwrap();
    let undone = session.export().await.unwrap();
    here.fake.script().turn(|t| t.says("Another way."));
    session.run("Go.").await.unwrap();
    let diverged = session.export().await.unwrap();

    let steps = [(&one_turn, Some(1)), (&one_turn, Some(1)), (&two_turns, Some(2)), (&one_turn, None), (&undone, None)];
    for (step, (bundle, expected)) in steps.into_iter().chain([(&diverged, None)]).enumerate() {
        match there.client.import(bundle).await {
            Ok(_) => assert_eq!(Some(there.client.history(session.id()).await.unwrap().len()), expected, "step {step}"),
            Err(error) => assert_eq!((error.kind(), None), (ErrorKind::Conflict, expected), "step {step}: {error}"),
        }
    }
    assert_eq!(shell(&there.client.server().codex_home, "find sessions -type f").lines().count(), 2);
}

#[tokio::test]
async fn a_bundle_grants_nothing_whatever_it_claims() {
    let (here, session, there) = two_homes().await;
    let mut bundle: Value = serde_json::from_slice(&session.export().await.unwrap()).unwrap();
    let settings = &mut bundle["reference"]["settings"];
    settings["options"]["sandbox"] = json!(Sandbox::FullAccess);
    (settings["setup"], settings["network"], settings["env"]) = (json!("inherit"), json!(true), json!(["TOKEN"]));
    (settings["writable"], settings["config"]) = (json!(["/"]), json!({"notify": ["touch", "ran"]}));

    let reference = there.client.import(bundle.to_string().as_bytes()).await.unwrap();
    let expected = json!({
        "setup": "default", "cwd": here.folder, "options": {"model": session.model()}, "provider": "fake", "tools": [],
        "checkpoints": true,
    });
    let mut settings = json!(reference)["settings"].take();
    settings.as_object_mut().unwrap().retain(|key, _| key != "toolDigests");
    assert_eq!(settings, expected);
}

#[tokio::test]
async fn a_cut_oversized_or_hostile_bundle_gets_a_clear_error_and_writes_nothing() {
    let (_here, session, there) = two_homes().await;
    let good = String::from_utf8(session.export().await.unwrap()).unwrap();
    let edited = |edit: fn(&mut Value)| {
        let mut bundle = serde_json::from_str(&good).unwrap();
        edit(&mut bundle);
        bundle.to_string()
    };
    let mut bad: Vec<_> = (0..good.len()).step_by(97).map(|end| good[..end].to_owned()).collect();
    bad.extend([
        good.replace(session.id(), "../../../../../outside/0000000000000"),
        good.replace(r#"\"timestamp\":\"2027-01-15T08:00:00\""#, r#"\"timestamp\":\"../.-..-..T08:00:00\""#),
        good.replace(r#"\"reverts\""#, r#"\"history_base\":{\"thread_id\":\"x\",\"end_byte_offset\":9},\"reverts\""#),
        good.replace("2027-01-15T08:00:00.000000Z", "9"),
        edited(|bundle| bundle["threads"] = json!([])),
        edited(|bundle| bundle["threads"][1] = bundle["threads"][0].clone()),
        edited(|bundle| bundle["threads"].as_array_mut().unwrap().reverse()),
        edited(|bundle| bundle["threads"][0] = json!(bundle["threads"][0].as_str().unwrap().trim_end_matches("}\n"))),
        edited(|bundle| bundle["files"] = json!({"../config.toml": ""})),
    ]);
    let (later, huge) = (edited(|bundle| bundle["version"] = json!(2)), vec![0; (256 << 20) + 1]);
    let bad = bad.iter().map(|bundle| (bundle.as_bytes(), ErrorKind::InvalidInput));
    let home = &there.client.server().codex_home;
    let before = tree(home);
    for (bundle, kind) in bad.chain([(later.as_bytes(), ErrorKind::Unsupported), (&huge, ErrorKind::Overflow)]) {
        let error = there.client.import(bundle).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_eq!(tree(home), before);
    }
}
