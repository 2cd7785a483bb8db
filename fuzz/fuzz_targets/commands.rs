//! Any text as a command line. What passes a rule must be, to a second shell parser, just the commands that it claims.

#![no_main]

use std::sync::LazyLock;

use codex_agent::{
    Decision, Policy, Request,
    policy::{self, Action, Rule},
};
use futures::FutureExt;
use serde_json::json;

const WORKSPACE: &str = "/nonexistent/workspace";
const WRITERS: [&str; 6] = ["awk", "bash", "env", "git", "rm", "tee"];
const ACTIONS_OF_FIND: [&str; 5] = ["-delete", "-execdir", "-fls", "-fprint", "-ok"];

static LISTED: LazyLock<Rule> = LazyLock::new(|| policy::allow_commands(["cargo test", "ls"]));
static READ_ONLY: LazyLock<Rule> = LazyLock::new(policy::read_only);
static BANNED: LazyLock<Rule> = LazyLock::new(|| policy::deny_commands(["git push"]));
static CONFINED: LazyLock<Rule> = LazyLock::new(|| policy::deny_outside(WORKSPACE));

libfuzzer_sys::fuzz_target!(|line: &str| {
    check(&Request::command(WORKSPACE, line));
    let unwrapped = json!({ "command": line, "cwd": WORKSPACE });
    check(&Request::from_wire(WORKSPACE, "item/commandExecution/requestApproval", unwrapped).unwrap());
});

fn check(request: &Request) {
    assert!(!request.summary().contains(char::is_control), "the summary is not safe to print");
    assert!(!request.details().contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
    let decide = |rule: &Rule| rule.decide(request.clone()).now_or_never().expect("a ready-made rule never waits");
    let [listed, read_only, banned, confined] = [&LISTED, &READ_ONLY, &BANNED, &CONFINED].map(|rule| decide(rule));
    assert!(!banned.grants() && !confined.grants());

    let plain = if let Action::Command(command) = request.action() { Some(command) } else { None };
    let Some((line, commands)) = plain.and_then(|command| Some((&command.line, command.words.as_ref()?))) else {
        assert!(!listed.grants(), "a line that is not plain was allowed");
        return assert!(!read_only.grants() || plain.is_some_and(|command| only_reads(&command.line)));
    };
    assert_eq!(Some(commands), second_opinion(line).as_ref());

    let starts = |words: &[String], prefix: &[&str]| words.get(..prefix.len()).is_some_and(|start| start == prefix);
    let all_listed = commands.iter().all(|words| starts(words, &["cargo", "test"]) || starts(words, &["ls"]));
    assert_eq!(listed.grants(), all_listed);
    if commands.iter().any(|words| starts(words, &["git", "push"])) {
        assert_eq!(banned, Decision::Deny);
    }
    if commands.iter().any(|words| writes_or_runs(words)) {
        assert_eq!(read_only, Decision::Deny);
    }
}

/// Whether a line that is not plain has nothing more than globs and redirects, around commands that write nothing.
fn only_reads(line: &str) -> bool {
    let commands = second_opinion(&line.replace(['*', '?', '[', '<', '>'], "_").replace("_&", "__"));
    commands.is_some_and(|commands| !commands.iter().any(|words| writes_or_runs(words)))
}

/// Cuts the line at unquoted operators, and has `shlex` find the words. `None` if a shell would expand or redirect.
fn second_opinion(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next()?,
            (Some('"'), '$') if line[at..].starts_with("$\"") => {}
            (None, '{') if line[at..].starts_with("{}") => _ = chars.next(),
            (_, '$' | '`') | (None, '<' | '>' | '(' | ')' | '{' | '}' | '*' | '?' | '[' | '#') => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, ';' | '&' | '|' | '\n') => {
                parts.push(shlex::split(&line[start..at])?);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(shlex::split(&line[start..])?);
    parts.retain(|words| !words.is_empty());
    Some(parts)
}

fn writes_or_runs(words: &[String]) -> bool {
    let has = |flags: &[&str]| words[1..].iter().any(|word| flags.contains(&word.split('=').next().unwrap_or("")));
    let runs_a_writer = |pair: &[String]| pair[0] == "-exec" && WRITERS.contains(&pair[1].as_str());
    match words[0].as_str() {
        // What follows `-exec`, or ripgrep's `--`, need not be a flag of theirs.
        "find" if has(&["-exec"]) => words.iter().position(|it| it == "-exec").is_some_and(|at| {
            words.get(at..at + 2).is_some_and(runs_a_writer)
        }),
        "find" => has(&ACTIONS_OF_FIND),
        "rg" => !has(&["--"]) && has(&["--pre", "--hostname-bin", "--search-zip", "-z"]),
        "sed" => has(&["-i", "--in-place", "-f"]),
        "sort" => has(&["-o", "--output", "--compress-program"]),
        "xargs" => words.get(1).is_some_and(|program| WRITERS.contains(&program.as_str())),
        program => program.contains('/') || WRITERS.contains(&program),
    }
}
