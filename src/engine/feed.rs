//! Events on their way to a caller's stream. What one burst from Codex produces is handed over in one step.

use std::{mem, sync::Arc};

use super::{Context, Effect, SessionKey, StreamKey};
use crate::{
    Error, ErrorKind, Event,
    event::backlog::{Batch, Delivery, Source},
};

/// The events of one stream that the driver has yet to get.
pub(super) struct Feed {
    key: StreamKey,
    batch: Batch,
    /// Where the stream's last piece of text came from.
    source: Option<Arc<Source>>,
}

impl Feed {
    pub(super) fn new(session: Option<SessionKey>, cx: &mut Context) -> Self {
        Self { key: StreamKey { session, serial: cx.serial() }, batch: Batch::default(), source: None }
    }

    pub(super) fn key(&self) -> StreamKey {
        self.key
    }

    /// `bytes` stands for the text and the lists that the event owns. The length of its frame is a good measure.
    pub(super) fn push(&mut self, event: Event, bytes: usize) {
        self.batch.push(event, bytes);
    }

    pub(super) fn push_piece(&mut self, source: &Arc<Source>, text: &str) {
        if !self.source.as_ref().is_some_and(|last| Arc::ptr_eq(last, source)) {
            self.source = Some(source.clone());
            self.batch.push_source(source.clone());
        }
        self.batch.push_piece(source, text);
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        if !self.batch.is_empty() {
            let batch = mem::replace(&mut self.batch, cx.spare_batches.pop().unwrap_or_default());
            cx.effects.push(Effect::Deliver(self.key, batch));
        }
    }

    pub(super) fn end(self, cx: &mut Context) {
        cx.effects.extend([Effect::Deliver(self.key, self.batch), Effect::EndStream(self.key)]);
    }
}

/// Those who subscribed to a client or to a session. If nobody did, nothing is kept.
#[derive(Default)]
pub(super) struct Subscribers(Vec<Feed>);

impl Subscribers {
    pub(super) fn add(&mut self, feed: Feed) {
        self.0.push(feed);
    }

    pub(super) fn push(&mut self, event: &Event, bytes: usize) {
        self.0.iter_mut().for_each(|feed| feed.push(event.clone(), bytes));
    }

    pub(super) fn push_piece(&mut self, source: &Arc<Source>, text: &str) {
        self.0.iter_mut().for_each(|feed| feed.push_piece(source, text));
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        self.0.iter_mut().for_each(|feed| feed.flush(cx));
    }

    /// Ends the stream of a subscriber who has left, or who has fallen too far behind.
    pub(super) fn on_failed_delivery(&mut self, stream: StreamKey, delivery: Delivery, cx: &mut Context) {
        let Some(index) = self.0.iter().position(|feed| feed.key == stream) else { return };
        let mut feed = self.0.remove(index);
        if delivery == Delivery::OverBudget {
            feed.push(Event::Error(overflow(cx.limits.max_backlog_bytes)), 0);
        }
        feed.end(cx);
    }

    /// Ends every stream, and says why unless the caller asked for it.
    pub(super) fn end(&mut self, cause: &Error, cx: &mut Context) {
        if cause.kind() != ErrorKind::Closed {
            self.push(&Event::Error(cause.clone()), 0);
        }
        self.0.drain(..).for_each(|feed| feed.end(cx));
    }
}

pub(super) fn overflow(budget: usize) -> Error {
    let message = format!(
        "more than {budget} bytes of events piled up unread. Read them sooner, await the run instead of holding it, or \
         raise `ClientBuilder::max_backlog_bytes`"
    );
    Error::new(ErrorKind::Overflow, message)
}
