//! Calls, framing, backlogs, and frames from a newer Codex.

use std::time::Duration;

use codex_agent::{
    Client, ClientBuilder, ErrorKind, Event, Run, Session, Status, Transport, policy,
    protocol::{ModelListParams, ServerNotification, ThreadItem},
    testing::{FakeCodex, RealCodex, Reply},
};
use futures::{StreamExt, future::join_all};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split},
    time::Instant,
};

use crate::puppet::{Puppet, minutes, pass, settle, told, told_so_far};

#[tokio::test]
async fn any_method_can_be_called_and_one_that_codex_lacks_is_unsupported() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    assert_eq!(client.version().unwrap().to_string(), real.version());
    assert!(!client.request(ModelListParams::new()).await.unwrap().data.is_empty());
    assert_eq!(client.request_raw("time/travel", json!({})).await.unwrap_err().kind(), ErrorKind::Unsupported);

    // Codex drops some of a burst like this one, if it is sent all at once.
    let burst = join_all((0..600).map(|_| client.request_raw("thread/loaded/list", json!({})).into_future())).await;
    assert_eq!(burst.into_iter().filter_map(Result::err).collect::<Vec<_>>(), []);
    client.close().await.unwrap();
}

#[test]
fn handles_and_their_futures_can_move_to_any_task() {
    fn movable<T: Send + 'static>(_: T) {}
    fn shared<T: Clone + Send + Sync + 'static>() {}
    shared::<(Client, Session, codex_agent::RunHandle, codex_agent::Error, codex_agent::Outcome, Event)>();
    let _ = |client: Client, session: Session, run: Run| {
        movable((Client::spawn(), client.session(".").start(), client.request(ModelListParams::new()).into_future()));
        movable((
            session.run("").start(),
            session.run("").into_future(),
            session.events(),
            IntoFuture::into_future(run),
        ));
    };
}

#[tokio::test(start_paused = true)]
async fn a_call_has_the_clients_deadline_or_its_own() {
    let fake = FakeCodex::new().on("slow", |_| Reply::Silence);
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let call = || client.request_raw("slow", Value::Null);
    for (call, deadline) in [(call(), minutes(1)), (call().timeout(minutes(5)), minutes(5))] {
        let since = Instant::now();
        assert_eq!(call.await.unwrap_err().kind(), ErrorKind::Timeout);
        assert_eq!(since.elapsed().as_secs(), deadline.as_secs());
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_finds_codex_overloaded_is_sent_again_until_its_deadline() {
    let overloaded = || Reply::Error(-32001, "Server overloaded; retry later.".into());
    let mut replies = vec![Reply::Result(json!(7)), overloaded(), overloaded()];
    let fake = FakeCodex::new().on("soon", move |_| replies.pop().unwrap()).on("never", move |_| overloaded());
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    assert_eq!(client.request_raw("soon", Value::Null).await.unwrap(), 7);
    assert_eq!(client.request_raw("never", Value::Null).await.unwrap_err().kind(), ErrorKind::Overloaded);
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_cap_queue_and_an_interrupt_does_not_queue_behind_them() {
    let puppet = Puppet::with(|client| client.max_in_flight(2), |session| session).await;
    let (run, _) = puppet.run("t1").await;
    _ = puppet.fake.clone().on("slow", |_| Reply::Silence);
    (0..5).for_each(|_| drop(tokio::spawn(puppet.client.request_raw("slow", Value::Null).into_future())));
    settle().await;
    drop(run);
    assert_eq!(puppet.interrupts().await, ["t1"]);
    assert_eq!(puppet.fake.received("slow").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_handshake_that_is_not_codexs_is_refused_and_silence_times_out() {
    for (reply, kind) in [(Reply::Result(json!({})), ErrorKind::Incompatible), (Reply::Silence, ErrorKind::Timeout)] {
        let fake = FakeCodex::new().on("initialize", move |_| reply.clone());
        assert_eq!(Client::builder().connect(fake.transport()).await.unwrap_err().kind(), kind);
    }
}

/// A client, and a pipe to it that takes 4 KiB at a time.
async fn piped(builder: ClientBuilder) -> (Client, BufReader<DuplexStream>) {
    let (ours, theirs) = duplex(4096);
    let ((reader, writer), mut codex) = (split(ours), BufReader::new(theirs));
    let greet = async {
        codex.read_line(&mut String::new()).await.unwrap();
        let hello =
            json!({"userAgent": "x/0.177.4", "codexHome": "/", "platformFamily": "unix", "platformOs": "linux"});
        codex.write_all(format!("{}\n", json!({"id": 1, "result": hello})).as_bytes()).await.unwrap();
    };
    (tokio::join!(builder.connect(Transport::new(reader, writer)), greet).0.unwrap(), codex)
}

fn warning(text: &str) -> String {
    format!(r#"{{"method":"warning","params":{{"message":"{text}"}}}}"#)
}

#[tokio::test]
async fn frames_decode_however_they_are_split_ended_or_spelled() {
    let (client, mut codex) = piped(Client::builder()).await;
    let events = client.events();
    let huge = "é".repeat(12_000_000);
    let reordered = r#" { "params" : { "message" : "\u0063" } , "jsonrpc" : "2.0", "meth\u006fd" : "warning" } "#;
    let lines = format!("{}\r\n\r\n{}\n{reordered}\n{}\n{}", warning("a"), warning("b"), warning(&huge), warning("d"));
    codex.write_all(lines.as_bytes()).await.unwrap();
    codex.shutdown().await.unwrap();
    let expected = ["a", "b", "c", &huge, "d"].map(|text| Event::Warning(text.into()));
    assert!(events.take(5).collect::<Vec<_>>().await == expected);
}

#[tokio::test]
async fn a_line_past_the_frame_limit_ends_the_connection_before_it_is_whole() {
    let (client, mut codex) = piped(Client::builder().max_frame_bytes(100_000)).await;
    _ = codex.write_all(&[b'x'; 110_000]).await;
    let error = client.closed().await;
    assert_eq!(error.kind(), ErrorKind::Overflow);
    assert!(error.to_string().contains("max_frame_bytes"), "{error}");
}

async fn with_small_backlog() -> Puppet {
    Puppet::with(|client| client.max_backlog_bytes(100_000), |session| session.policy(policy::ask())).await
}

fn piece(number: usize) -> String {
    format!("{number:01000}")
}

#[tokio::test(start_paused = true)]
async fn an_unread_run_past_its_budget_delivers_what_it_has_and_fails_alone() {
    let puppet = with_small_backlog().await;
    let neighbour = puppet.neighbour().await;
    let ((mut run, voice), (other, other_voice)) = (puppet.run("t1").await, neighbour.run("n1").await);
    (0..1000).for_each(|number| _ = voice.streams(&piece(number)));
    assert_eq!(puppet.interrupts().await, ["t1"]);
    voice.ends("completed");
    other_voice.says("Fine").ends("completed");
    assert_eq!(other.await.unwrap().text(), "Fine");

    let events = told(&mut run).await;
    let pieces = &events[1..events.len() - 1];
    assert!((90..200).contains(&pieces.len()), "{}", pieces.len());
    assert!(pieces.iter().enumerate().all(|(number, text)| *text == piece(number)));
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Overflow);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_read_or_only_awaited_never_fills_its_budget() {
    let puppet = with_small_backlog().await;
    let (mut read, voice) = puppet.run("t1").await;
    let reader = tokio::spawn(async move { told(&mut read).await });
    for number in 0..1000 {
        voice.streams(&piece(number));
        settle().await;
    }
    voice.says("Done").ends("completed");
    assert_eq!(reader.await.unwrap()[1..1001], (0..1000).map(piece).collect::<Vec<_>>());

    let (run, next) = puppet.run("t2").await;
    let outcome = IntoFuture::into_future(run);
    // Late text of the first turn is for the session's subscribers, and there are none.
    (0..1000).for_each(|number| _ = (next.streams(&piece(number)), voice.streams(&piece(number))));
    next.ends("completed");
    outcome.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn status_and_outcome_do_not_wait_for_events_to_be_read() {
    let puppet = with_small_backlog().await;
    let (run, voice) = puppet.run("t1").await;
    voice.streams("unread").asks(0);
    assert_eq!(run.handle().wait().await, Status::Blocked);
    voice.ends("completed");
    assert_eq!(run.handle().finished().await.status(), Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_lost_connection_ends_every_waiter_after_the_frames_that_came() {
    let puppet = with_small_backlog().await;
    let (mut run, voice) = puppet.run("t1").await;
    let (mut aside, handle) = (puppet.session.events(), run.handle());
    let steer = tokio::spawn(async move { handle.steer("More").await });
    pass(Duration::from_secs(1)).await;
    voice.says("Last words");
    puppet.fake.disconnects();
    assert_eq!(told(&mut run).await, ["started", "Last words", "failed"]);
    assert_eq!(told(&mut aside).await, ["error"]);
    let errors = [run.await.unwrap_err(), steer.await.unwrap().unwrap_err(), puppet.session.run("").await.unwrap_err()];
    assert_eq!(errors.map(|error| (error.kind(), error.is_retryable())), [(ErrorKind::ConnectionLost, true); 3]);
}

#[tokio::test(start_paused = true)]
async fn what_a_newer_codex_adds_is_kept_and_fails_nothing_around_it() {
    let puppet = Puppet::with(|client| client, |session| session.policy(policy::allow_all())).await;
    let (run, voice) = puppet.run("t1").await;
    let new_item = json!({"type": "hologram", "id": "h", "depth": 3});
    let new_values = json!({"type": "agentMessage", "id": "m", "text": "Hm", "phase": "daydream", "mood": {"a": [1]}});
    voice.notifies("turn/weather", json!({"sky": "clear"})).completes(new_item.clone()).completes(new_values.clone());
    let approval = json!({
        "itemId": "c", "command": "ls", "cwd": "/", "startedAtMs": 0, "commandActions": [{"type": "levitate"}],
        "availableDecisions": ["accept", "acceptOnTuesdays", {"acceptIf": {"sunny": true}}],
    });
    voice.requests(0, "item/commandExecution/requestApproval", approval);
    assert_eq!(puppet.grants().await, [true]);
    let ending = json!({"id": "t1", "status": "completed", "items": [new_item], "itemsView": "skimmed", "extra": 1});
    voice.notifies("turn/completed", json!({"turn": ending}));

    let events: Vec<_> = run.collect().await;
    let item = |event: &Event| if let Event::ItemCompleted(item) = event { Some(json!(item)) } else { None };
    assert_eq!(events.iter().filter_map(item).collect::<Vec<_>>(), [new_item, new_values]);
    assert!(matches!(&events[1], Event::Notification(it) if matches!(**it, ServerNotification::Unknown { .. })));
    assert!(matches!(&events[2], Event::ItemCompleted(it) if matches!(**it, ThreadItem::Unknown(_))));
    assert!(matches!(events.last(), Some(Event::Finished(outcome)) if outcome.status() == Status::Completed));
    assert_eq!(serde_json::from_str::<Vec<Event>>(&json!(events).to_string()).unwrap(), events);
}

#[tokio::test(start_paused = true)]
async fn new_values_in_a_resume_reply_and_in_a_turns_error_decode() {
    let fake = FakeCodex::new().turn(|t| t.says("Stored"));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let session = client.session(".").start().await.unwrap();
    session.run("Hi").await.unwrap();
    session.close().await.unwrap();
    let new = json!({"reasoningEffort": "cosmic", "thread": {"source": {"fax": {}}, "status": {"type": "dozing"}}});
    let fake = fake.on("thread/resume", move |_| Reply::Amended(new.clone()));
    let session = client.resume(&session.reference()).start().await.unwrap();
    fake.script().turn(|t| t.fails(codex_agent::testing::Failure::Code("outOfCheese".into())));
    assert_eq!(session.run("Again").await.unwrap_err().kind(), ErrorKind::TurnFailed);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_line_is_reported_and_the_run_goes_on() {
    let puppet = Puppet::new().await;
    let (mut run, voice) = puppet.run("t1").await;
    let mut events = puppet.client.events();
    puppet.fake.sends(r#"{"method":"item/agentMessage/delta","params":{"thr"#);
    voice.notifies("item/agentMessage/delta", json!({"delta": 7})).says("Done").ends("completed");
    assert_eq!(told(&mut run).await, ["started", "unreadable", "unreadable", "Done", "completed"]);
    assert_eq!(told_so_far(&mut events).await, ["unreadable"]);
}
