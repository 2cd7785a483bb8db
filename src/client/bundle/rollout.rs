//! A thread as Codex stores it: a header, and then a record a line.
//!
//! A revert or a fork starts a new file, whose header names a stretch of another file as its base. Copied as they are,
//! such files would carry the undone turns along, and Codex 0.152 to 0.177 would list only the last file's turns in
//! the new home. So they are joined into one.

use std::{
    collections::HashMap,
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
    Older,
    Same,
    Newer,
}

impl Rollout {
    /// `None` if Codex has not stored the thread.
    pub(super) fn read(home: &Path, thread: &Thread) -> Result<Option<Self>> {
        let Some(head) = thread.path.as_ref().map(PathBuf::from).filter(|path| path.exists()) else { return Ok(None) };
        let (mut next, mut newest_first, mut room) = (Some((head.clone(), u64::MAX)), Vec::new(), MAX_BYTES as u64);
        let mut files = None;
        while let Some((path, length)) = next.take() {
            let (text, read) = whole_lines(&path, length.min(room + 1))?;
            room = room.checked_sub(read).ok_or_else(too_large)?;
            let header = header(&text).map_err(|why| unreadable(&path, &why))?;
            if let Some(Base { thread_id, end_byte_offset }) = &header.payload.history_base {
                // Taken out of the map, so that a circle of bases ends.
                let base = files.get_or_insert_with(|| files_by_id(home)).remove(thread_id);
                let missing = || unreadable(&path, &format!("its base {thread_id} is missing or compressed"));
                next = Some((base.ok_or_else(missing)?, *end_byte_offset));
            }
            newest_first.push((header.ordinal, text));
        }
        Self::try_from(join(&newest_first)).map(Some).map_err(|why| unreadable(&head, &why))
    }

    pub(super) fn id(&self) -> &str {
        &self.header.payload.id
    }

    pub(super) fn parent(&self) -> Option<&str> {
        self.header.payload.parent_thread_id.as_deref()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn mentions(&self, thread_id: &str) -> bool {
        self.text.contains(thread_id)
    }

    /// A provider that refuses a key may quote it, and Codex stores the error.
    pub(super) fn mask(&mut self, keys: &Keys) {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        keys.mask(&mut bytes);
        self.text = String::from_utf8_lossy(&bytes).into_owned();
    }

    /// Where Codex looks for it. The id and the time were checked to be no more than that.
    pub(super) fn place(&self, home: &Path) -> PathBuf {
        let time = self.header.payload.timestamp[..TIME.len()].replace(':', "-");
        let day = [&time[..4], &time[5..7], &time[8..10]];
        home.join(FOLDERS[0].0).join(PathBuf::from_iter(day)).join(format!("rollout-{time}-{}.jsonl", self.id()))
    }

    /// Where one copy simply went on from the other, no clock is trusted. Otherwise the later change decides.
    pub(super) fn standing_beside(&self, other: &Self) -> Standing {
        let (ours, theirs) = (self.conversation(), other.conversation());
        let (our_cut, their_cut) = (&self.header.timestamp, &other.header.timestamp);
        let last_change =
            |cut, records: &[(String, usize)]| records.iter().map(|(time, _)| time).chain([cut]).max().cloned();
        if self.parent() != other.parent() {
            // Another thread under the same id is never replaced.
            Standing::Newer
        } else if ours == theirs {
            Standing::Same
        } else if theirs.starts_with(&ours) && our_cut <= their_cut {
            Standing::Older
        } else if ours.starts_with(&theirs) && our_cut >= their_cut {
            Standing::Newer
        } else if last_change(our_cut, &ours) < last_change(their_cut, &theirs) {
            Standing::Older
        } else {
            Standing::Newer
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
        if id.len() != ID.len() || !starts_like(id, ID) || !starts_like(timestamp, TIME) {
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
    let mut header: Value = newest.and_then(|line| serde_json::from_str(line).ok()).unwrap_or_default();
    if let Some(meta) = header["payload"].as_object_mut() {
        meta.remove("history_base");
        // A remote's URL may have a token in it.
        meta.get_mut("git").and_then(Value::as_object_mut).map(|git| git.remove("repository_url"));
    }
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
        let records = text.lines().skip(1).filter(|line| record(line).is_ok());
        joined.extend([&*first.to_string()].into_iter().chain(records).flat_map(|line| [line, "\n"]));
    }
    joined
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
