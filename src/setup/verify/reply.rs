//! Checks the settings that Codex reports against those asked for.

use std::{fmt::Debug, path::PathBuf};

use crate::{
    Error, ErrorKind, Result, Sandbox,
    protocol::{
        ApprovalsReviewer, AskForApproval, ModeKind, SandboxPolicy, Thread, ThreadForkResponse, ThreadResumeResponse,
        ThreadStartResponse, ThreadStatus,
    },
    setup::{
        Codex, Mode, Origin, Settings, Source,
        plan::{Access, Grant, ISOLATED_PROFILE, Plan, SIGN_OF_A_SET_UP},
        settings::local_folder,
        unblock, unsupported,
    },
};

/// How the thread was found.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::setup) enum Found {
    /// Codex loaded it with our settings.
    Loaded,
    /// It was in use, so Codex ignored our settings; its own are no wider.
    Joined,
    /// It was in use but idle, with settings that have to be put right.
    Drifted,
}

/// What the replies to a start, a resume and a fork have in common.
pub(crate) struct InForce {
    pub(in crate::setup) thread: Thread,
    pub(in crate::setup) cwd: PathBuf,
    pub(in crate::setup) sandbox: SandboxPolicy,
    pub(in crate::setup) profile: Option<String>,
    pub(in crate::setup) approval: AskForApproval,
    pub(in crate::setup) reviewer: ApprovalsReviewer,
    pub(in crate::setup) model: String,
    pub(in crate::setup) provider: String,
    pub(in crate::setup) effort: Option<String>,
    pub(in crate::setup) service_tier: Option<String>,
    pub(in crate::setup) mode: Option<ModeKind>,
}

macro_rules! in_force_from {
    ($($reply:ty $(| $mode:ident)?),*) => {$(
        impl From<$reply> for InForce {
            fn from(reply: $reply) -> Self {
                Self {
                    thread: reply.thread,
                    cwd: reply.cwd,
                    sandbox: reply.sandbox,
                    profile: reply.active_permission_profile.map(|profile| profile.id),
                    approval: reply.approval_policy,
                    reviewer: reply.approvals_reviewer,
                    model: reply.model,
                    provider: reply.model_provider,
                    effort: reply.reasoning_effort,
                    service_tier: reply.service_tier,
                    mode: None$(.or(reply.$mode.map(|mode| mode.mode)))?,
                }
            }
        }
    )*};
}

in_force_from!(ThreadStartResponse, ThreadResumeResponse | collaboration_mode, ThreadForkResponse);

impl InForce {
    pub(in crate::setup) fn is_planning(&self) -> bool {
        self.mode == Some(ModeKind::Plan)
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.thread.status, ThreadStatus::Active(_))
    }

    pub(in crate::setup) async fn check(
        &self,
        codex: &dyn Codex,
        origin: &Origin,
        settings: &Settings,
        plan: &Plan,
    ) -> Result<Found> {
        self.check_identity(origin)?;
        let folder = self.check_cwd(settings, codex.is_remote()).await;
        // A server may report the physical form of a path that only it can resolve.
        let folder_matters = !codex.is_remote() || settings.setup == Mode::Isolated;
        let loaded = self.check_loaded(settings, plan).and(if folder_matters { folder.clone() } else { Ok(()) });
        // The profile's name is new each time, so it tells whether Codex took our settings.
        let was_in_use = match &plan.profile {
            Some(profile) => self.profile.as_ref() != Some(&profile.name),
            None => self.is_running() || loaded.is_err(),
        };
        match origin {
            Origin::Resume(source) if was_in_use => {
                if !settings.loads_like(&source.settings) {
                    return Err(in_use(
                        "can't take other instructions, variables, paths, services or config overrides",
                    ));
                }
                folder?;
                self.check_joined(codex, settings, plan).await
            }
            _ => {
                loaded?;
                super::features::check_off(codex, &self.thread.id, &plan.features_off).await?;
                Ok(Found::Loaded)
            }
        }
    }

    fn check_identity(&self, origin: &Origin) -> Result<()> {
        let Thread { id, forked_from_id, .. } = &self.thread;
        let is_source = |id: &str, source: &Source| id.eq_ignore_ascii_case(&source.thread_id);
        let source = match origin {
            Origin::Resume(source) if !is_source(id, source) => source,
            Origin::Fork(source)
                if is_source(id, source) || forked_from_id.as_ref().is_some_and(|from| !is_source(from, source)) =>
            {
                source
            }
            _ => return Ok(()),
        };
        let message = format!("Codex was asked about thread {:?} and answered with {id:?}", source.thread_id);
        Err(Error::new(ErrorKind::Protocol, message))
    }

    fn check_loaded(&self, settings: &Settings, plan: &Plan) -> Result<()> {
        if plan.profile.is_some() && self.profile.is_none() {
            return Err(unsupported(
                "Codex did not take the session's permission profile; upgrade it, or use `inherit`",
            ));
        }
        let name = plan.profile.as_ref().map(|profile| &profile.name);
        same("permission profile", name, &self.profile.clone().unwrap_or_default())?;
        let access = Access::of(&self.sandbox);
        let is_within = match plan.grant {
            Grant::Isolated(_) => plan.grant.covers(&self.sandbox, None),
            _ => access.is_least() || !plan.opens_read_only,
        };
        if !is_within {
            return Err(differs(format!("the thread has {access}, which is more than it was to open with")));
        }
        self.check_approvals(plan)?;
        same("model", settings.options.model.as_ref(), &self.model)?;
        same("provider", settings.provider.as_ref(), &self.provider)?;
        same("ephemeral flag", Some(&settings.ephemeral), &self.thread.ephemeral)?;
        match settings.options.service_tier.as_deref() {
            Some(tier) if tier != "default" && self.service_tier.is_none() => {
                Err(unsupported(format!("Codex has no service tier {tier:?} for {:?}; choose another", self.model)))
            }
            _ => Ok(()),
        }
    }

    /// Codex ignores a resume's settings while another client is subscribed, or a turn runs.
    async fn check_joined(&self, codex: &dyn Codex, settings: &Settings, plan: &Plan) -> Result<Found> {
        same("provider", settings.provider.as_ref(), &self.provider)?;
        let is_isolated = self.profile.as_ref().is_some_and(|name| name.starts_with(ISOLATED_PROFILE));
        // No reply shows a thread's denies or environment, and a turn's sandbox hides its profile's name.
        let has_setup = match settings.setup {
            Mode::Isolated => is_isolated,
            Mode::Default => !is_isolated && super::features::is_off(codex, &self.thread.id, SIGN_OF_A_SET_UP).await?,
            Mode::Inherit => !is_isolated,
        };
        if !has_setup {
            return Err(in_use("has another set-up"));
        }
        let access = Access::of(&self.sandbox);
        let within = if plan.grant.covers(&self.sandbox, self.profile.as_deref()) {
            self.check_approvals(plan)
        } else if plan.profile.is_some() && (is_isolated || access.sandbox == Sandbox::FullAccess) {
            // The thread has lost its limits on reading, and Codex can't put those back.
            return Err(in_use(&format!("has {access}")));
        } else {
            Err(in_use(&format!("has {access}")))
        };
        match within {
            Ok(()) => Ok(Found::Joined),
            Err(error) if self.is_running() => Err(error),
            Err(_) => Ok(Found::Drifted),
        }
    }

    async fn check_cwd(&self, settings: &Settings, remote: bool) -> Result<()> {
        let cwd = self.cwd.clone();
        let cwd =
            if remote || cwd == settings.cwd { cwd } else { unblock(|| Ok(local_folder(&cwd).unwrap_or(cwd))).await? };
        same("folder", Some(&settings.cwd), &cwd)
    }

    fn check_approvals(&self, plan: &Plan) -> Result<()> {
        same("approval mode", plan.approval.as_ref(), &self.approval)?;
        same("reviewer of approvals", plan.reviewer.as_ref(), &self.reviewer)
    }
}

fn same<T: Debug + PartialEq>(what: &str, asked: Option<&T>, actual: &T) -> Result<()> {
    match asked {
        Some(asked) if asked != actual => Err(differs(format!("the thread's {what} is {actual:?}, not {asked:?}"))),
        _ => Ok(()),
    }
}

fn differs(problem: String) -> Error {
    let causes =
        "An administrator's requirements, or another client of the thread, may be the cause; ask for what it has";
    Error::new(ErrorKind::Sandbox, format!("Codex did not put the session's settings in force: {problem}. {causes}"))
}

fn in_use(problem: &str) -> Error {
    let remedy = "resume it with the settings that it has, wait until it is free, or fork it";
    Error::new(ErrorKind::Sandbox, format!("the thread is in use on the server and {problem}; {remedy}"))
}
