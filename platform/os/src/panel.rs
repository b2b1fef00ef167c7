//! What the tray must know of the desktop, and its window library cannot tell it.

use crate::sys;

/// Whether anything shows tray icons. GNOME does so only with an extension.
pub fn has_tray() -> bool {
    sys::panel::has_tray()
}

/// Whether the user prefers dark windows, where the window system does not say.
pub fn prefers_dark() -> bool {
    sys::panel::prefers_dark()
}
