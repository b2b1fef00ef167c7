//! True time, the laptop's two clocks, and what is due when.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;

use super::Happening;
use crate::Ms;

/// The core notices sleep within 15 s, and has checked its link 4 s later.
const WAKING: Ms = 20_000;

pub(crate) struct Clock {
    pub(crate) now: Ms,
    /// The end of the latest sleep, which may lie ahead.
    pub(super) wakes: Ms,
    slept: Ms,
    origin: Instant,
    /// Keyed by time and then by the order of scheduling, which a postponement keeps.
    agenda: BTreeMap<(Ms, u64), Happening>,
    scheduled: u64,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self { now: 0, wakes: 0, slept: 0, origin: Instant::now(), agenda: BTreeMap::new(), scheduled: 0 }
    }

    /// The monotonic clock, which stands still during sleep.
    pub(crate) fn uptime(&self) -> Ms {
        self.now.max(self.wakes) - self.slept
    }

    pub(crate) fn woke_lately(&self) -> bool {
        self.slept > 0 && self.now < self.wakes + WAKING
    }

    /// The wall clock shows true time, counted from the epoch.
    pub(super) fn time(&self) -> Time {
        Time {
            monotonic: self.origin + Duration::from_millis(self.uptime()),
            wall: SystemTime::UNIX_EPOCH + Duration::from_millis(self.now),
        }
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.now < self.wakes
    }

    pub(super) fn sleep(&mut self, lasts: Ms) {
        self.wakes = self.now + lasts;
        self.slept += lasts;
    }

    pub(super) fn uptime_at(&self, instant: Instant) -> Ms {
        instant.duration_since(self.origin).as_nanos().div_ceil(1_000_000) as Ms
    }

    /// The true time at which a timer set for `uptime` fires.
    pub(super) fn fires(&self, uptime: Ms) -> Ms {
        (uptime + self.slept).max(self.wakes).max(self.now)
    }

    pub(super) fn after(&mut self, delay: Ms, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), happening);
    }

    /// Moves on to the next thing that is due by `limit`.
    pub(super) fn next(&mut self, limit: Ms) -> Option<(u64, Happening)> {
        let ((at, order), happening) =
            self.agenda.first_entry().filter(|first| first.key().0 <= limit)?.remove_entry();
        self.now = at;
        Some((order, happening))
    }

    pub(super) fn postpone(&mut self, until: Ms, order: u64, happening: Happening) {
        self.agenda.insert((until, order), happening);
    }
}
