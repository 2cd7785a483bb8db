//! Puts the session's own settings back after a run that had others. A turn that Codex starts by itself, for a goal,
//! takes whatever the last turn left in force.

use super::{Context, context::Waiter, turn::Turn};
use crate::{Sandbox, policy::Reach, rpc::Outgoing};

/// How far a turn's commands can go.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// What they can do without approval.
    pub(crate) sandbox: Sandbox,
    /// What they can do once approved.
    pub(crate) reach: Reach,
}

#[derive(Default)]
pub(super) struct OwnSettings {
    /// The call that puts them in force, until it is sent.
    update: Option<Outgoing>,
    /// `None` as long as no turn has had other settings.
    bounds: Option<Bounds>,
    has_goal: bool,
}

impl OwnSettings {
    pub(super) fn set(&mut self, update: Outgoing, bounds: Bounds) {
        (self.update, self.bounds) = (Some(update), Some(bounds));
    }

    pub(super) fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    pub(super) fn on_goal(&mut self) {
        self.has_goal = true;
    }

    /// A goal's turn begins the moment that the run ends, so its settings have to go first; the running turn keeps its
    /// own. With no goal they wait, so that a client who resumes the thread sees what the turn really runs with.
    pub(super) fn restore_if_due(&mut self, turn: Option<&Turn>, cx: &mut Context) {
        let run = turn.and_then(|turn| turn.run.as_ref());
        let is_due = run.is_none_or(|run| run.is_shared() || run.is_accepted() && self.has_goal);
        if let Some(update) = self.update.take_if(|_| is_due) {
            cx.call(update, Waiter::Nobody);
        }
    }
}
