//! The commands that people and scripts run.

use std::{
    future::pending,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use temporalio_client::{
    Client, WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions, errors::WorkflowStartError,
};
use tokio::time::{sleep, timeout};

use crate::{
    conversation::{Agenda, Conversation, Job, Setup, WORKFLOW_QUEUE},
    input::{self, Id, Repo},
    store::{Report, Store},
    temporal::connect,
    view::{Phase, View},
    worker::{self, Delivery, Reply},
};

const MAX_UNFINISHED_TURNS: usize = 100;
const MAX_ANSWER_BYTES: usize = 16 << 10;
/// How long a command waits for a worker to act, before it says that none has.
const WORKER_LIMIT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Submit {
    /// The conversation's name
    #[arg(long)]
    id: Id,
    /// Starts the conversation, from this repository's HEAD. Leave it out to add a turn
    #[arg(long, value_name = "URL_OR_PATH")]
    repo: Option<String>,
    /// What Codex is to do, or - to read that from the standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
    /// What the conversation's commands can reach
    #[arg(long, requires = "repo", value_enum, ignore_case = true, default_value_t)]
    setup: Setup,
    /// How long a worker may be silent before its turn goes to another
    #[arg(long, requires = "repo", value_name = "SECONDS", default_value_t = 15)]
    #[arg(value_parser = clap::value_parser!(u64).range(3..=3600))]
    lost_after: u64,
}

pub async fn submit(Submit { id, repo, prompt, setup, lost_after }: Submit) -> Result<()> {
    let (repo, prompt) = (repo.as_deref().map(Repo::parse).transpose()?, input::prompt(prompt)?);
    let (store, client) = (Store::open()?, connect().await?);
    let Some(repo) = repo else {
        let view = View::of(&client, &id).await?;
        view.check_open()?;
        let has_room = view.record.unfinished < MAX_UNFINISHED_TURNS;
        ensure!(has_room, "{id} already has {MAX_UNFINISHED_TURNS} unfinished turns. Wait for its `result`");
        let prompt = store.put_prompt(&id, prompt).await?;
        let sent = workflow(&client, &id).signal(Conversation::add_turn, prompt, Default::default()).await;
        return sent.context("Temporal did not take the turn");
    };

    let prompt = store.put_prompt(&id, prompt).await?;
    let options = WorkflowStartOptions::new(WORKFLOW_QUEUE, id.as_str())
        .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly)
        .build();
    // The person may switch branches while the job waits. What is wrong with a repository is for a worker to say.
    let path = Path::new(repo.as_str());
    let base = if path.is_absolute() { worker::head(path).await.ok() } else { None };
    let job = Job { id: id.clone(), repo, base, setup, lost_after: Duration::from_secs(lost_after) };
    match client.start_workflow(Conversation::run, Agenda::new(job, prompt), options).await {
        Err(WorkflowStartError::AlreadyStarted { .. }) => {
            bail!("{id} already exists. Leave out --repo to add a turn to it, or choose another id")
        }
        started => started.map(drop).context("Temporal did not take the conversation"),
    }
}

#[derive(Serialize)]
struct Ending<'a> {
    id: &'a Id,
    turn: u32,
    status: Phase,
    error: Option<&'a str>,
    #[serde(flatten)]
    report: Report,
    patch: String,
}

/// A turn that did not complete is an error, after the patch of those that did has been printed.
pub async fn result(id: &Id) -> Result<()> {
    let (store, client) = (Store::open()?, connect().await?);
    let hint = async {
        sleep(WORKER_LIMIT).await;
        if View::of(&client, id).await.is_ok_and(|view| view.phase() == Phase::Queued) {
            eprintln!("{id} is still queued: every worker is busy, or none is running");
        }
        pending().await
    };
    let view = tokio::select! { view = View::once(&client, id, View::is_idle) => view?, never = hint => never };
    let (turn, status, error) = (view.record.latest, view.phase(), view.record.failure.as_deref());
    let (mut report, patch) = match view.record.current {
        Some((_, state)) => tokio::try_join!(store.report(id, state), store.patch(id, state))?,
        None => Default::default(),
    };
    if status != Phase::Completed {
        let Report { total_usage, base, thread, .. } = report;
        report = Report { total_usage, base, thread, ..Report::default() };
    }
    report.warnings.extend(view.record.earlier_failure.clone());
    print(&Ending { id, turn, status, error, report, patch })?;
    match (status, error) {
        (Phase::Completed, _) => Ok(()),
        (_, Some(error)) => bail!("{error}"),
        (_, None) => bail!("turn {turn} was cancelled"),
    }
}

pub async fn status(id: &Id) -> Result<()> {
    let view = View::of(&connect().await?, id).await?;
    let (turn, progress) = (view.turn(), view.progress());
    let retried_after = turn.and_then(|turn| turn.last_failure.as_ref()).map(|failure| &failure.message);
    print(&json!({
        "id": id,
        "status": view.phase(),
        "turns": view.record.latest,
        "unfinished": view.record.unfinished,
        "error": view.record.failure.as_ref().or(retried_after),
        "attempt": turn.map(|turn| turn.attempt),
        "worker": progress.as_ref().and(turn).map(|turn| &turn.last_worker_identity),
        "progress": progress.as_ref().map(|progress| &progress.work),
        "pending": progress.as_ref().map_or(&[][..], |progress| &progress.pending),
    }))
}

#[derive(Args)]
#[command(group(clap::ArgGroup::new("reply").required(true)))]
pub struct Answer {
    id: Id,
    /// The request, as `status` names it
    request: String,
    /// Grants it
    #[arg(long, group = "reply")]
    allow: bool,
    /// Refuses it, and the turn goes on. The model is told the message
    #[arg(long, group = "reply", value_name = "MESSAGE")]
    deny: Option<Option<String>>,
    /// Answers a question. Give one for each, in order
    #[arg(long, group = "reply", allow_hyphen_values = true)]
    text: Vec<String>,
    /// Fills in an MCP server's form
    #[arg(long, group = "reply", value_name = "JSON")]
    form: Option<String>,
}

pub async fn answer(Answer { id, request, allow, deny, text, form }: Answer) -> Result<()> {
    let reply = match (deny, form) {
        _ if allow => Reply::Allow,
        (Some(message), _) => Reply::Deny(message.unwrap_or_default()),
        (_, Some(form)) => Reply::Form(serde_json::from_str(&form).context("--form is not JSON")?),
        _ => Reply::Texts(text),
    };
    let fits = serde_json::to_vec(&reply)?.len() <= MAX_ANSWER_BYTES;
    ensure!(fits, "the answer is over {} KiB. Shorten it", MAX_ANSWER_BYTES >> 10);

    let client = connect().await?;
    let delivery = Delivery::new(&View::of(&client, &id).await?, id.clone(), request.trim(), reply)?;
    let workflow = workflow(&client, &id);
    let update = timeout(WORKER_LIMIT, workflow.execute_update(Conversation::answer, delivery, Default::default()));
    let update = update.await.context("no worker has taken the answer yet, and one still may. See `status`")?;
    match update.context("Temporal did not take the answer")? {
        Some(refusal) => bail!("{refusal}"),
        None => Ok(()),
    }
}

/// Returns once the turn's commands have been stopped.
pub async fn cancel(id: &Id) -> Result<()> {
    let client = connect().await?;
    if View::of(&client, id).await?.is_idle() {
        eprintln!("{id} has no turn to cancel");
        return Ok(());
    }
    let sent = workflow(&client, id).signal(Conversation::interrupt, (), Default::default()).await;
    sent.context("Temporal did not take the interrupt")?;
    let has_stopped = |view: &View| view.is_up_to_date() && view.phase() != Phase::Cancelling;
    let stopped = timeout(WORKER_LIMIT, View::once(&client, id, has_stopped)).await;
    stopped.context("the interrupt is recorded, and no worker has acted on it yet. See `status`")?.map(drop)
}

fn workflow(client: &Client, id: &Id) -> WorkflowHandle<Client, Conversation> {
    client.get_workflow_handle(id.as_str())
}

/// Not `println!`, which panics when the reader has gone.
fn print(value: &impl Serialize) -> Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?).context("can't write the output")
}
