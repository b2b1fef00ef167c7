//! Files: private state, the one atomic writer, and access that follows no link.

pub mod cached;
mod dir;
mod replace;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use dir::{Dir, FileId, Kind, Status, open_real};
pub use replace::{Mode, Replacement, write, write_private, write_private_unsynced};

use crate::sys;

/// Where `path` leads, spelt as the disk spells it. Use it for [`Path::canonicalize`], whose answer on Windows
/// has a prefix that the policy and most programs do not know.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    sys::fs::real_path(path)
}

/// Whether the absolute `path` is known to pass through no link, as far as it exists. Where a system can tell
/// that in one call, it spares a look at each part. A system that cannot, or that respells names, says no.
pub fn is_free_of_links(path: &Path) -> bool {
    sys::fs::is_free_of_links(path)
}

/// Creates `path` and its missing parents so that only this user can enter them. Those that exist stay as
/// they are.
pub fn create_private_dir_all(path: &Path) -> io::Result<()> {
    sys::fs::create_private_dir_all(path)
}

/// Opens `path` for reading and appending. If it is new, only this user can read it.
pub fn append_private(path: &Path) -> io::Result<File> {
    sys::fs::append_private(path)
}

/// Gives `file` exactly these POSIX permission bits.
pub fn set_permissions(file: &File, bits: u32) -> io::Result<()> {
    sys::fs::set_permissions(file, bits)
}

/// The POSIX name of an error that the system reported, such as `ENOENT`.
pub fn errno_name(error: &io::Error) -> Option<&'static str> {
    sys::fs::errno_name(error)
}
