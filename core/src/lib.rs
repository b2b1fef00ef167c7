//! The Hermes-Relay client protocol and tool policy, as state machines that do no I/O.

pub mod access;
pub mod audit;
pub mod chat;
mod client;
pub mod connection;
pub mod device;
pub mod grants;
pub mod host;
pub mod limits;
pub mod patch;
pub mod plan;
pub mod policy;
pub mod router;
pub mod secret;
pub mod service;
pub mod text;
mod time;
pub mod tools;
mod wire;
pub mod work;

pub use client::{Client, Config, Event};
pub use time::Time;

/// The version that the client reports to a relay.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
