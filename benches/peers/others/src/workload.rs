//! What a client is asked to do, and what it reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The turns that are recorded from real Codex.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tape {
    /// A message in 100 deltas.
    Text,
    /// Reasoning, a plan, commands with output, a patch, usage and a message.
    Mix,
    /// A command that asks for approval.
    Approval,
    /// A command, whose output the server swells to 16 MiB.
    Output,
}

/// A client sends this as its prompt, which is how the server learns what to play.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    pub tape: Tape,
    /// How often the middle of the tape is played within a turn.
    pub repeats: usize,
    pub sessions: usize,
    /// How many turns each session runs, one after another.
    pub turns: usize,
    /// The server's pause after each frame.
    pub gap: Duration,
    /// How long the first session's consumer sleeps before it reads.
    pub nap: Duration,
    /// Leaves Codex's configuration as it is, as the peers always do. Else this crate and the bare loop hide the login.
    pub inherit: bool,
}

impl Job {
    pub const fn new(tape: Tape, repeats: usize) -> Self {
        Self { tape, repeats, sessions: 1, turns: 1, gap: Duration::ZERO, nap: Duration::ZERO, inherit: false }
    }

    pub fn prompt(&self) -> String {
        serde_json::to_string(self).expect("a job is plain data")
    }
}

/// What reached the application: each delta's text, and each completed item's id and output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    pub pieces: u64,
    pub checksum: u64,
}

impl Delivered {
    /// Cheap, since every client pays for it, and yet it tells a lost, changed or reordered piece.
    pub fn add(&mut self, text: &str) {
        let sum = text.bytes().fold(0_u32, |sum, byte| sum.wrapping_add(byte.into()));
        self.pieces += 1;
        self.checksum = self.checksum.wrapping_mul(31).wrapping_add(sum.into());
    }

    pub fn add_item(&mut self, id: &str, output: Option<&str>) {
        self.add(id);
        output.into_iter().for_each(|output| self.add(output));
    }
}

impl std::iter::Sum for Delivered {
    fn sum<I: Iterator<Item = Self>>(sessions: I) -> Self {
        sessions.fold(Self::default(), |all, one| Self {
            pieces: all.pieces + one.pieces,
            checksum: all.checksum.wrapping_add(one.checksum),
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub delivered: Delivered,
    /// How long each turn of the last session took.
    pub turns: Vec<Duration>,
    pub cpu: Duration,
    /// The part of it that went by before the first turn.
    pub opening: Duration,
    pub peak_bytes: u64,
}
