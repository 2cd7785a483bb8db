//! Keeps the end of what Codex writes to stderr, fit to be put in an error message.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::FutureExt;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    task::JoinHandle,
    time::timeout,
};

use super::Keys;

const TAIL_BYTES: usize = 8 * 1024;

/// The pipe closes with the tree, so this is spent only if a process that escaped the tree holds it open.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// Drains a pipe in the background, so that Codex never blocks on it.
pub(super) struct Stderr {
    tail: Arc<Mutex<Tail>>,
    drain: JoinHandle<()>,
}

impl Stderr {
    pub(super) fn drain(
        mut pipe: impl AsyncRead + Send + Unpin + 'static,
        secrets: Vec<String>,
        keys: [Keys; 2],
    ) -> Self {
        let tail = Arc::new(Mutex::new(Tail { keys, ..Tail::new(secrets) }));
        let shared = Arc::clone(&tail);
        let drain = async move {
            let mut chunk = vec![0; TAIL_BYTES];
            while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
                shared.lock().unwrap_or_else(PoisonError::into_inner).push(&chunk[..read]);
            }
        };
        Self { tail, drain: tokio::spawn(drain.boxed()) }
    }

    /// Reads to the end of the pipe and gives the tail.
    pub(super) async fn finish(mut self) -> String {
        let _ = timeout(LAST_WORDS, &mut self.drain).await;
        self.tail.lock().unwrap_or_else(PoisonError::into_inner).text()
    }
}

impl Drop for Stderr {
    fn drop(&mut self) {
        self.drain.abort();
    }
}

struct Tail {
    bytes: VecDeque<u8>,
    /// Longest first, so that one which contains another is replaced whole.
    secrets: Vec<String>,
    /// More secrets, which are added to as sessions open: the connection's, and the sessions' own.
    keys: [Keys; 2],
    is_cut: bool,
}

impl Tail {
    fn new(mut secrets: Vec<String>) -> Self {
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { bytes: VecDeque::new(), secrets, keys: Default::default(), is_cut: false }
    }

    /// The cut may fall inside a secret, which is then unrecognizable: this much more is kept, and never shown.
    fn margin(&self) -> usize {
        self.keys.iter().map(Keys::longest).fold(self.secrets.first().map_or(0, String::len), usize::max)
    }

    fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        let excess = self.bytes.len().saturating_sub(TAIL_BYTES + self.margin());
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    fn text(&mut self) -> String {
        let raw = String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned();
        let text = self.secrets.iter().fold(plain(&raw), |text, secret| text.replace(&plain(secret), "[redacted]"));
        let mut bytes = text.into_bytes();
        self.keys.iter().for_each(|keys| keys.mask(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        if !self.is_cut {
            return text.trim().to_owned();
        }
        let shown = (self.margin()..text.len()).find_map(|start| text.get(start..)).unwrap_or_default();
        format!("…{}", shown.trim_end())
    }
}

/// Drops ANSI sequences, which Codex writes even into a pipe, and whatever else could drive a terminal.
fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        if char == '\x1b' && chars.next_if_eq(&'[').is_some() {
            chars.find(|end| ('@'..='~').contains(end));
        } else if !char.is_control() || matches!(char, '\n' | '\t') {
            plain.push(char);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_and_control_characters_are_dropped_and_secrets_replaced_across_reads() {
        let mut tail = Tail::new(vec!["hunter2".into(), "hunter2-and-more".into()]);
        for chunk in ["\x1b[31mERROR\x1b", "[0m\x07 bad key hun", "ter2-and-more\r\nnaïve hunter2\n"] {
            tail.push(chunk.as_bytes());
        }
        assert_eq!(tail.text(), "ERROR bad key [redacted]\nnaïve [redacted]");
    }

    #[test]
    fn the_tail_is_bounded_and_no_cut_shows_part_of_a_secret() {
        let secret = "Z".repeat(40);
        for after in TAIL_BYTES - 50..TAIL_BYTES + 50 {
            let mut tail = Tail::new(vec![secret.clone()]);
            tail.push(format!("{}{secret}{}end", "é".repeat(TAIL_BYTES), ".".repeat(after)).as_bytes());
            let text = tail.text();
            assert!(text.ends_with("end") && !text.contains('Z') && text.len() < TAIL_BYTES + 8, "{after}");
        }
    }
}
