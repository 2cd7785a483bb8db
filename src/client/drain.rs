//! Shutting down without cutting runs short.

use std::time::Duration;

use tokio::time::timeout;

use crate::Client;

impl Client {
    /// Refuses new runs, waits up to `limit` for those under way, interrupts what is left, and [closes](Self::close).
    ///
    /// Meanwhile parked requests can be answered, and runs steered. A run that is refused or interrupted has the error
    /// [`ErrorKind::Closed`](crate::ErrorKind::Closed). Interrupting takes up to a few
    /// [`stop_timeout`](crate::ClientBuilder::stop_timeout)s beyond the limit. If the future is dropped, the client
    /// stays open and goes on refusing runs.
    pub async fn drain(&self, limit: Duration) {
        let connection = self.connection();
        if timeout(limit, connection.drained()).await.is_err() {
            connection.with(|engine| engine.end_drain());
            connection.drained().await;
        }
        _ = self.close().await;
    }
}
