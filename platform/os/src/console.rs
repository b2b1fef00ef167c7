//! The user's terminal.

use std::io;

use crate::interrupt::Interrupt;
use crate::sys;

/// How a wait for a line ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// The user pressed Enter. The line break is not included.
    Line(String),
    /// Input ended before a line did.
    Closed,
    /// The interrupt was raised.
    Interrupted,
}

/// Makes the terminal obey escape sequences, which a Windows console does only when asked.
pub fn enable_escapes() {
    sys::console::enable_escapes();
}

/// The columns of the terminal on standard output, else of the one on standard error.
pub fn width() -> Option<usize> {
    sys::console::width()
}

/// Whether standard input is a terminal that this process can read now. A background job's is not.
pub fn can_prompt() -> bool {
    sys::console::can_prompt()
}

/// Throws away what was typed and not yet read, so that it can't answer a question not yet asked.
pub fn discard_type_ahead() -> io::Result<()> {
    sys::console::discard_type_ahead()
}

/// Waits for one line from the [keyboard](crate::keyboard), or for `interrupt`.
///
/// It reads nothing past the line, and does not see what [`std::io::stdin`] has already buffered.
pub fn read_line(interrupt: &Interrupt) -> io::Result<Input> {
    sys::console::read_line(&interrupt.0)
}
