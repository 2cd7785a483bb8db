//! Finds the descendants of a process after they have left its group, its session and its parentage.
//!
//! Codex starts each command in a session of its own, with a filtered environment, and once Codex is dead they are
//! children of `init`. What they still inherit is resource limits. Linux has not enforced `RLIMIT_LOCKS` since 2.4.25,
//! so a huge random value there marks a tree and changes nothing else. It needs no privilege, unlike a cgroup, and
//! leaves the host alone, unlike making it a subreaper. It finds what strays, and is no barrier: a process can shed it.

use std::{
    collections::HashSet,
    fmt, fs,
    hash::{BuildHasher, RandomState},
    ptr, thread,
    time::{Duration, Instant},
};

use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, getrlimit, kill_process, pidfd_open, pidfd_send_signal, setrlimit,
};
use tokio::process::{ChildStdout, Command};

/// A killed process forks no more, so a second pass normally finds nothing new.
const MOST_PASSES: usize = 64;

/// Four times the default, and a small part of what a user's pipes may hold in all.
const PIPE_BYTES: usize = 256 * 1024;

/// How long a command may take to tidy up, such as to remove a lock file, before it is killed.
const AFTER_TERMINATE: Duration = Duration::from_millis(200);
/// Only a process that is stuck in the kernel outlasts a kill.
const AFTER_KILL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Mark(u64);

impl Mark {
    pub(super) fn random() -> Self {
        // The second quarter of the range: far from any value set on purpose, and positive if read as signed.
        let quarter = u64::MAX / 4;
        Self(quarter + RandomState::new().hash_one(std::process::id()) % quarter)
    }

    /// Where an administrator has lowered the hard limit, there is no mark, and the process group is all there is.
    pub(super) fn is_possible() -> bool {
        getrlimit(Resource::Locks).maximum.is_none()
    }

    pub(super) fn put_on(self, command: &mut Command) {
        let marked = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                _ = setrlimit(Resource::Locks, marked);
                Ok(())
            });
        }
    }

    pub(super) fn kill_all(self) {
        self.signal_all(Signal::KILL, |_| true);
    }

    /// Ends what the commands of one thread have left, and blocks until it is gone. Returns false if it would not go.
    ///
    /// Codex gives every command its thread's id in a variable, whatever other variables it is told to leave out.
    pub(crate) fn kill_commands_of(self, thread_id: &str) -> bool {
        let variable = format!("CODEX_THREAD_ID={thread_id}");
        let is_command = |pid: Pid| {
            let environment = fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
        };
        let began = Instant::now();
        self.signal_all(Signal::TERM, is_command);
        // A process that is in the middle of `exec` shows no variables, so one look that finds nothing is not enough.
        let mut empty_looks = 0;
        while empty_looks < 2 && began.elapsed() < AFTER_KILL {
            thread::sleep(super::POLL);
            if began.elapsed() > AFTER_TERMINATE {
                self.signal_all(Signal::KILL, is_command);
            }
            empty_looks = if self.bearers().any(is_command) { 0 } else { empty_looks + 1 };
        }
        if empty_looks < 2 {
            self.signal_all(Signal::KILL, is_command);
        }
        empty_looks > 0 || !self.bearers().any(is_command)
    }

    pub(super) fn is_on_a_live_process(self) -> bool {
        // A zombie has no program any more, and may wait long for a parent that is not ours to reap it.
        self.bearers().any(|pid| fs::read_link(format!("/proc/{}/exe", pid.as_raw_pid())).is_ok())
    }

    fn bearers(self) -> impl Iterator<Item = Pid> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        pids.filter(move |pid| self.is_on(*pid))
    }

    fn is_on(self, pid: Pid) -> bool {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: a null new limit only reads, and `limit` outlives the call. rustix has no form that only reads.
        let result = unsafe { libc::prlimit64(pid.as_raw_pid(), libc::RLIMIT_LOCKS, ptr::null(), &mut limit) };
        result == 0 && limit.rlim_cur == self.0
    }

    fn signal_all(self, signal: Signal, wanted: impl Fn(Pid) -> bool) {
        let mut signalled = HashSet::new();
        for _ in 0..MOST_PASSES {
            let before = signalled.len();
            for pid in self.bearers().filter(|pid| wanted(*pid) && signalled.insert(*pid)) {
                // Pinned before it is checked again, so that an id which was reused meanwhile is never hit.
                let pinned = pidfd_open(pid, PidfdFlags::empty());
                if self.is_on(pid) && wanted(pid) {
                    // There is no pinning before Linux 5.3, or without a free descriptor.
                    _ = pinned.map_or_else(|_| kill_process(pid, signal), |process| pidfd_send_signal(process, signal));
                }
            }
            if signalled.len() == before {
                break;
            }
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Lets a burst of frames be taken in fewer reads. A refusal costs only that.
pub(super) fn enlarge_pipe(pipe: &ChildStdout) {
    _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
}
