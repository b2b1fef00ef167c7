//! The console. Lines are edited here, because the system's own editor cannot be interrupted.

use std::io::{self, stderr, stdin, stdout};
use std::os::windows::io::{AsHandle, AsRawHandle};

use hermes_relay_core::terminal::Size;
use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, ENABLE_ECHO_INPUT, ENABLE_PROCESSED_OUTPUT,
    ENABLE_VIRTUAL_TERMINAL_PROCESSING, FlushConsoleInputBuffer, GetConsoleMode, GetConsoleScreenBufferInfo,
    SetConsoleMode,
};

use super::handle::check;
use super::interrupt::Interrupt;
use super::{keyboard, raw};
use crate::console::Input;
use crate::raw::Keys;

pub(crate) fn enable_escapes() {
    for screen in [stdout().as_handle(), stderr().as_handle()] {
        let wanted = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING;
        _ = mode(&screen).and_then(|found| set_mode(&screen, found | wanted));
    }
}

pub(crate) fn width() -> Option<usize> {
    window(&stdout()).or_else(|| window(&stderr())).map(|size| size.columns.into())
}

/// The terminals of MSYS and Cygwin are pipes, on which no console call works.
pub(crate) fn can_prompt() -> bool {
    mode(&stdin()).is_ok()
}

pub(crate) fn discard_type_ahead() -> io::Result<()> {
    // SAFETY: the handle is a console's.
    check(unsafe { FlushConsoleInputBuffer(keyboard::device()?.as_raw_handle()) })
}

pub(crate) fn read_line(interrupt: &Interrupt) -> io::Result<Input> {
    let Ok(keys) = keyboard::device() else { return Ok(Input::Closed) };
    let echoes = mode(keys)? & ENABLE_ECHO_INPUT != 0;
    let echo = |text: &str| if echoes { keyboard::show(text) } else { Ok(()) };
    let (mut line, mut key) = (String::new(), [0; 4]);
    loop {
        let length = match raw::read(&mut key, interrupt, None) {
            Keys::Interrupted => return Ok(Input::Interrupted),
            Keys::Closed => return Ok(Input::Closed),
            Keys::Quiet => continue,
            Keys::Read(length) => length,
        };
        match &*String::from_utf8_lossy(&key[..length]) {
            "\r" | "\n" => return keyboard::show("\r\n").map(|()| Input::Line(line)),
            // Ctrl+C, where it is no signal, and the ends of input of both traditions.
            "\x03" | "\x04" | "\x1a" => return Ok(Input::Closed),
            "\x08" | "\x7f" if line.pop().is_some() => echo("\x08 \x08")?,
            typed if !typed.contains(char::is_control) => {
                line.push_str(typed);
                echo(typed)?;
            }
            _ => {}
        }
    }
}

pub(super) fn mode(console: &impl AsHandle) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the call fails for a handle that is not a console's.
    check(unsafe { GetConsoleMode(console.as_handle().as_raw_handle(), &mut mode) }).map(|()| mode)
}

pub(super) fn set_mode(console: &impl AsHandle, mode: u32) -> io::Result<()> {
    // SAFETY: as above.
    check(unsafe { SetConsoleMode(console.as_handle().as_raw_handle(), mode) })
}

/// The part of a console that can be seen.
pub(super) fn window(screen: &impl AsHandle) -> Option<Size> {
    let mut facts = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: as above.
    check(unsafe { GetConsoleScreenBufferInfo(screen.as_handle().as_raw_handle(), &mut facts) }).ok()?;
    let length = |first: i16, last: i16| u16::try_from(last - first + 1).ok().filter(|&length| length > 0);
    let area = facts.srWindow;
    Some(Size { columns: length(area.Left, area.Right)?, rows: length(area.Top, area.Bottom)? })
}
