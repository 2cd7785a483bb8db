//! Puts the session's settings back after a run that had its own. A turn that Codex starts by itself, for a goal, takes
//! whatever the last turn left in force.

use super::{Bounds, OWN, Session, run::Run};
use crate::engine::{
    calls::Outgoing,
    context::{Context, Waiter},
};

#[derive(Default)]
pub(super) struct Resting {
    /// The request that puts the settings in force, until it is sent.
    update: Option<Outgoing>,
    pub(super) bounds: Option<Bounds>,
    pub(super) has_goal: bool,
}

impl Session {
    pub(crate) fn rest_with(&mut self, update: Outgoing, bounds: Bounds) {
        (self.resting.update, self.resting.bounds) = (Some(update), Some(bounds));
    }

    pub(super) fn set_bounds(&mut self, bounds: Option<Bounds>) {
        if let Some(Bounds { sandbox, reach }) = bounds {
            (self.threads[OWN].sandbox, self.setup.reach) = (Some(sandbox), reach);
        }
    }

    /// A goal's turn begins the moment that the run ends, so its settings have to go first; the running turn keeps its
    /// own. With no goal they wait, so that a client who resumes the thread sees what the turn really runs with.
    pub(super) fn rest(&mut self, cx: &mut Context) {
        let is_due = |run: &Run| run.is_shared() || run.is_accepted() && self.resting.has_goal;
        if !self.is_closing()
            && self.run.as_ref().is_none_or(is_due)
            && let Some(update) = self.resting.update.take()
        {
            cx.call(update, Waiter::Nobody, None);
        }
    }
}
