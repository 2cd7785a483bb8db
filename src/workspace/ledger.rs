//! What each run of one thread changed.
//!
//! ```text
//! threads/<id>/
//!   ledger.json     the runs, oldest first, and the undo that is under way
//!   <number>.json   one run's changes, or one undo's steps
//!   baseline        the snapshot from before the run that has not ended
//! ```
//!
//! A change takes effect when `ledger.json` is replaced, so a crash leaves the state before it or after it.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    Diff, cannot,
    change::{self, Change},
    failure, files,
    git::Git,
    path::RelPath,
    recorder::{Recorder, THREADS},
    restore::{self, Plan},
    snapshot::Snapshot,
    some_of,
};
use crate::{Error, ErrorKind, Result};

pub(super) const INDEX: &str = "ledger.json";
pub(super) const BASELINE: &str = "baseline";

const VERSION: u32 = 1;
const MAX_RUNS: usize = 100;

/// The stored form, so names and meanings are fixed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Index {
    version: u32,
    /// The number of the next file.
    next: u64,
    runs: Vec<Run>,
    undo: Option<Undo>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Run {
    turn: String,
    /// The further turns in which it repaired its answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<String>,
    /// Untrusted text was added to the conversation before its turn, and stays if that is where it is cut.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    follows_text: bool,
    file: u64,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum End {
    /// The run is under way, or its process ended first.
    Open,
    Recorded,
    /// The workspace was recorded some time after the run, so the changes may include the user's.
    Late,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Undo {
    /// Oldest first.
    turns: Vec<String>,
    file: u64,
}

/// Which turns to take back.
pub(crate) struct Undoing {
    /// Oldest first.
    pub(crate) turns: Vec<String>,
    /// Whether to go on where that may lose somebody's edits, or leave a turn's files as they are.
    pub(crate) force: bool,
}

pub(crate) struct Ledger {
    recorder: Recorder,
    folder: PathBuf,
}

impl Ledger {
    /// `writable` has the other folders that commands can write in.
    pub(crate) fn open(
        codex_home: &Path,
        workspace: &Path,
        writable: &[PathBuf],
        hidden: &[PathBuf],
        thread_id: &str,
    ) -> Result<Self> {
        let git = Git::find(writable.iter().map(PathBuf::as_path).chain([workspace]))?;
        let recorder = Recorder::open(git, codex_home, workspace, hidden)?;
        let ledger = Self { folder: thread_folder(&recorder.store, thread_id)?, recorder };
        ledger.index().map(|_| ledger)
    }

    /// Takes over the runs of the thread that this one was forked from, as far as the fork has their turns.
    pub(crate) fn inherit(&self, source_id: &str, turns: &HashSet<String>) -> Result<()> {
        let (_lock, source) = (self.recorder.lock()?, thread_folder(&self.recorder.store, source_id)?);
        let mut index = Index { undo: None, ..Index::load(&source)? };
        index.runs.retain(|run| run.end != End::Open && turns.contains(&run.turn));
        files::make_private_folder(&self.folder).map_err(cannot("make", &self.folder))?;
        for run in &index.runs {
            let [from, to] = [&source, &self.folder].map(|folder| numbered(folder, run.file));
            files::if_present(fs::copy(from, &to)).map_err(cannot("write", &to))?;
        }
        self.save(&index)
    }

    /// Records the workspace before a run.
    pub(crate) fn begin(&mut self) -> Result<()> {
        let _lock = self.recorder.lock()?;
        self.close_run(End::Late)?;
        self.recorder.take_baseline(&self.folder.join(BASELINE))
    }

    /// Notes that the run has become a turn.
    pub(crate) fn started(&self, turn: String, follows_text: bool) -> Result<()> {
        let (_lock, mut index) = (self.recorder.lock()?, self.index()?);
        let file = index.next_file();
        index.runs.push(Run { turn, repairs: Vec::new(), follows_text, file, end: End::Open });
        index.runs.drain(..index.runs.len().saturating_sub(MAX_RUNS));
        self.save(&index)
    }

    /// Notes that the latest run went on in these turns.
    pub(crate) fn repaired(&self, turns: Vec<String>) -> Result<()> {
        if turns.is_empty() {
            return Ok(());
        }
        let (_lock, mut index) = (self.recorder.lock()?, self.index()?);
        index.runs.last_mut().into_iter().for_each(|run| run.repairs.clone_from(&turns));
        self.save(&index)
    }

    /// The turns that are part of the run before them.
    pub(crate) fn repairs(&self) -> Result<HashSet<String>> {
        Ok(self.index()?.runs.into_iter().flat_map(|run| run.repairs).collect())
    }

    /// Records the workspace after the run.
    pub(crate) fn end(&self) -> Result<()> {
        let _lock = self.recorder.lock()?;
        self.close_run(End::Recorded).map(drop)
    }

    fn close_run(&self, end: End) -> Result<Index> {
        let (mut index, baseline) = (self.index()?, self.folder.join(BASELINE));
        let Some(run) = index.runs.last_mut().filter(|run| run.end == End::Open) else { return Ok(index) };
        // Without its baseline the run has no changes to show, like one that has expired.
        if end == End::Recorded || Snapshot::load(&baseline).is_some() {
            files::save(&numbered(&self.folder, run.file), &self.recorder.changes_since(&baseline)?)?;
        }
        run.end = end;
        self.save(&index)?;
        _ = fs::remove_file(baseline);
        Ok(index)
    }

    /// What the last run changed, or the runs from one turn to another. A run that is under way counts as far as it got.
    pub(crate) fn diff(&self, turns: Option<&[String; 2]>) -> Result<Diff> {
        let (_lock, index) = (self.recorder.lock()?, self.index()?);
        let find = |turn: &str| index.runs.iter().position(|run| run.turn == turn).ok_or_else(|| no_checkpoint(turn));
        let range = match turns {
            Some([first, last]) => find(first)?..find(last)? + 1,
            None => index.runs.len().saturating_sub(1)..index.runs.len(),
        };
        if turns.is_some() && range.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the turns are in the wrong order. Name the earlier first",
            ));
        }
        let mut all = Vec::new();
        for run in &index.runs[range] {
            all.extend(self.changes(run)?.ok_or_else(|| no_checkpoint(&run.turn))?);
        }
        self.recorder.diff(&change::combine(all).0)
    }

    /// `None` if they have been pruned.
    fn changes(&self, run: &Run) -> Result<Option<Vec<Change>>> {
        let changes = match run.end {
            End::Open => Some(self.recorder.changes_since(&self.folder.join(BASELINE))?),
            End::Recorded | End::Late => files::load(&numbered(&self.folder, run.file))?,
        };
        Ok(changes.map(|all| all.into_iter().filter(|change| self.recorder.is_visible(change)).collect()))
    }

    /// The first half of an undo: restores the files, all of them or none. [`settle`](Self::settle) must follow.
    pub(crate) fn restore(&self, undoing: Undoing) -> Result<()> {
        let _lock = self.recorder.lock()?;
        let mut index = self.close_run(End::Late)?;
        let steps = self.plan(&index, &undoing)?;
        let file = index.next_file();
        files::save(&numbered(&self.folder, file), &steps)?;
        index.undo = Some(Undo { turns: undoing.turns, file });
        self.save(&index)?;
        restore::apply(&self.recorder.root, &self.recorder.blobs, &steps).inspect_err(|_| {
            // If this fails too, the undo stays noted, and the next call tries again.
            _ = self.settle_locked(false);
        })
    }

    fn plan(&self, index: &Index, Undoing { turns, force }: &Undoing) -> Result<Vec<Change>> {
        if !force && index.runs.iter().any(|run| run.follows_text && Some(&run.turn) == turns.first()) {
            let message = "the run's untrusted text would stay in the conversation, since this Codex or provider takes it \
                           only before the turn. Nothing was changed. Undo `since` an earlier turn, or with `force`";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut all = Vec::new();
        for turn in turns {
            let run = index.runs.iter().find(|run| run.turn == *turn);
            match run.map(|run| self.changes(run)).transpose()?.flatten() {
                None if !force => return Err(no_checkpoint(turn)),
                Some(changes) if !force && run.is_some_and(|run| run.end == End::Late) && !changes.is_empty() => {
                    let problem = "the end of a run was not recorded, so its changes can't be told from later edits to";
                    return Err(conflict(problem, changes.iter().map(|change| &change.path), "Undo with `force`"));
                }
                changes => all.extend(changes.into_iter().flatten()),
            }
        }
        // What was moved to a new name stays as if it had always been there, whatever later runs did with it.
        all.retain(|change| !change.moved_in || change.before.is_some());
        let only_copies: BTreeSet<_> = all.iter().filter(|change| change.moved_in).map(|change| &change.path).collect();
        if !only_copies.is_empty() && !force {
            let problem = "an undo would lose the only copy of what was moved from an unrecorded place onto";
            return Err(conflict(problem, only_copies.into_iter(), "Copy those files, and undo with `force`"));
        }
        let (changes, edited_between) = change::combine(all);
        let Plan { steps, mut edited, blocked } = Plan::to_take_back(&changes, &self.recorder.look_at(&changes)?);
        edited.extend(steps.iter().map(|step| &step.path).filter(|path| edited_between.contains(*path)).cloned());
        if !edited.is_empty() && !force {
            Err(conflict("an undo would lose later edits to", edited.iter(), "Take them back, or undo with `force`"))
        } else if !blocked.is_empty() {
            Err(conflict("other files are in the way of restoring", blocked.iter(), "Move those away"))
        } else {
            Ok(steps)
        }
    }

    /// The first turn of an undo that has not been settled.
    pub(crate) fn unsettled(&self) -> Result<Option<String>> {
        Ok(self.index()?.undo.and_then(|undo| undo.turns.into_iter().next()))
    }

    /// The second half of an undo. If the conversation has lost the turns, they are forgotten here too. If it has
    /// not, the files are put back as they were before the undo.
    pub(crate) fn settle(&self, is_reverted: bool) -> Result<()> {
        let _lock = self.recorder.lock()?;
        self.settle_locked(is_reverted)
    }

    fn settle_locked(&self, is_reverted: bool) -> Result<()> {
        let mut index = self.index()?;
        let Some(undo) = index.undo.take() else { return Ok(()) };
        if is_reverted {
            index.runs.retain(|run| !undo.turns.contains(&run.turn));
        } else {
            let done: Vec<Change> = files::load(&numbered(&self.folder, undo.file))?.unwrap_or_default();
            let Recorder { root, blobs, .. } = &self.recorder;
            restore::drafts(&root.path, &self.recorder.look_at(&done)?).for_each(|draft| _ = fs::remove_file(draft));
            let Plan { mut steps, edited, blocked } = Plan::to_take_back(&done, &self.recorder.look_at(&done)?);
            // Half a step leaves a folder, or nothing. A file that neither side has is somebody's later edit.
            let is_edit =
                |step: &Change| edited.contains(&step.path) && step.before.is_some_and(|now| !now.is_folder());
            steps.retain(|step| !is_edit(step) && !blocked.contains(&step.path));
            restore::apply(root, blobs, &steps)?;
        }
        self.save(&index)
    }

    fn index(&self) -> Result<Index> {
        Index::load(&self.folder)
    }

    /// Also deletes the files that the index no longer names.
    fn save(&self, index: &Index) -> Result<()> {
        files::save(&self.folder.join(INDEX), index)?;
        let named = index.runs.iter().map(|run| run.file).chain(index.undo.as_ref().map(|undo| undo.file));
        let named: HashSet<_> = named.map(|file| numbered(&self.folder, file)).collect();
        change_files(&self.folder).filter(|file| !named.contains(file)).for_each(|file| _ = fs::remove_file(file));
        Ok(())
    }
}

impl Index {
    fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(INDEX);
        match files::load::<Self>(&path)? {
            None => Ok(Self { version: VERSION, next: 0, runs: Vec::new(), undo: None }),
            Some(index) if index.version == VERSION => Ok(index),
            Some(Self { version, .. }) => {
                Err(failure(format!("this release can't read {path:?}, of version {version}; upgrade codex-agent")))
            }
        }
    }

    fn next_file(&mut self) -> u64 {
        self.next += 1;
        self.next - 1
    }
}

pub(super) fn thread_folder(store: &Path, thread_id: &str) -> Result<PathBuf> {
    match !thread_id.is_empty() && thread_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        true => Ok(store.join(THREADS).join(thread_id)),
        false => Err(Error::new(ErrorKind::Protocol, format!("{thread_id:?} is not the id of a thread"))),
    }
}

fn numbered(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.json"))
}

pub(super) fn change_files(thread_folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_numbered = |file: &PathBuf| file.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok()).is_some();
    files::entries(thread_folder).filter(is_numbered).filter(|file| file.extension() == Some("json".as_ref()))
}

fn no_checkpoint(turn: &str) -> Error {
    let message = format!(
        "there is no checkpoint of the turn {turn:?}: it ran without `checkpoints`, elsewhere or too long ago. An undo \
         with `force` takes it out of the conversation and leaves its files"
    );
    Error::new(ErrorKind::NoCheckpoint, message)
}

fn conflict<'a>(problem: &str, paths: impl ExactSizeIterator<Item = &'a RelPath>, remedy: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("{problem} {}. Nothing was changed. {remedy}", some_of(paths)))
}
