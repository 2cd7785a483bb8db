//! The object store, which holds all that is large. Each write has a new key, so nothing is ever replaced.
//!
//! ```text
//! <id>/<uuid>/prompt.txt            written by `submit`
//! <id>/<uuid>/report.json           these three by an attempt that finished its turn
//!             conversation.json
//!             changes.patch
//! ```

use std::{env, fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use codex_agent::event::Usage;
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem, path::Path,
    prefix::PrefixStore,
};
use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

use crate::input::Id;

const VARIABLE: &str = "CODEX_FLEET_STORE";
const VERSION: u32 = 1;

const PROMPT: &str = "prompt.txt";
const REPORT: &str = "report.json";
const CONVERSATION: &str = "conversation.json";
const PATCH: &str = "changes.patch";

/// Names a prompt, or the state after a turn, among a conversation's objects.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Key(Uuid);

/// All that the next turn starts from.
pub struct State {
    pub report: Report,
    /// From `Session::export`.
    pub bundle: Vec<u8>,
    /// Every turn's changes so far, against the base commit.
    pub patch: String,
}

/// What a turn did.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub text: String,
    pub usage: Usage,
    /// Of this turn and the completed ones before it.
    pub total_usage: Usage,
    /// Those that the model asked in passing, or that nobody answered.
    pub questions: Vec<String>,
    pub denied: Vec<String>,
    pub warnings: Vec<String>,
    /// The commit that the conversation started from.
    pub base: String,
    /// Codex's id for the conversation.
    pub thread: Uuid,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// An object that another machine wrote is not in this one's store.
#[derive(Debug)]
pub struct Missing;

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "part of the conversation is not in the store. Give every worker and command the same {VARIABLE}")
    }
}

pub struct Store {
    objects: Box<dyn ObjectStore>,
    folder: Option<PathBuf>,
}

impl Store {
    /// The store that the environment names.
    pub fn open() -> Result<Self> {
        let setting = env::var_os(VARIABLE).unwrap_or_default();
        let setting = setting.to_str().with_context(|| format!("{VARIABLE} is not Unicode"))?.trim();
        if setting.is_empty() {
            return Self::in_folder(data_folder()?.join("store"));
        }
        match Url::parse(setting) {
            Ok(url) if url.scheme() == "s3" => Self::in_bucket(&url),
            Ok(url)
                if let Ok(folder) = url.to_file_path()
                    && url.scheme() == "file" =>
            {
                Self::in_folder(folder)
            }
            Err(_) if setting.starts_with('/') => Self::in_folder(setting.into()),
            _ => bail!("{VARIABLE} must be file:///FOLDER or s3://BUCKET/PREFIX"),
        }
    }

    fn in_folder(folder: PathBuf) -> Result<Self> {
        make_private_folder(&folder)?;
        // Temporal is about to name these files, so they must outlive a power cut.
        let objects = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
        Ok(Self { objects: Box::new(objects), folder: Some(folder) })
    }

    fn in_bucket(url: &Url) -> Result<Self> {
        // The client has no TLS until it is told whose to use.
        #[expect(deprecated, reason = "Temporal's client uses ring too, and AWS-LC takes minutes to compile")]
        let _already_told = rustls::crypto::ring::default_provider().install_default();
        // The default would keep a person waiting for three minutes. A worker's attempt is retried anyway.
        let retry = RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(15), ..RetryConfig::default() };
        let bucket = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry).build();
        let bucket = bucket.with_context(|| format!("{VARIABLE} or an AWS_ variable is wrong"))?;
        Ok(Self { objects: Box::new(PrefixStore::new(bucket, Path::from_url_path(url.path())?)), folder: None })
    }

    /// Where it is, if it is on this machine.
    pub fn folder(&self) -> Option<&std::path::Path> {
        self.folder.as_deref()
    }

    pub async fn put_prompt(&self, id: &Id, prompt: String) -> Result<Key> {
        let key = Key(Uuid::new_v4());
        self.put(id, key, PROMPT, prompt.into()).await?;
        Ok(key)
    }

    pub async fn prompt(&self, id: &Id, key: Key) -> Result<String> {
        self.text(id, key, PROMPT).await
    }

    pub async fn put_state(&self, id: &Id, state: State) -> Result<Key> {
        let key = Key(Uuid::new_v4());
        let report = serde_json::to_vec(&Versioned { version: VERSION, contents: state.report })?;
        tokio::try_join!(
            self.put(id, key, REPORT, report),
            self.put(id, key, CONVERSATION, state.bundle),
            self.put(id, key, PATCH, state.patch.into())
        )?;
        Ok(key)
    }

    pub async fn state(&self, id: &Id, key: Key) -> Result<State> {
        let (report, bundle, patch) =
            tokio::try_join!(self.report(id, key), self.get(id, key, CONVERSATION), self.patch(id, key))?;
        Ok(State { report, bundle, patch })
    }

    pub async fn report(&self, id: &Id, key: Key) -> Result<Report> {
        let (bytes, damaged) = (self.get(id, key, REPORT).await?, || format!("{} is damaged", path(id, key, REPORT)));
        let Versioned { version, contents: () } = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(version == VERSION, "the conversation is stored in format {version}. Upgrade codex-fleet");
        serde_json::from_slice(&bytes).with_context(damaged)
    }

    pub async fn patch(&self, id: &Id, key: Key) -> Result<String> {
        self.text(id, key, PATCH).await
    }

    async fn put(&self, id: &Id, key: Key, name: &str, bytes: Vec<u8>) -> Result<()> {
        let put = self.objects.put(&path(id, key, name), bytes.into()).await;
        put.map(drop).with_context(|| format!("can't write to the store that {VARIABLE} names"))
    }

    async fn get(&self, id: &Id, key: Key, name: &str) -> Result<Vec<u8>> {
        match async { self.objects.get(&path(id, key, name)).await?.bytes().await }.await {
            Ok(bytes) => Ok(bytes.into()),
            Err(error @ object_store::Error::NotFound { .. }) => Err(error).context(Missing),
            Err(error) => Err(error).with_context(|| format!("can't read from the store that {VARIABLE} names")),
        }
    }

    async fn text(&self, id: &Id, key: Key, name: &str) -> Result<String> {
        String::from_utf8(self.get(id, key, name).await?).with_context(|| format!("{} is damaged", path(id, key, name)))
    }
}

fn path(id: &Id, key: Key, name: &str) -> Path {
    Path::from_iter([id.as_str(), &key.0.to_string(), name])
}

/// Where a fleet of one machine keeps its store and its server's database.
pub fn data_folder() -> Result<PathBuf> {
    let named = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = named.or_else(|| Some(env::home_dir()?.join(".local/share")));
    Ok(folder.context("there is no home folder. Set HOME")?.join("codex-fleet"))
}

pub fn make_private_folder(folder: &std::path::Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(|| format!("can't make {folder:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_state_of_version_1_opens() {
        let store = Store::in_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-1").into()).unwrap();
        let (id, key) = ("job".parse().unwrap(), Key(Uuid::from_u128(1)));
        let report = store.report(&id, key).await.unwrap();
        assert_eq!((report.text.as_str(), report.base.len()), ("Done.", 40));
        assert!(report.total_usage.total_tokens > report.usage.total_tokens);
        assert!(store.patch(&id, key).await.unwrap().ends_with("+one\n+two\n"));
    }
}
