//! Lets tests see that a connection forgets what is over.

use super::state::State;
use crate::Client;

impl Client {
    /// The connection's tables that are not empty, and their sizes.
    #[doc(hidden)]
    pub fn tables_in_use(&self) -> Vec<(&'static str, usize)> {
        self.connection().with(|state| state.census().into_iter().filter(|(_, size)| *size > 0).collect())
    }
}

impl State {
    fn census(&self) -> [(&'static str, usize); 7] {
        [
            ("sessions", self.sessions.len()),
            ("routes", self.cx.routes.len()),
            ("openings", self.cx.opening.len()),
            ("calls", self.cx.calls.entries()),
            ("orphans", self.orphans.len()),
            ("strangers", self.open_strangers),
            ("credentials", self.open_credentials),
        ]
    }
}
