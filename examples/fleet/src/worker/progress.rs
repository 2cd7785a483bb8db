//! What an attempt tells Temporal in its heartbeats, which is what `status` shows.

use codex_agent::{Event, Request, event::Usage, policy::printable, protocol::ThreadItem};
use serde::{Deserialize, Serialize};

/// A heartbeat that is too large fails its activity. Further requests are listed as these are answered.
pub const MAX_LISTED_REQUESTS: usize = 8;
pub const MAX_DETAILS_BYTES: usize = 64 << 10;
const MAX_LATEST_BYTES: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    pub attempt: u32,
    /// The task queue on which this worker alone takes answers.
    pub queue: String,
    pub work: Work,
    pub pending: Vec<Pending>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Work {
    turn: u32,
    /// How many commands have been started, patches applied and messages written.
    steps: u64,
    /// The start of the latest command or message.
    latest: String,
    usage: Usage,
}

/// A request that waits for a person.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// Its id, which no request of another attempt has.
    pub request: String,
    summary: String,
    details: String,
}

impl Pending {
    pub fn new(request: &Request) -> Self {
        Self { request: request.id().to_string(), summary: request.summary().into(), details: request.details() }
    }
}

impl Work {
    pub fn new(turn: u32) -> Self {
        Self { turn, ..Self::default() }
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Usage { run, .. } => self.usage = *run,
            Event::ItemStarted(item) if let ThreadItem::CommandExecution(it) = &**item => self.step(&it.command),
            Event::ItemCompleted(item) if let ThreadItem::AgentMessage(it) = &**item => self.step(&it.text),
            Event::ItemCompleted(item) if let ThreadItem::FileChange(_) = &**item => self.steps += 1,
            _ => {}
        }
    }

    fn step(&mut self, text: &str) {
        self.steps += 1;
        self.latest = printable(&text[..text.floor_char_boundary(MAX_LATEST_BYTES)]).to_string();
    }
}
