//! One workspace's store, which all sessions in that folder share.
//!
//! ```text
//! checkpoints/<hash of the folder's path>/
//!   lock            held for every operation, by any process
//!   git/            the contents of files
//!   latest          the newest snapshot, which spares the next one its reading
//!   threads/<id>/   each thread's ledger
//! ```

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    Diff,
    blobs::Blobs,
    cannot,
    change::{self, Change},
    failure, files,
    git::{Git, read_all},
    ignore::Rules,
    path::RelPath,
    prune,
    root::Root,
    scan::{Purpose, Scan},
    snapshot::Snapshot,
};
use crate::{ErrorKind, Result, transport::OWN_FOLDER};

pub(super) const LOCK: &str = "lock";
pub(super) const LATEST: &str = "latest";
pub(super) const THREADS: &str = "threads";

pub(super) fn stores(codex_home: &Path) -> PathBuf {
    codex_home.join(OWN_FOLDER).join("checkpoints")
}

pub(super) struct Recorder {
    pub(super) root: Root,
    pub(super) store: PathBuf,
    pub(super) blobs: Blobs,
    rules: Rules,
    /// Sorted.
    hidden: Vec<RelPath>,
}

impl Recorder {
    /// `folder` and `hidden` are physical paths.
    pub(super) fn open(git: Git, codex_home: &Path, folder: &Path, hidden: &[PathBuf]) -> Result<Self> {
        let (root, stores) = (Root::open(folder).map_err(cannot("open", folder))?, stores(codex_home));
        root.check()?;
        files::make_private_folder(&stores).map_err(cannot("make", &stores))?;
        prune::unused_stores(&stores);
        let hash = git.ours(&stores.join("none")).args(["hash-object", "--stdin"]);
        let name = hash.stream(|input| input.write_all(folder.as_os_str().as_encoded_bytes()), read_all)?;
        let store = stores.join(String::from_utf8_lossy(&name).trim());

        // The workspace may hold Codex's home, and with it this store.
        let home = dunce::canonicalize(codex_home).map_err(cannot("find", codex_home))?;
        let hidden = hidden.iter().cloned().chain([home.join(OWN_FOLDER), home]);
        let mut hidden: Vec<_> = hidden.filter_map(|path| RelPath::within(folder, &path)).collect();
        hidden.retain(|path| !path.is_root());
        hidden.sort();

        let blobs = Blobs { git, git_dir: store.join("git") };
        let _lock = lock(&store, &blobs)?;
        Ok(Self { root, rules: Rules::of(folder, &blobs)?, store, blobs, hidden })
    }

    /// Every other method needs this to be held.
    pub(super) fn lock(&self) -> Result<File> {
        lock(&self.store, &self.blobs)
    }

    /// Records the workspace under today's ignore rules, and keeps the snapshot at `path`.
    pub(super) fn take_baseline(&mut self, path: &Path) -> Result<()> {
        self.rules.read_index(&self.blobs)?;
        self.rules.note_outer_rules();
        let latest = self.latest();
        let mut now = match self.scan(&latest, Purpose::Baseline) {
            first if latest.entries.is_empty() => first?,
            Ok(now) if self.rules.fingerprint(&now) != now.rules => self.scan(&now, Purpose::FreshBaseline)?,
            // What makes it too large may be ignored by now.
            Err(error) if error.kind() == ErrorKind::Overflow => self.scan(&latest, Purpose::FreshBaseline)?,
            now => now?,
        };
        now.rules = self.rules.fingerprint(&now);
        let latest = self.store.join(LATEST);
        now.save(&latest)?;
        let keep = || {
            files::make_private_folder(path.parent().unwrap_or(path))?;
            files::if_present(fs::remove_file(path))?;
            fs::hard_link(&latest, path).or_else(|_| fs::copy(&latest, path).map(drop))
        };
        keep().map_err(cannot("write", path))?;
        prune::store(&self.store, &self.blobs, prune::LIMITS)
    }

    /// What has changed since the baseline at `path`.
    pub(super) fn changes_since(&self, path: &Path) -> Result<Vec<Change>> {
        let lost = || failure(format!("the checkpoint {path:?} has expired or is damaged, so changes can't be told"));
        let before = Snapshot::load(path).ok_or_else(lost)?;
        let after = self.scan(&before, Purpose::Comparison)?;
        after.save(&self.store.join(LATEST))?;
        Ok(change::between(&before, &after))
    }

    /// The workspace as it is now, with the paths of these sorted changes even if they are ignored by now.
    pub(super) fn look_at(&self, changes: &[Change]) -> Result<Snapshot> {
        self.scan(&self.latest(), Purpose::Undo(changes))
    }

    /// A session that is resumed may hide more than it did when the change was recorded.
    pub(super) fn is_visible(&self, change: &Change) -> bool {
        !self.hidden.iter().any(|hidden| hidden.covers(&change.path))
    }

    pub(super) fn diff(&self, changes: &[Change]) -> Result<Diff> {
        Diff::of(&self.blobs, &self.rules.prefix, changes)
    }

    fn latest(&self) -> Snapshot {
        Snapshot::load(&self.store.join(LATEST)).unwrap_or_default()
    }

    fn scan(&self, earlier: &Snapshot, purpose: Purpose<'_>) -> Result<Snapshot> {
        let Self { root, blobs, rules, hidden, .. } = self;
        Scan { root, blobs, rules, hidden, earlier, purpose }.run()
    }
}

/// Makes the store if it is not there: one that lay unused is deleted, even under an open session.
fn lock(store: &Path, blobs: &Blobs) -> Result<File> {
    let lock = loop {
        files::make_private_folder(store).map_err(cannot("make", store))?;
        match files::lock(&store.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            locked => break locked.map_err(cannot("lock", store))?,
        }
    };
    lock.set_modified(SystemTime::now()).map_err(cannot("lock", store))?;
    blobs.create_if_missing().map(|()| lock)
}
