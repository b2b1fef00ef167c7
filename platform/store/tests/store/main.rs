//! The store, on real files in scratch homes.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "some tests are left out"))]

mod audit;
mod bridge;
mod captures;
mod daemon;
mod evidence;
mod home;
mod pairings;
mod policy;
mod preferences;
mod rules;
mod seats;
mod watch;
