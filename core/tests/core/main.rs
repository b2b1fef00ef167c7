//! The core's promises, one module for each behaviour, told as stories in virtual time.

mod approvals;
mod bad_input;
mod chat;
mod connection;
mod conversing;
mod elevation;
mod invites;
mod policy;
mod remembering;
mod replay;
mod routes;
mod service;
mod sleep;
mod stalls;
mod terminal;
mod text;
mod urls;
mod windows;
mod world;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
mod draining;
