//! Describing a run, and starting it.

use std::{fmt, time::Duration};

use futures::future::BoxFuture;

use super::{Review, Run, prompt::Prompt, typed::Expected};
use crate::{
    Approval, Client, Effort, Error, ErrorKind, Input, OnStall, Options, Outcome, Prices, Result, Sandbox, Session,
    engine::{Reservation, RunPlan, TurnKind, TurnStart},
    event::CostBudget,
    input::Pieces,
    protocol::{ReviewStartParams, ThreadCompactStartParams, ThreadInjectItemsParams},
    rpc::Outgoing,
};

/// A run that has not started. Await it for the outcome, or [`start`](Self::start) it to read its events.
///
/// Its settings last for this run and its sub-agents only.
#[must_use = "a run starts only when it is awaited, or `start` is"]
pub struct RunBuilder<O = Outcome> {
    pub(super) spec: Spec,
    pub(super) conclude: fn(Outcome) -> Result<O>,
}

pub(super) struct Spec {
    session: Session,
    task: Task,
    plan: RunPlan,
    options: Option<Options>,
    pub(super) expected: Option<Expected>,
}

pub(crate) enum Task {
    Prompt(Input),
    Review(Review),
    Compact,
}

impl RunBuilder {
    pub(crate) fn new(session: Session, task: Task) -> Self {
        let plan = RunPlan::new(session.client().connection().limits.silence);
        Self { spec: Spec { session, task, plan, options: None, expected: None }, conclude: Ok }
    }
}

impl<O: 'static> RunBuilder<O> {
    /// Interrupts the run this long after it starts, even while it is blocked. It ends with [`ErrorKind::Timeout`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.plan.timeout = Some(timeout);
        self
    }

    /// Interrupts the run once it and its sub-agents have used more than this many tokens. It ends with
    /// [`ErrorKind::TokenBudget`].
    ///
    /// Codex reports usage after each request to the model, so a run can overshoot, and may complete first. It reports
    /// none for a review, which is refused a budget. If the provider reports none, the run is interrupted after 32
    /// messages and calls.
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.spec.plan.token_budget = Some(tokens);
        self
    }

    /// Interrupts the run once it and its sub-agents have [cost](Outcome::cost) more than this. It ends with
    /// [`ErrorKind::CostBudget`], and can overshoot as a [`token_budget`](Self::token_budget) can.
    ///
    /// If the run's model has no price, it fails before the turn. If a sub-agent's has none, it is interrupted. With a
    /// provider that reports no usage, it fails at its end, or is interrupted after 32 messages and calls.
    pub fn cost_budget(mut self, amount: f64, prices: &Prices) -> Self {
        self.spec.plan.cost_budget = Some(CostBudget { amount, prices: prices.clone() });
        self
    }

    /// This run's own [`start_timeout`](crate::ClientBuilder::start_timeout).
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.spec.plan.silence.start_timeout = timeout;
        self
    }

    /// This run's own [`stall_timeout`](crate::ClientBuilder::stall_timeout).
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.spec.plan.silence.stall_timeout = timeout;
        self
    }

    /// What becomes of this run if it stalls.
    pub fn on_stall(mut self, action: OnStall) -> Self {
        self.spec.plan.silence.on_stall = action;
        self
    }

    /// Attaches an id of the caller's own, which comes back in the [`Outcome`]. Codex does not see it.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.spec.plan.id = Some(id.into());
        self
    }

    /// Adds each frame of the run to its events as Codex wrote it, as an [`Event::Raw`](crate::Event::Raw).
    pub fn raw_frames(mut self) -> Self {
        self.spec.plan.raw_frames = true;
        self
    }

    /// Sets any of the run's settings at once. Those that `options` does not name stay as they were set.
    pub fn options(self, options: Options) -> Self {
        self.with(|so_far| options.or(&so_far))
    }

    /// The model for this run.
    pub fn model(self, model: impl Into<String>) -> Self {
        self.with(|options| options.model(model))
    }

    /// How hard the model thinks in this run.
    pub fn effort(self, effort: Effort) -> Self {
        self.with(|options| options.effort(effort))
    }

    /// The sandbox for this run.
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        self.with(|options| options.sandbox(sandbox))
    }

    /// When Codex asks the policy in this run.
    pub fn approval(self, approval: Approval) -> Self {
        self.with(|options| options.approval(approval))
    }

    /// Has the model ask questions and propose a [plan](Outcome::plan), instead of doing the work.
    pub fn plan_mode(self) -> Self {
        self.with(|options| options.plan_mode(true))
    }

    fn with(mut self, change: impl FnOnce(Options) -> Options) -> Self {
        self.spec.options = Some(change(self.spec.options.unwrap_or_default()));
        self
    }

    /// Starts the turn, and returns once Codex has accepted it.
    ///
    /// Fails with [`ErrorKind::Busy`] if the session has a run; one that is being stopped is waited for. Dropping the
    /// future interrupts the turn.
    pub async fn start(self) -> Result<Run<O>> {
        Ok(self.spec.start(true).await?.concluding(self.conclude))
    }
}

impl<O: 'static> IntoFuture for RunBuilder<O> {
    type Output = Result<O>;
    type IntoFuture = BoxFuture<'static, Result<O>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.spec.start(false).await?.concluding(self.conclude).await })
    }
}

impl Spec {
    async fn start(mut self, streamed: bool) -> Result<Run> {
        let check = self.expected.as_ref().map(Expected::check);
        self.plan.checks_answer = check.is_some();
        let (session, key) = (self.session.clone(), self.session.key());
        let connection = session.client().connection();
        let codex = session.ready().await?;
        let no_undo = session.no_undo().await;
        let handle = loop {
            match connection.reserve(key, &self.plan, check.clone())? {
                Reservation::Made(run) => break session.handle(run),
                Reservation::After(last) => drop(session.handle(last).finished().await),
            }
        };
        drop(no_undo);
        // From here on, leaving early drops the run, which frees the session.
        let mut run = Run::new(session.clone(), handle.clone(), None);
        let (start, untrusted) = self.turn_start(&codex).await?;
        run.end_after(session.record(handle.clone(), untrusted.is_some()).await?);
        // Last, since nothing takes it out of the conversation again.
        if let Some(untrusted) = untrusted {
            codex.request(untrusted).await?;
        }
        run.events = Some(connection.launch(key, handle.key(), start, streamed)?);
        handle.accepted().await.map(|()| run)
    }

    /// Also gives the call that must first add untrusted text to the conversation, if the turn can't carry that.
    async fn turn_start(self, client: &Client) -> Result<(TurnStart, Option<ThreadInjectItemsParams>)> {
        let (setup, thread_id) = (self.session.setup(), self.session.id());
        if let Some(budget) = &self.plan.cost_budget {
            budget.check(&self.options.as_ref().and_then(|it| it.model.clone()).unwrap_or_else(|| setup.model()))?;
        }
        let (request, kind) = match self.task {
            Task::Prompt(mut input) => {
                let output_schema = self.expected.as_ref().map(Expected::schema).transpose()?;
                if self.expected.as_ref().is_some_and(Expected::may_ask_again) {
                    self.session.ensure_no_active_goal().await?;
                }
                let texts = input.take_untrusted()?;
                let untrusted = (!texts.is_empty()).then(|| Pieces::of(&texts, setup.text_limits())).transpose()?;
                let (has_options, input) = (self.options.is_some(), input.prepare(client.is_remote()).await?);
                let (params, bounds) =
                    setup.turn_params(client, thread_id, input, &self.options.unwrap_or_default()).await?;
                if has_options {
                    self.session.rest();
                }
                let mut prompt = Prompt { params, output_schema, bounds };
                let (with_turn, before_turn) =
                    if setup.takes_text_with_a_turn() { (untrusted, None) } else { (None, untrusted) };
                prompt.params.additional_context = with_turn.map(|pieces| pieces.context());
                let mut start = prompt.turn_start()?;
                start.repairs = self.expected.and_then(|expected| expected.repairs(prompt));
                start.follows_untrusted_text = before_turn.is_some();
                return Ok((start, before_turn.map(|pieces| ThreadInjectItemsParams::new(pieces.items(), thread_id))));
            }
            _ if self.options.is_some() || self.expected.is_some() => {
                let message = "a review or a compaction takes no settings or output type. Use `Session::configure`";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            Task::Review(_) if self.plan.token_budget.is_some() || self.plan.cost_budget.is_some() => {
                let message =
                    "Codex reports no usage for a review, so it can't have a token or cost budget. Use `timeout`";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            Task::Review(review) => {
                review.check(client, setup.cwd()).await?;
                (Outgoing::typed(&ReviewStartParams::new(review.into_target(), thread_id))?, TurnKind::Review)
            }
            Task::Compact => (Outgoing::typed(&ThreadCompactStartParams::new(thread_id))?, TurnKind::Announced),
        };
        setup.restore(client, thread_id).await?;
        Ok((TurnStart { model: Some(setup.model()), ..TurnStart::new(request, kind) }, None))
    }
}

impl<O> fmt::Debug for RunBuilder<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { session, plan, options, .. } = &self.spec;
        let mut builder = f.debug_struct("RunBuilder");
        builder.field("session", session).field("plan", plan).field("options", options).finish_non_exhaustive()
    }
}
