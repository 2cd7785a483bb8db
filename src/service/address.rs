//! A service's URL, with the parts that may hold a key set apart.

use serde::{Deserialize, Serialize};

use super::secret::Secret;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Address {
    /// Up to the query. Empty if the URL can't be used, since there is then no telling where a key is in it.
    pub(super) url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query: Option<Secret>,
}

impl Address {
    pub(super) fn new(url: &str) -> Self {
        let url = url.trim();
        let (base, query) = url.split_once('?').map_or((url, None), |(base, query)| (base, Some(query)));
        let rest = base.strip_prefix("https://").or(base.strip_prefix("http://"));
        let host = rest.and_then(|rest| rest.split('/').next()).unwrap_or_default();
        let is_usable = !host.is_empty() && !host.contains('@') && !url.contains(|c: char| c <= ' ' || c == '#');
        Self { url: if is_usable { base.into() } else { String::new() }, query: query.map(Secret::new) }
    }

    pub(super) fn forget(&mut self) {
        self.query.iter_mut().for_each(Secret::forget);
    }

    /// The URL up to its query, and the query.
    pub(super) fn reveal(&self) -> Result<(&str, Option<&str>), String> {
        if self.url.is_empty() {
            return Err("needs a URL that starts with http:// or https:// and has no space, `#` or login in it. Give \
                        a login with `key` or `header`"
                .into());
        }
        Ok((&self.url, self.query.as_ref().map(|query| query.reveal("its URL's query")).transpose()?))
    }
}
