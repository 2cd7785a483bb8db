//! Where a path really leads.

use std::{
    io::ErrorKind::{NotADirectory, NotFound},
    iter,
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
    pub(super) fn new(path: &Path) -> Self {
        Self(std::path::absolute(path).ok().as_deref().and_then(resolve))
    }

    /// Whether `path` is known to lead to this folder or into it.
    pub(super) fn contains(&self, path: &Path) -> bool {
        readings(path).all(|path| self.locate(&path).is_some())
    }

    /// Whether writing, replacing or deleting the file at `path` is known to change nothing outside this folder.
    pub(super) fn contains_file(&self, path: &Path) -> bool {
        // Deleting a link changes the folder that holds it, wherever the link leads.
        self.contains(path) && path.parent().is_some_and(|parent| self.contains(parent))
    }

    /// Whether `path` is, or leads, into a protected folder below this one.
    pub(super) fn protects(&self, path: &Path) -> bool {
        // Windows ignores trailing dots and spaces, and most disks there and on macOS ignore case.
        let is_protected = |part: Component<'_>| {
            let name = part.as_os_str().to_string_lossy();
            PROTECTED.iter().any(|protected| name.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(protected))
        };
        readings(&without_trailing_slash(path)).any(|path| {
            // Each link on the way counts too: a protected name may itself be a link to an ordinary one.
            let steps = from_the_root(&path).map_while(|step| Some((step, step.symlink_metadata().ok()?)));
            let links = steps.filter(|(_, entry)| entry.is_symlink());
            let links = links.filter_map(|(link, _)| Some(self.locate(link.parent()?)?.join(link.file_name()?)));
            links.chain(self.locate(&path)).any(|place| place.components().any(is_protected))
        })
    }

    /// Where in this folder `path` leads.
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        Some(resolve(path)?.strip_prefix(self.0.as_ref()?).ok()?.to_owned())
    }
}

/// What `path` may be taken to mean: the kernel follows a link before `..`, but Codex and `cd` fold `..` first.
fn readings(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let climbs = path.components().any(|part| part == Component::ParentDir);
    iter::once(path.to_owned()).chain(climbs.then(|| fold(path)))
}

/// It would hide a link from `symlink_metadata`.
fn without_trailing_slash(path: &Path) -> PathBuf {
    path.components().collect()
}

/// Each step of the way. In this order, the folders that exist bound the cost, and not the model's text.
fn from_the_root(path: &Path) -> impl Iterator<Item = &Path> {
    Vec::from_iter(path.ancestors()).into_iter().rev()
}

/// Whether the file has a second name, which may be anywhere.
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
fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() || path.as_os_str().len() > LONGEST_PATH {
        return None;
    }
    let path = without_trailing_slash(path);
    let mut existing = None;
    for step in from_the_root(&path) {
        match step.symlink_metadata() {
            Ok(_) => existing = Some(step),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => break,
            Err(_) => return None,
        }
    }
    let (physical, missing) = (existing?.canonicalize().ok()?, path.strip_prefix(existing?).ok()?);
    missing.components().all(|part| matches!(part, Component::Normal(_))).then(|| physical.join(missing))
}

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
