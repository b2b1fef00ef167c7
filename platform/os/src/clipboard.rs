//! The clipboard. Nothing is opened until it is used.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::sys;

/// The text on the clipboard, which is empty if it holds none. Past `limit` bytes it is `FileTooLarge`.
pub fn read(limit: usize, wait: Duration) -> io::Result<String> {
    sys::clipboard::read(limit, wait)
}

/// The image on the clipboard as a file's bytes, if it holds one. Past `limit` bytes it is `FileTooLarge`.
pub fn read_image(limit: usize, wait: Duration) -> io::Result<Option<Vec<u8>>> {
    sys::clipboard::read_image(limit, wait)
}

/// Puts `text` on the clipboard. On X11 it stays there while this process runs, or a clipboard manager does.
pub fn write(text: Arc<str>, wait: Duration) -> io::Result<()> {
    sys::clipboard::write(text, wait)
}
