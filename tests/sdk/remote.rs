//! Servers that are reached over a socket.

mod agents;
#[cfg(target_os = "linux")]
mod example;
#[cfg(unix)]
mod outages;
pub(crate) mod servers;

use std::{sync::Arc, time::Duration};

use codex_agent::{
    Client, ErrorKind, Event, Policy, Remote, Result, Status, Tool, Version, policy,
    testing::{Gate, RealCodex},
};
use futures::StreamExt;
use serde_json::{Value, json};
use servers::{Link, Server, TOKEN, listener, tls_proxy, ws};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::watch,
};

async fn connect(remote: &Remote) -> Result<Client> {
    Client::builder().connect(remote.connect().await?).await
}

async fn answer(client: &Client, real: &RealCodex) -> String {
    let session = client.session(real.workspace()).start().await.unwrap();
    session.run("Hi").await.unwrap().text().to_owned()
}

#[tokio::test]
async fn a_turn_runs_over_ws_with_the_right_token_only() {
    let real = RealCodex::builder().turn(|t| t.says("Hello")).start().await.unwrap();
    let server = Server::start(&real).await;
    let remote = Remote::new(ws(server.port));

    for (remote, problem) in
        [(remote.clone(), "wants a token"), (remote.clone().token("dummy-wrong"), "refused the token")]
    {
        let error = remote.connect().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::SignIn, false));
        assert!(error.to_string().contains(problem), "{error}");
        assert!(!format!("{remote:?} {error:?}").contains("dummy"));
    }

    let client = connect(&remote.token(format!("\u{feff}{TOKEN}\r\n"))).await.unwrap();
    assert_eq!(answer(&client, &real).await, "Hello");
    client.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_runs_over_wss_if_the_certificate_is_trusted_and_names_the_host() {
    let real = RealCodex::builder().turn(|t| t.says("Hello")).start().await.unwrap();
    let server = Server::start(&real).await;
    let (port, certificate) = tls_proxy(server.port).await;
    let remote = |host: &str| Remote::new(format!("wss://{host}:{port}")).token(TOKEN);

    for remote in [remote("localhost"), remote("127.0.0.1").root_certificates(certificate.clone())] {
        let error = remote.connect().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Incompatible, false));
        assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    }

    let saved_on_windows = format!("\u{feff}{}", certificate.replace('\n', "\r\n"));
    let client = connect(&remote("localhost").root_certificates(saved_on_windows)).await.unwrap();
    assert_eq!(answer(&client, &real).await, "Hello");
}

#[cfg(unix)]
#[tokio::test]
async fn a_turn_runs_over_a_unix_socket_where_paths_are_this_machines() {
    let real = RealCodex::builder().turn(|t| t.says("Hello")).start().await.unwrap();
    // A socket's path must be short. From 0.177 the socket itself goes in the temporary folder.
    let folder = tempfile::tempdir().unwrap();
    let url = format!("unix://{}/é s", folder.path().display());
    let mut server = servers::listen(&real, &url).env("TMPDIR", folder.path()).spawn().unwrap();
    let client = loop {
        match connect(&Remote::new(&url)).await {
            Err(error) if error.is_retryable() && server.try_wait().unwrap().is_none() => {}
            other => break other.unwrap(),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    };

    assert_eq!(answer(&client, &real).await, "Hello");
    let error = client.session(real.root().join("absent")).start().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn a_token_that_would_be_exposed_or_a_bad_setting_is_refused_before_any_connection() {
    let (listener, port) = listener().await;
    // Not a loopback address, yet all that it could lead to is the listener above.
    let exposed = Remote::new(format!("ws://0.0.0.0:{port}")).token(TOKEN);
    let local = Remote::new(ws(port));
    for (remote, problem) in [
        (exposed, "in the clear"),
        (local.clone().token("dummy\r\nOrigin: x"), "one line"),
        (local.clone().token(" "), "empty"),
        (local.keep_alive(Duration::ZERO), "zero"),
        (Remote::new(format!("wss://127.0.0.1:{port}")).root_certificates("ca.pem"), "PEM"),
    ] {
        // Ready at the first poll, so it waited for no lookup.
        let error = futures::FutureExt::now_or_never(remote.connect()).unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(problem) && !error.to_string().contains("dummy"), "{error}");
    }
    assert_eq!(listener.into_std().unwrap().accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_peer_that_is_away_is_worth_retrying_and_one_that_is_not_codex_is_not() {
    for (reply, kind) in [
        ("", ErrorKind::ConnectionLost),
        ("HTTP/1.1 502 Bad Gateway\r\n\r\n", ErrorKind::ConnectionLost),
        ("HTTP/1.1 404 Not Found\r\n\r\ndummy-token", ErrorKind::Incompatible),
        ("SSH-2.0-OpenSSH\r\n", ErrorKind::Incompatible),
    ] {
        let (listener, port) = listener().await;
        let serve = async {
            let (mut socket, _) = listener.accept().await.unwrap();
            _ = socket.read(&mut [0; 4096]).await.unwrap();
            socket.write_all(reply.as_bytes()).await.unwrap();
        };
        let remote = Remote::new(ws(port)).token(TOKEN);
        let error = tokio::join!(remote.connect(), serve).0.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (kind, kind == ErrorKind::ConnectionLost), "{error}");
        assert!(!error.to_string().contains("dummy"), "{error}");
    }

    // The port is ours, and nothing listens on it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (_silent, silent_port) = listener().await;
    for port in [closed.local_addr().unwrap().port(), silent_port] {
        let error = Remote::new(ws(port)).connect_timeout(Duration::from_millis(50)).connect().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::ConnectionLost, true), "{error}");
    }
}

#[tokio::test]
async fn a_cut_is_a_retryable_error_and_the_turn_waits_for_a_new_client_whose_close_interrupts_it() {
    let gate = Gate::new();
    let real = RealCodex::builder().turn(|t| t.calls_tool("count", json!({})).waits_for(&gate).stalls());
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let remote = Remote::new(ws(link.port)).token(TOKEN);
    let (calls, mut called) = watch::channel(0);
    let tool = Tool::with_schema("count", "Counts.", json!({"type": "object"}), move |_: Value| {
        calls.send_modify(|calls| *calls += 1);
        let is_first = *calls.borrow() == 1;
        async move { if is_first { std::future::pending().await } else { Ok("Counted") } }
    });
    let session = connect(&remote).await.unwrap().session(real.workspace()).tool(tool.clone()).start().await.unwrap();
    let reference = session.reference();
    let run = session.run("Hi").start().await.unwrap();
    called.changed().await.unwrap();

    link.cut().await;
    let error = run.await.unwrap_err();
    assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::ConnectionLost, true));
    drop(session);
    link.mend().await;

    let client = connect(&remote).await.unwrap();
    let run = client.resume(&reference).tool(tool).start().await.unwrap().follow().await.unwrap().unwrap();
    gate.reached().await;
    assert_eq!((*called.borrow(), run.handle().status()), (2, Status::Running));
    assert_eq!(run.handle().turn_id().unwrap(), error.outcome().unwrap().turn_id().unwrap());

    client.close().await.unwrap();
    let session = connect(&remote).await.unwrap().resume(&reference).start().await.unwrap();
    assert_eq!(session.follow().await.unwrap().unwrap().await.unwrap_err().kind(), ErrorKind::Interrupted);
}

#[tokio::test]
async fn a_steer_that_outlives_a_cut_is_not_reported_lost() {
    let real = RealCodex::builder().turn(|t| t.asks_to_edit("note", "Hi").says("Done")).start().await.unwrap();
    let server = Server::start(&real).await;
    let mut link = Link::to(server.port).await;
    let remote = Remote::new(ws(link.port)).token(TOKEN);
    let session = connect(&remote).await.unwrap().session(real.workspace()).policy(policy::ask());
    let session = session.start().await.unwrap();
    let run = session.run("Hi").start().await.unwrap();
    assert_eq!(run.handle().wait().await, Status::Blocked);
    run.handle().steer("In French").await.unwrap();

    link.cut().await;
    let events: Vec<_> = run.collect().await;
    link.mend().await;
    let resumed = connect(&remote).await.unwrap().resume(&session.reference()).start().await.unwrap();
    resumed.follow().await.unwrap().unwrap().await.unwrap();
    assert!(real.requests().pop().unwrap().contains("In French"));
    assert!(!events.iter().any(|event| matches!(event, Event::SteerLost(_))));
}

#[tokio::test]
async fn large_messages_pass_and_those_past_a_limit_get_a_clear_error() {
    let real = RealCodex::builder().start().await.unwrap();
    let server = Server::start(&real).await;
    let remote = Remote::new(ws(server.port)).token(TOKEN);
    let padded = |bytes: usize| json!({"padding": "x".repeat(bytes)});

    let client = connect(&remote).await.unwrap();
    client.request_raw("thread/loaded/list", padded(17 << 20)).await.unwrap();
    let error = client.request_raw("thread/loaded/list", padded(65 << 20)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    client.request_raw("thread/loaded/list", padded(0)).await.unwrap();

    let client = connect(&remote.max_message_bytes(4096)).await.unwrap();
    let error = client.request_raw("config/read", json!({"includeLayers": true})).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overflow, "{error}");
    assert!(error.to_string().contains("max_message_bytes"), "{error}");
}

#[tokio::test]
async fn this_machines_files_say_nothing_about_a_servers_paths() {
    let real = RealCodex::builder().every_turn(|t| t.asks_to_edit("note", "Hi")).start().await.unwrap();
    let server = Server::start(&real).await;
    let remote = connect(&Remote::new(ws(server.port)).token(TOKEN)).await.unwrap();
    let local = real.client().spawn().await.unwrap();
    let (workspace, absent) = (real.workspace(), real.root().join("absent"));

    assert_eq!(local.session(&absent).start().await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let opened = remote.session(&absent).start().await;
    if remote.version() >= Some(Version::new(0, 166, 0)) {
        assert_eq!(opened.unwrap().cwd(), absent);
    } else {
        assert!(opened.unwrap_err().rpc().is_some(), "the refusal is the server's own");
    }
    let error = remote.session(".").start().await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("absolute"), "{error}");

    // The server is in fact this machine, so a rule that looked here would find the patch inside the folder.
    let rules: [Arc<dyn Policy>; 2] = [
        Arc::new(policy::allow_edits_in(workspace)),
        Arc::new(policy::deny_outside(workspace).or(policy::allow_all())),
    ];
    for rule in rules {
        for (client, is_allowed) in [(&remote, false), (&local, true)] {
            let session = client.session(workspace).policy(rule.clone()).start().await.unwrap();
            let outcome = session.run("Edit").await.unwrap();
            assert_eq!(outcome.denied().is_empty(), is_allowed);
            assert_eq!(std::fs::remove_file(workspace.join("note")).is_ok(), is_allowed);
        }
    }
}
