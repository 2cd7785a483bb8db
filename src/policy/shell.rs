//! Reads shell lines: strictly for rules that allow, loosely for rules that deny.

use std::{iter::Peekable, mem::take, str::Chars};

/// Folders that a checkout can't write to. The empty one is a search of `PATH`, as for any other program.
const SYSTEM_FOLDERS: [&str; 6] =
    ["", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", "/run/current-system/sw/bin/"];
const SHELLS: [&str; 4] = ["bash", "zsh", "sh", "dash"];

/// Words that are syntax, not a program, at the start of a command in bash or zsh.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for", "foreach", "function", "if", "in",
    "nocorrect", "repeat", "select", "then", "time", "until", "while", "]]",
];

/// Builtins that look like programs, but assign variables or evaluate quoted text: `test -v 'a[$(rm x)]'` runs `rm`.
#[rustfmt::skip]
const EVALUATING: &[&str] = &[
    "[", "declare", "export", "getopts", "let", "local", "mapfile", "print", "printf", "read", "readarray", "readonly",
    "test", "typeset", "unset", "wait",
];

/// The line that a system shell is given in `command`, or `command` itself if it has no such wrapper.
pub(super) fn unwrap(command: &str) -> String {
    let is_shell = |program: &str| {
        SYSTEM_FOLDERS.iter().filter_map(|dir| program.strip_prefix(dir)).any(|name| SHELLS.contains(&name))
    };
    if let Some([words]) = plain_words(command).as_deref_mut()
        && let [program, flag, line] = words.as_mut_slice()
        && is_shell(program)
        && matches!(flag.as_str(), "-c" | "-lc")
        // The shell would take such a line for more options.
        && !line.starts_with(['-', '+'])
    {
        return take(line);
    }
    command.to_owned()
}

/// The words of each command in `line`, if a POSIX shell would run exactly those and do nothing else.
///
/// Only syntax that is listed here passes. Globs don't, since a file can be named `--pre=sh` or `-delete`.
pub(super) fn plain_words(line: &str) -> Option<Vec<Vec<String>>> {
    if line.contains('\0') {
        return None;
    }
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let mut needs_more = false;
    let mut chars = line.chars().peekable();
    while let Some(&next) = chars.peek() {
        if !ends_word(next) {
            words.push(word(&mut chars)?);
            needs_more = false;
            continue;
        }
        chars.next();
        match next {
            ' ' | '\t' => continue,
            '\n' if words.is_empty() => continue,
            '\n' | ';' => {}
            // A lone `&` would run the command in the background.
            '&' => needs_more = chars.next_if_eq(&'&').map(|_| true)?,
            _ => {
                chars.next_if_eq(&'|');
                needs_more = true;
            }
        }
        commands.push(take(&mut words));
    }
    if !words.is_empty() {
        commands.push(words);
    }
    let is_program =
        |word: &str| !(word.is_empty() || word.contains('=') || RESERVED.contains(&word) || EVALUATING.contains(&word));
    let all_programs = commands.iter().all(|words| words.first().is_some_and(|word| is_program(word)));
    (all_programs && !needs_more && !commands.is_empty()).then_some(commands)
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|')
}

fn word(chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut word = String::new();
    while let Some(c) = chars.next_if(|&c| !ends_word(c)) {
        match c {
            '\'' => loop {
                match chars.next()? {
                    '\'' => break,
                    c => word.push(c),
                }
            },
            '"' => double_quoted(chars, &mut word)?,
            '\\' => word.push(chars.next().filter(|&c| c != '\n')?),
            c if is_literal(c, &word) => word.push(c),
            _ => return None,
        }
    }
    Some(word)
}

fn double_quoted(chars: &mut Peekable<Chars<'_>>, word: &mut String) -> Option<()> {
    loop {
        match chars.next()? {
            '"' => return Some(()),
            '$' | '`' => return None,
            '\\' if chars.peek() == Some(&'\n') => return None,
            '\\' => word.push(chars.next_if(|c| matches!(c, '"' | '\\' | '$' | '`')).unwrap_or('\\')),
            c => word.push(c),
        }
    }
}

/// Whether an unquoted `c` stands for itself after the start of a word, `before`.
fn is_literal(c: char, before: &str) -> bool {
    match c {
        '_' | '-' | '.' | '/' | ':' | ',' | '+' | '@' | '%' | ']' => true,
        // zsh expands a leading one.
        '=' | '^' => !before.is_empty(),
        // `HEAD~1` is text; `~` and `a=~` are the home folder.
        '~' => !before.is_empty() && !before.ends_with(['=', ':']),
        _ => c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace() || c.is_control()),
    }
}

/// Anything in `line` that may be a word of a command, quoted or not, grouped by command. A guess that errs on the
/// side of finding too much.
pub(super) fn loose_words(line: &str) -> Vec<Vec<String>> {
    let bare = line.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    bare.split(['\n', '\r', ';', '&', '|', '(', ')', '`'])
        .map(|command| {
            // Keeps a redirect's target out of the first place, which is the program's.
            let spaced = command.replace(['<', '>'], " > ");
            spaced.split_whitespace().map(str::to_owned).collect()
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_operators_are_read_as_a_shell_reads_them() {
        let words = plain_words("rg -n 'a|b' \"c\\s\\\"d\" e\\ f '' |\n head -1 && git show HEAD~1^ café;\n").unwrap();
        let expected: [&[&str]; 3] =
            [&["rg", "-n", "a|b", "c\\s\"d", "e f", ""], &["head", "-1"], &["git", "show", "HEAD~1^", "café"]];
        assert_eq!(words, expected);
    }

    #[test]
    fn a_line_with_anything_to_interpret_is_not_plain() {
        #[rustfmt::skip]
        let lines = [
            "", " \n", "a $(b)", "a `b`", "a \"$(b)\"", "a $x", "a > f", "a 2>&1", "a < f", "a <(b)", "a & b", "a &",
            "a |& b", "a |", "a &&\n", "; a", "a ;; b", "X=1 a", "a; X+=1", "a *", "a ?", "a [x]", "a {x,y}", "a ~",
            "a x=~", "a =b", "a # b", "(a)", "! a", "time a", "if a; then b; fi", "a 'b", "a \"b", "a \\", "a \\\nb",
            "a\rb", "a '\0'", "a\u{a0}b", "'' a", "a $'b'", "printf -v PATH .", "test -v 'a[$(b)]'",
        ];
        for line in lines {
            assert_eq!(plain_words(line), None, "{line:?}");
        }
    }

    #[test]
    fn only_a_system_shell_with_one_line_is_unwrapped() {
        assert_eq!(unwrap(r#"/bin/bash -lc "echo 'a b' \"c\"""#), r#"echo 'a b' "c""#);
        assert_eq!(unwrap("/usr/bin/sh -c ls"), "ls");
        for kept in [
            "./bash -lc ls",
            "/repo/bin/bash -lc ls",
            "/bin/../repo/bash -lc ls",
            "/usr/bin/fish -c ls",
            "/bin/bash --rcfile x -lc ls",
            "/bin/bash -lc ls extra",
            "/bin/bash -lc ls; rm x",
            "/bin/bash -c -i",
        ] {
            assert_eq!(unwrap(kept), kept);
        }
    }
}
