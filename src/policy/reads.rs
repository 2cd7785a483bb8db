//! The commands that can neither write nor run anything, in their GNU, BSD and BusyBox versions.
//!
//! Git is not among them: a repository's configuration can name programs that even `git status` and `git diff` run, and
//! a checkout can hold a repository of its own. Nor is `awk`, whose programs can write, run and connect in many ways.

use super::{
    Category::{self, Read, Search},
    sed,
    shell::{self, Part, Word},
};

/// Programs with no flag that writes or runs anything, so that any arguments will do.
#[rustfmt::skip]
const READERS: &[&str] = &[
    "basename", "cat", "cmp", "column", "comm", "cut", "dirname", "echo", "false", "fold", "head", "hexdump", "id", "jq",
    "md5sum", "nl", "od", "paste", "pwd", "readlink", "realpath", "rev", "sha256sum", "shasum", "stat", "tac", "tail",
    "tr", "true", "uname", "wc", "which", "whoami",
];
const SEARCHERS: &[&str] = &["du", "egrep", "fgrep", "grep", "ls"];

/// The harmless flags of a program that has others.
struct Flags {
    /// Letters that another flag's letter can follow in the same word.
    switches: &'static str,
    /// Letters that take the rest of their word, or else the next word, as a value.
    with_value: &'static str,
    long: &'static [&'static str],
}

/// Not `-z`, `--pre` or `--hostname-bin`, which run programs.
#[rustfmt::skip]
const RG: Flags = Flags {
    switches: "FHILNPSUVabchilnopqsuvwx.0",
    with_value: "ABCEMTdefgjmrt",
    long: &[
        "after-context", "before-context", "case-sensitive", "color", "column", "context", "count", "count-matches",
        "files", "files-with-matches", "files-without-match", "fixed-strings", "follow", "glob", "heading", "hidden",
        "iglob", "ignore-case", "invert-match", "json", "line-number", "line-regexp", "max-columns",
        "max-columns-preview", "max-count", "max-depth", "max-filesize", "multiline", "multiline-dotall", "no-config",
        "no-filename", "no-heading", "no-ignore", "no-ignore-vcs", "no-line-number", "no-messages", "null",
        "only-matching", "pcre2", "quiet", "regexp", "replace", "smart-case", "sort", "sortr", "stats", "text", "trim",
        "type", "type-list", "type-not", "version", "vimgrep", "with-filename", "word-regexp",
    ],
};
/// Not `-o` or `--compress-program`.
const SORT: Flags = Flags { switches: "Vbdfghnrsuz", with_value: "kt", long: &["numeric-sort", "reverse", "unique"] };
/// Not `-l`, which runs `pr`.
const DIFF: Flags = Flags { switches: "BNabcipqrsuwy", with_value: "CUx", long: &["brief", "exclude", "unified"] };
/// Not `-C`, which writes, or `-z`, which runs decompressors.
const FILE: Flags = Flags { switches: "Lbi", with_value: "", long: &["brief", "mime", "mime-type"] };
/// Not `-o` or `-R`. Its values are always the next word, so in `-Lo` the `o` is a flag.
const TREE: Flags = Flags { switches: "FILPadfhis", with_value: "", long: &["dirsfirst", "gitignore", "noreport"] };

#[rustfmt::skip]
const FIND_OPTIONS: &[&str] = &[
    "H", "L", "P", "a", "and", "depth", "empty", "executable", "false", "iname", "ipath", "iregex", "maxdepth",
    "mindepth", "mmin", "mtime", "name", "newer", "not", "o", "or", "path", "perm", "print", "print0", "printf", "prune",
    "quit", "readable", "regex", "size", "true", "type", "wholename", "xdev",
];

/// A line whose every part only reads or searches.
pub(super) struct Reading {
    /// `Search` if any part searches, else `Read`.
    pub(super) category: Category,
    /// The folder that the line begins by entering, as it was written.
    pub(super) folder: Option<String>,
}

impl Reading {
    pub(super) fn of(line: &str) -> Option<Self> {
        let parts = shell::parse(line)?;
        // A `cd` can fail, so each further one would double the folders that the line may be in.
        let folder = parts.first()?.enters().map(str::to_owned);
        let mut commands = parts.iter().skip(usize::from(folder.is_some()));
        let category =
            commands.try_fold(Read, |so_far, part| category(part).map(|it| if it == Read { so_far } else { it }));
        Some(Self { category: category?, folder })
    }
}

fn category(part: &Part) -> Option<Category> {
    let (program, args) = part.words.split_first()?;
    if let Some(category) = with_any_arguments(&program.text) {
        return Some(category);
    }
    let (category, is_harmless) = match program.text.as_str() {
        "rg" => (Search, RG.cover(before_rg_operands(args))),
        "find" => (Search, only_finds(args)),
        "tree" => (Search, TREE.cover(args)),
        "sort" => (Read, SORT.cover(args)),
        "diff" => (Read, DIFF.cover(args)),
        "file" => (Read, FILE.cover(args)),
        "sed" => (Read, sed::only_prints(args)),
        name => return with_literal_arguments(name, &literals(args)?),
    };
    (is_harmless && args.iter().all(is_what_it_seems)).then_some(category)
}

fn with_any_arguments(program: &str) -> Option<Category> {
    READERS.contains(&program).then_some(Read).or(SEARCHERS.contains(&program).then_some(Search))
}

/// Whether the word is literal, or a glob such as `src/*`, whose matches can't be flags or the end of find's `-exec`.
fn is_what_it_seems(word: &Word) -> bool {
    !word.is_glob || word.text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '.' | '/' | '_'))
}

fn literals(words: &[Word]) -> Option<Vec<&str>> {
    words.iter().map(|word| (!word.is_glob).then_some(word.text.as_str())).collect()
}

/// The programs for which the place of each argument matters.
fn with_literal_arguments(program: &str, args: &[&str]) -> Option<Category> {
    let is_harmless = match (program, args) {
        ("xargs", _) => return run_by_xargs(args).and_then(with_any_arguments),
        // A second file would be written. BSD takes even a flag for one, once it has seen the first.
        ("uniq", [flags @ .., last]) if !last.starts_with('-') => flags.iter().all(|flag| is_uniq_flag(flag)),
        ("uniq", flags) => flags.iter().all(|flag| is_uniq_flag(flag)),
        ("test", [check, _]) | ("[", [check, _, "]"]) => matches!(*check, "-d" | "-e" | "-f" | "-r" | "-s" | "-x"),
        ("printf", [format, ..]) => formats_only_text(format),
        ("command", ["-v", ..]) => true,
        _ => false,
    };
    is_harmless.then_some(Read)
}

impl Flags {
    /// Whether every word that starts with a dash is one of these, even a word that may be a flag's value.
    fn cover(&self, args: &[Word]) -> bool {
        args.iter().filter_map(|arg| arg.text.strip_prefix('-')).all(|flag| match flag.strip_prefix('-') {
            Some(long) => long.is_empty() || self.long.contains(&long.split_once('=').map_or(long, |(name, _)| name)),
            None => self.after_switches(flag).chars().next().is_none_or(|letter| self.with_value.contains(letter)),
        })
    }

    fn after_switches<'a>(&self, letters: &'a str) -> &'a str {
        letters.trim_start_matches(|letter| self.switches.contains(letter))
    }
}

/// The words before a `--` that is sure to end the flags. After `-e`, for one, it is a pattern.
fn before_rg_operands(args: &[Word]) -> &[Word] {
    let takes_no_value = |word: &Word| match word.text.strip_prefix('-') {
        Some(letters) => RG.after_switches(letters).is_empty(),
        None => !word.is_glob,
    };
    let end = args.iter().position(|arg| arg.text == "--");
    end.filter(|&end| args[..end].last().is_none_or(takes_no_value)).map_or(args, |end| &args[..end])
}

fn only_finds(args: &[Word]) -> bool {
    let is_option = |name: &str| FIND_OPTIONS.contains(&name) || name.starts_with(|c: char| c.is_ascii_digit());
    let mut words = args.iter().map(|arg| arg.text.as_str());
    while let Some(word) = words.next() {
        let is_harmless = match word.strip_prefix('-') {
            // If this `-exec` is only an option's value, find refuses the program's name and does nothing.
            Some("exec") => {
                words.next().and_then(with_any_arguments).is_some() && words.any(|word| matches!(word, ";" | "+"))
            }
            name => name.is_none_or(is_option),
        };
        if !is_harmless {
            return false;
        }
    }
    true
}

fn run_by_xargs<'a>(mut args: &[&'a str]) -> Option<&'a str> {
    let is_count = |text: &str| text.parse::<u32>().is_ok();
    loop {
        args = match args {
            ["-0" | "-r", rest @ ..] => rest,
            ["-n", count, rest @ ..] if is_count(count) => rest,
            [flag, rest @ ..] if flag.strip_prefix("-n").is_some_and(is_count) => rest,
            _ => return args.first().copied(),
        }
    }
}

fn is_uniq_flag(flag: &str) -> bool {
    flag.strip_prefix('-').is_some_and(|letters| !letters.is_empty() && letters.chars().all(|it| "cdiu".contains(it)))
}

/// The shell's own `printf` assigns a variable with `-v` or `%n`, and zsh's evaluates the argument of `%d`.
fn formats_only_text(format: &str) -> bool {
    let mut chars = format.chars();
    while let Some(c) = chars.next() {
        if matches!(c, '%' | '\\') && !matches!((c, chars.next()), ('%', Some('s' | '%')) | ('\\', Some('n' | 't'))) {
            return false;
        }
    }
    !format.starts_with('-')
}
