//! Masks keys in what Codex sends. A provider may quote a key when it refuses it, and Codex passes those words on.

use std::{
    cmp::Reverse,
    io,
    pin::Pin,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
    task::{Context, Poll, ready},
};

use memchr::{memchr, memmem::Finder, memrchr};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, ReadBuf};

/// Enough of a line to tell the reply to `config/read`.
const HEAD_BYTES: usize = 48;

/// Members whose values are the protocol's own words, as are those that hold ids.
const NAMING_MEMBERS: [&str; 10] =
    ["availableDecisions", "codexErrorInfo", "id", "kind", "method", "mode", "model", "phase", "status", "type"];

/// Members whose contents a model or a server chose, names and all.
const FOREIGN_MEMBERS: [&str; 3] = ["_meta", "arguments", "structuredContent"];

/// The keys of a connection or of a session, the longest first. Clones share them. Each costs one search of what is masked.
#[derive(Clone, Default)]
pub(crate) struct Keys(Arc<RwLock<Vec<Finder<'static>>>>);

impl Keys {
    /// Takes a key, or a value that has some among its parts, such as `Bearer <key>`, a cookie or a PEM file.
    pub(crate) fn add(&self, text: &str) {
        let pairs = text.split(|c: char| c.is_whitespace() || c == ';');
        let values = pairs.clone().filter_map(|pair| Some(pair.split_once('=')?.1));
        let parts: Vec<_> = text.split_whitespace().chain(pairs).chain(values).filter(|it| !is_stand_in(it)).collect();
        // A passphrase has only short words.
        let whole = Some(text.trim()).filter(|whole| parts.is_empty() && !is_stand_in(whole));
        parts.into_iter().chain(whole).for_each(|key| self.add_one(key));
    }

    fn add_one(&self, key: &str) {
        let quoted = json!(key).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // Some servers escape slashes, and Codex quotes their JSON as it is.
        for form in [in_json, &in_json.replace('/', r"\\/")] {
            if keys.iter().all(|known| known.needle() != form.as_bytes()) {
                keys.push(Finder::new(form).into_owned());
            }
        }
        keys.sort_by_key(|key| Reverse(key.needle().len()));
    }

    /// Takes over other keys, such as those of an earlier connection: what Codex stored then may be read back.
    pub(crate) fn add_all(&self, earlier: &Self) {
        let mut all = earlier.all().clone();
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        all.retain(|key| keys.iter().all(|known| known.needle() != key.needle()));
        keys.append(&mut all);
        keys.sort_by_key(|key| Reverse(key.needle().len()));
    }

    pub(crate) fn remove_all(&self, others: &Self) {
        let others = others.all();
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        keys.retain(|key| others.iter().all(|other| other.needle() != key.needle()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all().is_empty()
    }

    pub(super) fn longest(&self) -> usize {
        self.all().first().map_or(0, |key| key.needle().len())
    }

    /// Overwrites each key with asterisks.
    pub(crate) fn mask(&self, bytes: &mut [u8]) {
        for key in self.all().iter() {
            let mut rest = &mut *bytes;
            while let Some(at) = key.find(rest) {
                let (found, after) = rest[at..].split_at_mut(key.needle().len());
                found.fill(b'*');
                rest = after;
            }
        }
    }

    /// The frame with the keys masked in its text, if it has any. Whoever chose them can't garble the protocol's names.
    pub(crate) fn mask_frame(&self, line: &str) -> Option<String> {
        if self.all().iter().all(|key| key.find(line.as_bytes()).is_none()) {
            return None;
        }
        let Ok(mut frame) = serde_json::from_str(line) else {
            let mut bytes = line.as_bytes().to_vec();
            self.mask(&mut bytes);
            return Some(String::from_utf8_lossy(&bytes).into_owned());
        };
        let decoded = |key: &Finder<'_>| serde_json::from_slice(&[b"\"", key.needle(), b"\""].concat()).ok();
        mask_text(&mut frame, &Vec::from_iter(self.all().iter().filter_map(decoded)), true);
        Some(frame.to_string())
    }

    fn all(&self) -> RwLockReadGuard<'_, Vec<Finder<'static>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn mask_text(value: &mut Value, keys: &[String], is_protocol: bool) {
    match value {
        Value::String(text) => keys.iter().for_each(|key| *text = text.replace(key, &"*".repeat(key.len()))),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_text(item, keys, is_protocol)),
        Value::Object(members) => {
            for (name, member) in members {
                let holds_names = NAMING_MEMBERS.contains(&&**name) || name.ends_with("Id") || name.ends_with("Ids");
                if !(is_protocol && holds_names) || member.is_object() {
                    mask_text(member, keys, is_protocol && !FOREIGN_MEMBERS.contains(&&**name));
                }
            }
        }
        _ => {}
    }
}

/// Local servers take any word, such as `ollama`, and masking that would garble ordinary text.
fn is_stand_in(key: &str) -> bool {
    let is_mixed = key.contains(|c: char| c.is_ascii_digit()) && key.contains(|c: char| c.is_ascii_alphabetic());
    key.len() < if is_mixed { 8 } else { 16 }
}

/// A stream of lines with the keys masked, except in the configuration: what is read there may be sent back.
pub(crate) struct Masked<R> {
    reader: R,
    keys: Keys,
    /// The start of the line that is not yet whole.
    head: Vec<u8>,
    bytes: Vec<u8>,
    /// How many of the bytes have been handed on.
    taken: usize,
    /// How many of the bytes can't be the start of a key.
    cleared: usize,
}

impl<R> Masked<R> {
    pub(crate) fn new(reader: R, keys: Keys) -> Self {
        Self { reader, keys, head: Vec::new(), bytes: Vec::new(), taken: 0, cleared: 0 }
    }

    fn note_head(&mut self, piece: &[u8]) {
        self.head.extend(piece.iter().take(HEAD_BYTES - self.head.len()));
    }

    fn is_in_configuration(&self) -> bool {
        let Some(id) = self.head.strip_prefix(br#"{"id":"#) else { return false };
        id[id.iter().take_while(|byte| byte.is_ascii_digit()).count()..].starts_with(br#","result":{"config":"#)
    }

    fn add(&mut self, mut read: &[u8]) {
        self.bytes.drain(..self.taken);
        (self.taken, self.cleared) = (0, 0);
        while !read.is_empty() {
            let (piece, rest) = read.split_at(memchr(b'\n', read).map_or(read.len(), |at| at + 1));
            read = rest;
            self.note_head(piece);
            self.bytes.extend_from_slice(piece);
            if !self.is_in_configuration() {
                self.keys.mask(&mut self.bytes[self.cleared..]);
            }
            if piece.ends_with(b"\n") {
                self.head.clear();
                self.cleared = self.bytes.len();
            }
        }
        self.cleared = self.cleared.max(self.bytes.len().saturating_sub(self.keys.longest()));
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Masked<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = out.filled().len();
        while self.taken == self.cleared {
            ready!(Pin::new(&mut self.reader).poll_read(cx, out))?;
            let read = &out.filled()[start..];
            if read.is_empty() {
                self.cleared = self.bytes.len();
                break;
            }
            // With no keys nothing is copied, but the first may come in the middle of a line.
            if self.keys.longest() == 0 {
                let open_line = memrchr(b'\n', read).inspect(|_| self.head.clear()).map_or(0, |at| at + 1);
                self.note_head(&read[open_line..]);
                return Poll::Ready(Ok(()));
            }
            self.add(read);
            out.set_filled(start);
        }
        let end = self.cleared.min(self.taken + out.remaining());
        out.put_slice(&self.bytes[self.taken..end]);
        self.taken = end;
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::{Keys, Masked};

    #[tokio::test]
    async fn keys_are_masked_outside_the_configuration_wherever_the_reads_cut_them() {
        let config = r#"{"id":7,"result":{"config":{"key":"SECRET-1"}}}"#;
        let text = format!("a SECRET-1\n{config}\nSECRET-1SECRET-1 SECRET-\nother\\\\/2nd SEC");
        let keys = Keys::default();
        ["SECRET-1", "Bearer other/2nd", "a"].into_iter().for_each(|key| keys.add(key));
        for cut in 0..text.len() {
            let (first, second) = text.as_bytes().split_at(cut);
            let mut masked = String::new();
            Masked::new(first.chain(second), keys.clone()).read_to_string(&mut masked).await.unwrap();
            assert_eq!(
                masked,
                format!("a ********\n{config}\n**************** SECRET-\n*********** SEC"),
                "cut at {cut}"
            );
        }
    }
}
