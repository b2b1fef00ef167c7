//! How soon something may be sent.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use crate::Time;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The wait after this many failures in a row, give or take 30 %, and no less than the server asked for.
pub(super) fn backoff(failures: u32, asked: Option<Duration>, rng: &mut Rng) -> Duration {
    let wait = (FIRST_WAIT * (1 << failures.saturating_sub(1).min(8))).min(LONGEST_WAIT);
    (wait * rng.u32(70..=130) / 100).max(asked.unwrap_or_default())
}

/// What has been spent of a rate limit. The window slides, so it holds wherever the server's own begins.
#[derive(Default)]
pub(super) struct Budget {
    /// When each unit comes back, soonest first.
    spent: VecDeque<Time>,
    barred_until: Option<Time>,
}

impl Budget {
    /// The first moment from `wanted` on at which `cost` more fits within `limit`.
    pub(super) fn allows_at(&self, wanted: Time, cost: usize, limit: usize) -> Time {
        let freed = (self.spent.len() + cost).checked_sub(limit + 1).and_then(|at| self.spent.get(at));
        let moments = freed.into_iter().chain(&self.barred_until).copied();
        moments.fold(wanted, |latest, it| if it.monotonic > latest.monotonic { it } else { latest })
    }

    pub(super) fn spend(&mut self, now: Time, cost: usize, window: Duration) {
        self.spent.retain(|back| !now.reached(*back));
        self.spent.extend(std::iter::repeat_n(now + window, cost));
    }

    /// The server has said when to come back.
    pub(super) fn bar(&mut self, now: Time, wait: Option<Duration>) {
        if let Some(wait) = wait {
            self.barred_until = Some(self.allows_at(now + wait, 0, usize::MAX - 1));
        }
    }
}
