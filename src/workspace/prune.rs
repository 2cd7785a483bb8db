//! Keeps the stores within their limits.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    blobs::{BlobId, Blobs},
    cannot,
    change::Change,
    files,
    ledger::{BASELINE, change_files, thread_folder},
    recorder::{LATEST, LOCK, THREADS, stores},
    snapshot::Snapshot,
};
use crate::Result;

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Each checkpoint that finds a change adds one, and git slows down with their number.
    packs: usize,
    bytes: u64,
}

pub(super) const LIMITS: Limits = Limits { packs: 64, bytes: 4 << 30 };

/// Deletes the stores that nobody has used for long. What can't be deleted now is tried again next time.
pub(super) fn unused_stores(stores: &Path) {
    for store in files::entries(stores) {
        let lock = store.join(LOCK);
        if age(&lock) > MAX_AGE
            && let Ok(_held) = files::lock(&lock)
            && age(&lock) > MAX_AGE
        {
            _ = fs::remove_dir_all(store);
        }
    }
}

/// Deletes a thread's checkpoints, in whichever folders it has worked. Their contents go at the next pruning.
pub(crate) fn forget_thread(codex_home: &Path, thread_id: &str) -> Result<()> {
    for store in files::entries(&stores(codex_home)) {
        let folder = thread_folder(&store, thread_id)?;
        if folder.exists() {
            let delete = files::lock(&store.join(LOCK)).and_then(|_held| fs::remove_dir_all(&folder));
            files::if_present(delete).map_err(cannot("delete", &folder))?;
        }
    }
    Ok(())
}

/// Once a store is past a limit: drops the threads that nobody has used for long, then the oldest runs while it is
/// too large, and the contents that nothing names any more. The store must be locked.
pub(super) fn store(store: &Path, blobs: &Blobs, limits: Limits) -> Result<()> {
    let (packs, bytes) = blobs.packs();
    if packs <= limits.packs && bytes <= limits.bytes {
        return Ok(());
    }
    let (unused, threads): (Vec<_>, Vec<_>) = files::entries(&store.join(THREADS)).partition(|one| age(one) > MAX_AGE);
    unused.iter().try_for_each(|thread| fs::remove_dir_all(thread).map_err(cannot("delete", thread)))?;

    let baselines = threads.iter().map(|thread| thread.join(BASELINE)).chain([store.join(LATEST)]);
    let mut in_snapshots = HashSet::new();
    baselines.filter_map(|path| Snapshot::load(&path)).for_each(|snapshot| in_snapshots.extend(snapshot.blobs()));
    let mut newest_first: Vec<_> = threads.iter().flat_map(|thread| change_files(thread)).collect();
    newest_first.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|file| file.modified()).ok()));
    loop {
        blobs.keep_only(&with_changes(in_snapshots.clone(), &newest_first)?)?;
        // Well below the limit, so that the next checkpoint does not come here again.
        if blobs.packs().1 <= limits.bytes / 4 * 3 || newest_first.is_empty() {
            return Ok(());
        }
        for file in newest_first.split_off(newest_first.len() / 2) {
            fs::remove_file(&file).map_err(cannot("delete", &file))?;
        }
    }
}

fn with_changes(mut live: HashSet<BlobId>, change_files: &[PathBuf]) -> Result<HashSet<BlobId>> {
    for file in change_files {
        live.extend(files::load::<Vec<Change>>(file)?.iter().flatten().flat_map(Change::blobs));
    }
    Ok(live)
}

fn age(path: &Path) -> Duration {
    path.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        ErrorKind,
        workspace::{Ledger, git::Git},
    };

    #[test]
    fn a_store_past_its_size_loses_its_oldest_runs_and_keeps_the_newest_whole() {
        let [home, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut ledger = Ledger::open(home.path(), &folder.path().canonicalize().unwrap(), &[], &[], "thread").unwrap();
        for turn in 0..8 {
            ledger.begin().and_then(|()| ledger.started(turn.to_string(), false)).unwrap();
            let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(100_000).collect();
            fs::write(folder.path().join("noise"), noise).unwrap();
            ledger.end().unwrap();
        }
        let path = files::entries(&stores(home.path())).next().unwrap();
        let blobs = Blobs { git: Git::find([]).unwrap(), git_dir: path.join("git") };
        assert!(blobs.packs().1 > 800_000);

        store(&path, &blobs, Limits { packs: 64, bytes: 500_000 }).unwrap();
        assert!(matches!(blobs.packs(), (1, ..375_000)));
        assert_eq!(ledger.diff(Some(&["0".into(), "7".into()])).unwrap_err().kind(), ErrorKind::NoCheckpoint);
        assert!(ledger.diff(None).unwrap().files()[0].binary);
    }
}
