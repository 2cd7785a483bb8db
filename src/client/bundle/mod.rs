//! Moves a conversation from one Codex home to another.

mod import;
mod rollout;

use std::{collections::HashSet, path::PathBuf};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use self::rollout::{Reader, Rollout};
use super::listing::pages;
use crate::{
    Client, Error, ErrorKind, Result, Session, SessionRef,
    protocol::{Thread, ThreadListParams, ThreadSourceKind},
    sync::unblock,
    transport::Keys,
};

const FORMAT: &str = "codex-agent bundle";
const VERSION: u64 = 1;
const MAX_BYTES: usize = 256 << 20;
const MAX_THREADS: usize = 10_000;

/// The stored form, in JSON. Names and meanings are fixed. It has no paths: where a thread goes follows from its id.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bundle {
    format: String,
    version: u64,
    reference: SessionRef,
    name: Option<String>,
    /// The conversation first, and then its sub-agents, each after its parent.
    threads: Vec<Rollout>,
}

impl Session {
    /// Packs the conversation, with its name and its sub-agents, for [`Client::import`] on another Codex home.
    ///
    /// The bundle has the history as the model sees it now: a fork's includes its parent's, and what was undone is not
    /// in it. It has no login, no config override, none of the keys that Codex was configured with, and no file of the
    /// workspace. It does have whatever commands printed. During a run, it has the turn as far as it has got.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::ThreadNotFound`]: the session is ephemeral, or has had no turn.
    /// - [`ErrorKind::Overflow`]: the bundle would be over 256 MiB.
    /// - [`ErrorKind::Unsupported`]: Codex's home is not on this machine, or the experimental API is off.
    pub async fn export(&self) -> Result<Vec<u8>> {
        let (client, reference) = (self.client(), self.reference().portable());
        let home = client.local_home("an export")?;
        let keys = Keys::default();
        keys.add_all(client.pinned().keys());
        client.connection().with(|engine| engine.keys_of(self.id())).iter().for_each(|own| keys.add_all(own));
        let (thread, agents) = (client.thread(self.id()).await?, client.sub_agents(self.id()).await?);
        unblock(move || {
            let mut threads = Reader::new(&home).read_with_agents(&thread, &agents)?;
            if threads.is_empty() {
                let message = "an ephemeral session, or one with no turn yet, is not stored";
                return Err(Error::new(ErrorKind::ThreadNotFound, message));
            }
            threads.iter_mut().for_each(|thread| thread.mask(&keys));
            let bundle = Bundle { format: FORMAT.into(), version: VERSION, reference, name: thread.name, threads };
            let bytes = serde_json::to_vec(&bundle).map_err(|error| refused(&error))?;
            if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
        })
        .await
    }
}

impl Client {
    /// Stores a conversation from [`Session::export`] in this Codex's home, and gives the reference to
    /// [`resume`](Self::resume) it by. Name the folder that it works in here with [`cwd`](crate::SessionBuilder::cwd).
    ///
    /// A bundle grants nothing. The reference has the model, the instructions, the tools and what is hidden, and an
    /// isolated session stays isolated. Name the sandbox, the network, other folders, variables and config overrides
    /// again. Codex lists the thread's [`history`](Self::history) once it has been resumed.
    ///
    /// If the thread is here already, a copy that the bundle went on from is replaced, and the same one is left as it
    /// is. A failure leaves the home's copy in place. Once polled, it goes on to its end even if the future is dropped.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidInput`], [`ErrorKind::Overflow`]: it is no whole bundle, or over 256 MiB. Nothing is written.
    /// - [`ErrorKind::Conflict`]: this home's copy has turns or undos that the bundle lacks, or forks that depend on it.
    /// - [`ErrorKind::Busy`], [`ErrorKind::ThreadInUse`]: the older copy is open.
    /// - [`ErrorKind::Unsupported`]: Codex's home is not on this machine, or the bundle is of a later version.
    pub async fn import(&self, bundle: &[u8]) -> Result<SessionRef> {
        let home = self.local_home("an import")?;
        let bytes = if bundle.len() > MAX_BYTES { return Err(too_large()) } else { bundle.to_vec() };
        let bundle = unblock(move || Bundle::parse(&bytes)).await?;
        let reference = bundle.reference.clone().portable();
        let cut_short =
            |error| Error::new(ErrorKind::Closed, format!("the import was cut short: {error}")).with_source(error);
        tokio::spawn(import::import(self.clone(), home, bundle)).await.map_err(cut_short)?.map(|()| reference)
    }

    /// The thread's sub-agents, however deep. No other listing has those that were given no prompt.
    pub(crate) async fn sub_agents(&self, thread_id: &str) -> Result<Vec<Thread>> {
        if !self.is_experimental() {
            let message = "finding a thread's sub-agents needs the experimental API, so leave `ClientBuilder::experimental_api` on";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut params = ThreadListParams::new();
        params.model_providers = Some(Vec::new());
        params.source_kinds = Some(vec![ThreadSourceKind::SubAgent]);
        params.ancestor_thread_id = Some(thread_id.to_owned());
        params.limit = Some(100);
        pages(self.clone(), params, |params| &mut params.cursor).try_collect().await
    }

    /// Codex's home, for `what` needs to read and write there.
    pub(crate) fn local_home(&self, what: &str) -> Result<PathBuf> {
        let home = &self.server().codex_home;
        if self.is_remote() || !home.is_dir() {
            let message = format!(
                "{what} needs Codex's home {home:?} on this machine. Use a local Codex, or in a test \
                 `FakeCodex::with_files`"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(home.clone())
    }
}

impl Bundle {
    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Label {
            format: String,
            version: u64,
        }

        let Label { format, version } = serde_json::from_slice(bytes).map_err(|error| refused(&error))?;
        if format != FORMAT {
            return Err(refused(&"it is of another format"));
        } else if version != VERSION {
            let message = format!("this release can't read a bundle of version {version}; upgrade codex-agent");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let bundle: Self = serde_json::from_slice(bytes).map_err(|error| refused(&error))?;
        let mut ids = HashSet::new();
        let belongs = |(index, thread): (usize, &Rollout)| {
            let has_its_place = match index {
                0 => thread.id() == bundle.reference.thread_id(),
                _ => thread.parent().is_some_and(|parent| ids.contains(parent)),
            };
            has_its_place && ids.insert(thread.id().to_owned())
        };
        match (1..=MAX_THREADS).contains(&bundle.threads.len()) && bundle.threads.iter().enumerate().all(belongs) {
            true => Ok(bundle),
            false => Err(refused(&"its threads are not one conversation and its sub-agents")),
        }
    }
}

fn refused(why: &dyn std::fmt::Display) -> Error {
    let why = crate::policy::printable(&format!("{why:.300}", why = why.to_string()));
    Error::new(ErrorKind::InvalidInput, format!("this is not a whole bundle: {why}. Export the session again"))
}

fn too_large() -> Error {
    let limit = MAX_BYTES >> 20;
    Error::new(ErrorKind::Overflow, format!("a bundle holds at most {limit} MiB. Fork the thread at an earlier turn"))
}
