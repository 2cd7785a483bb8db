//! The limits of one connection. [`ClientBuilder`](crate::ClientBuilder) documents them.

use std::time::Duration;

use tokio::time::Instant;

use crate::OnStall;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request_timeout: Duration,
    pub(crate) stop_timeout: Duration,
    pub(crate) grace: Duration,
    pub(crate) patience: Patience,
    pub(crate) max_in_flight: usize,
    pub(crate) max_open_requests: usize,
    pub(crate) max_frame_bytes: usize,
    pub(crate) max_backlog_bytes: usize,
}

/// How long a run may be silent. The client has the default, and a run may have its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub(crate) start_timeout: Duration,
    pub(crate) stall_timeout: Duration,
    pub(crate) on_stall: OnStall,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_timeout: Duration::from_secs(60),
            stop_timeout: Duration::from_secs(10),
            grace: Duration::from_secs(3),
            patience: Patience {
                start_timeout: Duration::from_secs(60),
                stall_timeout: Duration::from_secs(15 * 60),
                on_stall: OnStall::Interrupt,
            },
            max_in_flight: 64,
            max_open_requests: 1024,
            max_frame_bytes: 128 << 20,
            max_backlog_bytes: 256 << 20,
        }
    }
}

/// The time, and the earliest moment at which a deadline may have passed.
///
/// Deadlines that move later are not tracked: the alarm rings early, and the check that follows sets it again.
pub(crate) struct Clock {
    pub(crate) now: Instant,
    pub(crate) alarm: Option<Instant>,
    /// Whether the driver has yet to hear of an earlier alarm.
    pub(crate) moved_up: bool,
}

impl Clock {
    /// Sets a deadline that far from now.
    pub(crate) fn after(&mut self, wait: Duration) -> Instant {
        let deadline = later(self.now, wait);
        self.ring_at(deadline);
        deadline
    }

    /// Whether the deadline has passed. If not, the alarm will ring for it.
    pub(crate) fn passed(&mut self, deadline: Instant) -> bool {
        if deadline > self.now {
            self.ring_at(deadline);
        }
        deadline <= self.now
    }

    fn ring_at(&mut self, deadline: Instant) {
        if self.alarm.is_none_or(|alarm| deadline < alarm) {
            self.alarm = Some(deadline);
            self.moved_up = true;
        }
    }
}

/// Adds without overflow, so that `Duration::MAX` can mean never.
pub(crate) fn later(time: Instant, wait: Duration) -> Instant {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    time + wait.min(TEN_YEARS)
}
