//! A system with no sandbox.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::Access;

pub(crate) enum Sandbox {}

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn usb_devices() -> Vec<PathBuf> {
    Vec::new()
}

/// A real one has to be kept until its program exits, and callers are written for that.
impl Drop for Sandbox {
    fn drop(&mut self) {}
}

impl Sandbox {
    pub(crate) fn new() -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no sandbox"))
    }

    pub(crate) fn allow(&mut self, _: &Path, _: Access) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn confine(&self, _: &mut Command) -> io::Result<()> {
        match *self {}
    }
}
