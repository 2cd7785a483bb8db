//! Input that joins a running turn. Codex accepts a steer, and then drops it if the turn is interrupted first.

use std::mem;

use super::Ticket;
use crate::{Error, ErrorKind, input::texts, protocol::UserInput};

pub(super) struct Steering {
    /// The first user message of a turn is its prompt, whatever it says.
    prompt_due: bool,
    /// Steers that Codex has not echoed as a user message.
    unseen: Vec<Steer>,
}

struct Steer {
    ticket: Ticket,
    input: Vec<UserInput>,
    accepted: bool,
}

impl Steering {
    pub(super) fn new(prompt_due: bool) -> Self {
        Self { prompt_due, unseen: Vec::new() }
    }

    pub(super) fn on_sent(&mut self, ticket: Ticket, input: Vec<UserInput>) {
        self.unseen.push(Steer { ticket, input, accepted: false });
    }

    pub(super) fn on_reply(&mut self, ticket: Ticket, accepted: bool) {
        self.unseen.retain(|steer| steer.ticket != ticket || accepted);
        self.unseen.iter_mut().for_each(|steer| steer.accepted |= steer.ticket == ticket);
    }

    pub(super) fn on_user_message(&mut self, content: &[UserInput]) {
        if !mem::take(&mut self.prompt_due)
            && let Some(echoed) = self.unseen.iter().position(|steer| texts(&steer.input).eq(texts(content)))
        {
            self.unseen.remove(echoed);
        }
    }

    /// Whether every steer is known to be accepted or refused.
    pub(super) fn is_settled(&self) -> bool {
        self.unseen.iter().all(|steer| steer.accepted)
    }

    /// What Codex accepted, and the model never saw.
    pub(super) fn take_lost(&mut self) -> Vec<Vec<UserInput>> {
        self.unseen.drain(..).filter(|steer| steer.accepted).map(|steer| steer.input).collect()
    }
}

pub(crate) fn cannot_steer() -> Error {
    Error::new(ErrorKind::NotPending, "the run is over or is being stopped. Send this as a new run")
}
