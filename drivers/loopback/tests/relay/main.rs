//! The quirks of the real relay that this one promises to keep, seen from a bare socket.
#![allow(clippy::unwrap_used, reason = "a test client should panic on any surprise")]

mod agent;
mod auth;
mod desktop;
mod outages;
mod peer;
mod socket;
