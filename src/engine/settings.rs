//! Puts the session's own settings back after a run that had others. A turn that Codex starts by itself, for a goal,
//! takes whatever the last turn left in force.

use super::{
    Context,
    context::Waiter,
    turn::{Phase, Turn},
};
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
    /// The call that puts them in force.
    update: Option<Outgoing>,
    /// Whether that has been sent, and no turn has put others in force since.
    is_sent: bool,
    /// `None` as long as no turn has had other settings.
    bounds: Option<Bounds>,
    has_goal: bool,
}

impl OwnSettings {
    pub(super) fn set(&mut self, update: Outgoing, bounds: Bounds) {
        (self.update, self.bounds, self.is_sent) = (Some(update), Some(bounds), false);
    }

    /// The run states its settings again, in another turn.
    pub(super) fn on_repair(&mut self) {
        self.is_sent = false;
    }

    pub(super) fn bounds(&self) -> Option<Bounds> {
        self.bounds
    }

    pub(super) fn has_goal(&self) -> bool {
        self.has_goal
    }

    pub(super) fn on_goal(&mut self) {
        self.has_goal = true;
    }

    /// A goal's turn begins the moment that the run ends, so its settings have to go first; the running turn keeps its
    /// own. With no goal they wait, so that a client who resumes the thread sees what the turn really runs with.
    pub(super) fn restore_if_due(&mut self, turn: Option<&Turn>, cx: &mut Context) {
        let run = turn.and_then(|turn| turn.run.as_ref());
        let is_unsent =
            turn.is_some_and(|turn| matches!(turn.phase(), Phase::Clearing { .. } | Phase::Requested { .. }));
        let is_due =
            run.is_none_or(|run| run.goes_to_subscribers() || run.is_accepted() && !is_unsent && self.has_goal);
        if let Some(update) = self.update.as_ref().filter(|_| is_due && !self.is_sent) {
            cx.call(update.clone(), Waiter::Nobody);
            self.is_sent = true;
        }
    }
}
