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

/// A file, or a value in the registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Where it is.
    pub place: String,
    /// What it holds.
    pub content: String,
}

impl<'a> Autostart<'a> {
    /// The item `name` of the user whose home folder is `home`. The name must be fit for a file.
    pub fn new(home: &'a Path, name: &'a str) -> Self {
        Self { home, name }
    }

    /// Has `program` started with exactly these arguments, in place of whatever the item started before.
    pub fn register(self, program: &Path, arguments: &[&str]) -> io::Result<()> {
        sys::autostart::register(self.home, self.name, self.record(program, arguments)?)
    }

    /// What [`register`](Self::register) writes.
    pub fn record(self, program: &Path, arguments: &[&str]) -> io::Result<Record> {
        Ok(sys::autostart::record(
            self.home,
            self.name,
            &plain_words(&std::path::absolute(program)?, arguments)?,
        ))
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

/// A command as text that fits on one line.
pub(crate) fn plain_words<'a>(program: &'a Path, arguments: &[&'a str]) -> io::Result<Vec<&'a str>> {
    let words: Option<Vec<_>> =
        [program.to_str()].into_iter().chain(arguments.iter().copied().map(Some)).collect();
    let refusal = "its path and arguments must be plain text, with no control characters";
    let words = words.filter(|words| !words.iter().any(|word| word.contains(char::is_control)));
    words.ok_or(io::Error::new(ErrorKind::InvalidInput, refusal))
}
