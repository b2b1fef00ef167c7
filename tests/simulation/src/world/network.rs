//! Sockets, and the ways in which they fail.

use std::sync::LazyLock;

use hermes_relay_core::connection::{Failure, SocketId};
use hermes_relay_core::host::{Pin, RelayUrl, Route};

use super::gateway::Gateway;
use super::wire::{Down, Up};
use super::{Happening, World};
use crate::Ms;
use crate::schedule::{Obstacle, Trust};

/// The relay drops a socket that has missed its heartbeat for this long.
const HEARTBEAT: Ms = 45_000;

static RELAY_KEY: LazyLock<Pin> = LazyLock::new(|| Pin::of(b"relay"));
static URLS: LazyLock<[RelayUrl; 2]> = LazyLock::new(|| {
    ["ws://relay.test", "wss://relay.test"].map(|url| url.parse().expect("the URL is valid"))
});

pub(super) struct Network {
    pub(super) trust: Trust,
    /// Until then, nothing moves on any socket.
    pub(super) thaws: Ms,
    obstacle: Option<(Obstacle, Ms)>,
}

pub(super) struct Socket {
    pub(super) node: usize,
    pub(super) id: SocketId,
    pub(super) held_by_client: bool,
    pub(super) held_by_relay: bool,
    pub(super) authenticated: bool,
    pub(super) spoke_on_desktop: bool,
    pub(super) heard_on_desktop: bool,
    /// Whether the other end is not the relay.
    pub(super) impostor: bool,
    pub(super) gateway: Gateway,
    /// Whether it loses all that is sent, and tells neither end.
    pub(super) severed: bool,
    latency: Ms,
}

impl Network {
    pub(super) fn new(trust: Trust) -> Self {
        Self { trust, thaws: 0, obstacle: None }
    }

    pub(super) fn route(&self, pinned: bool) -> Route {
        let url = URLS[usize::from(self.trust != Trust::Plain)].clone();
        Route { pin: (pinned && self.trust != Trust::Plain).then_some(*RELAY_KEY), ..url.into() }
    }

    pub(super) fn freeze(&mut self, until: Ms) {
        self.thaws = self.thaws.max(until);
    }

    pub(super) fn heals(&self) -> Ms {
        self.obstacle.map_or(0, |(_, until)| until).max(self.thaws)
    }
}

impl Socket {
    pub(super) fn works(&self) -> bool {
        self.held_by_client && self.held_by_relay && self.authenticated && !self.severed
    }
}

impl World<'_> {
    pub(super) fn dial(&mut self, node: usize, id: SocketId) -> usize {
        let latency = if self.rng.u8(..8) == 0 { self.rng.u64(..400) } else { self.rng.u64(..30) };
        self.sockets.push(Socket {
            node,
            id,
            held_by_client: true,
            held_by_relay: false,
            authenticated: false,
            spoke_on_desktop: false,
            heard_on_desktop: false,
            impostor: false,
            gateway: Gateway::default(),
            severed: false,
            latency,
        });
        self.send_up(self.sockets.len() - 1, Up::Dial);
        self.sockets.len() - 1
    }

    pub(super) fn send_up(&mut self, socket: usize, message: Up) {
        self.clock.after(self.sockets[socket].latency, Happening::ToRelay { socket, message });
    }

    pub(super) fn send_down(&mut self, socket: usize, message: Down) {
        self.clock
            .after(self.sockets[socket].latency, Happening::ToClient { socket, message, arrived: None });
    }

    /// The transport checks no pin, as an embedder's may not, so the core has to.
    pub(super) fn answer_dial(&mut self, socket: usize) {
        let obstacle =
            self.network.obstacle.filter(|&(_, until)| self.clock.now < until).map(|(obstacle, _)| obstacle);
        let is_tls = self.network.trust != Trust::Plain;
        let answer = match obstacle {
            Some(Obstacle::Silence) => return,
            Some(Obstacle::RateLimit) => Down::Closed(Failure::RateLimited),
            Some(Obstacle::NoKey) if is_tls => Down::Opened(None),
            Some(Obstacle::WrongKey) if self.nodes[self.sockets[socket].node].knows_key => {
                Down::Opened(Some(Pin::of(b"impostor")))
            }
            Some(_) => Down::Closed(Failure::Unreachable("refused".into())),
            None => Down::Opened(is_tls.then_some(*RELAY_KEY)),
        };
        self.sockets[socket].impostor = obstacle.is_some();
        self.sockets[socket].held_by_relay = obstacle.is_none();
        self.send_down(socket, answer);
    }

    pub(super) fn cut(&mut self, why: &str) {
        (0..self.sockets.len()).for_each(|socket| self.relay_closes(socket, why));
    }

    pub(super) fn half_open(&mut self) {
        for socket in 0..self.sockets.len() {
            if self.sockets[socket].held_by_relay && !self.sockets[socket].severed {
                self.sockets[socket].severed = true;
                self.clock.after(self.rng.u64(HEARTBEAT / 3..HEARTBEAT), Happening::RelayDrops { socket });
            }
        }
    }

    pub(super) fn outage(&mut self, obstacle: Obstacle, lasts: Ms) {
        self.network.obstacle = Some((obstacle, self.clock.now + lasts));
        match obstacle {
            Obstacle::Restarting => {
                self.relay.restart();
                self.cut("server shutting down");
            }
            Obstacle::Silence => self.half_open(),
            Obstacle::Refused | Obstacle::RateLimit | Obstacle::WrongKey | Obstacle::NoKey => {
                self.cut("reset")
            }
        }
    }

    pub(super) fn miss_heartbeats(&mut self, sleep: Ms) {
        for socket in
            (0..self.sockets.len()).filter(|&socket| sleep > HEARTBEAT && self.sockets[socket].held_by_relay)
        {
            self.clock.after(HEARTBEAT, Happening::RelayDrops { socket });
        }
    }
}
