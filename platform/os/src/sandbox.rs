//! Confining a program, and everything that it starts.
//!
//! A confined program reaches only the files that it was given. It cannot signal, inspect or connect a local
//! socket to a process outside, or gain privileges. The network stays open to it.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::sys;

/// Where the system keeps its devices. Reading one can mean reading a disk or a keyboard, so a sandbox should
/// be given those that it needs and not the folder.
pub const DEVICES: &str = "/dev";

/// Whether this system can enforce all that a [`Sandbox`] promises. No sandbox is ever partly enforced.
pub fn is_available() -> bool {
    sys::sandbox::is_available()
}

/// What a program may do with a file, or with everything under a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read and run.
    Read,
    /// That, and create, change, move and remove, and set permissions, owners, times and attributes.
    Write,
    /// Read, write and control the devices there.
    Operate,
}

/// The limits for one program. It starts with leave to list directories, to use devices such as the null one,
/// and to write in a temporary directory of its own, which is removed when this is dropped.
pub struct Sandbox(sys::sandbox::Sandbox);

impl Sandbox {
    /// Fails where no sandbox [is available](is_available).
    pub fn new() -> io::Result<Self> {
        sys::sandbox::Sandbox::new().map(Self)
    }

    /// Gives `access` to what is at the absolute `path` now. A path that is missing, is closed to this user or
    /// has a link in it gives nothing.
    pub fn allow(&mut self, path: &Path, access: Access) -> io::Result<()> {
        self.0.allow(path, access)
    }

    /// Makes `command` start confined, or fail to start. It can change metadata only while this process lives.
    pub fn confine(&self, command: &mut Command) -> io::Result<()> {
        self.0.confine(command)
    }
}

/// The USB devices and their serial ports, for [`Access::Operate`].
pub fn usb_devices() -> Vec<std::path::PathBuf> {
    sys::sandbox::usb_devices()
}
