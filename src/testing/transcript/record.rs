//! Listens in on a transport.

use std::{
    fmt, fs, io,
    path::Path,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Body, Side, checkout_sought, is_reply, script_name, scrub::Scrubber, write_entry, write_header};
use crate::{ClientBuilder, Error, ErrorKind, Result, Transport, testing::lock};

/// Records a connection as a transcript that [`Replay`](super::Replay) can play. Clones are the same recorder.
///
/// It keeps the conversation in memory, and scrubs it when asked for it. Scrubbed are the folders of the sessions,
/// Codex's home and yours; keys, tokens and account details in the protocol's own members; the values of this
/// process's variables whose names look secret; and whatever you name. A secret that the model's deltas split in two
/// is not found, so read a transcript before you publish it.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<State>>);

impl ClientBuilder {
    /// Records the connection, for a transcript that tests can replay.
    pub fn record(mut self, recorder: &Recorder) -> Self {
        let recorder = recorder.clone();
        self.tap = Some(Arc::new(move |transport| recorder.wrap(transport)));
        self
    }
}

struct State {
    scrubber: Scrubber,
    tape: Arc<Mutex<Tape>>,
}

#[derive(Default)]
struct Tape {
    remote: bool,
    /// Whole lines; `None` is Codex's end of input.
    lines: Vec<(Side, Option<Vec<u8>>)>,
    client_has_left: bool,
}

impl Recorder {
    /// A recorder that has heard nothing.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State { scrubber: Scrubber::new(), tape: Arc::default() })))
    }

    /// Also scrubs this path, as `{{name}}`. Give a replay the same name for its own path.
    ///
    /// # Errors
    ///
    /// Unless the name is made of lower-case letters, digits and `_`.
    pub fn path(self, name: &str, path: impl AsRef<Path>) -> Result<Self> {
        lock(&self.0).scrubber.name_path(name, path.as_ref())?;
        Ok(self)
    }

    /// Also scrubs this text, as `{{secret}}`. A replay takes any text in its place.
    #[must_use]
    pub fn secret(self, secret: impl AsRef<str>) -> Self {
        lock(&self.0).scrubber.add_secret(secret.as_ref());
        self
    }

    /// The same transport, recorded. A recorder holds one connection: this forgets any earlier one.
    pub fn wrap(&self, mut transport: Transport) -> Transport {
        let tape = Arc::new(Mutex::new(Tape { remote: transport.remote, ..Tape::default() }));
        lock(&self.0).tape = tape.clone();
        transport.reader = Box::new(Tap::new(transport.reader, Side::Codex, &tape));
        transport.writer = Box::new(Tap::new(transport.writer, Side::Client, &tape));
        transport
    }

    /// The scrubbed transcript so far.
    pub fn transcript(&self) -> String {
        let (mut scrubber, tape) = {
            let state = lock(&self.0);
            (state.scrubber.clone(), state.tape.clone())
        };
        let tape = lock(&tape);
        let body = |line: &Vec<u8>| Body::of_line(&String::from_utf8_lossy(line));
        let mut entries: Vec<_> =
            tape.lines.iter().map(|(from, line)| (*from, line.as_ref().map_or(Body::Closed, body))).collect();
        // What a set-up finds of a server's variables and files is private, and a replay does without it.
        let mut private_calls = Vec::new();
        entries.retain(|(from, body)| match (from, body.frame()) {
            (Side::Client, call) if script_name(call).is_some() && checkout_sought(call).is_none() => {
                private_calls.push(call["id"].clone());
                false
            }
            (Side::Codex, reply) => !is_reply(reply) || !private_calls.contains(&reply["id"]),
            _ => true,
        });
        // Everything is learnt first, so that a secret is also found in the frames before the one that names it.
        for entry in &entries {
            match entry {
                (Side::Client, Body::Frame(frame)) => scrubber.learn_from_client(frame),
                (Side::Codex, Body::Frame(frame)) => scrubber.learn_from_codex(frame),
                _ => {}
            }
        }
        let lines = entries.into_iter().map(|(from, body)| write_entry(from, &scrubber.scrub(body)));
        std::iter::once(write_header(tape.remote)).chain(lines).collect()
    }

    /// Writes the [`transcript`](Self::transcript) to a file, and makes its folder if need be.
    ///
    /// # Errors
    ///
    /// If the file can't be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let written =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, self.transcript()));
        written.map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("can't write {}: {error}", path.display())).with_source(error)
        })
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// One direction of a recorded transport.
struct Tap<T> {
    inner: T,
    from: Side,
    partial: Vec<u8>,
    tape: Arc<Mutex<Tape>>,
}

impl<T> Tap<T> {
    fn new(inner: T, from: Side, tape: &Arc<Mutex<Tape>>) -> Self {
        Self { inner, from, partial: Vec::new(), tape: tape.clone() }
    }

    fn hear(&mut self, tape: &mut Tape, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial);
                let line = Some(line.trim_ascii()).filter(|line| !line.is_empty());
                tape.lines.extend(line.map(|line| (self.from, Some(line.to_vec()))));
            }
        }
    }
}

impl<T> Drop for Tap<T> {
    fn drop(&mut self) {
        lock(&self.tape).client_has_left = true;
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Tap<T> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (start, has_room) = (buffer.filled().len(), buffer.remaining() > 0);
        let result = ready!(Pin::new(&mut self.inner).poll_read(cx, buffer));
        let shared = self.tape.clone();
        let mut tape = lock(&shared);
        self.hear(&mut tape, &buffer.filled()[start..]);
        if has_room && buffer.filled().len() == start && !std::mem::replace(&mut tape.client_has_left, true) {
            self.hear(&mut tape, b"\n");
            tape.lines.push((self.from, None));
        }
        Poll::Ready(result)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Tap<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // Held across the write, or another thread could record the reply ahead of its request.
        let shared = self.tape.clone();
        let mut tape = lock(&shared);
        let written = ready!(Pin::new(&mut self.inner).poll_write(cx, bytes))?;
        self.hear(&mut tape, &bytes[..written]);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.tape).client_has_left = true;
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
