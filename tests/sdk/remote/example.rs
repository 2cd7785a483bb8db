//! The `remote` example, on real Codex, with a network that fails.

use std::{
    fs,
    process::{Output, Stdio},
    time::Duration,
};

use codex_agent::{
    Remote,
    testing::{Failure, Gate, RealCodex, Story},
};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::{
    connect,
    servers::{Link, Server, TOKEN, tls_proxy, ws},
};
use crate::programs::example;

const COUNTED: &str = "echo ran >> runs";
const PATIENCE: Duration = Duration::from_secs(60);

/// The example, talking through a link and a TLS proxy to a server that wants a token.
struct Scene {
    example: Child,
    stderr: Vec<u8>,
    /// How much of `stderr` has been waited for.
    seen: usize,
    link: Link,
    server: Server,
    real: RealCodex,
}

impl Scene {
    async fn start(story: impl FnOnce(Story) -> Story) -> Self {
        let real = RealCodex::builder().turn(story).start().await.unwrap();
        let (program, server) = tokio::join!(example("remote"), Server::start(&real));
        let (tls_port, certificate) = tls_proxy(server.port).await;
        let link = Link::to(tls_port).await;
        fs::write(real.root().join("ca.pem"), certificate).unwrap();

        let mut command = Command::from(real.command(program));
        command.arg(format!("wss://localhost:{}", link.port)).arg(real.workspace()).arg("Work");
        command.env("CODEX_REMOTE_TOKEN", TOKEN).env("SSL_CERT_FILE", real.root().join("ca.pem"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Self { example: command.spawn().unwrap(), stderr: Vec::new(), seen: 0, link, server, real }
    }

    async fn prints(&mut self, text: &str) {
        loop {
            if let Some(at) = self.stderr[self.seen..].windows(text.len()).position(|part| part == text.as_bytes()) {
                return self.seen += at + text.len();
            }
            let read = timeout(PATIENCE, self.example.stderr.as_mut().unwrap().read_buf(&mut self.stderr)).await;
            assert!(matches!(read, Ok(Ok(1..))), "no {text:?} in: {}", String::from_utf8_lossy(&self.stderr));
        }
    }

    async fn types(&mut self, line: &str) {
        self.example.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    async fn cut(&mut self) {
        self.link.cut().await;
        self.prints("Retrying").await;
    }

    async fn mend(&mut self) {
        self.link.mend().await;
        self.prints("Reconnected").await;
    }

    /// Asks the server, past the link and without subscribing to the thread.
    async fn until_the_turn_is_over(&self) {
        let client = connect(&Remote::new(ws(self.server.port)).token(TOKEN)).await.unwrap();
        let threads = client.request_raw("thread/list", json!({})).await.unwrap();
        let params = json!({"threadId": threads["data"][0]["id"]});
        let poll = async {
            loop {
                let turns = client.request_raw("thread/turns/list", params.clone()).await.unwrap();
                if turns["data"][0]["status"].as_str().unwrap() != "inProgress" {
                    break;
                }
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(PATIENCE, poll).await.unwrap();
    }

    /// Gives the exit code, stdout, the rest of stderr, and how often the counted command ran.
    async fn ending(self) -> (Option<i32>, String, String, usize) {
        let Output { status, stdout, stderr } =
            timeout(PATIENCE, self.example.wait_with_output()).await.unwrap().unwrap();
        let stderr = String::from_utf8([&self.stderr[self.seen..], &stderr].concat()).unwrap();
        eprintln!("{stderr}");
        // A prompt that was sent again would have found no story.
        self.real.script().verify();
        let runs = fs::read_to_string(self.real.workspace().join("runs")).unwrap_or_default();
        (status.code(), String::from_utf8(stdout).unwrap(), stderr, runs.lines().count())
    }

    async fn ends_with(self, answer: &str, runs: usize) {
        let (code, stdout, _, ran) = self.ending().await;
        assert_eq!((code, stdout.trim_end(), ran), (Some(0), answer, runs));
    }
}

#[tokio::test]
async fn the_example_survives_cuts_while_text_streams() {
    let (first, second) = (Gate::new(), Gate::new());
    let mut scene = Scene::start(|t| {
        let t = t.starts_saying("Looking").waits_for(&first).runs(COUNTED);
        t.starts_saying("Nearly").waits_for(&second).says_in_chunks(["Do", "ne"])
    })
    .await;

    for (streamed, gate) in [("Looking", first), ("Nearly", second)] {
        scene.prints(streamed).await;
        scene.cut().await;
        scene.mend().await;
        gate.open();
    }
    scene.prints("Done").await;
    scene.ends_with("Done", 1).await;
}

#[tokio::test]
async fn the_example_survives_cuts_while_approvals_are_parked_and_each_answer_meets_its_question() {
    let mut scene = Scene::start(|t| {
        let t = t.asks_to_run(COUNTED).asks_to_run("echo unwanted >> runs");
        t.if_allowed(|t| t.says("Overdone"), |t| t.says("Done"))
    })
    .await;

    scene.prints("Allow?").await;
    scene.cut().await;
    scene.types("y\n").await;
    assert!(!scene.real.workspace().join("runs").exists());
    scene.mend().await;

    scene.prints("unwanted").await;
    scene.cut().await;
    scene.mend().await;
    scene.types("n\n").await;
    scene.ends_with("Done", 1).await;
}

#[tokio::test]
async fn the_example_recovers_a_completion_that_it_missed() {
    let gate = Gate::new();
    let mut scene = Scene::start(|t| t.comments("Looking").waits_for(&gate).runs(COUNTED).says("Done")).await;

    scene.prints("Looking").await;
    scene.cut().await;
    gate.open();
    scene.until_the_turn_is_over().await;
    scene.mend().await;
    scene.ends_with("Done", 1).await;
}

#[tokio::test]
async fn the_example_recovers_a_failure_that_it_missed_with_its_cause() {
    let gate = Gate::new();
    let mut scene =
        Scene::start(|t| t.says("Looking").runs(COUNTED).waits_for(&gate).fails(Failure::ContextOverflow)).await;

    gate.reached().await;
    scene.prints("Looking").await;
    scene.cut().await;
    gate.open();
    scene.until_the_turn_is_over().await;
    scene.mend().await;
    let (code, stdout, stderr, runs) = scene.ending().await;
    assert_eq!((code, stdout.as_str(), runs), (Some(1), "", 1));
    assert!(stderr.contains("context"), "{stderr}");
}
