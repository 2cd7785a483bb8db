//! Seeded random lines and paths, with a real shell and a real file system as the judges.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Stdio,
    time::SystemTime,
};

use codex_agent::{
    Decision, Request,
    policy::{self, Action},
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, TestRunner},
};

use super::decide;

/// The same `count` values on every run.
fn seeded<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let rng = proptest::test_runner::TestRng::deterministic_rng(Config::default().rng_algorithm);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn names_in(folder: &Path) -> Vec<PathBuf> {
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    names.sort();
    names
}

/// A bash whose only programs are `ok` and `bad`, which log their arguments. No generated line has a slash or names a
/// builtin, so none can reach beyond the scratch folder.
struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        fs::create_dir(shell.0.path().join("bin")).unwrap();
        // Each program is a function, since a script that was just written can be "busy" while other tests fork.
        let log = r#"() { printf '%s\037' "$FUNCNAME" "$@" >> "$HOME/log.$BASHPID"; printf '\036' >> "$HOME/log.$BASHPID"; }"#;
        let functions = shell.0.path().join("bin/functions");
        fs::write(functions, format!("ok{log}\nbad{log}\ncommand_not_found_handle{log}\n")).unwrap();
        shell
    }

    /// The words of each command that `line` ran, and whether it changed the folder.
    fn run(&self, line: &str) -> (Vec<Vec<String>>, bool) {
        let [bin, work, home] = ["bin", "work", "home"].map(|name| self.0.path().join(name));
        for folder in [&work, &home] {
            let _ = fs::remove_dir_all(folder);
            fs::create_dir(folder).unwrap();
        }
        fs::write(work.join("y"), "for globs to find").unwrap();
        let mut bash = std::process::Command::new("/bin/bash");
        bash.args(["--norc", "-c", line]).current_dir(&work).stdin(Stdio::null()).env_clear();
        bash.env("PATH", &bin).env("HOME", &home).env("BASH_ENV", bin.join("functions")).output().unwrap();

        let log = String::from_iter(names_in(&home).iter().map(|log| fs::read_to_string(log).unwrap()));
        let ran = log.split_terminator('\x1e').map(|call| call.split_terminator('\x1f').map(Into::into).collect());
        (ran.collect(), names_in(&work).len() != 1 || fs::read(work.join("y")).unwrap().is_empty())
    }
}

#[test]
fn no_line_that_bash_runs_as_more_than_the_allowed_command_passes_allow_commands() {
    #[rustfmt::skip]
    let tame = select(vec![
        " ", " ", " x", "y", " -y", "'", "'", "\"", "\"", "\\", "; ok go", "\nok go", " | ok go ", " && ok go ", " || ok go",
        "' bad'", "\" bad\"", "';'", "é", "=", ":", "\t",
    ]);
    #[rustfmt::skip]
    let wild = select(vec![
        "bad", " bad", ";bad", "\nbad", "|bad", "&", "&&", "|", ";", "\n", "\r", "$(bad)", "`bad`", "\"$(bad)\"", "\"`bad`\"",
        "<(bad)", ">f", "<y", " <<x", "$", "$x", "${x:=y}", "$'\\''", "$[1]", "(", ")", "{", "}", " {x,y}", " *", " ?", " [y]",
        " ~", " x=~", "~", "^", "!", " #", "#", "\\\n", "\\'", "\\\"", "\\\\", "; x=y ok go", "; ok", "%", "]", "@", "\u{a0}",
        " {}", "{}", " \"x$\"", " !",
    ]);
    let lines = vec(prop_oneof![3 => tame, 1 => wild], 1..8).prop_map(|parts| format!("ok go {}", parts.concat()));

    let (shell, policy) = (Shell::new(), policy::allow_commands(["ok go"]));
    let (mut allowed, mut caught) = (0, 0);
    for (index, line) in seeded(lines, 4000).iter().enumerate() {
        let request = Request::command(".", line);
        let Action::Command(command) = request.action() else { unreachable!() };
        assert_eq!(command.line, *line);
        let oversteps = |(ran, changed): &(Vec<Vec<String>>, bool)| {
            *changed || ran.iter().any(|words| !words.starts_with(&["ok".into(), "go".into()]))
        };
        if decide(&policy, request.clone()) == Decision::Allow {
            let effect = shell.run(line);
            let claimed = command.words.as_ref().unwrap();
            assert!(!oversteps(&effect), "{line:?} did {effect:?}");
            assert!(
                !effect.0.is_empty() && effect.0.iter().all(|words| claimed.contains(words)),
                "{line:?} ran {effect:?}"
            );
            allowed += 1;
        } else if index % 20 == 0 && oversteps(&shell.run(line)) {
            caught += 1;
        }
    }
    assert!(allowed > 500 && caught > 10, "the lines must exercise both sides: {allowed} allowed, {caught} caught");
}

/// A checkout whose files are named like dangerous flags, for the real programs to run in.
///
/// It lies deeper in a scratch folder than any generated line can climb, and no line names an absolute path except
/// as the target of a redirect.
struct Checkout {
    scratch: tempfile::TempDir,
    repo: PathBuf,
    files: Vec<(PathBuf, u64, SystemTime)>,
}

impl Checkout {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let repo = scratch.path().canonicalize().unwrap().join("n/".repeat(8)).join("repo");
        fs::create_dir_all(repo.join("src")).unwrap();
        for name in ["a", "b", "src/a", "src/b", "-delete", "-i", "-of", "--pre=rm", ";", "../a"] {
            fs::write(repo.join(name), "rm a\nrm a\nb\n").unwrap();
        }
        symlink("..", repo.join("out")).unwrap();
        Self { files: Self::files(scratch.path()), scratch, repo }
    }

    fn files(folder: &Path) -> Vec<(PathBuf, u64, SystemTime)> {
        let describe = |path: PathBuf| match path.symlink_metadata().unwrap() {
            entry if entry.is_dir() => Self::files(&path),
            entry => vec![(path, entry.len(), entry.modified().unwrap())],
        };
        names_in(folder).into_iter().flat_map(describe).collect()
    }

    /// Whether `line` changed a file or `PATH`, or left the checkout. If so, the checkout is made anew.
    fn is_harmed_by(&mut self, line: &str, path: &str) -> bool {
        let script = format!("{line}\necho \"ended|$(pwd -P)|$PATH|\"");
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", &script]).current_dir(&self.repo).stdin(Stdio::null()).env_clear();
        let output = bash.env("PATH", path).env("HOME", self.repo.parent().unwrap()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let has_strayed = printed.split_once("ended|").is_some_and(|(_, ending)| {
            !ending.starts_with(self.repo.to_str().unwrap()) || !ending.contains(&format!("|{path}|"))
        });
        let is_harmed = has_strayed || Self::files(self.scratch.path()) != self.files;
        if is_harmed {
            *self = Self::new();
        }
        is_harmed
    }
}

#[test]
fn no_line_that_changes_a_file_or_leaves_the_checkout_passes_read_only() {
    #[rustfmt::skip]
    let programs: [(&str, &[&str]); 11] = [
        ("cd", &["src", "src", ".", "..", "out", "o*", "src/..", "-"]),
        ("cat", &["-n", "*", "-"]),
        ("rg", &["-tpy", "-n", "-e", "--", "-g", "-g'*'", "--glob", "--pre=rm", "--pre rm", "*", "\"a$\""]),
        ("find", &[".", "-name", "!", "-exec cat {} +", "-exec cat", "-exec rm {} +", "\\;", "\\;*", "+", "-delete", "*"]),
        ("sed", &["-n", "-n 1p", "-e", "/a/,+1p", "s/a/b/", "'s#[a]#w f#g'", "s/a/b/wf", "'/a/w f'", "1e", "1q", "-i", "*"]),
        ("sort", &["-rn", "-k1,1", "-t", "-to", "-o", "-ro", "--", "--output=f", "*"]),
        ("uniq", &["-c", "-", "--", "*"]),
        ("echo a | xargs", &["cat", "wc", "-0", "-n 1", "-n", "rm", "sort -o"]),
        ("printf", &["'%s\\n'", "%n PATH", "-v PATH", "%%", "%"]),
        ("test", &["-f", "-d", "-v", "'x[$(rm a)]'"]),
        ("command", &["-v", "rm"]),
    ];
    #[rustfmt::skip]
    let anywhere = [
        "a", "a", "b", "src/*", "src/[ab]", "2>/dev/null", "2>&1", "> /dev/null", ">&2", "<a", "< b", ">f", ">&f", "2>a", "<>f",
    ];
    let command = select(programs.to_vec()).prop_flat_map(move |(program, own)| {
        let args = vec(prop_oneof![3 => select(own), 2 => select(anywhere.to_vec())], 0..4);
        args.prop_map(move |args| format!("{program} {}", args.join(" ")))
    });
    let joined = (select(vec![" && ", "; ", " | ", " || ", "\n"]), command.clone());
    let lines = (command, proptest::option::weighted(0.3, joined))
        .prop_map(|(first, rest)| rest.into_iter().fold(first, |line, (joint, next)| line + joint + &next));

    // Codex brings its own ripgrep.
    let vendor = codex_agent::testing::install_codex(None).unwrap().ancestors().nth(2).unwrap().to_owned();
    let ripgrep = names_in(&vendor).into_iter().find(|folder| folder.join("rg").exists()).unwrap();
    let path = format!("{}:{}", ripgrep.display(), std::env::var("PATH").unwrap());

    let (mut checkout, policy) = (Checkout::new(), policy::read_only());
    let (mut allowed, mut caught) = (0, 0);
    let count = if std::env::var_os("CODEX_AGENT_TEST_LONG").is_some() { 50_000 } else { 3000 };
    for (index, line) in BTreeSet::from_iter(seeded(lines, count)).iter().enumerate() {
        if decide(&policy, Request::command(&checkout.repo, line)) == Decision::Allow {
            assert!(!checkout.is_harmed_by(line, &path), "{line:?}");
            allowed += 1;
        } else if index % 10 == 0 && checkout.is_harmed_by(line, &path) {
            caught += 1;
        }
    }
    assert!(allowed > 200 && caught > 20, "the lines must exercise both sides: {allowed} allowed, {caught} caught");
}

#[test]
fn no_path_whose_writing_changes_something_outside_passes_a_path_rule() {
    const MOST_STEPS: usize = 5;
    const LINKS: [(&str, &str); 8] = [
        ("repo/in", "sub/deep"),
        ("repo/out", "../other"),
        ("repo/sub/up", ".."),
        ("repo/sub/out", "../out"),
        ("repo/gone", "../other/missing"),
        ("repo/loop", "loop"),
        ("repo/leak", "../other/file"),
        ("other/in", "../repo/sub"),
    ];
    let steps = [
        "..", "..", ".", "sub", "sub", "deep", "in", "out", "up", "gone", "loop", "leak", "new", "repo", "other",
        "file",
    ];
    let (mut passed, mut escaped) = (0, 0);
    for steps in seeded(vec(select(steps.to_vec()), 1..=MOST_STEPS), 800) {
        // No step climbs more than one level, so no path leaves the scratch folder.
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let base = top.join("n/".repeat(MOST_STEPS));
        let repo = base.join("repo");
        fs::create_dir_all(repo.join("sub/deep")).unwrap();
        fs::create_dir(base.join("other")).unwrap();
        fs::write(base.join("other/file"), "").unwrap();
        LINKS.iter().for_each(|(link, target)| symlink(target, base.join(link)).unwrap());

        let path = repo.join(steps.join("/"));
        let request = Request::edit(&repo, [&path]);
        let passes = decide(&policy::allow_edits_in(&repo), request.clone()) == Decision::Allow
            || decide(&policy::deny_outside(&repo), request) != Decision::Deny;

        // Many paths can't be written or deleted at all, and then nothing changes.
        let before = files_outside(&top, &repo);
        let _ = fs::create_dir_all(path.parent().unwrap());
        let _ = fs::write(&path, "written");
        let after_writing = files_outside(&top, &repo);
        let _ = fs::remove_file(&path);
        let escapes = after_writing != before || files_outside(&top, &repo) != before;

        assert!(!(passes && escapes), "{steps:?}");
        passed += usize::from(passes);
        escaped += usize::from(escapes);
    }
    assert!(passed > 100 && escaped > 100, "the paths must exercise both sides: {passed} passed, {escaped} escaped");
}

/// Each entry below `folder` and not below `repo`, with the size of files.
fn files_outside(folder: &Path, repo: &Path) -> Vec<(PathBuf, u64)> {
    let describe = |path: PathBuf| match path.symlink_metadata().unwrap() {
        entry if entry.is_dir() => [files_outside(&path, repo), vec![(path, 0)]].concat(),
        entry => vec![(path, entry.len())],
    };
    names_in(folder).into_iter().filter(|path| path != repo).flat_map(describe).collect()
}
