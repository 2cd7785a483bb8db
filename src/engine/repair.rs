//! Asks again, in a further turn of the same run, when the final answer is not the value that the caller asked for.

use super::TurnStart;
use crate::{Error, Result};

type Ask = dyn Fn(&Error) -> Result<TurnStart> + Send;

/// The turns that a run may still spend on its answer.
pub(crate) struct Repairs {
    left: u32,
    /// Makes the call that tells the model what was wrong. It runs none of the caller's code.
    ask: Box<Ask>,
    answer: Answer,
}

/// What is known of the latest turn's answer.
enum Answer {
    Unchecked,
    BeingChecked,
    Checked(Result<()>),
}

/// What becomes of a run whose turn has completed.
pub(super) enum Next {
    /// The answer has to be checked.
    Check,
    Wait,
    /// The run ends, with an answer that has passed or that has yet to be judged.
    Finish {
        has_passed: bool,
    },
    Repair(Box<TurnStart>, Error),
}

impl Repairs {
    pub(crate) fn new(attempts: u32, ask: impl Fn(&Error) -> Result<TurnStart> + Send + 'static) -> Self {
        Self { left: attempts, ask: Box::new(ask), answer: Answer::Unchecked }
    }

    pub(super) fn on_verdict(&mut self, verdict: Result<()>) {
        self.answer = Answer::Checked(verdict);
    }

    pub(super) fn next(&mut self) -> Next {
        match &self.answer {
            _ if self.left == 0 => Next::Finish { has_passed: false },
            Answer::Unchecked => {
                self.answer = Answer::BeingChecked;
                Next::Check
            }
            Answer::BeingChecked => Next::Wait,
            Answer::Checked(Ok(())) => Next::Finish { has_passed: true },
            Answer::Checked(Err(fault)) => {
                let Ok(start) = (self.ask)(fault) else { return Next::Finish { has_passed: false } };
                let next = Next::Repair(Box::new(start), fault.clone());
                (self.left, self.answer) = (self.left - 1, Answer::Unchecked);
                next
            }
        }
    }
}
