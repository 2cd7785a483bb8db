//! Finding out what works on a machine, before any run.
//!
//! ```no_run
//! # async fn example() {
//! let diagnosis = codex_agent::Client::builder().diagnose(".").await;
//! if !diagnosis.is_healthy() {
//!     eprintln!("{diagnosis}");
//! }
//! # }
//! ```

mod checks;

use std::{fmt, path::Path};

use futures::FutureExt;
use serde::{Deserialize, Serialize};

use crate::{Client, ClientBuilder, ErrorKind, Result, Version, policy::printable};

/// What works and what does not. It prints as a table, a line for each check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Codex's version, if it started and named one.
    pub version: Option<Version>,
    /// In the order of [`Subject`]. If Codex or its configuration fails, that is the last check.
    pub checks: Vec<Check>,
}

/// One thing that was tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub subject: Subject,
    /// The kind of error that it met, if any.
    pub problem: Option<ErrorKind>,
    /// For a person: what was found, or the cause and the remedy. It may hold paths and the account's address.
    pub detail: String,
}

/// What a [`Check`] is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Subject {
    /// Whether Codex is found and starts.
    Codex,
    /// Whether its configuration loads.
    Config,
    /// Whether there is a sign-in, or the provider's key. Only a run shows whether the provider accepts it.
    SignIn,
    /// What is left of a ChatGPT plan's allowance.
    RateLimits,
    /// Whether a command runs in the sandbox. On Windows, also whether that is set up.
    Sandbox,
    /// What an administrator's requirements restrict.
    Administrator,
    /// Whether the MCP server of this name starts.
    McpServer(String),
    /// Whether a session starts with the default set-up.
    DefaultSetup,
    /// Whether a session starts with [`isolated`](crate::SessionBuilder::isolated).
    IsolatedSetup,
    /// Whether a session starts with [`inherit`](crate::SessionBuilder::inherit).
    InheritedSetup,
}

impl Diagnosis {
    /// The check of this subject, if it was made.
    pub fn check(&self, subject: &Subject) -> Option<&Check> {
        self.checks.iter().find(|check| check.subject == *subject)
    }

    /// Whether every check passed, leaving aside [`Subject::IsolatedSetup`]: not every machine that works can
    /// isolate a session, and no Windows machine can. If you need that, look at its check.
    pub fn is_healthy(&self) -> bool {
        self.checks.iter().all(|check| check.problem.is_none() || check.subject == Subject::IsolatedSetup)
    }
}

impl Check {
    fn new(subject: Subject, finding: Result<String>) -> Self {
        let problem = finding.as_ref().err().map(|error| error.kind());
        Self { subject, problem, detail: finding.unwrap_or_else(|error| error.to_string()) }
    }
}

impl ClientBuilder {
    /// Starts Codex, makes a [diagnosis](Client::diagnose) for `folder`, and ends Codex. If Codex is missing or does
    /// not start, the diagnosis says why.
    pub async fn diagnose(self, folder: impl AsRef<Path>) -> Diagnosis {
        match self.spawn().await {
            Ok(client) => {
                let diagnosis = client.diagnose(folder).await;
                _ = client.close().await;
                diagnosis
            }
            Err(error) => Diagnosis { version: None, checks: vec![Check::new(Subject::Codex, Err(error))] },
        }
    }
}

/// # Diagnosis
impl Client {
    /// Tries what a run in `folder` would need, and calls no model.
    ///
    /// It opens and closes an ephemeral session with each set-up, so the MCP servers that those would start do start.
    pub async fn diagnose(&self, folder: impl AsRef<Path>) -> Diagnosis {
        Diagnosis { version: self.version(), checks: checks::all(self, folder.as_ref()).boxed().await }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.checks.iter().map(Check::to_string)).join("\n"))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.problem.is_none() { "ok" } else { "FAIL" };
        let lines = Vec::from_iter(self.detail.lines().map(printable));
        write!(f, "{verdict:<4}  {:<11}  {}", self.subject, lines.join(" "))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Codex => "codex",
            Self::Config => "config",
            Self::SignIn => "sign-in",
            Self::RateLimits => "rate limits",
            Self::Sandbox => "sandbox",
            Self::Administrator => "admin rules",
            Self::McpServer(name) => return f.pad(&format!("mcp {}", printable(name))),
            Self::DefaultSetup => "default",
            Self::IsolatedSetup => "isolated",
            Self::InheritedSetup => "inherit",
        })
    }
}
