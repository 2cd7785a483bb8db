//! Values that go to Codex and nowhere else.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// A value that is never printed, stored or compared. One that was read from a reference is missing.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(super) struct Secret(Option<String>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stored {
    Withheld,
}

impl Secret {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self(Some(text.into()))
    }

    /// For a key or a header's value. One that was read from a file brings the file's BOM and line ending.
    pub(super) fn trimmed(text: &str) -> Self {
        Self::new(text.trim_start_matches('\u{feff}').trim())
    }

    pub(super) fn forget(&mut self) {
        self.0 = None;
    }

    /// The value, or the problem that `what` is missing.
    pub(super) fn reveal(&self, what: &str) -> Result<&str, String> {
        let missing = || format!("lacks {what}, which a reference does not store. Give it to the builder again");
        self.0.as_deref().ok_or_else(missing)
    }

    /// Codex silently leaves out a header that HTTP does not allow.
    pub(super) fn for_header(&self, what: &str) -> Result<&str, String> {
        let text = self.reveal(what)?;
        if text.is_empty() || text.contains(|c: char| c != ' ' && !c.is_ascii_graphic()) {
            return Err(format!("can't send {what}: it is empty, or not one line of ASCII. Give the value alone"));
        }
        Ok(text)
    }
}

/// HTTP headers, by their names in lower case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Headers(BTreeMap<String, Secret>);

impl Headers {
    pub(super) fn set(&mut self, name: &str, value: &str) {
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        // A bad name is not kept, as it may be a whole line such as `Authorization: Bearer <key>`.
        let name = if name.chars().all(is_token) { name.to_ascii_lowercase() } else { String::new() };
        self.0.insert(name, Secret::trimmed(value));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn forget(&mut self) {
        self.0.values_mut().for_each(Secret::forget);
    }

    pub(super) fn reveal(&self) -> Result<BTreeMap<&str, &str>, String> {
        let mut headers = BTreeMap::new();
        for (name, value) in &self.0 {
            if name.is_empty() {
                return Err("has a header whose name HTTP does not allow. Give the name and the value apart".into());
            }
            headers.insert(name.as_str(), value.for_header(&format!("its header {name:?}"))?);
        }
        Ok(headers)
    }
}

impl From<Secret> for Stored {
    fn from(_: Secret) -> Self {
        Self::Withheld
    }
}

impl From<Stored> for Secret {
    fn from(_: Stored) -> Self {
        Self(None)
    }
}

impl PartialEq for Secret {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[withheld]")
    }
}
