//! What the model reports, and whether it points at the diff.

use std::fmt;

use clap::ValueEnum;
use codex_agent::policy::{printable, printable_lines};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::listing::Listing;

/// The model writes fields in this order, so it states a problem before it weighs it. It has no say in the verdict.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "One fault that the change brings in.")]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding {
    /// The path, as in the file's heading.
    pub(crate) file: String,
    /// The number of the first line at fault.
    pub(crate) line: u32,
    /// The number of the last, in the same hunk. Null for one line.
    pub(crate) end_line: Option<u32>,
    /// What goes wrong, and when, in plain text.
    pub(crate) problem: String,
    pub(crate) severity: Severity,
    /// The text to put in the place of those whole lines, if that alone mends the fault.
    pub(crate) replacement: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl Finding {
    pub(crate) fn last_line(&self) -> u32 {
        self.end_line.unwrap_or(self.line)
    }

    /// The file that it names. A model may write a path as git's diffs do.
    pub(crate) fn listing<'a>(&self, listings: &'a [Listing]) -> Option<&'a Listing> {
        let named = |name: &str| {
            let has_name = |path: &str| path == name || printable(path) == name;
            listings.iter().find(|listing| has_name(&listing.path.to_string_lossy()))
        };
        named(&self.file).or_else(|| named(["./", "a/", "b/"].iter().find_map(|start| self.file.strip_prefix(start))?))
    }

    /// The file whose diff has its lines, or why there is none.
    pub(crate) fn place<'a>(&self, listings: &'a [Listing]) -> Result<&'a Listing, &'static str> {
        let listing = self.listing(listings).ok_or("its file is not in the diff")?;
        listing.shows(self.line, self.last_line()).then_some(listing).ok_or("no one hunk of its file has those lines")
    }

    /// Gives a finding that has a place the form that reports rely on.
    pub(crate) fn settled_in(self, listing: &Listing) -> Self {
        let has_lines = !listing.is_emptied && !listing.hunks.is_empty();
        // Someone may apply it with a click, so it must hold none of the diff's marks, and nothing that they can't see.
        let is_plain = |text: &String| !text.contains('⟦') && printable_lines(text) == *text;
        let text = self.replacement.as_deref().map(|text| text.lines().collect::<Vec<_>>().join("\n"));
        let (file, end_line) = (listing.path.to_string_lossy().into(), Some(self.last_line()));
        Self { file, end_line, replacement: text.filter(|text| has_lines && is_plain(text)), ..self }
    }
}
