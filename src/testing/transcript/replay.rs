//! Plays a transcript back to a client.

use std::{
    collections::{HashMap, VecDeque},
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

use super::{
    Body, Entry, Side, choices, difference, is_reply,
    lookups::{self, Lookup},
    parse,
    scrub::Scrubber,
};
use crate::{
    Error, ErrorKind, Result, Transport,
    testing::{lock, pipe, spawn},
};

/// How long a frame may be awaited after the client has sent a later one.
const REORDER_WAIT: Duration = Duration::from_secs(5);

/// Plays a recorded transcript in Codex's place, with no process and no delays.
///
/// Each of Codex's frames is sent once the client has sent all that came before it. When the client sends anything
/// else, the connection breaks with an error that names the transcript's line and the difference.
///
/// It compares what the application chose, and not how this crate sets a session up, so that a transcript outlives
/// the release and the machine that made it. The [guide](crate::guide::testing#what-a-replay-compares) has the list.
pub struct Replay {
    name: String,
    remote: bool,
    entries: Arc<Vec<Entry>>,
    lookups: Vec<Lookup>,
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
        let lookups = lookups::take_out(&mut entries);
        let verdict = Verdict { departure: None, unfinished: Some(format!("no client has connected to {name}")) };
        Ok(Self {
            name,
            remote,
            entries: entries.into(),
            lookups,
            scrubber: Scrubber::new(),
            verdict: Arc::new(verdict.into()),
        })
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
            lookups: self.lookups.clone(),
            ids: HashMap::new(),
            profiles: Vec::new(),
            scrubber: self.scrubber.clone(),
            to_client,
            verdict: self.verdict.clone(),
        };
        *lock(&self.verdict) = Verdict { departure: None, unfinished: player.missing() };
        spawn(Box::pin(player.play(from_client, departure)));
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

struct Player {
    name: String,
    entries: Arc<Vec<Entry>>,
    /// The first entry not yet played.
    next: usize,
    /// The client's entries that it has not sent yet, and the last that it has.
    awaited: VecDeque<usize>,
    furthest: usize,
    lookups: Vec<Lookup>,
    /// The client's request ids, by the recorded ones.
    ids: HashMap<String, Value>,
    /// The random names of sessions' permission profiles, as JSON: the recorded one, and the client's.
    profiles: Vec<(String, String)>,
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
            if entry.body == Body::Closed {
                return false;
            }
            let frame = entry.body.frame();
            let id = self.ids.get(&frame["id"].to_string()).filter(|_| is_reply(frame)).cloned();
            self.send(entry.body.clone(), id);
        }
        self.next = due;
        true
    }

    /// Sends what Codex sent, with this machine's paths. A reply gets the id of the call that the client made.
    fn send(&mut self, recorded: Body, id: Option<Value>) {
        let line = match self.scrubber.fill_in(recorded) {
            Body::Frame(mut frame) => {
                self.scrubber.learn_from_codex(&frame);
                if let Some(id) = id {
                    frame["id"] = id;
                }
                self.profiles.iter().fold(frame.to_string(), |line, (recorded, now)| line.replace(recorded, now))
            }
            Body::Text(text) => text,
            Body::Closed => return,
        };
        let _ = self.to_client.send(line);
    }

    fn receive(&mut self, body: Body) -> Result<(), String> {
        let frame = body.frame();
        self.scrubber.learn_from_client(frame);
        let sent = choices::of(self.scrubber.scrub(body.clone()).into_value());
        if lookups::includes(frame) {
            return self.look_up(frame, &sent);
        }
        // A client's tasks may overtake each other, but one thread's calls of one method keep their order.
        let entries = self.entries.clone();
        let alike = self.awaited.clone().into_iter().enumerate().filter(|(_, index)| {
            let recorded = entries[*index].body.frame();
            let subject = if is_reply(frame) { "/id" } else { "/params/threadId" };
            recorded["method"] == frame["method"] && recorded.pointer(subject) == frame.pointer(subject)
        });
        let mut nearest = None;
        for (position, index) in alike.take(if frame["method"] == "thread/start" { usize::MAX } else { 1 }) {
            let differences = differences(&mut self.scrubber, &entries[index].body, &sent);
            if differences.is_empty() {
                self.accept(position, index, frame);
                return Ok(());
            }
            nearest.get_or_insert((entries[index].line, differences));
        }
        // An older transcript lacks the calls by which a sub-agent is unloaded before a run with a tighter sandbox.
        let is_agent = |entry: &Entry| {
            let (item, thread) = (&entry.body.frame()["params"]["item"], &frame["params"]["threadId"]);
            item["agentThreadId"] == *thread || item["receiverThreadIds"][0] == *thread
        };
        if matches!(frame["method"].as_str(), Some("thread/archive" | "thread/unarchive"))
            && entries.iter().any(is_agent)
        {
            self.send(Body::Frame(json!({"result": {}})), Some(frame["id"].clone()));
            return Ok(());
        }
        Err(self.departure(nearest, frame, &sent))
    }

    fn accept(&mut self, position: usize, index: usize, frame: &Value) {
        let recorded = self.entries[index].body.frame();
        if frame["method"].is_string() {
            self.ids.insert(recorded["id"].to_string(), frame["id"].clone());
        }
        let profile = |frame: &Value| frame.pointer("/params/config/default_permissions").map(Value::to_string);
        self.profiles.extend(profile(recorded).zip(profile(frame)));
        self.awaited.remove(position);
        self.furthest = self.furthest.max(index);
    }

    /// Gives the next recorded reply to the same question, else the latest, else a stock one.
    fn look_up(&mut self, frame: &Value, sent: &Value) -> Result<(), String> {
        let now = self.entries.get(self.furthest).map_or(0, |entry| entry.line);
        let (mut found, mut nearest) = (None, None);
        for lookup in self.lookups.iter_mut().filter(|lookup| lookup.call.body.frame()["method"] == frame["method"]) {
            let differences = differences(&mut self.scrubber, &lookup.call.body, sent);
            if !differences.is_empty() {
                nearest.get_or_insert((lookup.call.line, differences));
                continue;
            }
            found = Some(lookup.reply.clone());
            if lookup.call.line > now && !std::mem::replace(&mut lookup.answered, true) {
                break;
            }
        }
        let reply = found.or_else(|| Some(Body::Frame(json!({"result": lookups::stock_result(frame)?}))));
        let reply = reply.ok_or_else(|| self.departure(nearest, frame, sent))?;
        self.send(reply, Some(frame["id"].clone()));
        Ok(())
    }

    fn departure(&self, nearest: Option<(usize, Vec<String>)>, frame: &Value, sent: &Value) -> String {
        let what = frame["method"].as_str().unwrap_or("an answer");
        if let Some((line, differences)) = nearest {
            return format!("{}, in {what}\n  {}", self.departed_at(line), differences.join("\n  "));
        }
        let instead = self.missing().unwrap_or_else(|| format!("the client went on past the end of {}", self.name));
        format!("{instead}\n  it sent {what} {}", difference::shown(sent))
    }

    fn missing(&self) -> Option<String> {
        let entry = &self.entries[*self.awaited.front()?];
        let what = entry.body.frame()["method"].as_str().unwrap_or("an answer");
        let recorded = difference::shown(&choices::of(entry.body.clone().into_value()));
        Some(format!("{}\n  it did not send {what} {recorded}", self.departed_at(entry.line)))
    }

    fn departed_at(&self, line: usize) -> String {
        format!("the client departed from {} at line {line}", self.name)
    }
}

/// The recording is scrubbed again, since this machine may take other words for secrets and paths.
fn differences(scrubber: &mut Scrubber, recorded: &Body, sent: &Value) -> Vec<String> {
    let recorded = scrubber.fill_in(recorded.clone());
    difference::between(&choices::of(scrubber.scrub(recorded).into_value()), sent)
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
