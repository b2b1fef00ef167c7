//! A log on disk: a file that is being written, and at most one full one before it.
//!
//! A full `stdout.log` is renamed to `stdout.log.<n>`, where `n` is the offset at which it ends. So an offset
//! means the same byte for the job's whole life, and one rename tells a reader all that has changed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::append_private;

/// The size of a full file.
const SEGMENT: u64 = 32 << 20;

/// Writes a log.
pub(super) struct Writer {
    path: PathBuf,
    /// Absent from a rename until the next file is made.
    file: Option<File>,
    /// The offsets of what is in that file.
    held: Range<u64>,
}

impl Writer {
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: Some(append_private(&path)?), path, held: 0..0 })
    }

    fn room(&self) -> u64 {
        SEGMENT - (self.held.end - self.held.start)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.room() == 0 {
            fs::rename(&self.path, ending_at(&self.path, self.held.end))?;
            _ = fs::remove_file(ending_at(&self.path, self.held.start));
            (self.file, self.held.start) = (None, self.held.end);
        }
        let fitting = &bytes[..bytes.len().min(self.room() as usize)];
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(append_private(&self.path)?),
        };
        file.write(fitting).inspect(|&written| self.held.end += written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a log held when it was opened. A missing log is empty.
pub(super) struct Reader {
    /// Oldest first, each with the offsets of what is in it.
    files: Vec<(File, Range<u64>)>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let last_end = || ends(path).map(|ends| ends.into_iter().max().unwrap_or(0));
        loop {
            let end = last_end()?;
            let full = sized(&ending_at(path, end))?.map(|(file, len)| (file, end.saturating_sub(len)..end));
            let current = sized(path)?.map(|(file, len)| (file, end..end.saturating_add(len)));
            if last_end()? == end {
                return Ok(Self { files: full.into_iter().chain(current).collect() });
            }
        }
    }

    /// The offsets that can be read. They end at the number of bytes ever logged.
    pub(super) fn kept(&self) -> Range<u64> {
        self.files.first().zip(self.files.last()).map_or(0..0, |(first, last)| first.1.start..last.1.end)
    }

    pub(super) fn read(self, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (mut file, held) in self.files {
            let (start, end) = (wanted.start.max(held.start), wanted.end.min(held.end));
            file.seek(SeekFrom::Start(start - held.start))?;
            file.take(end.saturating_sub(start)).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }
}

/// Deletes the log at `path`, if there is one.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    let files = ends(path)?.into_iter().map(|end| ending_at(path, end)).chain([path.into()]);
    files.filter(|file| file.exists()).try_for_each(fs::remove_file)
}

fn ending_at(path: &Path, end: u64) -> PathBuf {
    path.with_added_extension(end.to_string())
}

/// Where each full file of the log ends.
fn ends(path: &Path) -> io::Result<Vec<u64>> {
    let files = fs::read_dir(path.parent().expect("a log is in its job's folder"))?;
    let full = files.flatten().map(|entry| entry.path()).filter(|file| file.file_stem() == path.file_name());
    Ok(full.filter_map(|file| file.extension()?.to_str()?.parse().ok()).collect())
}

fn sized(path: &Path) -> io::Result<Option<(File, u64)>> {
    match File::open(path) {
        Ok(file) => file.metadata().map(|metadata| Some((file, metadata.len()))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
