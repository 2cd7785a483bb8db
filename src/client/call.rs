//! One request to Codex.

use std::{fmt, marker::PhantomData, time::Duration};

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{
    Client, Result,
    driver::trace,
    rpc::{Outgoing, bad_reply},
};

/// A request that is sent when it is awaited.
///
/// If Codex is overloaded, the request is sent again until its deadline. Dropping the future does not take it back.
#[must_use = "a call is sent only when it is awaited"]
pub struct Call<T> {
    client: Client,
    request: Result<Outgoing>,
    timeout: Option<Duration>,
    reply: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    pub(super) fn new(client: Client, request: Result<Outgoing>) -> Self {
        Self { client, request, timeout: None, reply: PhantomData }
    }

    /// Changes how the request is sent.
    pub(crate) fn sent(self, how: impl FnOnce(Outgoing) -> Outgoing) -> Self {
        Self { request: self.request.map(how), ..self }
    }

    /// Sends it, and gives the reply unread.
    pub(crate) async fn raw(self) -> Result<Box<RawValue>> {
        let request = self.request?;
        let span = trace::call(&request.method);
        let reply = match self.client.ready(self.timeout).await {
            Ok(codex) => codex.connection().call_over(codex.link(), request, self.timeout).await,
            Err(error) => Err(error),
        };
        reply.inspect_err(|error| trace::record_error(&span, error))
    }

    /// Gives this call its own deadline, in place of [`request_timeout`](crate::ClientBuilder::request_timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Call<T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'static, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let method = self.request.as_ref().map(|request| request.method.clone()).unwrap_or_default();
        let reply = self.raw();
        Box::pin(async move { serde_json::from_str(reply.await?.get()).map_err(|error| bad_reply(&method, error)) })
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("method", &self.request.as_ref().map(|request| &request.method)).finish()
    }
}
