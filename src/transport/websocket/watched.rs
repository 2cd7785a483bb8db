//! Notices a peer that has gone silent.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep},
};

/// A socket whose reads fail after too long with no sign of the peer. It watches bytes, not messages, so that a large
/// message on a slow link, which holds up pings and pongs, is not taken for silence.
pub(super) struct Watched<S> {
    socket: S,
    patience: Duration,
    deadline: Pin<Box<Sleep>>,
    was_full: bool,
}

impl<S> Watched<S> {
    /// Starts with endless patience.
    pub(super) fn new(socket: S) -> Self {
        Self { socket, patience: Duration::MAX, deadline: Box::pin(sleep(Duration::MAX)), was_full: false }
    }

    pub(super) fn give_up_after(&mut self, patience: Duration) {
        self.patience = patience;
        self.saw_peer();
    }

    fn saw_peer(&mut self) {
        if let Some(deadline) = Instant::now().checked_add(self.patience) {
            self.deadline.as_mut().reset(deadline);
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if let Poll::Ready(result) = Pin::new(&mut self.socket).poll_read(cx, buf) {
            self.saw_peer();
            return Poll::Ready(result);
        }
        ready!(self.deadline.as_mut().poll(cx));
        let problem = format!("the server answered no ping for {:?}", self.patience);
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, problem)))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(cx, buf);
        // A write alone proves nothing, but only the peer can make room in a full buffer.
        if self.was_full && written.is_ready() {
            self.saw_peer();
        }
        self.was_full = written.is_pending();
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
