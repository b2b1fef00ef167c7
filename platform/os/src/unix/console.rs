use std::io::{self, IsTerminal, stderr, stdin, stdout};

use rustix::io::{Errno, read};
use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp, tcgetwinsize};

use super::interrupt::Interrupt;
use crate::console::Input;

pub(crate) fn width() -> Option<usize> {
    let size = tcgetwinsize(stdout()).or_else(|_| tcgetwinsize(stderr())).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub(crate) fn can_prompt() -> bool {
    // A terminal that is not the controlling one has no foreground group, and can always be read.
    stdin().is_terminal() && tcgetpgrp(stdin()).ok().is_none_or(|foreground| foreground == getpgrp())
}

pub(crate) fn discard_type_ahead() -> io::Result<()> {
    Ok(tcflush(stdin(), QueueSelector::IFlush)?)
}

pub(crate) fn read_line(interrupt: &Interrupt) -> io::Result<Input> {
    let mut line = Vec::new();
    while interrupt.until_readable(stdin())? {
        let mut byte = [0];
        match read(stdin(), &mut byte) {
            // A terminal that has hung up gives EIO.
            Ok(0) | Err(Errno::IO) => return Ok(Input::Closed),
            Ok(_) if byte == *b"\n" => {
                return Ok(Input::Line(String::from_utf8_lossy(&line).trim_end_matches('\r').into()));
            }
            Ok(_) => line.extend(byte),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Input::Interrupted)
}
