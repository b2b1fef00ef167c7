//! Windows and input, on whichever kind of desktop this is.

mod keysym;
mod wayland;
mod x11;
mod x11_keyboard;

use std::io;

use crate::control::Desktop;
use crate::sys::desktop::absent;

/// XWayland shows X clients only each other, so it would miss the very window that must be refused.
pub(crate) fn open() -> io::Result<Box<dyn Desktop>> {
    match ["WAYLAND_DISPLAY", "DISPLAY"].map(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty())) {
        [true, _] => Ok(Box::new(wayland::Portals::open()?)),
        [false, true] => Ok(Box::new(x11::X11::open()?)),
        [false, false] => Err(absent()),
    }
}
