//! Where a path really leads.

use std::{
    io::ErrorKind::{NotADirectory, NotFound},
    path::{Component, Path, PathBuf},
};

/// Folders from which Git and Codex take programs to run. Codex's sandbox keeps them read-only too.
const PROTECTED: [&str; 3] = [".git", ".codex", ".agents"];

/// Linux's limit, in bytes.
const LONGEST_PATH: usize = 4096;

/// A folder, fixed to where it was when the rule was made, so that replacing it with a link moves nothing.
pub(super) struct Folder(Option<PathBuf>);

impl Folder {
    /// A folder that can't be resolved contains nothing.
    #[inline]
    pub(super) fn new(path: &Path) -> Self {
        Self(std::path::absolute(path).ok().as_deref().and_then(resolve))
    }

    /// Whether `path` is known to lead to this folder or into it.
    #[inline]
    pub(super) fn contains(&self, path: &Path) -> bool {
        self.locate(path).is_some()
    }

    /// Whether writing, replacing or deleting the file at `path` is known to change nothing outside this folder.
    #[inline]
    pub(super) fn contains_file(&self, path: &Path) -> bool {
        // Deleting a link changes the folder that holds it, wherever the link leads.
        self.contains(path) && path.parent().is_some_and(|parent| self.contains(parent))
    }

    /// Whether `path` is, or leads, into a protected folder below this one.
    #[inline]
    pub(super) fn protects(&self, path: &Path) -> bool {
        // Windows ignores trailing dots and spaces, and most disks there and on macOS ignore case.
        let is_protected = |part: Component<'_>| {
            let name = part.as_os_str().to_string_lossy();
            PROTECTED.iter().any(|protected| name.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(protected))
        };
        // Each step of the way counts: a protected name may itself be a link to an ordinary one.
        path.ancestors().any(|step| {
            let named = step.parent().and_then(|parent| self.locate(parent)).zip(step.file_name());
            let places = [self.locate(step), named.map(|(parent, name)| parent.join(name))];
            places.iter().flatten().any(|place| place.components().any(is_protected))
        })
    }

    /// Where in this folder `path` leads.
    #[inline]
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        let root = self.0.as_ref()?;
        let place = resolve(path)?.strip_prefix(root).ok()?.to_owned();
        // The kernel follows a link before `..`, but Codex and `cd` fold `..` first. Both must stay inside.
        let climbs = path.components().any(|part| part == Component::ParentDir);
        (!climbs || resolve(&fold(path))?.starts_with(root)).then_some(place)
    }
}

/// Whether the file has a second name, which may be anywhere.
#[inline]
pub(super) fn is_hard_linked(path: &Path) -> bool {
    #[cfg(unix)]
    let has_more_names = |file: std::fs::Metadata| file.is_file() && std::os::unix::fs::MetadataExt::nlink(&file) > 1;
    #[cfg(not(unix))]
    let has_more_names = |_| false;
    path.metadata().is_ok_and(has_more_names)
}

/// The physical form of an absolute path whose end need not exist yet.
///
/// `None` if that can't be told: a dangling link, a loop, an unreadable folder, `..` below a missing one, or a path
/// that is too long.
#[inline]
fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() || path.as_os_str().len() > LONGEST_PATH {
        return None;
    }
    // A trailing slash would hide a dangling link from `symlink_metadata`.
    let path = PathBuf::from_iter(path.components());
    // From the root down, so that the folders that exist bound the cost, and not the model's text.
    let mut existing = None;
    for step in Vec::from_iter(path.ancestors()).into_iter().rev() {
        match step.symlink_metadata() {
            Ok(_) => existing = Some(step),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => break,
            Err(_) => return None,
        }
    }
    let (physical, missing) = (existing?.canonicalize().ok()?, path.strip_prefix(existing?).ok()?);
    missing.components().all(|part| matches!(part, Component::Normal(_))).then(|| physical.join(missing))
}

#[inline]
fn fold(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            folded.pop();
        } else {
            folded.push(part);
        }
    }
    folded
}
