//! Starting a program when this user signs in, with this user's rights and desktop.
//!
//! It is an XDG autostart entry on Linux, a LaunchAgent on macOS, and a value of the `Run` key on Windows.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::sys;

/// One named item among those that start at sign-in.
#[derive(Clone, Copy, Debug)]
pub struct Autostart<'a> {
    home: &'a Path,
    name: &'a str,
}

impl<'a> Autostart<'a> {
    /// The item `name` of the user whose home folder is `home`. The name must be fit for a file.
    pub fn new(home: &'a Path, name: &'a str) -> Self {
        Self { home, name }
    }

    /// Has `program` started with exactly these arguments, in place of whatever the item started before.
    pub fn register(self, program: &Path, arguments: &[&str]) -> io::Result<()> {
        let program = std::path::absolute(program)?;
        let words: Option<Vec<_>> =
            [program.to_str()].into_iter().chain(arguments.iter().copied().map(Some)).collect();
        let words = words.filter(|words| !words.iter().any(|word| word.contains(char::is_control)));
        let refusal = "its path and arguments must be plain text, with no control characters";
        sys::autostart::register(
            self.home,
            self.name,
            &words.ok_or(io::Error::new(ErrorKind::InvalidInput, refusal))?,
        )
    }

    /// Removes the item, if it is there.
    pub fn unregister(self) -> io::Result<()> {
        match sys::autostart::unregister(self.home, self.name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Whether the item is there, and the user has not switched it off in the desktop's own settings.
    pub fn is_registered(self) -> io::Result<bool> {
        match sys::autostart::is_enabled(self.home, self.name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            enabled => enabled,
        }
    }
}
