//! Puts a bundle's threads into a home: all of them, or none.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use tempfile::{NamedTempFile, TempPath};

use super::{
    Bundle,
    rollout::{Reader, Rollout, Standing},
};
use crate::{
    Client, Error, ErrorKind, Result,
    protocol::{Thread, ThreadDeleteParams, ThreadMetadataGitInfoUpdateParams, ThreadMetadataUpdateParams},
    sync::unblock,
    workspace::cannot,
};

pub(super) async fn import(client: Client, home: PathBuf, bundle: Bundle) -> Result<()> {
    let Bundle { reference, name, threads, .. } = bundle;
    let (id, mut here) = (reference.thread_id(), Vec::new());
    for thread in &threads {
        here.extend(stored(&client, thread.id()).await?);
    }
    let old_name = here.first().filter(|thread| thread.id == id).map(|thread| thread.name.clone());
    if old_name.is_some() && client.is_experimental() {
        let known: HashSet<_> = threads.iter().map(Rollout::id).collect();
        here.extend(client.sub_agents(id).await?.into_iter().filter(|agent| !known.contains(&*agent.id)));
    }
    let Staged { drafts, backups } = unblock(move || Staged::new(&home, &threads, &here)).await?;

    let mut added = Vec::new();
    let replace = async {
        if !backups.is_empty() {
            client.once_free(id, ThreadDeleteParams::new).await.map_err(|error| {
                match error.codex_says("forked history") {
                    true => conflict(id, "an older copy that forks depend on. Delete those forks first"),
                    false => error,
                }
            })?;
        }
        // The conversation goes last, so that it is never there without its sub-agents.
        for draft in drafts.into_iter().rev() {
            let (id, place) = draft.persist().await?;
            added.push((id.clone(), place));
            index(&client, &id).await?;
        }
        rename(&client, id, name).await
    };
    let Err(error) = replace.await else { return Ok(()) };

    // Each step is tried whatever became of the others: the files alone let Codex find the thread again.
    for (id, place) in added {
        _ = client.once_free(&id, ThreadDeleteParams::new).await;
        _ = unblock(move || fs::remove_file(place)).await;
    }
    for Backup { draft, original } in backups.into_iter().rev() {
        if !unblock(move || original.exists()).await
            && let Ok((restored, _)) = draft.persist().await
        {
            _ = index(&client, &restored).await;
            _ = rename(&client, id, old_name.clone().flatten().filter(|_| restored == id)).await;
        }
    }
    Err(error)
}

async fn stored(client: &Client, thread_id: &str) -> Result<Option<Thread>> {
    match client.thread(thread_id).await {
        Err(error) if error.kind() == ErrorKind::ThreadNotFound => Ok(None),
        thread => thread.map(Some),
    }
}

/// Codex finds a sub-agent only through its database, which it fills from the thread's file on any update.
async fn index(client: &Client, thread_id: &str) -> Result<()> {
    let mut unchanged = ThreadMetadataGitInfoUpdateParams::new();
    unchanged.origin_url = Some(None);
    let mut params = ThreadMetadataUpdateParams::new(thread_id);
    params.git_info = Some(unchanged);
    client.request(params).await.map(drop)
}

async fn rename(client: &Client, thread_id: &str, name: Option<String>) -> Result<()> {
    let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(()) };
    client.rename_thread(thread_id, &name).await
}

struct Staged {
    drafts: Vec<Draft>,
    /// The older copy of the conversation, if one has to go first, and the sub-agents that Codex deletes with it.
    backups: Vec<Backup>,
}

/// A thread, written out under a name that Codex passes over.
struct Draft {
    id: String,
    file: TempPath,
    place: PathBuf,
}

struct Backup {
    draft: Draft,
    original: PathBuf,
}

impl Staged {
    fn new(home: &Path, incoming: &[Rollout], here: &[Thread]) -> Result<Self> {
        let (mut reader, mut old) = (Reader::new(home), Vec::new());
        for thread in here {
            old.extend(reader.read(thread)?.zip(thread.path.as_ref().map(PathBuf::from)));
        }
        let mut unmatched: HashMap<_, _> = old.iter().map(|(thread, _)| (thread.id(), thread)).collect();
        let (mut missing, mut replaces) = (Vec::new(), false);
        for thread in incoming {
            match unmatched.remove(thread.id()).map(|here| here.standing_beside(thread)) {
                None => missing.push(thread),
                Some(Standing::Same) => {}
                Some(Standing::Older) => replaces = true,
                Some(Standing::Apart) => {
                    let what =
                        "a copy with turns or undos that the bundle lacks. To have the bundle's, delete it first";
                    return Err(conflict(thread.id(), what));
                }
            }
        }
        let write = |threads: Vec<&Rollout>| {
            threads.into_iter().map(|thread| Draft::write(home, thread)).collect::<Result<_>>()
        };
        if !replaces {
            return Ok(Self { drafts: write(missing)?, backups: Vec::new() });
        }
        let back_up = |(thread, original): &(_, PathBuf)| {
            Ok(Backup { draft: Draft::write(home, thread)?, original: original.clone() })
        };
        let drafts = write(incoming.iter().chain(unmatched.into_values()).collect())?;
        Ok(Self { drafts, backups: old.iter().map(back_up).collect::<Result<_>>()? })
    }
}

impl Draft {
    fn write(home: &Path, thread: &Rollout) -> Result<Self> {
        let place = thread.place(home);
        let write = || {
            let folder = place.parent().unwrap_or(home);
            let mut file = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder))?;
            file.write_all(thread.text().as_bytes())?;
            file.as_file().sync_data().map(|()| file.into_temp_path())
        };
        Ok(Self { id: thread.id().to_owned(), file: write().map_err(cannot("write", &place))?, place })
    }

    /// Puts it where Codex looks, and gives its id and that place.
    async fn persist(self) -> Result<(String, PathBuf)> {
        let Self { id, file, place } = self;
        unblock(move || {
            file.persist_noclobber(&place).map_err(|error| cannot("write", &place)(error.error))?;
            Ok((id, place))
        })
        .await
    }
}

fn conflict(thread_id: &str, what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("the thread {thread_id} was not imported: this home has {what}"))
}
