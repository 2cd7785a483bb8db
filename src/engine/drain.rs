//! Letting the runs under way come to their end, before the connection closes.

use super::{Engine, TurnKey};
use crate::{Error, ErrorKind};

impl Engine {
    /// Refuses new runs from now on, and returns those that are this client's to wait for.
    pub(crate) fn drain(&mut self) -> Vec<TurnKey> {
        self.cx.is_draining = true;
        let live = self.sessions.values().filter_map(|session| session.own_run());
        live.chain(self.cx.unchecked.keys().copied()).collect()
    }

    /// Closes every session, which interrupts its run.
    pub(crate) fn end_drain(&mut self) {
        let message = "the run was interrupted because the client was shutting down. Resume its session later";
        let cause = Error::new(ErrorKind::Closed, message);
        self.each_session(|session, cx| session.close(cause.clone(), cx));
    }
}

pub(super) fn draining() -> Error {
    Error::new(ErrorKind::Closed, "the client is shutting down, and takes no new run. Start it on another client")
}
