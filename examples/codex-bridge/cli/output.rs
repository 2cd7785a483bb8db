//! Standard output: words, or with `--json` the data.

use std::io::{self, ErrorKind, IsTerminal, Write};

use codex_agent::{Diff, policy::printable};
use serde::Serialize;

use crate::{
    exit::{Exit, Failure, Result, complain},
    run::{Record, printable_lines},
};

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub(super) json: bool,
}

impl Output {
    /// Prints a run, and returns the code of its state.
    pub(super) fn run(self, record: &Record) -> Result<Exit> {
        self.show(record, || record.summary()).map(|()| record.state.into())
    }

    /// Byte for byte, unless a terminal would obey what the model wrote.
    pub(super) fn diff(self, diff: &Diff) -> Result<()> {
        diff.unrecorded().iter().for_each(|path| complain(format_args!("{path:?} changed, and is not in the patch")));
        match self.json || io::stdout().is_terminal() {
            true => self.show(diff, || printable_lines(&diff.to_string())),
            false => print(diff.to_string().as_bytes()),
        }
    }

    pub(super) fn show(self, data: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        let text = match self.json {
            true => printable_json(&serde_json::to_string_pretty(data).map_err(Failure::refused)?),
            false => words(),
        };
        if text.is_empty() { Ok(()) } else { print((text + "\n").as_bytes()) }
    }
}

/// The same JSON, safe on a terminal. JSON itself escapes only the characters below the space.
pub(super) fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c <= '~' || printable(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            safe.push(c);
        } else {
            safe.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    safe
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::refused(format!("can't print: {error}"))),
        _ => Ok(()),
    }
}
