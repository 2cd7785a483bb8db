//! A conversation as the server describes it. Looking needs no worker.

use std::{
    future::ready,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use serde::Serialize;
use temporalio_client::{
    Client, NamespacedClient, UntypedWorkflow, WorkflowExecutionDescription, WorkflowExecutionInfo,
    WorkflowExecutionStatus, WorkflowFetchHistoryOptions, WorkflowHistory, errors::WorkflowInteractionError,
};
use temporalio_common::protos::temporal::api::{enums::v1::PendingActivityState, workflow::v1::PendingActivityInfo};
use tokio::time::{sleep, timeout};

use crate::{
    conversation::{RECORD, Record, WORKFLOW_TYPE},
    input::Id,
    worker::{Progress, TURN_ACTIVITY},
};

/// How long a wait outlasts a server that is away.
const OUTAGE_LIMIT: Duration = Duration::from_mins(2);
/// A wait looks again after this long with no event, in case its connection has silently died.
const QUIET_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Queued,
    Running,
    Blocked,
    Retrying,
    Cancelling,
    Completed,
    Failed,
    Cancelled,
}

pub struct View {
    pub record: Record,
    description: WorkflowExecutionDescription,
}

impl View {
    pub async fn of(client: &Client, id: &Id) -> Result<Self> {
        // Untyped, since a typed handle can't cross threads.
        let workflow = client.get_workflow_handle::<UntypedWorkflow>(id.as_str());
        let description = match workflow.describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(status)) => {
                bail!("there is no conversation {id} ({}). `submit --repo` starts one", status.message())
            }
            described => described.context("Temporal can't describe the conversation")?,
        };
        ensure!(description.workflow_type() == WORKFLOW_TYPE, "{id} is another program's workflow. Choose another id");
        // There is none until a worker has seen the first turn.
        let first = Record { latest: 1, unfinished: 1, ..Record::default() };
        Ok(Self { record: description.memo().get(RECORD)?.unwrap_or(first), description })
    }

    /// Waits for a view that is `wanted`, and looks again whenever the history grows.
    pub async fn once(client: &Client, id: &Id, wanted: impl Fn(&Self) -> bool) -> Result<Self> {
        let mut view = Self::of(client, id).await?;
        let mut followed: Option<(String, WorkflowHistory)> = None;
        while !wanted(&view) {
            tracing::debug!("waiting for {id}");
            let (run, seen) = (view.description.run_id(), view.description.history_length() as i64);
            let mut history = match followed.take() {
                Some((followed, history)) if followed == run => history,
                _ => follow(client, id, run),
            };
            let mut news =
                history.by_ref().skip_while(|event| ready(event.as_ref().is_ok_and(|it| it.event_id <= seen)));
            match timeout(QUIET_LIMIT, news.next()).await {
                Ok(Some(Ok(_))) | Err(_) => followed = Some((run.to_owned(), history)),
                Ok(Some(Err(_))) => sleep(Duration::from_secs(1)).await,
                Ok(None) => {}
            }
            view = Self::through_outage(client, id).await?;
        }
        Ok(view)
    }

    async fn through_outage(client: &Client, id: &Id) -> Result<Self> {
        let start = Instant::now();
        loop {
            match Self::of(client, id).await {
                Err(error) if error.is::<WorkflowInteractionError>() && start.elapsed() < OUTAGE_LIMIT => {
                    sleep(Duration::from_secs(1)).await;
                }
                view => return view,
            }
        }
    }

    pub fn phase(&self) -> Phase {
        match self.turn().map(|turn| (turn.state(), turn.attempt)) {
            Some((PendingActivityState::CancelRequested, _)) => Phase::Cancelling,
            Some((PendingActivityState::Started, _)) => match self.progress() {
                Some(progress) if !progress.pending.is_empty() => Phase::Blocked,
                _ => Phase::Running,
            },
            Some((_, 2..)) => Phase::Retrying,
            _ if !self.is_idle() => Phase::Queued,
            _ if self.record.failure.is_some() => Phase::Failed,
            _ if self.record.current.is_some_and(|(turn, _)| turn == self.record.latest) => Phase::Completed,
            _ => Phase::Cancelled,
        }
    }

    /// Whether no turn runs or waits.
    pub fn is_idle(&self) -> bool {
        !self.is_open() || (self.is_up_to_date() && self.record.unfinished == 0)
    }

    /// Whether a worker has acted on every signal so far.
    pub fn is_up_to_date(&self) -> bool {
        self.description.raw().pending_workflow_task.is_none()
    }

    pub fn is_open(&self) -> bool {
        matches!(self.description.status(), WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew)
    }

    pub fn check_open(&self) -> Result<()> {
        let why = self.record.failure.as_deref().unwrap_or("its workflow was stopped");
        self.is_open().ok_or_else(|| anyhow!("the conversation has ended, and `submit --repo` starts anew: {why}"))
    }

    pub fn activities(&self) -> &[PendingActivityInfo] {
        if self.is_open() { &self.description.raw().pending_activities } else { &[] }
    }

    /// The turn that runs, or waits for a worker.
    pub fn turn(&self) -> Option<&PendingActivityInfo> {
        self.activities().iter().find(|it| it.activity_type.as_ref().is_some_and(|kind| kind.name == TURN_ACTIVITY))
    }

    /// The last heartbeat of the attempt that runs. The server also keeps that of one that is gone.
    pub fn progress(&self) -> Option<Progress> {
        let turn = self.turn().filter(|turn| turn.state() == PendingActivityState::Started)?;
        let progress: Progress =
            serde_json::from_slice(&turn.heartbeat_details.as_ref()?.payloads.first()?.data).ok()?;
        (i64::from(progress.attempt) == i64::from(turn.attempt)).then_some(progress)
    }
}

fn follow(client: &Client, id: &Id, run: &str) -> WorkflowHistory {
    let run = WorkflowExecutionInfo::builder().namespace(client.namespace()).workflow_id(id.as_str()).run_id(run);
    let options = WorkflowFetchHistoryOptions::builder().wait_new_event(true).build();
    run.build().bind_untyped(client.clone()).fetch_history(options)
}
