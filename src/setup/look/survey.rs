//! Reads the file system that Codex runs on: directly if it is this machine's, else by a script.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use super::{credentials::SIGNS_OF_A_LOGIN, records, run_script};
use crate::{
    Result,
    setup::{Codex, codex::System, unblock},
};

/// Its first argument is a pattern for logins. Each other is a [`Question`]'s name, a colon and a path.
const SCRIPT: &str = r#"
say() { printf '%s=%s\0' "$1" "$2"; }
signs=$1
shift
for question; do
    path=${question#*:}
    [ -e "$path" ] || continue
    case $question in
    Secret:*) [ ! -f "$path" ] || [ -r "$path" ] || continue ;;
    Login:*) grep -Eiqs "$signs" "$path" || continue ;;
    esac
    say path "$path"
    say physical "$(readlink -f "$path")"
    case $question in Physical:*) continue ;; esac
    for entry in "$path"/* "$path"/.[!.]* "$path"/..?*; do
        [ -e "$entry" ] || continue
        say entry "${entry##*/}"
        [ ! -L "$entry" ] || say target "$(readlink -f "$entry")"
    done
done
"#;

/// No settings file is nearly this long, nor the first line of a stored thread.
const LONGEST_READ: u64 = 16 << 20;

/// What is asked about a path. One that is asked about twice has the later answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Question {
    /// The physical path, if it is a file that shows a sign of a login.
    Login,
    /// The physical path.
    Physical,
    /// The physical path and a folder's entries, unless it is a file that the user can't read anyway.
    Secret,
    /// The physical path, and a folder's entries.
    Entries,
}

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) physical: PathBuf,
    /// A folder's entries by name, each with its target if it is a link.
    pub(super) entries: BTreeMap<String, Option<PathBuf>>,
}

/// The answers for those of the paths that exist. A remote Windows has no shell for the script, and gives none.
pub(super) async fn survey(
    codex: &dyn Codex,
    questions: Vec<(PathBuf, Question)>,
) -> Result<FxHashMap<PathBuf, Answer>> {
    let mut answers = FxHashMap::default();
    if questions.is_empty() || (codex.is_remote() && codex.system() == System::Windows) {
        return Ok(answers);
    } else if !codex.is_remote() {
        let answered = |(path, question): (PathBuf, _)| answer_here(&path, question).map(|answer| (path, answer));
        return unblock(move || Ok(questions.into_iter().filter_map(answered).collect())).await;
    }
    let signs = format!("^({})$", SIGNS_OF_A_LOGIN.join("|").replace('*', ".*"));
    let questions = questions.iter().map(|(path, question)| format!("{question:?}:{}", path.display()));
    let reply = run_script(codex, "find-files", SCRIPT, [signs].into_iter().chain(questions)).await?;
    let (mut path, mut entry) = ("", "");
    for (name, value) in records(&reply)? {
        if name == "path" {
            path = value;
        }
        let answer: &mut Answer = answers.entry(path.into()).or_default();
        match name {
            "physical" => answer.physical = value.into(),
            "entry" => {
                entry = value;
                answer.entries.insert(entry.into(), None);
            }
            "target" => _ = answer.entries.insert(entry.into(), Some(value.into())),
            _ => {}
        }
    }
    Ok(answers)
}

fn answer_here(path: &Path, question: Question) -> Option<Answer> {
    let is_file = fs::metadata(path).ok()?.is_file();
    match question {
        Question::Login if !is_file || !shows_a_login(path) => return None,
        Question::Secret if is_file && File::open(path).is_err() => return None,
        _ => {}
    }
    let mut answer = Answer { physical: dunce::canonicalize(path).ok()?, ..Answer::default() };
    if question != Question::Physical {
        answer.entries.extend(fs::read_dir(path).into_iter().flatten().filter_map(|entry| {
            let entry = entry.ok()?;
            let target = entry.file_type().ok()?.is_symlink().then(|| dunce::canonicalize(entry.path()));
            Some((entry.file_name().into_string().ok()?, target.transpose().ok()?))
        }));
    }
    Some(answer)
}

fn shows_a_login(file: &Path) -> bool {
    let mut bytes = Vec::new();
    _ = File::open(file).and_then(|file| file.take(LONGEST_READ).read_to_end(&mut bytes));
    let signs: Vec<_> = SIGNS_OF_A_LOGIN.iter().map(|sign| WildMatch::new_case_insensitive(sign)).collect();
    String::from_utf8_lossy(&bytes).lines().any(|line| signs.iter().any(|sign| sign.matches(line)))
}

/// The first line of a file, if it can be read.
pub(in crate::setup) async fn first_line(codex: &dyn Codex, file: PathBuf) -> Result<Option<String>> {
    if !codex.is_remote() {
        let lines = move || Some(BufReader::new(File::open(file).ok()?.take(LONGEST_READ)).lines());
        unblock(move || Ok(lines().and_then(|mut lines| lines.next()?.ok()))).await
    } else if codex.system() == System::Windows {
        Ok(None)
    } else {
        let reply = run_script(codex, "find-first-line", r#"head -n 1 "$1""#, [file.display().to_string()]).await?;
        Ok((reply.exit_code == 0).then_some(reply.stdout))
    }
}
