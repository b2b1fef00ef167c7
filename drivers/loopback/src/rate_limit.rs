//! Blocks an address after too many failed attempts to authenticate.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Instant;

use crate::Timings;

/// The two kinds of failure, which are counted apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Failure {
    Token,
    Code,
}

#[derive(Default)]
pub(crate) struct RateLimit {
    failures: BTreeMap<(IpAddr, Failure), Vec<Instant>>,
    blocked_until: BTreeMap<IpAddr, Instant>,
}

impl RateLimit {
    pub(crate) fn blocks(&self, peer: IpAddr, now: Instant) -> bool {
        self.blocked_until.get(&peer).is_some_and(|until| now < *until)
    }

    pub(crate) fn fail(&mut self, peer: IpAddr, failure: Failure, now: Instant, timings: &Timings) {
        let (limit, block) = match failure {
            Failure::Token => (5, timings.token_block),
            Failure::Code => (10, timings.code_block),
        };
        let recent = self.failures.entry((peer, failure)).or_default();
        recent.retain(|at| now - *at < timings.failure_window);
        recent.push(now);
        if recent.len() >= limit {
            recent.clear();
            self.blocked_until.insert(peer, now + block);
        }
    }

    pub(crate) fn succeed(&mut self, peer: IpAddr) {
        self.failures.retain(|(address, _), _| *address != peer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_five_failures(start: Instant, seconds_apart: u32) -> RateLimit {
        let mut limit = RateLimit::default();
        for n in 0..5 {
            let now = start + std::time::Duration::from_secs(1) * n * seconds_apart;
            limit.fail([127, 0, 0, 1].into(), Failure::Token, now, &Timings::default());
        }
        limit
    }

    #[test]
    fn a_block_covers_one_address_and_ends() {
        let start = Instant::now();
        let limit = after_five_failures(start, 0);
        assert!(limit.blocks([127, 0, 0, 1].into(), start));
        assert!(!limit.blocks([127, 0, 0, 2].into(), start));
        assert!(!limit.blocks([127, 0, 0, 1].into(), start + Timings::default().token_block));
    }

    #[test]
    fn failures_older_than_the_window_do_not_count() {
        let start = Instant::now();
        let end = start + Timings::default().failure_window;
        assert!(after_five_failures(start, 14).blocks([127, 0, 0, 1].into(), end));
        assert!(!after_five_failures(start, 15).blocks([127, 0, 0, 1].into(), end));
    }
}
