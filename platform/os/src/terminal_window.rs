//! Opening the desktop's terminal.

use std::io;
use std::path::Path;
use std::process::Child;

#[cfg_attr(unix, path = "unix/terminal_window.rs")]
#[cfg_attr(windows, path = "windows/terminal_window.rs")]
mod sys;

/// Opens a window in `directory` that runs `program`, or with none the user's shell.
pub fn open(directory: &Path, program: Option<&Path>) -> io::Result<Child> {
    sys::open(directory, program)
}
