//! Runs the hermes-relay core on mio, with no async runtime.
//!
//! ```
//! use hermes_relay_core::chat::ChatEvent;
//! use hermes_relay_core::connection::Target;
//! use hermes_relay_core::device::Device;
//! use hermes_relay_core::host::RelayUrl;
//! use hermes_relay_core::secret::{Credential, PairingCode};
//! use hermes_relay_core::{Config, Event};
//! use hermes_relay_mio::{Driver, Trust, now};
//!
//! # let relay = hermes_relay_loopback::Relay::start()?;
//! # let (url, code) = (relay.url(), relay.new_code());
//! let target = Target::new(url.parse::<RelayUrl>()?, Credential::Code(PairingCode::parse(&code)?));
//! let mut driver = Driver::new(Config::new(Device::default(), target), Trust::default())?;
//! driver.client().submit(now(), "hello")?;
//!
//! let mut reply = String::new();
//! loop {
//!     match driver.next(None)? {
//!         Some(Event::Chat(ChatEvent::Text(text))) => reply.push_str(&text),
//!         Some(Event::Chat(ChatEvent::Ended(outcome))) => break outcome?,
//!         _ => {}
//!     }
//! }
//! assert_eq!(reply, "You said: hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod stream;
mod waker;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::connection::SocketId;
use hermes_relay_core::{Client, Config, Event, Time};
pub use hermes_relay_link::Trust;
use hermes_relay_link::{Action, Address, Endpoint, Race};
use mio::{Events, Poll};
use stream::Stream;
use waker::Mail;
pub use waker::Waker;

type Resolver = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

/// How many rounds may follow the caller's timeout: enough to use what has arrived, too few for a flood to
/// hold the caller.
const OVERTIME: usize = 32;

/// This moment, for the client's methods.
pub fn now() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::now() }
}

/// A [`Client`] with its sockets and its timer. It makes progress only inside [`next`](Self::next).
pub struct Driver {
    endpoint: Endpoint,
    streams: BTreeMap<SocketId, Stream>,
    resolver: Resolver,
    poll: Poll,
    readiness: Events,
    waker: Waker,
    mailbox: Receiver<Mail>,
}

impl Driver {
    /// Makes a client, which dials at the first [`next`](Self::next).
    pub fn new(config: Config, trust: Trust) -> io::Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(io::Error::other)?;
        let poll = Poll::new()?;
        let (waker, mailbox) = Waker::new(poll.registry())?;
        Ok(Self {
            endpoint: Endpoint::new(Client::new(now(), config, seed), trust),
            streams: BTreeMap::new(),
            resolver: Arc::new(|name, port| Ok((name, port).to_socket_addrs()?.collect())),
            poll,
            readiness: Events::with_capacity(8),
            waker,
            mailbox,
        })
    }

    /// Looks names up with `resolver` in place of the system's. It runs on a thread, and may block.
    #[must_use]
    pub fn with_resolver(
        mut self,
        resolver: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Arc::new(resolver);
        self
    }

    /// The client, for commands.
    pub fn client(&mut self) -> &mut Client {
        self.endpoint.client()
    }

    /// A handle for other threads.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Runs the client until it has an event. Gives `None` after `timeout`, after [`Waker::wake`], or while
    /// [`Client::poll_need`] has something.
    ///
    /// # Errors
    /// Only if the system's poller fails. Trouble on the network comes as an event.
    pub fn next(&mut self, timeout: Option<Duration>) -> io::Result<Option<Event>> {
        let give_up = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut overtime = 0;
        loop {
            let now = now();
            let event = self.endpoint.poll_event(now);
            self.act();
            if event.is_some() || self.client().has_need() {
                for (&socket, stream) in &mut self.streams {
                    if let Stream::Open { tcp, .. } = stream {
                        self.endpoint.write_batch_to(now, socket, tcp);
                    }
                }
                return Ok(event);
            }
            let mail = self.mailbox.try_recv();
            let moved = mail.is_ok();
            match mail {
                Ok(Mail::Wake) => return Ok(None),
                Ok(Mail::Done(done)) => self.client().handle_done(now, done),
                Ok(Mail::Resolved(socket, found)) => self.handle_resolved(now, socket, found),
                Err(_) => {}
            }
            let moved = moved || self.fire_timer(now) || self.move_bytes(now);
            if give_up.is_some_and(|at| at <= now.monotonic) {
                overtime += 1;
                if !moved || overtime > OVERTIME {
                    return Ok(None);
                }
            } else if !moved {
                self.wait(give_up)?;
            }
        }
    }

    fn act(&mut self) {
        while let Some(action) = self.endpoint.poll_action() {
            match action {
                Action::Connect(socket, Address::Ip(address)) => {
                    self.streams.insert(socket, Stream::Connecting(Race::new(vec![address])));
                }
                Action::Connect(socket, Address::Name(name, port)) => {
                    self.streams.insert(socket, Stream::Resolving);
                    let (resolver, waker) = (Arc::clone(&self.resolver), self.waker());
                    let resolve = move || waker.post(Mail::Resolved(socket, resolver(&name, port)));
                    if let Err(error) = thread::Builder::new().name("resolver".into()).spawn(resolve) {
                        self.waker.post(Mail::Resolved(socket, Err(error)));
                    }
                }
                Action::Drop(socket) => _ = self.streams.remove(&socket),
            }
        }
    }

    fn handle_resolved(&mut self, now: Time, socket: SocketId, found: io::Result<Vec<SocketAddr>>) {
        match (self.streams.get_mut(&socket), found) {
            (None, _) => {}
            (Some(stream), Ok(addresses)) => *stream = Stream::Connecting(Race::new(addresses)),
            (Some(_), Err(error)) => self.endpoint.handle_unreachable(now, socket, &error),
        }
    }

    fn fire_timer(&mut self, now: Time) -> bool {
        let due = self.endpoint.poll_timeout().is_some_and(|due| due <= now.monotonic);
        if due {
            self.endpoint.handle_timeout(now);
        }
        due
    }

    fn move_bytes(&mut self, now: Time) -> bool {
        let mut moved = false;
        self.streams.retain(|&socket, stream| {
            let outcome = stream.advance(now, socket, &mut self.endpoint, self.poll.registry());
            moved |= !matches!(outcome, Ok(false));
            outcome.inspect_err(|error| self.endpoint.handle_unreachable(now, socket, error)).is_ok()
        });
        moved
    }

    /// Which source woke the poller is of no interest: each round tries them all, until they would block.
    fn wait(&mut self, give_up: Option<Instant>) -> io::Result<()> {
        let races = self.streams.values().filter_map(Stream::poll_timeout);
        let until = races.chain(self.endpoint.poll_timeout()).chain(give_up).min();
        let timeout = until.map(|until| until.saturating_duration_since(Instant::now()));
        match self.poll.poll(&mut self.readiness, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            result => result,
        }
    }
}
