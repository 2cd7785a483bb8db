//! What a [`Sandbox`] means in one session.

use std::path::PathBuf;

use super::{Mode, Settings, invalid, recipe::Recipe, user_config::WorkspaceWrite};
use crate::{
    Result, Sandbox,
    policy::Reach,
    protocol::{DangerFullAccessSandboxPolicy, ReadOnlySandboxPolicy, SandboxPolicy, WorkspaceWriteSandboxPolicy},
};

/// What a turn is given. A thread opens read-only, because Codex marks a repository as trusted in `config.toml`, and
/// runs what is in its `.codex`, when a thread opens with more.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Grant {
    Policy(SandboxPolicy),
    /// One of the user's permission profiles.
    Profile(String),
    /// Nothing: any `sandboxPolicy` would drop the isolated profile's limits on reading.
    Isolated,
}

pub(super) struct Sandboxes {
    /// What applies when the caller names no sandbox.
    unnamed: Unnamed,
    network: Option<bool>,
    workspace: WorkspaceWrite,
    /// Whether the caller named the network or a writable folder.
    is_adjusted: bool,
    /// Whether the thread's profile denies reads.
    hides_files: bool,
    opened_with_full_access: bool,
}

enum Unnamed {
    Sandbox(Sandbox),
    Profile(String),
    Isolated,
    /// The user has configured none, so Codex chooses by the folder's trust.
    Undecided,
}

impl Sandboxes {
    pub(super) fn new(settings: &Settings, recipe: &Recipe) -> Self {
        let user = &recipe.user;
        let mut workspace = user.sandbox_workspace_write.clone();
        if settings.setup != Mode::Inherit {
            workspace = WorkspaceWrite { writable_roots: Vec::new(), network_access: false, ..workspace };
        }
        workspace.writable_roots.extend(settings.writable.iter().cloned());
        let unnamed = match (settings.setup, user.default_permissions.as_deref()) {
            (Mode::Isolated, _) => Unnamed::Isolated,
            (Mode::Default, _) | (_, Some(":read-only")) => Unnamed::Sandbox(Sandbox::ReadOnly),
            (_, Some(":workspace")) => Unnamed::Sandbox(Sandbox::WorkspaceWrite),
            (_, Some(":danger-full-access")) => Unnamed::Sandbox(Sandbox::FullAccess),
            (_, Some(profile)) => Unnamed::Profile(profile.to_owned()),
            (_, None) => user.sandbox_mode.map_or(Unnamed::Undecided, Unnamed::Sandbox),
        };
        Self {
            unnamed,
            network: settings.network,
            workspace,
            is_adjusted: settings.network.is_some() || !settings.writable.is_empty(),
            hides_files: recipe.profile.is_some(),
            opened_with_full_access: settings.options.sandbox == Some(Sandbox::FullAccess),
        }
    }

    pub(super) fn is_undecided(&self) -> bool {
        matches!(self.unnamed, Unnamed::Undecided)
    }

    pub(super) fn grant(&self, named: Option<Sandbox>) -> Result<Grant> {
        let sandbox = match (named, &self.unnamed) {
            (_, Unnamed::Isolated) => return Ok(Grant::Isolated),
            (None, Unnamed::Profile(profile)) if self.is_adjusted => {
                return Err(invalid(format!(
                    "network and writable folders can't be added to the permission profile {profile:?}; name a `sandbox`"
                )));
            }
            (None, Unnamed::Profile(profile)) => return Ok(Grant::Profile(profile.clone())),
            (None, Unnamed::Undecided) => Sandbox::ReadOnly,
            (None, &Unnamed::Sandbox(sandbox)) | (Some(sandbox), _) => sandbox,
        };
        if self.hides_files && (sandbox == Sandbox::FullAccess) != self.opened_with_full_access {
            return Err(invalid(
                "full access is chosen when a session starts, because Codex then forgets which files are hidden; \
                 fork the session with the sandbox that you want",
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

    /// The most that an approved command gains. While a file is hidden, Codex 0.177 lifts only the limit on writing,
    /// and 0.152 nothing.
    pub(super) fn reach(&self, grant: &Grant) -> Reach {
        match grant {
            Grant::Isolated => Reach::Sandboxed,
            Grant::Policy(policy) if self.hides_files => match Access::of(policy) {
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
    pub(super) fn sandbox(&self) -> Sandbox {
        match self {
            Self::Policy(policy) => Sandbox::of(policy),
            Self::Profile(_) => Sandbox::FullAccess,
            Self::Isolated => Sandbox::ReadOnly,
        }
    }

    /// Whether a thread that has just opened needs nothing more.
    pub(super) fn is_opening_one(&self) -> bool {
        match self {
            Self::Policy(policy) => Access::of(policy).is_least(),
            Self::Profile(_) => false,
            Self::Isolated => true,
        }
    }

    /// Whether a thread with this policy and profile has no more than this grant.
    pub(super) fn covers(&self, policy: &SandboxPolicy, profile: Option<&str>) -> bool {
        let actual = Access::of(policy);
        match self {
            Self::Policy(granted) => Access::of(granted).covers(&actual),
            Self::Profile(granted) => actual.is_least() || profile == Some(granted),
            Self::Isolated => actual.is_least(),
        }
    }
}

/// A policy in comparable terms.
pub(super) struct Access<'a> {
    pub(super) sandbox: Sandbox,
    network: bool,
    folders: &'a [PathBuf],
}

impl<'a> Access<'a> {
    pub(super) fn of(policy: &'a SandboxPolicy) -> Self {
        let (network, folders) = match policy {
            SandboxPolicy::ReadOnly(policy) => (policy.network_access, None),
            SandboxPolicy::WorkspaceWrite(policy) => (policy.network_access, policy.writable_roots.as_deref()),
            _ => (Some(true), None),
        };
        Self { sandbox: Sandbox::of(policy), network: network.unwrap_or(false), folders: folders.unwrap_or_default() }
    }

    pub(super) fn is_least(&self) -> bool {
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
