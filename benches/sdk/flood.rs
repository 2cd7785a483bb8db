//! A server that sends as many deltas or stored turns as it is asked for, at next to no cost of its own.

use codex_agent::{Client, Transport, testing::FakeCodex};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

/// The size of a pipe on Linux.
pub(crate) const PIPE_BYTES: usize = 64 << 10;

pub(crate) fn prompt(deltas: u64, bytes_each: usize) -> String {
    json!([deltas, bytes_each]).to_string()
}

/// The id of a thread that has so many turns.
pub(crate) fn thread_of(turns: u64) -> String {
    turns.to_string()
}

/// A prompt, a command and an answer.
const STORED_TURN: &str = concat!(
    r#"{"id":"01a2e072-d74b-78a2-b989-55542bf45fa4","items":["#,
    r#"{"type":"userMessage","id":"1","content":[{"type":"text","text":"Fix the failing test.","text_elements":[]}]},"#,
    r#"{"type":"commandExecution","id":"2","command":"cargo test","cwd":"/repo","status":"completed","#,
    r#""commandActions":[],"aggregatedOutput":"test parse::floats ... ok\n","exitCode":0,"durationMs":258},"#,
    r#"{"type":"agentMessage","id":"3","text":"The parser now tries a float next.","phase":"final_answer"}"#,
    r#"],"itemsView":"full","status":"completed","error":null,"startedAt":1799061952,"durationMs":677}"#,
);

struct Flood {
    /// Answers everything else.
    fake: Client,
    turns: u64,
}

impl Flood {
    async fn new() -> Self {
        Self { fake: Client::builder().connect(FakeCodex::new().transport()).await.unwrap(), turns: 0 }
    }

    /// The frames that answer a line, and how often to send each.
    async fn answer(&mut self, line: &str) -> Vec<(String, usize)> {
        let request: Value = serde_json::from_str(line).unwrap();
        let (id, params) = (&request["id"], &request["params"]);
        let reply = |result: Value| (json!({"id": id, "result": result}).to_string(), 1);
        match request["method"].as_str().unwrap() {
            "initialize" => vec![reply(json!(self.fake.server()))],
            "initialized" => Vec::new(),
            "turn/start" => {
                self.turns += 1;
                let (thread_id, turn_id) = (&params["threadId"], format!("{:036}", self.turns));
                let turn = |status: &str| json!({"id": turn_id, "items": [], "status": status});
                // By hand, since Codex writes the method first and `json!` sorts members.
                let frame = |method: &str, params: Value| {
                    format!(r#"{{"method":"{method}","params":{params},"emittedAtMs":1799061952995}}"#)
                };
                let (deltas, bytes) = serde_json::from_str(params["input"][0]["text"].as_str().unwrap()).unwrap();
                let delta = json!({
                    "threadId": thread_id, "turnId": turn_id, "itemId": "msg_a268e5587f43", "delta": "x".repeat(bytes),
                });
                vec![
                    reply(json!({"turn": turn("inProgress")})),
                    (frame("turn/started", json!({"threadId": thread_id, "turn": turn("inProgress")})), 1),
                    (frame("item/agentMessage/delta", delta), deltas),
                    (frame("turn/completed", json!({"threadId": thread_id, "turn": turn("completed")})), 1),
                ]
            }
            "thread/turns/list" => {
                let left = params["cursor"].as_str().or(params["threadId"].as_str()).unwrap().parse::<u64>().unwrap();
                let count = left.min(params["limit"].as_u64().unwrap());
                let data = vec![STORED_TURN; count as usize].join(",");
                let next = json!((left > count).then(|| (left - count).to_string()));
                vec![(format!(r#"{{"id":{id},"result":{{"data":[{data}],"nextCursor":{next}}}}}"#), 1)]
            }
            method => vec![reply(self.fake.request_raw(method, params.clone()).await.unwrap())],
        }
    }
}

pub(crate) fn transport() -> Transport {
    let (reader, writer) = tokio::io::split(pipe());
    Transport::new(reader, writer)
}

/// The client's end of a pipe in memory, served by a task on this runtime.
pub(crate) fn pipe() -> DuplexStream {
    let (client, server) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(async move {
        let (mut flood, mut lines) = (Flood::new().await, BufReader::new(server).lines());
        while let Ok(Some(line)) = lines.next_line().await {
            for (frame, count) in flood.answer(&line).await {
                let (length, at_once) = (frame.len() + 1, count.min(256));
                let block = (frame + "\n").repeat(at_once);
                for sent in (0..count).step_by(at_once) {
                    let block = &block[..length * at_once.min(count - sent)];
                    _ = lines.get_mut().write_all(block.as_bytes()).await;
                }
            }
        }
    });
    client
}

/// The URL of a server on loopback, which takes one connection on a thread of its own.
#[cfg(feature = "websocket")]
pub(crate) fn websocket() -> String {
    use tokio_tungstenite::tungstenite::{self, Message};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (runtime, (stream, _)) = (crate::runtime(), listener.accept().unwrap());
        stream.set_nodelay(true).unwrap();
        let (mut flood, mut socket) = (runtime.block_on(Flood::new()), tungstenite::accept(stream).unwrap());
        while let Ok(message) = socket.read() {
            let Message::Text(line) = message else { continue };
            for (frame, count) in runtime.block_on(flood.answer(&line)) {
                std::iter::repeat_n(Message::text(frame), count).for_each(|message| _ = socket.write(message));
            }
            _ = socket.flush();
        }
    });
    url
}
