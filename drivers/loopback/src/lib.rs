//! A small Hermes-Relay server with a scripted agent, for tests, benchmarks and the demo.
//!
//! It listens on a free port of `127.0.0.1` and shares no code with the client that it checks.
//!
//! ```
//! use hermes_relay_loopback::{CallError, Relay};
//! use serde_json::json;
//!
//! let relay = Relay::builder()
//!     .agent(|turn| {
//!         let reply = turn.call("desktop_terminal", json!({"command": "uname"}));
//!         turn.say(reply["result"]["stdout"].as_str().unwrap_or("That failed."));
//!     })
//!     .start()?;
//! println!("hermes-relay pair {} --remote {}", relay.new_code(), relay.url());
//!
//! assert_eq!(relay.call("desktop_terminal", json!({"command": "uname"})), Err(CallError::NoDesktop));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # What it keeps from relay 1.9.0
//!
//! | Area | Behaviour |
//! | --- | --- |
//! | Auth | Codes and refresh tokens work once. Pairing evicts the device's sessions. Revocation leaves a socket open |
//! | Rate limits | 5 bad tokens or 10 bad codes in a minute get the address HTTP 429 on upgrade |
//! | Socket | A 4 MiB message closes it with 1009, shutdown with 1001. Silence draws a ping. JSON is spelled as Python spells it |
//! | `desktop` | Any message makes the socket a PC. Two PCs are ambiguous. An empty advertisement forwards everything. Late replies are dropped |
//! | `tui` | One gateway line over 64 KiB silences the channel until the next attach |
//! | `terminal` | Sessions outlive sockets. Input past 4 KiB in one message is lost. A kill takes a prefix for a name |
//! | Secure Link, Reach | With the `certs` feature. A CA-flagged certificate, few paths, single-use bootstrap tokens, one connection to a route token |
//! | HTTP | `GET /health`, `POST /pairing/register`, `POST /desktop/<tool>`, `GET /desktop/health`, `GET /desktop/_ping`, `GET /sessions`, `DELETE` and `PATCH /sessions/<prefix>`, `POST /clipboard/inbox`, `POST /voice/transcribe` and `/voice/synthesize`, and fixed answers for `/relay/*`, `/context/injected`, `/phone/outbound` and `/voice/*config` |
//!
//! # Where it differs
//!
//! - Its shells only echo. It has no `chat` channel, profiles, control sessions or compression.
//! - It drops a client's message that holds a lone surrogate, which Python would accept.
//! - It sorts a command's arguments by name, and keeps none in `/desktop/health`.
//! - HTTP and tool errors are worded more briefly. A test meant for both relays should match the status.
//! - Its gateway is ready at once, and calls any tool. The real one offers only those that were
//!   advertised when it started.

mod accounts;
mod agent;
#[cfg(feature = "certs")]
mod broker;
#[cfg(feature = "certs")]
mod certs;
mod connection;
mod desktop;
#[cfg(feature = "certs")]
mod door;
mod gateway;
mod host;
mod http;
pub mod messenger;
mod plugin;
mod python_json;
mod rate_limit;
mod relay;
mod reports;
mod routes;
#[cfg(feature = "certs")]
mod secure_link;
mod speech;
mod terminal;
mod timings;
mod transport;

pub use agent::{Turn, scripted_agent};
#[cfg(feature = "certs")]
pub use certs::Certs;
pub use desktop::CallError;
pub use host::Counters;
pub use relay::{Builder, Relay};
pub use speech::Speech;
pub use terminal::Shell;
pub use timings::Timings;
#[cfg(feature = "certs")]
pub use {broker::Broker, secure_link::SecureLink};

/// The release of the real relay that this one follows.
const SERVER_VERSION: &str = "1.9.0";
