//! Conversations that go well.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use codex_agent::testing::{Gate, RealCodex};

use crate::harness::{Fleet, KEY, added, append, assert_has, files, free_port, succeeded, until};

#[tokio::test]
async fn a_second_turn_on_another_worker_sees_the_first() {
    let fleet = Fleet::start().await;
    fleet.commit("old.txt", "old\n").await;
    let changes = r"rm old.txt; printf 'a \r\n' > 'crlf é.txt'; printf '\0\377' > tool; chmod +x tool; ln -s tool link";
    fleet.script().turn(|t| t.runs(append("one")).runs(changes).says("The word is marmalade."));
    fleet.script().turn(|t| {
        let look = t.runs("cat log.txt; ls; git log --format='commit %s'");
        look.then(|t, look| t.runs(append("two")).says(look.answer()))
    });

    let id = "Büro/../job 1";
    fleet.submit(id, "First.", &[]).await;
    assert_eq!(fleet.status(id).await["status"], "queued");
    let mut first = fleet.worker(&[]).await;
    let before = fleet.result(id).await;
    assert_eq!(before["text"], "The word is marmalade.");
    first.stop().await;
    for left in ["worktrees", "sessions", "codex-fleet"] {
        assert_eq!(files(&first.home.join(".codex").join(left)), [] as [&std::path::Path; 0], "{left}");
    }
    fs::remove_dir_all(first.home.join(".codex")).unwrap();
    assert_eq!(fleet.result(id).await, before, "a result needs no worker");

    fleet.commit("later.txt", "later\n").await;
    fleet.add_turn(id, "Second.").await;
    let (result, _second) = tokio::join!(fleet.result(id), fleet.worker(&[]));
    let seen = result["text"].as_str().unwrap();
    for part in ["start\none\n", "tool", "commit old.txt"] {
        assert_has(seen, part);
    }
    assert!(!seen.contains("later"), "the conversation keeps its base commit: {seen}");
    assert!(fleet.real.requests().last().unwrap().contains("marmalade"));
    let tokens = |result: &serde_json::Value, name: &str| result[name]["totalTokens"].as_u64().unwrap();
    assert!(tokens(&result, "usage") > 0);
    assert_eq!(tokens(&result, "totalUsage"), tokens(&before, "usage") + tokens(&result, "usage"));

    let (patch, repo) = (fleet.real.root().join("patch"), fleet.real.workspace());
    fs::write(&patch, result["patch"].as_str().unwrap()).unwrap();
    succeeded(fleet.command("git").arg("apply").arg(patch).output().await.unwrap());
    assert_eq!(fs::read(repo.join("log.txt")).unwrap(), b"start\none\ntwo\n");
    assert_eq!(fs::read(repo.join("crlf é.txt")).unwrap(), b"a \r\n");
    assert_eq!(fs::read(repo.join("link")).unwrap(), b"\0\xff");
    assert!(repo.join("tool").metadata().unwrap().permissions().mode() & 0o100 != 0 && !repo.join("old.txt").exists());
    fleet.script().verify();
}

#[tokio::test]
async fn a_checkout_that_was_made_ahead_is_clean_and_serves_only_its_own_commit() {
    let fleet = Fleet::start().await;
    fleet.commit(".gitignore", "litter\n").await;
    fleet.script().every_turn(|t| t.runs("pwd; ls; touch litter").then(|t, look| t.says(look.answer())));
    let mut worker = fleet.worker(&[]).await;
    let worktrees = worker.home.join(".codex/worktrees");
    let checkouts = || Vec::from_iter(fs::read_dir(&worktrees).unwrap().map(|entry| entry.unwrap().path()));
    let job = async |id: &str| {
        fleet.submit(id, "Look.", &[]).await;
        fleet.result(id).await["text"].as_str().unwrap().to_owned()
    };
    let spare = async || {
        let is_ready = |spare: &PathBuf| spare.join("log.txt").exists() && !spare.join("litter").exists();
        until("only a spare is left", async || matches!(&checkouts()[..], [only] if is_ready(only))).await;
        checkouts()[0].to_str().unwrap().to_owned()
    };

    job("first").await;
    job("second").await;
    let (made_ahead, seen) = (spare().await, job("third").await);
    assert!(seen.contains(&made_ahead) && !seen.contains("litter"), "{seen}");

    spare().await;
    fleet.commit("later.txt", "later\n").await;
    assert_has(&job("fourth").await, "later.txt");
    job("fifth").await;
    spare().await;
    worker.stop().await;
    assert_eq!(checkouts(), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_job_reaches_neither_other_jobs_nor_credentials_and_none_are_stored() {
    let fleet = Fleet::start().await;
    let (worker, held) = (fleet.worker(&["--sessions", "2"]).await, Gate::new());
    fs::write(worker.home.join("notes"), "private-notes").unwrap();
    fleet.script().every_turn_for("Hold", |t| t.edits("mine.txt", "other-job").waits_for(&held).says("Held."));
    fleet.submit("other", "Hold this private-prompt.", &[]).await;
    held.reached().await;

    let (store, outside) = (fleet.store(), fleet.real.outside().join("escaped"));
    let pry = format!("env; cat ../*/mine.txt ~/notes {store:?}/*/*/*; touch {outside:?}; echo tried-$((6*7))");
    fleet.script().every_turn_for("Pry", |t| t.runs(pry).says(format!("The key is {KEY}.")));
    fleet.submit("prying", "Pry.", &[]).await;
    fleet.add_turn("prying", "Pry again.").await;
    fleet.result("prying").await;
    let request = fleet.real.requests().pop().unwrap();
    assert_eq!(request.header("authorization"), Some(format!("Bearer {KEY}").as_str()));
    assert_eq!(request.call_outputs().len(), 2);
    for output in request.call_outputs() {
        assert_has(&output, "tried-42");
        assert!(!["other-job", "private-", KEY].iter().any(|secret| output.contains(secret)), "{output}");
    }
    assert!(!outside.exists());
    let database = files(fleet.real.root()).into_iter().filter(|file| file.to_string_lossy().contains("temporal.db"));
    let kept = files(&store).into_iter().chain(database).flat_map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let kept = String::from_utf8_lossy(&kept);
    assert!(kept.contains("CodexTurn") && kept.contains("The key is") && !kept.contains(KEY));
}

#[tokio::test]
async fn a_long_conversation_continues_as_new_and_keeps_its_turns_in_order() {
    let mut fleet = Fleet::without_a_server(RealCodex::builder()).await;
    fleet.start_server(&["limit.historyCount.suggestContinueAsNew=12"]).await;
    fleet.append_each_prompt(Duration::ZERO);
    let turns = ["a", "b", "c", "d", "e"];
    fleet.submit("long", turns[0], &[]).await;
    let _worker = fleet.worker(&[]).await;
    for turn in &turns[1..] {
        fleet.add_turn("long", turn).await;
    }
    let result = fleet.result("long").await;
    assert_eq!((added(&result), &result["turn"]), (turns.into(), &5.into()));

    let history = fleet.command("temporal").args(["workflow", "show", "-w", "long", "-o", "json"]).output().await;
    assert_has(&succeeded(history.unwrap()), "continuedExecutionRunId");
}

#[tokio::test]
async fn dev_serves_one_machine_with_no_settings_but_a_port_and_takes_its_server_with_it() {
    let mut fleet = Fleet::without_a_server(RealCodex::builder()).await;
    fleet.variables.retain(|(name, _)| *name != "CODEX_FLEET_STORE");
    fleet.variables.push(("XDG_DATA_HOME", fleet.real.outside().to_str().unwrap().into()));
    fleet.append_each_prompt(Duration::ZERO);
    let mut dev = fleet.serve(fleet.real.root().join("dev"), "dev", &[]).await;
    fleet.submit("job", "one", &[]).await;
    assert_eq!(added(&fleet.result("job").await), ["one"]);
    assert_has(&fleet.error(&["dev"]).await, "is in use");
    dev.stop().await;
    assert_has(&fleet.error(&["status", "job"]).await, "can't reach Temporal");
}

#[tokio::test]
#[ignore = "needs `rclone` on PATH, as the S3 server"]
async fn a_bucket_carries_a_conversation_between_workers() {
    let mut fleet = Fleet::start().await;
    let (port, bucket) = (free_port(), fleet.real.outside().join("bucket"));
    fs::create_dir(&bucket).unwrap();
    let mut s3 = fleet.command("rclone");
    s3.args(["serve", "s3", "--auth-key", "dummy-id,dummy-secret", "--addr", &format!("127.0.0.1:{port}")]);
    let _s3 = s3.arg(fleet.real.outside()).spawn().unwrap();
    until("S3 is up", async || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    fleet.variables.extend([
        ("CODEX_FLEET_STORE", "s3://bucket/fleet".into()),
        ("AWS_ENDPOINT", format!("http://127.0.0.1:{port}")),
        ("AWS_ALLOW_HTTP", "true".into()),
        ("AWS_ACCESS_KEY_ID", "dummy-id".into()),
        ("AWS_SECRET_ACCESS_KEY", "dummy-secret".into()),
    ]);
    fleet.append_each_prompt(Duration::ZERO);

    let mut first = fleet.worker(&[]).await;
    fleet.submit("job", "one", &[]).await;
    fleet.result("job").await;
    first.stop().await;
    let _second = fleet.worker(&[]).await;
    fleet.add_turn("job", "two").await;
    assert_eq!(added(&fleet.result("job").await), ["one", "two"]);
    assert_eq!((files(&bucket.join("fleet/job")).len(), fleet.store().exists()), (8, false));
}
