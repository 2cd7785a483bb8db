//! Starts, resumes or forks a thread.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::join;
use tokio::time::{Instant, sleep};

use super::{
    Mode, Settings, Setup, State, Stuck, Unnamed,
    in_force::{Asked, Found, InForce},
    invalid, needs_experimental,
    recipe::Recipe,
    sandboxes::{Access, Sandboxes},
    unsupported,
};
use crate::{
    Approval, Client, Effort, Error, ErrorKind, Options, Policy, Result, Session, SessionRef, Version,
    protocol::{
        ApprovalsReviewer, DynamicToolSpec, Personality, ReasoningSummary, SandboxMode, ThreadForkParams,
        ThreadResumeParams, ThreadStartParams,
    },
    session::{Attach, ThreadLease},
    tool::Tools,
};

/// The oldest Codex on which the recipes are known to hold. An older one would ignore keys that it doesn't know.
const OLDEST: Version = Version::new(0, 152, 0);

/// Codex refuses to resume a thread while it unloads it, which takes seconds if it has MCP servers.
const CLOSING: &str = "is closing";
const CLOSING_LIMIT: Duration = Duration::from_secs(20);
const CLOSING_PAUSE: Duration = Duration::from_millis(50);

/// With no login file, Codex 0.177 makes a stand-in to hide from each approved command, and then removes it. A thread
/// that opens at that moment fails to set up its own sandbox.
const STAND_IN_GONE: &str = "bwrap: Can't create file at";
const STAND_IN_RETRIES: u32 = 4;

#[derive(Clone)]
pub(crate) enum Origin {
    New,
    Resume(SessionRef),
    Fork(SessionRef),
}

pub(crate) struct Opening {
    pub(crate) client: Client,
    pub(crate) origin: Origin,
    pub(crate) settings: Settings,
    pub(crate) policy: Option<Arc<dyn Policy>>,
    pub(crate) tools: Tools,
}

impl Opening {
    /// Two round trips: the look-ups together, then the thread.
    pub(crate) async fn open(mut self) -> Result<Session> {
        self.check()?;
        let client = self.client.clone();
        let recipe = Recipe::prepare(&client, &self.settings, self.policy.is_some());
        let (recipe, signed_in) = join(recipe, client.ensure_signed_in()).await;
        let recipe = recipe?;
        if !recipe.user.provider_has_own_login(self.settings.provider.as_deref()) {
            signed_in?;
        }
        self.settings.cwd = recipe.cwd.clone();

        let sandboxes = Sandboxes::new(&self.settings, &recipe);
        let asked = self.asked(&recipe, &sandboxes)?;
        let (lease, in_force) = self.open_once_closed(&recipe, &asked).await?;
        let found = in_force.check(&client, &self, &asked).await?;

        let setup = self.into_setup(recipe, sandboxes, &asked, &in_force, found);
        setup.turn("", &setup.state(), &Options::new())?;
        if found == Found::Drifted {
            setup.restore(&client, lease.thread_id()).await?;
        }
        Ok(Session::new(lease, setup))
    }

    /// Everything that can be refused without asking Codex.
    fn check(&mut self) -> Result<()> {
        let Self { client, origin, settings, tools, .. } = self;
        settings.check(client.is_remote())?;
        if let Some(version) = client.version().filter(|version| *version < OLDEST && settings.setup != Mode::Inherit) {
            return Err(unsupported(format!(
                "Codex {version} can't be held to a set-up; upgrade to {OLDEST} or later"
            )));
        }
        let names = tools.specs().into_iter().filter_map(|spec| match spec {
            DynamicToolSpec::Function(function) => Some(function.name),
            _ => None,
        });
        let mut names = names.peekable();
        if names.peek().is_some() && !client.is_experimental() {
            return Err(needs_experimental("a host tool"));
        }
        let (Origin::Resume(source) | Origin::Fork(source)) = origin else {
            settings.tools.insert(BTreeSet::new()).extend(names);
            return Ok(());
        };
        if source.settings().ephemeral {
            return Err(invalid("an ephemeral session is never stored, so it can't be resumed or forked"));
        }
        if let Some(name) = names.find(|name| settings.tools.as_ref().is_some_and(|known| !known.contains(name))) {
            return Err(unsupported(format!("Codex can't add the tool {name:?} to a thread; start a new session")));
        }
        // Codex takes new ones, and shows the model the old ones until the history is compacted.
        if source.settings().is_complete() && settings.instructions != source.settings().instructions {
            return Err(unsupported("Codex can't change a thread's instructions; put them in a prompt, or start anew"));
        }
        if settings.ephemeral && matches!(origin, Origin::Resume(_)) {
            return Err(invalid("a stored thread can't become ephemeral; fork it instead"));
        }
        Ok(())
    }

    fn asked(&self, recipe: &Recipe, sandboxes: &Sandboxes) -> Result<Asked> {
        let Settings { setup, options, .. } = &self.settings;
        let approval = match setup {
            Mode::Default => Some(Approval::OnRequest),
            Mode::Isolated => Some(Approval::Never),
            Mode::Inherit => None,
        };
        let grant = sandboxes.grant(options.sandbox)?;
        Ok(Asked {
            approval: options.approval.or(approval).map(Approval::wire),
            reviewer: (*setup != Mode::Inherit || self.policy.is_some()).then_some(ApprovalsReviewer::User),
            profile: recipe.profile.clone(),
            // On a resume, Codex's choice could be whatever the last run had.
            codex_chooses: sandboxes.is_undecided() && options.sandbox.is_none() && matches!(self.origin, Origin::New),
            reach: sandboxes.reach(&grant),
            grant,
        })
    }

    async fn open_once_closed(&self, recipe: &Recipe, asked: &Asked) -> Result<(ThreadLease, InForce)> {
        let deadline = Instant::now() + CLOSING_LIMIT;
        let mut retries = 0;
        loop {
            match self.open_thread(recipe, asked).await {
                Err(error) if error.codex_says(STAND_IN_GONE) && retries < STAND_IN_RETRIES => retries += 1,
                Err(error) if error.codex_says(CLOSING) => {
                    if Instant::now() >= deadline {
                        return Err(Error::new(ErrorKind::ThreadInUse, "Codex is still closing the thread; try again"));
                    }
                    sleep(CLOSING_PAUSE).await;
                }
                opened => return opened,
            }
        }
    }

    /// All is sent every time: a resume or a fork takes what is left out from the user's defaults, or from the last run.
    async fn open_thread(&self, recipe: &Recipe, asked: &Asked) -> Result<(ThreadLease, InForce)> {
        let Self { client, settings, .. } = self;
        let attach = Attach {
            policy: self.policy.clone(),
            tools: self.tools.clone(),
            cwd: settings.cwd.clone(),
            reach: asked.reach,
        };
        // The three requests share these members, and no type.
        macro_rules! open {
            ($params:ident) => {{
                $params.cwd = Some(settings.cwd.to_string_lossy().into_owned());
                $params.config = Some(recipe.config.wire());
                // A `sandbox` would discard the profile.
                $params.sandbox = (asked.profile.is_none() && !asked.codex_chooses).then_some(SandboxMode::ReadOnly);
                $params.approval_policy = asked.approval.clone();
                $params.approvals_reviewer = asked.reviewer.clone();
                $params.model = settings.options.model.clone();
                $params.model_provider = settings.provider.clone();
                $params.service_tier = settings.options.service_tier.clone().map(Some);
                $params.developer_instructions = settings.instructions.clone();
                $params.base_instructions = settings.base_instructions.clone();
                client.open_thread($params, attach).await?
            }};
        }
        Ok(match &self.origin {
            Origin::New => {
                let mut params = ThreadStartParams::new();
                params.ephemeral = Some(settings.ephemeral);
                params.dynamic_tools = Some(self.tools.specs()).filter(|specs| !specs.is_empty());
                let (lease, reply) = open!(params);
                (lease, reply.into())
            }
            Origin::Resume(source) => {
                let mut params = ThreadResumeParams::new(source.thread_id());
                params.exclude_turns = Some(true);
                let (lease, mut reply) = open!(params);
                (lease, InForce { mode: reply.collaboration_mode.take().map(|mode| mode.mode), ..reply.into() })
            }
            Origin::Fork(source) => {
                let mut params = ThreadForkParams::new(source.thread_id());
                params.exclude_turns = Some(true);
                params.ephemeral = Some(settings.ephemeral);
                let (lease, reply) = open!(params);
                (lease, reply.into())
            }
        })
    }

    fn into_setup(self, recipe: Recipe, sandboxes: Sandboxes, asked: &Asked, now: &InForce, found: Found) -> Setup {
        let Self { client, origin, mut settings, .. } = self;
        let (user, experimental, is_new) = (recipe.user, client.is_experimental(), matches!(origin, Origin::New));
        if client.is_remote() {
            settings.cwd = now.cwd.clone();
        }
        // What Codex chose is written down, so that a resume does not take a single run's settings for the session's.
        settings.provider = Some(now.provider.clone());
        if asked.codex_chooses {
            settings.options.sandbox = Some(Access::of(&now.sandbox).sandbox);
        }
        if asked.approval.is_none() {
            settings.options.approval = Approval::ALL.into_iter().find(|approval| approval.wire() == now.approval);
        }
        let effort = match settings.options.model {
            Some(_) if !is_new => user.model_reasoning_effort,
            _ => now.effort.clone().map(Effort::from),
        };
        let stuck = Stuck {
            sandbox: found != Found::Loaded || settings.setup == Mode::Inherit,
            // On 0.177 the last run's summary and plan mode outlive the process.
            summary: matches!(origin, Origin::Resume(_)),
            mode: now.is_planning() || (experimental && !is_new),
            personality: false,
            anything: found != Found::Loaded || now.is_planning(),
        };
        let unnamed = Unnamed {
            model: now.model.clone(),
            effort,
            approval: asked.approval.clone().unwrap_or_else(|| now.approval.clone()),
            reviewer: asked.reviewer.clone().unwrap_or_else(|| now.reviewer.clone()),
            summary: user.model_reasoning_summary.unwrap_or(ReasoningSummary::None),
            personality: user.personality.unwrap_or(Personality::Pragmatic),
        };
        let state = Mutex::new(State { options: settings.options.clone(), stuck });
        Setup { settings, sandboxes, unnamed, experimental, state }
    }
}
