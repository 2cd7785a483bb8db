//! Tells text from what is not, and spells out whatever in a text a reader would miss.

use std::fmt::Write;

use crate::policy::is_unprintable;

/// Opens a mark. Where a text has this character itself it is marked too, so two texts that differ never read the same.
const MARK: char = '⟦';

/// Git LFS looks at no more of a file than this.
const LFS_POINTER_BYTES: usize = 1024;

/// What one version of a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileContents {
    /// Text in any encoding, even with a few NULs.
    ///
    /// What would be invisible is written as a mark: `⟦U+202E⟧` for a character, and `⟦0xE9⟧` for a byte that is not
    /// UTF-8. UTF-16 is decoded, after the mark `⟦UTF-16⟧`. A line of it whose bytes also spell something in ASCII ends
    /// with `⟦as ASCII: …⟧`.
    Text(String),
    /// Bytes that are not text.
    Binary(Vec<u8>),
    /// A commit of another repository, by its id.
    Submodule(String),
    /// A pointer to contents that Git LFS keeps elsewhere.
    Lfs,
    /// Text that a `working-tree-encoding` attribute turns into other text when it is checked out.
    Reencoded,
    /// More than 32 MiB, or among the largest files of a change that has more than 256 MiB.
    TooLarge,
}

impl FileContents {
    /// The text, if it is that.
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn of(bytes: &[u8]) -> Self {
        if is_lfs_pointer(bytes) {
            Self::Lfs
        } else if let Some(text) = from_utf16(bytes) {
            Self::Text(text)
        } else if is_text(bytes.iter().map(|&byte| byte.into())) {
            Self::Text(from_bytes(bytes))
        } else {
            Self::Binary(bytes.to_vec())
        }
    }

    pub(super) fn of_link(target: &[u8]) -> Self {
        Self::Text(from_bytes(target))
    }

    /// What it is, in words that can follow "is".
    pub(super) fn kind(&self) -> String {
        match self {
            Self::Text(_) => "text".into(),
            Self::Binary(_) => "binary".into(),
            Self::Submodule(commit) => format!("a submodule at {commit}"),
            Self::Lfs => "in Git LFS".into(),
            Self::Reencoded => "other text once checked out".into(),
            Self::TooLarge => "too large".into(),
        }
    }
}

fn is_lfs_pointer(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(LFS_POINTER_BYTES)]);
    let start = start.trim_start();
    (start.starts_with("version ") || start.starts_with("ext-")) && start.contains("\noid sha256:")
}

/// Text in any encoding has next to no control codes, and in compressed data one byte in ten is one.
fn is_text(codes: impl ExactSizeIterator<Item = u16> + Clone) -> bool {
    const FEW: usize = 8;
    let is_odd = |code: &u16| matches!(code, 0..=8 | 14..=26 | 28..=31);
    codes.clone().filter(is_odd).count() <= FEW.max(codes.len() / 32)
}

fn from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        push_marked(&mut text, chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "⟦0x{byte:02X}⟧"));
    }
    text
}

/// `None` unless the bytes are UTF-16 text with a byte order mark.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let ([order, pairs @ ..], []) = bytes.as_chunks::<2>() else { return None };
    let (name, unit): (_, fn([u8; 2]) -> u16) = match order {
        [0xFF, 0xFE] => ("⟦UTF-16⟧", u16::from_le_bytes),
        [0xFE, 0xFF] => ("⟦UTF-16BE⟧", u16::from_be_bytes),
        _ => return None,
    };
    if !is_text(pairs.iter().copied().map(unit)) {
        return None;
    }
    let mut text = String::from(name);
    for line in pairs.split_inclusive(|&pair| unit(pair) == u16::from(b'\n')) {
        let decoded = char::decode_utf16(line.iter().copied().map(unit)).collect::<Result<String, _>>().ok()?;
        let (body, ending) = decoded.split_at(decoded.trim_end_matches(['\r', '\n']).len());
        push_marked(&mut text, body);
        // A shell or PHP takes no notice of the byte order mark, and runs what reads as Chinese in UTF-16.
        let is_ascii = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        if line.iter().any(|&pair| is_ascii(&unit(pair).to_be_bytes()[0])) {
            let ascii: Vec<_> = line.as_flattened().iter().copied().filter(is_ascii).collect();
            _ = write!(text, "⟦as ASCII: {}⟧", ascii.trim_ascii().escape_ascii());
        }
        push_marked(&mut text, ending);
    }
    Some(text)
}

fn push_marked(text: &mut String, piece: &str) {
    let mut characters = piece.chars().peekable();
    while let Some(c) = characters.next() {
        // A carriage return on its own ends a line for some compilers, and not for git.
        let is_layout = matches!(c, '\n' | '\t') || (c == '\r' && characters.peek() == Some(&'\n'));
        if c == MARK || (!is_layout && is_unprintable(c)) {
            _ = write!(text, "⟦U+{:04X}⟧", u32::from(c));
        } else {
            text.push(c);
        }
    }
}
