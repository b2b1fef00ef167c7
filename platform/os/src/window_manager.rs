//! The windows that the user can switch to, and moving them. Nothing here decides what may be touched.

use std::io;
use std::time::Duration;

use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::computer::Rect;

use crate::portable::bounded::within;

/// Something to ask of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Come to the front, neither minimised nor maximised.
    Restore,
    /// Have these bounds, frame included.
    Place(Rect),
    /// Fill the monitor.
    Maximize,
    /// Be put away.
    Minimize,
    /// Come to the front, and take the keys.
    Focus,
}

/// A connection to whatever arranges this desktop's windows.
pub trait WindowManager {
    /// The windows of the present workspace from front to back, minimised ones included, without the desktop's own.
    fn windows(&self) -> io::Result<Vec<Managed>>;

    /// The part of the primary monitor that bars and docks leave free.
    fn work_area(&self) -> io::Result<Rect>;

    /// Asks for a change. It may come later, in part or never: [`windows`](Self::windows) tells.
    fn request(&self, window: u64, change: Change) -> io::Result<()>;
}

/// Connects to the desktop that this process runs in. It fails where windows cannot be controlled.
pub fn open() -> io::Result<Box<dyn WindowManager>> {
    crate::sys::window_manager::open()
}

/// [`WindowManager::windows`], from a desktop that may be frozen.
pub fn windows_within(wait: Duration) -> io::Result<Vec<Managed>> {
    within(wait, || Ok(open()?.windows()?))
}
