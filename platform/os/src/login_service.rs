//! A program that runs in the background whenever this user is logged in.
//!
//! It is a systemd user unit on Linux, and an [`autostart`](crate::autostart) item on macOS and Windows.

use std::io;
use std::path::Path;

use crate::autostart::Record;
use crate::sys;

/// One named service of the user whose home folder is `home`.
#[derive(Clone, Copy, Debug)]
pub struct LoginService<'a> {
    /// The user's home folder.
    pub home: &'a Path,
    /// Its name, which must be fit for a file.
    pub name: &'a str,
}

/// How to run the program.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Its absolute path.
    pub program: &'a Path,
    /// Arguments that keep it in the foreground, for a system that watches over it.
    pub foreground: &'a [&'a str],
    /// Arguments that have it start itself in the background, for Windows, which would show its console.
    pub background: &'a [&'a str],
    /// `NAME=value` for it, where a service does not get the user's variables.
    pub variables: &'a [&'a str],
}

impl LoginService<'_> {
    /// What [`install`](Self::install) writes.
    pub fn records(self, launch: Launch<'_>) -> io::Result<Vec<Record>> {
        sys::login_service::records(self, launch)
    }

    /// Has it started at each login from now on, in place of any earlier one.
    pub fn install(self, launch: Launch<'_>) -> io::Result<()> {
        sys::login_service::install(self, launch)
    }

    /// Removes it, and says whether it was there. A running program is left to run.
    pub fn uninstall(self) -> io::Result<bool> {
        sys::login_service::uninstall(self)
    }
}
