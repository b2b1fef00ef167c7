use std::io;
use std::process::{ChildStdin, Command};
use std::time::Instant;

use crate::sys;

/// Turns this process into one that runs a command and can account for everything that the command starts.
///
/// It takes over the whole process, which should do nothing else: the process leaves its terminal, outlasts
/// requests to exit, and adopts and reaps every descendant whose parent has gone.
pub struct Supervisor(sys::supervisor::Supervisor);

/// Something that [`Supervisor::next`] waited for.
#[derive(Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The command wrote this.
    Output(Stream, &'a [u8]),
    /// The command itself ended. What it started may still run, and write.
    Exited(Exit),
    /// A stream or another descendant may have ended.
    Changed,
    /// This process's own standard input has data, or was closed.
    Input,
    /// The time came, and nothing else is ready.
    Elapsed,
}

/// One of a command's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By a signal.
    Signal {
        /// Its number.
        number: i32,
        /// Its name, such as `SIGTERM`, if it has one.
        name: Option<&'static str>,
    },
}

impl Supervisor {
    /// Readies `command`, which starts a program that will [take over](Self::take_over).
    pub fn prepare(command: &mut Command) {
        sys::supervisor::Supervisor::prepare(command);
    }

    /// Takes over this process.
    pub fn take_over() -> io::Result<Self> {
        sys::supervisor::Supervisor::take_over().map(Self)
    }

    /// Starts the command, and returns its id and its input if that is piped. Piped output becomes events.
    pub fn start(&mut self, command: &mut Command) -> io::Result<(u32, Option<ChildStdin>)> {
        self.0.start(command)
    }

    /// Blocks until something happens, or `until`. Steady output does not hide other events, but does put
    /// off [`Event::Elapsed`]. One event holds all that a stream had waiting.
    pub fn next(&mut self, until: Option<Instant>) -> io::Result<Event<'_>> {
        self.0.next(until)
    }

    /// No more [`Event::Input`].
    pub fn ignore_input(&mut self) {
        self.0.ignore_input();
    }

    /// Whether anything can still write to the command's piped output.
    pub fn has_output(&self) -> bool {
        self.0.has_output()
    }

    /// Whether the command, or anything that it started, still runs.
    pub fn has_descendants(&mut self) -> bool {
        self.0.has_descendants()
    }

    /// Kills the command and everything that it started. Each end is still reported as an event.
    pub fn kill_all(&mut self) -> io::Result<()> {
        self.0.kill_all()
    }
}
