//! Stored threads on real Codex: listing, history, renaming, archiving and deleting.

use std::{collections::BTreeSet, path::Path};

use codex_agent::{
    Client, ErrorKind, Session, SessionRef, Threads,
    protocol::ThreadItem,
    testing::{RealCodex, Story},
};
use futures::{StreamExt, TryStreamExt, future::join_all};

async fn stored(client: &Client, folder: &Path, prompt: &str) -> Session {
    let session = client.session(folder).start().await.unwrap();
    session.run(prompt).await.unwrap();
    session
}

async fn ids(threads: Threads) -> Vec<String> {
    threads.list().map_ok(|thread| thread.id).try_collect().await.unwrap()
}

#[tokio::test]
async fn paging_skips_no_thread_of_the_same_second_nor_one_that_is_used_meanwhile() {
    let real = RealCodex::builder().every_turn(|t| t.says("Done")).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let sessions = join_all((0..9).map(|_| stored(&client, real.workspace(), "Hi"))).await;
    let all: BTreeSet<_> = sessions.iter().map(|session| session.id().to_owned()).collect();
    let listed = ids(client.threads().page_size(2)).await;
    assert_eq!((listed.len(), listed.iter().cloned().collect()), (all.len(), all.clone()));

    let mut listing = client.threads().page_size(2).list().map_ok(|thread| thread.id);
    let mut seen = vec![listing.next().await.unwrap().unwrap()];
    let oldest = sessions.iter().find(|session| session.id() == listed[8]).unwrap();
    oldest.run("Again").await.unwrap();
    seen.extend(listing.try_collect::<Vec<_>>().await.unwrap());
    assert_eq!((seen.len(), seen.into_iter().collect()), (all.len(), all));
    assert_eq!(ids(client.threads()).await[0], oldest.id());
}

#[tokio::test]
async fn a_listing_has_other_providers_and_programs_threads_and_its_filters_narrow_it() {
    let real = RealCodex::builder()
        .turn_for("Delegate", |t| t.spawns_v1("Help", |t| t.says("Helped")).waits_for_agents().says("Done"))
        .every_turn(|t| t.says("Done"));
    let real = real.start().await.unwrap();
    let other = format!("model_providers.other={{name='other',base_url='{}'}}", real.model_url());
    let mut exec = tokio::process::Command::from(real.command(real.program()));
    exec.args(["exec", "--skip-git-repo-check", "-c", &other, "-c", "model_provider=other", "From elsewhere"]);
    let ran = exec.current_dir(real.outside()).stdin(std::process::Stdio::null()).output().await.unwrap();
    assert!(ran.status.success(), "{ran:?}");
    let client = real.client().spawn().await.unwrap();
    let session = stored(&client, real.workspace(), "Delegate").await;

    let threads = client.threads().list().await.unwrap();
    assert_eq!(threads.iter().map(|thread| &thread.model_provider).collect::<Vec<_>>(), ["scripted", "other"]);
    assert_eq!(ids(client.threads().in_folder(real.outside().join("../workspace"))).await, [session.id()]);
    assert_eq!(ids(client.threads().containing("elsewhere")).await, [&*threads[1].id]);
    assert_eq!(ids(client.threads().with_agents()).await.len(), 3);
}

#[tokio::test]
async fn history_has_every_turn_in_order_with_all_its_items_from_another_process() {
    let echo = |t: Story| t.then(|t, progress| t.comments("Thinking").answers(progress.prompt()));
    let real = RealCodex::builder().every_turn(echo).start().await.unwrap();
    let session = real.client().spawn().await.unwrap().session(real.workspace()).start().await.unwrap();
    let prompts: Vec<_> = (0..12).map(|turn| format!("Turn {turn}")).collect();
    for prompt in &prompts {
        session.run(prompt).await.unwrap();
    }
    session.client().close().await.unwrap();

    let turns = real.client().spawn().await.unwrap().history(session.id()).await.unwrap();
    let said = turns.iter().flat_map(|turn| &turn.items).filter_map(|item| match item {
        ThreadItem::AgentMessage(message) => Some(message.text.as_str()),
        _ => None,
    });
    assert_eq!(said.collect::<Vec<_>>(), prompts.iter().flat_map(|prompt| ["Thinking", prompt]).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_thread_is_renamed_archived_brought_back_and_deleted_but_not_under_its_session() {
    let real = RealCodex::builder().every_turn(|t| t.says("Done")).start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = stored(&client, real.workspace(), "Hi").await;
    let id = session.id();
    client.rename_thread(id, "Café notes").await.unwrap();
    assert_eq!(client.thread(id).await.unwrap().name.as_deref(), Some("Café notes"));
    assert_eq!(client.archive_thread(id).await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(client.delete_thread(id).await.unwrap_err().kind(), ErrorKind::Busy);
    session.close().await.unwrap();

    client.archive_thread(id).await.unwrap();
    assert!(ids(client.threads()).await.is_empty());
    assert_eq!(ids(client.threads().archived()).await, [id]);
    client.unarchive_thread(id).await.unwrap();
    assert_eq!(client.unarchive_thread(id).await.unwrap_err().kind(), ErrorKind::ThreadNotFound);

    let listed = client.threads().list().await.unwrap().remove(0);
    let resumed = client.resume(&SessionRef::new(listed.id, listed.cwd)).start().await.unwrap();
    resumed.run("Again").await.unwrap();
    drop(resumed);
    client.delete_thread(id).await.unwrap();
    assert!(ids(client.threads()).await.is_empty());
    let errors = [
        client.thread(id).await.unwrap_err(),
        client.history(id).await.unwrap_err(),
        client.rename_thread(id, "Gone").await.unwrap_err(),
        client.delete_thread(id).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::ThreadNotFound; 4]);
}

#[tokio::test(start_paused = true)]
async fn archiving_waits_out_the_moment_in_which_codex_unloads_the_thread() {
    use codex_agent::testing::{FakeCodex, Reply};

    let lost = Reply::Error(-32603, "failed to archive session: thread t not found".into());
    let mut replies = vec![Reply::Result(serde_json::json!({})), lost];
    let fake = FakeCodex::new().on("thread/archive", move |_| replies.pop().unwrap());
    Client::builder().connect(fake.transport()).await.unwrap().archive_thread("t").await.unwrap();
    assert_eq!(fake.received("thread/archive").len(), 2);
}
