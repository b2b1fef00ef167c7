use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::policy::Rule;

/// How long [`Answer::ForAWhile`](super::Answer::ForAWhile) lasts.
pub const LEASE: Duration = Duration::from_secs(15 * 60);

/// A rule that an approval has added for a while. It is never stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// What it allows.
    pub rule: Rule,
    /// When it ends at the latest, in epoch milliseconds.
    pub until_ms: u64,
}

#[derive(Default)]
pub(crate) struct Leases(BTreeMap<Rule, Time>);

impl Leases {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Rule, Time)> {
        self.0.iter().map(|(rule, &ends)| (rule, ends))
    }

    pub(crate) fn grant(&mut self, now: Time, rule: Rule) {
        self.0.insert(rule, now + LEASE);
    }

    /// Ends the leases that `picks` does, and returns their rules.
    pub(crate) fn end(&mut self, picks: impl Fn(&Rule, Time) -> bool) -> Vec<Rule> {
        self.0.extract_if(.., |rule, ends| picks(rule, *ends)).map(|(rule, _)| rule).collect()
    }
}
