//! Job objects. Whatever a member starts is a member too, whatever becomes of its parent.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, HANDLE};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    OpenJobObjectW, QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::SystemServices::JOB_OBJECT_QUERY;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::handle::{aligned, check, owned};
use super::process_table::{object_name, this_process};
use crate::process::Identity;

type Limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION;

/// A supervisor and its descendants. It is named after the supervisor, so that any client can find them.
pub(super) struct Job(OwnedHandle);

impl Job {
    /// Puts this process in a new job, whose other members die when it does.
    pub(super) fn enter() -> io::Result<Self> {
        let name = object_name("job", this_process());
        // SAFETY: the name ends with a zero, and the handle is new.
        let job = Self(unsafe { owned(CreateJobObjectW(null(), name.as_ptr())) }?);
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), GetCurrentProcess()) })?;
        Ok(job)
    }

    pub(super) fn of(supervisor: Identity) -> Option<Self> {
        let name = object_name("job", supervisor);
        // SAFETY: the name ends with a zero, and the handle is new.
        unsafe { owned(OpenJobObjectW(JOB_OBJECT_QUERY, 0, name.as_ptr())) }.ok().map(Self)
    }

    /// Lets the members outlive the supervisor.
    pub(super) fn release(&self) -> io::Result<()> {
        self.limit(0)
    }

    pub(super) fn members(&self) -> io::Result<Vec<u32>> {
        let (job, mut bytes) = (self.0.as_raw_handle(), 4096);
        loop {
            let mut room = aligned(bytes);
            let list = room.as_mut_ptr().cast::<JOBOBJECT_BASIC_PROCESS_ID_LIST>();
            // SAFETY: the buffer holds `bytes`, and the list in it is as long as it says.
            unsafe {
                match check(QueryInformationJobObject(
                    job,
                    JobObjectBasicProcessIdList,
                    list.cast(),
                    bytes as u32,
                    null_mut(),
                )) {
                    Err(error) if error.raw_os_error() == Some(ERROR_MORE_DATA as i32) => bytes *= 4,
                    Err(error) => return Err(error),
                    Ok(()) => {
                        let ids = (&raw const (*list).ProcessIdList).cast::<usize>();
                        return Ok((0..(*list).NumberOfProcessIdsInList as usize)
                            .map(|at| *ids.add(at) as u32)
                            .collect());
                    }
                }
            }
        }
    }

    /// Holds each member to that many bytes. The job lasts for as long as they do.
    #[cfg(feature = "tray")]
    pub(super) fn limit_memory(self, bytes: u64) -> io::Result<()> {
        use windows_sys::Win32::System::JobObjects::JOB_OBJECT_LIMIT_PROCESS_MEMORY;
        let limits = Limits { ProcessMemoryLimit: bytes as usize, ..Limits::default() };
        let limited = self.set(JOB_OBJECT_LIMIT_PROCESS_MEMORY, limits);
        // To close a job that still kills on closing would end this process.
        std::mem::forget(self);
        limited
    }

    fn limit(&self, flags: u32) -> io::Result<()> {
        self.set(flags, Limits::default())
    }

    fn set(&self, flags: u32, mut limits: Limits) -> io::Result<()> {
        let job: HANDLE = self.0.as_raw_handle();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (limits, length) = ((&raw const limits).cast(), size_of::<Limits>() as u32);
        // SAFETY: the structure is the one that its class names.
        check(unsafe { SetInformationJobObject(job, JobObjectExtendedLimitInformation, limits, length) })
    }
}

/// Whether this process is in a job that lets a child leave. An SSH session's does, and kills those that stay.
pub(super) fn may_be_left() -> bool {
    let mut limits = Limits::default();
    let (to, length) = ((&raw mut limits).cast(), size_of::<Limits>() as u32);
    // SAFETY: the structure is the one that its class names. Outside a job it stays as zeroes.
    unsafe {
        QueryInformationJobObject(null_mut(), JobObjectExtendedLimitInformation, to, length, null_mut())
    };
    limits.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0
}
