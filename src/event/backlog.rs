//! The events that a consumer has yet to read.
//!
//! The writer gathers what one burst from Codex produced and hands it over in one step, with one wake-up. Streamed text
//! is packed end to end, and becomes an [`Event`] only when it is read.

use std::{
    collections::VecDeque,
    mem,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use crate::{
    Event,
    driver::lock,
    event::{Delta, Phase, ReasoningDelta, TextDelta},
    policy::Agent,
    protocol::{ServerNotification, ServerRequest, ThreadItem},
    rpc::frame::DeltaKind,
};

/// A drained batch that is larger than this gives its memory back.
const KEPT_BYTES: usize = 256 << 10;

pub(crate) fn backlog() -> (BacklogWriter, BacklogReader) {
    let shared = Arc::new(Mutex::new(Shared::default()));
    let writer = BacklogWriter { shared: shared.clone(), batch: Batch::default(), source: None };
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
    fn event(&self, text: String) -> Event {
        let item_id = self.item_id.clone();
        let event = match self.kind {
            DeltaKind::Text => Event::Text(TextDelta { text, item_id, phase: self.phase }),
            DeltaKind::Reasoning(part) => Event::Reasoning(ReasoningDelta { text, item_id, part }),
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

#[derive(Default)]
struct Batch {
    entries: VecDeque<Entry>,
    sources: VecDeque<Arc<Source>>,
    text: String,
    events: VecDeque<Event>,
    bytes: usize,
}

impl Batch {
    fn push(&mut self, entry: Entry, bytes: usize) {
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
#[derive(PartialEq)]
pub(crate) enum Delivery {
    Fine,
    OverBudget,
    NobodyReads,
}

/// Dropping the writer delivers what it holds and ends the stream.
pub(crate) struct BacklogWriter {
    shared: Arc<Mutex<Shared>>,
    batch: Batch,
    source: Option<Arc<Source>>,
}

impl BacklogWriter {
    /// `wire_bytes` stands in for the text and the lists that the event owns.
    pub(crate) fn push(&mut self, event: Event, wire_bytes: usize) {
        self.batch.push(Entry::Event, fixed_bytes(&event) + wire_bytes);
        self.batch.events.push_back(event);
    }

    pub(crate) fn push_piece(&mut self, source: &Arc<Source>, text: &str) {
        // A long piece would gain nothing from being packed.
        let Ok(length) = u16::try_from(text.len()) else { return self.push(source.event(text.to_owned()), text.len()) };
        if !self.source.as_ref().is_some_and(|last| Arc::ptr_eq(last, source)) {
            self.source = Some(source.clone());
            self.batch.sources.push_back(source.clone());
            self.batch.push(Entry::Source, size_of::<Source>() + source.item_id.len());
        }
        self.batch.text.push_str(text);
        self.batch.push(Entry::Piece(length), text.len());
    }

    pub(crate) fn deliver(&mut self, budget: usize) -> Delivery {
        let mut shared = lock(&self.shared);
        if shared.closed {
            return Delivery::NobodyReads;
        }
        if self.batch.entries.is_empty() {
            return Delivery::Fine;
        }
        if shared.batch.entries.is_empty() {
            mem::swap(&mut shared.batch, &mut self.batch);
        } else {
            shared.batch.append(&mut self.batch);
        }
        let over_budget = shared.batch.bytes + shared.taken_bytes > budget;
        let waker = shared.waker.take();
        drop(shared);
        waker.into_iter().for_each(Waker::wake);
        if over_budget { Delivery::OverBudget } else { Delivery::Fine }
    }
}

/// What an event takes however short its frame was. A protocol enum is as large as its largest variant.
fn fixed_bytes(event: &Event) -> usize {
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
        self.deliver(usize::MAX);
        let mut shared = lock(&self.shared);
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
        let (sources, (mut writer, mut reader), mut sent) = ([source("a"), source("b")], backlog(), Vec::new());
        for (nth, length) in [1, 65_535, 65_536, 0, 2, 70_000, 3].into_iter().enumerate() {
            let (source, text) = (&sources[nth / 2 % 2], nth.to_string().repeat(length));
            writer.push_piece(source, &text);
            sent.push(source.event(text));
            if nth % 3 == 1 {
                writer.push(Event::Diff(nth.to_string()), 1);
                sent.push(Event::Diff(nth.to_string()));
                writer.deliver(usize::MAX);
            }
        }
        drop(writer);
        let read = futures::stream::poll_fn(|cx| reader.poll_next(cx));
        assert!(read.collect::<Vec<_>>().now_or_never() == Some(sent));
    }

    #[test]
    fn a_short_frame_is_charged_the_memory_that_its_event_takes() {
        let line = r#"{"method":"thread/closed","params":{"threadId":"t"}}"#;
        let (mut writer, _reader) = backlog();
        writer.push(Event::Notification(Arc::new(serde_json::from_str(line).unwrap())), line.len());
        assert!(writer.deliver(size_of::<ServerNotification>()) == Delivery::OverBudget);
    }
}
