//! What trees and archives are made of.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hermes_relay_core::limits;
use hermes_relay_core::tools::ToolError;

/// One thing in a tree or an archive.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    /// Relative, with no `.` or `..`. The root's is empty.
    pub(super) name: PathBuf,
    pub(super) content: Content,
    pub(super) permissions: Option<u32>,
    pub(super) modified: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Directory,
    /// A file of this many bytes.
    File(u64),
    /// A symbolic link that holds this.
    Link(PathBuf),
    /// A file with the content of the earlier entry of this name, as tar stores a hard link.
    SameAs(PathBuf),
}

impl Entry {
    pub(super) fn len(&self) -> u64 {
        if let Content::File(len) = self.content { len } else { 0 }
    }
}

/// Keeps a list of names within bounded memory.
#[derive(Default)]
pub(super) struct Tally {
    entries: usize,
    name_bytes: usize,
}

impl Tally {
    pub(super) fn count(&mut self, name: &Path) -> Result<(), ToolError> {
        self.entries += 1;
        self.name_bytes += name.as_os_str().len();
        if self.entries > limits::ENTRIES || self.name_bytes > limits::ENTRY_NAMES {
            return Err(ToolError(format!(
                "too many entries (the limit is {}, with {} MiB of names). Work on a part at a time",
                limits::ENTRIES,
                limits::ENTRY_NAMES >> 20
            )));
        }
        Ok(())
    }
}

/// `root.join(name)`, without the trailing separator that an empty name would add.
pub(super) fn under(root: &Path, name: &Path) -> PathBuf {
    root.components().chain(name.components()).collect()
}
