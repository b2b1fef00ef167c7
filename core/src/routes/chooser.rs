//! Finds the best route that answers.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::{Broker, Refusal, Route, Via};
use crate::Time;
use crate::connection::{Failure, SocketId, Transmit};

/// How long a route has to answer a probe.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(4);
/// How long an answer counts.
const CACHE: Duration = Duration::from_secs(60);
/// A route that has only just failed a probe holds the others back this long, and not the whole timeout again.
const SECOND_CHANCE: Duration = Duration::from_millis(500);
/// A route that answers probes but takes no connection is not worth leaving another for, for this long.
const SHUN: Duration = Duration::from_secs(600);

/// News of one route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The route.
    pub route: Route,
    /// What is known of it.
    pub progress: Progress,
}

/// How far a probe has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It is under way.
    Started,
    /// The route answered after this long.
    Answered(Duration),
    /// The route is of no use for now.
    Failed(Failure),
}

/// Where a round stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// A better route than any that has answered may still do so.
    Pending,
    /// This is the one to use.
    Take(Route),
    /// None is left.
    Exhausted(Failure),
}

/// Probes every route at once, and picks the one that trying them in order would.
///
/// Call [`begin`](Self::begin), and then [`choose`](Self::choose) after each input until it settles. A route
/// that then fails in use goes to [`rule_out`](Self::rule_out), and the same round goes on to the next.
pub struct Chooser {
    entries: Vec<Entry>,
    probed: u64,
    transmits: VecDeque<Transmit>,
    news: VecDeque<Probe>,
}

struct Entry {
    route: Route,
    state: State,
    missed_probe: Option<Time>,
    shunned_until: Option<Time>,
}

enum State {
    Untried,
    /// While it `holds` the others back, none of a later level is chosen.
    Probing {
        socket: SocketId,
        since: Time,
        holds: Option<Time>,
    },
    Up {
        since: Time,
    },
    Down(Failure),
}

impl Chooser {
    /// A chooser that knows nothing of `routes` yet.
    pub fn new(routes: Vec<Route>) -> Self {
        let mut chooser =
            Self { entries: Vec::new(), probed: 0, transmits: VecDeque::new(), news: VecDeque::new() };
        chooser.set_routes(routes);
        chooser
    }

    /// The routes, best first.
    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.entries.iter().map(|entry| &entry.route)
    }

    /// Starts a round. A route for which `bar` gives a reason is not even probed.
    pub fn begin(&mut self, now: Time, bar: impl Fn(&Route) -> Option<Failure>) {
        for entry in &mut self.entries {
            let expired = entry.route.broker().is_some_and(|broker| broker.has_expired(now));
            let barred = bar(&entry.route).or(expired.then(|| Failure::Broker(Refusal::of("expired"))));
            match (barred, &entry.state) {
                (Some(cause), _) => entry.settle(State::Down(cause), &mut self.transmits),
                (None, State::Probing { .. }) => {}
                (None, State::Up { since }) if !now.reached(*since + CACHE) => {}
                (None, _) => entry.state = State::Untried,
            }
        }
    }

    /// Starts the probes that are needed, and says where the round stands. The only route left needs none.
    pub fn choose(&mut self, now: Time) -> Choice {
        let mut left = self.entries.iter().filter(|entry| !matches!(entry.state, State::Down(_)));
        match (left.next(), left.next()) {
            (None, _) => return Choice::Exhausted(self.summary()),
            (Some(Entry { route, state: State::Untried, .. }), None) => return Choice::Take(route.clone()),
            _ => {}
        }
        if self.leader(|_| true).is_none() {
            self.probe(now, |_| true);
        }
        self.leader(|_| true).map_or(Choice::Pending, |route| Choice::Take(route.clone()))
    }

    /// A probe was answered, or has failed. Returns whether `socket` was a probe's.
    pub fn handle_answer(&mut self, now: Time, socket: SocketId, answer: Result<(), Failure>) -> bool {
        let probing = self.entries.iter_mut().find_map(|entry| match entry.state {
            State::Probing { socket: own, since, .. } if own == socket => Some((entry, since)),
            _ => None,
        });
        let Some((entry, since)) = probing else { return false };
        entry.missed_probe = answer.is_err().then_some(now);
        let (state, progress) = match answer {
            Ok(()) => (State::Up { since: now }, Progress::Answered(now.since(since))),
            Err(cause) => (State::Down(cause.clone()), Progress::Failed(cause)),
        };
        entry.settle(state, &mut self.transmits);
        self.news.push_back(Probe { route: entry.route.clone(), progress });
        true
    }

    /// The time from [`deadline`](Self::deadline) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        for index in 0..self.entries.len() {
            if let State::Probing { socket, since, holds } = &mut self.entries[index].state {
                holds.take_if(|until| now.reached(*until));
                if now.reached(*since + PROBE_TIMEOUT) {
                    let socket = *socket;
                    self.handle_answer(now, socket, Err(Failure::NoAnswer(PROBE_TIMEOUT)));
                }
            }
        }
    }

    /// The chosen route took no connection.
    pub fn rule_out(&mut self, now: Time, route: &Route, cause: Failure) {
        let several = self.entries.len() > 1;
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.route.is(route)) {
            entry.shunned_until = Some(now + SHUN);
            entry.settle(State::Down(cause.clone()), &mut self.transmits);
            self.news
                .extend(several.then(|| Probe { route: route.clone(), progress: Progress::Failed(cause) }));
        }
    }

    /// The next probe to start or drop.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.transmits.pop_front()
    }

    /// The next news of a route.
    pub fn poll_news(&mut self) -> Option<Probe> {
        self.news.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn deadline(&self) -> Option<Time> {
        let deadlines = self.entries.iter().filter_map(|entry| match entry.state {
            State::Probing { since, holds, .. } => Some(holds.unwrap_or(since + PROBE_TIMEOUT)),
            _ => None,
        });
        deadlines.min_by_key(|deadline| deadline.monotonic)
    }

    pub(crate) fn set_routes(&mut self, mut routes: Vec<Route>) {
        self.cancel();
        routes.sort_by_key(Route::rank);
        let entry = |route| Entry { route, state: State::Untried, missed_probe: None, shunned_until: None };
        self.entries = routes.into_iter().map(entry).collect();
    }

    /// Records the key that `used` proved, and takes the Reach credential that came over it, which it returns.
    pub(crate) fn learn(&mut self, now: Time, used: &Route, offer: &Value) -> Option<Broker> {
        let mut rotated = None;
        for route in self.routes_mut() {
            if route.is(used) {
                route.pin = used.pin;
            }
            if let Via::Reach(broker) = &mut route.via
                && used.via != Via::Direct
                && broker.rotate(now, offer)
            {
                rotated = Some(Broker::clone(broker));
            }
        }
        rotated
    }

    fn routes_mut(&mut self) -> impl Iterator<Item = &mut Route> {
        self.entries.iter_mut().map(|entry| &mut entry.route)
    }

    /// An invite's Reach token works once.
    pub(crate) fn spend(&mut self, used: &Route) {
        if let Some(Route { via: Via::Reach(broker), .. }) = self.routes_mut().find(|route| route.is(used)) {
            broker.spend();
        }
    }

    /// Probes the untried routes that are `wanted`.
    pub(crate) fn probe(&mut self, now: Time, wanted: impl Fn(&Route) -> bool) {
        for entry in &mut self.entries {
            if matches!(entry.state, State::Untried) && wanted(&entry.route) {
                self.probed += 1;
                let socket = SocketId::of_probe(self.probed);
                let doubted = entry.missed_probe.is_some_and(|at| !now.reached(at + PROBE_TIMEOUT));
                let holds = Some(now + if doubted { SECOND_CHANCE } else { PROBE_TIMEOUT });
                entry.state = State::Probing { socket, since: now, holds };
                self.transmits.push_back(Transmit::Probe(socket, entry.route.clone()));
                self.news.push_back(Probe { route: entry.route.clone(), progress: Progress::Started });
            }
        }
    }

    /// Whether a route that is better than `current` has answered, with none above it still to be heard from.
    pub(crate) fn has_better(&self, now: Time, current: &Route) -> bool {
        let is_shunned = |entry: &Entry| entry.shunned_until.is_some_and(|until| !now.reached(until));
        self.leader(|entry| !is_shunned(entry)).is_some_and(|route| route.rank() < current.rank())
    }

    /// A connection on `route` has ended, so its last answer no longer counts.
    pub(crate) fn doubt(&mut self, route: &Route) {
        for entry in self.entries.iter_mut().filter(|entry| entry.route.is(route)) {
            if matches!(entry.state, State::Up { .. }) {
                entry.state = State::Untried;
            }
        }
    }

    /// Ends the probes that are under way.
    pub(crate) fn cancel(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| matches!(entry.state, State::Probing { .. })) {
            entry.settle(State::Untried, &mut self.transmits);
        }
    }

    /// Nothing that was learnt on one network holds on the next.
    pub(crate) fn forget(&mut self) {
        self.set_routes(self.routes().cloned().collect());
    }

    fn leader(&self, counts: impl Fn(&Entry) -> bool) -> Option<&Route> {
        for level in self.entries.chunk_by(|a, b| a.route.rank() == b.route.rank()) {
            let peers = || level.iter().filter(|entry| counts(entry));
            let answered = peers().filter_map(|entry| match entry.state {
                State::Up { since } => Some((since.monotonic, &entry.route)),
                _ => None,
            });
            if let Some((_, first)) = answered.min_by_key(|(since, _)| *since) {
                return Some(first);
            }
            if peers()
                .any(|entry| matches!(entry.state, State::Untried | State::Probing { holds: Some(_), .. }))
            {
                return None;
            }
        }
        None
    }

    fn summary(&self) -> Failure {
        let failed = self.entries.iter().filter_map(|entry| match &entry.state {
            State::Down(cause) => Some((entry.route.clone(), cause.clone())),
            _ => None,
        });
        match <[_; 1]>::try_from(failed.collect::<Vec<_>>()) {
            Ok([(_, cause)]) => cause,
            Err(all) => Failure::NoRoute(all),
        }
    }
}

impl Entry {
    fn settle(&mut self, state: State, transmits: &mut VecDeque<Transmit>) {
        if let State::Probing { socket, .. } = std::mem::replace(&mut self.state, state) {
            transmits.push_back(Transmit::Drop(socket));
        }
    }
}
