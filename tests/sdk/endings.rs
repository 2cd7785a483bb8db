//! However frames race or go missing, a run starts once and ends once, with what Codex reported.

use std::time::Duration;

use codex_agent::{ErrorKind, Event, OnStall, Review, Status};
use futures::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::Instant;

use crate::puppet::{Puppet, message, minutes, pass, settle, told, told_so_far, turn_json};

#[tokio::test(start_paused = true)]
async fn a_whole_turn_that_precedes_the_reply_to_its_start_is_delivered_in_order() {
    let puppet = Puppet::new().await;
    let codex = async {
        settle().await;
        puppet.voice("t1").starts().streams("a").streams("b").says("ab").ends("completed");
        settle().await;
        puppet.reply("turn/start", json!({"turn": turn_json("t1", "inProgress")}));
    };
    let mut run = tokio::join!(puppet.session.run("Go").start(), codex).0.unwrap();
    assert_eq!(told(&mut run).await, ["started", "a", "b", "completed"]);
    assert_eq!(run.await.unwrap().text(), "ab");
}

#[tokio::test(start_paused = true)]
async fn of_two_runs_started_at_once_one_reaches_codex_and_the_other_is_busy() {
    let puppet = Puppet::new().await;
    let (first, second) = tokio::join!(puppet.accept(puppet.session.run("A"), "t1"), puppet.session.run("B").start());
    let refusal = first.as_ref().err().xor(second.as_ref().err()).unwrap();
    assert_eq!(refusal.kind(), ErrorKind::Busy);
    assert_eq!(puppet.fake.prompts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_thread_goes_idle_with_no_ending_settles_from_the_stored_turn() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.run("t1").await;
    puppet.stores(json!({"id": "t1", "status": "completed", "items": [message("m", "Stored")]}));
    voice.goes_idle();
    let since = Instant::now();
    assert_eq!(run.await.unwrap().text(), "Stored");
    assert!(since.elapsed() < Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn an_idle_thread_whose_stored_turn_is_unfinished_or_another_is_no_success() {
    for stored in [turn_json("t1", "inProgress"), turn_json("t0", "completed")] {
        let puppet = Puppet::new().await;
        let (run, voice) = puppet.run("t1").await;
        puppet.stores(stored);
        voice.says("Looks done").goes_idle();
        assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Protocol);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ending_that_is_unknown_or_malformed_is_a_failure() {
    let endings = [turn_json("t1", "pausedForInput"), turn_json("t1", "inProgress"), json!({"id": "t1", "status": 7})];
    for turn in endings {
        let puppet = Puppet::new().await;
        let (run, voice) = puppet.run("t1").await;
        voice.says("Looks done").notifies("turn/completed", json!({"turn": turn}));
        let error = run.await.unwrap_err();
        assert_eq!((error.kind(), error.outcome().unwrap().status()), (ErrorKind::Protocol, Status::Failed), "{turn}");
        assert_eq!(puppet.interrupts().await, ["t1"], "the turn may be running still");
    }
}

#[tokio::test(start_paused = true)]
async fn late_frames_of_one_turn_are_never_taken_for_the_next() {
    let puppet = Puppet::new().await;
    let mut aside = puppet.session.events();
    let (run, old) = puppet.run("t1").await;
    old.ends("completed");
    run.await.unwrap();

    let (mut run, new) = puppet.run("t2").await;
    old.streams("late").ends("completed");
    new.streams("new").ends("failed");
    assert_eq!(told(&mut run).await, ["started", "new", "abandoned", "failed"]);
    assert_eq!(told_so_far(&mut aside).await, ["late"]);

    let reused = puppet.accept(puppet.session.run("Again"), "t1").await.unwrap_err();
    assert_eq!(reused.kind(), ErrorKind::Protocol);
}

#[tokio::test(start_paused = true)]
async fn a_silent_run_is_interrupted_after_15_minutes_and_retry_notices_are_not_activity() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.run("t1").await;
    pass(minutes(14)).await;
    voice.streams("alive");
    for _ in 0..14 {
        pass(minutes(1)).await;
        voice.errs(true);
    }
    assert!(puppet.interrupts().await.is_empty());
    pass(minutes(1)).await;
    assert_eq!(puppet.interrupts().await, ["t1"]);
    voice.ends("interrupted");
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Stalled);
}

#[tokio::test(start_paused = true)]
async fn a_stall_that_is_only_reported_can_recover_and_nothing_is_sent() {
    let puppet = Puppet::new().await;
    let (mut run, voice) = puppet.start(puppet.session.run("Go").on_stall(OnStall::Report), "t1").await;
    let (handle, sent) = (run.handle(), puppet.fake.methods());
    assert_eq!(handle.wait().await, Status::Stalled);
    pass(minutes(600)).await;
    voice.says("Back").ends("completed");
    assert_eq!(told(&mut run).await, ["started", "stalled", "running", "Back", "completed"]);
    assert_eq!(puppet.fake.methods(), sent);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_ends_the_run_even_if_codex_ignores_the_interrupt() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.start(puppet.session.run("Go").timeout(minutes(1)), "t1").await;
    voice.says("So far");
    let since = Instant::now();
    let error = run.await.unwrap_err();
    assert_eq!((error.kind(), error.outcome().unwrap().text()), (ErrorKind::Timeout, "So far"));
    assert!(since.elapsed() < minutes(2));
    assert_eq!(puppet.interrupts().await, ["t1"]);
}

#[tokio::test(start_paused = true)]
async fn a_fatal_error_with_no_ending_fails_the_run() {
    let puppet = Puppet::new().await;
    let run = puppet.accept(puppet.session.run("Go"), "t1").await.unwrap();
    puppet.voice("t1").errs(false);
    let since = Instant::now();
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Provider);
    assert!(since.elapsed() < Duration::from_secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_never_begins_fails_and_frees_the_session() {
    let puppet = Puppet::new().await;
    let run = puppet.accept(puppet.session.run("Go"), "t1").await.unwrap();
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Timeout);

    puppet.voice("t1").starts();
    assert_eq!(puppet.interrupts().await, ["t1"], "nobody watches it now");
    let (run, voice) = puppet.run("t2").await;
    voice.ends("completed");
    run.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_start_that_gets_no_reply_times_out_and_its_turn_is_interrupted_if_it_shows_up() {
    let puppet = Puppet::new().await;
    assert_eq!(puppet.session.run("Go").await.unwrap_err().kind(), ErrorKind::Timeout);
    puppet.voice("t1").starts();
    assert_eq!(puppet.interrupts().await, ["t1"]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_is_dropped_before_the_reply_interrupts_the_turn_once_it_has_begun() {
    let puppet = Puppet::new().await;
    tokio::select! {
        _ = puppet.session.run("Go").start() => panic!("nothing has replied"),
        () = settle() => {}
    }
    puppet.reply("turn/start", json!({"turn": turn_json("t1", "inProgress")}));
    assert!(puppet.interrupts().await.is_empty(), "Codex would refuse it, and run on");
    puppet.voice("t1").starts();
    assert_eq!(puppet.interrupts().await, ["t1"]);
}

#[tokio::test(start_paused = true)]
async fn two_interrupts_both_return_with_what_codex_reported_though_neither_gets_a_reply() {
    for (reported, status) in [("interrupted", Status::Interrupted), ("completed", Status::Completed)] {
        let puppet = Puppet::new().await;
        let (run, voice) = puppet.run("t1").await;
        let handle = run.handle();
        let codex = async {
            assert_eq!(puppet.interrupts().await, ["t1"]);
            voice.ends(reported);
        };
        let (first, second, ()) = tokio::join!(handle.interrupt(), handle.interrupt(), codex);
        assert_eq!([first.status(), second.status(), handle.interrupt().await.status()], [status; 3]);
        assert_eq!(run.await.is_ok(), status == Status::Completed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_started_while_the_last_is_being_stopped_waits_for_it() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.run("t1").await;
    drop(run);
    let next = tokio::spawn(puppet.session.run("Next").start());
    assert_eq!(puppet.interrupts().await, ["t1"]);
    assert_eq!(puppet.fake.prompts(), ["Go"], "Codex would take it for a steer");
    voice.ends("interrupted");
    settle().await;
    puppet.reply("turn/start", json!({"turn": turn_json("t2", "inProgress")}));
    assert_eq!(next.await.unwrap().unwrap().handle().turn_id().unwrap(), "t2");
}

#[tokio::test(start_paused = true)]
async fn a_detached_run_keeps_its_session_and_client_alive_and_a_handle_does_not() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.run("t1").await;
    let (handle, mut closed) = (run.detach(), puppet.client.closed().boxed());
    let Puppet { fake, .. } = { puppet };
    settle().await;
    assert!((&mut closed).now_or_never().is_none());
    assert!(fake.received("turn/interrupt").is_empty());

    voice.says("Done").ends("completed");
    assert_eq!(closed.await.kind(), ErrorKind::Closed);
    assert_eq!(handle.finished().await.text(), "Done");
}

#[tokio::test(start_paused = true)]
async fn a_review_is_interrupted_by_its_second_id() {
    let puppet = Puppet::new().await;
    let review = tokio::spawn(puppet.session.review(Review::Instructions("Look".into())).start());
    settle().await;
    puppet.reply("review/start", json!({"turn": turn_json("a", "inProgress"), "reviewThreadId": puppet.session.id()}));
    puppet.voice("a").completes(json!({"type": "enteredReviewMode", "id": "r", "review": "Look"}));
    drop(review.await.unwrap().unwrap());
    assert!(puppet.interrupts().await.is_empty());
    puppet.voice("b").starts();
    assert_eq!(puppet.interrupts().await, ["b"]);
}

#[tokio::test(start_paused = true)]
async fn usage_that_is_replayed_or_repeated_counts_once() {
    let puppet = Puppet::new().await;
    puppet.voice("t0").uses(1000, 400);
    let (run, voice) = puppet.run("t1").await;
    voice.uses(1100, 100).uses(1100, 100).uses(1250, 150).ends("completed");
    assert_eq!(run.await.unwrap().usage().total_tokens, 250);
}

#[tokio::test(start_paused = true)]
async fn the_raw_tap_gives_each_frame_ahead_of_its_events() {
    let puppet = Puppet::new().await;
    let (run, voice) = puppet.start(puppet.session.run("Go").raw_frames(), "t1").await;
    voice.streams("a").says("a").ends("completed");
    let name = |event| match event {
        Event::Raw(line) => serde_json::from_str::<serde_json::Value>(&line).unwrap()["method"].take(),
        event => serde_json::to_value(event).unwrap()["type"].take(),
    };
    let names = json!([
        "turn/started",
        "started",
        "item/agentMessage/delta",
        "text",
        "item/completed",
        "itemCompleted",
        "turn/completed",
        "finished",
    ]);
    assert_eq!(run.map(name).collect::<Vec<_>>().await, *names.as_array().unwrap());
}
