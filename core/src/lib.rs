//! The Hermes-Relay client protocol and tool policy, as state machines that do no I/O.

pub mod access;
pub mod audit;
pub mod host;
pub mod limits;
pub mod patch;
pub mod plan;
pub mod policy;
pub mod secret;
pub mod text;
mod time;
pub mod tools;
mod wire;
pub mod work;

pub use time::Time;
