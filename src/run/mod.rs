//! One turn of a session.

mod builder;
mod handle;
mod prompt;
mod review;
mod typed;

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures::{FutureExt, Stream, future::BoxFuture};

pub(crate) use self::builder::Task;
pub use self::{builder::RunBuilder, handle::RunHandle, review::Review, typed::Output};
use crate::{Event, Outcome, Result, Session, event::backlog::BacklogReader, session::Recorded};

/// A turn that is under way: a [`Stream`] of its [`Event`]s, which ends with [`Event::Finished`].
///
/// Awaiting it, before or after reading its events, gives `Ok` only if Codex reported that the turn completed. Unread
/// events are then dropped, and no more are kept.
///
/// Dropping it, or the future that awaits it, interrupts the turn, unless it was [detached](Self::detach). Reading the
/// next event is cancel safe.
#[must_use = "dropping a run interrupts it"]
pub struct Run<O = Outcome> {
    events: Option<BacklogReader>,
    /// The last event, while it waits for the workspace to be recorded.
    ending: Option<Outcome>,
    recorded: Option<Recorded>,
    owner: Owner,
    conclude: fn(Outcome) -> Result<O>,
}

/// Keeps the session alive, and interrupts the turn when dropped.
struct Owner {
    handle: RunHandle,
    session: Session,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.handle.stop("the run was interrupted because it was dropped. Await it, or detach it");
    }
}

impl Run {
    pub(crate) fn new(session: Session, handle: RunHandle, events: Option<BacklogReader>) -> Self {
        Self { events, ending: None, recorded: None, owner: Owner { handle, session }, conclude: Ok }
    }

    /// Holds the ending back until the workspace has been recorded.
    fn end_after(&mut self, recorded: Option<Recorded>) {
        self.owner.handle = self.handle().ending_after(recorded.clone());
        self.recorded = recorded;
    }

    fn concluding<O>(self, conclude: fn(Outcome) -> Result<O>) -> Run<O> {
        Run { events: self.events, ending: self.ending, recorded: self.recorded, owner: self.owner, conclude }
    }
}

impl<O> Run<O> {
    /// A handle by which other tasks can watch and control the run.
    pub fn handle(&self) -> RunHandle {
        self.owner.handle.clone()
    }

    /// Lets the turn go on with nobody reading it. Its session and client stay alive until it ends.
    pub fn detach(self) -> RunHandle {
        let (handle, owner) = (self.handle(), self.owner);
        owner.session.client().connection().clone().spawn(async { _ = owner.finished().await });
        handle
    }
}

impl Owner {
    async fn finished(self) -> Outcome {
        let outcome = self.handle.finished().await;
        // A program that exits now should not lose the run's span.
        self.session.client().connection().flush_spans(Some(self.session.key())).await;
        outcome
    }
}

impl<O> Stream for Run<O> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.ending.is_none() {
            match ready!(self.events.as_mut().map_or(Poll::Ready(None), |events| events.poll_next(cx))) {
                Some(Event::Finished(outcome)) => self.ending = Some(outcome),
                other => return Poll::Ready(other),
            }
        }
        if let Some(recorded) = &mut self.recorded {
            ready!(recorded.poll_unpin(cx));
        }
        Poll::Ready(self.ending.take().map(Event::Finished))
    }
}

impl<O: 'static> IntoFuture for Run<O> {
    type Output = Result<O>;
    type IntoFuture = BoxFuture<'static, Result<O>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { owner, conclude, .. } = self;
        Box::pin(async move { conclude(owner.finished().await.into_result()?) })
    }
}

impl<O> fmt::Debug for Run<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.owner.handle).finish()
    }
}
