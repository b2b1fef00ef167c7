//! A session leader that waits on its children, their pipes and its own input in one `poll`.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, setsid, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::{pipe, signal_name};

use super::kernel::orphans;
use crate::process::{Event, Exit, Force, Stream, signal_tree};

/// The most that a pipe holds unless root enlarges it. Pages that no read fills cost nothing.
const PIPE_CAPACITY: usize = 1 << 20;

pub(crate) struct Supervisor {
    signals: UnixStream,
    hears_input: bool,
    leader: Leader,
    /// The stream read last is last, so that one cannot starve the other.
    outputs: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
}

/// The command's first process, which leads its process group.
#[derive(Clone, Copy)]
enum Leader {
    None,
    Running(Pid),
    Unreported(Exit),
}

impl Supervisor {
    pub(crate) fn prepare(_: &mut Command) {}

    pub(crate) fn take_over() -> io::Result<Self> {
        setsid()?;
        orphans::adopt()?;
        let (signals, wake) = UnixStream::pair()?;
        // Caught and not ignored, because a command would inherit the ignoring.
        for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM] {
            pipe::register(signal, wake.try_clone()?)?;
        }
        unblock_signals();
        let buffer = vec![0; PIPE_CAPACITY];
        Ok(Self { signals, hears_input: true, leader: Leader::None, outputs: Vec::new(), buffer })
    }

    pub(crate) fn start(&mut self, command: &mut Command) -> io::Result<(u32, Option<ChildStdin>)> {
        let mut child = command.process_group(0).spawn()?;
        self.leader = Leader::Running(Pid::from_child(&child));
        let stdout = child.stdout.take().map(|pipe| (Stream::Stdout, OwnedFd::from(pipe).into()));
        let stderr = child.stderr.take().map(|pipe| (Stream::Stderr, OwnedFd::from(pipe).into()));
        self.outputs = stdout.into_iter().chain(stderr).collect();
        Ok((child.id(), child.stdin.take()))
    }

    pub(crate) fn next(&mut self, until: Option<Instant>) -> io::Result<Event<'_>> {
        if let Leader::Unreported(exit) = self.leader {
            self.leader = Leader::None;
            return Ok(Event::Exited(exit));
        }
        let first_output = 1 + usize::from(self.hears_input);
        let recheck = matches!(self.leader, Leader::None).then(orphans::recheck).flatten();
        let recheck =
            recheck.map(|wait| Instant::now() + wait).filter(|&at| until.is_none_or(|until| at < until));
        match self.first_ready(recheck.or(until))? {
            None if recheck.is_some() => Ok(Event::Changed),
            None => Ok(Event::Elapsed),
            Some(0) => {
                _ = self.signals.read(&mut self.buffer)?;
                self.has_descendants();
                Ok(Event::Changed)
            }
            Some(index) if index < first_output => Ok(Event::Input),
            Some(index) => {
                let (stream, mut pipe) = self.outputs.remove(index - first_output);
                let length = pipe.read(&mut self.buffer)?;
                if length == 0 {
                    return Ok(Event::Changed);
                }
                self.outputs.push((stream, pipe));
                Ok(Event::Output(stream, &self.buffer[..length]))
            }
        }
    }

    pub(crate) fn ignore_input(&mut self) {
        self.hears_input = false;
    }

    pub(crate) fn has_output(&self) -> bool {
        !self.outputs.is_empty()
    }

    /// Reaps whatever has exited on the way to the answer.
    pub(crate) fn has_descendants(&mut self) -> bool {
        loop {
            match (wait(WaitOptions::NOHANG), self.leader) {
                (Ok(Some((pid, status))), Leader::Running(leader)) if pid == leader => {
                    self.leader = Leader::Unreported(exit_of(status));
                }
                (Ok(Some(_)), _) => {}
                (rest, _) => return rest.is_ok() || orphans::recheck().is_some(),
            }
        }
    }

    pub(crate) fn kill_all(&mut self) -> io::Result<()> {
        // A group dies at once, however fast it forks. The walk then finds those that left it, and any error.
        if let Leader::Running(leader) = self.leader {
            _ = kill_process_group(leader, Signal::KILL);
        }
        signal_tree(std::process::id(), Force::Kill)
    }

    /// The position of the first that is ready among the signals, our input if it is heard, and the outputs.
    fn first_ready(&self, until: Option<Instant>) -> io::Result<Option<usize>> {
        let sources = [self.signals.as_fd()]
            .into_iter()
            .chain(self.hears_input.then(rustix::stdio::stdin))
            .chain(self.outputs.iter().map(|(_, pipe)| pipe.as_fd()));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        loop {
            let left = until.map(|until| until.saturating_duration_since(Instant::now()));
            match poll(&mut sources, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
                Ok(_) => return Ok(sources.iter().position(|source| !source.revents().is_empty())),
                Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn exit_of(status: WaitStatus) -> Exit {
    match status.terminating_signal() {
        Some(number) => Exit::Signal { number, name: signal_name(number) },
        None => Exit::Code(status.exit_status().expect("only exits and signals are waited for")),
    }
}

/// Whatever started this process may have had signals blocked, and every command would inherit that.
#[allow(unsafe_code)]
fn unblock_signals() {
    let mut none = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before `pthread_sigmask` reads it.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}
