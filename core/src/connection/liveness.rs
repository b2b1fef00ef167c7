use std::time::Duration;

use bytes::Bytes;

use crate::{Time, wire};

const PING_AFTER: Duration = Duration::from_secs(15);
const PONG_WITHIN: Duration = Duration::from_secs(10);
/// A link rarely survives sleep, so it gets less time to show that it has.
const PONG_AFTER_SLEEP: Duration = Duration::from_secs(4);
/// Clocks that part by more than this mean sleep. A shorter one fits in the margin of a call's deadline.
const DRIFT: Duration = Duration::from_millis(500);
/// A timer that is this late means that the process was suspended.
const LATENESS: Duration = Duration::from_secs(2);

/// Tells a quiet link from a dead one.
///
/// The pings are the relay's own `system/ping`, since a proxy would answer a WebSocket ping itself.
pub(super) struct Liveness {
    watch: Watch,
    seen: Time,
    pings: u64,
    backlog: Option<Backlog>,
}

enum Watch {
    Quiet { ping_at: Time },
    Pinged { give_up: Time },
}

/// Messages that waited in the socket while the process slept. They end where the next pong begins.
struct Backlog {
    since: Time,
    ping: String,
}

pub(super) enum Verdict {
    Ping(Bytes),
    Dead,
}

impl Liveness {
    pub(super) fn new(now: Time) -> Self {
        Self { watch: Watch::Quiet { ping_at: now + PING_AFTER }, seen: now, pings: 0, backlog: None }
    }

    pub(super) fn deadline(&self) -> Time {
        let (Watch::Quiet { ping_at: deadline } | Watch::Pinged { give_up: deadline }) = self.watch;
        deadline
    }

    pub(super) fn arrival(&self, now: Time) -> Time {
        self.backlog.as_ref().map_or(now, |backlog| backlog.since)
    }

    pub(super) fn heard(&mut self, now: Time) {
        // What is read after sleep may be old, and says nothing of the link as it is now.
        if self.backlog.is_none() {
            self.watch = Watch::Quiet { ping_at: now + PING_AFTER };
        }
    }

    pub(super) fn pong(&mut self, id: &str) {
        if self.backlog.take_if(|backlog| backlog.ping == id).is_some() {
            self.heard(self.seen);
        }
    }

    pub(super) fn time_out(&mut self, now: Time) -> Verdict {
        match self.watch {
            Watch::Quiet { .. } => Verdict::Ping(self.ping(now, PONG_WITHIN).1),
            Watch::Pinged { .. } => Verdict::Dead,
        }
    }

    /// Returns a ping if the process has been asleep or suspended since the last call.
    pub(super) fn check_clocks(&mut self, now: Time) -> Option<Bytes> {
        let before = std::mem::replace(&mut self.seen, now);
        let slept = now.slept_since(before) > DRIFT;
        let suspended = now.since(self.deadline()) > LATENESS;
        if !slept && !suspended {
            return None;
        }
        let since = self.arrival(before);
        let (ping, message) = self.ping(now, PONG_AFTER_SLEEP);
        self.backlog = Some(Backlog { since, ping });
        Some(message)
    }

    /// Returns a ping, unless one that is out will tell as soon whether the link has survived.
    pub(super) fn doubt(&mut self, now: Time) -> Option<Bytes> {
        let is_asked =
            matches!(self.watch, Watch::Pinged { give_up } if now.until(give_up) <= PONG_AFTER_SLEEP);
        (!is_asked).then(|| self.ping(now, PONG_AFTER_SLEEP).1)
    }

    fn ping(&mut self, now: Time, within: Duration) -> (String, Bytes) {
        self.pings += 1;
        self.watch = Watch::Pinged { give_up: now + within };
        let id = format!("link-{}", self.pings);
        let message = wire::ping(now, &id);
        (id, message)
    }
}
