//! The terminal at which the user types: standard input, or the controlling terminal when that is a pipe.

use std::io;

use crate::interrupt::Interrupt;
use crate::sys;

/// How typing reaches the program. In every mode Ctrl+C stays a signal, and output is as usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// Key by key, with no echo. Ctrl+Z is a key too, so that the mode can be left before [`suspend`].
    Keys,
    /// In lines, with no echo.
    Hidden,
}

/// Keeps the terminal in a mode until it is dropped. What was typed ahead survives both changes.
#[derive(Debug)]
pub struct Mode {
    _restores: sys::keyboard::Mode,
}

impl Mode {
    /// Changes the mode.
    pub fn enter(typing: Typing) -> io::Result<Self> {
        Ok(Self { _restores: sys::keyboard::Mode::enter(typing)? })
    }
}

/// Whether there is such a terminal, and this process can read it now. A background job cannot.
pub fn is_present() -> bool {
    sys::keyboard::is_present()
}

/// Waits for typing, and gives how many bytes came: 0 if input has ended, and `None` if `interrupt` was raised.
pub fn read(buffer: &mut [u8], interrupt: &Interrupt) -> io::Result<Option<usize>> {
    sys::keyboard::read(buffer, &interrupt.0)
}

/// Writes to the controlling terminal, wherever the standard streams go.
pub fn show(text: &str) -> io::Result<()> {
    sys::keyboard::show(text)
}

/// The terminal's height.
pub fn rows() -> Option<usize> {
    sys::keyboard::rows()
}

/// Stops this job, as Ctrl+Z does, and returns when it is resumed.
pub fn suspend() -> io::Result<()> {
    sys::keyboard::suspend()
}
