//! What the clients share. Each starts `$CODEX_BIN app-server`, does a job in the current folder, and reports.
//!
//! Each is a program of its own, so that none has the others' code in its memory.

pub mod usage;
mod workload;

use std::{collections::HashMap, env, sync::OnceLock, time::Duration};

use anyhow::{Context, Result};
use nix::sys::resource::UsageWho;
pub use workload::{Delivered, Job, Report, Tape};

/// The job that this process was given as its last argument.
pub fn job() -> Result<Job> {
    Ok(serde_json::from_str(&env::args().next_back().unwrap_or_default())?)
}

static OPENING: OnceLock<Duration> = OnceLock::new();

/// To be called when every session is open, before the first turn.
pub fn opened() -> Result<()> {
    _ = OPENING.set(usage::cpu(UsageWho::RUSAGE_SELF)?);
    Ok(())
}

/// To be called when the last event has been read, before the client closes.
pub fn report(delivered: Delivered, turns: Vec<Duration>) -> Result<()> {
    let (cpu, opening) = (usage::cpu(UsageWho::RUSAGE_SELF)?, *OPENING.get().context("no session was opened")?);
    let report = Report { delivered, turns, cpu, opening, peak_bytes: usage::peak_bytes()? };
    println!("{}", serde_json::to_string(&report)?);
    Ok(())
}

/// Sorts what is delivered by thread, for the clients that give one stream for all.
#[derive(Default)]
pub struct Threads(HashMap<String, Delivered>);

impl Threads {
    pub fn add(&mut self, id: String) {
        self.0.insert(id, Delivered::default());
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub fn get(&mut self, id: &str) -> Result<&mut Delivered> {
        self.0.get_mut(id).context("a frame names an unknown thread")
    }

    pub fn total(&self) -> Delivered {
        self.0.values().copied().sum()
    }
}
