//! Plays a transcript back to a client.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fmt, fs, io,
    path::Path,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader, DuplexStream, ReadBuf},
    sync::mpsc::UnboundedSender,
    time::timeout,
};

use super::{Body, Entry, Side, difference, parse, scrub::Scrubber};
use crate::{
    Error, ErrorKind, Result, Transport,
    testing::{lock, pipe},
};

/// How long a frame may be awaited after the client has sent a later one.
const REORDER_WAIT: Duration = Duration::from_secs(5);

/// Sent when a session is dropped, which may be at any moment or never. So it is always answered, and never compared.
const UNSUBSCRIBE: &str = "thread/unsubscribe";

/// Plays a recorded transcript in Codex's place, with no process and no delays.
///
/// Each of Codex's frames is sent once the client has sent all that came before it. When the client sends anything
/// else, the connection breaks with an error that names the transcript's line and the difference.
pub struct Replay {
    name: String,
    remote: bool,
    entries: Arc<Vec<Entry>>,
    scrubber: Scrubber,
    verdict: Arc<Mutex<Verdict>>,
}

/// What is wrong with the latest connection, if it were to end now.
#[derive(Default)]
struct Verdict {
    departure: Option<String>,
    unfinished: Option<String>,
}

impl Replay {
    /// Reads a transcript from a file.
    ///
    /// # Errors
    ///
    /// If the file can't be read, is of a newer format, or has a bad line, which the error names.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        match fs::read(path) {
            Ok(bytes) => Self::new(name, &bytes),
            Err(error) => Err(unusable(&name, error)),
        }
    }

    /// Reads a transcript from text, such as that of `include_str!`.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open).
    pub fn parse(transcript: &str) -> Result<Self> {
        Self::new("the transcript".to_owned(), transcript.as_bytes())
    }

    fn new(name: String, bytes: &[u8]) -> Result<Self> {
        let (remote, mut entries) = parse(bytes).map_err(|reason| unusable(&name, reason))?;
        let mut unsubscribes = HashSet::new();
        entries.retain(|entry| match (entry.from, &entry.body) {
            (Side::Client, Body::Frame(frame)) if frame["method"] == UNSUBSCRIBE => {
                !unsubscribes.insert(frame["id"].to_string())
            }
            (Side::Codex, Body::Frame(frame)) if is_reply(frame) => !unsubscribes.remove(&frame["id"].to_string()),
            _ => true,
        });
        let verdict = Verdict { departure: None, unfinished: Some(format!("no client has connected to {name}")) };
        Ok(Self { name, remote, entries: entries.into(), scrubber: Scrubber::new(), verdict: Arc::new(verdict.into()) })
    }

    /// Gives this machine's path for one that the recorder was told to name.
    ///
    /// # Errors
    ///
    /// Unless the name is made of lower-case letters, digits and `_`.
    pub fn path(mut self, name: &str, path: impl AsRef<Path>) -> Result<Self> {
        self.scrubber.name_path(name, path.as_ref())?;
        Ok(self)
    }

    /// Says that this text, where the client sends it, stands for a secret that the recorder was told of.
    #[must_use]
    pub fn secret(mut self, secret: impl AsRef<str>) -> Self {
        self.scrubber.add_secret(secret.as_ref());
        self
    }

    /// A connection that plays the transcript from its start.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn transport(&self) -> Transport {
        let (mut transport, from_client, to_client) = pipe::open();
        let departure = Arc::default();
        transport.reader = Box::new(Reader { inner: transport.reader, departure: Arc::clone(&departure) });
        transport.remote = self.remote;
        let awaited = self.entries.iter().enumerate().filter(|(_, entry)| entry.from == Side::Client);
        let player = Player {
            name: self.name.clone(),
            entries: self.entries.clone(),
            next: 0,
            awaited: awaited.map(|(index, _)| index).collect(),
            furthest: 0,
            ids: HashMap::new(),
            scrubber: self.scrubber.clone(),
            to_client,
            verdict: self.verdict.clone(),
        };
        *lock(&self.verdict) = Verdict { departure: None, unfinished: player.missing() };
        tokio::spawn(player.play(from_client, departure));
        transport
    }

    /// Checks that the client kept to the transcript, to its end. Call it after closing the client.
    ///
    /// # Panics
    ///
    /// With the difference, if it did not.
    #[track_caller]
    pub fn verify(&self) {
        let verdict = lock(&self.verdict);
        if let Some(problem) = verdict.departure.as_ref().or(verdict.unfinished.as_ref()) {
            panic!("{problem}");
        }
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("name", &self.name).finish_non_exhaustive()
    }
}

fn unusable(name: &str, reason: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("can't replay {name}: {reason}. Record it again"))
}

fn is_reply(frame: &Value) -> bool {
    frame["method"].is_null() && !frame["id"].is_null()
}

struct Player {
    name: String,
    entries: Arc<Vec<Entry>>,
    /// The first entry not yet played.
    next: usize,
    /// The client's entries that it has not sent yet, and the last that it has.
    awaited: VecDeque<usize>,
    furthest: usize,
    /// The client's request ids, by the recorded ones.
    ids: HashMap<String, Value>,
    scrubber: Scrubber,
    to_client: UnboundedSender<String>,
    verdict: Arc<Mutex<Verdict>>,
}

impl Player {
    async fn play(mut self, from_client: DuplexStream, departure: Arc<Mutex<Option<String>>>) {
        let mut from_client = BufReader::new(from_client);
        if let Err(difference) = self.converse(&mut from_client).await {
            lock(&self.verdict).departure = Some(difference.clone());
            *lock(&departure) = Some(difference);
        }
        drop(self);
        // A failed write would otherwise get to the client ahead of the difference.
        let _ = tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await;
    }

    async fn converse(&mut self, from_client: &mut BufReader<DuplexStream>) -> Result<(), String> {
        let mut lines = from_client.lines();
        while self.send_what_is_due() {
            let line = match self.missing().filter(|_| self.furthest > self.next) {
                Some(missing) => timeout(REORDER_WAIT, lines.next_line()).await.map_err(|_| missing)?,
                None => lines.next_line().await,
            };
            let Ok(Some(line)) = line else { break };
            self.receive(Body::of_line(&line))?;
            lock(&self.verdict).unfinished = self.missing();
        }
        Ok(())
    }

    /// Returns false if Codex closed the connection here.
    fn send_what_is_due(&mut self) -> bool {
        let (entries, due) = (self.entries.clone(), self.awaited.front().copied().unwrap_or(self.entries.len()));
        for entry in entries[self.next..due].iter().filter(|entry| entry.from == Side::Codex) {
            let line = match self.scrubber.fill_in(entry.body.clone()) {
                Body::Frame(mut frame) => {
                    self.scrubber.learn_from_codex(&frame);
                    if let Some(id) = self.ids.get(&frame["id"].to_string()).filter(|_| is_reply(&frame)) {
                        frame["id"] = id.clone();
                    }
                    frame.to_string()
                }
                Body::Text(text) => text,
                Body::Closed => return false,
            };
            let _ = self.to_client.send(line);
        }
        self.next = due;
        true
    }

    fn receive(&mut self, body: Body) -> Result<(), String> {
        if let Body::Frame(frame) = &body {
            if frame["method"] == UNSUBSCRIBE {
                let _ =
                    self.to_client.send(json!({"id": frame["id"], "result": {"status": "unsubscribed"}}).to_string());
                return Ok(());
            }
            self.scrubber.learn_from_client(frame);
        }
        let scrubbed = self.scrubber.scrub(body);
        let sent = as_value(&scrubbed);
        // Calls of different methods may overtake each other, as a client's tasks do. Those of one method may not.
        let same_kind = |index: &usize| {
            let recorded = as_value(&self.entries[*index].body);
            recorded["method"] == sent["method"] && (!is_reply(&sent) || recorded["id"] == sent["id"])
        };
        let Some(position) = self.awaited.iter().position(same_kind) else {
            let instead = self.missing().unwrap_or_else(|| format!("the client went on past the end of {}", self.name));
            return Err(format!("{instead}\n  it sent {}", difference::shown(&sent)));
        };
        let index = self.awaited[position];
        let recorded = as_value(&self.entries[index].body);
        let differences = difference::between(&recorded, &sent);
        if !differences.is_empty() {
            let what = sent["method"].as_str().unwrap_or("an answer");
            return Err(format!("{}, in {what}\n  {}", self.departed_at(index), differences.join("\n  ")));
        }
        if !is_reply(&sent) {
            self.ids.insert(recorded["id"].to_string(), sent["id"].clone());
        }
        self.awaited.remove(position);
        self.furthest = self.furthest.max(index);
        Ok(())
    }

    fn missing(&self) -> Option<String> {
        let index = *self.awaited.front()?;
        let recorded = difference::shown(&as_value(&self.entries[index].body));
        Some(format!("{}\n  it did not send {recorded}", self.departed_at(index)))
    }

    fn departed_at(&self, index: usize) -> String {
        format!("the client departed from {} at line {}", self.name, self.entries[index].line)
    }
}

fn as_value(body: &Body) -> std::borrow::Cow<'_, Value> {
    match body {
        Body::Frame(frame) => std::borrow::Cow::Borrowed(frame),
        Body::Text(text) => std::borrow::Cow::Owned(text.as_str().into()),
        Body::Closed => std::borrow::Cow::Owned(Value::Null),
    }
}

/// Ends with the difference, if there is one, as an I/O error: that way it reaches every waiter.
struct Reader {
    inner: Box<dyn AsyncRead + Send + Unpin>,
    departure: Arc<Mutex<Option<String>>>,
}

impl AsyncRead for Reader {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buffer))?;
        Poll::Ready(match &*lock(&self.departure) {
            Some(difference) if buffer.filled().len() == start => Err(io::Error::other(difference.clone())),
            _ => Ok(()),
        })
    }
}
