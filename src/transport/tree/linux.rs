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
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    ptr,
};

use libc::{pid_t, rlim_t, rlimit};
use tokio::process::{ChildStdout, Command};

/// A killed process forks no more, so a second pass normally finds nothing new.
const MOST_PASSES: usize = 64;

/// Four times the default, and a small part of what a user's pipes may hold in all.
const PIPE_BYTES: libc::c_int = 256 * 1024;

#[derive(Clone, Copy)]
pub(super) struct Mark(rlim_t);

impl Mark {
    pub(super) fn random() -> Self {
        // The second quarter of the range: far from any value set on purpose, and positive if read as signed.
        let quarter = rlim_t::MAX / 4;
        Self(quarter + RandomState::new().hash_one(std::process::id()) as rlim_t % quarter)
    }

    /// Where an administrator has lowered the hard limit this does nothing, and the process group is all there is.
    pub(super) fn put_on(self, command: &mut Command) {
        let Some(inherited) = lock_limit(0) else { return };
        let marked = rlimit { rlim_cur: self.0, ..inherited };
        // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                libc::setrlimit(libc::RLIMIT_LOCKS, &marked);
                Ok(())
            });
        }
    }

    pub(super) fn kill_all(self) {
        let mut killed = HashSet::new();
        for _ in 0..MOST_PASSES {
            let before = killed.len();
            self.bearers().filter(|pid| killed.insert(*pid)).for_each(|pid| self.kill(pid));
            if killed.len() == before {
                break;
            }
        }
    }

    pub(super) fn is_on_a_live_process(self) -> bool {
        // A zombie has no program any more, and may wait long for a parent that is not ours to reap it.
        self.bearers().any(|pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok())
    }

    fn bearers(self) -> impl Iterator<Item = pid_t> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(move |pid| self.is_on(*pid))
    }

    fn is_on(self, pid: pid_t) -> bool {
        lock_limit(pid).is_some_and(|limit| limit.rlim_cur == self.0)
    }

    /// Pins the process before checking its mark, so that an id which was reused meanwhile is never hit.
    fn kill(self, pid: pid_t) {
        // SAFETY: the call takes no pointers, and a descriptor that it returns is new and ours.
        let pinned = unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as RawFd))
        };
        if !self.is_on(pid) {
            return;
        }
        match pinned {
            // SAFETY: the descriptor is open, and the signal's details may be null.
            Some(process) => unsafe {
                libc::syscall(libc::SYS_pidfd_send_signal, process.as_raw_fd(), libc::SIGKILL, ptr::null::<()>(), 0);
            },
            // Before Linux 5.3, or out of descriptors.
            // SAFETY: the call takes no pointers.
            None => unsafe {
                libc::kill(pid, libc::SIGKILL);
            },
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The limit of a process, or of this one for 0.
fn lock_limit(pid: pid_t) -> Option<rlimit> {
    let mut limit = rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: a null new limit only reads, and `limit` outlives the call.
    (unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, ptr::null(), &mut limit) } == 0).then_some(limit)
}

/// Lets a burst of frames be taken in fewer reads. A refusal costs only that.
pub(super) fn enlarge_pipe(pipe: &ChildStdout) {
    // SAFETY: the descriptor is open, and the call takes no pointers.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, PIPE_BYTES) };
}
