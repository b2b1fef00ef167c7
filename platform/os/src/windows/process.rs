//! Starting and ending processes.

use std::io::{self, ErrorKind, stderr, stdin, stdout};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
};

use super::{job, process_table};
use crate::process::{Force, Identity};

pub(crate) const SHELL: &str = "cmd";

/// `cmd` has rules of its own for quotes. With `/s` it drops the outer pair, and takes the rest as typed.
pub(crate) fn pass_command_line(shell: &mut Command, line: &str) -> io::Result<()> {
    let line = line.trim();
    if line.contains('\n') {
        let advice = "cmd would run only the first line. Join the lines with && or use desktop_powershell";
        return Err(io::Error::new(ErrorKind::InvalidInput, advice));
    }
    shell.args(["/d", "/s", "/c"]).raw_arg(format!("\"{line}\""));
    Ok(())
}

pub(crate) fn send(pid: u32, force: Force) -> io::Result<()> {
    process_table::refuse_system(pid)?;
    Identity::of(pid).ok_or_else(process_table::no_such_process)?.signal(force)
}

/// The child gets a console that has no window. With none at all, each program that it ran would open one.
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    keep_standard_handles();
    let leave_job = if job::may_be_left() { CREATE_BREAKAWAY_FROM_JOB } else { 0 };
    command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP | leave_job)
}

/// A child inherits our standard handles even when it is given others, and would hold a pipeline open for as
/// long as it ran. One that is meant to share them is given copies.
pub(super) fn keep_standard_handles() {
    for handle in [stdin().as_raw_handle(), stdout().as_raw_handle(), stderr().as_raw_handle()] {
        // SAFETY: only a flag changes, and the call fails for a handle that is missing.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}
