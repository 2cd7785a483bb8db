//! A goal, which Codex pursues in turns of its own.

use crate::{
    Error, ErrorKind, Result, Session,
    protocol::{ThreadGoal, ThreadGoalClearParams, ThreadGoalGetParams, ThreadGoalSetParams, ThreadGoalStatus},
};

/// What Codex is to work towards, for [`Session::set_goal`]. A string converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Goal {
    objective: String,
    token_budget: Option<u64>,
}

impl Goal {
    /// A goal with no budget: Codex goes on until the model calls it complete or blocked.
    pub fn new(objective: impl Into<String>) -> Self {
        Self { objective: objective.into(), token_budget: None }
    }

    /// Has Codex start no more turns once the goal has used this many tokens.
    pub fn token_budget(self, tokens: u64) -> Self {
        Self { token_budget: Some(tokens), ..self }
    }
}

impl<T: Into<String>> From<T> for Goal {
    fn from(objective: T) -> Self {
        Self::new(objective)
    }
}

/// # Goals
impl Session {
    /// Gives the thread a goal in place of any that it has, and counts its tokens from zero.
    ///
    /// Whenever the session is idle, Codex then starts a turn by itself, with the session's settings and policy. Such
    /// turns show on [`events`](Self::events), and can be [followed](Self::follow).
    ///
    /// Fails with [`ErrorKind::InvalidInput`] unless the session has [`goals`](crate::SessionBuilder::goals).
    pub async fn set_goal(&self, goal: impl Into<Goal>) -> Result<()> {
        let Goal { objective, token_budget } = goal.into();
        let refused = |message| Err(Error::new(ErrorKind::InvalidInput, message));
        // Codex would store the goal, and never act on it.
        if !self.setup().has_goals() {
            return refused("goals are off in this session. Start it with `SessionBuilder::goals`, and not ephemeral");
        } else if objective.trim().is_empty() || token_budget == Some(0) {
            return refused("a goal needs an objective, and a budget above zero if it has one");
        }
        let codex = self.ready().await?;
        self.setup().restore(&codex, self.id()).await?;
        self.rest();
        // Codex would keep the old goal's budget, status and count.
        self.clear_goal().await?;
        let mut params = ThreadGoalSetParams::new(self.id());
        params.objective = Some(objective);
        params.token_budget = token_budget.map(|tokens| tokens.try_into().unwrap_or(i64::MAX));
        codex.request(params).await.map(drop)
    }

    /// The thread's goal, with its status and what it has used.
    pub async fn goal(&self) -> Result<Option<ThreadGoal>> {
        Ok(self.client().request(ThreadGoalGetParams::new(self.id())).await?.goal)
    }

    /// For a run that needs further turns: Codex begins a goal's turn the moment that one ends.
    pub(crate) async fn ensure_no_active_goal(&self) -> Result<()> {
        if self.setup().has_goals() && self.goal().await?.is_some_and(|goal| goal.status == ThreadGoalStatus::Active) {
            let message = "a run can't `repair` while a goal is active, since the goal's turn would come first. Call \
                           `Session::clear_goal`, or drop `repair`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(())
    }

    /// Removes the thread's goal, if it has one. A turn that is under way goes on.
    pub async fn clear_goal(&self) -> Result<()> {
        self.client().request(ThreadGoalClearParams::new(self.id())).await.map(drop)
    }
}
