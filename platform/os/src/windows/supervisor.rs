//! A job object holds the descendants. Pipes cannot be waited on together, so each source has a thread.

use std::io::{self, Read, stdin};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{ChildStdin, Command};
use std::ptr::null_mut;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use windows_sys::Win32::Globalization::CP_UTF8;
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::Console::{SetConsoleCP, SetConsoleOutputCP};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::job::Job;
use super::process::keep_standard_handles;
use crate::process::{Event, Exit, Force, Identity, Stream, signal_tree};

const PIECE: usize = 64 * 1024;
/// How many pieces may wait. A command that writes faster than they are taken is held up.
const QUEUED: usize = 8;
/// How often the job is looked at while only the command's descendants run. Windows does not promise to
/// deliver a job's notifications.
const RECHECK: Duration = Duration::from_millis(50);
/// How long a reader may take to be scheduled, once no writer is left.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

pub(crate) struct Supervisor {
    job: Job,
    sender: SyncSender<Message>,
    messages: Receiver<Message>,
    input: Input,
    is_running: bool,
    open_outputs: usize,
    piece: Vec<u8>,
}

#[derive(PartialEq, Eq)]
enum Input {
    Unwatched,
    Watched,
    Ignored,
}

enum Message {
    Output(Stream, Vec<u8>),
    Closed,
    Exited(io::Result<i32>),
    Input,
}

impl Supervisor {
    /// A console of its own keeps the user's Ctrl+C from it, and its code page from the user.
    pub(crate) fn prepare(command: &mut Command) {
        keep_standard_handles();
        command.creation_flags(CREATE_NO_WINDOW);
    }

    pub(crate) fn take_over() -> io::Result<Self> {
        keep_standard_handles();
        let (job, (sender, messages)) = (Job::enter()?, mpsc::sync_channel(QUEUED));
        let (input, piece) = (Input::Unwatched, Vec::new());
        Ok(Self { job, sender, messages, input, is_running: false, open_outputs: 0, piece })
    }

    pub(crate) fn start(&mut self, command: &mut Command) -> io::Result<(u32, Option<ChildStdin>)> {
        // Programs write to a pipe in their console's code page, and the last command may have changed that.
        // SAFETY: neither call takes a pointer.
        unsafe { (SetConsoleCP(CP_UTF8), SetConsoleOutputCP(CP_UTF8)) };
        let mut child = command.spawn()?;
        child.stdout.take().map(|pipe| self.relay(Stream::Stdout, pipe)).transpose()?;
        child.stderr.take().map(|pipe| self.relay(Stream::Stderr, pipe)).transpose()?;
        let started = (child.id(), child.stdin.take());
        self.is_running = true;
        self.await_in_thread(move |_| {
            Message::Exited(child.wait().map(|status| status.code().unwrap_or(1)))
        })?;
        Ok(started)
    }

    pub(crate) fn next(&mut self, until: Option<Instant>) -> io::Result<Event<'_>> {
        if self.input == Input::Unwatched {
            self.input = Input::Watched;
            self.await_in_thread(await_input)?;
        }
        let mut wait = until.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
        let is_winding_up = !self.is_running && self.has_descendants();
        if !self.is_running && !is_winding_up && self.has_output() {
            wait = wait.max(LAST_OUTPUT);
        }
        let rechecks = is_winding_up && wait > RECHECK;
        Ok(match self.messages.recv_timeout(if rechecks { RECHECK } else { wait }) {
            Err(_) if rechecks => Event::Changed,
            Err(_) => Event::Elapsed,
            Ok(Message::Output(stream, piece)) => {
                self.piece = piece;
                Event::Output(stream, &self.piece)
            }
            Ok(Message::Closed) => {
                self.open_outputs -= 1;
                Event::Changed
            }
            Ok(Message::Exited(code)) => {
                self.is_running = false;
                Event::Exited(Exit::Code(code?))
            }
            Ok(Message::Input) if self.input == Input::Ignored => Event::Changed,
            Ok(Message::Input) => {
                self.input = Input::Unwatched;
                Event::Input
            }
        })
    }

    pub(crate) fn ignore_input(&mut self) {
        self.input = Input::Ignored;
    }

    pub(crate) fn has_output(&self) -> bool {
        self.open_outputs > 0
    }

    pub(crate) fn has_descendants(&mut self) -> bool {
        // The job lists a process for a moment after it has exited.
        let is_other = |pid| pid != std::process::id() && Identity::of(pid).is_some();
        self.job.members().map_or(true, |members| members.into_iter().any(is_other))
    }

    pub(crate) fn kill_all(&mut self) -> io::Result<()> {
        signal_tree(std::process::id(), Force::Kill)
    }

    fn relay(&mut self, stream: Stream, mut pipe: impl Read + Send + 'static) -> io::Result<()> {
        self.await_in_thread(move |sender| {
            let mut piece = vec![0; PIECE];
            while let Ok(length @ 1..) = pipe.read(&mut piece) {
                _ = sender.send(Message::Output(stream, piece[..length].into()));
            }
            Message::Closed
        })?;
        self.open_outputs += 1;
        Ok(())
    }

    fn await_in_thread(
        &self,
        wait: impl FnOnce(&SyncSender<Message>) -> Message + Send + 'static,
    ) -> io::Result<()> {
        let sender = self.sender.clone();
        thread::Builder::new().spawn(move || _ = sender.send(wait(&sender))).map(drop)
    }
}

impl Drop for Supervisor {
    /// Closing the job would kill this process with the rest, before it could say why it is leaving.
    fn drop(&mut self) {
        _ = self.job.release();
    }
}

/// A read of no bytes from a pipe returns when there are some, or when the pipe is closed.
fn await_input(_: &SyncSender<Message>) -> Message {
    // SAFETY: nothing is written to the buffer.
    unsafe { ReadFile(stdin().as_raw_handle(), [0].as_mut_ptr(), 0, &mut 0, null_mut()) };
    Message::Input
}
