//! A thread as Codex stores it: a header, and then a record a line.
//!
//! A revert or a fork starts a new file, whose header names a stretch of another file as its base. Copied as they are,
//! such files would carry the undone turns along, and Codex 0.152 to 0.177 would list only the last file's turns in
//! the new home. So they are joined into one.

use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json, value::RawValue};

use super::{MAX_BYTES, too_large};
use crate::{Error, ErrorKind, Result, protocol::Thread, transport::Keys, workspace::cannot};

/// Where Codex keeps them, and how many folders deep.
const FOLDERS: [(&str, u8); 2] = [("sessions", 3), ("archived_sessions", 0)];

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Rollout {
    header: Header,
    text: String,
}

#[derive(Deserialize)]
struct Record<P> {
    /// In UTC and of a fixed width, so these sort as text.
    timestamp: String,
    ordinal: Option<u64>,
    #[serde(rename = "type")]
    kind: String,
    payload: P,
}

/// Its timestamp is that of the thread's last revert, or else of its start.
type Header = Record<Meta>;

#[derive(Deserialize)]
struct Meta {
    id: String,
    timestamp: String,
    parent_thread_id: Option<String>,
    history_base: Option<Base>,
}

#[derive(Deserialize)]
struct Base {
    /// The id that the file's name ends in. It is the thread's only for its first file.
    thread_id: String,
    end_byte_offset: u64,
}

/// How one copy of a thread compares with another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// The other copy went on from this one.
    Older,
    Same,
    /// This one has turns that the other lacks, or has undone some that the other has.
    Apart,
}

/// Reads the threads of one bundle from a home.
pub(super) struct Reader<'a> {
    home: &'a Path,
    /// How many more bytes may be read.
    room: u64,
    files: OnceCell<HashMap<String, PathBuf>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(home: &'a Path) -> Self {
        Self { home, room: MAX_BYTES as u64, files: OnceCell::new() }
    }

    /// `None` if Codex has not stored the thread.
    pub(super) fn read(&mut self, thread: &Thread) -> Result<Option<Rollout>> {
        let Some(head) = thread.path.as_ref().map(PathBuf::from).filter(|path| path.exists()) else { return Ok(None) };
        let (mut next, mut newest_first, mut seen) = (Some((&head, u64::MAX)), Vec::new(), HashSet::new());
        while let Some((path, length)) = next.take() {
            let (text, read) = whole_lines(path, length.min(self.room + 1))?;
            self.room = self.room.checked_sub(read).ok_or_else(too_large)?;
            let header = header(&text).map_err(|why| unreadable(path, &why))?;
            if let Some(Base { thread_id, end_byte_offset }) = &header.payload.history_base {
                let base = self.files.get_or_init(|| files_by_id(self.home)).get(thread_id);
                let missing = || unreadable(path, &format!("its base {thread_id} is missing or compressed"));
                // Each is taken once, so that a circle of bases ends.
                next = Some((base.filter(|base| seen.insert(*base)).ok_or_else(missing)?, *end_byte_offset));
            }
            newest_first.push((header.ordinal, text));
        }
        Rollout::try_from(join(&newest_first)).map(Some).map_err(|why| unreadable(&head, &why))
    }

    /// A conversation, and then those of its sub-agents that it or they mention, each after its parent. Any other
    /// belongs to a turn that was undone. It is empty if Codex has not stored the conversation.
    pub(super) fn read_with_agents(&mut self, thread: &Thread, agents: &[Thread]) -> Result<Vec<Rollout>> {
        let mut unread: HashMap<_, _> = agents.iter().map(|agent| (&*agent.id, agent)).collect();
        unread.remove(&*thread.id);
        let (mut threads, mut next) = (Vec::from_iter(self.read(thread)?), 0);
        while let Some(parent) = threads.get(next).filter(|_| !unread.is_empty()) {
            let take_own = |id| {
                unread.get(id).filter(|agent| agent.parent_thread_id.as_deref() == Some(parent.id()))?;
                unread.remove(id)
            };
            for agent in parent.mentioned_ids().filter_map(take_own).collect::<Vec<_>>() {
                threads.extend(self.read(agent)?);
            }
            next += 1;
        }
        Ok(threads)
    }
}

impl Rollout {
    pub(super) fn id(&self) -> &str {
        &self.header.payload.id
    }

    pub(super) fn parent(&self) -> Option<&str> {
        self.header.payload.parent_thread_id.as_deref()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    fn mentioned_ids(&self) -> impl Iterator<Item = &str> {
        let around = |dash: usize| self.text.get(dash.checked_sub(8)?..)?.get(..ID.len());
        memchr::memchr_iter(b'-', self.text.as_bytes()).filter_map(around).filter(|id| starts_like(id, ID))
    }

    /// A provider that refuses a key may quote it, and Codex stores the error. It adds the request's URL, whose query may
    /// hold a key that this process never had.
    pub(super) fn mask(&mut self, keys: &Keys) {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        keys.mask(&mut bytes);
        for path in ["/responses?", "/responses/compact?"] {
            let mut rest = &mut bytes[..];
            while let Some(at) = memchr::memmem::find(rest, path.as_bytes()) {
                let query = &mut rest[at + path.len()..];
                let length = query.iter().take_while(|byte| !b" \"\\".contains(byte)).count();
                let (query, after) = query.split_at_mut(length);
                query.fill(b'*');
                rest = after;
            }
        }
        self.text = String::from_utf8_lossy(&bytes).into_owned();
    }

    /// Where Codex looks for it. The id and the time were checked to be no more than that.
    pub(super) fn place(&self, home: &Path) -> PathBuf {
        let time = self.header.payload.timestamp[..TIME.len()].replace(':', "-");
        let day = [&time[..4], &time[5..7], &time[8..10]];
        home.join(FOLDERS[0].0).join(PathBuf::from_iter(day)).join(format!("rollout-{time}-{}.jsonl", self.id()))
    }

    pub(super) fn standing_beside(&self, other: &Self) -> Standing {
        let (ours, theirs) = (self.conversation(), other.conversation());
        if self.parent() != other.parent() {
            // Another thread under the same id.
            Standing::Apart
        } else if ours == theirs {
            Standing::Same
        } else if theirs.starts_with(&ours) && self.header.timestamp <= other.header.timestamp {
            Standing::Older
        } else {
            Standing::Apart
        }
    }

    /// When each item that the model sees was written, and its length, which masking keeps. A mere resume adds others.
    fn conversation(&self) -> Vec<(String, usize)> {
        let records = self.text.lines().filter_map(|line| record(line).ok());
        let items = records.filter(|record| matches!(&*record.kind, "response_item" | "compacted"));
        items.map(|record| (record.timestamp, record.payload.get().len())).collect()
    }
}

const ID: &str = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
const TIME: &str = "9999-99-99T99:99:99";

/// In a pattern, `x` is a hexadecimal digit and `9` a decimal one.
fn starts_like(text: &str, pattern: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        b'9' => byte.is_ascii_digit(),
        _ => byte == wanted,
    };
    text.len() >= pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
}

impl TryFrom<String> for Rollout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let header = header(&text)?;
        let Meta { id, timestamp, history_base, .. } = &header.payload;
        if id.len() != ID.len()
            || !starts_like(id, ID)
            || ![timestamp, &header.timestamp].iter().all(|it| starts_like(it, TIME))
        {
            return Err("a thread's id or time is not one".into());
        } else if history_base.is_some() {
            return Err("a thread continues another that is not in the bundle".into());
        } else if !text.ends_with('\n') || text.lines().any(|line| record(line).is_err()) {
            return Err("a thread has a broken record".into());
        }
        Ok(Self { header, text })
    }
}

impl Serialize for Rollout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

fn record(line: &str) -> serde_json::Result<Record<&RawValue>> {
    serde_json::from_str(line)
}

fn header(text: &str) -> Result<Header, String> {
    let header: Header =
        serde_json::from_str(text.lines().next().unwrap_or_default()).map_err(|error| error.to_string())?;
    if header.kind == "session_meta" { Ok(header) } else { Err("a thread does not begin with its header".into()) }
}

/// The newest file's header, and then the records of every file, each with its ordinal.
fn join(newest_first: &[(Option<u64>, String)]) -> String {
    let newest = newest_first.first().and_then(|(_, text)| text.lines().next());
    let header = portable_header(newest.unwrap_or_default());
    let mut joined = String::new();
    for (index, (ordinal, text)) in newest_first.iter().rev().enumerate() {
        // Codex reads the model's context back only as far as a header, so a record that says nothing takes its place.
        let mut first = match index {
            0 => header.clone(),
            _ => json!({"timestamp": header["timestamp"], "type": "event_msg", "payload": {"type": "token_count"}}),
        };
        if let Some(ordinal) = *ordinal {
            first["ordinal"] = ordinal.into();
        }
        // Codex too passes over a record that a full disk cut short.
        let records = text.lines().skip(1).filter_map(|line| match &*record(line).ok()?.kind {
            // A sub-agent that starts with its parent's history has the parent's header too.
            "session_meta" => Some(portable_header(line).to_string().into()),
            _ => Some(Cow::from(line)),
        });
        joined.extend([first.to_string().into()].into_iter().chain(records).flat_map(|line| [line, "\n".into()]));
    }
    joined
}

fn portable_header(line: &str) -> Value {
    let mut header: Value = serde_json::from_str(line).unwrap_or_default();
    if let Some(meta) = header.get_mut("payload").and_then(Value::as_object_mut) {
        meta.remove("history_base");
        // A remote's URL may have a token in it.
        meta.get_mut("git").and_then(Value::as_object_mut).map(|git| git.remove("repository_url"));
    }
    header
}

/// The file's first `length` bytes without a line that is still being written, and how many bytes were read.
fn whole_lines(path: &Path, length: u64) -> Result<(String, u64)> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)).map_err(cannot("read", path))?;
    bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |newline| newline + 1));
    Ok((String::from_utf8_lossy(&bytes).into_owned(), read as u64))
}

fn files_by_id(home: &Path) -> HashMap<String, PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let descend =
        |(name, depth)| (0..=depth).fold(vec![home.join(name)], |level, _| level.into_iter().flat_map(list).collect());
    let with_id = |path: PathBuf| {
        let stem = path.file_name()?.to_str()?.strip_suffix(".jsonl")?;
        Some((stem.get(stem.len().checked_sub(ID.len())?..)?.to_owned(), path))
    };
    FOLDERS.into_iter().flat_map(descend).filter_map(with_id).collect()
}

fn unreadable(path: &Path, why: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("Codex's file {path:?} can't be read as a thread: {why}"))
}
