//! Reads a named configuration profile, `<name>.config.toml` in Codex's home. The app-server has no way to select one.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value};

use super::below;
use crate::{
    Error, ErrorKind, Result,
    policy::printable,
    protocol::FsReadFileParams,
    setup::{Codex, invalid, overrides::Overrides},
};

/// How the top-level keys end that hold a path.
const PATH_KEYS: [&str; 4] = ["_file", "_json", "_dir", "_home"];

pub(super) async fn read(codex: &dyn Codex, name: &str) -> Result<Overrides> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        return Err(invalid(format!(
            "{name:?} is not a profile's name, which has only ASCII letters, digits, `_` and `-`"
        )));
    }
    let home = &codex.server().codex_home;
    let file = below(home, &format!("{name}.config.toml"));
    let unusable = |why: &str| {
        let message = format!("the profile {name:?} can't be loaded from {file:?}: {}. Fix that file", printable(why));
        Error::new(ErrorKind::Config, message)
    };
    let reply = codex.request(FsReadFileParams::new(&file)).await;
    let reply = reply.map_err(|error| error.rpc().map(|rpc| unusable(&rpc.message)).unwrap_or(error))?;
    let bytes = STANDARD.decode(reply.data_base64).ok();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| unusable("it is not UTF-8"))?;
    // The error's own text quotes the line, which may hold a key.
    let mut table: Map<String, Value> = toml::from_str(&text).map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        unusable(&format!("line {}: {}", before.filter(|byte| *byte == b'\n').count() + 1, error.message()))
    })?;

    // The repository's configuration has been looked at with the trust that `config.toml` gives it.
    table.remove("projects");
    // In an override, a relative path would start at the session's folder.
    for (_, value) in table.iter_mut().filter(|(key, _)| PATH_KEYS.iter().any(|ending| key.ends_with(ending))) {
        let is_relative = |path: &&str| !path.starts_with(['/', '~']) && Path::new(path).is_relative();
        if let Some(path) = value.as_str().filter(is_relative) {
            *value = below(home, path).to_string_lossy().into();
        }
    }
    Ok(table.into())
}
