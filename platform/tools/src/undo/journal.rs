//! The folder of records, and its bounds.
//!
//! Each file has one writer, which holds its lock for the length of a change and never appends after a failed
//! write. So a change lies in one piece, only the end of a file can be torn, and old changes go a file at a time.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use hermes_relay_os::fs::{append_private, create_private_dir_all};

const VERSION: &str = "v1";
const EXTENSION: &str = "log";
/// A file takes no more changes once it has this share of the bytes, or of the age, that may be kept.
const SHARE: u32 = 32;
/// How many files may wait for another change.
const MOST_IDLE: usize = 8;
/// Every process starts a file of its own, however little it writes.
const MOST_FILES: usize = 2000;
const NO_PANIC: &str = "nothing panics while the list is locked";

/// How much a [`Journal`] keeps. The oldest changes go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// The size of all its files together.
    pub bytes: u64,
    /// The age of a change.
    pub age: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { bytes: 256 << 20, age: Duration::from_hours(7 * 24) }
    }
}

/// The record of changes in one folder, which any number of processes can share.
#[derive(Debug)]
pub struct Journal {
    pub(super) folder: PathBuf,
    pub(super) retention: Retention,
    idle: Mutex<Vec<Segment>>,
}

/// A file that this process appends to.
#[derive(Debug)]
pub(super) struct Segment {
    pub(super) file: File,
    path: PathBuf,
    started: SystemTime,
    is_new: bool,
}

impl Journal {
    /// The journal in `folder`, which no tool should be able to reach. This does no I/O.
    pub fn at(folder: &Path, retention: Retention) -> Self {
        Self { folder: folder.join(VERSION), retention, idle: Mutex::default() }
    }

    /// A locked file for one change.
    pub(super) fn borrow(&self) -> io::Result<Segment> {
        loop {
            let idle = self.idle.lock().expect(NO_PANIC).pop();
            let segment = idle.map_or_else(|| self.start_segment(), Ok)?;
            segment.file.lock()?;
            // Another process may have pruned it, or the user emptied the folder.
            if segment.path.try_exists()? && !is_older(segment.started, self.retention.age / SHARE) {
                return Ok(segment);
            }
            _ = segment.file.unlock();
        }
    }

    /// The place of a change that begins at `at_us`, if the clock alone would not put it after all the others, as
    /// when it has been set back. A file beside the folder holds the last place given.
    pub(super) fn place_in_order(&self, at_us: u64) -> io::Result<Option<u64>> {
        let path = self.folder.with_extension("order");
        let open = || File::options().read(true).write(true).open(&path);
        let mut file = open().or_else(|_| append_private(&path).and_then(|_| open()))?;
        file.lock()?;
        let mut last = [0; 8];
        let last = file.read_exact(&mut last).map_or(0, |()| u64::from_le_bytes(last));
        let place = at_us.max(last.saturating_add(1));
        let written = file.rewind().and_then(|()| file.write_all(&place.to_le_bytes()));
        _ = file.unlock();
        written.map(|()| (place != at_us).then_some(place))
    }

    /// Takes back a file that ends in a whole record. The folder is listed only at a file's start and end.
    pub(super) fn give_back(&self, mut segment: Segment) {
        let share = self.retention.bytes / u64::from(SHARE);
        let is_full = !segment.file.metadata().is_ok_and(|file| file.len() < share);
        if is_full || std::mem::take(&mut segment.is_new) {
            _ = self.prune();
        }
        let mut idle = self.idle.lock().expect(NO_PANIC);
        _ = segment.file.unlock();
        if !is_full && idle.len() < MOST_IDLE {
            idle.push(segment);
        }
    }

    /// Removes the files that are past the bounds, and returns the rest.
    pub(super) fn prune(&self) -> io::Result<Vec<PathBuf>> {
        let entries = match self.folder.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let describe = |entry: fs::DirEntry| {
            let (path, file) = (entry.path(), entry.metadata().ok()?);
            let is_ours = file.is_file() && path.extension()? == EXTENSION;
            is_ours.then_some((Reverse(file.modified().ok()?), file.len(), path))
        };
        let mut files: Vec<_> = entries.flatten().filter_map(describe).collect();
        files.sort();

        let (mut kept, mut bytes) = (Vec::new(), 0u64);
        for (Reverse(modified), len, path) in files {
            bytes = bytes.saturating_add(len);
            let is_over = bytes > self.retention.bytes || kept.len() >= MOST_FILES;
            if !(is_over || is_older(modified, self.retention.age)) || remove_unless_busy(&path).is_err() {
                kept.push(path);
            }
        }
        Ok(kept)
    }

    fn start_segment(&self) -> io::Result<Segment> {
        create_private_dir_all(&self.folder)?;
        let path = self.folder.join(format!("{:016x}.{EXTENSION}", fastrand::u64(..)));
        Ok(Segment { file: append_private(&path)?, path, started: SystemTime::now(), is_new: true })
    }
}

fn remove_unless_busy(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    file.try_lock()?;
    let removed = fs::remove_file(path);
    _ = file.unlock();
    removed
}

pub(super) fn is_older(time: SystemTime, age: Duration) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed > age)
}
