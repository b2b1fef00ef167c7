//! Runs the hermes-relay core on smol.
//!
//! ```
//! use hermes_relay_core::chat::ChatEvent;
//! use hermes_relay_core::connection::Target;
//! use hermes_relay_core::device::Device;
//! use hermes_relay_core::host::RelayUrl;
//! use hermes_relay_core::secret::{Credential, PairingCode};
//! use hermes_relay_core::{Config, Event};
//! use hermes_relay_smol::{Driver, Trust, now};
//!
//! # let relay = hermes_relay_loopback::Relay::start()?;
//! # let (url, code) = (relay.url(), relay.new_code());
//! let target = Target::new(url.parse::<RelayUrl>()?, Credential::Code(PairingCode::parse(&code)?));
//! let mut driver = Driver::new(Config::new(Device::default(), target), Trust::default());
//! driver.client().submit(now(), "hello")?;
//!
//! let mut reply = String::new();
//! smol::block_on(async {
//!     loop {
//!         match driver.next().await {
//!             Event::Chat(ChatEvent::Text(text)) => reply.push_str(&text),
//!             Event::Chat(ChatEvent::Ended(outcome)) => break outcome,
//!             _ => {}
//!         }
//!     }
//! })?;
//! assert_eq!(reply, "You said: hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dial;
mod fetch;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use dial::Resolver;
pub use fetch::fetch;
use hermes_relay_core::connection::SocketId;
use hermes_relay_core::{Client, Config, Event, Time};
use hermes_relay_link::{Action, Endpoint, Flow};
pub use hermes_relay_link::{Method, Request, Response, Trust};
use smol::future::{Boxed, FutureExt};
use smol::{Async, Timer};

/// Deadlines wobble by the difference between two clocks, and that is not worth moving a timer for.
const WOBBLE: Duration = Duration::from_millis(1);
/// After this many rounds with no event the driver yields, so that a flood cannot starve other futures.
const ROUNDS: usize = 32;

/// This moment, for the client's methods.
pub fn now() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::now() }
}

/// A [`Client`] with its sockets and its timer. It makes progress only while [`next`](Self::next) is awaited.
pub struct Driver {
    endpoint: Endpoint,
    streams: BTreeMap<SocketId, Stream>,
    resolver: Resolver,
    timer: Timer,
    armed: Option<Instant>,
}

enum Stream {
    Connecting(Boxed<io::Result<Async<TcpStream>>>),
    Open(Async<TcpStream>),
}

impl Driver {
    /// Makes a client, which dials at the first [`next`](Self::next).
    ///
    /// # Panics
    /// If the system has no source of randomness.
    pub fn new(config: Config, trust: Trust) -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("the system has a source of randomness");
        Self {
            endpoint: Endpoint::new(Client::new(now(), config, seed), trust),
            streams: BTreeMap::new(),
            resolver: Arc::new(dial::system_resolver),
            timer: Timer::never(),
            armed: None,
        }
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

    /// The client, for commands and finished work.
    pub fn client(&mut self) -> &mut Client {
        self.endpoint.client()
    }

    /// Runs the client until it has an event. Dropping the future loses nothing, so it can be raced.
    pub async fn next(&mut self) -> Event {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// [`next`](Self::next), for hand-written futures.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Event> {
        for _ in 0..ROUNDS {
            let now = now();
            let event = self.endpoint.poll_event(now);
            self.act();
            if let Some(event) = event {
                for (&socket, stream) in &self.streams {
                    if let Stream::Open(open) = stream {
                        self.endpoint.write_batch_to(now, socket, &mut open.get_ref());
                    }
                }
                return Poll::Ready(event);
            }
            if !self.fire_timer(context) && !self.move_bytes(now, context) {
                return Poll::Pending;
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    fn act(&mut self) {
        while let Some(action) = self.endpoint.poll_action() {
            match action {
                Action::Connect(socket, address) => {
                    let connecting = dial::connect(address, Arc::clone(&self.resolver)).boxed();
                    self.streams.insert(socket, Stream::Connecting(connecting));
                }
                Action::Drop(socket) => _ = self.streams.remove(&socket),
            }
        }
    }

    /// A deadline that moves later leaves the timer alone: an early timeout is harmless, and cheaper.
    fn fire_timer(&mut self, context: &mut Context<'_>) -> bool {
        if let Some(due) = self.endpoint.poll_timeout()
            && self.armed.is_none_or(|armed| due + WOBBLE < armed)
        {
            self.timer.set_at(due);
            self.armed = Some(due);
        }
        let fired = self.timer.poll(context).is_ready();
        if fired {
            self.armed = None;
            self.endpoint.handle_timeout(now());
        }
        fired
    }

    fn move_bytes(&mut self, now: Time, context: &mut Context<'_>) -> bool {
        let mut moved = false;
        self.streams.retain(|&socket, stream| {
            match stream {
                Stream::Connecting(connecting) => match connecting.poll(context) {
                    Poll::Pending => {}
                    Poll::Ready(Ok(open)) => (*stream, moved) = (Stream::Open(open), true),
                    Poll::Ready(Err(error)) => {
                        self.endpoint.handle_unreachable(now, socket, &error);
                        moved = true;
                        return false;
                    }
                },
                Stream::Open(open) => {
                    moved |= match self.endpoint.write_to(now, socket, &mut open.get_ref()) {
                        Flow::Blocked => open.poll_writable(context).is_ready(),
                        flow => flow == Flow::Moved,
                    };
                    moved |= match self.endpoint.read_from(now, socket, &mut open.get_ref()) {
                        Flow::Blocked => open.poll_readable(context).is_ready(),
                        flow => flow == Flow::Moved,
                    };
                }
            }
            true
        });
        moved
    }
}
