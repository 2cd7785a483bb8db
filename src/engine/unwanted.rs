//! A turn that was given up before its id was known. If it shows up after all, it has to be stopped.

use std::time::Instant;

use super::{
    Context, TurnKey, TurnKind,
    turn::{Phase, Turn},
};
use crate::{Error, input::texts, protocol::UserInput, rpc::later};

pub(super) struct Unwanted {
    key: TurnKey,
    cause: Error,
    mark: Mark,
    /// A turn that begins before this is taken for it. A later one, such as a goal's, is more likely another.
    begins_by: Instant,
}

/// What tells the turn from any other, however late it shows up.
enum Mark {
    /// It echoes these texts.
    Prompt(Vec<String>),
    /// It was under way already, so it is the next turn that a frame names.
    UnderWay,
    None,
}

impl Unwanted {
    /// `None` if the turn can't show up, or has an id to be known by.
    pub(super) fn of(turn: &Turn, cause: &Error, cx: &Context) -> Option<Self> {
        let mark = match turn.phase() {
            _ if turn.id.is_some() => return None,
            Phase::LookingUp { thread_is_active: false, .. } => return None,
            Phase::LookingUp { .. } | Phase::Unnamed => Mark::UnderWay,
            Phase::Requested { kind: TurnKind::Prompt(texts), .. } => Mark::Prompt(texts.clone()),
            _ => Mark::None,
        };
        let begins_by = later(cx.clock.now(), turn.start_timeout(cx));
        Some(Self { key: turn.key, cause: cause.clone(), mark, begins_by })
    }

    /// Whether a late reply to the call for the turn `key` leaves nothing to watch for.
    pub(super) fn is_settled_by(&self, key: TurnKey, is_refusal: bool, names_turn: bool) -> bool {
        // A review begins under a second id, which its reply does not give.
        self.key == key && (is_refusal || names_turn && matches!(self.mark, Mark::Prompt(_)))
    }

    pub(super) fn may_begin_now(&self, cx: &Context) -> bool {
        cx.clock.now() <= self.begins_by
    }

    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.mark, Mark::UnderWay)
    }

    pub(super) fn is_echoed_by(&self, message: &[UserInput]) -> bool {
        matches!(&self.mark, Mark::Prompt(prompt) if texts(message).eq(prompt))
    }

    pub(super) fn into_cause(self) -> Error {
        self.cause
    }
}
