//! Processes: finding, starting, ending and waiting for them.

pub mod memory;
mod supervisor;
mod table;
#[cfg(target_os = "linux")]
#[path = "../unix/linux/usage.rs"]
pub mod usage;

use std::fs::File;
use std::io;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub use supervisor::{Event, Exit, Stream, Supervisor};
pub use table::{
    Entry, Force, Identity, Listener, Transport, list, listeners, signal_tree, signal_with_tree,
};

use crate::sys;

/// The program that interprets a command line.
pub const SHELL: &str = sys::process::SHELL;

/// A process that is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// The base name of its executable. Another user's may be cut short.
    pub name: String,
    /// Stands for the moment that it started, and so tells it from a later process with the same id,
    /// also after a reboot. Compare it only for equality.
    pub started: u64,
}

/// The process with this id, unless there is none or it has exited and only waits to be reaped.
pub fn describe(pid: u32) -> Option<Description> {
    sys::process_table::describe(pid)
}

/// Asks a process to exit. Ids 0 and 1 are refused.
pub fn terminate(pid: u32) -> io::Result<()> {
    sys::process::send(pid, Force::Ask)
}

/// Ends a process with no chance to clean up. Ids 0 and 1 are refused.
pub fn kill(pid: u32) -> io::Result<()> {
    sys::process::send(pid, Force::Kill)
}

/// Blocks until the process has exited, and says whether it did within `timeout`. It need not be a child.
pub fn wait_for_exit(pid: u32, timeout: Duration) -> io::Result<bool> {
    sys::process_table::wait_for_exit(pid, timeout)
}

/// Starts `command` apart from this process and its terminal, with empty input and all output in `log`.
pub fn spawn_detached(mut command: Command, log: File) -> io::Result<Child> {
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    detach(&mut command).spawn()
}

/// Makes `command` start with no terminal, out of reach of Ctrl+C and of a closing window.
pub fn detach(command: &mut Command) -> &mut Command {
    sys::process::detach(command)
}

/// Gives `shell`, a command for [`SHELL`], the arguments that make it run `line` in the user's environment.
/// It fails for a line that the shell would run only a part of.
pub fn pass_command_line(shell: &mut Command, line: &str) -> io::Result<()> {
    sys::process::pass_command_line(shell, line)
}
