//! A child process whose output is collected, and that cannot hang a test.

use std::fmt;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{json_lines, within_patience};

/// Killed when dropped.
pub(crate) struct Process {
    child: Child,
    line: String,
    stdout: Collector,
    stderr: Collector,
}

/// How a process ended.
pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    line: String,
}

/// All that has come from a stream so far.
pub(super) struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    /// Starts `command` with both outputs piped here.
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = Collector::start(child.stdout.take().unwrap());
        let stderr = Collector::start(child.stderr.take().unwrap());
        Self { child, line: format!("{:?}", command.get_args().collect::<Vec<_>>()), stdout, stderr }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// Writes to an input that is piped, and leaves it open.
    pub(crate) fn feed(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The process need not read all of it.
    pub(crate) fn feed_and_close(&mut self, bytes: Vec<u8>) {
        let mut stdin = self.child.stdin.take().unwrap();
        thread::spawn(move || _ = stdin.write_all(&bytes));
    }

    pub(crate) fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub(crate) fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits until either output holds `text`.
    #[track_caller]
    pub(crate) fn expect(&self, text: &str) {
        let seen = within_patience(|| {
            let ended = self.is_silent();
            let seen = self.stdout().contains(text) || self.stderr().contains(text);
            (seen || ended).then_some(seen)
        });
        assert!(seen == Some(true), "no {text:?} from {self:?}");
    }

    /// Waits until it has exited, and nothing that it started holds its outputs open.
    #[track_caller]
    pub(crate) fn finish(mut self) -> Finished {
        let status = within_patience(|| self.child.try_wait().unwrap().filter(|_| self.is_silent()));
        let Some(status) = status else { panic!("no end to {self:?}") };
        Finished { status, stdout: self.stdout(), stderr: self.stderr(), line: self.line.clone() }
    }

    fn is_silent(&self) -> bool {
        self.stdout.has_ended() && self.stderr.has_ended()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A program writes its counts as it exits.
        #[cfg(unix)]
        if std::env::var_os(super::pc::COUNTS).is_some() && matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::TERM);
            within_patience(|| self.child.try_wait().unwrap());
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Finished {
    #[track_caller]
    pub(crate) fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self:?}");
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on the stdout of {self:?}");
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on the stderr of {self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    #[track_caller]
    pub(crate) fn json_lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n-- stdout\n{:.4000}\n-- stderr\n{:.4000}", self.line, self.stdout(), self.stderr())
    }
}

impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr, line } = self;
        write!(f, "{line} ({status})\n-- stdout\n{stdout:.4000}\n-- stderr\n{stderr:.4000}")
    }
}

impl Collector {
    pub(super) fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut piece = [0; 16 * 1024];
            // A terminal ends with an error, where a pipe ends with zero.
            while let Ok(count @ 1..) = stream.read(&mut piece) {
                sink.lock().unwrap().extend(&piece[..count]);
            }
        });
        Self { bytes, reader }
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}

/// Signals a process that the test started.
#[cfg(unix)]
pub(crate) fn signal(pid: u32, which: Signal) {
    kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), which).unwrap();
}

/// False for one that has exited and only waits to be reaped.
pub(crate) fn is_running(pid: u32) -> bool {
    hermes_relay_os::process::describe(pid).is_some()
}
