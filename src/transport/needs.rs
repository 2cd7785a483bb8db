//! What Codex's configuration takes from the environment, and which of its values are keys.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::environment::{is_same_name, looks_secret, url_login};

/// How the names of the variables start that each cloud's tools and libraries read.
const AWS: &[&str] = &["AWS_"];
const AZURE: &[&str] = &["AZURE_", "IDENTITY_ENDPOINT", "IDENTITY_HEADER"];
const GOOGLE: &[&str] = &["CLOUDSDK_", "GCE_METADATA_", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_"];

const AWS_KEYS: [&str; 3] = ["AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// The words of a name that mean a key, and how other such words end, as `PGPASSWORD` does.
const KEY_WORDS: [&str; 10] =
    ["AUTH", "AUTHORIZATION", "BEARER", "COOKIE", "JWT", "PASS", "PAT", "SIG", "SIGNATURE", "WEBHOOK"];
const KEY_ENDINGS: [&str; 6] = ["KEY", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];

/// The last words of names that say something about a key, and hold none.
#[rustfmt::skip]
const ABOUT_A_KEY: [&str; 16] = [
    "DIR", "ENDPOINT", "FILE", "HOST", "LIMIT", "METHOD", "MODE", "NAME", "PATH", "PREFIX", "PROVIDER", "SCHEME", "TTL",
    "TYPE", "USER", "USERNAME",
];

const SWITCHES: [&str; 10] = ["", "0", "1", "false", "no", "none", "off", "on", "true", "yes"];

/// A shell sets these by itself.
const SHELL_VARS: [&str; 3] = ["OLDPWD", "PWD", "SHLVL"];

/// What the model providers and MCP servers in a configuration need.
#[derive(Default)]
pub(crate) struct Needs {
    names: Vec<String>,
    /// Starts of names.
    families: Vec<String>,
    /// Variables that hold a key.
    key_variables: Vec<String>,
    /// Headers, and the variables that hold their values.
    header_variables: Vec<(String, String)>,
    /// Keys that the configuration itself holds.
    keys: Vec<String>,
    /// Programs that print a provider's token. They run with Codex's environment.
    pub(super) helpers: Vec<PathBuf>,
}

impl Needs {
    pub(crate) fn of(table: &Value) -> Self {
        let mut needs = Self::default();
        needs.add(table);
        needs
    }

    /// Adds what any part of a configuration needs.
    pub(crate) fn add(&mut self, table: &Value) {
        for (key, value) in members(table) {
            match (key, value) {
                ("env_key" | "bearer_token_env_var", Value::String(name)) => {
                    self.names.push(name.clone());
                    self.key_variables.push(name.clone());
                }
                ("env_http_headers", _) => {
                    for (header, name) in texts(value) {
                        self.names.push(name.into());
                        self.header_variables.push((header.into(), name.into()));
                    }
                }
                ("env_vars", Value::Array(entries)) => {
                    let names = entries.iter().filter_map(|entry| entry.get("name").unwrap_or(entry).as_str());
                    self.names.extend(names.map(Into::into));
                }
                ("http_headers" | "query_params" | "env", _) => {
                    let keys_in = if key == "env" { keys_in_variable } else { keys_in_header };
                    self.keys.extend(texts(value).flat_map(|(name, text)| keys_in(name, text)).map(Into::into));
                }
                ("base_url" | "url", Value::String(url)) => {
                    self.keys.extend(keys_in_url(url).into_iter().map(Into::into))
                }
                ("model_provider", Value::String(id)) => self.add_built_in(id),
                ("model_providers", _) => members(value).for_each(|(id, provider)| self.add_provider(id, provider)),
                ("aws", Value::Object(_)) => self.add_aws(),
                ("auth", Value::Object(_)) => self.add_helper(value),
                // Commands are meant to see what it sets.
                ("shell_environment_policy", _) => {}
                (_, Value::String(text)) if key.ends_with("_token") || key.ends_with("_secret") => {
                    self.keys.push(text.clone());
                }
                _ => self.add(value),
            }
        }
    }

    pub(crate) fn add_provider(&mut self, id: &str, table: &Value) {
        self.add_built_in(id);
        self.add(table);
    }

    /// Adds every word that could name a variable, in a script or a command line.
    pub(super) fn add_words(&mut self, text: &str) {
        let words = words(text).filter(|word| !word.contains(char::is_lowercase) && !SHELL_VARS.contains(word));
        self.names.extend(words.map(Into::into));
    }

    pub(crate) fn includes(&self, name: &OsStr) -> bool {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        self.names.iter().any(|named| is_same_name(named, name)) || self.families.iter().any(|it| upper.starts_with(it))
    }

    /// Whether the variable's value is sent to a provider or a server.
    pub(super) fn sends(&self, name: &OsStr) -> bool {
        let mut sent = self.key_variables.iter().chain(self.header_variables.iter().map(|(_, name)| name));
        sent.any(|sent| is_same_name(sent, name))
    }

    /// The keys, given the values of variables.
    pub(crate) fn keys<'a>(&'a self, variable: impl Fn(&str) -> Option<&'a str>) -> Vec<&'a str> {
        self.keys.iter().map(String::as_str).chain(self.keys_in_variables(variable)).collect()
    }

    /// Those of the keys that the configuration only names.
    pub(crate) fn keys_in_variables<'a>(&self, variable: impl Fn(&str) -> Option<&'a str>) -> Vec<&'a str> {
        let in_headers = self.header_variables.iter().filter_map(|(header, name)| {
            let value = variable(name)?;
            Some([keys_in_header(header, value), keys_in_variable(name, value)].concat())
        });
        self.key_variables.iter().filter_map(|name| variable(name)).chain(in_headers.flatten()).collect()
    }

    /// These providers sign in through their cloud's own library.
    fn add_built_in(&mut self, id: &str) {
        if id.starts_with("amazon-bedrock") {
            self.add_aws();
        } else if id == "gcp" {
            self.add_families(GOOGLE);
        }
    }

    fn add_aws(&mut self) {
        self.add_families(AWS);
        self.key_variables.extend(AWS_KEYS.map(Into::into));
    }

    fn add_helper(&mut self, auth: &Value) {
        let Some(program) = auth["command"].as_str().map(Path::new) else { return };
        match &*program.file_stem().unwrap_or_default().to_string_lossy() {
            "az" => self.add_families(AZURE),
            "gcloud" => self.add_families(GOOGLE),
            // As `aws`, `vault`, `op` and `databricks` do, most tools name their variables after themselves.
            tool => self.families.push(format!("{}_", tool.to_ascii_uppercase().replace('-', "_"))),
        }
        auth["args"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(|arg| self.add_words(arg));
        self.helpers.push(program.into());
    }

    fn add_families(&mut self, families: &[&str]) {
        self.families.extend(families.iter().map(|family| (*family).into()));
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 1)
}

fn members(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn texts(table: &Value) -> impl Iterator<Item = (&str, &str)> {
    members(table).filter_map(|(key, value)| Some((key, value.as_str()?)))
}

/// The keys in a server's variable. Its form tells nothing, since a commit's id looks like a key.
fn keys_in_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let in_url = if value.contains("://") { keys_in_url(value) } else { Vec::new() };
    is_named_as_key(name, value).then_some(value).into_iter().chain(in_url).collect()
}

/// The keys in a header or a query's parameter. Others hold a title, a model's name or a path, which must not be masked.
fn keys_in_header<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let path = Path::new(value);
    let is_place = value.contains("://") || path.has_root() || path.extension().is_some_and(|it| it.len() <= 4);
    let is_random = words(value).any(|word| word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit()));
    if !is_place && (is_random || looks_secret(value.as_ref())) { vec![value] } else { keys_in_variable(name, value) }
}

fn keys_in_url(url: &str) -> Vec<&str> {
    let query = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    let in_query = query.filter_map(|pair| pair.split_once('=')).flat_map(|(name, value)| keys_in_header(name, value));
    url_login(url).into_iter().chain(in_query).collect()
}

/// Whether the name says that the value is a key, as `API_TOKEN` does and `MAX_TOKENS` or `AUTH_MODE` does not.
fn is_named_as_key(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let means_a_key = |word: &&str| match word.strip_suffix('S').filter(|_| *word != "PASS").unwrap_or(word) {
        "TOKEN" => value.len() >= 8 || value.parse::<u32>().is_err(),
        "CREDENTIAL" => !value.ends_with(".json"),
        word => KEY_WORDS.contains(&word) || KEY_ENDINGS.iter().any(|ending| word.ends_with(ending)),
    };
    let is_about_a_key = matches!(words[..], [.., "AUTH" | "TOKEN", "URL"])
        || words.last().is_some_and(|last| ABOUT_A_KEY.contains(last));
    words.iter().any(means_a_key)
        && !is_about_a_key
        && !SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch))
}
