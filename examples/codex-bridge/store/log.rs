//! A run's append-only log, and the index that makes any part of it as quick to read as its start.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};

use super::{if_exists, private_file};
use crate::run::now_ms;

const LOG: &str = "events.jsonl";
const INDEX: &str = "events.index";

/// The index holds the byte offset of every line whose number is a multiple of this, from the first such after 0.
const STRIDE: u64 = 256;
/// An offset is a little-endian `u64`.
const OFFSET_BYTES: u64 = 8;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) at_ms: u64,
    pub(crate) method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) params: Option<Box<RawValue>>,
}

impl Entry {
    pub(crate) fn new(method: impl Into<String>, params: &impl Serialize) -> Self {
        Self { at_ms: now_ms(), method: method.into(), params: to_raw_value(params).ok() }
    }

    /// One line of JSON, without its newline. Some readers end a line at U+2028 and U+2029, so those are escaped.
    pub(crate) fn line(&self) -> String {
        let json = serde_json::to_string(self).expect("an entry holds only JSON");
        json.replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029")
    }

    /// A line that is no entry is reported in its place.
    fn parse(line: &[u8]) -> Self {
        serde_json::from_slice(line).unwrap_or_else(|error| {
            let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
            Self {
                at_ms: 0,
                ..Self::new("bridge/unparseableEvent", &json!({"line": start, "reason": error.to_string()}))
            }
        })
    }
}

/// Where a line starts.
#[derive(Clone, Copy, Default)]
struct Position {
    line: u64,
    byte: u64,
}

/// The last indexed position up to `line`. The index may lag behind the log, and after a power cut run ahead of it.
fn indexed(index: &File, log: &File, line: u64) -> io::Result<Position> {
    let log_length = log.metadata()?.len();
    for count in (1..=(line / STRIDE).min(index.metadata()?.len() / OFFSET_BYTES)).rev() {
        let mut bytes = [0; OFFSET_BYTES as usize];
        index.read_exact_at(&mut bytes, (count - 1) * OFFSET_BYTES)?;
        let byte = u64::from_le_bytes(bytes);
        if (1..=log_length).contains(&byte) {
            return Ok(Position { line: count * STRIDE, byte });
        }
    }
    Ok(Position::default())
}

pub(super) fn read(folder: &Path, since: u64) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<>> {
    let mut log = File::open(folder.join(LOG))?;
    let index = if_exists(File::open(folder.join(INDEX)))?;
    let start = index.map(|index| indexed(&index, &log, since)).transpose()?.unwrap_or_default();
    log.seek(SeekFrom::Start(start.byte))?;
    let mut log = BufReader::new(log);
    for _ in start.line..since {
        if log.skip_until(b'\n')? == 0 {
            break;
        }
    }
    Ok(log.split(b'\n').map(|line| Ok(Entry::parse(&line?))))
}

pub(super) struct Log {
    file: File,
    index: File,
    end: Position,
    /// Whether a crash had cut the last line short.
    pub(super) was_torn: bool,
}

impl Log {
    /// Opens the log for appending, and brings its index up to date.
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let file = private_file().read(true).append(true).open(folder.join(LOG))?;
        let index = private_file().read(true).write(true).open(folder.join(INDEX))?;
        let end = indexed(&index, &file, u64::MAX)?;
        index.set_len(end.line / STRIDE * OFFSET_BYTES)?;

        let mut rest = BufReader::new(file.try_clone()?);
        rest.seek(SeekFrom::Start(end.byte))?;
        let mut log = Self { file, index, end, was_torn: false };
        while let bytes @ [.., last] = rest.fill_buf()? {
            log.was_torn = *last != b'\n';
            log.advance(bytes);
            let length = bytes.len();
            rest.consume(length);
        }
        if log.was_torn {
            log.append(b"\n")?;
        }
        Ok(log)
    }

    pub(super) fn lines(&self) -> u64 {
        self.end.line
    }

    /// Writes all of these lines or, as far as the disk allows, none.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        self.file.write_all(lines).inspect_err(|_| _ = self.file.set_len(self.end.byte))?;
        self.advance(lines);
        Ok(())
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn advance(&mut self, bytes: &[u8]) {
        for newline in memchr::memchr_iter(b'\n', bytes) {
            self.end.line += 1;
            if self.end.line.is_multiple_of(STRIDE) {
                let (offset, slot) = (self.end.byte + newline as u64 + 1, self.end.line / STRIDE - 1);
                // A missing offset only makes a read start earlier.
                _ = self.index.write_all_at(&offset.to_le_bytes(), slot * OFFSET_BYTES);
            }
        }
        self.end.byte += bytes.len() as u64;
    }
}
