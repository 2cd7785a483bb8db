//! Where a session's model runs.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    address::Address,
    secret::{Headers, Secret},
};

/// Codex takes any greater number as this one.
const MAX_RETRIES: u32 = 100;

/// The service that runs a session's model, for [`SessionBuilder::provider`](crate::SessionBuilder::provider).
///
/// It must speak OpenAI's Responses API. **A gateway that has only chat completions can't work.**
///
/// ```
/// use codex_agent::Provider;
///
/// # let key = String::new();
/// let gateway = Provider::compatible("https://llm.example.com/v1").key(key).header("X-Team", "search").retries(2);
/// ```
///
/// A string converts into the provider of that id in Codex's configuration, which takes no settings here.
///
/// This crate [never stores](crate::guide::configuration#secrets) the key, the headers' values or the URL's query.
/// Codex does write the URL into its record of the thread when a request fails, so prefer a key or a header to a query.
///
/// Mistakes fail [`start`](crate::SessionBuilder::start) with [`InvalidInput`](crate::ErrorKind::InvalidInput).
#[derive(Clone, Debug)]
#[must_use]
pub struct Provider {
    pub(crate) id: String,
    pub(crate) endpoint: Option<Endpoint>,
}

/// A provider that Codex's configuration does not have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Endpoint {
    /// `None` is a mistake: settings were given to a provider that is only named.
    address: Option<Address>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    azure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Secret>,
    #[serde(skip_serializing_if = "Headers::is_empty")]
    headers: Headers,
    #[serde(skip_serializing_if = "Option::is_none")]
    retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_timeout: Option<Duration>,
}

impl Provider {
    /// Any server of the Responses API, by the URL that `/responses` is added to, such as `http://localhost:8080/v1`.
    pub fn compatible(url: impl AsRef<str>) -> Self {
        let endpoint = Endpoint { address: Some(Address::new(url.as_ref())), ..Endpoint::default() };
        Self { id: Endpoint::ID.into(), endpoint: Some(endpoint) }
    }

    /// Azure OpenAI, by a resource's endpoint, such as `https://mine.openai.azure.com`. The session's
    /// [`model`](crate::SessionBuilder::model) is a deployment's name.
    ///
    /// A URL with no path gets `/openai/v1`. The key is sent as `api-key`; send an Entra token as a header.
    pub fn azure(url: impl AsRef<str>) -> Self {
        Self::compatible(url).with(|endpoint| endpoint.azure = true)
    }

    /// Ollama at its usual port on Codex's machine. For any other address, use [`compatible`](Self::compatible).
    pub fn ollama() -> Self {
        Self::compatible("http://localhost:11434/v1")
    }

    /// The API key, sent as a bearer token. No other key is ever sent here: not the client's, and not Codex's login.
    pub fn key(self, key: impl AsRef<str>) -> Self {
        self.with(|endpoint| endpoint.key = Some(Secret::trimmed(key.as_ref())))
    }

    /// Adds a header to every request.
    pub fn header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.with(|endpoint| endpoint.headers.set(name.as_ref(), value.as_ref()))
    }

    /// How many times in a row a request that failed is sent again, up to 100. The default is Codex's.
    pub fn retries(self, retries: u32) -> Self {
        self.with(|endpoint| endpoint.retries = Some(retries))
    }

    /// How long a response may be silent before it counts as failed. The default is Codex's.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.with(|endpoint| endpoint.idle_timeout = Some(timeout))
    }

    fn with(mut self, change: impl FnOnce(&mut Endpoint)) -> Self {
        change(self.endpoint.get_or_insert_default());
        self
    }
}

impl<T: Into<String>> From<T> for Provider {
    fn from(id: T) -> Self {
        Self { id: id.into(), endpoint: None }
    }
}

impl Endpoint {
    /// The id of every endpoint, since Codex 0.177 resumes a thread only under the id that it started with.
    pub(crate) const ID: &str = "codex-agent";

    pub(crate) fn forget_secrets(&mut self) {
        self.address.iter_mut().for_each(Address::forget);
        self.key.iter_mut().for_each(Secret::forget);
        self.headers.forget();
    }

    /// Its table in Codex's configuration, or what is wrong with it.
    pub(crate) fn table(&self) -> Result<Value, String> {
        let named = "is one of Codex's configuration, and takes no settings here. Use `Provider::compatible`";
        let (url, query) = self.address.as_ref().ok_or(named)?.reveal()?;
        let url = url.trim_end_matches('/');
        if url.ends_with("/chat/completions") {
            return Err("has the URL of chat completions, and Codex speaks only the Responses API. Give the URL that \
                        `/responses` is added to, if the server has one"
                .into());
        }
        let url = url.strip_suffix("/responses").unwrap_or(url);
        let path = if self.azure && url.matches('/').count() == 2 { "/openai/v1" } else { "" };
        // Codex goes by the name to work around Azure's differences.
        let name = if self.azure { "Azure" } else { Self::ID };
        let mut table = json!({"name": name, "base_url": format!("{url}{path}"), "wire_api": "responses"});

        let key = self.key.as_ref().map(|key| key.for_header("its key")).transpose()?;
        let mut headers = self.headers.reveal()?;
        if let Some(key) = key {
            let header = if self.azure { "api-key" } else { "authorization" };
            if headers.contains_key(header) {
                return Err(format!("has both a key and the header {header:?} that it is sent in. Drop one"));
            } else if self.azure {
                headers.insert(header, key);
            } else {
                table["experimental_bearer_token"] = key.into();
            }
        }
        table["http_headers"] = json!(headers);
        if let Some(query) = query {
            let pairs = query.split('&').filter(|pair| !pair.is_empty());
            let pairs: BTreeMap<_, _> = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
            table["query_params"] = json!(pairs);
        }
        if let Some(retries) = self.retries {
            if retries > MAX_RETRIES {
                return Err(format!("has {retries} retries, and Codex makes at most {MAX_RETRIES}"));
            }
            // Codex has two loops, one inside the other. Only the outer one reports its attempts.
            (table["request_max_retries"], table["stream_max_retries"]) = (0.into(), retries.into());
        }
        if let Some(timeout) = self.idle_timeout {
            table["stream_idle_timeout_ms"] = json!(timeout.as_millis().clamp(1, u32::MAX.into()));
        }
        Ok(table)
    }
}
