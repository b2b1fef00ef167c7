//! The screen. Nothing is opened until it is used.

use std::io;
use std::time::Duration;

use crate::sys;

/// A picture of some of the desktop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capture {
    /// The monitor that it shows, or `None` for all of them.
    pub monitor: Option<usize>,
    /// Its pixels.
    pub image: Image,
}

/// Pixels, in rows from the top left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// Red, green and blue.
    pub pixels: Vec<[u8; 3]>,
}

/// Captures one monitor, where the primary is 0, or all of them. It never shows more than was asked for.
pub fn capture(monitor: Option<usize>, wait: Duration) -> io::Result<Capture> {
    sys::screen::capture(monitor, wait)
}
