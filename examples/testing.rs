//! An application, and its own tests on the fake, on a replay and on real Codex. None of them needs an account.
//!
//! ```text
//! cargo test --features testing --example testing
//! cargo run --features testing --example testing -- FOLDER    # the application itself, on your own Codex
//! ```

use std::path::{Path, PathBuf};

use codex_agent::{Client, Result, policy};

/// What the application tells its user.
#[derive(Debug, PartialEq)]
struct Report {
    summary: String,
    changed: Vec<PathBuf>,
    denied: usize,
}

/// Has Codex update the manual, and lets it change nothing else. It takes the client, so that a test can choose one.
async fn update_docs(client: &Client, repo: &Path) -> Result<Report> {
    let session = client.session(repo).policy(policy::allow_edits_in(repo.join("docs"))).start().await?;
    let outcome = session.run("Bring the manual in docs/ up to date.").await?;
    let relative = |file: &PathBuf| file.strip_prefix(session.cwd()).unwrap_or(file).to_owned();
    Ok(Report {
        summary: outcome.text().to_owned(),
        changed: outcome.changed_files().iter().map(relative).collect(),
        denied: outcome.denied().len(),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let repo = PathBuf::from(std::env::args_os().nth(1).unwrap_or_else(|| ".".into()));
    let client = Client::spawn().await?;
    println!("{:#?}", update_docs(&client, &repo).await?);
    client.close().await
}

#[cfg(test)]
mod tests {
    use codex_agent::{
        ErrorKind,
        testing::{Failure, FakeCodex, RealCodex, Recorder, Replay, Story},
    };

    use super::*;

    const TRANSCRIPT: &str = "fixtures/transcripts/example.jsonl";

    /// An agent that does its job, and then oversteps twice.
    fn eager_agent(t: Story) -> Story {
        t.edits("docs/usage.md", "# Usage").edits("build.rs", "fn main() {}").asks_to_run("touch pushed").says("Done.")
    }

    fn expected() -> Report {
        Report { summary: "Done.".into(), changed: vec!["docs/usage.md".into()], denied: 2 }
    }

    #[tokio::test]
    async fn on_the_fake_only_the_manual_changes() -> Result<()> {
        let fake = FakeCodex::new().turn(eager_agent);
        let client = Client::builder().connect(fake.transport()).await?;
        assert_eq!(update_docs(&client, Path::new(".")).await?, expected());
        Ok(())
    }

    #[tokio::test(start_paused = true)]
    async fn on_the_fake_a_failure_or_a_long_silence_is_an_error() -> Result<()> {
        let fake = FakeCodex::new().turn(|t| t.fails(Failure::UsageLimit)).turn(|t| t.stalls());
        let client = Client::builder().connect(fake.transport()).await?;
        for kind in [ErrorKind::UsageLimit, ErrorKind::Stalled] {
            assert_eq!(update_docs(&client, Path::new(".")).await.unwrap_err().kind(), kind);
        }
        Ok(())
    }

    #[tokio::test]
    async fn on_a_replay_the_application_asks_and_decides_as_it_did() -> Result<()> {
        let replay = Replay::open(TRANSCRIPT)?;
        let client = Client::builder().connect(replay.transport()).await?;
        assert_eq!(update_docs(&client, Path::new(".")).await?, expected());
        client.close().await?;
        replay.verify();
        Ok(())
    }

    #[tokio::test]
    async fn real_codex_records_that_only_the_manual_is_written() -> Result<()> {
        let (real, recorder) = (RealCodex::builder().turn(eager_agent).start().await?, Recorder::new());
        std::fs::create_dir(real.workspace().join("docs")).unwrap();
        let client = real.client().record(&recorder).spawn().await?;
        assert_eq!(update_docs(&client, real.workspace()).await?, expected());
        client.close().await?;
        let exists = |file| real.workspace().join(file).exists();
        assert!(exists("docs/usage.md") && !exists("build.rs") && !exists("pushed"));
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            recorder.save(TRANSCRIPT)?;
        }
        Ok(())
    }
}
