use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::sys;

/// One process, never to be confused with a later one that has the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// Its id.
    pub pid: u32,
    /// As in [`Description::started`](super::Description::started).
    pub started: u64,
}

impl Identity {
    /// The process that has this id now.
    pub fn of(pid: u32) -> Option<Self> {
        super::describe(pid).map(|process| Self { pid, started: process.started })
    }

    /// How long it has run, or `None` once it has exited.
    pub fn age(self) -> Option<Duration> {
        sys::process_table::age(self)
    }

    /// Ends it. If its id has passed to another process, that is an error, as if there were none.
    pub fn signal(self, force: Force) -> io::Result<()> {
        sys::process_table::signal(self, force)
    }
}

/// How a process is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    /// It may clean up first, or refuse.
    Ask,
    /// It gets no say.
    Kill,
}

/// A row of the process table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Which process it is.
    pub identity: Identity,
    /// Its parent's id.
    pub parent: u32,
    /// Who it runs as.
    pub user: String,
    /// The processor time that it has used.
    pub cpu_time: Duration,
    /// How long it has run.
    pub age: Duration,
    /// The memory that it occupies.
    pub resident_bytes: u64,
    /// Its command line.
    pub command: String,
}

/// Every running process.
pub fn list() -> io::Result<Vec<Entry>> {
    sys::process_table::list()
}

/// Ends everything that `root` started, but not `root`. Every process is tried before an error is returned.
///
/// Beyond `root`'s session, a process whose parent has exited is found only if `root` is a
/// [`Supervisor`](super::Supervisor).
pub fn signal_tree(root: u32, force: Force) -> io::Result<()> {
    signal_all(None, root, force)
}

/// Like [`signal_tree`], and ends `root` too.
pub fn signal_with_tree(root: Identity, force: Force) -> io::Result<()> {
    signal_all(Some(root), root.pid, force)
}

/// `first` goes after its tree is read, while that still leads to it, and before it can react to a child's end.
fn signal_all(first: Option<Identity>, root: u32, force: Force) -> io::Result<()> {
    let (mut signalled, mut result) = (BTreeSet::new(), Ok(()));
    loop {
        let before = signalled.len();
        for process in first.into_iter().chain(sys::process_table::tree(root)?) {
            if signalled.insert(process) {
                let sent = process.signal(force);
                result = result.and(sent.or_else(|error| process.age().map_or(Ok(()), |_| Err(error))));
            }
        }
        // A process can start another while the table is read. After a request to exit, that one may be
        // its clean-up; and what cannot be killed would go on starting them for ever.
        if force == Force::Ask || result.is_err() || signalled.len() == before {
            return result;
        }
    }
}

/// A protocol with ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
}

/// A socket that accepts TCP connections or receives UDP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    /// A process that holds it, or `None` if this user may not know.
    pub pid: Option<u32>,
    /// Where it is bound.
    pub address: SocketAddr,
}

/// The listeners on `port`, over IPv4 and IPv6, once for each process that holds them.
pub fn listeners(transport: Transport, port: u16) -> io::Result<Vec<Listener>> {
    sys::ports::listeners(transport, port)
}
