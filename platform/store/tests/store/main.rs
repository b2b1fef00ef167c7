//! The store, on real files in scratch homes.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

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
