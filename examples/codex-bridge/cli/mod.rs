//! What each command does.

mod args;
mod doctor;
mod output;
mod progress;
mod watch;

use std::time::Duration;

use clap::{CommandFactory, Parser};
use codex_agent::policy::printable;
use serde::Serialize;

use self::{
    args::{Cli, Command, DaemonCommand, Turn},
    output::{Output, print, printable_json},
    progress::Progress,
    watch::Outage,
};
use crate::{
    control::{Daemon, Info, Listing, Page, Request},
    daemon,
    exit::{Exit, Failure, Result, complain},
    mcp,
    run::{RunId, State, Task},
    settings,
    store::Entry,
};

pub(crate) fn main() -> Exit {
    let cli = Cli::parse();
    if let Command::Daemon { command: Some(DaemonCommand::Run { detach: true }) } = cli.command {
        daemon::leave_caller();
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::refused);
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(execute(cli));
        // A read of standard input can't be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|failure| {
        complain(failure.message);
        failure.exit
    })
}

async fn execute(Cli { command, json, socket }: Cli) -> Result<Exit> {
    let (daemon, output) = (Daemon::new(settings::socket(socket)?), Output { json });
    match command {
        Command::Dispatch { turn, instructions } => {
            let task = turn.task()?;
            let task = Task { cwd: task.cwd.or(Some(".".into())), instructions, ..task }.checked()?;
            return start(&daemon, output, Request::Dispatch(task), &turn).await;
        }
        Command::Resume { run_id, new_run, turn, resend: _ } => {
            let task = turn.task()?.checked()?;
            return start(&daemon, output, Request::Resume { run_id, new_run, task }, &turn).await;
        }
        Command::Status { run_id } => return output.run(&*daemon.run(&Request::Wait { run_id, timeout_ms: 0 }).await?),
        Command::Wait { run_id, window } => return wait(&daemon.within(window.limit()), output, run_id).await,
        Command::Watch { run_id, heartbeat, retry_unreachable, window, all: _ } => {
            let outage = Outage::new(Duration::from_millis(retry_unreachable));
            return match run_id {
                Some(run_id) => output.run(&*watch::one(&daemon, run_id, window.limit(), outage).await?),
                None => watch::all(&daemon, output, heartbeat.map(Duration::from_millis), outage).await,
            };
        }
        Command::Answer { run_id, request, answer } => {
            output.run(&*daemon.run(&Request::Answer { run_id, request, answer }).await?)?;
        }
        Command::Interrupt { run_id } => _ = output.run(&*daemon.run(&Request::Interrupt { run_id }).await?)?,
        Command::Diff { run_id } => {
            daemon.ensure_running().await?;
            output.diff(&daemon.diff(run_id).await?)?;
        }
        Command::Undo { run_id, force } => {
            daemon.ensure_running().await?;
            daemon.undo(run_id.clone(), force).await?;
            output.show(&serde_json::json!({"runId": run_id, "undone": true}), || {
                format!("the last turn of run {run_id} is undone")
            })?;
        }
        Command::List { limit } => list(daemon.list(limit).await?, limit, output)?,
        Command::Events { run_id, since, limit } => {
            let Page { entries, hole } = daemon.events(run_id, since, limit).await?;
            hole.into_iter().for_each(|hole| complain(format_args!("the stored run is incomplete: {hole}")));
            output.show(&entries, || printable_json(&Vec::from_iter(entries.iter().map(Entry::line)).join("\n")))?;
        }
        Command::Daemon { command } => return manage(daemon, output, command.unwrap_or(DaemonCommand::Status)).await,
        Command::Mcp => mcp::serve(daemon).await?,
        Command::Doctor => return doctor::examine(output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "codex-bridge", &mut script);
            print(&script)?;
        }
    }
    Ok(Exit::Success)
}

async fn start(daemon: &Daemon, output: Output, request: Request, turn: &Turn) -> Result<Exit> {
    if turn.wait {
        let daemon = daemon.within(turn.window.limit());
        daemon.ensure_running().await?;
        let id = daemon.admit(&request).await?;
        return wait(&daemon, output, id.clone()).await.map_err(|failure| failure.of_run(&id));
    }
    daemon.ensure_running().await?;
    let record = daemon.run(&request).await?;
    let exit = output.run(&record)?;
    Ok(if matches!(record.state, State::Failed | State::Interrupted) { exit } else { Exit::Success })
}

async fn wait(daemon: &Daemon, output: Output, run_id: RunId) -> Result<Exit> {
    let progress = Progress::new();
    let record = daemon.wait(run_id, |it| progress.show(it)).await?;
    drop(progress);
    output.run(&record)
}

fn list(Listing { mut records, unreadable, .. }: Listing, limit: Option<usize>, output: Output) -> Result<()> {
    records.truncate(limit.unwrap_or(usize::MAX));
    unreadable.into_iter().for_each(complain);
    output.show(&records, || {
        let rows = records.iter().map(|record| {
            format!("{}  {:<11}  {}", record.run_id, record.state, printable(&record.cwd.to_string_lossy()))
        });
        Vec::from_iter(rows).join("\n")
    })
}

async fn manage(daemon: Daemon, output: Output, command: DaemonCommand) -> Result<Exit> {
    #[derive(Serialize)]
    struct DaemonStatus {
        running: bool,
        #[serde(flatten)]
        info: Option<Info>,
    }

    let (running, info) = match command {
        DaemonCommand::Run { detach } => return daemon::serve(daemon.socket, detach).await.map(|()| Exit::Success),
        DaemonCommand::Start => (true, daemon.ensure_running().await?),
        DaemonCommand::Stop => (false, daemon.stop().await?),
        DaemonCommand::Status => match daemon.info().await {
            Ok(info) => (true, info),
            Err(failure) => {
                output.show(&DaemonStatus { running: false, info: None }, String::new)?;
                return Err(failure);
            }
        },
    };
    let Info { pid, socket_path, home, .. } = &info;
    let text = match running {
        true => format!("the daemon is running: process {pid}, socket {socket_path:?}, home {home:?}"),
        false => "the daemon has stopped".to_owned(),
    };
    output.show(&DaemonStatus { running, info: Some(info) }, || text).map(|()| Exit::Success)
}
