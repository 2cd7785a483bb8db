//! Standard output: words, or with `--json` the data.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;

use crate::{
    exit::{Exit, Failure, Result},
    run::Record,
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

    pub(super) fn show(self, data: &impl Serialize, words: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(data).map_err(Failure::refused)? } else { words() };
        if text.is_empty() { Ok(()) } else { print((text + "\n").as_bytes()) }
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::refused(format!("can't print: {error}"))),
        _ => Ok(()),
    }
}
