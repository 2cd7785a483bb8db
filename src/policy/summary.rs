//! Requests as text that can't disguise itself on a terminal.

use std::{cell::Cell, path::Path};

use serde::Serialize;

use super::{Action, Agent, Change, ChangeKind, Command, Patch, Permissions, Reach, Stdin};

/// How many characters of a long text a summary keeps, at each end.
const KEPT_AT_EACH_END: usize = 150;
/// How many entries of a long list a summary names.
const LISTED: usize = 5;

/// `text` as one line that is safe to print: control, direction-changing and invisible characters are escaped.
///
/// ```
/// assert_eq!(codex_agent::policy::printable("rm -r x\r\x1b[2Kls"), r"rm -r x\r\u{1b}[2Kls");
/// ```
pub fn printable(text: &str) -> String {
    escape(text, &[])
}

/// As [`printable`], but for showing the model's text, whole or piece by piece: it keeps line feeds, tabs, and the
/// joiners that Persian and emoji need.
///
/// ```
/// use codex_agent::policy::printable_lines;
///
/// assert_eq!(printable_lines("a\n\tb\x07"), "a\n\tb\\u{7}");
/// assert_eq!(printable_lines("👩\u{200d}💻"), "👩\u{200d}💻");
/// ```
pub fn printable_lines(text: &str) -> String {
    escape(text, &['\n', '\t', '\u{200c}', '\u{200d}'])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) && !kept.contains(&c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// Whether a character is a control, changes the direction of text, or is invisible.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Printable text of bounded length, which says how much of its middle is missing.
pub(super) fn brief(text: &str) -> String {
    Cuts::default().brief(text)
}

pub(super) fn brief_path(path: &Path) -> String {
    brief(&path.to_string_lossy())
}

/// Shortens the parts of a summary, and remembers whether anything was left out.
#[derive(Default)]
struct Cuts(Cell<bool>);

impl Cuts {
    fn brief(&self, text: &str) -> String {
        let head_end = text.char_indices().nth(KEPT_AT_EACH_END).map(|(at, _)| at);
        let tail_start = text.char_indices().nth_back(KEPT_AT_EACH_END - 1).map(|(at, _)| at);
        match head_end.zip(tail_start).filter(|(head_end, tail_start)| head_end < tail_start) {
            Some((head_end, tail_start)) => {
                self.0.set(true);
                let hidden = text[head_end..tail_start].chars().count();
                let (head, tail) = (printable(&text[..head_end]), printable(&text[tail_start..]));
                format!("{head} [{hidden} CHARACTERS NOT SHOWN] {tail}")
            }
            None => printable(text),
        }
    }

    fn list(&self, entries: impl IntoIterator<Item = String>) -> String {
        let mut entries = entries.into_iter();
        let shown = Vec::from_iter(entries.by_ref().take(LISTED)).join(", ");
        match entries.count() {
            0 if shown.is_empty() => "nothing".into(),
            0 => shown,
            hidden => {
                self.0.set(true);
                format!("{shown} [{hidden} MORE NOT SHOWN]")
            }
        }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Summary {
    #[serde(rename = "summary")]
    pub(super) line: String,
    #[serde(rename = "summaryCut", skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_cut: bool,
}

impl Summary {
    pub(super) fn of(action: &Action, agent: Option<&Agent>, workspace: &Path) -> Self {
        let cuts = Cuts::default();
        Self { line: line(action, agent, workspace, &cuts), is_cut: cuts.0.get() }
    }
}

/// The one-line summary. What allowing grants comes before the model's text, which therefore can't pose as it.
fn line(action: &Action, agent: Option<&Agent>, workspace: &Path, cuts: &Cuts) -> String {
    let asked = match action {
        Action::Command(command) => format!("run {}", command_line(command, workspace, cuts)),
        Action::Stdin(Stdin { text, terminal, .. }) => {
            let terminal = terminal.as_ref().map(|line| format!(" (`{}`)", cuts.brief(line))).unwrap_or_default();
            format!("type into a terminal outside the sandbox{terminal}: {}", cuts.brief(text))
        }
        Action::Network(network) => {
            let command =
                network.command.as_ref().map(|command| format!(" for {}", command_line(command, workspace, cuts)));
            format!(
                "connect to {} over {}{}",
                cuts.brief(&network.host),
                cuts.brief(&network.protocol),
                command.unwrap_or_default()
            )
        }
        Action::Patch(patch) => patch_line(patch, workspace, cuts),
        Action::Permissions(permissions) => {
            format!("grant later commands {}", cuts.list(grants(permissions, |it| cuts.brief(it))))
        }
        Action::Questions(questions) => {
            format!("answer: {}", cuts.list(questions.iter().map(|q| cuts.brief(&q.question))))
        }
        Action::McpTool(call) => {
            let name = call.name.as_deref().map_or("an unnamed tool".into(), |name| cuts.brief(name));
            format!(
                "call {name} on the MCP server {}: {}",
                cuts.brief(&call.server),
                cuts.brief(&call.arguments.to_string())
            )
        }
        Action::Elicitation(asked) => {
            let visit = asked.url.as_ref().map(|url| format!(" at {}", cuts.brief(url))).unwrap_or_default();
            format!("answer the MCP server {}{visit}: {}", cuts.brief(&asked.server), cuts.brief(&asked.message))
        }
        Action::HostTool(call) => {
            format!("call {}: {}", cuts.brief(&call.name), cuts.brief(&call.arguments.to_string()))
        }
        Action::Unknown => "an unknown request".into(),
    };
    match agent {
        Some(agent) => format!("[sub-agent {}] {asked}", cuts.brief(agent.name.as_ref().unwrap_or(&agent.thread_id))),
        None => asked,
    }
}

fn command_line(command: &Command, workspace: &Path, cuts: &Cuts) -> String {
    let gains_network = command.permissions.as_ref().is_some_and(|permissions| permissions.network);
    let mut notes = vec![String::from(match command.reach {
        Reach::Sandboxed => "in the sandbox",
        Reach::WritesAnywhere if gains_network => "may write anywhere",
        Reach::WritesAnywhere => "may write anywhere, no network",
        Reach::WritesAnywhereWithNetwork => "may write anywhere and use the network",
        Reach::Unsandboxed => "may run outside the sandbox",
    })];
    notes.extend(
        command
            .permissions
            .as_ref()
            .map(|permissions| format!("gains {}", cuts.list(grants(permissions, |it| cuts.brief(it))))),
    );
    match &command.cwd {
        Some(cwd) if cwd == workspace => {}
        Some(cwd) => notes.push(format!("in {}", cuts.brief(&cwd.to_string_lossy()))),
        None => notes.push("in an unknown folder".into()),
    }
    let lines = command.line.lines().count();
    if lines > 1 {
        notes.push(format!("{lines} lines"));
    }
    let line = if command.line.is_empty() { "an unknown command".into() } else { cuts.brief(&command.line) };
    format!("({}): {line}", notes.join("; "))
}

fn patch_line(patch: &Patch, workspace: &Path, cuts: &Cuts) -> String {
    let changes = match &patch.changes {
        Some(changes) => {
            // Files elsewhere come first, so that a long list can't bury them.
            let (inside, elsewhere): (Vec<_>, Vec<_>) = changes.iter().partition(|change| {
                let moves_out = matches!(&change.kind, ChangeKind::Rename(target) if !target.starts_with(workspace));
                change.path.starts_with(workspace) && !moves_out
            });
            let name = |path: &Path| cuts.brief(&path.strip_prefix(workspace).unwrap_or(path).to_string_lossy());
            cuts.list(elsewhere.into_iter().chain(inside).map(|change| change_line(change, name)))
        }
        None => "change unknown files".into(),
    };
    match &patch.grant_root {
        Some(root) => format!("write in {} from now on, and {changes}", cuts.brief(&root.to_string_lossy())),
        None => changes,
    }
}

fn change_line(change: &Change, name: impl Fn(&Path) -> String) -> String {
    let path = name(&change.path);
    match &change.kind {
        ChangeKind::Add => format!("add {path}"),
        ChangeKind::Delete => format!("delete {path}"),
        ChangeKind::Update => format!("edit {path}"),
        ChangeKind::Rename(target) => format!("move {path} to {}", name(target)),
        ChangeKind::Unknown => format!("change {path} in an unknown way"),
    }
}

/// Each permission, the widest first.
fn grants(permissions: &Permissions, show: impl Fn(&str) -> String) -> Vec<String> {
    let access = |verb: &str, path: &Path| format!("{verb} access to {}", show(&path.to_string_lossy()));
    let mut grants = Vec::from_iter(permissions.network.then(|| "the network".to_owned()));
    grants.extend(permissions.other.iter().map(|other| show(other)));
    grants.extend(permissions.write.iter().map(|path| access("write", path)));
    grants.extend(permissions.read.iter().map(|path| access("read", path)));
    grants
}

/// Everything, uncut. Text of many lines is set behind a bar, so that it can't pose as a heading or a prompt.
pub(super) fn details(action: &Action, reason: Option<&str>) -> String {
    let mut sections: Vec<(String, String)> = Vec::new();
    let mut add = |heading: &str, text: &str| sections.push((heading.into(), text.into()));
    if let Some(command) = action.command() {
        add("command", &command.line);
        command.cwd.iter().for_each(|cwd| add("folder", &cwd.to_string_lossy()));
        command.permissions.iter().for_each(|extra| add("permissions", &grants(extra, printable).join("\n")));
    }
    match action {
        Action::Command(_) | Action::Unknown => {}
        Action::Network(network) => add("host", &network.host),
        Action::Stdin(stdin) => {
            stdin.terminal.iter().for_each(|line| add("terminal", line));
            add("input", &stdin.text);
        }
        Action::Patch(patch) => {
            patch.grant_root.iter().for_each(|root| add("writable from now on", &root.to_string_lossy()));
            for change in patch.changes.iter().flatten() {
                add(&change_line(change, |path| path.to_string_lossy().into()), &change.diff);
            }
        }
        Action::Permissions(permissions) => add("permissions", &grants(permissions, printable).join("\n")),
        Action::Questions(questions) => {
            for question in questions {
                let options = question.options.iter().flatten().map(|o| format!("\n- {}: {}", o.label, o.description));
                add(&format!("question {}", question.id), &(question.question.clone() + &String::from_iter(options)));
            }
        }
        Action::McpTool(super::McpTool { arguments, .. }) | Action::HostTool(super::ToolCall { arguments, .. }) => {
            add("arguments", &format!("{arguments:#}"));
        }
        Action::Elicitation(asked) => {
            add("message", &asked.message);
            asked.url.iter().for_each(|url| add("page", url));
            asked.schema.iter().for_each(|schema| add("form", &format!("{schema:#}")));
        }
    }
    reason.iter().for_each(|reason| add("reason given", reason));
    let barred =
        |text: &str| String::from_iter(text.split_terminator('\n').map(|line| format!("\n  | {}", printable(line))));
    Vec::from_iter(sections.iter().map(|(heading, text)| format!("{}:{}", printable(heading), barred(text)))).join("\n")
}
