//! What a diff holds, and what it leaves out.

use std::{
    fs::{self, File},
    path::Path,
    time::{Duration, SystemTime},
};

use codex_agent::{
    ChangeKind, Client, ErrorKind, Event, Sandbox,
    testing::{Edit, FakeCodex},
};
use futures::StreamExt;

use super::{BOOBY_TRAPPED, Desk, apply, names};

#[tokio::test]
async fn a_diff_lists_each_file_with_its_kind_and_counts() {
    let desk = Desk::new().await;
    let session = desk.session("seq 50 > moved; seq 3 > edited; echo x > gone; echo y > tool; echo z > same").await;
    assert!(session.diff().await.unwrap().is_empty());
    let script =
        r"mv moved there; echo 51 >> there; seq 2 5 > edited; rm gone; chmod +x tool; printf '\0' > blob; touch same";
    desk.run(&session, script).await;

    let diff = session.diff().await.unwrap();
    let listed: Vec<_> = diff.files().iter().map(|file| (&file.kind, file.added, file.removed, file.binary)).collect();
    assert_eq!(names(&diff), ["blob", "edited", "gone", "there", "tool"]);
    let (added, modified, moved) =
        (ChangeKind::Added, ChangeKind::Modified, ChangeKind::Renamed { from: "moved".into() });
    let deleted = (&ChangeKind::Deleted, 0, 1, false);
    let expected =
        [(&added, 0, 0, true), (&modified, 2, 1, false), deleted, (&moved, 1, 0, false), (&modified, 0, 0, false)];
    assert_eq!(listed, expected);
}

#[tokio::test]
async fn text_that_is_not_unicode_goes_as_binary_and_leaves_the_rest_of_the_patch_readable() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    desk.run(&session, r#"printf 'caf\351\n' > '[a]*'; echo plain > a; ln -s "$(printf '\351')" link"#).await;
    let diff = session.diff().await.unwrap();
    assert_eq!((names(&diff), diff.unrecorded()), (vec!["[a]*", "a"], &["link".into()][..]));
    assert!(diff.files()[0].binary && diff.to_string().contains("+plain\n"), "{diff}");
}

#[tokio::test]
async fn the_patch_applies_where_a_link_moves_aside_for_a_folder() {
    let desk = Desk::new().await;
    let session = desk.session("ln -s target a").await;
    desk.run(&session, "mv a b; mkdir a; echo 1 > a/file").await;
    let diff = session.diff().await.unwrap();
    session.undo().await.unwrap();
    apply(&desk.folder, &diff);
    assert_eq!(desk.shell("readlink b; cat a/file"), "target\n1\n");
}

#[tokio::test]
async fn the_fake_applies_its_stories_patches_so_that_they_can_be_seen_and_undone() {
    let edits = [Edit::add("src/new.rs", "new"), Edit::rename("a", "b", "two", "2"), Edit::delete("c")];
    let desk = Desk::on(FakeCodex::new().turn(|t| t.patches(edits))).await;
    let session = desk.session(r"printf 'one\ntwo\nthree\nfour\n' > a; echo c > c").await;
    let before = desk.tree();
    session.run("Go.").await.unwrap();
    assert_eq!(desk.shell("cat b src/new.rs"), "one\n2\nthree\nfour\nnew\n");
    assert_eq!(names(&session.diff().await.unwrap()), ["b", "c", "src/new.rs"]);
    session.undo().await.unwrap();
    assert_eq!(desk.tree(), before);
}

#[tokio::test]
async fn any_runs_can_be_compared_and_one_under_way_shows_how_far_it_has_got() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    let first = desk.run(&session, "echo 1 > a; echo 1 > brief").await;
    let second = desk.run(&session, "echo 2 > b; rm brief").await;
    assert_eq!(names(&session.diff_turns(&first, &first).await.unwrap()), ["a", "brief"]);
    assert_eq!(names(&session.diff_turns(&first, &second).await.unwrap()), ["a", "b"]);
    assert_eq!(session.diff_turns(&second, &first).await.unwrap_err().kind(), ErrorKind::InvalidInput);

    desk.fake.script().turn(|t| t.stalls());
    let _run = session.run("Go.").start().await.unwrap();
    desk.shell("echo 3 > c");
    assert_eq!(names(&session.diff().await.unwrap()), ["c"]);
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::Busy);
}

#[tokio::test]
async fn an_edit_made_as_soon_as_a_run_is_seen_to_end_is_not_the_runs() {
    let desk = Desk::on(FakeCodex::new().every_turn(|t| t.says("Done."))).await;
    let session = desk.session("").await;
    for way in 0..3 {
        let mut run = session.run("Go.").start().await.unwrap();
        match way {
            0 => drop(run.await.unwrap()),
            1 => while !matches!(run.next().await.unwrap(), Event::Finished(_)) {},
            _ => {
                while !run.handle().status().is_finished() {
                    tokio::task::yield_now().await;
                }
            }
        }
        fs::write(desk.folder.join(format!("mine-{way}")), "").unwrap();
        assert!(session.diff().await.unwrap().is_empty(), "way {way}");
    }
}

#[tokio::test]
async fn what_git_ignores_is_left_out_unless_the_repository_tracks_it() {
    let desk = Desk::new().await;
    let script = r"git init -q; printf 'target/\n*.log\n' > .gitignore; echo notes > .git/info/exclude
        mkdir target; echo 1 | tee target/out target/kept run.log kept.log notes; git add -f target/kept kept.log";
    let session = desk.session(script).await;
    desk.run(&session, "echo 2 | tee target/out target/kept run.log kept.log new.log notes").await;
    assert_eq!(names(&session.diff().await.unwrap()), ["kept.log", "target/kept"]);

    desk.shell("echo target/ > .gitignore; echo later > later");
    desk.run(&session, "echo 3 > run.log; echo 3 > later").await;
    assert_eq!(names(&session.diff().await.unwrap()), ["later", "run.log"]);
    desk.shell("echo later >> .git/info/exclude");
    desk.run(&session, "echo 4 > later").await;
    assert!(session.diff().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_run_that_changes_the_ignore_rules_neither_hides_its_edits_nor_gets_the_users_files_deleted() {
    let desk = Desk::new().await;
    let session = desk
        .session("git init -q; : > .git/info/exclude; echo .env > .gitignore; echo secret > .env; echo 1 > code")
        .await;
    let before = desk.tree();
    let first = desk.run(&session, "echo code > .gitignore; echo 2 > code").await;
    assert_eq!(names(&session.diff().await.unwrap()), [".gitignore", "code"]);
    let script = r"mkdir src; echo '*' > src/.gitignore; echo 1 | tee src/own excluded
        echo excluded > .git/info/exclude";
    desk.run(&session, script).await;
    assert_eq!(names(&session.diff().await.unwrap()), ["excluded", "src/.gitignore", "src/own"]);
    desk.shell(": > .git/info/exclude");
    session.undo().since(first).await.unwrap();
    assert_eq!(desk.tree(), before);
}

#[tokio::test]
async fn a_folder_inside_a_repository_follows_its_rules_and_its_patch_applies_there() {
    let desk = Desk::new().await;
    desk.shell(
        r"git init -q; printf '*.log\nscratch\n' > .gitignore; mkdir crate scratch; echo 1 | tee crate/a scratch/a",
    );
    desk.shell("echo built/ > crate/.gitignore");
    for (folder, expected) in [("crate", &["crate/a"][..]), ("scratch", &["a", "built/x", "x.log"])] {
        let session = desk.builder().cwd(desk.folder.join(folder)).start().await.unwrap();
        desk.run(&session, &format!("cd {folder}; mkdir built; echo 2 | tee a x.log built/x ../elsewhere")).await;
        let diff = session.diff().await.unwrap();
        assert_eq!(names(&diff), expected);
        session.undo().await.unwrap();
        if folder == "crate" {
            apply(&desk.folder.join(folder), &diff);
            assert_eq!(desk.shell("cat crate/a"), "2\n");
        }
    }
}

#[tokio::test]
async fn the_files_of_a_nested_repository_are_recorded_and_its_git_folder_is_not() {
    let desk = Desk::new().await;
    let session = desk.session("git init -q; git init -q inner; echo '*.o' > inner/.gitignore; echo 1 > inner/a").await;
    desk.run(&session, "cd inner; echo 2 | tee a a.o; git add a; git commit -qm x").await;
    assert_eq!(names(&session.diff().await.unwrap()), ["inner/a"]);
    session.undo().await.unwrap();
    assert_eq!(desk.shell("cat inner/a; git -C inner log --format=%s"), "1\nx\n");
}

#[tokio::test]
async fn none_of_the_repositorys_programs_runs_and_its_git_folder_is_untouched() {
    let desk = Desk::new().await;
    let session = desk.session(BOOBY_TRAPPED).await;
    let before = desk.tree();
    desk.run(
        &session,
        r"printf 'new\n$Id$\n' > a.txt; rm crlf.txt; mkdir pipe; mkfifo pipe/.gitignore; echo x > pipe/x",
    )
    .await;
    let diff = session.diff().await.unwrap();
    assert_eq!(names(&diff), ["a.txt", "crlf.txt", "pipe/x"]);
    assert!(diff.to_string().contains("+new\n+$Id$\n") && diff.to_string().contains("-two\r\n"), "{diff}");
    session.undo().await.unwrap();
    assert_eq!(desk.tree(), before);
    assert_eq!(desk.shell("ls ../outside"), "");

    assert_eq!(desk.shell("git status >/dev/null 2>&1 </dev/null; ls ../outside"), "ran\n", "the traps do not work");
}

#[tokio::test]
async fn a_file_too_large_to_copy_is_named_and_its_only_copy_is_never_deleted() {
    let desk = Desk::new().await;
    let session = desk.session("truncate -s 65M big moves; echo .env > .gitignore; echo secret > .env").await;
    desk.run(&session, "echo more >> big; mv moves moved; truncate -s 65M new; mv .env env.bak").await;
    let diff = session.diff().await.unwrap();
    assert_eq!(diff.unrecorded(), ["big", "moved", "moves", "new"].map(Path::new));
    session.undo().await.unwrap();
    assert_eq!(desk.shell("ls; cat env.bak"), "big\nenv.bak\nmoved\nsecret\n");

    desk.shell("mv env.bak .env");
    let first = desk.run(&session, "mv .env env.bak").await;
    desk.run(&session, "mkdir conf; mv env.bak conf/env").await;
    session.undo().since(first).await.unwrap();
    assert_eq!(desk.shell("ls; cat env.bak"), "big\nenv.bak\nmoved\nsecret\n");

    desk.shell("mv env.bak .env; echo old | tee env.local data");
    desk.run(&session, "mv .env env.local; mv big data").await;
    let error = session.undo().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Conflict && error.to_string().contains(r#""data", "env.local""#), "{error}");
    assert_eq!(desk.shell("cat env.local"), "secret\n");
    session.undo().force().await.unwrap();
    assert_eq!(desk.shell("cat env.local data"), "old\nold\n");
}

#[tokio::test]
async fn a_workspace_past_the_limit_fails_the_run_before_it_is_sent_and_the_run_that_filled_it_can_be_undone() {
    const FILL: &str = "mkdir data; for n in $(seq 33); do truncate -s 64M data/$n; done";
    let desk = Desk::new().await;
    let session = desk.session(FILL).await;
    let error = session.run("Go.").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Overflow && error.to_string().contains(".gitignore"), "{error}");
    assert_eq!(desk.fake.prompts(), [""; 0]);

    desk.shell("rm -r data");
    let filled = desk.run(&session, &format!("{FILL}; echo 1 > small")).await;
    let diff = session.diff().await.unwrap();
    assert_eq!((names(&diff), diff.unrecorded().len()), (vec!["small"], 33));
    assert_eq!(session.run("Go.").await.unwrap_err().kind(), ErrorKind::Overflow);
    desk.shell("echo data > .gitignore");
    desk.run(&session, "").await;
    session.undo().since(filled).await.unwrap();
    assert_eq!(desk.shell("ls"), "");
}

#[tokio::test]
async fn a_long_session_keeps_its_last_hundred_runs_in_few_packs() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    let mut turns = Vec::new();
    for number in 0..101 {
        turns.push(desk.run_with(&session, || fs::write(desk.folder.join("count"), number.to_string()).unwrap()).await);
    }
    let home = &desk.client.server().codex_home;
    assert!(super::shell(home, "find . -name '*.pack'").lines().count() <= 65);
    assert_eq!(session.undo().since(&turns[0]).await.unwrap_err().kind(), ErrorKind::NoCheckpoint);
    session.undo().since(&turns[1]).await.unwrap();
    assert_eq!(desk.shell("cat count"), "0");
}

#[tokio::test]
async fn checkpoints_go_with_their_thread_and_after_a_month_unused() {
    let desk = Desk::new().await;
    let (session, home) = (desk.session("").await, &desk.client.server().codex_home);
    desk.run(&session, "echo 1 > a").await;
    session.close().await.unwrap();
    assert_eq!(super::shell(home, "find . -name ledger.json").lines().count(), 1);
    desk.client.delete_thread(session.id()).await.unwrap();
    assert_eq!(super::shell(home, "find . -name ledger.json"), "");

    let lock = home.join(super::shell(home, "find codex-agent/checkpoints -name lock").trim());
    File::open(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400)).unwrap();
    desk.builder().cwd(desk.folder.with_file_name("outside")).start().await.unwrap();
    assert!(!lock.parent().unwrap().exists());
}

#[tokio::test]
async fn what_cannot_have_checkpoints_says_so() {
    let (fake, desk) = (FakeCodex::new(), Desk::new().await);
    for transport in [fake.transport(), desk.fake.transport().remote()] {
        let client = Client::builder().connect(transport).await.unwrap();
        let error = client.session(&desk.folder).checkpoints().start().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    }
    let plain = desk.client.session(&desk.folder).sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    assert_eq!(plain.diff().await.unwrap_err().kind(), ErrorKind::NoCheckpoint);
    assert_eq!(plain.undo().await.unwrap_err().kind(), ErrorKind::NoCheckpoint);

    let ephemeral = desk.builder().ephemeral(true).start().await.unwrap();
    desk.run(&ephemeral, "echo 1 > a").await;
    assert_eq!(names(&ephemeral.diff().await.unwrap()), ["a"]);
    assert_eq!(ephemeral.undo().await.unwrap_err().kind(), ErrorKind::Unsupported);
}
