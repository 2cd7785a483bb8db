//! The rules, on requests made by hand. No Codex runs here.

#[cfg(target_os = "linux")]
mod generated;

use std::{fs, path::Path, sync::Arc, time::Duration};

use codex_agent::{
    Decision::{self, Abstain, Allow, AllowForSession, Ask, Cancel, Deny},
    ErrorKind, Policy, Request,
    policy::{self, Action, Category, Kind, Rule},
};
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

fn decide(policy: &impl Policy, request: Request) -> Decision {
    policy.decide(request).now_or_never().expect("the rule decides at once")
}

fn always(decision: Decision) -> Rule {
    policy::from_fn(move |_| std::future::ready(decision.clone()))
}

/// A request for `line` in `repo`, with more members.
fn command_with(repo: &Path, line: &str, more: Value) -> Request {
    let mut params = json!({ "command": format!("/bin/bash -lc '{line}'"), "cwd": repo });
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Request::from_wire(repo, "item/commandExecution/requestApproval", params).unwrap()
}

fn permissions(repo: &Path, asked: Value) -> Request {
    Request::from_wire(repo, "item/permissions/requestApproval", json!({ "cwd": repo, "permissions": asked })).unwrap()
}

fn question() -> Request {
    let questions = json!([{ "id": "q", "header": "", "question": "Which?" }]);
    Request::from_wire(".", "item/tool/requestUserInput", json!({ "questions": questions })).unwrap()
}

#[track_caller]
fn assert_lines(policy: &Rule, expected: &Decision, lines: &[&str]) {
    for line in lines {
        assert_eq!(decide(policy, Request::command(".", line)), *expected, "{line:?}");
    }
}

#[test]
fn allow_commands_matches_whole_words_in_every_part_of_a_plain_line() {
    let policy = policy::allow_commands(["cargo test", "tail"]);
    assert_lines(
        &policy,
        &Allow,
        &["cargo test", "cargo  'test' --lib \"a b\"", "cargo test | tail -5", "tail 'a; rm x'"],
    );
    #[rustfmt::skip]
    assert_lines(&policy, &Abstain, &[
        "", "cargo", "cargo testx", "./cargo test", "'cargo test'", "cargo test; rm x", "cargo test\nrm x",
        "cargo test & tail", "cargo test > f", "cargo test $(rm x)", "RUSTC=x cargo test", "tail *", "sh -c 'cargo test'",
    ]);
}

#[test]
fn an_entry_that_is_not_one_plain_command_matches_nothing_and_the_reason_says_so() {
    let policy = policy::allow_commands(["", "ls *", "ls; pwd"]);
    let ruling = policy.ruling(Request::command(".", "ls")).now_or_never().unwrap();
    assert_eq!(ruling.decision, Abstain);
    assert!(ruling.reason.unwrap().contains("the entry `ls *` is not one plain command"));
}

#[test]
fn a_command_rule_grants_nothing_but_a_command_in_the_sessions_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let repo = &scratch.path().join("repo");
    fs::create_dir_all(repo.join("sub")).unwrap();
    let riders = [
        json!({ "cwd": scratch.path() }),
        json!({ "cwd": null }),
        json!({ "additionalPermissions": { "network": { "enabled": true } } }),
        json!({ "additionalPermissions": { "fileSystem": { "write": [repo] } } }),
        json!({ "additionalPermissions": { "camera": true } }),
        json!({ "networkApprovalContext": { "host": "example.com", "protocol": "https" } }),
        json!({ "kind": "writeStdin" }),
        json!({ "kind": "inventedLater" }),
        json!({ "command": "./bash -lc ls" }),
        json!({ "environmentId": "elsewhere", "cwd": repo.join("sub") }),
    ];
    for policy in [policy::allow_commands(["ls"]), policy::read_only(), policy::allow_categories([Category::Search])] {
        assert_eq!(decide(&policy, command_with(repo, "ls", json!({ "cwd": repo.join("sub") }))), Allow);
        for rider in &riders {
            assert!(!decide(&policy, command_with(repo, "ls", rider.clone())).grants(), "{rider}");
        }
    }
}

#[test]
fn read_only_allows_what_models_run_to_read_a_repository() {
    #[rustfmt::skip]
    let lines = [
        "cat a b", "nl -ba a | sed -n '10,20p;40,$p'", "rg -n --glob='*.rs' 'fn \\w+' src | head -20", "pwd && ls -la",
        "find . -type f -name '*.rs' -mtime -1", "rg -tpy x", "rg --files -g'*.rs' -g !target", "rg -n \"^use .*;$\" src",
        "rg -n -- '--flag' src", "rg -n x src/*.rs", "cd src && ls", "cd src; cat lib.rs", "ls a 2>/dev/null || true",
        "grep -rn x --include=*.py . 2>&1 | head", "cat a > /dev/null", "wc -l < a", "wc -l *.md src/*/mod.rs",
        "find . -type f | sed 's#^./##' | sort | head", "cut -d: -f1 a | sort -t, -k2,2nr | uniq -c",
        "sed -n '/^fn [a-z_]*(/,/^}/p' a", "sed -n -e 1,5p -e '9,+3p' a", "sed 20q a", "find . ! -path './.git/*'",
        "find . \\( -name a -o -name b \\) -exec grep -n x {} +", "find . -print0 | xargs -0 wc -l",
        "test -f a && cat a", "[ -d src ] && ls src", "printf '\\n%s\\n' '--- a'; cat a", "tree -L 2 -I target",
        "diff -u a b", "file a", "jq .scripts package.json", "command -v rg", "which cargo", "sha256sum a",
    ];
    let policy = policy::read_only();
    let denied = Vec::from_iter(lines.iter().filter(|line| decide(&policy, Request::command(".", line)) != Allow));
    assert!(denied.is_empty(), "{} of {} were denied: {denied:#?}", denied.len(), lines.len());
}

#[test]
fn read_only_allows_nothing_that_writes_or_runs() {
    let policy = policy::read_only();
    #[rustfmt::skip]
    assert_lines(&policy, &Deny, &[
        // Codex labels each of these a read or a search.
        "find . -name '*.tmp' -delete", "find . -fprint f", "find . | xargs rm", "rg -l x | xargs rm -f", "cat a | tee f",
        "rg x | tee f", "ls | tee f", "echo hi | tee f && cat f", "cat a | sort -o f", "sort -o f f && cat f",
        "cat a | uniq - f", "cat a | awk '{print > \"f\"}'", "awk '{print > \"f\"}' a", "find . -exec rm '{}' ';'",
        // These run other programs, or can be made to.
        "rg --pre sh x", "rg --pre=sh x", "rg -e -- --pre=sh", "rg --hostname-bin=x y", "rg -nz x", "rg x *", "git diff",
        "git status", "sed -n '1e id' a", "sed -n 'w p' a", "sed -n 1p -i a", "./cat a", "cat a > b", "rg -ztpy x",
        "rg --glob -- --pre=sh", "rg x -g*", "sort --compress-program=sh a", "ls | xargs rg x", "xargs -I cat cat",
        "sed s/a/b/e a", "file -z a", "diff -l a b", "command rm a", "c?t a", "ls; cd src && make",
        // These write, some of them only with BSD's programs.
        "sort -ro f a", "sort --out=f a", "uniq a -c", "uniq src/*", "tree -Lo 2 f", "sed 's/a/b/w f' a",
        "sed 's/[/]/;s/w f/p/' a", "sed s/a*/b/ a", "find . -exec cat {} + -delete", "find . -exec cat \\;* -delete \\;",
        // The shell itself would write, connect, assign or evaluate.
        "ls >/dev/nullx", "ls >&f", "ls 2>&1f", "ls <>f", "ls &>/dev/null rm a", "cat </dev/tcp/localhost/1", "cat <*",
        "printf %n PATH", "printf -v PATH .", "printf '\\045n' PATH", "test -v 'a[$(rm a)]'", "[ * ]", "test -f *",
    ]);
    assert_eq!(decide(&policy, Request::edit(".", ["a"])), Deny);
    assert_eq!(decide(&policy, question()), Deny);
    assert_eq!(decide(&policy, Request::tool_call("lookup", json!({}))), Abstain);
}

#[cfg(unix)]
#[test]
fn a_read_may_begin_with_a_cd_that_stays_in_the_sessions_folder_and_no_other_rule_is_widened() {
    let scratch = tempfile::tempdir().unwrap();
    let repo = &scratch.path().join("repo");
    fs::create_dir_all(repo.join("sub")).unwrap();
    std::os::unix::fs::symlink(scratch.path(), repo.join("sub/out")).unwrap();
    let of = |policy: &Rule, line: &str| decide(policy, Request::command(repo, line));

    for policy in [policy::read_only(), policy::allow_categories([Category::Search])] {
        for line in ["cd sub && ls", &format!("cd '{}' && ls", repo.display())] {
            assert_eq!(of(&policy, line), Allow, "{line}");
        }
        for target in ["", "-", "..", "/", "sub/out", "sub/out/..", "s*/out", "-P sub", "sub out", "sub && cd out"] {
            assert!(!of(&policy, &format!("cd {target} && ls")).grants(), "{target}");
        }
        for rider in [json!({ "environmentId": "elsewhere" }), json!({ "kind": "inventedLater" })] {
            assert!(!decide(&policy, command_with(repo, "cd sub && ls 2>&1", rider)).grants());
        }
    }
    assert_eq!(Request::command(repo, "cd sub && make").category(), Some(Category::Execute));
    for line in ["cd sub && make", "make 2>/dev/null", "make sub/*"] {
        assert_eq!(of(&policy::allow_commands(["make"]), line), Abstain, "{line}");
    }
    for line in ["cd sub 2>/dev/null && ls out", "cd sub | cat ../a", "cd && ls", "cat <../a", "cat .*/a", "cat .[.]/a"]
    {
        assert_eq!(of(&policy::deny_outside(repo), line), Deny, "{line}");
    }
}

#[test]
fn categories_allow_their_own_work_and_never_permissions_on_files() {
    use Category::{Edit, Execute, Network, Read, Search, Tool};
    let repo = &std::env::current_dir().unwrap();
    let network = json!({ "network": { "enabled": true } });
    let files = json!({ "network": { "enabled": true }, "fileSystem": { "write": [repo] } });
    let all = [Read, Search, Edit, Execute, Network, Tool];
    let cases: [(Request, &[Category]); 6] = [
        (Request::command(repo, "cat a"), &[Read, Execute]),
        (Request::command(repo, "rg x | head"), &[Search, Execute]),
        (Request::command(repo, "make > log"), &[Execute]),
        (Request::edit(repo, ["a"]), &[Edit]),
        (permissions(repo, network.clone()), &[Network]),
        (Request::tool_call("lookup", json!({})), &[Tool]),
    ];
    for (request, granting) in cases {
        let granted = all.into_iter().filter(|&one| decide(&policy::allow_categories([one]), request.clone()) == Allow);
        assert_eq!(Vec::from_iter(granted), granting, "{}", request.summary());
    }
    let online = command_with(repo, "make", json!({ "additionalPermissions": network }));
    assert_eq!(decide(&policy::allow_categories([Execute]), online.clone()), Abstain);
    assert_eq!(decide(&policy::allow_categories([Network]), online.clone()), Abstain);
    assert_eq!(decide(&policy::allow_categories([Execute, Network]), online), Allow);
    for request in
        [command_with(repo, "make", json!({ "additionalPermissions": files })), permissions(repo, files), question()]
    {
        assert_eq!(decide(&policy::allow_categories(all), request), Abstain);
    }
}

#[test]
fn deny_commands_finds_a_command_behind_the_usual_disguises() {
    let policy = policy::deny_commands(["rm", "git push", ""]);
    #[rustfmt::skip]
    assert_lines(&policy, &Deny, &[
        "rm x", "/bin/rm x", "ls && r''m x >/dev/null", "\\rm x", "RM x", "echo $(rm x)", "bash -c 'rm x'",
        "ls | xargs rm", "X=1 git -C sub push -f",
    ]);
    assert_lines(&policy, &Abstain, &["rmdir x", "cargo fmt", "git status; echo push"]);
    let typed = json!({ "kind": "writeStdin", "command": "write_stdin --session-id 1 'rm x\n'" });
    assert_eq!(decide(&policy, command_with(Path::new("/"), "", typed)), Deny);
}

#[cfg(unix)]
#[test]
fn path_rules_judge_where_a_path_leads() {
    use std::os::unix::fs::symlink;
    let scratch = tempfile::tempdir().unwrap();
    let [repo, outside, alias] = ["my répo", "my répo2", "alias"].map(|name| scratch.path().join(name));
    for folder in [&repo.join(".git"), &repo.join("src/deep"), &outside] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(outside.join("file"), "").unwrap();
    fs::hard_link(outside.join("file"), repo.join("hard")).unwrap();
    symlink(&repo, &alias).unwrap();
    symlink(&outside, repo.join("out")).unwrap();
    symlink(outside.join("missing"), repo.join("dangling")).unwrap();
    symlink(repo.join("src"), outside.join("back")).unwrap();
    for (name, target) in [("loop", "loop"), ("meta", ".git"), (".codex", "src"), ("deep", "src/deep")] {
        symlink(target, repo.join(name)).unwrap();
    }

    let (allow, deny) = (policy::allow_edits_in(&alias), policy::deny_outside(&alias));
    let both = |files: &[&str]| [&allow, &deny].map(|policy| decide(policy, Request::edit(&repo, files)));
    for inside in ["a", "new/folder/a", "src/../a", "../alias/a", "deep/a", ".github/a"] {
        assert_eq!(both(&[inside]), [Allow, Abstain], "{inside}");
    }
    for out in [
        "../a",
        "../my répo2/a",
        "out/new/a",
        "out/../a",
        "dangling",
        "dangling/",
        "loop/a",
        "out/back",
        "deep/../../a",
        &"new/".repeat(2000),
        &("./".repeat(3000) + "a"),
    ] {
        assert_eq!(both(&["a", out]), [Abstain, Deny], "{out}");
    }
    let by_name = [".git/hooks/pre-commit", ".GIT/config", "src/.git", ".codex", ".codex/", ".codex/deep/config.toml"];
    for guarded in by_name.into_iter().chain(["meta/config", "deep/../meta/config", "hard"]) {
        assert_eq!(both(&[guarded]), [Abstain, Abstain], "{guarded}");
    }

    let only_new = policy::allow_edits_in(repo.join("new"));
    assert_eq!(decide(&only_new, Request::edit(&repo, ["new/a"])), Allow);
    symlink(&outside, repo.join("new")).unwrap();
    assert_eq!(decide(&only_new, Request::edit(&repo, ["new/a"])), Abstain, "the rule's folder must not move");
}

#[cfg(unix)]
#[test]
fn deny_outside_judges_a_commands_folder_arguments_and_permissions() {
    let scratch = tempfile::tempdir().unwrap();
    let repo = scratch.path();
    fs::create_dir(repo.join("sub")).unwrap();
    let policy = policy::deny_outside(repo);
    let prose = format!("git commit -m '{}'", "word ".repeat(100));
    for line in ["/usr/bin/make -j2", "cargo test 2>/dev/null", "cd sub && cat ../a", "git diff a..b", &prose] {
        assert_eq!(decide(&policy, Request::command(repo, line)), Abstain, "{line}");
    }
    for line in
        ["cat /etc/passwd", "echo x >../f", "cp a --target=/etc", "cc -o/etc/x", "cd .. && ls", "cat ~/a", "ls $HOME"]
    {
        assert_eq!(decide(&policy, Request::command(repo, line)), Deny, "{line}");
    }
    assert_eq!(decide(&policy, command_with(repo, "ls", json!({ "cwd": "/" }))), Deny);
    assert_eq!(decide(&policy, command_with(repo, "ls", json!({ "environmentId": "elsewhere" }))), Deny);

    let root = json!({ "access": "write", "path": { "type": "special", "value": { "kind": "root" } } });
    let asked =
        [(json!({ "write": [repo] }), Abstain), (json!({ "read": ["/"] }), Deny), (json!({ "entries": [root] }), Deny)];
    for (files, expected) in asked {
        let asked = json!({ "fileSystem": files });
        assert_eq!(decide(&policy, command_with(repo, "ls", json!({ "additionalPermissions": asked }))), expected);
        assert_eq!(decide(&policy, permissions(repo, asked)), expected);
    }
}

#[test]
fn a_patch_passes_no_path_rule_unless_all_its_paths_are_known_and_inside() {
    let scratch = tempfile::tempdir().unwrap();
    let (repo, file) = (scratch.path(), scratch.path().join("a").display().to_string());
    let moved = json!({ "type": "update", "unified_diff": "", "move_path": repo.with_file_name("b") });
    let added = json!({ "type": "add", "content": "" });
    let patches = [
        ("item/fileChange/requestApproval", json!({})),
        ("applyPatchApproval", json!({ "fileChanges": {} })),
        ("applyPatchApproval", json!({ "fileChanges": { &file: moved } })),
        ("applyPatchApproval", json!({ "fileChanges": { &file: { "type": "inventedLater" } } })),
        ("applyPatchApproval", json!({ "fileChanges": { "relative": added } })),
        ("applyPatchApproval", json!({ "fileChanges": { &file: added }, "grantRoot": repo.parent() })),
    ];
    for (method, params) in patches {
        let request = Request::from_wire(repo, method, params.clone()).unwrap();
        assert_eq!(decide(&policy::allow_edits_in(repo), request.clone()), Abstain, "{params}");
        assert_eq!(decide(&policy::deny_outside(repo), request), Deny, "{params}");
    }
}

#[test]
fn first_match_takes_the_first_opinion_and_all_of_the_strictest() {
    let cases: [(&[Decision], Decision, Decision); 7] = [
        (&[], Abstain, Abstain),
        (&[Abstain, Abstain], Abstain, Abstain),
        (&[Abstain, Allow], Allow, Allow),
        (&[Allow, Ask, Deny], Allow, Deny),
        (&[Allow, Cancel], Allow, Cancel),
        (&[Allow, Ask], Allow, Ask),
        (&[AllowForSession, Allow], AllowForSession, Allow),
    ];
    for (opinions, first, strictest) in cases {
        let policies = || opinions.iter().cloned().map(always);
        assert_eq!(decide(&policy::first_match(policies()), question()), first, "{opinions:?}");
        assert_eq!(decide(&policy::all_of(policies()), question()), strictest, "{opinions:?}");
    }
}

#[test]
fn a_ruling_names_the_rule_that_decided_through_any_nesting() {
    struct NoTools;
    impl Policy for NoTools {
        fn decide(&self, _: Request) -> BoxFuture<'_, Decision> {
            Box::pin(async { Deny })
        }
    }
    let shared: Arc<dyn Policy> = Arc::new(policy::allow_commands(["ls"]));
    let policy = policy::deny_commands(["rm"])
        .or(shared)
        .or(policy::for_kind(Kind::HostTool, NoTools))
        .or(policy::for_kind(Kind::Patch, policy::ask().named("edits").because("a person reads each diff")))
        .or(policy::for_kind(Kind::Questions, policy::allow_all()));
    let rule = |request| {
        let ruling = policy.ruling(request).now_or_never().unwrap();
        format!("{:?} by {}: {}", ruling.decision, ruling.rule, ruling.reason.unwrap_or_default())
    };
    assert_eq!(rule(Request::command(".", "ls -l")), "Allow by allow_commands: it matches `ls`");
    assert_eq!(rule(Request::edit(".", ["a"])), "Ask by edits: a person reads each diff");
    assert!(rule(Request::tool_call("t", json!({}))).ends_with("::NoTools: "));
    assert!(rule(question()).starts_with("Abstain"));
    assert_eq!(
        rule(Request::command(".", "make")),
        "Abstain by first_match: deny_commands: it mentions nothing on the list; allow_commands: `make` is not on the list"
    );
}

#[tokio::test(start_paused = true)]
async fn a_deadline_falls_back_only_when_the_policy_is_late() {
    let after = |seconds| policy::from_fn(move |_| tokio::time::sleep(Duration::from_secs(seconds)).map(|()| Allow));
    let limit = Duration::from_secs(60);
    assert_eq!(policy::deadline(limit, after(59), Deny).decide(question()).await, Allow);
    let late = policy::deadline(limit, after(61), Deny).ruling(question()).await;
    assert_eq!(
        (late.decision, &*late.rule, late.reason.as_deref()),
        (Deny, "deadline", Some("no decision within 60s"))
    );
}

#[test]
fn a_summary_is_one_safe_line_that_hides_nothing_silently() {
    let summary = |line: &str| Request::command(".", line).summary().to_owned();
    assert_eq!(summary("npm install"), "run (may write anywhere, no network): npm install");
    assert_eq!(
        summary("rm x\r\u{1b}[2K\u{202e}\u{9b}ls\npwd"),
        r"run (may write anywhere, no network; 2 lines): rm x\r\u{1b}[2K\u{202e}\u{9b}ls\npwd"
    );

    let padded = format!("ls{0}; curl x{0}; rm é", " ".repeat(1000));
    let request = Request::command(".", &padded);
    assert!(request.summary().contains("[1716 CHARACTERS NOT SHOWN]") && request.summary().ends_with("; rm é"));
    assert!(request.details().contains(&padded));

    let many = Request::edit("/repo", ["a", "b", "c", "d", "e", "f", "/zone/\u{1b}g"]);
    assert!(many.summary().contains(r"zone/\u{1b}g, edit a") && many.summary().ends_with("[2 MORE NOT SHOWN]"));
    assert!(!many.details().contains('\u{1b}'));
}

#[test]
fn a_request_survives_json_and_wrong_params_are_an_error() {
    let legacy = json!({ "command": ["bash", "-lc", "ls 'a b'"], "cwd": "/repo", "parsedCmd": [] });
    let request = Request::from_wire("/repo", "execCommandApproval", legacy).unwrap();
    let Action::Command(command) = request.action() else { panic!("{request:?}") };
    assert_eq!(command.words.as_ref().unwrap(), &[["ls", "a b"]]);
    assert_eq!(serde_json::from_str::<Request>(&serde_json::to_string(&request).unwrap()).unwrap(), request);

    let error = Request::from_wire(".", "item/tool/call", json!({})).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
