//! One attempt to connect: renew, locate, choose, dial, and on to the next route until none is left.

use std::time::Duration;

use super::upkeep::Online;
use super::{Connection, ConnectionEvent, Failure, Need, Phase, Retry, Session, SocketId, Transmit, session};
use crate::Time;
use crate::host::Pin;
use crate::network::Whereabouts;
use crate::routes::{Choice, PROBE_TIMEOUT, Route};
use crate::secret::{Credential, RefreshToken};
use crate::wire::AuthOk;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Just after a change of network, attempts start at most this far apart. A broker allows 30 a minute.
const EAGER_BACKOFF: Duration = Duration::from_secs(3);
/// A relay blocks an address for this long, and does not say so in a header.
const BLOCKED: Duration = Duration::from_secs(300);

/// A socket on its way to being authenticated.
pub(super) struct Dial {
    pub(super) socket: SocketId,
    pub(super) route: Route,
    pub(super) step: Step,
    deadline: Time,
    /// The system repeats a lost packet ever more slowly, so just after a change of network each step gets less time.
    hurried: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Opening,
    /// The network may have changed while the stream was being opened.
    Locating,
    Authenticating {
        pin: Option<Pin>,
    },
}

/// How the session token stands.
pub(super) enum Standing {
    Untested,
    /// Rejected for this reason, and never sent again.
    Rejected(Failure),
    /// As `Rejected`, and this attempt presents a refresh token.
    Refreshing(Failure, RefreshToken),
}

impl Dial {
    pub(super) fn deadline(&self) -> Time {
        self.hurried.map_or(self.deadline, |hurried| hurried.earlier(self.deadline))
    }
}

impl Connection {
    /// The answer to [`Need::Whereabouts`].
    pub fn handle_whereabouts(&mut self, now: Time, whereabouts: &Whereabouts) {
        match &self.phase {
            Phase::Preparing { need: Need::Whereabouts, .. } => {
                self.chooser.begin(now, |route| whereabouts.bar(route));
                self.choose(now);
            }
            Phase::Dialing(dial) if dial.step == Step::Locating => match whereabouts.bar(&dial.route) {
                Some(cause) => self.fail(now, cause),
                None => self.authenticate(now, None),
            },
            _ => {
                self.witness_located(now, whereabouts);
                self.survey_from(now, Some(whereabouts));
            }
        }
    }

    /// The answer to [`Need::Renewal`]: the pairing's refresh token, if it has one. Returns whether it will be used.
    pub fn handle_renewal(&mut self, now: Time, refresh: Option<RefreshToken>) -> bool {
        let (Phase::Preparing { need: Need::Renewal, .. }, Standing::Rejected(cause)) =
            (&self.phase, &self.standing)
        else {
            return false;
        };
        match refresh {
            _ if self.has_new_token() => self.attempt(now),
            Some(refresh) => {
                self.standing = Standing::Refreshing(cause.clone(), refresh);
                self.locate(now);
            }
            None => self.stop(Some(cause.clone())),
        }
        matches!(self.standing, Standing::Refreshing(..))
    }

    /// The other answer to [`Need::Renewal`]: new tokens could not be stored now. The attempt fails, and the
    /// refresh token is kept for the next.
    pub fn put_off_renewal(&mut self, now: Time, why: String) {
        if matches!(self.phase, Phase::Preparing { need: Need::Renewal, .. }) {
            self.fail(now, Failure::CannotRenew(why));
        }
    }

    pub(super) fn attempt(&mut self, now: Time) {
        self.attempted = now;
        let renewed = self.has_new_token();
        if let Some((routes, credential)) = self.repaired.take() {
            self.chooser.set_routes(routes);
            self.credential = credential;
        }
        match &self.standing {
            Standing::Rejected(cause) | Standing::Refreshing(cause, _) if !renewed => {
                self.standing = Standing::Rejected(cause.clone());
                self.prepare(now, Need::Renewal);
            }
            _ => {
                self.standing = Standing::Untested;
                self.locate(now);
            }
        }
    }

    pub(super) fn choose(&mut self, now: Time) {
        self.phase = Phase::Choosing;
        let choice = self.chooser.choose(now);
        self.pass_on_news();
        match choice {
            Choice::Pending => {}
            Choice::Exhausted(cause) => self.end_attempt(now, cause, false),
            Choice::Take(route) => {
                self.chooser.spend(&route);
                let socket = self.dial(&route);
                let hurried = (self.is_eager(now) && self.would_retry()).then(|| now + PROBE_TIMEOUT);
                let (step, deadline) = (Step::Opening, now + self.auth_timeout);
                self.phase = Phase::Dialing(Box::new(Dial { socket, route, step, deadline, hurried }));
            }
        }
    }

    pub(super) fn dial(&mut self, route: &Route) -> SocketId {
        self.dialled += 1;
        let socket = SocketId(self.dialled);
        self.transmits.push_back(Transmit::Dial(socket, route.clone()));
        socket
    }

    pub(super) fn dial_opened(&mut self, now: Time, pin: Option<Pin>) {
        let Phase::Dialing(dial) = &mut self.phase else { return };
        match (dial.step, check_key(&dial.route, pin)) {
            (Step::Locating | Step::Authenticating { .. }, _) => {}
            (_, Err(cause)) => self.fail(now, cause),
            _ if self.guarded && dial.route.is_exposed() => {
                dial.step = Step::Locating;
                self.need = Some(Need::Whereabouts);
            }
            _ => self.authenticate(now, pin),
        }
    }

    pub(super) fn dial_timed_out(&mut self, now: Time) {
        match &self.phase {
            Phase::Dialing(dial) if !now.reached(dial.deadline) => {
                self.fail(now, Failure::NoAnswer(PROBE_TIMEOUT))
            }
            _ => self.fail(now, Failure::TimedOut(self.auth_timeout)),
        }
    }

    pub(super) fn accepted(&mut self, now: Time, ok: AuthOk) {
        let Phase::Dialing(dial) = &self.phase else { return };
        let (socket, Step::Authenticating { pin }) = (dial.socket, dial.step) else { return };
        // From here on only this key gets the token, also if it was first seen just now.
        let route = Route { pin, ..dial.route.clone() };
        let broker = self.chooser.learn(now, &route, &ok.route_credential);
        self.chooser.cancel();
        let session = Session::new(ok, route, broker);
        (self.credential, self.standing) = (Credential::Token(session.token.clone()), Standing::Untested);
        (self.was_online, self.failures) = (true, 0);
        self.phase = Phase::Online(Box::new(Online::new(now, socket, &session)));
        self.events.push_back(ConnectionEvent::Connected(Box::new(session)));
    }

    /// Whether a credential that works once is on its way, and so its answer must be waited for.
    pub(super) fn is_spending(&self) -> bool {
        self.is_single_use()
            && matches!(&self.phase, Phase::Dialing(dial) if matches!(dial.step, Step::Authenticating { .. }))
    }

    pub(super) fn needs_whereabouts(&self) -> bool {
        self.guarded && self.chooser.routes().any(Route::is_exposed)
    }

    /// The socket in use, or the wait for one, has come to nothing.
    pub(super) fn fail(&mut self, now: Time, cause: Failure) {
        let (spent, rejected) = (self.is_spending(), matches!(cause, Failure::Rejected(_)));
        let renew = rejected && !spent && self.renewable;
        match self.abandon() {
            Phase::Dialing(dial) if !spent && !rejected => {
                self.chooser.rule_out(now, &dial.route, cause);
                return self.choose(now);
            }
            Phase::Online(_) if renew => self.announce_retry(Failure::SessionOver, Duration::ZERO),
            Phase::Online(online) => self.chooser.doubt(&online.route),
            _ => {}
        }
        if renew {
            self.standing = Standing::Rejected(cause);
            return self.attempt(now);
        }
        self.end_attempt(now, cause, spent && matches!(self.credential, Credential::Code(_)));
    }

    pub(super) fn announce_retry(&mut self, cause: Failure, delay: Duration) {
        self.failures = self.failures.saturating_add(1);
        self.events.push_back(ConnectionEvent::Retrying { cause, attempt: self.failures, delay });
    }

    pub(super) fn has_new_token(&self) -> bool {
        self.repaired.as_ref().is_some_and(|(_, credential)| *credential != self.credential)
    }

    pub(super) fn locate(&mut self, now: Time) {
        self.probes.clear();
        if self.needs_whereabouts() {
            return self.prepare(now, Need::Whereabouts);
        }
        self.chooser.begin(now, |_| None);
        self.choose(now);
    }

    fn prepare(&mut self, now: Time, need: Need) {
        self.phase = Phase::Preparing { need, deadline: now + self.auth_timeout };
        self.need = Some(need);
    }

    fn authenticate(&mut self, now: Time, pin: Option<Pin>) {
        let single_use = self.is_single_use();
        let Phase::Dialing(dial) = &mut self.phase else { return };
        dial.step = Step::Authenticating { pin };
        let auth = match &self.standing {
            Standing::Refreshing(_, refresh) => session::refresh(&self.device, refresh),
            _ => session::auth(&self.device, &self.credential),
        };
        self.transmits.push_back(Transmit::Text(dial.socket, auth));
        // The answer to a credential that works once cannot be asked for again.
        dial.hurried = dial.hurried.filter(|_| !single_use).map(|_| now + PROBE_TIMEOUT);
    }

    fn end_attempt(&mut self, now: Time, cause: Failure, code_is_spent: bool) {
        let awaits_user = self.retry != Retry::Never && cause.unconfirmed().is_some();
        let hopeless = match cause {
            Failure::Rejected(_) => !self.has_new_token(),
            _ => (code_is_spent || cause.is_final()) && self.repaired.is_none(),
        };
        if hopeless || !(self.would_retry() || awaits_user) {
            return self.stop(Some(cause));
        }
        let ceiling = Duration::from_secs(1 << self.failures.min(5)).min(LONGEST_BACKOFF);
        let backoff = ceiling.mul_f64(1.0 - self.jitter.f64() / 4.0);
        let blocked = cause == Failure::RateLimited;
        let delay = match blocked {
            true => BLOCKED,
            false if self.is_eager(now) => now.until(self.attempted + backoff.min(EAGER_BACKOFF)),
            false => backoff,
        };
        self.phase = Phase::Waiting { until: now + delay, blocked };
        self.announce_retry(cause, delay);
    }

    fn is_single_use(&self) -> bool {
        matches!(self.credential, Credential::Code(_)) || matches!(self.standing, Standing::Refreshing(..))
    }

    fn would_retry(&self) -> bool {
        match self.retry {
            Retry::Never => false,
            Retry::OnceConnected => self.was_online,
            Retry::Always => true,
        }
    }

    fn is_eager(&self, now: Time) -> bool {
        self.eager_until.is_some_and(|until| !now.reached(until))
    }
}

/// The link has checked this already. An embedder's own transport may not have.
pub(super) fn check_key(route: &Route, proved: Option<Pin>) -> Result<(), Failure> {
    match (route.url.is_tls(), route.pin, proved) {
        (true, _, None) => Err(Failure::Untrusted("the server proved no key".into())),
        (true, Some(pinned), Some(found)) if pinned != found => Err(Failure::KeyChanged { pinned, found }),
        _ => Ok(()),
    }
}
