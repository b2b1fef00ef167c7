use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::null;

use windows_sys::Win32::System::Threading::{CreateEventW, SetEvent};

use super::handle::{first_signalled, owned};

/// An event that is never reset.
#[derive(Debug)]
pub(crate) struct Interrupt(OwnedHandle);

impl Interrupt {
    pub(crate) fn new() -> io::Result<Self> {
        event(true).map(Self)
    }

    pub(crate) fn raise(&self) {
        set(&self.0);
    }
}

impl AsHandle for Interrupt {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

/// Wakes one waiter, once for any number of rings.
#[derive(Debug)]
pub(crate) struct Bell(OwnedHandle);

impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        event(false).map(Self)
    }

    pub(crate) fn ring(&self) {
        set(&self.0);
    }

    /// False if `interrupt` is raised, even when the bell has rung too.
    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<bool> {
        Ok(first_signalled([interrupt.as_handle(), self.0.as_handle()], None)? == Some(1))
    }
}

pub(super) fn event(stays_set: bool) -> io::Result<OwnedHandle> {
    // SAFETY: the event has no attributes and no name, and its handle is new.
    unsafe { owned(CreateEventW(null(), stays_set.into(), 0, null())) }
}

pub(super) fn set(event: &OwnedHandle) {
    // SAFETY: the handle is open.
    unsafe { SetEvent(event.as_raw_handle()) };
}
