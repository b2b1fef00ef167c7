//! Starting and signalling processes.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process, setsid};

use crate::process::Force;

pub(crate) const SHELL: &str = "bash";

pub(crate) fn pass_command_line(shell: &mut Command, line: &str) -> io::Result<()> {
    shell.args(["-lc", "--", line]);
    Ok(())
}

pub(crate) fn send(pid: u32, force: Force) -> io::Result<()> {
    Ok(kill_process(target(pid)?, signal_for(force))?)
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

pub(super) fn target(pid: u32) -> io::Result<Pid> {
    let refused = || io::Error::new(io::ErrorKind::InvalidInput, format!("pid {pid} may not be signalled"));
    single(pid).filter(|pid| !pid.is_init()).ok_or_else(refused)
}

pub(super) fn signal_for(force: Force) -> Signal {
    match force {
        Force::Ask => Signal::TERM,
        Force::Kill => Signal::KILL,
    }
}
