//! States the session's settings on every turn.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::json;

use super::{
    Codex, InForce, Mode, Origin, Prepared, Settings,
    git_view::GitView,
    invalid, needs_experimental,
    plan::{Access, Grant, Sandboxes},
    verify::Found,
};
use crate::{
    Approval, Effort, Options, Result, Version,
    engine::Bounds,
    input::TextLimits,
    protocol::{
        self, ApprovalsReviewer, AskForApproval, CollaborationMode, ModeKind, ModelListParams, Personality,
        ReasoningSummary, ThreadSettingsUpdateParams, TurnStartParams, UserInput,
    },
    rpc::Outgoing,
};

/// From about this release, Codex stores the last run's setting for reasoning summaries, and a resume has it.
const STORES_THE_SUMMARY: Version = Version::new(0, 166, 0);

/// Earlier releases put a turn's untrusted context in the user's role. This one sends it as the output of no call, which
/// providers other than OpenAI may refuse.
const CONTEXT_IS_A_TOOLS_OUTPUT: Version = Version::new(0, 177, 0);

/// An open session's settings.
///
/// Codex keeps whatever a turn overrides for all later turns. So each turn states the session's settings again.
pub(crate) struct Setup {
    /// The settings with which the session opened. The current options are in `state`.
    settings: Settings,
    sandboxes: Sandboxes,
    unnamed: Unnamed,
    experimental: bool,
    has_goals: bool,
    text_limits: TextLimits,
    takes_text_with_a_turn: bool,
    hidden: BTreeSet<PathBuf>,
    /// Commands use it for as long as the session lives.
    _git_view: Option<GitView>,
    state: Mutex<State>,
}

/// What applies where neither the run nor the session names a value.
struct Unnamed {
    model: String,
    effort: Option<Effort>,
    approval: AskForApproval,
    reviewer: ApprovalsReviewer,
    summary: Option<ReasoningSummary>,
    personality: Personality,
}

struct State {
    options: Options,
    lingering: Lingering,
    /// The models that Codex knows. Fetched only when a run's setting for reasoning summaries has to be undone.
    catalogue: Vec<String>,
}

/// Which settings an earlier run may have left on the thread, among those that are sent only when needed. A flag is
/// never cleared, since a request that failed may have been applied all the same.
#[derive(Clone, Copy, Default)]
struct Lingering {
    sandbox: bool,
    summary: bool,
    personality: bool,
    /// Plan mode, or an effort where the session has none: only a collaboration mode clears these.
    mode: bool,
    /// The thread may have other settings than the session's, beyond a sandbox that is still read-only.
    anything: bool,
}

/// One turn's settings, under the names that `turn/start` and `thread/settings/update` share.
struct TurnSettings {
    update: ThreadSettingsUpdateParams,
    bounds: Bounds,
    lingering: Lingering,
}

impl Setup {
    pub(super) async fn new(codex: &dyn Codex, prepared: Prepared, now: &InForce, found: Found) -> Result<Self> {
        let Prepared { origin, mut settings, facts, plan, .. } = prepared;
        let (user, experimental, is_new) = (facts.config, codex.is_experimental(), matches!(origin, Origin::New));
        if codex.is_remote() {
            settings.cwd = now.cwd.clone();
        }
        // What Codex chose is written down, so that a resume does not take a single run's settings for the session's.
        settings.provider = Some(now.provider.clone());
        if !plan.opens_read_only && plan.sandboxes.is_undecided() {
            settings.options.sandbox.get_or_insert(Access::of(&now.sandbox).sandbox);
        }
        if plan.approval.is_none() {
            settings.options.approval = Approval::ALL.into_iter().find(|approval| approval.wire() == now.approval);
        }
        let effort = match settings.options.model {
            Some(_) if !is_new => user.model_reasoning_effort,
            _ => now.effort.clone().map(Effort::from),
        };
        let is_resumed = matches!(origin, Origin::Resume(_));
        let lingering = Lingering {
            sandbox: found != Found::Loaded || settings.setup == Mode::Inherit,
            summary: is_resumed && (found != Found::Loaded || facts.version >= STORES_THE_SUMMARY),
            // On 0.177 the last run's plan mode outlives the process too.
            mode: now.is_planning() || (experimental && !is_new),
            personality: false,
            anything: found != Found::Loaded || now.is_planning(),
        };
        let unnamed = Unnamed {
            model: now.model.clone(),
            effort,
            approval: plan.approval.unwrap_or_else(|| now.approval.clone()),
            reviewer: plan.reviewer.unwrap_or_else(|| now.reviewer.clone()),
            summary: user.model_reasoning_summary,
            personality: user.personality.unwrap_or(Personality::Pragmatic),
        };
        let has_goals = !plan.features_off.contains(&"goals") && user.features.get("goals") != Some(&false.into());
        let setup = Self {
            has_goals: has_goals && !settings.ephemeral,
            text_limits: TextLimits {
                tool_output: user.tool_output_token_limit,
                context_window: user.model_context_window,
                auto_compact: user.model_auto_compact_token_limit,
            },
            takes_text_with_a_turn: experimental
                && facts.version >= CONTEXT_IS_A_TOOLS_OUTPUT
                && now.provider == "openai",
            state: Mutex::new(State { options: settings.options.clone(), lingering, catalogue: Vec::new() }),
            settings,
            sandboxes: plan.sandboxes,
            unnamed,
            experimental,
            hidden: plan.profile.map(|profile| profile.denied).unwrap_or_default(),
            _git_view: facts.git_view,
        };
        if lingering.summary {
            setup.learn_catalogue(codex).await?;
        }
        setup.turn("", &setup.state(), &Options::new())?;
        Ok(setup)
    }

    /// Fetches the models, to work out a model's default for reasoning summaries: Codex can't be told to go back to
    /// that default, and no reply names it.
    async fn learn_catalogue(&self, codex: &dyn Codex) -> Result<()> {
        if self.unnamed.summary.is_some() || self.state().options.summary.is_some() {
            return Ok(());
        }
        let list = || async {
            let mut params = ModelListParams::new();
            (params.include_hidden, params.limit) = (Some(true), Some(1000));
            codex.request_for_run(params).await.map(|list| list.data.into_iter().map(|model| model.model).collect())
        };
        let catalogue = codex.known().catalogue.get_or_try_init(list).await?;
        self.state().catalogue.clone_from(catalogue);
        Ok(())
    }

    /// The request for one run, and how far its commands can go.
    pub(crate) async fn turn_params(
        &self,
        codex: &dyn Codex,
        thread_id: &str,
        input: Vec<UserInput>,
        options: &Options,
    ) -> Result<(TurnStartParams, Bounds)> {
        if options.summary.is_some() {
            self.learn_catalogue(codex).await?;
        }
        let mut state = self.state();
        let TurnSettings { mut update, bounds, lingering } = self.turn(thread_id, &state, options)?;
        state.lingering = lingering;
        // Sent as `service_tier`, the tier would stay for later turns. The other members keep their names.
        let tier = update.service_tier.take().flatten();
        let mut members = json!(update);
        members["input"] = json!([]);
        let mut params: TurnStartParams =
            serde_json::from_value(members).map_err(|error| invalid(error.to_string()))?;
        (params.input, params.service_tier_for_turn) = (input, tier);
        Ok((params, bounds))
    }

    /// Puts the session's settings in force for a review or a compaction, which can't carry any.
    pub(crate) async fn restore(&self, codex: &dyn Codex, thread_id: &str) -> Result<()> {
        let TurnSettings { update, lingering, .. } = self.own_turn(thread_id)?;
        if self.experimental && (lingering.anything || lingering.sandbox || lingering.mode) {
            codex.request_for_run(update).await?;
        } else if lingering.anything {
            return Err(needs_experimental("putting the session's settings back in force outside a run"));
        }
        Ok(())
    }

    /// The request that gives the session's settings to the turns that Codex starts by itself, if it can be sent.
    pub(crate) fn resting(&self, thread_id: &str) -> Option<(Outgoing, Bounds)> {
        let TurnSettings { update, bounds, .. } = self.experimental.then(|| self.own_turn(thread_id))?.ok()?;
        Some((Outgoing::typed(&update).ok()?, bounds))
    }

    fn own_turn(&self, thread_id: &str) -> Result<TurnSettings> {
        let mut state = self.state();
        self.turn(thread_id, &state, &Options::new()).inspect(|turn| state.lingering = turn.lingering)
    }

    /// Changes the session's options from the next run on, or refuses them whole.
    pub(crate) fn configure(&self, options: Options) -> Result<()> {
        let mut state = self.state();
        let lingering = Lingering { anything: true, ..state.lingering };
        let changed = State { options: options.or(&state.options), lingering, catalogue: state.catalogue.clone() };
        self.turn("", &changed, &Options::new())?;
        *state = changed;
        Ok(())
    }

    pub(crate) fn has_goals(&self) -> bool {
        self.has_goals
    }

    pub(crate) fn text_limits(&self) -> TextLimits {
        self.text_limits
    }

    /// Whether untrusted text can be part of its turn, so that it goes when the turn is undone or never begins.
    pub(crate) fn takes_text_with_a_turn(&self) -> bool {
        self.takes_text_with_a_turn
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.settings.cwd
    }

    pub(crate) fn model(&self) -> String {
        self.state().options.model.clone().unwrap_or_else(|| self.unnamed.model.clone())
    }

    /// The folders that commands may be let write in, besides the session's own and the temporary ones.
    pub(crate) fn writable(&self) -> &[PathBuf] {
        self.sandboxes.writable()
    }

    /// The physical paths that commands can't read.
    pub(crate) fn hidden(&self) -> &BTreeSet<PathBuf> {
        &self.hidden
    }

    /// The current settings, for a `SessionRef`.
    pub(crate) fn settings(&self) -> Settings {
        // The model is always named: a resume would keep the last run's, and a fork would take the default.
        let options = self.state().options.clone().or(&Options::new().model(&self.unnamed.model));
        Settings { options, ..self.settings.clone() }
    }

    fn turn(&self, thread_id: &str, state: &State, run: &Options) -> Result<TurnSettings> {
        let options = run.clone().or(&state.options);
        self.settings.check_options(&options)?;
        let is_changed = options != state.options;
        // Every option is named here, so a new one doesn't compile until it is sent.
        let Options { model, effort, sandbox, approval, summary, personality, service_tier, plan_mode } = options;
        let grant = self.sandboxes.grant(sandbox)?;
        let (unnamed, was) = (&self.unnamed, state.lingering);
        let plans = plan_mode == Some(true);
        let lone_effort = run.effort.is_some() && state.options.effort.is_none() && unnamed.effort.is_none();
        let lingering = Lingering {
            sandbox: was.sandbox || !grant.is_opening_one(),
            summary: was.summary || summary.is_some(),
            personality: was.personality || personality.is_some(),
            mode: was.mode || plans || lone_effort,
            anything: was.anything || is_changed,
        };
        if !self.experimental {
            if lone_effort {
                return Err(needs_experimental("an effort on one run of a session that has none"));
            } else if lingering.mode {
                return Err(needs_experimental("entering or leaving plan mode"));
            } else if matches!(grant, Grant::Profile(_)) {
                return Err(needs_experimental("inheriting a permission profile"));
            }
        }

        let model = model.unwrap_or_else(|| unnamed.model.clone());
        let mut update = ThreadSettingsUpdateParams::new(thread_id);
        update.effort = effort.or_else(|| unnamed.effort.clone()).map(String::from);
        if lingering.mode {
            let mut settings = protocol::Settings::new(&model);
            settings.reasoning_effort = update.effort.clone();
            let mode = if plans { ModeKind::Plan } else { ModeKind::Default };
            update.collaboration_mode = Some(CollaborationMode::new(mode, settings));
        }
        let usual_summary = || unnamed.summary.clone().unwrap_or_else(|| own_summary(&model, &state.catalogue));
        update.summary = summary.or_else(|| lingering.summary.then(usual_summary));
        update.model = Some(model);
        update.personality = personality.or_else(|| lingering.personality.then(|| unnamed.personality.clone()));
        update.service_tier = service_tier.map(Some);
        // An administrator may make an isolated session ask, although it was told never to.
        let approval = approval.filter(|_| self.settings.setup != Mode::Isolated);
        update.approval_policy = Some(approval.map_or_else(|| unnamed.approval.clone(), Approval::wire));
        update.approvals_reviewer = Some(unnamed.reviewer.clone());
        let bounds = Bounds { reach: self.sandboxes.reach(&grant), sandbox: grant.sandbox() };
        match grant {
            Grant::Policy(policy) if lingering.sandbox => update.sandbox_policy = Some(policy),
            Grant::Profile(profile) => update.permissions = Some(profile),
            Grant::Policy(_) | Grant::Isolated(_) => {}
        }
        Ok(TurnSettings { update, bounds, lingering })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The models in Codex's catalogue, which it knows by how their names start, have no summary. Any other has `auto`.
fn own_summary(model: &str, catalogue: &[String]) -> ReasoningSummary {
    let name = model.rsplit('/').next().unwrap_or(model);
    let is_unknown = !catalogue.is_empty() && !catalogue.iter().any(|known| name.starts_with(known));
    if is_unknown { ReasoningSummary::Auto } else { ReasoningSummary::None }
}
