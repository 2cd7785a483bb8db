//! A request from Codex, with all that a policy needs to judge it.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize, Serializer};

use super::{
    Action, Category, Kind, Reach, join,
    reads::Reading,
    summary::{self, Summary},
};
use crate::{
    Error, ErrorKind, Result,
    protocol::{RequestId, ServerRequest, ThreadItem},
};

/// Something that Codex wants approval for, or wants to know. Cheap to clone.
///
/// To test a policy without Codex, make one with [`command`](Self::command), [`edit`](Self::edit),
/// [`tool_call`](Self::tool_call) or [`from_wire`](Self::from_wire).
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Request(Arc<Inner>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Inner {
    id: RequestId,
    action: Action,
    agent: Option<Agent>,
    workspace: PathBuf,
    remote: bool,
    wire: Arc<ServerRequest>,
    #[serde(skip)]
    summary: LazySummary,
}

/// It follows from the rest of its request, and is written when it is first read. Most policies never read it.
#[derive(Debug, Default)]
struct LazySummary(OnceLock<Summary>);

impl PartialEq for LazySummary {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            inner: &'a Inner,
            #[serde(flatten)]
            summary: &'a Summary,
        }
        Whole { inner: &self.0, summary: self.summarized() }.serialize(serializer)
    }
}

/// Reads back what `Display` wrote, so that an id can travel in a URL or a form.
impl FromStr for RequestId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the request's id is empty. Use what `Request::id` prints",
            ));
        }
        Ok(text.parse().map_or_else(|_| Self::String(text.to_owned()), Self::Integer))
    }
}

/// A sub-agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Agent {
    /// Its own thread.
    pub thread_id: String,
    /// The thread that started it.
    pub parent_thread_id: String,
    /// Its name, if Codex gave one.
    pub name: Option<String>,
    /// The id of the tool call that started it, if that is known.
    pub call_id: Option<String>,
}

/// What the session knows, and Codex's request leaves out.
pub(crate) struct Context<'a> {
    pub(crate) agent: Option<Agent>,
    /// The asking thread's open items.
    pub(crate) items: &'a [Arc<ThreadItem>],
    pub(crate) cwd: &'a Path,
    pub(crate) reach: Reach,
    pub(crate) remote: bool,
}

impl Request {
    pub(crate) fn new(id: RequestId, wire: Arc<ServerRequest>, context: Context<'_>) -> Self {
        let action = join::action(&wire, &context);
        let remote = context.remote || join::runs_elsewhere(&wire);
        let (agent, workspace, summary) = (context.agent, context.cwd.into(), LazySummary::default());
        Self(Arc::new(Inner { id, action, agent, workspace, remote, wire, summary }))
    }

    /// The id by which a parked request is answered. It prints and parses, and is safe in a URL.
    ///
    /// No other request ever has it: not on another client, and not after a restart. It is not Codex's number for the
    /// request, which starts again with each process.
    pub fn id(&self) -> &RequestId {
        &self.0.id
    }

    /// What kind of request this is.
    pub fn kind(&self) -> Kind {
        self.0.action.kind()
    }

    /// What is asked for.
    pub fn action(&self) -> &Action {
        &self.0.action
    }

    /// One line that is safe to print on a terminal, and says what allowing grants.
    ///
    /// Where long text is cut, the line says how much is missing; [`details`](Self::details) has all of it.
    pub fn summary(&self) -> &str {
        &self.summarized().line
    }

    /// Whether the summary leaves out part of a long text or list. If so, nobody should approve on the summary alone.
    pub fn is_summary_cut(&self) -> bool {
        self.summarized().is_cut
    }

    fn summarized(&self) -> &Summary {
        self.0.summary.0.get_or_init(|| Summary::of(self.action(), self.agent(), self.workspace()))
    }

    /// The whole command, diff, arguments or questions, on as many lines as it takes, and as safe to print.
    pub fn details(&self) -> String {
        summary::details(self.action(), self.reason())
    }

    /// The reason given for asking. It is usually the model's own text, and proves nothing.
    pub fn reason(&self) -> Option<&str> {
        join::reason(self.wire())
    }

    /// The sub-agent that asks, or `None` if it is the session's own agent.
    pub fn agent(&self) -> Option<&Agent> {
        self.0.agent.as_ref()
    }

    /// The session's folder.
    pub fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    /// Whether the paths in this request may be another machine's, so that this one's files say nothing about them.
    pub fn is_remote(&self) -> bool {
        self.0.remote
    }

    /// Whether this asks for information, not for approval.
    pub fn is_question(&self) -> bool {
        matches!(self.kind(), Kind::Questions | Kind::Elicitation)
    }

    /// What sort of work is asked for. `None` for questions and for permissions on files.
    ///
    /// A command is a read or a search only if this crate can tell that it neither writes nor runs anything, and it
    /// asks for no permissions. Codex's own labels are not used: they call `find . -delete` a search. The category
    /// says nothing of the folder that the command runs in, or enters with `cd`.
    pub fn category(&self) -> Option<Category> {
        match self.action() {
            Action::Command(_) => Some(self.reading().map_or(Category::Execute, |reading| reading.category)),
            Action::Stdin(_) => Some(Category::Execute),
            Action::Network(_) => Some(Category::Network),
            Action::Permissions(permissions) => permissions.is_network_only().then_some(Category::Network),
            Action::Patch(_) => Some(Category::Edit),
            Action::McpTool(_) | Action::HostTool(_) => Some(Category::Tool),
            Action::Questions(_) | Action::Elicitation(_) | Action::Unknown => None,
        }
    }

    /// What is known of a command that only reads or searches, and asks for nothing else.
    pub(super) fn reading(&self) -> Option<Reading> {
        match (self.action(), self.wire()) {
            (_, ServerRequest::CommandExecutionRequestApproval(params)) if join::is_of_unknown_kind(params) => None,
            (Action::Command(command), _) if command.permissions.is_none() => Reading::of(&command.line),
            _ => None,
        }
    }

    /// The request as Codex sent it.
    pub fn wire(&self) -> &ServerRequest {
        &self.0.wire
    }

    /// What to remember of a grant for the session, where Codex can't remember it.
    pub(crate) fn grant_key(&self) -> Option<String> {
        let tool = match self.action() {
            Action::HostTool(call) => (None, &call.name),
            // Codex (0.152 to 0.177) forgets such a grant if it is set to ask about every tool, as it is by default here.
            Action::McpTool(call) => (Some(&call.server), call.name.as_ref()?),
            _ => return None,
        };
        Some(format!("{tool:?}"))
    }
}
