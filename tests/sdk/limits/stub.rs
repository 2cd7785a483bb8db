//! A server that says yes to every call and remembers nothing, so that all memory in use is the client's.
//! The fuzzer uses it too.

use codex_agent::Transport;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};

pub(crate) struct Stub {
    pub(crate) from_client: Lines<BufReader<DuplexStream>>,
    pub(crate) to_client: DuplexStream,
    threads: u64,
    turns: u64,
}

impl Stub {
    pub(crate) fn new() -> (Self, Transport) {
        let ((reader, to_client), (writer, from_client)) = (duplex(64 << 10), duplex(64 << 10));
        let stub = Self { from_client: BufReader::new(from_client).lines(), to_client, threads: 0, turns: 0 };
        (stub, Transport::new(reader, writer).remote())
    }

    /// Reads a frame, and replies if it is a call. Threads are named `T1`, `T2`, …, and turns `t1`, `t2`, ….
    pub(crate) async fn serve(&mut self) -> Option<Value> {
        let line = self.from_client.next_line().await.ok()??;
        let frame: Value = serde_json::from_str(&line).expect("the client sends only JSON");
        let result = match frame["method"].as_str().filter(|_| !frame["id"].is_null()) {
            None => return Some(frame),
            Some("thread/start") => {
                self.threads += 1;
                opened(&format!("T{}", self.threads), &frame["params"], r#"{"type":"idle"}"#)
            }
            Some("turn/start") => {
                self.turns += 1;
                format!(r#"{{"turn":{{"id":"t{}","status":"inProgress"}}}}"#, self.turns)
            }
            Some(method) => routine_result(method).unwrap_or("{}").to_owned(),
        };
        self.send(&format!(r#"{{"id":{},"result":{result}}}"#, frame["id"])).await;
        Some(frame)
    }

    /// Serves the client until its work is done.
    pub(crate) async fn serving<T>(&mut self, work: impl IntoFuture<Output = T>) -> T {
        let serve = async {
            while self.serve().await.is_some() {}
            std::future::pending().await
        };
        tokio::select! {
            biased;
            done = work.into_future() => done,
            never = serve => never,
        }
    }

    /// Returns whether the client still reads.
    pub(crate) async fn send(&mut self, line: &str) -> bool {
        self.to_client.write_all(format!("{line}\n").as_bytes()).await.is_ok()
    }
}

/// The result of a call that a client makes on its way to a thread.
pub(crate) fn routine_result(method: &str) -> Option<&'static str> {
    match method {
        "initialize" => {
            Some(r#"{"userAgent":"a/0.177.4","codexHome":"/c","platformFamily":"unix","platformOs":"linux"}"#)
        }
        "account/read" => Some(r#"{"requiresOpenaiAuth":false}"#),
        "config/read" => Some(r#"{"config":{}}"#),
        "configRequirements/read" => Some("{}"),
        "command/exec" => Some(r#"{"exitCode":0,"stdout":"","stderr":""}"#),
        "hooks/list" | "experimentalFeature/list" | "model/list" => Some(r#"{"data":[]}"#),
        _ => None,
    }
}

/// The result of a start or a resume with these params.
pub(crate) fn opened(thread: &str, params: &Value, status: &str) -> String {
    let shared = format!(r#""cwd":{},"modelProvider":"p""#, params["cwd"]);
    let thread = format!(r#""id":"{thread}","sessionId":"s","source":"vscode","status":{status},{shared}"#);
    let profile = params["config"]["default_permissions"].as_str();
    let profile = profile.map(|id| format!(r#","activePermissionProfile":{{"id":"{id}"}}"#)).unwrap_or_default();
    let settings = r#""approvalPolicy":"on-request","approvalsReviewer":"user","sandbox":{"type":"readOnly"}"#;
    format!(r#"{{"thread":{{{thread}}},{shared},"model":"m",{settings}{profile}}}"#)
}
