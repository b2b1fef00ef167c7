//! What the tray must know of the desktop, and its window library cannot tell it.

#[cfg_attr(unix, path = "unix/panel.rs")]
#[cfg_attr(windows, path = "windows/panel.rs")]
mod sys;

/// Whether anything shows tray icons. GNOME does so only with an extension.
pub fn has_tray() -> bool {
    sys::has_tray()
}

/// Whether the user prefers dark windows, where the window system does not say.
pub fn prefers_dark() -> bool {
    sys::prefers_dark()
}
