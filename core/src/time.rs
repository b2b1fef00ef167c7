use std::ops::{Add, Sub};
use std::time::{Duration, Instant, SystemTime};

/// A moment on both of the machine's clocks.
///
/// The monotonic clock stops while a laptop sleeps, and the wall clock can be set back, so a deadline
/// has passed as soon as either clock says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    /// Drives timers.
    pub monotonic: Instant,
    /// Dates records and reveals sleep.
    pub wall: SystemTime,
}

impl Time {
    /// Whether `deadline` has passed on either clock.
    pub fn reached(self, deadline: Time) -> bool {
        self.monotonic >= deadline.monotonic || self.wall >= deadline.wall
    }

    /// The time left until `deadline`, on the clock that gets there first.
    pub fn until(self, deadline: Time) -> Duration {
        let wall = deadline.wall.duration_since(self.wall).unwrap_or_default();
        deadline.monotonic.saturating_duration_since(self.monotonic).min(wall)
    }

    /// The one that the monotonic clock reaches first.
    pub(crate) fn earlier(self, other: Time) -> Time {
        if other.monotonic < self.monotonic { other } else { self }
    }

    /// The deadline that has passed as soon as either of the two has.
    pub(crate) fn either(self, other: Time) -> Time {
        Time { monotonic: self.monotonic.min(other.monotonic), wall: self.wall.min(other.wall) }
    }

    /// The monotonic time since `earlier`.
    pub fn since(self, earlier: Time) -> Duration {
        self.monotonic.saturating_duration_since(earlier.monotonic)
    }

    /// How much further than the monotonic clock the wall clock has moved since `earlier`.
    pub(crate) fn slept_since(self, earlier: Time) -> Duration {
        self.wall.duration_since(earlier.wall).unwrap_or_default().saturating_sub(self.since(earlier))
    }

    /// Milliseconds since the Unix epoch.
    pub fn epoch_ms(self) -> u64 {
        self.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
    }
}

/// A time in epoch milliseconds, as JavaScript's `toISOString` writes it.
pub fn iso(epoch_ms: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(epoch_ms as i64).unwrap_or_default())
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time { monotonic: self.monotonic + span, wall: self.wall + span }
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, span: Duration) -> Time {
        Time { monotonic: self.monotonic - span, wall: self.wall - span }
    }
}
