//! The Hermes-Relay client protocol and tool policy, as state machines that do no I/O.
//!
//! A [`Client`] pairs with a relay, stays connected, chats with the agent and serves its tool calls. It opens
//! no socket, starts no thread and reads no clock: the host tells it what happened, and asks it what to do.
//! `hermes-relay-smol` and `hermes-relay-mio` are ready-made hosts, and `hermes-relay-link` does TLS and
//! WebSocket framing for a host of your own.
//!
//! # The run loop
//!
//! After each input or command:
//!
//! 1. Take every event from [`Client::poll_event`]. Acting on one may be a further command.
//! 2. Carry out everything from [`Client::poll_transmit`], in order.
//! 3. Wait for a socket, for finished work, or until [`Client::poll_timeout`].
//! 4. Report that one thing to a `handle_*` method, with the time, and start over.
//!
//! ```
//! use hermes_relay_core::chat::ChatEvent;
//! use hermes_relay_core::connection::{ConnectionEvent, Target, Transmit};
//! use hermes_relay_core::device::Device;
//! use hermes_relay_core::host::RelayUrl;
//! use hermes_relay_core::secret::{Credential, SessionToken};
//! use hermes_relay_core::{Client, Config, Event};
//! # use hermes_relay_core::connection::{Failure, SocketId};
//! # use hermes_relay_core::host::{Pin, Route};
//! # use hermes_relay_core::Time;
//! # use serde_json::{Value, json};
//! # use std::time::{Instant, SystemTime};
//! # enum Input { Opened(SocketId, Option<Pin>), Text(SocketId, String), Closed(SocketId, Failure), Timeout }
//! # #[derive(Default)]
//! # struct Sockets(std::collections::VecDeque<Input>);
//! # impl Sockets {
//! #     fn dial(&mut self, id: SocketId, _: Route) { self.0.push_back(Input::Opened(id, None)) }
//! #     fn close(&mut self, id: SocketId) { self.0.push_back(Input::Closed(id, Failure::Lost("closed".into()))) }
//! #     fn discard(&mut self, _: SocketId) {}
//! #     fn wait_until(&mut self, _: Option<Instant>) -> Input { self.0.pop_front().expect("an answer is due") }
//! #     fn send(&mut self, id: SocketId, text: &[u8]) {
//! #         let sent: Value = serde_json::from_slice(text).unwrap();
//! #         let event = |kind, payload| ("tui.rpc.event", json!({"params": {"type": kind, "payload": payload}}));
//! #         let (kind, payload) = match sent["payload"]["method"].as_str().or(sent["type"].as_str()).unwrap() {
//! #             "auth" => ("auth.ok", json!({"session_token": "token"})),
//! #             "tui.attach" => event("gateway.ready", json!({})),
//! #             "session.create" => {
//! #                 ("tui.rpc.response", json!({"id": sent["payload"]["id"], "result": {"session_id": "1"}}))
//! #             }
//! #             _ => event("message.complete", json!({"text": "Hello to you."})),
//! #         };
//! #         let answer = json!({"channel": sent["channel"], "type": kind, "payload": payload});
//! #         self.0.push_back(Input::Text(id, answer.to_string()));
//! #     }
//! # }
//! # let now = || Time { monotonic: Instant::now(), wall: SystemTime::now() };
//! # let (mut sockets, token, random_seed) = (Sockets::default(), "token", [7; 32]);
//!
//! // `sockets`, `now` and `random_seed` are the host's own.
//! let url: RelayUrl = "ws://localhost:8767".parse()?;
//! let target = Target::new(url, Credential::Token(SessionToken::new(token)));
//! let mut client = Client::new(now(), Config::new(Device::default(), target), random_seed);
//! client.submit(now(), "Hello.")?;
//!
//! let mut reply = String::new();
//! 'run: loop {
//!     while let Some(event) = client.poll_event() {
//!         match event {
//!             Event::Chat(ChatEvent::Text(text)) => reply.push_str(&text),
//!             Event::Chat(ChatEvent::Ended(_)) => client.close(now()),
//!             Event::Connection(ConnectionEvent::Stopped(None)) => break 'run,
//!             Event::Connection(ConnectionEvent::Stopped(Some(cause))) => return Err(cause.into()),
//!             _ => {}
//!         }
//!     }
//!     while let Some(transmit) = client.poll_transmit() {
//!         match transmit {
//!             Transmit::Dial(socket, route) => sockets.dial(socket, route),
//!             Transmit::Probe(..) => unreachable!("one route needs no probe"),
//!             Transmit::Text(socket, text) => sockets.send(socket, &text),
//!             Transmit::Close(socket) => sockets.close(socket),
//!             Transmit::Drop(socket) => sockets.discard(socket),
//!         }
//!     }
//!     match sockets.wait_until(client.poll_timeout()) {
//!         Input::Opened(socket, key) => client.handle_opened(now(), socket, key),
//!         Input::Text(socket, text) => client.handle_text(now(), socket, &text),
//!         Input::Closed(socket, cause) => client.handle_closed(now(), socket, cause),
//!         Input::Timeout => client.handle_timeout(now()),
//!     }
//! }
//! assert_eq!(reply, "Hello to you.");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Serving tools
//!
//! With [`Config::tools`], the client also hands out [`ToolEvent`](router::ToolEvent)s. Do each piece of
//! [`Work`](work::Work) off the loop, as `hermes-relay-tools` does, and give its result to
//! [`Client::handle_done`]. Show each [`Question`](grants::Question) to the user, and give the answer to
//! [`Router::handle_answer`](router::Router::handle_answer). A [`Tool`](tools::Tool) declares one of your own.
//!
//! # Bad input
//!
//! Nothing that a relay sends is an error to the caller: junk is ignored, and a bad call is refused in its
//! reply. [`limits`] lists the bounds. A panic is a bug. Text in events is the server's own, so pass it
//! through [`text`] on its way to a terminal.

pub mod access;
pub mod acp;
pub mod audit;
pub mod autopilot;
pub mod channel;
pub mod chat;
mod client;
pub mod computer;
pub mod connection;
pub mod device;
pub mod elevation;
pub mod gate;
pub mod grants;
pub mod hints;
pub mod host;
pub mod invite;
pub mod limits;
pub mod messenger;
pub mod network;
pub mod patch;
pub mod plan;
pub mod policy;
mod receipt;
pub mod router;
pub mod routes;
pub mod secret;
pub mod service;
pub mod shell;
pub mod terminal;
pub mod text;
mod time;
pub mod tools;
pub mod windows;
mod wire;
pub mod work;

pub use client::{Client, Config, Event};
pub use time::{Time, iso};

/// The version that the client reports to a relay.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
