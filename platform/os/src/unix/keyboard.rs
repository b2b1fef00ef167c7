use std::fs::File;
use std::io::{self, IsTerminal, Write, stdin};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Signal, getpgrp, kill_current_process_group};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr,
};

use super::interrupt::Interrupt;
use crate::keyboard::Typing;

static CONTROLLING: LazyLock<Option<File>> =
    LazyLock::new(|| File::options().read(true).write(true).open("/dev/tty").ok());

#[derive(Debug)]
pub(crate) struct Mode(Termios);

impl Mode {
    pub(crate) fn enter(typing: Typing) -> io::Result<Self> {
        let before = tcgetattr(device())?;
        let mut settings = before.clone();
        settings.local_modes.remove(LocalModes::ECHO);
        match typing {
            Typing::Hidden => settings.local_modes.insert(LocalModes::ECHONL),
            Typing::Keys => {
                settings.local_modes.remove(LocalModes::ICANON | LocalModes::IEXTEN);
                settings.special_codes[SpecialCodeIndex::VMIN] = 1;
                settings.special_codes[SpecialCodeIndex::VTIME] = 0;
                settings.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
            }
        }
        tcsetattr(device(), OptionalActions::Now, &settings)?;
        Ok(Self(before))
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        _ = tcsetattr(device(), OptionalActions::Now, &self.0);
    }
}

pub(crate) fn device() -> BorrowedFd<'static> {
    let controlling = if stdin().is_terminal() { None } else { CONTROLLING.as_ref() };
    controlling.map_or(rustix::stdio::stdin(), File::as_fd)
}

pub(crate) fn is_present() -> bool {
    // A terminal that is not the controlling one has no foreground group, and can always be read.
    device().is_terminal() && tcgetpgrp(device()).ok().is_none_or(|foreground| foreground == getpgrp())
}

pub(crate) fn read(buffer: &mut [u8], interrupt: &Interrupt) -> io::Result<Option<usize>> {
    while interrupt.until_readable(device())? {
        match rustix::io::read(device(), &mut *buffer) {
            Err(Errno::INTR | Errno::AGAIN) => {}
            // A terminal that has hung up gives EIO.
            Err(Errno::IO) => return Ok(Some(0)),
            count => return Ok(Some(count?)),
        }
    }
    Ok(None)
}

pub(crate) fn show(text: &str) -> io::Result<()> {
    CONTROLLING.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(text.as_bytes())
}

pub(crate) fn rows() -> Option<usize> {
    tcgetwinsize(device()).ok().map(|size| size.ws_row.into()).filter(|rows| *rows > 0)
}

pub(crate) fn suspend() -> io::Result<()> {
    Ok(kill_current_process_group(Signal::TSTP)?)
}
