//! A thread's commands, which outlive both their turn and an interrupt unless they are ended.

use std::sync::Arc;

use super::{Context, Job, context::Waiter};
use crate::{Sandbox, protocol::ThreadBackgroundTerminalsCleanParams};

#[derive(Default)]
pub(super) struct Commands {
    /// The widest sandbox of the commands that may be running. `None` if none has started since they were last ended.
    running: Option<Sandbox>,
    /// The widest sandbox of the commands that are being ended.
    ending: Option<Sandbox>,
    replies_due: usize,
}

impl Commands {
    pub(super) fn on_started(&mut self, sandbox: Sandbox) {
        self.running = self.running.into_iter().chain([sandbox]).reduce(wider);
    }

    pub(super) fn may_be_running(&self) -> bool {
        self.running.is_some()
    }

    /// Whether a running command may have more access than this sandbox gives.
    pub(super) fn may_exceed(&self, sandbox: Sandbox) -> bool {
        self.running.is_some_and(|widest| !sandbox.covers(widest))
    }

    pub(super) fn are_being_ended(&self) -> bool {
        self.replies_due > 0
    }

    /// Stops tracking the commands, and leaves them running for whoever else uses the thread.
    pub(super) fn forget(&mut self) {
        self.running = None;
    }

    /// Ends the commands by every means that this connection has. Returns false if it has no means to.
    pub(super) fn end(&mut self, thread_id: &Arc<str>, waiter: Waiter, cx: &mut Context) -> bool {
        if cx.peer.experimental {
            cx.call_urgently(&ThreadBackgroundTerminalsCleanParams::new(&**thread_id), waiter);
            self.replies_due += 1;
        }
        // Codex (0.152 to 0.177) loses a command that is just starting when its turn is interrupted, and never knows
        // of one that has called `setsid`.
        if cx.peer.can_kill_commands {
            let job = cx.start(Job::KillCommands(thread_id.clone()));
            cx.kills.insert(job, waiter);
            self.replies_due += 1;
        }
        if self.are_being_ended() {
            self.ending = self.ending.into_iter().chain(self.running.take()).reduce(wider);
        }
        self.are_being_ended()
    }

    pub(super) fn on_ended(&mut self, succeeded: bool) {
        self.replies_due -= 1;
        if let Some(sandbox) = self.ending.filter(|_| !succeeded) {
            self.on_started(sandbox);
        }
        self.ending.take_if(|_| self.replies_due == 0);
    }
}

pub(super) fn wider(one: Sandbox, other: Sandbox) -> Sandbox {
    if one.covers(other) { one } else { other }
}
