//! Named pipes. The file at an address holds a pipe's random name, so no other user can take that name first.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use hermes_relay_core::elevation::Peer;
use windows_sys::Win32::Foundation::{
    ERROR_BROKEN_PIPE, ERROR_IO_PENDING, ERROR_NO_DATA, ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED, HANDLE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, ReadFile,
    SECURITY_IDENTIFICATION, WriteFile,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, GetNamedPipeClientProcessId, PIPE_REJECT_REMOTE_CLIENTS,
    PIPE_UNLIMITED_INSTANCES, WaitNamedPipeW,
};

use super::handle::{check, first_signalled, owned, wide};
use super::interrupt::{Interrupt, event};
use super::process_table::Process;
use super::security::{Account, Descriptor, Token};

const PREFIX: &str = r"\\.\pipe\hermes-relay-";
const BUFFER: u32 = 64 * 1024;
/// A pipe has no queue of callers: while the listener turns to its next instance, they wait.
const BUSY_WAIT: Duration = Duration::from_secs(5);
const NO_PANIC: &str = "nothing panics under a pipe's locks";

#[derive(Debug)]
pub(crate) struct Listener {
    name: Vec<u16>,
    address: PathBuf,
    /// The instance that the next caller gets. `None` once closed.
    waiting: Mutex<Option<OwnedHandle>>,
    interrupt: Interrupt,
}

impl Listener {
    pub(crate) fn bind(address: &Path) -> io::Result<Self> {
        let id = format!("{:032x}", u128::from_ne_bytes(crate::identity::random()));
        let name = wide(format!("{PREFIX}{id}"));
        let waiting = Mutex::new(Some(instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?));
        crate::fs::write_private_unsynced(address, id.as_bytes())?;
        Ok(Self { name, address: address.into(), waiting, interrupt: Interrupt::new()? })
    }

    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        let mut waiting = self.waiting.lock().expect(NO_PANIC);
        let Some(pipe) = waiting.as_mut() else { return Ok(None) };
        // SAFETY: the pipe is open.
        let connect = |pipe, overlapped| unsafe { ConnectNamedPipe(pipe, overlapped) };
        match complete(pipe, &self.interrupt, None, connect) {
            Ok(None) => return Ok(None),
            // The caller came before the call. It may have gone again, and what it wrote can still be read.
            Err(error) if !is(&error, ERROR_PIPE_CONNECTED) && !is(&error, ERROR_NO_DATA) => {
                return Err(error);
            }
            _ => {}
        }
        Stream::new(std::mem::replace(pipe, instance(&self.name, 0)?)).map(Some)
    }

    pub(crate) fn close(&self) {
        self.interrupt.raise();
        // Only once: by a second time the address may be a successor's.
        if self.waiting.lock().expect(NO_PANIC).take().is_some() {
            _ = fs::remove_file(&self.address);
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.close();
    }
}

pub(crate) fn connect(address: &Path) -> io::Result<Stream> {
    let id = u128::from_str_radix(&fs::read_to_string(address)?, 16).or(Err(ErrorKind::ConnectionRefused))?;
    let (name, began) = (format!("{PREFIX}{id:032x}"), Instant::now());
    let mut options = File::options();
    // Without the limit, whoever listens could act with the rights of an elevated caller.
    options
        .read(true)
        .write(true)
        .custom_flags(FILE_FLAG_OVERLAPPED)
        .security_qos_flags(SECURITY_IDENTIFICATION);
    let pipe = loop {
        match options.open(&name) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            Err(error) if !is(&error, ERROR_PIPE_BUSY) => return Err(error),
            Err(_) if began.elapsed() >= BUSY_WAIT => return Err(ErrorKind::TimedOut.into()),
            // SAFETY: the name ends with a zero.
            Err(_) => _ = unsafe { WaitNamedPipeW(wide(&name).as_ptr(), 100) },
            Ok(pipe) => break pipe,
        }
    };
    if Account::that_owns(&pipe)? != *Account::current() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the socket belongs to another user"));
    }
    Stream::new(pipe.into())
}

pub(crate) fn caller(stream: &Stream) -> Option<Peer> {
    let (pipe, mut pid) = (stream.0.pipe.read().expect(NO_PANIC), 0);
    // SAFETY: the pipe is open while its lock is held.
    check(unsafe { GetNamedPipeClientProcessId(pipe.as_ref()?.as_raw_handle(), &mut pid) }).ok()?;
    let process = Process::open(pid, 0).ok()?;
    Some(Peer { elevated: Token::of(process.as_handle()).ok()?.is_elevated(), program: process.program()? })
}

#[derive(Debug)]
pub(crate) struct Stream(Arc<Connection>);

#[derive(Debug)]
struct Connection {
    /// `None` once shut down: only closing a pipe tells the peer so without discarding what it has yet to read.
    pipe: RwLock<Option<OwnedHandle>>,
    ended: Interrupt,
    read_limit: Mutex<Option<Duration>>,
    write_limit: Mutex<Option<Duration>>,
}

impl Stream {
    fn new(pipe: OwnedHandle) -> io::Result<Self> {
        let (read_limit, write_limit) = Default::default();
        let (pipe, ended) = (RwLock::new(Some(pipe)), Interrupt::new()?);
        Ok(Self(Arc::new(Connection { pipe, ended, read_limit, write_limit })))
    }

    pub(crate) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(Arc::clone(&self.0)))
    }

    pub(crate) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        if how != Shutdown::Both {
            return Err(io::Error::new(ErrorKind::Unsupported, "a pipe cannot end in one direction"));
        }
        self.0.ended.raise();
        *self.0.pipe.write().expect(NO_PANIC) = None;
        Ok(())
    }

    pub(crate) fn set_read_timeout(&self, limit: Option<Duration>) -> io::Result<()> {
        *self.0.read_limit.lock().expect(NO_PANIC) = limit;
        Ok(())
    }

    pub(crate) fn set_write_timeout(&self, limit: Option<Duration>) -> io::Result<()> {
        *self.0.write_limit.lock().expect(NO_PANIC) = limit;
        Ok(())
    }

    /// `None` if either end has closed the connection.
    fn transfer(
        &self,
        limit: &Mutex<Option<Duration>>,
        start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
    ) -> io::Result<Option<usize>> {
        let limit = *limit.lock().expect(NO_PANIC);
        let Some(pipe) = &*self.0.pipe.read().expect(NO_PANIC) else { return Ok(None) };
        match complete(pipe, &self.0.ended, limit, start) {
            Err(error) if is(&error, ERROR_BROKEN_PIPE) || is(&error, ERROR_NO_DATA) => Ok(None),
            result => result,
        }
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (to, length) = (buffer.as_mut_ptr(), buffer.len().min(BUFFER as usize) as u32);
        // SAFETY: the buffer holds `length` bytes, and is borrowed until the operation has ended.
        let read = |pipe, overlapped| unsafe { ReadFile(pipe, to, length, null_mut(), overlapped) };
        Ok(self.transfer(&self.0.read_limit, read)?.unwrap_or(0))
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(BUFFER as usize) as u32;
        // SAFETY: as for a read.
        let write =
            |pipe, overlapped| unsafe { WriteFile(pipe, bytes.as_ptr(), length, null_mut(), overlapped) };
        self.transfer(&self.0.write_limit, write)?.ok_or(ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn instance(name: &[u16], flags: u32) -> io::Result<OwnedHandle> {
    let descriptor = Descriptor::private_object()?;
    let (access, mode) = (PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags, PIPE_REJECT_REMOTE_CLIENTS);
    let (most, attributes) = (PIPE_UNLIMITED_INSTANCES, descriptor.attributes());
    // SAFETY: the name ends with a zero, the descriptor is still here, and the handle is new.
    unsafe { owned(CreateNamedPipeW(name.as_ptr(), access, mode, most, BUFFER, BUFFER, 0, &attributes)) }
}

/// Starts an operation and returns only once it has ended, with its count of bytes. `None` if interrupted.
fn complete(
    pipe: &OwnedHandle,
    interrupt: &Interrupt,
    limit: Option<Duration>,
    start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
) -> io::Result<Option<usize>> {
    let (pipe, done, mut count) = (pipe.as_raw_handle(), event(true)?, 0);
    let mut overlapped = OVERLAPPED { hEvent: done.as_raw_handle(), ..Default::default() };
    let overlapped = &raw mut overlapped;
    let first = match check(start(pipe, overlapped)) {
        Err(error) if !is(&error, ERROR_IO_PENDING) => return Err(error),
        Err(_) => first_signalled([done.as_handle(), interrupt.as_handle()], limit),
        Ok(()) => Ok(Some(0)),
    };
    // SAFETY: the pipe is open, and `overlapped` stays in place until the system has finished with it.
    let ended = check(unsafe {
        if !matches!(first, Ok(Some(0))) {
            CancelIoEx(pipe, overlapped);
        }
        GetOverlappedResult(pipe, overlapped, &mut count, 1)
    });
    match (ended, first?) {
        (Ok(()), _) => Ok(Some(count as usize)),
        (Err(error), Some(0)) => Err(error),
        (Err(_), Some(_)) => Ok(None),
        (Err(_), None) => Err(ErrorKind::TimedOut.into()),
    }
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}
