//! The tools and their arguments. The doc comments on fields are what a model reads.

use std::{fmt::Display, time::Duration};

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::results::RunResult;
use crate::{
    exit::{Failure, Result},
    run::{RunId, State, Task},
};

/// A call must end before the host's own timeout, which would hide the run's id and state. Most hosts allow 60 s.
const LONGEST_CALL: Duration = Duration::from_secs(50);
/// For a host that allows more, and a caller that has the run's id already.
const LONGEST_WAIT: Duration = Duration::from_secs(240);
const PAGE: u64 = 200;
pub(super) const MOST_EVENTS: u64 = 1000;

pub(super) fn all() -> Vec<Tool> {
    fn tool<Arguments: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
        Tool::new(name, description, JsonObject::new()).with_input_schema::<Arguments>()
    }
    let of_a_run = |tool: Tool| tool.with_output_schema::<RunResult>();
    let reading = |tool: Tool| tool.with_annotations(ToolAnnotations::new().read_only(true));
    vec![
        of_a_run(tool::<Dispatch>(
            "codex_dispatch",
            "Starts a Codex run in a folder. Returns once it has begun or, with wait, once it has settled. A run may \
             stop to ask, so check needsHuman.",
        )),
        of_a_run(tool::<Resume>(
            "codex_resume",
            "Sends another prompt to a finished run, whose conversation Codex remembers. Settings left out are kept.",
        )),
        reading(of_a_run(tool::<OneRun>("codex_status", "Tells where a run stands, without waiting."))),
        reading(of_a_run(tool::<Wait>(
            "codex_wait",
            "Waits until a run is finished, blocked or stalled. If timedOut is true the run has not finished: call \
             again.",
        ))),
        of_a_run(tool::<Answer>(
            "codex_answer",
            "Answers one of the pending requests of a blocked run. An accepted command may write outside the sandbox, \
             so the decision is the user's.",
        )),
        of_a_run(tool::<OneRun>("codex_interrupt", "Declines a run's pending requests, and stops it.")),
        reading(tool::<List>("codex_list", "Lists runs, newest first, with the requests that block them.")),
        reading(tool::<Events>("codex_events", "Reads a part of a run's event log.")),
        reading(tool::<OneRun>(
            "codex_diff",
            "Shows what a finished run's last turn changed in its folder, commands' writes included. The run must have \
             been given checkpoints.",
        )),
        tool::<Undo>(
            "codex_undo",
            "Takes back a finished run's last turn: its changes to the folder, and its place in the conversation. Each \
             call goes one turn further back. The run must have been given checkpoints.",
        ),
    ]
}

pub(super) enum Call {
    Dispatch(Dispatch),
    Resume(Resume),
    Status(OneRun),
    Wait(Wait),
    Answer(Answer),
    Interrupt(OneRun),
    List(List),
    Events(Events),
    Diff(OneRun),
    Undo(Undo),
}

impl Call {
    /// `None` if there is no such tool.
    pub(super) fn parse(name: &str, mut arguments: JsonObject) -> Option<Result<Self>> {
        tidy(&mut arguments);
        let arguments = &Value::Object(arguments);
        Some(match name {
            "codex_dispatch" => read_with_task(arguments).and_then(|it: Dispatch| {
                it.task.cwd.as_ref().ok_or_else(|| bad_arguments("missing field `cwd`"))?;
                it.task.prompt.as_ref().ok_or_else(|| bad_arguments("missing field `prompt`"))?;
                Ok(Self::Dispatch(Dispatch { task: it.task.checked()?, ..it }))
            }),
            "codex_resume" => read_with_task(arguments).and_then(|it: Resume| {
                if it.resend == it.task.prompt.is_some() {
                    return Err(bad_arguments("give either `prompt` or `resend`"));
                }
                Ok(Self::Resume(Resume { task: it.task.checked()?, ..it }))
            }),
            "codex_status" => read(arguments).map(Self::Status),
            "codex_wait" => read(arguments).map(Self::Wait),
            "codex_answer" => read(arguments).map(Self::Answer),
            "codex_interrupt" => read(arguments).map(Self::Interrupt),
            "codex_list" => read(arguments).map(Self::List),
            "codex_events" => read(arguments).map(Self::Events),
            "codex_diff" => read(arguments).map(Self::Diff),
            "codex_undo" => read(arguments).map(Self::Undo),
            _ => return None,
        })
    }

    /// How long the call may take, the start of the daemon and of Codex included.
    pub(super) fn time_limit(&self) -> Duration {
        let (timeout_ms, longest) = match self {
            Self::Wait(it) => (it.timeout_ms, LONGEST_WAIT),
            Self::Dispatch(Dispatch { waiting, .. }) | Self::Resume(Resume { waiting, .. }) if waiting.wait => {
                (waiting.timeout_ms, LONGEST_CALL)
            }
            _ => return LONGEST_CALL,
        };
        timeout_ms.map_or(LONGEST_CALL, Duration::from_millis).min(longest)
    }
}

/// Some hosts send `null` for each argument that is left out, and `5000.0` for 5000.
fn tidy(arguments: &mut JsonObject) {
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in arguments {
        match value {
            Value::Object(policy) if name == "policy" => tidy(policy),
            Value::Number(number) if number.is_f64() => {
                let whole = number.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0);
                *number = whole.map_or(number.clone(), |whole| (whole as u64).into());
            }
            _ => {}
        }
    }
}

fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| match error.path().iter().next() {
        Some(field) => bad_arguments(format_args!("`{field}`: {}", error.inner())),
        None => bad_arguments(error.inner()),
    })
}

/// An error within a flattened struct does not name its field, so each of those is read alone first.
fn read_with_task<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    read::<Task>(arguments).and(read::<Waiting>(arguments)).and(read(arguments))
}

fn bad_arguments(problem: impl Display) -> Failure {
    Failure::refused(format!("bad arguments: {problem}"))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("required" = ["cwd", "prompt"]))]
pub(super) struct Dispatch {
    #[serde(flatten)]
    pub(super) task: Task,
    #[serde(flatten)]
    pub(super) waiting: Waiting,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Resume {
    pub(super) run_id: RunId,
    /// Go on under a new id, and leave this run's record as it is.
    #[serde(default)]
    pub(super) new_run: bool,
    /// Send the run's last prompt again, in place of a new one. For a run whose record has promptUnsent.
    #[serde(default)]
    resend: bool,
    #[serde(flatten)]
    pub(super) task: Task,
    #[serde(flatten)]
    pub(super) waiting: Waiting,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Waiting {
    /// Wait as codex_wait does.
    #[serde(default)]
    pub(super) wait: bool,
    /// How long to wait, in milliseconds: at most 50000, which is the default. To wait longer, call codex_wait.
    timeout_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct OneRun {
    pub(super) run_id: RunId,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Wait {
    pub(super) run_id: RunId,
    /// How long to wait, in milliseconds: 50000 by default, and at most 240000. Many hosts give up after 60000.
    timeout_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Answer {
    pub(super) run_id: RunId,
    /// From the run's pending list.
    #[schemars(extend("type" = ["string", "integer"]))]
    pub(super) request_id: Value,
    /// accept, approve-session, decline or cancel. For a question, text or an object of answers by question id. For a
    /// form, an object of its fields.
    #[schemars(extend("type" = ["string", "object"]))]
    pub(super) answer: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Undo {
    pub(super) run_id: RunId,
    /// Restore files even if they were changed after the turn, which loses those changes. Only if the user asks for it.
    #[serde(default)]
    pub(super) force: bool,
}

/// An argument as it would be typed on the command line.
pub(super) fn as_typed(argument: &Value) -> String {
    argument.as_str().map_or_else(|| argument.to_string(), str::to_owned)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    /// Only runs in this state.
    pub(super) state: Option<State>,
    /// The most runs to return.
    #[serde(default = "page")]
    pub(super) limit: u64,
}

impl List {
    /// How many of the newest records it takes. Only its record tells how a run ended.
    pub(super) fn newest(&self) -> Option<usize> {
        self.limit.try_into().ok().filter(|_| !self.state.is_some_and(|state| state.is_finished()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Events {
    pub(super) run_id: RunId,
    /// How many events to skip.
    #[serde(default)]
    pub(super) since: u64,
    /// The most events to return, up to 1000.
    #[serde(default = "page")]
    pub(super) limit: u64,
}

fn page() -> u64 {
    PAGE
}
