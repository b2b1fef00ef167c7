//! Windows and input, on whichever kind of desktop this is.

mod keysym;
mod wayland;
pub(crate) mod window_manager;
mod x11;
mod x11_keyboard;

use std::io;

use crate::control::Desktop;
use crate::sys::desktop::absent;

/// XWayland shows X clients only each other, so it would miss the very window that must be refused.
pub(crate) fn open() -> io::Result<Box<dyn Desktop>> {
    Ok(if is_wayland()? { Box::new(wayland::Portals::open()?) } else { Box::new(x11::X11::open()?) })
}

fn is_wayland() -> io::Result<bool> {
    match ["WAYLAND_DISPLAY", "DISPLAY"].map(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty())) {
        [false, false] => Err(absent()),
        [is_wayland, _] => Ok(is_wayland),
    }
}
