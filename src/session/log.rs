//! Reads a session's event log.

use super::Session;
use crate::{
    Cursor, Error, ErrorKind, Event,
    event::{Log, LogReader, Pager},
};

impl Session {
    /// Reads the session's [log](crate::SessionBuilder::event_log): the events of every run, however it is read or
    /// awaited, and of [`events`](Self::events), in one order. What is kept comes first, and then each new entry.
    ///
    /// It starts after the cursor, or with `None` at the oldest entry that is kept. A reader whose next entry is gone,
    /// or whose cursor is another log's, gets [`Event::Missed`] and goes on from the oldest. If the session has no log,
    /// the only entry is an [`Event::Error`].
    pub fn subscribe(&self, after: Option<Cursor>) -> LogReader {
        if let Some(log) = self.0.lease.log() {
            return log.reader(after);
        }
        let (log, message) = (Log::new(0), "the session keeps no log. Start it with `SessionBuilder::event_log`");
        let mut pager = Pager::new(0);
        pager.push(Event::Error(Error::new(ErrorKind::InvalidInput, message)), 0);
        log.append(pager.take());
        log.end();
        log.reader(None)
    }
}
