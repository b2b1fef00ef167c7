//! The sockets of the processes that this user may look at.

use std::collections::BTreeSet;
use std::io;

use listeners::{Protocol, SocketState};

use crate::process::{Listener, Transport};

pub(crate) fn listeners(transport: Transport, port: u16) -> io::Result<Vec<Listener>> {
    let all = listeners::get_all().map_err(|error| io::Error::other(error.to_string()))?;
    let listens = |it: &listeners::Listener| match transport {
        Transport::Tcp => it.protocol == Protocol::TCP && it.state == SocketState::Listen,
        Transport::Udp => it.protocol == Protocol::UDP,
    };
    let found = all.into_iter().filter(|it| it.socket.port() == port && listens(it));
    let found: BTreeSet<_> =
        found.map(|it| Listener { pid: Some(it.process.pid), address: it.socket }).collect();
    Ok(found.into_iter().collect())
}
