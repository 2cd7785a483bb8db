//! A running Codex process, and how it ended.

use std::{fmt, process::ExitStatus, sync::Arc, time::Duration};

use tokio::{process::Child, time::timeout};

use super::{
    Environment,
    stderr::Stderr,
    tree::{CommandKiller, Tree},
};

/// Codex takes up to 0.3 s to leave after the end of its input.
const AFTER_END_OF_INPUT: Duration = Duration::from_secs(3);
const AFTER_TERMINATE: Duration = Duration::from_secs(2);
/// Only a process that is stuck in the kernel outlasts a kill.
const AFTER_KILL: Duration = Duration::from_secs(2);

/// Codex and all that it starts. Dropping it kills them, and needs no runtime.
pub(crate) struct Process {
    child: Child,
    tree: Tree,
    stderr: Stderr,
    pub(crate) environment: Arc<Environment>,
}

impl Process {
    pub(super) fn new(child: Child, tree: Tree, stderr: Stderr, environment: Environment) -> Self {
        Self { child, tree, stderr, environment: Arc::new(environment) }
    }

    /// Codex's process id, until it has exited.
    pub(crate) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(crate) fn command_killer(&self) -> Option<CommandKiller> {
        self.tree.command_killer()
    }

    /// Waits for Codex to exit and kills what it left behind, so that its output ends after what it wrote.
    /// Cancel safe.
    pub(crate) async fn exited(&mut self) {
        let _ = self.child.wait().await;
        self.tree.kill();
    }

    /// Ends the tree, as gently as Codex allows. The caller has dropped the writer and keeps draining the reader:
    /// with output unread, Codex takes 45 s to leave. Cancelling this kills the tree.
    pub(crate) async fn shutdown(mut self) -> Exit {
        if timeout(AFTER_END_OF_INPUT, self.child.wait()).await.is_err() {
            self.tree.terminate();
            let _ = timeout(AFTER_TERMINATE, self.child.wait()).await;
        }
        // Even after a clean exit: commands that called `setsid` outlive it, and sandbox helpers on 0.152.
        self.tree.kill();
        let _ = timeout(AFTER_KILL, async { tokio::join!(self.child.wait(), self.tree.emptied()) }).await;
        Exit { status: self.child.try_wait().ok().flatten(), stderr: self.stderr.finish().await }
    }
}

/// How Codex ended.
#[derive(Clone, Debug)]
pub(crate) struct Exit {
    pub(crate) status: Option<ExitStatus>,
    /// The tail, without colour or secrets.
    pub(crate) stderr: String,
}

impl std::error::Error for Exit {}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{status}")?,
            None => f.write_str("exit status unknown")?,
        }
        match self.stderr.as_str() {
            "" => f.write_str("; its stderr was empty"),
            tail => write!(f, "; its stderr ended with:\n{tail}"),
        }
    }
}
