//! Waits that a frozen desktop can't prolong.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use hermes_relay_core::secret;

use crate::process;

/// Runs a program to its end, and returns what it printed.
///
/// Its streams are nameless files: `wl-copy` leaves a child behind that would hold a pipe open for ever.
pub(crate) fn run(command: &mut Command, input: &[u8], wait: Duration) -> io::Result<File> {
    let program = command.get_program().display().to_string();
    let (mut stdin, mut stdout, mut stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    for name in secret::VARIABLES {
        command.env_remove(name);
    }
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = process::detach(command).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), format!("{program} was not found; install it")),
        _ => error,
    })?;
    let exited = process::wait_for_exit(child.id(), wait);
    if !matches!(exited, Ok(true)) {
        child.kill()?;
    }
    let status = child.wait()?;
    if !exited? {
        return Err(no_answer());
    }
    if !status.success() {
        let mut complaint = Vec::new();
        stderr.rewind()?;
        stderr.take(500).read_to_end(&mut complaint)?;
        let complaint = String::from_utf8_lossy(&complaint);
        return Err(io::Error::other(format!("{program} failed ({status}): {}", complaint.trim())));
    }
    stdout.rewind()?;
    Ok(stdout)
}

/// Runs `work` on a thread, which is left behind if it takes longer than `wait`.
pub(crate) fn within<T: Send + 'static>(
    wait: Duration,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = mpsc::channel();
    thread::Builder::new().name("desktop".into()).spawn(move || sender.send(work()).is_ok())?;
    match result.recv_timeout(wait) {
        Ok(result) => result.map_err(|error| error.downcast().map_or_else(io::Error::other, |error| *error)),
        Err(RecvTimeoutError::Timeout) => Err(no_answer()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Any of the several errors of a request to the desktop.
pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn no_answer() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "the desktop did not answer in time")
}
