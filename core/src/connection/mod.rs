//! Keeps one authenticated socket to a relay: finds a route, proves who it is, notices a dead link, and dials again.

mod attempt;
mod failure;
mod liveness;
mod session;
mod target;
mod upkeep;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use attempt::{Dial, Standing, Step};
use bytes::Bytes;
pub use failure::Failure;
pub use session::Session;
pub use target::{Need, Retry, Target};
use upkeep::{Online, Survey};

use crate::device::Device;
use crate::host::Pin;
use crate::routes::{Chooser, Probe, Route};
use crate::secret::{Credential, SessionToken};
use crate::wire::{self, Inbound, System};
use crate::{Time, limits};

/// How long dialling and authenticating may take together, by default.
pub const AUTH_TIMEOUT: Duration = Duration::from_secs(15);

const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a network may take to settle after a change, during which attempts do not back off.
const SETTLING: Duration = Duration::from_secs(60);
/// The only reason that rejects a credential. The others are about timing or format.
const REJECTED: &str = "Invalid pairing code or session token";

/// Names one socket. No id is used twice, so late news of an old socket is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketId(u64);

impl SocketId {
    pub(crate) fn of_probe(number: u64) -> Self {
        Self(1 << 63 | number)
    }
}

/// Something to do with a socket.
#[derive(Clone, PartialEq, Eq)]
pub enum Transmit {
    /// Open a WebSocket, and report with `handle_opened` or `handle_closed`.
    Dial(SocketId, Route),
    /// `GET` the `/health` of the route's first hop, with no credential. Report a 2xx with `handle_opened`,
    /// and all else with `handle_closed`. A target with one route never asks for this.
    Probe(SocketId, Route),
    /// Send this UTF-8 as one text message. It may hold a credential, so don't log it.
    Text(SocketId, Bytes),
    /// Send what is queued and then a close frame, and report the end with `handle_closed`.
    Close(SocketId),
    /// Drop the socket now. No report is needed.
    Drop(SocketId),
}

/// A change in the connection.
#[derive(Debug)]
pub enum ConnectionEvent {
    /// Authenticated. Store the session before anything else: a code or a refresh token may have been spent.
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
    device: Device,
    chooser: Chooser,
    credential: Credential,
    standing: Standing,
    /// A newer pairing. It waits for the next attempt, so that its token goes over no route but its own.
    repaired: Option<(Vec<Route>, Credential)>,
    retry: Retry,
    auth_timeout: Duration,
    guarded: bool,
    renewable: bool,
    /// Whether tools are served, which is when revocation and better routes are looked for.
    pub(crate) serves: bool,
    phase: Phase,
    was_online: bool,
    failures: u32,
    attempted: Time,
    eager_until: Option<Time>,
    dialled: u64,
    jitter: fastrand::Rng,
    transmits: VecDeque<Transmit>,
    events: VecDeque<ConnectionEvent>,
    need: Option<Need>,
    probes: VecDeque<Probe>,
}

enum Phase {
    Waiting { until: Time, blocked: bool },
    Preparing { need: Need, deadline: Time },
    Choosing,
    Dialing(Box<Dial>),
    Online(Box<Online>),
    Leaving { socket: SocketId, deadline: Time },
    Closing { socket: SocketId, deadline: Time },
    Stopped,
}

impl Connection {
    /// Starts dialling. `seed` spreads out the retries of many clients.
    pub fn new(now: Time, device: Device, target: Target, seed: u64) -> Self {
        let Target { route, other_routes, credential, retry, auth_timeout, guarded, renewable } = target;
        let mut connection = Self {
            device,
            chooser: Chooser::new([route].into_iter().chain(other_routes).collect()),
            credential,
            standing: Standing::Untested,
            repaired: None,
            retry,
            auth_timeout,
            guarded,
            renewable,
            serves: false,
            phase: Phase::Stopped,
            was_online: false,
            failures: 0,
            attempted: now,
            eager_until: None,
            dialled: 0,
            jitter: fastrand::Rng::with_seed(seed),
            transmits: VecDeque::new(),
            events: VecDeque::new(),
            need: None,
            probes: VecDeque::new(),
        };
        connection.attempt(now);
        connection
    }

    /// The authenticated socket, if there is one.
    pub fn online(&self) -> Option<SocketId> {
        if let Phase::Online(online) = &self.phase { Some(online.socket) } else { None }
    }

    /// Whether it is closing or has stopped, and so will never be online again.
    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Closing { .. } | Phase::Stopped)
    }

    /// The WebSocket is open, or a probe has passed. For `wss`, `pin` is that of the key that the server proved.
    pub fn handle_opened(&mut self, now: Time, socket: SocketId, pin: Option<Pin>) {
        if self.socket() == Some(socket) {
            self.dial_opened(now, pin);
        } else if self.witness() == Some(socket) {
            self.witness_opened(now, pin);
        } else if self.chooser.handle_answer(now, socket, Ok(())) {
            self.reconsider(now);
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
        if let Phase::Online(online) = &mut self.phase
            && online.socket == heard
        {
            online.liveness.heard(now);
        }
    }

    /// This many bytes are waiting to be written to the socket.
    pub fn handle_backlog(&mut self, now: Time, socket: SocketId, bytes: usize) {
        if self.online() == Some(socket) {
            self.note_unsent(now, bytes);
        }
    }

    /// The socket could not be opened, or has ended, or a probe has failed.
    pub fn handle_closed(&mut self, now: Time, closed: SocketId, cause: Failure) {
        match self.phase {
            _ if self.witness() == Some(closed) => self.fail(now, Failure::SessionOver),
            _ if self.socket() != Some(closed) => {
                if self.chooser.handle_answer(now, closed, Err(cause)) {
                    self.reconsider(now);
                }
            }
            Phase::Closing { .. } | Phase::Leaving { .. } => self.closed(now),
            _ => self.fail(now, cause),
        }
    }

    /// The machine has joined or left a network, or woken from sleep. Optional: without it, a link that this
    /// killed takes up to 25 s to be noticed.
    pub fn handle_network_change(&mut self, now: Time) {
        self.check_clocks(now);
        self.eager_until = Some(now + SETTLING);
        self.chooser.forget();
        // It could reach a stranger now, and without its answer the session is in doubt.
        if self.dismiss_witness() {
            return self.fail(now, Failure::SessionOver);
        }
        let is_spending = self.is_spending();
        match &mut self.phase {
            Phase::Online(online) => {
                self.transmits
                    .extend(online.liveness.doubt(now).map(|ping| Transmit::Text(online.socket, ping)));
                self.survey(now, Survey::AllRoutes);
            }
            Phase::Waiting { blocked: false, .. } | Phase::Leaving { .. } => {
                self.abandon();
                self.attempt(now);
            }
            Phase::Preparing { need: Need::Whereabouts, .. } | Phase::Choosing | Phase::Dialing(_)
                if !is_spending =>
            {
                self.abandon();
                self.locate(now);
            }
            _ => {}
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come, or the machine has woken from sleep.
    pub fn handle_timeout(&mut self, now: Time) {
        self.check_clocks(now);
        self.chooser.handle_timeout(now);
        match &self.phase {
            Phase::Online(_) => self.keep_up(now),
            Phase::Waiting { until, .. } if now.reached(*until) => self.attempt(now),
            Phase::Preparing { deadline, .. } if now.reached(*deadline) => self.dial_timed_out(now),
            Phase::Dialing(dial) if now.reached(dial.deadline()) => self.dial_timed_out(now),
            Phase::Leaving { deadline, .. } | Phase::Closing { deadline, .. } if now.reached(*deadline) => {
                self.closed(now);
            }
            _ => {}
        }
        self.reconsider(now);
    }

    /// Cuts short the wait before the next attempt, unless the relay imposed it. Returns whether it did.
    pub fn retry_now(&mut self, now: Time) -> bool {
        matches!(self.phase, Phase::Waiting { blocked: false, .. }).then(|| self.attempt(now)).is_some()
    }

    /// Uses these routes and this token from the next attempt on, as after the host was paired again.
    pub fn set_pairing(&mut self, mut routes: Vec<Route>, token: SessionToken) {
        routes.sort_by_key(Route::rank);
        let credential = Credential::Token(token);
        let is_new = credential != self.credential || !self.chooser.routes().eq(&routes);
        self.repaired = is_new.then_some((routes, credential));
    }

    /// Sends a message, and says whether there was a socket to send it on.
    pub fn send_text(&mut self, text: Bytes) -> bool {
        self.online().map(|socket| self.send(socket, text)).is_some()
    }

    /// Closes the socket after what is queued, and stops.
    pub fn close(&mut self, now: Time) {
        self.dismiss_witness();
        self.chooser.cancel();
        match &self.phase {
            Phase::Online(online) => {
                self.transmits.push_back(Transmit::Close(online.socket));
                self.phase = Phase::Closing { socket: online.socket, deadline: now + CLOSE_TIMEOUT };
            }
            &Phase::Leaving { socket, deadline } => self.phase = Phase::Closing { socket, deadline },
            Phase::Closing { .. } | Phase::Stopped => {}
            _ => self.stop(None),
        }
    }

    /// The next thing to do with a socket.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front().or_else(|| self.chooser.poll_transmit())
    }

    /// The next change in the connection.
    pub fn poll_event(&mut self) -> Option<ConnectionEvent> {
        self.events.pop_front()
    }

    /// What it waits for the host to find out. Only a [`Target`] that is `guarded` or `renewable` has needs.
    pub fn poll_need(&mut self) -> Option<Need> {
        self.need.take()
    }

    /// The next news of one of several routes, in the latest attempt. Optional: it is only for showing.
    pub fn poll_probe(&mut self) -> Option<Probe> {
        self.probes.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline().map(|deadline| deadline.monotonic)
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        let own = match &self.phase {
            Phase::Waiting { until: deadline, .. }
            | Phase::Preparing { deadline, .. }
            | Phase::Leaving { deadline, .. }
            | Phase::Closing { deadline, .. } => Some(*deadline),
            Phase::Dialing(dial) => Some(dial.deadline()),
            Phase::Online(online) => self.upkeep_deadlines(online).reduce(Time::earlier),
            Phase::Choosing | Phase::Stopped => None,
        };
        own.into_iter().chain(self.chooser.deadline()).reduce(Time::earlier)
    }

    pub(crate) fn has_need(&self) -> bool {
        self.need.is_some()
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
        if let Phase::Online(online) = &self.phase { online.liveness.arrival(now) } else { now }
    }

    pub(crate) fn handle_message(&mut self, now: Time, from: SocketId, message: System<'_>) {
        let (is_witness, is_online) = (self.witness() == Some(from), self.online() == Some(from));
        let is_authenticating = matches!(&self.phase, Phase::Dialing(dial)
            if dial.socket == from && matches!(dial.step, Step::Authenticating { .. }));
        match (&mut self.phase, message) {
            (_, System::AuthOk(ok)) if is_authenticating => self.accepted(now, *ok),
            (_, System::AuthOk(_)) if is_witness => _ = self.dismiss_witness(),
            (_, System::AuthFail(reason)) if is_authenticating || is_witness => {
                self.fail(
                    now,
                    if reason == REJECTED { Failure::Rejected(reason) } else { Failure::Lost(reason) },
                );
            }
            (_, System::Ping { id, payload }) if is_online => {
                let pong = wire::envelope("system", "pong", &id, &payload);
                if pong.len() <= limits::OUTBOUND_MESSAGE {
                    self.send(from, pong);
                }
            }
            (Phase::Online(online), System::Pong { id }) if is_online => online.liveness.pong(&id),
            _ => {}
        }
    }

    fn check_clocks(&mut self, now: Time) {
        if let Phase::Online(online) = &mut self.phase
            && let Some(ping) = online.liveness.check_clocks(now)
        {
            self.transmits.push_back(Transmit::Text(online.socket, ping));
        }
    }

    fn socket(&self) -> Option<SocketId> {
        match &self.phase {
            Phase::Dialing(dial) => Some(dial.socket),
            Phase::Online(online) => Some(online.socket),
            Phase::Leaving { socket, .. } | Phase::Closing { socket, .. } => Some(*socket),
            Phase::Waiting { .. } | Phase::Preparing { .. } | Phase::Choosing | Phase::Stopped => None,
        }
    }

    fn witness(&self) -> Option<SocketId> {
        if let Phase::Online(online) = &self.phase { Some(online.witness.as_ref()?.socket) } else { None }
    }

    /// The chooser may have learnt something.
    fn reconsider(&mut self, now: Time) {
        if matches!(self.phase, Phase::Choosing) { self.choose(now) } else { self.pass_on_news() }
    }

    fn pass_on_news(&mut self) {
        while let Some(probe) = self.chooser.poll_news() {
            if matches!(self.phase, Phase::Choosing | Phase::Dialing(_)) {
                self.probes.push_back(probe);
            }
        }
    }

    fn closed(&mut self, now: Time) {
        match self.abandon() {
            Phase::Leaving { .. } if self.repaired.is_some() => self.attempt(now),
            Phase::Leaving { .. } => self.choose(now),
            _ => self.stop(None),
        }
    }

    fn send(&mut self, socket: SocketId, text: Bytes) {
        self.transmits.push_back(Transmit::Text(socket, text));
    }

    fn stop(&mut self, cause: Option<Failure>) {
        self.abandon();
        self.chooser.cancel();
        self.need = None;
        self.events.push_back(ConnectionEvent::Stopped(cause));
    }

    /// Drops the sockets of the present phase, and returns it.
    fn abandon(&mut self) -> Phase {
        self.dismiss_witness();
        if let Some(socket) = self.socket() {
            self.drop_socket(socket);
        }
        std::mem::replace(&mut self.phase, Phase::Stopped)
    }

    fn drop_socket(&mut self, socket: SocketId) {
        self.transmits.retain(|transmit| {
            !matches!(transmit, Transmit::Dial(own, _) | Transmit::Text(own, _) | Transmit::Close(own) if *own == socket)
        });
        self.transmits.push_back(Transmit::Drop(socket));
    }
}
