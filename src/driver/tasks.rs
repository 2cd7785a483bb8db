//! The tasks that read, write and keep time for a connection, and that wind it up.

use std::{
    future::{pending, poll_fn},
    io, mem,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    task::{JoinHandle, yield_now},
    time::{sleep, sleep_until, timeout},
};

use super::{Connection, now};
use crate::{
    Error, ErrorKind, Transport,
    engine::{Engine, client_closed},
    rpc::{Lines, frame::Frame},
    sync::lock,
};

/// How long the last bytes may take in either direction. A descendant of a dead Codex may hold its pipes open.
const DRAIN: Duration = Duration::from_secs(1);

/// A timer that fires later than this was delayed, and not just rounded up.
const LATE: Duration = Duration::from_millis(20);
/// The longest that deadlines wait for the reader after a pause.
const CATCH_UP: Duration = Duration::from_secs(1);

/// Events are handed over when Codex pauses, or after this much of a flood: about a millisecond's work. Waking a
/// consumer costs more than decoding a frame, and one read of a pipe holds only a few frames for each of many sessions.
const BATCH_BYTES: usize = 512 << 10;

/// Ends the waiters however the driver goes: by returning, by a panic, or with its runtime.
struct EndGuard {
    connection: Arc<Connection>,
    reading: JoinHandle<io::Result<()>>,
    cause: Error,
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        self.reading.abort();
        let ending = self.connection.with(|engine| {
            engine.end(self.cause.clone());
            engine.check().err().filter(|_| !engine.is_supervised())
        });
        self.connection.is_linked.send_replace(false);
        if ending.is_some() {
            self.connection.ending.send_replace(ending);
        }
    }
}

pub(super) fn drive(connection: Arc<Connection>, transport: Transport) -> impl Future<Output = ()> {
    let Transport { reader, mut writer, mut process, .. } = transport;
    let mut guard = EndGuard {
        reading: connection.runtime.spawn(read(connection.clone(), reader)),
        connection: connection.clone(),
        cause: lost(&connection, "the runtime that drove it shut down"),
    };
    async move {
        let exited = async {
            match &mut process {
                Some(process) => process.exited().await,
                None => pending().await,
            }
        };
        let mut unsent = Unsent::default();
        let mut read_to_end = false;
        // In a fixed order, so that a test under paused time takes the same course on every run.
        let broke = tokio::select! {
            biased;
            read = &mut guard.reading => {
                read_to_end = true;
                read.unwrap_or_else(|panic| Err(io::Error::other(panic))).err()
            }
            () = keep_time(&connection, Engine::is_done) => {
                connection.with(|engine| engine.end(client_closed()));
                None
            }
            error = write(&connection, &mut writer, &mut unsent) => Some(error),
            () = exited => None,
        };
        if process.is_none() {
            // The server lives on, and should hear that our sessions are closed.
            _ = timeout(DRAIN, async {
                while unsent.write(&connection, &mut writer).await? {}
                writer.shutdown().await
            })
            .await;
        }
        drop(writer);
        let exit = match process {
            Some(process) => Some(process.shutdown().await),
            None => None,
        };
        if !read_to_end && !lock(&connection.engine).is_deaf() {
            _ = timeout(DRAIN, &mut guard.reading).await;
        }
        guard.cause = match (exit, broke) {
            (Some(exit), _) => lost(&connection, exit),
            // A transport may know better than that the connection was lost.
            (None, Some(error)) => error.downcast().unwrap_or_else(|error| lost(&connection, error)),
            (None, None) => lost(&connection, "the server closed it"),
        };
        drop(guard);
    }
}

async fn read(connection: Arc<Connection>, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
    let limit = connection.limits.max_frame_bytes;
    let batch_bytes = BATCH_BYTES.min(connection.limits.max_backlog_bytes / 4);
    let mut lines = Lines::default();
    let mut too_long = false;
    let mut batch = 0;
    let hand_over = |batch: &mut usize| {
        if mem::take(batch) > 0 {
            connection.with(|_| ());
        }
    };
    while !too_long {
        let filled = poll_fn(|cx| {
            let filled = lines.poll_fill(&mut reader, cx);
            if !matches!(filled, Poll::Ready(Ok(1..))) {
                hand_over(&mut batch);
            }
            filled
        });
        match filled.await? {
            0 => break,
            count => batch += count,
        }
        let now = now();
        while let Some(line) = lines.next() {
            too_long = line.len() > limit;
            if too_long {
                break;
            }
            receive(&connection, line, now);
        }
        too_long |= lines.rest().len() > limit;
        if too_long || batch >= batch_bytes {
            hand_over(&mut batch);
            // The tasks that read events may need this very thread to run on.
            yield_now().await;
        }
    }
    if !too_long {
        receive(&connection, lines.rest(), now());
        connection.with(|_| ());
        return Ok(());
    }
    drop(lines);
    let message = format!("Codex sent a frame of more than {limit} bytes. Raise `ClientBuilder::max_frame_bytes`");
    connection.with(|engine| engine.end(Error::new(ErrorKind::Overflow, message)));
    // Codex takes 45 seconds to exit if nobody reads what it writes.
    tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.map(drop)
}

/// Decodes outside the lock, so that a huge frame holds up no caller.
fn receive(connection: &Connection, line: &[u8], now: Instant) {
    let line = line.trim_ascii();
    if line.is_empty() {
        return;
    }
    let lossy;
    let (frame, line) = match simdutf8::compat::from_utf8(line) {
        Ok(line) => (Frame::decode(line), line),
        Err(error) => {
            lossy = String::from_utf8_lossy(line);
            (Frame::unreadable(&lossy, error.to_string()), &*lossy)
        }
    };
    let mut engine = lock(&connection.engine);
    engine.set_time(now);
    engine.receive(frame, line);
}

/// Bytes taken from the outbox, and how many of them are written.
#[derive(Default)]
struct Unsent {
    bytes: Vec<u8>,
    written: usize,
}

impl Unsent {
    /// Writes some of what waits. Returns false if nothing does. Cancel safe.
    async fn write(&mut self, connection: &Connection, writer: &mut (impl AsyncWrite + Unpin)) -> io::Result<bool> {
        if self.written == self.bytes.len() {
            self.written = 0;
            self.bytes.clear();
            self.bytes.shrink_to(64 << 10);
            lock(&connection.engine).swap_outbox(&mut self.bytes);
        }
        if self.bytes.is_empty() {
            return writer.flush().await.map(|()| false);
        }
        match writer.write(&self.bytes[self.written..]).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => self.written += count,
        }
        Ok(true)
    }
}

async fn write(connection: &Connection, writer: &mut (impl AsyncWrite + Unpin), unsent: &mut Unsent) -> io::Error {
    loop {
        match unsent.write(connection, writer).await {
            Ok(true) => {}
            Ok(false) => connection.writable.notified().await,
            Err(error) => return error,
        }
    }
}

/// Rings the engine's alarm on time. Returns when it `is_done`.
pub(super) async fn keep_time(connection: &Arc<Connection>, is_done: fn(&Engine) -> bool) {
    loop {
        let rescheduled = connection.rescheduled.notified();
        let alarm = {
            let engine = lock(&connection.engine);
            if is_done(&engine) {
                return;
            }
            engine.alarm()
        };
        let ring = async {
            match alarm {
                Some(alarm) => {
                    sleep_until(alarm.into()).await;
                    alarm
                }
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            alarm = ring => {
                let woke = now();
                let_the_reader_catch_up(woke.saturating_duration_since(alarm)).await;
                connection.with(|engine| engine.on_alarm(woke));
            }
            () = rescheduled => {}
        }
    }
}

/// An alarm that rings late means that the host was paused, or too busy to read. What Codex sent meanwhile may be the
/// very thing that a deadline waits for.
async fn let_the_reader_catch_up(lateness: Duration) {
    if lateness > LATE {
        sleep(lateness.min(CATCH_UP)).await;
    }
    yield_now().await;
}

fn lost(connection: &Connection, why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let why = why.into();
    let remedy = match lock(&connection.engine).is_supervised() {
        true => "the client will make another, and its sessions stay usable",
        false => "start a new client and resume the session",
    };
    let message = format!("the connection to Codex was lost; {remedy}. Cause: {why}");
    Error::new(ErrorKind::ConnectionLost, message).with_source(why)
}
