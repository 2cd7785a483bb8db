//! Frames of threads that no session knows. A sub-agent may speak before the item that announces it.

use std::collections::VecDeque;

use tokio::time::Instant;

use super::limits::Clock;
use crate::protocol::RequestId;

const MAX_FRAMES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;

pub(crate) struct Orphan {
    pub(crate) thread_id: String,
    pub(crate) line: String,
    pub(crate) request: Option<RequestId>,
    pub(crate) deadline: Instant,
}

#[derive(Default)]
pub(crate) struct Orphans {
    frames: VecDeque<Orphan>,
    bytes: usize,
}

impl Orphans {
    pub(crate) fn keep(&mut self, orphan: Orphan) {
        self.bytes += orphan.line.len();
        self.frames.push_back(orphan);
    }

    pub(crate) fn len(&self) -> usize {
        self.frames.len()
    }

    /// Removes and returns the frames that match, oldest first.
    pub(crate) fn take(&mut self, wanted: impl Fn(&Orphan) -> bool) -> VecDeque<Orphan> {
        let (taken, kept): (VecDeque<_>, _) = self.frames.drain(..).partition(wanted);
        self.frames = kept;
        self.bytes -= taken.iter().map(|orphan| orphan.line.len()).sum::<usize>();
        taken
    }

    /// The oldest frame, if it has waited too long or there are too many.
    pub(crate) fn next_expired(&mut self, clock: &mut Clock) -> Option<Orphan> {
        let crowded = self.frames.len() > MAX_FRAMES || self.bytes > MAX_BYTES;
        if !clock.passed(self.frames.front()?.deadline) && !crowded {
            return None;
        }
        self.frames.pop_front().inspect(|orphan| self.bytes -= orphan.line.len())
    }
}
