//! Which variables commands see.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    Result,
    setup::{
        Mode, Settings,
        codex::System,
        invalid,
        look::{EnvironmentPolicy, Facts},
        overrides::Overrides,
    },
    transport::{GIT_GUARD, NETWORK_VARS, TOOLCHAIN_VARS},
};

pub(super) const POLICY: &str = "shell_environment_policy";

#[rustfmt::skip]
const CORE_VARS: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "TZ", "USER", "LANG", "LANGUAGE", "LC_*",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA", "PROGRAMFILES*",
    "PSMODULEPATH", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME", "USERPROFILE", "WINDIR",
];

/// Start-up files export secrets too. Bash reads `~/.bashrc` at level 0 even without a login, and zsh always reads
/// `.zshenv` from `ZDOTDIR`.
const NO_START_UP_FILES: [(&str, &str); 2] = [("SHLVL", "1"), ("ZDOTDIR", "/dev/null")];

/// Git refuses a checkout that another user owns, as in a container, lest its configuration run a program. Here any
/// program runs in the sandbox.
const ANY_OWNER: [(&str, &str); 3] =
    [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "safe.directory"), ("GIT_CONFIG_VALUE_0", "*")];

/// Git dies on a settings file that the sandbox refuses.
const NO_USER_SETTINGS: (&str, &str) = ("GIT_CONFIG_GLOBAL", "/dev/null");
const NO_SYSTEM_SETTINGS: (&str, &str) = ("GIT_CONFIG_NOSYSTEM", "1");

pub(super) fn plan(config: &mut Overrides, settings: &Settings, facts: &Facts) -> Result<()> {
    // Codex's own environment is an allowlist, so a named variable may not be in it.
    for (name, value) in &facts.passed {
        config.require(&[POLICY, "set", name], value.as_str())?;
    }
    if settings.setup == Mode::Inherit {
        inherit(config, settings, &facts.config.shell_environment_policy);
        return Ok(());
    }
    let policies = [Some(&facts.config), facts.own_config.as_ref()].into_iter().flatten();
    let policies: Vec<_> = policies.map(|config| &config.shell_environment_policy).collect();
    let configured = policies[0].set.keys();

    let mut names = taken_from_codex(settings);
    names.extend(configured.clone().filter(|_| settings.setup == Mode::Default).cloned());
    let mut names = policies.iter().fold(names, |names, policy| policy.narrow(names));
    let mut excluded: Vec<_> = policies.iter().flat_map(|policy| policy.excluded()).collect();
    // To Codex a listed name is a pattern that ignores case, so `token` or `*` would let Codex's own `TOKEN` through.
    // It applies `exclude` before `set`.
    excluded.extend(configured.filter(|_| settings.setup == Mode::Default).cloned());
    check_proxies(&names, &excluded, settings, facts)?;

    let set_by_caller = settings.config.get(&[POLICY, "set"]).and_then(Value::as_object);
    names.extend(settings.env.iter().chain(set_by_caller.into_iter().flat_map(|set| set.keys())).cloned());
    for (name, value) in NO_START_UP_FILES {
        config.require(&[POLICY, "set", name], value)?;
        names.push(name.to_owned());
    }
    for (name, value) in defaults(settings, facts) {
        if config.get(&[POLICY, "set", name]).is_none() || name == "PATH" {
            config.set(&[POLICY, "set", name], value.into());
        }
        names.push(name.to_owned());
    }
    config.set(&[POLICY, "exclude"], excluded.into());
    config.require(&["allow_login_shell"], false)?;
    config.require(&[POLICY, "inherit"], "all")?;
    config.require(&[POLICY, "include_only"], names)
}

/// The overrides in the form that Codex takes. It refuses `filters` beside `exclude` and `include_only`, so `filters`
/// is left out; its entries are in those two lists by now.
pub(super) fn wire(config: Overrides, settings: &Settings, facts: &Facts) -> BTreeMap<String, Value> {
    let arguments = &facts.config.arguments;
    if settings.setup == Mode::Inherit {
        return config.wire(arguments, None);
    }
    let whole = arguments.get(&[POLICY, "filters"]).map(|_| POLICY);
    let keep = |path: &[&str]| !path.starts_with(&[POLICY, "filters"]);
    config.filtered(keep).wire(&arguments.filtered(keep), whole)
}

/// Leaves the user's policy in the form that it has, since a list in a later layer would discard `filters`.
fn inherit(config: &mut Overrides, settings: &Settings, policy: &EnvironmentPolicy) {
    let guard = GIT_GUARD.map(|(name, _)| name.to_owned());
    let named = settings.env.iter().filter(|_| !policy.included().is_empty()).cloned();
    if policy.filters.is_empty() {
        config.set(&[POLICY, "exclude"], policy.exclude.iter().cloned().chain(guard).collect());
        config.set(&[POLICY, "include_only"], policy.include_only.iter().cloned().chain(named).collect());
    } else {
        for (name, action) in guard.map(|name| (name, "exclude")).into_iter().chain(named.map(|name| (name, "include")))
        {
            config.set(&[POLICY, "filters", &name], action.into());
        }
    }
}

/// The names, or patterns, of Codex's own variables that the set-up passes on.
fn taken_from_codex(settings: &Settings) -> Vec<String> {
    let names = if settings.setup == Mode::Isolated {
        vec!["PATH", "HOME"]
    } else {
        [CORE_VARS, TOOLCHAIN_VARS, if settings.has_network() { NETWORK_VARS } else { &[] }].concat()
    };
    names.into_iter().map(str::to_owned).collect()
}

/// The variables that make tools work in this sandbox, unless the caller sets them.
fn defaults(settings: &Settings, facts: &Facts) -> Vec<(&'static str, String)> {
    let owned = |(name, value): (&'static str, &str)| (name, value.to_owned());
    let hidden = facts.files.git_settings.iter().filter(|file| facts.files.is_hidden(file));
    let is_the_system_s = |file: &Path| file.ends_with("etc/gitconfig");
    let mut variables: Vec<_> =
        hidden.map(|file| owned(if is_the_system_s(file) { NO_SYSTEM_SETTINGS } else { NO_USER_SETTINGS })).collect();

    let Some(checkout) = &facts.checkout else {
        // Commands find `apply_patch` through a link in Codex's home. Bash takes a function from the environment.
        let is_lost = facts.files.is_hidden(&facts.files.codex_home.join("tmp"));
        let program = facts.host.program.as_ref().filter(|_| is_lost && facts.system != System::Windows);
        let quoted = program.and_then(|program| shlex::try_quote(program.to_str()?).ok());
        let function =
            quoted.map(|program| format!("() {{ {program} --codex-run-as-apply-patch \"${{1-$(cat)}}\"; }}"));
        variables.extend(function.map(|function| ("BASH_FUNC_apply_patch%%", function)));
        return variables;
    };
    variables.extend(ANY_OWNER.into_iter().chain([NO_USER_SETTINGS]).map(owned));
    variables.extend(settings.writable.first().map(|folder| ("TMPDIR", folder.display().to_string())));
    let mut first = Vec::from_iter(facts.git_view.iter().map(|view| view.programs()));
    if facts.system == System::MacOs {
        variables.push(owned(NO_SYSTEM_SETTINGS));
        // The git in /usr/bin is a launcher that wants a cache in the temporary folder.
        first.extend(checkout.git.iter().filter_map(|git| Some(git.program.parent()?.to_owned())));
    }

    let physical = |value: &str| facts.files.physical.get(Path::new(value)).map_or(value.into(), PathBuf::clone);
    let opened = |value: &str| {
        let path = physical(value);
        facts.files.readable.iter().chain(&settings.writable).any(|folder| path.starts_with(folder)).then_some(path)
    };
    let toolchains = TOOLCHAIN_VARS.iter().filter_map(|name| Some((*name, opened(facts.host.variable(name)?)?)));
    let home = facts.host.variable("HOME").filter(|home| physical(home) != Path::new(home));
    let paths = toolchains.chain(home.map(|home| ("HOME", physical(home))));
    variables.extend(paths.map(|(name, path)| (name, path.display().to_string())));
    let folders = first.into_iter().chain(checkout.path.split(':').map(|it| opened(it).unwrap_or(it.into())));
    let path = folders.map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(":");
    variables.extend((path != checkout.path).then_some(("PATH", path)));
    variables
}

/// Refuses a proxy with a login unless the caller passed or excluded it: commands need it to connect, but would learn
/// the password.
fn check_proxies(names: &[String], excluded: &[String], settings: &Settings, facts: &Facts) -> Result<()> {
    let has_login = |value: &str| value.split_once("://").map_or(value, |(_, rest)| rest).contains('@');
    for name in facts.host.variables.keys().filter(|name| name.to_uppercase().ends_with("_PROXY")) {
        if facts.host.variable(name).is_some_and(has_login)
            && matches(names, name)
            && !matches(excluded, name)
            && !settings.env.iter().any(|passed| passed.eq_ignore_ascii_case(name))
        {
            return Err(invalid(format!(
                "the proxy in {name} has a login, which commands on the network would see. Give it to them with \
                 `.pass_env({name:?})`, or keep it back with `.config(\"{POLICY}.exclude\", [\"*_proxy\"])`"
            )));
        }
    }
    Ok(())
}

fn matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
}

/// What Codex means by `inherit = "core"`.
#[rustfmt::skip]
const CODEX_CORE_VARS: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TEMP", "TMP", "TMPDIR", "USER", "LANG", "LC_*", "APPDATA", "COMSPEC", "HOMEDRIVE",
    "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMDATA", "PROGRAMFILES*", "SYSTEMDRIVE", "SYSTEMROOT", "USERNAME",
    "USERPROFILE",
];

impl EnvironmentPolicy {
    fn filtered<'a>(&'a self, action: &'a str) -> impl Iterator<Item = String> {
        self.filters.iter().filter(move |(_, its)| *its == action).map(|(name, _)| name.clone())
    }

    fn excluded(&self) -> Vec<String> {
        self.exclude.iter().cloned().chain(self.filtered("exclude")).collect()
    }

    /// The patterns of the variables that the user's policy includes. Empty if it includes all.
    fn included(&self) -> Vec<String> {
        self.include_only.iter().cloned().chain(self.filtered("include")).collect()
    }

    /// What is left of these names, or patterns, once the user's allowlists are applied.
    fn narrow(&self, names: Vec<String>) -> Vec<String> {
        let both = |ours: Vec<String>, theirs: Vec<String>| -> Vec<String> {
            let within_theirs = ours.iter().filter(|name| matches(&theirs, name));
            within_theirs.chain(theirs.iter().filter(|name| matches(&ours, name))).cloned().collect()
        };
        let with_those_set = |inherited: &[&str]| {
            inherited.iter().map(|name| (*name).to_owned()).chain(self.set.keys().cloned()).collect()
        };
        let names = match self.inherit.as_deref() {
            Some("core") => both(names, with_those_set(CODEX_CORE_VARS)),
            Some("none") => both(names, with_those_set(&[])),
            _ => names,
        };
        let included = self.included();
        if included.is_empty() { names } else { both(names, included) }
    }
}
