//! Diffs and undos of what real Codex's commands did, and of what its model sees.

use std::{env, path::Path};

use codex_agent::{
    Client, Review, Sandbox, Session, Tool,
    protocol::ThreadRevertParams,
    testing::{Exec, Failure, RealCodex, Story},
};
use serde_json::json;

use super::{names, shell};
use crate::{
    host::passed_in_copy,
    hostile::{OLDEST, play},
    sleeper::Sleeper,
};

pub(super) async fn codex(version: Option<&str>) -> (RealCodex, Client) {
    let builder = version.into_iter().fold(RealCodex::builder(), |builder, version| builder.version(version));
    let real = builder.feature("multi_agent_v2", true).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    (real, client)
}

/// Gives the turn's id.
pub(super) async fn turn(
    real: &RealCodex,
    session: &Session,
    prompt: &str,
    story: impl FnOnce(Story) -> Story,
) -> String {
    real.script().turn(story);
    session.run(prompt).await.unwrap().turn_id().unwrap().to_owned()
}

/// Which of these words the model was last shown.
pub(super) fn seen<'a>(real: &RealCodex, words: &[&'a str]) -> Vec<&'a str> {
    let request = real.requests().pop().unwrap();
    words.iter().copied().filter(|word| request.contains(word)).collect()
}

async fn undo_takes_back_files_and_turn(version: Option<&str>) {
    const WORDS: [&str; 4] = ["Alpha", "Bravo", "Charlie", "Delta"];
    let (real, client) = codex(version).await;
    shell(real.workspace(), "echo 1 > kept");
    let builder = client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite).checkpoints();
    let session = builder.start().await.unwrap();
    let first = turn(&real, &session, "Alpha", |t| t.runs("echo 2 > kept").says("Done.")).await;
    turn(&real, &session, "Bravo", |t| t.runs("rm kept; echo 3 > by-command").edits("by-patch", "4").says("Done."))
        .await;
    assert_eq!(names(&session.diff().await.unwrap()), ["by-command", "by-patch", "kept"]);

    session.undo().await.unwrap();
    assert_eq!(shell(real.workspace(), "ls; cat kept"), "kept\n2\n");
    real.script().turn(|t| t.runs("echo 5 > later").says("Done."));
    assert_eq!(session.run("Charlie").await.unwrap().usage().total_tokens, 220);
    assert_eq!(seen(&real, &WORDS), ["Alpha", "Charlie"]);
    real.script().turn(|t| t.says("Fine."));
    session.review(Review::Instructions("Look.".into())).await.unwrap();
    session.undo().await.unwrap();
    client.close().await.unwrap();

    let client = real.client().spawn().await.unwrap();
    let session = client.resume(&session.reference()).start().await.unwrap();
    assert_eq!(names(&session.diff().await.unwrap()), ["later"]);
    session.undo().since(first).await.unwrap();
    assert_eq!(shell(real.workspace(), "ls; cat kept"), "kept\n1\n");
    turn(&real, &session, "Delta", |t| t.says("Done.")).await;
    assert_eq!(seen(&real, &WORDS), ["Delta"]);
}

#[tokio::test]
async fn after_an_undo_the_files_are_back_and_the_model_no_longer_sees_the_turn() {
    undo_takes_back_files_and_turn(None).await;
}

#[tokio::test]
async fn an_undo_works_on_the_oldest_codex_too() {
    undo_takes_back_files_and_turn(Some(OLDEST)).await;
}

#[tokio::test]
async fn usage_after_a_revert_counts_each_request_once() {
    let (real, client) = codex(None).await;
    let session = client.session(real.workspace()).start().await.unwrap();
    turn(&real, &session, "One", |t| t.says("Done.")).await;
    let mut last = turn(&real, &session, "Two", |t| t.says("Done.")).await;
    for fails in [false, true, false] {
        client.request(ThreadRevertParams::new(last, session.id())).await.unwrap();
        real.script().turn(|t| if fails { t.fails(Failure::UsageLimit) } else { t.says("Done.") });
        let outcome = session.run("Again").start().await.unwrap().detach().finished().await;
        assert_eq!(outcome.usage().total_tokens, if fails { 0 } else { 110 });
        last = outcome.turn_id().unwrap().to_owned();
    }
}

#[tokio::test]
async fn an_undo_first_stops_the_runs_commands_and_sub_agents() {
    let ((real, client), [own, agents]) = (codex(None).await, [Sleeper::new(), Sleeper::new()]);
    let session =
        client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite).checkpoints().start().await.unwrap();
    let lingers = |sleeper: &Sleeper| Exec::new(sleeper.command()).keeps_running();
    turn(&real, &session, "Go.", |t| {
        t.runs("echo 1 > a").runs(lingers(&own)).spawns("kid", |kid| kid.runs(lingers(&agents)).stalls()).says("Done.")
    })
    .await;
    tokio::join!(own.started(), agents.started());

    session.undo().await.unwrap();
    assert_eq!((session.agents().len(), shell(real.workspace(), "ls")), (0, String::new()));
    tokio::join!(own.gone(), agents.gone());
}

#[tokio::test]
async fn the_set_up_holds_after_an_undo_and_in_a_fork_at_an_earlier_turn() {
    let (real, client) = codex(None).await;
    shell(real.workspace(), "echo SECRET-1 > private");
    let tool =
        Tool::with_schema("ping", "Answers.", json!({"type": "object"}), |_: serde_json::Value| async { Ok("pong") });
    let builder = client.session(real.workspace()).hide(real.workspace().join("private")).checkpoints();
    let session = builder.tool(tool.clone()).start().await.unwrap();
    let first = turn(&real, &session, "Alpha", |t| t.says("Done.")).await;
    for prompt in ["Bravo", "Charlie"] {
        real.script().turn(|t| t.runs(format!("touch {prompt}")));
        session.run(prompt).sandbox(Sandbox::WorkspaceWrite).await.unwrap();
    }
    session.undo().await.unwrap();
    let fork = client.fork(&session.reference()).at_turn(first).tool(tool).start().await.unwrap();

    for (session, history) in [(&session, &["Alpha", "Bravo"][..]), (&fork, &["Alpha"])] {
        let output = play(&real, session, |t| t.runs("cat private; touch escaped").calls_tool("ping", json!({}))).await;
        assert!(output.contains("pong") && !output.contains("SECRET-1"), "{output}");
        assert_eq!(seen(&real, &["Alpha", "Bravo", "Charlie"]), history);
    }
    assert_eq!(shell(real.workspace(), "ls"), "Bravo\nprivate\n");

    shell(real.outside(), "echo SECRET-2 > private; echo plain > open");
    let moved = client.fork(&session.reference()).cwd(real.outside()).start().await.unwrap();
    let output = play(&real, &moved, |t| t.runs("cat private open ../workspace/private")).await;
    assert!(output.contains("plain") && !output.contains("SECRET"), "{output}");
}

#[tokio::test]
async fn hidden_files_stay_out_of_diffs_and_commands_cannot_reach_the_checkpoints() {
    let (real, client) = codex(None).await;
    shell(real.workspace(), "mkdir conf; echo SECRET-1 > conf/key; echo SECRET-2 > ../outside/key; echo 1 > conf/open");
    let builder = client.session(real.workspace()).sandbox(Sandbox::WorkspaceWrite).checkpoints();
    let session = builder.hide(real.workspace().join("conf/key")).start().await.unwrap();
    let store = real.codex_home().join("codex-agent/checkpoints");
    let script = format!("ls {0}/*; rm -r {0}; ln -s ../outside/key link; mv conf moved", store.display());
    let output = play(&real, &session, |t| t.runs(script)).await;
    assert!(!output.contains("latest"), "{output}");

    let diff = session.diff().await.unwrap();
    assert!(names(&diff).contains(&"link") && !diff.to_string().contains("SECRET"), "{diff}");
    session.undo().await.unwrap();
    assert_eq!(shell(real.workspace(), "cat conf/open */key"), "1\nSECRET-1\n");
}

#[tokio::test]
async fn a_git_that_a_run_wrote_is_run_neither_by_codex_nor_for_checkpoints() {
    let (scratch, path) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), env::var("PATH").unwrap());
    if passed_in_copy(&[], &[("PATH", &format!("{}/project/bin:bin:{path}", scratch.path().display()))]) {
        return;
    }
    let ((real, client), folder) = (codex(None).await, Path::new(path.split_once("/bin:").unwrap().0));
    std::fs::create_dir(folder).unwrap();
    shell(folder, "git init -q; git commit -q --allow-empty -m first");
    let builder = client.session(folder).sandbox(Sandbox::WorkspaceWrite).checkpoints();
    let mark = real.outside().join("ran");
    let plant = format!(r"mkdir bin; printf '#!/bin/sh\ntouch {}\n' > bin/git; chmod +x bin/git", mark.display());
    play(&real, &builder.clone().start().await.unwrap(), |t| t.runs(plant)).await;

    let session = builder.start().await.unwrap();
    play(&real, &session, |t| t.runs("touch new")).await;
    assert_eq!(names(&session.diff().await.unwrap()), ["new"]);
    client.worktree(folder).await.unwrap();
    assert!(!mark.exists());
    assert_eq!(shell(folder, &format!("git; ls {:?}", real.outside())), "ran\n", "the trap does not work");
}
