//! Each test runs in a process of its own, which may map 512 MiB in all.

use std::{env, fs, process::Command, thread};

use codex_agent::{Client, Decision, Error, ErrorKind, Event, Policy, Run, Session, policy};
use futures::{StreamExt, future::join_all};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::json;
use tokio::{
    io::{AsyncWriteExt, copy, repeat},
    runtime::{Builder, Handle},
};

use super::stub::Stub;

const CAP: u64 = 512 << 20;
const IS_CHILD: &str = "CODEX_AGENT_TEST_CAPPED";

/// Starts the calling test again in a child process, and runs `test` there.
fn capped(test: impl Future<Output = ()>) {
    if env::var_os(IS_CHILD).is_some() {
        setrlimit(Resource::As, Rlimit { current: Some(CAP), maximum: Some(CAP) }).unwrap();
        Builder::new_current_thread().enable_time().build().unwrap().block_on(test);
        return println!("at most {} KiB were resident", kibibytes("VmHWM"));
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([&name, "--exact", "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{}\n{stdout}{stderr}", output.status);
    println!("{}", stdout.trim());
}

fn kibibytes(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// A run of turn `t1` on thread `T1`, whose events nobody reads yet.
async fn under_way(policy: impl Policy) -> (Stub, Session, Run) {
    let (mut stub, transport) = Stub::new();
    let client = stub.serving(Client::builder().connect(transport)).await.unwrap();
    let session = stub.serving(client.session("/project").policy(policy).start()).await.unwrap();
    let run = stub.serving(session.run("Go.").start()).await.unwrap();
    (stub, session, run)
}

fn request(id: u64, thread: &str, turn: &str, more: &str) -> String {
    let params = format!(r#""threadId":"{thread}","turnId":"{turn}","itemId":"i","command":"make all"{more}"#);
    format!(r#"{{"id":{id},"method":"item/commandExecution/requestApproval","params":{{{params}}}}}"#)
}

fn ending(thread: &str, turn: &str, status: &str) -> String {
    let params = format!(r#""threadId":"{thread}","turn":{{"id":"{turn}","status":"{status}"}}"#);
    format!(r#"{{"method":"turn/completed","params":{{{params}}}}}"#)
}

#[track_caller]
fn assert_overflow(error: &Error, words: &str) {
    assert!(error.kind() == ErrorKind::Overflow && error.to_string().contains(words), "{error:?}");
    println!("{error}");
}

#[test]
fn an_endless_line_ends_the_connection_and_names_the_limit() {
    capped(async {
        let (mut stub, _session, run) = under_way(policy::deny_all()).await;
        stub.to_client.write_all(br#"{"method":"warning","params":{"message":""#).await.unwrap();
        copy(&mut repeat(b'x'), &mut stub.to_client).await.unwrap_err();
        assert_overflow(&run.await.unwrap_err(), "max_frame_bytes");
    });
}

#[test]
fn json_nested_100_000_deep_is_refused_wherever_it_stands_and_the_run_goes_on() {
    capped(async {
        let (mut stub, session, mut run) = under_way(policy::allow_all()).await;
        for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
            let deep = format!("{}0{}", open.repeat(100_000), close.repeat(100_000));
            let notification = format!(r#"{{"method":"new/thing","params":{{"threadId":"T1","new":{deep}}}}}"#);
            for line in
                [&deep, &open.repeat(100_000), &notification, &request(7, "T1", "t1", &format!(r#","new":{deep}"#))]
            {
                stub.send(line).await;
                let event = run.next().await;
                assert!(matches!(&event, Some(Event::Unreadable { reason, .. }) if reason.len() < 500), "{event:?}");
            }
            assert!(matches!(run.next().await, Some(Event::Refused { .. })));
            let refusal = stub.serve().await.unwrap();
            assert!(refusal["error"]["message"].as_str().unwrap().contains("recursion limit"), "{refusal}");

            let reply_deeply = async {
                let call = stub.from_client.next_line().await.unwrap().unwrap();
                let id = &serde_json::from_str::<serde_json::Value>(&call).unwrap()["id"];
                stub.send(&format!(r#"{{"id":{id},"result":{deep}}}"#)).await
            };
            let (reply, _) = tokio::join!(session.client().request_raw("new/call", json!({})), reply_deeply);
            let error = reply.unwrap_err();
            assert!(error.kind() == ErrorKind::Protocol && error.to_string().contains("recursion limit"), "{error}");
        }
        stub.send(&ending("T1", "t1", "completed")).await;
        assert_eq!(run.await.unwrap().refused().len(), 2);
    });
}

/// Asks without end, and reads what comes back, until the turn is interrupted. Returns the error of the last answer.
async fn flood(stub: &mut Stub) -> Option<String> {
    let mut last_error = None;
    let ask = async {
        for id in 0..=u64::MAX {
            stub.to_client.write_all((request(id, "T1", "t1", "") + "\n").as_bytes()).await.unwrap();
        }
    };
    let listen = async {
        loop {
            let line = stub.from_client.next_line().await.unwrap().unwrap();
            assert!(!line.contains("accept"), "{line}");
            if line.contains("turn/interrupt") {
                return;
            }
            last_error = line.contains("error").then_some(line);
        }
    };
    tokio::select! {
        () = ask => unreachable!(),
        () = listen => {}
    }
    // The last request may have been cut short.
    stub.send(&format!("\n{}", ending("T1", "t1", "interrupted"))).await;
    last_error
}

#[test]
fn a_flood_of_requests_that_are_denied_ends_the_run() {
    capped(async {
        let (mut stub, session, run) = under_way(policy::deny_all()).await;
        let _unread = session.events();
        flood(&mut stub).await;
        assert_overflow(&stub.serving(run).await.unwrap_err(), "requests");
        assert!(!session.client().is_closed());
    });
}

#[test]
fn a_flood_of_requests_that_are_parked_is_refused_and_ends_the_run() {
    capped(async {
        let (mut stub, _session, run) = under_way(policy::ask()).await;
        let refusal = flood(&mut stub).await.unwrap();
        assert!(refusal.contains("too many requests are open"), "{refusal}");
        assert_overflow(&stub.serving(run).await.unwrap_err(), "requests");
    });
}

#[test]
fn a_flood_from_a_server_that_reads_no_answer_ends_the_connection() {
    capped(async {
        let (mut stub, session, run) = under_way(policy::deny_all()).await;
        let mut id = 0;
        while stub.send(&json!({"id": id, "method": "no/such/method"}).to_string()).await {
            id += 1;
        }
        assert_overflow(&session.client().closed().await, "answers");
        assert_overflow(&run.await.unwrap_err(), "answers");
    });
}

#[test]
fn ten_thousand_runs_over_a_thousand_sessions_leave_memory_tasks_and_descriptors_flat() {
    const SESSIONS_AT_ONCE: usize = 10;
    capped(async {
        let (mut stub, transport) = Stub::new();
        let client = stub.serving(Client::builder().connect(transport)).await.unwrap();
        tokio::spawn(complete_every_turn(stub));
        let held = || {
            let descriptors = fs::read_dir("/proc/self/fd").unwrap().count();
            (Handle::current().metrics().num_alive_tasks(), descriptors)
        };
        let (at_first, mut memory) = (held(), Vec::with_capacity(100));
        for _ in 0..1000 / SESSIONS_AT_ONCE {
            join_all((0..SESSIONS_AT_ONCE).map(|_| ten_runs(&client))).await;
            assert_eq!(held(), at_first);
            memory.push(kibibytes("RssAnon"));
        }
        let by_thousand = Vec::from_iter(memory.iter().skip(9).step_by(10));
        println!("KiB after each 1,000 runs: {by_thousand:?}; tasks and descriptors: {at_first:?}");
        // The heap takes some thousand runs to settle. The smallest allocation, kept for each later run, is twice this.
        assert!(*by_thousand[9] < by_thousand[2] + 110);
    });
}

async fn ten_runs(client: &Client) {
    let allow = policy::from_fn(|_| async { Decision::Allow });
    let session = client.session("/project").policy(allow).start().await.unwrap();
    let _unread = session.events();
    for round in 0..10 {
        let mut run = session.run("Go.").start().await.unwrap();
        match round {
            0 => assert!(run.detach().finished().await.error().is_none()),
            1 => drop(run),
            _ => {
                while round % 2 == 0 && run.next().await.is_some() {}
                run.await.unwrap();
            }
        }
    }
    session.close().await.unwrap();
}

/// Each turn streams a word, and completes. One in four asks first, and does not wait for the answer.
async fn complete_every_turn(mut stub: Stub) {
    let mut turns = 0;
    while let Some(call) = stub.serve().await {
        if call["method"] == "turn/start" {
            turns += 1;
            let (thread, turn) = (call["params"]["threadId"].as_str().unwrap(), &format!("t{turns}"));
            let params = format!(r#""threadId":"{thread}","turnId":"{turn}","itemId":"m","delta":"Done.""#);
            stub.send(&format!(r#"{{"method":"item/agentMessage/delta","params":{{{params}}}}}"#)).await;
            if turns % 4 == 0 {
                stub.send(&request(turns, thread, turn, "")).await;
                tokio::task::yield_now().await;
            }
            stub.send(&ending(thread, turn, "completed")).await;
        }
    }
}
