//! The daemon as its clients see it.

use std::{cmp::Reverse, path::PathBuf, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::UnixStream,
    time::{Instant, timeout},
};

use super::{Info, LONGEST_REQUEST, Reply, Request, is_own};
use crate::{
    exit::{Failure, Result},
    run::{Record, RunId},
    store::Entry,
};

/// A daemon that is alive says something far more often.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A daemon that is alive says something every second to a client that waits, but may be a little late.
const SHORTEST_SILENCE: Duration = Duration::from_secs(3);
/// Stopping waits for Codex to end each turn.
const LONGEST_STOP: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub(crate) struct Daemon {
    pub(crate) socket: PathBuf,
    /// When the caller wants its answer. From then on, only the shortest silence is borne.
    deadline: Option<Instant>,
    longest_silence: Duration,
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Newest first.
    pub(crate) records: Vec<Arc<Record>>,
    pub(crate) unreadable: Vec<String>,
    /// All runs, listed or not.
    pub(crate) count: usize,
}

/// A part of a run's log.
pub(crate) struct Page {
    pub(crate) entries: Vec<Entry>,
    /// Why the log is not the whole story.
    pub(crate) hole: Option<String>,
}

impl Daemon {
    pub(crate) fn new(socket: PathBuf) -> Self {
        Self { socket, deadline: None, longest_silence: LONGEST_SILENCE }
    }

    /// This daemon, for a caller that has only `limit` from now.
    pub(crate) fn within(&self, limit: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(limit), ..self.clone() }
    }

    /// This daemon, for a caller that takes a silence of `limit` for an outage.
    pub(crate) fn silent_for_at_most(&self, limit: Duration) -> Self {
        Self { longest_silence: limit.min(LONGEST_SILENCE), ..self.clone() }
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn silence_borne(&self) -> Duration {
        self.longest_silence.min(self.time_left()).max(SHORTEST_SILENCE)
    }

    pub(crate) async fn send(&self, request: &Request) -> Result<Replies> {
        let line = serde_json::to_string(request).map_err(Failure::refused)? + "\n";
        if line.len() > LONGEST_REQUEST {
            return Err(Failure::refused("the request is over 16 MiB; put long text in a file, and name the file"));
        }
        let socket = &self.socket;
        let mut stream = UnixStream::connect(socket).await.map_err(|error| {
            Failure::unreachable(format!("no daemon at {socket:?}: {error}; `codex-bridge daemon start` starts one"))
        })?;
        if !is_own(&stream) {
            return Err(Failure::refused(format!("{socket:?} is another user's; set CODEX_BRIDGE_SOCKET")));
        }
        // If this fails, reading tells why: a refusal, a lost connection or silence.
        _ = timeout(self.silence_borne(), stream.write_all(line.as_bytes())).await;
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
        Ok(Replies { lines: BufReader::new(stream).lines(), daemon: self.clone(), pid })
    }

    pub(crate) async fn info(&self) -> Result<Info> {
        self.send(&Request::Info).await?.info().await
    }

    /// Returns once the daemon has exited.
    pub(crate) async fn stop(&self) -> Result<Info> {
        let mut replies = self.send(&Request::Stop).await?;
        let info = replies.info().await?;
        match timeout(LONGEST_STOP, replies.lines.next_line()).await {
            Ok(_) => Ok(info),
            Err(_) => Err(Failure::unreachable(format!("the daemon, process {}, is still stopping", info.pid))),
        }
    }

    /// The record as it is when a request about one run is done.
    pub(crate) async fn run(&self, request: &Request) -> Result<Arc<Record>> {
        self.send(request).await?.last_run(|_| {}).await
    }

    /// Sends a dispatch or a resume, and returns as soon as the run has an id.
    pub(crate) async fn admit(&self, request: &Request) -> Result<RunId> {
        // The run starts even if the caller gives up, so a slow disk must not cost the caller its id.
        Ok(Self::new(self.socket.clone()).send(request).await?.next_run().await?.run_id.clone())
    }

    /// Waits until the run has settled, or the time is up. Shows each record to `observe`, and returns the last.
    pub(crate) async fn wait(&self, run_id: RunId, observe: impl FnMut(&Record)) -> Result<Arc<Record>> {
        let timeout_ms = self.time_left().as_millis().try_into().unwrap_or(u64::MAX);
        self.send(&Request::Wait { run_id, timeout_ms }).await?.last_run(observe).await
    }

    /// As [`run`](Self::run), but if the time is up first, gives the latest record and `false`.
    pub(crate) async fn run_in_time(&self, request: &Request) -> Result<(Arc<Record>, bool)> {
        let mut replies = self.send(request).await?;
        let mut latest = replies.next_run().await?;
        let followed = async {
            while let Some(reply) = replies.next().await? {
                let Reply::Run(record) = reply else { return Err(mismatch()) };
                latest = record;
            }
            Ok(())
        };
        let is_done = timeout(self.time_left(), followed).await.ok().transpose()?.is_some();
        Ok((latest, is_done))
    }

    /// Gives up on a request when the caller's time is up. The daemon goes on with it.
    pub(crate) async fn in_time<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let late =
            "the daemon is still at work on this, and will finish it; the run's events tell when an undo is done";
        timeout(self.time_left(), request).await.map_err(|_| Failure::refused(late))?
    }

    pub(crate) async fn diff(&self, run_id: RunId) -> Result<codex_agent::Diff> {
        match self.send(&Request::Diff { run_id }).await?.next().await? {
            Some(Reply::Diff(diff)) => Ok(diff),
            _ => Err(mismatch()),
        }
    }

    pub(crate) async fn undo(&self, run_id: RunId, force: bool) -> Result<()> {
        self.send(&Request::Undo { run_id, force }).await?.next().await?.map_or(Ok(()), |_| Err(mismatch()))
    }

    pub(crate) async fn list(&self, newest: Option<usize>) -> Result<Listing> {
        let mut listing = self.send(&Request::List { newest }).await?.listing().await?;
        listing.records.sort_by_cached_key(|record| Reverse((record.created_at_ms, record.run_id.clone())));
        Ok(listing)
    }

    pub(crate) async fn events(&self, run_id: RunId, since: u64, limit: u64) -> Result<Page> {
        let mut replies = self.send(&Request::Events { run_id, since, limit }).await?;
        let (record, mut entries) = (replies.next_run().await?, Vec::new());
        while let Some(reply) = replies.next().await? {
            let Reply::Event(entry) = reply else { return Err(mismatch()) };
            entries.push(entry);
        }
        let is_short = (entries.len() as u64) < limit.min(record.event_count.saturating_sub(since));
        let short = is_short.then(|| format!("the event log has fewer than its {} lines", record.event_count));
        Ok(Page { entries, hole: short.or_else(|| record.store_error.clone()) })
    }

    /// The live runs and those in `also`, and then every change of state since.
    pub(crate) async fn subscribe(&self, also: Vec<RunId>) -> Result<(Vec<Arc<Record>>, Replies)> {
        let mut replies = self.send(&Request::Subscribe { also }).await?;
        Ok((replies.listing().await?.records, replies))
    }
}

pub(crate) struct Replies {
    lines: Lines<BufReader<UnixStream>>,
    daemon: Daemon,
    pid: Option<i32>,
}

impl Replies {
    pub(crate) async fn next_run(&mut self) -> Result<Arc<Record>> {
        match self.next().await? {
            Some(Reply::Run(record)) => Ok(record),
            _ => Err(mismatch()),
        }
    }

    async fn last_run(mut self, mut observe: impl FnMut(&Record)) -> Result<Arc<Record>> {
        let mut last = None;
        while let Some(reply) = self.next().await? {
            let Reply::Run(record) = reply else { return Err(mismatch()) };
            observe(last.insert(record));
        }
        last.ok_or_else(mismatch)
    }

    async fn info(&mut self) -> Result<Info> {
        match self.next().await? {
            Some(Reply::Info(info)) => Ok(info),
            _ => Err(mismatch()),
        }
    }

    async fn listing(&mut self) -> Result<Listing> {
        let mut listing = Listing::default();
        while let Some(reply) = self.next().await? {
            match reply {
                Reply::Run(record) => listing.records.push(record),
                Reply::Count(count) => listing.count = count,
                Reply::Unreadable(reason) => listing.unreadable.push(reason),
                _ => return Err(mismatch()),
            }
        }
        Ok(listing)
    }

    /// `None` at [`Reply::End`].
    async fn next(&mut self) -> Result<Option<Reply>> {
        let lost = || Failure::unreachable("the daemon closed the connection; see daemon.log in its home");
        loop {
            let borne = self.daemon.silence_borne();
            let line = timeout(borne, self.lines.next_line()).await.map_err(|_| silent(self.pid, borne))?;
            match serde_json::from_str(&line.ok().flatten().ok_or_else(lost)?) {
                Ok(Reply::Idle) => {}
                Ok(Reply::End) => return Ok(None),
                Ok(Reply::Refused(reason)) => return Err(Failure::refused(reason)),
                Ok(reply) => return Ok(Some(reply)),
                Err(error) if error.is_eof() => return Err(lost()),
                Err(_) => return Err(mismatch()),
            }
        }
    }
}

fn silent(pid: Option<i32>, silence: Duration) -> Failure {
    let process = pid.map(|pid| format!(", process {pid},")).unwrap_or_default();
    let message = format!(
        "the daemon{process} has been silent for {} ms; if it is suspended, continue it, and if it hangs, kill it",
        silence.as_millis()
    );
    Failure { silence: Some(silence), ..Failure::unreachable(message) }
}

fn mismatch() -> Failure {
    Failure::refused("the daemon's reply makes no sense; if another release started it, stop it with that release")
}
