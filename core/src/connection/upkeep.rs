//! What goes on beside a connection that is up: pings, the check for revocation, and the look for a better route.

use std::time::Duration;

use super::attempt::check_key;
use super::liveness::{Liveness, Verdict};
use super::{CLOSE_TIMEOUT, Connection, Failure, Need, Phase, Retry, Session, SocketId, Transmit, session};
use crate::host::Pin;
use crate::network::Whereabouts;
use crate::routes::Route;
use crate::{Time, limits, wire};

/// After this long, the next ping takes a check along, so that an idle link wakes nobody for it.
const CHECK_WITH_PING: Duration = Duration::from_secs(25);
/// A busy link sends no pings.
const CHECK_ALONE: Duration = Duration::from_secs(40);
const SURVEY_INTERVAL: Duration = Duration::from_secs(60);
/// A relay that sends and does not read is never silent, and its calls would run with no reply getting through.
const UNREAD: Duration = Duration::from_secs(30);
const STOPPED_READING: &str = "the relay has stopped reading";

pub(super) struct Online {
    pub(super) socket: SocketId,
    pub(super) route: Route,
    pub(super) liveness: Liveness,
    pub(super) witness: Option<Witness>,
    /// How many bytes wait to be written, if any do, and by when some must have left.
    unsent: Option<(usize, Time)>,
    checked: Time,
    surveyed: Time,
    /// A survey that waits for the whereabouts.
    survey: Option<Survey>,
    /// When the session expires, in epoch seconds, if its `terminal` grant does so sooner.
    outlives_grant_until: Option<f64>,
}

/// A second socket, which only asks whether the token is still accepted.
pub(super) struct Witness {
    pub(super) socket: SocketId,
    deadline: Time,
    /// Whether it is open, and waits for the whereabouts.
    locating: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Survey {
    BetterRoutes,
    /// The link may be dead, and the next route should be known by the time that is.
    AllRoutes,
}

impl Online {
    pub(super) fn new(now: Time, socket: SocketId, session: &Session) -> Self {
        let expiry = session.expires_at.unwrap_or(f64::INFINITY);
        let grant = session.grants.as_ref().and_then(|grants| *grants.get("terminal")?);
        Self {
            socket,
            route: session.route.clone(),
            liveness: Liveness::new(now),
            witness: None,
            unsent: None,
            checked: now,
            surveyed: now,
            survey: None,
            outlives_grant_until: grant.is_some_and(|grant| grant < expiry).then_some(expiry),
        }
    }
}

impl Connection {
    /// Whether a better route has answered. It is for the owner to say when nothing would be cut short.
    pub(crate) fn should_move(&self, now: Time) -> bool {
        matches!(&self.phase, Phase::Online(online) if self.roams() && self.chooser.has_better(now, &online.route))
    }

    /// The old socket is closed first, or the relay would take this machine for two.
    pub(crate) fn move_on(&mut self, now: Time) {
        let Phase::Online(online) = &self.phase else { return };
        let socket = online.socket;
        self.chooser.doubt(&online.route);
        self.dismiss_witness();
        self.transmits.push_back(Transmit::Close(socket));
        self.phase = Phase::Leaving { socket, deadline: now + CLOSE_TIMEOUT };
        self.announce_retry(Failure::BetterRoute, Duration::ZERO);
    }

    pub(super) fn upkeep_deadlines(&self, online: &Online) -> impl Iterator<Item = Time> {
        let check = self.serves.then(|| online.checked + CHECK_ALONE);
        let survey = self.has_room_to_improve(online).then(|| online.surveyed + SURVEY_INTERVAL);
        let witness = online.witness.as_ref().map(|witness| witness.deadline);
        let unsent = online.unsent.map(|(_, deadline)| deadline);
        [Some(online.liveness.deadline()), check, survey, witness, unsent].into_iter().flatten()
    }

    pub(super) fn note_unsent(&mut self, now: Time, bytes: usize) {
        let Phase::Online(online) = &mut self.phase else { return };
        online.unsent = match online.unsent {
            _ if bytes > limits::UNSENT => return self.fail(now, Failure::Lost(STOPPED_READING.into())),
            _ if bytes == 0 => None,
            Some((before, deadline)) if bytes >= before => Some((bytes, deadline)),
            _ => Some((bytes, now + UNREAD)),
        };
    }

    pub(super) fn keep_up(&mut self, now: Time) {
        let Phase::Online(online) = &mut self.phase else { return };
        if online.witness.as_ref().is_some_and(|witness| now.reached(witness.deadline)) {
            return self.fail(now, Failure::SessionOver);
        }
        if online.unsent.is_some_and(|(_, deadline)| now.reached(deadline)) {
            return self.fail(now, Failure::Lost(STOPPED_READING.into()));
        }
        let mut check_after = CHECK_ALONE;
        if now.reached(online.liveness.deadline()) {
            let Verdict::Ping(ping) = online.liveness.time_out(now) else {
                return self.fail(now, Failure::Silent);
            };
            self.transmits.push_back(Transmit::Text(online.socket, ping));
            check_after = CHECK_WITH_PING;
        }
        // Revocation leaves the socket open. Only `terminal` looks the session up, for any type of message.
        if self.serves && now.reached(online.checked + check_after) {
            online.checked = now;
            let check = wire::envelope("terminal", "terminal.check", "check", &serde_json::json!({}));
            self.transmits.push_back(Transmit::Text(online.socket, check));
        }
        if let Phase::Online(online) = &self.phase
            && self.has_room_to_improve(online)
            && now.reached(online.surveyed + SURVEY_INTERVAL)
        {
            self.survey(now, Survey::BetterRoutes);
        }
    }

    /// The relay has refused a check: the session is gone, or only its `terminal` grant has expired.
    pub(crate) fn check_refused(&mut self, now: Time) {
        let Phase::Online(online) = &self.phase else { return };
        // A broker allows no second socket, and itself cuts off a device that is revoked.
        if online.route.broker().is_some() {
            if online.outlives_grant_until.is_none_or(|expiry| expiry <= now.epoch_ms() as f64 / 1000.0) {
                self.fail(now, Failure::SessionOver);
            }
        } else if online.witness.is_none() {
            let witness = Witness {
                socket: self.dial(&online.route.clone()),
                deadline: now + self.auth_timeout,
                locating: false,
            };
            if let Phase::Online(online) = &mut self.phase {
                online.witness = Some(witness);
            }
        }
    }

    pub(super) fn witness_opened(&mut self, now: Time, pin: Option<Pin>) {
        let Phase::Online(online) = &mut self.phase else { return };
        let Some(witness) = &mut online.witness else { return };
        match check_key(&online.route, pin) {
            Err(cause) => self.fail(now, cause),
            Ok(()) if self.guarded && online.route.is_exposed() => {
                (witness.locating, self.need) = (true, Some(Need::Whereabouts));
            }
            Ok(()) => self.testify(),
        }
    }

    pub(super) fn witness_located(&mut self, now: Time, whereabouts: &Whereabouts) {
        let Phase::Online(online) = &mut self.phase else { return };
        if online.witness.as_mut().is_some_and(|witness| std::mem::take(&mut witness.locating)) {
            match whereabouts.bar(&online.route) {
                Some(cause) => self.fail(now, cause),
                None => self.testify(),
            }
        }
    }

    /// Returns whether there was one.
    pub(super) fn dismiss_witness(&mut self) -> bool {
        let Phase::Online(online) = &mut self.phase else { return false };
        online.witness.take().map(|witness| self.drop_socket(witness.socket)).is_some()
    }

    pub(super) fn survey(&mut self, now: Time, survey: Survey) {
        let Phase::Online(online) = &mut self.phase else { return };
        if self.retry == Retry::Never || self.chooser.routes().count() < 2 {
            return;
        }
        (online.surveyed, online.survey) = (now, Some(survey));
        match self.needs_whereabouts() {
            true => self.need = Some(Need::Whereabouts),
            false => self.survey_from(now, None),
        }
    }

    pub(super) fn survey_from(&mut self, now: Time, whereabouts: Option<&Whereabouts>) {
        let Phase::Online(online) = &mut self.phase else { return };
        if let Some(survey) = online.survey.take() {
            self.chooser.begin(now, |route| whereabouts?.bar(route));
            self.chooser
                .probe(now, |route| survey == Survey::AllRoutes || route.rank() < online.route.rank());
            self.pass_on_news();
        }
    }

    fn testify(&mut self) {
        if let Some(socket) = self.witness() {
            self.send(socket, session::auth(&self.device, &self.credential));
        }
    }

    /// Moving ends a gateway and its shells, so only a tool service does it.
    fn roams(&self) -> bool {
        self.serves && self.retry != Retry::Never
    }

    fn has_room_to_improve(&self, online: &Online) -> bool {
        self.roams() && self.chooser.routes().any(|route| route.rank() < online.route.rank())
    }
}
