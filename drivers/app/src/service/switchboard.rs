//! The service's end of the control socket. Its threads block, so that the event loop never does.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hermes_relay_core::service::FrontId;
use hermes_relay_core::service::control::Notice;
use hermes_relay_os::ipc::{Listener, Stream};
use smol::channel::Sender;

use super::Input;
use crate::Result;
use crate::error::spawn;
use crate::front::{read_line, write_line};

/// A front that is this many bytes behind is not reading, and is hung up on.
const BEHIND: usize = 64 << 20;
/// What any notice but envelopes counts for. A question is shared with the router, not copied.
const NOTICE: usize = 64 << 10;
/// How long the last notices get to leave when the service ends.
const FAREWELL: Duration = Duration::from_millis(500);

/// The way to one front.
pub(crate) struct Line {
    notices: mpsc::Sender<Notice>,
    unwritten: Arc<AtomicUsize>,
    stream: Arc<Stream>,
}

impl Line {
    /// Whether an elevated service takes this front's word for the user's.
    pub(super) fn may_approve(&self) -> bool {
        self.stream
            .caller()
            .zip(std::env::current_exe().ok())
            .is_some_and(|(peer, own)| peer.may_approve(&own))
    }
}

pub(super) struct Switchboard {
    lines: BTreeMap<FrontId, Line>,
    /// Disconnects once every writer has finished.
    writers: mpsc::Receiver<()>,
    acceptor: JoinHandle<()>,
}

impl Switchboard {
    /// Accepts fronts until the listener is closed.
    pub(super) fn open(listener: Arc<Listener>, inputs: Sender<Input>) -> Result<Self> {
        let (writing, writers) = mpsc::channel();
        let acceptor = spawn("control", move || {
            for id in (0..).map(FrontId) {
                match listener.accept() {
                    Ok(Some(stream)) => _ = connect(id, stream, &inputs, writing.clone()),
                    Ok(None) => return,
                    // Out of file descriptors, most likely. Calls that end will free some.
                    Err(_) => thread::sleep(Duration::from_millis(100)),
                }
            }
        })?;
        Ok(Self { lines: BTreeMap::new(), writers, acceptor })
    }

    pub(super) fn add(&mut self, id: FrontId, line: Line) {
        self.lines.insert(id, line);
    }

    pub(super) fn notify(&mut self, id: FrontId, notice: Notice) {
        if let Some(line) = self.lines.get(&id)
            && (line.unwritten.fetch_add(weight(&notice), Relaxed) > BEHIND
                || line.notices.send(notice).is_err())
        {
            _ = line.stream.shutdown(Shutdown::Both);
        }
    }

    /// Hangs up after what is queued.
    pub(super) fn dismiss(&mut self, id: FrontId) {
        self.lines.remove(&id);
    }

    /// Dismisses everyone. The listener must be closed already.
    pub(super) fn close(self) {
        drop(self.lines);
        _ = self.acceptor.join();
        _ = self.writers.recv_timeout(FAREWELL);
    }
}

fn weight(notice: &Notice) -> usize {
    if let Notice::Envelopes(lines) = notice { lines.len() } else { NOTICE }
}

fn connect(id: FrontId, stream: Stream, inputs: &Sender<Input>, writing: mpsc::Sender<()>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let (stream, (notices, queued)) = (Arc::new(stream), mpsc::channel());
    let unwritten = Arc::new(AtomicUsize::new(0));
    let line = Line { notices, unwritten: Arc::clone(&unwritten), stream: Arc::clone(&stream) };
    let write = move || {
        _ = queued.iter().try_for_each(|notice| {
            unwritten.fetch_sub(weight(&notice), Relaxed);
            write_line(&stream, &notice)
        });
        _ = stream.shutdown(Shutdown::Both);
        drop(writing);
    };
    let inputs = inputs.clone();
    let read = move || {
        let mut input = Input::Joined(id, line);
        while inputs.send_blocking(input).is_ok() {
            let Ok(request) = read_line(&mut reader) else { break };
            input = Input::Request(id, request);
        }
        _ = inputs.send_blocking(Input::Left(id));
    };
    spawn("control-write", write).and_then(|_| spawn("control-read", read)).ok().map(drop)
}
