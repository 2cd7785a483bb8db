//! The first step of a set-up: gathers the facts that its plan depends on.

mod checkout;
mod config;
mod credentials;
mod files;
mod host;
mod named_config;
mod survey;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::try_join;

#[cfg(test)]
pub(super) use self::checkout::Git;
pub(super) use self::{
    checkout::{Checkout, PrivateRepository},
    config::{EnvironmentPolicy, ITSELF, Place, Rules, UserConfig, WorkspaceWrite, whole},
    files::{Files, PRIVATE_FILES},
    host::Host,
    survey::first_line,
};
use super::{
    Codex, Mode, Settings, codex::System, git_view::GitView, invalid, overrides::Overrides, unsafe_here,
    verify::broken_sandbox,
};
use crate::{
    ErrorKind, Result, Version,
    policy::printable,
    protocol::{
        CommandExecParams, CommandExecResponse, ConfigRequirements, ConfigRequirementsReadParams, HookEventName,
        ReadOnlySandboxPolicy, SandboxPolicy, SkillsListParams, WindowsSandboxReadiness, WindowsSandboxReadinessParams,
    },
    rpc::Lane,
};

/// Searching a very large checkout takes longer than the 10 seconds that Codex gives a command.
const SCRIPT_TIMEOUT_MS: i64 = 55_000;

/// All that a plan is made from, besides the caller's settings.
#[derive(Default)]
pub(super) struct Facts {
    pub(super) system: System,
    pub(super) version: Version,
    /// Whether this client started Codex.
    pub(super) is_spawned: bool,
    /// The configuration that the thread gets, a trusted repository's included.
    pub(super) config: UserConfig,
    /// The user's part of it alone, where a repository may add to it and must not take from it.
    pub(super) own_config: Option<UserConfig>,
    /// The named profile, which is part of both.
    pub(super) named_config: Overrides,
    pub(super) requirements: Option<ConfigRequirements>,
    pub(super) approving_hooks: ApprovingHooks,
    pub(super) windows_sandbox: Option<WindowsSandboxReadiness>,
    pub(super) host: Arc<Host>,
    /// The values of the variables that `pass_env` names, for a Codex that this client started.
    pub(super) passed: Vec<(String, String)>,
    pub(super) files: Files,
    /// These three are looked for only when the session is isolated.
    pub(super) checkout: Option<Checkout>,
    pub(super) skills: Vec<PathBuf>,
    pub(super) git_view: Option<GitView>,
}

/// The hooks that could answer in the policy's place.
#[derive(Default)]
pub(super) enum ApprovingHooks {
    #[default]
    None,
    /// Each can be switched off by its key.
    Listed(Vec<String>),
    /// An administrator's, or ones that Codex could not describe.
    Unlisted,
}

/// Asks Codex all at once, and then looks at the files that its answers point to.
pub(super) async fn look(codex: &dyn Codex, settings: &Settings, has_policy: bool) -> Result<Facts> {
    let named_config = match &settings.profile {
        Some(name) => named_config::read(codex, name).await?,
        None => Overrides::default(),
    };
    let (mode, cwd, overrides) = (settings.setup, &*settings.cwd, &settings.config.over(&named_config).into());
    let (is_isolated, is_inherited) = (mode == Mode::Isolated, mode == Mode::Inherit);
    let find_host = || Host::find(codex);
    let on_windows = codex.system() == System::Windows;
    let (config, own_config, limits, approving_hooks, readiness, host, checkout, skills) = try_join!(
        // The checkout's own MCP servers won't exist when it is isolated, and naming an unknown one fails the start.
        UserConfig::read(codex, (!is_isolated).then_some(cwd), overrides),
        when(mode == Mode::Default, UserConfig::read(codex, None, overrides)),
        codex.request(ConfigRequirementsReadParams::new()),
        when(mode == Mode::Default || (is_inherited && has_policy), approving_hooks(codex, cwd)),
        when(on_windows && !is_inherited, codex.request(WindowsSandboxReadinessParams::new())),
        // Reading a server's variables needs a working sandbox, so it is skipped for a session that hides nothing.
        when(codex.launch().is_some() || settings.hides_credentials(), codex.known().host.get_or_try_init(find_host)),
        when(is_isolated, Checkout::find(codex, cwd)),
        when(is_isolated, skills_in(codex, cwd)),
    )?;
    let mut facts = Facts {
        system: codex.system(),
        version: codex.version(),
        is_spawned: codex.launch().is_some(),
        config,
        own_config,
        named_config,
        requirements: limits.requirements,
        approving_hooks: approving_hooks.unwrap_or_default(),
        windows_sandbox: readiness.map(|readiness| readiness.status),
        host: host.cloned().unwrap_or_default(),
        passed: passed_variables(codex, settings)?,
        checkout,
        skills: skills.unwrap_or_default(),
        ..Facts::default()
    };
    if let Some(checkout) = &facts.checkout {
        // A server may have found another spelling of the folder.
        if checkout.cwd != cwd {
            facts.skills.extend(skills_in(codex, &checkout.cwd).await?);
        }
        facts.git_view = GitView::make(codex, &checkout.private).await?;
    }
    facts.files = Files::find(codex, settings, &facts).await?;
    Ok(facts)
}

async fn when<T>(is_needed: bool, look_up: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    if is_needed { look_up.await.map(Some) } else { Ok(None) }
}

fn passed_variables(codex: &dyn Codex, settings: &Settings) -> Result<Vec<(String, String)>> {
    let found = settings.env.iter().filter_map(|name| Some((name, codex.launch()?.variable(name)?)));
    let as_text = |(name, value): (&String, OsString)| match value.into_string() {
        Ok(value) => Ok((name.clone(), value)),
        Err(_) => Err(invalid(format!("{name} is not Unicode, so it can't be passed"))),
    };
    found.map(as_text).collect()
}

async fn approving_hooks(codex: &dyn Codex, cwd: &Path) -> Result<ApprovingHooks> {
    // Untyped, so that a kind of hook that is unknown here still shows its key.
    let reply: Value = codex.call("hooks/list", json!({"cwds": [cwd]}), Lane::Opening).await?;
    let approving = |entry: &Value| {
        entry["errors"].as_array().filter(|errors| errors.is_empty())?;
        let hooks = entry["hooks"].as_array()?.iter().filter(|hook| {
            let event = HookEventName::deserialize(&hook["eventName"]);
            matches!(event, Ok(HookEventName::PermissionRequest | HookEventName::Unknown(_)) | Err(_))
        });
        hooks.map(|hook| hook["key"].as_str().filter(|_| hook["isManaged"] == false).map(str::to_owned)).collect()
    };
    let keys: Option<Vec<Vec<_>>> = reply["data"].as_array().and_then(|all| all.iter().map(approving).collect());
    Ok(keys.map_or(ApprovingHooks::Unlisted, |keys| ApprovingHooks::Listed(keys.concat())))
}

async fn skills_in(codex: &dyn Codex, cwd: &Path) -> Result<Vec<PathBuf>> {
    let mut params = SkillsListParams::new();
    params.cwds = Some(vec![cwd.to_string_lossy().into_owned()]);
    params.force_reload = Some(true);
    Ok(codex.request(params).await?.data.into_iter().flat_map(|entry| entry.skills).map(|skill| skill.path).collect())
}

/// Runs a shell script on Codex's machine, in its read-only sandbox. A replay knows the script by its name.
pub(crate) async fn run_script(
    codex: &dyn Codex,
    name: &str,
    script: &str,
    arguments: impl IntoIterator<Item = String>,
) -> Result<CommandExecResponse> {
    let command = ["/bin/sh", "-c", script, name].map(str::to_owned).into_iter().chain(arguments);
    let mut params = CommandExecParams::new(command.collect());
    params.cwd = Some("/".into());
    params.timeout_ms = Some(SCRIPT_TIMEOUT_MS);
    params.disable_output_cap = Some(true);
    params.sandbox_policy = Some(SandboxPolicy::ReadOnly(ReadOnlySandboxPolicy::new()));
    codex.request(params).await.map_err(|error| match error.rpc() {
        Some(rpc) if error.kind() != ErrorKind::System && rpc.message.contains("requirements") => unsafe_here(format!(
            "an administrator's requirements for Codex forbid the sandbox that this set-up needs ({}). Use `.inherit()`",
            printable(&rpc.message)
        )),
        Some(rpc) if error.kind() == ErrorKind::Rejected => broken_sandbox(&rpc.message),
        _ => error,
    })
}

/// What a script printed, as `name=value` records that each end in NUL.
fn records(reply: &CommandExecResponse) -> Result<impl Iterator<Item = (&str, &str)> + Clone> {
    match reply.exit_code {
        0 => Ok(reply.stdout.split('\0').filter_map(|record| record.split_once('='))),
        code => Err(broken_sandbox(&format!("exit status {code}: {}", reply.stderr.trim()))),
    }
}

/// Joins with `/`, which every system takes, since Codex may run on another one than this process.
pub(super) fn below(folder: &Path, name: &str) -> PathBuf {
    format!("{}/{name}", folder.to_string_lossy().trim_end_matches('/')).into()
}
