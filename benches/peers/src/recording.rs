//! Records real Codex, byte for byte, as it plays each tape on the scripted model.

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use codex_agent::{
    policy,
    testing::{RealCodex, Story},
};
use others::Tape;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

const TAPES: [Tape; 4] = [Tape::Text, Tape::Mix, Tape::Approval, Tape::Output];

/// What the command of [`Tape::Output`] prints.
pub const OUTPUT: &str = "swell";

const PROSE: &str = "The test fails because `parse` reads \"1e3\" as an integer — it stops at the first letter.\n\n\
    I changed it to try a float next, and added a case for each spelling that the format allows. ";

const TEE: &str = r#"#!/bin/sh
tee "$CODEX_HOME/sent" | "$RECORDED" "$@" | tee "$CODEX_HOME/received"
"#;

fn words(count: usize) -> impl Iterator<Item = &'static str> {
    PROSE.split_inclusive(' ').cycle().take(count)
}

fn story(tape: Tape, turn: Story) -> Story {
    match tape {
        Tape::Text => turn.says_in_chunks(words(100)),
        Tape::Mix => turn
            .thinks(PROSE)
            .plans(["Find the failing test", "Fix the parser", "Run the tests"], 1)
            .runs("sleep 0.5; for n in 1 2 3 4 5 6 7 8; do seq -f \"test parse::case_$n%g ... ok\" 4; sleep 0.05; done")
            .edits("parse.rs", "fn parse(text: &str) -> Option<f64> {\n    text.parse().ok()\n}\n".repeat(5))
            .runs("cat parse.rs")
            .says_in_chunks(words(40)),
        Tape::Approval => turn.asks_to_run("touch approved").says("Done."),
        Tape::Output => turn.runs(format!("printf {OUTPUT}").as_str()).says("Done."),
    }
}

/// Leaves the recording in Codex's home, where the server of any client finds it.
pub async fn record(real: &RealCodex) -> Result<()> {
    let tee = real.root().join("tee");
    fs::write(&tee, TEE)?;
    fs::set_permissions(&tee, fs::Permissions::from_mode(0o755))?;
    let client = real.client().program(tee).env("RECORDED", real.program()).spawn().await?;
    let session = client.session(real.workspace()).policy(policy::allow_all()).start().await?;
    for tape in TAPES {
        real.script().turn(|turn| story(tape, turn));
        let run = session.run("Fix the failing test.");
        // So that only one tape has a request in it.
        if tape == Tape::Mix {
            run.sandbox(codex_agent::Sandbox::WorkspaceWrite).await?
        } else {
            run.await?
        };
    }
    session.close().await?;
    Ok(client.close().await?)
}

#[derive(Deserialize)]
pub struct Message<'a> {
    pub id: Option<Value>,
    pub method: Option<&'a str>,
    #[serde(default)]
    pub params: Value,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
}

#[derive(Default)]
pub struct Recording {
    pub thread_id: String,
    /// The permission profile that the recorded session asked for.
    pub profile: Option<String>,
    /// The latest result of each method.
    pub results: HashMap<String, String>,
    turns: Vec<Turn>,
}

#[derive(Default)]
pub struct Turn {
    /// The result of `turn/start`.
    pub result: String,
    /// Each frame's method, and the frame.
    frames: Vec<(String, String)>,
}

/// The permission profile that a `thread/start` selects.
pub fn profile(params: &Value) -> Option<&str> {
    params["config"]["default_permissions"].as_str()
}

impl Recording {
    pub fn read(codex_home: &Path) -> Result<Self> {
        let mut recording = Self::default();
        let mut methods = HashMap::new();
        for line in fs::read_to_string(codex_home.join("sent"))?.lines() {
            let Message { id: Some(id), method: Some(method), params, .. } = serde_json::from_str(line)? else {
                continue;
            };
            recording.profile = recording.profile.or(profile(&params).map(str::to_owned));
            methods.insert(id, method.to_owned());
        }
        let mut turn = Turn::default();
        for line in fs::read_to_string(codex_home.join("received"))?.lines() {
            let Message { id, method, params, result } = serde_json::from_str(line)?;
            match (method, id.and_then(|id| methods.get(&id)).zip(result)) {
                (None, Some((method, result))) if method == "turn/start" => turn.result = result.get().to_owned(),
                (None, Some((method, result))) => _ = recording.results.insert(method.clone(), result.get().to_owned()),
                (Some(method), _) if method == "turn/started" || !turn.frames.is_empty() => {
                    turn.frames.push((method.to_owned(), format!("{line}\n")));
                    if method == "turn/completed" {
                        recording.thread_id = params["threadId"].as_str().context("a turn has no thread")?.to_owned();
                        recording.turns.push(std::mem::take(&mut turn));
                    }
                }
                _ => {}
            }
        }
        Ok(recording)
    }

    pub fn turn(&self, tape: Tape) -> &Turn {
        &self.turns[tape as usize]
    }

    /// A tape's frames: its start, the middle that can be repeated, and its end.
    pub fn parts(&self, tape: Tape) -> Result<[Vec<&str>; 3]> {
        let frames = &self.turn(tape).frames;
        let all = |method: &'static str| (0..frames.len()).filter(move |&at| frames[at].0 == method);
        // The first item is the prompt. Every request to the model ends with the rate limits.
        let (first, last) = match tape {
            Tape::Text => (all("item/agentMessage/delta").next(), all("item/agentMessage/delta").next_back()),
            Tape::Mix => (all("item/started").nth(1), all("account/rateLimits/updated").next_back()),
            Tape::Approval | Tape::Output => (all("item/started").nth(1), all("item/completed").nth(1)),
        };
        let (first, last) = first.zip(last).with_context(|| format!("Codex played {tape:?} in an unexpected way"))?;
        let parts = [&frames[..first], &frames[first..=last], &frames[last + 1..]];
        Ok(parts.map(|part| part.iter().map(|(_, frame)| frame.as_str()).collect()))
    }
}
