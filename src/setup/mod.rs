//! Makes what the caller asked for hold: when a thread opens, and on every turn after that.

mod checkout;
mod in_force;
mod open;
mod overrides;
mod recipe;
mod sandboxes;
mod settings;
mod user_config;

use std::{
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub(crate) use open::{Opening, Origin};
use sandboxes::{Grant, Sandboxes};
pub(crate) use settings::{Mode, Settings};

use crate::{
    Approval, Client, Effort, Error, ErrorKind, Options, Result, SessionRef,
    engine::Bounds,
    protocol::{
        self, ApprovalsReviewer, AskForApproval, CollaborationMode, ModeKind, Personality, ReasoningSummary,
        ThreadSettingsUpdateParams, TurnStartParams, UserInput,
    },
    rpc::Outgoing,
};

/// An open session's settings.
///
/// Codex keeps whatever a turn overrides for all later turns. So each turn states the session's settings again.
pub(crate) struct Setup {
    /// As the session opened. The options of today are in `state`.
    settings: Settings,
    sandboxes: Sandboxes,
    unnamed: Unnamed,
    experimental: bool,
    state: Mutex<State>,
}

/// What applies where neither the run nor the session names a value.
struct Unnamed {
    model: String,
    effort: Option<Effort>,
    approval: AskForApproval,
    reviewer: ApprovalsReviewer,
    summary: ReasoningSummary,
    personality: Personality,
}

struct State {
    options: Options,
    stuck: Stuck,
}

/// What may have stuck to the thread, of the settings that are better left unsent. A flag never goes back, since a
/// request that failed may have been applied all the same.
#[derive(Clone, Copy, Default)]
struct Stuck {
    sandbox: bool,
    summary: bool,
    personality: bool,
    /// Plan mode, or an effort where the session has none: only a collaboration mode clears these.
    mode: bool,
    /// The thread may have other settings than the session's, beyond a sandbox that is still read-only.
    anything: bool,
}

/// One turn's settings, under the names that `turn/start` and `thread/settings/update` share.
struct Turn {
    update: ThreadSettingsUpdateParams,
    bounds: Bounds,
    stuck: Stuck,
}

impl Setup {
    /// The request for one run, and how far its commands can go.
    pub(crate) fn turn_params(
        &self,
        thread_id: &str,
        input: Vec<UserInput>,
        options: &Options,
    ) -> Result<(TurnStartParams, Bounds)> {
        let mut state = self.state();
        let Turn { update, bounds, stuck } = self.turn(thread_id, &state, options)?;
        state.stuck = stuck;
        let mut params = TurnStartParams::new(input, thread_id);
        params.model = update.model;
        params.effort = update.effort;
        params.summary = update.summary;
        params.personality = update.personality;
        params.collaboration_mode = update.collaboration_mode;
        params.service_tier_for_turn = update.service_tier.flatten();
        params.approval_policy = update.approval_policy;
        params.approvals_reviewer = update.approvals_reviewer;
        params.sandbox_policy = update.sandbox_policy;
        params.permissions = update.permissions;
        Ok((params, bounds))
    }

    /// Puts the session's settings in force for a review or a compaction, which can't carry any.
    pub(crate) async fn restore(&self, client: &Client, thread_id: &str) -> Result<()> {
        let Turn { update, stuck, .. } = self.own_turn(thread_id)?;
        if self.experimental && (stuck.anything || stuck.sandbox || stuck.mode) {
            client.request(update).await?;
        } else if stuck.anything {
            return Err(needs_experimental("putting the session's settings back in force outside a run"));
        }
        Ok(())
    }

    /// The request that gives the session's settings to the turns that Codex starts by itself, if it can be sent.
    pub(crate) fn resting(&self, thread_id: &str) -> Option<(Outgoing, Bounds)> {
        let Turn { update, bounds, .. } = self.experimental.then(|| self.own_turn(thread_id))?.ok()?;
        Some((Outgoing::typed(&update).ok()?, bounds))
    }

    fn own_turn(&self, thread_id: &str) -> Result<Turn> {
        let mut state = self.state();
        self.turn(thread_id, &state, &Options::new()).inspect(|turn| state.stuck = turn.stuck)
    }

    /// Changes the session's options from the next run on, or refuses them whole.
    pub(crate) fn configure(&self, options: Options) -> Result<()> {
        let mut state = self.state();
        let changed = State { options: options.or(&state.options), stuck: Stuck { anything: true, ..state.stuck } };
        self.turn("", &changed, &Options::new())?;
        *state = changed;
        Ok(())
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.settings.cwd
    }

    pub(crate) fn model(&self) -> String {
        self.state().options.model.clone().unwrap_or_else(|| self.unnamed.model.clone())
    }

    pub(crate) fn reference(&self, thread_id: &str) -> SessionRef {
        // The model is always named: a resume would keep the last run's, and a fork would take the default.
        let options = self.state().options.clone().or(&Options::new().model(&self.unnamed.model));
        SessionRef::with(thread_id.to_owned(), Settings { options, ..self.settings.clone() })
    }

    fn turn(&self, thread_id: &str, state: &State, run: &Options) -> Result<Turn> {
        let options = run.clone().or(&state.options);
        self.settings.check_options(&options)?;
        let grant = self.sandboxes.grant(options.sandbox)?;
        let (unnamed, was) = (&self.unnamed, state.stuck);
        let plans = options.plan_mode == Some(true);
        let lone_effort = run.effort.is_some() && state.options.effort.is_none() && unnamed.effort.is_none();
        let stuck = Stuck {
            sandbox: was.sandbox || !grant.is_opening_one(),
            summary: was.summary || options.summary.is_some(),
            personality: was.personality || options.personality.is_some(),
            mode: was.mode || plans || lone_effort,
            anything: was.anything || options != state.options,
        };
        if !self.experimental {
            if lone_effort {
                return Err(needs_experimental("an effort on one run of a session that has none"));
            } else if stuck.mode {
                return Err(needs_experimental("entering or leaving plan mode"));
            } else if matches!(grant, Grant::Profile(_)) {
                return Err(needs_experimental("inheriting a permission profile"));
            }
        }

        let model = options.model.unwrap_or_else(|| unnamed.model.clone());
        let mut update = ThreadSettingsUpdateParams::new(thread_id);
        update.effort = options.effort.or_else(|| unnamed.effort.clone()).map(String::from);
        if stuck.mode {
            let mut settings = protocol::Settings::new(&model);
            settings.reasoning_effort = update.effort.clone();
            let mode = if plans { ModeKind::Plan } else { ModeKind::Default };
            update.collaboration_mode = Some(CollaborationMode::new(mode, settings));
        }
        update.model = Some(model);
        update.summary = options.summary.or_else(|| stuck.summary.then(|| unnamed.summary.clone()));
        update.personality = options.personality.or_else(|| stuck.personality.then(|| unnamed.personality.clone()));
        update.service_tier = options.service_tier.map(Some);
        update.approval_policy = Some(options.approval.map_or_else(|| unnamed.approval.clone(), Approval::wire));
        update.approvals_reviewer = Some(unnamed.reviewer.clone());
        let bounds = Bounds { reach: self.sandboxes.reach(&grant), sandbox: grant.sandbox() };
        match grant {
            Grant::Policy(policy) if stuck.sandbox => update.sandbox_policy = Some(policy),
            Grant::Profile(profile) => update.permissions = Some(profile),
            Grant::Policy(_) | Grant::Isolated => {}
        }
        Ok(Turn { update, bounds, stuck })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

fn needs_experimental(what: &str) -> Error {
    unsupported(format!("{what} needs Codex's experimental API, so leave `ClientBuilder::experimental_api` on"))
}
