//! The short list of commands that can neither write nor run anything.
//!
//! Git is not on it: a repository's configuration can name programs that even `git status` and `git diff` run, and a
//! checkout can hold a repository of its own. Nor are `sort`, `uniq`, `awk`, `tee` and `xargs`.

use super::Category;

/// Programs with no flag that writes or runs anything, in their GNU, BSD and BusyBox versions.
const READERS: &str = "basename cat cmp cut dirname echo head nl pwd readlink realpath stat tail tr true wc";
const SEARCHERS: &str = "du grep ls";

/// All of ripgrep's short flags but `-z`, which runs decompressors.
const RG_SHORT: &str = "ABCEFHILMNPSTUVabcdefghijlmnopqrstuvwx.0123456789";
const RG_LONG: &str = "after-context before-context case-sensitive color column context count count-matches files \
    files-with-matches files-without-match fixed-strings follow glob heading hidden iglob ignore-case invert-match \
    json line-number line-regexp max-columns max-count max-depth max-filesize multiline multiline-dotall no-config \
    no-filename no-heading no-ignore no-ignore-vcs no-line-number no-messages null only-matching pcre2 quiet regexp \
    replace smart-case sort sortr stats text trim type type-not vimgrep with-filename word-regexp";

const FIND_OPTIONS: &str = "H L P a and depth empty executable false iname ipath iregex maxdepth mindepth mmin mtime \
    name newer not o or path perm print print0 printf prune quit readable regex size true type wholename xdev";

/// `Read` or `Search` if every part of a plain line is one of the two; `Search` if any part is.
pub(super) fn category(parts: &[Vec<String>]) -> Option<Category> {
    parts.iter().try_fold(Category::Read, |so_far, words| {
        let (program, args) = words.split_first()?;
        match program.as_str() {
            name if listed(READERS, name) => Some(so_far),
            "sed" => prints_lines(args).then_some(so_far),
            name if listed(SEARCHERS, name) => Some(Category::Search),
            "rg" => flags(args).all(is_rg_flag).then_some(Category::Search),
            "find" => flags(args).all(is_find_option).then_some(Category::Search),
            _ => None,
        }
    })
}

/// Whether `word` is one of the words of `list`.
fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// Every word that starts with a dash, less the dash. Words after `--` count too: that `--` may be a flag's value.
fn flags(args: &[String]) -> impl Iterator<Item = &str> {
    args.iter().filter_map(|arg| arg.strip_prefix('-'))
}

fn is_rg_flag(flag: &str) -> bool {
    match flag.strip_prefix('-') {
        Some(long) => long.is_empty() || listed(RG_LONG, long.split_once('=').map_or(long, |(name, _)| name)),
        None => flag.chars().all(|letter| RG_SHORT.contains(letter)),
    }
}

fn is_find_option(option: &str) -> bool {
    listed(FIND_OPTIONS, option) || option.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether sed's arguments are `-n 10,20p` and files.
fn prints_lines(args: &[String]) -> bool {
    let [quiet, script, files @ ..] = args else { return false };
    let is_line = |line: &str| line == "$" || (!line.is_empty() && line.bytes().all(|byte| byte.is_ascii_digit()));
    let is_print = |command: &str| command.strip_suffix('p').is_some_and(|range| range.splitn(2, ',').all(is_line));
    quiet == "-n" && script.split(';').all(is_print) && flags(files).next().is_none()
}
