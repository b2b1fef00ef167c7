//! This end of a tool service's control socket.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use hermes_relay_core::limits;
use hermes_relay_core::service::control::{self, Loan, Notice, Request};
use hermes_relay_os::ipc::Stream;
use hermes_relay_store::Holder;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A service answers from memory, so one that takes this long is suspended or stuck.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// The longest line. A question can hold a whole message from the relay twice, as a diff does.
const LINE: u64 = 4 * limits::INBOUND_MESSAGE as u64;
const UNPOISONED: &str = "nothing panics while a count is locked";

/// A connection that the service has welcomed.
pub(crate) struct Front {
    reader: BufReader<Stream>,
    /// Notices that came ahead of a request's `Done`.
    early: VecDeque<Notice>,
}

impl Front {
    /// Joins to look or to give an order, and lends nothing.
    pub(crate) fn visit(holder: &Holder) -> io::Result<Self> {
        Self::join(holder, false, None)
    }

    pub(crate) fn join(holder: &Holder, reviewer: bool, loan: Option<Loan>) -> io::Result<Self> {
        let stream = Stream::connect(&holder.address)?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut front = Self { reader: BufReader::new(stream), early: VecDeque::new() };
        let secret = holder.secret.expose().into();
        match front.request(&Request::Hello { version: control::VERSION, secret, reviewer, loan })? {
            true => Ok(front),
            false => Err(ErrorKind::PermissionDenied.into()),
        }
    }

    pub(crate) fn stream(&self) -> &Stream {
        self.reader.get_ref()
    }

    /// The notices that have come so far. After joining, they are the status and the open questions.
    pub(crate) fn take_notices(&mut self) -> VecDeque<Notice> {
        std::mem::take(&mut self.early)
    }

    /// Sends a request and waits for it to take effect.
    pub(crate) fn request(&mut self, request: &Request) -> io::Result<bool> {
        write_line(self.stream(), request)?;
        self.stream().set_read_timeout(Some(PATIENCE))?;
        loop {
            match read_line(&mut self.reader)? {
                Notice::Done(done) => return Ok(done),
                notice => self.early.push_back(notice),
            }
        }
    }

    /// Every notice from now on, until the service hangs up.
    pub(crate) fn notices(mut self) -> impl Iterator<Item = Notice> {
        _ = self.stream().set_read_timeout(None);
        self.take_notices().into_iter().chain(std::iter::from_fn(move || read_line(&mut self.reader).ok()))
    }

    /// Waits for the next notice, for at most `limit`.
    pub(crate) fn notice(&mut self, limit: Option<Duration>) -> io::Result<Notice> {
        self.stream().set_read_timeout(limit)?;
        self.early.pop_front().map_or_else(|| read_line(&mut self.reader), Ok)
    }
}

/// Sends a [`Front`]'s requests from any thread, while another thread reads its notices.
pub(crate) struct Teller {
    stream: Stream,
    /// How many requests have been sent. It is locked for the whole of each, so that two never mix.
    told: Mutex<u64>,
    /// How many have been answered. Each is, in order.
    done: Mutex<u64>,
    progress: Condvar,
}

impl Teller {
    /// Every earlier request of `front` must have been answered.
    pub(crate) fn new(front: &Front) -> io::Result<Self> {
        let (told, done, progress) = Default::default();
        Ok(Self { stream: front.stream().try_clone()?, told, done, progress })
    }

    /// Sends a request, and returns its number. The reader learns of a failure.
    pub(crate) fn tell(&self, request: &Request) -> u64 {
        let mut told = self.told.lock().expect(UNPOISONED);
        *told += u64::from(write_line(&self.stream, request).is_ok());
        *told
    }

    /// Waits until that request has taken effect, or the service has gone or counts as stuck.
    pub(crate) fn await_done(&self, number: u64) {
        let done = self.done.lock().expect(UNPOISONED);
        drop(self.progress.wait_timeout_while(done, PATIENCE, |done| *done < number));
    }

    /// The reader has seen this many more [`Notice::Done`].
    pub(crate) fn count_done(&self, more: u64) {
        let mut done = self.done.lock().expect(UNPOISONED);
        *done = done.saturating_add(more);
        self.progress.notify_all();
    }

    /// Ends the connection, and every wait.
    pub(crate) fn hang_up(&self) {
        _ = self.stream.shutdown(Shutdown::Both);
        self.count_done(u64::MAX);
    }
}

pub(crate) fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

pub(crate) fn write_line(mut stream: &Stream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

/// The end of the stream is an error too.
pub(crate) fn read_line<T: DeserializeOwned>(reader: &mut BufReader<Stream>) -> io::Result<T> {
    let mut line = Vec::new();
    reader.take(LINE).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
