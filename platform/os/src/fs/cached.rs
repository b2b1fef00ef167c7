//! Answers that the kernel can give from memory, for a thread that must never wait for a disk or a network.
//!
//! "No" means only that the ordinary, blocking call is needed. A system without such calls always says no.

use std::fs::File;
use std::path::Path;

use crate::sys;

/// Whether the absolute `path` is known to exist, with no link in it.
pub fn is_real(path: &Path) -> bool {
    sys::cached::is_real(path).is_some()
}

/// All that the absolute `path` holds, if it is a regular file of at most `limit` bytes, with one name, no
/// link in its path, and on a file system that [`admit`] has seen.
pub fn read(path: &Path, limit: usize) -> Option<Vec<u8>> {
    sys::cached::read(path, limit)
}

/// Lets [`read`] serve the file system that holds `file`, if it is a local one. Finding that out can block,
/// and so can opening a file on any other.
pub fn admit(file: &File) {
    sys::cached::admit(file);
}
