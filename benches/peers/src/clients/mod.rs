//! The clients. Each starts `$CODEX_BIN app-server`, does a job in the current folder, and reports.

mod bare;
mod codes;
mod ours;
mod sdk;

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, bail};
use nix::sys::resource::UsageWho;
use tokio::runtime::Runtime;

use crate::{
    usage,
    workload::{Delivered, Report},
};

pub const OURS: &str = "codex-agent";
pub const CODES: &str = "codex-codes";
pub const SDK: &str = "codex-app-server-sdk";
pub const BARE: &str = "bare loop";

pub fn run(client: &str, job: &str) -> Result<()> {
    let job = serde_json::from_str(job)?;
    // The runtime is the one that `#[tokio::main]` makes.
    let report = match client {
        OURS => Runtime::new()?.block_on(ours::run(job)),
        CODES => Runtime::new()?.block_on(codes::run(job)),
        SDK => Runtime::new()?.block_on(sdk::run(job)),
        BARE => bare::run(job),
        other => bail!("there is no client called {other}"),
    };
    println!("{}", serde_json::to_string(&report?)?);
    Ok(())
}

/// Taken when the last event has been read, before the client closes.
fn report(delivered: Delivered, turns: Vec<Duration>) -> Result<Report> {
    Ok(Report { delivered, turns, cpu: usage::cpu(UsageWho::RUSAGE_SELF)?, peak_bytes: usage::peak_bytes()? })
}

/// Sorts what is delivered by thread, for the clients that give one stream for all.
#[derive(Default)]
struct Threads(HashMap<String, Delivered>);

impl Threads {
    fn add(&mut self, id: String) {
        self.0.insert(id, Delivered::default());
    }

    fn ids(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn get(&mut self, id: &str) -> Result<&mut Delivered> {
        self.0.get_mut(id).context("a frame names an unknown thread")
    }

    fn total(&self) -> Delivered {
        self.0.values().copied().sum()
    }
}
