use std::io::{self, stdin, stdout};
use std::thread;
use std::time::Duration;

use hermes_relay_core::terminal::Size;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios, tcflush, tcgetattr, tcgetwinsize,
    tcsetattr,
};
use signal_hook::iterator::Signals;

use super::interrupt::Interrupt;
use crate::raw::{Keys, Mode};

const CTRL_C: u8 = 3;

#[derive(Debug)]
pub(crate) struct Console {
    original: Termios,
}

impl Console {
    pub(crate) fn open() -> io::Result<Self> {
        Ok(Self { original: tcgetattr(stdin())? })
    }

    pub(crate) fn set_mode(&self, mode: Mode) -> io::Result<()> {
        let mut settings = self.original.clone();
        match mode {
            Mode::Raw => settings.make_raw(),
            Mode::Question => {
                settings.local_modes.remove(LocalModes::ISIG);
                settings.special_codes[SpecialCodeIndex::VEOF] = CTRL_C;
            }
            Mode::Original => {}
        }
        // `OptionalActions::Flush` would first wait for output, which a stalled terminal never takes.
        tcsetattr(stdin(), OptionalActions::Now, &settings)?;
        Ok(tcflush(stdin(), QueueSelector::IFlush)?)
    }
}

pub(crate) fn read(buffer: &mut [u8], interrupt: &Interrupt, limit: Option<Duration>) -> Keys {
    let (keyboard, limit) = (stdin(), limit.and_then(|limit| Timespec::try_from(limit).ok()));
    let mut sources = [interrupt.poll_fd(), PollFd::new(&keyboard, PollFlags::IN)];
    match retry_on_intr(|| poll(&mut sources, limit.as_ref())) {
        Ok(0) => Keys::Quiet,
        Ok(_) if !sources[0].revents().is_empty() => Keys::Interrupted,
        ready => match ready.and_then(|_| retry_on_intr(|| rustix::io::read(&keyboard, &mut *buffer))) {
            Err(Errno::AGAIN) => Keys::Read(0),
            Ok(0) | Err(_) => Keys::Closed,
            Ok(count) => Keys::Read(count),
        },
    }
}

pub(crate) fn write(mut bytes: &[u8]) -> io::Result<()> {
    let screen = stdout();
    while !bytes.is_empty() {
        match rustix::io::write(&screen, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            // Another program has left the terminal non-blocking.
            Err(Errno::AGAIN) => {
                _ = retry_on_intr(|| poll(&mut [PollFd::new(&screen, PollFlags::OUT)], None))?
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub(crate) fn size() -> Option<Size> {
    let size = tcgetwinsize(stdin()).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some(Size { columns: size.ws_col, rows: size.ws_row })
}

pub(crate) fn on_resize(react: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([libc::SIGWINCH])?;
    thread::Builder::new().name("resize".into()).spawn(move || signals.forever().for_each(|_| react()))?;
    Ok(())
}
