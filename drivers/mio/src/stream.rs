use std::io::{self, ErrorKind};
use std::task::Poll;
use std::time::Instant;

use hermes_relay_core::Time;
use hermes_relay_core::connection::SocketId;
use hermes_relay_link::{Endpoint, Flow, Race};
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

const STREAM: Token = Token(1);
const BOTH_WAYS: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// One socket's TCP stream, from its name to its bytes.
pub(crate) enum Stream {
    Resolving,
    Connecting(Race<TcpStream>),
    Open { tcp: TcpStream, interest: Interest },
}

impl Stream {
    /// Does what can be done without waiting, and says whether that was anything.
    pub(crate) fn advance(
        &mut self,
        now: Time,
        socket: SocketId,
        endpoint: &mut Endpoint,
        registry: &Registry,
    ) -> io::Result<bool> {
        match self {
            Self::Resolving => Ok(false),
            Self::Connecting(race) => {
                let start = |address| {
                    let mut tcp = TcpStream::connect(address)?;
                    registry.register(&mut tcp, STREAM, BOTH_WAYS).map(|()| tcp)
                };
                let Poll::Ready((tcp, ())) = race.poll(now.monotonic, start, connected)? else {
                    return Ok(false);
                };
                *self = Self::Open { tcp, interest: BOTH_WAYS };
                Ok(true)
            }
            Self::Open { tcp, interest } => {
                let written = endpoint.write_to(now, socket, tcp);
                let read = endpoint.read_from(now, socket, tcp);
                // Windows reports a writable stream again after every read that would block.
                let wanted = if written == Flow::Idle { Interest::READABLE } else { BOTH_WAYS };
                if std::mem::replace(interest, wanted) != wanted {
                    registry.reregister(tcp, STREAM, wanted)?;
                }
                Ok(written == Flow::Moved || read == Flow::Moved)
            }
        }
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        if let Self::Connecting(race) = self { race.poll_timeout() } else { None }
    }
}

fn connected(tcp: &mut TcpStream) -> Poll<io::Result<()>> {
    match tcp.take_error()?.map_or_else(|| tcp.peer_addr(), Err) {
        Err(error) if error.kind() == ErrorKind::NotConnected => Poll::Pending,
        peer => Poll::Ready(peer.and_then(|_| tcp.set_nodelay(true))),
    }
}
