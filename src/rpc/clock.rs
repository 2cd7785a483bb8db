//! The time as the driver last gave it, and the next moment at which a deadline needs a look.

use std::time::{Duration, Instant};

/// Whoever has a deadline asks [`poll_deadline`](Self::poll_deadline) about it after every change, which keeps the alarm set.
///
/// Deadlines that move later are not tracked: the alarm rings early, and the check that follows sets it again.
pub(crate) struct Clock {
    now: Instant,
    /// All that Codex had sent by this time has been read. Deadlines are judged by it, since a host that was paused
    /// must not blame Codex for the silence.
    read_until: Instant,
    alarm: Option<Instant>,
    alarm_moved_up: bool,
}

impl Clock {
    pub(crate) fn new(now: Instant) -> Self {
        Self { now, read_until: now, alarm: None, alarm_moved_up: false }
    }

    pub(crate) fn now(&self) -> Instant {
        self.now
    }

    pub(crate) fn set(&mut self, now: Instant) {
        self.now = self.now.max(now);
    }

    /// Makes a deadline that far from now.
    pub(crate) fn after(&mut self, wait: Duration) -> Instant {
        let deadline = later(self.now, wait);
        self.ring_at(deadline);
        deadline
    }

    /// Whether the deadline has passed. If not, it sets the alarm for it, as polling a future sets its waker.
    pub(crate) fn poll_deadline(&mut self, deadline: Instant) -> bool {
        if deadline > self.read_until {
            self.ring_at(deadline);
        }
        deadline <= self.read_until
    }

    pub(crate) fn alarm(&self) -> Option<Instant> {
        self.alarm
    }

    /// Lets the deadlines up to `read_until` pass, and clears the alarm for those that remain to set.
    pub(crate) fn ring(&mut self, read_until: Instant) {
        self.set(read_until);
        (self.read_until, self.alarm) = (self.read_until.max(read_until), None);
    }

    /// Whether the alarm has become earlier since this was last asked.
    pub(crate) fn take_alarm_moved_up(&mut self) -> bool {
        std::mem::take(&mut self.alarm_moved_up)
    }

    fn ring_at(&mut self, deadline: Instant) {
        if self.alarm.is_none_or(|alarm| deadline < alarm) {
            (self.alarm, self.alarm_moved_up) = (Some(deadline), true);
        }
    }
}

/// Adds without overflow, so that `Duration::MAX` can mean never.
pub(crate) fn later(time: Instant, wait: Duration) -> Instant {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    time + wait.min(TEN_YEARS)
}
