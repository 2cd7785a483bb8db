//! Swaps secrets and local paths for `{{placeholders}}`, and back.
//!
//! A replay learns from its client's frames just as the recorder did, so both give the same things the same names.

use std::{cmp::Reverse, env, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{Body, checkout_sought, writable_folders};
use crate::{
    Error, ErrorKind, Result,
    testing::invented_path,
    transport::{Needs, SHORTEST_SECRET, looks_secret},
};

const SECRET: &str = "secret";
/// What a replay sends in place of a secret.
const REDACTED: &str = "[redacted]";

/// Endings of the names, in lower case without `_` and `-`, of members that hold a secret or identify someone.
#[rustfmt::skip]
const SECRET_MEMBERS: [&str; 14] = [
    "apikey", "accesskey", "accesskeyid", "token", "secret", "password", "authorization", "authurl", "authorizationurl",
    "usercode", "email", "accountid", "userid", "installationid",
];
/// Members that are tables of variables or headers, any of which may be a secret.
const SECRET_TABLES: [&str; 5] = ["env", "set", "headers", "httpheaders", "queryparams"];
/// Members that look like paths and are not: the first agent is `/root`, which may also be somebody's home.
const NOT_PATHS: [&str; 2] = ["agentPath", "agent_path"];

#[derive(Clone, Default)]
pub(super) struct Scrubber {
    /// Texts and their placeholders' names, the longest text first.
    known: Vec<(String, String)>,
    /// Ids of the requests that ask for a secret.
    secret_questions: Vec<Value>,
}

impl Scrubber {
    /// Knows this process's home folder and secret variables.
    pub(super) fn new() -> Self {
        let mut scrubber = Self::default();
        scrubber.add(REDACTED, SECRET);
        for (_, value) in env::vars_os().filter(|(name, _)| looks_secret(name)) {
            scrubber.guess_secret(&value.to_string_lossy());
        }
        if let Some(home) = env::home_dir() {
            scrubber.add_path("home", &home);
        }
        scrubber
    }

    pub(super) fn name_path(&mut self, name: &str, path: &Path) -> Result<()> {
        if name.is_empty() || name == SECRET || !name.chars().all(is_name_char) {
            let message =
                format!("{name:?} can't name a path: use lower-case letters, digits and `_`, and not `secret`");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.add_path(name, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        Ok(())
    }

    pub(super) fn add_secret(&mut self, secret: &str) {
        self.add(secret, SECRET);
    }

    fn guess_secret(&mut self, text: &str) {
        let text = text.trim();
        if text.len() >= SHORTEST_SECRET && !(Path::new(text).is_absolute() && Path::new(text).exists()) {
            self.add_secret(text.strip_prefix("Bearer ").unwrap_or(text));
        }
    }

    fn add_path(&mut self, name: &str, path: &Path) {
        // A root would match every path.
        if path.is_absolute() && path.parent().is_some() {
            self.add(&path.components().as_path().to_string_lossy(), name);
            // Codex may report the physical path. A replay sends that one, as a session does.
            if let Some(physical) = path.canonicalize().ok().filter(|_| cfg!(unix)) {
                self.add(&physical.to_string_lossy(), name);
            }
        }
    }

    fn add(&mut self, text: &str, name: &str) {
        if !text.is_empty() && !self.knows(text) {
            self.known.push((text.to_owned(), name.to_owned()));
            self.known.sort_by_key(|(text, _)| Reverse(text.len()));
        }
    }

    fn knows(&self, text: &str) -> bool {
        self.known.iter().any(|(known, _)| known == text)
    }

    /// What a name stands for on this machine.
    fn texts_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a String> + Clone {
        let named = self.known.iter().filter(move |(_, known)| known == name).map(|(text, _)| text);
        named.filter(move |text| **text != invented_path(name))
    }

    /// Names a path `stem`, else `stem2`, `stem3` and so on.
    fn learn_path(&mut self, stem: &str, path: &str) {
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        let mut names = std::iter::once(stem.to_owned()).chain(numbered);
        if !self.knows(path)
            && let Some(name) = names.find(|name| self.texts_of(name).next().is_none())
        {
            self.add_path(&name, Path::new(path));
        }
    }

    /// Learns the paths and secrets in a frame that the client sent.
    pub(super) fn learn_from_client(&mut self, frame: &Value) {
        let params = &frame["params"];
        let listed = |folders: &Value| folders.as_array().cloned().unwrap_or_else(|| vec![folders.clone()]);
        for folder in [&params["cwds"], &params["cwd"]].into_iter().chain(checkout_sought(frame)).flat_map(listed) {
            self.learn_path("workspace", folder.as_str().unwrap_or_default());
        }
        for folder in writable_folders(params) {
            self.learn_path("writable", folder.as_str().unwrap_or_default());
        }
        for (key, value) in params["config"].as_object().into_iter().flatten() {
            let nested = key.rsplit('.').fold(value.clone(), |value, part| json!({part: value}));
            Needs::of(&nested).keys(|_| None).into_iter().for_each(|key| self.guess_secret(key));
        }
        self.learn_secrets(frame);
    }

    pub(super) fn learn_from_codex(&mut self, frame: &Value) {
        if let Some(home) = frame["result"]["codexHome"].as_str() {
            self.add_path("codex_home", Path::new(home));
        }
        // The folders that an isolated session is told of. Its shell and its git are the system's.
        let facts = frame["result"]["stdout"].as_str().filter(|facts| facts.starts_with("cwd=")).unwrap_or_default();
        for (name, path) in facts.split('\0').filter_map(|fact| fact.split_once('=')) {
            if !["shell", "git", "git_target"].contains(&name) && name.chars().all(is_name_char) {
                self.learn_path(&format!("server_{name}"), path);
            }
        }
        if frame["params"]["questions"].as_array().is_some_and(|all| all.iter().any(|one| one["isSecret"] == true)) {
            self.secret_questions.push(frame["id"].clone());
        }
        self.learn_secrets(frame);
    }

    fn learn_secrets(&mut self, frame: &Value) {
        let mut found = Vec::new();
        self.each_secret(&mut frame.clone(), &mut |secret, is_certain| {
            found.extend(is_certain.then(|| secret.clone()))
        });
        found.iter().for_each(|secret| self.guess_secret(secret));
    }

    /// Visits each string that its place marks as secret, and says whether its own name does too.
    fn each_secret(&self, frame: &mut Value, visit: &mut dyn FnMut(&mut String, bool)) {
        fn walk(value: &mut Value, certain: bool, in_table: bool, visit: &mut dyn FnMut(&mut String, bool)) {
            match value {
                Value::String(text) if certain || in_table => visit(text, certain),
                Value::Array(items) => items.iter_mut().for_each(|item| walk(item, certain, in_table, visit)),
                Value::Object(members) => members.iter_mut().for_each(|(key, member)| {
                    // A key of the configuration may be a dotted path.
                    let name = key.to_lowercase().replace(['_', '-'], "");
                    let (tables, last) = name.rsplit_once('.').unwrap_or(("", &name));
                    let in_table = in_table || tables.split('.').any(|table| SECRET_TABLES.contains(&table));
                    // An object under such a name is a schema or a union, whose strings are no secrets.
                    let named = member.is_string() && SECRET_MEMBERS.iter().any(|ending| name.ends_with(ending));
                    let named = named || (in_table && looks_secret(key.as_ref()));
                    walk(member, certain || named, in_table || SECRET_TABLES.contains(&last), visit);
                }),
                _ => {}
            }
        }
        if self.secret_questions.contains(&frame["id"])
            && let Some(answers) = frame.pointer_mut("/result/answers")
        {
            walk(answers, true, false, visit);
        }
        if frame["method"] == "remoteControl/status/changed"
            && let Some(host_name) = frame.pointer_mut("/params/serverName")
        {
            walk(host_name, false, true, visit);
        }
        walk(frame, false, false, visit);
    }

    pub(super) fn scrub(&self, body: Body) -> Body {
        let body = match body {
            Body::Frame(mut frame) => {
                self.each_secret(&mut frame, &mut |secret, _| REDACTED.clone_into(secret));
                if let Some(file) = frame.pointer_mut("/result/dataBase64")
                    && let Some(scrubbed) = file.as_str().and_then(profile_without_keys)
                {
                    *file = scrubbed.into();
                }
                // These list folders by the dozen: the user's trusted projects, and where credentials are kept.
                for table in ["/params/config", "/result/config", "/result/origins"] {
                    if let Some(Value::Object(table)) = frame.pointer_mut(table) {
                        table.retain(|key, _| key.split('.').next() != Some("projects"));
                    }
                }
                if let Some(Value::Object(table)) = frame.pointer_mut("/params/config") {
                    table.retain(|key, _| key.split('.').next() != Some("permissions"));
                }
                Body::Frame(frame)
            }
            other => other,
        };
        map_strings(body, &mut |text| self.scrub_text(text))
    }

    fn scrub_text(&self, text: &str) -> String {
        let present: Vec<_> = self.known.iter().filter(|(known, _)| text.contains(known)).collect();
        let mut scrubbed = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            // `/srv/app` is no part of `/srv/apple`.
            let ends_here = |after: &str| !after.starts_with(|c: char| c.is_alphanumeric());
            // Nor is `/app` a part of `src/app.rs`. A longer path may name its user, and goes wherever it stands.
            let in_a_word = text[..text.len() - rest.len()].ends_with(|c: char| c.is_alphanumeric());
            let starts_here = |path: &str| !in_a_word || path.rfind('/') != Some(0);
            let found = present.iter().find_map(|(known, name)| {
                let after = rest.strip_prefix(known.as_str())?;
                let after = (name == SECRET || starts_here(known) && ends_here(after)).then_some(after)?;
                Some((name.as_str(), after))
            });
            // The empty name stands for two braces that were really there.
            if let Some((name, after)) = found.or_else(|| Some(("", rest.strip_prefix("{{")?))) {
                scrubbed.extend(["{{", name, "}}"]);
                rest = after;
            } else {
                scrubbed.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
        scrubbed
    }

    /// Puts this machine's values in. A path that has none here gets an invented one.
    pub(super) fn fill_in(&mut self, body: Body) -> Body {
        map_strings(body, &mut |text| self.fill_in_text(text))
    }

    fn fill_in_text(&mut self, text: &str) -> String {
        let mut filled = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("{{") {
            filled.push_str(before);
            let (name, tail) = after.split_at(after.find(|c| !is_name_char(c)).unwrap_or(after.len()));
            if let Some(tail) = tail.strip_prefix("}}") {
                filled.push_str(&self.value_of(name));
                rest = tail;
            } else {
                filled.push('{');
                rest = &rest[before.len() + 1..];
            }
        }
        filled + rest
    }

    fn value_of(&mut self, name: &str) -> String {
        match name {
            "" => return "{{".to_owned(),
            SECRET => return REDACTED.to_owned(),
            _ => {}
        }
        let mut texts = self.texts_of(name);
        let physical =
            texts.clone().find(|text| Path::new(text).canonicalize().is_ok_and(|real| real == Path::new(text)));
        let found = physical.or(texts.next()).cloned();
        drop(texts);
        found.unwrap_or_else(|| {
            let invented = invented_path(name);
            self.add(&invented, name);
            invented
        })
    }
}

/// A file in base64 with its keys replaced, if it is a configuration profile.
fn profile_without_keys(encoded: &str) -> Option<String> {
    let text = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let needs = Needs::of(&toml::from_str(&text).ok()?);
    let keys = needs.keys(|_| None).into_iter().filter(|key| key.len() >= SHORTEST_SECRET);
    Some(STANDARD.encode(keys.fold(text, |text, key| text.replace(key, REDACTED))))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_'
}

/// Changes every string, the names of members too.
fn map_strings(body: Body, change: &mut dyn FnMut(&str) -> String) -> Body {
    fn map(value: Value, change: &mut dyn FnMut(&str) -> String) -> Value {
        match value {
            Value::String(text) => change(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| map(item, change)).collect(),
            Value::Object(members) => {
                let changed = members.into_iter().map(|(key, value)| {
                    if NOT_PATHS.contains(&key.as_str()) { (key, value) } else { (change(&key), map(value, change)) }
                });
                changed.collect()
            }
            other => other,
        }
    }
    match body {
        Body::Frame(frame) => Body::Frame(map(frame, change)),
        Body::Text(text) => Body::Text(change(&text)),
        Body::Closed => Body::Closed,
    }
}
