//! Local sockets that only this user can open.
//!
//! An address is a path in a private directory, of any length. Both ends check who the other is.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::Path;
use std::time::Duration;

use hermes_relay_core::elevation::Peer;

use crate::sys;

/// Accepts connections from this user's processes.
#[derive(Debug)]
pub struct Listener(sys::ipc::Listener);

impl Listener {
    /// Listens at `address`, replacing whatever listened there. The caller holds a lock that makes it theirs.
    pub fn bind(address: &Path) -> io::Result<Self> {
        sys::ipc::Listener::bind(address).map(Self)
    }

    /// Waits for a connection, dropping any from another user. `None` once the listener is closed.
    pub fn accept(&self) -> io::Result<Option<Stream>> {
        Ok(self.0.accept()?.map(Stream))
    }

    /// Gives up the address and ends every `accept`, from any thread. Dropping the listener does the same.
    pub fn close(&self) {
        self.0.close();
    }
}

/// A blocking, two-way connection to another process of this user.
#[derive(Debug)]
pub struct Stream(sys::ipc::Stream);

impl Stream {
    /// Connects to `address`. Fails with `PermissionDenied` if another user listens there.
    pub fn connect(address: &Path) -> io::Result<Self> {
        sys::ipc::connect(address).map(Self)
    }

    /// The process that made this accepted connection, on a system where a user's processes differ in rights.
    pub fn caller(&self) -> Option<Peer> {
        sys::ipc::caller(&self.0)
    }

    /// A second handle to the same connection.
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Ends one or both directions for every handle, and wakes the threads that are blocked on them.
    /// Windows can only end both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.0.shutdown(how)
    }

    /// Limits how long a read blocks.
    pub fn set_read_timeout(&self, limit: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(limit)
    }

    /// Limits how long a write blocks.
    pub fn set_write_timeout(&self, limit: Option<Duration>) -> io::Result<()> {
        self.0.set_write_timeout(limit)
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&self.0).flush()
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}
