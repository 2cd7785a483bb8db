//! Requests that wait for a person, and the activity that brings the answer to the worker that has them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use codex_agent::{
    Decision, Policy, Request, RunHandle,
    policy::{self, Action, Ruling},
    protocol::RequestId,
};
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use uuid::Uuid;

use super::progress::{MAX_DETAILS_BYTES, MAX_LISTED_REQUESTS, Pending};
use crate::{input::Id, view::View};

/// A request that waits keeps one of its worker's sessions.
const ANSWER_LIMIT: Duration = Duration::from_hours(24);

const NOT_PENDING: &str = "that request is not waiting: it was answered, or the attempt that made it is gone. \
    `status` lists those that are";

/// Parks every request that can go through Temporal.
pub fn ask_a_person() -> impl Policy {
    let deny_if = |test: fn(&Request) -> bool| {
        policy::from_fn(move |request| async move { if test(&request) { Decision::Deny } else { Decision::Abstain } })
    };
    let secret = deny_if(
        |request| matches!(request.action(), Action::Questions(all) if all.iter().any(|it| it.is_secret == Some(true))),
    );
    let long = deny_if(|request| request.details().len() > MAX_DETAILS_BYTES);
    policy::first_match([
        secret.telling("Answers are kept in a shared history, so no secret can be given. Go on without it."),
        long.telling("That request is too long to show to a person. Ask in smaller parts."),
        policy::deadline(ANSWER_LIMIT, policy::ask(), Decision::Deny).telling("Nobody answered. Go on without it."),
    ])
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Allow,
    /// With a message for the model, which may be empty.
    Deny(String),
    /// One for each question.
    Texts(Vec<String>),
    Form(serde_json::Value),
}

impl Reply {
    fn ruling(self, request: &Request) -> Result<Ruling> {
        Ok(match (self, request.action()) {
            (Self::Deny(message), _) => Decision::Deny.telling(message),
            (Self::Texts(texts), Action::Questions(questions)) if texts.len() == questions.len() => {
                Decision::answers(questions.iter().map(|question| &question.id).zip(texts)).into()
            }
            (_, Action::Questions(all)) => bail!("give one --text for each question ({} in all), or --deny", all.len()),
            (Self::Texts(_), _) => bail!("that request is no question. Give --allow or --deny"),
            (Self::Allow, _) => Decision::Allow.into(),
            (Self::Form(form), _) => Decision::Form(form).into(),
        })
    }
}

/// An answer on its way to a worker.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    id: Id,
    pub queue: String,
    request: String,
    reply: Reply,
}

impl Delivery {
    pub fn new(view: &View, id: Id, request: &str, reply: Reply) -> Result<Self> {
        Ok(Self { id, queue: queue_of(view, request)?, request: request.into(), reply })
    }
}

/// The queue of the worker that has this request, if it is one of the attempt that runs now.
fn queue_of(view: &View, request: &str) -> Result<String> {
    let progress = view.progress().filter(|progress| progress.pending.iter().any(|it| it.request == request));
    Ok(progress.context(NOT_PENDING)?.queue)
}

/// This worker's runs.
#[derive(Clone)]
pub struct Answers {
    queue: String,
    runs: Arc<Mutex<HashMap<Uuid, RunHandle>>>,
}

#[activities]
impl Answers {
    #[activity(name = "DeliverAnswer")]
    pub async fn deliver_answer(self: Arc<Self>, ctx: ActivityContext, it: Delivery) -> Result<(), ActivityError> {
        // A worker that was frozen does not know yet that it has lost the turn, or that the person was told "no".
        let view = View::of(&ctx.client(), &it.id).await?;
        let is_awaited = view.activities().iter().any(|activity| activity.activity_id == ctx.info().activity_id);
        is_awaited.ok_or_else(|| anyhow!("the answer came too late"))?;
        queue_of(&view, &it.request)?;
        Ok(self.answer(&it.request, it.reply)?)
    }
}

impl Answers {
    pub fn new() -> Self {
        Self { queue: format!("codex-fleet-answers-{}", Uuid::new_v4()), runs: Arc::default() }
    }

    pub fn queue(&self) -> String {
        self.queue.clone()
    }

    pub fn register(&self, run: RunHandle) -> Registration<'_> {
        let name = Uuid::new_v4();
        self.runs().insert(name, run.clone());
        Registration { answers: self, name, run }
    }

    fn answer(&self, request: &str, reply: Reply) -> Result<()> {
        let id: RequestId = request.parse()?;
        let find = |run: &RunHandle| Some((run.clone(), run.pending().into_iter().find(|it| *it.id() == id)?));
        let (run, request) = self.runs().values().find_map(find).context(NOT_PENDING)?;
        Ok(run.answer(request.id(), reply.ruling(&request)?)?)
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<Uuid, RunHandle>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a run open to answers.
pub struct Registration<'a> {
    answers: &'a Answers,
    name: Uuid,
    run: RunHandle,
}

impl Registration<'_> {
    pub fn pending(&self) -> Vec<Pending> {
        self.run.pending().iter().take(MAX_LISTED_REQUESTS).map(Pending::new).collect()
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.answers.runs().remove(&self.name);
    }
}

#[tokio::test]
async fn a_question_for_a_secret_is_denied_and_any_other_waits_for_a_person() {
    for (is_secret, decision) in [(true, Decision::Deny), (false, Decision::Ask)] {
        let question = serde_json::json!({"id": "q", "header": "Key", "question": "Which?", "isSecret": is_secret});
        let params = serde_json::json!({"questions": [question]});
        let request = Request::from_wire("/", "item/tool/requestUserInput", params).unwrap();
        assert_eq!(ask_a_person().ruling(request).await.decision, decision);
    }
}
