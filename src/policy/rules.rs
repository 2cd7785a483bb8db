//! The ready-made rules.

use std::path::Path;

use super::{
    Action, Category, Command,
    Decision::{self, Abstain, Allow, Ask, Deny},
    Kind, Patch, Permissions, Request, Rule,
    paths::{Folder, is_hard_linked},
    shell,
    summary::{brief, brief_path},
};

/// Why a rule holds, or why it doesn't.
type Finding<T = String> = Result<T, String>;

const REMOTE: &str = "paths on another machine can't be checked";
const UNKNOWN_FILES: &str = "the files of the patch are unknown";

/// Allows everything that asks for approval, wherever it reaches. Abstains on questions, having no answer to give.
pub fn allow_all() -> Rule {
    Rule::check("allow_all", |request| match request.is_question() {
        true => (Abstain, "a question needs an answer".into()),
        false => (Allow, "everything is allowed".into()),
    })
}

/// Denies everything, host tools included.
pub fn deny_all() -> Rule {
    Rule::check("deny_all", |_| (Deny, "everything is denied".into()))
}

/// Parks everything, host tools included, until somebody calls `answer` on the run's handle or the session.
pub fn ask() -> Rule {
    Rule::check("ask", |_| (Ask, "it is for a person to decide".into()))
}

/// Allows commands that only read or search, abstains on host tools, and denies the rest.
///
/// Every part of the line must be on a list: `cat`, `head`, `ls`, `grep` and the like, and `rg`, `find`, `sed` and `sort`
/// with harmless flags. It may have globs and `2>/dev/null`, and begin with `cd`, but must stay in the session's folder.
/// Git is not on the list, because a repository's configuration can make it run programs. This limits writing, not what
/// is read. The [guide](crate::guide::policies) has the whole list.
pub fn read_only() -> Rule {
    Rule::check_on_disk("read_only", |request| match request.kind() {
        Kind::HostTool => (Abstain, "a host tool is granted by registering it".into()),
        _ => allow_or(Deny, in_categories(request, &[Category::Read, Category::Search])),
    })
}

/// Allows requests of these [categories](Request::category), and abstains on the rest.
///
/// `Execute` is any command at all, and `Edit` any patch, anywhere. A command that also asks for the network needs
/// `Network` too. No category grants permissions on files.
pub fn allow_categories(categories: impl IntoIterator<Item = Category>) -> Rule {
    let categories = Vec::from_iter(categories);
    Rule::check_on_disk("allow_categories", move |request| allow_or(Abstain, in_categories(request, &categories)))
}

fn in_categories(request: &Request, allowed: &[Category]) -> Finding {
    let needs = |category: Category| match allowed.contains(&category) {
        true => Ok(format!("the category {category:?} is allowed")),
        false => Err(format!("the category {category:?} is not allowed")),
    };
    if let Some(extra) = request.action().command().and_then(|command| command.permissions.as_ref()) {
        if !extra.is_network_only() {
            return Err("it asks for permissions on files".into());
        }
        needs(Category::Network)?;
    }
    match request.category().ok_or("it is in no category")? {
        Category::Read | Category::Search if allowed.contains(&Category::Execute) => needs(Category::Execute),
        category @ (Category::Read | Category::Search) => {
            let cwd = bare_command(request)?.1;
            if let Some(folder) = request.reading().and_then(|reading| reading.folder) {
                in_workspace(request, &cwd.join(folder))?;
            }
            needs(category)
        }
        category => needs(category),
    }
}

/// Allows commands that start with the words of one of `commands`, and abstains on the rest.
///
/// `"cargo test"` matches `cargo test --lib`, but neither `cargo testx` nor `./cargo test`. The line must be
/// [plain](super::Command::words), every part of a chain or pipe must match, it must run in the session's folder or below,
/// and it must ask for no permissions. An entry that is not itself one plain command matches nothing.
///
/// Any further arguments pass, and an allowed command may [write outside the workspace](super::Reach). To allow
/// `cargo test` is to allow all that the checkout's tests do.
pub fn allow_commands(commands: impl IntoIterator<Item = impl AsRef<str>>) -> Rule {
    let (mut prefixes, mut unusable) = (Vec::new(), String::new());
    for entry in commands {
        match shell::plain_words(entry.as_ref()) {
            Some(mut parts) if parts.len() == 1 => prefixes.append(&mut parts),
            _ => {
                let entry = brief(entry.as_ref());
                tracing::warn!(entry, "an entry of allow_commands is not one plain command, and matches nothing");
                unusable += &format!(" (the entry `{entry}` is not one plain command, and matches nothing)");
            }
        }
    }
    Rule::check_on_disk("allow_commands", move |request| {
        allow_or(Abstain, all_listed(request, &prefixes).map_err(|reason| reason + &unusable))
    })
}

fn all_listed(request: &Request, prefixes: &[Vec<String>]) -> Finding {
    let mut matched = Vec::new();
    for words in bare_command(request)?.0.words.as_ref().ok_or("it is not a plain command")? {
        let prefix = prefixes.iter().find(|prefix| words.starts_with(prefix));
        let prefix = prefix.ok_or_else(|| format!("`{}` is not on the list", brief(&words.join(" "))))?;
        let quoted = format!("`{}`", brief(&prefix.join(" ")));
        if !matched.contains(&quoted) {
            matched.push(quoted);
        }
    }
    Ok(format!("it matches {}", matched.join(" and ")))
}

/// The command and its folder, if the request is for nothing more than a command in the session's folder.
fn bare_command(request: &Request) -> Finding<(&Command, &Path)> {
    let Action::Command(command) = request.action() else { return Err("it is not a command".into()) };
    if command.permissions.is_some() {
        return Err("it asks for permissions as well".into());
    }
    let cwd = command.cwd.as_ref().ok_or("its folder is unknown")?;
    in_workspace(request, cwd).map(|()| (command, cwd.as_path()))
}

/// The same words can run other code in another folder.
fn in_workspace(request: &Request, cwd: &Path) -> Finding<()> {
    if cwd != request.workspace() && (request.is_remote() || !Folder::new(request.workspace()).contains(cwd)) {
        return Err(format!("it runs in {}, which is not known to be in the session's folder", brief_path(cwd)));
    }
    Ok(())
}

/// Denies commands and terminal input that mention one of `commands`, and abstains on the rest.
///
/// An entry's words are looked for in order anywhere in each part of the line, in any letter case, so `"git push"`
/// also catches `sudo /usr/bin/git -C x push` and `echo git push`. This stops accidents and is no boundary: a script
/// can do the same under another name, and commands that need no approval never come here.
pub fn deny_commands(commands: impl IntoIterator<Item = impl AsRef<str>>) -> Rule {
    let words_of = |line: &str| shell::loose_words(&line.to_lowercase());
    let entries: Vec<_> =
        commands.into_iter().map(|entry| words_of(entry.as_ref()).concat()).filter(|entry| !entry.is_empty()).collect();
    Rule::check("deny_commands", move |request| {
        let Some((line, _)) = line_and_cwd(request) else { return (Abstain, "it is not a command".into()) };
        let parts = words_of(line);
        match entries.iter().find(|entry| parts.iter().any(|words| mentions(words, entry))) {
            Some(entry) => (Deny, format!("it mentions `{}`", brief(&entry.join(" ")))),
            None => (Abstain, "it mentions nothing on the list".into()),
        }
    })
}

fn mentions(words: &[String], entry: &[String]) -> bool {
    let Some((program, args)) = entry.split_first() else { return false };
    let mut words = words.iter();
    words.any(|word| Path::new(word).ends_with(program)) && args.iter().all(|arg| words.any(|word| word == arg))
}

fn line_and_cwd(request: &Request) -> Option<(&str, Option<&Path>)> {
    match request.action() {
        Action::Stdin(stdin) => Some((&stdin.text, stdin.cwd.as_deref())),
        _ => request.action().command().map(|command| (command.line.as_str(), command.cwd.as_deref())),
    }
}

/// Allows patches whose files are all in `folder`, and abstains on the rest.
///
/// Paths are judged after `..` and symbolic links, the targets of renames too. It abstains on `.git`, `.codex` and
/// `.agents`, where an edit can run code later, on files with hard links, and in a remote session.
pub fn allow_edits_in(folder: impl AsRef<Path>) -> Rule {
    let name = brief_path(folder.as_ref());
    let folder = Folder::new(folder.as_ref());
    Rule::check_on_disk("allow_edits_in", move |request| {
        let Action::Patch(patch) = request.action() else { return (Abstain, "it is not a patch".into()) };
        let finding = patch_inside(request, patch, &folder).and_then(|paths| {
            match paths.into_iter().find(|path| folder.protects(path) || is_hard_linked(path)) {
                Some(path) => Err(format!("{} is protected or has hard links", brief_path(path))),
                None => Ok(format!("every file is in {name}")),
            }
        });
        allow_or(Abstain, finding)
    })
}

/// Denies what points outside `folder`, and abstains on the rest. It never allows.
///
/// It judges a patch's files, the paths of permissions, a command's folder, and those of its arguments that lead
/// outside when read as paths. What can't be judged is denied: a patch whose files are unknown, a glob in a
/// permission, any path in a remote session. For commands this is no boundary, since a program can open any path.
pub fn deny_outside(folder: impl AsRef<Path>) -> Rule {
    let folder = Folder::new(folder.as_ref());
    Rule::check_on_disk("deny_outside", move |request| {
        let finding = match request.action() {
            Action::Patch(patch) => patch_inside(request, patch, &folder).map(drop),
            Action::Permissions(permissions) => permissions_inside(request, permissions, &folder),
            _ => command_inside(request, &folder),
        };
        finding.map_or_else(|reason| (Deny, reason), |()| (Abstain, "it names no path outside".into()))
    })
}

fn inside(request: &Request, path: &Path, is_inside: impl Fn(&Path) -> bool) -> Finding<()> {
    if request.is_remote() {
        return Err(REMOTE.into());
    }
    is_inside(path).then_some(()).ok_or_else(|| format!("{} is outside, or can't be resolved", brief_path(path)))
}

fn patch_inside<'a>(request: &Request, patch: &'a Patch, folder: &Folder) -> Finding<Vec<&'a Path>> {
    let paths = patch.paths().ok_or(UNKNOWN_FILES)?;
    paths.iter().try_for_each(|path| inside(request, path, |path| folder.contains_file(path)))?;
    Ok(paths)
}

fn permissions_inside(request: &Request, permissions: &Permissions, folder: &Folder) -> Finding<()> {
    if let Some(other) = permissions.other.first() {
        return Err(format!("the permission {} can't be judged", brief(other)));
    }
    let mut paths = permissions.read.iter().chain(&permissions.write);
    paths.try_for_each(|path| inside(request, path, |path| folder.contains(path)))
}

fn command_inside(request: &Request, folder: &Folder) -> Finding<()> {
    let Some((line, cwd)) = line_and_cwd(request) else { return Ok(()) };
    if let Some(permissions) = request.action().command().and_then(|command| command.permissions.as_ref()) {
        permissions_inside(request, permissions, folder)?;
    }
    let mut cwd = cwd.ok_or("its folder is unknown")?.to_owned();
    inside(request, &cwd, |path| folder.contains(path))?;
    for part in shell::parse(line).unwrap_or_else(|| shell::loose_parts(line)) {
        if matches!(part.words.as_slice(), [only] if only.text == "cd") {
            return Err("`cd` alone goes to the home folder".into());
        }
        if let Some(glob) = part.words.iter().find(|word| word.is_glob && word.text.split('/').any(may_match_parent)) {
            return Err(format!("{} may match `..`", brief(&glob.text)));
        }
        let arguments = part.words.iter().skip(1).map(|word| &word.text);
        for path in arguments.chain(&part.inputs).filter_map(|word| as_path(word)) {
            if ["~", "$HOME", "${HOME"].iter().any(|home| path.starts_with(home)) {
                return Err(format!("{} is in the home folder", brief(path)));
            }
            inside(request, &cwd.join(path), |path| folder.contains(path))?;
        }
        cwd.extend(part.enters());
    }
    Ok(())
}

/// In dash, and in bash before 5.2, `.*` and `.?` match `..`.
fn may_match_parent(name: &str) -> bool {
    name.starts_with('.') && name.trim_start_matches('.').starts_with(['*', '?', '['])
}

/// The part of an argument that a program may take for a path: `x`, `--out=x`, `of=x` or `-ox`.
fn as_path(word: &str) -> Option<&str> {
    const LONGEST_NAME: usize = 255;
    let path = match word.split_once('=') {
        Some((name, value)) if !name.contains('/') => value,
        _ if word.starts_with('-') => word.trim_start_matches(|c: char| c == '-' || c.is_ascii_alphanumeric()),
        _ => word,
    };
    let is_prose = path.split('/').any(|name| name.len() > LONGEST_NAME);
    (!is_prose && !matches!(path, "/dev/null" | "/dev/stdin" | "/dev/stdout" | "/dev/stderr")).then_some(path)
}

fn allow_or(otherwise: Decision, finding: Finding) -> (Decision, String) {
    finding.map_or_else(|reason| (otherwise, reason), |reason| (Allow, reason))
}
