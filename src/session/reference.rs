//! A stored pointer to a session, and the calls that take one.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::SessionBuilder;
use crate::{
    Client,
    setup::{Origin, Settings, Source},
};

/// What it takes to resume or fork a session, from any process: its thread and its settings.
///
/// Codex forgets most settings when it unloads a thread, so they are kept here, and an isolated session comes back
/// isolated. The policy and the tools' handlers are code: give them again. Whoever can edit a stored reference chooses
/// the sandbox, so keep it where commands can't write. It holds your config overrides, and no variable's value
/// or [secret](crate::guide::configuration#secrets): a resume that lacks one says which.
///
/// # Stored form
///
/// Later releases will read version 1. A version or a member that this release does not know is refused, since it may
/// be a restriction.
///
/// ```
/// # let reference: codex_agent::SessionRef = serde_json::from_str(r#"
/// {
///   "version": 1,
///   "threadId": "019a0c52-7f3e-7c41-9d58-2b6e1f0a4c77",
///   "settings": {
///     "setup": "default",
///     "cwd": "/srv/project",
///     "options": { "model": "gpt-5.5", "sandbox": "workspace-write" }
///   }
/// }
/// # "#).unwrap();
/// ```
///
/// | In `settings` | Is |
/// |---|---|
/// | `setup` | `default`, `isolated` or `inherit`. Required. |
/// | `cwd` | The session's folder. Required. |
/// | `options` | `model`, `effort`, `sandbox`, `approval`, `summary`, `personality` and `serviceTier`, by Codex's names, and `planMode`. |
/// | `network`, `ephemeral`, `checkpoints` | Booleans. |
/// | `resolved` | True if the thread was resumed by its id alone, and its paths have since been made physical. |
/// | `provider`, `profile`, `instructions`, `baseInstructions` | Strings. |
/// | `writable`, `readable`, `hidden`, `skills` | Lists of paths. |
/// | `env`, `tools` | Lists of variables' names and of the thread's host tools. |
/// | `config` | The overrides, as nested objects. |
/// | `withheld` | A list of the overrides that were left out, since they hold keys. |
/// | `endpoint`, `mcpServers` | The [`Provider`](crate::Provider), and each [`McpServer`](crate::McpServer) by name, with `"withheld"` for each secret. |
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionRef {
    version: FormatVersion,
    thread_id: String,
    settings: Settings,
}

impl SessionRef {
    /// A reference to a thread of which only the id is known, such as one from a listing.
    ///
    /// It has a new session's defaults, not the settings that the thread had: name those on the builder.
    pub fn new(thread_id: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self::with(thread_id.into(), Settings::new(cwd.into()))
    }

    pub(super) fn with(thread_id: String, settings: Settings) -> Self {
        Self { version: FormatVersion, thread_id, settings: settings.without_secrets() }
    }

    /// Codex's id for the thread.
    pub fn thread_id(&self) -> &str {
        &self.thread_id
    }

    /// The session's folder.
    pub fn cwd(&self) -> &Path {
        &self.settings.cwd
    }

    pub(crate) fn portable(&self) -> Self {
        Self::with(self.thread_id.clone(), self.settings.portable())
    }

    fn source(&self) -> Source {
        Source { thread_id: self.thread_id.clone(), settings: self.settings.clone(), last_turn: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
struct FormatVersion;

impl From<FormatVersion> for u64 {
    fn from(_: FormatVersion) -> Self {
        1
    }
}

impl TryFrom<u64> for FormatVersion {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        if version == u64::from(Self) {
            Ok(Self)
        } else {
            Err(format!("this release can't read a session reference of version {version}; upgrade codex-agent"))
        }
    }
}

impl Client {
    /// Continues a stored thread, with the reference's settings and any that you name on the builder.
    ///
    /// A thread is stored once it has had a turn. If it is still open on a shared server, the session joins it without
    /// disturbing its turn; that fails if the turn runs with more than was asked for, or if the thread has another
    /// set-up. A resume never falls back to a new thread.
    ///
    /// ```no_run
    /// # async fn example(client: codex_agent::Client, stored: &str) -> Result<(), Box<dyn std::error::Error>> {
    /// let reference: codex_agent::SessionRef = serde_json::from_str(stored)?;
    /// let session = client.resume(&reference).start().await?;
    /// # Ok(()) }
    /// ```
    pub fn resume(&self, reference: &SessionRef) -> SessionBuilder {
        SessionBuilder::with(self.clone(), Origin::Resume(reference.source()), reference.settings.clone())
    }

    /// Copies a stored thread into a new one, with the reference's settings and any that you name on the builder.
    ///
    /// The original is left as it is, and may be open elsewhere.
    pub fn fork(&self, reference: &SessionRef) -> SessionBuilder {
        SessionBuilder::with(self.clone(), Origin::Fork(reference.source()), reference.settings.clone())
    }
}
