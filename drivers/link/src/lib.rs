//! TLS, WebSocket, HTTP and Reach framing over byte buffers, shared by every hermes-relay driver.
//!
//! An [`Endpoint`] wraps the core's [`Client`](hermes_relay_core::Client) and speaks bytes in place of
//! messages. It opens no socket and reads no clock, so a driver has only to do this:
//!
//! 1. Hand out [`Endpoint::poll_event`] until it returns `None`.
//! 2. Open and drop TCP streams as [`Endpoint::poll_action`] says. A [`Race`] picks among a name's addresses.
//! 3. Offer each stream to [`Endpoint::write_to`], and then to [`Endpoint::read_from`].
//! 4. If nothing moved, wait for a stream or for [`Endpoint::poll_timeout`].

mod endpoint;
mod http;
mod link;
mod race;
mod tls;
mod tunnel;
mod websocket;

pub use endpoint::{Action, Address, Endpoint, Flow};
pub use http::{Exchange, Method, Request, Response};
pub use race::Race;
pub use tls::{InvalidRoots, Trust};
