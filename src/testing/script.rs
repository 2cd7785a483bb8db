//! Which story each turn gets.

use std::{
    cmp::Reverse,
    sync::{Arc, Mutex},
};

use super::{Story, lock};

/// The turns that a fake or a scripted model has yet to play. More can be added at any time.
///
/// A prompt gets the story with the longest text that it contains; failing that, the next [`turn`](Self::turn);
/// failing that, [`every_turn`](Self::every_turn). A prompt that gets none fails at once.
#[derive(Clone, Debug)]
pub struct Script(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    turns: Vec<Entry>,
    compactions: Vec<Story>,
    mistakes: Vec<String>,
}

#[derive(Debug)]
struct Entry {
    prompt_part: String,
    repeats: bool,
    story: Story,
}

impl Script {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Adds a turn, to be played once, in order.
    pub fn turn(&self, story: impl FnOnce(Story) -> Story) -> &Self {
        self.turn_for("", story)
    }

    /// Adds a turn, to be played once, for a prompt that contains this text.
    pub fn turn_for(&self, prompt_part: impl Into<String>, story: impl FnOnce(Story) -> Story) -> &Self {
        self.add(Entry { prompt_part: prompt_part.into(), repeats: false, story: story(Story::default()) })
    }

    /// Sets the story of every turn that has no other.
    pub fn every_turn(&self, story: impl FnOnce(Story) -> Story) -> &Self {
        self.every_turn_for("", story)
    }

    /// Sets the story of every prompt that contains this text.
    pub fn every_turn_for(&self, prompt_part: impl Into<String>, story: impl FnOnce(Story) -> Story) -> &Self {
        self.add(Entry { prompt_part: prompt_part.into(), repeats: true, story: story(Story::default()) })
    }

    /// Adds the story of a compaction, to make it wait or fail. Compactions without one succeed.
    pub fn compaction(&self, story: impl FnOnce(Story) -> Story) -> &Self {
        let story = story(Story::default());
        lock(&self.0).compactions.push(story);
        self
    }

    /// Checks that the test went as scripted.
    ///
    /// # Panics
    ///
    /// If a turn was never played, something unscripted arrived, or a step could not be performed.
    #[track_caller]
    pub fn verify(&self) {
        let state = lock(&self.0);
        let unplayed = state.turns.iter().filter(|turn| !turn.repeats).map(Entry::describe);
        let unplayed = unplayed.chain(state.compactions.iter().map(|_| "a compaction".to_owned()));
        let problems: Vec<_> =
            state.mistakes.iter().cloned().chain(unplayed.map(|turn| format!("never played: {turn}"))).collect();
        assert!(problems.is_empty(), "the test did not go as scripted:\n- {}", problems.join("\n- "));
    }

    fn add(&self, turn: Entry) -> &Self {
        let mut state = lock(&self.0);
        if turn.repeats {
            state.turns.retain(|other| !other.repeats || other.prompt_part != turn.prompt_part);
        }
        state.turns.push(turn);
        self
    }

    /// The story for a prompt, or the mistake of having none.
    pub(super) fn take(&self, prompt: &str) -> Result<Story, String> {
        let mut state = lock(&self.0);
        let matching = state.turns.iter().enumerate().filter(|(_, turn)| prompt.contains(&turn.prompt_part));
        match matching.min_by_key(|(_, turn)| (Reverse(turn.prompt_part.len()), turn.repeats)) {
            Some((_, turn)) if turn.repeats => Ok(turn.story.clone()),
            Some((index, _)) => Ok(state.turns.remove(index).story),
            None => {
                let left: Vec<_> = state.turns.iter().map(Entry::describe).collect();
                let left = if left.is_empty() { "nothing".to_owned() } else { left.join(", ") };
                Err(format!("no turn is scripted for the prompt {prompt:?}; add one with `turn`. Left to play: {left}"))
            }
        }
    }

    pub(super) fn take_compaction(&self) -> Story {
        let mut state = lock(&self.0);
        if state.compactions.is_empty() { Story::default().says("A summary.") } else { state.compactions.remove(0) }
    }

    /// Keeps a mistake for `verify`, since the code under test may swallow the error that reports it.
    pub(super) fn note_mistake(&self, mistake: &str) {
        lock(&self.0).mistakes.push(mistake.to_owned());
    }
}

impl Entry {
    fn describe(&self) -> String {
        match self.prompt_part.as_str() {
            "" => "a turn for any prompt".to_owned(),
            part => format!("a turn for {part:?}"),
        }
    }
}

/// The most used methods of [`Script`], for a builder that has a `script()`.
macro_rules! script_shortcuts {
    () => {
        /// Adds a turn, to be played once, in order.
        #[must_use]
        pub fn turn(self, story: impl FnOnce(Story) -> Story) -> Self {
            self.script().turn(story);
            self
        }

        /// Adds a turn, to be played once, for a prompt that contains this text. The longest match wins.
        #[must_use]
        pub fn turn_for(self, prompt_part: impl Into<String>, story: impl FnOnce(Story) -> Story) -> Self {
            self.script().turn_for(prompt_part, story);
            self
        }

        /// Sets the story of every turn that has no other.
        #[must_use]
        pub fn every_turn(self, story: impl FnOnce(Story) -> Story) -> Self {
            self.script().every_turn(story);
            self
        }
    };
}
pub(super) use script_shortcuts;
