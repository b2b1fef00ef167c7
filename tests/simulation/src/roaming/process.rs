//! A client with the host that its needs call for, watched by the checks on credentials and priority.

use std::collections::BTreeSet;
use std::sync::Arc;

use hermes_relay_core::access::Access;
use hermes_relay_core::connection::{ConnectionEvent, Failure, Need, Retry, SocketId, Target, Transmit};
use hermes_relay_core::device::Device;
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, Tools};
use hermes_relay_core::routes::{PROBE_TIMEOUT, Route};
use hermes_relay_core::secret::{Credential, RefreshToken, SessionToken};
use hermes_relay_core::tools::Catalog;
use hermes_relay_core::{Client, Config, Event, Time};
use serde_json::Value;

use super::internet::{Down, Socket, State};
use super::{DAEMON, Happening, World};
use crate::Ms;
use crate::coverage::Seen;

pub(super) struct Process {
    pub(super) client: Client,
    pub(super) token: u32,
    pub(super) connected_at: Ms,
    pub(super) stopped: bool,
    pub(super) gave_up_on_key: bool,
    pub(super) noticed_change: bool,
    asked: u64,
    wants_lock: bool,
    /// The routes whose latest news on this network was bad, and those that it may not use there.
    failed: BTreeSet<usize>,
    barred: BTreeSet<usize>,
    /// The credentials that it knows to be of no more use, and the one that it sent last.
    dead: BTreeSet<(&'static str, u32)>,
    sent: (&'static str, u32),
}

impl World {
    pub(super) fn start(&mut self, index: usize) {
        let token = Credential::Token(SessionToken::new(self.stored.0.to_string()));
        let target = Target::among(self.route_list(), token).expect("a host has a route");
        let target = Target { retry: Retry::Always, guarded: true, renewable: true, ..target };
        let tools = (index == DAEMON).then(|| Tools {
            catalog: Catalog::default(),
            policy: Policy::new(Access::RESTRICTED, Arc::new(Guard::default())),
            host: "host".into(),
            home: "/home".into(),
            directory: "/home".into(),
            relay_wait: RELAY_WAIT,
        });
        let config = Config { tools, ..Config::new(Device::default(), target) };
        let process = Process {
            client: Client::new(self.time(), config, [self.rng.u8(..); 32]),
            token: self.stored.0,
            connected_at: 0,
            stopped: false,
            gave_up_on_key: false,
            noticed_change: false,
            asked: 0,
            wants_lock: false,
            failed: BTreeSet::new(),
            barred: BTreeSet::new(),
            dead: BTreeSet::new(),
            sent: ("", 0),
        };
        self.processes.splice(index..self.processes.len().min(index + 1), [process]);
        self.with_client(index, |_, _| {});
    }

    pub(super) fn crash(&mut self, index: usize) {
        self.sockets
            .iter_mut()
            .filter(|socket| socket.process == index)
            .for_each(|socket| socket.state = State::Gone);
        self.seen.saw_if(self.refresh_lock == Some(index), Seen::CrashedWhileRefreshing);
        self.refresh_lock.take_if(|holder| *holder == index);
        self.start(index);
    }

    pub(super) fn notice_change(&mut self, index: usize) {
        let now = self.time();
        self.processes[index].noticed_change = true;
        self.processes[index].client.handle_network_change(now);
        self.with_client(index, |_, _| {});
        self.processes[index].failed.clear();
    }

    pub(super) fn answer_whereabouts(&mut self, index: usize, asked: u64) {
        if self.processes[index].asked == asked {
            let whereabouts = self.whereabouts();
            let barred =
                (0..self.routes.len()).filter(|&route| whereabouts.bar(&self.routes[route].1).is_some());
            let barred: BTreeSet<_> = barred.collect();
            self.seen.saw_if(!barred.is_empty(), Seen::PlainRouteBarred);
            self.processes[index].barred.extend(barred);
            self.with_client(index, |client, now| client.handle_whereabouts(now, &whereabouts));
        }
    }

    pub(super) fn client_receives(&mut self, socket: usize, message: Down) {
        let Socket { process: index, id, route, is_probe, state, severed, .. } = self.sockets[socket];
        if state == State::Gone || severed {
            return;
        }
        let process = &mut self.processes[index];
        match &message {
            Down::Opened(_) if is_probe => _ = (process.failed.remove(&route), process.barred.remove(&route)),
            Down::Closed(_) if state == State::Opening => _ = process.failed.insert(route),
            Down::Text(text) if text["type"] == "auth.fail" => _ = process.dead.insert(process.sent),
            Down::Text(text) if text["type"] == "auth.ok" && state == State::Opening => {
                self.sockets[socket].state = State::Online;
            }
            _ => {}
        }
        self.with_client(index, |client, now| match message {
            Down::Opened(pin) => client.handle_opened(now, id, pin),
            Down::Closed(cause) => client.handle_closed(now, id, cause),
            Down::Text(text) => client.handle_text(now, id, &text.to_string()),
        });
    }

    pub(super) fn with_client(&mut self, index: usize, input: impl FnOnce(&mut Client, Time)) {
        let now = self.time();
        input(&mut self.processes[index].client, now);
        while let Some(event) = self.processes[index].client.poll_event() {
            if let Event::Connection(event) = event {
                self.connection_event(index, event);
            }
        }
        let transmits: Vec<_> = std::iter::from_fn(|| self.processes[index].client.poll_transmit()).collect();
        // What is dropped in the same breath as a dial is news that led to it.
        let (drops, rest): (Vec<_>, Vec<_>) =
            transmits.into_iter().partition(|each| matches!(each, Transmit::Drop(_)));
        let is_stillborn =
            |each: &Transmit| matches!(each, Transmit::Probe(id, _) if drops.contains(&Transmit::Drop(*id)));
        let rest: Vec<_> = rest.into_iter().filter(|each| !is_stillborn(each)).collect();
        drops.into_iter().chain(rest).for_each(|transmit| self.transmit(index, transmit));
        match self.processes[index].client.poll_need() {
            Some(Need::Whereabouts) => {
                (self.processes[index].asked, self.processes[index].wants_lock) = (self.queued + 1, false);
                let takes = self.rng.u64(..30);
                self.after(takes, Happening::Whereabouts { process: index, asked: self.queued + 1 });
            }
            Some(Need::Renewal) => {
                self.refresh_lock.take_if(|holder| *holder == index);
                self.seen.saw_if(self.refresh_lock.is_some(), Seen::WaitedToRefresh);
                (self.processes[index].asked, self.processes[index].wants_lock) = (0, true);
            }
            None => {}
        }
        if let (None, Some(waiter)) =
            (self.refresh_lock, self.processes.iter().position(|each| each.wants_lock))
        {
            self.renew(waiter);
        }
    }

    pub(super) fn working_route(&self, process: usize) -> Option<usize> {
        Some(self.held(process, State::Online).find(|socket| !socket.severed)?.route)
    }

    pub(super) fn holds_dead_socket(&self, process: usize) -> bool {
        [State::Online, State::Opening, State::Closing]
            .into_iter()
            .any(|state| self.held(process, state).any(|socket| socket.severed))
    }

    fn held(&self, process: usize, state: State) -> impl Iterator<Item = &Socket> {
        self.sockets
            .iter()
            .filter(move |socket| socket.process == process && socket.state == state && !socket.is_probe)
    }

    fn route_list(&self) -> Vec<Route> {
        self.routes.iter().map(|(_, route, _)| route.clone()).collect()
    }

    fn renew(&mut self, index: usize) {
        let ((token, refresh), routes, now) = (self.stored, self.route_list(), self.time());
        let process = &mut self.processes[index];
        self.seen.saw_if(process.token != token, Seen::RenewedByAnother);
        (process.wants_lock, process.token) = (false, token);
        process.client.set_pairing(routes, SessionToken::new(token.to_string()));
        if process.client.handle_renewal(now, refresh.map(|number| RefreshToken::new(number.to_string()))) {
            self.refresh_lock = Some(index);
            if std::mem::take(&mut self.jinxed) {
                let delay = self.rng.u64(..300);
                self.after(delay, Happening::Crash(index));
            }
        }
        self.with_client(index, |_, _| {});
    }

    fn connection_event(&mut self, index: usize, event: ConnectionEvent) {
        let was_refreshing = self.refresh_lock.take_if(|holder| *holder == index).is_some();
        let process = &mut self.processes[index];
        match event {
            ConnectionEvent::Connected(session) => {
                let number = session.token.expose().parse().expect("the core repeats the relay's token");
                (process.token, process.connected_at) = (number, self.now);
                if was_refreshing {
                    process.dead.insert(process.sent);
                    let refresh = session.refresh_token.and_then(|token| token.expose().parse().ok());
                    (self.stored, self.relay.answer_in_flight) = ((number, refresh), false);
                    self.seen.saw(Seen::Refreshed);
                }
            }
            ConnectionEvent::Retrying { cause, .. } => {
                self.seen.saw_if(cause == Failure::BetterRoute, Seen::MovedBack)
            }
            ConnectionEvent::Stopped(cause) => {
                let cause = cause.expect("nobody closes these clients");
                let is_rejected = matches!(cause, Failure::Rejected(_));
                (process.stopped, process.gave_up_on_key) = (true, !is_rejected);
                require!(
                    !is_rejected || self.relay.is_lost(),
                    "a pairing that can be renewed is not given up"
                );
                require!(
                    is_rejected || self.routes.len() == 1,
                    "a stranger on one route does not end the others"
                );
                self.stored.1.take_if(|_| was_refreshing && is_rejected);
            }
        }
    }

    fn transmit(&mut self, index: usize, transmit: Transmit) {
        let named = |id: SocketId| {
            self.sockets
                .iter()
                .rposition(|socket| socket.process == index && socket.id == id && socket.state != State::Gone)
        };
        match transmit {
            Transmit::Dial(id, route) => self.dial(index, id, &route, false),
            Transmit::Probe(id, route) => self.dial(index, id, &route, true),
            Transmit::Text(id, text) => {
                let socket = named(id).expect("nothing is sent on a socket that is gone");
                self.send(socket, String::from_utf8_lossy(&text).into());
            }
            Transmit::Close(id) => {
                let socket = named(id).expect("only an open socket is closed");
                self.sockets[socket].state = State::Closing;
                self.send(socket, String::new());
            }
            Transmit::Drop(id) => {
                let Some(socket) = named(id).map(|socket| &mut self.sockets[socket]) else { return };
                let timed_out = self.now + self.slept - socket.since >= PROBE_TIMEOUT.as_millis() as Ms;
                if socket.state == State::Opening && (timed_out || !socket.is_probe) {
                    self.processes[index].failed.insert(socket.route);
                }
                socket.state = State::Gone;
            }
        }
    }

    fn dial(&mut self, index: usize, id: SocketId, route: &Route, is_probe: bool) {
        let route =
            self.routes.iter().position(|(_, own, _)| own.is(route)).expect("it is one of the host's");
        let beside = self.held(index, State::Online).next().map(|socket| socket.route).filter(|_| !is_probe);
        require!(!is_probe || self.routes.len() > 1, "one route costs no probe");
        require!(beside.is_none_or(|online| online == route), "the old socket is closed before a move");
        if !is_probe && beside.is_none() {
            require!(self.held(index, State::Closing).count() == 0, "the old socket is closed before a move");
            let Process { failed, barred, .. } = &self.processes[index];
            for better in (0..self.routes.len()).filter(|&other| self.rank(other) < self.rank(route)) {
                let is_out = failed.contains(&better) || barred.contains(&better);
                require!(
                    is_out,
                    "routes are tried in strict priority",
                    "{better} was passed over for {route}"
                );
            }
            self.seen.saw_if(
                (0..self.routes.len()).any(|other| self.rank(other) < self.rank(route)),
                Seen::FailedOver,
            );
        }
        self.seen.saw_if(beside.is_some(), Seen::TokenWitnessed);
        self.sockets.push(Socket {
            process: index,
            id,
            route,
            is_probe,
            since: self.now + self.slept,
            latency: 0,
            state: if beside.is_some() { State::Witness } else { State::Opening },
            severed: false,
            stranger: false,
            session: None,
        });
        let takes = self.rng.u64(1..60);
        self.after(takes, Happening::ToServer { socket: self.sockets.len() - 1, message: None });
    }

    fn send(&mut self, socket: usize, message: String) {
        let index = self.sockets[socket].process;
        if message.contains(r#""type":"auth""#) {
            let auth: Value = serde_json::from_str(&message).expect("the core sends JSON");
            let process = &mut self.processes[index];
            for field in ["session_token", "refresh_token"] {
                let Some(number) = auth["payload"][field].as_str().and_then(|token| token.parse().ok())
                else {
                    continue;
                };
                process.sent = (field, number);
                require!(
                    !process.dead.contains(&process.sent),
                    "a rejected or spent credential is not sent again"
                );
                let has_turn = self.refresh_lock == Some(index);
                require!(
                    has_turn == (field == "refresh_token"),
                    "a refresh token is sent in its turn, and only then"
                );
            }
        }
        self.after(self.sockets[socket].latency, Happening::ToServer { socket, message: Some(message) });
    }
}
