//! A session's latest events, kept once for any number of readers.

use std::{
    collections::VecDeque,
    fmt,
    hash::{BuildHasher, RandomState},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll, Waker, ready},
};

use futures::{
    FutureExt, Stream,
    future::{BoxFuture, Shared},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Cursor, Event, Outcome, Page, SharedEvent};
use crate::sync::lock;

/// What a page takes beside its events: its slot, the counts of its `Arc`, and the allocator's bookkeeping.
const SLOT_BYTES: usize = size_of::<Slot>() + 48;

/// One event of a session's [log](crate::SessionBuilder::event_log).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// Give this to [`Session::subscribe`](crate::Session::subscribe) to read what comes after this entry.
    pub cursor: Cursor,
    /// What happened.
    pub event: SharedEvent,
}

struct Slot {
    /// How many entries came before it.
    position: u64,
    bytes: usize,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Events(Arc<[Event]>),
    /// A run's last event has its place as soon as the turn is over, but its outcome may have to wait.
    Ending(Shared<BoxFuture<'static, Arc<[Event]>>>),
}

/// Clones are the same log.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// A random number that tells this log's cursors from any other's.
    id: u64,
    budget: usize,
    slots: VecDeque<Slot>,
    bytes: usize,
    /// How many entries there have been, dropped ones included.
    entries: u64,
    next_ending_waits_for: Option<Shared<BoxFuture<'static, ()>>>,
    has_ended: bool,
    /// By the reader's number.
    waiting: FxHashMap<u64, Waker>,
    readers_so_far: u64,
}

impl Log {
    pub(crate) fn new(budget: usize) -> Self {
        let id = RandomState::new().hash_one(std::process::id());
        Self(Arc::new(Mutex::new(State { id, budget, ..State::default() })))
    }

    pub(crate) fn budget(&self) -> usize {
        lock(&self.0).budget
    }

    pub(crate) fn append(&self, pages: Vec<Page>) {
        let mut state = lock(&self.0);
        for Page { events, bytes } in pages {
            state.push(events.len(), Contents::Events(events), bytes);
        }
        wake(state);
    }

    /// Adds the [`Event::Finished`] of a run. Readers wait there until it has its outcome.
    pub(crate) fn append_ending(&self, outcome: impl Future<Output = Outcome> + Send + 'static, bytes: usize) {
        let mut state = lock(&self.0);
        let condition = state.next_ending_waits_for.take();
        let ending = async {
            if let Some(condition) = condition {
                condition.await;
            }
            Arc::from([Event::Finished(outcome.await)])
        };
        let bytes = size_of::<Event>() + size_of::<super::Report>() + bytes;
        state.push(1, Contents::Ending(ending.boxed().shared()), bytes);
        wake(state);
    }

    pub(crate) fn hold_next_ending_until(&self, condition: Shared<BoxFuture<'static, ()>>) {
        lock(&self.0).next_ending_waits_for = Some(condition);
    }

    /// Readers' streams end when they have read all that is kept.
    pub(crate) fn end(&self) {
        let mut state = lock(&self.0);
        state.has_ended = true;
        wake(state);
    }

    pub(crate) fn reader(&self, after: Option<Cursor>) -> LogReader {
        let mut state = lock(&self.0);
        state.readers_so_far += 1;
        let last = after.unwrap_or(state.start());
        LogReader { log: self.clone(), number: state.readers_so_far, last, current: None }
    }
}

fn wake(mut state: MutexGuard<'_, State>) {
    let waiting = Vec::from_iter(state.waiting.drain());
    drop(state);
    waiting.into_iter().for_each(|(_, waker)| waker.wake());
}

impl State {
    /// The newest entry is kept whatever its size, so that a reader always learns how a run ended.
    fn push(&mut self, entries: usize, contents: Contents, bytes: usize) {
        let bytes = SLOT_BYTES + bytes;
        self.bytes += bytes;
        while self.bytes > self.budget
            && let Some(oldest) = self.slots.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
        self.slots.push_back(Slot { position: self.entries, bytes, contents });
        self.entries += entries as u64;
    }

    /// The place just before the oldest entry that is kept.
    fn start(&self) -> Cursor {
        Cursor { log: self.id, position: self.slots.front().map_or(0, |oldest| oldest.position) }
    }

    /// Whether the entry after `cursor` is kept, or is the next to come.
    fn can_go_on_from(&self, cursor: Cursor) -> bool {
        cursor.log == self.id && (self.start().position..=self.entries).contains(&cursor.position)
    }

    /// The page that has the entry after `cursor`, and that entry's index on it.
    fn page_after(&self, Cursor { position, .. }: Cursor) -> Option<(Contents, usize)> {
        let slot = self.slots.get(self.slots.partition_point(|slot| slot.position <= position).checked_sub(1)?)?;
        (position < self.entries).then(|| (slot.contents.clone(), (position - slot.position) as usize))
    }
}

/// A [`Stream`] of a session's [`LogEntry`]s, from [`Session::subscribe`](crate::Session::subscribe).
///
/// It delays nobody, and does not keep the session open. It ends when the session does; if that is because the
/// connection is lost, its last event is an [`Event::Error`]. Reading the next entry is cancel safe.
#[must_use = "a reader does nothing until it is read"]
pub struct LogReader {
    log: Log,
    number: u64,
    /// That of the entry that was read last.
    last: Cursor,
    /// The page that is being read, and the index of its next entry.
    current: Option<(Contents, usize)>,
}

impl Stream for LogReader {
    type Item = LogEntry;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<LogEntry>> {
        let Self { log, number, last, current } = &mut *self;
        loop {
            match current {
                Some((Contents::Events(page), index)) if *index < page.len() => {
                    let event = SharedEvent { page: page.clone(), index: *index };
                    (*index, last.position) = (*index + 1, last.position + 1);
                    return Poll::Ready(Some(LogEntry { cursor: *last, event }));
                }
                Some((Contents::Ending(ending), _)) => {
                    *current = Some((Contents::Events(ready!(ending.poll_unpin(cx))), 0));
                }
                _ => {
                    *current = None;
                    let mut state = lock(&log.0);
                    if !state.can_go_on_from(*last) {
                        *last = state.start();
                        return Poll::Ready(Some(LogEntry { cursor: *last, event: Event::Missed.into() }));
                    }
                    *current = state.page_after(*last);
                    if current.is_none() && state.has_ended {
                        return Poll::Ready(None);
                    } else if current.is_none() {
                        state.waiting.insert(*number, cx.waker().clone());
                        return Poll::Pending;
                    }
                }
            }
        }
    }
}

impl Drop for LogReader {
    fn drop(&mut self) {
        // Dropped once the lock is free, since a waker is the caller's code.
        let _waker = lock(&self.log.0).waiting.remove(&self.number);
    }
}

impl fmt::Debug for LogReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogReader").field("after", &self.last).finish_non_exhaustive()
    }
}
