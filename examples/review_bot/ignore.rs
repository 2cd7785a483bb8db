//! The caller's patterns for files that need no review.

use std::{path::Path, str::FromStr};

use glob::{MatchOptions, Pattern};

/// A pattern as in `.gitignore`: one with a `/` before its end starts at the top, and a folder covers all below it.
#[derive(Clone)]
pub(crate) struct Glob {
    pattern: Pattern,
    is_for_folders: bool,
}

impl Glob {
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut candidates = path.ancestors().skip(self.is_for_folders.into());
        candidates.any(|path| !path.is_empty() && self.pattern.matches_with(&path.to_string_lossy(), options))
    }
}

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let body = text.trim().trim_end_matches('/');
        if body.is_empty() || body.starts_with('!') || body.contains('{') {
            return Err("give one pattern to each `--ignore`, with no `!` and no braces".into());
        }
        let any_depth = if body.contains('/') { "" } else { "**/" };
        let pattern = Pattern::new(&format!("{any_depth}{}", body.trim_start_matches("./").trim_start_matches('/')));
        Ok(Self { pattern: pattern.map_err(|error| error.msg)?, is_for_folders: text.trim().ends_with('/') })
    }
}
