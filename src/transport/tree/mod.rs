//! Holds a process together with all its descendants, so that they can be ended as one.
//!
//! Each system's `Tree` has the same methods: `spawn`; `terminate`, which asks; `kill`, which doesn't block; and
//! `emptied`, which waits for a kill to take effect. Dropping a tree ends it, and so does the death of the host.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(super) use unix::Tree;
#[cfg(windows)]
pub(super) use windows::Tree;

/// How often `emptied` looks. Usually nothing is left, and it never waits.
#[cfg(any(target_os = "linux", windows))]
const POLL: std::time::Duration = std::time::Duration::from_millis(2);

/// Ends the processes that one thread's commands have left. Only on Linux can they be told from the rest.
#[cfg(target_os = "linux")]
pub(crate) type CommandKiller = linux::Mark;

#[cfg(not(target_os = "linux"))]
#[derive(Clone, Copy)]
pub(crate) enum CommandKiller {}

#[cfg(not(target_os = "linux"))]
impl CommandKiller {
    pub(crate) fn kill_commands_of(self, _thread_id: &str) -> bool {
        match self {}
    }
}

impl Tree {
    pub(super) fn command_killer(&self) -> Option<CommandKiller> {
        #[cfg(target_os = "linux")]
        return self.mark();
        #[cfg(not(target_os = "linux"))]
        None
    }
}
