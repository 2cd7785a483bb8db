//! The difference between two snapshots.

use std::collections::{BTreeMap, BTreeSet, HashSet, btree_map};

use serde::{Deserialize, Serialize};

use super::{
    blobs::BlobId,
    path::RelPath,
    snapshot::{Entry, Node, Snapshot, Stamp, State},
};

/// What became of one path. This is also a stored form, so names and meanings are fixed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Change {
    pub(super) path: RelPath,
    pub(super) before: Option<State>,
    pub(super) after: Option<State>,
    /// The file was moved here from a place that is not recorded, so this may be its only copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) moved_in: bool,
}

impl Change {
    pub(super) fn new(path: RelPath, before: Option<State>, after: Option<State>) -> Self {
        Self { path, before, after, moved_in: false }
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = BlobId> + use<> {
        [self.before, self.after].into_iter().flatten().filter_map(State::blob)
    }

    /// Whether a patch can't express it.
    pub(super) fn is_uncopied(&self) -> bool {
        [self.before, self.after].into_iter().flatten().any(State::is_uncopied)
    }

    /// Whether it concerns more than a folder.
    pub(super) fn is_of_a_file(&self) -> bool {
        [self.before, self.after].into_iter().flatten().any(|state| !state.is_folder())
    }
}

/// The changes, sorted, to the paths that neither snapshot left out.
pub(super) fn between(before: &Snapshot, after: &Snapshot) -> Vec<Change> {
    let mut changes: Vec<_> = differing(&before.entries, &after.entries)
        .filter_map(|path| Some(Change::new(path.clone(), before.state(path).ok()?, after.state(path).ok()?)))
        .collect();
    if changes.iter().all(|change| arrived(change, before, after).is_none()) {
        return changes;
    }
    let is_folder = |entry: &&Entry| matches!(entry.node, Node::Recorded(State::Folder { .. }));
    let (copied, uncopied): (Vec<_>, Vec<_>) =
        before.entries.iter().filter(|entry| !is_folder(entry)).partition(|entry| entry.blob().is_some());
    let [copied, uncopied] =
        [copied, uncopied].map(|entries| entries.iter().map(|entry| entry.stamp.identity()).collect::<HashSet<_>>());
    for change in &mut changes {
        change.moved_in = arrived(change, before, after).is_some_and(|stamp| {
            uncopied.contains(&stamp.identity())
                || (stamp.was_born_before(before.taken) && !copied.contains(&stamp.identity()))
        });
    }
    changes
}

/// The file that a change left at its path, unless that very file was there before.
fn arrived(change: &Change, before: &Snapshot, after: &Snapshot) -> Option<Stamp> {
    change.after.filter(|state| !state.is_folder())?;
    let (old, new) = (before.entry(&change.path), after.entry(&change.path)?.stamp);
    old.is_none_or(|old| old.stamp.identity() != new.identity()).then_some(new)
}

/// Merges two sorted lists, and gives the paths that they disagree on.
fn differing<'a>(before: &'a [Entry], after: &'a [Entry]) -> impl Iterator<Item = &'a RelPath> {
    let (mut before, mut after) = (before.iter().peekable(), after.iter().peekable());
    std::iter::from_fn(move || {
        loop {
            let path = [before.peek(), after.peek()].into_iter().flatten().map(|entry| &entry.path).min()?;
            let [old, new] = [&mut before, &mut after].map(|side| side.next_if(|entry| entry.path == *path));
            if old.map(|entry| entry.node) != new.map(|entry| entry.node) {
                return Some(path);
            }
        }
    })
}

/// Several runs' changes as one, and the paths that somebody else changed between two of those runs.
pub(super) fn combine(oldest_first: impl IntoIterator<Item = Change>) -> (Vec<Change>, BTreeSet<RelPath>) {
    let (mut combined, mut edited) = (BTreeMap::new(), BTreeSet::new());
    for change in oldest_first {
        match combined.entry(change.path.clone()) {
            btree_map::Entry::Vacant(place) => _ = place.insert(change),
            btree_map::Entry::Occupied(mut earlier) => {
                if std::mem::replace(&mut earlier.get_mut().after, change.after) != change.before {
                    edited.insert(change.path);
                }
            }
        }
    }
    (combined.into_values().filter(|change| change.before != change.after).collect(), edited)
}
