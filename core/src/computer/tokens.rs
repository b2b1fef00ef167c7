//! Single-use names for the elements of a snapshot. The driver's own never leave this machine.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::Time;

const LIFETIME: Duration = Duration::from_secs(60);
/// How many snapshots of one session can have live tokens.
const KEPT: usize = 8;

/// Makes ids. Knowing one reveals no other.
pub(super) struct Mint {
    seed: [u8; 32],
    count: u64,
}

impl Mint {
    pub(super) fn new(seed: [u8; 32]) -> Self {
        Self { seed, count: 0 }
    }

    pub(super) fn seed(&mut self) -> [u8; 32] {
        self.count += 1;
        let hash = Sha256::new_with_prefix("computer").chain_update(self.seed);
        hash.chain_update(self.count.to_le_bytes()).finalize().into()
    }

    /// In the form of a UUID.
    pub(super) fn id(&mut self) -> String {
        let hex =
            format!("{:032x}", u128::from_le_bytes(*self.seed().first_chunk().expect("a seed has 32 bytes")));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}

/// One look at one window, by one run of the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub(super) pid: u32,
    pub(super) window_id: u64,
    pub(super) generation: String,
    pub(super) driver_run: u64,
}

/// The tokens of one snapshot, each with the driver's.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) origin: Origin,
    pub(super) tokens: BTreeMap<String, String>,
}

/// What a token stood for.
pub(super) struct Spent {
    pub(super) origin: Origin,
    pub(super) driver_token: String,
}

/// The live tokens of one tenure.
#[derive(Default)]
pub(super) struct Tokens(VecDeque<(Batch, Time)>);

impl Tokens {
    pub(super) fn add(&mut self, now: Time, batch: Batch) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back((batch, now + LIFETIME));
    }

    pub(super) fn spend(&mut self, token: &str) -> Option<Spent> {
        self.0.iter_mut().find_map(|(Batch { origin, tokens }, _)| {
            Some(Spent { driver_token: tokens.remove(token)?, origin: origin.clone() })
        })
    }

    pub(super) fn expire(&mut self, now: Time) {
        self.0.retain(|(_, ends)| !now.reached(*ends));
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Time> {
        self.0.iter().map(|(_, ends)| *ends)
    }
}
