//! Splits a diff into parts: between files where it can, else between hunks, else between rows.

use std::ptr;

use crate::listing::Listing;

/// What one session reads.
#[derive(Default)]
pub(crate) struct Part<'a> {
    pub(crate) text: String,
    /// The files that it has some or all of. There is at least one.
    pub(crate) files: Vec<&'a Listing>,
}

pub(crate) fn split(listings: &[Listing], limit: usize) -> Vec<Part<'_>> {
    let mut parts = Parts { full: Vec::new(), open: Part::default(), limit };
    for file in listings {
        parts.keep_together(file, file.hunks.iter().map(|hunk| hunk.rows.len()).sum());
        if file.hunks.is_empty() {
            parts.write(file, "");
        }
        for hunk in &file.hunks {
            parts.keep_together(file, hunk.rows.len());
            for row in hunk.rows.split_inclusive('\n') {
                parts.keep_together(file, row.len());
                parts.write(file, row);
            }
        }
    }
    parts.full.into_iter().chain([parts.open]).filter(|part| !part.files.is_empty()).collect()
}

struct Parts<'a> {
    full: Vec<Part<'a>>,
    open: Part<'a>,
    limit: usize,
}

impl<'a> Parts<'a> {
    /// Begins a new part if this many bytes of a file would fit there, and don't fit in the open one.
    fn keep_together(&mut self, file: &Listing, bytes: usize) {
        let with_heading = file.heading.len() + 1 + bytes;
        let needed = if self.is_in(file) { bytes } else { with_heading };
        if with_heading <= self.limit && self.open.text.len() + needed > self.limit {
            self.full.push(std::mem::take(&mut self.open));
        }
    }

    fn is_in(&self, file: &Listing) -> bool {
        self.open.files.last().is_some_and(|last| ptr::eq(*last, file))
    }

    fn write(&mut self, file: &'a Listing, row: &str) {
        if !self.is_in(file) {
            self.open.files.push(file);
            self.open.text.extend([&file.heading, "\n"]);
        }
        self.open.text.push_str(row);
    }
}
