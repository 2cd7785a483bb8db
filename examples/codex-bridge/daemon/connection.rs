//! Serves one client. Nothing that a run does ever waits for this.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::{OwnedSemaphorePermit, oneshot},
    time::{Instant, sleep, timeout},
};

use super::{Shared, blocking, changes, runs::Watched, worker::Order};
use crate::{
    control::{LONGEST_REQUEST, Reply, Request},
    exit::{Exit, Failure, Result},
    run::{Record, RunId, State},
};

/// How long a client may take to send its request, or to make room for a reply.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const BYTES_PER_WRITE: usize = 64 << 10;

pub(super) struct Connection {
    stream: UnixStream,
    shared: Arc<Shared>,
}

impl Connection {
    pub(super) fn new(stream: UnixStream, shared: Arc<Shared>) -> Self {
        Self { stream, shared }
    }

    pub(super) async fn serve(mut self, place: Option<OwnedSemaphorePermit>) {
        let served = match place {
            Some(_) => self.answer().await,
            None => Err(Failure::refused("the daemon has too many clients; close some watchers")),
        };
        _ = match served {
            Ok(()) => self.send(Reply::End).await,
            Err(Failure { exit: Exit::Refused, message, .. }) => self.send(Reply::Refused(message)).await,
            Err(_) => Ok(()),
        };
    }

    async fn answer(&mut self) -> Result<()> {
        let runs = self.shared.runs.clone();
        let has_begun = |record: &Record| record.state != State::Starting;
        match self.receive().await? {
            Request::Info => self.send(Reply::Info(self.shared.info.clone())).await,
            Request::Stop => {
                _ = self.send(Reply::Info(self.shared.info.clone())).await;
                self.shared.stop.notify_one();
                pending().await
            }
            Request::Dispatch(task) => {
                let run = runs.on_disk(|runs| runs.dispatch(task)).await?;
                self.follow(run, Duration::MAX, has_begun).await
            }
            Request::Resume { run_id, new_run, task } => {
                let run = runs.on_disk(move |runs| runs.resume(&run_id, new_run, task)).await?;
                self.follow(run, Duration::MAX, has_begun).await
            }
            Request::Wait { run_id, timeout_ms } => {
                let run = runs.watch(run_id).await?;
                self.follow(run, Duration::from_millis(timeout_ms), |record| record.state.is_settled()).await
            }
            Request::Answer { run_id, request, answer } => self.pass_answer(run_id, request, answer).await,
            Request::Interrupt { run_id } => {
                let run = runs.watch(run_id.clone()).await?;
                runs.order(&run_id, Order::Interrupt);
                self.follow(run, Duration::MAX, |record| record.state.is_finished()).await
            }
            Request::Diff { run_id } => {
                let diff = self.meanwhile_idle(changes::diff(runs, run_id)).await?;
                self.send(Reply::Diff(diff)).await
            }
            Request::Undo { run_id, force } => self.meanwhile_idle(changes::undo(runs, run_id, force)).await,
            Request::List { newest } => {
                let (count, ids) = runs.on_disk(move |runs| runs.ids(newest)).await?;
                self.send(Reply::Count(count)).await?;
                self.send_records(ids).await
            }
            Request::Events { run_id, since, limit } => self.send_events(run_id, since, limit).await,
            Request::Subscribe { also } => self.send_changes(also).await,
        }
    }

    /// Sends the record until it is `done`, or `limit` has passed.
    async fn follow(&mut self, mut run: Watched, limit: Duration, done: impl Fn(&Record) -> bool) -> Result<()> {
        let (started, mut is_last) = (Instant::now(), false);
        let mut record = run.borrow().clone();
        loop {
            let left = limit.saturating_sub(started.elapsed());
            is_last |= done(&record) || left.is_zero();
            self.send(Reply::Run(record)).await?;
            if is_last {
                return Ok(());
            }
            let reached = async { run.wait_for(|record| done(record)).await.map(|record| record.clone()) };
            (record, is_last) = match timeout(left.min(PROGRESS_EVERY), reached).await {
                Ok(Ok(record)) => (record, true),
                Ok(Err(_worker_gone)) => (run.borrow().clone(), true),
                Err(_elapsed) => (run.borrow().clone(), false),
            };
        }
    }

    /// Shows the client that the daemon is alive until `work` is done, which it is even if the client leaves.
    async fn meanwhile_idle<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let idle = async {
            loop {
                sleep(PROGRESS_EVERY).await;
                if self.send(Reply::Idle).await.is_err() {
                    return pending().await;
                }
            }
        };
        tokio::select! {
            result = work => result,
            never = idle => never,
        }
    }

    async fn pass_answer(&mut self, run_id: RunId, request: String, answer: String) -> Result<()> {
        let (runs, request) = (&self.shared.runs, request.trim().to_owned());
        let run = runs.watch(run_id.clone()).await?;
        let (done, result) = oneshot::channel();
        runs.order(&run_id, Order::Answer { request: request.clone(), answer, done });
        let waiting = |record: &Record| Vec::from_iter(record.pending.iter().map(|it| it.request_id.to_string()));
        let Ok(result) = result.await else {
            let record = run.borrow();
            return Err(Failure::refused(format!(
                "run {run_id} is {}, and has no pending request {request:?}; those that wait are [{}]",
                record.state,
                waiting(&record).join(", ")
            )));
        };
        result.map_err(Failure::refused)?;
        self.follow(run, Duration::MAX, |record| !waiting(record).contains(&request)).await
    }

    async fn send_records(&mut self, ids: Vec<RunId>) -> Result<()> {
        let runs = self.shared.runs.clone();
        let replies = ids.into_iter().filter_map(move |id| match runs.find(&id) {
            Ok(run) => run.map(|run| Reply::Run(run.borrow().clone())),
            Err(failure) => Some(Reply::Unreadable(failure.message)),
        });
        self.send_from_disk(replies.map(Ok)).await
    }

    async fn send_events(&mut self, run_id: RunId, since: u64, mut limit: u64) -> Result<()> {
        let runs = self.shared.runs.clone();
        let record = runs.watch(run_id.clone()).await?.borrow().clone();
        if !record.state.is_finished() {
            // Beyond that, a line may be half written.
            limit = limit.min(record.event_count.saturating_sub(since));
        }
        self.send(Reply::Run(record)).await?;
        let unreadable = |error| Failure::refused(format!("can't read the event log: {error}"));
        let entries = runs.on_disk(move |runs| runs.store.events(&run_id, since)).await.map_err(unreadable)?;
        let entries = entries.take(limit.try_into().unwrap_or(usize::MAX));
        self.send_from_disk(entries.map(move |entry| entry.map(Reply::Event).map_err(unreadable))).await
    }

    async fn send_changes(&mut self, mut also: Vec<RunId>) -> Result<()> {
        let (live, mut changes) = self.shared.runs.subscribe();
        for record in live {
            also.retain(|id| *id != record.run_id);
            self.send(Reply::Run(record)).await?;
        }
        self.send_records(also).await?;
        self.send(Reply::End).await?;
        loop {
            match timeout(PROGRESS_EVERY, changes.recv()).await {
                Ok(change) => self.send(Reply::Run(change.map_err(Failure::unreachable)?)).await?,
                Err(_elapsed) => self.send(Reply::Idle).await?,
            }
        }
    }

    /// Sends replies that come from the disk, a few at a time, so that neither memory nor a thread waits for the client.
    async fn send_from_disk(
        &mut self,
        mut replies: impl Iterator<Item = Result<Reply>> + Send + 'static,
    ) -> Result<()> {
        loop {
            let lines;
            (replies, lines) = blocking(move || {
                let mut lines = Vec::new();
                while lines.len() < BYTES_PER_WRITE
                    && let Some(reply) = replies.next()
                {
                    encode(&reply?, &mut lines)?;
                }
                Ok::<_, Failure>((replies, lines))
            })
            .await?;
            self.write(&lines).await?;
            if lines.len() < BYTES_PER_WRITE {
                return Ok(());
            }
        }
    }

    async fn receive(&mut self) -> Result<Request> {
        let (mut reader, mut line) = (BufReader::new((&mut self.stream).take(LONGEST_REQUEST as u64)), Vec::new());
        let read = timeout(CLIENT_TIMEOUT, reader.read_until(b'\n', &mut line)).await;
        read.map_err(Failure::unreachable)?.map_err(Failure::unreachable)?;
        serde_json::from_slice(&line).map_err(|error| {
            Failure::refused(format!("the daemon can't read the request: {error}; after an upgrade, stop the daemon"))
        })
    }

    async fn send(&mut self, reply: Reply) -> Result<()> {
        let mut line = Vec::new();
        encode(&reply, &mut line)?;
        self.write(&line).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = timeout(CLIENT_TIMEOUT, self.stream.write_all(bytes)).await;
        written.map_err(Failure::unreachable)?.map_err(Failure::unreachable)
    }
}

fn encode(reply: &Reply, lines: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(&mut *lines, reply).map_err(Failure::refused)?;
    lines.push(b'\n');
    Ok(())
}
