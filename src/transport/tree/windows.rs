//! A job object, which Windows ends when its last handle closes: on drop, and when the host dies.

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    ptr,
};

use tokio::process::{Child, Command};
use windows_sys::Win32::System::{
    JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
        JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, QueryInformationJobObject,
        SetInformationJobObject, TerminateJobObject,
    },
    Threading::CREATE_NO_WINDOW,
};

pub(in crate::transport) struct Tree {
    job: OwnedHandle,
}

impl Tree {
    pub(in crate::transport) fn spawn(mut command: Command) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null, and the result is null or a new handle that is ours.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;

        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the pointer and the size are those of the structure that the class names.
        check(unsafe { SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size) })?;

        // A console of its own keeps the host's Ctrl-C from Codex. It starts no command before the handshake, so none
        // can slip out before it has joined the job.
        let child = command.creation_flags(CREATE_NO_WINDOW).kill_on_drop(true).spawn()?;
        if let Some(process) = child.raw_handle() {
            // SAFETY: both handles are open.
            check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), process) })?;
        }
        Ok((child, Self { job }))
    }

    /// Windows has no gentler way than the end of input, which has been tried.
    pub(in crate::transport) fn terminate(&self) {
        self.kill();
    }

    pub(in crate::transport) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }

    pub(in crate::transport) async fn emptied(&mut self) {
        while self.active_processes().is_ok_and(|count| count > 0) {
            tokio::time::sleep(super::POLL).await;
        }
    }

    fn active_processes(&self) -> io::Result<u32> {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        // SAFETY: the pointer and the size are those of the structure that the class names.
        check(unsafe {
            QueryInformationJobObject(self.job.as_raw_handle(), class, (&raw mut counts).cast(), size, ptr::null_mut())
        })?;
        Ok(counts.ActiveProcesses)
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
