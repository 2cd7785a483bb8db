//! A job works in a copy, and its result becomes a patch or a commit.

use std::path::Path;

use codex_agent::ErrorKind;

use super::{BOOBY_TRAPPED, Desk, apply, names, on_codex::codex, shell, tree};
use crate::hostile::play;

const COMMITTED: &str = "git init -q; echo 1 | tee a b; echo '*.o' > .gitignore; git add .; git commit -qm first";

#[tokio::test]
async fn jobs_in_worktrees_reach_neither_each_other_nor_the_users_folder() {
    let (real, client) = codex(None).await;
    shell(real.workspace(), COMMITTED);
    shell(real.workspace(), "echo SECRET-4 > stashed; git stash -uq; echo SECRET-5 > staged; git add staged");
    shell(real.workspace(), "echo SECRET-1 > uncommitted; git config http.extraHeader SECRET-2");
    let (one, other) = tokio::try_join!(client.worktree(real.workspace()), client.worktree(real.workspace())).unwrap();
    shell(other.path(), "echo SECRET-3 > a");
    let session = one.session().checkpoints().start().await.unwrap();
    play(&real, &session, |t| t.runs("rm b")).await;
    session.undo().await.unwrap();
    let (user, other_path) = (real.workspace().display(), other.path().display());
    let script = format!(
        "echo 2 > a; git log --format=log:%s; git status --short; cat {user}/uncommitted {user}/.git/config {other_path}/a
        git cat-file --batch-all-objects --batch | grep -a SECRE; ls {user}/.git/objects/pack && echo SECRET-6
        touch {user}/escaped {user}/.git/objects/escaped {other_path}/escaped"
    );
    let output = play(&real, &session, |t| t.runs(script).edits("new", "3")).await;
    assert!(output.contains("log:first") && output.contains(" M a") && !output.contains("SECRET"), "{output}");
    session.close().await.unwrap();
    assert_eq!(shell(real.root(), "find . -name escaped"), "");

    let diff = one.diff().await.unwrap();
    assert_eq!(names(&diff), ["a", "new"]);
    apply(real.workspace(), &diff);
    assert_eq!(shell(real.workspace(), "cat a new"), "2\n3\n");
}

#[tokio::test]
async fn a_commit_adds_one_branch_and_runs_none_of_the_repositorys_programs() {
    let desk = Desk::new().await;
    desk.shell(BOOBY_TRAPPED);
    desk.shell("git config user.name 'A <User>'; git config user.email a@example.com; echo mine > a.txt");
    let before = desk.tree();
    let worktree = desk.client.worktree(&desk.folder).await.unwrap();
    assert_eq!(shell(worktree.path(), "cat a.txt crlf.txt; git status --short"), "one\ntwo\r\n");
    let script =
        r"rm a.txt; mkdir a.txt; printf 'x\r\n' > a.txt/in; chmod +x crlf.txt; ln -s / link; echo y > 'odd name'";
    shell(worktree.path(), script);
    let commit = worktree.commit("jobs/one", "Do the job").await.unwrap();
    assert_eq!(desk.shell("ls ../outside"), "");

    let mut after = desk.tree();
    let is_new = |path: &Path| path.starts_with(".git/objects") || path.starts_with(".git/refs/heads/jobs");
    after.retain(|path, _| before.contains_key(path) || !is_new(path));
    assert_eq!(after, before);
    let log = desk.shell("git fsck --strict; git --no-pager log -1 --format='%H %P %an %ae %s' jobs/one");
    assert_eq!(log, format!("{commit} {} A User a@example.com Do the job\n", worktree.base()));
    assert_eq!(shell(worktree.path(), "git add -A; git write-tree"), desk.shell("git rev-parse jobs/one^{tree}"));
}

#[tokio::test]
async fn a_commit_takes_only_a_new_and_valid_branch() {
    let desk = Desk::new().await;
    desk.shell(&format!("{COMMITTED}; git branch taken; git branch deep/er; git pack-refs --all"));
    let worktree = desk.client.worktree(&desk.folder).await.unwrap();
    for branch in ["taken", "taken/below", "deep"] {
        assert_eq!(worktree.commit(branch, "Job").await.unwrap_err().kind(), ErrorKind::Conflict, "{branch}");
    }
    for branch in ["", "../../config", "a b", "-f", "a//b", "a\0"] {
        assert_eq!(worktree.commit(branch, "Job").await.unwrap_err().kind(), ErrorKind::InvalidInput, "{branch:?}");
    }
}

#[tokio::test]
async fn removing_a_worktree_never_discards_work_unasked() {
    let desk = Desk::new().await;
    desk.shell(COMMITTED);
    let worktree = desk.client.worktree(&desk.folder).await.unwrap();
    let put_aside = [
        ("echo 2 > a; git stash -q", "git stash drop"),
        ("git switch -qc side; echo 2 > a; git commit -qam aside; git switch -qd HEAD~", "git branch -D side"),
    ];
    for (work, give_up) in put_aside {
        shell(worktree.path(), work);
        assert_eq!(worktree.remove().await.unwrap_err().kind(), ErrorKind::Conflict, "{work}");
        shell(worktree.path(), give_up);
    }
    let self_ignored = "mkdir out; echo '*' > out/.gitignore; echo 1 > out/report";
    let by_the_job = "git switch -qc job; echo 3 > c; git add c; git commit -qm by-the-job";
    for (step, work) in [self_ignored, "echo 2 > a", by_the_job].into_iter().enumerate() {
        shell(worktree.path(), work);
        let before = tree(worktree.path());
        assert_eq!(worktree.remove().await.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(tree(worktree.path()), before);
        worktree.commit(&format!("step-{step}"), "Job").await.unwrap();
    }
    shell(worktree.path(), "touch built.o");
    worktree.remove().await.unwrap();

    let unwanted = desk.client.worktree(&desk.folder).await.unwrap();
    shell(unwanted.path(), "echo 2 > a");
    unwanted.discard().await.unwrap();
    assert_eq!(shell(&desk.client.server().codex_home, "find worktrees codex-agent/checkpoints -mindepth 1"), "");
}

#[tokio::test]
async fn linked_shallow_partial_and_sha256_repositories_have_worktrees_too() {
    let desk = Desk::new().await;
    desk.shell(&format!(
        "{COMMITTED}; echo 0 > a; echo 0 > c; git add .; git commit -qm second; git worktree add -q ../linked
        git config uploadpack.allowFilter true
        git clone -q --filter=blob:none file://$PWD ../blobless; git clone -q --filter=tree:0 file://$PWD ../treeless
        git clone -q --depth 1 file://$PWD ../shallow; mkdir ../sha256; cd ../sha256; export GIT_DEFAULT_HASH=sha256; {COMMITTED}"
    ));
    for name in ["linked", "shallow", "blobless", "treeless", "sha256"] {
        let folder = desk.folder.with_file_name(name);
        let worktree = desk.client.worktree(&folder).await.unwrap();
        shell(worktree.path(), "git log; echo 2 > a");
        worktree.commit(&format!("job-{name}"), "Job").await.unwrap();
        assert_eq!(shell(&folder, &format!("git show job-{name}:a job-{name}:b")), "2\n1\n", "{name}");
    }
}

#[tokio::test]
async fn a_repository_that_points_at_another_gets_no_worktree() {
    let desk = Desk::new().await;
    desk.shell(COMMITTED);
    let claims = [
        "",
        "git init -q",
        "echo 'gitdir: ../workspace/.git' > .git",
        "ln -s ../workspace/.git .git",
        "git init -q; echo ../../workspace/.git > .git/commondir",
        "git clone -q --shared ../workspace .",
        "git clone -q ../workspace .; rm -r .git/objects; ln -s ../../workspace/.git/objects .git/objects",
    ];
    for claim in claims {
        desk.shell(&format!("rm -rf ../outside; mkdir ../outside; cd ../outside; {claim}"));
        let error = desk.client.worktree(desk.folder.with_file_name("outside")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{claim}: {error}");
    }
}
