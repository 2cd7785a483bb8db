//! Runs one turn in the current folder, read-only, and prints the answer as it comes.
//!
//! ```sh
//! cargo run --example quickstart -- "What does this project do?"
//! ```

use std::{
    env,
    error::Error,
    io::{Write, stdout},
    process::ExitCode,
};

use codex_agent::{
    Client, ErrorKind, Event, Session, policy::printable_lines, protocol::ThreadItem, testing::FakeCodex,
};
use futures::StreamExt;

#[tokio::main]
async fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let prompt = if words.is_empty() { "Describe this project in three sentences.".into() } else { words.join(" ") };
    match ask(&prompt).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn ask(prompt: &str) -> Result<(), Box<dyn Error>> {
    let session = match on_codex().await {
        Err(error) if matches!(error.kind(), ErrorKind::CodexNotFound | ErrorKind::SignIn) => {
            eprintln!("{error}\n\nTo use the real thing: npm install -g @openai/codex && codex login");
            eprintln!("Until then, here is the same program on the fake Codex that tests use.\n");
            on_the_fake().await?
        }
        session => session?,
    };

    let mut run = session.run(prompt).start().await?;
    while let Some(event) = run.next().await {
        match event {
            Event::Text(delta) => show(&printable_lines(&delta.text))?,
            Event::ItemCompleted(item) if matches!(*item, ThreadItem::AgentMessage(_)) => {
                show("\n")?;
            }
            Event::Abandoned { .. } => show(" [abandoned]\n")?,
            Event::Retrying(error) => eprintln!("[retrying] {error}"),
            Event::Decided { request, ruling, .. } => eprintln!("[{:?}] {}", ruling.decision, request.summary()),
            _ => {}
        }
    }
    let outcome = run.await?;
    eprintln!("[{}, {} tokens]", outcome.status(), outcome.usage().total_tokens);
    Ok(session.client().close().await?)
}

async fn on_codex() -> codex_agent::Result<Session> {
    Client::spawn().await?.session(".").start().await
}

async fn on_the_fake() -> codex_agent::Result<Session> {
    let answer = "This answer is scripted. I asked to run a command, and with no policy that was denied.";
    let fake = FakeCodex::new().turn(|t| t.asks_to_run("rm -rf build").says_in_chunks(answer.split_inclusive(' ')));
    Client::builder().connect(fake.transport()).await?.session(".").start().await
}

fn show(text: &str) -> std::io::Result<()> {
    write!(stdout(), "{text}")?;
    stdout().flush()
}
