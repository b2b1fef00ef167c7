//! The core's promises, one module for each behaviour, told as stories in virtual time.

#![cfg_attr(windows, allow(dead_code, reason = "some tests are left out"))]

mod acp;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod approvals;
mod arranging;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod autopilot;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod bad_input;
mod chat;
mod connection;
mod conversing;
mod elevation;
mod invites;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod launching;
mod messenger;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod policy;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod remembering;
mod replay;
mod routes;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod service;
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod sleep;
mod stalls;
mod surfaces;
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
#[cfg(unix)] // Its imagined disk has POSIX paths.
mod draining;
