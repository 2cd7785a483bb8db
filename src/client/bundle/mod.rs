//! Moves a conversation from one Codex home to another.

mod rollout;

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use self::rollout::{Rollout, Standing};
use super::listing::pages;
use crate::{
    Client, Error, ErrorKind, Result, Session, SessionRef,
    protocol::{
        Thread, ThreadDeleteParams, ThreadListParams, ThreadMetadataGitInfoUpdateParams, ThreadMetadataUpdateParams,
        ThreadSourceKind,
    },
    sync::unblock,
    workspace::cannot,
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
        let (home, keys) = (client.local_home("an export")?, client.pinned().keys().clone());
        let (thread, agents) = (client.thread(self.id()).await?, client.sub_agents(self.id()).await?);
        unblock(move || {
            let missing = || {
                Error::new(ErrorKind::ThreadNotFound, "an ephemeral session, or one with no turn yet, is not stored")
            };
            let mut threads = vec![Rollout::read(&home, &thread)?.ok_or_else(missing)?];
            let mut next = 0;
            while let Some(parent) = threads.get(next) {
                // One that the history does not mention belongs to a turn that was undone.
                let is_its = |agent: &&Thread| {
                    agent.parent_thread_id.as_deref() == Some(parent.id()) && parent.mentions(&agent.id)
                };
                let own = agents.iter().filter(is_its).filter(|agent| agent.id != thread.id);
                threads.extend(
                    own.map(|agent| Rollout::read(&home, agent)).collect::<Result<Vec<_>>>()?.into_iter().flatten(),
                );
                next += 1;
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
    /// If the thread is here already, an older copy is replaced, and the same one is left as it is. After a failure or
    /// a dropped future, import the bundle again.
    ///
    /// # Errors
    ///
    /// - [`ErrorKind::InvalidInput`], [`ErrorKind::Overflow`]: it is no whole bundle, or over 256 MiB. Nothing is written.
    /// - [`ErrorKind::Conflict`]: this home has a newer copy of the thread, or forks that depend on its older one.
    /// - [`ErrorKind::Busy`], [`ErrorKind::ThreadInUse`]: the older copy is open.
    /// - [`ErrorKind::Unsupported`]: Codex's home is not on this machine, or the bundle is of a later version.
    pub async fn import(&self, bundle: &[u8]) -> Result<SessionRef> {
        let home = self.local_home("an import")?;
        let bytes = if bundle.len() > MAX_BYTES { return Err(too_large()) } else { bundle.to_vec() };
        let Bundle { reference, name, threads, .. } = unblock(move || Bundle::parse(&bytes)).await?;
        let mut pairs = Vec::new();
        for incoming in threads {
            let here = self.stored(incoming.id()).await?;
            pairs.push((incoming, here));
        }
        let Staged { drafts, replaces } = unblock(move || Staged::new(&home, pairs)).await?;
        if replaces {
            self.once_free(reference.thread_id(), ThreadDeleteParams::new).await.map_err(|error| {
                match error.codex_says("forked history") {
                    true => {
                        conflict(reference.thread_id(), "an older copy that forks depend on. Delete those forks first")
                    }
                    false => error,
                }
            })?;
        }
        // The conversation goes last, so that it is never there without its sub-agents.
        for Draft { id, file, place } in drafts.into_iter().rev() {
            unblock(move || file.persist_noclobber(&place).map_err(|error| cannot("write", &place)(error.error)))
                .await?;
            self.index(&id).await?;
        }
        if let Some(name) = name.filter(|name| !name.trim().is_empty()) {
            self.rename_thread(reference.thread_id(), &name).await?;
        }
        Ok(reference.portable())
    }

    async fn stored(&self, thread_id: &str) -> Result<Option<Thread>> {
        match self.thread(thread_id).await {
            Err(error) if error.kind() == ErrorKind::ThreadNotFound => Ok(None),
            thread => thread.map(Some),
        }
    }

    /// Codex finds a sub-agent only through its database, which it fills from the thread's file on any update.
    async fn index(&self, thread_id: &str) -> Result<()> {
        let mut unchanged = ThreadMetadataGitInfoUpdateParams::new();
        unchanged.origin_url = Some(None);
        let mut params = ThreadMetadataUpdateParams::new(thread_id);
        params.git_info = Some(unchanged);
        self.request(params).await.map(drop)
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

/// The files to add, written out under names that Codex passes over.
struct Staged {
    drafts: Vec<Draft>,
    /// Whether an older copy of the conversation has to go first. Codex deletes its sub-agents with it.
    replaces: bool,
}

struct Draft {
    id: String,
    file: TempPath,
    place: PathBuf,
}

impl Staged {
    fn new(home: &Path, pairs: Vec<(Rollout, Option<Thread>)>) -> Result<Self> {
        let mut standings = Vec::new();
        for (incoming, here) in &pairs {
            let here = here.as_ref().map(|thread| Rollout::read(home, thread)).transpose()?.flatten();
            let standing = here.map(|here| here.standing_beside(incoming));
            if standing == Some(Standing::Newer) {
                return Err(conflict(
                    incoming.id(),
                    "a newer copy. To go back to the bundle's, delete that thread first",
                ));
            }
            standings.push(standing);
        }
        let replaces = standings.contains(&Some(Standing::Older));
        let needed = pairs.iter().zip(standings).filter(|(_, standing)| replaces || standing.is_none());
        Ok(Self { drafts: needed.map(|((thread, _), _)| Draft::write(home, thread)).collect::<Result<_>>()?, replaces })
    }
}

impl Draft {
    fn write(home: &Path, thread: &Rollout) -> Result<Self> {
        let place = thread.place(home);
        let write = || {
            let folder = place.parent().unwrap_or(home);
            let mut file = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder))?;
            file.write_all(thread.text().as_bytes())?;
            file.as_file().sync_data().map(|()| file.into_temp_path())
        };
        Ok(Self { id: thread.id().to_owned(), file: write().map_err(cannot("write", &place))?, place })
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

fn conflict(thread_id: &str, what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("the thread {thread_id} was not imported: this home has {what}"))
}
