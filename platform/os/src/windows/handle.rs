//! The conventions of Win32 calls: wide strings, handles, failures and waits.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE, WAIT_FAILED, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::{INFINITE, WaitForMultipleObjects};

/// `text` in UTF-16, with a closing zero.
pub(crate) fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// The text before the first zero.
pub(crate) fn from_wide(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default())
}

/// The outcome of a call that returns zero for a failure.
pub(crate) fn check(returned: i32) -> io::Result<()> {
    if returned == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The outcome of a call that returns its error's number.
pub(crate) fn check_code(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}

/// The outcome of a call that returns a handle.
///
/// # Safety
/// The call has just returned `handle`, and nothing else will close it.
pub(crate) unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is valid, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The position of the first of `objects` that is signalled, or `None` if `limit` passes first.
pub(crate) fn first_signalled<const N: usize>(
    objects: [BorrowedHandle<'_>; N],
    limit: Option<Duration>,
) -> io::Result<Option<usize>> {
    let handles = objects.map(|object| object.as_raw_handle());
    let rounded_up = |limit: Duration| limit.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32;
    // SAFETY: the array holds `N` handles, which are borrowed for the call.
    match unsafe { WaitForMultipleObjects(N as u32, handles.as_ptr(), 0, limit.map_or(INFINITE, rounded_up)) }
    {
        WAIT_FAILED => Err(io::Error::last_os_error()),
        WAIT_TIMEOUT => Ok(None),
        position => Ok(Some(position as usize)),
    }
}

/// Room for a structure of variable length, aligned for any that Windows returns.
pub(crate) fn aligned(bytes: usize) -> Vec<u64> {
    vec![0; bytes.div_ceil(size_of::<u64>())]
}
