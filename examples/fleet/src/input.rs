//! What a person types, checked before any of it is stored.

use std::{
    fmt,
    io::{self, Read},
    path::Path,
    str::FromStr,
};

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

/// An id names a folder in the store, where a byte may take three and a name at most 255.
const MAX_ID_BYTES: usize = 80;

/// Codex takes this many characters.
const MAX_PROMPT_BYTES: usize = 1 << 20;

/// The name of a conversation, and of its workflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Id(String);

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let fits = (1..=MAX_ID_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        ensure!(fits, "an id has 1 to {MAX_ID_BYTES} bytes, and no control characters");
        Ok(Self(text.into()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

/// What a worker gives `git clone`: a URL with no credentials in it, or an absolute path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repo(String);

impl Repo {
    /// Not `FromStr`, with which clap would print a refused URL along with its password.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty() && !text.contains(char::is_control), "--repo needs a URL or a path");
        let has_login = "--repo has a user, a password or a query, which Temporal would keep in its history. Leave that \
            out, and give the workers' git a credential helper or an SSH key";
        if text.contains("://") {
            let url = Url::parse(text).context("--repo is not a valid URL")?;
            let names_user = !url.username().is_empty() && url.scheme() != "ssh";
            ensure!(!names_user && url.password().is_none() && url.query().is_none(), has_login);
            return Ok(Self(text.into()));
        }
        // Git's short form for SSH: `user@host:path`.
        if let Some((_, path)) = text.split_once(':').filter(|(host, _)| !host.contains('/'))
            && !Path::new(text).exists()
        {
            ensure!(!path.contains('@'), has_login);
            return Ok(Self(text.into()));
        }
        let path = Path::new(text).canonicalize().with_context(|| {
            format!("can't find the repository {text:?} (name one that only the workers have as file:///PATH)")
        })?;
        Ok(Self(path.to_str().context("the repository's path is not Unicode")?.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_local(&self) -> bool {
        self.0.starts_with('/') || self.0.starts_with("file://")
    }
}

/// The prompt that an argument stands for: itself, or for `-` the standard input.
pub fn prompt(argument: String) -> Result<String> {
    let mut bytes = argument.into_bytes();
    if bytes == b"-" {
        bytes.clear();
        io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes).context("can't read the prompt")?;
    }
    ensure!(
        bytes.len() <= MAX_PROMPT_BYTES,
        "the prompt is over {} MiB. Put long material in the repository, and name its file",
        MAX_PROMPT_BYTES >> 20
    );
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("the prompt is not UTF-8 text. Save it as that")?.trim_start_matches('\u{feff}');
    ensure!(!text.trim().is_empty(), "the prompt is empty. Say what Codex is to do");
    Ok(text.into())
}
