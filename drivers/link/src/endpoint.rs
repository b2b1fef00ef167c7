use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use hermes_relay_core::connection::{Failure, SocketId, Transmit};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::{Client, Event, Time};

use crate::link::{Link, News};
use crate::{Request, Trust};

/// How much is read from a stream at once.
const READ_SIZE: usize = 64 * 1024;

/// This much is worth a write of its own.
const BATCH: usize = 16 * 1024;

/// Something to do with a TCP stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Open one, with Nagle's algorithm off. Report a failure to [`Endpoint::handle_unreachable`].
    Connect(SocketId, Address),
    /// Close it, or stop opening it.
    Drop(SocketId),
}

/// Where to connect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// An address that needs no look-up.
    Ip(SocketAddr),
    /// A name and a port. Look it up off the event loop, and give its addresses to a [`Race`](crate::Race).
    Name(String, u16),
}

/// What came of offering a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Something happened: start over from [`Endpoint::poll_event`].
    Moved,
    /// The stream would block: wait until it is ready.
    Blocked,
    /// There is nothing to do with it in this direction.
    Idle,
}

/// A [`Client`] and the framing of its sockets.
pub struct Endpoint {
    client: Client,
    trust: Trust,
    links: BTreeMap<SocketId, Link>,
    scratch: Box<[u8]>,
}

impl Endpoint {
    /// Wraps `client`. `trust` judges the certificates of `wss` routes.
    pub fn new(client: Client, trust: Trust) -> Self {
        Self { client, trust, links: BTreeMap::new(), scratch: vec![0; READ_SIZE].into() }
    }

    /// The client, for commands and finished work.
    pub fn client(&mut self) -> &mut Client {
        &mut self.client
    }

    /// The client's next event.
    ///
    /// A message is decoded only when every event of the one before it has been taken, so a burst of calls
    /// is served as it is read and never piles up.
    pub fn poll_event(&mut self, now: Time) -> Option<Event> {
        loop {
            if let Some(event) = self.client.poll_event() {
                return Some(event);
            }
            match self.links.iter_mut().find_map(|(&socket, link)| Some((socket, link.poll()?)))? {
                (socket, News::Opened(pin)) => self.client.handle_opened(now, socket, pin),
                (socket, News::Text(text)) => {
                    self.client.handle_text(now, socket, &text);
                    if let Some(link) = self.links.get_mut(&socket).filter(|_| self.client.is_gathering()) {
                        link.offer_texts(|text| self.client.gather(socket, text));
                    }
                }
                (_, News::Binary(_)) => {}
                (socket, News::Response(response)) => match response.health() {
                    Ok(()) => self.client.handle_opened(now, socket, response.pin),
                    Err(cause) => self.client.handle_closed(now, socket, cause),
                },
                (socket, News::Ended(cause)) => self.client.handle_closed(now, socket, cause),
            }
        }
    }

    /// The next stream to open or drop. This also frames the client's messages, so call it before writing.
    pub fn poll_action(&mut self) -> Option<Action> {
        loop {
            match self.client.poll_transmit()? {
                Transmit::Dial(socket, route) => {
                    self.links.insert(socket, Link::socket(&route, &self.trust));
                    return Some(Action::Connect(socket, Address::of(route.first_hop())));
                }
                Transmit::Probe(socket, route) => {
                    let (hop, request) = Request::probe(&route);
                    self.links.insert(socket, Link::request(&hop, &self.trust, &request));
                    return Some(Action::Connect(socket, Address::of(&hop.url)));
                }
                Transmit::Text(socket, text) => {
                    self.links.get_mut(&socket).into_iter().for_each(|link| link.send(&text))
                }
                Transmit::Close(socket) => self.links.get_mut(&socket).into_iter().for_each(Link::close),
                Transmit::Drop(socket) => {
                    self.links.remove(&socket);
                    return Some(Action::Drop(socket));
                }
            }
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.links.values().filter_map(Link::resume_at).chain(self.client.poll_timeout()).min()
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come. An early call does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.links.values_mut().for_each(Link::resume);
        self.client.handle_timeout(now);
    }

    /// The stream could not be opened.
    pub fn handle_unreachable(&mut self, now: Time, socket: SocketId, error: &io::Error) {
        self.client.handle_closed(now, socket, Failure::Unreachable(error.to_string()));
    }

    /// Writes what is waiting, until the non-blocking `stream` takes no more.
    pub fn write_to(&mut self, now: Time, socket: SocketId, stream: &mut impl Write) -> Flow {
        let Some(link) = self.links.get_mut(&socket) else { return Flow::Idle };
        let (was_held_up, before) = (link.held_up, link.unsent());
        let flow = link.write_to(now.monotonic, stream);
        let (was_online, after) = (self.client.is_online(), link.unsent());
        // An empty kernel buffer takes bytes whether or not anyone is there. A full one drains only if they are.
        let drained = was_held_up && after < before;
        if drained {
            self.client.handle_alive(now, socket);
        }
        if was_held_up || link.held_up {
            self.client.handle_backlog(now, socket, after);
        }
        if drained || was_online != self.client.is_online() { Flow::Moved } else { flow }
    }

    /// Writes as [`write_to`](Self::write_to) does, but only if much is waiting. Optional: called between events, it
    /// lets the first replies to a burst of calls travel while the rest are made.
    pub fn write_batch_to(&mut self, now: Time, socket: SocketId, stream: &mut impl Write) {
        if self.links.get(&socket).is_some_and(|link| link.unsent() >= BATCH && !link.held_up) {
            self.write_to(now, socket, stream);
        }
    }

    /// Reads once from the non-blocking `stream`. Call it only after [`poll_event`](Self::poll_event) has returned `None`.
    pub fn read_from(&mut self, now: Time, socket: SocketId, stream: &mut impl Read) -> Flow {
        let Some(link) = self.links.get_mut(&socket) else { return Flow::Idle };
        let flow = link.read_from(stream, &mut self.scratch);
        if flow == Flow::Moved {
            self.client.handle_alive(now, socket);
        }
        flow
    }
}

impl Address {
    pub(crate) fn of(url: &RelayUrl) -> Self {
        match url.host().parse::<IpAddr>() {
            Ok(ip) => Self::Ip(SocketAddr::new(ip, url.port())),
            Err(_) => Self::Name(url.host().into(), url.port()),
        }
    }
}
