//! The unit in which a log keeps its events. One allocation for many makes a flood cheap to write, read and drop.

use std::{fmt, mem, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Event, backlog::fixed_bytes};

const MAX_PAGE_BYTES: usize = 16 << 10;
/// A log drops its oldest page as a whole, so a small log has smaller ones.
const FEWEST_PAGES: usize = 32;

/// Events that follow each other.
pub(crate) struct Page {
    pub(super) events: Arc<[Event]>,
    /// The memory that they take.
    pub(super) bytes: usize,
}

/// Puts events on pages.
pub(crate) struct Pager {
    page_bytes: usize,
    full: Vec<Page>,
    open: Vec<Event>,
    open_bytes: usize,
}

impl Pager {
    /// For a log of this many bytes.
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            page_bytes: MAX_PAGE_BYTES.min(budget / FEWEST_PAGES),
            full: Vec::new(),
            open: Vec::new(),
            open_bytes: 0,
        }
    }

    /// `bytes` estimates the memory of the text and the lists that the event owns.
    pub(crate) fn push(&mut self, event: Event, bytes: usize) {
        let bytes = fixed_bytes(&event) + bytes;
        if self.open_bytes + bytes > self.page_bytes {
            self.end_page();
        }
        self.open.push(event);
        self.open_bytes += bytes;
    }

    /// Takes all that has been pushed.
    pub(crate) fn take(&mut self) -> Vec<Page> {
        self.end_page();
        mem::take(&mut self.full)
    }

    fn end_page(&mut self) {
        if !self.open.is_empty() {
            self.full.push(Page { events: self.open.drain(..).collect(), bytes: mem::take(&mut self.open_bytes) });
        }
    }
}

/// An [`Event`] that all readers of a log share. It dereferences to the event, and serializes as that does.
///
/// It is cheap to clone, and keeps up to 16 KiB of its neighbours in memory. To keep it for long, clone the event itself.
#[derive(Clone)]
pub struct SharedEvent {
    pub(super) page: Arc<[Event]>,
    pub(super) index: usize,
}

impl Deref for SharedEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.page[self.index]
    }
}

impl From<Event> for SharedEvent {
    fn from(event: Event) -> Self {
        Self { page: Arc::new([event]), index: 0 }
    }
}

impl PartialEq for SharedEvent {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for SharedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Serialize for SharedEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SharedEvent {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Event::deserialize(source).map(Self::from)
    }
}
