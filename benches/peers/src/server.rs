//! Stands in for `codex app-server`: answers from the recording, and plays tapes as fast as the client reads.

use std::{
    env,
    fs::File,
    io::{self, BufRead, Write},
    os::fd::AsFd,
    path::Path,
    thread::sleep,
};

use anyhow::{Context, Result, ensure};
use others::{Job, Tape};
use serde_json::{Value, json};

use crate::recording::{Message, OUTPUT, Recording, profile};

const HUGE_BYTES: usize = 16 << 20;

struct Server {
    recording: Recording,
    input: io::Lines<io::StdinLock<'static>>,
    /// Unlike `Stdout`, it does not look for line ends.
    output: File,
    threads: usize,
    /// The threads whose turn has been started and not played.
    waiting: Vec<String>,
}

pub fn serve() -> Result<()> {
    let mut server = Server {
        recording: Recording::read(Path::new(&env::var("CODEX_HOME")?))?,
        input: io::stdin().lock().lines(),
        output: io::stdout().as_fd().try_clone_to_owned()?.into(),
        threads: 0,
        waiting: Vec::new(),
    };
    while let Some(line) = server.input.next() {
        if let Message { id: Some(id), method: Some(method), params, .. } = serde_json::from_str(&line?)? {
            server.answer(&id, method, &params)?;
        }
    }
    Ok(())
}

impl Server {
    fn answer(&mut self, id: &Value, method: &str, params: &Value) -> Result<()> {
        if method == "turn/start" {
            return self.start_turn(id, params);
        }
        let Recording { results, thread_id, profile: recorded_profile, .. } = &self.recording;
        let mut result = results.get(method).with_context(|| format!("{method} was not recorded"))?.clone();
        if method == "thread/start" {
            self.threads += 1;
            result = result.replace(thread_id, &format!("{}{:04x}", &thread_id[..thread_id.len() - 4], self.threads));
            if let Some((recorded, asked)) = recorded_profile.as_ref().zip(profile(params)) {
                result = result.replace(recorded, asked);
            }
        }
        self.reply(id, &result)
    }

    fn reply(&mut self, id: &Value, result: &str) -> Result<()> {
        Ok(self.output.write_all(format!("{{\"id\":{id},\"result\":{result}}}\n").as_bytes())?)
    }

    fn start_turn(&mut self, id: &Value, params: &Value) -> Result<()> {
        let job: Job = serde_json::from_str(params["input"][0]["text"].as_str().context("a turn has no prompt")?)?;
        self.reply(id, &self.recording.turn(job.tape).result.clone())?;
        self.waiting.push(params["threadId"].as_str().context("a turn has no thread")?.to_owned());
        if self.waiting.len() < job.sessions {
            return Ok(());
        }
        self.waiting.sort();
        let [start, middle, end] = self.recording.parts(job.tape)?;
        // Each session begins at another delta, so that text which went to the wrong one changes the checksum.
        let shift = usize::from(job.tape == Tape::Text);
        let (start, middle, end) = (self.weave(&start, 0), self.weave(&middle, shift), self.weave(&end, 0));
        self.waiting.clear();

        self.output.write_all(start.concat().as_bytes())?;
        let bursts = bursts(middle, &job);
        for (burst, asks) in bursts.iter().cycle().take(bursts.len() * job.repeats) {
            self.output.write_all(burst.as_bytes())?;
            if *asks {
                let answer: Value = serde_json::from_str(&self.input.next().context("the client left")??)?;
                ensure!(answer["result"]["decision"] == "accept", "the client answered {answer}");
            }
            sleep(job.gap);
        }
        Ok(self.output.write_all(end.concat().as_bytes())?)
    }

    /// The frames for every waiting thread, taking turns frame by frame.
    fn weave(&self, frames: &[&str], shift: usize) -> Vec<String> {
        let round = |at: usize| {
            self.waiting.iter().enumerate().map(move |(nth, thread_id)| {
                frames[(at + nth * shift) % frames.len()].replace(&self.recording.thread_id, thread_id)
            })
        };
        (0..frames.len()).flat_map(round).collect()
    }
}

/// Joins frames into writes, each with whether it ends in a request.
fn bursts(frames: Vec<String>, job: &Job) -> Vec<(String, bool)> {
    let asks = |frame: &String| frame.contains(r#"/requestApproval","id":"#);
    let bursts = frames.split_inclusive(|frame| asks(frame) || !job.gap.is_zero());
    let swell = |burst: String| if job.tape == Tape::Output { swell(&burst) } else { burst };
    bursts.map(|burst| (swell(burst.concat()), burst.last().is_some_and(asks))).collect()
}

fn swell(frames: &str) -> String {
    let line = "test protocol::decoding::a_newer_field_is_kept_and_written_again ... ok\n";
    let member = |output: &str| format!(r#""aggregatedOutput":{}"#, json!(output));
    frames.replace(&member(OUTPUT), &member(&line.repeat(HUGE_BYTES / (line.len() + 1))))
}
