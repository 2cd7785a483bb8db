//! The floor: one thread that blocks on the pipe, and parses only what the checksum needs.

use std::{
    borrow::Cow,
    env,
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, ChildStdout, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use others::Threads;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Frame<'a> {
    id: Option<u64>,
    method: Option<&'a str>,
    #[serde(default, borrow)]
    params: Params<'a>,
    result: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params<'a> {
    thread_id: Option<&'a str>,
    #[serde(borrow)]
    delta: Cow<'a, str>,
    item: Option<Item<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    r#type: &'a str,
    id: &'a str,
    aggregated_output: Option<String>,
}

struct Connection {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: String,
    last_id: u64,
}

impl Connection {
    fn send(&mut self, frame: &Value) -> Result<()> {
        Ok(self.input.write_all(format!("{frame}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.last_id += 1;
        self.send(&json!({"id": self.last_id, "method": method, "params": params}))
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.request(method, params)?;
        loop {
            if let Frame { method: None, result, .. } = self.read()? {
                return result.with_context(|| format!("{method} was refused"));
            }
        }
    }

    fn read(&mut self) -> Result<Frame<'_>> {
        self.line.clear();
        ensure!(self.output.read_line(&mut self.line)? > 0, "the server left");
        Ok(serde_json::from_str(&self.line)?)
    }

    fn read_turns(&mut self, mut running: usize, threads: &mut Threads) -> Result<()> {
        while running > 0 {
            let Frame { id, method, params, .. } = self.read()?;
            let thread_id = params.thread_id.unwrap_or_default();
            match (method, id, params.item) {
                (Some("item/agentMessage/delta" | "item/commandExecution/outputDelta"), ..) => {
                    threads.get(thread_id)?.add(&params.delta);
                }
                (Some("item/completed"), _, Some(item @ Item { r#type: "commandExecution" | "agentMessage", .. })) => {
                    threads.get(thread_id)?.add_item(item.id, item.aggregated_output.as_deref());
                }
                (Some("turn/completed"), ..) => running -= 1,
                (Some(_), Some(id), _) => self.send(&json!({"id": id, "result": {"decision": "accept"}}))?,
                _ => {}
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let job = others::job()?;
    let mut command = Command::new(env::var("CODEX_BIN")?);
    let mut child = command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("both streams are piped")?;
    let output = BufReader::with_capacity(64 << 10, output);
    let mut codex = Connection { input, output, line: String::new(), last_id: 0 };
    let server = codex.call("initialize", json!({"clientInfo": {"name": "peers", "version": "0"}}))?;
    let mut start = json!({"approvalPolicy": "on-request"});
    if job.inherit {
        start["sandbox"] = "read-only".into();
    } else {
        let login = format!("{}/auth.json", server["codexHome"].as_str().context("Codex named no home")?);
        let profile = json!({"filesystem": {":root": "read", login: "deny"}});
        start["config"] = json!({"default_permissions": "bare", "permissions": {"bare": profile}});
    }
    codex.send(&json!({"method": "initialized"}))?;
    let mut threads = Threads::default();
    for _ in 0..job.sessions {
        let started = codex.call("thread/start", start.clone())?;
        threads.add(started["thread"]["id"].as_str().context("the thread has no id")?.to_owned());
    }
    others::opened()?;
    let mut turns = Vec::new();
    for _ in 0..job.turns {
        let began = Instant::now();
        for id in threads.ids() {
            codex.request("turn/start", json!({"threadId": id, "input": [{"type": "text", "text": job.prompt()}]}))?;
        }
        codex.read_turns(job.sessions, &mut threads)?;
        turns.push(began.elapsed());
    }
    others::report(threads.total(), turns)?;
    drop(codex.input);
    std::io::copy(&mut codex.output, &mut std::io::sink())?;
    child.wait()?;
    Ok(())
}
