//! Keeps one authenticated socket to a relay: dials, proves who it is, notices a dead link, and dials again.

mod failure;
mod liveness;
mod session;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub use failure::Failure;
use liveness::{Liveness, Verdict};
pub use session::Session;

use crate::device::Device;
use crate::host::{Pin, Route};
use crate::secret::{Credential, SessionToken};
use crate::wire::{self, Inbound, System};
use crate::{Time, limits};

/// How long dialling and authenticating may take together, by default.
pub const AUTH_TIMEOUT: Duration = Duration::from_secs(15);

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A relay blocks an address for this long, and does not say so in a header.
const BLOCKED: Duration = Duration::from_secs(300);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// The only reason that rejects a credential. The others are about timing or format.
const REJECTED: &str = "Invalid pairing code or session token";

/// Names one socket. No id is used twice, so late news of an old socket is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketId(u64);

/// Something to do with a socket.
#[derive(Clone, PartialEq, Eq)]
pub enum Transmit {
    /// Open a WebSocket, and report with `handle_opened` or `handle_closed`.
    Dial(SocketId, Route),
    /// Send this UTF-8 as one text message. It may hold a credential, so don't log it.
    Text(SocketId, Bytes),
    /// Send what is queued and then a close frame, and report the end with `handle_closed`.
    Close(SocketId),
    /// Drop the socket now. No report is needed.
    Drop(SocketId),
}

/// When to dial again after a failure. A rejected credential or a changed key is always final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Never.
    Never,
    /// For ever, once there has been one connection.
    OnceConnected,
    /// For ever.
    Always,
}

/// Where to connect, and as whom.
#[derive(Clone)]
pub struct Target {
    /// The relay.
    pub route: Route,
    /// A pairing code or a session token.
    pub credential: Credential,
    /// When to dial again.
    pub retry: Retry,
    /// How long each attempt may take.
    pub auth_timeout: Duration,
}

impl Target {
    /// One attempt, with the default timeout.
    pub fn new(route: impl Into<Route>, credential: Credential) -> Self {
        Self { route: route.into(), credential, retry: Retry::Never, auth_timeout: AUTH_TIMEOUT }
    }
}

/// A change in the connection.
#[derive(Debug)]
pub enum ConnectionEvent {
    /// Authenticated. After pairing, store the session before anything else: the code is spent.
    Connected(Box<Session>),
    /// The socket, or an attempt at one, has failed, and another attempt follows.
    Retrying {
        /// What went wrong.
        cause: Failure,
        /// The number of the next attempt, from 1.
        attempt: u32,
        /// How long until then.
        delay: Duration,
    },
    /// It is over: as asked, or for this reason. No event follows.
    Stopped(Option<Failure>),
}

/// The state machine behind the `system` channel. It is called in the same order as a [`Client`](crate::Client).
pub struct Connection {
    target: Target,
    /// A newer pairing. It waits for the next dial, so that its token goes over no route but its own.
    repaired: Option<(Route, Credential)>,
    device: Device,
    phase: Phase,
    was_online: bool,
    failures: u32,
    dialled: u64,
    jitter: fastrand::Rng,
    transmits: VecDeque<Transmit>,
    events: VecDeque<ConnectionEvent>,
}

enum Phase {
    Waiting { until: Time, blocked: bool },
    Dialing { socket: SocketId, deadline: Time },
    Authenticating { socket: SocketId, deadline: Time, pin: Option<Pin> },
    Online { socket: SocketId, liveness: Liveness },
    Closing { socket: SocketId, deadline: Time },
    Stopped,
}

impl Connection {
    /// Starts dialling. `seed` spreads out the retries of many clients.
    pub fn new(now: Time, device: Device, target: Target, seed: u64) -> Self {
        let mut connection = Self {
            target,
            repaired: None,
            device,
            phase: Phase::Stopped,
            was_online: false,
            failures: 0,
            dialled: 0,
            jitter: fastrand::Rng::with_seed(seed),
            transmits: VecDeque::new(),
            events: VecDeque::new(),
        };
        connection.dial(now);
        connection
    }

    /// The authenticated socket, if there is one.
    pub fn online(&self) -> Option<SocketId> {
        match self.phase {
            Phase::Online { socket, .. } => Some(socket),
            _ => None,
        }
    }

    /// Whether it is closing or has stopped, and so will never be online again.
    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Closing { .. } | Phase::Stopped)
    }

    /// The WebSocket is open. For `wss`, `pin` is that of the key that the server proved in the handshake.
    pub fn handle_opened(&mut self, now: Time, opened: SocketId, pin: Option<Pin>) {
        let Phase::Dialing { socket, deadline } = self.phase else { return };
        if socket != opened {
            return;
        }
        // The link has checked this already. An embedder's own transport may not have.
        match (self.target.route.url.is_tls(), self.target.route.pin, pin) {
            (true, _, None) => self.fail(now, Failure::Untrusted("the server proved no key".into())),
            (true, Some(pinned), Some(found)) if pinned != found => {
                self.fail(now, Failure::KeyChanged { pinned, found });
            }
            _ => {
                self.phase = Phase::Authenticating { socket, deadline, pin };
                self.send(socket, session::auth(&self.device, &self.target.credential));
            }
        }
    }

    /// A text message. Those of other channels count only as a sign of life.
    pub fn handle_text(&mut self, now: Time, socket: SocketId, text: &str) {
        self.handle_alive(now, socket);
        if let Some(Inbound::System(message)) = Inbound::parse(text) {
            self.handle_message(now, socket, message);
        }
    }

    /// Bytes arrived, or ones that had been held up left. A large message on a slow link is not silence.
    pub fn handle_alive(&mut self, now: Time, heard: SocketId) {
        self.check_clocks(now);
        if let Phase::Online { socket, liveness } = &mut self.phase
            && *socket == heard
        {
            liveness.heard(now);
        }
    }

    /// This many bytes are waiting to be written to the socket.
    pub fn handle_backlog(&mut self, now: Time, socket: SocketId, bytes: usize) {
        if bytes > limits::UNSENT && self.online() == Some(socket) {
            self.fail(now, Failure::Lost("the relay has stopped reading".into()));
        }
    }

    /// The socket could not be opened, or has ended.
    pub fn handle_closed(&mut self, now: Time, closed: SocketId, cause: Failure) {
        match self.phase {
            _ if self.socket() != Some(closed) => {}
            Phase::Closing { .. } => self.stop(None),
            _ => self.fail(now, cause),
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come, or the machine has woken from sleep.
    pub fn handle_timeout(&mut self, now: Time) {
        self.check_clocks(now);
        if !self.deadline().is_some_and(|deadline| now.reached(deadline)) {
            return;
        }
        match &mut self.phase {
            Phase::Waiting { .. } => self.dial(now),
            Phase::Dialing { .. } | Phase::Authenticating { .. } => {
                self.fail(now, Failure::TimedOut(self.target.auth_timeout));
            }
            Phase::Online { socket, liveness } => match (*socket, liveness.time_out(now)) {
                (socket, Verdict::Ping(ping)) => self.send(socket, ping),
                (_, Verdict::Dead) => self.fail(now, Failure::Silent),
            },
            Phase::Closing { .. } | Phase::Stopped => self.stop(None),
        }
    }

    /// Cuts short the wait before the next attempt, unless the relay imposed it. Returns whether it did.
    pub fn retry_now(&mut self, now: Time) -> bool {
        matches!(self.phase, Phase::Waiting { blocked: false, .. }).then(|| self.dial(now)).is_some()
    }

    /// Uses this route and token from the next attempt on, as after the host was paired again.
    pub fn set_pairing(&mut self, route: Route, token: SessionToken) {
        let credential = Credential::Token(token);
        self.repaired = (credential != self.target.credential || route != self.target.route)
            .then_some((route, credential));
    }

    /// Sends a message, and says whether there was a socket to send it on.
    pub fn send_text(&mut self, text: Bytes) -> bool {
        self.online().map(|socket| self.send(socket, text)).is_some()
    }

    /// Closes the socket after what is queued, and stops.
    pub fn close(&mut self, now: Time) {
        match self.phase {
            Phase::Online { socket, .. } => {
                self.transmits.push_back(Transmit::Close(socket));
                self.phase = Phase::Closing { socket, deadline: now + CLOSE_TIMEOUT };
            }
            Phase::Closing { .. } | Phase::Stopped => {}
            _ => self.stop(None),
        }
    }

    /// The next thing to do with a socket.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front()
    }

    /// The next change in the connection.
    pub fn poll_event(&mut self) -> Option<ConnectionEvent> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline().map(|deadline| deadline.monotonic)
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        match &self.phase {
            Phase::Waiting { until: deadline, .. }
            | Phase::Dialing { deadline, .. }
            | Phase::Authenticating { deadline, .. }
            | Phase::Closing { deadline, .. } => Some(*deadline),
            Phase::Online { liveness, .. } => Some(liveness.deadline()),
            Phase::Stopped => None,
        }
    }

    pub(crate) fn next_event(&self) -> Option<&ConnectionEvent> {
        self.events.front()
    }

    /// The cause in the newest event that has not been polled.
    pub(crate) fn last_failure(&self) -> Option<&Failure> {
        match self.events.back()? {
            ConnectionEvent::Retrying { cause, .. } => Some(cause),
            ConnectionEvent::Stopped(cause) => cause.as_ref(),
            ConnectionEvent::Connected(_) => None,
        }
    }

    /// The earliest that a message read now can have reached this machine.
    pub(crate) fn arrival(&self, now: Time) -> Time {
        match &self.phase {
            Phase::Online { liveness, .. } => liveness.arrival(now),
            _ => now,
        }
    }

    pub(crate) fn handle_message(&mut self, now: Time, from: SocketId, message: System<'_>) {
        match (&mut self.phase, message) {
            (Phase::Authenticating { socket, pin, .. }, System::AuthOk(ok)) if *socket == from => {
                let session = Session::new(ok, *pin);
                // From here on only this key gets the token, also if it was first seen just now.
                self.target.route.pin = session.pin;
                self.target.credential = Credential::Token(session.token.clone());
                (self.was_online, self.failures) = (true, 0);
                self.phase = Phase::Online { socket: from, liveness: Liveness::new(now) };
                self.events.push_back(ConnectionEvent::Connected(Box::new(session)));
            }
            (Phase::Authenticating { socket, .. }, System::AuthFail(reason)) if *socket == from => {
                self.fail(
                    now,
                    if reason == REJECTED { Failure::Rejected(reason) } else { Failure::Lost(reason) },
                );
            }
            (Phase::Online { socket, .. }, System::Ping { id, payload }) if *socket == from => {
                let pong = wire::envelope("system", "pong", &id, &payload);
                if pong.len() <= limits::OUTBOUND_MESSAGE {
                    self.send(from, pong);
                }
            }
            (Phase::Online { socket, liveness }, System::Pong { id }) if *socket == from => {
                liveness.pong(&id)
            }
            _ => {}
        }
    }

    fn check_clocks(&mut self, now: Time) {
        if let Phase::Online { socket, liveness } = &mut self.phase
            && let Some(ping) = liveness.check_clocks(now)
        {
            self.transmits.push_back(Transmit::Text(*socket, ping));
        }
    }

    fn socket(&self) -> Option<SocketId> {
        match self.phase {
            Phase::Dialing { socket, .. }
            | Phase::Authenticating { socket, .. }
            | Phase::Online { socket, .. }
            | Phase::Closing { socket, .. } => Some(socket),
            Phase::Waiting { .. } | Phase::Stopped => None,
        }
    }

    fn dial(&mut self, now: Time) {
        if let Some(pairing) = self.repaired.take() {
            (self.target.route, self.target.credential) = pairing;
        }
        self.dialled += 1;
        let socket = SocketId(self.dialled);
        self.transmits.push_back(Transmit::Dial(socket, self.target.route.clone()));
        self.phase = Phase::Dialing { socket, deadline: now + self.target.auth_timeout };
    }

    fn send(&mut self, socket: SocketId, text: Bytes) {
        self.transmits.push_back(Transmit::Text(socket, text));
    }

    fn fail(&mut self, now: Time, cause: Failure) {
        let code_is_spent = matches!(
            (&self.phase, &self.target.credential),
            (Phase::Authenticating { .. }, Credential::Code(_))
        );
        let wanted = match self.target.retry {
            Retry::Never => false,
            Retry::OnceConnected => self.was_online,
            Retry::Always => true,
        };
        if !wanted || ((code_is_spent || cause.is_final()) && self.repaired.is_none()) {
            return self.stop(Some(cause));
        }
        self.drop_socket();
        let ceiling = Duration::from_secs(1 << self.failures.min(5)).min(LONGEST_BACKOFF);
        let blocked = cause == Failure::RateLimited;
        let delay = if blocked { BLOCKED } else { ceiling.mul_f64(1.0 - self.jitter.f64() / 4.0) };
        self.failures = self.failures.saturating_add(1);
        self.phase = Phase::Waiting { until: now + delay, blocked };
        self.events.push_back(ConnectionEvent::Retrying { cause, attempt: self.failures, delay });
    }

    fn stop(&mut self, cause: Option<Failure>) {
        self.drop_socket();
        self.phase = Phase::Stopped;
        self.events.push_back(ConnectionEvent::Stopped(cause));
    }

    fn drop_socket(&mut self) {
        if let Some(socket) = self.socket() {
            self.transmits.retain(|transmit| matches!(transmit, Transmit::Drop(_)));
            self.transmits.push_back(Transmit::Drop(socket));
        }
    }
}
