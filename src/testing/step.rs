//! What a story is made of.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Gate, Story};
use crate::event::Usage;

/// What a model request costs, unless the story says otherwise.
pub(super) const DEFAULT_USAGE: Usage = usage(100, 10);

pub(super) const fn usage(input_tokens: u64, output_tokens: u64) -> Usage {
    let total_tokens = input_tokens.saturating_add(output_tokens);
    Usage {
        input_tokens,
        cached_input_tokens: 0,
        cache_write_tokens: 0,
        output_tokens,
        reasoning_tokens: 0,
        total_tokens,
    }
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Say {
        chunks: Vec<String>,
        phase: Option<&'static str>,
        finished: bool,
    },
    FinishSaying(String),
    Think(String),
    SearchWeb(String),
    /// Calls that the model makes in one response.
    Calls(Vec<Call>),
    WaitForAgents,
    Usage(Usage),
    WaitForSteer,
    Wait(Gate),
    Pause(Duration),
    Stall,
    Fail(Failure),
    Retry,
    Disconnect,
    Line(String),
    ModelOutput(Value),
    Then(Branch),
    /// A story that can't be played, and why.
    Mistake(String),
}

#[derive(Clone, Debug)]
pub(super) enum Call {
    Run { exec: Exec, escalated: bool },
    Patch { edits: Vec<Edit>, must_ask: bool },
    Plan { steps: Vec<String>, done: usize },
    Permissions { write: Option<PathBuf> },
    Question { text: String, options: Vec<String> },
    AsyncQuestion { text: String, options: Vec<String> },
    HostTool { name: String, arguments: Value },
    McpTool { server: String, tool: String, arguments: Value },
    Spawn { name: String, story: Story, form: AgentForm },
    Request { method: String, params: Value },
    Raw { name: String, arguments: Value },
}

/// Codex has two sets of tools for sub-agents, which report through different items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AgentForm {
    V1,
    V2,
}

type BranchFn = dyn Fn(Story, &Progress) -> Story + Send + Sync;

#[derive(Clone)]
pub(super) struct Branch(pub(super) Arc<BranchFn>);

impl fmt::Debug for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Branch")
    }
}

/// A plan's steps as `(text, status)`, given how the wire spells "in progress".
pub(super) fn plan_json(steps: &[String], done: usize, in_progress: &str) -> Value {
    let status = |index: usize| match index.cmp(&done) {
        std::cmp::Ordering::Less => "completed",
        std::cmp::Ordering::Equal => in_progress,
        std::cmp::Ordering::Greater => "pending",
    };
    steps.iter().enumerate().map(|(index, step)| json!({"step": step, "status": status(index)})).collect()
}

/// Splits `namespace.name`.
pub(super) fn split_tool_name(name: &str) -> (Option<&str>, &str) {
    name.split_once('.').map_or((None, name), |(namespace, name)| (Some(namespace), name))
}

/// A shell command in a story. A string converts to one that succeeds and prints nothing.
///
/// Real Codex really runs it. The fake runs nothing, and reports what [`prints`](Self::prints) and
/// [`exits`](Self::exits) say.
#[derive(Clone, Debug, Default)]
pub struct Exec {
    pub(super) line: String,
    pub(super) output: String,
    pub(super) exit_code: i32,
    pub(super) reason: Option<String>,
    pub(super) dir: Option<PathBuf>,
    pub(super) background: bool,
}

impl Exec {
    /// A line for the shell.
    pub fn new(line: impl Into<String>) -> Self {
        Self { line: line.into(), ..Self::default() }
    }

    /// The output that the fake reports.
    #[must_use]
    pub fn prints(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }

    /// The exit code that the fake reports.
    #[must_use]
    pub fn exits(self, exit_code: i32) -> Self {
        Self { exit_code, ..self }
    }

    /// The reason that the model gives when it [asks to run](Story::asks_to_run) this.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Runs in this folder, absolute or relative to the session's.
    #[must_use]
    pub fn in_dir(self, dir: impl AsRef<Path>) -> Self {
        Self { dir: Some(dir.as_ref().into()), ..self }
    }

    /// The story goes on while the command runs. On the fake it runs until the client stops it.
    #[must_use]
    pub fn keeps_running(self) -> Self {
        Self { background: true, ..self }
    }
}

impl<T: AsRef<str>> From<T> for Exec {
    fn from(line: T) -> Self {
        Self::new(line.as_ref())
    }
}

/// One file's part of a patch. Paths are absolute, or relative to the session's folder.
#[derive(Clone, Debug)]
pub struct Edit {
    pub(super) path: PathBuf,
    pub(super) change: Change,
}

#[derive(Clone, Debug)]
pub(super) enum Change {
    Add(String),
    Delete,
    Update { old: String, new: String, to: Option<PathBuf> },
}

impl Edit {
    /// Writes a file. As in any patch, its last line ends with a newline.
    pub fn add(path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        Self { path: path.as_ref().into(), change: Change::Add(text.into()) }
    }

    /// Deletes a file.
    pub fn delete(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), change: Change::Delete }
    }

    /// Replaces whole lines of a file.
    pub fn replace(path: impl AsRef<Path>, old: impl Into<String>, new: impl Into<String>) -> Self {
        Self { path: path.as_ref().into(), change: Change::Update { old: old.into(), new: new.into(), to: None } }
    }

    /// Moves a file. Codex takes no move without a change, so this also replaces whole lines.
    pub fn rename(
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
        old: impl Into<String>,
        new: impl Into<String>,
    ) -> Self {
        let change = Change::Update { old: old.into(), new: new.into(), to: Some(to.as_ref().into()) };
        Self { path: from.as_ref().into(), change }
    }
}

/// Each line of `text` behind `mark`, as in a diff.
pub(super) fn marked(mark: &str, text: &str) -> String {
    text.lines().flat_map(|line| [mark, line, "\n"]).collect()
}

/// How the model's provider fails a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// An HTTP error with no more detail: 401 for refused credentials, 429 for a rate limit, 500 for a fault.
    Status(u16),
    /// An HTTP error with this status and this JSON body, as when the provider has no such model or refuses a schema.
    Response(u16, Value),
    /// The account's quota is used up.
    UsageLimit,
    /// The conversation doesn't fit the context window.
    ContextOverflow,
    /// The provider is overloaded.
    Overloaded,
    /// The response ends before it is complete.
    CutStream,
    /// A failure that Codex has no code for, with this message.
    Other(String),
    /// Any `codexErrorInfo` code, such as `"unauthorized"`. On the fake only.
    Code(String),
}

/// What a turn has seen so far, for [`Story::then`] to branch on.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub(super) prompt: String,
    pub(super) answer: String,
    pub(super) denied: bool,
    pub(super) steer: Option<String>,
}

impl Progress {
    /// The text that started the turn.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// What the model read as the result of the last call: it contains a command's output, a tool's result or the
    /// answer to a question.
    pub fn answer(&self) -> &str {
        &self.answer
    }

    /// Whether the last call went ahead, or its question was answered. The model isn't told that of a host tool,
    /// whose denial or failure shows only in the [`answer`](Self::answer).
    pub fn allowed(&self) -> bool {
        !self.denied
    }

    /// The text that the last [`Story::waits_for_steer`] received.
    pub fn steer(&self) -> Option<&str> {
        self.steer.as_deref()
    }
}
