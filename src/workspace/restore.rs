//! Takes changes back: first a plan that harms nothing else, then the writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{
    blobs::Blobs,
    cannot,
    change::Change,
    files,
    path::RelPath,
    root::Root,
    snapshot::{Snapshot, State},
};
use crate::Result;

/// A file is written under this name, beside its place, and then renamed.
const DRAFT: &str = ".codex-agent-draft";

/// The steps from the workspace as it is to the workspace without some changes.
#[derive(Default)]
pub(super) struct Plan {
    /// Sorted by path. Each goes from what is there now.
    pub(super) steps: Vec<Change>,
    /// The paths of the steps that would overwrite what somebody did after the changes.
    pub(super) edited: BTreeSet<RelPath>,
    /// The paths that can't be restored, because something that is no part of the changes is in the way.
    pub(super) blocked: BTreeSet<RelPath>,
}

impl Plan {
    pub(super) fn to_take_back(changes: &[Change], now: &Snapshot) -> Self {
        let mut plan = Self::default();
        let is_restorable = |change: &&Change| !change.before.is_some_and(State::is_uncopied);
        for Change { path, before, after, .. } in changes.iter().filter(is_restorable) {
            match now.state(path) {
                Err(_) => _ = plan.blocked.insert(path.clone()),
                Ok(state) if state == *before => {}
                Ok(state) => {
                    plan.edited.extend((state != *after).then(|| path.clone()));
                    plan.steps.push(Change::new(path.clone(), state, *before));
                }
            }
        }
        let planned: BTreeMap<_, _> = plan.steps.iter().map(|step| (&step.path, step.after)).collect();
        let is_no_folder = |path: RelPath| {
            let last = planned.get(&path).copied().unwrap_or_else(|| now.state(&path).ok().flatten());
            last.is_some_and(|state| !state.is_folder())
        };
        let holds_more = |folder: &RelPath| {
            let contents = folder.contents(&now.entries, |entry| &entry.path);
            contents.iter().any(|entry| !matches!(planned.get(&entry.path), Some(None)))
        };
        let is_blocked = |step: &&Change| {
            let Some(state) = step.after else { return false };
            step.path.parents().any(is_no_folder) || (!state.is_folder() && holds_more(&step.path))
        };
        plan.blocked.extend(plan.steps.iter().filter(is_blocked).map(|step| step.path.clone()));
        plan
    }
}

/// Carries out sorted steps. Each file changes at once, and none is written through a link, be it hard or symbolic.
pub(super) fn apply(root: &Root, blobs: &Blobs, steps: &[Change]) -> Result<()> {
    let folder = &root.path;
    let attempt = |path: &RelPath, action: &dyn Fn(&Path) -> io::Result<()>| {
        root.check()?;
        let place = path.at(folder);
        files::make_parents(folder, path).and_then(|()| action(&place)).map_err(cannot("restore", &place))
    };
    // Codex's sandbox makes empty folders to mount over, and removes them a moment after its command ends.
    let if_there = |path: &RelPath, action: &dyn Fn(&Path) -> io::Result<()>| {
        attempt(path, &|place| files::if_present(action(place)).map(drop))
    };
    let folder_mode = |state| if let Some(State::Folder { mode }) = state { Some(mode) } else { None };

    for (step, mode) in steps.iter().filter_map(|step| Some((step, folder_mode(step.before)?))) {
        if_there(&step.path, &|_| files::set_folder_mode(root, &step.path, mode | 0o700))?;
    }
    for step in steps.iter().rev() {
        match (step.before.map(State::is_folder), step.after.map(State::is_folder)) {
            (Some(true), None | Some(false)) => if_there(&step.path, &|place| match fs::remove_dir(place) {
                // It holds something that is ignored, or the user's.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && step.after.is_none() => {
                    files::set_folder_mode(root, &step.path, folder_mode(step.before).unwrap_or(0o700))
                }
                removed => removed,
            })?,
            (Some(false), None | Some(true)) => if_there(&step.path, &|place| fs::remove_file(place))?,
            _ => {}
        }
    }
    for step in steps.iter().filter(|step| folder_mode(step.after).is_some() && folder_mode(step.before).is_none()) {
        attempt(&step.path, &files::make_private_folder)?;
    }
    let contents: Vec<_> = steps.iter().filter_map(|step| Some((step.after?.blob()?, step))).collect();
    blobs.read(&contents, |step, contents| attempt(&step.path, &|place| write(place, step.after, contents)))?;
    for (step, mode) in steps.iter().rev().filter_map(|step| Some((step, folder_mode(step.after)?))) {
        attempt(&step.path, &|_| files::set_folder_mode(root, &step.path, mode))?;
    }
    Ok(())
}

fn write(place: &Path, state: Option<State>, contents: &[u8]) -> io::Result<()> {
    let draft = place.with_file_name(DRAFT);
    files::if_present(fs::remove_file(&draft))?;
    let drafted = match state {
        Some(State::File { mode, .. }) => files::create_private_file(&draft)
            .and_then(|mut file| file.write_all(contents).and_then(|()| files::set_mode(&file, mode))),
        _ => files::make_link(contents, &draft),
    };
    drafted.and_then(|()| fs::rename(&draft, place)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// The draft that a crash left, if any.
pub(super) fn drafts(folder: &Path, now: &Snapshot) -> impl Iterator<Item = PathBuf> {
    now.entries.iter().filter(|entry| entry.path.name() == DRAFT.as_bytes()).map(|entry| entry.path.at(folder))
}
