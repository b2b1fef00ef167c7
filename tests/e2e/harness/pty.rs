//! A process at a pseudo-terminal, and the user in front of it.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, ExitStatus};

use rustix::fs::{Mode, OFlags, open};
use rustix::process::Signal;
use rustix::pty::{grantpt, ptsname, unlockpt};
use rustix::termios::{Termios, Winsize, tcgetattr, tcsetwinsize};

use super::process::Collector;
use super::{signal, within_patience};

const OPEN: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// The terminal is the process's controlling one, 100 columns by 40 rows. It is killed when dropped.
pub(crate) struct Pty {
    child: Child,
    keyboard: File,
    screen: Collector,
    /// How much of the text [`expect`](Self::expect) has passed.
    seen: usize,
}

impl Pty {
    /// Starts the program of `command`, with its arguments, variables and directory.
    pub(crate) fn spawn(command: &Command) -> Self {
        let keyboard = File::from(open("/dev/ptmx", OPEN, Mode::empty()).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        resize(&keyboard, 100, 40);

        // The first terminal that the leader of a new session opens becomes its controlling one.
        let mut shell = Command::new("/bin/bash");
        shell.args(["--norc", "-c", r#"exec "$@" <>"$0" >&0 2>&0"#]);
        let device = ptsname(&keyboard, Vec::new()).unwrap();
        shell.arg(device.to_str().unwrap());
        shell.arg(command.get_program()).args(command.get_args());
        shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.current_dir(command.get_current_dir().unwrap());
        // Open from the start, or the first read here would find the terminal hung up.
        shell.stderr(open(device, OPEN, Mode::empty()).unwrap());
        let child = hermes_relay_os::process::detach(&mut shell).spawn().unwrap();
        Self { child, screen: Collector::start(keyboard.try_clone().unwrap()), keyboard, seen: 0 }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// Types `keys`: `\r` is Enter, `\x03` Ctrl+C and `\x04` Ctrl+D.
    pub(crate) fn send(&mut self, keys: impl AsRef<[u8]>) -> &mut Self {
        self.keyboard.write_all(keys.as_ref()).unwrap();
        self
    }

    /// Waits for `text` to appear in [`text`](Self::text), after whatever was last expected.
    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) -> &mut Self {
        let found = within_patience(|| {
            let ended = self.screen.has_ended();
            let found = self.text().get(self.seen..).and_then(|rest| rest.find(text));
            (found.is_some() || ended).then_some(found)
        });
        match found.flatten() {
            Some(at) => self.seen += at + text.len(),
            None => panic!("no {text:?} after byte {} of:\n{}", self.seen, self.text()),
        }
        self
    }

    /// All that was written, with no carriage returns and no CSI sequences such as colours.
    pub(crate) fn text(&self) -> String {
        let raw = self.screen.text().replace('\r', "");
        let mut pieces = raw.split("\x1b[");
        let first = pieces.next().unwrap_or_default();
        let rest = pieces.map(|piece| piece.split_once(|c| ('@'..='~').contains(&c)).unwrap_or_default().1);
        [first].into_iter().chain(rest).collect()
    }

    /// All that was written, byte for byte.
    pub(crate) fn raw(&self) -> Vec<u8> {
        self.screen.bytes()
    }

    pub(crate) fn resize(&self, columns: u16, rows: u16) {
        resize(&self.keyboard, columns, rows);
    }

    /// The terminal's modes, also after the process has gone.
    pub(crate) fn termios(&self) -> Termios {
        tcgetattr(&self.keyboard).unwrap()
    }

    /// Waits until it has exited and all that it wrote has been read.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> ExitStatus {
        let status = within_patience(|| self.child.try_wait().unwrap().filter(|_| self.screen.has_ended()));
        let Some(status) = status else { panic!("no end after:\n{}", self.text()) };
        status
    }

    #[track_caller]
    pub(crate) fn exits(&mut self, code: i32) -> &mut Self {
        assert_eq!(self.finish().code(), Some(code), "after:\n{}", self.text());
        self
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn resize(terminal: &File, ws_col: u16, ws_row: u16) {
    tcsetwinsize(terminal, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
