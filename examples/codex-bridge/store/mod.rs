//! The runs on disk. Every call here blocks.
//!
//! ```text
//! runs/<run id>/record.json    the snapshot
//! runs/<run id>/events.jsonl   the log
//! runs/<run id>/events.index   where in the log to start reading
//! live/<run id>                marks an unfinished run, so that start-up need not read every record
//! ```

mod journal;
mod log;

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

pub(crate) use self::{journal::Journal, log::Entry};
use crate::run::{FORMAT_VERSION, Record, RunId};

#[derive(Clone)]
pub(crate) struct Store {
    runs: PathBuf,
    live: PathBuf,
}

impl Store {
    pub(crate) fn new(home: &Path) -> Self {
        Self { runs: home.join("runs"), live: home.join("live") }
    }

    pub(crate) fn ids(&self) -> io::Result<Vec<RunId>> {
        Ok(if_exists(ids_in(&self.runs))?.unwrap_or_default())
    }

    /// The runs that an earlier daemon may have left unfinished. In a store without marks, that is all of them.
    pub(crate) fn maybe_unfinished(&self) -> io::Result<Vec<RunId>> {
        match if_exists(ids_in(&self.live))? {
            Some(marked) => Ok(marked),
            None => create_folder(&self.live).and_then(|()| self.ids()),
        }
    }

    pub(crate) fn load(&self, id: &RunId) -> Result<Option<Record>, String> {
        let path = self.record_path(id);
        let unreadable = |reason: String| format!("the record {path:?} can't be read: {reason}");
        let bytes = if_exists(fs::read(&path)).map_err(|error| unreadable(error.to_string()))?;
        bytes.map(|bytes| parse(&bytes, id)).transpose().map_err(unreadable)
    }

    /// The log from line `since` on.
    pub(crate) fn events(&self, id: &RunId, since: u64) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<>> {
        Ok(if_exists(log::read(&self.folder(id), since))?.into_iter().flatten())
    }

    fn mark(&self, id: &RunId) -> io::Result<()> {
        create_folder(&self.live)?;
        private_file().write(true).open(self.live.join(id.as_str())).map(drop)
    }

    /// A mark that stays behind costs one read at the next start.
    pub(crate) fn unmark(&self, id: &RunId) {
        _ = fs::remove_file(self.live.join(id.as_str()));
    }

    fn folder(&self, id: &RunId) -> PathBuf {
        self.runs.join(id.as_str())
    }

    fn record_path(&self, id: &RunId) -> PathBuf {
        self.folder(id).join("record.json")
    }
}

fn parse(bytes: &[u8], id: &RunId) -> Result<Record, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Versioned {
        format_version: Option<u32>,
    }

    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if let Ok(Versioned { format_version: Some(version) }) = serde_json::from_slice(bytes)
        && version > FORMAT_VERSION
    {
        return Err(format!("it has format version {version}; upgrade codex-bridge"));
    }
    match serde_json::from_slice::<Record>(bytes) {
        Ok(record) if record.run_id == *id => Ok(record),
        Ok(record) => Err(format!("it belongs to {}", record.run_id)),
        Err(error) => Err(format!("{error}; repair it, or delete the run's folder")),
    }
}

fn ids_in(folder: &Path) -> io::Result<Vec<RunId>> {
    let id = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    fs::read_dir(folder)?.filter_map(|entry| entry.map(id).transpose()).collect()
}

fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Creates a folder, and its parents, for this user alone.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a missing file for this user alone.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.create(true).mode(0o600);
    options
}

/// Replaces a JSON file, so that a reader finds the old one or the new one, even after a power cut.
pub(crate) fn replace(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut json = serde_json::to_vec_pretty(value)?;
    json.push(b'\n');
    let draft = path.with_extension("draft");
    let mut file = private_file().write(true).truncate(true).open(&draft)?;
    file.write_all(&json)?;
    file.sync_data()?;
    fs::rename(draft, path)
}
