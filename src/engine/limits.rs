//! The limits of one connection. [`ClientBuilder`](crate::ClientBuilder) documents them.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request_timeout: Duration,
    pub(crate) stop_timeout: Duration,
    pub(crate) grace: Duration,
    pub(crate) silence: SilenceLimits,
    pub(crate) max_in_flight: usize,
    pub(crate) max_open_requests: usize,
    pub(crate) max_frame_bytes: usize,
    pub(crate) max_backlog_bytes: usize,
}

/// How long a run may be silent. The client has the default, and a run may have its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SilenceLimits {
    pub(crate) start_timeout: Duration,
    pub(crate) stall_timeout: Duration,
    pub(crate) on_stall: OnStall,
}

/// What becomes of a run that shows no activity for too long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStall {
    /// It is interrupted, and ends with [`ErrorKind::Stalled`](crate::ErrorKind::Stalled).
    #[default]
    Interrupt,
    /// Its status becomes [`Stalled`](crate::Status::Stalled) until something happens, and it may wait for ever.
    Report,
}

impl Limits {
    /// With more than this waiting to be written, Codex is taken to have stopped reading.
    pub(super) fn max_unsent_bytes(&self) -> usize {
        self.max_backlog_bytes.max(self.max_frame_bytes)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_timeout: Duration::from_secs(60),
            stop_timeout: Duration::from_secs(10),
            grace: Duration::from_secs(3),
            silence: SilenceLimits {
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
