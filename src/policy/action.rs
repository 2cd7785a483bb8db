//! What a request asks for.

use std::{
    collections::HashSet,
    hash::Hash,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::ToolRequestUserInputQuestion;

/// What a [`Request`](super::Request) asks for.
///
/// The text in it comes from the model or an MCP server. Pass it through [`printable`](super::printable) before it
/// goes to a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// To run a command.
    Command(Command),
    /// To type into a terminal that was started outside the sandbox.
    Stdin(Stdin),
    /// To connect to a host.
    Network(Network),
    /// To change files.
    Patch(Patch),
    /// To widen the sandbox for the commands that follow.
    Permissions(Permissions),
    /// Answers from the user. Give them with [`Decision::answers`](super::Decision::answers).
    Questions(Vec<ToolRequestUserInputQuestion>),
    /// To call a tool of an MCP server, which runs outside the sandbox.
    McpTool(McpTool),
    /// Information that an MCP server wants from the user.
    Elicitation(Elicitation),
    /// To call one of the application's own [tools](crate::Tool).
    HostTool(ToolCall),
    /// Something that no policy can grant.
    Unknown,
}

/// The variants of [`Action`], without their contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Kind {
    /// [`Action::Command`]
    Command,
    /// [`Action::Stdin`]
    Stdin,
    /// [`Action::Network`]
    Network,
    /// [`Action::Patch`]
    Patch,
    /// [`Action::Permissions`]
    Permissions,
    /// [`Action::Questions`]
    Questions,
    /// [`Action::McpTool`]
    McpTool,
    /// [`Action::Elicitation`]
    Elicitation,
    /// [`Action::HostTool`]
    HostTool,
    /// [`Action::Unknown`]
    Unknown,
}

impl Action {
    /// The command that is to run, or to connect.
    pub(super) fn command(&self) -> Option<&Command> {
        match self {
            Self::Command(command) => Some(command),
            Self::Network(network) => network.command.as_ref(),
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Command(_) => Kind::Command,
            Self::Stdin(_) => Kind::Stdin,
            Self::Network(_) => Kind::Network,
            Self::Patch(_) => Kind::Patch,
            Self::Permissions(_) => Kind::Permissions,
            Self::Questions(_) => Kind::Questions,
            Self::McpTool(_) => Kind::McpTool,
            Self::Elicitation(_) => Kind::Elicitation,
            Self::HostTool(_) => Kind::HostTool,
            Self::Unknown => Kind::Unknown,
        }
    }
}

/// The most that an approved command may gain in a session.
///
/// Codex's request doesn't say whether the model asked to leave the sandbox, so assume that it did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Reach {
    /// Nothing: it stays in the sandbox.
    Sandboxed,
    /// It may write anywhere, but has no network and can't read denied files. It can move them into later commands' view.
    WritesAnywhere,
    /// It may write anywhere and use the network, but can't read denied files.
    WritesAnywhereWithNetwork,
    /// It may do all that the user may.
    Unsandboxed,
}

/// A command that waits for approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Command {
    /// The shell line as the model wrote it, without Codex's `/bin/bash -lc` around it. Empty if Codex gave none.
    pub line: String,
    /// The words of each part of the line, if it is *plain*: literal words, joined by `|`, `&&`, `||`, `;` or newlines.
    ///
    /// `None` if it has a substitution, redirect, glob, assignment or anything else that a shell would interpret.
    pub words: Option<Vec<Vec<String>>>,
    /// The folder it runs in. The model chooses it, and it can be anywhere.
    pub cwd: Option<PathBuf>,
    /// Permissions that allowing the command also grants to it.
    pub permissions: Option<Permissions>,
    /// The most that it may gain by being allowed.
    pub reach: Reach,
}

/// Input for a running terminal. If that is a shell, this is as good as any command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stdin {
    /// What would be typed.
    pub text: String,
    /// The shell line that started the terminal, if it is known.
    pub terminal: Option<String>,
    /// The folder that the terminal started in. It may have left it since.
    pub cwd: Option<PathBuf>,
}

/// A connection that Codex's network proxy has held back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// The host to connect to.
    pub host: String,
    /// Codex's name for the protocol, such as `https`.
    pub protocol: String,
    /// The command that wants to connect, if Codex names it.
    pub command: Option<Command>,
}

/// Changes to files. An allowed patch is applied wherever it points, whatever the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Patch {
    /// The changes, or `None` if Codex never said what they are.
    pub changes: Option<Vec<Change>>,
    /// A folder that Codex asks to write in for the rest of the session.
    pub grant_root: Option<PathBuf>,
}

impl Patch {
    /// Every path that allowing the patch opens to writing, the targets of renames included. `None` if any is unknown.
    pub fn paths(&self) -> Option<Vec<&Path>> {
        let mut paths = Vec::from_iter(self.grant_root.as_deref());
        for change in self.changes.as_ref()? {
            paths.push(&change.path);
            match &change.kind {
                ChangeKind::Rename(target) => paths.push(target),
                ChangeKind::Unknown => return None,
                ChangeKind::Add | ChangeKind::Delete | ChangeKind::Update => {}
            }
        }
        Some(paths)
    }
}

/// The change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The file. Symbolic links are not resolved.
    pub path: PathBuf,
    /// What happens to it.
    pub kind: ChangeKind,
    /// A unified diff, or the whole content of a file that is added or deleted.
    pub diff: String,
}

/// What a patch does to a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// Creates it, or replaces it.
    Add,
    /// Deletes it.
    Delete,
    /// Edits it.
    Update,
    /// Moves it to this path, and may edit it too.
    Rename(PathBuf),
    /// Something that this version of the crate doesn't know.
    Unknown,
}

/// Access beyond the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permissions {
    /// Files and folders to read.
    pub read: Vec<PathBuf>,
    /// Files and folders to write.
    pub write: Vec<PathBuf>,
    /// Whether it includes the network.
    pub network: bool,
    /// All else, as JSON text: globs, special folders such as the root, and what a newer Codex adds.
    pub other: Vec<String>,
}

impl Permissions {
    /// What both have.
    pub(super) fn shared_with(&self, other: &Self) -> Self {
        fn shared<T: Clone + Eq + Hash>(ours: &[T], theirs: &[T]) -> Vec<T> {
            let theirs: HashSet<_> = theirs.iter().collect();
            ours.iter().filter(|it| theirs.contains(it)).cloned().collect()
        }
        Self {
            read: shared(&self.read, &other.read),
            write: shared(&self.write, &other.write),
            network: self.network && other.network,
            other: shared(&self.other, &other.other),
        }
    }

    pub(super) fn is_network_only(&self) -> bool {
        *self == Self { network: true, ..Self::default() }
    }
}

/// A call to a tool of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct McpTool {
    /// The server's name in Codex's configuration.
    pub server: String,
    /// The tool, if it can be told.
    pub name: Option<String>,
    /// The model's arguments.
    pub arguments: Value,
}

/// An MCP server's request to fill in a form or to visit a page.
///
/// Answer a form with [`Decision::Form`](super::Decision::Form). `Allow` accepts a visit, or a form that requires
/// nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Elicitation {
    /// The server's name in Codex's configuration.
    pub server: String,
    /// What the server says to the user.
    pub message: String,
    /// The JSON schema of the form, if it is one.
    pub schema: Option<Value>,
    /// The page, if it is a visit.
    pub url: Option<String>,
}

/// A call to a host tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool.
    pub name: String,
    /// The model's arguments, not yet checked against the tool's type.
    pub arguments: Value,
}
