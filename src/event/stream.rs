//! The stream of events that belong to no run.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures::Stream;

use super::{Event, backlog::BacklogReader};

/// A subscription to a [`Client`](crate::Client)'s or a [`Session`](crate::Session)'s events, from when it was made.
///
/// It keeps nothing alive, and ends when its source closes. If its backlog outgrows the budget, or the connection is
/// lost, its last event is an [`Event::Error`].
#[must_use = "a subscription buffers events until it is read or dropped"]
pub struct Events(pub(crate) BacklogReader);

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        self.0.poll_next(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
