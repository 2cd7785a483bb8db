//! The transports of a connection, one after another. Only a supervised connection has more than one.

use std::sync::Arc;

use super::{Connection, tasks};
use crate::{
    Transport,
    engine::{Engine, LinkKey, client_closed},
    sync::lock,
};

impl Connection {
    /// Starts to read and write a transport. The one before must be [gone](Self::unlinked).
    pub(crate) fn link(self: &Arc<Self>, transport: Transport) -> LinkKey {
        *lock(&self.killer) = transport.process.as_ref().and_then(|process| process.command_killer());
        self.is_linked.send_replace(true);
        let link = self.with(|engine| engine.on_link());
        self.spawn(tasks::drive(self.clone(), transport));
        link
    }

    /// Waits until the transport is closed and the process tree is gone.
    pub(crate) async fn unlinked(&self) {
        _ = self.is_linked.subscribe().wait_for(|is_linked| !is_linked).await;
    }

    /// Keeps the connection open between its transports, while `relink` gives it one after another.
    pub(crate) fn supervise(self: &Arc<Self>, relink: impl Future<Output = ()> + Send + 'static) {
        let supervised = Supervised(self.clone());
        self.spawn(async move {
            let connection = &supervised.0;
            tokio::select! {
                biased;
                () = tasks::keep_time(connection, Engine::has_ended) => {}
                () = relink => {}
            }
            connection.unlinked().await;
        });
    }
}

/// Ends the connection however its supervision goes: by returning, by a panic, or with its runtime.
struct Supervised(Arc<Connection>);

impl Drop for Supervised {
    fn drop(&mut self) {
        self.0.with(|engine| {
            engine.close();
            engine.end(client_closed());
        });
        self.0.ending.send_replace(Some(client_closed()));
    }
}
