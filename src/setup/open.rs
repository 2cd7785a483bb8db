//! Opens a session: inspects the machine, plans the thread's configuration, and verifies what Codex put in force.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
    path::Path,
};

use serde_json::Value;
use tokio::try_join;

use super::{
    Codex, InForce, Mode, Settings, Setup, history, invalid,
    look::{Facts, look},
    needs_experimental,
    plan::{Occasion, Plan, plan, services},
    project::skills_to_share,
    unblock, unsupported,
    verify::{Found, prove, true_cause},
};
use crate::{
    Error, Result, Version,
    policy::Reach,
    protocol::{
        CapabilityRootLocation, DynamicToolSpec, EnvironmentCapabilityRootLocation, FunctionDynamicToolSpec,
        SandboxMode, SelectedCapabilityRoot, ThreadForkParams, ThreadResumeParams, ThreadStartParams,
    },
};

/// The oldest Codex on which the plans are known to hold. An older one would ignore keys that it doesn't know.
const OLDEST: Version = Version::new(0, 152, 0);

#[derive(Clone)]
pub(crate) enum Origin {
    New,
    Resume(Source),
    Fork(Source),
}

/// A stored thread, and the settings that its reference has.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) thread_id: String,
    pub(crate) settings: Settings,
    /// Where a fork's history ends, if not where the thread's does.
    pub(crate) last_turn: Option<String>,
}

pub(crate) enum ThreadRequest {
    Start(ThreadStartParams),
    Resume(ThreadResumeParams),
    Fork(ThreadForkParams),
}

/// A session that has been planned, and whose thread is yet to be opened.
pub(crate) struct Prepared {
    pub(super) origin: Origin,
    pub(super) settings: Settings,
    pub(super) facts: Facts,
    pub(super) plan: Plan,
    tools: Vec<FunctionDynamicToolSpec>,
}

impl Origin {
    pub(crate) fn source(&self) -> Option<&Source> {
        match self {
            Self::New => None,
            Self::Resume(source) | Self::Fork(source) => Some(source),
        }
    }
}

impl Prepared {
    /// Inspects the machine, and plans the thread's configuration.
    pub(crate) async fn new(
        codex: &dyn Codex,
        origin: Origin,
        mut settings: Settings,
        tools: Vec<DynamicToolSpec>,
        has_policy: bool,
    ) -> Result<Self> {
        let functions = tools.into_iter().filter_map(|spec| match spec {
            DynamicToolSpec::Function(function) => Some(function),
            _ => None,
        });
        let tools: Vec<_> = functions.collect();
        let (remote, stored) = (codex.is_remote(), origin.source().map(|source| source.settings.clone()));
        let check = move || settings.check(remote, stored.as_ref()).map(|()| settings);
        let mut settings = if remote { check()? } else { unblock(check).await? };
        if codex.version() < OLDEST && settings.setup != Mode::Inherit {
            let version = codex.version();
            return Err(unsupported(format!(
                "Codex {version} can't be held to a set-up; upgrade to {OLDEST} or later"
            )));
        } else if !tools.is_empty() && !codex.is_experimental() {
            return Err(needs_experimental("a host tool"));
        } else if !settings.skills.is_empty() && !codex.is_experimental() {
            return Err(needs_experimental("a folder of skills"));
        }
        match origin.source() {
            Some(source) => history::check(source, &settings, &tools)?,
            None => settings.tools = Some(tools.iter().map(|tool| tool.name.clone()).collect::<BTreeSet<_>>()),
        }
        if settings.ephemeral && matches!(origin, Origin::Resume(_)) {
            return Err(invalid("a stored thread can't become ephemeral; fork it instead"));
        }

        let facts = look(codex, &settings, has_policy).await?;
        if let Some(Source { settings: stored, .. }) =
            origin.source().filter(|it| it.settings.profile != settings.profile)
        {
            let of_profile = |key| facts.named_config.get(&[key]).and_then(Value::as_str).map(str::to_owned);
            settings.options.model = settings.options.model.or(of_profile("model")).or(stored.options.model.clone());
            settings.provider = settings.provider.or(of_profile("model_provider"));
            if settings.provider.is_none() {
                (settings.provider, settings.endpoint) = (stored.provider.clone(), stored.endpoint.clone());
            }
        }
        let (is_new_thread, random) = (origin.source().is_none(), RandomState::new().hash_one(()));
        let plan = plan(&settings, &facts, Occasion { has_policy, is_new_thread, random })?;
        settings.cwd.clone_from(&plan.cwd);
        codex.known().skills.enter(codex, &settings.cwd, skills_to_share(&facts)).await?;
        Ok(Self { origin, settings, facts, plan, tools })
    }

    /// Whether the session's provider is one for which Codex's own sign-in doesn't matter.
    pub(crate) fn provider_has_own_login(&self) -> bool {
        self.facts.config.provider_has_own_login(self.settings.provider.as_deref())
    }

    /// The configuration, with the provider and the MCP servers that this session will have.
    pub(crate) fn config(&self) -> Value {
        let mut config = self.facts.config.whole.clone();
        if let Some(provider) = &self.settings.provider {
            config["model_provider"] = provider.as_str().into();
        }
        if self.settings.setup == Mode::Isolated {
            config["mcp_servers"] = Value::Null;
        }
        // The plan has seen that these can be made.
        let (own, rest) = (services::tables(&self.settings), serde_json::from_value(config));
        own.unwrap_or_default().over(&rest.unwrap_or_default()).into()
    }

    pub(crate) fn cwd(&self) -> &Path {
        &self.settings.cwd
    }

    pub(crate) fn reach(&self) -> Reach {
        self.plan.sandboxes.reach(&self.plan.grant)
    }

    /// Names every setting, since a resume or a fork takes an omitted one from the user's defaults or from the last
    /// run.
    pub(crate) fn request(&self) -> ThreadRequest {
        let Self { settings, plan, .. } = self;
        // The requests to start, resume and fork share these members, but not a type.
        macro_rules! filled {
            ($params:ident) => {{
                $params.cwd = Some(settings.cwd.to_string_lossy().into_owned());
                $params.config = Some(plan.config.clone());
                // Naming a `sandbox` would make Codex discard the permission profile.
                $params.sandbox = (plan.profile.is_none() && plan.opens_read_only).then_some(SandboxMode::ReadOnly);
                $params.approval_policy = plan.approval.clone();
                $params.approvals_reviewer = plan.reviewer.clone();
                $params.model = settings.options.model.clone();
                $params.model_provider = settings.provider.clone();
                $params.service_tier = settings.options.service_tier.clone().map(Some);
                $params.developer_instructions = settings.instructions.clone();
                $params.base_instructions = settings.base_instructions.clone();
                $params
            }};
        }
        match &self.origin {
            Origin::New => {
                let mut params = ThreadStartParams::new();
                params.ephemeral = Some(settings.ephemeral);
                let tools = self.tools.iter().cloned().map(DynamicToolSpec::Function);
                params.dynamic_tools = (!self.tools.is_empty()).then(|| tools.collect());
                let roots = settings.skills.iter().enumerate().map(|(index, folder)| skills_root(index, folder));
                params.selected_capability_roots = (!settings.skills.is_empty()).then(|| roots.collect());
                ThreadRequest::Start(filled!(params))
            }
            Origin::Resume(source) => {
                let mut params = ThreadResumeParams::new(&source.thread_id);
                params.exclude_turns = Some(true);
                ThreadRequest::Resume(filled!(params))
            }
            Origin::Fork(source) => {
                let mut params = ThreadForkParams::new(&source.thread_id);
                params.last_turn_id.clone_from(&source.last_turn);
                params.exclude_turns = Some(true);
                params.ephemeral = Some(settings.ephemeral);
                ThreadRequest::Fork(filled!(params))
            }
        }
    }

    /// Awaits the opening of the thread, and meanwhile tests that its sandbox confines a command.
    pub(crate) async fn while_proving<T>(&self, codex: &dyn Codex, open: impl Future<Output = Result<T>>) -> Result<T> {
        let proof = async {
            let Some(profile) = &self.plan.profile else { return Ok::<_, Error>(()) };
            prove(codex, &self.facts, profile, self.cwd()).await
        };
        Ok(try_join!(async { open.await.map_err(true_cause) }, proof)?.0)
    }

    /// Verifies what Codex put in force, and puts right what can be.
    pub(crate) async fn finish(self, codex: &dyn Codex, in_force: InForce) -> Result<Setup> {
        let found = in_force.check(codex, &self.origin, &self.settings, &self.plan).await?;
        let thread_id = in_force.thread.id.clone();
        if let Some(source) = self.origin.source() {
            if let Some(file) = in_force.thread.path.clone().filter(|_| !self.tools.is_empty()) {
                history::check_tools(codex, file.into(), &self.tools).await?;
            }
            if let Some(new) =
                self.settings.instructions.as_ref().filter(|it| Some(*it) != source.settings.instructions.as_ref())
            {
                history::restate_instructions(codex, &thread_id, new).await?;
            }
        }
        let setup = Setup::new(codex, self, &in_force, found).await?;
        if found == Found::Drifted {
            setup.restore(codex, &thread_id).await?;
        }
        Ok(setup)
    }
}

/// Unlike Codex's extra roots for skills, these belong to one thread, and are stored with it.
fn skills_root(index: usize, folder: &Path) -> SelectedCapabilityRoot {
    let location = EnvironmentCapabilityRootLocation::new("local", folder.to_string_lossy());
    SelectedCapabilityRoot::new(format!("application-{index}"), CapabilityRootLocation::Environment(location))
}
