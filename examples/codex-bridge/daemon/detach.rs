//! Cuts the daemon loose from the process that started it.
#![expect(unsafe_code, reason = "the standard library can't close or replace a descriptor that it did not open")]

use std::{
    fs::{self, File},
    os::fd::{AsRawFd, RawFd},
    path::Path,
};

use crate::store::private_file;

/// Leaves the terminal's session, and closes what the caller left open, such as a pipe that a shell waits on.
///
/// Call it before this process opens anything or starts a thread.
pub(crate) fn leave_caller() {
    // Fails only for a group's leader, which a launched daemon is not.
    _ = rustix::process::setsid();
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns it. The listing's own is closed already, which is harmless.
        unsafe { libc::close(descriptor) };
    }
}

/// Points standard error at a file. That closes the launcher's pipe, which tells it that the daemon is ready.
pub(super) fn log_to(path: &Path) {
    let log = private_file().append(true).open(path).or_else(|_| File::options().write(true).open("/dev/null"));
    if let Ok(log) = log {
        // SAFETY: both descriptors are open, and standard error stays so.
        unsafe { libc::dup2(log.as_raw_fd(), libc::STDERR_FILENO) };
    }
}
