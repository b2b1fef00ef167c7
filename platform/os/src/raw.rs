//! A terminal that hands over each key as it is pressed.

use std::io;
use std::time::Duration;

use hermes_relay_core::terminal::Size;

use crate::interrupt::Interrupt;
use crate::sys;

/// How a wait for keys ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// This many bytes were read.
    Read(usize),
    /// Nothing was pressed in time.
    Quiet,
    /// The interrupt was raised.
    Interrupted,
    /// The terminal is gone.
    Closed,
}

/// How the terminal treats the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// No echo, no editing, no signals, and output as it is written.
    Raw,
    /// Lines, for a question. Ctrl+C ends the input, and not the process.
    Question,
    /// As it was found.
    Original,
}

/// The terminal on standard input. Dropping this puts it back as it was found.
#[derive(Debug)]
pub struct Console(sys::raw::Console);

impl Console {
    /// Takes note of the terminal's mode, and changes nothing.
    pub fn open() -> io::Result<Self> {
        sys::raw::Console::open().map(Self)
    }

    /// Changes the mode, and throws away what was typed in the old one.
    pub fn set_mode(&self, mode: Mode) -> io::Result<()> {
        self.0.set_mode(mode)
    }

    /// Waits for keys, for `interrupt`, or until `limit` has passed.
    pub fn read(&self, buffer: &mut [u8], interrupt: &Interrupt, limit: Option<Duration>) -> Keys {
        sys::raw::read(buffer, &interrupt.0, limit)
    }

    /// Writes all of `bytes` to standard output, with no buffer between.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        sys::raw::write(bytes)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        _ = self.set_mode(Mode::Original);
    }
}

/// The size of the terminal on standard input, or the usual one if it has none.
pub fn size() -> Size {
    sys::raw::size().unwrap_or_default()
}

/// From now on, calls `react` on a thread of its own whenever that size may have changed.
pub fn on_resize(react: impl Fn(Size) + Send + 'static) -> io::Result<()> {
    sys::raw::on_resize(move || react(size()))
}
