//! Computer use from the relay to the screen, through the real binary. It also runs on Windows.
//!
//! `hermes-relay` must have been built beside these tests' own programs, as `cargo test --workspace` does.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "some tests are left out"))]

#[cfg(not(target_os = "macos"))]
mod apps;
mod download;
#[cfg(target_os = "linux")]
mod driver;
mod grants;
#[cfg(target_os = "linux")]
mod installer;
#[cfg(not(target_os = "macos"))]
mod native;
mod pc;
#[cfg(not(target_os = "macos"))]
mod screen;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod wayland;
