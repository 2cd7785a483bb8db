//! Waits that outlast the daemon. They reconnect, and never start one.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{output::Output, progress::Progress};
use crate::{
    control::Daemon,
    exit::{Exit, Failure, Result},
    run::{Record, RunId, State},
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Keeps a tiny `--timeout` from making a busy loop.
const SHORTEST_WINDOW: Duration = Duration::from_millis(50);

/// Of runs that settled together, the one that comes first here is reported.
const PRECEDENCE: [State; 5] = [State::Blocked, State::Stalled, State::Failed, State::Interrupted, State::Completed];

/// How long the daemon has been unreachable without a break.
pub(super) struct Outage {
    limit: Duration,
    since: Option<Instant>,
}

impl Outage {
    pub(super) fn new(limit: Duration) -> Self {
        Self { limit, since: None }
    }

    fn end(&mut self) {
        self.since = None;
    }

    /// The daemon, given no longer to speak than the outage may still last.
    fn bound(&self, daemon: &Daemon) -> Daemon {
        daemon.silent_for_at_most(self.limit.saturating_sub(self.since.map_or(Duration::ZERO, |it| it.elapsed())))
    }

    /// Pauses before the next try, or gives the failure back if there is to be none.
    async fn pause(&mut self, failure: Failure, progress: &Progress) -> Result<()> {
        if failure.exit != Exit::Unreachable || self.limit.is_zero() {
            return Err(failure);
        }
        let lasted = self.since.get_or_insert_with(|| Instant::now() - failure.silence.unwrap_or_default()).elapsed();
        if lasted >= self.limit {
            let message = format!("gave up after retrying for {} ms: {}", lasted.as_millis(), failure.message);
            return Err(Failure::unreachable(message));
        }
        progress.say("the daemon is unreachable; retrying".into());
        // As long again as it has lasted, which doubles the pause each time.
        sleep(lasted.clamp(FIRST_PAUSE, LONGEST_PAUSE).min(self.limit - lasted)).await;
        Ok(())
    }
}

pub(super) async fn one(daemon: &Daemon, run_id: RunId, window: Duration, mut outage: Outage) -> Result<Arc<Record>> {
    let progress = Progress::new();
    loop {
        let daemon = outage.bound(daemon).within(window.max(SHORTEST_WINDOW));
        let observe = |record: &Record| {
            outage.end();
            progress.show(record);
        };
        match daemon.wait(run_id.clone(), observe).await {
            Ok(record) if record.state.is_settled() => return Ok(record),
            Ok(_) => {}
            Err(failure) => outage.pause(failure, &progress).await?,
        }
    }
}

pub(super) async fn all(daemon: &Daemon, output: Output, heartbeat: Option<Duration>, outage: Outage) -> Result<Exit> {
    let watcher = Watcher {
        daemon,
        heartbeat,
        outage,
        started: Instant::now(),
        seen: BTreeSet::new(),
        progress: Progress::new(),
    };
    let words = match (watcher.first_settled().await?, heartbeat) {
        (Some(record), _) => return output.run(&record),
        (None, Some(heartbeat)) => format!("heartbeat: no run settled in {} ms", heartbeat.as_millis()),
        (None, None) => "no in-flight runs; nothing to report".to_owned(),
    };
    output.show(&None::<Record>, || words).map(|()| Exit::NothingToReport)
}

struct Watcher<'a> {
    daemon: &'a Daemon,
    heartbeat: Option<Duration>,
    outage: Outage,
    started: Instant,
    /// The runs seen in flight. After an outage, they are asked about by name.
    seen: BTreeSet<RunId>,
    progress: Progress,
}

impl Watcher<'_> {
    /// A heartbeat is not given during an outage, which it would hide.
    async fn first_settled(mut self) -> Result<Option<Arc<Record>>> {
        loop {
            match self.while_connected().await {
                Ok(settled) => return Ok(settled),
                Err(failure) => self.outage.pause(failure, &self.progress).await?,
            }
        }
    }

    async fn while_connected(&mut self) -> Result<Option<Arc<Record>>> {
        let daemon = self.outage.bound(self.daemon);
        let (runs, mut changes) = daemon.subscribe(Vec::from_iter(self.seen.clone())).await?;
        self.outage.end();
        self.seen = runs.iter().map(|record| record.run_id.clone()).collect();
        let settled = most_urgent(runs);
        if settled.is_some() || self.seen.is_empty() && self.heartbeat.is_none() {
            return Ok(settled);
        }
        loop {
            self.progress.say(format!("runs in flight: {}", self.seen.len()));
            let left =
                self.heartbeat.map_or(Duration::MAX, |heartbeat| heartbeat.saturating_sub(self.started.elapsed()));
            let Ok(changed) = timeout(left, changes.next_run()).await else {
                // A frozen daemon reports no change either.
                return daemon.info().await.map(|_| None);
            };
            let changed = changed?;
            self.seen.insert(changed.run_id.clone());
            if changed.state.is_settled() {
                // Others may have settled in the same moment.
                let others = daemon.subscribe(Vec::from_iter(self.seen.clone())).await;
                return Ok(most_urgent(others.into_iter().flat_map(|(runs, _)| runs).chain([changed])));
            }
        }
    }
}

fn most_urgent(runs: impl IntoIterator<Item = Arc<Record>>) -> Option<Arc<Record>> {
    let rank = |record: &Record| PRECEDENCE.iter().position(|state| *state == record.state);
    runs.into_iter().filter(|record| record.state.is_settled()).min_by_key(|it| (rank(it), it.run_id.clone()))
}
