//! The agent's process: started with no shell and few variables, and ended with all that it started.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::{Command, ExitStatus, Stdio};
use std::task::{Context, Poll};
use std::time::Duration;

use hermes_relay_core::limits;
use hermes_relay_core::messenger::{Order, Preset};
use hermes_relay_core::secret::SessionToken;
use hermes_relay_os::fs::real_path;
use hermes_relay_os::process::{self, Force, Identity};
use smol::Timer;
use smol::future::{Boxed, FutureExt};
use smol::io::{AsyncRead, AsyncWrite};
use smol::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{Messenger, MessengerError};
use crate::{Error, Result};

/// How long it gets between being asked to exit and being killed.
const FAREWELL: Duration = Duration::from_secs(2);
/// How long its exit and the end of its output may be apart. A child of its own can hold a pipe open.
const STRAGGLE: Duration = Duration::from_millis(500);
const CHECK: Duration = Duration::from_secs(30);
const READ_SIZE: usize = 16 << 10;
/// How much of the end of its log is kept, to explain a failure.
const LAST_WORDS: usize = 1024;

/// How to start the agent.
pub(super) struct Launch {
    pub(super) program: PathBuf,
    pub(super) cwd: String,
    arguments: Vec<String>,
    variables: Vec<(OsString, OsString)>,
}

/// The place of the agent's process, which carries out an engine's [`Order`]s. Dropping it ends the process.
pub(super) struct Child {
    launch: Launch,
    running: Option<Running>,
    /// Why it could not be started, until that has been reported.
    stillborn: Option<String>,
    log: Vec<u8>,
    buffer: Box<[u8]>,
}

/// What came of waiting for the process.
pub(super) enum Heard<'a> {
    Output(&'a [u8]),
    Ended { succeeded: bool, how: String },
}

struct Running {
    identity: Option<Identity>,
    input: Option<ChildStdin>,
    unwritten: VecDeque<u8>,
    output: Option<ChildStdout>,
    errors: Option<ChildStderr>,
    exit: Boxed<io::Result<ExitStatus>>,
    status: Option<io::Result<ExitStatus>>,
    straggle: Option<Timer>,
}

impl Messenger<'_> {
    /// `token` is kept from the agent, under whatever name the user may have exported it.
    pub(super) fn launch(&self, directory: &Path, token: Option<&SessionToken>) -> Result<Launch> {
        let preset = self.options.preset;
        let cwd =
            real_path(directory).ok().filter(|it| it.is_dir()).ok_or(Error::NoFolder(directory.into()))?;
        let cwd = cwd.to_str().ok_or_else(|| self.failed(MessengerError::PathNotText(cwd.clone())))?.into();
        let mut arguments: Vec<_> = preset.arguments().iter().map(ToString::to_string).collect();
        let program = if preset == Preset::Acp {
            arguments.extend(self.options.remote.iter().map(|url| format!("--remote={url}")));
            arguments.extend(self.options.tool_flags.iter().map(ToString::to_string));
            self.app.own_cli()?
        } else {
            let found = hermes_relay_tools::on_path(preset.program());
            found.ok_or_else(|| self.failed(MessengerError::NotInstalled(preset.program())))?
        };
        let variables = std::env::vars_os().filter(|(name, value)| {
            preset.inherits(&name.to_string_lossy(), &self.options.inherited)
                && token.is_none_or(|token| !value.to_string_lossy().contains(token.expose()))
        });
        Ok(Launch { program, cwd, arguments, variables: variables.collect() })
    }

    /// Runs the agent's own test of its readiness, if it has one.
    pub(super) fn check(&self, child: &mut Child) -> Result<()> {
        if !self.options.preset.has_check() {
            return Ok(());
        }
        child.start(&["--check"]);
        child.running.iter_mut().for_each(|running| running.input = None);
        let mut limit = Timer::after(CHECK);
        let outcome = smol::block_on(std::future::poll_fn(|context| {
            while limit.poll(context).is_pending() {
                match std::task::ready!(child.poll(context)) {
                    Heard::Output(bytes) => {
                        let bytes = bytes.to_vec();
                        note(&mut child.log, &bytes);
                    }
                    Heard::Ended { succeeded: true, .. } => return Poll::Ready(Ok(())),
                    Heard::Ended { how, .. } => return Poll::Ready(Err(how)),
                }
            }
            Poll::Ready(Err(format!("it did not finish in {} s", CHECK.as_secs())))
        }));
        child.running = None;
        outcome.map_err(|how| self.failed(MessengerError::Unready(child.with_last_words(&how))))
    }
}

impl Child {
    pub(super) fn new(launch: Launch) -> Self {
        Self { launch, running: None, stillborn: None, log: Vec::new(), buffer: vec![0; READ_SIZE].into() }
    }

    pub(super) fn obey(&mut self, order: Order, context: &mut Context<'_>) {
        match (order, &mut self.running) {
            (Order::Start, _) => self.start(&[]),
            (Order::Write(bytes), Some(running)) => {
                running.unwritten.extend(bytes);
                running.write(context);
            }
            (Order::Write(_), None) => {}
            (Order::End, _) => (self.running, self.stillborn) = (None, None),
        }
    }

    /// Writes what is waiting, and reads. After [`Heard::Ended`], the process must be ordered to end.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Heard<'_>> {
        let failed = |how| Poll::Ready(Heard::Ended { succeeded: false, how });
        let Some(running) = &mut self.running else {
            return self.stillborn.take().map_or(Poll::Pending, failed);
        };
        running.write(context);
        if running.unwritten.len() > limits::ACP_LINE {
            return failed("it has stopped reading its input".into());
        }
        // One read each time, so that a flood of log lines holds nothing else up.
        if let Some(length) = read(&mut running.errors, &mut self.buffer, context) {
            note(&mut self.log, &self.buffer[..length]);
            context.waker().wake_by_ref();
        }
        if let Some(length) = read(&mut running.output, &mut self.buffer, context) {
            return Poll::Ready(Heard::Output(&self.buffer[..length]));
        }
        running.poll_end(context)
    }

    /// `what` happened, and the end of the process's log. That is for the terminal alone, as it can hold secrets.
    pub(super) fn with_last_words(&self, what: &str) -> String {
        let log = String::from_utf8_lossy(&self.log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(3)..]
            .iter()
            .fold(what.into(), |all, line| format!("{all}\n| {line}"))
    }

    fn start(&mut self, more: &[&str]) {
        let Launch { program, cwd, arguments, variables } = &self.launch;
        let mut command = Command::new(program);
        command.args(arguments).args(more).current_dir(cwd).env_clear().envs(variables.iter().cloned());
        process::detach(&mut command);
        let mut command = smol::process::Command::from(command);
        self.log.clear();
        match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
            Ok(mut child) => {
                self.running = Some(Running {
                    identity: Identity::of(child.id()),
                    input: child.stdin.take(),
                    unwritten: VecDeque::new(),
                    output: child.stdout.take(),
                    errors: child.stderr.take(),
                    exit: async move { child.status().await }.boxed(),
                    status: None,
                    straggle: None,
                });
            }
            Err(error) => self.stillborn = Some(format!("it cannot be run: {error}")),
        }
    }
}

impl Running {
    fn write(&mut self, context: &mut Context<'_>) {
        while !self.unwritten.is_empty()
            && let Some(input) = &mut self.input
        {
            match Pin::new(input).poll_write(context, self.unwritten.as_slices().0) {
                Poll::Ready(Ok(length @ 1..)) => _ = self.unwritten.drain(..length),
                Poll::Ready(_) => self.input = None,
                Poll::Pending => return,
            }
        }
        self.unwritten = VecDeque::new();
    }

    fn poll_end(&mut self, context: &mut Context<'_>) -> Poll<Heard<'static>> {
        if self.status.is_none()
            && let Poll::Ready(status) = self.exit.poll(context)
        {
            self.status = Some(status);
        }
        if self.status.is_none() && self.output.is_some() {
            return Poll::Pending;
        }
        if self.status.is_none() || self.output.is_some() || self.errors.is_some() {
            std::task::ready!(self.straggle.get_or_insert_with(|| Timer::after(STRAGGLE)).poll(context));
        }
        let status = self.status.as_ref().and_then(|status| status.as_ref().ok());
        let how = status.map_or_else(|| "it closed its output".into(), ToString::to_string);
        Poll::Ready(Heard::Ended { succeeded: status.is_some_and(ExitStatus::success), how })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.input = None;
        if let Some(root) = self.identity {
            _ = process::signal_with_tree(root, Force::Ask);
            if self.status.is_none() {
                _ = process::wait_for_exit(root.pid, FAREWELL);
            }
            _ = process::signal_with_tree(root, Force::Kill);
        }
    }
}

/// Reads once, and closes the pipe at its end.
fn read(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    buffer: &mut [u8],
    context: &mut Context<'_>,
) -> Option<usize> {
    match Pin::new(pipe.as_mut()?).poll_read(context, buffer) {
        Poll::Ready(Ok(length @ 1..)) => return Some(length),
        Poll::Ready(_) => *pipe = None,
        Poll::Pending => {}
    }
    None
}

fn note(log: &mut Vec<u8>, bytes: &[u8]) {
    log.extend(&bytes[bytes.len().saturating_sub(LAST_WORDS)..]);
    log.drain(..log.len().saturating_sub(LAST_WORDS));
}
