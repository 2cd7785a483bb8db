//! Walks a folder and makes a snapshot, reading only the files that may have changed.

use std::{
    collections::HashSet,
    fs::{self, FileType},
    io,
    num::NonZeroUsize,
    thread,
    time::SystemTime,
};

use super::{
    blobs::Blobs,
    cannot,
    change::Change,
    files,
    git::joined,
    ignore::{EarlierRules, RULES_FILE, Rules},
    path::RelPath,
    root::Root,
    snapshot::{Entry, Node, Snapshot, Stamp, State, nanoseconds},
};
use crate::{Error, ErrorKind, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES: u64 = 2 << 30;
const MAX_PATHS: usize = 1_000_000;

const MAX_THREADS: usize = 8;
const MIN_FOLDERS_PER_THREAD: usize = 8;

/// How much is still copied, the smallest files first, once a run has filled the workspace past the limit.
const SPARE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// Before a run. Each path stays ignored or recorded as it was in the earlier snapshot.
    Baseline,
    /// Before a run, with every path judged afresh.
    FreshBaseline,
    /// After a run, to be compared with its baseline. The two must agree on what is ignored and what is hidden, or a
    /// file that the run takes out of `.gitignore` would look new, and one that it puts in would go unseen.
    Comparison,
    /// Before these sorted changes are taken back. Their paths are recorded even if they are ignored by now.
    Undo(&'a [Change]),
}

pub(super) struct Scan<'a> {
    pub(super) root: &'a Root,
    pub(super) blobs: &'a Blobs,
    pub(super) rules: &'a Rules,
    pub(super) hidden: &'a [RelPath],
    /// Its files that have not changed are not read again.
    pub(super) earlier: &'a Snapshot,
    pub(super) purpose: Purpose<'a>,
}

/// A path as its folder lists it.
struct Found {
    path: RelPath,
    stamp: Stamp,
    kind: FileType,
    mode: u32,
    verdict: Verdict,
}

#[derive(Clone, Copy)]
enum Verdict {
    Known(Node),
    /// It is to be recorded, and has to be read for that.
    Read,
    /// The rules have yet to be asked.
    Open,
    /// It was removed after its folder had been listed.
    Gone,
}

/// The identities of the hidden files.
type Identities = HashSet<(u64, i64)>;

impl Scan<'_> {
    /// Goes one level deeper at a time, so that git is asked once a level and no ignored folder is entered.
    pub(super) fn run(&self) -> Result<Snapshot> {
        self.root.check()?;
        let taken = nanoseconds(SystemTime::now());
        let hidden = self.earlier.entries.iter().filter(|_| matches!(self.purpose, Purpose::Comparison));
        let hidden = hidden.filter(|entry| entry.node == Node::Hidden).map(|entry| entry.stamp.identity()).collect();
        let mut level = self.list(&RelPath::default(), &hidden).map_err(cannot("list", &self.root.path))?;
        let (mut all, mut unaskable) = (Vec::new(), Vec::new());
        let mut earlier_rules = None;
        while !level.is_empty() {
            self.apply_rules(&mut level, &mut unaskable, &mut earlier_rules)?;
            let next = self.enter(&mut level, &hidden);
            all.append(&mut level);
            if all.len() > MAX_PATHS {
                return Err(self.too_large());
            }
            level = next;
        }
        self.fit(&mut all)?;
        self.read(&mut all)?;
        self.root.check()?;
        let known = |found: Found| match found.verdict {
            Verdict::Known(node) => Some(Entry { path: found.path, stamp: found.stamp, node }),
            Verdict::Read | Verdict::Open | Verdict::Gone => None,
        };
        let mut entries: Vec<_> = all.into_iter().filter_map(known).collect();
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Snapshot { taken, rules: self.earlier.rules, entries })
    }

    /// Lists the recorded folders of one level, on several threads.
    fn enter(&self, level: &mut [Found], hidden: &Identities) -> Vec<Found> {
        let is_entered =
            |found: &&mut Found| matches!(found.verdict, Verdict::Known(Node::Recorded(State::Folder { .. })));
        let mut folders: Vec<_> = level.iter_mut().filter(is_entered).collect();
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS);
        let share = folders.len().div_ceil(threads).max(MIN_FOLDERS_PER_THREAD);
        let list_all = |folders: &mut [&mut Found]| {
            let mut contents = Vec::new();
            for folder in folders {
                match self.list(&folder.path, hidden) {
                    Ok(listed) => contents.extend(listed),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => folder.verdict = Verdict::Gone,
                    Err(_) => folder.verdict = Verdict::Known(Node::Skipped),
                }
            }
            contents
        };
        thread::scope(|scope| {
            let threads: Vec<_> = folders.chunks_mut(share).map(|share| scope.spawn(|| list_all(share))).collect();
            threads.into_iter().flat_map(joined).collect()
        })
    }

    fn list(&self, folder: &RelPath, hidden: &Identities) -> io::Result<Vec<Found>> {
        let mut listed = Vec::new();
        for entry in fs::read_dir(folder.at(&self.root.path))? {
            let entry = entry?;
            let Some(metadata) = files::if_present(entry.metadata())? else { continue };
            let (path, stamp) = (folder.child(&entry.file_name()), Stamp::of(&metadata));
            let mut found =
                Found { path, stamp, kind: metadata.file_type(), mode: files::mode(&metadata), verdict: Verdict::Open };
            found.verdict = self.judge(&found, hidden);
            listed.push(found);
        }
        listed.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(listed)
    }

    fn judge(&self, found: &Found, hidden: &Identities) -> Verdict {
        if self.hidden.binary_search(&found.path).is_ok() || hidden.contains(&found.stamp.identity()) {
            return Verdict::Known(Node::Hidden);
        } else if found.path.name().eq_ignore_ascii_case(b".git") {
            return Verdict::Known(Node::Skipped);
        }
        let earlier = self.earlier.entry(&found.path);
        match earlier.filter(|_| !matches!(self.purpose, Purpose::FreshBaseline)).map(|entry| entry.node) {
            Some(Node::Recorded(_)) => self.recorded(found, earlier),
            Some(node) if node == found.as_ignored() => self.unless_wanted(found),
            _ => Verdict::Open,
        }
    }

    /// Git would wait for ever on a `.gitignore` that is a named pipe, so it is asked nothing about that folder.
    fn apply_rules(
        &self,
        level: &mut [Found],
        unaskable: &mut Vec<RelPath>,
        earlier_rules: &mut Option<EarlierRules>,
    ) -> Result<()> {
        let pipes = level.iter().filter(|found| found.is_special() && found.path.name() == RULES_FILE);
        unaskable.extend(pipes.map(|found| found.path.parents().next_back().unwrap_or_default()));
        let open: Vec<_> = level.iter_mut().filter(|found| matches!(found.verdict, Verdict::Open)).collect();
        let paths = open.iter().map(|found| &found.path);
        let paths: Vec<_> = paths.filter(|path| !unaskable.iter().any(|folder| folder.covers(path))).collect();
        let mut ignored = self.rules.matching(self.blobs, &paths)?;
        if matches!(self.purpose, Purpose::Comparison) && !ignored.is_empty() {
            let rules = match earlier_rules {
                Some(rules) => rules,
                None => earlier_rules.insert(self.rules.as_at(self.blobs, self.earlier)?),
            };
            let paths = open.iter().filter(|found| ignored.contains(&found.path));
            ignored = rules.matching(self.blobs, paths.map(|found| (&found.path, found.kind.is_dir())))?;
        }
        for found in open {
            found.verdict = match ignored.contains(&found.path) {
                true => self.unless_wanted(found),
                false => self.recorded(found, self.earlier.entry(&found.path)),
            };
        }
        Ok(())
    }

    /// The verdict on a path that a rule matches.
    fn unless_wanted(&self, found: &Found) -> Verdict {
        let path = &found.path;
        let tracked = self.rules.tracked();
        let is_tracked = tracked.binary_search(path).is_ok() || !path.contents(tracked, |path| path).is_empty();
        let is_undone = self.change_at(path).is_some() || !path.contents(self.changes(), |it| &it.path).is_empty();
        // A file of rules may ignore itself.
        match is_tracked || is_undone || (path.name() == RULES_FILE && found.kind.is_file()) {
            true => self.recorded(found, self.earlier.entry(path)),
            false => Verdict::Known(found.as_ignored()),
        }
    }

    /// The verdict on a path that is not left out.
    fn recorded(&self, found: &Found, earlier: Option<&Entry>) -> Verdict {
        let is_unchanged =
            |entry: &&Entry| entry.stamp == found.stamp && entry.stamp.was_settled_at(self.earlier.taken);
        let was_left_uncopied = || self.change_at(&found.path).is_some_and(|it| it.after == Some(found.uncopied()));
        if found.kind.is_dir() {
            Verdict::Known(Node::Recorded(State::Folder { mode: found.mode }))
        } else if found.is_special() || found.stamp.size > MAX_FILE_BYTES || was_left_uncopied() {
            found.as_uncopied()
        } else {
            let copied = earlier.filter(is_unchanged).filter(|entry| entry.blob().is_some());
            copied.map_or(Verdict::Read, |entry| Verdict::Known(entry.node))
        }
    }

    fn too_large(&self) -> Error {
        let message = format!(
            "{:?} is too large for a checkpoint, which holds {MAX_PATHS} paths and {} GiB. List what need not be \
             recorded in a `.gitignore`",
            self.root.path,
            MAX_BYTES >> 30
        );
        Error::new(ErrorKind::Overflow, message)
    }

    /// Too many bytes keep a run from starting. After a run they must not keep it from being seen or undone.
    fn fit(&self, all: &mut [Found]) -> Result<()> {
        let is_copied = |found: &&Found| match found.verdict {
            Verdict::Known(Node::Recorded(state)) => state.blob().is_some(),
            verdict => matches!(verdict, Verdict::Read),
        };
        if all.iter().filter(is_copied).map(|found| found.stamp.size).sum::<u64>() <= MAX_BYTES {
            return Ok(());
        } else if matches!(self.purpose, Purpose::Baseline | Purpose::FreshBaseline) {
            return Err(self.too_large());
        }
        // A file that is read again only because its stamp was too young to trust is most likely unchanged.
        let is_new = |found: &Found| {
            self.earlier.entry(&found.path).is_none_or(|it| it.stamp != found.stamp || it.blob().is_none())
        };
        let unread = all.iter_mut().filter(|found| matches!(found.verdict, Verdict::Read));
        let mut new: Vec<_> = unread.filter(|found| is_new(found) && self.change_at(&found.path).is_none()).collect();
        new.sort_by_key(|found| found.stamp.size);
        let mut bytes = 0;
        for found in new {
            bytes += found.stamp.size;
            if bytes > SPARE_BYTES {
                found.verdict = found.as_uncopied();
            }
        }
        Ok(())
    }

    fn changes(&self) -> &[Change] {
        if let Purpose::Undo(changes) = self.purpose { changes } else { &[] }
    }

    fn change_at(&self, path: &RelPath) -> Option<&Change> {
        self.changes().binary_search_by(|change| change.path.cmp(path)).ok().map(|index| &self.changes()[index])
    }

    fn read(&self, all: &mut [Found]) -> Result<()> {
        let mut unread: Vec<_> = all.iter_mut().filter(|found| matches!(found.verdict, Verdict::Read)).collect();
        if unread.is_empty() {
            return Ok(());
        }
        let blobs = self.blobs.write(unread.iter_mut().filter_map(|found| {
            let contents = match found.kind.is_symlink() {
                true => {
                    fs::read_link(found.path.at(&self.root.path)).map(|to| to.into_os_string().into_encoded_bytes())
                }
                false => files::read_file(self.root, &found.path, MAX_FILE_BYTES),
            };
            let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
            contents
                .inspect_err(|error| found.verdict = if is_gone(error) { Verdict::Gone } else { found.as_uncopied() })
                .ok()
        }))?;
        for (found, blob) in unread.into_iter().filter(|found| matches!(found.verdict, Verdict::Read)).zip(blobs) {
            let state =
                if found.kind.is_symlink() { State::Link { blob } } else { State::File { mode: found.mode, blob } };
            found.verdict = Verdict::Known(Node::Recorded(state));
        }
        Ok(())
    }
}

impl Found {
    fn is_special(&self) -> bool {
        !(self.kind.is_file() || self.kind.is_dir() || self.kind.is_symlink())
    }

    fn as_ignored(&self) -> Node {
        if self.kind.is_dir() { Node::IgnoredFolder } else { Node::IgnoredFile }
    }

    fn uncopied(&self) -> State {
        State::Uncopied { size: self.stamp.size, modified: self.stamp.modified }
    }

    fn as_uncopied(&self) -> Verdict {
        Verdict::Known(Node::Recorded(self.uncopied()))
    }
}
