use std::io::{self, IsTerminal, stderr, stdin, stdout};

use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};

use super::interrupt::Interrupt;
use super::keyboard;
use crate::console::Input;

pub(crate) fn enable_escapes() {}

pub(crate) fn width() -> Option<usize> {
    let size = tcgetwinsize(stdout()).or_else(|_| tcgetwinsize(stderr())).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub(crate) fn can_prompt() -> bool {
    stdin().is_terminal() && keyboard::is_present()
}

pub(crate) fn discard_type_ahead() -> io::Result<()> {
    Ok(tcflush(keyboard::device(), QueueSelector::IFlush)?)
}

pub(crate) fn read_line(interrupt: &Interrupt) -> io::Result<Input> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    loop {
        match keyboard::read(&mut byte, interrupt)? {
            None => return Ok(Input::Interrupted),
            Some(0) => return Ok(Input::Closed),
            Some(_) if byte == *b"\n" => {
                return Ok(Input::Line(String::from_utf8_lossy(&line).trim_end_matches('\r').into()));
            }
            Some(_) => line.extend(byte),
        }
    }
}
