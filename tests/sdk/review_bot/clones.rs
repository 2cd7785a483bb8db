//! A clone that can't show the change is found before the model is asked anything.

use std::{path::Path, process::Stdio};

use codex_agent::{
    Client, Comparison, ErrorKind, Review, Transport,
    testing::{FakeCodex, RealCodex},
};

use super::{bot, change, commit, finds_nothing, parsed, report, shown};
use crate::changes::shell;

async fn files_in(checkout: &Path, base: &str) -> codex_agent::Result<Vec<String>> {
    let comparison = Comparison::with_base(checkout, base).await?;
    Ok(comparison.files().iter().map(|file| file.path.display().to_string()).collect())
}

/// The command that an error says to run.
fn remedy(error: &str) -> &str {
    error.split('`').find(|quoted| quoted.starts_with("git fetch")).expect(error)
}

/// The branch `topic` adds `new`, and `base` has moved on since.
async fn diverged() -> RealCodex {
    let real = change(finds_nothing(), "echo 1 > old", "git switch --create topic; echo 2 > new").await;
    commit(&real, "git switch base; echo 3 > old");
    shell(real.workspace(), "git switch topic; git config uploadpack.allowFilter true");
    real
}

#[tokio::test]
async fn github_s_default_checkout_fails_before_any_request_with_the_fetch_that_mends_it() {
    let real = diverged().await;
    let script = "git init; git remote add origin file://$PWD/../workspace
        git fetch --depth 1 origin +topic:refs/remotes/pull/1/merge; git checkout pull/1/merge";
    shell(real.outside(), script);
    let review = async || bot(&real).await.args(["../outside", "origin/base", "--json"]).output().await.unwrap();

    let failed = parsed(&review().await, 2);
    let error = failed["error"].as_str().unwrap();
    assert!(error.contains("fatal: bad revision") && real.requests().is_empty(), "{error}");
    shell(real.outside(), remedy(error));
    assert_eq!(parsed(&review().await, 0)["approve"], true);
    assert_eq!(shown(&real), "=== new (added)\n@@ -0,0 +1 @@\n   1 +2\n");
}

#[tokio::test]
async fn each_kind_of_incomplete_clone_is_mended_by_the_fetch_that_its_error_gives() {
    let real = diverged().await;
    commit(&real, "echo 4 > old");
    let id = shell(real.workspace(), "git rev-parse base");
    let cases = [
        ("--depth 1 --no-single-branch", "origin/base", "no merge base", &["new", "old"][..]),
        ("--depth 1", "HEAD~1", "bad revision", &["old"]),
        ("--depth 1", id.trim(), "bad revision", &["new", "old"]),
        ("--single-branch", "origin/base", "bad revision", &["new", "old"]),
        ("", "base", "bad revision", &["new", "old"]),
        ("--filter blob:none", "origin/base", "lacks", &["new", "old"]),
    ];
    for (number, (options, base, words, files)) in cases.into_iter().enumerate() {
        shell(real.outside(), &format!("git clone {options} file://$PWD/../workspace {number}"));
        let clone = real.outside().join(number.to_string());
        let error = files_in(&clone, base).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{options}: {error}");
        shell(&clone, remedy(&error.to_string()));
        assert_eq!(files_in(&clone, base).await.unwrap(), files, "{options}");
    }
}

#[tokio::test]
async fn a_history_in_which_the_diff_could_hide_a_change_is_refused() {
    let real = diverged().await;
    let (workspace, outside) = (real.workspace(), real.outside());
    let refusal = async |checkout: &Path, base| files_in(checkout, base).await.unwrap_err().to_string();
    // A pull request's merge commit and its parents are enough.
    shell(workspace, "git switch --create merged base; git merge --no-edit topic");
    shell(outside, "git clone --depth 2 file://$PWD/../workspace two");
    assert_eq!(files_in(&outside.join("two"), "HEAD^").await.unwrap(), ["new"]);

    // The base has merged the topic's commit, in history that this clone lacks. So git finds an older merge base.
    let script = "git switch --create side topic; git commit --allow-empty -m Side
        git switch --create cut base; git merge --no-edit side; git switch topic; git rev-parse side > .git/shallow";
    shell(workspace, script);
    assert!(refusal(workspace, "cut").await.contains("git fetch --unshallow"));

    shell(workspace, "rm .git/shallow; git merge --no-edit base");
    assert!(refusal(workspace, "merged").await.contains("several merge bases"));
    commit(&real, "git switch --orphan unrelated");
    assert!(refusal(workspace, "base").await.contains("no merge base"));
    for name in ["", "a b", "--all", "^base", "base..topic", "base^!"] {
        assert!(refusal(workspace, name).await.contains(&format!("{name:?}")));
    }
    assert!(refusal(&outside.join("missing"), "base").await.contains("can't compare"));
}

#[tokio::test]
async fn an_empty_diff_is_approved_with_no_request() {
    let real = change(RealCodex::builder(), "echo 1 > file", "").await;
    assert_eq!(report(&real, &[], 0).await["summary"], "No lines to review.");
    assert!(real.requests().is_empty());
}

#[tokio::test]
async fn a_comparison_prints_as_a_diff_from_any_folder_of_a_repository_with_either_hash() {
    let scratch = tempfile::tempdir().unwrap();
    let script = "git init --object-format sha256; mkdir sub; echo 1 > sub/a; git add .; git commit -m One
        echo 2 > sub/a; head -c 99 /dev/zero > b; git add .; git commit -m Two; echo uncommitted > sub/a";
    shell(scratch.path(), script);
    let comparison = Comparison::with_base(scratch.path().join("sub"), "HEAD~1").await.unwrap();
    let expected = "=== b (added; is binary, not shown)\n=== sub/a (modified)\n@@ -1 +1 @@\n-1\n+2\n";
    assert_eq!(comparison.to_string(), expected);
    assert_eq!(comparison.root(), scratch.path().canonicalize().unwrap());
}

#[tokio::test]
async fn codex_s_own_review_fails_before_the_turn_for_a_commit_that_does_not_exist() {
    let real = diverged().await;
    let mut server = tokio::process::Command::from(real.command(real.program()));
    server.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut server = server.spawn().unwrap();
    let transport = Transport::new(server.stdout.take().unwrap(), server.stdin.take().unwrap());

    for (client, requests) in
        [real.client().spawn().await, Client::builder().connect(transport).await].into_iter().zip(1..)
    {
        let session = client.unwrap().session(real.workspace()).start().await.unwrap();
        for missing in [Review::AgainstBranch("nowhere".into()), Review::Commit("1".repeat(40))] {
            let error = session.review(missing).await.unwrap_err();
            assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("fatal: "), "{error}");
        }
        session.review(Review::AgainstBranch("base".into())).await.unwrap();
        assert_eq!(real.requests().len(), requests);
        session.client().close().await.unwrap();
    }

    let fake = FakeCodex::new().turn(|t| t.says("Fine."));
    let session = Client::builder().connect(fake.transport()).await.unwrap().session(real.workspace());
    session.start().await.unwrap().review(Review::AgainstBranch("the fake has any".into())).await.unwrap();
}
