use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::sync::Once;

pub(crate) use std::os::unix::net::UnixStream as Stream;

use hermes_relay_core::elevation::Peer;

use super::interrupt::Interrupt;

#[derive(Debug)]
pub(crate) struct Listener {
    socket: UnixListener,
    address: PathBuf,
    interrupt: Interrupt,
    closed: Once,
}

impl Listener {
    pub(crate) fn bind(address: &Path) -> io::Result<Self> {
        // If something is there and stays, binding says so.
        let _ = fs::remove_file(address);
        let socket = by_short_path(address, |path| UnixListener::bind(path))?;
        fs::set_permissions(address, Permissions::from_mode(0o600))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, address: address.into(), interrupt: Interrupt::new()?, closed: Once::new() })
    }

    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        while self.interrupt.until_readable(&self.socket)? {
            match self.socket.accept() {
                Ok((stream, _)) if is_this_user(&stream) => {
                    // On macOS it inherits the listener's mode.
                    stream.set_nonblocking(false)?;
                    return Ok(Some(stream));
                }
                Ok(_) => {}
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    pub(crate) fn close(&self) {
        // Only once: by a second time the address may be a successor's.
        self.closed.call_once(|| drop(fs::remove_file(&self.address)));
        self.interrupt.raise();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.close();
    }
}

pub(crate) fn connect(address: &Path) -> io::Result<Stream> {
    let stream = by_short_path(address, |path| Stream::connect(path))?;
    if !is_this_user(&stream) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Ok(stream)
}

pub(crate) fn caller(_: &Stream) -> Option<Peer> {
    None
}

/// `sun_path` holds about 100 bytes, so a deeper socket is reached through a brief link to its directory.
fn by_short_path<T>(address: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (SocketAddr::from_pathname(address), address.parent(), address.file_name()) {
        (Err(_), Some(directory), Some(name)) => {
            // Not `TMPDIR`, which can be just as deep.
            let private =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
            let link = private.path().join("to");
            symlink(std::path::absolute(directory)?, &link)?;
            open(&link.join(name))
        }
        _ => open(address),
    }
}

#[cfg(target_os = "linux")]
fn is_this_user(stream: &Stream) -> bool {
    rustix::net::sockopt::socket_peercred(stream).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

#[cfg(not(target_os = "linux"))]
#[allow(unsafe_code)]
fn is_this_user(stream: &Stream) -> bool {
    use std::os::fd::AsRawFd;
    let (mut user, mut group) = (0, 0);
    // SAFETY: the descriptor is open, and both pointers are to live integers.
    let known = unsafe { libc::getpeereid(stream.as_raw_fd(), &mut user, &mut group) } == 0;
    known && user == rustix::process::geteuid().as_raw()
}
