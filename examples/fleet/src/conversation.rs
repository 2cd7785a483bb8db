//! The workflow: runs a conversation's turns in order, and names its current state in the store.
//!
//! Workers replay this code against old histories, so a change to what it schedules needs `ctx.patched`.

use std::{collections::VecDeque, time::Duration};

use serde::{Deserialize, Serialize};
use temporalio_common::{RetryPolicy, error::IncomingError};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure, ContinueAsNewOptions,
    MemoValue, SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};

use crate::{
    input::{Id, Repo},
    store::Key,
    worker::{Answers, Delivery, NO_REPOSITORY, Turns},
};

pub const WORKFLOW_TYPE: &str = "CodexConversation";
pub const WORKFLOW_QUEUE: &str = "codex-fleet";
/// Apart from the workflows' queue, so that a worker that drains can leave this one and still serve that.
pub const TURN_QUEUE: &str = "codex-fleet-turns";
/// The memo that holds the [`Record`].
pub const RECORD: &str = "record";

const MAX_ATTEMPTS: u32 = 15;
/// For all of a turn's attempts, with their waits for a worker and for people.
const TURN_LIMIT: Duration = Duration::from_hours(7 * 24);
const DELIVERY_LIMIT: Duration = Duration::from_secs(10);
/// About 45 turns. A worker that takes a conversation over reads its whole history.
const MAX_HISTORY_EVENTS: u32 = 500;

/// What holds for all of a conversation's turns.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: Id,
    pub repo: Repo,
    /// The commit to start from, if `submit` could see it.
    pub base: Option<String>,
    pub setup: Setup,
    /// A worker that has been silent for this long has lost its turn.
    pub lost_after: Duration,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
pub enum Setup {
    /// Reads and writes only its checkout, and can ask for no more
    #[default]
    Isolated,
    /// Reads the worker's files less its credentials, and a person decides on requests to leave the sandbox
    Default,
}

/// The input of a turn's activity. Every attempt gets the same one, and so starts from the same state.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub job: Job,
    pub number: u32,
    pub prompt: Key,
    pub from: Option<Key>,
}

/// Where a conversation stands. It is kept in a memo, which can be read while no worker is up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The number of the latest turn. The first is 1.
    pub latest: u32,
    /// How many turns run or wait.
    pub unfinished: usize,
    /// The last turn that completed, and the state after it.
    pub current: Option<(u32, Key)>,
    /// Why the latest turn did not complete. If it has neither completed nor failed, it was cancelled.
    pub failure: Option<String>,
    /// The last failure before that turn was added. Whoever added it may not have known.
    pub earlier_failure: Option<String>,
}

/// The workflow's input: all that it needs to continue as new.
#[derive(Clone, Serialize, Deserialize)]
pub struct Agenda {
    job: Job,
    record: Record,
    waiting: VecDeque<(u32, Key)>,
}

impl Agenda {
    pub fn new(job: Job, prompt: Key) -> Self {
        let mut agenda = Self { job, record: Record::default(), waiting: VecDeque::new() };
        agenda.add(prompt);
        agenda
    }

    fn add(&mut self, prompt: Key) {
        self.record.latest += 1;
        self.record.earlier_failure = self.record.failure.take().or(self.record.earlier_failure.take());
        self.waiting.push_back((self.record.latest, prompt));
    }
}

#[workflow]
pub struct Conversation {
    agenda: Agenda,
    /// Interrupts the turn that is running.
    running: Option<WorkflowCancellationToken>,
}

#[workflow_methods]
impl Conversation {
    #[init]
    fn new(_: &WorkflowContextView, agenda: Agenda) -> Self {
        Self { agenda, running: None }
    }

    #[run(name = "CodexConversation")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let mut has_run_a_turn = false;
        loop {
            ctx.upsert_memo(ctx.state(Self::memo))?;
            ctx.wait_condition(|this| !this.agenda.waiting.is_empty() && ctx.all_handlers_finished()).await?;
            if ctx.cancellation_token().is_cancelled() {
                return Err(WorkflowTermination::cancelled());
            }
            // Only with a turn waiting, so that a run which has yet to start is never taken for an idle one.
            let is_long = ctx.history_length() > MAX_HISTORY_EVENTS || ctx.continue_as_new_suggested();
            if is_long && has_run_a_turn {
                ctx.continue_as_new(ctx.state(|this| this.agenda.clone()), ContinueAsNewOptions::default())?;
            }
            let interrupt = ctx.cancellation_token().child_token();
            let Some(turn) = ctx.state_mut(|this| this.begin(&interrupt)) else { continue };
            let (number, options) = (turn.number, turn_options(&turn, &interrupt));
            let ending = ctx.execute_activity(Turns::run_turn, turn, options).await;
            has_run_a_turn = true;
            ctx.state_mut(|this| this.running = None);
            match ending {
                // Also if it completed before the interrupt reached it.
                _ if interrupt.is_cancelled() => {}
                Ok(state) => ctx.state_mut(|this| this.agenda.record.current = Some((number, state))),
                Err(error) => {
                    let message = ctx.state_mut(|this| this.fail(number, &error));
                    // With nothing to go on from, the workflow ends, which frees its id for the right repository.
                    if lacks_repository(&error) {
                        ctx.upsert_memo(ctx.state(Self::memo))?;
                        return Err(ApplicationFailure::non_retryable(message).into());
                    }
                }
            }
        }
    }

    #[signal]
    pub fn add_turn(&mut self, ctx: &mut SyncWorkflowContext<Self>, prompt: Key) {
        self.agenda.add(prompt);
        self.publish(ctx);
    }

    #[signal]
    pub fn interrupt(&mut self, ctx: &mut SyncWorkflowContext<Self>, _: ()) {
        self.agenda.waiting.clear();
        if let Some(running) = &self.running {
            running.cancel();
        }
        self.publish(ctx);
    }

    /// Takes an answer to the one worker that has the request, and gives its refusal if there is one.
    #[update]
    pub async fn answer(ctx: &mut WorkflowContext<Self>, delivery: Delivery) -> Option<String> {
        let options = ActivityOptions::with_schedule_to_close_timeout(DELIVERY_LIMIT)
            .task_queue(delivery.queue.clone())
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .build();
        let error = ctx.execute_activity(Answers::deliver_answer, delivery, options).await.err()?;
        Some(match error.as_timeout() {
            Some(_) => "the worker that asked does not respond. If it is gone, another will ask anew".into(),
            None => cause(&error),
        })
    }
}

impl Conversation {
    fn begin(&mut self, interrupt: &WorkflowCancellationToken) -> Option<Turn> {
        let (number, prompt) = self.agenda.waiting.pop_front()?;
        self.running = Some(interrupt.clone());
        let from = self.agenda.record.current.map(|(_, state)| state);
        Some(Turn { job: self.agenda.job.clone(), number, prompt, from })
    }

    /// The turns that wait are dropped, since they count on this one's work.
    fn fail(&mut self, number: u32, error: &ActivityExecutionError) -> String {
        let dropped = if self.agenda.waiting.is_empty() { "" } else { ", so the turns after it were not run" };
        let message = format!("turn {number} failed{dropped}: {}", cause(error));
        self.agenda.waiting.clear();
        self.agenda.record.failure.insert(message).clone()
    }

    fn memo(&self) -> [(&'static str, Option<MemoValue>); 1] {
        let unfinished = self.agenda.waiting.len() + usize::from(self.running.is_some());
        [(RECORD, Some(MemoValue::new(Record { unfinished, ..self.agenda.record.clone() })))]
    }

    fn publish(&self, ctx: &SyncWorkflowContext<Self>) {
        if let Err(error) = ctx.upsert_memo(self.memo()) {
            ctx.force_task_fail(error);
        }
    }
}

fn turn_options(turn: &Turn, interrupt: &WorkflowCancellationToken) -> ActivityOptions {
    let retries = RetryPolicy::builder().maximum_interval(Duration::from_mins(1)).maximum_attempts(MAX_ATTEMPTS);
    ActivityOptions::with_schedule_to_close_timeout(TURN_LIMIT)
        .task_queue(TURN_QUEUE)
        .heartbeat_timeout(turn.job.lost_after)
        .retry_policy(retries.build())
        .cancellation_token(interrupt.clone())
        // The next turn must not start while this one's commands still run.
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .summary(format!("Turn {}", turn.number))
        .build()
}

fn lacks_repository(error: &ActivityExecutionError) -> bool {
    matches!(error.cause(), Some(IncomingError::Application(failure)) if failure.type_name() == Some(NO_REPOSITORY))
}

fn cause(error: &ActivityExecutionError) -> String {
    error.cause().map_or_else(|| error.to_string(), |cause| cause.failure().message.clone())
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use temporalio_client::WorkflowHistory;
    use temporalio_common::protos::temporal::api::history::v1::History;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    /// The history has turns that complete, ask, fail and are cancelled. Never record it again.
    #[tokio::test]
    async fn a_history_of_the_first_release_still_replays() {
        let options = WorkflowReplayerOptions::new().register_workflow::<super::Conversation>().unwrap().build();
        let history = History::decode(&include_bytes!("../fixtures/history-1.pb")[..]).unwrap();
        WorkflowReplayer::new(options).unwrap().replay_workflow(WorkflowHistory::from(history)).await.unwrap();
    }
}
