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

use super::{Cursor, Event, Outcome, backlog::fixed_bytes};
use crate::sync::lock;

/// How much a reader takes each time that it locks the log. One that stops reading keeps this much alive.
const READ_AHEAD_BYTES: usize = 64 << 10;

/// What an entry takes beside its event: its slot, the counts of its `Arc`, and the allocator's bookkeeping.
const ENTRY_BYTES: usize = size_of::<(Slot, usize)>() + 48;

/// One event of a session's [log](crate::SessionBuilder::event_log).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// Give this to [`Session::subscribe`](crate::Session::subscribe) to read what comes after this entry.
    pub cursor: Cursor,
    /// What happened. All readers share it.
    pub event: Arc<Event>,
}

#[derive(Clone)]
enum Slot {
    Event(Arc<Event>),
    /// A run's last event has its place as soon as the turn is over, but its outcome may have to wait.
    Ending(Shared<BoxFuture<'static, Arc<Event>>>),
}

/// Clones are the same log.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// A random number that tells this log's cursors from any other's.
    id: u64,
    budget: usize,
    /// Each with the memory that it takes.
    slots: VecDeque<(Slot, usize)>,
    bytes: usize,
    /// How many entries came before the oldest that is kept.
    dropped: u64,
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

    /// Each event comes with the size of the text and the lists that it owns.
    pub(crate) fn append(&self, events: impl IntoIterator<Item = (Arc<Event>, usize)>) {
        let mut state = lock(&self.0);
        for (event, bytes) in events {
            let bytes = fixed_bytes(&event) + bytes;
            state.push(Slot::Event(event), bytes);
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
            Arc::new(Event::Finished(outcome.await))
        };
        state.push(Slot::Ending(ending.boxed().shared()), size_of::<Event>() + size_of::<super::Report>() + bytes);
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
        LogReader { log: self.clone(), number: state.readers_so_far, last, ahead: VecDeque::new() }
    }
}

fn wake(mut state: MutexGuard<'_, State>) {
    let waiting = Vec::from_iter(state.waiting.drain());
    drop(state);
    waiting.into_iter().for_each(|(_, waker)| waker.wake());
}

impl State {
    /// The newest entry is kept whatever its size, so that a reader always learns how a run ended.
    fn push(&mut self, slot: Slot, bytes: usize) {
        let bytes = ENTRY_BYTES + bytes;
        self.bytes += bytes;
        while self.bytes > self.budget
            && let Some((_, freed)) = self.slots.pop_front()
        {
            self.bytes -= freed;
            self.dropped += 1;
        }
        self.slots.push_back((slot, bytes));
    }

    /// The place just before the oldest entry that is kept.
    fn start(&self) -> Cursor {
        Cursor { log: self.id, position: self.dropped }
    }

    /// Where the entry after `cursor` is, or will be. `None` if it is gone, or never was in this log.
    fn index_after(&self, cursor: Cursor) -> Option<usize> {
        let index = usize::try_from(cursor.position.checked_sub(self.dropped)?).ok()?;
        (cursor.log == self.id && index <= self.slots.len()).then_some(index)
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
    ahead: VecDeque<Slot>,
}

impl Stream for LogReader {
    type Item = LogEntry;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<LogEntry>> {
        let Self { log, number, last, ahead } = &mut *self;
        if ahead.is_empty() {
            let mut state = lock(&log.0);
            let Some(index) = state.index_after(*last) else {
                *last = state.start();
                return Poll::Ready(Some(LogEntry { cursor: *last, event: Arc::new(Event::Missed) }));
            };
            let mut taken = 0;
            for (slot, bytes) in state.slots.range(index..) {
                taken += bytes;
                if taken > READ_AHEAD_BYTES && !ahead.is_empty() {
                    break;
                }
                ahead.push_back(slot.clone());
            }
            if ahead.is_empty() && !state.has_ended {
                state.waiting.insert(*number, cx.waker().clone());
                return Poll::Pending;
            }
        }
        if let Some(Slot::Ending(ending)) = ahead.front_mut() {
            ahead[0] = Slot::Event(ready!(ending.poll_unpin(cx)));
        }
        let Some(Slot::Event(event)) = ahead.pop_front() else { return Poll::Ready(None) };
        last.position += 1;
        Poll::Ready(Some(LogEntry { cursor: *last, event }))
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
