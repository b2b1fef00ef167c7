//! Who answers on each route from each place, and what the relay does with credentials.

use hermes_relay_core::connection::{Failure, SocketId};
use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::network::{Interface, NetworkId, Whereabouts};
use hermes_relay_core::routes::{Broker, Route, Via};
use serde_json::{Value, json};

use super::{Happening, World};
use crate::Ms;
use crate::coverage::Seen;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Home,
    /// It has home's subnet, and a stranger at each of the host's private addresses.
    Cafe,
    Nowhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Lan,
    SecureLink,
    Tailnet,
    Public,
    Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Up,
    Refusing,
    Silent,
    /// It answers probes, and takes no WebSocket.
    NoSocket,
}

pub(super) enum Down {
    Opened(Option<Pin>),
    Closed(Failure),
    Text(Value),
}

pub(super) struct Socket {
    pub(super) process: usize,
    pub(super) id: SocketId,
    pub(super) route: usize,
    pub(super) is_probe: bool,
    /// On the wall clock.
    pub(super) since: Ms,
    pub(super) latency: Ms,
    pub(super) state: State,
    pub(super) severed: bool,
    pub(super) stranger: bool,
    /// The session that it authenticated with.
    pub(super) session: Option<u32>,
}

/// As the client sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Opening,
    Online,
    /// A second socket beside one that is online.
    Witness,
    Closing,
    Gone,
}

pub(super) struct Relay {
    /// The numbers of the tokens that are valid.
    pub(super) session: Option<u32>,
    refresh: Option<u32>,
    issued: u32,
    pub(super) terminal_grant: bool,
    /// Whether a refresh has been granted that no client has stored.
    pub(super) answer_in_flight: bool,
    revoked: bool,
}

impl Health {
    pub(super) const ANY: [Self; 6] =
        [Self::Up, Self::Up, Self::Up, Self::Refusing, Self::Silent, Self::NoSocket];
}

impl Way {
    pub(super) const ALL: [Self; 5] = [Self::Lan, Self::SecureLink, Self::Tailnet, Self::Public, Self::Reach];

    pub(super) fn route(self, level: usize) -> Route {
        let broker = || {
            let stored = json!({
                "url": "wss://broker.test", "hostId": "h".repeat(22), "credentialKind": "route", "token": "t".repeat(43),
            });
            Via::Reach(Broker::from_stored(&stored).expect("the broker is valid").into())
        };
        let (url, via) = match self {
            Self::Lan => ("ws://192.168.1.100:8767", Via::Direct),
            Self::SecureLink => ("wss://192.168.1.100:9443/relay/ws", Via::SecureLink),
            Self::Tailnet => ("ws://100.64.0.7:8767", Via::Direct),
            Self::Public => ("wss://relay.test", Via::Direct),
            Self::Reach => ("wss://192.168.1.100:9443/relay/ws", broker()),
        };
        let url: RelayUrl = url.parse().expect("the URL is valid");
        Route { pin: url.is_tls().then(|| Pin::of(b"relay")), via, level, ..url.into() }
    }
}

impl Default for Relay {
    fn default() -> Self {
        let (session, refresh) = (Some(0), Some(0));
        Self { session, refresh, issued: 0, terminal_grant: true, answer_in_flight: false, revoked: false }
    }
}

impl Relay {
    pub(super) fn expire(&mut self) {
        self.session = None;
    }

    /// Whether no client could have kept the pairing.
    pub(super) fn is_lost(&self) -> bool {
        self.revoked || self.answer_in_flight
    }

    fn authenticate(&mut self, auth: &Value) -> Option<u32> {
        let number = |field: &str| auth[field].as_str().and_then(|token| token.parse::<u32>().ok());
        if self.refresh.is_some() && number("refresh_token") == self.refresh {
            self.issued += 1;
            (self.session, self.refresh) = (Some(self.issued), Some(self.issued));
            (self.terminal_grant, self.answer_in_flight) = (true, true);
            return self.session;
        }
        self.session.filter(|_| number("session_token") == self.session)
    }
}

impl World {
    pub(super) fn whereabouts(&self) -> Whereabouts {
        let interface = |name: &str, address: &str, gateway: Option<u8>| Interface {
            name: name.into(),
            addresses: vec![address.parse().expect("the address is valid")],
            gateway: gateway.map(|byte| [byte; 6]),
            is_default: gateway.is_some(),
        };
        let wifi = interface("wlan0", "192.168.1.23/24", Some(self.place as u8 + 1));
        let tailnet = self.tailnet.then(|| interface("tailscale0", "100.64.0.9/32", None));
        Whereabouts {
            interfaces: tailnet.into_iter().chain([wifi]).filter(|_| self.place != Place::Nowhere).collect(),
            confirmed: vec![NetworkId("192.168.1.0/24 behind 01:01:01:01:01:01".into())],
        }
    }

    pub(super) fn leads_to_relay(&self, route: usize) -> bool {
        self.routes[route].2 == Health::Up && self.peer(route) == Some(false)
    }

    pub(super) fn sever(&mut self, which: impl Fn(&Socket) -> bool) {
        let connected = |socket: &&mut Socket| socket.state != State::Gone && socket.latency > 0;
        self.sockets
            .iter_mut()
            .filter(connected)
            .filter(|socket| which(socket))
            .for_each(|socket| socket.severed = true);
    }

    /// A broker cuts off a revoked device. The relay itself leaves every socket open.
    pub(super) fn revoke(&mut self) {
        (self.relay.session, self.relay.refresh, self.relay.revoked) = (None, None, true);
        for socket in 0..self.sockets.len() {
            if self.routes[self.sockets[socket].route].0 == Way::Reach
                && self.sockets[socket].session.is_some()
            {
                self.reply(socket, Down::Closed(Failure::Lost("revoked".into())));
            }
        }
    }

    /// `None` is the dial, whose fate is that of the network at its arrival.
    pub(super) fn server_receives(&mut self, socket: usize, message: Option<&str>) {
        let Some(message) = message else { return self.answer_dial(socket) };
        if self.sockets[socket].severed {
            return;
        }
        require!(!self.sockets[socket].stranger, "a stranger is sent nothing", "{message}");
        if message.is_empty() {
            return self.reply(socket, Down::Closed(Failure::Lost("closed".into())));
        }
        let message: Value = serde_json::from_str(message).expect("the core sends JSON");
        let (channel, kind, payload) = match message["type"].as_str().expect("a message has a type") {
            "auth" => {
                self.sockets[socket].session = self.relay.authenticate(&message["payload"]);
                match self.sockets[socket].session.map(|number| number.to_string()) {
                    Some(token) => {
                        let grants = json!({ "terminal": (!self.relay.terminal_grant).then_some(1) });
                        (
                            "system",
                            "auth.ok",
                            json!({ "session_token": token, "refresh_token": token, "grants": grants }),
                        )
                    }
                    None => {
                        ("system", "auth.fail", json!({ "reason": "Invalid pairing code or session token" }))
                    }
                }
            }
            "ping" => ("system", "pong", json!({})),
            "terminal.check"
                if self.relay.terminal_grant && self.sockets[socket].session == self.relay.session =>
            {
                ("terminal", "terminal.error", json!({ "message": "Unknown terminal message type" }))
            }
            "terminal.check" => {
                ("system", "error", json!({ "message": "Terminal grant expired for this device" }))
            }
            _ => return,
        };
        let answer = json!({ "channel": channel, "type": kind, "id": message["id"], "payload": payload });
        self.reply(socket, Down::Text(answer));
    }

    fn answer_dial(&mut self, socket: usize) {
        self.sockets[socket].latency = self.rng.u64(1..60);
        let Socket { route, is_probe, .. } = self.sockets[socket];
        let key = |owner: &[u8]| self.routes[route].1.url.is_tls().then(|| Pin::of(owner));
        let answer = match (self.peer(route), self.routes[route].2) {
            // A probe's transport checks the pin, and a socket's leaves that to the core.
            (Some(true), _) if is_probe && key(b"").is_some() => {
                Down::Closed(Failure::Untrusted("stranger".into()))
            }
            (Some(true), _) => Down::Opened(key(b"stranger")),
            (Some(false), Health::Up) => Down::Opened(key(b"relay")),
            (Some(false), Health::NoSocket) if is_probe => Down::Opened(key(b"relay")),
            (Some(false), Health::Silent) => return,
            _ => Down::Closed(Failure::Unreachable("refused".into())),
        };
        self.sockets[socket].stranger = self.peer(route) == Some(true);
        self.seen.saw_if(self.sockets[socket].stranger && !is_probe, Seen::StrangerAnswered);
        self.reply(socket, answer);
    }

    /// Whether it is a stranger who is at the route's address, if anyone is.
    fn peer(&self, route: usize) -> Option<bool> {
        match (self.place, self.routes[route].0) {
            (Place::Nowhere, _) => None,
            (place, Way::Tailnet) if !self.tailnet => (place == Place::Cafe).then_some(true),
            (place, Way::Lan | Way::SecureLink) => Some(place == Place::Cafe),
            (_, Way::Tailnet | Way::Public | Way::Reach) => Some(false),
        }
    }

    fn reply(&mut self, socket: usize, message: Down) {
        self.after(self.sockets[socket].latency, Happening::ToClient { socket, message });
    }
}
