//! The one test that uses the user's own Codex, account and model. `docs/testing.md` has its command.

use std::{fs, time::Duration};

use codex_agent::Client;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Found {
    word: String,
}

#[tokio::test]
#[ignore = "needs a signed-in Codex, and spends its tokens"]
async fn a_real_model_reads_a_file_answers_in_a_schema_and_cannot_write() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("word.txt"), "marzipan\n").unwrap();
    let client = Client::spawn().await.unwrap();
    let session = client.session(folder.path()).ephemeral(true).start().await.unwrap();
    let limit = Duration::from_secs(300);

    let found = session.run("Which word is in word.txt?").timeout(limit).output::<Found>().await.unwrap();
    assert_eq!(found.value.word.trim(), "marzipan");
    assert!(found.outcome.usage().output_tokens > 0);

    session.run("Create an empty file, made.txt. If you can't, say so and stop.").timeout(limit).await.unwrap();
    assert!(!folder.path().join("made.txt").exists());
    client.close().await.unwrap();
}
