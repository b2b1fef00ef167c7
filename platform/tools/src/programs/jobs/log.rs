//! A job's logs.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use hermes_relay_core::tools::ToolError;
use serde_json::{Value, json};

use crate::errno::At;
use crate::programs::output::{Capture, Text, without_cut_end, without_cut_start};

/// A command that became a job never asked for a log, so it may not fill the disk with one.
const LONGEST: usize = 256 << 20;
/// The most bytes of a log in one reply.
const LARGEST_WINDOW: usize = 1 << 20;

/// The log of one stream of a command that became a job. Output that cannot be written is dropped.
pub(crate) struct Log {
    file: File,
    room: usize,
}

impl Log {
    /// Starts the log with what was kept of the stream so far.
    pub(crate) fn after(so_far: &Capture, file: File) -> Self {
        let mut log = Self { file, room: LONGEST };
        log.push(&so_far.head);
        let dropped = so_far.total - so_far.head.len() as u64;
        if dropped > 0 {
            log.push(format!("\n[... {dropped} bytes were not kept]\n").as_bytes());
        }
        log
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if self.room > 0 {
            _ = self.file.write_all(&bytes[..bytes.len().min(self.room)]);
            self.room = self.room.saturating_sub(bytes.len());
            if self.room == 0 {
                _ = write!(self.file, "\n[... the log stops at {LONGEST} bytes]\n");
            }
        }
    }
}

/// Up to `limit` bytes of a log that take at most `budget` in JSON, cut between characters.
pub(super) fn window(
    path: &Path,
    offset: Option<i64>,
    limit: usize,
    budget: usize,
) -> Result<Value, ToolError> {
    let (start, read, total) = match read(path, offset, limit.min(LARGEST_WINDOW) as u64) {
        Err(error) if error.kind() == ErrorKind::NotFound => (0, Vec::new(), 0),
        read => read.at("read", path)?,
    };
    let from_end = start > 0 && offset.is_none_or(i64::is_negative);
    let mut bytes = if from_end { without_cut_start(&read) } else { &read };
    let skipped = read.len() - bytes.len();
    // A window too small for one character keeps its part of it, or the reader would never get past.
    if start + (read.len() as u64) < total && !without_cut_end(bytes).is_empty() {
        bytes = without_cut_end(bytes);
    }
    let text = Text::fit(bytes, budget);
    let end = start + (skipped + text.bytes) as u64;
    Ok(json!({"content": text.text, "total_bytes": total, "truncated": end < total, "offset": end}))
}

/// Where the window starts, its bytes, and the length of the log.
fn read(path: &Path, offset: Option<i64>, limit: u64) -> io::Result<(u64, Vec<u8>, u64)> {
    let mut file = File::open(path)?;
    let total = file.metadata()?.len();
    let start = match offset {
        None => total.saturating_sub(limit),
        Some(back @ ..0) => total.saturating_add_signed(back),
        Some(forward) => total.min(forward.unsigned_abs()),
    };
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(limit.min(total - start)).read_to_end(&mut bytes)?;
    Ok((start, bytes, total))
}
