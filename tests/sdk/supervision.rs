//! Clients and sessions that outlive their Codex, on the fake.

#[cfg(target_os = "linux")]
pub(crate) mod crashes;
mod repairs;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use codex_agent::{
    Client, Decision, ErrorKind, Event, Options, Status, Transport, policy,
    testing::{FakeCodex, Reply},
};
use futures::StreamExt;
use tokio::time::Instant;

/// How often a check is repeated: a few times, or as often as `CODEX_AGENT_TEST_LONG` asks.
pub(crate) fn rounds(few: usize, all: usize) -> usize {
    if std::env::var_os("CODEX_AGENT_TEST_LONG").is_some() { all } else { few }
}

async fn supervised(fake: &FakeCodex) -> Client {
    Client::builder().supervised().connect(fake.transport().remote()).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_session_outlives_its_codex_with_its_settings_and_subscribers_and_the_prompt_is_not_sent_again() {
    let fake = FakeCodex::new().turn(|t| t.asks_to_run("first")).turn(|t| t.asks_to_run("second").says("Done"));
    let client = supervised(&fake).await;
    let session = client.session("/work").policy(policy::ask()).start().await.unwrap();
    let (turnless, mut events) = (client.session("/work").start().await.unwrap(), session.events());
    session.configure(Options::new().model("other")).unwrap();
    let run = session.run("One").start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);
    let stale = session.pending()[0].id().clone();

    fake.disconnects();
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::ConnectionLost);
    assert!(!client.is_closed());
    let run = session.run("Two").start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);
    assert_eq!(session.answer(&stale, Decision::Allow).unwrap_err().kind(), ErrorKind::NotPending);
    session.answer(session.pending()[0].id(), Decision::Allow).unwrap();
    assert_eq!(run.await.unwrap().text(), "Done");
    assert_eq!(fake.prompts(), ["One", "Two"]);
    assert_eq!(fake.received("turn/start")[1]["model"], "other");

    fake.script().turn(|t| t.says("First"));
    assert_eq!(turnless.run("Three").await.unwrap().text(), "First");
    fake.starts_turn(session.id(), |t| t.says("Unasked"));
    while !matches!(events.next().await.unwrap(), Event::Text(delta) if delta.text.contains("Unasked")) {}
}

#[tokio::test(start_paused = true)]
async fn a_server_that_stays_away_is_dialled_at_a_measured_pace_and_fails_the_run_but_not_the_client() {
    let fake = FakeCodex::new().turn(|t| t.stalls()).turn(|t| t.says("Back"));
    let (dials, is_up) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let dial = {
        let (fake, dials, is_up) = (fake.clone(), dials.clone(), is_up.clone());
        move || {
            dials.fetch_add(1, Relaxed);
            std::future::ready(is_up.load(Relaxed).then(|| fake.transport()).ok_or(io::Error::other("no route")))
        }
    };
    let client = Client::builder().supervised().connect(fake.transport().remote().redial(dial)).await.unwrap();
    let session = client.session("/work").start().await.unwrap();
    let (run, began) = (session.run("One").start().await.unwrap(), Instant::now());

    fake.disconnects();
    let error = run.await.unwrap_err();
    assert!(error.kind() == ErrorKind::ConnectionLost && error.to_string().contains("no route"), "{error}");
    assert!((300..310).contains(&began.elapsed().as_secs()) && (140..170).contains(&dials.load(Relaxed)));
    assert_eq!(client.account().await.unwrap_err().kind(), ErrorKind::ConnectionLost);

    is_up.store(true, Relaxed);
    assert_eq!(session.run("Two").await.unwrap().text(), "Back");
}

#[tokio::test(start_paused = true)]
async fn during_an_outage_a_run_keeps_its_timeout_and_the_client_closes_at_once() {
    let fake = FakeCodex::new().every_turn(|t| t.stalls());
    let transport = fake.transport().remote().redial(std::future::pending::<io::Result<Transport>>);
    let client = Client::builder().supervised().connect(transport).await.unwrap();
    let (one, two) = (client.session("/work").start().await.unwrap(), client.session("/work").start().await.unwrap());
    let timed = one.run("One").timeout(Duration::from_secs(5)).start().await.unwrap();
    let other = two.run("Two").start().await.unwrap();

    fake.disconnects();
    assert_eq!(timed.await.unwrap_err().kind(), ErrorKind::Timeout);
    let began = Instant::now();
    let (waiting, _) = tokio::join!(biased; client.account(), client.close());
    assert_eq!((waiting.unwrap_err().kind(), began.elapsed()), (ErrorKind::Closed, Duration::ZERO));
    assert_eq!(other.await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_session_whose_set_up_does_not_hold_on_the_next_codex_runs_nothing_until_it_does() {
    let is_wide = Arc::new(AtomicBool::new(true));
    let is_still_wide = is_wide.clone();
    let fake =
        FakeCodex::new().turn(|t| t.says("Done")).on("thread/resume", move |_| match is_still_wide.load(Relaxed) {
            true => Reply::Amended(serde_json::json!({"sandbox": {"type": "dangerFullAccess"}})),
            false => Reply::Usual,
        });
    let client = supervised(&fake).await;
    let (session, mut events) = (client.session("/work").start().await.unwrap(), client.events());
    let ephemeral = client.session("/work").ephemeral(true).start().await.unwrap();

    fake.disconnects();
    while !matches!(events.next().await.unwrap(), Event::Retrying(_)) {}
    assert_eq!(session.run("One").await.unwrap_err().kind(), ErrorKind::Sandbox);
    let lost = ephemeral.run("Two").await.unwrap_err();
    assert!(!lost.is_retryable() && lost.to_string().contains("ephemeral"), "{lost}");
    is_wide.store(false, Relaxed);
    session.run("Three").await.unwrap();
    assert_eq!(fake.prompts(), ["Three"]);
}

#[tokio::test]
async fn a_transport_that_cannot_be_made_again_is_refused_supervision() {
    let transport = Transport::new(tokio::io::empty(), tokio::io::sink());
    let error = Client::builder().supervised().connect(transport).await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("redial"), "{error}");
}
