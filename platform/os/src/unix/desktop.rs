//! Reaching the user's desktop, whichever kind it is.

use std::io::{self, ErrorKind};

pub(crate) use crate::portable::bounded::{Failure, no_answer, run, within};

/// Runs `in_wayland` if the desktop is Wayland. If that fails or it isn't, runs `in_x11` where there is X.
pub(crate) fn wayland_or_x11<T>(
    in_wayland: impl FnOnce() -> io::Result<T>,
    in_x11: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match (is_set("WAYLAND_DISPLAY"), is_set("DISPLAY")) {
        (true, true) => in_wayland().or_else(|error| in_x11().map_err(|_| error)),
        (true, false) => in_wayland(),
        (false, true) => in_x11(),
        (false, false) => Err(absent()),
    }
}

pub(crate) fn absent() -> io::Error {
    io::Error::new(
        ErrorKind::NotConnected,
        "there is no desktop: neither DISPLAY nor WAYLAND_DISPLAY is set; start the client in a desktop session",
    )
}
