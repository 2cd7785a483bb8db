//! A session's log has every event in order, for any number of readers, and never skips silently.

use std::fs;

use codex_agent::{
    Client, Cursor, ErrorKind, Event, Sandbox, Session, SessionBuilder, Status,
    event::{LogEntry, LogReader},
    policy,
    testing::{FakeCodex, RealCodex},
};
use futures::{FutureExt, Stream, StreamExt};

use crate::{
    puppet::{Puppet, minutes, settle, told, told_so_far},
    runs::open,
};

fn events(reader: LogReader) -> impl Stream<Item = Event> + Unpin {
    reader.map(|entry| Event::clone(&entry.event))
}

async fn so_far(reader: &mut LogReader) -> Vec<LogEntry> {
    settle().await;
    std::iter::from_fn(|| reader.next().now_or_never()?).collect()
}

async fn keeping(bytes: usize) -> Puppet {
    Puppet::with(|client| client, |session| session.event_log(bytes)).await
}

async fn on(fake: &FakeCodex, session: impl FnOnce(&Client) -> SessionBuilder) -> Session {
    session(&Client::builder().connect(fake.transport()).await.unwrap()).event_log(1 << 20).start().await.unwrap()
}

#[tokio::test]
async fn the_log_has_every_event_of_every_run_however_the_run_is_read() {
    let real = RealCodex::builder()
        .turn(|t| t.thinks("Hm").asks_to_run("echo hi").says_in_chunks(["a", "b"]))
        .turn(|t| t.says("awaited"))
        .turn(|t| t.says("detached"));
    let (_real, session) = open(real, |session| session.policy(policy::allow_all()).event_log(1 << 20)).await;
    let early = tokio::spawn(session.subscribe(None).collect::<Vec<_>>());
    let streamed: Vec<_> = session.run("One").start().await.unwrap().collect().await;
    session.run("Two").await.unwrap();
    session.run("Three").start().await.unwrap().detach().finished().await;
    session.close().await.unwrap();

    let late: Vec<_> = session.subscribe(None).collect().await;
    assert_eq!(early.await.unwrap(), late);
    let mut logged = late.iter();
    for event in &streamed {
        assert!(logged.any(|entry| *entry.event == *event), "{event:?} is missing, or out of order");
    }
    assert_eq!(
        told(&mut events(session.subscribe(None))).await.join(" "),
        "started requested allowed a b completed started awaited completed started detached completed"
    );
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_has_been_text_reads_on_from_just_after_its_entry() {
    let fake = FakeCodex::new().turn(|t| t.starts_saying("a").finishes_saying("b"));
    let session = on(&fake, |client| client.session(".")).await;
    assert_eq!(session.run("Go").await.unwrap().text(), "ab");
    let all = so_far(&mut session.subscribe(None)).await;
    assert!(all.len() > 5);
    for (nth, entry) in all.iter().enumerate() {
        let cursor = entry.cursor.to_string().parse().unwrap();
        assert_eq!(so_far(&mut session.subscribe(Some(cursor))).await, all[nth + 1..]);
        assert_eq!(serde_json::to_value(entry).unwrap()["cursor"], cursor.to_string());
    }
    for text in ["", "-", "7", "zz-1", "0-x", "0-99999999999999999999"] {
        assert_eq!(text.parse::<Cursor>().unwrap_err().kind(), ErrorKind::InvalidInput, "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_falls_behind_is_told_so_and_holds_up_nobody() {
    const BUDGET: usize = 16 << 10;
    let puppet = keeping(BUDGET).await;
    let (run, voice) = puppet.run("t1").await;
    let (mut slow, mut quick) = (puppet.session.subscribe(None), puppet.session.subscribe(None));
    let mut all = so_far(&mut quick).await;
    for nth in 0..100 {
        voice.streams(&format!("{nth:1000}"));
        all.extend(so_far(&mut quick).await);
    }
    voice.ends("completed");
    run.await.unwrap();
    all.extend(so_far(&mut quick).await);
    assert_eq!(all.iter().filter(|entry| matches!(*entry.event, Event::Text(_))).count(), 100);

    let kept = so_far(&mut puppet.session.subscribe(None)).await;
    assert!((BUDGET / 2000..=BUDGET / 1000).contains(&kept.len()) && all.ends_with(&kept), "{}", kept.len());
    for reader in [&mut slow, &mut puppet.session.subscribe(Some(all[0].cursor))] {
        let read = so_far(reader).await;
        assert_eq!((&*read[0].event, &read[1..]), (&Event::Missed, &kept[..]));
        assert_eq!(so_far(&mut puppet.session.subscribe(Some(read[0].cursor))).await, kept);
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_too_small_for_any_event_still_tells_how_the_run_ended() {
    let puppet = keeping(0).await;
    let mut log = events(puppet.session.subscribe(None));
    let (_run, voice) = puppet.run("t1").await;
    voice.says("Hello").ends("completed");
    assert_eq!(told_so_far(&mut log).await, ["missed", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_from_before_a_resume_or_from_beyond_the_end_is_never_taken_for_a_place() {
    let fake = FakeCodex::new().turn(|t| t.says("before")).turn(|t| t.says("after"));
    let before = on(&fake, |client| client.session(".")).await;
    before.run("One").await.unwrap();
    let old = before.subscribe(None).next().await.unwrap().cursor;
    before.client().close().await.unwrap();

    let session = on(&fake, |client| client.resume(&before.reference())).await;
    session.run("Two").await.unwrap();
    let beyond = format!("{}000", session.subscribe(None).next().await.unwrap().cursor).parse().unwrap();
    for cursor in [old, beyond] {
        let read = told_so_far(&mut events(session.subscribe(Some(cursor)))).await;
        assert_eq!(read, ["missed", "started", "after", "completed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_has_turns_that_codex_starts_and_sub_agents_but_no_run_that_failed_to_start() {
    let fake = FakeCodex::new();
    let session = on(&fake, |client| client.session(".")).await;
    session.run("A NUL: \0").await.unwrap_err();
    fake.starts_turn(session.id(), |t| t.spawns("k", |t| t.says("inner")).waits_for_agents().says("outer"));
    let read = told_so_far(&mut events(session.subscribe(None))).await;
    assert_eq!(read, ["started", "k: spawned", "k: started", "k: inner", "k: completed", "outer", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn the_log_ends_with_its_session_and_says_if_the_connection_was_lost() {
    let puppet = keeping(1 << 20).await;
    let (mut log, (_run, voice)) = (events(puppet.session.subscribe(None)), puppet.run("t1").await);
    voice.streams("half");
    puppet.fake.disconnects();
    assert_eq!(told(&mut log).await, ["started", "half", "abandoned", "failed", "error"]);

    let Puppet { session, client: _client, .. } = keeping(1 << 20).await;
    let mut log = events(session.subscribe(None));
    drop(session);
    assert_eq!(told(&mut log).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_reader_of_a_supervised_session_reads_on_when_codex_is_replaced() {
    let fake = FakeCodex::new().turn(|t| t.says("before").disconnects()).turn(|t| t.says("after"));
    let client = Client::builder().supervised().connect(fake.transport()).await.unwrap();
    let session = client.session(".").event_log(1 << 20).start().await.unwrap();
    let mut log = events(session.subscribe(None));
    assert_eq!(session.run("One").await.unwrap_err().kind(), ErrorKind::ConnectionLost);
    session.run("Two").await.unwrap();
    client.drain(minutes(1)).await;
    let mut read = told(&mut log).await;
    read.retain(|word| word != "retrying");
    assert_eq!(read, ["started", "before", "failed", "started", "after", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn subscribing_to_a_session_with_no_log_gives_the_remedy() {
    let read: Vec<_> = events(Puppet::new().await.session.subscribe(None)).collect().await;
    assert!(matches!(&read[..], [Event::Error(error)] if error.to_string().contains("event_log")), "{read:?}");
}

#[tokio::test(start_paused = true)]
async fn the_log_has_the_same_ending_as_a_run_whose_answer_does_not_parse() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Answer {
        _number: u32,
    }
    let session = on(&FakeCodex::new().turn(|t| t.says("Seven")), |client| client.session(".")).await;
    let error = session.run("Count").output::<Answer>().await.unwrap_err();
    let last = so_far(&mut session.subscribe(None)).await.into_iter().find_map(|entry| match &*entry.event {
        Event::Finished(outcome) => Some(outcome.clone()),
        _ => None,
    });
    assert_eq!((last.as_ref(), error.kind()), (error.outcome(), ErrorKind::InvalidOutput));
}

#[tokio::test]
async fn what_a_reader_writes_once_it_sees_the_ending_is_no_part_of_the_runs_diff() {
    let (fake, folder) = (FakeCodex::new().with_files().turn(|t| t.edits("theirs", "x")), tempfile::tempdir().unwrap());
    let session = on(&fake, |client| client.session(&folder).sandbox(Sandbox::WorkspaceWrite).checkpoints()).await;
    let run = session.run("Write").start().await.unwrap().detach();
    assert!(events(session.subscribe(None)).any(async |event| matches!(event, Event::Finished(_))).await);
    assert_eq!(run.status(), Status::Completed);
    fs::write(folder.path().join("mine"), "x").unwrap();
    assert_eq!(session.diff().await.unwrap().files().len(), 1);
}
