//! Requests to shut down.

use std::io;

use crate::sys;

/// A request to shut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The terminal was closed.
    Hangup,
    /// The user pressed Ctrl+C.
    Interrupt,
    /// Another program asked.
    Terminate,
}

impl Signal {
    /// The name in logs, such as `SIGTERM`.
    pub fn name(self) -> &'static str {
        ["SIGHUP", "SIGINT", "SIGTERM"][self as usize]
    }

    /// The exit status by which shells know that this signal ended a program.
    pub fn exit_code(self) -> u8 {
        [129, 130, 143][self as usize]
    }
}

/// From now on a request to shut down calls `react`, on a thread of its own, instead of ending the process.
///
/// Call it before starting other threads: it unblocks every signal, and they and their children inherit
/// that. Under `nohup` a hang-up stays ignored.
pub fn on_shutdown(react: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    sys::signals::on_shutdown(react)
}
