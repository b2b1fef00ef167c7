//! Changes to the network, from the routing socket. Waking from sleep always brings some.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant, SystemTime};

use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio, read};
use rustix::net::{AddressFamily, SocketType, socket};

use crate::sys::interrupt::Interrupt;

/// The wall clock can gain this much on the other without the machine having slept.
const DRIFT: Duration = Duration::from_secs(5);

pub(crate) struct Events {
    routing: OwnedFd,
    /// The time of the last event, by the clock that stops during sleep and by the one that does not.
    last: Cell<(Instant, SystemTime)>,
}

impl Events {
    pub(crate) fn open() -> io::Result<Self> {
        let routing = socket(AddressFamily::from_raw(libc::AF_ROUTE as _), SocketType::RAW, None)?;
        fcntl_setfd(&routing, FdFlags::CLOEXEC)?;
        ioctl_fionbio(&routing, true)?;
        Ok(Self { routing, last: Cell::new((Instant::now(), SystemTime::now())) })
    }

    /// Waits for an event, and says whether the machine has slept. `None` if interrupted.
    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<bool>> {
        if !interrupt.until_readable(&self.routing)? {
            return Ok(None);
        }
        while matches!(read(&self.routing, &mut [0; 2048]), Ok(1..) | Err(Errno::NOBUFS)) {}
        let (awake, wall) = self.last.replace((Instant::now(), SystemTime::now()));
        Ok(Some(wall.elapsed().is_ok_and(|passed| passed > awake.elapsed() + DRIFT)))
    }
}
