use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use hermes_relay_core::connection::SocketId;
use hermes_relay_core::work::Done;
use mio::{Registry, Token};

const WAKER: Token = Token(0);

/// Reaches a [`Driver`](crate::Driver) from another thread. It never blocks, and does nothing once the
/// driver is gone.
#[derive(Clone, Debug)]
pub struct Waker {
    mailbox: Sender<Mail>,
    bell: Arc<mio::Waker>,
}

pub(crate) enum Mail {
    Wake,
    Done(Done),
    Resolved(SocketId, io::Result<Vec<SocketAddr>>),
}

impl Waker {
    /// Passes finished work to the client.
    pub fn deliver(&self, done: Done) {
        self.post(Mail::Done(done));
    }

    /// Makes [`Driver::next`](crate::Driver::next) return `None` once, so that its caller can see to
    /// something else. A wake that comes between two calls is kept.
    pub fn wake(&self) {
        self.post(Mail::Wake);
    }

    pub(crate) fn new(registry: &Registry) -> io::Result<(Self, Receiver<Mail>)> {
        let (sender, receiver) = mpsc::channel();
        Ok((Self { mailbox: sender, bell: Arc::new(mio::Waker::new(registry, WAKER)?) }, receiver))
    }

    pub(crate) fn post(&self, mail: Mail) {
        if self.mailbox.send(mail).is_ok() {
            // Should the bell fail, the mail is still read at the client's next timer.
            _ = self.bell.wake();
        }
    }
}
