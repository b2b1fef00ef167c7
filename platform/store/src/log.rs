//! Files of lines that several processes append to, with one older file kept.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::append_private;

use crate::Store;
use crate::document::in_directory;
use crate::error::{Attempt, Result};
use crate::lock::Lock;

/// A file longer than this is rotated before it is added to.
const ROTATE_AFTER: u64 = 1_000_000;

impl Store {
    /// The lock under which logs are added to and rotated.
    pub(crate) fn lock_logs(&self) -> Result<Lock> {
        self.lock_named("logs.lock")
    }

    /// Appends whole lines in one write.
    pub(crate) fn append_lines(&self, path: &Path, lines: &[u8]) -> Result<()> {
        self.append_counting(path, lines, &mut 0)
    }

    /// The same, adding to `written` the bytes that the file took, which a full disk can leave at some.
    pub(crate) fn append_counting(&self, path: &Path, lines: &[u8], written: &mut usize) -> Result<()> {
        let lock = self.lock_logs()?;
        Counting(open(&lock, path)?, written).write_all(lines).to("write", path)
    }
}

struct Counting<'a>(File, &'a mut usize);

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|count| *self.1 += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Opens a log for adding to, at the start of a line. Opening it each time follows others' rotations.
pub(crate) fn open(_: &Lock, path: &Path) -> Result<File> {
    let open = || -> io::Result<File> {
        let mut file = in_directory(path, || append_private(path))?;
        let length = file.metadata()?.len();
        if length > ROTATE_AFTER {
            // Renaming over a file makes ext4 write the new one out at once.
            _ = fs::remove_file(older(path));
            fs::rename(path, older(path))?;
            return append_private(path);
        }
        if length > 0 {
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            if last != *b"\n" {
                file.write_all(b"\n")?;
            }
        }
        Ok(file)
    };
    open().to("write", path)
}

/// Where a log goes when it is rotated.
pub(crate) fn older(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}
