//! The threads that Codex has stored.

use std::{
    collections::HashSet,
    future::ready,
    path::{self, Path, PathBuf},
};

use futures::{
    StreamExt, TryFutureExt,
    stream::{self, BoxStream},
};

use super::{Listing, listing::pages};
use crate::{
    Client, Error, ErrorKind, Result,
    protocol::{
        Method, SortDirection, Thread, ThreadArchiveParams, ThreadDeleteParams, ThreadListCwdFilter, ThreadListParams,
        ThreadReadParams, ThreadSetNameParams, ThreadSortKey, ThreadSourceKind, ThreadTurnsListParams,
        ThreadUnarchiveParams, Turn, TurnItemsView,
    },
    rpc::Retry,
    sync::unblock,
    workspace,
};

/// A turn holds its commands' output and its diffs, and a page has to fit in one frame.
const TURNS_PER_PAGE: i64 = 10;

/// Codex loses track of a thread for a moment while it unloads it.
const UNLOADING: Retry = Retry { if_codex_says: " not found", times: 7 };

/// # Stored threads
///
/// A thread is stored once it has had a turn, unless it is ephemeral. An id that names none is
/// [`ErrorKind::ThreadNotFound`].
impl Client {
    /// Describes a listing of the stored threads, of every provider and whichever program started them.
    pub fn threads(&self) -> Threads {
        use ThreadSourceKind::*;
        let mut params = ThreadListParams::new();
        // Left out, each of these is a filter.
        params.model_providers = Some(Vec::new());
        params.source_kinds = Some(vec![Cli, Vscode, Exec, AppServer, Unclassified]);
        // Before 0.177, the other orders have cursors that pass over threads with the same time.
        params.sort_key = Some(ThreadSortKey::RecencyAt);
        Threads { client: self.clone(), params, folder: None }
    }

    /// A thread's name, folder, times and status, without its turns.
    pub async fn thread(&self, thread_id: &str) -> Result<Thread> {
        Ok(self.request(ThreadReadParams::new(thread_id)).await?.thread)
    }

    /// A thread's turns with all their items, oldest first. The thread need not be open.
    ///
    /// A turn that another process is running shows as interrupted. An ephemeral thread has no history to read.
    pub fn history(&self, thread_id: &str) -> Listing<Turn> {
        let mut params = ThreadTurnsListParams::new(thread_id);
        params.items_view = Some(TurnItemsView::Full);
        params.sort_direction = Some(SortDirection::Asc);
        params.limit = Some(TURNS_PER_PAGE);
        let turns = pages(self.clone(), params, |params| &mut params.cursor);
        Listing::new(turns.filter(|turn| ready(!turn.as_ref().is_err_and(Error::says_thread_has_no_turn))))
    }

    /// Gives a thread the name that listings show.
    pub async fn rename_thread(&self, thread_id: &str, name: &str) -> Result<()> {
        self.request(ThreadSetNameParams::new(name, thread_id)).await.map(drop)
    }

    /// Moves a thread to the archive, where it can be read and not resumed.
    ///
    /// Fails with [`ErrorKind::Busy`] while a session of this client has it open.
    pub async fn archive_thread(&self, thread_id: &str) -> Result<()> {
        self.once_free(thread_id, ThreadArchiveParams::new).await
    }

    /// Takes a thread back out of the archive.
    pub async fn unarchive_thread(&self, thread_id: &str) -> Result<()> {
        self.request(ThreadUnarchiveParams::new(thread_id)).await.map(drop)
    }

    /// Deletes a thread for good, with its checkpoints.
    ///
    /// Fails with [`ErrorKind::Busy`] while a session of this client has it open.
    pub async fn delete_thread(&self, thread_id: &str) -> Result<()> {
        self.once_free(thread_id, ThreadDeleteParams::new).await?;
        let (Ok(home), thread_id) = (self.local_home("a checkpoint"), thread_id.to_owned()) else { return Ok(()) };
        unblock(move || workspace::forget_thread(&home, &thread_id)).await
    }

    /// Codex would interrupt the thread's turn and unload it under the session.
    pub(super) async fn once_free<M: Method + 'static>(&self, thread_id: &str, params: fn(String) -> M) -> Result<()> {
        self.connection().wait_until_free(thread_id).await?;
        self.request(params(thread_id.into())).sent(|request| request.retrying(&[UNLOADING])).await.map(drop)
    }
}

/// Which threads to [`list`](Self::list).
#[derive(Clone, Debug)]
#[must_use = "nothing is fetched until `list` is read or awaited"]
pub struct Threads {
    client: Client,
    params: ThreadListParams,
    folder: Option<PathBuf>,
}

impl Threads {
    /// Only those that work in exactly this folder.
    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = Some(folder.as_ref().to_owned());
        self
    }

    /// Only those whose name or first prompt contains this text, in the same case.
    pub fn containing(mut self, text: impl Into<String>) -> Self {
        self.params.search_term = Some(text.into());
        self
    }

    /// The archived ones, in place of the others.
    pub fn archived(mut self) -> Self {
        self.params.archived = Some(true);
        self
    }

    /// Sub-agents' threads too.
    pub fn with_agents(mut self) -> Self {
        self.params.source_kinds.get_or_insert_default().push(ThreadSourceKind::SubAgent);
        self
    }

    /// How many to fetch at a time. Codex's default is 25, and its most is 100.
    pub fn page_size(mut self, threads: u32) -> Self {
        self.params.limit = Some(threads.max(1).into());
        self
    }

    /// Each thread once, the most recently used first, without its turns.
    ///
    /// One that is used while the listing is being read may come at the end.
    pub fn list(self) -> Listing<Thread> {
        Listing::new(self.walk().try_flatten_stream())
    }

    async fn walk(self) -> Result<impl futures::Stream<Item = Result<Thread>>> {
        let Self { client, mut params, folder } = self;
        if let Some(folder) = folder {
            params.cwd = Some(ThreadListCwdFilter::String(folder_for_codex(&client, &folder).await?));
        }
        let pass = || pages(client.clone(), params.clone(), |params| &mut params.cursor);
        let walk = Walk {
            threads: pass(),
            second_pass: Some(pass()),
            is_catching_up: false,
            seen: HashSet::new(),
            newest: None,
        };
        Ok(stream::unfold(walk, |mut walk| async move { Some((walk.next().await?, walk)) }))
    }
}

/// Using a thread moves it to the front, past the cursor, so the front is read again at the end.
struct Walk {
    threads: BoxStream<'static, Result<Thread>>,
    second_pass: Option<BoxStream<'static, Result<Thread>>>,
    is_catching_up: bool,
    seen: HashSet<String>,
    /// When the first thread of the first pass had last been used.
    newest: Option<i64>,
}

impl Walk {
    async fn next(&mut self) -> Option<Result<Thread>> {
        loop {
            let thread = match self.threads.next().await {
                Some(Ok(thread)) => thread,
                Some(Err(error)) => {
                    self.second_pass = None;
                    return Some(Err(error));
                }
                None => {
                    self.threads = self.second_pass.take()?;
                    self.is_catching_up = true;
                    continue;
                }
            };
            let used = thread.recency_at.unwrap_or(thread.updated_at);
            if used < *self.newest.get_or_insert(used) && self.is_catching_up {
                return None;
            }
            if self.seen.insert(thread.id.clone()) {
                return Some(Ok(thread));
            }
        }
    }
}

/// A local folder by its physical path, as sessions name theirs. A remote one is the server's to judge.
pub(super) async fn folder_for_codex(client: &Client, folder: &Path) -> Result<String> {
    let resolved = match client.is_remote() {
        true => Ok(folder.to_owned()),
        // A folder that is gone may still have threads. On Windows the physical form has a prefix that Codex leaves out.
        false => {
            let folder = folder.to_owned();
            unblock(move || {
                folder.canonicalize().ok().filter(|_| cfg!(unix)).map_or_else(|| path::absolute(folder), Ok)
            })
            .await
        }
    };
    resolved.ok().and_then(|folder| folder.into_os_string().into_string().ok()).ok_or_else(|| {
        Error::new(ErrorKind::InvalidInput, format!("{folder:?} can't be sent to Codex. Name a folder, in UTF-8"))
    })
}
