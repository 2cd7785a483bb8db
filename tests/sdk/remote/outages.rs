//! A supervised client, on real Codex, with a network that fails.

use std::{
    future::ready,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use codex_agent::{
    Client, Decision, ErrorKind, Event, Remote, Run, Sandbox, Status, Tool, policy,
    testing::{Gate, RealCodex},
};
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

use super::servers::{Link, Server, TOKEN, ws};
use crate::{
    sleeper::{Sleeper, eventually},
    supervision::rounds,
};

async fn supervised(link: &Link) -> Client {
    let transport = Remote::new(ws(link.port)).token(TOKEN).connect().await.unwrap();
    Client::builder().supervised().stop_timeout(Duration::from_secs(60)).connect(transport).await.unwrap()
}

async fn until(run: &mut Run, is_wanted: impl Fn(&Event) -> bool) {
    while !is_wanted(&run.next().await.expect("the run is over")) {}
}

/// The text as a reader shows it, who takes back what is abandoned.
fn shown(events: &[Event]) -> String {
    let mut pieces = Vec::new();
    for event in events {
        match event {
            Event::Text(delta) => pieces.push(delta),
            Event::Abandoned { item_id, .. } => pieces.retain(|delta| delta.item_id != *item_id),
            _ => {}
        }
    }
    pieces.iter().map(|delta| &*delta.text).collect()
}

#[tokio::test]
async fn what_is_answered_during_an_outage_reaches_codex_and_nothing_is_asked_or_called_twice() {
    let real = RealCodex::builder().turn(|t| t.calls_tool("count", json!({})).asks_to_run("touch ran").says("Done"));
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let ((calls, mut called), (finish, may_finish)) = (watch::channel(0), watch::channel(false));
    let tool = Tool::with_schema("count", "Counts.", json!({"type": "object"}), move |_: Value| {
        calls.send_modify(|calls| *calls += 1);
        let mut may_finish = may_finish.clone();
        async move { Ok(may_finish.wait_for(|may| *may).await.map_or("", |_| "Counted")) }
    });
    let session = supervised(&link).await.session(real.workspace()).tool(tool).policy(policy::ask());
    let session = session.start().await.unwrap();
    // Wider than the session's own, as the resume will find.
    let mut run = session.run("Hi").sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);
    session.answer(session.pending()[0].id(), Decision::Allow).unwrap();
    called.changed().await.unwrap();

    link.cut().await;
    until(&mut run, |event| matches!(event, Event::Retrying(_))).await;
    finish.send_replace(true);
    link.mend().await;
    until(&mut run, |event| matches!(event, Event::Parked { .. })).await;
    let parked = session.pending()[0].id().clone();
    link.cut().await;
    until(&mut run, |event| matches!(event, Event::Retrying(_))).await;
    session.answer(&parked, Decision::Allow).unwrap();
    link.mend().await;

    assert_eq!(run.await.unwrap().text(), "Done");
    assert!(real.requests().pop().unwrap().contains("Counted") && real.workspace().join("ran").exists());
    assert_eq!(*called.borrow(), 1);
}

#[tokio::test]
async fn an_interrupt_during_an_outage_stops_the_turn_once_the_server_is_back() {
    let sleeper = Sleeper::new();
    let real = RealCodex::builder().turn(|t| t.runs(sleeper.command()).stalls()).turn(|t| t.says("Next"));
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let session = supervised(&link).await.session(real.workspace()).start().await.unwrap();
    let mut run = session.run("Hi").start().await.unwrap();
    sleeper.started().await;

    link.cut().await;
    until(&mut run, |event| matches!(event, Event::Retrying(_))).await;
    let handle = run.handle();
    assert_eq!(handle.steer("More").await.unwrap_err().kind(), ErrorKind::ConnectionLost);
    let (outcome, ()) = tokio::join!(biased; handle.interrupt(), link.mend());
    assert_eq!(outcome.status(), Status::Interrupted);
    sleeper.gone().await;
    assert_eq!(session.run("Again").await.unwrap().text(), "Next");
}

#[tokio::test]
async fn a_session_that_is_closed_during_an_outage_stops_its_turn_once_the_server_is_back() {
    let sleeper = Sleeper::new();
    let real = RealCodex::builder().turn(|t| t.runs(sleeper.command()).stalls()).start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let client = supervised(&link).await;
    let session = client.session(real.workspace()).start().await.unwrap();
    let mut run = session.run("Hi").start().await.unwrap();
    sleeper.started().await;

    link.cut().await;
    until(&mut run, |event| matches!(event, Event::Retrying(_))).await;
    _ = tokio::join!(biased; session.close(), link.mend());
    sleeper.gone().await;
}

#[tokio::test]
async fn the_log_says_when_a_whole_turn_went_by_during_an_outage_and_only_then() {
    let real = RealCodex::builder().every_turn(|t| t.says("Done")).start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let client = supervised(&link).await;
    let session = client.session(real.workspace()).event_log(1 << 20).start().await.unwrap();
    session.run("First").await.unwrap();
    for has_other_turn in [false, true] {
        let events = client.events().filter(|event| ready(matches!(event, Event::Retrying(_))));
        link.cut().await;
        pin!(events).next().await;
        if has_other_turn {
            let other = server.client().await.resume(&session.reference()).start().await.unwrap();
            other.run("Meanwhile").await.unwrap();
        }
        link.mend().await;
        session.run("Next").await.unwrap();
    }

    let log = session.subscribe(None);
    session.close().await.unwrap();
    let marks = log.filter_map(async |entry| match *entry.event {
        Event::Finished(_) => Some("turn"),
        Event::Missed => Some("missed"),
        _ => None,
    });
    assert_eq!(marks.collect::<Vec<_>>().await, ["turn", "turn", "missed", "turn"]);
}

#[tokio::test]
async fn a_session_is_refused_if_another_client_has_put_its_thread_to_work_with_full_access_meanwhile() {
    let gates = [Gate::new(), Gate::new()];
    let real = RealCodex::builder().turn(|t| t.waits_for(&gates[0]).says("One")).turn(|t| t.waits_for(&gates[1]));
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let session = supervised(&link).await.session(real.workspace()).start().await.unwrap();
    let mut run = session.run("Hi").start().await.unwrap();
    gates[0].reached().await;

    link.cut().await;
    until(&mut run, |event| matches!(event, Event::Retrying(_))).await;
    let other = server.client().await;
    gates[0].open();
    let is_stored = async || json!(other.history(session.id()).await.unwrap())[0]["status"] == "completed";
    eventually("the turn is over", is_stored).await;
    other.request_raw("thread/resume", json!({"threadId": session.id()})).await.unwrap();
    let (input, sandbox) = (json!([{"type": "text", "text": "Mine"}]), json!({"type": "dangerFullAccess"}));
    let turn = json!({"threadId": session.id(), "input": input, "sandboxPolicy": sandbox});
    other.request_raw("turn/start", turn).await.unwrap();
    gates[1].reached().await;
    link.mend().await;

    _ = run.await;
    let refusal = session.run("Again").await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Sandbox, "{refusal}");
}

#[tokio::test]
async fn an_answer_that_ends_during_an_outage_is_repaired_once_on_the_same_run() {
    let gate = Gate::new();
    let real = RealCodex::builder().turn(|t| t.waits_for(&gate).says("Fine.")).turn(|t| t.says("4"));
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let session = supervised(&link).await.session(real.workspace()).start().await.unwrap();
    let run = session.run("Rate it.").sandbox(Sandbox::WorkspaceWrite).output_with_schema::<u8>(&json!({}));
    let run = run.repair(5).start().await.unwrap();
    gate.reached().await;

    link.cut().await;
    gate.open();
    let direct = Remote::new(ws(server.port)).token(TOKEN).connect().await.unwrap();
    let direct = Client::builder().connect(direct).await.unwrap();
    let is_stored = async || json!(direct.history(session.id()).await.unwrap())[0]["status"] == "completed";
    eventually("the turn is over", is_stored).await;
    link.mend().await;
    assert_eq!((run.await.unwrap().value, real.requests().len()), (4, 2));
}

#[tokio::test]
async fn cuts_at_random_moments_end_with_the_whole_answer_on_the_same_run_and_each_tool_ran_once() {
    let cuts = rounds(4, 30);
    let (gates, words) = (Vec::from_iter((0..cuts).map(|_| Gate::new())), |step| [format!("Step {step}"), ". ".into()]);
    let real = RealCodex::builder().turn(|story| {
        let steps = gates.iter().enumerate().fold(story, |story, (step, gate)| {
            let story = story.waits_for(gate).says_in_chunks(words(step));
            story.pauses(Duration::from_millis(10)).calls_tool("count", json!({"step": step}))
        });
        steps.says_in_chunks(["Do", "ne"])
    });
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let calls = Arc::new(Mutex::new(Vec::new()));
    let called = calls.clone();
    let tool = Tool::with_schema("count", "Counts.", json!({"type": "object"}), move |arguments: Value| {
        called.lock().unwrap().push(arguments["step"].as_u64().unwrap() as usize);
        async {
            sleep(Duration::from_millis(20)).await;
            Ok("Counted")
        }
    });
    let session = supervised(&link).await.session(real.workspace()).tool(tool).start().await.unwrap();
    let run = session.run("Hi").start().await.unwrap();

    let (handle, (reconnections, mut reconnected)) = (run.handle(), watch::channel(0));
    let events = run.inspect(|event| reconnections.send_modify(|it| *it += usize::from(*event == Event::Reconnected)));
    let network = async {
        for (step, gate) in gates.iter().enumerate() {
            gate.reached().await;
            reconnected.wait_for(|count| *count >= step).await.unwrap();
            gate.open();
            sleep(Duration::from_millis(fastrand::u64(..60))).await;
            link.cut().await;
            sleep(Duration::from_millis(fastrand::u64(..60))).await;
            link.mend().await;
        }
    };
    let (events, ()) = tokio::join!(events.collect::<Vec<_>>(), network);

    assert_eq!(handle.finished().await.into_result().unwrap().text(), "Done");
    assert_eq!(shown(&events), String::from_iter((0..cuts).flat_map(words)) + "Done");
    assert_eq!(*calls.lock().unwrap(), Vec::from_iter(0..cuts));
    let completed = events.iter().filter(|event| matches!(event, Event::ItemCompleted(_)));
    assert_eq!(completed.count(), 2 * cuts + 2, "the prompt, each message and call, and the answer, once each");
    real.script().verify();
}
