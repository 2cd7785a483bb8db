//! What the page talks to when there is no Codex.

use std::{error::Error, time::Duration};

use codex_agent::{
    Client,
    testing::{Exec, FakeCodex, Story},
};

use crate::conversations::Conversations;

const PAUSE: Duration = Duration::from_millis(500);

/// The fake runs no command, but it does apply its patches, so it gets a folder of its own.
pub async fn conversations() -> Result<Conversations, Box<dyn Error>> {
    let fake = FakeCodex::new().with_files().every_turn(story);
    let (client, scratch) = (Client::builder().connect(fake.transport()).await?, tempfile::tempdir()?);
    let mut conversations = Conversations::new(client, scratch.path().canonicalize()?);
    conversations.scratch = Some(scratch);
    Ok(conversations)
}

fn story(turn: Story) -> Story {
    turn.comments("This turn is scripted, whatever you ask. I'll run the tests and take a note.")
        .pauses(PAUSE)
        .runs(
            Exec::new("cargo test").prints("running 2 tests\ntest parses_floats ... ok\ntest parses_integers ... ok\n"),
        )
        .pauses(PAUSE)
        .then(|turn, so_far| turn.edits("NOTES.md", format!("# Notes\n\n{}\n", so_far.prompt())))
        .pauses(PAUSE)
        .asks_to_run(Exec::new("cargo install --path .").because("It writes outside the folder."))
        .if_allowed(
            |turn| turn.answers("Installed, or so we pretend. Your words are in `NOTES.md`, which you can undo."),
            |turn| turn.answers("I installed nothing. Your words are in `NOTES.md`, which you can undo."),
        )
}
