//! Events on their way to a session's log.

use super::{Context, Effect, SessionKey, TurnKey};
use crate::{
    Error, ErrorKind, Event,
    event::{Pager, backlog::Source},
};

pub(super) struct LogFeed {
    session: SessionKey,
    pager: Pager,
}

impl LogFeed {
    pub(super) fn new(session: SessionKey, log_bytes: usize) -> Self {
        Self { session, pager: Pager::new(log_bytes) }
    }

    /// `bytes` estimates the memory of the text and the lists that the event owns.
    pub(super) fn push(&mut self, event: Event, bytes: usize) {
        self.pager.push(event, bytes);
    }

    pub(super) fn push_piece(&mut self, source: &Source, text: &str) {
        self.push(source.event(text.to_owned()), text.len());
    }

    /// Must come before the run is concluded, since the driver takes the outcome from the run's progress.
    pub(super) fn push_ending(&mut self, run: TurnKey, bytes: usize, cx: &mut Context) {
        self.flush(cx);
        cx.effects.push(Effect::LogEnding(self.session, run, bytes));
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        let pages = self.pager.take();
        if !pages.is_empty() {
            cx.effects.push(Effect::Log(self.session, pages));
        }
    }

    /// Says why the session ends, unless the caller asked for it.
    pub(super) fn end(&mut self, cause: &Error, cx: &mut Context) {
        if cause.kind() != ErrorKind::Closed {
            self.push(Event::Error(cause.clone()), 0);
        }
        self.flush(cx);
    }
}
