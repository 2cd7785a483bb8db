//! The eight tools and their arguments. The doc comments on fields are what a model reads.

use std::time::Duration;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::results::RunResult;
use crate::{
    exit::{Failure, Result},
    run::{RunId, State, Task},
};

/// A wait must end before the host's own timeout, which would hide the run's state.
const DEFAULT_WAIT_MS: u64 = 60_000;
const LONGEST_WAIT_MS: u64 = 240_000;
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
            "Answers one of the pending requests of a blocked run. An accepted command may run outside the sandbox, \
             so the decision is the user's.",
        )),
        of_a_run(tool::<OneRun>("codex_interrupt", "Declines a run's pending requests, and stops it.")),
        reading(tool::<List>("codex_list", "Lists runs, newest first, with the requests that block them.")),
        reading(tool::<Events>("codex_events", "Reads a part of a run's event log.")),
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
}

impl Call {
    /// `None` if there is no such tool.
    pub(super) fn parse(name: &str, arguments: JsonObject) -> Option<Result<Self>> {
        fn read<T: DeserializeOwned>(arguments: JsonObject) -> Result<T> {
            serde_json::from_value(arguments.into())
                .map_err(|error| Failure::refused(format!("bad arguments: {error}")))
        }
        Some(match name {
            "codex_dispatch" => read(arguments).and_then(|it: Dispatch| {
                it.task.cwd.as_ref().ok_or_else(|| Failure::refused("bad arguments: missing field `cwd`"))?;
                Ok(Self::Dispatch(Dispatch { task: it.task.checked()?, ..it }))
            }),
            "codex_resume" => {
                read(arguments).and_then(|it: Resume| Ok(Self::Resume(Resume { task: it.task.checked()?, ..it })))
            }
            "codex_status" => read(arguments).map(Self::Status),
            "codex_wait" => read(arguments).map(Self::Wait),
            "codex_answer" => read(arguments).map(Self::Answer),
            "codex_interrupt" => read(arguments).map(Self::Interrupt),
            "codex_list" => read(arguments).map(Self::List),
            "codex_events" => read(arguments).map(Self::Events),
            _ => return None,
        })
    }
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
    #[serde(flatten)]
    pub(super) task: Task,
    #[serde(flatten)]
    pub(super) waiting: Waiting,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Waiting {
    /// Wait as codex_wait does.
    #[serde(default)]
    pub(super) wait: bool,
    #[serde(default)]
    pub(super) timeout_ms: Window,
}

/// How long to wait, in milliseconds: 60000 by default, and at most 240000.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Window(Option<u64>);

impl Window {
    pub(super) fn duration(&self) -> Duration {
        Duration::from_millis(self.0.unwrap_or(DEFAULT_WAIT_MS).min(LONGEST_WAIT_MS))
    }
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
    #[serde(default)]
    pub(super) timeout_ms: Window,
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
