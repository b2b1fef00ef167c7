//! Permissions, owners, times and extended attributes, for which Landlock has no rules.
//!
//! A confined program waits in such a call while a thread of ours opens the file and, if it is in a writable
//! folder, changes it. The call itself never goes on, so nothing can be swapped in after the check.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use libc::{seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use super::filter;
use super::linux::drop_capabilities;
use super::request::{self, CALLS, Change};

const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

/// The way from one program to the thread that changes metadata for it.
pub(super) struct Referral {
    program: Vec<sock_filter>,
    socket: UnixStream,
}

impl Referral {
    /// Starts the thread, which ends with the program's last process. `None` where the system lets no process
    /// read another's memory.
    pub(super) fn start(writable: Vec<PathBuf>) -> io::Result<Option<Self>> {
        let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
        if scope.is_ok_and(|scope| scope.starts_with(['2', '3'])) {
            return Ok(None);
        }
        let (socket, ours) = UnixStream::pair()?;
        // If the thread fails, the calls do too.
        thread::Builder::new().name("metadata".into()).spawn(move || serve(ours, &writable))?;
        Ok(Some(Self { program: filter::referring(CALLS.iter().map(|&(call, ..)| call)), socket }))
    }

    /// Refers this process's calls to the thread. It allocates nothing.
    pub(super) fn enter(&self) -> io::Result<()> {
        let listener = match filter::install_listening(&self.program) {
            // A process can have one listener, and what the client runs under has taken the place.
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => return Ok(()),
            listener => listener?,
        };
        let (mut space, descriptors) = ([MaybeUninit::uninit(); ONE_DESCRIPTOR], [listener.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

#[allow(unsafe_code)]
fn serve(socket: UnixStream, writable: &[PathBuf]) -> io::Result<()> {
    // Each thread has its own, and this one must be able to do no more than the program.
    drop_capabilities()?;
    let Some(listener) = receive(socket)? else { return Ok(()) };
    let raw = listener.as_raw_fd();
    while has_call(&listener)? {
        // SAFETY: the struct holds only integers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills a `seccomp_notif`.
        if unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            // A signal has come to the caller, or to us.
            continue;
        }
        let asked = request::read(&call);
        // SAFETY: this request reads a `u64`.
        if unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const call.id) } != 0 {
            // The caller has died, so what was read may be another process's.
            continue;
        }
        let error = match asked.and_then(|(file, change)| change_inside(&file, &change, writable)) {
            Ok(()) => 0,
            Err(error) => -error.raw_os_error().unwrap_or(libc::EPERM),
        };
        let answer = seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { libc::ioctl(raw, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
    }
    Ok(())
}

/// `None` if the program did not start, or has no listener.
fn receive(socket: UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}

/// Waits for a call, or for the last process that could make one to end.
fn has_call(listener: &OwnedFd) -> io::Result<bool> {
    let mut ready = [PollFd::new(listener, PollFlags::IN)];
    // The kernel reports an error here when a signal interrupts its wait for a lock.
    while !ready[0].revents().intersects(PollFlags::IN | PollFlags::HUP) {
        retry_on_intr(|| poll(&mut ready, None))?;
    }
    Ok(ready[0].revents().contains(PollFlags::IN))
}

fn change_inside(file: &OwnedFd, change: &Change, writable: &[PathBuf]) -> io::Result<()> {
    let handle = handle(file);
    let path = handle.read_link()?;
    // A name can end that way too, and some file systems count no links.
    let is_deleted = path.to_string_lossy().ends_with(" (deleted)") && fstat(file)?.st_nlink == 0;
    let is_nameless = path.is_relative() || is_deleted;
    // Build scripts touch it where they have no file to name.
    let is_harmless = matches!(change, Change::Times(_)) && path == Path::new("/dev/null");
    match is_nameless || is_harmless || writable.iter().any(|folder| path.starts_with(folder)) {
        true => change.make(&handle),
        false => Err(Errno::PERM.into()),
    }
}

/// A link that leads to exactly `file`, even if that is a link, and that reads as its real path.
pub(super) fn handle(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
