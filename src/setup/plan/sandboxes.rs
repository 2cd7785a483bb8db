//! What a [`Sandbox`] means in one session.

use std::{collections::BTreeSet, path::PathBuf};

use super::{Profile, limits};
use crate::{
    Result, Sandbox,
    policy::Reach,
    protocol::{DangerFullAccessSandboxPolicy, ReadOnlySandboxPolicy, SandboxPolicy, WorkspaceWriteSandboxPolicy},
    setup::{
        Mode, Settings, invalid,
        look::{Facts, WorkspaceWrite},
    },
};

/// What a turn is given. A thread opens read-only, because Codex marks a repository as trusted in `config.toml`, and
/// runs what is in its `.codex`, when a thread opens with more.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::setup) enum Grant {
    Policy(SandboxPolicy),
    /// One of the user's permission profiles.
    Profile(String),
    /// No `sandboxPolicy` is sent, since any would drop the isolated profile's limits on reading.
    Isolated(Isolation),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::setup) struct Isolation {
    sandbox: Sandbox,
    /// Whether it writes anywhere, its own folder or another.
    writes: bool,
}

pub(in crate::setup) struct Sandboxes {
    /// What applies when the caller names no sandbox.
    unnamed: Unnamed,
    network: Option<bool>,
    workspace: WorkspaceWrite,
    /// Whether the caller named the network or a writable folder.
    is_adjusted: bool,
    /// Whether the thread has a profile of ours, and whether that is for full access and so denies nothing.
    has_profile: bool,
    opened_with_full_access: bool,
    /// What an administrator allows.
    allowed: Vec<Sandbox>,
}

enum Unnamed {
    Sandbox(Sandbox),
    Profile(String),
    Isolated(Isolation),
    /// The user has configured no sandbox, so Codex chooses one by whether the folder is trusted.
    Undecided,
}

impl Sandboxes {
    pub(super) fn new(settings: &Settings, facts: &Facts, profile: Option<&Profile>) -> Self {
        let user = &facts.config;
        let mut workspace = user.sandbox_workspace_write.clone();
        if settings.setup != Mode::Inherit {
            workspace = WorkspaceWrite { writable_roots: Vec::new(), network_access: false, ..workspace };
        }
        workspace.writable_roots.extend(settings.writable.iter().cloned());
        let mut writable: BTreeSet<_> = workspace.writable_roots.iter().chain([&settings.cwd]).cloned().collect();
        if !workspace.exclude_slash_tmp && !workspace.exclude_tmpdir_env_var {
            writable.extend(facts.files.temporary.iter().cloned());
        }
        // These depend on the machine, so they end in a slash, by which a replay knows not to compare them.
        let pins = profile.into_iter().flat_map(|profile| profile.pins(facts.system, &writable));
        workspace.writable_roots.extend(pins.map(|folder| PathBuf::from(format!("{}/", folder.display()))));

        let limits = facts.requirements.as_ref();
        let profiles = limits.and_then(|limits| limits.allowed_permission_profiles.as_ref());
        let is_allowed = |name: &&String| profiles.is_none_or(|profiles| profiles.get(*name) == Some(&true));
        let selected = user.default_permissions.as_ref().filter(is_allowed);
        let selected = selected.or(limits.and_then(|limits| limits.default_permissions.as_ref()));
        let allowed = limits::allowed_sandboxes(facts);
        let unnamed = match (settings.setup, selected) {
            (Mode::Isolated, _) => {
                let sandbox = settings.options.sandbox.unwrap_or_default();
                let writes = sandbox != Sandbox::ReadOnly || !settings.writable.is_empty();
                Unnamed::Isolated(Isolation { sandbox, writes })
            }
            (Mode::Default, _) => Unnamed::Sandbox(Sandbox::ReadOnly),
            (_, Some(name)) => match Sandbox::ALL.into_iter().find(|sandbox| sandbox.profile() == name) {
                Some(sandbox) => Unnamed::Sandbox(sandbox),
                None => Unnamed::Profile(name.clone()),
            },
            (_, None) => {
                user.sandbox_mode.filter(|it| allowed.contains(it)).map_or(Unnamed::Undecided, Unnamed::Sandbox)
            }
        };
        Self {
            unnamed,
            network: settings.network,
            workspace,
            is_adjusted: settings.network.is_some() || !settings.writable.is_empty(),
            has_profile: profile.is_some(),
            opened_with_full_access: settings.has_full_access(),
            allowed,
        }
    }

    pub(super) fn inherited_profile(&self) -> Option<&str> {
        match &self.unnamed {
            Unnamed::Profile(name) => Some(name),
            _ => None,
        }
    }

    pub(in crate::setup) fn writable(&self) -> &[PathBuf] {
        &self.workspace.writable_roots
    }

    pub(in crate::setup) fn is_undecided(&self) -> bool {
        matches!(self.unnamed, Unnamed::Undecided)
    }

    pub(in crate::setup) fn grant(&self, named: Option<Sandbox>) -> Result<Grant> {
        let sandbox = match (named, &self.unnamed) {
            (Some(other), Unnamed::Isolated(own)) if other != own.sandbox => {
                return Err(invalid(format!(
                    "an isolated session keeps the {} sandbox that it started with; fork it to have another",
                    own.sandbox
                )));
            }
            (_, &Unnamed::Isolated(own)) => {
                self.check_allowed(if own.writes { Sandbox::WorkspaceWrite } else { Sandbox::ReadOnly })?;
                return Ok(Grant::Isolated(own));
            }
            (None, Unnamed::Profile(profile)) if self.is_adjusted => {
                return Err(invalid(format!(
                    "network and writable folders can't be added to the permission profile {profile:?}; name a `sandbox`"
                )));
            }
            (None, Unnamed::Profile(profile)) => return Ok(Grant::Profile(profile.clone())),
            (None, Unnamed::Undecided) => Sandbox::ReadOnly,
            (None, &Unnamed::Sandbox(sandbox)) | (Some(sandbox), _) => sandbox,
        };
        self.check_allowed(sandbox)?;
        if self.has_profile && (sandbox == Sandbox::FullAccess) != self.opened_with_full_access {
            return Err(invalid(
                "with full access Codex forgets which files are hidden, so a session that hides any can't enter or \
                 leave it; start or fork the session with the `sandbox` that you want",
            ));
        }
        Ok(Grant::Policy(match sandbox {
            Sandbox::ReadOnly => {
                let mut policy = ReadOnlySandboxPolicy::new();
                policy.network_access = self.network;
                SandboxPolicy::ReadOnly(policy)
            }
            Sandbox::WorkspaceWrite => {
                let mut policy = WorkspaceWriteSandboxPolicy::new();
                policy.writable_roots = Some(self.workspace.writable_roots.clone());
                policy.network_access = Some(self.network.unwrap_or(self.workspace.network_access));
                policy.exclude_slash_tmp = Some(self.workspace.exclude_slash_tmp);
                policy.exclude_tmpdir_env_var = Some(self.workspace.exclude_tmpdir_env_var);
                SandboxPolicy::WorkspaceWrite(policy)
            }
            Sandbox::FullAccess if self.network == Some(false) => {
                return Err(invalid("full access includes the network; drop `network(false)`, or name a `sandbox`"));
            }
            Sandbox::FullAccess => SandboxPolicy::DangerFullAccess(DangerFullAccessSandboxPolicy::new()),
        }))
    }

    fn check_allowed(&self, sandbox: Sandbox) -> Result<()> {
        match self.allowed.iter().rfind(|other| sandbox.covers(**other)).or(self.allowed.first()) {
            Some(nearest) if *nearest == sandbox => Ok(()),
            Some(nearest) => Err(limits::forbidden(
                format_args!("forbid the {sandbox} sandbox"),
                format_args!("Use `.sandbox(Sandbox::{nearest:?})`"),
            )),
            None => Err(limits::forbidden("allow only their own profiles", "Use `.inherit()`, and name no sandbox")),
        }
    }

    /// The most that an approved command gains. While a file is hidden, Codex 0.177 lifts only the limit on writing,
    /// and 0.152 nothing.
    pub(in crate::setup) fn reach(&self, grant: &Grant) -> Reach {
        match grant {
            Grant::Isolated(_) => Reach::Sandboxed,
            Grant::Policy(policy) if self.has_profile => match Access::of(policy) {
                Access { sandbox: Sandbox::FullAccess, .. } => Reach::Unsandboxed,
                Access { network: true, .. } => Reach::WritesAnywhereWithNetwork,
                Access { network: false, .. } => Reach::WritesAnywhere,
            },
            Grant::Policy(_) | Grant::Profile(_) => Reach::Unsandboxed,
        }
    }
}

impl Grant {
    /// The tightest sandbox that is sure to allow as much.
    pub(in crate::setup) fn sandbox(&self) -> Sandbox {
        match self {
            Self::Policy(policy) => Sandbox::of(policy),
            Self::Profile(_) => Sandbox::FullAccess,
            Self::Isolated(own) => own.sandbox,
        }
    }

    /// Whether this is the sandbox that a thread opens with, so that a new thread has it already.
    pub(in crate::setup) fn is_opening_one(&self) -> bool {
        match self {
            Self::Policy(policy) => Access::of(policy).is_least(),
            Self::Profile(_) => false,
            Self::Isolated(_) => true,
        }
    }

    /// Whether a thread with this policy and profile has no more than this grant.
    pub(in crate::setup) fn covers(&self, policy: &SandboxPolicy, profile: Option<&str>) -> bool {
        let actual = Access::of(policy);
        match self {
            Self::Policy(granted) => Access::of(granted).covers(&actual),
            Self::Profile(granted) => actual.is_least() || profile == Some(granted),
            Self::Isolated(own) if own.writes => actual.sandbox != Sandbox::FullAccess && !actual.network,
            Self::Isolated(_) => actual.is_least(),
        }
    }
}

/// A policy in comparable terms.
pub(in crate::setup) struct Access<'a> {
    pub(in crate::setup) sandbox: Sandbox,
    network: bool,
    folders: &'a [PathBuf],
}

impl<'a> Access<'a> {
    pub(in crate::setup) fn of(policy: &'a SandboxPolicy) -> Self {
        let (network, folders) = match policy {
            SandboxPolicy::ReadOnly(policy) => (policy.network_access, None),
            SandboxPolicy::WorkspaceWrite(policy) => (policy.network_access, policy.writable_roots.as_deref()),
            _ => (Some(true), None),
        };
        Self { sandbox: Sandbox::of(policy), network: network.unwrap_or(false), folders: folders.unwrap_or_default() }
    }

    pub(in crate::setup) fn is_least(&self) -> bool {
        self.sandbox == Sandbox::ReadOnly && !self.network
    }

    fn covers(&self, other: &Self) -> bool {
        self.sandbox == Sandbox::FullAccess
            || (self.sandbox.covers(other.sandbox)
                && (self.network || !other.network)
                && other.folders.iter().all(|folder| self.folders.iter().any(|granted| folder.starts_with(granted))))
    }
}

impl std::fmt::Display for Access<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a {} sandbox {} network", self.sandbox, if self.network { "with" } else { "without" })?;
        if self.folders.is_empty() { Ok(()) } else { write!(f, " and the writable folders {:?}", self.folders) }
    }
}
