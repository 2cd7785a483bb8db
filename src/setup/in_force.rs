//! Checks the settings that Codex reports against those asked for.

use std::{fmt::Debug, path::PathBuf};

use super::{
    Mode, Opening, Origin, Settings,
    recipe::{ISOLATED_PROFILE, SHELL_SNAPSHOT},
    sandboxes::{Access, Grant},
    settings::local_folder,
    unsupported,
};
use crate::{
    Client, Error, ErrorKind, Result, Sandbox,
    policy::Reach,
    protocol::{
        ApprovalsReviewer, AskForApproval, ExperimentalFeatureListParams, ModeKind, SandboxPolicy, Thread,
        ThreadForkResponse, ThreadResumeResponse, ThreadStartResponse, ThreadStatus,
    },
};

/// What is asked of Codex. `None` leaves a setting to the user's configuration.
pub(super) struct Asked {
    pub(super) approval: Option<AskForApproval>,
    pub(super) reviewer: Option<ApprovalsReviewer>,
    pub(super) profile: Option<String>,
    /// The thread opens with the sandbox that Codex picks, not a read-only one.
    pub(super) codex_chooses: bool,
    pub(super) grant: Grant,
    pub(super) reach: Reach,
}

/// How the thread was found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    /// Codex loaded it with our settings.
    Loaded,
    /// It was in use, so Codex ignored our settings; its own are no wider.
    Joined,
    /// It was in use but idle, with settings that have to be put right.
    Drifted,
}

/// What the replies to a start, a resume and a fork have in common.
pub(super) struct InForce {
    pub(super) thread: Thread,
    pub(super) cwd: PathBuf,
    pub(super) sandbox: SandboxPolicy,
    pub(super) profile: Option<String>,
    pub(super) approval: AskForApproval,
    pub(super) reviewer: ApprovalsReviewer,
    pub(super) model: String,
    pub(super) provider: String,
    pub(super) effort: Option<String>,
    pub(super) service_tier: Option<String>,
    pub(super) mode: Option<ModeKind>,
}

macro_rules! in_force_from {
    ($($reply:ty),*) => {$(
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
                    mode: None,
                }
            }
        }
    )*};
}

in_force_from!(ThreadStartResponse, ThreadResumeResponse, ThreadForkResponse);

impl InForce {
    pub(super) fn is_planning(&self) -> bool {
        self.mode == Some(ModeKind::Plan)
    }

    fn is_running(&self) -> bool {
        matches!(self.thread.status, ThreadStatus::Active(_))
    }

    pub(super) async fn check(&self, client: &Client, opening: &Opening, asked: &Asked) -> Result<Found> {
        let Opening { origin, settings, .. } = opening;
        self.check_identity(origin)?;
        let loaded = self.check_loaded(settings, asked, client.is_remote());
        // The profile's name is new each time, so it tells whether Codex took our settings.
        let was_in_use = match &asked.profile {
            Some(_) => self.profile != asked.profile,
            None => self.is_running() || loaded.is_err(),
        };
        match origin {
            Origin::Resume(source) if was_in_use => {
                if !settings.loads_like(source.settings()) {
                    return Err(in_use("can't take other instructions, variables or config overrides"));
                }
                self.check_joined(client, settings, asked).await
            }
            _ => loaded.map(|()| Found::Loaded),
        }
    }

    fn check_identity(&self, origin: &Origin) -> Result<()> {
        let Thread { id, forked_from_id, .. } = &self.thread;
        let is_source = |id: &str, source: &crate::SessionRef| id.eq_ignore_ascii_case(source.thread_id());
        let source = match origin {
            Origin::Resume(source) if !is_source(id, source) => source,
            Origin::Fork(source)
                if is_source(id, source) || forked_from_id.as_ref().is_some_and(|from| !is_source(from, source)) =>
            {
                source
            }
            _ => return Ok(()),
        };
        let message = format!("Codex was asked about thread {:?} and answered with {id:?}", source.thread_id());
        Err(Error::new(ErrorKind::Protocol, message))
    }

    fn check_loaded(&self, settings: &Settings, asked: &Asked, remote: bool) -> Result<()> {
        if asked.profile.is_some() && self.profile.is_none() {
            return Err(unsupported(
                "Codex did not take the session's permission profile; upgrade it, or use `inherit` if an administrator \
                 forbids profiles",
            ));
        }
        same("permission profile", asked.profile.as_ref(), &self.profile.clone().unwrap_or_default())?;
        let access = Access::of(&self.sandbox);
        if !access.is_least() && !asked.codex_chooses {
            return Err(differs(format!("the thread has {access}, and was to open read-only")));
        }
        // A server may report the physical form of a path that only it can resolve.
        if !remote || settings.setup == Mode::Isolated {
            self.check_cwd(settings, remote)?;
        }
        self.check_approvals(asked)?;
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
    async fn check_joined(&self, client: &Client, settings: &Settings, asked: &Asked) -> Result<Found> {
        self.check_cwd(settings, client.is_remote())?;
        same("provider", settings.provider.as_ref(), &self.provider)?;
        let is_isolated = self.profile.as_ref().is_some_and(|name| name.starts_with(ISOLATED_PROFILE));
        let has_setup = match settings.setup {
            Mode::Isolated => is_isolated,
            Mode::Default => !is_isolated && self.has_default_setup(client).await?,
            Mode::Inherit => !is_isolated,
        };
        if !has_setup {
            return Err(in_use("has another set-up"));
        }
        let access = Access::of(&self.sandbox);
        let within = if asked.grant.covers(&self.sandbox, self.profile.as_deref()) {
            self.check_approvals(asked)
        } else if asked.profile.is_some() && (is_isolated || access.sandbox == Sandbox::FullAccess) {
            // What it has forgotten about reading can't be put back.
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

    /// No reply shows a thread's denies or environment, and a turn's sandbox hides its profile's name. A feature that
    /// the set-up switches off is the one sign left.
    async fn has_default_setup(&self, client: &Client) -> Result<bool> {
        let mut params = ExperimentalFeatureListParams::new();
        params.thread_id = Some(self.thread.id.clone());
        let features = client.request(params).await?.data;
        Ok(features.iter().any(|feature| feature.name == SHELL_SNAPSHOT && !feature.enabled))
    }

    fn check_cwd(&self, settings: &Settings, remote: bool) -> Result<()> {
        let physical = if remote { None } else { local_folder(&self.cwd).ok() };
        same("folder", Some(&settings.cwd), physical.as_ref().unwrap_or(&self.cwd))
    }

    fn check_approvals(&self, asked: &Asked) -> Result<()> {
        same("approval mode", asked.approval.as_ref(), &self.approval)?;
        same("reviewer of approvals", asked.reviewer.as_ref(), &self.reviewer)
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
