//! The events that a consumer has yet to read.
//!
//! What one burst from Codex produces is gathered in a batch, and handed over in one step with one wake-up. Streamed
//! text is packed end to end, and becomes an [`Event`] only when it is read.

use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use crate::{
    Event,
    event::{
        Delta, Phase, ReasoningDelta,
        ReasoningPart::{Content, Summary},
        TextDelta,
    },
    policy::Agent,
    protocol::{ServerNotification, ServerRequest, ThreadItem},
    rpc::frame::DeltaKind,
    sync::lock,
};

/// A drained batch that is larger than this gives its memory back.
const KEPT_BYTES: usize = 256 << 10;

/// Packing costs a second copy, which only a short piece makes up for.
const LONGEST_PACKED: u16 = 2048;

pub(crate) fn backlog() -> (BacklogWriter, BacklogReader) {
    let shared = Arc::new(Mutex::new(Shared::default()));
    let writer = BacklogWriter(shared.clone());
    (writer, BacklogReader { shared, batch: Batch::default(), read: 0, source: None })
}

/// What the pieces of one streamed item have in common.
pub(crate) struct Source {
    pub(crate) kind: DeltaKind,
    pub(crate) item_id: Arc<str>,
    pub(crate) phase: Phase,
    pub(crate) agent: Option<Arc<Agent>>,
}

impl Source {
    pub(crate) fn event(&self, text: String) -> Event {
        let item_id = self.item_id.clone();
        let event = match self.kind {
            DeltaKind::Text => Event::Text(TextDelta { text, item_id, phase: self.phase }),
            DeltaKind::Summary(index) => Event::Reasoning(ReasoningDelta { text, item_id, part: Summary(index) }),
            DeltaKind::Reasoning(index) => Event::Reasoning(ReasoningDelta { text, item_id, part: Content(index) }),
            DeltaKind::Plan => Event::PlanText(Delta { text, item_id }),
            DeltaKind::Output => Event::CommandOutput(Delta { text, item_id }),
        };
        event.of(self.agent.as_ref())
    }
}

/// Which of a batch's queues to read next. Four bytes, since a sleeping consumer keeps one for every word.
enum Entry {
    /// The pieces from here on come from the next source.
    Source,
    /// The next so many bytes of the text.
    Piece(u16),
    Event,
}

/// Some events, in order. It is plain data, with no lock.
#[derive(Default)]
pub(crate) struct Batch {
    entries: VecDeque<Entry>,
    sources: VecDeque<Arc<Source>>,
    text: String,
    events: VecDeque<Event>,
    bytes: usize,
}

impl Batch {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// `bytes` stands for the text and the lists that the event owns.
    pub(crate) fn push(&mut self, event: Event, bytes: usize) {
        self.push_entry(Entry::Event, fixed_bytes(&event) + bytes);
        self.events.push_back(event);
    }

    /// Names the source of the pieces that follow, in this batch and in the stream's later ones.
    pub(crate) fn push_source(&mut self, source: Arc<Source>) {
        self.push_entry(Entry::Source, size_of::<Source>() + source.item_id.len());
        self.sources.push_back(source);
    }

    /// `source` is the one that was named last.
    pub(crate) fn push_piece(&mut self, source: &Source, text: &str) {
        let Ok(length @ ..=LONGEST_PACKED) = u16::try_from(text.len()) else {
            return self.push(source.event(text.to_owned()), text.len());
        };
        self.text.push_str(text);
        self.push_entry(Entry::Piece(length), text.len());
    }

    fn push_entry(&mut self, entry: Entry, bytes: usize) {
        self.entries.push_back(entry);
        self.bytes += size_of::<Entry>() + bytes;
    }

    fn append(&mut self, later: &mut Self) {
        self.entries.append(&mut later.entries);
        self.sources.append(&mut later.sources);
        self.text.push_str(&later.text);
        self.events.append(&mut later.events);
        self.bytes += later.bytes;
        later.clear();
    }

    /// Readies a batch that has been read for another use.
    fn clear(&mut self) {
        if self.bytes > KEPT_BYTES {
            *self = Self::default();
        }
        self.text.clear();
        self.bytes = 0;
    }
}

#[derive(Default)]
struct Shared {
    batch: Batch,
    /// The size of the batch that the reader is working through.
    taken_bytes: usize,
    waker: Option<Waker>,
    /// The other side was dropped.
    closed: bool,
}

/// What a writer learns when it hands its events over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    Fine,
    OverBudget,
    NobodyReads,
}

/// Dropping the writer ends the stream.
pub(crate) struct BacklogWriter(Arc<Mutex<Shared>>);

impl BacklogWriter {
    /// Moves the events out of `batch`, which can then be used again.
    pub(crate) fn deliver(&self, batch: &mut Batch, budget: usize) -> Delivery {
        let mut shared = lock(&self.0);
        if shared.closed {
            *batch = Batch::default();
            return Delivery::NobodyReads;
        }
        if shared.batch.is_empty() {
            mem::swap(&mut shared.batch, batch);
        } else {
            shared.batch.append(batch);
        }
        let over_budget = shared.batch.bytes + shared.taken_bytes > budget;
        let waker = shared.waker.take();
        drop(shared);
        waker.into_iter().for_each(Waker::wake);
        if over_budget { Delivery::OverBudget } else { Delivery::Fine }
    }
}

/// What an event takes however short its frame was. A protocol enum is as large as its largest variant.
pub(super) fn fixed_bytes(event: &Event) -> usize {
    size_of::<Event>()
        + match event {
            Event::Notification(_) => size_of::<ServerNotification>(),
            Event::ItemStarted(_) | Event::ItemCompleted(_) => size_of::<ThreadItem>(),
            Event::Requested(_) => size_of::<ServerRequest>(),
            Event::Agent { event, .. } => fixed_bytes(event),
            _ => 0,
        }
}

impl Drop for BacklogWriter {
    fn drop(&mut self) {
        let mut shared = lock(&self.0);
        shared.closed = true;
        let waker = shared.waker.take();
        drop(shared);
        waker.into_iter().for_each(Waker::wake);
    }
}

pub(crate) struct BacklogReader {
    shared: Arc<Mutex<Shared>>,
    batch: Batch,
    /// How much of the batch's text has been read.
    read: usize,
    source: Option<Arc<Source>>,
}

impl BacklogReader {
    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        loop {
            match self.batch.entries.pop_front() {
                Some(Entry::Piece(length)) => {
                    let text = self.batch.text[self.read..self.read + usize::from(length)].to_owned();
                    self.read += text.len();
                    let source = self.source.as_ref().expect("the writer names a source before its pieces");
                    return Poll::Ready(Some(source.event(text)));
                }
                Some(Entry::Source) => self.source = self.batch.sources.pop_front(),
                Some(Entry::Event) => return Poll::Ready(self.batch.events.pop_front()),
                None => {
                    self.batch.clear();
                    self.read = 0;
                    let mut shared = lock(&self.shared);
                    shared.taken_bytes = shared.batch.bytes;
                    if !shared.batch.entries.is_empty() {
                        mem::swap(&mut shared.batch, &mut self.batch);
                    } else if shared.closed {
                        return Poll::Ready(None);
                    } else {
                        shared.waker = Some(cx.waker().clone());
                        return Poll::Pending;
                    }
                }
            }
        }
    }
}

impl Drop for BacklogReader {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.closed = true;
        shared.batch = Batch::default();
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[test]
    fn pieces_of_any_length_and_events_keep_their_order_across_deliveries() {
        let source = |id: &str| {
            Arc::new(Source { kind: DeltaKind::Output, item_id: id.into(), phase: Phase::Unstated, agent: None })
        };
        let (sources, (writer, mut reader), mut sent) = ([source("a"), source("b")], backlog(), Vec::new());
        let mut batch = Batch::default();
        for (nth, length) in [1, 2048, 2049, 0, 2, 70_000, 3].into_iter().enumerate() {
            let (source, text) = (&sources[nth / 2 % 2], nth.to_string().repeat(length));
            if nth % 2 == 0 {
                batch.push_source(source.clone());
            }
            batch.push_piece(source, &text);
            sent.push(source.event(text));
            if nth % 3 == 1 {
                batch.push(Event::Diff(nth.to_string()), 1);
                sent.push(Event::Diff(nth.to_string()));
                writer.deliver(&mut batch, usize::MAX);
            }
        }
        writer.deliver(&mut batch, usize::MAX);
        drop(writer);
        let read = futures::stream::poll_fn(|cx| reader.poll_next(cx));
        assert!(read.collect::<Vec<_>>().now_or_never() == Some(sent));
    }

    #[test]
    fn a_short_frame_is_charged_the_memory_that_its_event_takes() {
        let line = r#"{"method":"thread/closed","params":{"threadId":"t"}}"#;
        let ((writer, _reader), mut batch) = (backlog(), Batch::default());
        batch.push(Event::Notification(Arc::new(serde_json::from_str(line).unwrap())), line.len());
        assert!(writer.deliver(&mut batch, size_of::<ServerNotification>()) == Delivery::OverBudget);
    }
}
