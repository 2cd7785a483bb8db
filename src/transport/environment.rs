//! Which environment variables Codex is started with.

use std::{
    collections::HashMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{self, Path, PathBuf},
};

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::{
    GIT_GUARD, Keys, Launch, Needs,
    git_guard::{FOUND_GIT, USUAL_GIT, find_git, install_wrapper},
    locate::{bundled_bubblewrap, script_text},
};

/// Variables that tell build tools where they are installed. They hold folders and versions, never credentials.
#[rustfmt::skip]
pub(crate) const TOOLCHAIN_VARS: &[&str] = &[
    "CARGO_HOME", "CARGO_TARGET_DIR", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN",
    "JAVA_HOME", "GRADLE_HOME", "GRADLE_USER_HOME", "MAVEN_HOME", "M2_HOME", "SDKMAN_DIR",
    "ANDROID_HOME", "ANDROID_NDK_HOME", "ANDROID_SDK_ROOT",
    "GOBIN", "GOCACHE", "GOMODCACHE", "GOPATH", "GOROOT",
    "BUN_INSTALL", "DENO_DIR", "FNM_DIR", "NODE_PATH", "NVM_BIN", "NVM_DIR", "PNPM_HOME", "VOLTA_HOME",
    "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH", "VIRTUAL_ENV",
    "GEM_HOME", "GEM_PATH", "RBENV_ROOT", "DOTNET_ROOT", "ASDF_DATA_DIR", "ASDF_DIR", "MISE_DATA_DIR",
    "CC", "CXX", "CMAKE_PREFIX_PATH", "DEVELOPER_DIR", "HOMEBREW_PREFIX", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "SDKROOT",
];

/// The proxies and certificate authorities that programs need in order to connect.
#[rustfmt::skip]
pub(crate) const NETWORK_VARS: &[&str] = &[
    "ALL_PROXY", "FTP_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA",
    "CARGO_HTTP_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "PIP_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
    "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "DENO_CERT", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
    "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "UV_NATIVE_TLS",
];

/// What Codex itself needs. A trailing `*` matches any ending.
#[rustfmt::skip]
const CODEX_VARS: &[&str] = &[
    "HOME", "LOGNAME", "PATH", "SHELL", "TEMP", "TERM", "TMP", "TMPDIR", "TZ", "USER", "XDG_*",
    "LANG", "LANGUAGE", "LC_*",
    "CODEX_CA_CERTIFICATE", "SSL_CERT_DIR", "SSL_CERT_FILE",
    "CODEX_ACCESS_TOKEN", "CODEX_HOME", "CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", "CODEX_SQLITE_HOME",
    "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT", "RUST_BACKTRACE", "RUST_LOG",
    // Workload identity, and other ways to sign in.
    "OPENAI_FEDERATION_RULE_ID", "OPENAI_IDENTITY_TOKEN_*", "OPENAI_SPIFFE_*", "OPENAI_WORKLOAD_IDENTITY_CONTEXT",
    "SPIFFE_ENDPOINT_SOCKET", "CODEX_AGENT_IDENTITY_*", "CODEX_APP_SERVER_LOGIN_*", "CODEX_AUTHAPI_BASE_URL",
    "CODEX_REFRESH_TOKEN_URL_OVERRIDE", "CODEX_REVOKE_TOKEN_URL_OVERRIDE",
    "CODEX_CONNECTORS_TOKEN", "CODEX_GITHUB_PERSONAL_ACCESS_TOKEN", "CODEX_GUARDIAN_DECISIONS_API_KEY",
    // The keyring, which may hold the login.
    "DBUS_SESSION_BUS_ADDRESS",
    // macOS, WSL and Windows.
    "__CF_USER_TEXT_ENCODING", "WSL_DISTRO_NAME", "WSL_INTEROP",
    "APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS", "OS", "PATHEXT",
    "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PSMODULEPATH",
    "SYSTEMDRIVE", "SYSTEMROOT", "USERDOMAIN", "USERNAME", "USERPROFILE", "WINDIR",
];

/// The settings by which a version manager's shim finds Codex or Node. Their tokens for downloads are left out.
#[rustfmt::skip]
const VERSION_MANAGER_VARS: &[&str] = &[
    "AQUA_*", "ASDF_*", "FNM_*", "MISE_*", "NODENV_*", "NVM_*", "N_PREFIX", "PROTO_*", "VOLTA_*",
];

const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTHORIZATION"];

/// Shorter values, such as `1` or `true`, would blank out ordinary words.
pub(crate) const SHORTEST_SECRET: usize = 6;

/// The whole environment of a Codex process.
pub(crate) struct Environment {
    pub(super) variables: HashMap<OsString, OsString>,
    /// What Codex adds by itself, from the `.env` file in its home.
    added: HashMap<OsString, OsString>,
    /// The host's variables that were left out.
    withheld: Vec<OsString>,
    /// Values that must not show up in an error message.
    pub(super) secrets: Vec<String>,
    /// Those that providers and MCP servers are sent, and may quote.
    pub(crate) keys: Keys,
    /// Those of all sessions, which no frame is masked with. Codex's standard error is.
    pub(crate) session_keys: Keys,
    /// Whether the program is a script or a shim, which may give Codex more variables.
    pub(crate) is_wrapped: bool,
}

impl Environment {
    pub(super) fn new(launch: &Launch, program: &Path, host: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let all = host.into_iter().chain(launch.env.iter().cloned());
        let mut variables: HashMap<_, _> = all.map(|(name, value)| (folded(&name), value)).collect();

        // Codex would resolve a relative home against its own working folder.
        if let Some(home) = variables.get_mut(OsStr::new("CODEX_HOME"))
            && let Ok(absolute) = path::absolute(&home)
        {
            *home = absolute.into();
        }
        let home = codex_home(&variables);
        let mut needs = configured(home.as_deref(), &launch.args);
        let wrapper = script_text(program);
        let find = |helper| which::which_in(helper, variables.get(OsStr::new("PATH")), ".").ok();
        let helpers = Vec::from_iter(needs.helpers.iter().filter_map(|helper| script_text(&find(helper)?)));
        wrapper.iter().chain(&helpers).for_each(|script| needs.add_words(script));

        let is_passed = |name: &OsStr| {
            launch.inherit_env
                || is_listed(CODEX_VARS, name)
                || is_listed(TOOLCHAIN_VARS, name)
                || is_listed(NETWORK_VARS, name)
                || (is_listed(VERSION_MANAGER_VARS, name) && !looks_secret(name))
                || needs.includes(name)
                || launch.env.iter().map(|(name, _)| name).chain(&launch.pass_env).any(|it| is_same_name(it, name))
        };
        let mut withheld = Vec::from_iter(variables.extract_if(|name, _| !is_passed(name)).map(|(name, _)| name));
        let dotenv = home.as_ref().and_then(|home| fs::read_to_string(home.join(".env")).ok()).unwrap_or_default();
        let added = dotenvy::from_read_iter(dotenv.as_bytes()).flatten();
        let added: HashMap<_, _> = added.map(|(name, value)| (folded(name.as_ref()), value.into())).collect();
        withheld.retain(|name| !added.contains_key(name));
        withheld.sort();
        let secrets = variables
            .iter()
            .filter_map(|(name, value)| {
                let value = value.to_str()?.trim();
                if looks_secret(name) || needs.sends(name) { Some(value) } else { url_login(value) }
            })
            .chain(launch.secrets.iter().map(String::as_str))
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .map(str::to_owned)
            .collect();
        // A shim is a link to its version manager.
        let is_codex = |path: PathBuf| path.file_stem().is_some_and(|name| name == "codex");
        let is_wrapped = wrapper.is_some() || !program.canonicalize().is_ok_and(is_codex);
        let (keys, session_keys) = Default::default();
        let environment = Self { variables, added, withheld, secrets, keys, session_keys, is_wrapped };
        let stored = home.and_then(|home| stored_key(&home));
        let logins = stored.as_deref().into_iter().chain(environment.variable("CODEX_ACCESS_TOKEN"));
        logins.chain(needs.keys(|name| environment.variable(name))).for_each(|key| environment.keys.add(key));
        environment
    }

    /// Adds what every set-up relies on: a git that runs nothing of a repository's, and a sandbox that can hide files.
    pub(super) fn secure(&mut self, program: &Path) {
        self.variables.extend(GIT_GUARD.map(|(name, value)| (name.into(), value.into())));
        let Some(path) = self.variables.get(OsStr::new("PATH")).filter(|_| cfg!(unix)) else { return };
        // With no git the wrapper is needed all the same, or Codex would run the first that a command writes.
        let git = find_git(path, []).unwrap_or_else(|| USUAL_GIT.into());
        // The guard holds without the wrapper, and a home that can't be written is for Codex to report.
        let wrapper = codex_home(&self.variables).and_then(|home| install_wrapper(&home).ok());
        let folders = wrapper.into_iter().chain(bundled_bubblewrap(program)).chain(env::split_paths(path));
        self.variables.extend(env::join_paths(folders).map(|path| ("PATH".into(), path)));
        self.variables.insert(FOUND_GIT.into(), git.into());
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let name = folded(name.as_ref());
        self.added.get(&name).or(self.variables.get(&name))?.to_str()
    }

    /// The end of a sentence that names the wanted variables which were left out, and how to pass them.
    pub(crate) fn withheld(&self, is_wanted: impl Fn(&OsStr) -> bool) -> Option<String> {
        let names =
            Vec::from_iter(self.withheld.iter().filter(|name| is_wanted(name)).map(|name| name.to_string_lossy()));
        let remedy = "which this process has and Codex was not given. Add each with `ClientBuilder::pass_env`";
        (!names.is_empty()).then(|| format!("{}, {remedy}", names.join(", ")))
    }
}

/// Windows ignores the case of names.
fn folded(name: &OsStr) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

pub(super) fn is_same_name(one: impl AsRef<OsStr>, other: &OsStr) -> bool {
    if cfg!(windows) { one.as_ref().eq_ignore_ascii_case(other) } else { one.as_ref() == other }
}

/// Case is ignored everywhere, because proxy variables come in both.
fn is_listed(list: &[&str], name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    list.iter().any(|entry| entry.strip_suffix('*').map_or(*entry == name, |prefix| name.starts_with(prefix)))
}

pub(crate) fn looks_secret(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// The `user:password` of a URL, such as a proxy's.
pub(super) fn url_login(value: &str) -> Option<&str> {
    Some(value.split_once("://")?.1.rsplit_once('@')?.0)
}

fn codex_home(variables: &HashMap<OsString, OsString>) -> Option<PathBuf> {
    let folder = |name: &str| variables.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_home = || folder("HOME").filter(|_| cfg!(unix)).or_else(env::home_dir);
    folder("CODEX_HOME").or_else(|| Some(user_home()?.join(".codex")))
}

/// The key that `codex login --with-api-key` stored.
fn stored_key(codex_home: &Path) -> Option<String> {
    let login: Value = serde_json::from_slice(&fs::read(codex_home.join("auth.json")).ok()?).ok()?;
    Some(login["OPENAI_API_KEY"].as_str()?.into())
}

/// What the configuration needs. A repository's `.codex/config.toml` is left out: it must not get to choose among the
/// host's secrets.
fn configured(codex_home: Option<&Path>, args: &[OsString]) -> Needs {
    let mut needs = Needs::default();
    let system = cfg!(unix).then(|| Path::new("/etc/codex"));
    for folder in system.into_iter().chain(codex_home) {
        for file in ["config.toml", "managed_config.toml"] {
            if let Ok(text) = fs::read_to_string(folder.join(file)) {
                // What is broken in it is for Codex to report.
                needs.add(&texts(&DeValue::Table(DeTable::parse_recoverable(&text).0.into_inner())));
            }
        }
    }
    for (key, value) in overrides(args) {
        // Codex takes a value that is not TOML as a string.
        let forms = [format!("{key}={value}"), format!("{key}={:?}", value.trim())];
        if let Some(table) = forms.iter().find_map(|form| DeTable::parse(form).ok()) {
            needs.add(&texts(&DeValue::Table(table.into_inner())));
        }
    }
    needs
}

/// The strings of a TOML value, in their places.
fn texts(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Array(items) => items.iter().map(|item| texts(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().as_ref(), texts(value.get_ref()))).collect()
        }
        _ => Value::Null,
    }
}

/// The `key=value` pairs of `-c` and `--config`, in each spelling that Codex accepts.
fn overrides(args: &[OsString]) -> impl Iterator<Item = (&str, &str)> {
    args.iter().enumerate().filter_map(|(index, arg)| {
        let pair = match arg.to_str()? {
            "-c" | "--config" => args.get(index + 1)?.to_str()?,
            joined => ["--config=", "-c=", "-c"].iter().find_map(|flag| joined.strip_prefix(flag))?,
        };
        pair.split_once('=')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The environment that results when the host has these variables, each with the value `value of NAME`.
    fn environment(config: &str, args: &[&str], host: &[&str]) -> Environment {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("config.toml"), config).unwrap();
        let launch = Launch {
            args: args.iter().map(Into::into).collect(),
            env: vec![("CODEX_HOME".into(), home.path().into())],
            ..Launch::default()
        };
        let mut environment = Environment::new(
            &launch,
            Path::new(""),
            host.iter().map(|name| (name.into(), format!("value of {name}").into())),
        );
        environment.secrets.sort();
        environment
    }

    fn names(environment: &Environment) -> Vec<&str> {
        let names = environment.variables.keys().filter_map(|name| name.to_str()).filter(|name| *name != "CODEX_HOME");
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    }

    #[test]
    fn variables_that_the_configuration_names_are_passed_and_its_credentials_are_secret() {
        let config = "\u{feff}[model_providers.p]\r\nenv_key = 'A'\r\nenv_http_headers = { X-Org = 'B' }\r\n\
            # env_key = 'OTHER'\r\n[mcp_servers]\r\nm = { bearer_token_env_var = 'C', env_vars = ['D', { name = 'E' }] }";
        let environment = environment(config, &[], &["A", "B", "C", "D", "E", "OTHER", "AWS_REGION", "OPENAI_API_KEY"]);
        assert_eq!(names(&environment), ["A", "B", "C", "D", "E"]);
        assert_eq!(environment.secrets, ["value of A", "value of B", "value of C"]);
    }

    #[test]
    fn overrides_name_variables_in_every_spelling_and_a_broken_file_is_no_error() {
        let args = [
            ["-c", "model_providers.p.env_key=A"],
            ["--config", "mcp_servers.m={env_vars=['B']}"],
            ["--config=model_providers.q.env_key=\"C\"", "-cmodel_provider=amazon-bedrock"],
            ["--enable", "env_key=OTHER"],
        ];
        let environment = environment("[[[ = ", args.as_flattened(), &["A", "AWS_REGION", "B", "C", "OTHER"]);
        assert_eq!(names(&environment), ["A", "AWS_REGION", "B", "C"]);
    }

    #[test]
    fn a_proxy_is_passed_and_its_login_is_secret() {
        let host =
            [("https_proxy".into(), "http://me:p@ss@proxy.invalid".into()), ("CODEX_HOME".into(), "nowhere".into())];
        let environment = Environment::new(&Launch::default(), Path::new(""), host);
        assert_eq!(environment.secrets, ["me:p@ss"]);
        assert_eq!(environment.variables[OsStr::new("CODEX_HOME")], env::current_dir().unwrap().join("nowhere"));
    }
}
