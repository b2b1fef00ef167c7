//! Values of the user's `Run` key.

use std::io::{self, ErrorKind};
use std::path::Path;

use hermes_relay_core::windows::command_line;
use windows_registry::CURRENT_USER;

use crate::autostart::Record;

const RUN: &str = r"Software\Microsoft\Windows\CurrentVersion\Run";
/// Task Manager switches an item off here, with an odd first byte.
const APPROVED: &str = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run";
/// `ERROR_FILE_NOT_FOUND` as an `HRESULT`, which the standard library does not recognise.
const NOT_FOUND: i32 = 0x8007_0002_u32.cast_signed();

pub(crate) fn record(_: &Path, name: &str, words: &[&str]) -> Record {
    Record { place: format!(r"HKEY_CURRENT_USER\{RUN}\{name}"), content: command_line(words) }
}

pub(crate) fn register(_: &Path, name: &str, record: Record) -> io::Result<()> {
    CURRENT_USER.create(RUN)?.set_string(name, record.content)?;
    _ = remove(APPROVED, name);
    Ok(())
}

pub(crate) fn unregister(_: &Path, name: &str) -> io::Result<()> {
    remove(RUN, name)
}

pub(crate) fn is_enabled(_: &Path, name: &str) -> io::Result<bool> {
    CURRENT_USER.open(RUN).and_then(|key| key.get_type(name)).map_err(plain)?;
    let switch = CURRENT_USER.open(APPROVED).and_then(|key| key.get_bytes(name)).unwrap_or_default();
    Ok(switch.first().is_none_or(|state| state % 2 == 0))
}

fn remove(key: &str, name: &str) -> io::Result<()> {
    CURRENT_USER.options().write().open(key).and_then(|key| key.remove_value(name)).map_err(plain)
}

fn plain(error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    if error.raw_os_error() == Some(NOT_FOUND) { ErrorKind::NotFound.into() } else { error }
}
