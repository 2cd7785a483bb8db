//! An undo is whole or nothing, and loses nothing of the user's.

use std::{path::Path, sync::Arc};

use codex_agent::{
    ErrorKind, Session, SessionRef,
    protocol::ThreadRevertParams,
    testing::{FakeCodex, Reply},
};
use tokio::sync::Notify;

use super::{Desk, connect, names, shell, turns};

#[tokio::test]
async fn an_undo_keeps_the_users_index_stash_uncommitted_work_and_later_edits() {
    let desk = Desk::new().await;
    let script = "git init -q; echo 1 | tee a b; git add .; git commit -qm first; echo stashed > a; git stash -q
        echo staged > a; git add a; echo unstaged > a; echo untracked > u";
    let session = desk.session(script).await;
    let mut expected = desk.tree();
    desk.run(&session, "echo run > a; rm u; mkdir new; echo run > new/file").await;
    desk.shell("echo mine | tee b new/mine");
    expected
        .extend(desk.tree().into_iter().filter(|(path, _)| ["b", "new", "new/mine"].map(Path::new).contains(&&**path)));

    session.undo().await.unwrap();
    assert_eq!((desk.tree(), turns(&session).await), (expected, 0));
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::NoCheckpoint);
}

#[tokio::test]
async fn an_undo_that_would_lose_an_edit_names_the_files_and_changes_nothing_until_forced() {
    let desk = Desk::new().await;
    let session = desk.session("echo 1 | tee edited deleted other gone").await;
    let before = desk.tree();
    desk.run(&session, "echo 2 | tee edited deleted other new; rm gone").await;
    desk.shell("echo mine | tee edited new gone; rm deleted");
    let mine = desk.tree();

    let error = session.undo().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(error.to_string().contains(r#"to "deleted", "edited", "gone", "new"."#), "{error}");
    assert_eq!((desk.tree(), turns(&session).await), (mine, 1));
    session.undo().force().await.unwrap();
    assert_eq!((desk.tree(), turns(&session).await), (before, 0));
}

#[tokio::test]
async fn an_edit_between_two_runs_is_kept_by_one_undo_and_stops_an_undo_of_both() {
    let desk = Desk::new().await;
    let session = desk.session("echo 0 > a").await;
    let first = desk.run(&session, "echo 1 >> a").await;
    desk.shell("echo mine >> a");
    desk.run(&session, "echo 2 >> a").await;
    assert_eq!(session.undo().since(&first).await.unwrap_err().kind(), ErrorKind::Conflict);
    session.undo().await.unwrap();
    assert_eq!(desk.shell("cat a"), "0\n1\nmine\n");
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(session.undo().since("no-such-turn").await.unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn an_undo_writes_through_no_link_and_clears_no_folder_of_the_users() {
    let desk = Desk::new().await;
    let session =
        desk.session("mkdir dir; echo 1 | tee dir/a hard file; echo theirs | tee ../outside/a ../outside/b").await;
    let before = desk.tree();
    desk.run(&session, "rm -r dir hard file; ln -s ../outside dir; ln ../outside/b hard; mkdir file").await;
    assert!(!session.diff().await.unwrap().to_string().contains("dir/b"));

    desk.shell("echo mine > file/mine");
    let error = session.undo().force().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Conflict && error.to_string().contains("\"file\""), "{error}");
    desk.shell("rm file/mine");
    session.undo().force().await.unwrap();
    assert_eq!(desk.tree(), before);

    desk.run(&session, "rm dir/a").await;
    desk.shell("rmdir dir; ln -s ../outside dir");
    assert_eq!(session.undo().force().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(desk.shell("cat ../outside/*"), "theirs\ntheirs\n");
}

#[tokio::test]
async fn a_workspace_that_was_swapped_for_a_link_is_neither_read_nor_written() {
    let desk = Desk::new().await;
    desk.shell("mkdir -p x/project ../outside/project; echo 1 > x/project/a; echo SECRET > ../outside/project/key");
    let session = desk.builder().cwd(desk.folder.join("x/project")).start().await.unwrap();
    for swap in ["mkdir x; ln -s ../../outside/project x/project", "ln -s ../outside x"] {
        desk.run(&session, &format!("rm x/project/a; mv x y; {swap}")).await;
        assert_eq!(session.diff().await.unwrap_err().kind(), ErrorKind::Workspace);
        assert_eq!(session.undo().force().await.unwrap_err().kind(), ErrorKind::Workspace);
        assert_eq!(desk.shell("ls ../outside/project; rm -r x; mv y x"), "key\n");
        session.undo().force().await.unwrap();
    }
}

#[tokio::test]
async fn if_codex_refuses_to_cut_the_conversation_the_files_stay_as_the_run_left_them() {
    let desk =
        Desk::on(FakeCodex::new().refuses("thread/revert", "thread/revert only supports paginated threads")).await;
    let session = desk.session("echo 1 | tee a b").await;
    desk.run(&session, "echo 2 > a; rm b; mkdir b; echo 2 > b/c").await;
    let after = desk.tree();
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(desk.tree(), after);
    assert_eq!(names(&session.diff().await.unwrap()), ["a", "b", "b/c"]);
}

/// Loses Codex between the two halves of an undo.
async fn cut_short(desk: &Desk, session: &Session) -> SessionRef {
    let asked = Arc::new(Notify::new());
    let tell = asked.clone();
    _ = desk.fake.clone().on("thread/revert", move |_| {
        tell.notify_one();
        Reply::Silence
    });
    let crash = async {
        asked.notified().await;
        desk.fake.disconnects();
    };
    let (undone, ()) = tokio::join!(session.undo().into_future(), crash);
    assert_eq!(undone.unwrap_err().kind(), ErrorKind::ConnectionLost);
    _ = desk.fake.clone().on("thread/revert", |_| Reply::Usual);
    session.reference()
}

#[tokio::test]
async fn an_undo_cut_short_before_the_conversation_was_cut_is_taken_back_at_the_next_start() {
    let desk = Desk::new().await;
    let session = desk.session("echo 1 | tee a b c kind").await;
    desk.run(&session, "echo 2 | tee a b c; rm kind; mkdir kind; echo 2 > kind/in").await;
    let mut expected = desk.tree();
    let reference = cut_short(&desk, &session).await;
    assert_eq!(desk.shell("cat a b c kind"), "1\n1\n1\n1\n");
    // As if it had died among the files, and the user had then edited one.
    desk.shell("echo 2 > b; rm kind; echo 1 > .codex-agent-draft; echo mine > c");
    expected.get_mut(Path::new("c")).unwrap().1 = b"mine\n".into();

    let session = connect(&desk.fake).await.resume(&reference).start().await.unwrap();
    assert_eq!((desk.tree(), turns(&session).await), (expected, 1));
}

#[tokio::test]
async fn an_undo_cut_short_after_the_conversation_was_cut_is_finished_at_the_next_start() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    desk.run(&session, "echo 1 > a").await;
    let second = desk.run(&session, "echo 2 > b").await;
    let (reference, client) = (cut_short(&desk, &session).await, connect(&desk.fake).await);
    let plain = client.resume(&SessionRef::new(reference.thread_id(), &desk.folder)).start().await.unwrap();
    client.request(ThreadRevertParams::new(second, plain.id())).await.unwrap();
    plain.close().await.unwrap();

    let session = client.resume(&reference).start().await.unwrap();
    assert_eq!((desk.shell("ls"), names(&session.diff().await.unwrap())), ("a\n".into(), vec!["a"]));
}

#[test]
fn a_run_whose_process_died_is_undone_only_by_force_since_its_changes_may_be_the_users() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (desk, reference) = runtime().block_on(async {
        let desk = Desk::on(FakeCodex::new().turn(|t| t.stalls())).await;
        let session = desk.session("echo 1 > a").await;
        session.run("Go.").start().await.unwrap().detach();
        desk.shell("echo 2 > a");
        assert_eq!(names(&session.diff().await.unwrap()), ["a"]);
        (desk, session.reference())
    });
    desk.fake.disconnects();
    runtime().block_on(async {
        let session = connect(&desk.fake).await.resume(&reference).start().await.unwrap();
        assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::Conflict);
        session.undo().force().await.unwrap();
    });
    assert_eq!(desk.shell("cat a"), "1\n");
}

#[tokio::test]
async fn a_turn_with_no_checkpoint_stops_an_undo_unless_it_is_forced() {
    let desk = Desk::new().await;
    let plain = desk.client.session(&desk.folder).start().await.unwrap();
    desk.run(&plain, "echo 1 > a").await;
    plain.close().await.unwrap();
    let session = desk.client.resume(&plain.reference()).checkpoints().start().await.unwrap();
    assert_eq!(session.undo().await.unwrap_err().kind(), ErrorKind::NoCheckpoint);
    session.undo().force().await.unwrap();
    assert_eq!((desk.shell("ls"), turns(&session).await), ("a\n".into(), 0));
}

#[tokio::test]
async fn a_fork_has_the_checkpoints_of_the_turns_that_it_has() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    let first = desk.run(&session, "echo 1 > a").await;
    desk.run(&session, "echo 2 > b").await;
    let fork = desk.client.fork(&session.reference()).at_turn(&first).start().await.unwrap();
    assert_eq!((turns(&fork).await, names(&fork.diff().await.unwrap())), (1, vec!["a"]));
    fork.undo().await.unwrap();
    assert_eq!((desk.shell("ls"), turns(&session).await), ("b\n".into(), 2));

    let misplaced = desk.builder().at_turn(first).start().await.unwrap_err();
    assert_eq!(misplaced.kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn checkpoints_of_version_1_still_open() {
    let desk = Desk::new().await;
    let session = desk.session("").await;
    let turn = desk.run(&session, "").await;
    session.close().await.unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/checkpoints-v1");
    let (fixture, thread) = (fixture.display(), session.id());
    let script = format!(
        "cd codex-agent/checkpoints/*; cp {fixture}/pack/* git/objects/pack; cp {fixture}/thread/* threads/{thread}
        sed -i s/LAST-TURN/{turn}/ threads/{thread}/ledger.json"
    );
    shell(&desk.client.server().codex_home, &script);
    desk.shell("mkdir -m 755 src; echo new > src/lib.rs; chmod 644 src/lib.rs; ln -s src/lib.rs link");

    // Its one run was under way, so the baseline is read too.
    let session = desk.client.resume(&session.reference()).start().await.unwrap();
    assert_eq!(names(&session.diff_turns("FIRST-TURN", "FIRST-TURN").await.unwrap()), ["src/lib.rs", "tool"]);
    assert_eq!(names(&session.diff().await.unwrap()), ["link", "src/lib.rs", "tool"]);
    session.undo().force().await.unwrap();
    assert_eq!(desk.shell("ls; cat src/lib.rs; stat -c %a tool"), "src\ntool\nold\n750\n");
}
