//! Opening the desktop's terminal.

use std::io;
use std::path::Path;
use std::process::Child;

use crate::sys;

/// Opens a window in `directory` that runs `program`, or with none the user's shell.
pub fn open(directory: &Path, program: Option<&Path>) -> io::Result<Child> {
    sys::terminal_window::open(directory, program)
}
