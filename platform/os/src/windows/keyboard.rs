//! The console that this process is attached to, wherever its standard streams go.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::LazyLock;

use windows_sys::Win32::System::Console::{
    ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_VIRTUAL_TERMINAL_INPUT, GetConsoleWindow,
};

use super::console::{can_prompt, mode, set_mode, window};
use super::interrupt::Interrupt;
use super::raw;
use crate::keyboard::Typing;
use crate::raw::Keys;

static KEYS: LazyLock<Option<File>> = LazyLock::new(|| open("CONIN$"));
static SCREEN: LazyLock<Option<File>> = LazyLock::new(|| open("CONOUT$"));

#[derive(Debug)]
pub(crate) struct Mode(u32);

impl Mode {
    pub(crate) fn enter(typing: Typing) -> io::Result<Self> {
        let before = mode(device()?)?;
        let settings = match typing {
            Typing::Hidden => before & !ENABLE_ECHO_INPUT,
            Typing::Keys => before & !(ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT) | ENABLE_VIRTUAL_TERMINAL_INPUT,
        };
        set_mode(device()?, settings).map(|()| Self(before))
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        _ = device().and_then(|keys| set_mode(keys, self.0));
    }
}

pub(super) fn device() -> io::Result<&'static File> {
    KEYS.as_ref().ok_or(ErrorKind::NotFound.into())
}

pub(crate) fn is_present() -> bool {
    KEYS.is_some()
}

pub(crate) fn read(buffer: &mut [u8], interrupt: &Interrupt) -> io::Result<Option<usize>> {
    Ok(match raw::read(buffer, interrupt, None) {
        Keys::Read(count) => Some(count),
        Keys::Closed => Some(0),
        Keys::Interrupted | Keys::Quiet => None,
    })
}

pub(crate) fn show(text: &str) -> io::Result<()> {
    raw::write_text(SCREEN.as_ref().ok_or(ErrorKind::NotFound)?, text)
}

pub(crate) fn rows() -> Option<usize> {
    window(SCREEN.as_ref()?).map(|size| size.rows.into())
}

/// Windows has no jobs to stop, so this one is resumed at once.
pub(crate) fn suspend() -> io::Result<()> {
    Ok(())
}

/// A process that was started with no window has a console too, and nobody can type at that.
fn open(name: &str) -> Option<File> {
    // SAFETY: the call takes nothing.
    let is_seen = can_prompt() || !unsafe { GetConsoleWindow() }.is_null();
    is_seen.then(|| File::options().read(true).write(true).open(name).ok())?
}
