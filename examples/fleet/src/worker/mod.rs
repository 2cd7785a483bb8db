//! A worker: one Codex, and three pollers that feed it from Temporal.

mod answers;
mod checkouts;
mod failure;
mod git;
mod progress;
mod scratch;
mod turn;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use codex_agent::Sandbox;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::{
        PollerBehavior,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::SetOnce,
    time::sleep,
};
use tracing::info;

pub use self::{
    answers::{Answers, Delivery, Reply},
    failure::NO_REPOSITORY,
    git::head,
    progress::Progress,
    turn::{TURN_ACTIVITY, Turns},
};
use self::{checkouts::Checkouts, scratch::Scratch};
use crate::{
    conversation::{Conversation, TURN_QUEUE, WORKFLOW_QUEUE},
    store::Store,
};

const UNFIT: &str = "this machine can't run jobs";
/// How long after the drain's limit a worker goes on trying to report to the server, and to delete its checkouts.
const STOP_LIMIT: Duration = Duration::from_secs(30);
/// A worker that freezes swallows a task with each poll that it has open, so it keeps few.
const POLLERS: PollerBehavior = PollerBehavior::SimpleMaximum(2);

#[derive(Args)]
pub struct Options {
    /// How many turns it runs at once
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    sessions: u16,
    /// How long its turns may go on after SIGTERM. Those that are left start again on another worker
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    drain: u32,
}

pub async fn serve(options: Options, store: Store, temporal: temporalio_client::Client) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop_signal = async || _ = tokio::select! { it = terminate.recv() => it, it = interrupt.recv() => it };
    raise_descriptor_limit();

    let codex = codex_agent::Client::builder().name("codex-fleet", env!("CARGO_PKG_VERSION"));
    // Without this feature the model can stop to ask a question only in plan mode.
    let codex = codex.args(["-c", "features.default_mode_request_user_input=true"]).supervised().spawn().await?;
    Scratch::sweep(&codex).await?;
    let scratch = Scratch::claim_new(&codex).await?;
    let served = async {
        check_machine(&codex).await.context(UNFIT)?;
        let (answers, fault) = (Answers::new(), Arc::new(SetOnce::new()));
        let checkouts = Arc::new(Checkouts::new(&codex, scratch.path()));
        let turns = Turns { codex: codex.clone(), store, checkouts, answers: answers.clone(), fault: fault.clone() };
        poll(&options, temporal, turns, answers, stop_signal).await?;
        fault.get().map_or(Ok(()), |fault| bail!("{UNFIT}: {fault}"))
    };
    let served = served.await;
    scratch.release().await;
    codex.close().await?;
    served
}

/// Each session costs Codex a few descriptors, and Codex inherits the limit.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// A worker with no git, login or sandbox would fail every job that it takes, and take them faster than the others.
async fn check_machine(codex: &codex_agent::Client) -> Result<()> {
    let scratch = Scratch::claim_new(codex).await?;
    let checked = async {
        git::init(scratch.path()).await?;
        let session = codex.session(scratch.path()).isolated().sandbox(Sandbox::WorkspaceWrite).ephemeral(true);
        Ok(session.start().await?.close().await?)
    };
    let checked = checked.await;
    scratch.release().await;
    checked
}

async fn poll(
    options: &Options,
    temporal: temporalio_client::Client,
    turns: Turns,
    answers: Answers,
    mut stop_signal: impl AsyncFnMut(),
) -> Result<()> {
    let (drain, fault, checkouts) =
        (Duration::from_secs(options.drain.into()), turns.fault.clone(), turns.checkouts.clone());
    let slots = || FixedSizeSlotSupplier::new(options.sessions.into());
    let tuner = TunerHolder::builder().activity_task_slot_supplier(slots()).local_activity_task_slot_supplier(slots());
    let turns = WorkerOptions::new(TURN_QUEUE)
        .register_activities(turns)
        .tuner(tuner.workflow_task_slot_supplier(slots()).nexus_task_slot_supplier(slots()).build())
        .activity_task_poller_behavior(POLLERS)
        // A request for a person travels in a heartbeat, which would be held back for most of its timeout.
        .max_heartbeat_throttle_interval(Duration::from_millis(250))
        .graceful_shutdown_period(drain);
    let workflows = WorkerOptions::new(WORKFLOW_QUEUE)
        .register_workflow::<Conversation>()?
        .workflow_task_poller_behavior(POLLERS)
        // How long a conversation waits for the worker that last served it, which may be dead.
        .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2));
    let answers =
        WorkerOptions::new(answers.queue()).register_activities(answers).activity_task_poller_behavior(POLLERS);

    let runtime = Runtime::from_current_tokio(Default::default())?;
    let worker = |options| Worker::new(&runtime, temporal.clone(), options);
    let (mut turns, mut workflows, mut answers) =
        (worker(turns.build())?, worker(workflows.build())?, worker(answers.build())?);
    let (stop_turns, stop_rest) = (turns.shutdown_handle(), [workflows.shutdown_handle(), answers.shutdown_handle()]);

    // Answers and interrupts must still get through while the turns drain.
    let turns = async { turns.run().await.inspect(|()| stop_rest.iter().for_each(|stop| stop())) };
    let serving = async {
        tokio::try_join!(turns, workflows.run(), answers.run())?;
        checkouts.close().await;
        Ok(())
    };
    let stopping = async {
        info!("serving up to {} turns at once", options.sessions);
        tokio::select! {
            () = stop_signal() => {}
            _ = fault.wait() => {}
        }
        stop_turns();
        info!("draining for up to {drain:?}; another signal stops at once");
        tokio::select! {
            () = stop_signal() => anyhow!("stopped without draining"),
            () = sleep(drain + STOP_LIMIT) => anyhow!("stopped before it had reported to Temporal and tidied up"),
        }
    };
    tokio::select! {
        served = serving => served,
        error = stopping => Err(error),
    }
}
