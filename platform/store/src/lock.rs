//! The system's file locks, which a crash releases.

use std::fs::{File, TryLockError};
use std::path::Path;

use hermes_relay_os::fs::append_private;

use crate::Store;
use crate::document::in_directory;
use crate::error::{Attempt, Result};

/// An exclusive lock. Its file is never removed: a waiter would be left locking one that nobody else opens.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Lock {
    pub(crate) fn take(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().to("lock", path)?;
        Ok(Self(file))
    }

    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).to("lock", path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has not yet reached `exec` shares the descriptor.
        _ = self.0.unlock();
    }
}

impl Store {
    /// The lock under which files are read, changed and written back.
    pub(crate) fn lock(&self) -> Result<Lock> {
        self.lock_named("files.lock")
    }

    pub(crate) fn lock_named(&self, name: &str) -> Result<Lock> {
        Lock::take(&self.0.ours.join(name))
    }
}

/// A file that can only be read can still be locked, so on a read-only disk a running service is still found.
fn open(path: &Path) -> Result<File> {
    let opened = in_directory(path, || append_private(path));
    opened.or_else(|error| File::open(path).map_err(|_| error)).to("open", path)
}
