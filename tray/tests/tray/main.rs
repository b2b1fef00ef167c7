//! The tray, driven by its labels, against a real daemon and a loopback relay.
//!
//! The daemon is the `hermes-relay` beside the tray's binary, which `cargo test --workspace` builds.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod activity;
mod card;
#[cfg(target_os = "linux")]
mod desktop;
mod faults;
mod hosts;
mod overlay;
mod pc;
mod raster;
mod screen;
mod settings;
#[cfg(target_os = "linux")]
mod stage;
