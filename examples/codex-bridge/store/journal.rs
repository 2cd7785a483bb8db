//! Writes one run: the log first, then the snapshot. A write that fails is noted on the record, and stops nothing.

use std::{io, mem};

use serde::Serialize;
use serde_json::json;

use super::{Entry, Store, create_folder, log::Log, replace};
use crate::{
    exit::complain,
    run::{FORMAT_VERSION, Record, State, now_ms},
};

pub(crate) struct Journal {
    pub(crate) record: Record,
    store: Store,
    /// Opened at the first write, and again after a failure.
    log: Option<Log>,
    unwritten: Vec<Entry>,
    /// How many entries could not be written, which the log has yet to say.
    lost: usize,
    is_saved: bool,
}

impl Journal {
    pub(crate) fn new(store: Store, mut record: Record) -> Self {
        record.format_version = Some(FORMAT_VERSION);
        Self { record, store, log: None, unwritten: Vec::new(), lost: 0, is_saved: false }
    }

    /// Queues an entry for the log.
    pub(crate) fn add(&mut self, method: impl Into<String>, params: &impl Serialize) {
        self.record.updated_at_ms = now_ms();
        self.unwritten.push(Entry::new(method, params));
        self.is_saved = false;
    }

    /// Ends the run.
    pub(crate) fn finish(&mut self, state: State, error: Option<String>) {
        self.add("bridge/finished", &json!({"state": state, "error": error}));
        let record = &mut self.record;
        (record.state, record.error, record.stalled, record.activity) = (state, error, false, None);
        record.pending.clear();
    }

    /// Whether the disk has all that this has.
    pub(crate) fn is_saved(&self) -> bool {
        self.is_saved
    }

    /// Writes the queued entries.
    pub(crate) fn flush(&mut self) {
        let entries = mem::take(&mut self.unwritten);
        let gap = (self.lost > 0).then(|| Entry::new("bridge/eventsLost", &json!({"count": self.lost})));
        let lines: String = gap.iter().chain(&entries).map(|entry| entry.line() + "\n").collect();
        match self.with_log(|log| log.append(lines.as_bytes())) {
            Ok(()) => self.lost = 0,
            Err(error) => {
                self.lost += entries.len();
                self.degrade(format!("can't write the event log: {error}"));
            }
        }
    }

    /// Writes the queued entries, and then the snapshot, whose count therefore never exceeds the log's.
    pub(crate) fn save(&mut self) {
        self.flush();
        if let Err(error) = self.with_log(|log| log.sync()) {
            self.degrade(format!("can't write the event log: {error}"));
        }
        match self.write_snapshot() {
            Ok(()) => self.is_saved = true,
            Err(error) => self.degrade(format!("can't write the record: {error}")),
        }
    }

    fn write_snapshot(&self) -> io::Result<()> {
        let Self { store, record, .. } = self;
        if !record.state.is_finished() {
            store.mark(&record.run_id)?;
        }
        replace(&store.record_path(&record.run_id), record)?;
        if record.state.is_finished() {
            store.unmark(&record.run_id);
        }
        Ok(())
    }

    fn with_log(&mut self, action: impl FnOnce(&mut Log) -> io::Result<()>) -> io::Result<()> {
        let mut log = self.log.take().map_or_else(|| self.open_log(), Ok)?;
        action(&mut log)?;
        self.record.event_count = log.lines();
        self.log = Some(log);
        Ok(())
    }

    fn open_log(&mut self) -> io::Result<Log> {
        let folder = self.store.folder(&self.record.run_id);
        create_folder(&folder)?;
        let log = Log::open(&folder)?;
        if log.was_torn {
            self.degrade(format!("event {} was cut short", log.lines() - 1));
        } else if log.lines() < self.record.event_count {
            self.degrade(format!("the event log has {} of its {} lines", log.lines(), self.record.event_count));
        }
        Ok(log)
    }

    /// Keeps the first reason, since the rest usually follow from it.
    fn degrade(&mut self, reason: String) {
        if self.record.store_error.is_none() {
            complain(format_args!("{}: {reason}", self.record.run_id));
            self.record.store_error = Some(reason);
        }
    }
}
