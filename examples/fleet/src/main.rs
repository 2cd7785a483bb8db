//! Codex jobs on many machines, with Temporal as the engine. `docs/fleet.md` is its manual.

mod commands;
mod conversation;
mod dev;
mod input;
mod store;
mod temporal;
mod view;
mod worker;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use codex_agent::policy::printable_lines;
use tracing_subscriber::EnvFilter;

use crate::{input::Id, store::Store};

/// Runs Codex jobs on a fleet of workers.
///
/// TEMPORAL_ADDRESS names the Temporal server (localhost:7233 by default). CODEX_FLEET_STORE names the store, as
/// file:///FOLDER or s3://BUCKET/PREFIX (~/.local/share/codex-fleet/store by default).
#[derive(Parser)]
#[command(name = "codex-fleet", verbatim_doc_comment)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves jobs, until SIGTERM or Ctrl-C
    Worker(worker::Options),
    /// Starts a conversation, or adds a turn to one
    Submit(commands::Submit),
    /// Waits for the latest turn, and prints its text and usage and the conversation's patch as JSON
    Result { id: Id },
    /// Prints a conversation's progress, and the requests that wait for a person, as JSON
    Status { id: Id },
    /// Answers a request that `status` lists
    Answer(commands::Answer),
    /// Interrupts the running turn, and drops those that wait
    Cancel { id: Id },
    /// Starts Temporal's development server and a worker, for one machine
    Dev(worker::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // Other commands report a failure once, as their error.
    let shown = if matches!(command, Command::Worker(_) | Command::Dev(_)) { "warn,codex_fleet=info" } else { "off" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| shown.into());
    tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).with_writer(io::stderr).init();

    match run(command).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("codex-fleet: {}", printable_lines(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> Result<()> {
    match command {
        Command::Worker(options) => worker::serve(options, Store::open()?, temporal::connect().await?).await,
        Command::Submit(submit) => commands::submit(submit).await,
        Command::Result { id } => commands::result(&id).await,
        Command::Status { id } => commands::status(&id).await,
        Command::Answer(answer) => commands::answer(answer).await,
        Command::Cancel { id } => commands::cancel(&id).await,
        Command::Dev(options) => dev::serve(options).await,
    }
}
