//! Reads shell lines: strictly for rules that allow, loosely for rules that deny.

use std::{mem::take, str::Chars};

/// Folders that a checkout can't write to. The empty one is a search of `PATH`, as for any other program.
const SYSTEM_FOLDERS: [&str; 6] =
    ["", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/", "/run/current-system/sw/bin/"];
const BLANKS: [char; 2] = [' ', '\t'];
const SHELLS: [&str; 4] = ["bash", "zsh", "sh", "dash"];

/// Words that are syntax, not a program, at the start of a command in bash or zsh.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for", "foreach", "function", "if", "in",
    "nocorrect", "repeat", "select", "then", "time", "until", "while", "]]", "!", "{}",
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

/// One command of a chain or a pipe.
#[derive(Default)]
pub(super) struct Part {
    pub(super) words: Vec<Word>,
    /// The files that `<` names.
    pub(super) inputs: Vec<String>,
    is_redirected: bool,
    feeds_a_pipe: bool,
}

#[derive(Default)]
pub(super) struct Word {
    /// Without its quotes.
    pub(super) text: String,
    /// Whether the shell may put the names of files in its place.
    pub(super) is_glob: bool,
}

impl Part {
    /// The folder that the rest of the line runs in, if this is `cd FOLDER` and succeeds.
    pub(super) fn enters(&self) -> Option<&str> {
        let [program, Word { text: folder, is_glob: false }] = self.words.as_slice() else { return None };
        // `-` and zsh's `+1` name earlier folders. In a pipe, `cd` moves only a shell of its own.
        (program.text == "cd" && !folder.is_empty() && !folder.starts_with(['-', '+']) && !self.feeds_a_pipe)
            .then_some(folder)
    }

    fn into_plain_words(self) -> Option<Vec<String>> {
        let is_plain = !self.is_redirected
            && !self.words.iter().any(|word| word.is_glob)
            && !EVALUATING.contains(&self.words.first()?.text.as_str());
        is_plain.then(|| self.words.into_iter().map(|word| word.text).collect())
    }
}

/// The words of each command in `line`, if a POSIX shell would run exactly those and do nothing else.
///
/// A line with a glob has none, since a file can be named `--pre=sh` or `-delete`.
pub(super) fn plain_words(line: &str) -> Option<Vec<Vec<String>>> {
    parse(line)?.into_iter().map(Part::into_plain_words).collect()
}

/// The commands in `line`, if it has only words, globs, `|`, `&&`, `||`, `;`, newlines and redirects that write no file.
pub(super) fn parse(line: &str) -> Option<Vec<Part>> {
    if line.contains('\0') {
        return None;
    }
    let (mut parts, mut part) = (Vec::new(), Part::default());
    let mut needs_more = false;
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches(BLANKS);
        if let Some(operator) = ["&&", "||", "|", ";", "\n"].into_iter().find(|operator| rest.starts_with(operator)) {
            rest = &rest[operator.len()..];
            if operator == "\n" && part.words.is_empty() {
                continue;
            }
            needs_more = !matches!(operator, ";" | "\n");
            part.feeds_a_pipe = operator == "|";
            parts.push(take(&mut part));
        } else if rest.is_empty() {
            break;
        } else if !part.words.is_empty() && ["<", ">", "1>", "2>"].iter().any(|start| rest.starts_with(start)) {
            redirect(&mut rest, &mut part)?;
        } else {
            part.words.push(word(&mut rest)?);
            needs_more = false;
        }
    }
    if !part.words.is_empty() {
        parts.push(part);
    }
    let is_program = |word: &str| !(word.is_empty() || word.contains('=') || RESERVED.contains(&word));
    let all_programs = parts.iter().all(|part| part.words.first().is_some_and(|word| is_program(&word.text)));
    (all_programs && !needs_more && !parts.is_empty()).then_some(parts)
}

/// Reads a redirect from a file, to `/dev/null`, or from one output to the other.
///
/// `&>` is not one: dash would run the command in the background, and the words after the target as another.
fn redirect(rest: &mut &str, part: &mut Part) -> Option<()> {
    let operator =
        ["2>&", "1>&", ">&", "2>", "1>", ">", "<"].into_iter().find(|operator| rest.starts_with(operator))?;
    *rest = rest[operator.len()..].trim_start_matches(BLANKS);
    let target = word(rest).filter(|target| !target.is_glob)?.text;
    part.is_redirected = true;
    match (operator, target.as_str()) {
        ("2>&" | "1>&" | ">&", "1" | "2") | ("2>" | "1>" | ">" | "<", "/dev/null") => {}
        // For bash, `/dev/tcp/host/port` is a connection.
        ("<", file) if !file.starts_with("/dev/") => part.inputs.push(target),
        _ => return None,
    }
    Some(())
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|')
}

/// Reads the word that `rest` starts with. `None` if there is none, as at a lone `&`, or if a shell would interpret it.
fn word(rest: &mut &str) -> Option<Word> {
    rest.chars().next().filter(|&c| !ends_word(c))?;
    if let Some(after) = rest.strip_prefix("{}").filter(|after| after.chars().next().is_none_or(ends_word)) {
        *rest = after;
        return Some(Word { text: "{}".into(), is_glob: false });
    }
    let (mut word, mut chars) = (Word::default(), rest.chars());
    while peek(&chars).is_some_and(|c| !ends_word(c)) {
        match chars.next()? {
            '\'' => {
                let (quoted, after) = chars.as_str().split_once('\'')?;
                word.text.push_str(quoted);
                chars = after.chars();
            }
            '"' => double_quoted(&mut chars, &mut word.text)?,
            '\\' => word.text.push(chars.next().filter(|&c| c != '\n')?),
            c @ ('*' | '?' | '[') => {
                word.text.push(c);
                word.is_glob = true;
            }
            c if is_literal(c, &word.text) => word.text.push(c),
            _ => return None,
        }
    }
    *rest = chars.as_str();
    Some(word)
}

fn peek(chars: &Chars<'_>) -> Option<char> {
    chars.clone().next()
}

fn double_quoted(chars: &mut Chars<'_>, text: &mut String) -> Option<()> {
    loop {
        match (chars.next()?, peek(chars)) {
            ('"', _) => return Some(()),
            // Such as the end of a regular expression. No name can follow it.
            ('$', Some('"')) => text.push('$'),
            ('$' | '`', _) | ('\\', Some('\n')) => return None,
            ('\\', Some('"' | '\\' | '$' | '`')) => text.push(chars.next()?),
            (c, _) => text.push(c),
        }
    }
}

/// Whether an unquoted `c` stands for itself after the start of a word, `before`.
fn is_literal(c: char, before: &str) -> bool {
    match c {
        '_' | '-' | '.' | '/' | ':' | ',' | '+' | '@' | '%' | ']' => true,
        // Only a shell at a prompt takes it for history.
        '!' => true,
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

/// [`loose_words`], for a line that [`parse`] can't read.
pub(super) fn loose_parts(line: &str) -> Vec<Part> {
    let word = |text| Word { text, is_glob: false };
    let part = |words: Vec<String>| Part { words: words.into_iter().map(word).collect(), ..Part::default() };
    loose_words(line).into_iter().map(part).collect()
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
