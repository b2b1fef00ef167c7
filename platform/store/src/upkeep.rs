//! Whether the folder can be written, and clearing away what killed writers left in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hermes_relay_os::fs::{Replacement, write_private};

use crate::document::{self, in_directory};
use crate::error::Attempt;
use crate::lock::Lock;
use crate::{Result, Store};

/// Enough for the records of one more pairing, in each file that has one.
const ROOM: usize = 32 << 10;
/// No write takes this long, so a temporary file of this age has no writer.
const ABANDONED: Duration = Duration::from_mins(10);

impl Store {
    /// Fails if new tokens could not be stored now. Call it before spending a credential that works once.
    pub fn check_room(&self) -> Result<()> {
        let lock = self.lock()?;
        [self.0.sessions.clone(), self.refresh_path()].iter().try_for_each(|path| {
            let size = path.metadata().map_or(0, |file| file.len() as usize) + ROOM;
            let probe = path.with_added_extension("probe");
            remove_leftovers_of(&lock, &probe);
            in_directory(&probe, || write_private(&probe, &vec![b' '; size])).to("write", path)?;
            document::remove(&probe).map(drop)
        })
    }

    /// Removes the temporary files of writers that were killed. They can hold commands and screenshots.
    pub fn prune_leftovers(&self) {
        let (paths, own) = (&self.0, self.own_paths());
        let ours = ["", "chat", "recorded", "seats"].map(|name| paths.ours.join(name));
        let folders = ours.iter().chain([&paths.root, &paths.bridge, &paths.evidence]);
        for (target, leftover) in folders.flat_map(|folder| leftovers(folder)) {
            let age = leftover.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
            if age.is_some_and(|age| age > ABANDONED) && own.iter().any(|own| target.starts_with(own)) {
                _ = fs::remove_file(leftover);
            }
        }
    }
}

/// For a file that is written only under the lock. A leftover can hold a token that the file no longer does.
pub(crate) fn remove_leftovers_of(_: &Lock, path: &Path) {
    let found = path.parent().into_iter().flat_map(leftovers);
    found.filter(|(target, _)| target == path).for_each(|(_, leftover)| _ = fs::remove_file(leftover));
}

/// The file that each temporary one in `folder` was to replace, and its own path.
fn leftovers(folder: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        Some((folder.join(Replacement::target_of(entry.file_name().to_str()?)?), entry.path()))
    })
}
