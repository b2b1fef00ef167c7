//! The desktop's windows, pointer and keyboard. Nothing here decides what may be touched.

use std::io;
use std::time::Duration;

use hermes_relay_core::computer::{Button, Display, Key, Point, Rect, Surface};

use crate::screen::{self, Capture};

/// One notch of a wheel.
pub const NOTCH: u32 = 120;

/// A connection to the desktop. Each piece of input is whole: no key or button is left down.
pub trait Desktop: Send {
    /// What sends its input, such as `x11_xtest`.
    fn name(&self) -> &'static str;

    /// The monitors, in the order of [`screen::capture`]. None are given if the desktop does not tell.
    fn displays(&self) -> io::Result<Vec<Display>>;

    /// What a capture of all monitors shows.
    fn extent(&self) -> io::Result<Option<Rect>> {
        Ok(self.displays()?.iter().map(|display| display.bounds).reduce(Rect::union))
    }

    /// The windows on show, from back to front, or `None` if the desktop does not tell.
    fn surfaces(&self) -> io::Result<Option<Vec<Surface>>>;

    /// The window that keys go to, if that can be told.
    fn focused(&self) -> io::Result<Option<Surface>>;

    /// The window that a click at `point` goes to, if that can be told.
    fn surface_at(&self, point: Point) -> io::Result<Option<Surface>>;

    /// Where the pointer is, if that can be told.
    fn pointer(&self) -> io::Result<Option<Point>>;

    /// Captures one monitor, or all of them.
    fn capture(&self, monitor: Option<usize>, wait: Duration) -> io::Result<Capture> {
        screen::capture(monitor, wait)
    }

    /// Gets the system's leave to send input, for which it may ask the user.
    fn prepare(&mut self, _wait: Duration) -> io::Result<()> {
        Ok(())
    }

    /// Moves the pointer.
    fn move_to(&mut self, point: Point) -> io::Result<()>;

    /// Clicks at `point`, where the pointer has been moved.
    fn click(&mut self, point: Point, button: Button) -> io::Result<()>;

    /// Turns the wheel where the pointer is. A notch is 120.
    fn scroll(&mut self, right: i32, up: i32) -> io::Result<()>;

    /// Presses and releases a key.
    fn press(&mut self, key: Key) -> io::Result<()>;
}

/// Connects to the desktop that this process runs in.
pub fn open() -> io::Result<Box<dyn Desktop>> {
    crate::sys::control::open()
}

/// The name of the executable of `pid`, or nothing.
pub(crate) fn executable(pid: Option<u32>) -> String {
    pid.and_then(crate::process::describe).map(|process| process.name).unwrap_or_default()
}

/// With one held, a letter would be a shortcut that no grant allows.
pub(crate) fn modifier_is_down() -> io::Error {
    io::Error::other("the user is holding a modifier key; repeat the call in a moment")
}
