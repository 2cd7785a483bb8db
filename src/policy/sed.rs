//! The uses of `sed` that only print. It can also write files (`-i`, `w`) and run commands (`e`).

use super::shell::Word;

/// Whether the arguments are harmless flags, then scripts that only print, then files.
pub(super) fn only_prints(mut args: &[Word]) -> bool {
    let is_script = |word: &Word| !word.is_glob && word.text.is_ascii() && script(&word.text).is_some();
    let mut has_script = false;
    loop {
        args = match args {
            [flag, rest @ ..] if matches!(flag.text.as_str(), "-n" | "-E" | "-r" | "-nE" | "-En") => rest,
            [flag, text, rest @ ..] if matches!(flag.text.as_str(), "-e" | "-ne") && is_script(text) => {
                has_script = true;
                rest
            }
            [text, files @ ..] if !has_script => return is_script(text) && are_files(files),
            files => return are_files(files),
        }
    }
}

fn are_files(words: &[Word]) -> bool {
    !words.iter().any(|word| word.text.starts_with('-'))
}

/// Reads commands that are joined by `;`. Each function below reads its piece, and returns the text after it.
fn script(mut text: &str) -> Option<()> {
    loop {
        text = address(text.trim_start_matches(' '))?;
        if let Some(end) = text.strip_prefix(',') {
            text = address(end.strip_prefix('+').unwrap_or(end))?;
        }
        match command(text)? {
            "" | ";" => return Some(()),
            rest => text = rest.strip_prefix(';')?,
        }
    }
}

/// A line's number, `$`, `/regex/` or nothing.
fn address(text: &str) -> Option<&str> {
    match text.strip_prefix('/') {
        Some(regex) => delimited(regex, '/'),
        None => text.strip_prefix('$').or(Some(text.trim_start_matches(|c: char| c.is_ascii_digit()))),
    }
}

fn command(text: &str) -> Option<&str> {
    let Some(substitution) = text.strip_prefix('s') else { return text.strip_prefix(['p', 'q', 'd', '=']) };
    let delimiter = substitution.chars().next().filter(|c| matches!(c, '/' | '#' | '|'))?;
    let flags = delimited(delimited(&substitution[1..], delimiter)?, delimiter)?;
    Some(flags.trim_start_matches(['g', 'p']))
}

/// Text up to `delimiter`. Versions of sed disagree on what ends it within brackets, so only simple ones pass.
fn delimited(text: &str, delimiter: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(chars.as_str()),
            '\n' => return None,
            '\\' => _ = chars.next().filter(|&c| c != '\n')?,
            '[' => {
                let (set, after) = chars.as_str().split_once(']')?;
                if matches!(set, "" | "^") || set.contains([delimiter, '[', '\\', '\n']) {
                    return None;
                }
                chars = after.chars();
            }
            _ => {}
        }
    }
}
