use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::replace::temporary_name;
use crate::sys;

/// Opens the absolute `path` for reading. It fails if any part of the path is a link, and never waits for
/// the other end of a pipe.
pub fn open_real(path: &Path) -> io::Result<File> {
    sys::fs::open_real(path)
}

/// An open directory. It stays the same directory whatever happens to its path, and none of its methods
/// follows a link. Each `name` is one entry's, with no separator.
#[derive(Debug)]
pub struct Dir(pub(super) sys::fs::Dir);

impl Dir {
    /// Opens the absolute `path`. It fails if any part of the path is a link.
    pub fn open(path: &Path) -> io::Result<Self> {
        sys::fs::open_dir(path).map(Self)
    }

    /// Opens a directory in this one.
    pub fn open_dir(&self, name: &OsStr) -> io::Result<Self> {
        sys::fs::open_dir_in(&self.0, name).map(Self)
    }

    /// Opens a file for reading.
    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        sys::fs::open_to_read(&self.0, name)
    }

    /// Opens a file for reading and writing, and leaves its content alone.
    pub fn open_file_to_edit(&self, name: &OsStr) -> io::Result<File> {
        sys::fs::open_to_edit(&self.0, name)
    }

    /// Creates a directory with these POSIX permission bits, less what the user's default withholds.
    pub fn create_dir(&self, name: &OsStr, permissions: u32) -> io::Result<()> {
        sys::fs::create_dir(&self.0, name, permissions)
    }

    /// Makes `name` a link to `target`, atomically replacing any file or link of that name.
    pub fn link(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        let temporary = temporary_name(name);
        sys::fs::symlink(&self.0, &temporary, target)?;
        sys::fs::rename(&self.0, &temporary, name).inspect_err(|_| _ = sys::fs::remove(&self.0, &temporary))
    }

    /// Removes a file or a link.
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        sys::fs::remove(&self.0, name)
    }

    /// Removes a directory if it is empty.
    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        sys::fs::remove_dir(&self.0, name)
    }

    /// What the link `name` holds.
    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        sys::fs::read_link(&self.0, name)
    }

    /// What `name` is.
    pub fn status(&self, name: &OsStr) -> io::Result<Status> {
        sys::fs::status_in(&self.0, name)
    }

    /// Every entry, in no order.
    pub fn entries(&self) -> io::Result<Vec<(OsString, Kind)>> {
        sys::fs::entries(&self.0)
    }

    /// Sets when `name` last changed.
    pub fn set_modified(&self, name: &OsStr, time: SystemTime) -> io::Result<()> {
        sys::fs::set_modified(&self.0, name, time)
    }

    /// The bytes that this user can still store on the directory's file system.
    pub fn free_space(&self) -> io::Result<u64> {
        sys::fs::free_space(&self.0)
    }
}

/// What a directory entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A pipe, a socket or a device.
    Special,
}

/// Tells one file from another, whatever names they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(pub(crate) u64, pub(crate) u64);

/// The facts about a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What it is.
    pub kind: Kind,
    /// Which file it is.
    pub id: FileId,
    /// Its size in bytes.
    pub len: u64,
    /// Whether it has more than one name.
    pub hard_linked: bool,
    /// Its POSIX permission bits, without set-id and sticky.
    pub permissions: u32,
    /// When it last changed.
    pub modified: SystemTime,
}

impl Status {
    /// The status of an open file.
    pub fn of(file: &File) -> io::Result<Self> {
        sys::fs::status_of(file)
    }

    /// The status of `path`. If its last part is a link, that is the link's.
    pub fn at(path: &Path) -> io::Result<Self> {
        sys::fs::status_at(path)
    }

    /// Whether its permission bits let other users in. Windows has no such bits, and guards the whole profile.
    pub fn is_exposed(&self) -> bool {
        cfg!(unix) && self.permissions & 0o077 != 0
    }
}
