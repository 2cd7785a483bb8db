//! Sorts a change's files into those that the model is shown, and those that it is not, each with the reason.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use codex_agent::{Comparison, FileContents, FileVersion};
use serde::Serialize;

use crate::{ignore::Glob, listing::Listing, media::is_media};

pub(crate) struct Coverage {
    pub(crate) listings: Vec<Listing>,
    pub(crate) left_out: Vec<(PathBuf, Reason)>,
}

/// Why a file was not reviewed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reason {
    Ignored,
    Media,
    Binary,
    Submodule,
    Lfs,
    Reencoded,
    TooLarge,
    OverLimit,
    Failed,
}

impl Reason {
    /// Whether the file could hold source that nobody agreed to leave unread.
    pub(crate) fn is_blocking(self) -> bool {
        !matches!(self, Self::Ignored | Self::Media)
    }

    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Ignored => "it matches `--ignore`",
            Self::Media => "it is an image, a font, a sound or a video",
            Self::Binary => "it is binary. Have a person check it, or name it with `--ignore`",
            Self::Submodule => "it is a submodule. Review its commits, or name it with `--ignore`",
            Self::Lfs => "its contents are in Git LFS. Have a person check them, or name it with `--ignore`",
            Self::Reencoded => "`working-tree-encoding` turns it into other text. Remove that attribute",
            Self::TooLarge => "it is too large to read. Have a person check it, or name it with `--ignore`",
            Self::OverLimit => "the diff is over `--max-bytes`. Split the change, or raise the limit",
            Self::Failed => "the review ended before all of it was read",
        }
    }
}

impl Coverage {
    pub(crate) fn of(comparison: &Comparison, ignored: &[Glob], max_bytes: usize) -> Self {
        let is_ignored = |path: &Path| ignored.iter().any(|glob| glob.covers(path));
        let (mut listings, mut left_out) = (Vec::new(), Vec::new());
        for file in comparison.files() {
            let earlier_path = file.earlier_path();
            if is_ignored(&file.path) && is_ignored(earlier_path) && !file.is_gone_from_base {
                left_out.push((file.path.clone(), Reason::Ignored));
                continue;
            }
            let versions = [(earlier_path, &file.before), (&file.path, &file.after)];
            // The reasons that block come last in their order.
            let reason = versions.iter().filter_map(|(path, version)| why_not_shown(path, version.as_ref()?)).max();
            let reason = reason.map(|reason| if file.is_gone_from_base { reason.max(Reason::Binary) } else { reason });
            left_out.extend(reason.map(|reason| (file.path.clone(), reason)));
            // What moves out of an ignored place has never been reviewed, though git sees no change in its lines.
            let listing = if is_ignored(earlier_path) { Listing::whole(file) } else { Listing::of(file) };
            if reason.is_none() || !listing.hunks.is_empty() {
                listings.push(listing);
            }
        }
        left_out.extend(remove_largest(&mut listings, max_bytes).into_iter().map(|path| (path, Reason::OverLimit)));
        Self { listings, left_out }
    }
}

fn why_not_shown(path: &Path, version: &FileVersion) -> Option<Reason> {
    Some(match version.contents() {
        FileContents::Text(_) => return None,
        FileContents::Binary(bytes) if is_media(path, bytes) && !version.is_executable() => Reason::Media,
        FileContents::Submodule(_) => Reason::Submodule,
        FileContents::Lfs => Reason::Lfs,
        FileContents::Reencoded => Reason::Reencoded,
        FileContents::TooLarge => Reason::TooLarge,
        _ => Reason::Binary,
    })
}

/// Removes as few listings as it takes for the rest to fit, and gives their paths.
fn remove_largest(listings: &mut Vec<Listing>, max_bytes: usize) -> Vec<PathBuf> {
    let mut sizes: Vec<_> = listings.iter().map(Listing::bytes).zip(0..).collect();
    sizes.sort_unstable_by_key(|&(size, _)| Reverse(size));
    let (mut total, mut is_removed) = (sizes.iter().map(|(size, _)| size).sum::<usize>(), vec![false; sizes.len()]);
    for (size, index) in sizes {
        is_removed[index] = total > max_bytes;
        total -= size;
    }
    let mut is_removed = is_removed.into_iter();
    listings.extract_if(.., |_| is_removed.next() == Some(true)).map(|listing| listing.path).collect()
}
