//! Starting and signalling processes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process, setsid};

pub(crate) fn terminate(pid: u32) -> io::Result<()> {
    send(pid, Signal::TERM)
}

pub(crate) fn kill(pid: u32) -> io::Result<()> {
    send(pid, Signal::KILL)
}

#[allow(unsafe_code)]
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: the hook makes one system call and allocates nothing, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// To the system, 0 and the ids that read as negative mean whole groups of processes.
pub(super) fn single(pid: u32) -> Option<Pid> {
    Pid::from_raw(i32::try_from(pid).ok()?)
}

fn send(pid: u32, signal: Signal) -> io::Result<()> {
    let refused = || io::Error::new(io::ErrorKind::InvalidInput, format!("pid {pid} may not be signalled"));
    Ok(kill_process(single(pid).filter(|pid| !pid.is_init()).ok_or_else(refused)?, signal)?)
}
