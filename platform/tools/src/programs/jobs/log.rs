//! A job's logs.

use std::convert::Infallible;
use std::io::{self, PipeWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use hermes_relay_core::tools::ToolError;
use hermes_relay_os::process::Stream;
use serde_json::{Value, json};

use super::segments::{Reader, Writer};
use crate::errno::At;
use crate::programs::output::{Output, Text, without_cut_end, without_cut_start};

/// The most bytes of a log in one reply.
const LARGEST_WINDOW: usize = 1 << 20;
/// What a pipe holds by default.
const CHUNK: usize = 64 * 1024;

/// Where a job's output goes. What cannot be written is dropped, so that a full disk does not end the job.
pub(crate) struct Log {
    stdout: Writer,
    /// Absent if the two streams are combined.
    stderr: Option<Writer>,
}

impl Log {
    pub(super) fn create(stdout: PathBuf, stderr: Option<PathBuf>) -> Result<Self, ToolError> {
        let create = |path: PathBuf| Writer::create(path.clone()).at("open", &path);
        Ok(Self { stdout: create(stdout)?, stderr: stderr.map(create).transpose()? })
    }

    /// Starts the log with what was kept of the output so far.
    pub(crate) fn catch_up(&mut self, so_far: &Output) {
        for (stream, capture) in [(Stream::Stdout, &so_far.stdout), (Stream::Stderr, &so_far.stderr)] {
            self.push(stream, &capture.head);
            let dropped = capture.total - capture.head.len() as u64;
            if dropped > 0 {
                self.push(stream, format!("\n[... {dropped} bytes were not kept]\n").as_bytes());
            }
        }
    }

    pub(crate) fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let own = self.stderr.as_mut().filter(|_| stream == Stream::Stderr);
        _ = own.unwrap_or(&mut self.stdout).write_all(bytes);
    }

    /// A command's two outputs, which lead here. Combined ones share a pipe, and so keep their order.
    pub(crate) fn pipes(self) -> io::Result<([PipeWriter; 2], Copying)> {
        let (open, ended) = mpsc::channel();
        let pipe_to = |mut log: Writer| -> io::Result<PipeWriter> {
            let ((mut reader, writer), open) = (io::pipe()?, open.clone());
            thread::Builder::new().name("log".into()).spawn(move || {
                let (_open, mut buffer) = (open, vec![0; CHUNK]);
                loop {
                    match reader.read(&mut buffer) {
                        Ok(length @ 1..) => _ = log.write_all(&buffer[..length]),
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        _ => return,
                    }
                }
            })?;
            Ok(writer)
        };
        let stdout = pipe_to(self.stdout)?;
        let stderr = self.stderr.map_or_else(|| stdout.try_clone(), pipe_to)?;
        Ok(([stdout, stderr], Copying(ended)))
    }
}

/// The threads that fill a log from its pipes.
pub(crate) struct Copying(Receiver<Infallible>);

impl Copying {
    /// Waits until nothing can write to the pipes and all that was written is logged.
    pub(crate) fn await_end(&self, patience: Duration) {
        _ = self.0.recv_timeout(patience);
    }
}

/// Up to `limit` bytes of a log that take at most `budget` in JSON, cut between characters.
pub(super) fn window(
    path: &Path,
    offset: Option<i64>,
    limit: usize,
    budget: usize,
) -> Result<Value, ToolError> {
    let log = Reader::open(path).at("read", path)?;
    let (oldest, total, limit) = (log.kept().start, log.kept().end, limit.min(LARGEST_WINDOW) as u64);
    let wanted = match offset {
        None => total.saturating_sub(limit),
        Some(back @ ..0) => total.saturating_add_signed(back),
        Some(forward) => total.min(forward.unsigned_abs()),
    };
    let start = wanted.max(oldest);
    let read = log.read(start..start.saturating_add(limit)).at("read", path)?;
    let starts_anywhere = start > wanted || (start > 0 && offset.is_none_or(i64::is_negative));
    let mut bytes = if starts_anywhere { without_cut_start(&read) } else { &read };
    let skipped = read.len() - bytes.len();
    // A window too small for one character keeps its part of it, or the reader would never get past.
    if start + (read.len() as u64) < total && !without_cut_end(bytes).is_empty() {
        bytes = without_cut_end(bytes);
    }
    let text = Text::fit(bytes, budget);
    let end = start + (skipped + text.bytes) as u64;
    let mut window =
        json!({"content": text.text, "total_bytes": total, "truncated": end < total, "offset": end});
    if start > wanted {
        window["dropped_bytes"] = oldest.into();
    }
    Ok(window)
}
