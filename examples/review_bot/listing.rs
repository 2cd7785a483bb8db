//! One file's diff as the model reads it, with a number on each line that a finding can point at.

use std::{fmt::Write, ops::Range, path::PathBuf};

use codex_agent::ComparedFile;

/// A longer line, as in minified code, goes on in further rows, so that any row fits in a part.
const ROW_BYTES: usize = 3000;

pub(crate) struct Listing {
    pub(crate) path: PathBuf,
    pub(crate) heading: String,
    pub(crate) hunks: Vec<Hunk>,
    /// Nothing is left of the file, so the numbers are those of the lines that were removed.
    pub(crate) is_emptied: bool,
}

pub(crate) struct Hunk {
    /// The numbers that its rows have.
    lines: Range<u32>,
    /// Each row ends in a line feed, and starts with our own gutter, so that no file's text can pass for a heading.
    pub(crate) rows: String,
}

impl Listing {
    pub(crate) fn of(file: &ComparedFile) -> Self {
        Self::parse(file, &file.hunks)
    }

    /// Shows all of the file as added.
    pub(crate) fn whole(file: &ComparedFile) -> Self {
        let added: String = new_text(file).split_terminator('\n').flat_map(|line| ["+", line, "\n"]).collect();
        if added.is_empty() { Self::of(file) } else { Self::parse(file, &format!("@@ -0 +1 @@\n{added}")) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.heading.len() + self.hunks.iter().map(|hunk| hunk.rows.len()).sum::<usize>()
    }

    /// Whether one hunk shows all of these lines. A file with no hunks, such as one that only moved, has just line 1.
    pub(crate) fn shows(&self, first: u32, last: u32) -> bool {
        let covers = |hunk: &Hunk| hunk.lines.contains(&first) && hunk.lines.contains(&last);
        if self.hunks.is_empty() { (first, last) == (1, 1) } else { first <= last && self.hunks.iter().any(covers) }
    }

    fn parse(file: &ComparedFile, unified: &str) -> Self {
        let is_emptied = new_text(file).is_empty();
        let mut hunks = Vec::new();
        for line in unified.split_terminator('\n') {
            if line.starts_with("@@") {
                let first = if is_emptied { 1 } else { first_new_line(line).unwrap_or(1) };
                hunks.push(Hunk { lines: first..first, rows: format!("{line}\n") });
            } else if let (Some(hunk), Some((sign, text))) = (hunks.last_mut(), line.split_at_checked(1)) {
                hunk.push(sign, text, matches!(sign, " " | "+") || (sign == "-" && is_emptied));
            }
        }
        Self { path: file.path.clone(), heading: file.heading(), hunks, is_emptied }
    }
}

impl Hunk {
    fn push<'a>(&mut self, mut sign: &'a str, mut text: &'a str, is_numbered: bool) {
        let number = if is_numbered { self.lines.end.to_string() } else { String::new() };
        self.lines.end += u32::from(is_numbered);
        loop {
            let (row, rest) = text.split_at(text.floor_char_boundary(ROW_BYTES));
            _ = writeln!(self.rows, "{number:>4} {sign}{row}");
            if rest.is_empty() {
                return;
            }
            (sign, text) = (">", rest);
        }
    }
}

fn new_text(file: &ComparedFile) -> &str {
    file.after.as_ref().and_then(|version| version.contents().text()).unwrap_or_default()
}

/// The 12 of `@@ -10,4 +12,5 @@`.
fn first_new_line(header: &str) -> Option<u32> {
    header.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()
}
