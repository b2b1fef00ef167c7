//! The Relay messenger's API, as its makers documented it on 22 August 2026, on a free port of `127.0.0.1`.
//!
//! [`Service`] is the whole contract, with time as an argument, so that a simulation can run it too. [`Server`]
//! puts it behind HTTP. It was written from the documents alone, and never compared with the live service.
//!
//! ```
//! use hermes_relay_loopback::messenger::{OWNER, Server};
//!
//! let server = Server::start()?;
//! println!("RELAY_API_ORIGIN={} hermes-relay bridge pair", server.origin());
//! server.with(|service| service.write(OWNER, "cnv_home", "Hello."));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Every agent that is paired shares one log of events. It has no webhooks, attachments or streamed replies.

mod events;
mod sending;
mod server;
mod service;

pub use sending::Sent;
pub use server::Server;
pub use service::{Answer, Call, OWNER, Service};
