//! Lists that Codex hands out a page at a time.

use std::{
    collections::HashSet,
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures::{
    Stream, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::Call;
use crate::{
    Client, Result,
    protocol::Method,
    rpc::{Outgoing, bad_reply},
};

/// A list that is fetched a page at a time. Read it as a stream, or await it for all of it.
///
/// In the stream, an entry that can't be decoded is an error in its place, and the rest follow. Any other error is the
/// last item.
#[must_use = "nothing is fetched until a listing is read or awaited"]
pub struct Listing<T>(BoxStream<'static, Result<T>>);

impl<T> Listing<T> {
    pub(crate) fn new(entries: impl Stream<Item = Result<T>> + Send + 'static) -> Self {
        Self(entries.fuse().boxed())
    }
}

impl<T> Stream for Listing<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        self.0.poll_next_unpin(cx)
    }
}

impl<T: Send + 'static> IntoFuture for Listing<T> {
    type Output = Result<Vec<T>>;
    type IntoFuture = BoxFuture<'static, Result<Vec<T>>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.0.try_collect())
    }
}

impl<T> fmt::Debug for Listing<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing").finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    data: Vec<Box<RawValue>>,
    next_cursor: Option<String>,
}

/// The entries of every page. `cursor` is where in the params a page is named.
pub(crate) fn pages<M: Method + Send + 'static, T: DeserializeOwned + Send + 'static>(
    client: Client,
    params: M,
    cursor: fn(&mut M) -> &mut Option<String>,
) -> BoxStream<'static, Result<T>> {
    let pages = stream::try_unfold(Some((client, params, HashSet::new())), move |state| async move {
        let Some((client, mut params, mut followed)) = state else { return Ok(None) };
        if cursor(&mut params).as_ref().is_some_and(|cursor| !followed.insert(cursor.clone())) {
            return Err(bad_reply(M::METHOD, "its pages go round in a circle"));
        }
        let page = Call::<Page>::new(client.clone(), Outgoing::typed(&params)).await?;
        *cursor(&mut params) = page.next_cursor;
        let rest = cursor(&mut params).is_some().then_some((client, params, followed));
        let decode = |entry: Box<RawValue>| serde_json::from_str(entry.get()).map_err(|why| bad_reply(M::METHOD, why));
        Ok(Some((stream::iter(page.data).map(decode), rest)))
    });
    pages.try_flatten().boxed()
}
