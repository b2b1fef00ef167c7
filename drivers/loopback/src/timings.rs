//! The relay's durations.

use std::time::{Duration, SystemTime};

/// How long the relay waits for things. The defaults are the real relay's.
#[derive(Clone, Copy, Debug)]
pub struct Timings {
    /// The wait for a tool's reply: 30 s. Computer use gets six times this, and ADB ten.
    pub call: Duration,
    /// Silence before a ping frame: 30 s. The pong is due within half of this.
    pub heartbeat: Duration,
    /// The wait for the first message: 30 s.
    pub auth: Duration,
    /// The life of a pairing code: 10 min.
    pub code: Duration,
    /// The life of a session whose code sets none: 30 days. Zero means for ever.
    pub session: Duration,
    /// How long a failed attempt counts against an address: 60 s.
    pub failure_window: Duration,
    /// The block after five bad tokens: 5 min.
    pub token_block: Duration,
    /// The block after ten bad codes: 2 min.
    pub code_block: Duration,
    /// The agent's wait for `approval.respond`: 60 s.
    pub approval: Duration,
}

impl Default for Timings {
    fn default() -> Self {
        Self {
            call: Duration::from_secs(30),
            heartbeat: Duration::from_secs(30),
            auth: Duration::from_secs(30),
            code: Duration::from_mins(10),
            session: Duration::from_hours(30 * 24),
            failure_window: Duration::from_secs(60),
            token_block: Duration::from_mins(5),
            code_block: Duration::from_mins(2),
            approval: Duration::from_secs(60),
        }
    }
}

/// The time as the relay reports it, in seconds since the epoch.
pub(crate) fn epoch_seconds() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
