//! The control socket. A connection carries one [`Request`] and then its [`Reply`]s, each as a line of JSON.

mod client;
mod launch;

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

pub(crate) use self::client::{Daemon, Listing, Page, Replies};
use crate::{
    run::{Record, RunId, Task},
    store::Entry,
};

/// Room for the longest prompt that Codex takes, however it is escaped.
pub(crate) const LONGEST_REQUEST: usize = 16 << 20;

/// A request about one run is answered with its record: at once, then every second, and last when the request is done.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Request {
    Info,
    /// Answered like `Info`. The connection stays open until the daemon is gone.
    Stop,
    /// Done when the turn has begun, or failed to.
    Dispatch(Task),
    /// Done like `Dispatch`.
    Resume {
        run_id: RunId,
        new_run: bool,
        task: Task,
    },
    /// Done when the run has settled, or the time is up.
    Wait {
        run_id: RunId,
        timeout_ms: u64,
    },
    /// Done when the record shows it.
    Answer {
        run_id: RunId,
        request: String,
        answer: String,
    },
    /// Done when the run is finished.
    Interrupt {
        run_id: RunId,
    },
    /// Answered with the changes of the run's last turn, and no record.
    Diff {
        run_id: RunId,
    },
    /// Answered with nothing but the end.
    Undo {
        run_id: RunId,
        force: bool,
    },
    /// The number of runs, and then the records of the `newest` (or all) and of every run that is not finished.
    List {
        newest: Option<usize>,
    },
    /// The record, and then the entries.
    Events {
        run_id: RunId,
        since: u64,
        limit: u64,
    },
    /// The live runs and those named, `End`, and from then on each run whose state changes.
    Subscribe {
        also: Vec<RunId>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reply {
    Info(Info),
    Run(Arc<Record>),
    /// How many runs there are.
    Count(usize),
    /// A listing met a record that it can't read, and goes on.
    Unreadable(String),
    Event(Entry),
    Diff(codex_agent::Diff),
    /// Shows a client that waits that the daemon is alive.
    Idle,
    End,
    Refused(String),
}

/// Also the content of `daemon.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Info {
    pub(crate) pid: u32,
    pub(crate) version: String,
    pub(crate) socket_path: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) started_at_ms: u64,
}

/// Whether the other end is this user too.
pub(crate) fn is_own(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}
